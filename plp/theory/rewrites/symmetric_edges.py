"""Let two atoms that cause each other with the same chance share one coin.

With `a :- b, x.` and `b :- a, y.`, a derivation looks at `x` only once it has `b`, and then never
needs `y`; and the other way round. So if nothing else reads them and they are equally likely, `x`
can stand for both, and all other atoms keep their joint distribution. Links then work both ways,
which leaves the sweep far fewer states.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain

from plp.ir.program import Atom, Choice, Literal
from plp.theory.rewrites.simplify import Simplified
from plp.theory.stratify import literals_of


def share_coins(
    program: Simplified, choices: Iterable[Choice], kept: Iterable[Literal]
) -> Simplified:
    """Right only for the probabilities that `choices` have now, and not for single worlds."""
    if not program.cycles:
        return program
    read = chain(program.evidence, kept, *map(literals_of, program.bodies.values()))
    uses = Counter(map(abs, read))
    private = {
        choice.first: choice.probabilities
        for choice in choices
        if len(choice.heads) == 1 and uses[choice.first] == 1 and choice.first + 1 not in uses
    }
    shared = dict(_converses(program, private))
    bodies = dict(program.bodies)
    for atom in chain(*program.cycles) if shared else ():
        bodies[atom] = [tuple(map(shared.get, body, body)) for body in bodies[atom]]
    return replace(program, bodies=bodies)


def _converses(
    program: Simplified, private: Mapping[Atom, tuple[float, ...]]
) -> Iterator[tuple[Atom, Atom]]:
    """Pairs of coins, each coin in one pair at most."""
    for cycle in map(dict.fromkeys, program.cycles):
        unpaired: defaultdict[object, list[Atom]] = defaultdict(list)
        for head in cycle:
            for body in program.bodies[head]:
                premises = list(filter(cycle.__contains__, body))
                for coin in filter(private.__contains__, body) if len(premises) == 1 else ():
                    if converses := unpaired[premises[0], head, private[coin]]:
                        yield coin, converses.pop()
                    else:
                        unpaired[head, premises[0], private[coin]].append(coin)
