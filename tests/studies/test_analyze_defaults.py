"""What `analyze` fits without being told, beside statsmodels and the classical tests."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_ind, ttest_rel
from statsmodels.api import families
from statsmodels.formula.api import glm, ols

import spdoe
from benchmarks import analyze_defaults as sheets
from benchmarks.analyze_defaults import PLAN
from spdoe import InputError
from tests.helpers import coded_plan, limits, prepared, text_of

MODEL = "y ~ (A + B + Q('C'))**2"


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def choices(result):
    return {choice["kind"]: choice["text"] for choice in result.summary["choices"]}


def p_of_a(result):
    return result.anova.set_index("source").p["A"]


def test_a_plain_randomised_sheet_gets_the_plain_analysis(rng):
    runs = sheets.with_days(rng, 0).assign(grade=lambda r: r.y > 20)
    result = spdoe.analyze(PLAN, runs)
    assert not choices(result)
    assert p_of_a(result) == pytest.approx(ols(MODEL, runs).fit().pvalues["A"])


@pytest.mark.parametrize("name", ["block", "Block no.", "day", "Batch"])
def test_a_column_of_blocks_is_fitted(rng, name):
    runs = sheets.in_blocks(rng)
    sheet = runs.rename(columns={"block": name}).drop(columns="run_order")
    result = spdoe.analyze(PLAN, sheet)
    theirs = ols(f"{MODEL} + block", runs.astype({"block": str})).fit()
    assert p_of_a(result) == pytest.approx(theirs.pvalues["A"])
    assert "“block: none”" in str(result).splitlines()[0]
    ignored = spdoe.analyze(PLAN | {"block": "none"}, sheet)
    assert p_of_a(ignored) == pytest.approx(ols(MODEL, runs).fit().pvalues["A"])


def test_a_column_of_blocks_with_a_gap_is_refused(rng):
    runs = sheets.in_blocks(rng)
    with pytest.raises(InputError, match=r"row 3, column 'block'.*block: none"):
        spdoe.analyze(PLAN, runs.assign(block=runs.block.mask(runs.index == 3)))


def test_a_drift_is_fitted_with_blocks_curvature_and_pure_error(rng, tmp_path):
    plan = coded_plan(2, design={"type": "full", "center": 2, "blocks": 2}, replicates=4)
    plan |= {"responses": {"y": "maximize"}}
    runs = spdoe.plan(plan).runs.assign(centre=lambda r: 1.0 * (r.A == 0))
    runs["y"] = 20 + runs.A + 5 * runs.centre + 0.4 * runs.run_order + rng.normal(0, 0.3, 24)
    result = spdoe.analyze(plan, runs, out=tmp_path, pdf=False)
    theirs = ols("y ~ A * B + centre + block + run_order", runs).fit()
    cells = ols("y ~ C(A):C(B):C(block) + run_order", runs)
    table = result.anova.set_index("source")
    assert table.F["A"] == pytest.approx(theirs.tvalues["A"] ** 2)
    rest = cells.endog - cells.exog @ np.linalg.lstsq(cells.exog, cells.endog)[0]
    assert table.loc["Pure error", ["df", "ss"]].tolist() == pytest.approx([13, rest @ rest])
    middle = {"A": 0, "B": 0, "centre": 1, "block": 1.5, "run_order": 12.5}
    assert result.predictions.predicted[0] == pytest.approx(
        theirs.predict(pd.DataFrame([middle]))[0]
    )
    assert f"drifts by {23 * theirs.params.run_order:+.3g}" in choices(result)["drift"]
    assert "drift: false" in text_of(tmp_path)
    assert spdoe.load(tmp_path).anova.equals(result.anova)


def test_the_key_drift_decides_either_way(rng):
    for runs, wanted in (sheets.drifting(rng), False), (sheets.randomised(rng), True):
        result = spdoe.analyze(PLAN | {"analysis": {"drift": wanted}}, runs)
        theirs = ols(MODEL + " + run_order" * wanted, runs).fit()
        assert p_of_a(result) == pytest.approx(theirs.pvalues["A"])
    with pytest.raises(InputError, match="run_order"):
        spdoe.analyze(PLAN | {"analysis": {"drift": True}}, runs.drop(columns="run_order"))


def test_whole_plots_are_read_from_the_run_order(rng):
    runs = sheets.split_plot(rng, [-1, 1] * 3)
    means = runs.groupby(runs.index // 4).y.mean()
    result = spdoe.analyze(PLAN, runs.sample(frac=1, random_state=0))
    assert p_of_a(result) == pytest.approx(ttest_ind(means[::2], means[1::2]).pvalue)
    assert "“whole_plot: none”" in choices(result)["split-plot"]
    assert not choices(spdoe.analyze(PLAN | sheets.PLAIN, runs))
    counted = PLAN | {"responses": {"y": {"family": "poisson"}}}
    with pytest.raises(InputError, match="whole_plot: none"):
        spdoe.analyze(counted, runs.round())


@pytest.mark.parametrize("keys", [{"whole_plot": "batch"}, {}])
@pytest.mark.parametrize("same_order", [False, True])
def test_labels_that_restart_each_day_give_the_paired_test(rng, keys, same_order):
    runs = sheets.restarting(rng)
    runs = runs.assign(batch=runs.A.clip(0)) if same_order else runs
    means = runs.groupby(["day", "A"]).y.mean().unstack()
    result = spdoe.analyze(PLAN | keys, runs)
    assert p_of_a(result) == pytest.approx(ttest_rel(means[-1], means[1]).pvalue)
    assert "8 whole plots" in choices(result)["whole-plots"]


def test_labels_that_restart_unexplained_need_the_run_order_or_are_refused(rng):
    runs, plan = sheets.restarting(rng).drop(columns="day"), PLAN | {"whole_plot": "batch"}
    with pytest.raises(InputError, match="hard_to_change"):
        spdoe.analyze(plan, runs)
    means = runs.groupby(runs.index // 4).mean()
    theirs = ttest_ind(means.y[means.A < 0], means.y[means.A > 0]).pvalue
    assert p_of_a(spdoe.analyze(plan, runs.assign(run_order=runs.index))) == pytest.approx(theirs)


def test_repeats_within_a_whole_plot_do_not_divide_it(rng):
    runs = sheets.split_plot(rng, [-1, 1] * 3).drop(columns="run_order")
    runs = runs.assign(batch=runs.index // 4, rep=runs.index // 2 % 2)
    result = spdoe.analyze(PLAN | {"whole_plot": "batch"}, runs)
    assert result.summary["responses"]["y"]["split_plot"]["whole_plots"] == 6


def test_0_or_1_is_fitted_by_logistic_regression(rng):
    runs, plan = sheets.passes(4)(rng, 1), PLAN | {"responses": {"y": "maximize"}}
    result = spdoe.analyze(plan, runs)
    theirs = glm("y ~ A + B + Q('C')", runs, family=families.Binomial()).fit()
    assert result.coefficients.coefficient.tolist() == pytest.approx(theirs.params.tolist())
    row = result.predictions.iloc[0]
    assert 0 < row.ci_low < row.predicted < row.ci_high < 1
    assert "“family: normal”" in choices(result)["family"]
    assert not choices(spdoe.analyze(PLAN | sheets.PLAIN, runs))


def test_0_or_1_in_a_split_plot_is_predicted_within_0_to_1(rng):
    runs = sheets.split_plot(rng, [-1, 1] * 3).assign(y=lambda r: 1 * (r.y + 3 * r.B > 19))
    row = spdoe.analyze(PLAN, runs).predict({"A": 1, "B": 1, "C": 1}).iloc[0]
    assert 0 <= row.ci_low < row.ci_high == 1


def test_small_counts_are_refused_until_the_plan_names_their_family(rng):
    runs = sheets.whole_numbers(sheets.events(5, 0.7), 3)(rng)
    for sheet in runs, runs.loc[runs.index.repeat(2)].assign(note=range(48)):
        with pytest.raises(InputError, match=r"family: normal.*family: poisson.*trials"):
            spdoe.analyze(PLAN, sheet)
    for family in "normal", "poisson":
        result = spdoe.analyze(PLAN | {"responses": {"y": {"family": family}}}, runs)
        assert "family" not in choices(result)


def test_a_noisy_score_is_not_fitted_as_a_count(rng):
    runs = sheets.whole_numbers(sheets.score(5, 1.5, 1.5, 1, 9), 2)(rng)
    (response,) = prepared("analyze", PLAN, runs)._analysis.experiment.responses
    assert not response.counted


def test_successes_that_a_normal_model_would_take_past_their_trials_are_refused():
    runs = pd.concat([sheets.CUBE] * 2, ignore_index=True)
    runs["y"] = [2, 4, 5, 9, 6, 10, 9, 10, 0, 6, 7, 7, 8, 9, 10, 10]
    assert ols("y ~ A + B + Q('C')", runs).fit().fittedvalues.max() > 10
    with pytest.raises(InputError, match="family: binomial and trials"):
        spdoe.analyze(PLAN | {"analysis": {"model": "linear"}}, runs)


def test_a_score_that_scatters_less_than_a_count_keeps_the_normal_model(rng):
    runs = sheets.randomised(rng, 2)
    score = 2 + runs.A + runs.B / 2 + runs.C / 2 + rng.normal(0, 0.4, len(runs))
    runs = runs.assign(y=score.round().clip(0, 4))
    result, theirs = spdoe.analyze(PLAN, runs), ols(MODEL, runs).fit()
    assert "“family: poisson”" in choices(result)["family"]
    assert p_of_a(result) == pytest.approx(theirs.pvalues["A"])
    assert {"A", "B", "C"} <= set(result.summary["responses"]["y"]["significant"])


def test_few_counts_that_a_model_matches_keep_the_poisson_scatter():
    plan = coded_plan(7, design={"type": "plackett-burman", "runs": 12})
    runs = spdoe.plan(plan).runs.assign(y=[0, 0, 1, 3, 0, 3, 1, 1, 2, 6, 7, 8])
    plan |= {"responses": {"y": {"family": "poisson", "dispersion": "estimated"}}}
    result = spdoe.analyze(plan | {"analysis": {"drift": True}}, runs)
    assert result.summary["responses"]["y"]["counts"]["dispersion_used"] == 1


def test_shares_that_a_normal_model_would_take_below_0_are_refused(rng):
    runs, plan = sheets.randomised(rng), PLAN | {"analysis": {"model": "linear"}}
    with pytest.raises(InputError, match="family: binomial"):
        spdoe.analyze(plan, runs.assign(y=np.exp(runs.A + runs.B + runs.C) / 21))
    assert not choices(spdoe.analyze(plan, runs.assign(y=runs.y / 40)))


def test_a_copied_row_counts_once(rng):
    runs = sheets.randomised(rng)
    result = spdoe.analyze(PLAN, pd.concat([runs, runs[:1]], ignore_index=True))
    assert p_of_a(result) == pytest.approx(ols(MODEL, runs).fit().pvalues["A"])
    assert "row 24" in str(result).splitlines()[0]


def test_a_default_model_gains_a_term_that_stands_out(rng):
    runs = spdoe.plan(plan := coded_plan(4, design="full")).runs
    result = spdoe.analyze(
        plan, runs.assign(y=20 + 5 * runs.A * runs.B * runs.C + rng.normal(0, 1, 16))
    )
    assert result.summary["responses"]["y"]["significant"][0] == "A:B:C"
    assert "A:B:C" in choices(result)["terms"]
    assert "omitted" not in limits(result)


@pytest.mark.parametrize(("goal", "sign"), [("maximize", 1), ("minimize", -1)])
def test_the_best_of_five_equal_categories_loses_the_expected_maximum(rng, goal, sign):
    plan = {"factors": {"A": list("abcde")}, "responses": {"y": goal}}
    runs = pd.DataFrame({"A": list("abcde") * 4, "y": rng.normal(50, 1, 20)})
    result = spdoe.analyze(plan, runs)
    best, se = sign * (sign * runs.groupby("A").y.mean()).max(), result.means.se[0]
    # The largest of five standard normal values has a mean of 1.163.
    assert sign * (best - result.predictions.predicted[0]) / se == pytest.approx(1.163, abs=0.1)
    assert "optimism: ignore" in choices(result)["optimism"]
    raw = spdoe.analyze(plan | {"analysis": {"optimism": "ignore"}}, runs)
    assert raw.predictions.predicted[0] == pytest.approx(best)


def test_a_clear_best_keeps_the_ordinary_interval(rng):
    runs = sheets.randomised(rng).assign(y=lambda r: r.y + 5 * (r.A + r.B - r.C))
    row = spdoe.analyze(PLAN | {"responses": {"y": "maximize"}}, runs).predictions.iloc[0]
    theirs = ols(MODEL, runs).fit().get_prediction(sheets.CUBE[6:7]).conf_int()[0]
    assert [row.ci_low, row.ci_high] == pytest.approx(theirs)


def test_the_interval_at_the_best_settings_allows_for_choosing_among_idle_factors(rng):
    plan = coded_plan(7, design={"type": "plackett-burman", "runs": 12}, responses={"y": "max"})
    runs = spdoe.plan(plan).runs.assign(y=50 + rng.normal(0, 1, 12))
    row = spdoe.analyze(plan, runs).predictions.iloc[0]
    plain = spdoe.analyze(plan | {"analysis": {"optimism": "ignore"}}, runs).predictions.iloc[0]
    assert row.ci_low < 50 < row.ci_high
    assert row.predicted < plain.predicted


def test_the_interval_of_a_reduced_model_holds_the_truth_at_the_best_settings(rng):
    plan = PLAN | {"responses": {"y": "maximize"}, "analysis": {"reduce": True}}
    runs = sheets.randomised(rng).assign(y=lambda r: r.y + 2 * r.A)
    row = spdoe.analyze(plan, runs).predictions.iloc[0]
    assert row.ci_low < 20 + 2 * row.A < row.ci_high


def test_the_interval_for_one_run_says_that_it_is_for_an_average_block(rng):
    runs = sheets.in_blocks(rng)
    text = " ".join(str(spdoe.analyze(PLAN | {"responses": {"y": "maximize"}}, runs)).split())
    assert "over the blocks (95% interval for one run in an average block:" in text


def test_a_fold_over_counts_centre_runs_that_missed_as_repeats():
    plan = coded_plan(3, design={"type": "fractional", "runs": 4, "center": 3})
    runs = spdoe.plan(plan).runs.assign(y=np.arange(7.0))
    runs.loc[runs.A == 0, "A"] = [0.02, -0.03, 0.05]
    more = spdoe.plan(plan | {"augment": {"file": runs, "add": "fold-over"}})
    assert more.summary["pure_error_df"] == 2 + 2
