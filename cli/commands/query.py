r"""Print the exact probability of each query, given the evidence.

examples:
  plp query programs/alarm.pl
  plp query programs/alarm.pl -q burglary -e 'calls(1)' -e '\+earthquake' --format json
  plp query programs/tangle.pl --approximate --tolerance 0.01
"""

from argparse import ArgumentParser, Namespace

from plp.cli import estimates, formats, options
from plp.cli.output import write


def configure(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_question(parser)
    options.add_output(parser, formats.ANSWERS)
    parser.add_argument("--plot", metavar="PICTURE", help="also draw the answers: .png, .svg, .pdf")
    options.add_compiler(parser)
    about = "credal gives lower and upper probabilities over stable models"
    semantics = ("well-founded", "credal")
    parser.add_argument("--semantics", choices=semantics, default=semantics[0], help=about)
    estimates.configure(parser)


def run(args: Namespace) -> None:
    if estimates.are_wanted(args):
        estimates.run(args)
        return
    if args.semantics == "credal":
        if args.plot:
            args.usage_error("--plot draws probabilities, and not the bounds of --semantics credal")
        model = options.load_model(args)
        bounds = model.bounds(args.queries, args.evidence, compiler=args.compiler)
        write(args.output, formats.BOUNDS[args.format](bounds))
        return
    if args.plot:
        from plp.plots import picture_format

        picture_format(args.plot)
    if compiled := options.load_stored(args):
        answers = compiled.query(args.queries, args.evidence)
    else:
        answers = options.load_model(args).query(
            args.queries, args.evidence, compiler=args.compiler
        )
    if args.plot:
        answers.plot(args.plot)
    write(args.output, formats.ANSWERS[args.format](answers))
