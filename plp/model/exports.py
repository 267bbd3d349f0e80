"""The stages of a program and its graphs, for people and for other tools."""

from typing import TYPE_CHECKING

from plp.inference.arguments import Atoms, Evidence, atom_texts, truth_values
from plp.ir.program import GroundProgram
from plp.model.base import Base
from plp.scope import current_monitor
from plp.syntax.program import Program

if TYPE_CHECKING:
    from plp.compile.sdd.export import SddExport
    from plp.graphical.bayesian.export import NetworkExport
    from plp.graphical.chain_graph import ChainGraph
    from plp.graphical.dependencies import Marginals
    from plp.graphical.drawing import Drawing
    from plp.tasks.analyze import Analysis


class Exports(Base):
    def ground(
        self,
        queries: Atoms = (),
        evidence: Evidence = (),
        *,
        observable: Atoms = (),
        own_queries: bool = True,
    ) -> GroundProgram:
        """The ground rules and choices that the queries, evidence and observable atoms reach."""
        return self._subject.ground(queries, evidence, observable, own_queries)

    def export_ground(self, queries: Atoms = (), evidence: Evidence = ()) -> str:
        """The ground program, as text that reads back to the same answers."""
        from plp.ground.text import write_ground

        return write_ground(self._subject.ground(queries, evidence))

    def export_cnf(self, queries: Atoms = (), evidence: Evidence = ()) -> str:
        """Weighted DIMACS whose weighted model count is the probability of the evidence."""
        from plp.theory.cnf.dimacs import write_dimacs

        return write_dimacs(self._subject.ground(queries, evidence), current_monitor())

    def export_sdd(self, queries: Atoms = (), evidence: Evidence = ()) -> "SddExport":
        """The texts `sdd` and `vtree` in the SDD library's formats, and `dot` for Graphviz."""
        from plp.compile.sdd.export import export_sdd

        return export_sdd(self._subject.ground(queries, evidence), current_monitor())

    def export_bn(
        self,
        queries: Atoms = (),
        evidence: Evidence = (),
        *,
        literal: bool = False,
        marginals: bool = False,
    ) -> "NetworkExport":
        """The Bayesian network of an acyclic program, to `save` or to show in a notebook."""
        from plp.graphical.bayesian.build import build_network
        from plp.graphical.bayesian.export import NetworkExport, draw_network

        grounded = self._as_written(queries, evidence, all_heads=not literal)
        network = build_network(grounded, current_monitor(), literal=literal)
        return NetworkExport(network, draw_network(network, grounded, _bars(grounded, marginals)))

    def export_graph(
        self, queries: Atoms = (), evidence: Evidence = (), *, marginals: bool = False
    ) -> "Drawing":
        """The ground dependency graph, to `save` or to show in a notebook."""
        from plp.graphical.dependencies import dependency_graph

        grounded = self._as_written(queries, evidence, certain_too=True)
        return dependency_graph(grounded, current_monitor(), _bars(grounded, marginals))

    def export_chain_graph(
        self, queries: Atoms = (), evidence: Evidence = (), *, marginals: bool = False
    ) -> "ChainGraph":
        """The graph of the completion and the loop formulas, with its factors."""
        from plp.graphical.chain_graph import ChainGraph

        grounded = self._as_written(queries, evidence, all_heads=True)
        return ChainGraph(grounded, current_monitor(), _bars(grounded, marginals))

    def analyze(
        self, queries: Atoms = (), evidence: Evidence = (), *, formulas: bool = False
    ) -> "Analysis":
        """What kind of program this is, and what answering it is predicted to cost."""
        from plp.tasks.analyze import analyze

        queries, evidence = atom_texts(queries), truth_values(evidence)

        def ground(program: Program) -> GroundProgram:
            return self._subject.with_program(program).ground_whole(queries, evidence)

        return analyze(ground, self._subject.program, current_monitor(), with_formulas=formulas)

    def _as_written(
        self, queries: Atoms, evidence: Evidence, all_heads: bool = False, certain_too: bool = False
    ) -> GroundProgram:
        from plp.graphical.merge_atoms import without_twins
        from plp.ground.keep_cycles import with_cycles_kept

        queries, evidence = atom_texts(queries), truth_values(evidence)

        def ground(program: Program) -> GroundProgram:
            return self._subject.with_program(program).ground_whole(
                queries, evidence, all_heads=all_heads
            )

        kept = with_cycles_kept(ground, self._subject.program, certain_too=certain_too)
        return without_twins(kept or ground(self._subject.program), current_monitor())


def _bars(grounded: GroundProgram, wanted: bool) -> "Marginals | None":
    from plp.tasks.pictures import atom_marginals

    return (lambda atoms: atom_marginals(grounded, atoms, current_monitor())) if wanted else None
