"""Run `dynamic`, and open its folder."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from spdoe.commands.dynamic.analysis import collect
from spdoe.commands.dynamic.prepare import Prepared, prepare, read_series
from spdoe.commands.dynamic.result import DynamicResult
from spdoe.commands.dynamic.spec import DynamicSpec
from spdoe.commands.dynamic.study import DynamicStudy
from spdoe.errors import InputError
from spdoe.execution import runner
from spdoe.execution.forecast import Portion, forecast
from spdoe.execution.store import Store
from spdoe.inputs.document import Source, read_document
from spdoe.inputs.schema import validate
from spdoe.report.preview import data_lines, time_lines
from spdoe.report.words import count, listed
from spdoe.steps import Session, Steps
from spdoe.studies.setup import Setup


def simulate_series(study: Source, *, seed: int | None = None) -> pd.DataFrame:
    """Return the simulated series that `dynamic` would run on.

    Parameters
    ----------
    study : path or dict
        A study file, or a dict with the same keys. It must have the key ``simulate``.
    seed : int, optional
        Overrides the study's random seed.

    Returns
    -------
    DataFrame
        A row for each time point, with ``sequence``, ``time``, ``state`` and the predictors.
    """
    document = read_document(study).overridden({("seed",): seed})
    series = read_series(spec := validate(document, DynamicSpec), document)
    if spec.simulate is None:
        raise InputError("the study simulates nothing. Add the key simulate.")
    data = series.data
    first_columns = {
        "sequence": np.array(series.sequences or ["1"] * len(data.y), dtype=int),
        "time": np.array(series.times, dtype=int),
        "state": data.labels[data.y],
    }
    return pd.concat(
        [pd.DataFrame(first_columns), pd.DataFrame(data.X, columns=data.names)], axis=1
    )


def run(prepared: Prepared, session: Session) -> DynamicResult:
    study, jobs = prepared
    session.store.describe("dynamic", study.to_json())
    runner.run(jobs, study.scheme.folds, session.store, session.workers, session.progress)
    return DynamicResult(collect(study, session.store))


def dry_run(prepared: Prepared, setup: Setup[DynamicSpec]) -> Iterable[str]:
    study, jobs = prepared
    portions = [
        Portion(entry.label, [job], study.scheme.folds, [[job]])
        for entry, job in zip(study.entries, jobs, strict=True)
    ]
    work = forecast(portions, [setup.out], setup.workers.count)
    size = f"{count(len(study.y), 'row')}, {count(len(study.classes), 'state')}"
    labels = listed((entry.label for entry in study.entries), 20)
    return [
        *data_lines(f"{study.data} ({size})", study.table),
        f"\nFits: {work.fits:,}, for {labels} in {count(study.scheme.folds, 'fold')}.",
        *time_lines(work),
    ]


def load(description: str, store: Store, folder: Path) -> DynamicResult:
    return DynamicResult(collect(DynamicStudy.from_json(description), store))


STEPS = Steps(prepare, run, load, dry_run)
