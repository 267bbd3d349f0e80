"""Times seven problems, each written in several natural ways. No way should be much the slowest.

example: python benchmarks/phrasings.py
"""

import argparse
import math
import sys
import time
from itertools import permutations
from random import Random

import plp

MOST_RATIO = 3
Ways = dict[str, str]


def ferries(rng: Random) -> Ways:
    """Which ports can be reached from the first, by one-way ferries that may not sail?"""
    routes = [(a, b) for a, b in permutations(range(40), 2) if abs(a - b) <= 2]
    data = "".join(f"{rng.uniform(0.5, 0.9):.2f}::ferry({a},{b}).\n" for a, b in routes)
    data += "".join(f"query(trip(0,{port})).\n" for port in range(1, 40))
    direct = "trip(X,Y) :- ferry(X,Y).\n"
    return {
        "right recursion": data + direct + "trip(X,Y) :- ferry(X,Z), trip(Z,Y).",
        "left recursion": data + direct + "trip(X,Y) :- trip(X,Z), ferry(Z,Y).",
        "double recursion": data + direct + "trip(X,Y) :- trip(X,Z), trip(Z,Y).",
        "shuffled": data + "trip(X,Y) :- trip(Z,Y), ferry(X,Z).\n" + direct,
    }


def recalls(rng: Random) -> Ways:
    """Which products contain, at any depth, one of a few parts that may be faulty?"""
    uses = [(a, rng.randrange(a + 1, min(a + 30, 1500))) for a in range(1499) for _ in range(2)]
    data = "".join(f"uses({a},{b}).\n" for a, b in uses)
    data += "".join(f"0.1::faulty({part}).\n" for part in rng.sample(range(1500), 6))
    data += "query(recalled(_)).\n"
    rules = "has(X,Y) :- uses(X,Y).\nrecalled(X) :- has(X,Y), faulty(Y).\n"
    return {
        "right recursion": data + rules + "has(X,Y) :- uses(X,Z), has(Z,Y).",
        "left recursion": data + rules + "has(X,Y) :- has(X,Z), uses(Z,Y).",
        "double recursion": data + rules + "has(X,Y) :- has(X,Z), has(Z,Y).",
    }


def referees(rng: Random) -> Ways:
    """Has an editor written a paper with somebody from a watched institute?"""
    data = "".join(f"0.8::wrote(a{rng.randrange(3000)},p{n // 3}).\n" for n in range(9000))
    data += "".join(f"0.9::works(a{n},i{rng.randrange(300)}).\n" for n in range(3000))
    data += "".join(f"editor(a{n}).\n" for n in range(40))
    data += "".join(f"watched(i{n}).\n" for n in range(30)) + "query(conflict(_)).\n"
    return {
        "small first": data
        + "conflict(E) :- editor(E), wrote(E,P), wrote(A,P), works(A,I), watched(I).",
        "large first": data
        + "conflict(E) :- works(A,I), wrote(E,P), wrote(A,P), watched(I), editor(E).",
        "with helpers": data + "peer(E,A) :- wrote(E,P), wrote(A,P).\n"
        "suspect(A) :- works(A,I), watched(I).\nconflict(E) :- suspect(A), peer(E,A), editor(E).",
    }


def shelves(rng: Random) -> Ways:
    """Which boxes hold something heavy, and stand on one that holds something fragile?"""
    data = ";".join(f"1/60::holds(B,{item})" for item in range(60)) + " :- box(B).\n"
    data += "".join(f"box({box}). 0.5::on({box},{box + 1}).\n" for box in range(40))
    data += "".join(f"{rng.choice(['heavy', 'fragile'])}({item}).\n" for item in range(60))
    data += "query(risky(_)).\n"
    return {
        "one rule": data + "risky(B) :- holds(B,I), heavy(I), on(B,C), holds(C,J), fragile(J).",
        "tests last": data + "risky(B) :- on(B,C), holds(B,I), holds(C,J), heavy(I), fragile(J).",
        "with helpers": data + "weighs(B) :- holds(B,I), heavy(I).\n"
        "breaks(B) :- holds(B,I), fragile(I).\nrisky(B) :- weighs(B), on(B,C), breaks(C).",
    }


def dice(rng: Random) -> Ways:
    """What do eight dice add up to?"""
    data = ";".join(f"1/6::roll(D,{face})" for face in range(1, 7)) + ".\nquery(total(_)).\n"
    rolls = ", ".join(f"roll({die},V{die})" for die in range(8))
    return {
        "one sum": data + f"total(S) :- {rolls}, S is {'+'.join(f'V{die}' for die in range(8))}.",
        "by recursion": data + "sum([],0).\nsum([D|Ds],S) :- sum(Ds,R), roll(D,V), S is R+V.\n"
        "total(S) :- sum([0,1,2,3,4,5,6,7],S).",
        "with an accumulator": data + "sum([],S,S).\n"
        "sum([D|Ds],A,S) :- roll(D,V), B is A+V, sum(Ds,B,S).\n"
        "total(S) :- sum([0,1,2,3,4,5,6,7],0,S).",
    }


def baskets(rng: Random) -> Ways:
    """What does a shopper pay, whose mood sways every purchase?"""
    data = "0.4::mood(good); 0.6::mood(bad).\nquery(bill(_)).\n"
    for item in range(30):
        data += f"price({item},{rng.randint(1, 9)}). 0.6::buys({item}) :- mood(good).\n"
        data += f"{rng.uniform(0.1, 0.5):.2f}::buys({item}) :- mood(bad).\n"
    prices = "findall(P, (price(I,P), buys(I)), L)"
    return {
        "sum_list": data + f"bill(S) :- {prices}, sum_list(L,S).",
        "with a helper": data + f"paid(L) :- {prices}.\nbill(S) :- paid(L), sum_list(L,S).",
        "by recursion": data + "sum([],0).\nsum([X|Xs],S) :- sum(Xs,R), S is X+R.\n"
        f"bill(S) :- {prices}, sum(L,S).",
    }


def trails(rng: Random) -> Ways:
    """Can a hiker get from the first hut to the last, if trails may be closed?"""
    pairs = [(a, b) for a in range(200) for b in (a + 1, a + 2) if b < 200]
    data = "".join(f"{rng.uniform(0.8, 0.99):.2f}::trail({a},{b}).\n" for a, b in pairs)
    data += "link(X,Y) :- trail(X,Y) ; trail(Y,X).\nquery(arrives).\n"
    return {
        "tabled": data + "way(X,X).\nway(X,Y) :- link(X,Z), way(Z,Y).\narrives :- way(0,199).",
        "visited list": data + "way(X,X,V,V).\narrives :- way(0,199,[0],_).\n"
        "way(X,Y,V,P) :- link(X,Z), \\+ member(Z,V), way(Z,Y,[Z|V],P).",
    }


PROBLEMS = ferries, recalls, referees, shelves, dice, baskets, trails


def timed(text: str, repeats: int) -> tuple[float, dict[str, float]]:
    """The least processor time of some runs, and the answers."""
    best = math.inf
    for _ in range(repeats):
        start = time.process_time()
        answers = dict(plp.parse(text).query())
        best = min(best, time.process_time() - start)
    return best, answers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    print("| Problem | Way | Seconds | Times the fastest |\n|---|---|--:|--:|")
    worst = 1.0
    for problem in PROBLEMS:
        runs = {way: timed(text, args.repeats) for way, text in problem(Random(args.seed)).items()}
        fastest, expected = min(runs.values(), key=lambda run: run[0])
        for way, (seconds, answers) in runs.items():
            atoms = answers.keys() | expected.keys()
            if not all(math.isclose(answers.get(x, 0), expected.get(x, 0)) for x in atoms):
                sys.exit(f"{problem.__name__}: the answers differ for `{way}`")
            worst = max(worst, seconds / fastest)
            print(
                f"| {problem.__name__} | {way} | {seconds:.3f} | {seconds / fastest:.1f} |",
                flush=True,
            )
    if worst > MOST_RATIO:
        sys.exit(f"one way takes {worst:.1f} times as long as another")


if __name__ == "__main__":
    main()
