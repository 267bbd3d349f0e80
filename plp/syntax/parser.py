"""Reads one clause with the Lark grammar, as a flat run of tokens and brackets."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import Any

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from plp.errors import ParseError, Source, Span

Item = Token | Tree[Token]

_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_TOKENS_BETWEEN_CHECKS = 4096


@cache
def _lark() -> Lark:
    grammar = os.path.join(import_module("plp.grammar").__path__[0], "problog.lark")
    # Lark's own place for its pickled tables is the temporary folder, which other users share.
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    tables: str | bool = os.path.join(caches, "plp", "parser")
    try:
        os.makedirs(os.path.join(caches, "plp"), 0o700, exist_ok=True)
    except OSError:
        tables = False
    return Lark.open(grammar, parser="lalr", lexer="basic", maybe_placeholders=False, cache=tables)


def start_of(item: Item) -> int:
    token = item if isinstance(item, Token) else item.children[0]
    assert isinstance(token, Token)
    return token.start_pos or 0


def parse_clause(
    source: Source, offset: int, check: Callable[[], None], *, needs_period: bool = True
) -> list[Item]:
    """The items from `offset` to the next final period, which is the last of them.

    There are none if only layout is left.
    """
    parser: Any = _lark().parse_interactive(source.text)
    parser.lexer_thread.state.line_ctr.char_pos = offset
    last = None
    try:
        for count, last in enumerate(parser.lexer_thread.lex(parser.parser_state), 1):
            parser.feed_token(last)
            if last.type == "END":
                break
            if not count % _TOKENS_BETWEEN_CHECKS:
                check()
        else:
            if last is None:
                return []
            parser.feed_token(Token("END", "", last.end_pos, end_pos=last.end_pos))
            if needs_period:
                span = Span(source, last.end_pos)
                raise ParseError("this clause has no final period", span, "end it with `.`")
    except UnexpectedCharacters as error:
        raise _bad_character(Span(source, error.pos_in_stream or 0)) from None
    except UnexpectedToken as error:
        raise _bad_bracket(source, error.token, parser.parser_state.value_stack) from None
    items: list[Item] = parser.feed_eof(last).children
    return items


def runaway_quotation(source: Source, start: int, end: int) -> ParseError | None:
    """The likelier cause of an error at `end`: a quotation before it that ran past its line."""
    with suppress(UnexpectedCharacters):
        for token in _lark().lex(source.text[start:]):
            if start + (token.start_pos or 0) > end:
                break
            if token.type in ("QUOTED", "STRING") and "\n" in token.replace("\\\n", ""):
                return _bad_character(Span(source, start + (token.start_pos or 0)))
    return None


def _bad_character(span: Span) -> ParseError:
    character = span.source.text[span.offset]
    if character in "'\"":
        hint = f"close it with {character}; inside it, write {character} twice"
        return ParseError("this quotation is never closed", span, hint)
    if character == "/":
        return ParseError("this comment is never closed", span, "close it with `*/`")
    shown = f"`{character}`" if character.isprintable() else f"U+{ord(character):04X}"
    hint = "a name with such characters goes in straight single quotes"
    return ParseError(f"the character {shown} cannot stand here", span, hint)


def _bad_bracket(source: Source, token: Token, stack: list[Item]) -> ParseError:
    opened = [item for item in stack if isinstance(item, Token) and item in _CLOSERS]
    span = Span(source, start_of(token))
    if not opened:
        return ParseError(f"this `{token}` closes nothing", span, "remove it, or open it earlier")
    opener = Span(source, start_of(opened[-1]))
    hint = f"the `{opened[-1]}` at line {opener.line}, column {opener.column} is still open"
    return ParseError(f"expected `{_CLOSERS[opened[-1]]}`", span, hint)
