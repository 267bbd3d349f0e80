"""Fit the labels `t(_)::` to examples, and print the fitted program.

`t(_)` starts at random and `t(0.3)` at 0.3; `t(_,X)` has a probability for each value of X.
EXAMPLES is in any format of `plp batch`. What an example does not mention is unobserved.
Earlier files hold examples too if they are tables or JSON Lines, or state nothing but evidence.

examples:
  plp learn programs/machines.pl programs/machines.csv -o fitted.pl
  plp learn programs/machines.pl programs/machines.csv --pseudo-count 1 --restarts 5 --format json
  plp learn programs/machines.pl programs/machines.csv --standard-errors --skip-impossible
"""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from plp.cli import messages, options
from plp.cli.options import Arguments, option
from plp.cli.output import write
from plp.errors import warn
from plp.graphical.formats import network_extension
from plp.syntax.operators import STANDARD
from plp.syntax.reader import read_source

if TYPE_CHECKING:
    from plp.tasks.learning.examples import Origin
    from plp.tasks.learning.scoring import Score

_TABLES = (".csv", ".tsv", ".xlsx", ".jsonl", ".ndjson", ".json")
OPTIONS = [
    options.MODEL,
    options.output("text", "json"),
    options.COMPILER,
    option("scenarios", "EXAMPLES", "- is standard input", nargs=1),
    option("--iterations", "N", "the most from each start; by default 10,000", type=options.count),
    option(
        "--tolerance",
        "E",
        "stop once an iteration gains no more log-likelihood; by default 1e-10",
        type=options.non_negative,
    ),
    option(
        "--pseudo-count", "C", "add this to the count of each outcome", type=options.non_negative
    ),
    option(
        "--restarts",
        "N",
        "run this often again from random starts, and keep the best",
        type=options.whole,
    ),
    option("--seed", "S", "of the random starts; by default 0", type=options.whole),
    options.flag("--skip-impossible", "leave out and list the examples that nothing explains"),
    options.flag("--standard-errors", "report each learnt probability with its standard error"),
    options.repeated("--held-out", "FILE", "score the fitted program on these examples"),
    options.flag("--score", "learn nothing, and score a fitted program on EXAMPLES"),
]


def run(args: Arguments) -> None:
    if args.scenarios == ["-"] and "-" in args.files:
        args.usage_error("the model and the examples cannot both be standard input")
    settings = args.settings("iterations", "tolerance", "pseudo_count", "restarts", "seed")
    earlier = [path for path in args.files[1:] if _holds_examples(path, *args.scenarios)]
    args.files = [args.files[0], *(path for path in args.files[1:] if path not in earlier)]
    args.scenarios = [*earlier, *args.scenarios]
    if args.score:
        if settings or args.held_out or args.standard_errors or args.skip_impossible:
            args.usage_error("--score learns nothing, so it takes no option of learning")
        scored, line = _scored(args.model().score(*args.scenarios, compiler=args.compiler))
        write(args.output, scored if args.format == "json" else f"{line}\n")
        return
    fit = args.model().learn(
        *args.scenarios, compiler=args.compiler, skip_impossible=args.skip_impossible, **settings
    )
    report = {name: getattr(fit, name) for name in ("program", "log_likelihood", "iterations")}
    summary = [f"log-likelihood {fit.log_likelihood:.10g} after {fit.iterations:,} iterations"]
    if args.skip_impossible:
        report["skipped"] = _listed(fit.skipped)
        for origin in fit.skipped:
            place = f" ({origin.file}:{origin.line})" if origin.file else ""
            summary.append(f"skipped the impossible example {origin.id}{place}")
    if args.held_out:
        report["held_out"], line = _scored(fit.model.score(*args.held_out, compiler=args.compiler))
        summary.append(f"held out: {line}")
    notes = list(summary)
    if args.standard_errors:
        report["estimates"] = [estimate._asdict() for estimate in fit.estimates]
        for clause, probability, error in fit.estimates:
            notes.append(
                f"{probability:.6g} +- {'?' if error is None else f'{error:.3g}'}  {clause}"
            )
    comments = "".join(f"% {line}\n" for note in notes for line in note.splitlines())
    write(args.output, report if args.format == "json" else fit.program + comments)
    for line in summary if args.output not in (None, "-") else ():
        messages.say(f"plp: {line}")


def _listed(examples: Sequence["Origin"]) -> list[dict[str, Any]]:
    return [origin._asdict() for origin in examples]


def _scored(score: "Score") -> tuple[dict[str, Any], str]:
    """Return a score for JSON, which has no infinity, and as a line of text."""
    count, impossible = len(score.log_likelihoods), score.impossible
    figures = {"log_likelihood": score.log_likelihood, "mean": score.mean}
    line = f"log-likelihood {score.log_likelihood:.10g} of {count:,} examples"
    if impossible:
        line += f"; impossible: {', '.join(str(origin.id) for origin in impossible)}"
    else:
        line += f", {score.mean:.6g} each"
    report = dict.fromkeys(figures) if impossible else figures
    return {**report, "examples": count, "impossible": _listed(impossible)}, line


def _holds_examples(path: str, last: str) -> bool:
    """Tell whether a file between the first and the last is examples, and not program text."""
    from plp.scenarios.clauses import read_query_file

    if path.lower().endswith((*_TABLES, ".ev")):
        return True
    if not os.path.isfile(path) or network_extension(path):  # a pipe can be read only once
        return False
    records = read_query_file(read_source(path).text.splitlines(keepends=True), STANDARD)
    first = next(records, None)
    if first is None or first.error or first.probabilities:
        return False
    if next(records, None):
        return True
    is_program = first.queries or first.facts
    is_example = bool(first.evidence or first.virtual_evidence) and not is_program
    if is_example and last.lower().endswith(_TABLES):
        hint = "evidence that holds in every example belongs in a file with the program's clauses"
        warn(f"`{path}` states nothing but evidence, so it counts as one example", hint=hint)
    return is_example
