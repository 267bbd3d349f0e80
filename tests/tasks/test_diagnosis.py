"""The ways in which `map`, `suggest` and `decide` avoid one table of all that they are asked."""

from itertools import product
from math import log, prod
from random import Random

import pytest

import plp


def clinic(rng, diseases, signs, causes, seen):
    """A noisy-or network, and the chance of each sign given a tuple of diseases."""
    priors = [round(rng.uniform(0.02, 0.5), 3) for _ in range(diseases)]
    links = [
        {d: round(rng.uniform(0.1, 0.9), 2) for d in rng.sample(range(diseases), causes)}
        for _ in range(signs)
    ]
    values = [rng.random() < 0.7 for _ in range(seen)]
    lines = [f"{p}::ill({d})." for d, p in enumerate(priors)]
    for s, own in enumerate(links):
        lines += [f"0.01::sign({s}).", *(f"{p}::sign({s}) :- ill({d})." for d, p in own.items())]
    lines += (f"evidence(sign({s}),{str(x).lower()})." for s, x in enumerate(values))

    def sign(s, ill):
        return 1 - 0.99 * prod(1 - p for d, p in links[s].items() if ill[d])

    weights = {
        ill: prod(p if x else 1 - p for p, x in zip(priors, ill, strict=True))
        * prod(sign(s, ill) if x else 1 - sign(s, ill) for s, x in enumerate(values))
        for ill in product([False, True], repeat=diseases)
    }
    total = sum(weights.values())
    return "\n".join([*lines, ""]), {ill: w / total for ill, w in weights.items()}, sign


@pytest.mark.parametrize("k", [1, 5, 300])
def test_the_search_finds_the_most_probable_values(k, monkeypatch):
    monkeypatch.setattr("plp.tasks.map._ALWAYS_NARROW", 0)
    for seed in range(5):
        text, posterior, _ = clinic(Random(seed), 8, 4, 4, 4)
        with plp.limited() as monitor:
            found = plp.parse(text + "well :- \\+ill(0). same :- ill(1).").map(
                ["ill(_)", "well", "same"], k=k
            )
        assert "search" in monitor.stages
        best = sorted(posterior.values(), reverse=True)[:k]
        assert [world.probability for world in found] == pytest.approx(best)
        for world in found:
            ill = tuple(world.assignment[f"ill({d})"] for d in range(8))
            assert posterior[ill] == pytest.approx(world.probability)
            assert (world.assignment["well"], world.assignment["same"]) == (not ill[0], ill[1])


def test_many_noisy_candidates_are_ranked_as_by_enumeration():
    for seed in range(4):
        text, posterior, sign = clinic(Random(seed), 7, 16, 4, 3)
        text += "sign(both) :- ill(2), ill(3)."
        found = plp.parse(text).suggest(["ill(0)", "ill(1)"], among="sign(_)")
        assert len(found) == 17
        for atom, information, probability in found:
            name, joint = atom[5:-1], dict.fromkeys(product([0, 1], repeat=3), 0.0)
            for ill, weight in posterior.items():
                p = ill[2] * ill[3] if name == "both" else sign(int(name), ill)
                p = round(probability) if name in ("0", "1", "2") else p
                joint[*ill[:2], 1] += weight * p
                joint[*ill[:2], 0] += weight * (1 - p)
            of_sign = [sum(w for x, w in joint.items() if x[2] == value) for value in (0, 1)]
            expected = sum(
                w * log(w / of_sign[s] / (joint[a, b, 0] + joint[a, b, 1]))
                for (a, b, s), w in joint.items()
                if w
            )
            assert (information, probability) == pytest.approx((expected, of_sign[1]), abs=1e-10)


def test_signs_are_ranked_by_what_they_say_of_all_diseases():
    def entropy(p):
        return -p * log(p) - (1 - p) * log(1 - p)

    text, posterior, sign = clinic(Random(0), 13, 6, 5, 3)
    found = plp.parse(text).suggest("ill(_)", among="sign(_)")
    assert [x.information for x in found[3:]] == [0, 0, 0]
    for atom, information, probability in found[:3]:
        chances = [(w, sign(int(atom[5:-1]), ill)) for ill, w in posterior.items()]
        assert probability == pytest.approx(sum(w * p for w, p in chances))
        left = sum(w * entropy(p) for w, p in chances)
        assert information == pytest.approx(entropy(probability) - left, abs=1e-9)


def repairs(faults, costs, loss):
    lines = [
        f"?::fix({i}). utility(fix({i}),{-cost}). {p}::fault({i}). loss :- fault({i}), \\+fix({i})."
        for i, (p, cost) in enumerate(zip(faults, costs, strict=True))
    ]
    return "\n".join([*lines, f"utility(loss,{-loss})."])


@pytest.mark.parametrize("loss", [30, 100, 200, 1000])
def test_forty_decisions_share_one_loss(loss):
    rng = Random(loss)
    faults = [round(rng.uniform(0.001, 0.15), 4) for _ in range(40)]
    costs = [rng.randint(1, 5) for _ in faults]
    safest = {0: 1.0}  # by what is spent, as for a knapsack
    for p, cost in zip(faults, costs, strict=True):
        fixed = {spent + cost: safe for spent, safe in safest.items()}
        safest = {x: max(safest.get(x, 0) * (1 - p), fixed.get(x, 0)) for x in safest | fixed}
    found = plp.parse(repairs(faults, costs, loss)).decide()
    assert found.utility == pytest.approx(max(-x - loss * (1 - safe) for x, safe in safest.items()))
    taken = [found.decisions[f"fix({i})"] for i in range(40)]
    safe = prod(1 - p for p, yes in zip(faults, taken, strict=True) if not yes)
    spent = sum(cost for cost, yes in zip(costs, taken, strict=True) if yes)
    assert found.utility == pytest.approx(-spent - loss * (1 - safe))
