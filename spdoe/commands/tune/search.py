"""Run a tuning study's search through the store, so that it can go on after an interrupt."""

from dataclasses import replace
from typing import Any

from spdoe.commands.tune.analysis import BAYES, TUNED, UNTUNED, best_of, mean_loss
from spdoe.commands.tune.prepare import Prepared
from spdoe.commands.tune.study import TuneStudy
from spdoe.estimators.machine import forget_distances
from spdoe.evaluation.evaluate import BayesRule
from spdoe.execution.jobs import Job
from spdoe.execution.pace import Progress
from spdoe.execution.runner import Workers, run
from spdoe.execution.store import Store


def run_search(
    prepared: Prepared, store: Store, workers: Workers, progress: Progress | None
) -> TuneStudy:
    """Run the search and then the final fits, and return the study with their cache keys.

    The same losses lead to the same points, so a second run replays the first from the store
    without fitting anything again.
    """
    study, search, rows = prepared.study, prepared.search, prepared.rows
    begun, before = False, 0

    def make(jobs: list[Job], replicates: int, total: int) -> None:
        nonlocal before

        def report(done: int, here: int) -> None:
            nonlocal begun
            # The first call of `progress` tells how many fits the store already had, so it is put
            # off until the replay of the stored fits has ended.
            begun = begun or done < here or before + done == total
            if progress and begun:
                progress(before + done, total)

        store.describe("tune", study.to_json())
        run(jobs, replicates, store, workers, report)
        before += len(jobs) * replicates

    try:
        while len(points := search.ask()):
            stage_rows = prepared.rows_of(len(search.points))
            jobs = [stage_rows.job(prepared.model(point), prepared.scoring) for point in points]
            study = replace(
                study,
                points=(*study.points, *map(tuple, points.tolist())),
                cache_keys=(*study.cache_keys, *(job.cache_key for job in jobs)),
            )
            make(jobs, stage_rows.folds, prepared.fits)
            by_point = (store.records(job.cache_key, stage_rows.folds) for job in jobs)
            search.tell(points, [mean_loss(study, records) for records in by_point])

        best, models = (
            best_of(search.errors[study.early :]),
            dict[str, Any]({UNTUNED: prepared.untuned}),
        )
        if rows.final.rules:
            models[BAYES] = BayesRule()
        if best is not None:
            models[TUNED] = prepared.model(search.points[study.early + best])
        final = {name: rows.final_job(model, prepared.scoring) for name, model in models.items()}
        study = replace(study, final={name: job.cache_key for name, job in final.items()})
        distinct = len({job.cache_key for job in final.values()})
        make(list(final.values()), 1, before + distinct)
    finally:
        forget_distances()
    return study
