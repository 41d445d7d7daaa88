from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import softmax

from spdoe.evaluation.populations import MEANS
from spdoe.simulate.streams import Streams
from tests.helpers import thesis_sample


def draw(test_size=3000, replicate=1, **settings):
    split, rules = thesis_sample(test_size, Streams(7, replicate), **settings)
    return SimpleNamespace(**vars(split), rules=rules)


def exact_posteriors(sample):
    return sample.rules["bayes"]()


def undeflected_posteriors(sample):
    return sample.rules["bayes-undeflected"]()


def calibration_gap(posteriors, y):
    """The largest z score, over bins of membership, of observed against promised frequency."""
    p, hit = posteriors.ravel(), np.eye(3)[y].ravel()
    bins = np.digitize(p, [0.001, 0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 0.999])
    return max(abs(np.bincount(bins, hit - p)) / np.sqrt(1 + np.bincount(bins, p * (1 - p))))


def test_classes_are_balanced_around_their_means():
    sample = draw(train_size=60_000, skewness=1.15, kurtosis=5)
    assert np.bincount(sample.y_train).tolist() == [20_000] * 3
    assert_allclose(
        [sample.X_train[sample.y_train == c].mean(axis=0) for c in range(3)], MEANS, atol=0.03
    )


def test_runs_of_a_replicate_share_their_draws_and_replicates_do_not():
    small, large = draw(train_size=100), draw(train_size=1000, deflected_rows=0.4)
    assert_array_equal(small.X_train, large.X_train[:100])
    assert not np.isin(small.X_train, draw(replicate=2).X_train).any()
    assert not np.isin(small.X_train, small.X_test).any()


@pytest.mark.parametrize("direction", ["toward", "away"])
def test_deflection_moves_the_stated_cells_to_the_stated_target(direction):
    clean = draw()
    moved = draw(deflected_rows=0.4, deflected_variables=8, deflection=direction)
    changed = clean.X_test != moved.X_test
    assert_array_equal(clean.X_train, moved.X_train)
    assert changed.any(axis=1).mean() == pytest.approx(0.4, abs=0.03)
    assert (changed.any(axis=0)[:9].sum(), changed[:, 9:].any()) == (8, False)

    targets = clean.X_test + (moved.X_test - clean.X_test) / 0.25
    for row, column in np.argwhere(changed)[:300]:
        own = MEANS[clean.y_test[row], column]
        gap = min(abs(mean - own) for mean in MEANS[:, column] if mean != own)
        assert abs(targets[row, column] - own) == pytest.approx(
            gap * (direction == "away"), abs=1e-9
        )
        assert np.isclose(targets[row, column], MEANS[:, column]).any()


def test_ties_between_nearest_means_go_both_ways():
    moves = [draw(3, r, deflected_rows=1).X_test - 0.75 * draw(3, r).X_test for r in range(12)]
    assert {round(4 * move[0, 0], 9) for move in moves} == {-1.64, 1.64}


def test_sum_of_others_comes_last_and_escapes_the_bayes_rule():
    plain, mixed = draw(deflected_rows=0.4), draw(deflected_rows=0.4, dependence="sum-of-others")
    assert_allclose(mixed.X_test, plain.X_test @ (1 - np.eye(12)), atol=1e-12)
    assert_array_equal(exact_posteriors(plain), exact_posteriors(mixed))


@pytest.mark.parametrize("rho", [0, 0.6, -0.05])
def test_on_normal_noise_both_rules_are_the_gaussian_posterior(rho):
    sample = draw(correlation=rho, train_size=30_000)
    covariance = rho + (1 - rho) * np.eye(12)
    assert_allclose(np.cov((sample.X_train - MEANS[sample.y_train]).T), covariance, atol=0.03)
    logs = [stats.multivariate_normal(mean, covariance).logpdf(sample.X_test) for mean in MEANS]
    assert_allclose(exact_posteriors(sample), softmax(logs, axis=0).T, atol=1e-9)
    assert_allclose(undeflected_posteriors(sample), softmax(logs, axis=0).T, atol=1e-6)


def assert_calibrated(skewness, kurtosis, rho, direction):
    sample = draw(
        60_000,
        skewness=skewness,
        kurtosis=kurtosis,
        correlation=rho,
        deflected_rows=0.4,
        deflected_variables=8,
        deflection=direction,
        deflection_amount=0.5,
    )
    assert calibration_gap(exact_posteriors(sample), sample.y_test) < 4


@pytest.mark.parametrize(
    ("skewness", "kurtosis", "rho", "direction"),
    [(0.1, 5, 0, "toward"), (1.15, 2.7, 0, "away"), (-1, 7, 0.5, "away"), (0.5, 2.5, 0.5, "toward"),
     (1, 2.02, 0, "toward")],
)  # fmt: skip
@pytest.mark.slow
def test_the_bayes_posteriors_are_calibrated(skewness, kurtosis, rho, direction):
    """The simulations try more shapes, each in both directions."""
    assert_calibrated(skewness, kurtosis, rho, direction)


def test_the_undeflected_rule_is_not_calibrated_on_deflected_rows():
    sample = draw(60_000, deflected_rows=0.4, deflection_amount=0.5)
    assert calibration_gap(undeflected_posteriors(sample), sample.y_test) > 6


def test_the_undeflected_rule_survives_rows_outside_every_support():
    sample = draw(skewness=1.15, kurtosis=2.7, deflected_rows=1, correlation=0.3)
    assert_allclose(undeflected_posteriors(sample).sum(axis=1), 1)
