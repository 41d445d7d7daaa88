"""The fits behind learning curves, feature curves and regularisation paths."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

from spdoe.commands.compare.fit import fit_key
from spdoe.commands.compare.schemes import Scheme
from spdoe.errors import FitError
from spdoe.evaluation.evaluate import Evaluation, Trial
from spdoe.evaluation.models.inputs import Encoded
from spdoe.evaluation.models.model import Model
from spdoe.evaluation.scoring import Decision, Scoring
from spdoe.evaluation.split import Split
from spdoe.evaluation.splitting import Positions
from spdoe.execution.jobs import Job, Output
from spdoe.simulate.splits import ranks_within
from spdoe.simulate.streams import Streams

_POINTS = 7
#: The apparent error is computed on at most this many training rows.
_MOST_APPARENT_ROWS = 2000
#: A test row's distance is its mean distance to its `_NEIGHBOURS` nearest training rows. They are
#: sought in a random sample of at most `_MOST_SEARCHED_ROWS` training rows.
_NEIGHBOURS, _MOST_SEARCHED_ROWS = 5, 20_000

_DECADES = [0.001, 0.01, 0.1, 1.0, 10.0, 100.0, 1000.0]
_SHARES, _COUNTS = [0.0, 0.01, 0.03, 0.1, 0.3, 0.6, 1.0], [1, 2, 3, 5, 8, 13, 21]
#: The default regularisation path varies the first of these parameters that the classifier has.
_PATHS: dict[str, list[float]] = {
    "C": _DECADES,
    "alpha": _DECADES,
    "shrinkage": _SHARES,
    "reg_param": _SHARES,
    "bandwidth": [0.1, 0.2, 0.4, 0.8, 1.6, 3.2],
    "hidden": [1, 2, 3, 4, 6, 8],
    **dict.fromkeys(("k", "n_neighbors", "min_leaf", "min_samples_leaf"), _COUNTS),  # type: ignore[arg-type]
}


def usual_path(model: Model) -> tuple[str, list[float]] | None:
    deprecated = model.deprecated_parameters()
    names = [name for name in model.parameter_names() if name not in deprecated]
    for wanted, values in _PATHS.items():
        for name in (name for name in names if name.rpartition("__")[2] == wanted):
            return name, values
    return None


def steps(least: int, most: int) -> list[int]:
    return sorted(set(np.geomspace(min(least, most), most, _POINTS).round().astype(int).tolist()))


@dataclass(frozen=True)
class _WithTrainingRows:
    """A scheme's splits, with at most ``size`` training rows each.

    Some of the training rows are appended to the test rows, to measure the apparent error.
    """

    scheme: Scheme
    size: int | None

    def positions(self, replicate: int) -> Positions:
        (train, test), y = self.scheme.source.positions(replicate), self.scheme.source.data.y
        # Order the rows so that every prefix keeps the class proportions, and so that the first few
        # rows already include every class.
        keys = Streams(self.scheme.seed, replicate)("curve").random(len(train))
        ranks = ranks_within(y[train], keys) / np.bincount(y[train])[y[train]]
        mixed = train[np.lexsort((keys, ranks))][: self.size]
        return np.sort(mixed), np.r_[test, mixed[:_MOST_APPARENT_ROWS]]


def point_job(
    scheme: Scheme, model: Model, curve: Any, size: int | None, decision: Decision
) -> Job:
    """Return the job that makes the fits for one point of a curve.

    ``size`` is the number of training rows, columns or components. It is None on a regularisation
    path, where the model's parameters define the point.
    """
    key = fit_key(scheme, rule=model.identity, curve=curve, at=size)
    if curve in ("features", "components"):
        if not isinstance(model.inputs, Encoded):
            return Job(key, _needs_all_columns)
        model = replace(model, inputs=Encoded(curve, size or 1))
    source = scheme.source.split_by(
        _WithTrainingRows(scheme, size if curve == "learning" else None)
    )
    trial = Trial(scheme.seed, source, model, Scoring(decision=decision))
    return trial.job(key, _count_errors, keep=True)


def _needs_all_columns(replicate: int) -> Output:
    raise FitError("A classifier of the raw table or of bag distances needs all its columns.")


def _count_errors(evaluation: Evaluation) -> Output:
    wrong, facts = evaluation.predictions.assigned != evaluation.predictions.truth, evaluation.facts
    tested, learnt = np.split(wrong, [-min(facts["train_rows"], _MOST_APPARENT_ROWS)])
    errors = {"wrong": int(tested.sum()), "rows": len(tested), "apparent": float(learnt.mean())}
    return errors | {"chosen": facts["chose"].get("columns", [])}, None


def distance_job(scheme: Scheme) -> Job:
    """Return the job that finds each test row's standardised distance from the training rows."""
    return Job(fit_key(scheme, curve="distance"), partial(_distances, scheme))


def _distances(scheme: Scheme, replicate: int) -> Output:
    (train, test), streams = scheme.source.positions(replicate), Streams(scheme.seed, replicate)
    train = streams("distance").permutation(train)[:_MOST_SEARCHED_ROWS]
    data = scheme.source.data
    sides = data.X[train], data.y[train], data.X[test], data.y[test]
    inputs = Encoded()(Split(*sides, data.names, data.categories))
    known, new = map(StandardScaler().fit(inputs.train).transform, (inputs.train, inputs.test))
    nearest = NearestNeighbors(n_neighbors=min(_NEIGHBOURS, len(known)), algorithm="brute")
    return {}, {"rows": test, "distance": nearest.fit(known).kneighbors(new)[0].mean(axis=1)}
