"""The facts that switch an intervention on. They have probability zero until a scenario says so."""

from plp.errors import InconsistentEvidenceError, Span
from plp.hints import Hint
from plp.ir.program import Atom, GroundProgram
from plp.syntax.terms import Term, is_a, struct
from plp.syntax.writer import write_term

SWITCH = "$do"
WAYS_OUT = Hint("drop one of them", "keep the evidence to the real world with {what_if}")


def switch_term(atom: Term, value: bool) -> Term:
    return struct(SWITCH, (atom if value else struct("\\+", (atom,)),))


def switch_text(atom: Term, value: bool) -> str:
    return write_term(switch_term(atom, value))


def is_switch(text: str) -> bool:
    return text.startswith(f"'{SWITCH}'(")


def switched(text: str) -> str:
    """Return the literal that a switch makes true."""
    return text.removeprefix(f"'{SWITCH}'(").removesuffix(")")


def switch_choices(ground: GroundProgram) -> set[Atom]:
    return {choice.first for choice in ground.choices if is_a(choice.heads[0], SWITCH, 1)}


def lone_facts(ground: GroundProgram) -> frozenset[Atom]:
    """Return the outcomes that are all there is to their atom, which so needs no switch."""
    names, bodies = ground.names, ground.bodies
    coins = {x.first: x.heads[0] for x in ground.choices if len(x.heads) == 1}
    named = (atom for atom, own in bodies.items() if len(own) == len(own[0]) == 1)
    aliases = {bodies[x][0][0] for x in named if names[x] == coins.get(bodies[x][0][0], "")}
    return frozenset(x for x, head in coins.items() if names[x] == head or x in aliases)


def contradiction(atom: str, value: bool, span: Span | None = None) -> InconsistentEvidenceError:
    made, seen = ("true", "false") if value else ("false", "true")
    return InconsistentEvidenceError(
        f"the intervention makes `{atom}` {made}, but the evidence says that it is {seen}",
        span,
        WAYS_OUT,
    )
