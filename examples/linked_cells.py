"""Learn to see dots and dashes from whether two dots are linked: python examples/linked_cells.py

Needs the extra `torch`. A picture is a 6x6 grid of noisy patches, one for each cell and one for
each pair of neighbours. Its only label says whether a line of dashes joins any two dots.

A rule for every pair of cells, `linked :- dot(A), dot(B), way(A,B)`, is too wide to compile. The
program below says the same cell by cell, and keeps only what the latest row of cells needs.
"""

from time import perf_counter

import torch
from torch import nn

import plp

PROGRAM = r"""
nn(dots, [cell(N)]) :: dot(N).
nn(dashes, [gap(A,N)]) :: dash(A,N) :- next_to(A,N).

next_to(A,N) :- side(K), (N mod K > 0, A is N - 1 ; N >= K, A is N - K).

% Of the cells up to N, A and B are in one group, or the group of A has a dot.
same(_,A,A).
same(N,A,B) :- A > B, same(N,B,A).
same(N,A,N) :- A < N, joins(N,A).
same(N,A,B) :- A < B, B < N, M is N - 1, (same(M,A,B) ; joins(N,A), joins(N,B)).
joins(N,A) :- dash(B,N), M is N - 1, same(M,A,B).
marked(N,N) :- dot(N) ; meets_dot(N,_).
marked(N,A) :- A < N, M is N - 1, (marked(M,A) ; joins(N,A), marked(N,N)).
meets_dot(N,A) :- dash(A,N), M is N - 1, marked(M,A).

linked(N) :- N > 0, M is N - 1, linked(M).
linked(N) :- dot(N), meets_dot(N,_).
linked(N) :- meets_dot(N,A), meets_dot(N,B), A < B, M is N - 1, \+ same(M,A,B).
linked :- side(K), Last is K * K - 1, linked(Last).
"""
SIDE, PICTURES_IN_A_BATCH = 6, 32
CELLS = range(SIDE * SIDE)
GAPS = [(n - 1, n) for n in CELLS if n % SIDE] + [(n - SIDE, n) for n in CELLS if n >= SIDE]
DOT = torch.tensor([0.0, 1, 0, 1, 1, 1, 0, 1, 0])
DASH = torch.tensor([0.0, 0, 0, 1, 1, 1, 0, 0, 0])


def is_linked(dots, dashes):
    group = list(CELLS)
    for (a, b), is_drawn in zip(GAPS, dashes, strict=True):
        if is_drawn:
            group = [group[a] if own == group[b] else own for own in group]
    marked = [group[cell] for cell in CELLS if dots[cell]]
    return len(set(marked)) < len(marked)


def patches(is_drawn, shape):
    return is_drawn[..., None] * shape + 0.25 * torch.randn(*is_drawn.shape, len(shape))


def pictures(count):
    """Return the patches by name, and the labels."""
    dots = torch.rand(count, len(CELLS)) < 0.15 * torch.rand(count, 1)
    dashes = torch.rand(count, len(GAPS)) < torch.rand(count, 1)
    data = dict(zip((f"cell({n})" for n in CELLS), patches(dots.T, DOT), strict=True))
    data |= zip((f"gap({a},{b})" for a, b in GAPS), patches(dashes.T, DASH), strict=True)
    return data, torch.tensor(list(map(is_linked, dots.tolist(), dashes.tolist())))


def main(steps=200, seed=0):
    start = perf_counter()
    torch.manual_seed(seed)
    networks = {"dots": nn.Linear(9, 1), "dashes": nn.Linear(9, 1)}
    nn.init.constant_(networks["dots"].bias, -3)  # dots are rare
    model = plp.parse(f"{PROGRAM} side({SIDE}).")
    # As evidence, it prunes the states in which two dots have met.
    program = model.to_torch(evidence={"linked": False}, networks=networks, logits=True)
    optimiser = torch.optim.Adam(program.parameters(), lr=0.1)
    for step in range(steps):
        data, labels = pictures(PICTURES_IN_A_BATCH)
        apart = program.log_evidence(data).clamp(max=-1e-6)
        loss = -torch.where(labels, (-apart.expm1()).log(), apart).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        if step % 25 == 0:
            print(f"step {step:3}: loss {loss.item():.3f}")

    data, labels = pictures(256)
    with torch.no_grad():
        guesses = program.log_evidence(data).exp() < 0.5
    accuracy = (guesses == labels).float().mean().item()
    print(f"trained in {perf_counter() - start:.1f} s; {accuracy:.1%} of new pictures are right")
    return accuracy


if __name__ == "__main__":
    torch.set_num_threads(1)  # more threads only slow down networks this small
    main()
