"""What an analysis says about categories, curvature, repeated blocks and the hull of its runs."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import tukey_hsd
from statsmodels.formula.api import ols
from statsmodels.stats.anova import anova_lm

import spdoe
from spdoe import InputError
from tests.helpers import limits

SQUARE = {"factors": {"A": [-1, 1], "B": [-1, 1]}, "responses": {"y": "maximize"}}


def noisy(runs, mean, noise=0.1):
    return runs.assign(y=mean + np.random.default_rng(0).normal(0, noise, len(runs)))


def test_the_sugar_beet_experiment(shared):
    plan = {"factors": {"treat": list("ABCD")}, "responses": {"yield": "maximize"}}
    result = spdoe.analyze(plan, shared / "reference/experiments/sugar_beet_one_way.csv")
    pairs = result.contrasts.set_index(["first", "second"])
    assert pairs.loc[("B", "A"), ["difference", "ci_low", "ci_high"]].tolist() == pytest.approx(
        [6.3, 3.3122, 9.2878], abs=1e-4
    )
    assert pairs.p_adjusted["D", "C"] == pytest.approx(0.9995, abs=1e-4)
    assert result.summary["optimum"]["as_good"] == {"treat": ["D"]}
    assert "treat = D may be as good" in str(result)


@pytest.mark.parametrize(("goal", "rivals"), [("maximize", {"c", "d"}), ("minimize", {"a"})])
def test_tukeys_comparisons_are_scipys(goal, rivals):
    runs = pd.DataFrame({"kind": list("aaabbbbccddddd")})
    runs = noisy(runs, runs.kind.map({"a": 40, "b": 41, "c": 42, "d": 42}))
    result = spdoe.analyze({"factors": {"kind": list("abcd")}, "responses": {"y": goal}}, runs)
    theirs, pairs = (
        tukey_hsd(*(part.y for _, part in runs.groupby("kind"))),
        np.triu_indices(4, 1)[::-1],
    )
    assert result.contrasts.p_adjusted.tolist() == pytest.approx(theirs.pvalue[pairs], abs=1e-8)
    assert result.contrasts.ci_low.tolist() == pytest.approx(
        theirs.confidence_interval().low[pairs]
    )
    best = result.summary["optimum"]
    assert {best["point"]["kind"], *best["as_good"].get("kind", [])} == rivals


def test_adjusted_means_undo_an_imbalance():
    runs = pd.DataFrame({"kind": list("aaaabbbbcccc"), "x": [0, 0, 0, 1, 0, 1, 1, 1, 0, 0, 1, 1]})
    plan = {"factors": {"kind": list("abc"), "x": [0, 1]}, "analysis": {"model": "linear"}}
    means = spdoe.analyze(plan, noisy(runs, 40 + 10 * runs.x, 0.01)).means
    assert means["mean"].tolist() == pytest.approx([45] * 3, abs=0.03)


def test_the_given_cases(shared):
    cases = shared / "cases"
    result = spdoe.analyze(cases / "two-factors.yaml", cases / "curvature.csv")
    assert result.summary["responses"]["y"]["significant"] == ["A"]
    assert "curvature" in limits(result)
    assert "outlier" not in limits(result)
    result = spdoe.analyze(cases / "triangle.yaml", cases / "triangle.csv")
    assert result.predictions.extrapolated[0]
    assert "extrapolated" in limits(result)


@pytest.mark.parametrize("model", [None, "linear", ["A", "B", "curvature"]])
def test_curvature_has_a_term_of_its_own(model):
    runs = spdoe.plan(SQUARE | {"design": {"type": "full", "center": 4}}).runs
    runs = noisy(runs, 40 + runs.A + 3 * (runs.A == 0)).assign(centre=lambda r: 1.0 * (r.A == 0))
    result = spdoe.analyze(SQUARE | {"analysis": {"model": model}}, runs)
    theirs = ols(f"y ~ A {'+' if model else '*'} B + centre", runs).fit()
    assert result.coefficients.p.tolist() == pytest.approx(theirs.pvalues.tolist())
    best = result.summary["optimum"]
    assert best["point"] == {"A": 0, "B": 0}
    assert best["responses"]["y"]["predicted"] == pytest.approx(runs.y[runs.A == 0].mean())
    listed = spdoe.analyze(SQUARE | {"analysis": {"model": ["A", "B"]}}, runs)
    assert "add Curvature to the listed model" in limits(listed)["curvature"]


def test_lack_of_fit_is_tested_when_the_replicates_are_blocks():
    plan = SQUARE | {"replicates": 3, "block": "day", "analysis": {"model": "linear"}}
    runs = spdoe.plan(plan).runs
    runs = noisy(runs, 40 + runs.day + 0.1 * runs.A * runs.B).drop(index=3)
    theirs = anova_lm(*(ols(f"y ~ C(day) + A {x} B", runs).fit() for x in "+*"))
    found = spdoe.analyze(plan, runs).summary["responses"]["y"]
    assert found["lack_of_fit"]["p"] == pytest.approx(theirs["Pr(>F)"][1])
    assert found["pure_error"]["df"] == theirs.df_resid[1]


def test_a_corner_that_was_never_run_is_an_extrapolation():
    runs = pd.DataFrame({"A": [-1, 1, -1] * 2, "B": [-1, -1, 1] * 2})
    result = spdoe.analyze(SQUARE, noisy(runs, 40 + 2 * runs.A + runs.B))
    assert "were run is A = 1 and B = −1" in limits(result)["extrapolated"]
    points = pd.DataFrame({"A": [0, 0.2, -0.5], "B": [0, 0.2, -0.5]})
    assert result.predict(points).extrapolated.tolist() == [False, True, False]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::spdoe.SpdoeWarning")
@given(st.integers(0, 10**6))
@settings(max_examples=40)
def test_a_singular_sheet_is_refused_or_predicted_soundly(seed):
    rng = np.random.default_rng(seed)
    count = rng.integers(4, 16)
    runs = pd.DataFrame(rng.choice([0, 0.1, 0.5, 0.9, 1], (count, 2)), columns=["A", "B"])
    runs["C"] = [
        runs.A,
        1 - runs.A,
        (runs.A + runs.B) / 2,
        runs.A * runs.B,
        1 - (runs.A + runs.B) / 2,
    ][seed % 5]
    model = [None, "linear", "interactions", "quadratic", ["A", "B", "C"]][seed // 5 % 5]
    plan = {"factors": dict.fromkeys("ABC", (0, 1)), "responses": {"y": "maximize"}}
    with suppress(InputError):
        result = spdoe.analyze(plan | {"analysis": {"model": model}}, noisy(runs, 40 + runs.A))
        assert abs(result.predict(runs).predicted - 40.5).max() < 1.5


def test_each_response_has_the_hull_of_its_own_runs():
    plan = SQUARE | {"replicates": 3, "responses": {"y": "maximize", "z": {}}}
    runs = spdoe.plan(plan).runs
    runs = noisy(runs, 40 + runs.A + runs.B).assign(z=lambda r: r.y)
    result = spdoe.analyze(plan, runs.assign(y=runs.y.where(runs.A + runs.B < 2)))
    assert result.predictions.extrapolated.tolist() == [True, False]
    assert "extrapolated" in limits(result)


def test_a_category_as_near_the_target_on_its_other_side_is_as_good():
    runs = pd.DataFrame({"kind": list("abc") * 4})
    plan = {"factors": {"kind": list("abc")}, "responses": {"y": {"target": 50}}}
    best = spdoe.analyze(plan, noisy(runs, runs.kind.map({"a": 48, "b": 52, "c": 55}))).summary[
        "optimum"
    ]
    assert {best["point"]["kind"], *best["as_good"]["kind"]} == {"a", "b"}
