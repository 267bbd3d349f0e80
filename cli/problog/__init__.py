"""ProbLog's command lines, as those of plp's own commands."""

import os
import stat
from argparse import ArgumentError, ArgumentParser, HelpFormatter, Namespace
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from plp.cli import messages
from plp.cli.commands import COMMANDS
from plp.errors import PlpWarning


class _Kept(NamedTuple):
    """An option that only shapes the output. `results` finds it in `args.problog`."""

    has_value: bool = False


class _Needless(NamedTuple):
    """An option without which the result means the same. It gets a warning."""

    nearest: str
    has_value: bool = False


class _Refused(NamedTuple):
    nearest: str
    has_value: bool = False


_Meaning = str | Callable[[str], str] | Mapping[str, str] | _Kept | _Needless | _Refused
"""plp's words for a flag; for an option, a function of its value or the words for each value."""


class _Mode(NamedTuple):
    command: str
    options: Mapping[str, _Meaning]
    result: str | None = None
    """The function of `results` that runs in place of the command, for ProbLog's layout."""


def _seed(text: str) -> str:
    from zlib import crc32

    return f"--seed={text if text.isdecimal() else crc32(os.fsencode(text))}"


def _unless_zero(flag: str) -> Callable[[str], str]:
    return lambda value: "" if value == "0" else f"{flag}={value}"


_COMPILERS = {
    **dict.fromkeys(("sdd", "sddx", "fsdd"), "--compiler=sdd"),
    **dict.fromkeys(("bdd", "fbdd"), "--compiler=bdd"),
    **dict.fromkeys(("nnf", "ddnnf", "kbest"), "--compiler=auto"),
}
_COMMON: dict[str, _Meaning] = {
    "-v --verbose": "--stats",
    "-t": _unless_zero("--timeout"),
    "--web": _Refused("--format json"),
}
_TUNING: dict[str, _Meaning] = {
    **_COMMON,
    "--propagate-evidence --dont-propagate-evidence --propagate-weights": _Needless("--compiler"),
    "--logspace --nologspace": _Needless("--format json, which has `log_evidence`"),
    "-T --full-trace --trace": _Needless("`plp explain`"),
}
_SHAPE = "--keep-all --keep-duplicates --any-order --hide-builtins --compact --noninterpretable"
_SEARCH: dict[str, _Meaning] = {**_COMMON, "-s --search": _Needless("--compiler", has_value=True)}
_MODES = {
    "": _Mode(
        "query",
        {
            **_TUNING,
            "--timeout": _unless_zero("--timeout"),
            "-k --knowledge": _COMPILERS,
            "--combine": _Kept(),
            "--profile": "--stats",
            "--profile-level": _Needless("--stats", has_value=True),
            "-d --debug": _Needless("PLP_DEBUG=1"),
            "--recursion-limit": _Needless("--max-grounding", has_value=True),
            "--compile-timeout": _Needless("--timeout", has_value=True),
            "-c --convergence": _Needless("--anytime with --tolerance", has_value=True),
            "--symbolic": _Refused("`plp polynomial`"),
        },
        "each_file",
    ),
    "lfi": _Mode(
        "learn",
        {
            **_TUNING,
            "-k --knowledge": _COMPILERS,
            "-n": "--iterations={}".format,
            "-d": "--tolerance={}".format,
            "-s": _seed,
            "-O --output-model": _Kept(has_value=True),
            "--normalize": "",
            "--nonormalize": _Refused("a further head `t(_)::none` in the disjunction"),
            "--logger": _Needless("--stats", has_value=True),
            "-l --leak-probabilities": _Refused("a fact such as `0.01::alarm.`", has_value=True),
        },
        "learnt",
    ),
    "dt": _Mode("decide", {**_SEARCH, "-k --knowledge": _COMPILERS}, "decisions"),
    "ground": _Mode(
        "export ground",
        {
            **_TUNING,
            "--format": {"pl": "", "cnf": "cnf", "dot": "graph", "svg": "graph --format=svg"},
            _SHAPE: _Needless("`plp export graph`"),
            "--break-cycles --transform-nnf": _Needless("--format cnf, which has no cycles"),
        },
    ),
    "bn": _Mode(
        "export bn",
        {
            **_COMMON,
            "--format": {
                "hugin": "--format=net",
                "uai08": "--format=uai",
                "internal": "--format=bif",
                **{name: f"--format={name}" for name in ("xdsl", "dot")},
            },
            "--keep-all --hide-builtins": _Needless("--literal"),
        },
    ),
    "sample": _Mode(
        "sample",
        {
            **_TUNING,
            "-N": _unless_zero("-n"),
            "-s": _seed,
            "--estimate": _Kept(),
            "--as-evidence": _Kept(),
            "--oneline": _Kept(),
            "--strip-tag": _Kept(),
            "--with-facts": _Kept(),
            "--progress": "",
            "--with-probability": _Refused("`plp mpe -k N`"),
        },
        "samples",
    ),
    "mpe": _Mode("mpe", {**_COMMON, "--solver": _Needless("--compiler", has_value=True)}),
    "map": _Mode(
        "map", {**_SEARCH, "-k --knowledge": lambda value: _COMPILERS.get(value, f"-k={value}")}
    ),
    "explain": _Mode("explain", _COMMON),
}


class Translation(NamedTuple):
    words: Sequence[str]
    given: Mapping[str, str]
    """ProbLog's options that were used, each under its last spelling in the table."""
    result: str | None

    def finish(self, args: Namespace) -> None:
        """Make the command that was read from `words` write its result as ProbLog does."""
        if self.result:
            from plp.cli.problog import results

            args.problog, args.run = self.given, partial(getattr(results, self.result), args.run)


def translated(words: Sequence[str]) -> Translation | None:
    """Return plp's words for a command line of ProbLog, and None for any other."""
    if words and words[0] and words[0] in _MODES:
        name, rest = words[0], words[1:]
    elif _is_inference(words):
        name, rest = "", words
    else:
        return None
    mode = _MODES[name]
    found, rest = _split(mode, rest)
    if name in COMMANDS and not found:
        return None
    own = [x for flags, value in found.items() for x in _own(flags, mode.options[flags], value)]
    command = mode.command.split()
    if name == "ground":
        command[1], *own = _export(own, rest, "--format" in found)
    elif not name and _is_piped():  # `each_file` drops it again if a file is named
        found["-"] = "-"
        rest.append("-")
    given = {flags.split()[-1]: value for flags, value in found.items()}
    return Translation([*command, *own, *rest], given, mode.result)


def _is_inference(words: Sequence[str]) -> bool:
    """Tell whether the words start with a file or an option, and not with a command."""
    if not words:
        return _is_piped()
    first = words[0]
    if first in ("help", "-h", "--help", "--version", *(name.split()[0] for name in COMMANDS)):
        return False
    return first.startswith("-") or "." in first or os.path.exists(first)


def _is_piped() -> bool:
    try:
        return stat.S_IFMT(os.fstat(0).st_mode) in (stat.S_IFIFO, stat.S_IFREG)
    except OSError:
        return False


def _split(mode: _Mode, words: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """Return the value of each of ProbLog's options, or for a flag its spelling, and the rest."""
    formatter = partial(HelpFormatter, width=100)  # with a width, argparse does not import shutil
    parser = ArgumentParser(
        add_help=False, allow_abbrev=False, exit_on_error=False, formatter_class=formatter
    )
    for flags, meaning in mode.options.items():
        if getattr(meaning, "has_value", not isinstance(meaning, str)):
            parser.add_argument(*flags.split(), dest=flags)
        else:
            for flag in flags.split():
                parser.add_argument(flag, dest=flags, action="store_const", const=flag)
    try:
        found, rest = parser.parse_known_args(words)
    except ArgumentError as error:
        messages.wrong_usage(str(error), f"`plp {mode.command} --help` shows the usage")
    return {flags: value for flags, value in vars(found).items() if value is not None}, rest


def _own(flags: str, meaning: _Meaning, value: str) -> list[str]:
    """Return plp's words for an option, and speak up about one that has no meaning here."""
    match meaning:
        case _Kept():
            return []
        case _Needless(nearest, has_value) | _Refused(nearest, has_value):
            message = f"ProbLog's {flags.split()[-1] if has_value else value} has no meaning in plp"
            if isinstance(meaning, _Refused):
                messages.wrong_usage(message, f"the nearest is {nearest}")
            messages.show(
                PlpWarning(f"{message}, and is ignored", hint=f"the nearest is {nearest}")
            )
            return []
        case str():
            return meaning.split()
        case Mapping():
            if value not in meaning:
                hint = f"choose from {', '.join(meaning)}"
                messages.wrong_usage(f"plp has no {flags.split()[-1]} `{value}`", hint)
            return meaning[value].split()
    return [word] if (word := meaning(value)) else []


def _export(own: list[str], rest: Sequence[str], has_format: bool) -> list[str]:
    """Put first what `ground` exports. Without --format, the extension of the output tells."""
    kinds = {".cnf": "cnf", ".dot": "graph", ".svg": "graph"}
    named = [word for word in own if word in kinds.values()]
    by_extension = [] if has_format else [kinds[x[-4:]] for x in rest if x[-4:] in kinds]
    return [[*named, *by_extension, "ground"][0], *(word for word in own if word not in named)]
