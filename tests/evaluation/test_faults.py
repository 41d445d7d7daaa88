from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from spdoe.evaluation.faults import Faults, with_faults
from spdoe.evaluation.settings import defaults
from spdoe.evaluation.split import Split
from spdoe.simulate.splits import class_quotas, holdout
from spdoe.simulate.streams import Streams

Y = np.repeat([0, 1, 2], [1000, 600, 400])


def rows(seed):
    rng = np.random.default_rng(seed)
    numbers = (rng.standard_normal((len(Y), 3)) + Y[:, None] * [1, -2, 0.5]) * [1, 10, 0.01]
    return np.column_stack([numbers, rng.integers(3, size=len(Y))])


CLEAN = Split(rows(0), Y, rows(1), Y, tuple("abcd"), {3: tuple("uvw")}, *[np.arange(len(Y))] * 2)
SPREAD = CLEAN.X_train[:, :3].std(axis=0, ddof=1)


def stressed(split=CLEAN, **faults):
    values = defaults(Faults().settings) | faults
    return with_faults(split, Faults().acting(values), values, Streams(1, 1))


@pytest.mark.parametrize(
    ("faults", "sizes"),
    [
        ({}, [1000, 600, 400]),
        ({"train_size": 100}, [50, 30, 20]),
        ({"train_size": 0.1}, [100, 60, 40]),
        ({"imbalance": 1}, [400, 400, 400]),
        ({"imbalance": 4}, [1000, 500, 250]),
        ({"imbalance": 4, "train_size": 70}, [40, 20, 10]),
    ],
)
def test_training_rows_are_kept_by_class(faults, sizes):
    found = stressed(**faults)
    assert np.bincount(found.y_train).tolist() == sizes
    assert_array_equal(found.X_test, CLEAN.X_test)


@given(st.lists(st.integers(1, 300), min_size=2, max_size=9), st.floats(0, 1))
def test_quotas_add_up_and_keep_every_class(sizes, share):
    total = round(len(sizes) + share * (sum(sizes) - len(sizes)))
    quotas = class_quotas(np.array(sizes), total, "natural")
    assert quotas.sum() == total
    assert ((quotas >= 1) & (quotas <= sizes)).all()


def test_label_noise_changes_its_share_and_a_milder_fault_is_part_of_a_stronger():
    mild, strong = (stressed(label_noise=share) for share in (0.1, 0.3))
    assert [(s.y_train != Y).sum() for s in (mild, strong)] == [200, 600]
    assert (strong.y_train == mild.y_train)[mild.y_train != Y].all()
    assert_array_equal(strong.y_test, Y)


def test_missing_cells_and_noise_columns():
    found = stressed(missing=0.3, noise_features=5)
    for X in (found.X_train, found.X_test):
        assert_allclose(np.isnan(X).mean(axis=0), [0.3] * 4 + [0] * 5, atol=0.035)
        assert_allclose(np.cov(X[:, 4:].T), np.eye(5), atol=0.1)


def test_drift_and_noise_are_in_training_deviations_and_spare_text():
    drift = stressed(test_offset=0.5).X_test - CLEAN.X_test
    assert_allclose(abs(drift), np.tile([*0.5 * SPREAD, 0], (len(Y), 1)))
    noise = stressed(test_noise=2).X_test - CLEAN.X_test
    assert_allclose(noise.std(axis=0), [*2 * SPREAD, 0], rtol=0.05)


def test_deflection_moves_to_the_training_class_means():
    found = stressed(deflected_rows=1, deflection="toward", deflection_amount=0.5)
    means = np.array([CLEAN.X_train[c == Y, :3].mean(axis=0) for c in range(3)])
    assert_allclose(found.X_test[:, :3], (CLEAN.X_test[:, :3] + means[Y]) / 2)
    one = stressed(deflected_rows=0.4, deflected_variables=1).X_test != CLEAN.X_test
    assert one.any(axis=0).sum() == 1
    assert one.any(axis=1).mean() == pytest.approx(0.4, abs=0.04)


def test_dependence_sums_the_other_standardised_columns():
    z = CLEAN.X_train[:, :3] / SPREAD
    mixed = stressed(dependence="sum-of-others").X_train
    assert np.corrcoef(mixed[:, 0], z[:, 1] + z[:, 2])[0, 1] == pytest.approx(1)


@given(
    st.lists(st.integers(0, 3), min_size=8, max_size=80), st.floats(0.05, 0.9), st.integers(0, 99)
)
def test_a_split_is_stratified(labels, share, seed):
    y = np.unique(labels, return_inverse=True)[1]
    held = holdout(y, None, share, np.random.default_rng(seed))
    for c, size in enumerate(np.bincount(y)):
        assert abs(held[y == c].sum() - share * size) <= 1
        assert (size > 1) <= held[y == c].sum() < size


@given(st.integers(0, 999))
def test_a_group_stays_on_one_side(seed):
    rng = np.random.default_rng(seed)
    groups = np.unique(rng.integers(20, size=100), return_inverse=True)[1]
    held = holdout(rng.integers(3, size=100), groups, 0.3, rng)
    assert held.any()
    assert set(groups[held]).isdisjoint(groups[~held])


@pytest.mark.parametrize("others", [{}, {"train_size": 300}, {"test_offset": 1}])
def test_runs_that_share_their_rows_get_the_same_faults_as_with_copies(others):
    shared = replace(CLEAN, X_train=rows(0), X_test=rows(1))
    shared.X_train.flags.writeable = shared.X_test.flags.writeable = False
    for share in (0.1, 0.1, 0.3, 0.2, 0.1):
        found, alone = (stressed(split, missing=share, **others) for split in (shared, CLEAN))
        assert_array_equal(found.X_train, alone.X_train)
        assert_array_equal(found.X_test, alone.X_test)


def test_a_later_fault_can_change_the_blanked_rows_that_runs_share():
    shared = replace(CLEAN, X_train=rows(0), X_test=rows(1))
    shared.X_train.flags.writeable = shared.X_test.flags.writeable = False
    changed = stressed(shared, missing=0.1).with_cells("test", 0, Y == 0, 7.0)
    assert (changed.X_test[Y == 0, 0] == 7).all()
    assert_array_equal(stressed(shared, missing=0.1).X_test, stressed(missing=0.1).X_test)
