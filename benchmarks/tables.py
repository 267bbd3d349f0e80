"""Time `plp query` on tables of growing size beside DuckDB, and other queries on much data.

DuckDB is given the query's safe plan by hand, and its answer is compared with plp's.

example:
  python benchmarks/tables.py --orders 150000 1500000
"""

import argparse
import json
import math
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import workloads
from timing import PLP, machine, run_process

SALES = """
:- csv_load('customers.csv', customer_row). P::customer(C,S) :- customer_row(C,S,P).
:- csv_load('orders.csv', order_row). P::order(O,C,D) :- order_row(O,C,D,P).
:- csv_load('items.csv', item_row). P::item(O,L,E) :- item_row(O,L,E,P).
late :- customer(C,1), order(O,C,D), D < 1170, item(O,_,E), E > 1170.
query(late).
"""
SAFE_PLAN = """
with i as (select o, 1 - product(1 - p) p from 'items.csv' where e > 1170 group by o),
     o as (select c, 1 - product(1 - x.p * i.p) p from 'orders.csv' x join i using (o)
           where d < 1170 group by c)
select 1 - product(1 - x.p * o.p) from 'customers.csv' x join o using (c) where s = 1
"""
OTHERS = {
    "joins-200000": lambda: workloads.program("joins", 200_000),
    "closure-2000": lambda: workloads.program("closure", 2000),
    "knowledge-2000": lambda: workloads.program("knowledge", 2000),
    "endless recursion": lambda: "n(0). n(Y) :- n(X), Y is X + 1. query(n(_)).",
}


def write_sales(folder, orders):
    """Write a tenth as many customers as orders, and four times as many items."""
    rng, customers = np.random.default_rng(0), orders // 10
    days, owners = rng.integers(2400, size=orders), np.repeat(np.arange(orders), 4)

    def write(name, scale, **columns):
        size = len(next(iter(columns.values())))
        columns["p"] = (rng.integers(100, 1000, size) / 1000 * scale).round(9)
        pyarrow.csv.write_csv(pa.table(columns), folder / f"{name}.csv")

    write("customers", 1, c=np.arange(customers), s=rng.integers(5, size=customers))
    write("orders", 1, o=np.arange(orders), c=rng.integers(customers, size=orders), d=days)
    ends = days[owners] + rng.integers(1, 122, len(owners))
    write("items", min(1, 150 / orders), o=owners, l=np.tile(np.arange(4), orders), e=ends)
    return customers + 5 * orders


def query(name, text, folder):
    (folder / "model.pl").write_text(text)
    run = run_process([PLP, "query", "model.pl", "--format", "json"], folder=folder)
    print(f"{name:24}{run.seconds:6.2f} s{run.megabytes:6.0f} MB, exit status {run.status}")
    return run


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--orders", type=int, nargs="+", default=[150_000, 1_500_000])
    args = parser.parse_args()
    print(machine())
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for family, text in OTHERS.items():
            query(family, text(), folder)
        for orders in args.orders:
            run = query(f"{write_sales(folder, orders):,} rows", SALES, folder)
            if find_spec("duckdb"):
                script = f"import duckdb; print(duckdb.sql({SAFE_PLAN!r}).fetchall()[0][0])"
                peer = run_process([sys.executable, "-c", script], folder=folder)
                late = json.loads(run.output)["answers"]["late"]
                verdict = "agrees" if math.isclose(float(peer.output), late) else "DIFFERS"
                print(f"{'  DuckDB':24}{peer.seconds:6.2f} s{peer.megabytes:6.0f} MB, {verdict}")


if __name__ == "__main__":
    main()
