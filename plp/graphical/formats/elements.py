"""XML as a tree whose elements know their place."""

import re
from dataclasses import dataclass, field
from xml.parsers import expat

from plp.graphical.formats.network_builder import Draft

_CAPITAL_DECLARATION = re.compile(rb"<\?XML\s[^<>]*>")
_HALF_COMMENT = re.compile(rb"<!- [^<>\n]*->")


@dataclass(slots=True)
class Element:
    """Tags and the names of attributes are in lower case."""

    tag: str
    attributes: dict[str, str]
    at: int
    pieces: list[str] = field(default_factory=list)
    children: list[int] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(self.pieces).strip()


class Document:
    """Children are positions in one list, so that no depth of nesting reaches a stack."""

    def __init__(self, draft: Draft, content: bytes) -> None:
        self._draft = draft
        self._line_starts = [0, *(match.end() for match in re.finditer("\n", draft.source.text))]
        self._elements: list[Element] = []
        self._open = [Element("", {}, 0)]
        self._parser = parser = expat.ParserCreate()
        parser.buffer_text = parser.specified_attributes = True
        parser.StartElementHandler = self._start
        parser.EndElementHandler = lambda _: self._open.pop()
        parser.CharacterDataHandler = lambda text: self._open[-1].pieces.append(text)
        parser.EntityDeclHandler = self._refuse_entity
        try:
            parser.Parse(_well_formed(content), True)
        except (expat.ExpatError, LookupError, ValueError) as error:  # the others: an odd encoding
            cause = str(error).partition(": line")[0]
            if len(self._open) > 1 and cause.startswith(("no element", "unclosed", "partial")):
                raise draft.truncated(f"<{self._open[-1].tag}>") from None
            raise draft.error(self._place(), f"this is not well-formed XML: {cause}") from None
        self.root = self._elements[0]

    def children(self, parent: Element, *tags: str) -> list[Element]:
        """Return the children that have one of these tags, or all if none is given."""
        found = map(self._elements.__getitem__, parent.children)
        return [child for child in found if not tags or child.tag in tags]

    def child(self, parent: Element, tag: str) -> Element:
        found = self.children(parent, tag)
        if len(found) != 1:
            raise self._draft.error(parent.at, f"this element needs one <{tag}>, not {len(found)}")
        return found[0]

    def _place(self) -> int:
        line = min(self._parser.CurrentLineNumber, len(self._line_starts))
        at = self._line_starts[line - 1] + self._parser.CurrentColumnNumber
        return min(at, len(self._draft.source.text))

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self._draft.monitor.check()
        lowered = {name.lower(): value for name, value in attributes.items()}
        self._open[-1].children.append(len(self._elements))
        self._open.append(Element(tag.lower(), lowered, self._place()))
        self._elements.append(self._open[-1])

    def _refuse_entity(self, *_: object) -> None:
        hint = "an entity can expand without bound or read other files; write its text out"
        raise self._draft.error(self._place(), "plp reads no XML that declares entities", hint)


def _well_formed(content: bytes) -> bytes:
    """Mend JavaBayes' `<?XML ...?>` and pyAgrum 2's `<!- ... ->`. Everything keeps its place."""
    content = _CAPITAL_DECLARATION.sub(lambda found: found[0].lower(), content, count=1)
    return _HALF_COMMENT.sub(lambda found: b" " * len(found[0]), content)
