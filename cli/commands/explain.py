"""Show the best proofs of an atom, and the labels that matter most to it.

Both are given the evidence. A label is ranked by the derivative of the atom's probability.

example:
  plp explain programs/alarm.pl -q alarm -e 'calls(1)'
"""

from collections.abc import Iterator

from plp.cli import options
from plp.cli.options import Arguments, option
from plp.cli.output import Result
from plp.tasks.explain.explanation import Explanation, Step

_DEEPEST_INDENT = 24
OPTIONS = [
    options.task(
        "text", "json", queries="the atom to explain; by default, each of the program's queries"
    ),
    option("-k", "N", "how many proofs; by default 3", type=options.count, default=3),
    option(
        "--labels",
        "N",
        "how many labels the text shows; by default 10",
        type=options.whole,
        default=10,
    ),
]


def run(args: Arguments) -> Result:
    found = args.model().explain(args.queries, args.evidence, k=args.k, compiler=args.compiler)
    if args.format == "json":
        return {"explanations": {atom: _report(found[atom]) for atom in found}}
    texts = ("\n".join(_lines(atom, found[atom], args.labels)) + "\n" for atom in sorted(found))
    return "\n".join(texts)


def _report(found: Explanation) -> dict[str, object]:
    proofs = [p._asdict() | {"steps": [step._asdict() for step in p.steps]} for p in found.proofs]
    influences = [influence._asdict() for influence in found.influences]
    return found._asdict() | {"proofs": proofs, "influences": influences}


def _lines(atom: str, found: Explanation, labels: int) -> Iterator[str]:
    yield f"{atom}: {found.probability:.8g}"
    for number, proof in enumerate(found.proofs, 1):
        yield f"\nproof {number}, with probability {proof.probability:.8g}"
        yield from map(_step, proof.steps)
    if not found.exhaustive:
        yield "\n% These are the best proofs that were found: there are too many to rank them all."
    if found.influences and labels:
        yield "\nderivative    label"
    for head, label, derivative, file, line in found.influences[:labels]:
        yield f"{derivative:<+13.6g} {label:.8g}::{head}  % {file}:{line}"
    if (more := len(found.influences) - labels) > 0 and labels:
        yield f"% and {more:,} more"


def _step(step: Step) -> str:
    indent = "  " * min(step.depth + 1, _DEEPEST_INDENT)
    if step.depth >= _DEEPEST_INDENT:
        indent += f"[{step.depth}] "
    label = "" if step.label is None else f"{step.label:.8g}::"
    return f"{indent}{label}{step.atom}" + (f"  % {step.file}:{step.line}" if step.file else "")
