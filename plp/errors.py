"""What can be wrong with a user's input, as opposed to a bug in plp."""

import sys
import warnings
from types import FrameType
from typing import ClassVar, NamedTuple


class Source(NamedTuple):
    """A text that plp reads, and what to call it in messages."""

    name: str
    text: str


class Span(NamedTuple):
    """A place in a source. Lines and columns count from 1, and are worked out only when shown."""

    source: Source
    offset: int

    @property
    def line(self) -> int:
        return self.source.text.count("\n", 0, self.offset) + 1

    @property
    def column(self) -> int:
        return self.offset - self.source.text.rfind("\n", 0, self.offset)

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}:{self.column}"

    def __repr__(self) -> str:
        return str(self)


class PlpError(Exception):
    """Says what is wrong, where, and what to try. `kind` names the class in JSON output."""

    kind: ClassVar[str]

    def __init__(self, message: str, span: Span | None = None, hint: str | None = None) -> None:
        super().__init__(message, span, hint)
        self.message, self.span, self.hint = message, span, hint

    def __str__(self) -> str:
        return _described(self)


class ParseError(PlpError):
    kind = "syntax"


class UnknownPredicateError(PlpError):
    kind = "unknown-predicate"


class NonGroundError(PlpError):
    kind = "nonground"


class NegativeCycleError(PlpError):
    kind = "negative-cycle"


class InconsistentEvidenceError(PlpError):
    kind = "inconsistent-evidence"


class InvalidProbabilityError(PlpError):
    kind = "invalid-probability"


class EvaluationError(PlpError):
    kind = "arithmetic"


class TermTypeError(PlpError):
    kind = "type"


class FileError(PlpError):
    kind = "io"


class LimitError(PlpError):
    kind = "limit"


class PlpWarning(UserWarning):
    """Something legal that is probably a mistake. Issued by `warn`."""

    def __init__(self, message: str, span: Span | None = None, hint: str | None = None) -> None:
        super().__init__(message)
        self.message, self.span, self.hint = message, span, hint

    def __str__(self) -> str:
        return _described(self)


def warn(message: str, span: Span | None = None, hint: str | None = None) -> None:
    """Issue a `PlpWarning` at the line that called into plp, however deep in plp this is."""
    frame: FrameType | None = sys._getframe()
    level = 1
    # contextlib holds the frames of plp's decorators.
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in ("plp", "contextlib"):
        frame, level = frame.f_back, level + 1
    warnings.warn(PlpWarning(message, span, hint), stacklevel=level)


def _described(problem: PlpError | PlpWarning) -> str:
    place = f"{problem.span}: " if problem.span else ""
    hint = f"\n  hint: {problem.hint}" if problem.hint else ""
    return f"{place}{problem.message}{hint}"
