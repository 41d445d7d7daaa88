"""Repeated readings and second grouping columns in `analyze`, beside statsmodels."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.formula.api import ols
from statsmodels.stats.anova import anova_lm

import spdoe
from benchmarks import analyze_defaults as sheets
from benchmarks.analyze_defaults import PLAN
from spdoe import InputError

MODEL = "y ~ (A + B + Q('C'))**2"


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def p_of(result, source="A"):
    return result.anova.set_index("source").p[source]


def kinds(result):
    return [choice["kind"] for choice in result.summary["choices"]]


def readings(rng):
    rows = sheets.randomised(rng, 2)
    rows = rows.loc[rows.index.repeat(5)].reset_index(drop=True)
    return rows.assign(y=rows.y + rng.normal(0, 0.2, 80))


def test_readings_of_one_run_are_averaged(rng, tmp_path):
    rows = readings(rng)
    rows.loc[5, "y"] = np.nan
    result = spdoe.analyze(PLAN, rows, out=tmp_path, pdf=False)
    means = rows.groupby("run_order").mean()
    assert p_of(result) == pytest.approx(ols(MODEL, means).fit().pvalues["A"])
    assert "“readings: separate”" in str(result)
    plan = PLAN | {"whole_plot": "none", "analysis": {"readings": "separate", "drift": False}}
    assert spdoe.analyze(plan, rows).anova.set_index("source").df["Total"] == 78


def test_readings_that_may_be_runs_are_refused_until_the_plan_says(rng):
    rows = readings(rng)
    theirs = ols(MODEL, rows.groupby("run_order").mean()).fit().pvalues["A"]
    for sheet in rows.assign(rep=rows.index % 5), rows.sample(frac=1, random_state=0):
        with pytest.raises(InputError, match=r"readings: mean.*readings: separate"):
            spdoe.analyze(PLAN, sheet)
        result = spdoe.analyze(PLAN | {"analysis": {"readings": "mean"}}, sheet)
        assert p_of(result) == pytest.approx(theirs)


def test_readings_are_found_without_a_run_order(rng):
    rows = readings(rng)
    theirs = ols(MODEL, rows.groupby("run_order").mean()).fit().pvalues["A"]
    rows = rows.drop(columns="run_order")
    assert p_of(spdoe.analyze(PLAN, rows)) == pytest.approx(theirs)
    assert "readings" in kinds(spdoe.analyze(PLAN, rows.drop(index=7)))
    for sheet in rows.sort_values(list("ABC"), kind="stable"), rows.assign(rep=rows.index % 5):
        with pytest.raises(InputError, match=r"readings: mean.*readings: separate"):
            spdoe.analyze(PLAN, sheet)
        result = spdoe.analyze(PLAN | {"analysis": {"readings": "mean"}}, sheet)
        assert p_of(result) == pytest.approx(theirs)


def test_readings_of_unreplicated_runs_are_refused(rng):
    with pytest.raises(InputError, match="readings: mean"):
        spdoe.analyze(PLAN, sheets.read_often(rng, 1, 10))


def test_replicates_in_standard_order_are_runs(rng):
    runs = sheets.read_often(rng, 1, 0, in_order=True)
    for term in 0, runs.A * runs.B * runs.C, runs.A * runs.B + runs.A * runs.C:
        assert "readings" not in kinds(spdoe.analyze(PLAN, runs.assign(y=runs.y + 3 * term)))


@pytest.mark.parametrize("name", ["block", "replicate"])
def test_an_order_that_restarts_gives_no_readings(rng, name):
    runs = pd.concat([sheets.randomised(rng, 1)] * 3, ignore_index=True)
    runs = runs.assign(**{name: runs.index // 8}, y=rng.normal(20, 1, 24))
    assert "readings" not in kinds(spdoe.analyze(PLAN, runs))
    unlabelled = sheets.randomised(rng).assign(run_order=runs.run_order)
    assert "readings" not in kinds(spdoe.analyze(PLAN, unlabelled))


def test_units_that_pass_or_are_counted_are_not_averaged(rng):
    rows = readings(rng)
    counted = PLAN | {"responses": {"y": {"family": "poisson"}}, "whole_plot": "none"}
    for plan, y in (PLAN, rng.integers(0, 2, 80)), (counted, rng.poisson(1, 80)):
        assert "readings" not in kinds(spdoe.analyze(plan, rows.assign(y=y)))
    with pytest.raises(InputError, match="separate plan files"):
        spdoe.analyze(PLAN | {"responses": ["y", "z"]}, rows.assign(z=rng.integers(0, 2, 80)))


@pytest.mark.parametrize("name", ["block", "day"])
@pytest.mark.slow
def test_a_second_grouping_column_is_fitted_with_the_first(rng, name, tmp_path):
    runs = sheets.randomised(rng, 4)
    runs[name], runs["operator"] = runs.index // 16, 1 * (rng.random(32) < 0.5 + 0.3 * runs.A)
    runs["y"] += 8 * runs[name] + 5 * runs.operator
    result = spdoe.analyze(PLAN, runs, out=tmp_path, pdf=False)
    theirs = ols(f"{MODEL} + {name} * operator", runs).fit()
    assert p_of(result) == pytest.approx(theirs.pvalues["A"])
    assert f"combinations of '{name}' and 'operator'" in str(result)
    assert spdoe.analyze(PLAN | {"block": name}, runs).anova.equals(result.anova)


def test_a_column_that_only_coarsens_the_blocks_changes_nothing(rng):
    runs = sheets.in_blocks(rng)
    result = spdoe.analyze(PLAN, runs.assign(week=runs.block // 2, day=runs.block + 7))
    assert result.anova.equals(spdoe.analyze(PLAN, runs).anova)


@pytest.mark.parametrize("size", [4, 5])
def test_a_latin_square_is_refused_with_a_remedy_that_fits_it(rng, size):
    day, operator = np.divmod(np.arange(size**2), size)
    runs = pd.DataFrame({"day": day, "operator": operator, "t": (day + operator) % size})
    runs["y"] = 50 + 3 * day + 3 * operator + 3 * (runs.t == 2) + rng.normal(0, 0.5, size**2)
    levels = {"levels": list(range(size)), "type": "categorical"}
    with pytest.raises(InputError, match=r"both '(day|operator)' and '(day|operator)'.*factors"):
        spdoe.analyze({"factors": {"t": levels}}, runs)
    result = spdoe.analyze({"factors": {"t": levels, "operator": levels}}, runs)
    theirs = anova_lm(ols("y ~ C(day) + C(operator) + C(t)", runs).fit())
    assert p_of(result, "t") == pytest.approx(theirs["PR(>F)"]["C(t)"])
