"""Seeded random programs, small enough for `oracle` to enumerate.

`draw(seed)` picks among the families. Each family takes a `random.Random` and returns clauses.
"""

from dataclasses import replace
from itertools import product
from random import Random

from oracle import Atom, Clause, Literal, Program

CONSTANTS = (1, 2, 3)
MOST_WORLDS = 600


def lit(predicate, *arguments, positive=True):
    return Literal(Atom(predicate, arguments), positive)


def label(rng):
    return rng.choice((0.0, 1.0)) if rng.random() < 0.08 else rng.randrange(1, 100) / 100


def labels(rng, count, full):
    """Hundredths, now and then zero, that add up to 1 if `full`."""
    cuts = sorted(rng.choices(range(0, 101, 5), k=count))
    cuts[-1] = 100 if full else cuts[-1]
    return tuple((high - low) / 100 for low, high in zip([0, *cuts], cuts, strict=False))


def negate(literal):
    return Literal(literal.atom, not literal.positive)


def facts(rng, count):
    """Probabilistic facts and bodiless disjunctions, and the literals that they define."""
    clauses = []
    for i in range(count):
        if rng.random() < 0.25:
            heads = tuple(lit(f"c{i}", value) for value in range(rng.randint(2, 3)))
            clauses.append(Clause(heads, (), labels(rng, len(heads), rng.random() < 0.5)))
        else:
            clauses.append(Clause((lit(f"f{i}"),), (), (label(rng),)))
    return clauses, [head for clause in clauses for head in clause.heads]


def strata(rng, cyclic=True):
    """Propositional strata, with every kind of clause. A stratum negates only earlier ones."""
    clauses, settled = facts(rng, rng.randint(1, 4))
    for stratum in range(rng.randint(1, 3)):
        own = [lit(f"p{stratum}_{i}") for i in range(rng.randint(1, 5))]
        recursion = rng.choice((0, 1, 1, 2, 3)) if cyclic else 0
        for head in [*own, *rng.choices(own, k=rng.randint(0, 2 * len(own)))]:
            body = rng.choices(own, k=rng.randint(0, recursion))
            for other in rng.choices(settled, k=rng.randint(0 if body else 1, 2)):
                body.append(other if rng.random() < 0.7 else negate(other))
            rng.shuffle(body)
            kind = rng.random()
            if kind < 0.1:
                heads = (head, *rng.choices(own, k=rng.randint(1, 2)))
                clauses.append(Clause(heads, tuple(body), labels(rng, len(heads), kind < 0.05)))
            else:
                clauses.append(Clause((head,), tuple(body), (label(rng),) if kind < 0.25 else None))
        if rng.random() < 0.15:
            inhibition = (negate(rng.choice(own)),), (rng.choice(settled),)
            clauses.append(Clause(*inhibition, rng.choice((None, (label(rng),)))))
        settled += own
    return clauses


def acyclic(rng):
    return strata(rng, cyclic=False)


def network(rng):
    """Tables with a clause for each row. Rows may be certain, missing, doubled or overlapping."""
    clauses, nodes = [], []
    for node in range(rng.randint(2, 4)):
        states = [lit(f"v{node}", value) for value in range(rng.randint(1, 3))]
        parents = rng.sample(nodes, min(len(nodes), rng.randint(0, 2)))
        rows, flawed = list(product(*parents)), rng.random() < 0.4
        if flawed:
            rows = rng.sample(rows, max(1, len(rows) - rng.randint(0, 1)))
            rows += [rng.choice(rows)[: rng.randint(1, 2)]] * rng.randint(0, 1)
        for row in rows:
            if row and rng.random() < 0.5:
                clauses.append(Clause((rng.choice(states),), row))
            else:
                heads = tuple(rng.sample(states, rng.randint(1, len(states))))
                clauses.append(Clause(heads, row, labels(rng, len(heads), rng.random() < 0.8)))
        defined = {head for clause in clauses for head in clause.heads}
        states = [state for state in states if state in defined]
        nodes.append([*states, negate(states[0])] if rng.random() < 0.3 else states)
    return clauses


def tangle(rng):
    """One large cyclic component, linear or not, with many loops, and a stratum above it."""
    clauses, coins = facts(rng, rng.randint(3, 7))
    own = [lit("t", i) for i in range(rng.randint(3, 9))]
    most = rng.choice((1, 1, 2, 3))
    for head in rng.sample(own, rng.randint(1, 2)):
        clauses.append(Clause((head,), (rng.choice(coins),)))
    for head in [*own, *rng.choices(own, k=rng.randint(len(own), 2 * len(own)))]:
        body = rng.choices(own, k=rng.randint(1, most))
        if rng.random() < 0.8:
            body.append(rng.choice(coins) if rng.random() < 0.8 else negate(rng.choice(coins)))
        clauses.append(Clause((head,), tuple(body)))
    clauses.append(Clause((lit("above"),), (rng.choice(own), negate(rng.choice(own)))))
    return clauses


def wide(rng):
    """Long bodies and long disjunctions over shared atoms."""
    clauses, pool = facts(rng, rng.randint(5, 7))
    for i in range(rng.randint(8, 14)):
        for other in rng.sample(pool, 2):
            body = (other if rng.random() < 0.7 else negate(other),)
            clauses.append(Clause((lit("g", i),), body))
        pool.append(lit("g", i))
    for i in range(rng.randint(1, 3)):
        for _ in range(rng.choice((1, 2, 8))):
            body = rng.sample(pool, rng.choice((2, 3, min(len(pool), 11))))
            clauses.append(Clause((lit("w", i),), tuple(body)))
    return clauses


def relational(rng):
    """Rules with variables over a small uncertain graph."""
    pairs = rng.sample(list(product(CONSTANTS, repeat=2)), rng.randint(3, 6))
    clauses = [Clause((lit("node", c),)) for c in CONSTANTS]
    clauses += (Clause((lit("e", *p),), (), rng.choice((None, (label(rng),)))) for p in pairs)
    clauses += (Clause((lit("s", c),), (), (label(rng),)) for c in rng.sample(CONSTANTS, 2))
    edge, path = lit("e", "X", "Y"), lit("path", "X", "Y")
    onward = rng.choice(
        [(edge, lit("path", "Y", "Z")), (path, lit("e", "Y", "Z")), (path, lit("path", "Y", "Z"))]
    )
    clauses += [Clause((path,), (edge,)), Clause((lit("path", "X", "Z"),), onward)]
    clauses.append(Clause((lit("r", "X"),), (lit("s", "X"),)))
    node = lit("node", "X")
    optional = [
        Clause((lit("e", "Y", "X"),), (edge,)),
        Clause((lit("r", "Y"),), (lit("r", "X"), edge), rng.choice((None, (label(rng),)))),
        Clause((lit("r", "Z"),), (lit("e", "X", "Z"), lit("r", "X"), lit("r", "Y"), edge)),
        Clause((lit("cut", "X"),), (node, lit("path", 1, "X", positive=False))),
        Clause((lit("hub"),), (lit("r", "X"), lit("s", "X", positive=False)), (label(rng),)),
        Clause((lit("red", "X"), lit("blue", "X")), (lit("r", "X"),), labels(rng, 2, False)),
        Clause((lit("r", "X", positive=False),), (lit("path", "X", "X"),)),
    ]
    return clauses + rng.sample(optional, rng.randint(1, 4))


def monotone(rng):
    """Noisy-ors of facts, and layers of plain disjunctions or of plain conjunctions."""
    pool = [lit("d", i) for i in range(rng.randint(2, 4))]
    clauses = [Clause((fact,), (), (label(rng),)) for fact in pool]
    causes, conjunctive = list(pool), rng.random() < 0.5
    for i in range(rng.randint(1, 6)):
        head, body = lit("m", i), rng.sample(pool, rng.randint(1, min(3, len(pool))))
        if conjunctive:
            clauses.append(Clause((head,), tuple(body)))
        for other in () if conjunctive else body:
            noisy = other in causes and rng.random() < 0.7
            read = negate(other) if rng.random() < 0.1 else other
            clauses.append(Clause((head,), (read,), (label(rng),) if noisy else None))
        pool.append(head)
    return clauses


def unstratified(rng):
    """Cycles through negation, often guarded so that no world closes them."""
    clauses, coins = facts(rng, rng.randint(2, 4))
    own = [lit("u", i) for i in range(rng.randint(2, 5))]
    guard = rng.choice(coins) if rng.random() < 0.6 else None
    for head in [*own, *rng.choices(own, k=rng.randint(1, len(own) + 1))]:
        others = rng.sample(own, rng.randint(0, 2))
        body = [other if rng.random() < 0.4 else negate(other) for other in others]
        if guard and others and rng.random() < 0.9:
            body = [x for x in body if (x.atom < head.atom) == (others[0].atom < head.atom)]
            body.append(guard if others[0].atom < head.atom else negate(guard))
        if not body or rng.random() < 0.5:
            body.append(rng.choice(coins))
        clauses.append(Clause((head,), tuple(body), (label(rng),) if rng.random() < 0.15 else None))
    clauses.append(Clause((lit("above"),), (rng.choice(own), negate(rng.choice(coins)))))
    return clauses


def alternatives(rng):
    """Even cycles through negation, rules with choices of their own above them, and constraints."""
    clauses, coins = facts(rng, rng.randint(2, 4))
    pool = []
    for i in range(rng.randint(1, 5)):
        one, other = lit("yes", i), lit("no", i)
        for head, rival in ((one, other), (other, one)):
            guards = rng.sample(coins + pool[:2], rng.choice((0, 1, 1)))
            clauses.append(Clause((head,), (negate(rival), *guards)))
        pool += (one, other)
    for i in range(rng.randint(0, 4)):
        pool.append(lit("up", i))
        for _ in range(rng.randint(1, 4)):
            body = (rng.choice(pool), *rng.sample(coins, rng.randint(0, 1)))
            clauses.append(Clause((pool[-1],), body, rng.choice((None, None, (label(rng),)))))
    for _ in range(rng.choice((0, 0, 1, 2))):
        body = (*rng.sample(pool, 2), *rng.sample(coins, rng.randint(0, 1)))
        odd = Clause((lit("clash"),), (*body, lit("clash", positive=False)))
        clauses.append(rng.choice((odd, Clause((), body))))
    return clauses


STRATIFIED = (strata, strata, acyclic, network, tangle, wide, relational)
ACYCLIC = (acyclic, network, wide)


def draw(seed, families=STRATIFIED, most_worlds=MOST_WORLDS):
    """A program with queries and, more often than not, evidence, which may be impossible."""
    rng = Random(seed)
    family = families[seed % len(families)]
    while (program := Program(tuple(family(rng)), constants=CONSTANTS)).world_count > most_worlds:
        pass
    heads = (x for c in program.clauses for i in c.instances(CONSTANTS) for x in i.heads)
    atoms = sorted({head.atom for head in heads if head.positive}, key=str)
    asked = rng.sample(atoms, rng.choice((1, min(3, len(atoms)), len(atoms))))
    queries = tuple(Literal(atom, rng.random() < 0.9) for atom in asked)
    observed = rng.sample(atoms, min(len(atoms), rng.choice((0, 0, 1, 1, 2, 4))))
    models = rng.choice(program.worlds).models
    if models and rng.random() < 0.85:
        evidence = tuple(Literal(atom, str(atom) in models[0]) for atom in observed)
    else:
        evidence = tuple(Literal(atom, rng.random() < 0.5) for atom in observed)
    drawn = replace(program, queries=queries, evidence=evidence)
    vars(drawn)["worlds"] = program.worlds  # they do not depend on the questions
    return drawn


def shrink(program, fails):
    """A smaller program that still `fails`, for a bug report."""
    while True:
        smaller = (
            replace(program, **{field: items[:i] + items[i + 1 :]})
            for field in ("queries", "evidence", "clauses")
            for items in [getattr(program, field)]
            for i in range(len(items))
        )
        if (found := next(filter(fails, smaller), None)) is None:
            return program
        program = found
