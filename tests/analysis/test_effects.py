import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from spdoe import design
from spdoe.analysis.doubts import confusions, omitted_term
from spdoe.analysis.effects import fit_response
from spdoe.analysis.inference import holm
from spdoe.design.terms import model_terms

PB8 = design.plackett_burman(7, generator="--+-+++").to_numpy()
FOLDED = design.fold_over(PB8).to_numpy()
LINEAR = model_terms("linear", 7)


def noise(runs, replicates, seed=0, size=0.01):
    return np.random.default_rng(seed).normal(0, size, (runs, replicates))


@pytest.mark.slow
def test_intervals_cover_under_a_hundredfold_spread_and_shared_draws():
    rng = np.random.default_rng(0)
    truth, spread = np.array([-0.13, 0.12, 0, -0.26, 0, 0.01, 0]), np.geomspace(0.001, 0.1, 8)
    covered, false_alarms = [], []
    for _ in range(1000):
        errors = spread[:, None] * (0.8 * rng.normal(size=10) + 0.6 * rng.normal(size=(8, 10)))
        effects = list(
            fit_response(PB8, LINEAR, (PB8 @ truth / 2)[:, None] + errors).effects.values()
        )
        covered.append([e.low <= t <= e.high for e, t in zip(effects, truth, strict=True)])
        false_alarms.append(
            any(e.significant for e, t in zip(effects, truth, strict=True) if t == 0)
        )
    assert_allclose(np.mean(covered, axis=0), 0.95, atol=0.02)
    assert np.mean(false_alarms) <= 0.05


def test_an_effect_is_a_one_sample_t_test_of_high_minus_low():
    y = noise(8, 5)
    peer = stats.ttest_1samp(y[PB8[:, 2] > 0].mean(axis=0) - y[PB8[:, 2] < 0].mean(axis=0), 0)
    effect = fit_response(PB8, LINEAR, y).effects[(2,)]
    assert_allclose([effect.p, effect.low, effect.high], [peer.pvalue, *peer.confidence_interval()])


def test_pooled_errors_are_least_squares_on_factors_coded_0_and_1():
    y = (1 + 0.05 * PB8[:, [0]]) + noise(8, 3)
    X = sm.add_constant(np.repeat((PB8 + 1) / 2, 3, axis=0))
    peer = sm.OLS(y.ravel(), X).fit()
    model = fit_response(PB8, LINEAR, y, "pooled")
    rows = [model.baseline, *model.effects.values()]
    assert_allclose([[e.value, e.se] for e in rows], np.c_[peer.params, peer.bse])
    assert_allclose([e.p_adjusted for e in rows[1:]], peer.pvalues[1:])
    reduced = sm.OLS(y.ravel(), X[:, peer.pvalues < 0.05]).fit()
    assert_allclose([model.r2, model.r2_significant], [peer.rsquared, reduced.rsquared])


@given(st.integers(0, 2**32))
def test_a_quadratic_is_recovered_with_effects_twice_the_coefficients(seed):
    c = np.random.default_rng(seed).normal(size=6)
    coded = design.central_composite(2).to_numpy()
    a, b = coded.T
    y = c @ [a**0, a, b, a * b, a**2, b**2]
    model = fit_response(coded, model_terms("quadratic", 2), np.c_[y + 1, y - 1])
    assert_allclose([e.value for e in model.effects.values()], 2 * c[1:], atol=1e-7)
    assert model.baseline.value == pytest.approx(c @ [1, -1, -1, 1, 1, 1])


def test_holm_steps_down_and_skips_gaps():
    assert_allclose(holm(np.array([0.01, np.nan, 0.04, 0.03])), [0.03, np.nan, 0.06, 0.06])


def test_holm_against_statsmodels():
    p = np.random.default_rng(0).random(30) ** 4
    assert_allclose(holm(p), sm.stats.multipletests(p, method="holm")[1])


def test_lenth_against_r(shared):
    folder = shared / "reference/experiments"
    table = pd.read_csv(folder / "filtration_2x4.csv").to_numpy(float)
    expected = json.loads((folder / "filtration_2x4.expected.json").read_text())
    pse = expected["models"]["saturated"]["lenth"]["PSE"]
    model = fit_response(table[:, -5:-1], model_terms("linear", 4), table[:, -1:])
    effect = model.effects[(0,)]
    assert (model.method, effect.se, effect.df) == ("lenth", pytest.approx(pse), 5)


def test_a_factor_that_changes_nothing_has_no_effect_and_does_not_fool_lenth():
    coded = design.full_factorial(4).to_numpy()
    y = 1 + np.tile(noise(8, 3), (2, 1)) + noise(16, 3, seed=1, size=1e-15)
    inert = fit_response(coded, model_terms("linear", 4), y).effects[(3,)]
    assert (inert.value, inert.se, inert.p) == (0, 0, 1)
    assert fit_response(coded, model_terms("linear", 4), y[:, :1]).significant == []


def test_a_stray_failure_costs_its_replicate_and_not_the_plan():
    y = noise(16, 6)
    y[3, 2] = np.nan
    model = fit_response(FOLDED, LINEAR, y)
    assert_allclose(model.observed, np.delete(y, 2, axis=1))


def test_only_effects_that_the_remaining_runs_determine_are_given():
    coded = design.full_factorial(3).to_numpy()
    y = 0.1 * coded[:, [1]] + noise(8, 4, size=1e-4)
    y[coded[:, 0] > 0] = np.nan
    model = fit_response(coded, model_terms("linear", 3), y)
    assert list(model.effects) == [(1,), (2,)]
    assert model.effects[(1,)].value == pytest.approx(0.2, abs=1e-3)
    assert model.baseline.value == pytest.approx(-0.1, abs=1e-3)

    y = noise(8, 4)
    y[5] = np.nan
    assert fit_response(PB8, LINEAR, y).effects == {}
    assert fit_response(PB8, LINEAR, y * np.nan) is None


def together(coded):
    """The first and fourth factors hurt, and hurt more together."""
    a, d = coded[:, [0]], coded[:, [3]]
    return 1 - 0.07 * a - 0.13 * d - 0.06 * a * d + noise(len(coded), 10)


def test_an_interaction_posing_as_a_main_effect_is_caught():
    found = {
        (c.term, c.rival, c.weight) for c in confusions(fit_response(PB8, LINEAR, together(PB8)))
    }
    assert ((1,), (0, 3), -1) in found
    assert confusions(fit_response(FOLDED, LINEAR, together(FOLDED))) == []


def test_independent_effects_raise_no_doubt():
    y = 1 - 0.1 * FOLDED[:, [0]] - 0.1 * FOLDED[:, [3]] + noise(16, 10)
    assert confusions(fit_response(PB8, LINEAR, y[:8])) == []
    assert omitted_term(fit_response(FOLDED, LINEAR, y)) is None


@pytest.mark.parametrize("coded", [FOLDED, design.plackett_burman(7, runs=12).to_numpy()])
def test_an_omitted_interaction_is_found_and_named_after_its_active_factors(coded):
    missing = omitted_term(fit_response(coded, LINEAR, together(coded)))
    assert (missing.term, missing.value) == ((0, 3), pytest.approx(-0.12, abs=0.01))
