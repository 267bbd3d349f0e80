"""A program with its surroundings, and the ways in which a question about it is grounded."""

import re
import sys
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from plp.errors import NonGroundError, Source, Span, TermTypeError
from plp.ground.engine import Options
from plp.ground.grounder import Grounder, ground
from plp.inference.arguments import Atoms, Evidence, atom_texts, observations
from plp.ir.program import GroundProgram
from plp.limits import collector_paused
from plp.scope import current_monitor
from plp.syntax.program import Program

if TYPE_CHECKING:
    from plp.graphical.network import Network
    from plp.ground.formula import Weigher
    from plp.scenarios.atoms import Predicates
    from plp.syntax.states import States


class Subject:
    """What a model's methods ask about. Atoms and evidence arrive as the user gave them."""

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
        """With the networks as clauses, which a query of a lone network does without."""
        if not self.networks:
            return self.written
        from plp.graphical.bayesian.loading import with_networks

        return with_networks(self.written, self.networks, current_monitor())

    @property
    def lone_network(self) -> "Network | None":
        return self.networks[0] if len(self.networks) == 1 and self.written == Program() else None

    def with_program(self, program: Program) -> "Subject":
        return Subject(program, self.options, states=self.states)

    def predicates(self) -> "Predicates":
        from plp.scenarios.atoms import Predicates

        return Predicates.of(self.program, self.states)

    def goals(self, atoms: Atoms, name: str = "<query>") -> list[Source]:
        """The states of a network are found as people spell them."""
        sources = (Source(name, text) for text in atom_texts(atoms))
        return list(map(self.states.checked if self.states else _checked, sources))

    def observed(self, evidence: Evidence) -> list[tuple[Source, bool]]:
        pairs = ((Source("<evidence>", x), value) for x, value in observations(evidence))
        if self.states:
            return [(self.states.checked(goal, observed=True), value) for goal, value in pairs]
        return [(_checked(goal), value) for goal, value in pairs]

    def or_all_nodes(self, queries: Atoms, own_queries: bool = True) -> list[str]:
        """A network's own queries are all its nodes, unless something else is asked."""
        nodes = self.states.default_queries if self.states and own_queries else ()
        return atom_texts(queries) or list(nodes)

    def ground(
        self, queries: Atoms, evidence: Evidence, observable: Atoms = (), own_queries: bool = True
    ) -> GroundProgram:
        return ground(
            self.program,
            current_monitor(),
            queries=self.goals(self.or_all_nodes(queries, own_queries)),
            evidence=self.observed(evidence),
            observable=self.goals(observable, "<observable>"),
            own_queries=own_queries,
            options=self._options(),
        )

    def ground_whole(
        self, queries: Atoms, evidence: Evidence, all_heads: bool = False
    ) -> GroundProgram:
        """With no query at all, every uncertain atom is made observable."""
        from plp.ground.all_atoms import ground_whole

        question = self.goals(queries), self.observed(evidence)
        return ground_whole(
            self.program, current_monitor(), *question, options=self._options(), all_heads=all_heads
        )

    def ground_atoms(
        self, atoms: Atoms, evidence: Evidence, queries: Atoms = (), own_queries: bool = False
    ) -> GroundProgram:
        """With the instances of `atoms` as the observable atoms, for their joint distribution."""
        from plp.inference.joint import ground_atoms

        goals = self.goals(atoms, "<atoms>"), self.goals(queries)
        return ground_atoms(self.grounder(evidence), *goals, own_queries=own_queries)

    def grounder(
        self,
        evidence: Evidence = (),
        *,
        queries: Atoms = (),
        observable: Atoms = (),
        own_queries: bool = False,
        weigh: "Weigher | None" = None,
        first: Iterable[Source] = (),
    ) -> Grounder:
        """For a task that adds goals, or that gives the labels a meaning of its own with `weigh`.

        The queries `first` are grounded before anything else, which fixes their atoms' numbers.
        """
        grounder = Grounder(self.program, current_monitor(), self._options(weigh))
        for goal in first:
            grounder.add_query(goal)
        grounder.add_own(queries=own_queries)
        for goal in self.goals(queries):
            grounder.add_query(goal)
        for goal, value in self.observed(evidence):
            grounder.add_evidence(goal, value)
        for goal in self.goals(observable, "<observable>"):
            grounder.add_observable(goal)
        return grounder

    def ground_scenarios(
        self, queries: Atoms, evidence: Evidence, asked: Atoms, observed: Atoms
    ) -> GroundProgram:
        """Like `ground`, with what scenarios ask and observe as well."""
        with collector_paused():
            grounder = self.grounder(evidence, queries=queries, own_queries=True)
            finished = self.with_scenarios(grounder, asked, observed).finish()
            grounder.engine.release()
        return finished

    def with_scenarios(self, grounder: Grounder, asked: Atoms, observed: Atoms) -> Grounder:
        """Add the goals of scenarios, after all others. These are data, and may have no effect."""
        grounder.engine.allows_effects = False
        for goal in self.goals(asked):
            grounder.add_query(goal)
        for goal in self.goals(observed, "<observable>"):
            grounder.add_observable(goal)
        return grounder

    def _options(self, weigh: "Weigher | None" = None) -> Options:
        return self.options._replace(output=sys.stdout, infer=_subquery, weigh=weigh)


def _subquery(program: GroundProgram) -> dict[str, float]:
    from plp.inference.subquery import answer_subquery

    return answer_subquery(program, current_monitor())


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
