"""The parameters that samples may come to need. An optimiser must be given them beforehand."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from plp.errors import PlpError
from plp.inference.subject import Subject
from plp.ir.program import Choice
from plp.syntax.program import Clause, parts_of
from plp.syntax.terms import Terms, is_ground, is_negation
from plp.tasks.learning.parameters import Parameters, is_learnt, label_arguments
from plp.tensor.labels import weigh
from plp.tensor.sample_circuits import SampleCircuits
from plp.tensor.samples import Samples

Labelled = tuple[Choice, Terms]


def of_clauses(subject: Subject, with_instances: bool) -> Iterator[Labelled]:
    """Yield a choice for each `t(_)` clause, and for what the program alone makes of `t(_,X)`."""
    for clause in parts_of(subject.program.clauses):
        if type(clause) is not Clause or not any(map(is_learnt, labels := clause.labels)):
            continue
        if all(map(is_ground, [label_arguments(labels), *(x for x in labels if not is_learnt(x))])):
            yield Choice(0, (0.0,) * (len(labels) + 1), clause.heads, clause), labels
        elif with_instances:
            grounder, head = subject.grounder(weigh=weigh), clause.heads[0]
            with suppress(PlpError):  # only a sample can bind its variables
                grounder.instances(head.args[0] if is_negation(head) else head)
                yield from zip(grounder.finish().choices, grounder.labels, strict=True)


def of_samples(samples: Samples, circuits: SampleCircuits) -> Iterator[Labelled]:
    """Yield the choices that these samples reach."""
    numbers = list({question: x for x, question in enumerate(samples.questions)}.values())
    for number, facts in zip(numbers, circuits.facts(samples, numbers), strict=True):
        with samples.blamed(number):
            ground, labels = circuits.ground(samples.questions[number], facts)
        own = {clause.span for clause in facts}
        yield from (
            x for x in zip(ground.choices, labels, strict=True) if x[0].clause.span not in own
        )


def extended(
    choices: Sequence[Choice], labels: Sequence[Terms], further: Iterator[Labelled]
) -> Parameters:
    """Return the parameters of a ground program, and those of choices from outside it."""
    choices, labels = list(choices), list(labels)
    known = set(Parameters(choices, labels).families)
    for choice, own in further:
        if (
            any(map(is_learnt, own))
            and (key := (choice.clause.span, label_arguments(own))) not in known
        ):
            known.add(key)
            choices.append(choice._replace(first=-len(choice.probabilities)))  # no atom's number
            labels.append(own)
    return Parameters(choices, labels)
