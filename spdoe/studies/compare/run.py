"""Make a comparison's fits, and then assess their memberships."""

from collections.abc import Iterator

import numpy as np

from spdoe.execution.jobs import Job
from spdoe.execution.runner import Progress, Workers, run
from spdoe.execution.store import Record, Store
from spdoe.simulate.streams import Streams
from spdoe.studies.compare.assessment import Tested, sample_of
from spdoe.studies.compare.prepare import Prepared


def run_comparison(
    prepared: Prepared, store: Store, workers: Workers, progress: Progress | None
) -> None:
    study = prepared.study
    store.describe(study.kind, study.to_json())
    store.forget_failures(workers.time_limit)
    counts = dict.fromkeys((r for entrant in study.entrants for r in entrant.assessments), 1)
    for count, jobs in prepared.work.stages.items():
        counts |= dict.fromkeys(jobs, count)
    total = sum(counts.values())

    def done() -> int:
        return sum(r <= count for recipe, count in counts.items() for r in store.finished(recipe))

    def stage(jobs: list[Job], count: int) -> None:
        elsewhere = done() - sum(r <= count for job in jobs for r in store.finished(job.recipe))
        run(jobs, count, store, workers, progress and (lambda n, _: progress(elsewhere + n, total)))

    # The fits that the ranking rests on are the first stage, and it is ready before the others.
    for n, (count, jobs) in enumerate(prepared.work.stages.items()):
        stage(list(jobs.values()), count)
        if n == 0:
            stage(list({job.recipe: job for job in _assessments(prepared, store)}.values()), 1)


def _assessments(prepared: Prepared, store: Store) -> Iterator[Job]:
    study, data = prepared.study, prepared.rows.data
    for entrant in study.entrants:
        if all(map(store.finished, entrant.assessments)):
            continue
        assert entrant.fits is not None
        records = list(store.records(entrant.fits.recipe, entrant.fits.count))
        for repeat, recipe in enumerate(entrant.assessments):
            own = records[repeat * study.folds : (repeat + 1) * study.folds]
            if store.finished(recipe):
                continue
            if failure := next((record for record in own if record.details is None), None):
                store.add(Record(recipe, 1, "failed", failure.message, failure.measures))
                continue
            found, streams = pooled(own), Streams(study.seed, repeat + 1)
            rows = found["rows"]
            sample = sample_of(len(rows), len(study.predictors), streams)
            yield Tested(
                rows, found["memberships"], data.y[rows], found["assigned"],
                None if data.groups is None else data.groups[rows],
                sample, data.X[rows[sample]][:, data.numeric],
                found["fold"] if study.resampling == "kfold" else None, streams,
            ).job(recipe)  # fmt: skip


def pooled(records: list[Record]) -> dict[str, np.ndarray]:
    """Join the folds' arrays in the order of the table's rows, and add each row's fold."""
    each = [record.details or {} for record in records]
    joined = {name: np.concatenate([found[name] for found in each]) for name in each[0]}
    joined["fold"] = np.repeat(np.arange(len(each)), [len(found["rows"]) for found in each])
    order = joined["rows"].argsort()
    return {name: values[order] for name, values in joined.items()}
