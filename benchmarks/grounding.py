"""Times parsing and grounding beside ProbLog's, on programs that are heavy in one feature each.

example: python benchmarks/grounding.py --problog-python .venv-peers/bin/python
"""

import argparse
import subprocess
import sys

LISTS = ":- use_module(library(lists)).\n"
APPLY = LISTS + ":- use_module(library(apply)).\n"

PROGRAMS = {
    "lists: naive reverse": """
        join([], L, L).
        join([H|T], L, [H|R]) :- join(T, L, R).
        back([], []).
        back([H|T], R) :- back(T, S), join(S, [H], R).
        upto(0, []).
        upto(N, [N|T]) :- N > 0, M is N - 1, upto(M, T).
        0.5::lucky(X).
        goal :- upto(150, L), back(L, [X|_]), lucky(X).
    """,
    "lists: seven queens": LISTS
    + """
        place([], Qs, Qs).
        place(Ns, Done, Qs) :- select(Q, Ns, Rest), safe(Q, 1, Done), place(Rest, [Q|Done], Qs).
        safe(_, _, []).
        safe(Q, D, [P|Ps]) :- Q =\\= P + D, Q =\\= P - D, E is D + 1, safe(Q, E, Ps).
        0.1::picked(Qs).
        goal :- numlist(1, 7, Ns), place(Ns, [], Qs), picked(Qs).
    """,
    "lists: library calls": LISTS
    + """
        0.5::lucky(X).
        goal :- between(1, 60, N), numlist(1, N, L), reverse(L, R), append(L, R, Both),
            sum_list(Both, Sum), last(Both, Z), member(X, L), X =:= Z, lucky(Sum).
    """,
    "meta-calls: maplist, foldl": APPLY
    + """
        times(K, X, Y) :- Y is K * X.
        add(X, Y, Z) :- Z is X + Y.
        0.5::lucky(X).
        goal :- numlist(1, 60, L), between(1, 40, K), maplist(times(K), L, M),
            foldl(add, M, 0, Sum), lucky(Sum).
    """,
    "meta-calls: uncertain fold": APPLY
    + """
        0.5::coin(I, 0); 0.5::coin(I, 1).
        toss(I, Before, After) :- coin(I, V), After is Before + V.
        goal :- numlist(1, 40, L), foldl(toss, L, 0, 20).
    """,
    "meta-calls: interpreter": """
        0.9::works(I).
        rule(chain(0), yes).
        rule(chain(N), and(do(N > 0), and(do(M is N - 1), and(do(works(N)), ask(chain(M)))))).
        solve(yes).
        solve(and(A, B)) :- solve(A), solve(B).
        solve(do(G)) :- call(G).
        solve(ask(G)) :- rule(G, Body), solve(Body).
        goal :- solve(ask(chain(1000))).
    """,
    "findall: certain joins": """
        node(N) :- between(1, 150, N).
        edge(A, B) :- node(A), between(1, 6, K), B is (A * K) mod 150 + 1.
        two(A, C) :- edge(A, B), edge(B, C).
        0.5::lucky(X).
        goal :- node(A), findall(C, two(A, C), Cs), sort(Cs, S), length(S, N), lucky(N).
    """,
    "findall: uncertain lists": LISTS
    + """
        0.5::item(I) :- between(1, 11, I).
        goal :- findall(I, item(I), L), reverse(L, [Last|_]), Last > 5.
    """,
    "findall: counting": """
        0.5::item(I) :- between(1, 13, I).
        goal :- findall(I, item(I), L), length(L, N), N > 6.
    """,
}

# Each reads the program from standard input, and prints its seconds. Imports are not timed.
PLP = """
import sys, time, lark
from plp.errors import Source
from plp.ground.engine import REWRITES, Options
from plp.ground.grounder import Grounder
from plp.limits import Monitor
from plp.syntax.reader import read_program
def run(text):
    program = read_program([Source("program", text)], Monitor())
    grounder = Grounder(program, Monitor(), Options(rewrites=REWRITES))
    grounder.add_own()
    grounder.finish()
"""
PROBLOG = """
import sys, time
from problog.formula import LogicFormula
from problog.program import PrologString
def run(text):
    LogicFormula.create_from(PrologString(text))
"""
TIMED = """
run("warm(L) :- findall(X, between(1, 2, X), L). query(warm([_|_])).")
text, start = sys.stdin.read(), time.perf_counter()
run(text)
print(time.perf_counter() - start)
"""


def seconds(python: str, script: str, program: str, repeats: int) -> float:
    """The best of some runs, each in a new process."""
    command, text = [python, "-W", "ignore", "-c", script + TIMED], program + "query(goal).\n"
    runs = (
        subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True)
        for _ in range(repeats)
    )
    return min(float(run.stdout) for run in runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problog-python", help="a Python that has ProbLog installed")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    print("| Program | plp (s) | ProbLog (s) | Ratio |\n|---|--:|--:|--:|")
    for name, program in PROGRAMS.items():
        own, peer = seconds(sys.executable, PLP, program, args.repeats), " | "
        if args.problog_python:
            theirs = seconds(args.problog_python, PROBLOG, program, args.repeats)
            peer = f"{theirs:.2f} | {theirs / own:.0f}x"
        print(f"| {name} | {own:.3f} | {peer} |", flush=True)


if __name__ == "__main__":
    main()
