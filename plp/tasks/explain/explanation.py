"""Why an atom holds, and which probabilities its own hinges on."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from plp.inference.arguments import Atoms, Compiler, Evidence, atom_texts, check_count
from plp.inference.cut_sets import CutSets, is_monotone
from plp.inference.problem import Problem
from plp.inference.subject import Subject
from plp.ir.program import Literal
from plp.limits import TooWideError
from plp.syntax.terms import is_negation
from plp.syntax.writer import write_term
from plp.tasks.explain.derivations import Derivations, Leaves, Visit
from plp.tasks.explain.findings import Finding, findings
from plp.tasks.explain.influences import (
    Influence,
    differentiate,
    file_and_line,
    head_text,
    influences,
)
from plp.tasks.explain.proofs import ProofSearch
from plp.theory.theory import as_written

_NEGATIONS_SPELT_OUT = 3
_QUICK_SEARCH = 200_000
"""After so many branches times rules, a diagram is tried for `_DIAGRAM_SECONDS` nominal seconds."""
_DIAGRAM_SECONDS = 1.0


class Step(NamedTuple):
    """A node of a proof tree. One without a clause is a negation, or was proved further up."""

    depth: int
    atom: str
    label: float | None
    """The probability with which the clause causes the atom, unless it is a plain rule."""
    file: str | None
    line: int | None


class Proof(NamedTuple):
    probability: float
    """It is the probability that all its steps hold, given the evidence. Proofs may overlap."""
    steps: Sequence[Step]
    """They are listed in preorder."""


class CutSetCount(NamedTuple):
    total: int
    by_order: Sequence[int]
    """So many cut sets have one choice, two choices, and so on."""
    monotone: bool
    """If this is false, a cut set makes the atom true only where no other choice has a head."""


class Explanation(NamedTuple):
    probability: float
    proofs: Sequence[Proof]
    exhaustive: bool
    """Whether these are shown to be the best of all minimal proofs."""
    influences: Sequence[Influence]
    """The one with the largest derivative comes first."""
    findings: Sequence[Finding] = ()
    """The observation that has moved the answer furthest comes first."""
    cut_sets: CutSetCount | None = None


def explain(
    subject: Subject,
    queries: Atoms = (),
    evidence: Evidence = (),
    *,
    k: int = 3,
    cut_sets: bool = False,
    compiler: Compiler = "auto",
) -> dict[str, Explanation]:
    """Return `k` proofs and the labels' influence, for these atoms or the program's queries.

    With `cut_sets`, the minimal sets of choices that make an atom true are counted too.
    """
    check_count("k", k)
    queries = atom_texts(queries)
    problem = subject.asked(queries, evidence, compiler, own_queries=not queries)
    return {
        text: _Explainer(problem, text).explanation(int(k), cut_sets)
        for text in problem.ground.queries
    }


class _Explainer:
    def __init__(self, problem: Problem, text: str) -> None:
        self._problem, self._ground = problem, (ground := problem.ground)
        self._text, self._goal = text, ground.queries[text]
        self._theory = as_written(ground, problem.monitor, [self._goal])
        self._choice_of, self._bodies = ground.choice_of, ground.bodies
        self._draws = set(ground.draws)
        self._inhibitors = {
            head for head, _, clause in ground.rules if any(map(is_negation, clause.heads))
        }

    def explanation(self, k: int, counted: bool) -> Explanation:
        problem, goal, theory = self._problem, self._goal, self._theory
        cut_sets = CutSets(problem, goal) if counted else None
        sensitivity = differentiate(problem, goal)
        found = Explanation(
            sensitivity.probability,
            [],
            True,
            influences(theory, sensitivity),
            findings(theory, sensitivity),
        )
        if cut_sets:
            empty, *by_order = cut_sets.by_order()
            count = CutSetCount(empty + sum(by_order), by_order, is_monotone(problem, goal))
            found = found._replace(cut_sets=count)
        if not found.probability:
            return found
        with problem.monitor.stage("proofs"):
            derivations = Derivations(self._ground.rules, goal)
            best, is_exact = self._best(derivations, k, cut_sets)
            proofs = [self._proof(p, derivations, leaves) for p, leaves in best]
        return found._replace(proofs=proofs, exhaustive=is_exact)

    def _best(
        self, derivations: Derivations, k: int, cut_sets: CutSets | None
    ) -> tuple[list[tuple[float, Leaves]], bool]:
        """Return the leaves of the best proofs, and whether they are shown to be the best.

        Without negation the minimal proofs are the cut sets, which a diagram ranks by their priors.
        """
        problem, goal, by_priors = self._problem, self._goal, not self._ground.evidence
        if cut_sets and by_priors:
            return [(p, cut_sets.leaves(x)) for p, x in cut_sets.best(k)], True
        search = ProofSearch(problem, self._theory, derivations, k)
        if by_priors and is_monotone(problem, goal) and not search.ends_within(_QUICK_SEARCH):
            with suppress(TooWideError):
                return self._best(derivations, k, CutSets(problem, goal, _DIAGRAM_SECONDS))
        return search.best(), search.is_exact

    def _proof(self, probability: float, derivations: Derivations, leaves: Leaves) -> Proof:
        """Build a proof's tree. A cut set's member that works through a negation comes last."""
        visits = list(derivations.tree(leaves))
        unseen = leaves.difference(visit.literal for visit in visits)
        visits += [Visit(1, leaf) for leaf in sorted(unseen) if leaf > 0]
        return Proof(probability, list(self._steps(visits)))

    def _steps(self, visits: Sequence[Visit]) -> Iterator[Step]:
        """Yield a proof's steps. Unnamed atoms give way to their premises, and labels to rules."""
        names, depths, labels = self._ground.names, [0], set()
        for depth, literal, rule in visits:
            del depths[depth + 1 :]
            level, name = depths[depth], names[abs(literal)]
            step = None
            if rule and rule[1] in self._draws and names[outcome := rule[1][-1]] is None:
                labels.add(outcome)
                step = self._choice_step(level, outcome)
            elif literal in self._choice_of and literal not in labels:
                step = self._choice_step(level, literal)
            elif rule and (name is not None or not depth):
                text = write_term(name) if depth and name is not None else self._text
                step = Step(level, text, None, *file_and_line(rule[2].span))
            elif not depth or literal < 0 or name is not None:
                step = Step(level, self._spelt(literal) if depth else self._text, None, None, None)
            depths.append(level + bool(step))
            if step:
                yield step

    def _choice_step(self, level: int, outcome: Literal) -> Step:
        choice = self._choice_of[outcome]
        place = outcome - choice.first
        text, label = head_text(choice.heads[place]), choice.probabilities[place]
        return Step(level, text, label, *file_and_line(choice.clause.span))

    def _spelt(self, literal: Literal, nesting: int = _NEGATIONS_SPELT_OUT) -> str:
        """Write a literal as a goal. An atom without a name is written as its definition."""
        atom, sign = abs(literal), "\\+" * (literal < 0)
        if (name := self._ground.names[atom]) is not None:
            return sign + write_term(name)
        choice = self._choice_of.get(atom)
        head = choice.heads[atom - choice.first] if choice else None
        if sign and (atom in self._inhibitors or (head and is_negation(head))):
            return "(not inhibited)"
        if head is not None:
            return sign + head_text(head)
        bodies = self._bodies.get(atom, ())
        if not nesting or sum(map(len, bodies)) > 2 * _NEGATIONS_SPELT_OUT:
            return sign + "(...)"
        goals = (", ".join(self._spelt(x, nesting - 1) for x in body) or "true" for body in bodies)
        return f"{sign}({'; '.join(goals) or 'fail'})"
