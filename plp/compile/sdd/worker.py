"""Runs a list of operations in the SDD library. The only module that calls it.

As a script it is the child process of `process.py`, so it imports nothing of plp: that keeps its
start-up to a few milliseconds.
"""

import os
import sys
from collections import deque
from collections.abc import Callable, Sequence
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

Gate: TypeAlias = int
"""A Boolean function: 1 is true, then come the bits, then the operations. `-gate` negates."""
Equations: TypeAlias = Sequence[Sequence[tuple[Gate, tuple[int, ...]]]]
"""For each unknown, its rules: a condition, and the positions of the unknowns that it needs."""
Operation: TypeAlias = tuple[int, Gate, Gate]
Job: TypeAlias = tuple[int, Sequence[Operation], Sequence[Equations], Gate]
"""The number of bits, the operations, the systems that `SOLVE` names, and the result."""

AND, OR = 0, 1  # as the library numbers them
SOLVE = 2
"""`(SOLVE, s, i)` is unknown `i` of the least solution of system `s`."""

_DEAD_NODES_TOLERATED = 500_000
_Sdd: TypeAlias = Any


def _build(job: Job, vtree: str) -> tuple[Any, _Sdd]:
    from pysdd.sdd import SddManager, Vtree

    # The library only knows files. They are short-lived, so that a killed run leaves none behind.
    with TemporaryDirectory(prefix="plp-") as folder:
        with open(path := os.fsencode(os.path.join(folder, "vtree")), "w") as text:
            text.write(vtree)
        manager = SddManager.from_vtree(Vtree.from_file(path))
    return manager, _evaluate(manager, job)


def count(
    job: Job, vtree: str, weights: dict[int, float], asked: Sequence[int]
) -> tuple[float, list[float]]:
    """The weighted model count, and the share of it in which each asked signed bit holds."""
    _manager, root = _build(job, vtree)  # the nodes live only as long as their manager
    counter = root.wmc(log_mode=False)
    for bit, weight in weights.items():
        counter.set_literal_weight(bit, weight)
    total = counter.propagate()
    return total, [counter.literal_pr(bit) for bit in asked]


def run(job: Job, vtree: str, deliver: Callable[[bytes], object]) -> None:
    """Hand the SDD to `deliver`. It and the vtree are in the library's formats."""
    manager, root = _build(job, vtree)
    with TemporaryDirectory(prefix="plp-") as folder:
        manager.save(path := os.fsencode(os.path.join(folder, "sdd")), root)
        with open(path, "rb") as file:
            saved = file.read()
    deliver(saved)


def _evaluate(manager: Any, job: Job) -> _Sdd:
    bits, operations, systems, result = job
    sdds = [None, manager.true(), *map(manager.literal, range(1, bits + 1))]
    last_use = _last_uses(job)
    solutions: dict[int, list[_Sdd]] = {}
    apply, dead_count = manager.apply, manager.dead_count

    def read(gate: Gate) -> _Sdd:
        return sdds[gate] if gate > 0 else manager.negate(sdds[-gate])

    for gate, (kind, left, right) in enumerate(operations, len(sdds)):
        if gate not in last_use:
            sdds.append(None)
        elif kind == SOLVE:
            if left not in solutions:
                system = [[(read(c), needs) for c, needs in rules] for rules in systems[left]]
                solutions[left] = _least_solution(manager, system)
            sdds.append(solutions[left][right])
        else:
            sdds.append(apply(read(left), read(right), kind))
            for operand in (abs(left), abs(right)):
                if last_use[operand] == gate:
                    sdds[operand] = None
            if dead_count() > _DEAD_NODES_TOLERATED:
                _collect_garbage(manager)
    return read(result)


def _last_uses(job: Job) -> dict[Gate, Gate]:
    """For each gate that the result depends on, the last gate that reads it."""
    bits, operations, systems, result = job
    gate = end = bits + 2 + len(operations)
    last_use = {abs(result): end}
    for system in systems:
        last_use.update((abs(condition), end) for rules in system for condition, _ in rules)
    for kind, left, right in reversed(operations):
        gate -= 1
        if gate in last_use and kind != SOLVE:
            last_use.setdefault(abs(left), gate)
            last_use.setdefault(abs(right), gate)
    return last_use


def _least_solution(
    manager: Any, system: Sequence[Sequence[tuple[_Sdd, tuple[int, ...]]]]
) -> list[_Sdd]:
    """Apply the immediate-consequence operator until nothing changes."""
    values = [manager.false()] * len(system)
    readers: list[set[int]] = [set() for _ in system]
    for head, rules in enumerate(system):
        for _, needs in rules:
            for unknown in needs:
                readers[unknown].add(head)
    queue = deque(range(len(system)))
    queued = set(queue)
    while queue:
        head = queue.popleft()
        queued.remove(head)
        value = values[head]
        for fires, needs in system[head]:
            for unknown in needs:
                fires &= values[unknown]
            value |= fires
        if value.id != values[head].id:
            values[head] = value
            queue.extend(sorted(readers[head] - queued))
            queued |= readers[head]
        _collect_garbage(manager)
    return values


def _collect_garbage(manager: Any) -> None:
    if manager.dead_count() > max(_DEAD_NODES_TOLERATED, manager.live_count()):
        manager.garbage_collect()


def _serve(stack_bytes: int) -> None:
    """Do the job on standard input in a thread with a large stack."""
    import pickle
    import signal
    import threading

    job, vtree = pickle.load(sys.stdin.buffer)

    def deliver(sdd: bytes) -> None:
        sys.stdout.buffer.write(sdd)
        sys.stdout.flush()
        os._exit(0)  # far quicker than letting the library free its nodes

    def work() -> None:
        try:
            run(job, vtree, deliver)
        finally:
            os._exit(1)

    # The parent holds standard input open. Reading sees it die only between two library calls, so
    # where possible the kernel sends a signal that kills at once.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if sys.platform == "linux":
        import fcntl

        fcntl.fcntl(0, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(0, fcntl.F_SETFL, os.O_ASYNC)
    threading.stack_size(stack_bytes)
    threading.Thread(target=work).start()
    sys.stdin.buffer.read()
    os._exit(1)


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
