"""A comparison's resampling schemes, and its fits for the ranking, estimates and curves."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

from spdoe.commands.compare.spec import CompareSpec
from spdoe.comparison.analysis import INNER_FOLDS
from spdoe.errors import FitError, InputError
from spdoe.evaluation.evaluate import BayesRule, Evaluation, Trial
from spdoe.evaluation.learner import Classifier
from spdoe.evaluation.models.fitted import FittedModel
from spdoe.evaluation.models.inputs import Encoded
from spdoe.evaluation.models.model import Model
from spdoe.evaluation.scoring import Scoring, row_estimate
from spdoe.evaluation.sources import Tabular
from spdoe.evaluation.split import Split
from spdoe.evaluation.splitting import (
    Bootstrap,
    KFold,
    LeaveOut,
    Listed,
    Positions,
    RandomHoldout,
    forward_folds,
)
from spdoe.execution.jobs import Job, Output, cache_key_of
from spdoe.simulate.splits import fold_numbers, ranks_within
from spdoe.simulate.streams import Streams

#: Raise this when the splits or what a fit records change, so that stored fits are recomputed.
_VERSION = 1


@dataclass(frozen=True)
class Scheme:
    """One way of resampling a table.

    Its replicates are numbered from 1. In k-fold they run through all folds of the first repeat,
    then those of the second, and so on.
    """

    name: str
    seed: int
    source: Tabular
    #: Everything that determines the splits. It goes into the cache keys of the fits.
    identity: dict[str, Any]
    repeats: int = 1
    folds: int = 1

    @property
    def count(self) -> int:
        return self.repeats * self.folds


def pool_of(table: Tabular) -> np.ndarray:
    """Return the positions of the rows available for resampling: all but those of a test file."""
    return np.arange(len(table.data.y) - table.data.test_rows)


def units_of(table: Tabular) -> np.ndarray:
    """Return the group of each row in `pool_of`, or the row's position if there are no groups."""
    return pool_of(table) if table.data.groups is None else table.data.groups[pool_of(table)]


def schemes(spec: CompareSpec, table: Tabular) -> dict[str, Scheme]:
    """Return every resampling scheme by name. ``spec`` must have its defaults filled in."""
    seed, pool, units, splitting = spec.seed, pool_of(table), units_of(table), table.splitting
    simulated = spec.data.simulate is not None and table.table is None
    stratified, repeats = spec.stratified or simulated, {spec.resampling: spec.repeats or 1}
    strata = table.data.y[pool] if stratified else np.zeros_like(table.data.y[pool])
    groups = None if table.data.groups is None else units

    def scheme(name: str, source: Tabular, repeats: int = 1, folds: int = 1, **more: Any) -> Scheme:
        identity = {"table": table.data.digest, "seed": seed, "stratified": stratified}
        identity |= {"scheme": name, "folds": folds} | more
        return Scheme(name, seed, source, identity, repeats, folds)

    held = table
    if splitting.facts.kind == "random":
        held = table.split_by(RandomHoldout(seed, strata, groups, splitting.share, "holdout"))
    share, folds = 0.0 if simulated else splitting.share, spec.folds or 2
    holdouts = splitting.facts.count or repeats.get("holdout", 1)
    kfold = table.split_by(KFold(seed, strata, groups, folds))
    listed = [
        scheme("apparent", table.only(pool, pool)),
        scheme("holdout", held, holdouts, share=share, **splitting.identity),
        scheme("kfold", kfold, repeats.get("kfold", 3), folds),
        scheme("loo", table.split_by(LeaveOut(units)), int(units.max()) + 1),
        scheme("bootstrap", table.split_by(Bootstrap(seed, units)), spec.bootstraps),
    ]
    return {scheme.name: scheme for scheme in listed}


def fit_key(scheme: Scheme, **identity: Any) -> str:
    return cache_key_of({"version": _VERSION} | scheme.identity | identity)


def memberships_job(scheme: Scheme, rule: Classifier | BayesRule) -> Job:
    """Return the job whose records hold the predictions themselves, for the assessments to read."""
    key = fit_key(scheme, rule=rule.identity, keep=True)
    return Trial(scheme.seed, scheme.source, rule).job(key, _memberships, keep=False)


def errors_job(scheme: Scheme, model: Classifier, scoring: Scoring) -> Job:
    key = fit_key(scheme, rule=model.identity, keep=False)
    trial = Trial(scheme.seed, scheme.source, model, scoring.only())
    return trial.job(key, partial(_count_errors, scheme.name), keep=True)


def _memberships(evaluation: Evaluation) -> Output:
    predictions = evaluation.predictions
    details = {"memberships": predictions.probabilities, "assigned": predictions.assigned}
    details |= {} if predictions.scores is None else {"scores": predictions.scores}
    return {"chose": evaluation.facts.get("chose", {})}, {"rows": evaluation.rows} | details


def _count_errors(scheme: str, evaluation: Evaluation) -> Output:
    predictions = evaluation.predictions
    wrong = predictions.assigned != predictions.truth
    counts: dict[str, Any] = {"wrong": int(wrong.sum()), "rows": len(wrong)}
    if scheme == "apparent":
        _, true, given = predictions.counts
        counts["no_information"] = float(1 - true @ given / len(wrong) ** 2)
    if scheme == "bootstrap":
        source: Any = evaluation.trial.source
        train = source.positions(evaluation.replicate)[0]
        unseen, optimism = np.delete(wrong, train), float(wrong.mean() - wrong[train].mean())
        counts = {"wrong": int(unseen.sum()), "rows": len(unseen), "optimism": optimism}
    return counts, None


def nested_scheme(outer: Scheme, models: Mapping[str, Classifier], *, asked: bool) -> Scheme | None:
    """Return a scheme that lists each outer split followed by its inner folds.

    The best of several scores is optimistic, because chance helped to make it the best. So the
    winner is picked on the inner folds, and only then scored on the outer split's test rows.
    """
    if len(models) < 2 or any(isinstance(model, FittedModel) for model in models.values()):
        if asked:
            raise InputError("needs two or more classifiers, none of them already fitted.")
        return None
    source, data, splits = outer.source, outer.source.data, []
    # Rows that the outer splits keep together must stay together in the inner folds too.
    units = getattr(source.splitting.splitter, "units", data.groups)
    for number in range(1, outer.count + 1):
        splits.append((train := source.positions(number)[0], source.positions(number)[1]))
        if source.splitting.facts.kind == "time":
            splits += forward_folds(data, source.splitting.facts.column, train, INNER_FOLDS).splits
            continue
        groups = None if units is None else units[train]
        if len(np.unique(train if groups is None else groups)) < INNER_FOLDS:
            if asked:
                raise InputError(f"needs {INNER_FOLDS} groups or rows to train on in every split.")
            return None
        folds = fold_numbers(
            data.y[train], groups, INNER_FOLDS, Streams(outer.seed, number)("inner")
        )
        splits += [(train[folds != k], train[folds == k]) for k in range(INNER_FOLDS)]
    identity = outer.identity | {"nested": INNER_FOLDS}
    return Scheme(
        "nested", outer.seed, source.split_by(Listed(tuple(splits))), identity, len(splits)
    )


def nested_job(scheme: Scheme, model: Classifier, scoring: Scoring) -> Job:
    lead = scoring.only(*scoring.measures[:1])
    trial = Trial(scheme.seed, scheme.source, model, lead)
    return trial.job(fit_key(scheme, rule=model.identity), _record_leading_measure, keep=True)


def _record_leading_measure(evaluation: Evaluation) -> Output:
    source, (measure,) = evaluation.trial.source, evaluation.trial.scoring.measures
    clusters = getattr(source, "clusters", None)
    units = None if clusters is None else clusters[evaluation.rows]
    if (evaluation.replicate - 1) % (1 + INNER_FOLDS):
        return {"value": measure.score(evaluation.predictions)}, None
    return row_estimate(measure, evaluation.predictions, units), None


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


def point_job(scheme: Scheme, model: Model, curve: Any, size: int | None, scoring: Scoring) -> Job:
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
    trial = Trial(scheme.seed, source, model, scoring.only())
    return trial.job(key, _errors_at_point, keep=True)


def _needs_all_columns(replicate: int) -> Output:
    raise FitError("A classifier of the raw table or of bag distances needs all its columns.")


def _errors_at_point(evaluation: Evaluation) -> Output:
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
