"""Let two atoms that cause each other with the same chance share one coin.

With `a :- b, x.` and `b :- a, y.`, a derivation looks at `x` only once it has `b`, and then never
needs `y`; and the other way round. So if nothing else reads them and they are equally likely, `x`
can stand for both, and all other atoms keep their joint distribution. Edges then work both ways,
which leaves the table compiler far fewer states.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from plp.ir.program import Atom
from plp.limits import Monitor
from plp.theory.theory import Theory


def share_coins(theory: Theory, monitor: Monitor) -> Theory:
    if not theory.cycles:
        return theory
    monitor.check()
    shared = dict(_converses(theory))
    bodies = dict(theory.bodies)
    for atom in chain(*theory.cycles) if shared else ():
        bodies[atom] = [tuple(map(shared.get, body, body)) for body in bodies[atom]]
    return replace(theory, bodies=bodies)


def _converses(theory: Theory) -> Iterator[tuple[Atom, Atom]]:
    """Yield pairs of coins, with each coin in one pair at most."""
    chances = theory.ground.probabilities
    for cycle in map(dict.fromkeys, theory.cycles):
        unpaired: defaultdict[object, list[Atom]] = defaultdict(list)
        for head in cycle:
            for body in theory.bodies[head]:
                premises = list(filter(cycle.__contains__, body))
                for coin in filter(theory.coins.__contains__, body) if len(premises) == 1 else ():
                    chance = chances[coin], chances[coin + 1]
                    if converses := unpaired[premises[0], head, chance]:
                        yield coin, converses.pop()
                    else:
                        unpaired[head, premises[0], chance].append(coin)
