"""A program with its surroundings, and the ways in which a question about it is grounded."""

import re
import sys
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from plp.compile.router import Router
from plp.errors import NonGroundError, Source, Span, TermTypeError, warn
from plp.ground.engine import REWRITES, Options
from plp.ground.grounder import Grounder
from plp.hints import Hint
from plp.inference.arguments import (
    Atoms,
    Compiler,
    Evidence,
    Likelihoods,
    atom_texts,
    by_atom,
    truth_values,
)
from plp.inference.problem import Problem
from plp.ir.program import GroundProgram
from plp.limits import collector_paused, current_monitor
from plp.syntax.columns import FactTable
from plp.syntax.program import Clause, Program, parts_of
from plp.syntax.terms import signature

if TYPE_CHECKING:
    from plp.graphical.network import Network
    from plp.ground.formula import Weigher
    from plp.inference.network import NetworkQuestion
    from plp.lifted.plan import Plan
    from plp.scenarios.atoms import Predicates
    from plp.syntax.states import States

_LABELS_WITH_STAND_INS = ("?", "t", "nn")
"""Decisions, parameters and networks are grounded with probabilities that mean nothing."""


class Subject:
    """What a task asks about. Atoms and evidence arrive as the user gave them."""

    def __init__(
        self,
        written: Program,
        options: Options,
        networks: Sequence["Network"] = (),
        states: "States | None" = None,
    ) -> None:
        self.written, self.options, self.networks, self.states = written, options, networks, states

    @cached_property
    def program(self) -> Program:
        """Return the program with its networks as clauses. A lone network's query needs none."""
        if not self.networks:
            return self.written
        from plp.graphical.bayesian.to_program import with_networks

        return with_networks(self.written, self.networks, current_monitor())

    def with_program(self, program: Program) -> "Subject":
        return Subject(program, self.options, states=self.states)

    def rewritten(self, keeps_facts: bool = False) -> "Subject":
        """Return the subject for a task that shows no proof, rule or world, only probabilities."""
        subject = copy(self)
        subject.options = self.options._replace(rewrites=REWRITES, keeps_facts=keeps_facts)
        return subject

    def with_virtual_evidence(self, likelihoods: Likelihoods) -> "Subject":
        from plp.ground.virtual import virtual_clauses

        likelihoods = by_atom(likelihoods, "virtual evidence")
        goals = self.goals(list(likelihoods), "<virtual evidence>")
        clauses = virtual_clauses(self.program, goals, likelihoods.values())
        return self.with_program(self.program.extended(clauses))

    def problem(self, ground: GroundProgram, compiler: Compiler = "auto") -> Problem:
        return Problem(ground, Router.named(compiler))

    def asked(
        self,
        queries: Atoms,
        evidence: Evidence,
        compiler: Compiler,
        own_queries: bool = True,
        watch: Callable[[Grounder], None] | None = None,
    ) -> Problem:
        """Pose the problem of a task that has nothing to say without a query."""
        router = Router.named(compiler)
        ground = self.ground(queries, evidence, (), own_queries, watch)
        if not ground.queries:
            warn_of_no_query()
        return Problem(replace(ground, observable={}), router)

    def network_question(
        self, queries: Atoms, evidence: Evidence, compiler: Compiler, own_queries: bool = True
    ) -> "NetworkQuestion | None":
        """Pose a question straight to the tables of a lone network, if that is the quicker way."""
        if len(self.networks) != 1 or self.written != Program():
            return None
        from plp.inference.network import network_question

        goals = self.goals(self.or_all_nodes(queries, own_queries))
        router = Router.named(compiler)
        return network_question(self.networks[0], goals, self.observed(evidence), router)

    def lifted_plan(
        self,
        queries: Atoms,
        evidence: Evidence,
        compiler: Compiler | Router,
        own_queries: bool = True,
    ) -> "Plan | None":
        """Plan to count interchangeable individuals, if that is quicker than grounding them."""
        router, options = Router.named(compiler), self.options
        if router.compilers != Router().compilers or self.networks or options.predicates:
            return None
        labelled = [part for part in parts_of(self.written.clauses) if part.labels]
        if FactTable in map(type, labelled):  # its rows tell the individuals apart
            return None
        if not any(isinstance(clause, Clause) and clause.variables for clause in labelled):
            return None
        from plp.lifted.question import lifted_plan

        grounder = partial(Grounder, self.program, options=options)
        question = self.goals(queries), self.observed(evidence), own_queries
        return lifted_plan(self.program, grounder, *question, router.costs)

    def predicates(self) -> "Predicates":
        from plp.scenarios.atoms import Predicates

        return Predicates.of(self.program, self.states)

    def goals(self, atoms: Atoms, name: str = "<query>") -> list[Source]:
        """Return atoms as checked goals. The states of a network are found as people spell them."""
        sources = (Source(name, text) for text in atom_texts(atoms))
        return list(map(self.states.checked if self.states else _checked, sources))

    def observed(self, evidence: Evidence) -> list[tuple[Source, bool]]:
        pairs = ((Source("<evidence>", x), value) for x, value in truth_values(evidence).items())
        if self.states:
            return [(self.states.checked(goal, observed=True), value) for goal, value in pairs]
        return [(_checked(goal), value) for goal, value in pairs]

    def or_all_nodes(self, queries: Atoms, own_queries: bool = True) -> list[str]:
        """Return these queries or, if there are none, all the nodes of the model's networks."""
        nodes = self.states.default_queries if self.states and own_queries else ()
        return atom_texts(queries) or list(nodes)

    @collector_paused()
    def ground(
        self,
        queries: Atoms,
        evidence: Evidence,
        observable: Atoms = (),
        own_queries: bool = True,
        watch: Callable[[Grounder], None] | None = None,
    ) -> GroundProgram:
        queries = self.or_all_nodes(queries, own_queries)
        return finished(
            self.grounder(
                evidence,
                queries=queries,
                observable=observable,
                own_queries=own_queries,
                watch=watch,
            )
        )

    def ground_whole(
        self, queries: Atoms, evidence: Evidence, all_heads: bool = False
    ) -> GroundProgram:
        """Ground the questions. With no query at all, every uncertain atom is made observable."""
        from plp.ground.all_atoms import ground_whole

        asked, seen = atom_texts(queries), truth_values(evidence)
        return ground_whole(lambda: self.grounder(seen, queries=asked, own_queries=True), all_heads)

    def ground_atoms(
        self, atoms: Atoms, evidence: Evidence, queries: Atoms = (), own_queries: bool = False
    ) -> GroundProgram:
        """Ground with the instances of `atoms` as observable, for their joint distribution."""
        from plp.ground.all_atoms import ground_patterns

        grounder = self.grounder(evidence, queries=queries, own_queries=own_queries)
        return ground_patterns(grounder, self.goals(atoms, "<atoms>"))

    def grounder(
        self,
        evidence: Evidence = (),
        *,
        queries: Atoms = (),
        observable: Atoms = (),
        own_queries: bool = False,
        weigh: "Weigher | None" = None,
        first: Iterable[Source] = (),
        watch: Callable[[Grounder], None] | None = None,
    ) -> Grounder:
        """Serve a task that adds goals, or that gives the labels a meaning of its own with `weigh`.

        The queries `first` are grounded before anything else, which fixes their atoms' numbers.
        `watch` is shown the grounder before any question.
        """
        options = self.options._replace(output=sys.stdout, infer=infer_exactly, weigh=weigh)
        grounder = Grounder(self.program, current_monitor(), options)
        if watch:
            watch(grounder)
        asked, seen = self.goals(queries), self.observed(evidence)
        reserved = self.goals(observable, "<observable>")
        grounder.expect([*asked, *(goal for goal, _ in seen)], in_order=reserved)
        for goal in first:
            grounder.add_query(goal)
        grounder.add_own(queries=own_queries)
        for goal in asked:
            grounder.add_query(goal)
        for goal, value in seen:
            grounder.add_evidence(goal, value)
        for goal in reserved:
            grounder.add_observable(goal)
        return grounder

    def with_scenarios(self, grounder: Grounder, asked: Atoms, observed: Atoms) -> Grounder:
        """Add the goals of scenarios, after all others. These are data, and may have no effect."""
        grounder.engine.allows_effects = False
        for goal in self.goals(asked):
            grounder.add_query(goal)
        for goal in self.goals(observed, "<observable>"):
            grounder.add_observable(goal)
        return grounder


def warn_of_no_query() -> None:
    hint = Hint("add a clause such as `query(alarm).`", "ask with {queries}")
    warn("the program has no query", hint=hint)


def finished(grounder: Grounder) -> GroundProgram:
    ground = grounder.finish()
    grounder.engine.release()
    return ground


def infer_exactly(program: GroundProgram) -> dict[str, float]:
    """Run the inference that `subquery` needs in the middle of grounding."""
    for choice in program.choices:
        names = (found[0] for label in choice.clause.labels if (found := signature(label)))
        if any(name in _LABELS_WITH_STAND_INS for name in names):
            message = "a `subquery` depends on this label, whose value is not known while grounding"
            raise TermTypeError(message, choice.clause.span, "call the goal itself instead")
    marginals = Problem(program, Router()).marginals(program.queries.values()).of
    return {text: marginals[literal] for text, literal in program.queries.items()}


def _checked(goal: Source) -> Source:
    """Refuse two slips that are legal goals, and so would fail for a reason that does not help."""
    text = goal.text.strip()
    if text.isidentifier() and text[0].isupper():
        hint = f"a name starts in lower case, as `{text.lower()}`, or is quoted, as `'{text}'`"
        raise NonGroundError(f"`{text}` is a variable, not an atom", Span(goal, 0), hint)
    if "=" in text and (slip := re.fullmatch(r"(?i)(\w+(?:\([^()]*\))?) *= *(true|false)", text)):
        hint = f"write `{slip[1]}` if it is true, and `\\+{slip[1]}` if it is false"
        raise TermTypeError(f"`{text}` compares two terms", Span(goal, 0), hint)
    return goal
