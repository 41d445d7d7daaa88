import pickle
from itertools import pairwise, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from statsmodels.api import OLS, add_constant

import spdoe
from spdoe import CRAKE, DynamicClassifier, InputError, LeaveOneCycleOut
from spdoe.sequence import decoders
from spdoe.sequence.decoders import DECODERS
from tests.helpers import CYCLE, cycles

Y = [0, 0, 0, 1, 2, 2] * 3


class Given(ClassifierMixin, BaseEstimator):
    """Its rows are its memberships."""

    def fit(self, X, y):
        self.classes_, counts = np.unique(y, return_counts=True)
        self.priors_ = counts / len(y)
        return self

    def predict_proba(self, X):
        return np.asarray(X)


def on_memberships(decoder, cycle=(0, 1, 2), **options):
    return DynamicClassifier(Given(), cycle, decoder=decoder, **options).fit(np.eye(3)[Y], Y)


def series(**options):
    table = spdoe.simulate_series(cycles(**options))
    return table.filter(like="x"), table.state


def test_transitions_are_counts_plus_one_on_the_admissible_moves():
    expected = [[7 / 11, 4 / 11, 0], [0, 1 / 5, 4 / 5], [3 / 7, 0, 4 / 7]]
    assert_allclose(on_memberships("sop").transitions_, expected)
    assert_allclose(on_memberships("sop", None).transitions_[1], [1 / 6, 1 / 6, 4 / 6])
    apart = DynamicClassifier(Given(), [0, 1, 2]).fit(np.eye(3)[Y], Y, np.arange(18) // 6)
    assert_allclose(apart.transitions_[2], [1 / 5, 0, 4 / 5])


@given(st.integers(0, 10**6), st.sampled_from([0, 1, 2, None]), st.booleans(), st.booleans())
def test_sop_and_mpp_are_the_sum_and_the_best_of_all_paths(seed, start, free, equal):
    memberships = np.random.default_rng(seed).dirichlet([0.5] * 3, 5)
    evidence = memberships / [3, 1, 2]
    for decoder, join in ("sop", np.add), ("mpp", np.maximum):
        model = on_memberships(
            decoder, None if free else (0, 1, 2), priors="equal" if equal else "training"
        )
        A = model.transitions_
        first = np.array([10, 4, 7]) if start is None else A[start]
        for t, found in enumerate(model.predict_proba(memberships, start=start)):
            ends = np.zeros(3)
            for path in product(range(3), repeat=t + 1):
                weight = first[path[0]] * np.prod([A[move] for move in pairwise(path)])
                ends[path[-1]] = join(ends[path[-1]], weight * evidence[range(t + 1), path].prod())
            assert_allclose(found, ends / ends.sum(), atol=1e-12)


@given(st.integers(0, 10**6))
def test_exact_transitions_choose_between_the_last_state_and_its_successor(seed):
    memberships = np.random.default_rng(seed).dirichlet([1] * 3, 12)
    for decoder in ("et", "wet"):
        model, last = on_memberships(decoder, priors="training"), 2
        for m, found in zip(memberships, model.predict(memberships, start=last), strict=True):
            scores = m if decoder == "et" else m / [3, 1, 2] * model.transitions_[last]
            last = max(last, (last + 1) % 3, key=lambda state: scores[state])
            assert found == last


MODELS = [
    *(DynamicClassifier(cycle=CYCLE, decoder=decoder) for decoder in DECODERS),
    DynamicClassifier(cycle=CYCLE, scaling="beta", start="c"),
    DynamicClassifier(make_pipeline(StandardScaler(), LinearSVC()), scaling="softmax"),
    DynamicClassifier(cycle=CYCLE, best_predictors=1),
    CRAKE(CYCLE),
]


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_no_row_looks_ahead_and_a_stream_gives_the_same(model):
    X, y = series()
    model = pickle.loads(pickle.dumps(clone(model).fit(X, y)))
    found, changed = model.predict_proba(X), X.copy()
    changed[20:] = -7 * changed[20:]
    assert_array_equal(model.predict_proba(changed)[:20], found[:20])
    assert not np.allclose(model.predict_proba(changed)[20:], found[20:])
    stream = model.stream()
    for (_, row), state, chances in zip(X[:25].iterrows(), model.predict(X), found, strict=False):
        assert stream.update(dict(row[::-1])) == state
        assert_allclose(stream.probabilities, chances, atol=1e-9)
    halves = np.arange(len(X)) >= 30
    assert_allclose(model.predict_proba(X, sequences=halves)[30:], model.predict_proba(X[30:]))


@pytest.mark.parametrize("decoder", DECODERS)
def test_zeros_never_leave_the_filter_without_a_state(decoder):
    impossible = np.eye(3)[np.arange(0, -3000, -1) % 3]  # the cycle, backwards
    found = on_memberships(decoder).predict_proba(np.vstack([impossible, np.eye(3)[Y]]), start=1)
    assert_allclose(found.sum(axis=1), 1)
    assert found.argmax(axis=1)[-6:].tolist() == Y[-6:]


def test_a_long_series_neither_underflows_nor_forgets():
    X, y = series(cycles=2500)
    found = DynamicClassifier(cycle=CYCLE).fit(X[:3000], y[:3000]).predict_proba(X)[-10_000:]
    right = np.array(CYCLE)[found.argmax(axis=1)] == y[-10_000:]
    # The model is the true one, so its probabilities must be honest.
    assert found.max(axis=1).mean() == pytest.approx(right.mean(), abs=0.02)


def test_the_classifiers_own_prior_makes_no_difference_to_the_evidence():
    X, y = series()
    plain, skewed = (
        DynamicClassifier(LinearDiscriminantAnalysis(priors=priors), CYCLE)
        .fit(X, y)
        .predict_proba(X)
        for priors in (None, [0.9, 0.05, 0.05])
    )
    assert_allclose(plain, skewed, atol=1e-9)


def test_softmax_scaling_sharpens_scores_that_are_too_flat():
    X, y = series(cycles=20)
    svm, test = spdoe.estimators.SVM(C=1, sigma2=2), series(cycles=100, seed=1)
    raw, scaled = (DynamicClassifier(svm, CYCLE, scaling=s).fit(X, y) for s in ("none", "softmax"))
    assert scaled.kappa_ > 2
    assert scaled.score(*test) > raw.score(*test) + 0.05


def test_crake_filters_with_the_predictive_densities_of_regression():
    X, y = series(memory=0.6)
    model, new = CRAKE(CYCLE).fit(X, y), X[:2] + 0.3
    first, second = model.predict_proba(new)
    densities = np.ones(3)
    for (i, state), name in product(enumerate(CYCLE), X):
        rows = (y == state) & (X.index > 0)
        fit = OLS(X[name][rows], add_constant(X[name].shift()[rows])).fit()
        at = fit.get_prediction([[1, new[name][0]]])
        densities[i] *= stats.t.pdf(new[name][1], fit.df_resid, at.predicted_mean[0], at.se_obs[0])
    expected = first @ model.transitions_ * densities
    assert_allclose(second, expected / expected.sum())
    gap = model.predict_proba(new.mask(new.index.to_series() == 1, axis=0))
    assert_allclose(gap[1], first @ model.transitions_)


def test_the_splitter_tests_on_complete_cycles_only():
    y = list("bcabbcaabcabcab")
    splits = list(LeaveOneCycleOut(CYCLE).split(y, y))
    assert [test.tolist() for _, test in splits] == [[2, 3, 4, 5], [6, 7, 8, 9], [10, 11, 12]]
    assert all(sorted([*train, *test]) == list(range(15)) for train, test in splits)
    y, groups = list("abc" + "abca" + "abcc"), [1] * 3 + [2] * 4 + [3] * 4
    assert LeaveOneCycleOut(CYCLE).get_n_splits(y, y, groups) == 3


@pytest.mark.slow
def test_model_selection_gives_the_errors_of_the_study():
    X, y = series()
    model, cv = DynamicClassifier(cycle=CYCLE, start="c"), LeaveOneCycleOut(CYCLE)
    grid = {"decoder": list(DECODERS), "scaling": ["none", "beta", "softmax"]}
    found = pd.DataFrame(GridSearchCV(model, grid, cv=cv).fit(X, y).cv_results_)
    errors = (
        spdoe.dynamic(cycles() | {"classifiers": ["lda"]}, jobs=1)
        .errors.set_index(["classifier", "decoder", "scaling"])
        .error
    )
    expected = [errors["lda", p["decoder"], p["scaling"]] for p in found.params]
    assert_allclose(1 - found.mean_test_score, expected)


def test_the_thesis_figures_by_cross_val_score(shared):
    b3, cycle = pd.read_csv(shared / "data/b3.csv"), [4, 1, 2, 3]
    errors = {}
    for decoder in ("et", "wet", "sop"):
        model = DynamicClassifier(cycle=cycle, decoder=decoder, start=3)
        errors[decoder] = (
            100
            - 100
            * cross_val_score(model, b3[["L", "LC"]], b3.phase, cv=LeaveOneCycleOut(cycle)).mean()
        )
    assert (errors["et"], errors["wet"]) == pytest.approx((47.32, 53.34), abs=0.005)
    assert errors["sop"] == pytest.approx(33.27, abs=1)


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({}, "aabcbcabc", "row 4 breaks the cycle: 'b' follows 'c'"),
        ({}, "abababab", "'c' is never seen"),
        ({}, "abcabdabc", "row 5 has the state 'd'"),
        ({"scaling": "beta"}, "aabbccaab", "two complete cycles"),
        ({"start": "z"}, "abcabcabc", "unknown start state"),
        ({"decoder": "viterbi"}, "abcabcabc", "unknown decoder"),
    ],
)
def test_mistakes_name_the_row_or_the_cause(options, y, message):
    X = np.random.default_rng(0).normal(size=(len(y), 1))
    with pytest.raises(InputError, match=message):
        DynamicClassifier(cycle=CYCLE, **options).fit(X, list(y))


def test_class_weights_are_seen_inside_an_ensemble():
    X, y = series(stay={"a": 0.95, "b": 0.6, "c": 0.7})
    inner = LogisticRegression(class_weight="balanced")
    alone, wrapped = (
        DynamicClassifier(estimator, CYCLE).fit(X, y).predict_proba(X)
        for estimator in (inner, VotingClassifier([("one", inner)], voting="soft"))
    )
    assert_allclose(alone, wrapped)


@pytest.mark.parametrize("decoder", ["et", "wet", "sop", "mpp"])
@pytest.mark.parametrize("evidence", [3.0, 0.3, 0.0])
def test_decoding_in_blocks_gives_the_very_bits_of_single_steps(decoder, evidence, monkeypatch):
    """With little evidence the filter is slow to forget, so blocks do not agree in time."""
    monkeypatch.setattr(decoders, "_LONG", 100)
    monkeypatch.setattr(decoders, "_BLOCK", 60)
    rng = np.random.default_rng(0)
    scores = evidence * rng.standard_normal((1025, 4)) * (np.arange(1025) % 300 < 170)[:, None]
    chain = decoders.Chain(0.8 * np.eye(4) + 0.2 * np.roll(np.eye(4), 1, axis=1), np.full(4, 0.25))
    stepped = decoders.Filter(chain, decoder, 3)
    expected = np.array([stepped.step(row) for row in scores])
    assert np.array_equal(decoders.Filter(chain, decoder, 3).run(scores), expected)
