"""Split plots: their plans, and their analysis beside the classical table and lmerTest."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import f as fisher
from scipy.stats import ncf
from statsmodels.formula.api import mixedlm, ols
from statsmodels.stats.anova import anova_lm

import spdoe
from spdoe import InputError
from tests.helpers import limits

HARD = {"levels": [-1, 1], "hard_to_change": True}
CUBE = {"factors": {"A": HARD, "B": [-1, 1], "C": [-1, 1]}, "replicates": 3}
FURNACE = {
    "factors": {
        "temp": {"levels": [360, 370, 380], "type": "categorical", "hard_to_change": True},
        "coating": ["C1", "C2", "C3", "C4"],
    },
    "responses": ["resistance"],
}


def run(plan, between=2.0, seed=0, truth=lambda r: 20 + r.B):
    runs, rng = spdoe.plan(plan).runs, np.random.default_rng(seed)
    shared = between * rng.standard_normal(len(runs))[runs.whole_plot]
    return runs.assign(y=truth(runs) + shared + rng.standard_normal(len(runs)))


def anova(plan, runs):
    return spdoe.analyze(plan, runs).anova.set_index("source")


@pytest.fixture
def corrosion(shared):
    return pd.read_csv(shared / "reference/experiments/corrosion_split_plot.csv")


def test_boxs_corrosion_experiment(corrosion):
    table = anova(FURNACE, corrosion)
    assert table.ss[["Whole-plot error", "Subplot error"]].tolist() == pytest.approx(
        [14439.625, 1120.875]
    )
    terms = table.loc[["temp", "coating", "temp:coating"]]
    assert terms.error_df.tolist() == pytest.approx([3, 9, 9])
    assert terms.p.tolist() == pytest.approx([0.2093, 0.0020, 0.0241], abs=5e-5)


def test_with_a_run_lost_it_equals_lmertest(corrosion):
    terms = anova(FURNACE, corrosion.drop(index=5)).loc[["temp", "coating", "temp:coating"]]
    assert terms.F.tolist() == pytest.approx([2.689669, 9.963079, 3.268461], rel=1e-5)
    assert terms.error_df.tolist() == pytest.approx([2.9934, 8.0061, 8.0036], rel=1e-3)


def test_an_undeclared_column_of_whole_plots_gives_boxs_table(corrosion):
    plan = FURNACE | {
        "factors": FURNACE["factors"] | {"temp": {"levels": [360, 370, 380], "type": "categorical"}}
    }
    terms = anova(plan, corrosion).loc[["temp", "coating", "temp:coating"]]
    assert terms.p.tolist() == pytest.approx([0.2093, 0.0020, 0.0241], abs=5e-5)


@pytest.mark.parametrize("split", [False, True])
def test_only_a_split_order_is_fitted_as_a_split_plot(split):
    plain = {"factors": dict.fromkeys("ABC", (-1, 1)), "replicates": 3}
    runs = spdoe.plan(CUBE if split else plain).runs.drop(columns="whole_plot", errors="ignore")
    result = spdoe.analyze(plain, runs.assign(y=np.sin(runs.run_order) + 9))
    assert ("split_plot" in result.summary["responses"]["y"]) == split


@given(st.integers(0, 1000))
@settings(max_examples=8)
def test_balanced_data_give_the_classical_table(seed):
    runs = run(CUBE, between=50, seed=seed).rename(columns={"C": "D"})
    means = anova_lm(ols("y ~ A", runs.groupby("whole_plot").mean()).fit())
    ours = anova(CUBE, runs.rename(columns={"D": "C"}))
    assert ours.p["A"] == pytest.approx(means["PR(>F)"]["A"])
    within = anova_lm(ols("y ~ C(whole_plot) + B + D + A:B + A:D + B:D", runs).fit())
    assert ours.p[["B", "A:B"]].tolist() == pytest.approx(within["PR(>F)"][["B", "A:B"]].tolist())
    assert ours.ss["Whole-plot error"] == pytest.approx(4 * means.sum_sq["Residual"])


def test_unbalanced_data_give_statsmodels_reml():
    runs = run(CUBE).drop(index=[0, 1, 9])
    theirs = mixedlm("y ~ A + B + Q('C')", runs, groups=runs.whole_plot).fit(
        method="bfgs", gtol=1e-8
    )
    result = spdoe.analyze(CUBE | {"analysis": {"model": "linear"}}, runs)
    found = result.summary["responses"]["y"]["split_plot"]
    assert result.coefficients.coefficient.tolist() == pytest.approx(
        theirs.fe_params.tolist(), rel=1e-4
    )
    assert [found["subplot"]["variance"], found["whole_plot"]["variance"]] == pytest.approx(
        [theirs.scale, theirs.cov_re.iloc[0, 0]], rel=1e-3
    )


@pytest.mark.parametrize("left", [0, 0.3, 0.9])
def test_a_zero_variance_gives_the_more_cautious_of_two_tests(left):
    runs = run(CUBE, between=0, truth=lambda r: 20 + 0.4 * r.A)
    means = runs.groupby("whole_plot").y.transform("mean")
    error = means - runs.groupby("A").y.transform("mean")
    within = anova(CUBE, runs).ms["Subplot error"]
    runs["y"] += error * (np.sqrt(left * within * 4 / (error @ error)) - 1)
    result = spdoe.analyze(CUBE, runs)
    ours, pooled = (
        result.anova.set_index("source"),
        anova_lm(ols("y ~ (A + B + Q('C'))**2", runs).fit()),
    )
    classical = fisher.sf(ours.ms["A"] / (left * within), 1, 4) if left else 0
    needs_more = left * within * fisher.isf(0.05, 1, 4) > pooled.mean_sq["Residual"] * fisher.isf(
        0.05, 1, 17
    )
    assert needs_more == (left == 0.9)
    assert ours.p["A"] == pytest.approx(classical if needs_more else pooled["PR(>F)"]["A"])
    assert "estimated as 0" in limits(result)["zero-variance"]


def test_lenths_method_works_within_each_stratum():
    factors = dict.fromkeys("ABCD", HARD) | {"E": [-1, 1]}
    every = [":".join(t) for n in range(1, 6) for t in combinations("ABCDE", n)]
    plan = {"factors": factors, "design": {"type": "full"}, "analysis": {"model": every}}
    runs = run(plan, between=10, truth=lambda r: 99 + 20 * r.A + 2 * r.E)
    result = spdoe.analyze(plan, runs)
    found = result.summary["responses"]["y"]
    for stratum, easy in (("whole_plot", False), ("subplot", True)):
        sizes = np.abs([e for term, e in found["effects"].items() if ("E" in term) == easy])
        pse = 1.5 * np.median(sizes[sizes < 3.75 * np.median(sizes)])
        assert found["split_plot"][stratum]["lenth"]["pse"] == pytest.approx(pse)
        se = result.coefficients.set_index("term").se["E" if easy else "A"]
        assert se == pytest.approx(pse / 2)
    assert {"A", "E"} <= set(found["significant"])


def test_a_factor_with_two_whole_plots_is_not_tested():
    plan = CUBE | {"replicates": 1, "design": {"type": "full"}, "analysis": {"model": "linear"}}
    result = spdoe.analyze(plan, run(plan, between=30, truth=lambda r: 99 + 9 * r.B))
    p = result.anova.set_index("source").p
    assert np.isnan(p["A"])
    assert p["B"] < 0.001
    assert "no test of A" in limits(result)["no-errors"]
    assert "A will have no test" in limits(spdoe.plan(plan))["saturated"]


@pytest.mark.parametrize(
    "design",
    [
        {"type": "full"},
        {"type": "full", "center": 3},
        {"type": "full", "whole_plots": 4},
        {"type": "full", "blocks": 2},
        {"type": "central-composite"},
        {"type": "optimal"},
        {"type": "optimal", "runs": 15, "whole_plots": 5, "criterion": "I"},
    ],
)
@pytest.mark.slow
def test_a_plan_keeps_each_whole_plot_together(design):
    plan = CUBE | {"design": design, "replicates": 2}
    runs = spdoe.plan(plan).runs
    assert runs.whole_plot.is_monotonic_increasing
    assert (runs.groupby("whole_plot").A.nunique() == 1).all()
    assert runs.whole_plot.max() == 2 * design.get("whole_plots", runs.whole_plot.max() / 2)
    assert anova(plan, run(plan, truth=lambda r: 20 + 3 * r.B)).p["B"] < 0.001


def test_both_stages_are_randomised():
    sheets = [spdoe.plan(CUBE, seed=seed).runs for seed in range(25)]
    assert len({tuple(runs.A[::4]) for runs in sheets}) > 9
    assert len({tuple(runs.B[:4] + 2 * runs.C[:4]) for runs in sheets}) > 9


def test_each_stratum_has_its_own_power():
    terms = spdoe.plan(
        CUBE | {"power": {"effect": 2, "noise": 1, "whole_plot_noise": 0.5}}
    ).summary["terms"]
    for term, df, variance in (("A", 4, 1 + 4 * 0.25), ("B", 13, 1)):
        assert terms[term]["error_df"] == pytest.approx(df)
        assert terms[term]["power"] == pytest.approx(
            ncf.sf(fisher.isf(0.05, 1, df), 1, df, 24 / variance)
        )


def test_an_optimal_plan_finds_the_crossed_factorial():
    design = {"type": "optimal", "runs": 16, "whole_plots": 4}
    runs = spdoe.plan(
        CUBE | {"replicates": 1, "design": design, "analysis": {"model": "interactions"}}
    ).runs
    assert runs.A.sum() == 0
    assert not runs.groupby("whole_plot")[["B", "C"]].sum().to_numpy().any()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda r: r.drop(columns="whole_plot"), "needs the column 'whole_plot'"),
        (
            lambda r: r.assign(whole_plot=r.whole_plot.where(r.index > 0)),
            "row 0.*whole plot is missing",
        ),
        (lambda r: r.assign(whole_plot=r.index % 4), "hard-to-change 'A'"),
        (lambda r: r.assign(whole_plot=r.index), "24 whole plots for 24 runs"),
    ],
)
def test_faulty_whole_plots_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        spdoe.analyze(CUBE, change(run(CUBE)))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"responses": {"y": {"family": "poisson"}}}, "not supported in a split plot"),
        ({"augment": {"file": "x.csv", "add": "axial"}}, "split plot is not supported"),
        ({"factors": {"A": HARD}}, "one without it"),
        ({"design": {"type": "optimal", "whole_plots": 2}}, "at least 3 whole plots"),
        ({"design": {"type": "latin-hypercube"}}, "nothing to split"),
        ({"design": {"type": "optimal"}, "constraints": ["A + B <= 1"]}, "ties a hard-to-change"),
    ],
)
def test_what_is_not_supported_is_named(keys, message):
    with pytest.raises(InputError, match=message):
        spdoe.plan(CUBE | keys)


@pytest.mark.parametrize("replicates", [1, 2])
def test_missed_settings_do_not_pass_for_whole_plots(replicates):
    plan = {
        "factors": dict.fromkeys("AB", HARD) | dict.fromkeys("CDE", (-1, 1)),
        "design": "full",
        "replicates": replicates,
    }
    runs = run(plan, between=5)
    missed = runs.assign(
        **{
            name: runs[name] + np.random.default_rng(ord(name)).normal(0, 0.03, len(runs))
            for name in "AC"
        }
    )
    exact, rough = anova(plan, runs), anova(plan, missed)
    assert rough.df["Whole-plot error"] == exact.df["Whole-plot error"] == 4 * (replicates - 1)
    assert rough.p[["A", "B", "D"]].tolist() == pytest.approx(
        exact.p[["A", "B", "D"]].tolist(), abs=0.15, nan_ok=True
    )
