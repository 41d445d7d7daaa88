"""Run `tune`, forecast how long it will take, and open its folder."""

import itertools
from copy import deepcopy
from dataclasses import dataclass, replace
from math import ceil
from pathlib import Path
from statistics import fmean
from time import perf_counter
from typing import Any

import numpy as np

from spdoe.commands.tune.analysis import BAYES, TUNED, UNTUNED, best_of, collect, mean_loss
from spdoe.commands.tune.prepare import Prepared, prepare
from spdoe.commands.tune.report.findings import searched, stages_sentence
from spdoe.commands.tune.result import TuneResult
from spdoe.commands.tune.spec import TuneSpec
from spdoe.commands.tune.study import TuneStudy
from spdoe.estimators.machine import forget_distances
from spdoe.estimators.search.racing import stages_of
from spdoe.evaluation.evaluate import BayesRule
from spdoe.execution import forecast, runner
from spdoe.execution.forecast import Forecast
from spdoe.execution.jobs import Job
from spdoe.execution.pace import LONG, duration
from spdoe.execution.runner import Workers, trial
from spdoe.execution.store import FILE_NAME, Store, open_store
from spdoe.report.measures import choice_lines
from spdoe.report.preview import data_lines, time_lines
from spdoe.report.tables import aligned
from spdoe.report.words import count
from spdoe.steps import Session, Steps
from spdoe.studies.setup import Setup

#: From this many training rows in a fold, racing saves time, and a search is timed before it
#: starts.
LARGE = 10_000
#: The time allowed for that advance timing, in seconds.
_TIMING_SECONDS = 6.0
_FIRST_ROWS, _POINTS = 500, 3
#: Bounds on the exponent in the power law of fitting time against the number of rows.
_EXPONENT_BOUNDS = 0.5, 2.2


def run(prepared: Prepared, session: Session) -> TuneResult:
    """Run the search and then the final fits.

    The same losses lead to the same points, so a second run replays the first from the store
    without fitting anything again.
    """
    study, search, rows = prepared.study, prepared.search, prepared.rows
    store, workers, progress = session.store, session.workers, session.progress
    warn_if_long(prepared, store, workers)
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
        runner.run(jobs, replicates, store, workers, report)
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

        best = best_of(search.errors[study.early :])
        models: dict[str, Any] = {UNTUNED: prepared.untuned}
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
    return TuneResult(collect(study, store))


def dry_run(prepared: Prepared, setup: Setup[TuneSpec]) -> list[str]:
    assert setup.out is not None
    study, (work, advice) = prepared.study, forecast_of(prepared, setup.out, setup.workers.count)
    rows = [(parameter.name, searched(parameter)) for parameter in study.parameters]
    return [
        *data_lines(study.data, study.table),
        *choice_lines(study.judging, list(study.shares)),
        f"\nThe classifier is {study.classifier}.",
        *aligned([("parameter", "searched"), *rows], len(rows)),
        stages_sentence(study)
        or f"The {study.strategy} search runs {count(study.budget, 'point')} in {study.folds} "
        f"folds of {study.search_rows:,} rows.",
        f"\nFits: {work.fits:,}.",
        *time_lines(work),
        *filter(None, [advice]),
    ]


def load(description: str, store: Store, folder: Path) -> TuneResult:
    return TuneResult(collect(TuneStudy.from_json(description), store))


STEPS = Steps(prepare, run, load, dry_run)


@dataclass(frozen=True)
class Timing:
    """A power law for one fit's time: ``seconds`` at ``rows`` rows, with exponent ``power``."""

    rows: int
    seconds: float
    power: float

    @classmethod
    def through(cls, seconds: dict[int, float]) -> "Timing":
        """Fit the exponent to times keyed by row count, and anchor the law at the most rows."""
        rows, times = np.log(list(seconds.items())).T
        power = np.polyfit(rows, times, 1)[0] if len(seconds) > 1 else 1
        return cls(max(seconds), seconds[max(seconds)], float(np.clip(power, *_EXPONENT_BOUNDS)))

    def of(self, fits: int, rows: float, at_once: int, workers: int) -> float:
        """Return the seconds for ``fits`` fits to ``rows`` rows, run ``at_once`` at a time."""
        turns = fits / at_once * ceil(at_once / workers)
        return turns * self.seconds * (rows / self.rows) ** self.power


def time_fits(
    prepared: Prepared, workers: Workers, patience: float, most: float = 1.0
) -> tuple[Timing | None, str]:
    """Time a few points of the plan on samples of rows that double in size.

    Stop at the share ``most`` of the rows, or when ``patience`` seconds would be exceeded. Return
    the timing and, if every fit to the first sample failed, the message of one of them.
    """
    fold, whole = int(np.argmax(sizes := prepared.rows.fold_rows)), max(sizes)
    plan = prepared.search.plan
    models = [prepared.model(p) for p in plan[np.linspace(0, len(plan) - 1, _POINTS).astype(int)]]
    measured: dict[int, float] = {}
    timing, end = None, perf_counter() + patience
    for doublings in itertools.count():
        share, start = min(_FIRST_ROWS * 2**doublings / whole, most), perf_counter()
        part = prepared.rows.part(fold, share, share)
        jobs = {job.cache_key: job for job in (part.job(m, prepared.scoring) for m in models)}
        # The first sample is fitted twice, since a first fit may spend most of its time on imports.
        records = trial(list(jobs.values()), 1 if timing else 2, workers, end - start).values()
        seconds = [record.seconds for record in records if record.status == "ok"]
        if len(records) < len(jobs) or not seconds:
            return timing, next((r.message for r in records if not (timing or seconds)), "")
        measured[part.fold_rows[0]] = fmean(seconds)
        timing = Timing.through(dict(list(measured.items())[-3:]))
        if share == most or perf_counter() + sum(seconds) * 2**timing.power / workers.count > end:
            break
    return timing, ""


def seconds_of(prepared: Prepared, timing: Timing, workers: int, *, racing: bool) -> float:
    """Return the estimated seconds of the whole study, run with or without ``racing``."""
    study, search, sizes = prepared.study, prepared.search, prepared.rows.fold_rows
    seconds, budget = timing.of(2, study.search_rows, 2, workers), search.budget
    if not racing:
        at_once = search.batch * study.folds
        return seconds + timing.of(budget * study.folds, fmean(sizes), at_once, workers)
    budget = study.heats[0].points if study.heats else budget
    *heats, final = stages_of(budget, len(study.parameters), sizes)
    for heat in heats:
        rows = heat.share * sizes[heat.fold or 0]
        seconds += timing.of(heat.points, rows, max(search.batch, 2), workers)
    fits = final.points * study.folds
    return seconds + timing.of(fits, fmean(sizes), fits, workers)


def racing_advice(prepared: Prepared, timing: Timing, workers: int) -> str:
    if prepared.study.strategy != "sequential" or 2 * max(prepared.rows.fold_rows) < LARGE:
        return ""
    time = duration(seconds_of(prepared, timing, workers, racing=True))
    return f"With `strategy: racing` it would take about {time}."


def warn_if_long(prepared: Prepared, store: Store, workers: Workers) -> None:
    """Warn if a new search on a large table will take long.

    It is timed in advance on samples of the rows, since even its first full fit may take minutes.
    """
    first = prepared.rows_of(0).job(prepared.model(prepared.search.plan[0]), prepared.scoring)
    if workers.cluster or max(prepared.rows.fold_rows) < LARGE or store.finished(first.cache_key):
        return
    if timing := time_fits(prepared, workers, _TIMING_SECONDS, 1 / 4)[0]:
        seconds = seconds_of(prepared, timing, workers.count, racing=bool(prepared.heats))
        if seconds > LONG:
            advice = racing_advice(prepared, timing, workers.count)
            workers.pace.warn(f"roughly {duration(seconds)}", "trial fits to fewer rows", advice)


def forecast_of(prepared: Prepared, folder: Path, workers: int) -> tuple[Forecast, str]:
    """Return the forecast of a dry run, with any advice on saving time."""
    stored, label = _stored(prepared, folder), "the classifier"
    if stored == prepared.fits:
        return Forecast(stored, stored, workers, {}, [], {}), ""
    with Workers(2).connected() as trial_workers:
        timing, failure = time_fits(prepared, trial_workers, forecast.TRIAL_SECONDS)
    if timing is None:
        lacking = ([], {label: failure}) if failure else ([label], {})
        return Forecast(prepared.fits, stored, workers, {}, *lacking), ""
    seconds = seconds_of(prepared, timing, workers, racing=bool(prepared.heats))
    # A race makes its slowest fits last, so the fits already stored save little time.
    seconds *= 1 if prepared.heats else 1 - stored / prepared.fits
    ahead = Forecast(prepared.fits, stored, workers, {label: seconds}, [], {})
    advice = racing_advice(prepared, timing, workers)
    if 2 * timing.rows < max(prepared.rows.fold_rows):
        advice += (
            f" The trial fits had at most {timing.rows:,} rows, so the time may be off by half."
        )
    return ahead, advice.strip()


def _stored(prepared: Prepared, folder: Path) -> int:
    """Replay the search as far as the fits in the output folder allow, and count those fits."""
    if not (folder / FILE_NAME).is_file():
        return 0
    search, stored = deepcopy(prepared.search), 0
    with open_store(folder, write=False) as store:
        while len(points := search.ask()):
            rows = prepared.rows_of(len(search.points))
            jobs = (rows.job(prepared.model(point), prepared.scoring) for point in points)
            by_point = [list(store.records(job.cache_key, rows.folds)) for job in jobs]
            stored += sum(map(len, by_point))
            if any(len(records) < rows.folds for records in by_point):
                return stored
            search.tell(points, [mean_loss(prepared.study, records) for records in by_point])
    return prepared.fits
