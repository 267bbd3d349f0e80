"""Let two atoms that cause each other with the same chance share one coin.

With `a :- b, x.` and `b :- a, y.`, a derivation looks at `x` only once it has `b`, and then never
needs `y`; and the other way round. So if nothing else reads them and they are equally likely, `x`
can stand for both, and all other atoms keep their joint distribution. Edges then work both ways,
which leaves the table compiler far fewer states.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain

from plp.ir.program import Atom
from plp.limits import Monitor
from plp.theory.theory import Theory


def share_coins(theory: Theory, monitor: Monitor) -> Theory:
    if not theory.cycles:
        return theory
    uses = Counter(map(abs, theory.literals()))
    private = {
        choice.first: choice.probabilities
        for choice in theory.ground.choices
        if len(choice.heads) == 1 and uses[choice.first] == 1 and choice.first + 1 not in uses
    }
    monitor.check()
    shared = dict(_converses(theory, private))
    bodies = dict(theory.bodies)
    for atom in chain(*theory.cycles) if shared else ():
        bodies[atom] = [tuple(map(shared.get, body, body)) for body in bodies[atom]]
    return replace(theory, bodies=bodies)


def _converses(
    theory: Theory, private: Mapping[Atom, tuple[float, ...]]
) -> Iterator[tuple[Atom, Atom]]:
    """Yield pairs of coins, with each coin in one pair at most."""
    for cycle in map(dict.fromkeys, theory.cycles):
        unpaired: defaultdict[object, list[Atom]] = defaultdict(list)
        for head in cycle:
            for body in theory.bodies[head]:
                premises = list(filter(cycle.__contains__, body))
                for coin in filter(private.__contains__, body) if len(premises) == 1 else ():
                    if converses := unpaired[premises[0], head, private[coin]]:
                        yield coin, converses.pop()
                    else:
                        unpaired[head, premises[0], private[coin]].append(coin)
