"""Show the best proofs of an atom, and the labels that matter most to it.

Both are given the evidence. A label is ranked by the derivative of the atom's probability.

example:
  plp explain programs/alarm.pl -q alarm -e 'calls(1)'
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from math import inf
from typing import TypeVar

from plp.cli import options
from plp.cli.options import Arguments, option
from plp.cli.output import Result
from plp.tasks.explain.explanation import CutSetCount, Explanation, Step
from plp.tasks.explain.influences import Influence

T = TypeVar("T")

_DEEPEST_INDENT = 24
OPTIONS = [
    options.task(
        "text", "json", queries="the atom to explain; by default, each of the program's queries"
    ),
    option("-k", "N", "how many proofs; by default 3", type=options.count, default=3),
    options.flag("--cut-sets", "count the minimal cut sets by size, and show the best as proofs"),
    option(
        "--labels",
        "N",
        "how many labels and findings the text shows; by default 10",
        type=options.whole,
        default=10,
    ),
]


def run(args: Arguments) -> Result:
    found = args.model().explain(
        args.queries, args.evidence, k=args.k, cut_sets=args.cut_sets, compiler=args.compiler
    )
    if args.format == "json":
        return {"explanations": {atom: _report(found[atom]) for atom in found}}
    return as_text(found, args.labels)


def as_text(found: Mapping[str, Explanation], labels: int = 10) -> str:
    texts = ("\n".join(_lines(atom, found[atom], labels)) + "\n" for atom in sorted(found))
    return "\n".join(texts)


def _report(found: Explanation) -> dict[str, object]:
    proofs = [p._asdict() | {"steps": [step._asdict() for step in p.steps]} for p in found.proofs]
    report = found._asdict() | {
        "proofs": proofs,
        # JSON has no infinity.
        "influences": [
            {key: None if value == inf else value for key, value in x._asdict().items()}
            for x in found.influences
        ],
        "findings": [finding._asdict() for finding in found.findings],
    }
    if count := report.pop("cut_sets"):
        total, by_order, monotone = count
        report["cut_sets"] = {"count": total, "by_order": by_order, "monotone": monotone}
    return report


def _lines(atom: str, found: Explanation, labels: int) -> Iterator[str]:
    yield f"{atom}: {found.probability:.8g}"
    if found.cut_sets:
        yield from _cut_sets(found.cut_sets)
    for number, proof in enumerate(found.proofs, 1):
        yield f"\nproof {number}, with probability {proof.probability:.8g}"
        yield from map(_step, proof.steps)
    if not found.exhaustive:
        yield "\n% These are the best proofs that were found: there are too many to rank them all."
    if found.influences and labels:
        yield f"\n{'derivative':<14}{'raw':<12}{'rrw':<12}{'criticality':<13}label"
        yield from _first(labels, found.influences, _influence)
    if found.findings and labels:
        yield f"\n{'without it':<14}finding"
        yield from _first(labels, found.findings, lambda x: f"{_number(x.without):<14}{x.evidence}")


def _first(most: int, rows: Sequence[T], written: Callable[[T], str]) -> Iterator[str]:
    yield from map(written, rows[:most])
    if len(rows) > most:
        yield f"% and {len(rows) - most:,} more"


def _cut_sets(count: CutSetCount) -> Iterator[str]:
    yield f"\nminimal cut sets: {count.total:,}"
    yield from (f"  of order {size}: {n:,}" for size, n in enumerate(count.by_order, 1) if n)
    if count.total > sum(count.by_order):
        yield "  of order 0: 1"
    if not count.monotone:
        yield "% With negation, a cut set makes the atom true if nothing else is chosen."


def _influence(x: Influence) -> str:
    ratios = f"{_number(x.raw):<11} {_number(x.rrw):<11} {_number(x.criticality):<12}"
    clause = f"{x.label:.8g}::{x.head}" + (f" :- {x.body}" if x.body else "")
    return f"{x.derivative:<+13.6g} {ratios} {clause}  % {x.file}:{x.line}"


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.6g}"


def _step(step: Step) -> str:
    indent = "  " * min(step.depth + 1, _DEEPEST_INDENT)
    if step.depth >= _DEEPEST_INDENT:
        indent += f"[{step.depth}] "
    label = "" if step.label is None else f"{step.label:.8g}::"
    return f"{indent}{label}{step.atom}" + (f"  % {step.file}:{step.line}" if step.file else "")
