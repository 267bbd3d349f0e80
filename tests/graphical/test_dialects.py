"""Markov networks, files of evidence, noisy-max nodes and older XMLBIF, against enumeration."""

import random
from itertools import product
from math import log, prod

import pytest

import plp

PAIR = "MARKOV\n2\n2 2\n2\n1 0\n2 0 1\n\n2\n1 3\n4\n5 2 1 4\n"
JAVABAYES = """<?XML VERSION="1.0"?>
<!DOCTYPE BIF [ <!ELEMENT BIF ( NETWORK )*> ]>
<BIF><NETWORK><NAME>n</NAME>
<VARIABLE><NAME>a</NAME><TYPE>discrete</TYPE><VALUE>yes</VALUE><VALUE>no</VALUE></VARIABLE>
<VARIABLE><NAME>b</NAME><TYPE>discrete</TYPE><VALUE>yes</VALUE><VALUE>no</VALUE></VARIABLE>
<PROBABILITY><FOR>a</FOR><TABLE>0.3 0.7</TABLE></PROBABILITY>
<PROBABILITY><FOR>b</FOR><GIVEN>a</GIVEN>{}</PROBABILITY>
</NETWORK></BIF>"""
TABLE = "<TABLE>0.9 0.2 0.1 0.8</TABLE>"
ENTRY = "<ENTRY><VALUE>no</VALUE><TABLE>0.2 0.8</TABLE></ENTRY>"


def words(numbers):
    return " ".join(map(str, numbers))


@pytest.mark.parametrize("seed", range(12))
def test_a_markov_network_has_its_marginals_and_partition_function(file, seed):
    rng = random.Random(seed)
    sizes = [rng.randint(1, 3) for _ in range(5)]
    scopes = [rng.sample(range(5), rng.randint(0, 3)) for _ in range(seed % 6)]
    tables = [
        {row: rng.choice([1e-9, 0.5, 3, 70]) for row in product(*(range(sizes[v]) for v in scope))}
        for scope in scopes
    ]
    lines = ["MARKOV 5", words(sizes), str(len(scopes)), *(words([len(s), *s]) for s in scopes)]
    lines += (words([len(table), *table.values()]) for table in tables)
    seen = {v: rng.randrange(sizes[v]) for v in rng.sample(range(5), seed % 3)}
    weights = {
        x: prod(t[tuple(x[v] for v in s)] for s, t in zip(scopes, tables, strict=True))
        for x in product(*map(range, sizes))
        if all(x[v] == value for v, value in seen.items())
    }
    total = sum(weights.values())
    expected = {
        f"v{v}({value})": sum(w for x, w in weights.items() if x[v] == value) / total
        for v in range(5)
        for value in range(sizes[v])
    }
    evidence = words([len(seen), *map(words, seen.items())])
    paths = file("m.uai", "\n".join(lines)), file("m.uai.evid", evidence)
    for model in plp.load(*paths), plp.parse(plp.import_network(*paths)):
        assert (answers := model.query()) == pytest.approx(expected)
        assert answers.log_evidence == pytest.approx(log(total))


def test_pyagrums_markov_networks_are_read_in_its_order(tmp_path):
    agrum = pytest.importorskip("pyagrum")
    field = agrum.fastMRF("a;b[3];c;d[4];c--a--d--b;e--b--c")
    field.saveUAI(path := str(tmp_path / "m.uai"))
    expected = agrum.ShaferShenoyMRFInference(field).posterior("d").tolist()
    assert list(plp.load(path).query("v3").values()) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("e.evid", "1 1 1"),
        ("e.evid", "1\n1 1\n"),
        ("e.EVID", "\ufeff1\r\n1 1 1\r\n\r\n"),
        ("e.evid", "1 1 1 1 # one case"),
        ("e.inst", '<instantiation date="May 1"><inst id="v1" value="1"/></instantiation>'),
    ],
)
def test_a_file_of_evidence(file, name, content):
    answers = plp.load(file("m.uai", PAIR), file(name, content.encode())).query()
    assert (answers["v0(0)"], answers.log_evidence) == pytest.approx((1 / 7, log(14)))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("e.evid", "2\n1 0 1\n0\n", "2 cases"),
        ("e.evid", "2 0 1", "expected 2 pairs"),
        ("e.evid", "1 2 0", "from 0 to 1"),
        ("e.evid", "1 0 2", "values of variable 0"),
        ("e.evid", "1 v0 1", "whole number"),
        ("e.evid", "\n", "empty"),
        ("e.inst", '<instantiation><inst id="v9" value="1"/></instantiation>', "no node `v9`"),
        ("e.inst", '<instantiation><inst id="v1" value="x"/></instantiation>', "no state `x`"),
        ("n.uai", PAIR.replace("1 3", "1 -3"), "not negative"),
        ("n.uai", PAIR.replace("1 3", "1e-300 1e300"), "too far apart"),
        ("n.xml", JAVABAYES.format(ENTRY), "no probabilities for `b` given `a = yes`"),
    ],
)
def test_a_refusal_names_its_cause(file, name, content, message):
    with pytest.raises(plp.PlpError) as error:
        plp.load(file("m.uai", PAIR), file(name, content))
    assert message in error.value.message


def test_evidence_needs_a_network(file):
    with pytest.raises(plp.PlpError, match="evidence for a network"):
        plp.load(file("e.evid", "0"))


@pytest.mark.parametrize("count", [0, 1, 3, 40])
def test_a_noisy_max_node_takes_the_strongest_effect(file, count):
    rng, states = random.Random(count), '<state id="high"/><state id="low"/><state id="none"/>'
    prior, leak = [0.1, 0.3, 0.6], [0.01, 0.04, 0.95]
    nodes, strengths, rows = "", [], []
    at_most = [1, 0.99, 0.95]
    for parent in range(count):
        nodes += f'<cpt id="p{parent}">{states}<probabilities>{words(prior)}</probabilities></cpt>'
        high, low = rng.random() / 9, rng.random() / 9
        effects = [[high, low, 1 - high - low], [0, low, 1 - low], [0, 0, 1]]
        strengths += (order := rng.sample(range(3), 3))
        rows += effects
        for level in range(3):
            at_most[level] *= sum(prior[order[i]] * sum(effects[i][level:]) for i in range(3))
    nodes += (
        f'<noisymax id="n">{states}<parents>{words(f"p{i}" for i in range(count))}</parents>'
        f"<strengths>{words(strengths)}</strengths>"
        f"<parameters>{words(map(words, [*rows, leak]))}</parameters></noisymax>"
    )
    answers = plp.load(file("n.xdsl", f"<smile><nodes>{nodes}</nodes></smile>")).query()
    assert len(answers) == 3 * (count + 1)
    assert (answers["n(high)"], answers["n(none)"]) == pytest.approx((1 - at_most[1], at_most[2]))


@pytest.mark.parametrize(
    "rows",
    [
        TABLE,
        f"<DEFAULT><TABLE>0.9 0.1</TABLE></DEFAULT>{ENTRY}",
        f"\n<!- OUTCOME are not used in pyAgrum BIFXML (see fast property)->\n{TABLE}",
    ],
)
def test_xmlbif_that_is_not_well_formed(file, rows):
    answers = plp.load(file("n.xml", JAVABAYES.format(rows))).query("b")
    assert answers["b(yes)"] == pytest.approx(0.3 * 0.9 + 0.7 * 0.2)
