"""Turned recursions for the tasks that must keep the choices of the program as it is written.

`path(X,Y) :- edge(X,Z), path(Z,Y)` makes a cycle for each target. The atoms that are read from
outside such a recursion are grounded a second time, from its other end and over the same choices.
Each has the same truth as its twin in every world, so it can stand in for it.
"""

from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import chain

from plp.errors import PlpError, Source, Span
from plp.graphs import reachable
from plp.ground.all_atoms import ground_whole
from plp.ground.grounder import Grounder
from plp.ground.planning.calls import CallGraph
from plp.ground.procedures import Procedure
from plp.ground.shapes import flat_shape
from plp.inference.arguments import Atoms, Compiler, Evidence, atom_texts, truth_values
from plp.inference.problem import Problem
from plp.inference.subject import Subject
from plp.inference.worlds import showing
from plp.ir.program import Atom, Choice, GroundProgram, Literal
from plp.syntax.program import Clause
from plp.syntax.terms import Term
from plp.theory.theory import as_written, literals_of


def worlds_problem(
    subject: Subject, queries: Atoms, evidence: Evidence, full: bool, compiler: Compiler
) -> Problem:
    """Pose the problem of showing whole worlds. Its questions reach the choices as written."""
    asked, seen, grounders = atom_texts(queries), truth_values(evidence), list[Grounder]()

    def grounder() -> Grounder:
        grounders[:] = [subject.grounder(seen, queries=asked, own_queries=True)]
        return grounders[0]

    whole = ground_whole(grounder, all_heads=False)
    problem = showing(subject.problem(whole, compiler), full)
    written, is_planned = problem.ground, subject.options.rewrites and whole.queries
    if is_planned or not _recursions(grounders[0]):
        return problem
    reached = as_written(written, problem.monitor).choice_of
    guards = literals_of([body for body in written.draws if body[-1] in reached])
    ground, twins = _with_twins(grounders[0], written, guards)
    if not twins:
        return problem
    # Where a link is certain, the twins may read choices that the written rules never get to.
    # Those make no difference, and must add no factor to a world.
    turned = replace(
        _standing_in(ground, twins),
        choices=[x if x.first in reached else _settled(x) for x in ground.choices],
        queries=written.queries,
        observable={str(atom): atom for atom in twins},
    )
    return problem.about(replace(turned, draws=[x for x in turned.draws if x[-1] in reached]))


def turned(grounder: Grounder, ground: GroundProgram) -> GroundProgram:
    """Return what the grounder has finished, with twins for its evidence and observable atoms."""
    if not _recursions(grounder):
        return ground
    return _standing_in(*_with_twins(grounder, ground, ground.observable.values()))


def _settled(choice: Choice) -> Choice:
    return choice._replace(probabilities=(1.0, *[0.0] * (len(choice.probabilities) - 1)))


def _standing_in(ground: GroundProgram, twins: dict[Atom, Literal]) -> GroundProgram:
    moved = {sign * old: sign * new for old, new in twins.items() for sign in (1, -1)}
    return ground.renumbered(moved) if moved else ground


def _recursions(grounder: Grounder) -> list[Procedure]:
    """Return those that have two ends, and can be run again."""
    own = grounder.engine.database.user.own.values() if grounder.is_repeatable else ()
    graph = CallGraph(grounder.engine, [])
    return [x for x in own if x.arity > 1 and x.atoms and not x.hidden and x in graph.callees(x)]


def _with_twins(
    grounder: Grounder, ground: GroundProgram, roots: Iterable[Literal]
) -> tuple[GroundProgram, dict[Atom, Literal]]:
    """Add a twin for each atom by which the evidence or a root reads a recursion with cycles."""
    theory = as_written(ground, grounder.monitor, list(roots))
    inner = {
        atom: (procedure, term)
        for procedure in _recursions(grounder)
        if not theory.cycle_of.keys().isdisjoint(procedure.atoms.values())
        for term, atom in procedure.atoms.items()
    }
    outer = reachable(
        map(abs, chain(theory.evidence, theory.kept)),
        lambda x: () if x in inner else map(abs, literals_of(theory.bodies.get(x, ()))),
    )
    read = {atom: inner[atom] for atom in sorted(outer & inner.keys())}
    with suppress(PlpError):  # the rules as written have been grounded, and will do
        turning = _turning(grounder, read.values()) if read else ()
        found = {atom: grounder.instances(x[1]) for atom, x in read.items() if x[0] in turning}
        if found and all(found.values()):
            both = grounder.finish()
            twins = {atom: grounder.final(*own.values()) for atom, own in found.items()}
            return replace(both, queries=ground.queries, observable=ground.observable), twins
    return ground, {}


def _turning(grounder: Grounder, goals: Collection[tuple[Procedure, Term]]) -> set[Procedure]:
    """Have the grounder start afresh for these goals, and return the procedures that it turns."""
    from plp.ground.planning.planner import Planner

    engine, span = grounder.engine, Span(Source("<goal>", ""), 0)
    engine.options = engine.options._replace(rewrites=("recursion",))
    engine.clauses_changed()
    engine.patterns.clear()
    engine.planner = planner = Planner(engine, [Clause(span, body=(x,)) for _, x in goals])
    return {
        x
        for x in dict(goals)
        if planner.procedure(engine.pattern(x, flat_shape([True] * x.arity))) is not x
    }
