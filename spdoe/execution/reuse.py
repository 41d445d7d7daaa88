"""Discard stored fits that would no longer come out the same.

A key covers what spdoe can see of a classifier, but not the libraries under it, nor a file or a
service that it reads. So each batch of a classifier's stored fits is checked before it is used: its
libraries must have the same versions, and one of its fits must give the same result again.
"""

import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from spdoe.errors import InputError, SpdoeError, SpdoeWarning
from spdoe.execution.jobs import Job
from spdoe.execution.store import PATIENCE, Batch, Record, Store, unpack_arrays
from spdoe.usercode.libraries import installed

#: If this environment variable is set, stored fits are reused without either check.
TRUST = "SPDOE_TRUST_STORE"
#: Numbers that agree this closely are equal. Another processor may round them differently.
_RELATIVE, _ABSOLUTE = 1e-6, 1e-8
#: Before more work than this is discarded, a second fit shows whether the classifier is random.
_COSTLY_SECONDS = 60
#: Stands for a classifier's failed fits among the things to check.
_FAILURES = "\tfailures"


class Sample(NamedTuple):
    """A stored fit to make again."""

    job: Job
    replicate: int
    batch: Batch


def discard_outdated(
    jobs: Sequence[Job],
    replicates: int,
    store: Store,
    make: Callable[[Sequence[Sample], bool], Sequence[Record]],
) -> None:
    """Check the stored fits of these jobs.

    ``make`` makes some of them again, and does so in a new process if its second argument is true.
    """
    store.uses(installed({name for job in jobs if job.origin for name in job.origin.libraries}))
    if os.environ.get(TRUST) == "1":
        return
    reasons, samples, mended = dict[str, str](), list[Sample](), set[Batch]()
    outdated = store.outdated()
    for job, replicate, batch, failure in _stored(jobs, replicates, store):
        assert job.origin is not None
        parts = {_FAILURES} if failure is not None else {"", *job.origin.code}
        if batch in outdated or parts <= (checked := store.checked.setdefault(batch, set())):
            continue
        if not checked and (change := changed_library(job, store, batch.environment)):
            outdated.add(batch)
            reasons[job.name] = change
        elif PATIENCE not in (failure or ()):
            checked |= parts
            samples.append(Sample(job, replicate, batch))
    for sample, new in zip(samples, make(samples, False) if samples else (), strict=True):
        job, replicate, batch = sample
        old = store.record(job.cache_key, replicate)
        if old and old.status != "ok":
            mended.update([batch] if new.status == "ok" else [])
        elif new.status != "ok" and PATIENCE in new.measures:
            raise SpdoeError(
                f"The stored results of {job.name} cannot be checked, because a fit now fails: "
                f"{new.message.rstrip('.')}. They are kept. Correct that, or set {TRUST}=1 to use "
                "them as they are."
            )
        elif not _agrees(new, _stored_results(sample, old, store)):
            costly = new.status == "ok" and store.seconds_in(batch.environment) > _COSTLY_SECONDS
            if costly and not _agrees(make([sample], True)[0], _results(new)):
                raise InputError(
                    f"{job.name} gives another result each time, so its stored results cannot be "
                    f"checked. Set {TRUST}=1 to go on from them, or name another folder with --out."
                )
            outdated.add(batch)
            reasons[job.name] = "one of them now gives another result"
    keys = ((job.origin.key, job.cache_key, job.fit_key) for job in jobs if job.origin)
    store.discard(outdated, mended, keys)
    for name, reason in reasons.items():
        message = f"The stored results of {name} are made again, because {reason}."
        warnings.warn(f"{message} {TRUST}=1 turns this check off.", SpdoeWarning, stacklevel=2)


def changed_library(job: Job, store: Store, environment: int) -> str:
    """Say which of a job's libraries had another version in this environment, if any had."""
    then = next((found.versions for found in store.environments([environment])), {})
    for name, now in installed(job.origin.libraries if job.origin else ()).items():
        if then.get(name) != now:
            return f"{name} is now {now} and was {then.get(name, 'not recorded')}"
    return ""


def _stored(
    jobs: Sequence[Job], replicates: int, store: Store
) -> Iterator[tuple[Job, int, Batch, dict[str, Any] | None]]:
    """Yield a fit of each earlier batch of each job, with its measures if it failed."""
    for job in jobs:
        if job.origin:
            for replicate, environment, failure in store.earlier(
                job.cache_key, job.fit_key, replicates
            ):
                yield job, replicate, Batch(job.origin.key, environment), failure


def _stored_results(sample: Sample, record: Record | None, store: Store) -> dict[str, Any]:
    results = _results(record) if record else {}
    kept = store.predictions(sample.job.fit_key, sample.replicate)
    if kept and kept.is_whole and kept.environment == sample.batch.environment:
        results["predictions"] = unpack_arrays(kept.arrays)
    return results


def _results(record: Record) -> dict[str, Any]:
    predictions = (
        {"predictions": unpack_arrays(record.predictions[1])} if record.predictions else {}
    )
    return predictions | {"measures": record.measures, "details": record.details}


def _agrees(new: Record, earlier: dict[str, Any]) -> bool:
    return new.status == "ok" and _same(earlier, _results(new))


def _same(old: Any, new: Any) -> bool:
    """Compare the numbers that two results have in common."""
    if isinstance(old, dict) and isinstance(new, dict):
        return all(_same(old[key], new[key]) for key in old.keys() & new.keys())
    if isinstance(old, list | tuple) and isinstance(new, list | tuple):
        return len(old) == len(new) and all(map(_same, old, new))
    old, new = np.asarray(old), np.asarray(new)
    if not {old.dtype.kind, new.dtype.kind} <= set("biuf"):
        return True
    return old.shape == new.shape and np.allclose(old, new, _RELATIVE, _ABSOLUTE, equal_nan=True)
