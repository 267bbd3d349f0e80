"""The distribution semantics, read literally: every total choice, with clingo for its model.

It shares no code with plp. A program is a structure of its own, which `str` writes for plp to read.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import prod
from typing import NamedTuple

import clingo


class Atom(NamedTuple):
    """An argument that starts with a capital is a variable."""

    predicate: str
    arguments: tuple = ()

    def __str__(self):
        listed = ",".join(map(str, self.arguments))
        return f"{self.predicate}({listed})" if self.arguments else self.predicate

    @property
    def variables(self):
        return {argument for argument in self.arguments if str(argument)[0].isupper()}

    def under(self, binding):
        return Atom(self.predicate, tuple(binding.get(x, x) for x in self.arguments))


class Literal(NamedTuple):
    atom: Atom
    positive: bool = True

    def __str__(self):
        return str(self.atom) if self.positive else f"\\+{self.atom}"

    def under(self, binding):
        return Literal(self.atom.under(binding), self.positive)

    def holds(self, true):
        return (str(self.atom) in true) == self.positive


class Clause(NamedTuple):
    """Without `labels`, a plain rule, or a constraint if it has no head either.

    A negative head inhibits its atom. Every variable occurs in a positive literal of the body.
    """

    heads: tuple
    body: tuple = ()
    labels: tuple | None = None

    def __str__(self):
        labels = [f"{label!r}::" for label in self.labels] if self.labels else [""]
        heads = "; ".join(f"{label}{head}" for label, head in zip(labels, self.heads, strict=False))
        return (
            f"{heads} :- {', '.join(map(str, self.body))}.".lstrip() if self.body else f"{heads}."
        )

    def instances(self, constants):
        variables = sorted({v for x in (*self.heads, *self.body) for v in x.atom.variables})
        for values in product(constants, repeat=len(variables)):
            binding = dict(zip(variables, values, strict=True))
            heads, body = (tuple(x.under(binding) for x in xs) for xs in (self.heads, self.body))
            yield Clause(heads, body, self.labels)


class Choice(NamedTuple):
    """A ground instance of the probabilistic clause at position `clause` of the program."""

    clause: int
    instance: Clause

    @property
    def probabilities(self):
        """Of each head, and then of none."""
        return (*self.instance.labels, max(0.0, round(1 - sum(self.instance.labels), 12)))


class World(NamedTuple):
    probability: float
    outcomes: tuple
    """For each of `Program.choices`, the position of its head; `len(heads)` means none."""
    models: tuple
    """The stable models, each the set of its true atoms' texts."""

    @property
    def true(self):
        """The only model, as a stratified program has."""
        (model,) = self.models
        return model


@dataclass(frozen=True)
class Program:
    clauses: tuple
    queries: tuple = ()
    """Ground literals, as is `evidence`."""
    evidence: tuple = ()
    constants: tuple = ()

    def __str__(self):
        lines = [*map(str, self.clauses), *(f"query({literal})." for literal in self.queries)]
        lines += (f"evidence({atom},{str(value).lower()})." for atom, value in self.evidence)
        return "\n".join(lines) + "\n"

    @cached_property
    def ground(self):
        """The instances whose positive bodies might hold, each with its clause's position."""
        instances = [
            (position, instance)
            for position, clause in enumerate(self.clauses)
            for instance in clause.instances(self.constants)
        ]
        possible = set()
        while True:
            live = [
                (position, instance)
                for position, instance in instances
                if all(atom in possible for atom, positive in instance.body if positive)
            ]
            heads = {atom for _, instance in live for atom, positive in instance.heads if positive}
            if heads == possible:
                return live
            possible = heads

    @cached_property
    def choices(self):
        return [Choice(position, instance) for position, instance in self.ground if instance.labels]

    @property
    def world_count(self):
        return prod(sum(p > 0 for p in choice.probabilities) for choice in self.choices)

    @cached_property
    def worlds(self):
        """Every total choice of positive probability. Evidence plays no part yet."""
        control = clingo.Control(["--models=0", "--warn=none"])
        control.add("base", [], "\n".join(self._answer_set_program()))
        control.ground([("base", [])])
        models = defaultdict(list)
        with control.solve(yield_=True) as handle:
            for model in handle:
                shown = [str(symbol) for symbol in model.symbols(shown=True)]
                picks = sorted(tuple(map(int, s[7:-1].split(","))) for s in shown if s[0] == "_")
                true = frozenset(text for text in shown if text[0] != "_")
                models[tuple(outcome for _, outcome in picks)].append(true)
        tables = [choice.probabilities for choice in self.choices]
        return [
            World(prod(map(tuple.__getitem__, tables, outcomes)), outcomes, tuple(models[outcomes]))
            for outcomes in product(*([i for i, p in enumerate(table) if p] for table in tables))
        ]

    @cached_property
    def worlds_with_evidence(self):
        return [w for w in self.worlds if all(seen.holds(w.true) for seen in self.evidence)]

    @property
    def evidence_probability(self):
        return sum(world.probability for world in self.worlds_with_evidence)

    def probability(self, *literals):
        """That all of these hold, given the evidence."""
        worlds = (w for w in self.worlds_with_evidence if all(x.holds(w.true) for x in literals))
        return sum(world.probability for world in worlds) / self.evidence_probability

    def answers(self):
        return {str(literal): self.probability(literal) for literal in self.queries}

    def bounds(self, query):
        """Its lower and upper probability over stable models (Cozman and Mauá, 2017)."""

        def mass(quantifier, positive):
            wanted = (Literal(query.atom, positive), *self.evidence)
            return sum(
                world.probability
                for world in self.worlds
                if quantifier(all(x.holds(model) for x in wanted) for model in world.models)
            )

        surely, possibly = (mass(quantifier, query.positive) for quantifier in (all, any))
        surely_not, possibly_not = (mass(q, not query.positive) for q in (all, any))
        if not possibly or not possibly_not:
            return (1.0, 1.0) if possibly else (0.0, 0.0) if possibly_not else None
        return surely / (surely + possibly_not), possibly / (possibly + surely_not)

    def fired(self, world):
        """The choices whose body holds in this world, each with its outcome."""
        return [
            (choice, outcome)
            for choice, outcome in zip(self.choices, world.outcomes, strict=True)
            if all(literal.holds(world.true) for literal in choice.instance.body)
        ]

    def rules(self, outcomes):
        """The plain ground program of a total choice, as pairs of a head (or None) and a body."""
        picked = iter(outcomes)
        for _, clause in self.ground:
            place = next(picked) if clause.labels else 0
            if place < len(clause.heads) or not clause.heads:
                yield (clause.heads[place] if clause.heads else None), clause.body

    def well_founded(self, world):
        """The atoms that are true, and those that are undefined, by the alternating fixpoint."""
        rules = []
        for head, body in self.rules(world.outcomes):
            if head:
                unless = (Literal(Atom(f"_stop({head.atom})"), False),) if head.positive else ()
                name = str(head.atom) if head.positive else f"_stop({head.atom})"
                rules.append((name, (*body, *unless)))

        def consequences(assumed):
            true = set()
            while True:
                derived = {
                    head
                    for head, body in rules
                    if all(x.holds(true if x.positive else assumed) for x in body)
                }
                if derived == true:
                    return true
                true = derived

        true = set()
        while (more := consequences(possible := consequences(true))) != true:
            true = more
        return tuple({a for a in atoms if a[0] != "_"} for atoms in (true, possible - true))

    def _answer_set_program(self):
        """Choice rules range over the total choices, so one run of clingo finds all models."""
        yield "#show. #show _picks/2."
        choices = iter(enumerate(self.choices))
        for _, clause in self.ground:
            body = [str(atom) if positive else f"not {atom}" for atom, positive in clause.body]
            if not clause.heads:
                yield f":- {', '.join(body)}."
            if clause.labels:
                number, choice = next(choices)
                live = (f"_picks({number},{i})" for i, p in enumerate(choice.probabilities) if p)
                yield f"1 {{ {'; '.join(live)} }} 1."
            for place, (atom, positive) in enumerate(clause.heads):
                needs = [*body, f"_picks({number},{place})" if clause.labels else "#true"]
                if positive:
                    yield f"{atom} :- {', '.join(needs)}, not _stop({atom})."
                    yield f"#show {atom.predicate}/{len(atom.arguments)}."
                else:
                    yield f"_stop({atom}) :- {', '.join(needs)}."
