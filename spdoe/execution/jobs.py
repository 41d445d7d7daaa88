"""A unit of work, and one attempt at it."""

import hashlib
import json
import warnings
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache
from time import perf_counter
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from spdoe.errors import SpdoeError
from spdoe.execution.store import PATIENCE, Kept, Record, pack_arrays, unpack_arrays
from spdoe.usercode.libraries import BASIC, libraries_behind

Arrays = dict[str, np.ndarray]
#: A fit's measures, and any bulkier output.
Output = tuple[dict[str, Any], dict[str, Any] | None]


#: By the key of a classifier, the libraries that it runs on.
_libraries: dict[str, tuple[str, ...]] = {}


@dataclass(frozen=True)
class Origin:
    """What makes a job's results. Its stored fits are checked before they are reused."""

    #: A digest of the classifier.
    key: str
    libraries: tuple[str, ...] = BASIC
    #: The names of any faults and remedies under which the user's code needs a check of its own.
    code: tuple[str, ...] = ()

    @classmethod
    def of(cls, classifier: Any, identity: object, code: Iterable[str] = ()) -> "Origin":
        if (key := cache_key_of(identity)) not in _libraries:
            _libraries[key] = libraries_behind(classifier)
        return cls(key, _libraries[key], tuple(code))


@dataclass(frozen=True)
class Job:
    """The fits of one cache key: a pure function of the replicate, which counts from 1."""

    cache_key: str
    #: Makes one fit and returns an `Output`. If the job has a ``fit_key``, it also returns any new
    #: predictions, and accepts stored predictions as a second argument.
    work: Callable[..., tuple[Any, ...]]
    #: Loads the code that a study file names, if the job uses any. Such a job never runs in the
    #: parent process.
    load: Callable[[], object] | None = None
    #: Jobs of one family share work when one process makes them in turn.
    family: str | None = None
    #: The key under which the store keeps its predictions, which other jobs may share.
    fit_key: str | None = None
    #: The name of the job's fits in messages.
    name: str = "a classifier"
    origin: Origin | None = None


def cache_key_of(identity: object) -> str:
    """Digest what a fit depends on, given as plain data."""
    return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:32]


def attempt(job: Job, replicate: int, kept: Kept | None = None) -> Record:
    """Make one fit, or score its ``kept`` predictions. An exception gives a failed record."""
    start = perf_counter()
    with on_one_thread(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        kept = kept if kept and kept.is_whole else None
        try:
            stored = () if kept is None else (unpack_arrays(kept.arrays),)
            measures, details, *new = job.work(replicate, *stored)
        except (Exception, SystemExit) as error:
            # These errors come from the machine and may be temporary, so the next run tries again.
            transient = isinstance(error, MemoryError | ImportError | OSError)
            measures = {PATIENCE: 0} if transient else {}
            seconds = perf_counter() - start
            return Record(
                job.cache_key, replicate, "failed", in_words(error), measures, None, seconds
            )
    notes = (w.message for w in caught if issubclass(w.category, UserWarning | RuntimeWarning))
    message = (kept and kept.message) or next(map(in_words, notes), "")
    predictions = (job.fit_key, pack_arrays(new[0])) if job.fit_key and any(new) else None
    return Record(
        job.cache_key, replicate, "ok", message, measures, details, perf_counter() - start,
        kept.environment if kept else 0, predictions,
    )  # fmt: skip


def in_words(error: BaseException | str) -> str:
    text = " ".join(str(error).split())[:500]
    return text if isinstance(error, SpdoeError) else f"{type(error).__name__}: {text}".rstrip(": ")


def on_one_thread() -> AbstractContextManager[Any]:
    """Limit numerical libraries to one thread.

    Floating-point sums depend on how threads divide them, and results must not depend on the number
    of jobs.
    """
    return _thread_pools().limit(limits=1)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
