import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from statsmodels.formula.api import ols

from spdoe.analysis.fitter import least_squares
from spdoe.analysis.kriging import krige
from spdoe.analysis.rates import difference, rate
from spdoe.analysis.replication import INDEPENDENT
from spdoe.analysis.surface import canonical, lack_of_fit_in_blocks
from spdoe.design import central_composite
from spdoe.design.terms import model_terms

PLAN, TERMS = central_composite(2).to_numpy(), model_terms("quadratic", 2)
A, B = PLAN.T


@pytest.mark.parametrize(
    ("heights", "kind", "curvatures", "point"),
    [
        ((A - 0.5) ** 2 + B**2 + (A - 0.5) * B, "minimum", [0.5, 1.5], [0.5, 0]),
        (-(A**2) - 2 * (B + 3) ** 2, "maximum", [-2, -1], [0, -3]),
        (2 * A * B, "saddle", [-1, 1], [0, 0]),
        ((A - B) ** 2 + A, "ridge", [0, 2], None),
    ],
)
def test_canonical_analysis_of_known_quadratics(heights, kind, curvatures, point):
    shape = canonical(least_squares(PLAN, TERMS, heights), 2, INDEPENDENT)
    assert shape.kind(1e-9) == kind
    assert_allclose([c.value for c in shape.curvatures], curvatures, atol=1e-9)
    assert shape.stationary == (None if point is None else pytest.approx(point, abs=1e-9))


def test_lack_of_fit_is_the_f_test_against_a_mean_for_every_point():
    values = np.random.default_rng(0).normal(size=(9, 4)) + np.arange(4) + (A**3)[:, None] / 2
    long = (
        pd.DataFrame(values).assign(a=A, b=B, run=range(9)).melt(["a", "b", "run"], var_name="fold")
    )
    small = ols("value ~ C(fold) + a * b + I(a**2) + I(b**2)", long).fit()
    _, p, df = ols("value ~ C(fold) + C(run)", long).fit().compare_f_test(small)
    found = lack_of_fit_in_blocks(least_squares(PLAN, TERMS, values), PLAN, values)
    assert (found.p, found.df) == pytest.approx((p, df))


def test_kriging_passes_through_its_points_and_follows_a_slanted_valley():
    def height(x):
        return 0.1 + np.tanh(2 * np.square(x.sum(axis=1))) / 2

    known, new = np.random.default_rng(0).uniform(-1, 1, (2, 40, 2))
    surface = krige(known, height(known), [0, 1])
    assert_allclose(surface.predict(known), height(known), atol=2e-3)
    assert np.abs(surface.predict(new) - height(new)).mean() < 0.02
    assert surface.left_out_r2() > 0.9
    assert krige(known, new[:, 0], [0, 1]).left_out_r2() < 0.2


def test_wilsons_interval_holds_the_shares_that_a_score_test_accepts():
    found = rate(np.arange(263) < 81, None)
    for end in (found.low, found.high):
        assert abs(81 / 263 - end) / np.sqrt(end * (1 - end) / 263) == pytest.approx(1.959964)


@pytest.mark.parametrize("size", [1, 10])
def test_the_interval_of_a_paired_difference_covers_also_when_rows_come_in_groups(size):
    rng, groups, covered = np.random.default_rng(0), np.arange(400) // size, []
    for u in rng.random((600, 400 // size)):
        found = difference(
            (u < 0.3)[groups], (abs(u - 0.25) < 0.1)[groups], groups if size > 1 else None
        )
        covered.append(found.low < 0.1 < found.high)
    assert 0.92 < np.mean(covered) < 0.985


def test_a_rate_covers_when_a_groups_rows_are_copies():
    groups, rng = np.repeat(np.arange(10), 20), np.random.default_rng(0)
    found = [rate((rng.random(10) < 0.1)[groups], groups) for _ in range(400)]
    assert np.mean([f.low <= 0.1 <= f.high for f in found]) > 0.93
    same = np.zeros(200, bool)
    assert difference(same, same, groups).high > 0.2
