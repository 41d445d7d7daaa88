"""The measures against scikit-learn, and their influence values against theory and against R."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn import metrics
from sklearn.calibration import calibration_curve
from statsmodels.stats.proportion import proportion_confint

import spdoe
from spdoe.evaluation.measures import MEASURES, find_measure
from spdoe.evaluation.measures.measure import Measure, Predictions
from spdoe.evaluation.scoring import Decision
from tests.helpers import needs_scikit_learn

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def predicted(classes, rows=200, seed=0, decimals=None, gap=1.2):
    rng = np.random.default_rng(seed)
    truth = np.r_[
        np.arange(classes),
        rng.integers(classes, size=rows - classes) // rng.integers(1, 3, rows - classes),
    ]
    scores = rng.standard_normal((rows, classes)) + gap * np.eye(classes)[truth]
    p = softmax(scores if decimals is None else scores.round(decimals), axis=1)
    costs = tuple(map(tuple, np.arange(classes**2.0).reshape(classes, -1) * (1 - np.eye(classes))))
    decision = Decision(1 if classes == 2 else None, None, costs)
    return decision.apply(Predictions(p, truth, p.argmax(axis=1), np.arange(classes)))


def by_scikit_learn(p):
    y, given_, width = p.truth, p.assigned, len(p.labels)
    average = {"average": "binary" if width == 2 else "macro"}
    scores = p.probabilities[:, 1] if width == 2 else p.probabilities
    return {
        "accuracy": metrics.accuracy_score(y, given_),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, given_),
        "roc_auc": metrics.roc_auc_score(y, scores, multi_class="ovr"),
        "average_precision": metrics.average_precision_score(y, scores),
        "recall": metrics.recall_score(y, given_, **average),
        "precision": metrics.precision_score(y, given_, **average),
        "f1": metrics.f1_score(y, given_, **average),
        "mcc": metrics.matthews_corrcoef(y, given_),
        "cost": (metrics.confusion_matrix(y, given_) * p.costs).sum() / len(y),
        "raw_Brier": metrics.brier_score_loss(y, p.probabilities, scale_by_half=False),
        "Brier": metrics.brier_score_loss(y, p.probabilities) * (2 if width == 2 else 1),
        "log_loss": metrics.log_loss(y, p.probabilities),
        "scaled_log_loss": metrics.log_loss(y, p.scaled.clip(1e-15)),
        "raw_log_loss": metrics.log_loss(y, p.probabilities),
        "recall_0": metrics.recall_score(y, given_, average=None)[0],
        "precision_1": metrics.precision_score(y, given_, average=None)[1],
        "roc_auc_0": metrics.roc_auc_score(y == 0, p.probabilities[:, 0]),
    }


@given(st.integers(2, 5), st.integers(8, 80), st.integers(0, 999), st.sampled_from([None, 0]))
@needs_scikit_learn("1.7")
def test_every_measure_is_scikit_learns(classes, rows, seed, decimals):
    p = predicted(classes, rows, seed, decimals)
    names = tuple(map(str, range(classes)))
    for name, expected in by_scikit_learn(p).items():
        assert find_measure(name, names, p.positive).score(p) == pytest.approx(expected), name


def test_calibration_error_weighs_the_gaps_of_scikit_learns_calibration_curve():
    p = predicted(2, 2000)
    observed, claimed = calibration_curve(p.truth, p.probabilities[:, 1], n_bins=10)
    sizes = np.histogram(p.probabilities[:, 1], np.linspace(0, 1, 11))[0]
    expected = np.average(abs(observed - claimed), weights=sizes[sizes > 0])
    assert MEASURES["calibration_error"].score(p) == pytest.approx(expected)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    "name", [n for n, m in MEASURES.items() if m.reads != "scaled" and n != "calibration_error"]
)
def test_influence_values_agree_with_leaving_each_row_out(name, classes):
    p, measure, rows = predicted(classes, 300), MEASURES[name], np.arange(300)
    left_out = np.array([measure.score(p.take(rows != i)) for i in rows])
    influence = measure.influence(p, rows, 300)
    assert_allclose(influence, left_out.mean() - left_out, atol=0.15 * abs(influence).max())
    assert np.square(influence).sum() == pytest.approx(300 * left_out.var(), rel=0.1)


@pytest.fixture(scope="module")
def samples():
    """They keep their scaled memberships, which the measures then share."""
    return [predicted(2, 300, seed) for seed in range(150)]


@pytest.mark.parametrize("name", ["Ac", "AS", "scaled_Brier"])
def test_the_influence_on_a_scaled_measure_gives_its_spread_over_samples(name, samples):
    measure = MEASURES[name]
    claimed = [np.square(measure.influence(p, np.arange(300), 300)).sum() for p in samples[:30]]
    assert np.sqrt(np.mean(claimed)) == pytest.approx(
        np.std([measure.score(p) for p in samples]), rel=0.2
    )


def test_without_influence_values_a_jackknife_over_parts_takes_their_place():
    p, parts, known = predicted(2, 2000), np.arange(2000) % 40, MEASURES["roc_auc"]
    bare = Measure(name="bare", description="", score=known.score)
    assert_allclose(bare.influence(p, parts, 40), known.influence(p, parts, 40), atol=1e-4)


def two_files():
    """The rows that R's pROC 1.19 was given: a class and two rounded probabilities."""
    i = np.arange(60)
    y = (i * 7 % 10 < 3).astype(int)
    first, second = (((i * k % 13) + gap * y) / 20 for k, gap in ((5, 6), (3, 3)))
    return {name: pd.DataFrame({"y": y, "p_1": p}) for name, p in (("a", first), ("b", second))}


def test_few_rows_of_a_class_give_the_auc_wilsons_interval():
    first = spdoe.score(two_files(), "y", measures="roc_auc", jobs=1).measures.iloc[0]
    trials = 2 * two_files()["a"].y.value_counts().min()
    wilson = proportion_confint(first.roc_auc * trials, trials, method="wilson")
    assert_allclose([first.roc_auc_low, first.roc_auc_high], wilson)


def test_the_interval_and_the_test_of_auc_are_delongs_as_r_gives_them(monkeypatch):
    monkeypatch.setattr("spdoe.analysis.rates._FEW_FOR_AUC", 0)  # R's figures are for few rows
    result = spdoe.score(two_files(), "y", measures="roc_auc", jobs=1)
    first = result.measures.iloc[0]
    assert_allclose(
        [first.roc_auc_low, first.roc_auc, first.roc_auc_high],
        [0.727406352, 0.835317460, 0.943228569],
        atol=1e-6,
    )
    pair = result.pairs.iloc[0]
    assert (pair.test, pair.p) == ("DeLong", pytest.approx(0.11188269, abs=1e-6))


def test_large_scores_keep_their_order_although_softmax_rounds_them_to_one():
    margins, truth = np.array([30.0, 40, 50, 60]), np.array([0, 0, 1, 1])
    p = softmax(np.column_stack([-margins, margins]), axis=1)
    assert (
        MEASURES["roc_auc"].score(
            Predictions(p, truth, 0 * truth + 1, np.arange(2), "scores", positive=1)
        )
        == 1
    )


@given(st.integers(0, 999), st.floats(0.1, 20), st.floats(0.1, 20))
def test_least_cost_is_the_threshold_that_theory_gives(seed, miss, alarm):
    costs, p = ((0, alarm), (miss, 0)), predicted(2, 100, seed)
    least = Decision(1, "least-cost", costs)
    assert least.cutoff == pytest.approx(alarm / (alarm + miss))
    assert (least.apply(p).assigned == Decision(1, least.cutoff).apply(p).assigned).all()
