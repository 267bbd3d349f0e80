"""Predict the cheapest path across a grid from its edges' costs: python examples/grid_paths.py

Needs the extra `torch`. One network is trained three times: with a sigmoid for each edge, and with
two semantic layers whose program says what a path is. Paths are checked without plp.
"""

from time import perf_counter

import torch
from torch import nn

import plp

PROGRAM = """
0.5::on(A, B) :- edge(A, B).
link(A, B) :- on(A, B) ; on(B, A).
two_links(N) :- link(N, A), link(N, B), A < B.
reached(0).
reached(B) :- reached(A), link(A, B).
end(N) :- N = 0 ; goal(N).

broken :- goal(N), \\+reached(N).
broken :- link(N, _), \\+reached(N).
broken :- end(N), two_links(N).
broken :- link(N, _), \\+end(N), \\+two_links(N).
broken :- link(N, A), link(N, B), link(N, C), A < B, B < C.
evidence(\\+broken).
"""
HIDDEN, BATCH = 128, 128


def grid_edges(side):
    across = [(n, n + 1) for n in range(side * side) if (n + 1) % side]
    return across + [(n, n + side) for n in range(side * (side - 1))]


def all_paths(edges, goal):
    """A row of zeros and ones for each simple path from node 0, found by plain search."""
    neighbours = {}
    for index, (a, b) in enumerate(edges):
        neighbours.setdefault(a, []).append((b, index))
        neighbours.setdefault(b, []).append((a, index))
    paths, pending = [], [([0], set())]
    while pending:
        nodes, used = pending.pop()
        if nodes[-1] == goal:
            paths.append([index in used for index in range(len(edges))])
        else:
            onward = neighbours[nodes[-1]]
            pending += [([*nodes, n], used | {index}) for n, index in onward if n not in nodes]
    return torch.tensor(paths).float()


def cases(paths, count):
    """Random costs of the edges, and the cheapest path for each row of them."""
    costs = torch.rand(count, paths.shape[1])
    return costs, paths[(costs @ paths.T).min(1).indices]


class Sigmoids(nn.Linear):
    """A plain last layer, which takes the edges to be independent."""

    def log_prob(self, features, labels):
        return torch.distributions.Bernoulli(logits=self(features)).log_prob(labels).sum(-1)

    def predict(self, features):
        return (self(features) > 0).float()


def trained(head, paths, steps):
    body = nn.Sequential(
        nn.Linear(paths.shape[1], HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, HIDDEN), nn.ReLU()
    )
    optimiser = torch.optim.Adam([*body.parameters(), *head.parameters()], lr=2e-3)
    decay = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, steps)
    for _ in range(steps):
        costs, cheapest = cases(paths, BATCH)
        loss = -head.log_prob(body(costs - 0.5), cheapest).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        decay.step()
    return lambda costs: body(costs - 0.5)


def main(side=5, steps=500, seed=0):
    torch.manual_seed(seed)
    edges, goal = grid_edges(side), side * side - 1
    paths = all_paths(edges, goal)
    costs, cheapest = cases(paths, 1000)
    model = plp.parse(PROGRAM).with_facts("edge", edges).with_facts("goal", [goal])
    constraint = model.compile(observable=[f"on({a},{b})" for a, b in edges])
    heads = {
        "sigmoids": Sigmoids(HIDDEN, len(edges)),
        "mixture": constraint.semantic_layer(HIDDEN, rank=2),
        "deep": constraint.semantic_layer(HIDDEN, rank=2, structure="deep"),
    }

    print(f"{side} x {side} grid: {len(edges)} edges, {len(paths):,} paths, 1,000 held-out cases")
    known, results = set(map(tuple, paths.tolist())), {}
    for name, head in heads.items():
        start = perf_counter()
        torch.manual_seed(seed + 1)  # each head meets the same network and the same batches
        features = trained(head, paths, steps)(costs)
        with torch.no_grad():
            predicted = head.predict(features)
            likelihood = head.log_prob(features, cheapest).mean().item()
        valid = sum(tuple(row) in known for row in predicted.tolist()) / len(predicted)
        exact = (predicted == cheapest).all(1).float().mean()
        print(
            f"{name}: log-likelihood {likelihood:.3f}, {valid:.1%} are paths, "
            f"{exact:.1%} the cheapest ({perf_counter() - start:.1f} s)"
        )
        results[name] = valid, likelihood
    return results


if __name__ == "__main__":
    torch.set_num_threads(1)  # more threads only slow down a network this small
    main()
