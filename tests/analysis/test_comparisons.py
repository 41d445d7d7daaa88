import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import f_oneway

from spdoe.analysis.inference import influences
from spdoe.analysis.rates import after_rejection
from spdoe.estimators.encoding import forward_order
from spdoe.membership.crossfit import reliability


def test_rejection_takes_a_fair_part_of_rows_that_tie():
    wrong, shares = np.array([1, 0, 0, 0, 1], bool), np.array([0, 0.2, 0.6])
    assert_allclose(after_rejection(wrong, np.array([0, 0, 0, 0, 1]), shares), [0.4, 0.25, 0.25])


@given(st.integers(0, 999))
def test_forward_selection_minimises_the_ratio_of_determinants(seed):
    rng, y = np.random.default_rng(seed), np.arange(40) % 3
    X = (rng.normal(size=(40, 5)) + rng.normal(size=(3, 5))[y]) @ rng.normal(size=(5, 5))

    def wilks(columns):
        within = sum(np.cov(X[y == c][:, columns].T) * (np.sum(y == c) - 1) for c in range(3))
        return np.divide(
            *(np.linalg.det(np.atleast_2d(m)) for m in (within, np.cov(X[:, columns].T)))
        )

    order = forward_order(X, y, 5)
    for step in range(5):
        assert order[step] == min(order[step:], key=lambda j: wilks([*order[:step], j]))


def test_influence_is_an_analysis_of_variance_and_sees_a_peak():
    rng = np.random.default_rng(0)
    x = np.arange(200.0)
    m = 0.3 + 0.1 * (abs(x - 100) < 30) + rng.normal(0, 0.1, 200)
    (found,) = influences(np.column_stack([m, 1 - m]), x[:, None])
    assert found.p_adjusted == pytest.approx(f_oneway(*m.reshape(10, 20)).pvalue)
    assert found.telling


@given(st.integers(1, 300), st.integers(0, 99))
def test_reliability_bins_hold_every_row_and_none_is_sparse(rows, seed):
    rng = np.random.default_rng(seed)
    m, truth = rng.dirichlet([0.3] * 3, rows), rng.integers(3, size=rows)
    claimed, observed, sizes = reliability(m, truth, m.argmax(axis=1))
    assert sizes.min() >= min(rows, 10)
    assert_allclose(
        [claimed @ sizes, observed @ sizes], [m.max(1).sum(), np.sum(m.argmax(1) == truth)]
    )


def test_a_groups_rows_do_not_make_influence_surer():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(30), 10)
    m, X = rng.dirichlet([1, 1], 30)[groups], rng.normal(size=(30, 20))[groups]
    assert sum(found.telling for found in influences(m, X)) > 15
    assert not any(found.telling for found in influences(m, X, groups))
