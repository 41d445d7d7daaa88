"""Binomial and Poisson responses."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from scipy.stats import binom, chi2, poisson
from statsmodels.api import families
from statsmodels.formula.api import glm

import spdoe
from spdoe import InputError
from tests.helpers import limits

SQUARE = {"factors": {"A": [-1, 1], "B": [-1, 1]}, "replicates": 6, "analysis": {"model": "linear"}}
RUNS = spdoe.plan(SQUARE).runs


def analysed(runs, **response):
    return spdoe.analyze(SQUARE | {"responses": {"y": {"goal": "maximize", **response}}}, runs)


def of(result):
    return result.summary["responses"]["y"]


def shares(seed=0):
    rng = np.random.default_rng(seed)
    trials = rng.integers(20, 60, len(RUNS))
    return RUNS.assign(n=trials, y=rng.binomial(trials, expit(0.5 * RUNS.A - 1)))


def test_the_web_experiment(shared):
    runs = pd.read_csv(shared / "reference/experiments/web_binomial.csv")
    plan = {
        "factors": {
            name: {"levels": sorted(set(runs[name])), "type": "categorical"} for name in "ABCD"
        },
        "responses": {"signup": {"family": "binomial", "trials": "visitors"}},
    }
    table = spdoe.analyze(plan, runs).anova.set_index("source").loc[list("ABCD")]
    assert table.sequential_deviance.tolist() == pytest.approx(
        [10.254, 6.930, 2.963, 4.617], abs=1e-3
    )


def test_a_binomial_response_is_a_logistic_regression():
    runs = shares().assign(rest=lambda r: r.n - r.y)
    whole, less = (
        glm(f"y + rest ~ {x}", runs, family=families.Binomial()).fit() for x in ("A + B", "B")
    )
    for table in (runs, runs.assign(y=(runs.y / runs.n).round(3))):
        result = analysed(table, family="binomial", trials="n")
        assert result.coefficients.coefficient.tolist() == pytest.approx(whole.params.tolist())
        assert result.coefficients.p.tolist() == pytest.approx(whole.pvalues.tolist(), rel=1e-5)
        assert result.anova.p[1] == pytest.approx(chi2.sf(less.deviance - whole.deviance, 1))
    theirs = whole.get_prediction(pd.DataFrame({"A": [0.5], "B": [1]})).summary_frame().iloc[0]
    ours = result.predict({"A": 0.5, "B": 1}).iloc[0]
    assert [ours.predicted, ours.ci_low] == pytest.approx([theirs["mean"], theirs.mean_ci_lower])


def test_the_interval_of_one_run_is_the_familys_when_the_mean_is_sure():
    many = pd.concat([RUNS] * 100, ignore_index=True).drop(columns="run_order")
    rng = np.random.default_rng(0)
    for draws, response, scale in (
        (poisson(8), {"family": "poisson"}, 1),
        (binom(30, 0.3), {"family": "binomial", "trials": 30}, 30),
    ):
        result = analysed(many.assign(y=draws.rvs(len(many), random_state=rng)), **response)
        row = result.predict({"A": 0, "B": 0}).iloc[0]
        assert [row.pi_low * scale, row.pi_high * scale] == pytest.approx(draws.ppf([0.025, 0.975]))


def test_overdispersion_widens_the_tests():
    rng = np.random.default_rng(0)
    runs = RUNS.assign(y=rng.poisson(20 * rng.gamma(3, 1 / 3, len(RUNS))))
    theirs = glm("y ~ A + B", runs, family=families.Poisson()).fit(scale="X2", use_t=True)
    result, fixed = (analysed(runs, family="poisson", dispersion=x) for x in ("auto", "fixed"))
    assert result.coefficients.p.tolist() == pytest.approx(theirs.pvalues.tolist(), rel=1e-5)
    assert of(result)["counts"]["dispersion_used"] == pytest.approx(theirs.scale)
    assert "widened" in limits(result)["overdispersion"]
    assert "too confident" in limits(fixed)["overdispersion"]
    assert "overdispersion" not in limits(analysed(shares(), family="binomial", trials="n"))


@pytest.mark.parametrize(
    ("family", "link"),
    [("binomial", lambda y: logit((y + 0.5) / 13)), ("poisson", lambda y: np.log((y + 0.5) / 12))],
)
def test_under_separation_firths_estimate_adds_a_half_to_each_cell(family, link):
    runs = RUNS.assign(y=((RUNS.A > 0) & (RUNS.B > 0)).astype(int))
    result = analysed(runs, family=family, model=["A"])
    assert result.coefficients.coefficient[1] == pytest.approx((link(6) - link(0)) / 2)
    assert of(result)["counts"]["separated_rows"] == runs.index[runs.A < 0].tolist()
    assert "infinite" in limits(result)["separation"]
    # The score test is Pearson's, of 0 events against 6, or of 0 in 12 against 6 in 12.
    score = {"poisson": 6, "binomial": 8 * 22 / 24}[family]
    assert result.anova.p[1] == pytest.approx(chi2.sf(score, 1))


def test_pass_and_fail_stay_between_0_and_1():
    passed = np.random.default_rng(1).random(len(RUNS)) < expit(1 + 1.5 * RUNS.A + RUNS.B)
    results = [
        analysed(RUNS.assign(y=y), family="binomial")
        for y in (passed.astype(int), passed, np.where(passed, "Pass", "FAIL"))
    ]
    assert len({result.predictions.predicted[0] for result in results}) == 1
    row = results[0].predictions.iloc[0]
    assert 0 <= row.pi_low <= row.pi_high <= 1
    assert 0 < row.ci_low < row.predicted < row.ci_high < 1


@pytest.mark.slow
@pytest.mark.parametrize("mean", [10, 1e3, 1e6, 1e9])
def test_counts_of_0_beside_large_ones_get_firths_estimate(mean):
    for seed in range(3):
        y = np.where(RUNS.A > 0, np.random.default_rng(seed).poisson(mean, len(RUNS)), 0)
        result = analysed(RUNS.assign(y=y), family="poisson", goal=None, model=["A"])
        assert result.coefficients.coefficient[1] == pytest.approx(np.log(2 * y.sum() + 1) / 2)


@pytest.mark.parametrize(
    ("change", "response", "message"),
    [
        ({}, {"family": "binomial"}, "without trials"),
        ({}, {"family": "binomial", "trials": 5}, "more successes than trials"),
        ({}, {"family": "binomial", "trials": "tries"}, "no such column"),
        ({"n": np.nan}, {"family": "binomial", "trials": "n"}, "row 0, column 'n'"),
        ({"y": 0.33}, {"family": "binomial", "trials": 2}, "no whole number of its trials"),
        ({"y": 2.5}, {"family": "poisson"}, "whole counts"),
        ({"y": -1}, {"family": "poisson"}, "between 0"),
        ({}, {"family": "poisson", "transform": "log"}, "cannot be combined"),
        ({}, {"trials": "n"}, "binomial only"),
        ({}, {"family": "binomial", "trials": "n", "low": 80}, "share of the trials"),
    ],
)
def test_mistakes_are_named(change, response, message):
    with pytest.raises(InputError, match=message):
        analysed(shares().assign(**change), **response)


def test_the_run_sheet_has_a_column_for_the_trials():
    result = spdoe.plan(SQUARE | {"responses": {"y": {"family": "binomial", "trials": "n"}}})
    assert result.runs.n.isna().all()
    assert "rough guide" in limits(result)["family"]


def test_a_category_without_events_is_still_told_from_the_others():
    runs = pd.DataFrame(
        {"kind": list("aaaaccccdddd"), "y": [0, 0, 0, 0, 300, 150, 330, 180, 90, 200, 120, 60]}
    )
    plan = {
        "factors": {"kind": list("acd")},
        "responses": {"y": {"family": "poisson", "goal": "minimize"}},
    }
    result = spdoe.analyze(plan, runs)
    assert result.summary["optimum"]["as_good"] == {}
    assert result.contrasts.p_adjusted[0] < 0.001


@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_a_prediction_is_the_mean_over_the_blocks(family):
    rng = np.random.default_rng(0)
    runs = pd.DataFrame({"block": np.repeat(list("wxyz"), 60), "A": ["a", "b"] * 120})
    linear = np.repeat([-1.5, -1, 0, 2], 60) + 0.6 * (runs.A == "b")
    counted = family == "poisson"
    runs["y"] = rng.poisson(np.exp(linear)) if counted else rng.binomial(1, expit(linear))
    response = {"family": family, "dispersion": "fixed"}
    result = spdoe.analyze({"factors": {"A": ["a", "b"]}, "responses": {"y": response}}, runs)
    kind = families.Poisson() if counted else families.Binomial()
    theirs, there = glm("y ~ A + block", runs, family=kind).fit(), runs[runs.A == "b"]
    mean = theirs.get_prediction(there, which="mean", average=True)
    margin = 1.959964 * mean.se * kind.link.deriv(mean.predicted)
    ends = kind.link.inverse(kind.link(mean.predicted) + np.array([-1, 1]) * margin)
    row, adjusted = result.predict({"A": "b"}).iloc[0], result.means.iloc[1]
    assert [row.predicted, adjusted["mean"]] == pytest.approx([there.y.mean()] * 2)
    assert [row.ci_low, row.ci_high] == pytest.approx(ends, rel=1e-5)
    assert [adjusted.ci_low, adjusted.ci_high] == pytest.approx(ends, rel=1e-5)
    if counted:
        highest = poisson.ppf(0.975, theirs.predict(there).max())
        assert row.pi_low == 0
        assert highest <= row.pi_high <= highest + 1


def test_blocks_without_events_do_not_raise_the_prediction():
    runs = pd.DataFrame({"block": np.arange(80) // 4, "A": [-1, 1] * 40})
    runs["y"] = np.random.default_rng(0).poisson(np.where(runs.block < 10, 0.02, 1))
    plan = {"factors": {"A": [-1, 1]}, "responses": {"y": {"family": "poisson"}}}
    both = spdoe.analyze(plan, runs).predict(pd.DataFrame({"A": [-1, 1]}))
    assert both.predicted.mean() == pytest.approx(runs.y.mean())
