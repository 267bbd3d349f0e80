"""What can be wrong with a user's input, as opposed to a bug in plp."""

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
        place = f"{self.span}: " if self.span else ""
        hint = f"\n  hint: {self.hint}" if self.hint else ""
        return f"{place}{self.message}{hint}"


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
    """Something legal that is probably a mistake. Issued through `warnings.warn`."""

    def __init__(self, message: str, span: Span | None = None, hint: str | None = None) -> None:
        super().__init__(message)
        self.message, self.span, self.hint = message, span, hint
