"""Routers that force small programs down each route, and a record of the routes that ran."""

from collections import Counter
from contextlib import contextmanager

import plp
from plp.compile.router import Router
from plp.costs import Costs, TableSize

TABLES = ("choice", "tables")
WIDE_GATES = TableSize(small=2, per_case=1, few_parents=1, large=2)
FORWARD = Costs(worth_a_trial=0, per_forward_join=0, forward_gates=0, per_byte=1e-15)
FRONT = Costs(per_front_step=0, per_front_state=0, front_overhead=0)
CONES = Costs(worth_splitting=0, cone_penalty=1e-9)
EAGER = Costs(  # the rewrites then fire on small programs
    long_body=3,
    prefix_gain=1.1,
    many_bodies=3,
    bodies_per_literal=0.5,
    spare_members=1,
    shortest_side=2,
    settled_share=0,
    rules_worth_solving=0,
    constraints_per_choice=0,
)
LOOSE = Costs(quickscore_choices=0, per_trigger=0, per_part=1)

# For each way, the name that the route must report and the router that takes it.
ROUTES = {
    "tables": ("tables", Router(TABLES)),
    "sparse": ("tables", Router(TABLES, Costs(per_join=1))),
    "dense": ("tables", Router(TABLES, Costs(per_sparse_join=1, leeway_share=0))),
    "unbundled": ("tables", Router(TABLES, Costs(folded_products=0))),
    "half bundled": ("tables", Router(TABLES, Costs(folded_products=8))),
    "absorbed": ("tables", Router(TABLES, Costs(absorbing_pairs=0, absorbing_rows=0))),
    "annealed": ("tables", Router(TABLES, Costs(narrow_join=0, annealing_share=5, costly_join=0))),
    "searched": ("tables", Router(TABLES, Costs(search_share=30))),
    "wide gates": ("tables", Router(TABLES, Costs(table_size=WIDE_GATES))),
    "forward": ("forward", Router((*TABLES, "forward"), FORWARD)),
    "forward through wide gates": (
        "forward",
        Router((*TABLES, "forward"), FORWARD._replace(table_size=WIDE_GATES)),
    ),
    "derivation": ("states", Router(("choice", "states"), Costs(most_goals=0))),
    "front": ("states", Router(("choice", "states"), FRONT)),
    "shared front": ("states", Router(("choice", "states"), FRONT._replace(front_overhead=1))),
    "cones": ("cones", Router((*TABLES, "cones"), CONES)),
    "unfolded cones": ("cones", Router((*TABLES, "cones"), CONES._replace(fewest_trees=0))),
    "read-once": ("read-once", Router(("read-once", *TABLES))),
    "quickscore": ("quickscore", Router(("quickscore", *TABLES), LOOSE)),
    "bdd": ("bdd", Router(("choice", "bdd", "sdd"))),
    "sdd count": ("sdd", Router(("sdd count", *TABLES))),
    "sdd by loop formulas": ("sdd", Router(("sdd",), Costs(most_loops=1000))),
    "sdd by fixpoint": ("sdd", Router(("sdd",), Costs(most_loops=0))),
    "sdd with hubs": ("sdd", Router(("sdd",), Costs(long_clause=2))),
}


@contextmanager
def counting_routes():
    """Yield a counter that in the end holds how many parts each compiler took."""
    taken = Counter()
    with plp.limited() as monitor:
        yield taken
    taken.update(monitor.stages["route"].figures if "route" in monitor.stages else {})
