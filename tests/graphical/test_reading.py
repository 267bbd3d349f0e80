"""Network files as other tools write them, and as they get damaged."""

import gzip
import random
import re
import warnings
from pathlib import Path

import pytest

import plp
from plp.graphical.formats import reading

SAMPLES = {p.name: p.read_bytes() for p in sorted(Path(__file__).with_name("networks").iterdir())}
WET = 0.5 * 0.4 * 0.9 + 0.3 * (0.6 * 0.3 + 0.4 * 0.8) + 0.2
AS_SAVED = {
    "plain": lambda content: content,
    "bom": lambda content: b"\xef\xbb\xbf" + re.sub(b' encoding="[^"]*"', b"", content),
    "crlf": lambda content: content.replace(b"\n", b"\r\n"),
    "cr": lambda content: content.replace(b"\n", b"\r"),
    "gz": gzip.compress,
}


def edited(name, old, new):
    assert old.encode() in SAMPLES[name]
    return SAMPLES[name].replace(old.encode(), new.encode("latin-1"), 1)


def refusal(path):
    with pytest.raises(plp.PlpError) as error:
        plp.load(path)
    return error.value


@pytest.mark.parametrize("saved", AS_SAVED)
@pytest.mark.parametrize("name", SAMPLES)
def test_every_format_gives_all_marginals(file, name, saved):
    path = file(name + ".gz" * (saved == "gz"), AS_SAVED[saved](SAMPLES[name]))
    answers = plp.load(path).query()
    assert len(answers) == 7
    assert answers["v2(1)" if "uai" in name else "'Grass'('Wet')"] == pytest.approx(WET)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("lawn.net", "The sky", "Le ciel étoilé"),
        ("lawn.xdsl", "The sky", "Le ciel étoilé"),
        ("rows.bif", "0.5, 0.3, 0.2", "0.500005, 0.300003, 0.200002"),
        ("rows.bif", "default 0.0, 1.0;", "table 1, 0, .1, .9, .7, .3, .2, .8, 0, 1, 0, 1;"),
    ],
)
def test_latin_1_labels_rough_sums_and_the_other_table_order(file, name, old, new):
    with warnings.catch_warnings(action="error"):
        answers = plp.load(file(name, edited(name, old, new))).query("Grass(Wet)")
    assert list(answers.values()) == pytest.approx([WET])


def test_rows_that_are_clearly_off_are_scaled_with_a_warning(file):
    path = file("n.bif", edited("rows.bif", "0.5, 0.3, 0.2", "0.33, 0.33, 0.33"))
    with pytest.warns(plp.PlpWarning, match="`Sky` add up to 0.99"):
        assert list(plp.load(path).query("Sky").values()) == pytest.approx([1 / 3] * 3)


def test_a_deterministic_node_of_xdsl(file):
    node = """<deterministic id="d"><state id="a"/><state id="b"/><parents>Sky hose</parents>
    <resultingstates>a b a a a a</resultingstates></deterministic></nodes>"""
    path = file("n.xdsl", edited("lawn.xdsl", "</nodes>", node))
    assert plp.load(path).query("d(b)") == pytest.approx({"d(b)": 0.5 * 0.4})


@pytest.mark.parametrize(
    ("name", "old", "new", "line", "message"),
    [
        ("rows.bif", "(Clear, 1)", "(Clean, 1)", 7, "`Sky` has no state `Clean`"),
        ("rows.bif", "(Clear, 1)", "(Clear, 0)", 7, "second row"),
        ("rows.bif", "  default 0.0, 1.0;\n", "", 3, "`Sky = Storm, hose = 0` has no row"),
        ("rows.bif", "0.7, 0.3", "0.7, 0.2", 8, "add up to 0.9"),
        ("rows.bif", "0.7, 0.3", "1.1, -0.1", 8, "from 0 to 1"),
        ("rows.bif", "0.7, 0.3", "nan, 0.3", 8, "from 0 to 1"),
        ("rows.bif", "0.7, 0.3", "0,7, 0,3", 8, "expected 2 probabilities"),
        ("rows.bif", "0.6, 0.4", "0.6, o.4", 23, "`o.4` is not a number"),
        ("rows.bif", "dry, Wet", "dry, dry", 16, "`dry` twice"),
        ("rows.bif", "dry, Wet", "sèche, Wet", 16, "UTF-8"),
        ("rows.bif", "( hose ) {\n  table", "( hose | Grass ) {\n  default", 13, "form a cycle"),
        ("rows.bif", "| Sky", "| Sun", 3, "`Sun` is not declared"),
        ("lawn.net", "node Grass", "utility Grass", 20, "`utility` nodes"),
        ("lawn.net", "discrete node", "continuous node", 8, "`continuous` nodes"),
        ("lawn.net", "data = ( 0.6", "model_data = ( 0.6", 23, "no `data`"),
        ("lawn.xmlbif", '"nature">\n  <NAME', '"decision">\n  <NAME', 10, "`decision` nodes"),
        ("lawn.xmlbif", "]>", '<!ENTITY a "aaaa">]>', 6, "entities"),
        ("lawn.xdsl", "</nodes>", '<noisyadder id="n"/></nodes>', 17, "<noisyadder> nodes"),
        ("lawn.uai", "BAYES", "FACTORS", 1, "`BAYES` or `MARKOV`"),
        ("lawn.uai", "3 0 1 2", "3 0 1 3", 7, "from 0 to 2"),
        ("lawn.uai", "3 2 2", "3 9999999 2", 16, "ends inside"),
    ],
)
def test_an_error_gives_its_line_and_cause(file, name, old, new, line, message):
    error = refusal(file(name, edited(name, old, new)))
    assert message in error.message
    assert error.span.line == line


@pytest.mark.parametrize("name", ["lawn.bif", "lawn.net", "lawn.xmlbif", "lawn.xdsl", "lawn.uai"])
def test_a_file_cut_short_anywhere_gets_an_error_with_a_line(file, name):
    content = SAMPLES[name].removesuffix(b" % class Lawn\n").rstrip()
    for length in range(0, len(content), 3):
        assert refusal(file(name, content[:length])).span.line <= content[:length].count(b"\n") + 1
    assert refusal(file(name, content[:-1])).span.line == content[:-1].rstrip().count(b"\n") + 1


def commented_uai(gap, table="1 0 0 1 1 0 1 0"):
    scopes = f"1 0{gap}# a\n1 1{gap}# b\n3 0 1 2{gap}# c\n"
    return f"BAYES\n3\n2 2 2\n3\n{scopes}\n2 0.9 0.1\n2 0.4 0.6\n8 {table}\n"


@pytest.mark.parametrize("gap", ["", " ", "   ", "\t"])
def test_a_uai_file_whose_order_is_in_doubt_has_to_state_it(file, gap):
    def chance(text):
        return plp.load(file("n.uai", text)).query()["v2(1)"]

    text = commented_uai(gap)
    with pytest.raises(plp.PlpError, match=r"in doubt.*\n.*# order: pyagrum.*# order: standard"):
        chance(text)
    assert chance(text + "# order: standard") == pytest.approx(0.9 * 0.6)
    assert chance("#Order: pyAgrum\r\n" + text) == pytest.approx(0.1 * 0.4)
    assert chance(text.replace("# b", "")) == pytest.approx(0.9 * 0.6)
    assert chance(commented_uai(gap, "1 0 1 0 1 0 0 1")) == pytest.approx(0.1 * 0.6)


def test_a_uai_file_for_pyagrum_is_known_by_its_list_of_nodes(file):
    legend = "".join(f"# {i}: {name} {{false, true}}\n" for i, name in enumerate("abc"))
    answers = plp.load(file("n.uai", commented_uai("   ") + legend)).query()
    assert answers["v2(1)"] == pytest.approx(0.1 * 0.4)


def test_a_table_that_adds_up_both_ways_is_read_like_the_others_in_its_file(file):
    text = "".join(f"variable {name} {{ type discrete [3] {{x, y, z}}; }}" for name in "abc") + (
        "probability (a) { table 1 0 0; } probability (b | a) { table 0 1 0  0 0 1  1 0 0; }"
        "probability (c | b) { table 1 0 0  1 0 0  0 1 0; }"
    )
    answers = plp.load(file("n.bif", text)).query()
    assert (answers["b(y)"], answers["c(x)"]) == (1, 1)


def test_a_damaged_archive_is_an_error(file):
    assert refusal(file("n.bif.gz", gzip.compress(SAMPLES["rows.bif"])[:-20])).kind == "io"
    assert refusal(file("n.bif.gz", SAMPLES["rows.bif"])).kind == "io"


def test_an_archive_is_unpacked_only_up_to_the_limit(file, monkeypatch):
    monkeypatch.setattr(reading, "MOST_BYTES", 1000)
    assert refusal(file("n.bif.gz", gzip.compress(b" " * 1001))).kind == "limit"


def test_a_short_file_cannot_ask_for_a_huge_table(file):
    nodes = "".join(f"variable v{i} {{ type discrete [2] {{a, b}}; }}" for i in range(99))
    family = ", ".join(f"v{i}" for i in range(99))
    error = refusal(file("n.bif", f"{nodes}\nprobability ({family}) {{ default 0.5 0.5; }}"))
    assert (error.kind, error.span.line) == ("limit", 2)


PIECES = [*'{}();,|"%#<>=/\\ \n\0', "/*", "-1", "1e999", "9" * 30, "0", "table", "default", "&x;"]


def mutated(rng, content):
    words = re.findall(rb"[\w.]+|\W", content)
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(words))
        other = rng.randrange(len(words))
        options = [], [rng.choice(PIECES).encode()], words[other : other + rng.choice((1, 1, 30))]
        words[start : start + rng.choice((0, 1, 1, 8))] = rng.choice(options)
    return b"".join(words)


@pytest.mark.filterwarnings("ignore::plp.PlpWarning", "error::RuntimeWarning")
@pytest.mark.parametrize("name", SAMPLES)
def test_a_mangled_file_gives_an_answer_or_an_error_with_a_place(file, name, rounds=250):
    rng = random.Random(name)
    for _ in range(rounds):
        content = mutated(rng, SAMPLES[name])
        try:
            total = sum(plp.load(file(name, content)).query().values())
        except plp.PlpError as error:
            assert error.span, content
        else:
            assert total == pytest.approx(round(total)) and total > 0.5, content
