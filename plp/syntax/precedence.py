"""Turns a flat run of tokens and brackets into a term, by the operator table."""

from collections.abc import Callable, Generator, Sequence
from typing import TypeAlias, cast

from lark import Token, Tree

from plp.errors import ParseError, Source, Span
from plp.syntax.constants import constant, number, unquote
from plp.syntax.operators import AGGREGATE, Operator, Operators
from plp.syntax.parser import Item, start_of
from plp.syntax.terms import NIL, Real, String, Term, join, make_list, struct, variable

_NAMES = ("NAME", "SYMBOLS", "QUOTED", "PUNCTUATION")
# Operators only at the start of a directive, so that `table` stays an ordinary atom elsewhere.
_DECLARATIONS = ("action", "dynamic", "discontiguous", "initialization", "multifile", "table")
_DECLARATION = Operator(1150, 0, 1149)
_LONGEST_GLUED_OPERATORS = 12

_Reading: TypeAlias = Generator["_Reading", Term, Term]
"""Yields the reading of each bracketed part and is sent its term, so that nesting uses no stack."""
_Operand: TypeAlias = tuple[Term, int, int]
"""A term, its priority and its offset."""
_Pending: TypeAlias = tuple[Token, Operator, int]
"""An operator and its number of operands."""


class TermBuilder:
    """Builds the term of one clause, and notes its variables and where its parts start."""

    def __init__(self, source: Source, operators: Operators, check: Callable[[], None]) -> None:
        self.source, self.operators, self.check = source, operators, check
        self.names: list[str] = []
        self.offsets: dict[Term, int] = {}
        self._neck: Item | None = None
        self._variables: dict[str, Term] = {}

    def build(self, items: Sequence[Item]) -> Term:
        """Return the term of these items, of which the last is the final period."""
        self._neck = items[0] if items[0] == ":-" else None  # `:-(a, b).` is a directive
        stack = [self._expression(items[:-1], items[-1])]
        term: Term = NIL
        fresh = True
        while stack:
            try:
                stack.append(next(stack[-1]) if fresh else stack[-1].send(term))
                fresh = True
            except StopIteration as finished:
                stack.pop()
                term, fresh = finished.value, False
                self.check()
        return term

    def _expression(self, run: Sequence[Item], after: Item) -> _Reading:
        items = self._unglued(run)
        operands: list[_Operand] = []
        pending: list[_Pending] = []
        position = 0
        while True:
            while position < len(items) and (prefix := self._prefix(items, position)):
                pending.append((cast(Token, items[position]), prefix, 1))
                position += 1
            if position == len(items):
                raise self._error("expected a term here", after, "add one, or remove the operator")
            item = items[position]
            term: Term
            if isinstance(item, Tree):
                term = yield self._brackets(item)
            elif _is_functor(items, position):
                position += 1
                term = yield self._compound(item, cast(Tree[Token], items[position]))
            else:
                term = self._token(item)
            self._push(operands, term, 0, start_of(item))
            position = self._operator(items, position + 1, operands, pending)
            if position < 0:
                self._reduce(operands, pending, 1200)
                return operands[0][0]

    def _prefix(self, items: Sequence[Item], position: int) -> Operator | None:
        """Return the prefix operator at this position, unless it is an atom or a functor."""
        item = items[position]
        if not _is_operator_token(item) or position + 1 == len(items):
            return None
        operator = self.operators.prefix.get(str(item))
        if position == 1 and item in _DECLARATIONS and items[0] is self._neck:
            operator = _DECLARATION
        if operator is None or (_is_functor(items, position) and item is not self._neck):
            return None
        following = items[position + 1]
        is_infix = _is_operator_token(following) and str(following) in self.operators.infix
        is_last = position + 2 == len(items) or items[position + 2] == ","
        starts_term = not is_infix or is_last or str(following) in self.operators.prefix
        if _is_functor(items, position + 1) and following not in (",", ";"):
            return operator
        if starts_term and following != ":-":
            return operator
        return None

    def _operator(
        self, items: Sequence[Item], start: int, operands: list[_Operand], pending: list[_Pending]
    ) -> int:
        """Take the operators after an operand. Gives the next operand's position, or -1."""
        for position in range(start, len(items)):
            item = items[position]
            name = str(item) if _is_operator_token(item) else ""
            infix, postfix = self.operators.infix.get(name), self.operators.postfix.get(name)
            operator = postfix if postfix and position + 1 == len(items) else infix or postfix
            if operator is None:
                raise self._missing_operator(items[position - 1], item)
            self._reduce(operands, pending, operator.left)
            if pending and pending[-1][1].right < operator.priority:
                raise self._clash(pending[-1][0], cast(Token, item))
            pending.append((cast(Token, item), operator, 2 if operator is infix else 1))
            if operator is infix:
                return position + 1
            self._apply(operands, pending.pop())
        return -1

    def _reduce(self, operands: list[_Operand], pending: list[_Pending], priority: int) -> None:
        while pending and pending[-1][1].priority <= priority:
            self._apply(operands, pending.pop())

    def _apply(self, operands: list[_Operand], pending: _Pending) -> None:
        token, operator, arity = pending
        name = ";" if token == "|" else "," if token == "&" else str(token)
        last, _, offset = operands.pop()
        term: Term
        if arity == 2:
            first, _, offset = operands.pop()
            term = struct(name, (first, last))
        elif name == "-" and isinstance(last, int | Real) and self.source.text[offset] not in "(-":
            term = -last if isinstance(last, int) else Real(-last)
        else:
            term = struct(name, (last,))
        self._push(operands, term, operator.priority, min(offset, start_of(token)))

    def _push(self, operands: list[_Operand], term: Term, priority: int, offset: int) -> None:
        operands.append((term, priority, offset))
        if self.source.text[offset] != "(" or term not in self.offsets:
            self.offsets[term] = offset

    def _token(self, token: Token) -> Term:
        kind, text = token.type, token.value
        if kind == "VARIABLE" or (kind == "NAME" and text[0].isupper()):
            return self._variable(text)
        if text in (",", "|"):
            raise self._error(f"expected a term before `{text}`", token, f"remove the `{text}`")
        try:
            if kind == "CONSTANTS":
                return make_list([constant(part.strip()) for part in text[1:-1].split(",")])
            if kind == "NUMBER":
                return number(text)
            if kind == "STRING":
                return String(unquote(text))
            return unquote(text) if kind == "QUOTED" else str(text)
        except ParseError as error:
            raise self._error(error.message, token) from None

    def _variable(self, name: str) -> Term:
        if name == "_" or name not in self._variables:
            self._variables[name] = variable(len(self.names))
            self.names.append(name)
        return self._variables[name]

    def _compound(self, functor: Token, brackets: Tree[Token]) -> _Reading:
        name = str(self._token(functor))
        if len(brackets.children) == 2:
            raise self._error("empty brackets", brackets, f"write `{functor}` without them")
        args = []
        for run, after in _split(brackets.children[1:]):
            args.append(self._simple(run) or (yield self._expression(run, after)))
        return struct(name, (join(",", args),) if name == "\\+" else tuple(args))

    def _simple(self, run: Sequence[Item]) -> Term | None:
        """Return the term of a lone token or of `avg<X>`."""
        if len(run) == 1 and isinstance(run[0], Token):
            term = self._token(run[0])
            self.offsets[term] = start_of(run[0])
            return term
        if len(run) == 4 and run[1] == "<" and run[3] == ">":
            function, _, value, _ = run
            if isinstance(function, Token) and isinstance(value, Token):
                return struct(AGGREGATE, (self._token(function), self._token(value)))
        return None

    def _brackets(self, brackets: Tree[Token]) -> _Reading:
        opener, *inside, closer = brackets.children
        if not inside and opener != "(":
            return f"{opener}{closer}"
        if opener != "[":
            term = yield self._expression(inside, closer)
            return term if opener == "(" else struct("{}", (term,))
        bar = inside.index("|") if "|" in inside else len(inside)  # type: ignore[arg-type]
        items = []
        for run, after in _split(brackets.children[1 : bar + 2]):
            items.append(self._simple(run) or (yield self._expression(run, after)))
        tail = NIL if bar == len(inside) else (yield self._expression(inside[bar + 1 :], closer))
        return make_list(items, tail)

    def _unglued(self, run: Sequence[Item]) -> list[Item]:
        """Part operators written without a space between them, as in `a:-\\+b` and `X=-1`."""
        items: list[Item] = []
        for item in run:
            if isinstance(item, Token) and item.type == "SYMBOLS" and item not in self.operators:
                items += (len(run) > 1 and self._pieces(item)) or [item]
            else:
                items.append(item)
        return items

    def _pieces(self, token: Token) -> list[Token]:
        text, start = token.value, start_of(token)
        if len(text) > _LONGEST_GLUED_OPERATORS:
            return []
        pieces: list[Token] = []
        done = 0
        while done < len(text):
            for end in range(len(text), done, -1):
                piece = text[done:end]
                is_operator = piece in (self.operators.prefix if done else self.operators)
                if is_operator or piece == "?" or (piece == "::" and pieces):
                    pieces.append(Token("SYMBOLS", piece, start + done, end_pos=start + end))
                    done = end
                    break
            else:
                return []
        return pieces

    def _missing_operator(self, before: Item, item: Item) -> ParseError:
        gap = self.source.text[start_of(before) : start_of(item)]
        hint = "put `,` between goals, and `.` after a clause"
        if "\n" in gap:
            hint = "is a `.` or a `,` missing at the end of the line before?"
        elif isinstance(item, Tree) and item.children[0] == "(":
            hint = "a name starts with a lower-case letter, and no space follows it before `(`"
        elif item == ".":
            hint = "put a space or a new line after the period that ends a clause"
        elif item in ("<=", "!", "=>="):
            hint = "the comparisons are `=<`, `>=`, `=:=`, `=\\=`, `==` and `\\==`"
        shown = item.children[0] if isinstance(item, Tree) else item
        return self._error(f"expected an operator before `{shown}`", item, hint)

    def _clash(self, first: Token, second: Token) -> ParseError:
        hint = "add brackets to show which applies first"
        if second == "<-":
            hint = "`<-` is the arrow of a rule; to compare with a negative number write `< -1`"
        elif second in (":-", "::"):
            hint = "is the period missing after the clause before?"
        return self._error(f"`{second}` cannot follow `{first}` without brackets", second, hint)

    def _error(self, message: str, item: Item, hint: str | None = None) -> ParseError:
        return ParseError(message, Span(self.source, start_of(item)), hint)


def _is_operator_token(item: Item) -> bool:
    return isinstance(item, Token) and item.type in _NAMES and item.type != "QUOTED"


def _is_functor(items: Sequence[Item], position: int) -> bool:
    """Tell whether this is a name with `(` right after it."""
    name, following = items[position], items[position + 1 : position + 2]
    return (
        isinstance(name, Token)
        and name.type in _NAMES
        and not name[0].isupper()
        and bool(following)
        and isinstance(following[0], Tree)
        and following[0].children[0] == "("
        and start_of(following[0]) == name.end_pos
    )


def _split(items: Sequence[Item]) -> list[tuple[Sequence[Item], Item]]:
    """Return the runs between commas, each with the item that ends it. The last ends a run."""
    ends = [i for i, item in enumerate(items) if isinstance(item, Token) and item.value == ","]
    ends.append(len(items) - 1)
    starts = [0, *(end + 1 for end in ends)]
    return [(items[start:end], items[end]) for start, end in zip(starts, ends, strict=False)]
