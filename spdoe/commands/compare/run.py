"""Run `compare`, and open its folder."""

from collections.abc import Iterator

import numpy as np

from spdoe.commands.compare.prepare import Prepared, prepare
from spdoe.commands.compare.spec import CompareSpec
from spdoe.comparison.analysis import collect
from spdoe.comparison.fit import Tested, pooled, sample_of
from spdoe.comparison.result import CompareResult, load
from spdoe.comparison.study import Candidate, CompareStudy
from spdoe.evaluation.measures.measure import Predictions
from spdoe.execution import runner
from spdoe.execution.forecast import Portion, forecast
from spdoe.execution.jobs import Job
from spdoe.execution.store import Record, Store
from spdoe.report.measures import choice_lines
from spdoe.report.preview import data_lines, time_lines
from spdoe.report.words import listed
from spdoe.simulate.streams import Streams
from spdoe.steps import Session, Steps
from spdoe.studies.setup import Setup
from spdoe.studies.table_study import study_of


def run(prepared: Prepared, session: Session) -> CompareResult:
    """Make the fits, and then assess their memberships."""
    study, store, workers, progress = (
        prepared.study,
        session.store,
        session.workers,
        session.progress,
    )
    store.describe(study.kind, study.to_json())
    for count, jobs in prepared.work.stages.items():
        runner.check_stored(list(jobs.values()), count, store, workers)
    for candidate in study.candidates:
        assert candidate.fits is not None
        for cache_key, _, folds in _assessed_folds(study, candidate):
            store.forget_if_older(cache_key, candidate.fits.cache_key, folds)
    counts, total = prepared.counts, prepared.fits

    def done() -> int:
        return sum(
            r <= count for cache_key, count in counts.items() for r in store.finished(cache_key)
        )

    def stage(jobs: list[Job], count: int) -> None:
        elsewhere = done() - sum(r <= count for job in jobs for r in store.finished(job.cache_key))
        runner.run(
            jobs, count, store, workers, progress and (lambda n, _: progress(elsewhere + n, total))
        )

    # The first stage holds the fits that the ranking needs. They are assessed straight away, so
    # that the ranking is ready before the other stages run.
    for n, (count, jobs) in enumerate(prepared.work.stages.items()):
        stage(list(jobs.values()), count)
        if n == 0:
            stage(list({job.cache_key: job for job in _assessments(prepared, store)}.values()), 1)
    return CompareResult(collect(study, store))


def _portions(prepared: Prepared) -> Iterator[Portion]:
    """Yield the groups of fits that a dry run times. For a curve it times the middle point only."""
    jobs = {key: job for stage in prepared.work.stages.values() for key, job in stage.items()}
    for candidate in prepared.study.candidates:
        single = filter(None, [candidate.fits, *candidate.estimates.values(), candidate.nested])
        curves = ([fits for _, fits in curve.points] for curve in candidate.curves)
        for alike in (*([fits] for fits in single), *curves):
            group_jobs = [jobs[fits.cache_key] for fits in alike]
            yield Portion(
                candidate.label, group_jobs, alike[0].count, [[group_jobs[len(group_jobs) // 2]]]
            )


def _assessed_folds(study: CompareStudy, candidate: Candidate) -> Iterator[tuple[str, int, range]]:
    """Yield each assessment's cache key, its repeat, and the replicates that it is made from."""
    for repeat, cache_key in enumerate(candidate.assessments):
        yield cache_key, repeat, range(repeat * study.folds + 1, (repeat + 1) * study.folds + 1)
    if candidate.pooled and study.splits:
        yield candidate.pooled, 0, range(1, study.splits.count + 1)


def _assessments(prepared: Prepared, store: Store) -> Iterator[Job]:
    study, data = prepared.study, prepared.table.data
    clusters = prepared.table.clusters
    for candidate in study.candidates:
        assert candidate.fits is not None
        records = list(store.records(candidate.fits.cache_key, candidate.fits.count))
        for cache_key, repeat, folds in _assessed_folds(study, candidate):
            fold_records = records[folds.start - 1 : folds.stop - 1]
            if failure := next((record for record in fold_records if record.details is None), None):
                if not store.finished(cache_key):
                    store.add(Record(cache_key, 1, "failed", failure.message, failure.measures))
                continue
            joined, streams = pooled(fold_records), Streams(study.seed, repeat + 1)
            rows, groups = joined["rows"], None if clusters is None else clusters[joined["rows"]]
            sample = sample_of(len(rows), len(study.predictors), streams)
            predictions = Predictions(
                joined["memberships"],
                data.y[rows],
                joined["assigned"],
                data.labels,
                candidate.output,
                joined.get("scores"),
            )
            yield Tested(
                rows, rows, predictions, prepared.scoring,
                groups if groups is not None and np.ptp(groups) else None,
                sample, data.X[rows[sample]][:, data.numeric],
                joined["fold"] if study.resampling == "kfold" else None, streams,
            ).job(cache_key)  # fmt: skip


def dry_run(prepared: Prepared, setup: Setup[CompareSpec]) -> list[str]:
    study, work = (
        prepared.study,
        forecast(list(_portions(prepared)), [setup.out], setup.workers.count),
    )
    return [
        *data_lines(study.data, study.table),
        *choice_lines(study.judging, study.candidates[0].classes),
        f"\nFits: {work.fits:,}, for {listed((c.label for c in study.candidates), 20)}.",
        *time_lines(work),
    ]


STEPS = Steps(prepare, run, load, dry_run, study_of)
