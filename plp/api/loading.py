"""From the files of a program, networks and CNFs among them, to what tasks ask about."""

import os
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypedDict

from plp.errors import FileError, Source, Span
from plp.files import FilePath, is_stored
from plp.graphical.formats import network_extension
from plp.ground.engine import Options
from plp.ground.search_path import library_file
from plp.inference.subject import Subject
from plp.limits import current_monitor
from plp.syntax.program import Program
from plp.syntax.reader import read_program, read_source

if TYPE_CHECKING:
    from plp.graphical.network import Network

_CNF_EXTENSIONS = (".cnf", ".dimacs")
_DATA_EXTENSIONS = (".csv", ".tsv", ".jsonl", ".xlsx")


class Surroundings(TypedDict, total=False):
    """What a program may use from outside itself."""

    arguments: Sequence[object]
    """For `cmd_args/1`. A text is read as a term."""
    libraries: Sequence[str]
    """Folders in which `library(name)` is looked for, if plp has none of that name."""
    allow_python: bool
    """Whether `use_module('file.py')` may run that file."""
    predicates: Sequence[Any]
    """Functions decorated with `plp.predicate`."""


def read_subject(paths: Sequence[FilePath | Source], surroundings: Surroundings) -> Subject:
    if not paths:
        raise TypeError("load() needs the path of a program")
    networks = [x for x in paths if not isinstance(x, Source) and network_extension(x)]
    sources = [x if isinstance(x, Source) else _source(x) for x in paths if x not in networks]
    cnfs = [source for source in sources if source.name.lower().endswith(_CNF_EXTENSIONS)]
    options = _options(surroundings)
    program = read_sources([x for x in sources if x not in cnfs], Program(), options)
    program = _with_cnf(program, *cnfs) if cnfs else program
    if not networks:
        return Subject(program, options)
    from plp.graphical.bayesian.to_program import network_states

    read = _networks(networks)
    return Subject(program, options, read, network_states(program, read))


def import_network(path: FilePath, *evidence: FilePath) -> str:
    """Return a program's text for a BIF, XMLBIF, Hugin, XDSL or UAI file, perhaps gzipped.

    `evidence` are its `.evid` or `.inst` files.
    """
    from plp.graphical.bayesian.to_program import write_program

    network, *others = _networks([path, *evidence])
    if others:
        raise FileError("only one network can be imported", hint="evidence ends in .evid or .inst")
    return "".join(write_program(network))


def _options(surroundings: Surroundings) -> Options:
    known = Surroundings.__annotations__
    if unknown := [name for name in surroundings if name not in known]:
        raise TypeError(f"there is no argument `{unknown[0]}`, only {', '.join(known)}")
    for name in "arguments", "libraries":
        if isinstance(surroundings.get(name), str):
            raise TypeError(f"`{name}` is a list of str, not one str")
    return Options(**surroundings)


def read_sources(sources: Sequence[Source], earlier: Program, options: Options) -> Program:
    library = partial(library_file, options.libraries)
    return read_program(sources, current_monitor(), earlier, library)


def _source(path: FilePath) -> Source:
    name = os.fspath(path)
    if is_stored(name):
        message = f"this needs the program, and `{name}` is a stored circuit"
        raise FileError(message, hint="give the files that it was compiled from")
    if name.lower().endswith(_DATA_EXTENSIONS):
        hint = "cases come after the program, as in `plp batch MODEL CASES`; csv_load/2 reads facts"
        raise FileError(f"`{name}` is data, not a program", hint=hint)
    if ("::" in name or ":-" in name) and not os.path.exists(name):
        hint = "give a program's text to plp.parse, or on standard input as the file `-`"
        raise FileError("this is the text of a program, not the name of a file", hint=hint)
    return read_source(name)


def _with_cnf(program: Program, source: Source, *others: Source) -> Program:
    from plp.theory.cnf.dimacs import read_dimacs
    from plp.theory.cnf.to_program import cnf_clauses

    if others:
        raise FileError(f"`{others[0].name}` is a second CNF, and a model can hold only one")
    with (monitor := current_monitor()).stage("parse"):
        return program.extended(cnf_clauses(read_dimacs(source, monitor), Span(source, 0)))


def _networks(paths: list[FilePath]) -> list["Network"]:
    from plp.graphical.formats.reading import read_networks

    return read_networks(paths, current_monitor())
