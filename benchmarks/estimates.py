"""How often the intervals of `query --approximate` hold the answers of hard programs.

    python benchmarks/estimates.py [--seeds 40] [NAME ...]

Each answer comes from a formula. Every program is sampled, even if it would compile.
The status is 1 if some program's intervals hold its answer, or are within the tolerances (tight),
in under 90% of the runs.
"""

import argparse
import sys
from functools import cache
from math import comb, expm1, log1p
from time import process_time

import numpy as np

import plp
from plp.compile.router import Router
from plp.costs import COSTS
from plp.estimation.goal import Goal
from plp.estimation.sampling import Sampling

ALL = "all(0). all(F) :- F > 0, sign(F), G is F - 1, all(G). "


def binomial(n, k, p):
    return comb(n, k) * p**k * (1 - p) ** (n - k)


def some(p, n):
    """Return the probability that one of n events occurs."""
    return -expm1(n * log1p(-p))


def graph(n, p):
    return f"""
        node(X) :- between(1,{n},X). {p}::edge(X,Y) :- node(X), node(Y), X \\= Y.
        reach(1). reach(Y) :- reach(X), edge(X,Y). cut :- \\+reach({n}).
    """


def reached(n, p):
    """Return the probability of each number of reached nodes, one generation after another."""

    @cache
    def ends(seen, new):
        found = np.zeros(n + 1)
        if not new:
            found[seen] = 1
        for more in range(n - seen + 1) if new else ():
            chance = comb(n - seen, more) * some(p, new) ** more
            found += chance * (1 - p) ** (new * (n - seen - more)) * ends(seen + more, more)
        return found

    return ends(1, 1)


def missed(n, p, nodes=1):
    """Return the probability that so many given nodes are all out of reach."""
    sizes = enumerate(reached(n, p))
    return sum(x * comb(n - k, nodes) / comb(n - 1, nodes) for k, x in sizes)


def at_least(name, n, k):
    return f"""
        count(I,0) :- I >= 0. count(I,K) :- I > 0, K > 0, J is I - 1, count(J,K).
        count(I,K) :- I > 0, K > 0, {name}(I), J is I - 1, L is K - 1, count(J,L).
        enough :- count({n},{k}).
    """


def diagnosis(diseases, prior, strength):
    return f"""
        {prior}::ill(D) :- between(1,{diseases},D). 0.001::sign(_). {strength}::sign(F) :- ill(D).
    """


def findings(diseases, prior, strength, signs, certain=0):
    """Return the probability of so many signs, if some further diseases are certain."""
    return sum(
        binomial(diseases, k, prior) * (1 - 0.999 * (1 - strength) ** (k + certain)) ** signs
        for k in range(diseases + 1)
    )


def programs():
    """Yield each program's name, its text with one query, and the answer."""
    yield "cycle", graph(20, 0.08) + "query(cut).", missed(20, 0.08)
    yield "rare-cut", graph(20, 0.5) + "query(cut).", missed(20, 0.5)
    yield "rarer-cut", graph(20, 0.68) + "query(cut).", missed(20, 0.68)
    yield "rare-path", graph(20, 1e-9) + "query(reach(20)).", 1e-9 * (1 + 18e-9)
    text = graph(20, 0.4) + "evidence(cut). query(\\+reach(2))."
    yield "unlikely-cut", text, missed(20, 0.4, 2) / missed(20, 0.4)
    text = graph(20, 0.08) + "1e-6::sabotage. 0.99::alarm :- sabotage, reach(20). 1e-6::alarm. "
    causes = 0.99 * (1 - missed(20, 0.08))
    answer = (causes + (1 - causes) * 1e-6) / (1 + causes * (1 - 1e-6))
    yield "rare-cause", text + "evidence(alarm). query(sabotage).", answer
    text = diagnosis(30, 0.01, 0.3) + " evidence(sign(F)) :- between(1,25,F). "
    answer = 0.01 * findings(29, 0.01, 0.3, 25, 1) / findings(30, 0.01, 0.3, 25)
    yield "many-findings", text + "query(ill(1)).", answer
    text += "1e-7::frail. dies :- frail, ill(1). query(dies)."
    yield "rare-given-findings", text, 1e-7 * answer
    for name, prior, signs in ("rare-findings", 1e-5, 8), ("more-findings", 0.002, 12):
        text = diagnosis(25, prior, 0.3) + ALL + f"query(all({signs}))."
        yield name, text, findings(25, prior, 0.3, signs)
    text = diagnosis(25, 1e-5, 0.3) + at_least("sign", 10, 8) + "query(enough)."
    answer = sum(
        binomial(25, k, 1e-5) * binomial(10, signs, 1 - 0.999 * 0.7**k)
        for k in range(26)
        for signs in (8, 9, 10)
    )
    yield "most-findings", text, answer
    text = diagnosis(25, 1e-5, 0.3) + ALL
    text += "1e-6::bad(X) :- between(1,8,X). q :- all(8). q :- between(1,8,F), sign(F), bad(F). "
    answer = sum(
        binomial(25, k, 1e-5) * (s**8 * (1 - 1e-6) ** 8 + some(1e-6 * s, 8))
        for k in range(26)
        for s in [1 - 0.999 * 0.7**k]
    )
    yield "shared-findings", text + "query(q).", answer
    text = """1e-5::a(X) :- between(1,30,X). 1e-5::b(X) :- between(1,30,X).
        0.2::meet :- a(X), b(Y). query(meet)."""
    answer = sum(
        binomial(30, i, 1e-5) * binomial(30, j, 1e-5) * some(0.2, i * j)
        for i in range(31)
        for j in range(31)
    )
    yield "many-rare-pairs", text, answer
    text = diagnosis(25, 1e-5, 0.3) + ALL + graph(14, 0.78) + "1e-4::e(X,Y) :- between(1,30,X), "
    text += "between(X,30,Y), X < Y. lost :- all(8) ; cut ; e(X,Y), e(Y,Z), e(X,Z). "
    causes = findings(25, 1e-5, 0.3, 8), missed(14, 0.78), comb(30, 3) * 1e-12
    yield "three-causes", text + "query(lost).", sum(causes)
    yield "which-cause", text + "evidence(lost). query(cut).", causes[1] / sum(causes)
    yield (
        "rare-spread",
        graph(16, 0.02) + at_least("reach", 16, 10) + "query(enough).",
        reached(16, 0.02)[10:].sum(),
    )
    text = graph(16, 0.45) + "evidence(cut). both :- \\+reach(2), reach(3). query(both)."
    answer = (missed(16, 0.45, 2) - missed(16, 0.45, 3)) / missed(16, 0.45)
    yield "rare-given-cut", text, answer
    text = """1e-4::e(X,Y) :- between(1,20,X), between(X,20,Y), X < Y.
        triangle :- e(X,Y), e(Y,Z), e(X,Z). query(triangle)."""
    yield "rare-triangle", text, comb(20, 3) * 1e-12  # two at once add under a millionth of that
    text = """0.01::up(T); 0.99::down(T) :- between(1,30,T). at(0,0).
        at(T,N) :- between(1,30,T), S is T - 1, at(S,M), (up(T), N is M + 1 ; down(T), N = M).
        far :- at(30,N), N >= 7. query(far)."""
    yield "rare-walk", text, sum(binomial(30, k, 0.01) for k in range(7, 31))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*")
    parser.add_argument("--seeds", type=int, default=40)
    parser.add_argument("--tolerance", type=float, default=0.02)
    parser.add_argument("--relative-tolerance", type=float, default=0.1)
    args, status = parser.parse_args(), 0
    goal = Goal(args.tolerance, args.relative_tolerance)
    router = Router(costs=COSTS._replace(rows_for_exact_samples=-1))
    print(
        f"{'program':<20}{'answer':>11}{'mean':>11}{'covered':>9}{'tight':>7}"
        f"{'samples':>11}{'seconds':>9}"
    )
    for name, text, answer in programs():
        if args.names and name not in args.names:
            continue
        problem, start = plp.parse(text)._subject.asked((), (), router), process_time()
        estimates, covered, reached_goal, samples = [], 0, 0, 0
        for seed in range(args.seeds):
            sampling = Sampling(problem, goal, 10_000_000, np.random.default_rng(seed))
            ((p, low, high),) = sampling.run()[0].values()
            estimates.append(p)
            covered += low <= answer <= high
            reached_goal += max(high - p, p - low) <= goal.reach(p)
            samples += sampling.samples
        seconds = (process_time() - start) / args.seeds
        print(
            f"{name:<20}{answer:>11.4g}{np.mean(estimates):>11.4g}{covered / args.seeds:>9.0%}"
            f"{reached_goal / args.seeds:>7.0%}{samples // args.seeds:>11,}{seconds:>9.2f}",
            flush=True,
        )
        status |= min(covered, reached_goal) < 0.9 * args.seeds
    return status


if __name__ == "__main__":
    sys.exit(main())
