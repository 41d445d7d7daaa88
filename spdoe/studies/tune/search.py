"""Run a tuning study's search through the store, so that it can go on after an interrupt."""

from dataclasses import replace
from typing import Any

import numpy as np

from spdoe.estimators.distances import forget_distances
from spdoe.evaluation.evaluate import BayesRule
from spdoe.execution.jobs import Job
from spdoe.execution.runner import Progress, Workers, run
from spdoe.execution.store import Store
from spdoe.studies.tune.prepare import Prepared
from spdoe.studies.tune.result import BAYES, TUNED, UNTUNED, best_of, fold_losses
from spdoe.studies.tune.study import TuneStudy


def run_search(
    prepared: Prepared, store: Store, workers: Workers, progress: Progress | None
) -> TuneStudy:
    """The same losses lead to the same points, so a second run retraces the first at no cost."""
    study, search, rows = prepared.study, prepared.search, prepared.rows
    begun = False

    def make(jobs: list[Job], replicates: int, total: int) -> None:
        before = len(search.points) * study.folds

        def report(done: int, here: int) -> None:
            nonlocal begun
            # The first call says how much the store had, so it waits for the end of the retracing.
            begun = begun or done < here or before + done == total
            if progress and begun:
                progress(before + done, total)

        store.describe("tune", study.to_json())
        run(jobs, replicates, store, workers, report)

    try:
        while len(points := search.ask()):
            jobs = [rows.job(prepared.model(point), prepared.scoring) for point in points]
            study = replace(
                study,
                points=(*study.points, *map(tuple, points.tolist())),
                cache_keys=(*study.cache_keys, *(job.cache_key for job in jobs)),
            )
            make(jobs, study.folds, prepared.fits)
            losses = [
                fold_losses(study, store.records(j.cache_key, study.folds)).mean() for j in jobs
            ]
            search.tell(points, np.round(losses, 12))

        best, models = best_of(search.errors), dict[str, Any]({UNTUNED: prepared.untuned})
        if rows.final.rules:
            models[BAYES] = BayesRule()
        if best is not None:
            models[TUNED] = prepared.model(search.points[best])
        final = {name: rows.final_job(model, prepared.scoring) for name, model in models.items()}
        study = replace(study, final={name: job.cache_key for name, job in final.items()})
        distinct = len({job.cache_key for job in final.values()})
        make(list(final.values()), 1, len(search.points) * study.folds + distinct)
    finally:
        forget_distances()
    return study
