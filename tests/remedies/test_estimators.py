"""The remedies as scikit-learn classifiers."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

import spdoe
from benchmarks.remedy_cases import normal_classes
from spdoe import remedies
from spdoe.remedies.predicting import ByBatch


@dataclass(frozen=True)
class Noise:
    """A function would put its address into the tests' names, which all workers must share."""

    size: float

    def __call__(self, X, rng):
        return X + rng.normal(0, self.size, X.shape)


noisy = Noise(0.1)

INNER = LogisticRegression(max_iter=1000)
ESTIMATORS = [
    remedies.Aligned(INNER, fewest_rows=1),
    remedies.Augmented(INNER, [noisy], random_state=0),
    remedies.Clipped(INNER),
    remedies.LabelFiltered(INNER, random_state=0),
    remedies.MissingIndicators(DecisionTreeClassifier(random_state=0)),
    remedies.PriorAdjusted(INNER, fewest_rows=1),
    remedies.Recalibrated(INNER, random_state=0),
    *(
        remedies.Resampled(INNER, method, random_state=0)
        for method in ("repeat", "undersample", "oversample", "smote")
    ),
]


def by_design(estimator):
    if isinstance(estimator, remedies.Clipped):
        return {"check_estimators_nan_inf": "An infinite value is clipped like any other."}
    reason = "The correction is estimated from the batch."
    return {"check_methods_subset_invariance": reason} if isinstance(estimator, ByBatch) else {}


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=by_design)
@pytest.mark.slow
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda e: type(e).__name__)
def test_the_columns_names_are_checked(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


def test_every_remedy_is_checked():
    assert {type(estimator).__name__ for estimator in ESTIMATORS} == set(remedies.__all__)


@pytest.fixture
def rare():
    table = normal_classes(1, rows=400, shares=(0.9, 0.1), columns=3)
    return table.drop(columns="y") * [1, 100, 0.01], table.y


@pytest.mark.parametrize("method", ["undersample", "oversample", "smote"])
def test_a_sampler_equals_imbalanced_learns_pipeline(method, rare):
    from imblearn import over_sampling, under_sampling
    from imblearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    sampler = {
        "undersample": under_sampling.RandomUnderSampler,
        "oversample": over_sampling.RandomOverSampler,
        "smote": over_sampling.SMOTE,
    }[method](random_state=int(np.random.default_rng(3).integers(2**31)))
    exact = LogisticRegression(C=1e12, solver="newton-cholesky", tol=1e-10)
    theirs = make_pipeline(StandardScaler(), sampler, exact).fit(*rare).predict_proba(rare[0])
    ours = remedies.Resampled(exact, method, random_state=3).fit(*rare).predict_proba(rare[0])
    assert np.allclose(ours, theirs, atol=1e-6)


class Recorder(DecisionTreeClassifier):
    def fit(self, X, y, groups=None):
        self.got_, self.classes_ = (X, y, groups), np.unique(y)
        return self


@pytest.mark.parametrize("seed", range(5))
def test_smote_keeps_types_whole_numbers_and_the_range_of_the_class(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"count": rng.poisson(9, 80), "kind": rng.choice(list("abc"), 80)})
    X = X.assign(size=np.where(rng.random(80) < 0.1, np.nan, rng.normal(size=80)))
    y = np.r_[np.zeros(70, int), np.ones(10, int)]
    rows, labels, groups = (
        remedies.Resampled(Recorder(), "smote", None, seed).fit(X, y).estimator_.got_
    )
    assert np.bincount(labels).tolist() == [70, 70]
    assert rows.dtypes.equals(X.dtypes)
    assert rows["count"][80:].between(X["count"][70:].min(), X["count"][70:].max()).all()
    assert np.array_equal(rows.kind, X.kind[groups])
    assert np.array_equal(labels, y[groups])


def test_a_remedy_can_be_tuned_and_can_wrap_a_fitted_model(rare):
    search = GridSearchCV(
        remedies.Clipped(INNER), {"estimator__C": [1e-9, 1]}, scoring="neg_log_loss"
    )
    assert search.fit(*rare).best_params_ == {"estimator__C": 1}
    fitted, X = LogisticRegression().fit(*rare), rare[0]
    clipped = remedies.Clipped(FrozenEstimator(fitted)).fit(X[:50], rare[1][:50])
    expected = fitted.predict_proba(X.clip(X[:50].min(), X[:50].max(), axis=1))
    assert np.allclose(clipped.predict_proba(X), expected)


def test_a_correction_is_not_estimated_from_a_few_rows(rare):
    with pytest.raises(spdoe.InputError, match="Pass at least 100 rows"):
        remedies.Aligned(INNER).fit(*rare).predict(rare[0][:5])


@pytest.mark.parametrize("remedy", [remedies.Recalibrated, remedies.PriorAdjusted])
def test_new_probabilities_are_cut_at_the_classifiers_own_threshold(remedy, rare):
    model = remedy(FixedThresholdClassifier(LogisticRegression(), threshold=0.1)).fit(*rare)
    above = model.predict_proba(rare[0])[:, 1] >= 0.1
    assert np.array_equal(model.predict(rare[0]) == model.classes_[1], above)


class Contrary(LogisticRegression):
    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmin(axis=1)]


def test_a_rule_that_is_no_threshold_is_not_dropped_silently(rare):
    with pytest.raises(spdoe.InputError, match="a rule of its own"):
        remedies.Recalibrated(Contrary()).fit(*rare)


def test_a_remedy_that_trains_refuses_a_frozen_classifier(rare):
    with pytest.raises(spdoe.InputError, match="do not freeze"):
        remedies.LabelFiltered(FrozenEstimator(LogisticRegression().fit(*rare))).fit(*rare)
