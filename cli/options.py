"""The options that commands share, so that one thing has one name everywhere."""

import os
import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterable
from itertools import chain
from typing import TYPE_CHECKING, cast

import plp
from plp.errors import FileError, Source
from plp.files import check_input, destined, is_stored
from plp.graphical.formats import NETWORK_EXTENSIONS
from plp.inference.arguments import COMPILERS
from plp.limits import Limits

if TYPE_CHECKING:
    from plp.api.compiled_model import CompiledModel
    from plp.api.model import Model

_FORMAT_OF_EXTENSION = {
    "bifxml": "xmlbif",
    "ev": "examples",
    "gv": "dot",
    "ndjson": "jsonl",
    "pl": "prolog",
    "txt": "text",
    "xml": "xmlbif",
}
# A file of such a name that held another format would fail only later, in the tool that reads it.
_BINDING_EXTENSIONS = {
    "csv",
    "json",
    "jsonl",
    "parquet",
    "xls",
    "xlsx",
    "pdf",
    "plpc",
    "png",
    "svg",
}
_BINDING_EXTENSIONS |= {*NETWORK_EXTENSIONS}


def add_model(parser: ArgumentParser, *, several: bool = True) -> None:
    """The program's files, for `load_model`. Take just one where other operands follow."""
    if several:
        about = "files that together form one program; - is standard input"
        parser.add_argument("files", metavar="FILE", nargs="+", help=about)
    else:
        parser.add_argument("files", metavar="MODEL", nargs=1, help="the program")
    group = parser.add_argument_group("what the program may use")
    about = "an item of the list that cmd_args/1 gives"
    group.add_argument(
        "-a", dest="arguments", metavar="ARG", action="append", default=[], help=about
    )
    about = "let use_module run Python files"
    group.add_argument("--allow-python", action="store_true", help=about)


def load_stored(args: Namespace) -> "CompiledModel | None":
    """The stored circuit, where one is given in place of a program."""
    return cast("CompiledModel", plp.load(*args.files)) if any(map(is_stored, args.files)) else None


def load_model(args: Namespace) -> "Model":
    sources = [_standard_input() if path == "-" else path for path in args.files]
    return plp.Model.load(*sources, arguments=args.arguments, allow_python=args.allow_python)


def add_question(parser: ArgumentParser) -> None:
    """`args.queries` and `args.evidence`, as the methods of a model take them."""
    add_queries(parser)
    add_evidence(parser)


def add_queries(parser: ArgumentParser) -> None:
    add_repeated(parser, "-q", "--query", dest="queries", metavar="ATOM", help="add a query")


def add_evidence(parser: ArgumentParser) -> None:
    about = r"add evidence: ATOM, or '\+ATOM' if it is false"
    add_repeated(parser, "-e", "--evidence", dest="evidence", metavar="ATOM", help=about)


def add_repeated(parser: ArgumentParser, *flags: str, dest: str, metavar: str, help: str) -> None:
    """An option that may be given any number of times."""
    parser.add_argument(*flags, dest=dest, metavar=metavar, action="append", default=[], help=help)


def add_compiler(parser: ArgumentParser) -> None:
    about = "auto, the default, picks one for each independent part"
    parser.add_argument("--compiler", choices=COMPILERS, default="auto", help=about)


def add_output(parser: ArgumentParser, formats: Iterable[str] = ()) -> None:
    """`args.output`, and `args.format`: as given, or by -o's extension, or the first."""
    parser.add_argument("-o", "--output", metavar="OUT", help="write to this file")
    if choices := list(formats):
        about = f"by default what the extension of -o says, or else {choices[0]}"
        parser.add_argument("--format", choices=choices, help=about)
        parser.set_defaults(formats=choices)


def add_marginals(parser: ArgumentParser) -> None:
    """For a command that draws. Read it with `wants_marginals`."""
    about = "in a picture, show each node's probabilities given the evidence as bars"
    parser.add_argument("--marginals", action="store_true", help=about)


def wants_marginals(args: Namespace) -> bool:
    if args.marginals and args.format not in ("dot", "svg", "png", "pdf"):
        args.usage_error("--marginals is for pictures: add -o NAME.svg, or --format dot")
    return bool(args.marginals)


def add_limits(parser: ArgumentParser) -> None:
    """Every command has these."""
    group = parser.add_argument_group("limits")
    group.add_argument("--timeout", metavar="SECONDS", type=positive, help="stop after this long")
    about = "such as 500M or 8G; by default, most of what the machine has"
    group.add_argument("--max-memory", metavar="SIZE", type=_size, help=about)
    about = f"calls, answers and ground rules together; by default {Limits().max_grounding:,}"
    group.add_argument("--max-grounding", metavar="N", type=count, help=about)
    about = "show the time and sizes of each stage on standard error"
    parser.add_argument("--stats", action="store_true", help=about)


def settle_format(args: Namespace) -> None:
    if "formats" in args and args.format is None:
        extension = os.path.splitext(args.output or "")[1].lower().removeprefix(".")
        named = [extension, _FORMAT_OF_EXTENSION.get(extension)]
        found = next((name for name in named if name in args.formats), None)
        if found is None and extension in _BINDING_EXTENSIONS:
            formats = ", ".join(args.formats)
            args.usage_error(f"this command writes no .{extension} file; its formats are {formats}")
        args.format = found or args.formats[0]


def check_output(args: Namespace) -> None:
    """Refuse before the work an -o that cannot be written, or that would replace an input."""
    output = getattr(args, "output", None)
    if output in (None, "-"):
        return
    if not os.path.isdir(folder := os.path.dirname(output) or "."):
        raise FileError(f"cannot write `{output}`: there is no folder `{folder}`")
    with destined(output):
        for path in chain(*(getattr(args, name, ()) for name in ("files", "scenarios", "against"))):
            check_input(path)
    args.run = destined(output)(args.run)  # for the files that the program turns out to load


def positive(text: str) -> float:
    """An argument type: a finite number above zero."""
    try:
        if 0 < float(text) < float("inf"):
            return float(text)
    except ValueError:
        pass
    raise ArgumentTypeError(f"`{text}` is not a positive number")


def count(text: str) -> int:
    """An argument type: a whole number above zero, which may be written as `1e6`."""
    if not positive(text).is_integer():
        raise ArgumentTypeError(f"`{text}` is not a whole number")
    return int(positive(text))


def non_negative(text: str) -> float:
    """An argument type: zero, or a finite number above it."""
    return 0.0 if re.fullmatch(r"0+\.?0*", text) else positive(text)


def whole(text: str) -> int:
    """An argument type: a whole number from zero up, such as a seed."""
    if not text.isdecimal():
        raise ArgumentTypeError(f"`{text}` is not a whole number from 0 up")
    return int(text)


def _size(text: str) -> int:
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+) ?([KMGT])I?B?", text.upper())
    if not match:
        raise ArgumentTypeError(f"`{text}` is not a size with a unit, such as 500M or 8G")
    return max(1, int(positive(match[1]) * (1024 << 10 * "KMGT".index(match[2]))))


def _standard_input() -> Source:
    try:
        with open(0, encoding="utf-8-sig", closefd=False) as stream:
            return Source("<stdin>", stream.read())
    except (OSError, UnicodeDecodeError) as error:
        raise FileError(f"cannot read standard input: {error}") from error
