"""Print a benchmark program: workloads.py FAMILY SIZE [SEED].

The size of the family `network` is the path of a .bif or .bif.gz file.
"""

import gzip
import random
import re
import sys
from itertools import pairwise
from pathlib import Path


def prob(rng, low=0.05, high=0.95):
    return round(rng.uniform(low, high), 3)


def distribution(rng, count):
    """Probabilities in thousandths, none zero, that sum to one."""
    cuts = [0, *sorted(rng.sample(range(1, 1000), count - 1)), 1000]
    return [(high - low) / 1000 for low, high in pairwise(cuts)]


def disjunction(probabilities, heads, body=""):
    text = "; ".join(f"{p}::{head}" for p, head in zip(probabilities, heads, strict=True))
    return f"{text} :- {body}." if body else f"{text}."


def preferential_edges(rng, size):
    """A scale-free graph: each new node links to two nodes, chosen by degree."""
    edges, ends = [(0, 1)], [0, 1]
    for node in range(2, size):
        targets = set()
        while len(targets) < 2:
            targets.add(rng.choice(ends))
        for target in sorted(targets):
            edges.append((target, node))
            ends += [target, node]
    return edges


def smokers(size, rng):
    """Linear recursion through a social graph, with evidence and a query per person."""
    yield "0.3::stress(X) :- person(X)."
    yield "0.2::influences(X,Y) :- friend(X,Y)."
    yield "smokes(X) :- stress(X)."
    yield "smokes(X) :- influences(Y,X), smokes(Y)."
    yield "0.4::asthma(X) :- smokes(X)."
    yield from (f"person(p{i})." for i in range(size))
    for a, b in preferential_edges(rng, size):
        yield f"friend(p{a},p{b}). friend(p{b},p{a})."
    for i in rng.sample(range(size), size // 4):
        yield f"evidence(asthma(p{i}),{rng.choice(['true', 'false'])})."
    yield from (f"query(smokes(p{i}))." for i in range(size))


def grid(size, rng):
    """A path across a directed grid with diagonals: recursive rules, acyclic grounding."""
    for x in range(size):
        for y in range(size):
            for u, v in ((x + 1, y), (x, y + 1), (x + 1, y + 1)):
                if u < size and v < size:
                    yield f"{prob(rng)}::edge(n{x}_{y},n{u}_{v})."
    yield "path(X,Y) :- edge(X,Y)."
    yield "path(X,Y) :- edge(X,Z), path(Z,Y)."
    yield f"query(path(n0_0,n{size - 1}_{size - 1}))."


def reliability(size, rng):
    """Two-terminal reliability of an undirected grid: one large cyclic component."""
    for x in range(size):
        for y in range(size):
            for u, v in ((x + 1, y), (x, y + 1)):
                if u < size and v < size:
                    yield f"{prob(rng, 0.5)}::link(n{x}_{y},n{u}_{v})."
    yield "up(X,Y) :- link(X,Y)."
    yield "up(X,Y) :- link(Y,X)."
    yield "reach(X) :- up(n0_0,X)."
    yield "reach(Y) :- reach(X), up(X,Y)."
    yield f"query(reach(n{size - 1}_{size - 1}))."


def cascade(size, rng):
    """Non-linear recursion: a station fails once two of its neighbours have."""
    yield "failed(X) :- shock(X)."
    yield "failed(X) :- fragile(X), near(X,Y), near(X,Z), Y < Z, failed(Y), failed(Z)."
    for i in range(size):
        yield f"{prob(rng, 0.1, 0.4)}::shock({i}). {prob(rng)}::fragile({i})."
        yield from (f"near({i},{j})." for j in range(i - 2, i + 3) if j != i and 0 <= j < size)
    yield f"query(failed({size // 2}))."


def hmm(size, rng):
    """Smoothing in a four-state hidden Markov model; long runs underflow a double."""
    states, symbols = "abcd", "xyz"
    yield disjunction(distribution(rng, 4), [f"state(0,{s})" for s in states])
    for s in states:
        heads = [f"state(T,{t})" for t in states]
        yield disjunction(distribution(rng, 4), heads, f"next(S,T), state(S,{s})")
        heads = [f"emit(T,{o})" for o in symbols]
        yield disjunction(distribution(rng, 3), heads, f"state(T,{s})")
    for t in range(1, size + 1):
        yield f"next({t - 1},{t}). evidence(emit({t},{rng.choice(symbols)}),true)."
        yield f"query(state({t},a))."


def diagnosis(size, rng):
    """A two-layer noisy-or network with positive and negative findings."""
    yield from (f"{prob(rng, 0.01, 0.2)}::disease(d{i})." for i in range(size))
    for finding in range(2 * size):
        yield f"0.02::finding(f{finding})."
        for cause in rng.sample(range(size), 3):
            yield f"{prob(rng)}::finding(f{finding}) :- disease(d{cause})."
    for finding in rng.sample(range(2 * size), size):
        yield f"evidence(finding(f{finding}),{'true' if rng.random() < 0.4 else 'false'})."
    yield from (f"query(disease(d{i}))." for i in range(size))


def pedigree(size, rng):
    """Blood types in a family whose branches intermarry."""
    yield "0.28::allele(P,S,a); 0.06::allele(P,S,b); 0.66::allele(P,S,o) :- founder(P), side(S)."
    yield "0.5::passes(P,S,m); 0.5::passes(P,S,f) :- parent(P,S,_)."
    yield "allele(P,S,A) :- parent(P,S,Q), passes(P,S,R), allele(Q,R,A)."
    yield "blood(P,B) :- allele(P,m,X), allele(P,f,Y), shows(X,Y,B)."
    yield "side(m). side(f). shows(a,a,a). shows(a,o,a). shows(o,a,a). shows(b,b,b)."
    yield "shows(b,o,b). shows(o,b,b). shows(a,b,ab). shows(b,a,ab). shows(o,o,o)."
    genes = []
    for person in range(size):
        if person < 4 or rng.random() < 0.3:
            genes.append(rng.choices("abo", [2, 1, 3], k=2))
            yield f"founder(p{person})."
        else:
            mother, father = rng.sample(range(max(0, person - 8), person), 2)
            genes.append([rng.choice(genes[mother]), rng.choice(genes[father])])
            yield f"parent(p{person},m,p{mother}). parent(p{person},f,p{father})."
    for person, pair in enumerate(genes):
        if rng.random() < 0.4:
            blood = "".join(sorted(set(pair) - {"o"})) or "o"
            yield f"evidence(blood(p{person},{blood}),true)."
        else:
            yield f"query(blood(p{person},a))."


def joins(size, rng):
    """A probabilistic database: many facts, many answers, each with a small lineage."""
    customers, products = size // 10, size // 20
    yield from (f"{prob(rng)}::active(c{i})." for i in range(customers))
    yield from (f"{prob(rng)}::recalled(g{i})." for i in range(products))
    pairs = {(rng.randrange(customers), rng.randrange(products)) for _ in range(size)}
    yield from (f"{prob(rng)}::bought(c{c},g{g})." for c, g in sorted(pairs))
    yield "notify(C) :- active(C), bought(C,G), recalled(G)."
    yield "query(notify(_))."


def closure(size, rng):
    """Heavy deterministic Datalog under a thin probabilistic layer."""
    for caller in range(size - 1):
        for _ in range(3):
            yield f"calls(m{caller},m{rng.randrange(caller + 1, min(size, caller + 40))})."
    yield from (f"{prob(rng)}::flawed(m{i})." for i in rng.sample(range(size), 12))
    yield "depends(X,Y) :- calls(X,Y)."
    yield "depends(X,Y) :- calls(X,Z), depends(Z,Y)."
    yield "exposed(X) :- depends(X,Y), flawed(Y)."
    yield "query(exposed(_))."


def addition(size, rng):
    """The sum of two uncertain numbers, digit by digit: lists and arithmetic."""
    for name in "xy":
        for place in range(size):
            heads = [f"digit({name}{place},{d})" for d in range(10)]
            yield disjunction(distribution(rng, 10), heads)
    yield "add([],[],[],0)."
    yield (
        "add([X|Xs],[Y|Ys],[S|Ss],Out) :- add(Xs,Ys,Ss,In), digit(X,A), digit(Y,B),"
        " Sum is A+B+In, S =:= Sum mod 10, Out is Sum // 10."
    )
    xs, ys = (",".join(f"{name}{i}" for i in range(size)) for name in "xy")
    total = ",".join(str(rng.randrange(10)) for _ in range(size))
    yield f"correct :- add([{xs}],[{ys}],[{total}],0)."
    yield "query(correct)."


def network_text(path):
    content = Path(path).read_bytes()
    return (gzip.decompress(content) if str(path).endswith(".gz") else content).decode()


def plain_network_text(path):
    """With states such as `<5` and `Asy/Patch`, which pyAgrum cannot read, spelt in letters."""

    def respelt(match):
        return re.sub(r"[^\w\s,]|\b\d", lambda sign: f"x{ord(sign[0])}", match[0])

    return re.sub(r"(?<=\] \{)[^}]*|(?<=  \()[^)]*", respelt, network_text(path))


def network(path, rng):
    """A Bayesian network, with some leaves observed and every other node asked."""
    text = network_text(path)
    nodes = re.findall(r"variable (\S+) \{[^{]*\{([^}]*)\}", text)
    values = {node: [v.strip() for v in listed.split(",")] for node, listed in nodes}
    number = {node: i for i, node in enumerate(values)}
    parents, tables = {}, {}
    for family, body in re.findall(r"probability \(([^)]*)\) \{([^}]*)\}", text):
        node, *parents[family.split()[0]] = re.split(r"[\s,|]+", family.strip())
        tables[node] = {}
        for given, cells in re.findall(r"(?:table|\(([^)]*)\))([^;]*);", body):
            row = [float(cell) for cell in cells.split(",")]
            states = [v.strip() for v in given.split(",")] if given else []
            key = tuple(values[p].index(v) for p, v in zip(parents[node], states, strict=True))
            tables[node][key] = [round(cell / sum(row), 12) for cell in row]
    for node, table in tables.items():
        for key, row in table.items():
            heads = {f"v{number[node]}({i})": p for i, p in enumerate(row) if p}
            body = ", ".join(f"v{number[p]}({i})" for p, i in zip(parents[node], key, strict=True))
            yield disjunction(heads.values(), heads, body)
    world = {}

    def draw(node):
        if node not in world:
            row = tables[node][tuple(draw(parent) for parent in parents[node])]
            world[node] = rng.choices(range(len(row)), row)[0]
        return world[node]

    inner = {parent for listed in parents.values() for parent in listed}
    for node in values:
        observed = node not in inner and rng.random() < 0.5
        atom = f"v{number[node]}({draw(node)})"
        yield f"evidence({atom},true)." if observed else f"query({atom})."


def grammar(size, rng):
    """The probability of a sentence under an ambiguous grammar, with a choice for each span."""
    for head, bodies in (("s", "np vp, s pp"), ("np", "np pp, n"), ("vp", "v np, vp pp, v")):
        names = [f"expands({head},I,K,[{','.join(b.split())}])" for b in bodies.split(", ")]
        yield disjunction(distribution(rng, len(names)), names)
    yield "expands(pp,_,_,[p,np])."
    yield "spans(A,I,K) :- K is I+1, tagged(I,A)."
    yield "spans(A,I,K) :- phrasal(A), expands(A,I,K,[B]), spans(B,I,K)."
    yield (
        "spans(A,I,K) :- phrasal(A), expands(A,I,K,[B,C]), Low is I+1, High is K-1,"
        " between(Low,High,J), spans(B,I,J), spans(C,J,K)."
    )
    yield "phrasal(s). phrasal(np). phrasal(vp). phrasal(pp)."
    tags = ["n", "v", "n", *["p", "n"] * ((size - 3) // 2)]
    yield from (f"{prob(rng, 0.7)}::tagged({i},{tag})." for i, tag in enumerate(tags))
    yield f"query(spans(s,0,{len(tags)}))."


def events(size, rng):
    """An event calculus: fluents persist until an uncertain event ends them, seen by sensors."""
    yield "holds(F,T) :- T > 0, S is T-1, starts(F,S)."
    yield "holds(F,T) :- T > 0, S is T-1, holds(F,S), \\+ ends(F,S)."
    yield "starts(inside(P),T) :- happens(enter(P),T), holds(open,T)."
    yield "starts(open,T) :- happens(unlock,T)."
    yield "starts(meeting,T) :- pair(P,Q), holds(inside(P),T), holds(inside(Q),T)."
    yield "ends(inside(P),T) :- happens(leave(P),T)."
    yield "ends(open,T) :- happens(lock,T)."
    yield "ends(meeting,T) :- \\+ holds(inside(_),T)."
    yield "0.1::lit(T) :- time(T).  0.8::lit(T) :- person(P), holds(inside(P),T)."
    yield "person(P) :- between(1,4,P).  pair(P,Q) :- person(P), person(Q), P < Q."
    for t in range(size):
        yield f"time({t}). 0.3::happens(unlock,{t}); 0.2::happens(lock,{t})."
        for person in rng.sample(range(1, 5), 2):
            moves = [f"happens({move}({person}),{t})" for move in ("enter", "leave")]
            yield disjunction(distribution(rng, 3)[:2], moves)
        yield f"evidence(lit({t}),{rng.choice(['true', 'false'])}). query(holds(meeting,{t}))."


def knowledge(size, rng):
    """Weighted rules over an uncertain knowledge graph with hubs, and every derived citizenship."""
    cities, firms = size // 10 + 2, size // 5 + 2
    for city in range(cities):
        for country in rng.sample(range(8), rng.choice((1, 1, 2))):
            yield f"{prob(rng, 0.5)}::city_in(c{city},k{country})."
    yield from (f"{prob(rng)}::based_in(f{f},c{rng.randrange(cities)})." for f in range(firms))
    for person in range(size):
        yield f"{prob(rng)}::born_in(p{person},c{rng.randrange(cities)})."
        yield from (f"{prob(rng)}::works_at(p{person},f{f})." for f in rng.sample(range(firms), 2))
        if person % 2:
            yield f"{prob(rng)}::married(p{person - 1},p{person})."
    yield "married(X,Y) :- married(Y,X)."
    yield "0.6::lives_in(P,C) :- born_in(P,C)."
    yield "0.8::lives_in(P,C) :- works_at(P,F), based_in(F,C)."
    yield "0.9::lives_in(P,C) :- married(P,Q), lives_in(Q,C)."
    yield "0.7::citizen(P,K) :- lives_in(P,C), city_in(C,K)."
    yield "query(citizen(_,_))."


def knockout(size, rng):
    """The winner of a tournament of so many rounds, in which the stronger team tends to win."""
    yield from (f"strength({team},{rng.randint(1, 9)})." for team in range(2**size))
    yield "P::beats(R,A,B) :- strength(A,X), strength(B,Y), P is X/(X+Y)."
    yield "match(R,A,B,A) :- beats(R,A,B).  match(R,A,B,B) :- \\+beats(R,A,B)."
    yield "wins(0,G,G)."
    yield (
        "wins(R,G,W) :- R > 0, Q is R-1, L is 2*G, M is L+1,"
        " wins(Q,L,A), wins(Q,M,B), match(R,A,B,W)."
    )
    yield f"query(wins({size},0,_))."


def luggage(size, rng):
    """Whether the things that may be packed weigh too much, by a recursion over their list."""
    for item in range(size):
        yield f"{prob(rng)}::packed({item}). weight({item},{rng.randint(1, 30)})."
    yield "exceeds([],Limit) :- Limit < 0."
    yield "exceeds([I|Is],Limit) :- packed(I), weight(I,W), Left is Limit-W, exceeds(Is,Left)."
    yield "exceeds([I|Is],Limit) :- \\+packed(I), exceeds(Is,Limit)."
    yield f"too_heavy :- exceeds({list(range(size))},{8 * size}).  query(too_heavy)."


def queue(size, rng):
    """The length of a queue with twenty places after so many steps, some of which seemed busy."""
    yield f"{prob(rng)}::comes(T).  {prob(rng)}::goes(T).  queue(0,0)."
    yield "step(T,1) :- comes(T), \\+goes(T).  step(T,-1) :- goes(T), \\+comes(T)."
    yield "step(T,0) :- comes(T), goes(T) ; \\+comes(T), \\+goes(T)."
    yield "queue(N,T) :- T > 0, U is T-1, queue(M,U), step(U,D), N is max(0,min(20,M+D))."
    yield "0.9::busy(T) :- queue(N,T), N > 2.  0.1::busy(T)."
    yield from (f"evidence(busy({t}))." for t in range(5, size, 10))
    yield f"query(queue(_,{size}))."


FAMILIES = {
    family.__name__: family
    for family in (
        smokers, grid, reliability, cascade, hmm, diagnosis,
        pedigree, joins, closure, addition, network,
        grammar, events, knowledge, knockout, luggage, queue,
    )
}  # fmt: skip


def program(family, size, seed=0):
    size = int(size) if str(size).isdigit() else size
    return "\n".join(FAMILIES[family](size, random.Random(int(seed)))) + "\n"


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4) or sys.argv[1] not in FAMILIES:
        sys.exit(f"{__doc__}\nFamilies: {', '.join(FAMILIES)}")
    sys.stdout.write(program(*sys.argv[1:]))
