"""The counts that answer a question: one for the evidence, and one for each kind of query."""

from collections.abc import Hashable, Sequence
from decimal import Decimal, localcontext

from plp.costs import Costs
from plp.errors import InconsistentEvidenceError
from plp.ground.grounder import Grounder
from plp.lifted.cells import products
from plp.lifted.counting import Product, total, wide_context, work
from plp.lifted.population import Atom, Population
from plp.lifted.representatives import Representatives, kinds_of
from plp.lifted.rules import Goal, NotLiftable, Rules
from plp.syntax.terms import Term, is_ground, struct
from plp.syntax.writer import write_term

_WIDEST = 100


class Plan:
    """Making one raises `NotLiftable` if grounding is predicted to be quicker."""

    def __init__(
        self,
        rules: Rules,
        domains: list[Term],
        asked: Sequence[Goal],
        seen: Sequence[Goal],
        grounder: Grounder,
        costs: Costs,
    ) -> None:
        self._grounder, self._costs, self._seen = grounder, costs, seen
        self._steps = self._instances = 0
        population = Population(
            rules, domains, [goal.atom for goal in (*asked, *seen)], grounder, costs
        )
        self._population, self.individuals = population, len(population.individuals)
        self._prior = self._representatives([])
        self._possible: dict[Hashable, bool] = {}
        observed = [(*row, goal.holds) for goal in seen for row in self._rows(goal)]
        self.observed = {text: self._may_hold(atom) for text, atom, holds in observed if holds}
        """The atoms that are observed to be true, each with whether a rule could make it so."""
        self._evidence = [(atom, holds) for _, atom, holds in observed]
        self._given, shared = self._products(self._evidence)
        instances, extra = shared, {}
        kinds = kinds_of(population, self._evidence)
        kind_of = {x: kind for kind, members in enumerate(kinds) for x in members}
        self._shapes: dict[str, Hashable] = {}
        self._joint: dict[Hashable, list[Product]] = {}
        for goal in asked:
            for text, atom in self._rows(goal):
                self._shapes[text] = shape = (_shape(atom, kind_of), goal.holds)
                if shape not in self._joint:
                    self._joint[shape], own = self._products([*self._evidence, (atom, goal.holds)])
                    extra[shape] = max(own - shared, 0)
                instances += extra[shape]
        self.queries = list(self._shapes)
        sums = [*self._given, *(x for joint in self._joint.values() for x in joint)]
        self.seconds = costs.per_lifted_product * min(work(sums), 1 << _WIDEST)
        self.width = min(
            max((x.width for _, censuses in sums for x in censuses), default=0), _WIDEST
        )
        grounding = instances * costs.per_rule + 2**self.width * costs.per_row
        if self.seconds + costs.lifted_start > min(grounding, costs.longest_lifted):
            raise NotLiftable

    def answers(self) -> tuple[dict[str, float], float]:
        """Return the probability of each query, and the logarithm of that of the evidence."""
        monitor, spelling = self._grounder.monitor, self._grounder.spelling
        spelling.check_questions()
        for goal in (goal for goal in self._seen if not goal.holds and is_ground(goal.atom)):
            if not self._may_hold(self._population.atom(goal.atom)):
                spelling.check_impossible(goal.atom, goal.span)
        with monitor.stage("count") as stage, localcontext(wide_context()):
            stage.figures |= {"route": "lifted", "individuals": self.individuals}
            if not (given := total(self._given, monitor)):
                hint = "no world makes all the observations true"
                message = "the evidence has probability zero"
                raise InconsistentEvidenceError(message, self._seen[-1].span, hint)
            found = {x: float(total(joint, monitor) / given) for x, joint in self._joint.items()}
            answers = {text: found[shape] for text, shape in self._shapes.items()}
            return answers, float(min(given, Decimal(1)).ln())

    def _rows(self, goal: Goal) -> list[tuple[str, Atom]]:
        """Return a ground goal, or else each of its instances that has a proof."""
        rows = []
        for term in self._population.candidates(goal.atom):
            atom = self._population.atom(term)
            if is_ground(goal.atom) or self._has_proof(atom):
                literal = term if goal.holds else struct(goal.negation, (term,))
                rows.append((write_term(literal), atom))
        if not rows:
            raise NotLiftable
        return rows

    def _may_hold(self, atom: Atom) -> bool:
        return self._prior.formula(atom) is not False

    def _has_proof(self, atom: Atom) -> bool:
        if (shape := _shape(atom, self._prior.kind_of)) not in self._possible:
            self._possible[shape] = self._may_hold(atom)
            if self._possible[shape]:
                sums, costs = self._products([(atom, True)])[0], self._costs
                is_slow = work(sums) > costs.longest_lifted / costs.per_lifted_product
                if is_slow or not total(sums, self._grounder.monitor):
                    raise NotLiftable  # only the grounder knows if it has a proof in no world
        return self._possible[shape]

    def _representatives(self, evidence: list[tuple[Atom, bool]]) -> Representatives:
        kinds = kinds_of(self._population, evidence)
        if len(kinds) > self._costs.most_kinds:
            raise NotLiftable
        return Representatives(self._population, kinds, self._spend)

    def _products(self, evidence: list[tuple[Atom, bool]]) -> tuple[list[Product], int]:
        """Return the sums for some evidence, and the number of ground rules that they spare."""
        theory = self._representatives(evidence)
        for atom, holds in {(_shape(x[0], theory.kind_of), x[1]): x for x in evidence}.values():
            theory.observe(atom, holds)
        self._instances = max(self._instances, theory.instances)
        return list(products(theory, self._spend)), theory.instances

    def _spend(self, steps: int) -> None:
        """Stop planning once it has cost a share of what grounding would."""
        self._steps += steps
        self._grounder.monitor.check()
        least, most = self._costs.lifted_steps
        if self._steps > min(max(least, self._instances), most):
            raise NotLiftable


def _shape(atom: Atom, kind_of: dict[Term, int]) -> Hashable:
    """Return what atoms share if exchanging individuals of a kind turns one into the other."""
    predicate, args = atom
    return predicate, tuple((kind_of[x], args.index(x)) for x in args)
