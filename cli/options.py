"""The options that commands share, so that one thing has one name everywhere."""

import os
import re
from argparse import ArgumentTypeError, Namespace
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import chain
from operator import methodcaller
from typing import TYPE_CHECKING, Any, cast

import plp
from plp.errors import FileError, Source
from plp.files import check_input, destined, is_stored
from plp.graphical.formats import NETWORK_EXTENSIONS, PICTURES, format_of
from plp.inference.arguments import COMPILERS
from plp.limits import Limits

if TYPE_CHECKING:
    from plp.api.compiled_model import CompiledModel
    from plp.api.model import Model

_FORMAT_OF_EXTENSION = {"ev": "examples", "ndjson": "jsonl", "pl": "prolog", "txt": "text"}
# A file of such a name that held another format would fail only later, in the tool that reads it.
_BINDING_EXTENSIONS = {"csv", "json", "jsonl", "parquet", "xls", "xlsx", "plpc"}
_BINDING_EXTENSIONS |= {*NETWORK_EXTENSIONS, *PICTURES}

Option = Callable[[Any], object]
"""Adds one or more arguments to a parser, or to a group of its arguments."""


class Arguments(Namespace):
    """What the command line says."""

    def model(self, files: Iterable[str] = ()) -> "Model":
        """Load the program in these files, which are by default the command's operands."""
        sources = [_standard_input() if path == "-" else path for path in files or self.files]
        model = plp.Model.load(*sources, **self.surroundings())
        changes = self._changes()
        return model.with_changes(**changes) if changes else model

    def surroundings(self) -> dict[str, Any]:
        return self.settings("arguments", "libraries", "allow_python")

    def stored(self) -> "CompiledModel | None":
        """Load the stored circuit, if one is given in place of a program."""
        if not any(map(is_stored, self.files)):
            return None
        if "what_if" in (changes := self._changes()):
            self.usage_error("with a stored circuit, give --what-if to `compile`")
        compiled = cast("CompiledModel", plp.load(*self.files))
        return compiled.with_changes(**changes) if changes else compiled

    def _changes(self) -> dict[str, Any]:
        changes = {name: getattr(self, name, None) for name in ("do", "what_if")}
        changes["parameters"] = dict(getattr(self, "set", ()))
        return {name: given for name, given in changes.items() if given}

    def settings(self, *names: str) -> dict[str, Any]:
        """Return those of these options that were given, so that the library's defaults apply."""
        return {name: value for name in names if (value := getattr(self, name)) is not None}


def option(flags: str, metavar: str | None, about: str, **settings: Any) -> Option:
    """Declare an operand or an option. Spaces separate the flags, and settings go to argparse."""
    return methodcaller("add_argument", *flags.split(), metavar=metavar, help=about, **settings)


def flag(name: str, about: str) -> Option:
    return methodcaller("add_argument", name, action="store_true", help=about)


def repeated(flags: str, metavar: str, about: str, **settings: Any) -> Option:
    return option(flags, metavar, about, action="append", default=[], **settings)


def together(*options: Option) -> Option:
    return lambda parser: [add(parser) for add in options]


def group(title: str, *options: Option) -> Option:
    return lambda parser: together(*options)(parser.add_argument_group(title))


def one_of(*options: Option) -> Option:
    return lambda parser: together(*options)(parser.add_mutually_exclusive_group())


def output(*formats: str) -> Option:
    """Declare `args.output`, and `args.format`: as given, or by -o's extension, or the first."""
    path = option("-o --output", "OUT", "write to this file")
    if not formats:
        return path
    about = f"by default what the extension of -o says, or else {formats[0]}"
    form = option("--format", None, about, choices=formats)
    return together(path, form, methodcaller("set_defaults", formats=formats))


def settle_format(args: Namespace) -> None:
    if "formats" in args and args.format is None:
        extension = os.path.splitext(args.output or "")[1].lower().removeprefix(".")
        named = [format_of(args.output or ""), _FORMAT_OF_EXTENSION.get(extension)]
        found = next((name for name in named if name in args.formats), None)
        if found is None and extension in _BINDING_EXTENSIONS:
            formats = ", ".join(args.formats)
            args.usage_error(f"this command writes no .{extension} file; its formats are {formats}")
        args.format = found or args.formats[0]
    if getattr(args, "marginals", False) and args.format not in ("dot", *PICTURES):
        args.usage_error("--marginals is for pictures: add -o NAME.svg, or --format dot")


def check_output(args: Namespace) -> None:
    """Refuse before the work an output that cannot be written, or that would replace an input."""
    if getattr(args, "plot", None):
        from plp.plots import picture_format

        picture_format(args.plot)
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
    """Read a finite number above zero."""
    with suppress(ValueError):
        if 0 < float(text) < float("inf"):
            return float(text)
    raise ArgumentTypeError(f"`{text}` is not a positive number")


def count(text: str) -> int:
    """Read a whole number above zero, which may be written as `1e6`."""
    if not positive(text).is_integer():
        raise ArgumentTypeError(f"`{text}` is not a whole number")
    return int(positive(text))


def non_negative(text: str) -> float:
    """Read zero, or a finite number above it."""
    return 0.0 if re.fullmatch(r"0+\.?0*", text) else positive(text)


def whole(text: str) -> int:
    """Read a whole number from zero up, such as a seed."""
    if not text.isdecimal():
        raise ArgumentTypeError(f"`{text}` is not a whole number from 0 up")
    return int(text)


def _assignment(text: str) -> tuple[str, str]:
    name, _, value = map(str.strip, text.rpartition("="))
    if not name or not value:
        raise ArgumentTypeError(f"`{text}` is not NAME=VALUE, such as rate=0.001")
    return name, value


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


PERMISSIONS = group(
    "what the program may use",
    repeated("-a --arg", "TERM", "an item of the list that cmd_args/1 gives", dest="arguments"),
    repeated("-L --library", "FOLDER", "look for library(NAME) here too", dest="libraries"),
    flag("--allow-python", "let use_module run Python files"),
)
MODEL = together(
    option("files", "FILE", "files that together form one program; - is standard input", nargs="+"),
    PERMISSIONS,
)
ONE_MODEL = together(option("files", "MODEL", "the program", nargs=1), PERMISSIONS)
"""The model as one file, for a command in which other operands follow."""
COMPILER = option(
    "--compiler",
    None,
    "auto, the default, picks one for each independent part",
    choices=COMPILERS,
    default="auto",
)
_SET = repeated("--set", "NAME=VALUE", "give a named parameter this value", type=_assignment)
_DO = repeated("--do", "ATOM", r"intervene: make ATOM true, or '\+ATOM', whatever its causes")
_WHAT_IF = repeated("--what-if", "ATOM", "the same, but the evidence stays about the real world")
FULL = flag("--full", "show all atoms, not only the queries")
PLOT = option("--plot", "PICTURE", "also draw the result: .png, .svg, .pdf")
MARGINALS = flag(
    "--marginals", "in a picture, show each node's probabilities given the evidence as bars"
)
_GROUNDING = f"calls, answers and ground rules together; by default {Limits().max_grounding:,}"
LIMITS = group(
    "limits",
    option("--timeout", "SECONDS", "stop after this long", type=positive),
    option(
        "--max-memory",
        "SIZE",
        "such as 500M or 8G; by default, most of what the machine has",
        type=_size,
    ),
    option("--max-grounding", "N", _GROUNDING, type=count),
)
STATS = flag("--stats", "show the time and sizes of each stage on standard error")


def question(queries: str | None = "add a query", model: Option = MODEL) -> Option:
    """Declare a program and what is asked of it. `queries` is the help of -q, if there is one."""
    asked = [repeated("-q --query", "ATOM", queries, dest="queries")] if queries else []
    evidence = repeated("-e --evidence", "ATOM", r"add evidence: ATOM, or '\+ATOM' if it is false")
    supposed = [_WHAT_IF] if queries else []
    return together(model, *asked, evidence, group("changes to the model", _SET, _DO, *supposed))


def export(*formats: str) -> Option:
    return together(question(), output(*formats))


def task(*formats: str, **asked: Any) -> Option:
    """Declare what a command that compiles needs. The keywords are those of `question`."""
    return together(question(**asked), output(*formats), COMPILER)
