"""From the words on the command line to a command and its arguments."""

import os
import sys
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from typing import NoReturn

import plp
from plp.cli import messages, options, problog
from plp.cli.commands import COMMANDS, GROUPS

_HELP = """\
usage: plp COMMAND [options]

Exact answers to probabilistic logic programs.
{commands}

example:
  plp query programs/alarm.pl -q burglary -e 'calls(1)'

`plp COMMAND --help` describes a command, with examples that run in plp's checkout.
ProbLog's command lines work too, such as `plp model.pl` and `plp lfi`.
`plp --version` prints the version."""

# With a width given, argparse need not import shutil to ask the terminal.
_FORMATTER = partial(RawDescriptionHelpFormatter, width=100, max_help_position=34)


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """Exit with the message in the form of every other error, without a screen of usage."""
        messages.wrong_usage(message, f"`{self.prog} --help` shows the usage")


def read_arguments(words: Sequence[str]) -> Namespace:
    """Return the arguments, with the command as `run`. Exit on wrong usage and on --help."""
    translation = problog.translated(words)
    words = translation.words if translation else words
    name = next((name for name in COMMANDS if name.split() == words[: len(name.split())]), None)
    if name is None:
        _exit_without_command(words)
    module = import_module(COMMANDS[name])
    description, heading, examples = (module.__doc__ or "").partition("\nexample")
    parser = _Parser(
        prog=f"plp {name}",
        description=description,
        epilog=(heading + examples).strip(),
        formatter_class=_FORMATTER,
        allow_abbrev=False,
    )
    options.together(*module.OPTIONS, options.LIMITS, options.STATS)(parser)
    parser.set_defaults(run=module.run, usage_error=parser.error)
    args = parser.parse_intermixed_args(words[len(name.split()) :], options.Arguments())
    options.settle_format(args)
    if translation:
        translation.finish(args)
    return args


def _exit_without_command(words: Sequence[str]) -> NoReturn:
    first = words[0] if words else ""
    group = [name for name in COMMANDS if name.startswith(f"{first} ")]
    if first == "--version":
        print(f"plp {plp.__version__}")
        sys.exit(0)
    if first == "help" and len(words) > 1:
        read_arguments([*words[1:], "--help"])
    if first in ("-h", "--help", "help") or (group and words[1:2] in (["-h"], ["--help"])):
        print(_overview(group))
        sys.exit(0)
    given = words[: 2 if group else 1]
    is_incomplete = not words or (group and (len(words) == 1 or os.path.isfile(words[1])))
    messages.say(_overview(group) if is_incomplete else _unknown(" ".join(given)))
    sys.exit(2)


def _overview(only: Sequence[str]) -> str:
    width, lines = max(map(len, only or COMMANDS)), []
    for purpose, names in GROUPS.items():
        if shown := [name for name in names if name in (only or names)]:
            lines += [f"\n{purpose}:", *(f"  {x:<{width}}  {_summary(x)}" for x in shown)]
    return _HELP.format(commands="\n".join(lines))


def _summary(name: str) -> str:
    """Read a command's summary from its source, as importing them all loads the whole library."""
    from importlib.util import find_spec

    with open(getattr(find_spec(COMMANDS[name]), "origin", ""), encoding="utf-8") as source:
        return source.readline().partition('"""')[2].rstrip()


def _unknown(given: str) -> str:
    from difflib import get_close_matches

    near = get_close_matches(given, COMMANDS, 1)
    hint = f"did you mean `plp {near[0]}`?" if near else "`plp --help` lists the commands"
    return f"plp: error: there is no command `{given}`\n  hint: {hint}"
