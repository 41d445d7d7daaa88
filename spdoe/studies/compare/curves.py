"""The fits behind learning curves, feature curves and regularisation paths."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from sklearn.decomposition import PCA
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

from spdoe.errors import FitError
from spdoe.estimators.encoding import Encoder
from spdoe.estimators.selection import forward_order
from spdoe.execution.jobs import Job, Output
from spdoe.simulate.splits import ranks_within
from spdoe.simulate.streams import Streams
from spdoe.studies.compare.fit import Fitting, job
from spdoe.studies.compare.rows import Scheme
from spdoe.studies.fitting import classifier_inputs
from spdoe.studies.model import Model

_POINTS = 7
#: The apparent error is of at most so many training rows.
_MOST_APPARENT = 2000
#: A row's distance is the mean of those to so many nearest training rows, of at most so many.
_NEIGHBOURS, _MOST_KNOWN = 5, 20_000

_DECADES = [0.001, 0.01, 0.1, 1.0, 10.0, 100.0, 1000.0]
_SHARES, _COUNTS = [0.0, 0.01, 0.03, 0.1, 0.3, 0.6, 1.0], [1, 2, 3, 5, 8, 13, 21]
#: The first of these that a classifier has is its path.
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
    names = model.parameter_names()
    for wanted, values in _PATHS.items():
        for name in (name for name in names if name.rpartition("__")[2] == wanted):
            return name, values
    return None


def steps(least: int, most: int) -> list[int]:
    return sorted(set(np.geomspace(min(least, most), most, _POINTS).round().astype(int).tolist()))


@dataclass(frozen=True)
class Point:
    """One point of one classifier's curve."""

    scheme: Scheme
    model: Model
    curve: str
    #: The number of rows, columns or components; on a path it is among the model's parameters.
    size: int | None = None

    def job(self) -> Job:
        return job(
            self.scheme,
            self._fit,
            self.model,
            rule=self.model.identity,
            curve=self.curve,
            at=self.size,
        )

    def _fit(self, replicate: int) -> Output:
        rows, (train, test) = self.scheme.rows, self.scheme.positions(replicate)
        y, rng = rows.data.y, Streams(rows.seed, replicate)("curve")
        # In this order every start has the classes in their shares, and each of them at once.
        keys = rng.random(len(train))
        ranks = ranks_within(y[train], keys) / np.bincount(y[train])[y[train]]
        mixed = train[np.lexsort((keys, ranks))][: self.size if self.curve == "learning" else None]
        train, shown = np.sort(mixed), np.r_[test, mixed[:_MOST_APPARENT]]
        inputs = classifier_inputs(rows.split(train, shown), rows.data, self.model.raw)
        chosen: list[str] = []
        if self.curve in ("features", "components"):
            if self.model.raw:
                raise FitError("A classifier that takes the raw table needs all its columns.")
            inputs, chosen = self._reduced(inputs, train)
        wrong = (
            Fitting(self.scheme, self.model).classified(inputs, y[train], replicate)[1] != y[shown]
        )
        errors = {"wrong": int(wrong[: len(test)].sum()), "rows": len(test)}
        return errors | {"apparent": float(wrong[len(test) :].mean()), "chosen": chosen}, None

    def _reduced(
        self, inputs: list[np.ndarray], train: np.ndarray
    ) -> tuple[list[np.ndarray], list[str]]:
        """Return fewer columns, and the predictors that they were chosen from, in order."""
        data, size = self.scheme.rows.data, min(self.size or 1, inputs[0].shape[1])
        if self.curve == "components":
            scaled = list(map(StandardScaler().fit(inputs[0]).transform, inputs))
            axes = PCA(min(size, len(train) - 1), random_state=0).fit(scaled[0])
            return list(map(axes.transform, scaled)), []
        order = forward_order(inputs[0], data.y[train], size)
        sources = Encoder(list(data.categories)).fit(data.X[train]).sources()
        return [X[:, np.sort(order)] for X in inputs], [data.names[sources[j]] for j in order]


def distance_job(scheme: Scheme) -> Job:
    """Return each test row's distance from the training rows, in standard deviations."""
    return job(scheme, partial(_distances, scheme), None, curve="distance")


def _distances(scheme: Scheme, replicate: int) -> Output:
    rows, (train, test) = scheme.rows, scheme.positions(replicate)
    train = Streams(rows.seed, replicate)("distance").permutation(train)[:_MOST_KNOWN]
    inputs = classifier_inputs(rows.split(train, test), rows.data, raw=False)
    known, new = map(StandardScaler().fit(inputs[0]).transform, inputs)
    nearest = NearestNeighbors(n_neighbors=min(_NEIGHBOURS, len(known)), algorithm="brute")
    return {}, {"rows": test, "distance": nearest.fit(known).kneighbors(new)[0].mean(axis=1)}
