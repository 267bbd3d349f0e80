"""Fit the labels `t(_)::` to examples, and print the fitted program.

`t(_)` starts at random and `t(0.3)` at 0.3; `t(_,X)` has a probability for each value of X.
EXAMPLES is in any format of `plp batch`. What an example does not mention is unobserved.
Earlier files hold examples too if they are tables or JSON Lines, or state nothing but evidence.

examples:
  plp learn programs/machines.pl programs/machines.csv -o fitted.pl
  plp learn programs/machines.pl programs/machines.csv --pseudo-count 1 --restarts 5 --format json
"""

import os

from plp.cli import messages, options
from plp.cli.options import Arguments, option
from plp.cli.output import write
from plp.errors import warn
from plp.graphical.formats import network_extension
from plp.syntax.operators import STANDARD
from plp.syntax.reader import read_source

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
]


def run(args: Arguments) -> None:
    if args.scenarios == ["-"] and "-" in args.files:
        args.usage_error("the model and the examples cannot both be standard input")
    settings = args.settings("iterations", "tolerance", "pseudo_count", "restarts", "seed")
    earlier = [path for path in args.files[1:] if _holds_examples(path, *args.scenarios)]
    args.files = [args.files[0], *(path for path in args.files[1:] if path not in earlier)]
    args.scenarios = [*earlier, *args.scenarios]
    fit = args.model().learn(*args.scenarios, compiler=args.compiler, **settings)
    report = {name: getattr(fit, name) for name in ("program", "log_likelihood", "iterations")}
    summary = f"log-likelihood {fit.log_likelihood:.10g} after {fit.iterations:,} iterations"
    write(args.output, report if args.format == "json" else f"{fit.program}% {summary}\n")
    if args.output not in (None, "-"):
        messages.say(f"plp: {summary}")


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
    is_example = bool(first.evidence or first.virtual_evidence) and not first.queries
    if is_example and last.lower().endswith(_TABLES):
        hint = "evidence that holds in every example belongs in a file with the program's clauses"
        warn(f"`{path}` states nothing but evidence, so it counts as one example", hint=hint)
    return is_example
