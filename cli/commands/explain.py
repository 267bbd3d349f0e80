"""Show the most probable proofs of an atom given the evidence, and the labels that matter most.

A label is ranked by the derivative of the atom's probability with respect to it.

example:
  plp explain programs/alarm.pl -q alarm -e 'calls(1)'
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from plp.cli import formats, options
from plp.cli.output import write
from plp.tasks.explain.explanation import Explanation, Step

_DEEPEST_INDENT = 24


def configure(parser: ArgumentParser) -> None:
    options.add_model(parser)
    about = "the atom to explain; by default, each of the program's queries"
    options.add_repeated(parser, "-q", "--query", dest="queries", metavar="ATOM", help=about)
    options.add_evidence(parser)
    about = "how many proofs; by default 3"
    parser.add_argument("-k", metavar="N", type=options.count, default=3, help=about)
    about = "how many labels the text shows; by default 10"
    parser.add_argument("--labels", metavar="N", type=options.whole, default=10, help=about)
    options.add_output(parser, ("text", "json"))
    options.add_compiler(parser)


def run(args: Namespace) -> None:
    model = options.load_model(args)
    found = model.explain(args.queries, args.evidence, k=args.k, compiler=args.compiler)
    if args.format == "json":
        write(args.output, formats.as_json({"explanations": {a: _report(found[a]) for a in found}}))
    else:
        texts = ("\n".join(_lines(atom, found[atom], args.labels)) + "\n" for atom in sorted(found))
        write(args.output, "\n".join(texts))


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
