"""Answer each scenario of a file, in order and in bounded memory.

SCENARIOS is one of
  a CSV or TSV file   an optional `id` column, then columns such as `calls(1)` (true, false or
                      empty), `weather(_)` (a value) and `P(burglary)` (a fact's probability),
                      `do(pill)` (an intervention) and `hours` (a named parameter)
  JSON Lines          {"id": ..., "evidence": {...}, "queries": [...], "probabilities": {...}}
  a query file        query/1 and evidence/1,2 clauses, with a line of --- between scenarios

A scenario that is malformed or impossible gets an error row, and makes the exit status 1.

examples:
  plp batch programs/diagnosis.pl programs/patients.csv -o answers.csv
  plp batch programs/diagnosis.pl programs/patients.csv -q cough --format jsonl
"""

from collections.abc import Iterable, Iterator
from functools import partial

from plp.batch.results import Results, concatenated
from plp.cli import batch_formats, messages, options
from plp.cli.batch_formats import Written
from plp.cli.options import Arguments, option
from plp.cli.output import write
from plp.errors import PlpWarning
from plp.inference.subject import warn_of_no_query
from plp.limits import Stage, current_monitor

_ERRORS_SHOWN = 5
OPTIONS = [
    options.task(*batch_formats.WRITERS),
    option("--plot", "PICTURE", "also draw the answers against a swept parameter"),
    option("scenarios", "SCENARIOS", "- is standard input", nargs=1),
    options.one_of(
        option("--jobs", "N", "local processes", type=options.count, default=1),
        option("--scheduler", "ADDRESS", "that of a Dask cluster"),
    ),
]


def run(args: Arguments) -> None:
    (scenarios,), writer = args.scenarios, batch_formats.WRITERS[args.format]
    if scenarios == "-" and "-" in args.files:
        args.usage_error("the model and the scenarios cannot both be standard input")
    if args.plot:
        writer = partial(batch_formats.keeping_results, writer)
    where = {"jobs": args.jobs, "scheduler": args.scheduler}
    if compiled := args.stored():
        if args.evidence:
            args.usage_error(
                "with a stored circuit, give -e to `compile` or put it in the scenarios"
            )
        pieces = compiled.stream(scenarios, writer, args.queries, **where)
    else:
        model = args.model()
        pieces = model.stream(
            scenarios, writer, args.queries, args.evidence, compiler=args.compiler, **where
        )
    with current_monitor().stage("scenarios") as stage:
        kept: list[Results] = []
        write(args.output, batch_formats.joined(_counted(pieces, stage, kept)))
    if args.plot:
        concatenated(kept).plot(args.plot)
    if not stage.figures["read"]:
        messages.show(PlpWarning(f"`{scenarios}` holds no scenario"))
    if failed := stage.figures["failed"]:
        messages.say(f"plp: {failed:,} of {stage.figures['read']:,} scenarios have no answer")
        raise SystemExit(1)


def _counted(pieces: Iterable[Written], stage: Stage, kept: list[Results]) -> Iterator[Written]:
    read = failed = 0
    for piece in pieces:
        if not read and piece.asks_nothing:
            warn_of_no_query()
        for error in piece.errors[: max(_ERRORS_SHOWN - failed, 0)]:
            messages.show(error)
        read, failed = read + piece.scenarios, failed + len(piece.errors)
        stage.done, stage.figures = read, {"read": read, "failed": failed}
        kept += () if piece.results is None else (piece.results,)
        yield piece
