"""Make fits on a Dask cluster. Each of its threads drives a worker process, as a local one does."""

import logging
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress
from time import monotonic
from typing import Any

from spdoe.errors import InputError, SpdoeError, SpdoeWarning
from spdoe.execution import worker
from spdoe.execution.jobs import in_words
from spdoe.execution.store import Record, versions
from spdoe.execution.worker import Parcel

_SECONDS_TO_CONNECT = 5


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """Yield a client, once the scheduler has answered and its workers are known to suit."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask. Install it: pip install 'spdoe[dask]'.") from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"):
            client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError, TimeoutError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address:.200} ({error!s:.200}). Start one with `dask "
            "scheduler`, and give its address as in tcp://host:8786."
        ) from None
    try:
        _check_workers(client)
        yield client
    finally:
        with suppress(Exception):
            client.close(timeout=2)


def _check_workers(client: Any) -> None:
    try:
        found = client.run(versions, on_error="return")
    except Exception as error:
        found = {"one of them": error}
    for address, theirs in found.items():
        if not isinstance(theirs, dict) or theirs["spdoe"] != versions()["spdoe"]:
            raise InputError(
                f"The Dask workers need spdoe {versions()['spdoe']}, and {address} lacks it. "
                "Install it there."
            )
        if other := [f"{k} {v}" for k, v in theirs.items() if v != versions()[k]]:
            message = f"The worker {address} has {', '.join(other)}, unlike this process, whose "
            warnings.warn(f"{message}versions the report names.", SpdoeWarning, stacklevel=2)
    if not found:
        message = "The scheduler has no worker yet. The fits wait for one: start `dask worker`."
        warnings.warn(message, SpdoeWarning, stacklevel=2)


def _make(name: str, indexes: Sequence[int], replicate: int) -> list[Record]:
    from distributed import get_worker

    holder: Any = get_worker().plugins[name]
    records: list[Record] = []
    worker.make(holder.parcel, records.append, indexes, replicate)
    return records


@contextmanager
def on_cluster(
    client: Any, parcel: Parcel, deliver: Callable[[Record], None]
) -> Iterator[tuple[Callable[[Sequence[int], int], Future[None]], Callable[[], int]]]:
    """Yield a function that submits fits, and one that counts the threads there are for them."""
    from distributed import KilledWorker, WorkerPlugin

    class Holder(WorkerPlugin):
        def __init__(self) -> None:
            self.parcel = parcel

        def teardown(self, worker: Any) -> None:
            _release(self.parcel)

    def submit(indexes: Sequence[int], replicate: int, into: Any = None) -> Future[None]:
        future = into or Future()

        def settle(task: Any) -> None:
            try:
                for record in task.result():
                    deliver(record)
                future.set_result(None)
            except KilledWorker:  # no fault of the task: a fit cannot crash a Dask worker
                submit(indexes, replicate, future)
            except SpdoeError as error:
                future.set_exception(error)
            except (Exception, CancelledError) as error:
                future.set_exception(_lost(error))

        try:
            task = client.submit(_make, parcel.name, indexes, replicate, pure=False)
            task.add_done_callback(settle)
        except Exception as error:
            future.set_exception(_lost(error))
        return future

    counted = [0.0, 0]

    def threads() -> int:
        if client.status != "running":
            raise _lost(ConnectionError("the connection is closed"))
        if monotonic() > counted[0] + 2:
            with suppress(OSError):
                counted[:] = monotonic(), sum(client.nthreads().values())
        return max(int(counted[1]), 1)

    try:
        client.register_plugin(Holder(), name=parcel.name)
    except Exception as error:
        raise _lost(error) from None
    try:
        yield submit, threads
    finally:
        with suppress(Exception):
            if client.status == "running":
                client.unregister_worker_plugin(parcel.name)


def _release(parcel: Parcel) -> None:
    worker.abandon(parcel)
    worker.dismiss()


def _lost(error: BaseException) -> SpdoeError:
    return SpdoeError(
        f"The cluster failed: {in_words(error)}. The finished fits are kept; run again to go on."
    )
