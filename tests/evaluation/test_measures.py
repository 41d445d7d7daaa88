"""The measures against scikit-learn, and their influence values against theory and against R."""

from dataclasses import replace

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
    before = (scores + rng.standard_normal(scores.shape)).argmax(axis=1)
    predictions = Predictions(p, truth, p.argmax(axis=1), np.arange(classes), before=before)
    return decision.apply(predictions)


def defined(name):
    """Return a built-in measure, for one class if it has no mean over the classes."""
    return MEASURES[name].of_class(1, "1") if not MEASURES[name].directed else MEASURES[name]


def by_scikit_learn(p):
    y, given_, width = p.truth, p.assigned, len(p.labels)
    weighted = {"sample_weight": p.weights}
    average = {"average": "binary" if width == 2 else "macro", **weighted}
    scores = p.probabilities[:, 1] if width == 2 else p.probabilities
    matrix = metrics.confusion_matrix(y, given_, normalize="all", **weighted)
    scaled = (
        {"scaled_log_loss": metrics.log_loss(y, p.scaled.clip(1e-15))} if p.weights is None else {}
    )
    return scaled | {
        "accuracy": metrics.accuracy_score(y, given_, **weighted),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, given_, **weighted),
        "roc_auc": metrics.roc_auc_score(y, scores, multi_class="ovr", **weighted),
        "average_precision": metrics.average_precision_score(y, scores, **weighted),
        "recall": metrics.recall_score(y, given_, **average),
        "precision": metrics.precision_score(y, given_, **average),
        "f1": metrics.f1_score(y, given_, **average),
        "mcc": metrics.matthews_corrcoef(y, given_, **weighted),
        "cost": (matrix * p.costs).sum(),
        "raw_Brier": metrics.brier_score_loss(y, p.probabilities, scale_by_half=False, **weighted),
        "Brier": metrics.brier_score_loss(y, p.probabilities, **weighted)
        * (2 if width == 2 else 1),
        "log_loss": metrics.log_loss(y, p.probabilities, **weighted),
        "raw_log_loss": metrics.log_loss(y, p.probabilities, **weighted),
        "recall_0": metrics.recall_score(y, given_, average=None, **weighted)[0],
        "precision_1": metrics.precision_score(y, given_, average=None, **weighted)[1],
        "roc_auc_0": metrics.roc_auc_score(y == 0, p.probabilities[:, 0], **weighted),
        "flipped": metrics.zero_one_loss(p.before, given_, **weighted),
        "positive_rate_0": matrix[:, 0].sum(),
    }


@given(st.integers(2, 5), st.integers(8, 80), st.integers(0, 999), st.sampled_from([None, 0]))
@pytest.mark.parametrize("weighted", [False, True])
@needs_scikit_learn("1.7")
def test_every_measure_is_scikit_learns(weighted, classes, rows, seed, decimals):
    p = predicted(classes, rows, seed, decimals)
    if weighted:
        weights = np.random.default_rng(seed).choice([0, 0.01, 0.5, 1, 7.5], rows)
        p = replace(p, weights=weights + 0.3 * (np.arange(rows) < classes))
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
    p, measure, rows = predicted(classes, 300), defined(name), np.arange(300)
    left_out = np.array([measure.score(p.take(rows != i)) for i in rows])
    influence = measure.influence(p, rows, 300)
    assert_allclose(influence, left_out.mean() - left_out, atol=0.15 * abs(influence).max())
    assert np.square(influence).sum() == pytest.approx(300 * left_out.var(), rel=0.1)


WEIGHING = [name for name, measure in MEASURES.items() if measure.weighs]


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("name", WEIGHING)
def test_whole_weights_count_as_repeated_rows(name, classes):
    p, measure, parts = predicted(classes, decimals=1), defined(name), np.arange(200) % 7
    weights = np.random.default_rng(1).integers(4, size=200)
    rows = np.repeat(np.arange(200), weights)
    weighted, repeated = replace(p, weights=weights.astype(float)), p.take(rows)
    found = measure.with_influence(weighted, parts, 7)
    assert_allclose(found[0], measure.score(repeated))
    assert_allclose(found[1:], measure.influence(repeated, parts[rows], 7), atol=1e-12)
    for extra in filter(None, (measure.share_of, measure.excess)):
        assert_allclose(extra(weighted), extra(repeated))


def mixed(share, classes=2):
    clean, faulty = predicted(classes, 400), predicted(classes, 400, gap=0.3)
    halves = ((clean, 1 - share), (faulty, share))
    return Predictions.joined([replace(p, weights=np.full(400, w)) for p, w in halves])


@pytest.mark.parametrize("share", [0, 0.001, 0.4])
@pytest.mark.parametrize("name", WEIGHING)
def test_the_influence_under_fractional_weights_is_the_slope_in_a_parts_weight(name, share):
    p, measure, parts = mixed(share), defined(name), np.arange(800) % 10
    more = (replace(p, weights=p.weights * (1 + 1e-6 * (parts == i))) for i in range(10))
    slopes = (np.array([measure.score(each) for each in more]) - measure.score(p)) / 1e-6
    assert_allclose(measure.influence(p, parts, 10), slopes, atol=0.03 * abs(slopes).max())


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", [name for name in WEIGHING if MEASURES[name].degree])
def test_a_measure_is_a_polynomial_of_its_degree_in_the_share_of_faulty_rows(name, classes):
    shares, measure = np.linspace(0, 1, 7), defined(name)
    values = [measure.score(mixed(share, classes)) for share in shares]
    assert_allclose(np.diff(values, measure.degree + 1), 0, atol=1e-12)
    assert abs(np.diff(values, measure.degree)).min() > 1e-6


def test_joining_fills_in_what_only_some_parts_have():
    p = predicted(2, 10)
    plain = replace(p, before=None)
    other = replace(p, weights=np.full(10, 2.0), rejection_costs=np.full(10, 0.5))
    both = Predictions.joined([plain, other])
    for name in ("CR", "flipped"):
        values = [MEASURES[name].score(part) for part in (plain, other)]
        assert MEASURES[name].score(both) == pytest.approx(np.average(values, weights=[1, 2]))
    assert both.take(np.array([0, 19])).weights.tolist() == [1, 2]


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
