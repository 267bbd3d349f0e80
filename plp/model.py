"""A program, and what can be asked of it. Each method imports its task when it is called."""

import warnings
from typing import TYPE_CHECKING

from plp.answers import Answers
from plp.arguments import (
    Atoms,
    Compiler,
    Evidence,
    atom_sources,
    checked_compiler,
    evidence_sources,
)
from plp.errors import PlpWarning, Source
from plp.files import FilePath
from plp.ground.grounder import ground
from plp.ground.program import GroundProgram
from plp.scope import current_monitor
from plp.syntax.program import Program
from plp.syntax.reader import read_program, read_source

if TYPE_CHECKING:
    from plp.compile.sdd.export import SddExport


def load(*paths: FilePath | Source) -> "Model":
    """Read files that together form one program."""
    sources = [path if isinstance(path, Source) else read_source(path) for path in paths]
    return Model(read_program(sources, current_monitor()))


def parse(text: str, name: str = "<text>") -> "Model":
    """Read a program from its text. Messages call it `name`."""
    return load(Source(name, text.removeprefix("\ufeff")))


class Model:
    """A program that has been read. It never changes, and can be asked any number of things.

    Queries and evidence given to a method are added to the program's own.
    """

    def __init__(self, program: Program) -> None:
        self.program = program

    def ground(
        self,
        queries: Atoms = (),
        evidence: Evidence = (),
        *,
        observable: Atoms = (),
        own_queries: bool = True,
    ) -> GroundProgram:
        """The ground rules and choices that the queries, evidence and observable atoms reach."""
        return ground(
            self.program,
            current_monitor(),
            queries=atom_sources(queries, "<query>"),
            evidence=evidence_sources(evidence),
            observable=atom_sources(observable, "<observable>"),
            own_queries=own_queries,
        )

    def query(
        self,
        queries: Atoms = (),
        evidence: Evidence = (),
        *,
        compiler: Compiler = "auto",
        own_queries: bool = True,
    ) -> Answers:
        """The exact probability of each query, given the evidence."""
        from plp.tasks.marginals import answer

        grounded = self.ground(queries, evidence, own_queries=own_queries)
        if not grounded.queries:
            hint = "add a clause such as `query(alarm).`, or ask with -q ATOM"
            warnings.warn(PlpWarning("the program has no query", hint=hint), stacklevel=2)
        marginals = answer(grounded, current_monitor(), checked_compiler(compiler))
        return Answers(marginals.answers, marginals.log_evidence)

    def export_ground(self, queries: Atoms = (), evidence: Evidence = ()) -> str:
        """The ground program, as text that reads back to the same answers."""
        from plp.ground.text import write_ground

        return write_ground(self.ground(queries, evidence))

    def export_cnf(self, queries: Atoms = (), evidence: Evidence = ()) -> str:
        """Weighted DIMACS whose weighted model count is the probability of the evidence."""
        from plp.logic.dimacs import write_dimacs

        return write_dimacs(self.ground(queries, evidence), current_monitor())

    def export_sdd(self, queries: Atoms = (), evidence: Evidence = ()) -> "SddExport":
        """The texts `sdd` and `vtree` in the SDD library's formats, and `dot` for Graphviz."""
        from plp.compile.sdd.export import export_sdd

        return export_sdd(self.ground(queries, evidence), current_monitor())
