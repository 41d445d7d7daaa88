"""A unit of work, and one attempt at it."""

import hashlib
import json
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from time import perf_counter
from typing import Any

from threadpoolctl import ThreadpoolController

from spdoe.errors import SpdoeError
from spdoe.execution.store import PATIENCE, Record

#: A fit's measures, and any bulkier output.
Output = tuple[dict[str, Any], dict[str, Any] | None]


@dataclass(frozen=True)
class Job:
    """The fits of one cache key: a pure function of the replicate, which counts from 1."""

    cache_key: str
    work: Callable[[int], Output]
    #: If it runs code that a study file names, this loads it. Such a job never runs in the parent.
    load: Callable[[], object] | None = None
    #: Jobs of one family share work when one process makes them in turn.
    family: str | None = None


def cache_key_of(identity: dict[str, Any]) -> str:
    """Digest what a fit depends on, given as plain data."""
    return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:32]


def attempt(job: Job, replicate: int) -> Record:
    """Make one fit. Whatever it raises becomes the record of a failure."""
    start = perf_counter()
    # One thread, since sums depend on how threads split them and results must not depend on jobs.
    with _thread_pools().limit(limits=1), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            measures, details = job.work(replicate)
        except (Exception, SystemExit) as error:
            # These are faults of the machine, which may be mended by the next run.
            passing = isinstance(error, MemoryError | ImportError | OSError)
            measures = {PATIENCE: 0} if passing else {}
            seconds = perf_counter() - start
            return Record(
                job.cache_key, replicate, "failed", in_words(error), measures, None, seconds
            )
    notes = (w.message for w in caught if issubclass(w.category, UserWarning | RuntimeWarning))
    message = next(map(in_words, notes), "")
    return Record(
        job.cache_key, replicate, "ok", message, measures, details, perf_counter() - start
    )


def in_words(error: BaseException | str) -> str:
    text = " ".join(str(error).split())[:500]
    return text if isinstance(error, SpdoeError) else f"{type(error).__name__}: {text}".rstrip(": ")


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
