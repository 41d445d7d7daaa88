"""Bags of rows are split, classified and scored whole."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score
from sklearn.naive_bayes import GaussianNB

import spdoe
from spdoe.estimators import LDA
from spdoe.evaluation.bags import BagDistances
from spdoe.evaluation.evaluate import evaluate
from spdoe.evaluation.remedies import REMEDIES
from spdoe.simulate.streams import Streams
from tests.helpers import prepared


def bags(count=120, seed=0):
    """A positive bag has one row far from the others. The rows are in random order."""
    rng = np.random.default_rng(seed)
    bag = np.repeat(np.arange(count), rng.integers(3, 12, count))
    X, witness = rng.standard_normal((len(bag), 2)), np.diff(bag, prepend=-1) > 0
    X[witness & (bag % 2 == 1), 0] += 6
    table = pd.DataFrame({"x": X[:, 0], "z": X[:, 1], "bag": [f"b{n}" for n in bag], "y": bag % 2})
    return table.sample(frac=1, random_state=0).reset_index(drop=True)


def study(table, **keys):
    data = {"file": table, "target": "y", "bag": "bag"}
    return {
        "data": data,
        "factors": {"label_noise": [0, 0.2]},
        "classifiers": ["qda"],
        "replicates": 2,
    } | keys


def last_trial(keys):
    return prepared("screen", keys).jobs[-1].work.args[0]


def test_no_fault_and_no_split_cuts_a_bag():
    table, factors = bags(), {"train_size": ["all", 40], "label_noise": [0, 0.25]}
    trial = last_trial(study(table, factors=factors, design="full"))
    split, sizes = (
        trial.source.split(trial.values, trial.faults, Streams(0, 1)),
        table.bag.value_counts(),
    )
    train, test = (
        table.iloc[split.train_rows].assign(label=split.y_train),
        table.iloc[split.test_rows],
    )
    assert (train.bag.nunique(), test.bag.nunique()) == (40, 30)
    assert not set(train.bag) & set(test.bag)
    for side in (train, test):
        assert (side.bag.value_counts() == sizes[side.bag.value_counts().index]).all()
    assert (train.groupby("bag").label.nunique() == 1).all()
    assert train.assign(wrong=train.label != train.y).groupby("bag").wrong.first().sum() == 10
    assert np.array_equal(split.X_test, test[["x", "z"]])


@pytest.mark.parametrize("pooling", ["mean", "max"])
def test_pooled_measures_equal_a_plain_scripts(pooling):
    train, test = bags(), bags(60, 1).assign(bag=lambda t: "new " + t.bag)
    rows = GaussianNB().fit(train[["x", "z"]], train.y).predict_proba(test[["x", "z"]])
    pooled, truth = pd.DataFrame(rows).groupby(test.bag).agg(pooling), test.groupby("bag").y.first()
    keys = study(
        train, measures=["roc_auc"], classifiers={"nb": {"class": GaussianNB, "pooling": pooling}}
    )
    keys["data"]["test_file"] = test
    clean = spdoe.screen(keys, jobs=1).results.iloc[0]
    assert clean.roc_auc == pytest.approx(roc_auc_score(truth, pooled[1] / pooled.sum(axis=1)))
    assert pytest.approx(np.mean((pooled[1] > pooled[0]) == truth)) == clean.CR
    assert clean.train_rows == 120


def test_the_distance_of_two_bags_is_the_mean_distance_to_the_nearest_row():
    trial = last_trial(study(bags(20)))
    split = trial.source.split({}, (), Streams(0, 1))
    inputs = BagDistances(100)(split)
    train, test = (
        (X - split.X_train.mean(0)) / split.X_train.std(0) for X in (split.X_train, split.X_test)
    )
    each = [
        cdist(test[split.test_bags == 0], train[split.train_bags == b])
        for b in set(split.train_bags)
    ]
    wanted = [(d.min(axis=0).mean() + d.min(axis=1).mean()) / 2 for d in each]
    assert sorted(inputs.test[0]) == pytest.approx(sorted(wanted))


@pytest.mark.slow
def test_compare_and_tune_count_bags_and_find_the_witness(tmp_path):
    classifiers = {
        "max": {"class": "qda", "pooling": "max"},
        "distances": {"class": "lda", "dissimilarity": 10},
        "rows": "lda",
    }
    keys = {
        "estimates": "bootstrap",
        "bootstraps": 3,
        "curves": "learning,rejection",
        "nested": True,
    }
    result = spdoe.compare(
        bags(),
        "y",
        bag="bag",
        classifiers=classifiers,
        folds=3,
        repeats=1,
        jobs=1,
        out=tmp_path,
        pdf=False,
        **keys,
    )
    rates = result.measures.groupby("classifier").CR.first()
    assert result.summary["rows"] == 120
    assert min(rates["max"], rates["distances"]) > 0.85
    assert not result.summary["failed"]
    assert result.curves.query("x > 10 or x < 1").error.notna().all()
    search = {
        "classifier": {"class": "qda", "pooling": "max"},
        "parameters": {"shrinkage": [0.0, 0.5]},
    }
    tuned = spdoe.tune({"data": study(bags())["data"]} | search, evaluations=5, jobs=1)
    assert tuned.summary["held_out"]["rows"] == 30


@pytest.mark.slow
def test_remedies_work_on_bags():
    factors = {"train_size": ["all", 40], "test_offset": [0, 1], "missing": [0, 0.1]}
    classifiers = {"rows": "qda", "distances": {"class": "lda", "dissimilarity": 5}}
    of_rows = ("active-learning", "undersample", "oversample", "smote")
    remedies = [name for name in REMEDIES if name not in of_rows]
    keys = study(
        bags(),
        factors=factors,
        classifiers=classifiers,
        remedies=remedies,
        replicates=1,
        measures="CR",
    )
    fits = spdoe.screen(keys, jobs=1).remedy_results
    assert set(fits.status) == {"ok"}, set(fits.message)
    assert np.allclose((fits.CR * 60).round(), fits.CR * 60)


def test_mistakes_about_bags_are_refused():
    mixed = bags().assign(y=lambda t: t.y.mask(t.index == 0, 1 - t.y))
    with pytest.raises(spdoe.InputError, match="has rows of more than one class"):
        spdoe.screen(study(mixed))
    with pytest.raises(spdoe.InputError, match="does not apply to bags"):
        spdoe.screen(study(bags(), remedies=["active-learning"]))
    with pytest.raises(spdoe.InputError, match="pooling applies to bags"):
        spdoe.compare("iris", classifiers={"a": {"class": "lda", "pooling": "max"}})


def test_class_weights_repeat_whole_bags(monkeypatch):
    sizes, fit = [], LDA.fit

    def counted(self, X, y):
        sizes.append(np.bincount(y).tolist())
        return fit(self, X, y)

    monkeypatch.setattr(LDA, "fit", counted)
    classifiers = {"distances": {"class": "lda", "dissimilarity": 4}}
    keys = study(bags(), factors={"imbalance": ["natural", 5]}, classifiers=classifiers)
    evaluate(last_trial(keys | {"remedies": "class-weights"}), 1)
    assert sizes == [[45, 45]]
