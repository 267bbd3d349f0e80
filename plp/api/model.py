"""The model, and the ways to get one."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self, TypedDict, Unpack

from plp.errors import FileError, Source
from plp.files import FilePath, is_stored
from plp.graphical.formats import network_extension
from plp.ground.engine import Options
from plp.inference.subject import Subject
from plp.model.algebra import Algebra
from plp.model.compiling import Compiling
from plp.model.exports import Exports
from plp.model.inference import Inference
from plp.model.worlds import Worlds
from plp.scope import current_monitor
from plp.syntax.reader import read_program, read_source

if TYPE_CHECKING:
    from plp.graphical.network import Network

_DATA_EXTENSIONS = (".csv", ".tsv", ".jsonl", ".xlsx")


class Surroundings(TypedDict, total=False):
    """What a program may use from outside itself."""

    arguments: Sequence[str]
    """For `cmd_args/1`."""
    allow_python: bool
    """Whether `use_module('file.py')` may run that file."""
    predicates: Sequence[Any]
    """Functions decorated with `plp.predicate`."""


class Model(Inference, Worlds, Algebra, Compiling, Exports):
    """A program that has been read. It never changes, and can be asked any number of things.

    Queries and evidence given to a method are added to the program's own.
    """

    @classmethod
    def load(cls, *paths: FilePath | Source, **surroundings: Unpack[Surroundings]) -> Self:
        """Read files that together form one program.

        A Bayesian network's file counts as the program that `import_network` makes of it.
        """
        if not paths:
            raise TypeError("load() needs the path of a program")
        networks = [x for x in paths if not isinstance(x, Source) and network_extension(x)]
        sources = [x if isinstance(x, Source) else _source(x) for x in paths if x not in networks]
        program, options = read_program(sources, current_monitor()), _options(surroundings)
        if not networks:
            return cls(Subject(program, options))
        from plp.graphical.bayesian.loading import network_states

        read = list(map(_network, networks))
        return cls(Subject(program, options, read, network_states(program, read)))

    def __repr__(self) -> str:
        clauses = len(self._subject.written.clauses)
        nodes = sum(len(network.nodes) for network in self._subject.networks)
        return f"<Model: {clauses:,} clauses" + (f", {nodes:,} nodes>" if nodes else ">")


def load(*paths: FilePath | Source, **surroundings: Unpack[Surroundings]) -> Model | Any:
    """`Model.load`, or for a `.plpc` file `CompiledModel.load`. Those two have exact types."""
    stored = [path for path in paths if not isinstance(path, Source) and is_stored(path)]
    if not stored:
        return Model.load(*paths, **surroundings)
    if len(paths) > 1:
        hint = "compile all the files together, or give evidence and queries when you ask"
        raise FileError(f"nothing can be added to the stored circuit `{stored[0]}`", hint=hint)
    from plp.api.compiled_model import CompiledModel

    return CompiledModel.load(stored[0])


def parse(text: str, name: str = "<text>", **surroundings: Unpack[Surroundings]) -> Model:
    """Read a program from its text. Messages call it `name`."""
    if not isinstance(text, str):
        given = type(text).__name__
        raise TypeError(f"parse() takes a program as a str, not {given}; plp.load reads a file")
    return Model.load(Source(name, text), **surroundings)


def import_network(path: FilePath) -> str:
    """The text of a program for a BIF, XMLBIF, Hugin, XDSL or UAI file, which may be gzipped."""
    from plp.graphical.bayesian.to_program import write_program

    return "".join(write_program(_network(path)))


def _options(surroundings: Surroundings) -> Options:
    known = Surroundings.__annotations__
    if unknown := [name for name in surroundings if name not in known]:
        raise TypeError(f"there is no argument `{unknown[0]}`, only {', '.join(known)}")
    if isinstance(surroundings.get("arguments"), str):
        raise TypeError("`arguments` is a list of str, not one str")
    return Options(**surroundings)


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


def _network(path: FilePath) -> "Network":
    from plp.graphical.formats.reading import read_network

    return read_network(path, current_monitor())
