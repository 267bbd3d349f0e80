"""What the shell knows, and what each input does to it."""

import glob
import os
import re
import shlex
from collections.abc import Callable
from itertools import count
from math import exp
from typing import Any, NamedTuple

import plp
from plp.cli import formats
from plp.cli.options import Arguments
from plp.errors import ParseError, Source, TermTypeError
from plp.syntax.operators import Operators
from plp.syntax.program import Clause, parts_of
from plp.syntax.reader import read_goal
from plp.syntax.terms import Term, arguments, is_negation, operands, signature
from plp.syntax.writer import write_atom, write_term

_HELP = r"""GOAL              the probability of each of its instances, as in `calls(X)`
CLAUSE            add a rule or a probabilistic fact, as in `0.3::rain.`
:add CLAUSES      add any clauses, plain facts too
:query            answer the program's own queries
:observe LITERALS add evidence, as in `:observe alarm, \+calls(1)`; alone, list it
:forget [ATOMS]   drop this evidence, or all that was observed here
:explain GOAL     its best proofs, and the labels that matter most to it
:list             the files, the added clauses and the evidence
:undo             take back the last change
:load FILES       add files to the program
:reload           read the files again, and keep what was typed
:quit             leave, as Ctrl-D does; Ctrl-C stops only the question
"""
_STATES_KEPT = 20
_CLAUSE_OPERATORS = (":-", "<-", "-->", "::")
_AS_COMMANDS = {"halt": ":quit", "help": ":help", "listing": ":list"}


class _State(NamedTuple):
    model: plp.Model
    files: tuple[str, ...] = ()
    added: tuple[Source, ...] = ()
    evidence: tuple[tuple[str, bool], ...] = ()


class Session:
    """Each method takes the text after its command, and returns what to print.

    One that raises has changed nothing.
    """

    def __init__(self, args: Arguments) -> None:
        self._args, self._numbers, self.is_over = args, count(1), False
        self._states = [_State(plp.parse(""), tuple(args.files))]
        self._commands: dict[str, Callable[[str], str]] = {
            f":{name}": getattr(self, name) for name in re.findall(r"(?m)^:(\w+)", _HELP)
        }
        self._commands[":help"] = lambda text: _HELP

    @property
    def _now(self) -> _State:
        return self._states[-1]

    def enter(self, text: str) -> str:
        text = _AS_COMMANDS.get(text.removesuffix("."), text)
        if command := re.fullmatch(r"(:[a-z]+)\.?\s*(.*)", text, re.DOTALL):
            names = [name for name in self._commands if name.startswith(command[1])]
            if len(names) != 1:
                hint = f"the commands are {', '.join(names or self._commands)}"
                raise ParseError(f"there is no command `{command[1]}`", hint=hint)
            return self._commands[names[0]](command[2])
        if text.startswith("?-"):
            return self.query(text[2:].strip())
        try:
            goal = self._read(text)
        except ParseError:  # several clauses, or a mistake that adding them shows as well
            return self.add(text)
        name, arity = signature(operands(";", goal)[0]) or ("", 0)
        if (name, arity) == ("query", 1):
            return self.query(write_term(arguments(goal)[0]))
        if name == "evidence" and arguments(goal)[1:] in ((), ("true",), ("false",)) and arity:
            return self._observe(_literals(arguments(goal)[0], arguments(goal)[1:] != ("false",)))
        return self.add(text) if name in _CLAUSE_OPERATORS else self.query(text)

    def query(self, goal: str) -> str:
        now, compiler = self._now, self._args.compiler
        asked = [goal] if goal else []
        return formats.table(
            now.model.query(asked, dict(now.evidence), compiler=compiler, own_queries=not goal)
        )

    def explain(self, goal: str) -> str:
        from plp.cli.commands.explain import as_text

        asked, evidence = [goal] if goal else [], dict(self._now.evidence)
        return as_text(self._now.model.explain(asked, evidence, compiler=self._args.compiler))

    def observe(self, text: str) -> str:
        return self._observe(_literals(self._read(text))) if text else self._evidence()

    def forget(self, text: str) -> str:
        evidence = dict(self._now.evidence)
        for atom in _literals(self._read(text)) if text else [*evidence]:
            if evidence.pop(atom, None) is None:
                raise TermTypeError(
                    f"`{atom}` was not observed here", hint="`:list` shows what was"
                )
        return self._change(evidence=tuple(evidence.items()))

    def add(self, text: str) -> str:
        source = Source(f"<input {next(self._numbers)}>", text + "." * (not text.endswith(".")))
        model = self._now.model.with_clauses(source)
        if model.program.directives != self._now.model.program.directives:
            model.ground(own_queries=False)  # one that fails would spoil every later question
        return self._change(model=model, added=(*self._now.added, source))

    def load(self, text: str) -> str:
        try:
            paths = [text] if os.path.isfile(text) else shlex.split(text)
        except ValueError as error:
            raise ParseError(f"cannot read these file names: {str(error).lower()}") from None
        files = {
            os.path.realpath(x): x for x in (*self._now.files, *map(os.path.expanduser, paths))
        }
        return self._load(tuple(files.values()))

    def reload(self, text: str = "") -> str:
        return self._load(self._now.files)

    def undo(self, text: str) -> str:
        if len(self._states) == 1:
            raise TermTypeError("there is nothing to undo")
        self._states.pop()
        return ""

    def quit(self, text: str) -> str:
        self.is_over = True
        return ""

    def start(self) -> str:
        """Load the first files, which cannot be undone."""
        self.reload()
        del self._states[0]
        return ""

    def completions(self, before: str, word: str) -> list[str]:
        if before.startswith(":lo"):
            paths = glob.glob(glob.escape(os.path.expanduser(word)) + "*")
            return sorted(path + os.sep * os.path.isdir(path) for path in paths)
        names = self._commands if word.startswith(":") and not before else self._predicates()
        return sorted(name for name in names if name.startswith(word))

    def list(self, text: str) -> str:
        files = "".join(f"% {path}\n" for path in self._now.files)
        return files + "".join(f"{source.text}\n" for source in self._now.added) + self._evidence()

    def _predicates(self) -> set[str]:
        parts = parts_of(self._now.model.program.clauses)
        keys = {signature(head) for x in parts if isinstance(x, Clause) for head in x.heads}
        tables = {write_atom(x.name) + "(" for x in parts if not isinstance(x, Clause)}
        return tables | {write_atom(key[0]) + "(" * bool(key[1]) for key in keys if key}

    def _read(self, text: str) -> Term:
        operators = Operators(self._now.model.program.operators)
        return read_goal(Source("<input>", text), operators).body[0]

    def _load(self, files: tuple[str, ...]) -> str:
        model = self._args.model(files) if files else plp.parse("", **self._args.surroundings())
        added = self._now.added
        return self._change(model=model.with_clauses(*added) if added else model, files=files)

    def _observe(self, literals: dict[str, bool]) -> str:
        evidence, compiler = dict(self._now.evidence) | literals, self._args.compiler
        found = self._now.model.query("true", evidence, compiler=compiler, own_queries=False)
        self._change(evidence=tuple(evidence.items()))
        return f"% the evidence has probability {exp(found.log_evidence):.8g}\n"

    def _evidence(self) -> str:
        pairs = ((formats.argument(atom), str(value).lower()) for atom, value in self._now.evidence)
        return "".join(f"evidence({atom},{value}).\n" for atom, value in pairs)

    def _change(self, **changes: Any) -> str:
        self._states.append(self._now._replace(**changes))
        del self._states[:-_STATES_KEPT]
        return ""


def _literals(conjunction: Term, value: bool = True) -> dict[str, bool]:
    """Return the truth value that a conjunction of literals, or its denial, gives to each goal."""
    found = {}
    for goal in operands(",", conjunction) if value else [conjunction]:
        holds = value
        while is_negation(goal):
            goal, holds = goal.args[0], not holds
        found[write_term(goal)] = holds
    return found
