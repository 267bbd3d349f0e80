"""The SDD compiler's own ways: given vtrees, limits and exports."""

import os
import sys
import time
from contextlib import suppress
from random import Random

import numpy as np
import psutil
import pytest
from pysdd.sdd import SddManager, Vtree
from random_programs import draw

import plp
from plp.circuit.circuit import ONE
from plp.compile import child as child_process
from plp.compile.offers import Job, Needs
from plp.compile.router import Router
from plp.compile.sdd.offers import Sdd
from plp.costs import Costs
from plp.errors import LimitError
from plp.theory.stratify import stratify

IMPATIENT = Router(["sdd"], Costs(sdd_trial=0.1, sdd_patience=0.1, per_sdd_entry=0))


class Compilation:
    """Evaluates the tables in the plainest way."""

    def __init__(self, ground, top=(), shape=()):
        router, atoms = Router(), [*top, *(x for x in shape if isinstance(x, int))]
        context = router.context(Needs(maximised=top, vtree=shape))
        part = stratify(ground, router.monitor, [*atoms, *ground.queries.values()])
        result = Sdd(Job(part, context)).compile()
        self.ground, self.builder = ground, context.builder
        (self.root,), self.views = result.roots, result.views

    def weight(self, *literals):
        return self.values(*literals)[self.root].sum()

    def values(self, *literals):
        weights = {ONE: 1.0, **self.ground.probabilities}
        values = {
            t: np.array([weights[x] for x in rows]) for t, rows in self.builder.leaves.items()
        }
        for table, rows, _ in map(self.views.get, literals):
            values[table] *= np.isin([0, 1], rows)
        for table, ((left, right), wiring) in self.builder.joins.items():
            products = values[left][wiring.left] * values[right][wiring.right]
            values[table] = np.bincount(wiring.out, products, wiring.size)
        return values

    def check(self, program):
        total = program.evidence_probability
        assert self.weight() == pytest.approx(total)
        if total:
            answers = {text: self.weight(x) / total for text, x in self.ground.queries.items()}
            assert answers == pytest.approx(program.answers())

    def shape(self, atoms):
        """The vtree as nested pairs, restricted to these atoms."""
        shapes = {self.views[atom].table: atom for atom in atoms}
        for table, ((left, right), _) in self.builder.joins.items():
            if sides := tuple(shapes[side] for side in (left, right) if side in shapes):
                shapes[table] = sides if len(sides) == 2 else sides[0]
        return shapes[self.root]


def drawn(seed):
    program = draw(seed, most_worlds=200)
    ground = plp.parse(str(program)).ground()
    return program, ground, sorted({abs(literal) for literal in ground.queries.values()})[:7]


@pytest.mark.parametrize("seed", range(42))
def test_given_atoms_head_the_right_spine(seed):
    program, ground, atoms = drawn(seed)
    Random(seed).shuffle(atoms)
    compiled = Compilation(ground, top=atoms)
    compiled.check(program)
    table = compiled.root
    for atom in atoms if program.evidence_probability else ():
        (leaf, table), _ = compiled.builder.joins[table]
        assert leaf == compiled.views[atom].table


@pytest.mark.parametrize("seed", range(42))
def test_a_given_vtree_is_kept(seed):
    program, ground, atoms = drawn(seed)
    shape, nested, loose = list(atoms), list(atoms), list(range(len(atoms)))
    while len(loose) > 1:
        Random(seed).shuffle(loose)
        shape.append(pair := (loose.pop(), loose.pop()))
        nested.append((nested[pair[0]], nested[pair[1]]))
        loose.append(len(shape) - 1)
    compiled = Compilation(ground, shape=shape)
    compiled.check(program)
    assert compiled.shape(atoms) == nested[-1]


def rows_of(text, **vtree):
    return sum(Compilation(plp.parse(text).ground(), **vtree).builder.sizes)


def test_a_node_with_many_states_costs_its_states_and_not_their_subsets():
    states = range(20)
    lines = ["; ".join(f"0.05::s(0,{j})" for j in states) + ".", "query(s(3,_))."]
    for i in states:
        heads = f"0.5::s(T,{i}); 0.5::s(T,{(i + 1) % 20})"
        lines.append(f"{heads} :- between(1,3,T), S is T-1, s(S,{i}).")
    assert rows_of("\n".join(lines)) < 20_000


def test_the_states_of_nodes_with_one_parent_are_told_apart():
    lines = ["; ".join(f"0.025::s({i})" for i in range(40)) + "."]
    lines += (f"{node}({i}) :- s({i})." for node in "ab" for i in range(40))
    assert rows_of("\n".join([*lines, "query(a(_)). query(b(_))."])) < 20_000


def test_a_vtree_far_deeper_than_the_stack():
    text = """0.9999::up(N) :- between(1,3000,N). 0.5::on(0).
        on(N) :- up(N), M is N-1, on(M). some :- between(1,3000,N), on(N), \\+up(3000).
        query(on(3000)). query(some)."""
    answers = plp.parse(text).query(compiler="sdd")
    assert answers == pytest.approx({"on(3000)": 0.5 * 0.9999**3000, "some": 0.5 * 0.9999e-4})


def random_formula(variables, clauses):
    rng = Random(0)
    lines = [f"0.5::x({i})." for i in range(variables)]
    for _ in range(clauses):
        picks = rng.sample(range(variables), 3)
        body = ", ".join(rng.choice(("", "\\+")) + f"x({i})" for i in picks)
        lines.append(f"broken :- {body}.")
    return "\n".join([*lines, "query(broken)."])


def sdd_children(parent):
    found = []
    for child in parent.children():
        with suppress(psutil.Error):
            found += [child] if child_process.__file__ in child.cmdline() else []
    return found


def test_a_hopeless_part_is_refused_with_its_width():
    with pytest.raises(LimitError, match=r"width \d+.*B\b.*\n.*approximate"):
        plp.parse(random_formula(200, 500)).query(compiler=IMPATIENT)
    assert not sdd_children(psutil.Process())


DENSE_CYCLE = """0.5::e(X,Y) :- between(1,9,X), between(1,9,Y). 0.5::r(X) :- between(1,9,X).
    r(Y) :- r(X), e(X,Y). query(r(_))."""


def test_the_time_limit_holds_inside_the_library():
    with pytest.raises(LimitError, match="stage `sdd`"), plp.limited(timeout=0.5):
        plp.parse(DENSE_CYCLE).export_sdd()
    assert not sdd_children(psutil.Process())


def test_a_cycle_that_outgrows_its_plan_is_given_up():
    with pytest.raises(LimitError, match="outgrew"):
        plp.parse(DENSE_CYCLE).query(compiler=IMPATIENT)


def test_the_memory_limit_holds_inside_the_library():
    limit = psutil.Process().memory_info().rss + (80 << 20)
    with pytest.raises(LimitError, match="too wide"), plp.limited(max_memory=limit):
        plp.parse(DENSE_CYCLE).export_sdd()
    assert not sdd_children(psutil.Process())


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere it ends after its current operation")
def test_the_child_ends_with_its_parent(file):
    command = [sys.executable, "-m", "plp", "export", "sdd", file("m.pl", DENSE_CYCLE)]
    with psutil.Popen(command) as parent:
        while parent.poll() is None and not any(c.num_threads() > 1 for c in sdd_children(parent)):
            time.sleep(0.01)
        (child,) = sdd_children(parent)
        parent.kill()
    deadline = time.monotonic() + 10
    with suppress(psutil.NoSuchProcess):
        while child.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.01)


@pytest.mark.parametrize("seed", range(28))
def test_the_library_reads_the_export_back(seed, tmp_path):
    program = draw(seed, most_worlds=200)
    export = plp.parse(str(program)).export_sdd()
    (tmp_path / "v").write_text(export.vtree)
    (tmp_path / "s").write_text(export.sdd)
    manager = SddManager.from_vtree(Vtree.from_file(os.fsencode(tmp_path / "v")))
    root = manager.read_sdd_file(os.fsencode(tmp_path / "s"))
    counter = root.wmc(log_mode=False)
    for words in map(str.split, export.sdd.splitlines()):
        if words[:3] == ["c", "p", "weight"]:
            counter.set_literal_weight(int(words[3]), float(words[4]))
    assert counter.propagate() == pytest.approx(program.evidence_probability)


def test_names_stay_text_in_dot():
    dot = plp.parse("0.5::'<b>&\"'. 0.5::c. q :- '<b>&\"', c. query(q).").export_sdd().dot
    assert '<b>&amp;\\"' in dot
    assert "label=<" not in dot


def test_a_program_without_atoms_has_an_sdd():
    export = plp.parse("0.5::unasked.").export_sdd()
    assert export.vtree == "vtree 1\nL 0 1\n"
    assert export.sdd.endswith("L 0 0 1\n")


def test_negative_findings_do_not_tie_their_causes_together():
    text = """0.1::d(I) :- between(1,40,I). 0.5::f(J) :- between(1,40,J), d(I), I =\\= J.
        evidence(\\+f(J)) :- between(1,40,J). query(d(1))."""
    expected = 0.5**39 / (0.5**39 + 9)
    assert plp.parse(text).query(compiler="sdd") == pytest.approx(
        {"d(1)": expected}, abs=0, rel=1e-9
    )
