"""Times `plp sample` beside `problog sample` on programs that cannot be grounded whole.

usage: python benchmarks/samplers.py [PATH_OF_PROBLOG]

Each figure is a whole process, start-up included, and both draw the same number of samples.
"""

import shutil
import sys
import tempfile
from pathlib import Path

from timing import PLP, machine, run_process

PROGRAMS = {
    "duel": (
        2_000,
        """0.2::hits(ann,_). 0.3::hits(bob,_).
        rival(ann,bob). rival(bob,ann).
        wins(P,T,P) :- hits(P,T).
        wins(P,T,W) :- \\+hits(P,T), rival(P,Q), U is T + 1, wins(Q,U,W).
        query(wins(ann,0,_)).""",
    ),
    "gambler": (
        200,
        """0.5::up(_).
        rich(_,10).
        rich(T,N) :- N > 0, N < 10, up(T), U is T + 1, M is N + 1, rich(U,M).
        rich(T,N) :- N > 0, N < 10, \\+up(T), U is T + 1, M is N - 1, rich(U,M).
        query(rich(0,4)).""",
    ),
    "family tree": (
        1_500,
        """0.4::splits(_).
        leaves(Node,1) :- \\+splits(Node).
        leaves(Node,N) :- splits(Node), leaves(l(Node),A), leaves(r(Node),B), N is A + B.
        large :- leaves(root,N), N > 3.
        query(large).""",
    ),
    "sentence": (
        150,
        """0.2::letter(I,a); 0.3::letter(I,b); 0.5::letter(I,c).
        word(0,[]).
        word(N,[L|Ls]) :- N > 0, letter(N,L), M is N - 1, word(M,Ls).
        doubled([a,a|_]).
        doubled([_|Ls]) :- doubled(Ls).
        stutters :- word(30,Ls), doubled(Ls).
        query(stutters).""",
    ),
    "arrivals": (
        1_000,
        """exponential(2)::gap(_).
        count(I,Left,I) :- sample(gap(I),G), G > Left.
        count(I,Left,N) :- sample(gap(I),G), G =< Left, J is I + 1, R is Left - G, count(J,R,N).
        busy :- count(0,2,N), N > 5.
        query(busy).""",
    ),
}


def main():
    problog = sys.argv[1] if len(sys.argv) > 1 else shutil.which("problog")
    print(machine())
    print("| Program | Samples | plp | ProbLog | Ratio |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name, (count, text) in PROGRAMS.items():
            path = Path(folder, "sampler.pl")
            path.write_text(text + "\n")
            ours = run_process([PLP, "sample", path, "-n", str(count), "--seed", "1"])
            assert ours.status == 0, ours.output
            row = f"| {name} | {count:,} | {ours.seconds:.2f} s |"
            if problog:
                theirs = run_process([problog, "sample", path, "-N", str(count), "-s", "1"])
                assert theirs.status == 0, theirs.output
                row += f" {theirs.seconds:.1f} s | {theirs.seconds / ours.seconds:.0f}x |"
            print(row, flush=True)


if __name__ == "__main__":
    main()
