import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.stats import expon, loguniform, randint, uniform
from sklearn.base import BaseEstimator
from sklearn.datasets import load_diabetes, load_iris
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, RandomizedSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import estimator_checks_generator

from spdoe import CCDSearchCV, SpdoeWarning
from spdoe.estimators import SVM, machine

X, y = load_iris(return_X_y=True)
BOX = {"C": loguniform(0.1, 100), "gamma": loguniform(0.01, 1)}


class Point(BaseEstimator):
    def set_params(self, **params):
        self.params = params
        return self

    def fit(self, X, y=None):
        return self


def lowest(function, box, **options):
    """Search a function of the parameters, in place of a classifier's error."""
    options |= {"cv": [([0], [0])], "refit": False, "scoring": lambda p, X: -function(**p.params)}
    return CCDSearchCV(Point(), box, **options).fit([[0]])


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda a, b: (a - 0.3) ** 2 + 2 * (b + 0.4) ** 2 + (a - 0.3) * (b + 0.4), (0.3, -0.4)),
        # Clipping the stationary point (2, 1) to the box would give (1, 1).
        (lambda a, b: (a - 2) ** 2 + (b - 1) ** 2 - (a - 2) * (b - 1), (1, 0.5)),
        (lambda a, b: (a - 0.2) ** 2 - (b - 0.1) ** 2, (0.2, -1)),
    ],
    ids=["inner", "outer", "saddle"],
)
def test_one_shot_returns_the_exact_minimum_on_the_box(function, expected):
    search = lowest(function, dict.fromkeys("ab", uniform(-1, 2)), strategy="one-shot")
    assert_allclose(list(search.best_params_.values()), expected, atol=1e-9)
    assert len(search.cv_results_["params"]) == 10


@settings(max_examples=15)
@given(st.integers(1, 6), st.booleans(), st.integers(0, 10**6))
def test_one_shot_is_as_low_as_an_optimiser_gets_on_any_quadratic(k, tight, seed):
    rng = np.random.default_rng(seed)
    slope, square = rng.normal(size=k), rng.normal(size=(k, k))

    def height(x):
        return slope @ x + x @ square @ x

    budget = (k + 1) * (k + 2) // 2 + 1 if tight else 100
    box = dict.fromkeys("abcdef"[:k], uniform(-1, 2))
    search = lowest(
        lambda **p: height(np.array([*p.values()])), box, n_iter=budget, strategy="one-shot"
    )
    local = min(minimize(height, x, bounds=[(-1, 1)] * k).fun for x in rng.uniform(-1, 1, (20, k)))
    assert -search.best_score_ <= local + 1e-8


def test_one_shot_works_on_a_log_scale_with_whole_numbers_and_categories():
    box = {"c": loguniform(0.01, 100), "n": randint(1, 22), "kind": ["p", "q", "r"]}

    def height(c, n, kind):
        return np.log(c / 3) ** 2 + (n - 8) ** 2 / 10 + (kind != "q")

    best = lowest(height, box, n_iter=20, strategy="one-shot").best_params_
    assert best == {"c": pytest.approx(3), "n": 8, "kind": "q"}


@pytest.mark.slow
@pytest.mark.parametrize(("k", "budget"), [(1, 10), (2, 20), (4, 40), (8, 60)])
def test_a_sequential_search_beats_five_times_as_many_random_points(k, budget):
    centre, weights = np.linspace(-0.5, 0.7, k), np.geomspace(1, 0.1, k)

    def height(x):
        return np.log1p(4 * np.square(x - centre) @ weights)

    box = dict.fromkeys("abcdefgh"[:k], uniform(-1, 2))
    found = -lowest(lambda **p: height(np.array([*p.values()])), box, n_iter=budget).best_score_
    draws = np.random.default_rng(0).uniform(-1, 1, (99, 5 * budget, k))
    assert found < max(np.median(height(draws).min(axis=1)), 0.01)


#: Each kind of parameter, with the values that it allows if they can be listed.
KINDS = [
    *((values, values) for values in ([3, 1, 10], ["a", None, (1, 2)], [True, False], [7])),
    (randint(1, 4), range(1, 4)),
    (randint(0, 500), range(500)),
    (uniform(), None),
    (expon(), None),
]


@given(
    st.lists(st.sampled_from(KINDS), min_size=1, max_size=5),
    st.integers(1, 22),
    st.sampled_from(["sequential", "one-shot"]),
    st.booleans(),
)
def test_points_are_allowed_distinct_and_within_the_budget(kinds, budget, strategy, flat):
    box, rng = {f"p{i}": kind for i, (kind, _) in enumerate(kinds)}, np.random.default_rng(0)
    with warnings.catch_warnings(action="ignore", category=SpdoeWarning):
        search = lowest(
            lambda **p: 0 if flat else rng.random(), box, n_iter=budget, strategy=strategy
        )
    tried = search.cv_results_["params"]
    size = np.prod([len(values) if values else np.inf for _, values in kinds])
    assert len(set(map(repr, tried))) == len(tried) <= budget
    assert strategy == "one-shot" or len(tried) == min(budget, size)
    for params in tried:
        for value, (kind, values) in zip(params.values(), kinds, strict=True):
            assert repr(value) in map(repr, values) if values else 0 < kind.cdf(value) < 1


def test_an_ample_budget_starts_with_the_central_composite_plan_and_a_larger_one_retraces_it():
    box = dict.fromkeys("ab", uniform(0, 1))
    short, long = (
        lowest(lambda a, b: np.sin(9 * a * b), box, n_iter=n).cv_results_["params"]
        for n in (20, 30)
    )
    start = {(round(p["a"], 9), round(p["b"], 9)) for p in short[:9]}
    assert start == {(a, b) for a in (0.2, 0.5, 0.8) for b in (0.2, 0.5, 0.8)}
    assert long[:20] == short


def test_the_results_are_those_of_a_grid_search_of_the_same_points():
    options = {"scoring": ["accuracy", "f1_macro"], "refit": "f1_macro", "return_train_score": True}
    options["cv"] = 2
    ours = CCDSearchCV(SVC(), BOX, n_iter=12, **options).fit(X, y)
    points = [{name: [value] for name, value in p.items()} for p in ours.cv_results_["params"]]
    theirs = GridSearchCV(SVC(), points, **options).fit(X, y)
    assert ours.cv_results_.keys() == theirs.cv_results_.keys()
    for key in (key for key in theirs.cv_results_ if "time" not in key):
        assert_array_equal(ours.cv_results_[key], theirs.cv_results_[key])
    assert (ours.best_index_, ours.best_score_) == (theirs.best_index_, theirs.best_score_)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert RandomizedSearchCV(SVC(), BOX).get_params().keys() <= ours.get_params().keys()


def test_every_point_sees_the_same_folds_of_a_splitter_that_shuffles():
    search = CCDSearchCV(SVC(), BOX, cv=KFold(3, shuffle=True), scoring=lambda m, X, y: X.sum())
    assert len(set(search.fit(X, y).cv_results_["split0_test_score"])) == 1


@pytest.mark.slow
def test_it_serves_a_regressor_in_a_pipeline_with_groups_in_parallel():
    rows, target = load_diabetes(return_X_y=True)
    box = {
        "ridge__alpha": loguniform(0.01, 1e4),
        "standardscaler": [StandardScaler(), MinMaxScaler()],
    }
    first, second = (
        CCDSearchCV(
            make_pipeline(StandardScaler(), Ridge()), box, cv=GroupKFold(3), n_jobs=jobs
        ).fit(rows, target, groups=np.arange(len(target)) % 7)
        for jobs in (1, 2)
    )
    assert first.best_score_ > 0.45
    assert_allclose(first.cv_results_["mean_test_score"], second.cv_results_["mean_test_score"])


@pytest.mark.parametrize("error_score", [np.nan, 0])
def test_a_point_that_fails_is_recorded_and_the_search_goes_on(error_score):
    # The whole plan fails: only the top tenth of this range is valid.
    box = {"C": uniform(-90, 100)}
    with pytest.warns((FitFailedWarning, UserWarning)) as caught:
        search = CCDSearchCV(SVC(), box, n_iter=12, error_score=error_score).fit(X, y)
    assert any(w.category is FitFailedWarning for w in caught)
    failed = search.cv_results_["param_C"].data < 0
    assert 3 <= failed.sum() < len(failed) == 12
    assert_array_equal(search.cv_results_["mean_test_score"][failed], error_score)
    assert search.best_score_ > 0.95


def test_failures_raise_if_asked_or_if_nothing_else_is_left():
    with pytest.raises(ValueError, match="n_neighbors"):
        CCDSearchCV(
            KNeighborsClassifier(), {"n_neighbors": randint(-9, 9)}, error_score="raise"
        ).fit(X, y)
    with pytest.raises(ValueError, match="fits failed"):
        CCDSearchCV(SVC(), {"C": uniform(-2, 1)}).fit(X, y)


def test_a_list_of_boxes_shares_the_budget():
    boxes = [{"kernel": ["rbf"]} | BOX, {"kernel": ["linear"], "C": [1, 10]}]
    kernels = CCDSearchCV(SVC(), boxes, n_iter=9).fit(X, y).cv_results_["param_kernel"].tolist()
    assert (kernels.count("rbf"), kernels.count("linear")) == (7, 2)


def test_the_built_in_svm_computes_each_folds_distances_once(monkeypatch):
    real, sizes = machine.squared_distances, []

    def counted(A, B):
        if A is B:  # the distances among training rows, and not those of a prediction
            sizes.append(len(A))
        return real(A, B)

    monkeypatch.setattr(machine, "squared_distances", counted)
    box = {"C": loguniform(0.1, 100), "sigma2": loguniform(0.5, 10)}
    kept = CCDSearchCV(SVM(), box, refit=False).fit(X, y).cv_results_["mean_test_score"]
    assert sizes == [120] * 5
    monkeypatch.setattr(machine, "MOST_BYTES", 0)
    assert_array_equal(CCDSearchCV(SVM(), box).fit(X, y).cv_results_["mean_test_score"], kept)
    assert len(sizes) > 50


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("estimator", "name"), [(LogisticRegression(), "C"), (Ridge(), "alpha")])
def test_it_passes_every_estimator_check_that_randomized_search_passes(estimator, name):
    def failures(kind, among=None):
        options = {"n_iter": 3, "cv": 2, "random_state": 0, "error_score": "raise"}
        for each, check in estimator_checks_generator(
            kind(estimator, {name: loguniform(0.1, 10)}, **options)
        ):
            try:
                if among is None or check.func.__name__ in among:
                    check(each)
            except Exception:
                yield check.func.__name__

    ours = set(failures(CCDSearchCV))
    assert not ours or ours <= set(failures(RandomizedSearchCV, ours))
