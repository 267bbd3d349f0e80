"""Parity systems, against their listed solutions."""

from itertools import product
from math import log
from random import Random

import pytest

from plp.algebra import integrate, parity_system
from plp.errors import InconsistentEvidenceError, TermTypeError


@pytest.mark.parametrize("seed", range(40))
def test_small_systems_agree_with_enumeration(seed):
    rng = Random(seed)
    equations = [
        (rng.choices("abcdefg", k=rng.randint(1, 4)), rng.randrange(2)) for _ in range(1 + seed % 6)
    ]
    atoms = sorted({atom for own, _ in equations for atom in own})
    every = (dict(zip(atoms, x, strict=True)) for x in product((0, 1), repeat=len(atoms)))
    solutions = [x for x in every if all(sum(map(x.get, own)) % 2 == b for own, b in equations)]
    if not solutions:
        with pytest.raises(InconsistentEvidenceError, match="no solution"):
            parity_system(equations)
        return
    system = parity_system(equations)
    for count in range(len(atoms) + 1):
        given = {atom: rng.random() < 0.5 for atom in rng.sample(atoms, count)}
        left = [x for x in solutions if given.items() <= x.items()]
        assert integrate(system, given) == len(left) / len(solutions)
        if left:
            assert system.marginals(given) == {
                a: sum(x[a] for x in left) / len(left) for a in atoms
            }
        else:
            with pytest.raises(InconsistentEvidenceError):
                system.marginals(given)


def test_thousands_of_atoms():
    rng = Random(0)
    secret = {f"x{i}": rng.random() < 0.5 for i in range(4000)}
    atoms = list(secret)
    lists = [[atoms[i], *rng.sample(atoms[:i], 4)] for i in range(2000, 4000)]
    system = parity_system((own, sum(map(secret.get, own)) % 2) for own in lists)
    free = {atom: secret[atom] for atom in set(atoms[:2000]) & set(system.atoms)}
    assert system.integrate(free).log == pytest.approx(-len(free) * log(2))
    assert system.marginals(free) == {atom: secret[atom] for atom in system.atoms}


@pytest.mark.parametrize("equation", [("ab", 1), (["a"], 2), ["a", "b", "c"], (1, ["a"])])
def test_a_malformed_equation_is_named(equation):
    with pytest.raises(TermTypeError, match="equation 2"):
        parity_system([(["a"], 1), equation])
