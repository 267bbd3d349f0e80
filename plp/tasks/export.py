"""The stages of a program and its graphs, for people and for other tools."""

from typing import TYPE_CHECKING

from plp.inference.arguments import Atoms, Evidence, atom_texts, truth_values
from plp.inference.subject import Subject
from plp.ir.program import GroundProgram
from plp.limits import current_monitor
from plp.syntax.program import Program

if TYPE_CHECKING:
    from plp.compile.sdd.export import SddExport
    from plp.graphical.bayesian.export import NetworkExport
    from plp.graphical.chain_graph import ChainGraph
    from plp.graphical.dependencies import Marginals
    from plp.graphical.drawing import Drawing


def export_ground(subject: Subject, queries: Atoms = (), evidence: Evidence = ()) -> str:
    """Return the ground program, as text that reads back to the same answers."""
    from plp.ground.text import write_ground

    return write_ground(subject.ground(queries, evidence))


def export_cnf(subject: Subject, queries: Atoms = (), evidence: Evidence = ()) -> str:
    """Return weighted DIMACS whose weighted model count is the probability of the evidence."""
    from plp.costs import COSTS
    from plp.theory.cnf.completion import encode
    from plp.theory.cnf.dimacs import plain, weighted, write_dimacs
    from plp.theory.stratify import stratify

    ground, monitor = subject.ground(queries, evidence), current_monitor()
    theory = stratify(ground, monitor)
    with monitor.stage("cnf") as stage:
        cnf = plain(encode(theory, COSTS.most_loops, monitor), monitor)
        stage.figures |= {"variables": cnf.size, "clauses": len(cnf.clauses)}
        return write_dimacs(weighted(cnf, theory.ground))


def export_sdd(subject: Subject, queries: Atoms = (), evidence: Evidence = ()) -> "SddExport":
    """Return the texts `sdd` and `vtree` in the SDD library's formats, and `dot` for Graphviz."""
    from plp.compile.sdd.export import whole_sdd

    return whole_sdd(subject.ground(queries, evidence))


def export_bn(
    subject: Subject,
    queries: Atoms = (),
    evidence: Evidence = (),
    *,
    literal: bool = False,
    marginals: bool = False,
) -> "NetworkExport":
    """Return the Bayesian network of an acyclic program, to `save` or to show in a notebook."""
    from plp.graphical.bayesian.build import build_network
    from plp.graphical.bayesian.export import export_network

    ground = _as_written(subject, queries, evidence, all_heads=not literal)
    network = build_network(ground, current_monitor(), literal=literal)
    return export_network(network, ground, _bars(subject, ground, marginals))


def export_graph(
    subject: Subject, queries: Atoms = (), evidence: Evidence = (), *, marginals: bool = False
) -> "Drawing":
    """Return the ground dependency graph, to `save` or to show in a notebook."""
    from plp.graphical.dependencies import dependency_graph

    ground = _as_written(subject, queries, evidence, certain_too=True)
    return dependency_graph(ground, current_monitor(), _bars(subject, ground, marginals))


def export_chain_graph(
    subject: Subject, queries: Atoms = (), evidence: Evidence = (), *, marginals: bool = False
) -> "ChainGraph":
    """Return the graph of the completion and the loop formulas, with its factors."""
    from plp.graphical.chain_graph import ChainGraph

    ground = _as_written(subject, queries, evidence, all_heads=True)
    return ChainGraph(ground, current_monitor(), _bars(subject, ground, marginals))


def _as_written(
    subject: Subject,
    queries: Atoms,
    evidence: Evidence,
    all_heads: bool = False,
    certain_too: bool = False,
) -> GroundProgram:
    from plp.graphical.merge_atoms import without_twins
    from plp.ground.keep_cycles import with_cycles_kept

    queries, evidence = atom_texts(queries), truth_values(evidence)

    def ground(program: Program) -> GroundProgram:
        return subject.with_program(program).ground_whole(queries, evidence, all_heads=all_heads)

    kept = with_cycles_kept(ground, subject.program, certain_too=certain_too)
    return without_twins(kept or ground(subject.program), current_monitor())


def _bars(subject: Subject, ground: GroundProgram, wanted: bool) -> "Marginals | None":
    return (lambda literals: subject.problem(ground).marginals(literals).of) if wanted else None
