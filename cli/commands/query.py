r"""Print the exact probability of each query, given the evidence.

examples:
  plp query programs/alarm.pl
  plp query programs/alarm.pl -q burglary -e 'calls(1)' -e '\+earthquake' --format json
  plp query programs/tangle.pl --approximate --tolerance 0.01
  plp query programs/alarm.pl --anytime --timeout 60
"""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from plp.cli import formats, messages, options, output, spread
from plp.cli.options import Arguments, flag, option
from plp.inference.answers import Answers, Bounds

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
    option(
        "--draws",
        "N",
        "draw the uncertain parameters so often, and show each answer's mean and quantiles",
        type=options.count,
    ),
    options.group(
        "for programs too wide to compile, or without an end",
        options.one_of(
            flag("--approximate", "estimate by sampling, with 95%% confidence intervals"),
            flag("--anytime", "tighten sure bounds until the tolerance, --timeout or Ctrl-C"),
        ),
        option(
            "--tolerance",
            "E",
            "how far an interval may reach from its estimate, or the gap between bounds;"
            " by default 0.005",
            type=options.positive,
        ),
        option(
            "--relative-tolerance",
            "R",
            "the same as a share of the answer, or 1 for none; by default 0.1, and 0.01 for bounds",
            type=options.positive,
        ),
        option("-n --samples", "N", "the most to draw; by default 10,000,000", type=options.count),
        option("--seed", "S", "by default 0", type=options.whole),
    ),
]


def run(args: Arguments) -> str:
    question = args.queries, args.evidence
    tolerances = args.settings("tolerance", "relative_tolerance")
    sampling = args.settings("samples", "seed")
    if args.draws and (args.approximate or args.anytime or args.semantics == "credal"):
        args.usage_error("--draws needs exact answers: no --approximate, --anytime or --semantics")
    if args.samples and not args.approximate:
        args.usage_error("--samples is for --approximate")
    if sampling and not (args.approximate or args.draws):
        args.usage_error("--seed is for --approximate or --draws")
    if tolerances and not (args.approximate or args.anytime):
        name = next(iter(tolerances)).replace("_", "-")
        args.usage_error(f"--{name} is for --approximate or --anytime")
    if args.anytime:
        if args.semantics == "credal":
            args.usage_error("--anytime cannot tighten the bounds of --semantics credal")
        if args.plot:
            args.usage_error("--plot draws probabilities, and not the bounds of --anytime")
        return _anytime(args, args.model().anytime(*question, **tolerances))
    if args.semantics == "credal":
        if args.approximate:
            args.usage_error("--approximate cannot estimate the bounds of --semantics credal")
        if args.plot:
            args.usage_error("--plot draws probabilities, and not the bounds of --semantics credal")
        return formats.bounds(args.model().bounds(*question, compiler=args.compiler), args.format)
    answers: Answers
    if args.approximate:
        answers = args.model().approximate(args.queries, args.evidence, **tolerances, **sampling)
        report = _estimates(answers, args.format)
    elif args.draws:
        drawing = args.settings("draws", "seed")
        if compiled := args.stored():
            answers = compiled.uncertainty(*question, **drawing)
        else:
            answers = args.model().uncertainty(*question, **drawing, compiler=args.compiler)
        report = spread.report(answers, args.format)
    else:
        if compiled := args.stored():
            answers = compiled.query(*question)
        else:
            answers = args.model().query(*question, compiler=args.compiler)
        report = formats.ANSWERS[args.format](answers)
    if args.plot:
        answers.plot(args.plot)
    return report


def _anytime(args: Arguments, tightening: Iterator[dict[str, Bounds]]) -> str:
    """Return the last bounds. Ctrl-C ends the work, and `so_far` serves a run that is aborted."""
    try:
        with output.unwinding_on_interrupt():
            for found in tightening:
                args.so_far = partial(formats.sure_bounds, found, args.format)
    except KeyboardInterrupt:
        if "so_far" not in args:
            raise
    return str(args.so_far())


def _estimates(found: "Estimates", form: str) -> str:
    summary = (
        f"estimated from {found.samples:,} samples, worth {found.effective_samples:,.0f};"
        " intervals at 95% confidence"
    )
    if not found.samples:
        summary = "exact: no sample was needed"
    if form == "json":
        return formats.as_json({"answers": found, **vars(found)})
    if form == "prolog":
        return f"{formats.ANSWERS[form](found)}% {summary}\n"
    rows = [(atom, found[atom], *found.intervals[atom]) for atom in sorted(found)]
    if form == "csv":
        messages.say(f"plp: {summary}")
        return formats.as_csv([("atom", "probability", "lower", "upper"), *rows])
    cells = {atom: f"{p:<9.4g} [{low:.4g}, {high:.4g}]" for atom, p, low, high in rows}
    return f"{formats.table(cells, '')}% {summary}\n"
