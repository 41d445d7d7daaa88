import re
from itertools import chain

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from statsmodels.formula.api import ols
from statsmodels.stats.anova import anova_lm

import spdoe
from benchmarks import process
from spdoe import InputError, SpdoeWarning
from spdoe.commands.analyze.report.drawing import effect_chart
from tests.helpers import coded_plan, limits, text_of

CCD = coded_plan(2, design={"type": "central-composite", "center": 5})


def run(plan, truth, noise=0.1, seed=0):
    runs = spdoe.plan(plan).runs
    return runs.assign(y=truth(runs) + np.random.default_rng(seed).normal(0, noise, len(runs)))


def of(result):
    return result.summary["responses"]["y"]


def test_a_square_predicts_0_at_the_centre():
    result = spdoe.analyze(CCD, run(CCD, lambda r: r.A**2 + r.B, 0))
    assert result.predict({"A": 0, "B": 0}).predicted[0] == 0
    assert result.predict({"A": 1, "B": 0.5}).predicted[0] == pytest.approx(1.5)
    assert of(result)["stationary"]["kind"] == "ridge"
    assert "exactly" in limits(result)["no-errors"]


@pytest.mark.slow
@given(st.floats(1e-3, 1e6), st.floats(-1e3, 1e3))
@settings(max_examples=8)
def test_the_chart_of_effects_does_not_change_with_the_units(scale, shift):
    runs = run(CCD, lambda r: r.A + 2 * r.B - 3 * r.A * r.B)
    other = CCD | {"factors": {"A": [scale * (shift - 1), scale * (shift + 1)], "B": [-1, 1]}}
    charts = []
    for result in (
        spdoe.analyze(CCD, runs),
        spdoe.analyze(other, runs.assign(A=scale * (shift + runs.A))),
    ):
        ax = effect_chart(result._analysis.fits[0]).draw().axes[0]
        charts.append(
            {
                t.get_text(): b.get_width()
                for t, b in zip(ax.get_yticklabels(), chain(*ax.containers), strict=True)
            }
        )
    assert list(charts[0]) == list(charts[1])
    assert charts[0] == pytest.approx(charts[1], abs=1e-8)


def test_unbalanced_categories_blocks_and_missed_settings_against_statsmodels():
    factors = {"x": [10, 20, 30], "oven": ["a", "b", "c"]}
    plan = {"design": "full", "factors": factors, "replicates": 3, "block": "day"}
    rng = np.random.default_rng(1)
    runs = run(plan, lambda r: r.x * (r.oven == "b") / 5 + r.day + (r.x - 20) ** 2 / 50, 1)
    runs = runs.assign(x=runs.x + rng.normal(0, 0.5, 27)).drop([0, 5, 13])
    result = spdoe.analyze(plan, runs)
    theirs = ols(
        "y ~ z * C(oven, Sum) + I(z**2) + C(day, Sum)", runs.assign(z=(runs.x - 20) / 10)
    ).fit()
    names = {
        "x": "z",
        "oven": "C(oven, Sum)",
        "x:oven": "z:C(oven, Sum)",
        "x^2": "I(z ** 2)",
        "day": "C(day, Sum)",
    }
    table, ours = anova_lm(theirs, typ=3), result.anova.set_index("source")
    assert_allclose(ours.loc[list(names), ["ss", "df", "F", "p"]], table.loc[list(names.values())])
    assert result.coefficients.set_index("term").coefficient["x:oven[b]"] == pytest.approx(
        theirs.params["z:C(oven, Sum)[S.b]"]
    )
    each = theirs.get_influence()
    assert_allclose(result.residuals.studentized, each.resid_studentized_external)
    assert_allclose(result.residuals.cook, each.cooks_distance[0])
    natural = ols("y ~ x * C(oven, Sum) + I(x**2) + C(day, Sum)", runs).fit().params
    assert sorted(result.natural.coefficient) == pytest.approx(sorted(natural))


def test_prediction_intervals_against_statsmodels():
    runs = run(CCD, lambda r: r.A - r.B**2)
    points = pd.DataFrame({"A": [0.3, 3], "B": [-1, 0]})
    ours = spdoe.analyze(CCD, runs).predict(points)
    theirs = ols("y ~ A * B + I(A**2) + I(B**2)", runs).fit().get_prediction(points).summary_frame()
    assert_allclose(ours.iloc[:, 1:6], theirs.drop(columns="mean_se"))
    assert ours.extrapolated.tolist() == [False, True]


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_sheet_as_it_comes_back_gives_the_result_of_a_clean_one(suffix, tmp_path):
    plan = {
        "design": {"type": "full", "center": 4},
        "factors": {"Temp (°C)": [1.5, 2.5], "resin": ["old", "new"]},
        "replicates": 2,
    }
    runs = run(plan, lambda r: r["Temp (°C)"] + (r.resin == "new")).round(3)
    runs.loc[3, "y"] = np.nan
    messy = runs.assign(
        resin=runs.resin.str.upper(), notes="ok", y=runs.y.astype(object).fillna("n/a")
    )
    messy = messy.sample(frac=1, random_state=0).iloc[:, ::-1].rename(columns=str.upper)
    path = tmp_path / f"back.{suffix}"
    if suffix == "csv":
        text = messy.to_csv(sep=";", index=False).replace(".", ",")
        path.write_text(f"Week 12;;;;;\n\n{text};;;;;\n", encoding="cp1252")
    else:
        messy.to_excel(path, index=False, startrow=2)
    clean, found = spdoe.analyze(plan, runs.dropna()), spdoe.analyze(plan, path)
    assert_frame_equal(found.coefficients, clean.coefficients)
    assert_frame_equal(found.anova, clean.anova)
    assert "missing in 1 run" in limits(found)["missing"]


def test_missed_settings_neither_part_aliases_nor_hide_curvature():
    plan = coded_plan(4, design={"type": "fractional", "runs": 8, "center": 4})
    runs = spdoe.plan(plan).runs
    runs[list("ABCD")] += np.random.default_rng(0).normal(0, 0.04, (12, 4))
    runs["y"] = 3 * runs.A * runs.B + 2 * runs.C**2 + np.random.default_rng(1).normal(0, 0.1, 12)
    result = spdoe.analyze(plan, runs)
    assert re.search("A:B from C:D|C:D from A:B", limits(result)["aliased"])
    assert of(result)["pure_error"]["df"] == 3
    assert of(result)["curvature"]["gap"] == pytest.approx(-2, abs=0.3)
    with pytest.raises(InputError, match=r"cannot estimate.*axial"):
        spdoe.analyze(plan | {"analysis": {"model": "quadratic"}}, runs)


@pytest.mark.parametrize(
    ("names", "terms"),
    [
        (["yield", "Temp (°C)", "A:B"], ["A:B", "yield:A:B"]),
        (["A", "B", "A:B"], ["`A:B`", "A:`A:B`"]),
        (["Intercept", "x", "x^2"], ["`x^2`", "`Intercept`:`x^2`"]),
    ],
)
def test_names_are_any_text(names, terms, tmp_path):
    plan = {"design": "full", "factors": {name: [-1, 1] for name in names}, "replicates": 2}
    runs = run(plan, lambda r: r[names[2]] * (2 + 3 * r[names[0]]), 0.01)
    rows = spdoe.analyze(plan, runs).coefficients
    assert rows.term.is_unique
    assert rows.term[abs(rows.coefficient) > 1].tolist() == terms
    listed = spdoe.analyze(plan | {"analysis": {"model": terms}}, runs).coefficients
    assert_allclose(listed.coefficient[1:], [2, 3], atol=0.02)


@given(st.integers(0, 1000))
@settings(max_examples=10)
def test_reduction_keeps_the_parents_of_what_it_keeps(seed):
    plan = coded_plan(3, design="box-behnken", analysis={"reduce": True})
    terms = of(spdoe.analyze(plan, run(plan, lambda r: 2 * r.A * r.B + r.C**2, seed=seed)))["terms"]
    assert {"A", "B", "C", "A:B", "C^2"} <= set(terms)


def test_box_cox_advises_the_log_and_the_log_predicts_in_the_original_units():
    plan = coded_plan(3, design="full", replicates=2, analysis={"model": "linear"})
    runs = run(plan, lambda r: r.A + r.B / 2 - r.C)
    runs["y"] = np.exp(runs.y)
    assert "transform: log" in limits(spdoe.analyze(plan, runs))["box-cox"]
    logged = spdoe.analyze(plan | {"responses": {"y": {"transform": "log", "goal": "max"}}}, runs)
    assert "box-cox" not in limits(logged)
    assert logged.summary["optimum"]["point"] == {"A": 1, "B": 1, "C": -1}
    assert logged.predictions.predicted[0] == pytest.approx(np.exp(2.5), rel=0.15)


def test_an_inverse_keeps_the_direction_of_a_goal():
    plan = coded_plan(
        2, design="full", replicates=2, responses={"y": {"transform": -1, "goal": "min"}}
    )
    result = spdoe.analyze(plan, run(plan, lambda r: 1 / (3 + r.A - r.B), 0.001))
    assert result.summary["optimum"]["point"] == {"A": 1, "B": -1}
    assert result.path.predicted.is_monotonic_decreasing


@pytest.mark.parametrize(
    ("spoil", "kind", "words"),
    [
        (lambda r: r.y + 2 * (r.index == 6), "outlier", "Row 6 is"),
        (lambda r: r.y + r.A * r.B, "omitted", "A:B"),
        (lambda r: r.y + r.A**2, "curvature", "below"),
    ],
)
def test_a_fault_in_the_data_is_named_and_only_then(spoil, kind, words):
    plan = coded_plan(
        3, design={"type": "full", "center": 2}, replicates=2, analysis={"model": "linear"}
    )
    runs = run(plan, lambda r: r.A - r.B, seed=1)
    assert not limits(spdoe.analyze(plan, runs))
    assert words in limits(spdoe.analyze(plan, runs.assign(y=spoil)))[kind]


@pytest.mark.slow
@given(st.integers(0, 1000))
@settings(max_examples=3)
def test_no_setting_on_a_grid_is_more_desirable_than_the_optimum(seed):
    rng = np.random.default_rng(seed)
    factors = {"A": [-1, 1], "n": {"levels": [0, 6], "type": "integer"}, "kind": ["p", "q", "r"]}
    goals = {
        "u": {"goal": "maximize", "low": 0, "high": 3, "weight": 2},
        "v": {"target": 0.5, "low": -1, "high": 1, "importance": 3},
    }
    plan = {
        "design": {"type": "central-composite", "alpha": "face"},
        "factors": factors,
        "responses": goals,
    }
    runs = spdoe.plan(plan).runs
    result = spdoe.analyze(
        plan | {"analysis": {"model": "quadratic"}},
        runs.assign(u=rng.normal(0.5, 1, 33), v=rng.normal(0, 1, 33)),
    )
    grid = pd.MultiIndex.from_product(
        [np.linspace(-1, 1, 41), range(7), ["p", "q", "r"]], names=list(factors)
    )
    u, v = result.predict(grid.to_frame()).predicted.to_numpy().reshape(2, -1)
    each = (u / 3).clip(0, 1) ** 2 * np.interp(v, [-1, 0.5, 1], [0, 1, 0]) ** 3
    best = result.summary["optimum"]
    assert best["point"]["n"] == pytest.approx(round(best["point"]["n"]))
    assert best["desirability"] >= each.max() ** 0.25 - 1e-6


def test_limits_that_cannot_be_met_are_said_so():
    plan = CCD | {"responses": {"y": {"goal": "maximize", "low": 50, "high": 60}}}
    result = spdoe.analyze(plan, run(CCD, lambda r: -((r.A - 0.5) ** 2) - r.B**2, 0.001))
    assert "unmet" in limits(result)
    assert result.summary["optimum"]["point"] == pytest.approx({"A": 0.5, "B": 0}, abs=0.01)


def test_the_optimum_stays_where_the_runs_have_been():
    plan = coded_plan(3, design="box-behnken", responses={"y": "maximize"})
    result = spdoe.analyze(plan, run(plan, lambda r: r.A + r.B + r.C, 0))
    assert list(result.summary["optimum"]["point"].values()) == pytest.approx(
        [(2 / 3) ** 0.5] * 3, abs=1e-4
    )
    assert "edge" in limits(result)


def test_confirmation_runs_are_set_beside_their_intervals():
    trials = [{"A": 1, "B": 0, "y": 1}, {"A": 1, "B": 0, "y": 3}, {"a": 0, "b": 0}]
    result = spdoe.analyze(CCD | {"confirm": trials}, run(CCD, lambda r: r.A))
    verdicts = [c["responses"]["y"]["verdict"] for c in result.summary["confirmations"]]
    assert verdicts == ["inside", "above", None]
    assert "run 2" in limits(result)["unconfirmed"]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda r: r.assign(y=np.nan), "no results yet"),
        (lambda r: r.assign(y=5), "5 in every run"),
        (lambda r: r.drop(columns="B"), "names 'B', but the sheet has no such column"),
        (lambda r: r.assign(y=r.y.astype(object).mask(r.index == 4, "12%")), "row 4.*% sign"),
        (lambda r: r.assign(A=r.A.mask(r.index == 2)), "row 2, column 'A': the setting is missing"),
        (
            lambda r: r.assign(y=r.y.astype(object).mask(r.index == 4, "<0.1")),
            "row 4.*not a number",
        ),
        (lambda r: r.assign(A=r.B), "B cannot be told apart from A"),
    ],
)
def test_a_sheet_that_cannot_be_analysed_gets_its_cause(spoil, message):
    with pytest.raises(InputError, match=message):
        spdoe.analyze(CCD, spoil(run(CCD, lambda r: r.A)))


def test_a_setting_far_from_its_levels_is_warned_of():
    runs = run(CCD, lambda r: r.A)
    with pytest.warns(SpdoeWarning, match="Row 2 has A = 10"):
        spdoe.analyze(CCD, runs.assign(A=runs.A.mask(runs.index == 2, 10)))


@pytest.mark.parametrize("name", ["process-screening", "process"])
def test_the_shipped_results_are_those_of_the_simulated_process(name, designs):
    assert_frame_equal(pd.read_csv(designs / f"{name}.csv"), process.results(name))


@pytest.mark.slow
def test_the_example_finds_the_true_peak_and_reports_again_from_its_store(cli, tmp_path, pdf_pages):
    assert "spdoe analyze process.yaml process.csv" in cli("init", "process").stdout
    assert cli("analyze", "process.yaml", "process.csv").exit_code == 0
    folder = tmp_path / "reports/process"
    (tmp_path / "process.csv").unlink()
    summary = spdoe.load(folder).summary
    peak = summary["responses"]["yield"]["stationary"]["point"]
    assert peak == pytest.approx({"temperature": 178, "time": 52, "catalyst": 1.6}, rel=0.04)
    true_yield, _ = process.truth(summary["optimum"]["point"])
    found = summary["optimum"]["responses"]["yield"]
    assert found["ci_low"] < true_yield < found["ci_high"]
    assert "The best settings" in pdf_pages(folder / "report.pdf")[0]
    assert " nan" not in text_of(folder)


def test_the_best_of_many_categories_can_be_any():
    plan = {"factors": {"m": list("abcd")}, "responses": {"y": "max"}, "replicates": 2}
    assert spdoe.analyze(plan, run(plan, lambda r: r.m == "b")).summary["optimum"]["point"] == {
        "m": "b"
    }


def test_a_surface_that_keeps_rising_has_no_maximum():
    plan = CCD | {"analysis": {"model": ["A", "B", "A^2"]}}
    result = spdoe.analyze(plan, run(plan, lambda r: r.B - 2 * (r.A - 0.2) ** 2))
    shape = of(result)["stationary"]
    assert (shape["kind"], shape["point"], shape["across"]["kind"]) == ("ridge", None, "maximum")
    assert "straight along B" in repr(result)


@pytest.mark.parametrize("missed", [-0.7, -0.3])
def test_one_missed_setting_adds_no_square(missed):
    plan = coded_plan(3, design="full", replicates=2)
    runs = run(plan, lambda r: r.A)
    runs.loc[runs.A.idxmin(), "A"] = missed
    assert "A^2" not in of(spdoe.analyze(plan, runs))["terms"]


@pytest.mark.parametrize(("target", "nearest"), [(48, 48), (32, 31), (36, 37)])
def test_a_target_is_sought_on_the_grid_of_whole_numbers(target, nearest):
    whole = {"levels": [1, 4], "type": "integer"}
    goal = {"target": target, "low": target - 2, "high": target + 2}
    plan = {"factors": {"n": whole, "k": whole}, "responses": {"y": goal}, "replicates": 2}
    result = spdoe.analyze(plan, run(plan, lambda r: 10 * r.n + 7 * r.k, 0))
    assert result.predictions.predicted[0] == pytest.approx(nearest)
    assert ("target" in limits(result)) == (target != nearest)


def test_an_alias_chain_goes_by_its_active_factors_and_falling_levels_are_spelled_out():
    plan = coded_plan(4, design={"type": "fractional", "runs": 8}, replicates=2)
    plan["factors"]["D"] = [1, -1]
    result = spdoe.analyze(plan, run(plan, lambda r: 3 * r.C + 3 * r.D + 2 * r.C * r.D))
    assert set(of(result)["significant"][:3]) == {"C", "D", "C:D"}
    assert " from 1 to -1)" in repr(result)


def test_the_path_stops_before_a_positive_quantity_turns_negative():
    plan = {"factors": {"a": [1, 3], "b": [-1, 1]}, "replicates": 2, "responses": {"y": "minimize"}}
    runs = spdoe.plan(plan).runs
    runs["y"] = 10 * runs.a + np.random.default_rng(0).normal(size=len(runs))
    path = spdoe.analyze(plan | {"analysis": {"model": "linear"}}, runs).path
    assert path.a.tolist() == pytest.approx([2, 1, 0], abs=0.02)


@pytest.mark.parametrize(
    ("keys", "response", "phrase"),
    [
        ({}, {}, "Lenth's pseudo standard error of the 7 contrasts"),
        ({"replicates": 2}, {"family": "poisson"}, "Pearson's dispersion is"),
        ({"replicates": 2}, {"family": "binomial", "trials": 90}, "a share of 90 trials"),
        ({"replicates": 2}, {"transform": "log"}, "read median for mean"),
        ({"replicates": 2, "block": "day"}, {}, "a new block may shift the level"),
        ({"factors": {"A": ["a", "b", "c"]}, "replicates": 4}, {}, "contrasts.csv has Tukey's"),
    ],
)
def test_the_report_explains_each_kind_of_model(keys, response, phrase):
    plan = coded_plan(3, design="full") | {"responses": {"y": {"goal": "max"} | response}} | keys
    runs = spdoe.plan(plan).runs
    runs["y"] = np.random.default_rng(0).integers(30, 60, len(runs))
    blocks = spdoe.analyze(plan, runs)._report().blocks
    text = " ".join(getattr(block, "caption", getattr(block, "text", "")) for block in blocks)
    assert phrase in text
    assert not re.search(r"\b(nan|None)\b", text)


@pytest.mark.parametrize("seed", range(3))
def test_the_interval_of_a_range_of_categories_ends_at_zero(seed):
    rng = np.random.default_rng(seed)
    runs = pd.DataFrame({"oven": list("abcd") * 6, "heat": np.repeat([1, 2], 12)})
    runs["y"] = 5 * runs.heat + rng.normal(size=24)
    plan = {"factors": {"oven": list("abcd"), "heat": [1, 2]}, "responses": {"y": "maximize"}}
    result = spdoe.analyze(plan | {"analysis": {"model": ["oven", "heat"]}}, runs)
    axes = result.figures["effects-on-y"].axes[0]
    note = axes.child_axes[0].get_yticklabels()[1].get_text()
    size, low, _ = map(float, re.findall(r"-?[\d.]+", note.replace("−", "-")))
    assert size == pytest.approx(np.ptp(runs.groupby("oven").y.mean()), abs=0.01)
    assert low == 0
