"""`plp query --approximate`."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from plp.cli import formats, messages, options
from plp.cli.output import write

if TYPE_CHECKING:
    from plp.tasks.approximate import Estimates

_SETTINGS = ("tolerance", "samples", "seed")


def configure(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("for programs too wide to compile")
    about = "estimate by sampling, with 95%% confidence intervals"
    group.add_argument("--approximate", action="store_true", help=about)
    about = "how far an interval may reach from its estimate; by default 0.005"
    group.add_argument("--tolerance", metavar="E", type=options.positive, help=about)
    about = "the most to draw; by default 10,000,000"
    group.add_argument("--samples", metavar="N", type=options.count, help=about)
    group.add_argument("--seed", metavar="S", type=options.whole, help="by default 0")


def are_wanted(args: Namespace) -> bool:
    if not args.approximate and (given := _settings(args)):
        args.usage_error(f"--{next(iter(given))} is for --approximate")
    if args.approximate and args.semantics == "credal":
        args.usage_error("--approximate cannot estimate the bounds of --semantics credal")
    return bool(args.approximate)


def _settings(args: Namespace) -> dict[str, int]:
    return {name: value for name in _SETTINGS if (value := getattr(args, name)) is not None}


def run(args: Namespace) -> None:
    found = options.load_model(args).approximate(args.queries, args.evidence, **_settings(args))
    if args.plot:
        found.plot(args.plot)
    summary = (
        f"estimated from {found.samples:,} samples, worth {found.effective_samples:,.0f};"
        " intervals at 95% confidence"
    )
    if args.format == "csv":
        messages.say(f"plp: {summary}")
    write(args.output, _written(found, args.format, summary))


def _written(found: "Estimates", form: str, summary: str) -> str:
    if form == "json":
        return formats.as_json({"answers": found, **vars(found)})
    if form == "prolog":
        return f"{formats.ANSWERS[form](found)}% {summary}\n"
    rows = [(atom, found[atom], *found.intervals[atom]) for atom in sorted(found)]
    if form == "csv":
        return formats.as_csv([("atom", "probability", "lower", "upper"), *rows])
    width = max(map(len, found), default=0)
    lines = (
        f"{atom:>{width}}:\t{p:<10.4g}[{low:.4g}, {high:.4g}]\n" for atom, p, low, high in rows
    )
    return f"{''.join(lines)}% {summary}\n"
