r"""Print the exact probability of each query, given the evidence.

examples:
  plp query programs/alarm.pl
  plp query programs/alarm.pl -q burglary -e 'calls(1)' -e '\+earthquake' --format json
  plp query programs/tangle.pl --approximate --tolerance 0.01
"""

from typing import TYPE_CHECKING

from plp.cli import formats, messages, options
from plp.cli.options import Arguments, flag, option
from plp.inference.answers import Answers

if TYPE_CHECKING:
    from plp.tasks.approximate import Estimates

OPTIONS = [
    options.task(*formats.ANSWERS),
    options.PLOT,
    option(
        "--semantics",
        None,
        "credal gives lower and upper probabilities over stable models",
        choices=("well-founded", "credal"),
        default="well-founded",
    ),
    options.group(
        "for programs too wide to compile",
        flag("--approximate", "estimate by sampling, with 95%% confidence intervals"),
        option(
            "--tolerance",
            "E",
            "how far an interval may reach from its estimate; by default 0.005",
            type=options.positive,
        ),
        option("--samples", "N", "the most to draw; by default 10,000,000", type=options.count),
        option("--seed", "S", "by default 0", type=options.whole),
    ),
]


def run(args: Arguments) -> str:
    question, settings = (
        (args.queries, args.evidence),
        args.settings("tolerance", "samples", "seed"),
    )
    if settings and not args.approximate:
        args.usage_error(f"--{next(iter(settings))} is for --approximate")
    if args.semantics == "credal":
        if args.approximate:
            args.usage_error("--approximate cannot estimate the bounds of --semantics credal")
        if args.plot:
            args.usage_error("--plot draws probabilities, and not the bounds of --semantics credal")
        return formats.bounds(args.model().bounds(*question, compiler=args.compiler), args.format)
    answers: Answers
    if args.approximate:
        answers = args.model().approximate(*question, **settings)
        report = _estimates(answers, args.format)
    else:
        if compiled := args.stored():
            answers = compiled.query(*question)
        else:
            answers = args.model().query(*question, compiler=args.compiler)
        report = formats.ANSWERS[args.format](answers)
    if args.plot:
        answers.plot(args.plot)
    return report


def _estimates(found: "Estimates", form: str) -> str:
    summary = (
        f"estimated from {found.samples:,} samples, worth {found.effective_samples:,.0f};"
        " intervals at 95% confidence"
    )
    if form == "json":
        return formats.as_json({"answers": found, **vars(found)})
    if form == "prolog":
        return f"{formats.ANSWERS[form](found)}% {summary}\n"
    rows = [(atom, found[atom], *found.intervals[atom]) for atom in sorted(found)]
    if form == "csv":
        messages.say(f"plp: {summary}")
        return formats.as_csv([("atom", "probability", "lower", "upper"), *rows])
    cells = {atom: f"{p:<10.4g}[{low:.4g}, {high:.4g}]" for atom, p, low, high in rows}
    return f"{formats.table(cells, '')}% {summary}\n"
