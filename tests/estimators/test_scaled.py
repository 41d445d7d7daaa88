import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_wine
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, ShuffleSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC
from sklearn.utils.estimator_checks import check_estimator

import spdoe
from spdoe import ScaledClassifier
from spdoe.estimators import LDA, Dissimilarity
from spdoe.membership.scalings import SCALINGS
from tests.helpers import blobs, needs_scikit_learn


def rows(count=150, **options):
    table = blobs(count, **options)
    return table.drop(columns="y"), table.y.to_numpy()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator",
    [*(ScaledClassifier(LogisticRegression(tol=1e-10), m, 2) for m in SCALINGS), Dissimilarity()],
    ids=[*SCALINGS, "dissimilarity"],
)
def test_scikit_learns_checks_pass(estimator):
    results = check_estimator(estimator, on_fail=None)
    failed = [f"{r['check_name']}: {r['exception']}" for r in results if r["status"] == "failed"]
    assert failed == []


@pytest.mark.parametrize("classes", ["ab", "abc"])
@pytest.mark.parametrize(
    "base", [LinearSVC(), LogisticRegression(C=0.01)], ids=["scores", "shares"]
)
@needs_scikit_learn("1.8")
def test_softmax_is_scikit_learns_temperature(base, classes):
    frozen, (X, y) = (
        FrozenEstimator(base.fit(*rows(classes=classes))),
        rows(classes=classes, seed=1),
    )
    theirs = CalibratedClassifierCV(frozen, method="temperature").fit(X, y).predict_proba(X)
    ours = ScaledClassifier(frozen, "softmax").fit(X, y).predict_proba(X)
    assert_allclose(ours, theirs, atol=1e-4)


def test_beta_around_a_frozen_estimator_is_the_beta_scaler():
    fitted, (X, y) = LDA().fit(*rows()), rows(seed=1)
    ours = ScaledClassifier(FrozenEstimator(fitted), "beta").fit(X, y).predict_proba(X)
    assert_allclose(ours, spdoe.BetaScaler().fit_transform(fitted.predict_proba(X), y))


@pytest.mark.slow
@pytest.mark.parametrize("width", [2, 4, 40])
def test_dirichlet_undoes_a_known_distortion(width):
    rng = np.random.default_rng(width)
    true = softmax(rng.normal(size=(12_000, width)), axis=1)
    y = (true.cumsum(axis=1) < rng.random((len(true), 1))).sum(axis=1)
    skewed = softmax(0.4 * np.log(true) + np.linspace(0, 1, width), axis=1)
    restored = SCALINGS["dirichlet"](skewed, y)(skewed)
    assert np.abs(restored - true).mean() < np.abs(skewed - true).mean() / 4


@given(st.sampled_from(list(SCALINGS)), st.integers(1, 40), st.integers(2, 5), st.integers(0, 999))
def test_any_memberships_are_scaled_to_probabilities(method, count, width, seed):
    rng = np.random.default_rng(seed)
    m = softmax(rng.normal(size=(count, width)) * 10 ** rng.uniform(-3, 4), axis=1)
    scaled = SCALINGS[method](m, rng.integers(width, size=count))(m[:, ::-1])
    assert scaled.min() >= 0
    assert_allclose(scaled.sum(axis=1), 1)


def test_the_scaling_learns_from_rows_held_out():
    X, y = rows(300, classes="ab", gap=0)
    memory = ScaledClassifier(spdoe.estimators.KNN(k=1)).fit(X, y)
    assert np.abs(memory.predict_proba(X) - 0.5).max() < 0.15


def test_it_mends_naive_bayes_and_survives_pickling():
    X, y = load_wine(return_X_y=True)
    X = np.repeat(X[:, 1:5], 5, axis=1)
    plain, scaled = (m.fit(X[::2], y[::2]) for m in (GaussianNB(), ScaledClassifier(GaussianNB())))
    before, after = (
        spdoe.measure(m.predict_proba(X[1::2]), y[1::2])
        for m in (plain, pickle.loads(pickle.dumps(scaled)))
    )
    assert after.log_loss < before.log_loss / 2


@pytest.mark.slow
def test_groups_reach_the_splitter_with_and_without_routing():
    (X, y), groups = rows(), np.arange(150) // 10
    model = ScaledClassifier(LogisticRegression(), cv=GroupKFold(3), n_jobs=2)
    plain = model.fit(X, y, groups=groups).predict_proba(X)
    with config_context(enable_metadata_routing=True):
        assert_allclose(model.fit(X, y, groups=groups).predict_proba(X), plain)


def test_a_precomputed_kernel_and_overlapping_splits_work():
    X, y = rows()
    cv, X = ShuffleSplit(4, test_size=0.4, random_state=0), X.to_numpy()
    direct = ScaledClassifier(SVC(kernel="linear"), cv=cv, ensemble=False).fit(X, y)
    kernel = ScaledClassifier(SVC(kernel="precomputed"), cv=cv).fit(X @ X.T, y)
    assert_allclose(kernel.predict_proba(X[:9] @ X.T), direct.predict_proba(X[:9]), atol=5e-3)


def test_distances_let_a_linear_rule_part_a_ring_from_its_middle():
    X = np.random.default_rng(0).normal(size=(600, 2))
    y = np.hypot(*X.T) > 1.18
    model = make_pipeline(Dissimilarity(20, random_state=0), LDA()).fit(X[:300], y[:300])
    assert LDA().fit(X[:300], y[:300]).score(X[300:], y[300:]) < 0.7
    assert model.score(X[300:], y[300:]) > 0.9
    plain = Dissimilarity(2, "cityblock", standardize=False).fit([[0, 0], [3, 4]], [0, 1])
    assert_array_equal(np.sort(plain.transform([[1, 1]])), [[2, 5]])


@pytest.mark.parametrize("size", [1e-6, 1e6])
@pytest.mark.parametrize("method", SCALINGS)
def test_the_size_of_the_scores_hardly_matters(method, size):
    (X, y), fitted = rows(400, classes="ab", seed=1), LinearSVC().fit(*rows(classes="ab"))

    def brier():
        scaled = ScaledClassifier(FrozenEstimator(fitted), method).fit(X, y)
        return spdoe.measure(scaled.predict_proba(X), y).brier

    usual = brier()
    fitted.coef_, fitted.intercept_ = fitted.coef_ * size, fitted.intercept_ * size
    assert brier() == pytest.approx(usual, abs=0.02)
