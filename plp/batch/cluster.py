"""Workers on a Dask cluster. They need the same version of plp as the client."""

import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from pkgutil import resolve_name
from typing import Any
from uuid import uuid4

from distributed import Client, KilledWorker, WorkerPlugin, get_worker
from distributed.comm import CommClosedError
from distributed.utils import CancelledError

from plp.errors import FileError
from plp.scenarios.chunk import Chunk

_SECONDS_TO_CONNECT = 10


class _Shipment(WorkerPlugin):
    """Dask hands a plugin to every worker once, also to one that joins or restarts later."""

    def __init__(self, job: object) -> None:
        self.pickled = pickle.dumps(job)

    @cached_property
    def job(self) -> Any:
        return pickle.loads(self.pickled)


@contextmanager
def connected(address: str) -> Iterator[Callable[[object], Any]]:
    try:
        client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        hint = "give the address that `dask scheduler` prints, such as tcp://HOST:8786"
        raise FileError(f"cannot reach a Dask scheduler at `{address}`", hint=hint) from error
    try:
        with client:
            _check_versions(client)
            yield partial(_session, client)
    except ModuleNotFoundError as error:
        hint = "install the same packages for its scheduler and its workers as here"
        raise FileError(
            f"the Dask cluster at `{address}` lacks `{error.name}`", hint=hint
        ) from error
    except (CommClosedError, CancelledError, KilledWorker) as error:
        raise FileError(f"the Dask cluster at `{address}` failed: {error}") from error


def _check_versions(client: Client) -> None:
    """Compare versions by a standard function, which a cluster without plp can still receive."""
    ask = resolve_name, "plp:__version__"
    own = resolve_name("plp:__version__")
    if others := {client.run_on_scheduler(*ask), *client.run(*ask).values()} - {own}:
        hint = f"install plp {own} for its scheduler and its workers"
        raise FileError(f"the Dask cluster has plp {min(others)}", hint=hint)


@contextmanager
def _session(client: Client, job: object) -> Iterator[tuple[Callable[[Chunk], Any], int]]:
    name = f"plp-{uuid4().hex}"
    client.register_plugin(_Shipment(job), name=name)
    try:
        threads = max(sum(client.nthreads().values()), 1)
        yield partial(client.submit, _work, name, pure=False), threads
    finally:
        with suppress(OSError, ValueError):  # a worker or the scheduler may be gone
            client.unregister_worker_plugin(name)


def _work(name: str, chunk: Chunk) -> Any:
    return get_worker().plugins[name].job(chunk)
