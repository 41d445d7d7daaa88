import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import betainc, softmax
from sklearn.base import clone

import spdoe
from spdoe import BetaScaler, InputError, measure
from spdoe.membership import dispersion
from tests.plain_scaling import random_memberships, try_every_n

CASES = ["b3-lda", "glass-lda", "iris-lda", "iris-sepal-qda", "vehicle-lda"]


@pytest.mark.parametrize("case", CASES)
def test_against_klar(shared, case):
    folder = shared / "reference" / "scaling"
    table = pd.read_csv(folder / f"{case}.csv", dtype={"class": str})
    y = table.pop("class")
    expected = json.loads((folder / f"{case}.json").read_text())

    scaler = BetaScaler().fit(table, y)
    scaled = scaler.transform(table)
    assert_allclose(scaled, pd.read_csv(folder / f"{case}.scaled.csv"), atol=1e-6, rtol=0)
    assert_allclose(scaler.local_cr_, expected["local_cr"], atol=1e-9)
    shifted = np.isnan(scaler.dispersion_)
    assert_array_equal(
        scaler.dispersion_[~shifted], np.array(expected["chosen_dispersion"])[~shifted]
    )
    raw, after = measure(table, y), measure(scaled, y, assigned=table.idxmax(axis=1))
    assert_allclose(
        [after.cr, raw.ac, raw.as_, after.ac, after.as_],
        [expected[key] for key in ("cr", "raw_ac", "raw_as", "ac", "as")],
        atol=1e-6,
    )


@given(
    seed=st.integers(0, 2**32),
    rows=st.integers(8, 400),
    classes=st.integers(2, 6),
    signal=st.floats(0, 4),
    sharpness=st.sampled_from([0.05, 0.3, 1, 3, 12]),
    votes=st.sampled_from([None, None, 1, 2, 4, 5, 12]),
)
def test_equals_trying_every_n_and_stays_on_the_simplex(
    seed, rows, classes, signal, sharpness, votes
):
    m, y = random_memberships(np.random.default_rng(seed), rows, classes, signal, sharpness, votes)
    scaled = BetaScaler().fit_transform(m, y)
    assert_allclose(scaled, try_every_n(m, y)[0], atol=1e-6, rtol=0)
    assert scaled.min() >= 0
    assert_allclose(scaled.sum(axis=1), 1, atol=1e-12)


@pytest.mark.parametrize(
    ("signal", "sharpness", "votes"), [(0.3, 1, None), (1.5, 3, None), (3, 0.3, None), (1, 1, 5)]
)
def test_regions_large_enough_to_interpolate_equal_trying_every_n(signal, sharpness, votes):
    m, y = random_memberships(np.random.default_rng(2), 1500, 3, signal, sharpness, votes)
    scaler, (scaled, chosen) = BetaScaler(), try_every_n(m, y)
    assert_allclose(scaler.fit_transform(m, y), scaled, atol=1e-9, rtol=0)
    assert_array_equal(scaler.dispersion_, chosen)


@pytest.mark.parametrize("signal", [0.5, 2.5])
def test_coarse_to_fine_search_is_as_good_as_the_full_one(monkeypatch, signal):
    m, y = random_memberships(np.random.default_rng(5), 3000, 2, signal, 1)
    full = BetaScaler().fit_transform(m, y)
    monkeypatch.setattr(dispersion, "_EXHAUSTIVE", 500)
    coarse = BetaScaler().fit_transform(m, y)
    assert measure(coarse, y).cr == pytest.approx(measure(full, y).cr, abs=1e-3)


@pytest.mark.parametrize("mean", [0.002, 0.3, 0.5, 0.8, 0.95, 0.9995])
@pytest.mark.parametrize("ends", [(1, 300_000), (4, 20), (3, 90), (50, 130), (800, 1000)])
def test_interpolated_logits_keep_within_the_assumed_error(mean, ends):
    scores = np.linspace(-4, 4, 41)
    scores = scores if ends[0] > 1 else np.r_[scores, -30, -8, 6, 8]
    sizes = np.unique(np.geomspace(*ends, 60).round())
    logits, columns, bound = dispersion._on_grid(scores, mean, sizes)
    exact = dispersion._logit_quantile(scores[:, None], mean, sizes)
    assert abs(columns.expand(logits.T) - exact).max() < bound


@pytest.mark.parametrize(
    ("cr", "low", "high"), [(0.41, 129, 129_000), (0.5, 8, 8000), (0.52, 2, 900), (0.8, 1, 200)]
)
def test_the_counts_of_rows_that_change_class_are_exact(cr, low, high, monkeypatch):
    monkeypatch.setattr(dispersion, "_TILE_CELLS", 5000)
    rng, sizes = np.random.default_rng(0), np.unique(np.geomspace(low, high, 80).astype(int))
    ranks, truth, share = rng.random(2000), rng.integers(3, size=2000), rng.random(2000) ** 4
    region = dispersion.Region(ranks, np.array([0 * share, share, 1 - share]), 0, truth, cr)
    largest, runner_up = np.maximum(share, 1 - share), np.where(share > 0.5, 1, 2)
    moves = ranks < betainc(cr * sizes[:, None], (1 - cr) * sizes[:, None], largest / (1 + largest))
    expected = moves @ (1 * (truth == runner_up) - (truth == 0))
    assert_array_equal(dispersion._gains(region, sizes), expected)


def test_quantiles_invert_the_cdf_where_scipy_gives_nan():
    ranks = np.array([1e-300, 1e-200, 1e-100, 0.5])
    assert_allclose(betainc(6.3, 0.7, dispersion.quantile(ranks, 0.9, 7)), ranks, rtol=1e-9)


def test_empty_region_is_unchanged_and_one_row_region_is_shifted():
    m = [[0.8, 0.1, 0.1], [0.5, 0.3, 0.2], [0.7, 0.1, 0.2], [0.1, 0.6, 0.3]]
    scaler = BetaScaler().fit(m, ["a", "c", "a", "b"])
    assert_allclose(scaler.transform([[0.1, 0.2, 0.7]]), [[0.1, 0.2, 0.7]])
    assert_allclose(scaler.transform(m)[3], [0, 1, 0])


def test_hard_assignments_become_the_local_correctness_rate():
    scaled = BetaScaler().fit_transform(np.eye(3)[[0, 0, 0, 0, 1, 2]], [0, 0, 0, 1, 1, 2])
    assert_allclose(scaled[0], [0.75, 0.125, 0.125])


def test_dataframe_columns_go_by_name_and_input_is_untouched():
    m, y = random_memberships(np.random.default_rng(1), 90, 3, 1.5, 1)
    labels = np.array(["x", "y", "z"])[y]
    table = pd.DataFrame(m, columns=["x", "y", "z"], index=range(100, 190))
    shuffled = BetaScaler().fit(table[["z", "x", "y"]], labels).transform(table[["y", "z", "x"]])
    assert list(shuffled.columns) == ["y", "z", "x"]
    assert shuffled.index.equals(table.index)
    assert_allclose(shuffled[["x", "y", "z"]], BetaScaler().fit_transform(m, labels), atol=1e-12)
    assert_array_equal(table, m)


def test_a_class_absent_from_the_labels_must_be_named():
    m = [[0.8, 0.1, 0.1], [0.2, 0.7, 0.1]]
    with pytest.raises(InputError, match="3 membership columns but 2 classes"):
        BetaScaler().fit(m, [0, 2])
    assert_allclose(clone(BetaScaler(classes=[0, 1, 2])).fit(m, [0, 2]).local_cr_, [1, 0, np.nan])


@pytest.mark.parametrize("row", [[0.5, 0.6], [-0.2, 1.2], [np.nan, 1], [np.inf, 0]])
def test_scores_are_refused_by_row(row):
    with pytest.raises(InputError, match="row 1"):
        BetaScaler().fit([[0.5, 0.5], row], [0, 1])


@pytest.mark.parametrize("sharpness", [0.2, 1, 4, 30])
def test_interpolating_many_rows_changes_no_membership_beyond_rounding(sharpness, monkeypatch):
    rng = np.random.default_rng(1)
    y = rng.integers(3, size=9000)
    memberships = softmax(sharpness * (np.eye(3)[y] + rng.standard_normal((9000, 3))), axis=1)
    quick = spdoe.BetaScaler().fit_transform(memberships, y)
    monkeypatch.setattr("spdoe.membership.chebyshev.MANY", np.inf)
    assert quick == pytest.approx(
        spdoe.BetaScaler().fit_transform(memberships, y), rel=0, abs=1e-10
    )
