"""The rates of errors of `analyze`, over many simulated sheets."""

from contextlib import suppress

import numpy as np
import pytest

import spdoe
from benchmarks import analyze_defaults as sheets
from benchmarks import split_plots
from benchmarks.analyze_defaults import PLAN
from spdoe import InputError
from tests.helpers import coded_plan, prepared
from tests.studies.test_split_plots import CUBE


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_the_interval_at_the_best_settings_covers_among_idle_factors(rng):
    plan = coded_plan(11, design={"type": "plackett-burman", "runs": 20}, responses={"y": "max"})
    runs, covered = spdoe.plan(plan).runs, []
    for _ in range(25):
        result = spdoe.analyze(plan, runs.assign(y=50 + rng.normal(0, 1, 20)))
        covered.append(result.predictions.ci_low[0] < 50 < result.predictions.ci_high[0])
    assert np.mean(covered) >= 0.88


def test_the_interval_of_a_reduced_model_covers_at_the_best_settings(rng):
    plan, covered = PLAN | {"responses": {"y": "maximize"}, "analysis": {"reduce": True}}, []
    for _ in range(20):
        runs = sheets.randomised(rng).assign(y=lambda r: r.y + 2 * r.A)
        row = spdoe.analyze(plan, runs).predictions.iloc[0]
        covered.append(row.ci_low < 20 + 2 * row.A < row.ci_high)
    assert np.mean(covered) >= 0.9


def test_a_noisy_score_is_never_fitted_as_a_count(rng):
    answered = 0
    for _ in range(20):
        runs = sheets.whole_numbers(sheets.score(5, 1.5, 1.5, 1, 9), 2)(rng)
        with suppress(InputError):
            (response,) = prepared("analyze", PLAN, runs)._analysis.experiment.responses
            assert not response.counted
            answered += 1
    assert answered >= 15


def test_random_orders_are_seldom_fitted_as_split_plots_and_split_ones_are():
    plain = {"factors": dict.fromkeys("ABC", (-1, 1)), "replicates": 3}

    def split(plan, seed):
        runs = spdoe.plan(plan, seed=seed).runs.drop(columns="whole_plot", errors="ignore")
        result = spdoe.analyze(plain, runs.assign(y=np.sin(runs.run_order) + 9))
        return "split_plot" in result.summary["responses"]["y"]

    assert sum(split(plain, seed) for seed in range(30)) <= 2
    assert all(split(CUBE, seed) for seed in range(5))


def test_the_tests_hold_their_level():
    model, rng = split_plots.blank(split_plots.LIKE_CORROSION, 2), np.random.default_rng(1)
    *ours, _, ignored = np.mean([split_plots.rejections(model, 3, rng) for _ in range(400)], axis=0)
    assert all(0.02 < share < 0.08 for share in ours)
    assert ignored > 0.25
