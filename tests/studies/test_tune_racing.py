import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import spdoe
from spdoe.commands.tune import run as tune_run
from tests.helpers import blobs, call, prepared


@pytest.fixture
def race():
    return {
        "data": {"frame": blobs(4000, gap=1.0), "target": "y"},
        "classifier": "tree",
        "parameters": {"min_leaf": {"range": [1, 300], "scale": "log"}},
        "strategy": "racing",
        "evaluations": 10,
    }


@pytest.mark.slow
def test_only_points_with_all_rows_and_folds_can_be_the_best(race, tmp_path):
    result = spdoe.tune(race, jobs=1, out=tmp_path, pdf=False)
    table, best = result.evaluations, result.summary["best"]
    stages = table.groupby("stage")[["train_rows", "folds_run"]].first().to_numpy()
    assert stages == pytest.approx(np.array([[300, 1], [800, 1], [2400, 1], [2400, 5]]), abs=2)
    final, early = table[table.stage == 4], table[table.stage < 4]
    assert (best["error"], best["evaluation"]) == tuple(
        final.loc[final.error.idxmin(), ["error", "evaluation"]]
    )
    assert early.best_so_far.isna().all()
    assert not early.within_noise.any()
    assert "points on 80" in (tmp_path / "report.html").read_text("utf-8")

    # A finalist scores what the sequential search gives the same point.
    same = {
        "strategy": "sequential",
        "parameters": {"min_leaf": {"values": final.min_leaf.tolist()}},
    }
    whole = spdoe.tune(race | same, jobs=1).evaluations
    assert sorted(whole.error) == sorted(final.error)
    assert_frame_equal(spdoe.load(tmp_path).evaluations, table)


@pytest.mark.parametrize("stop", [2, 12])
@pytest.mark.slow
def test_an_interrupted_race_has_no_best_point_and_goes_on(race, tmp_path, stop):
    race["data"]["frame"] = race["data"]["frame"][:2000]

    def interrupt(done, total):
        if done >= stop:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        call("tune", race, out=tmp_path).run(interrupt)
    so_far = spdoe.load(tmp_path)
    assert (so_far.best_params, len(so_far.evaluations)) == (None, stop)
    assert "unfinished" in so_far._repr_html_()
    assert tune_run._stored(prepared("tune", race), tmp_path) == stop
    resumed = spdoe.tune(race, jobs=1, out=tmp_path, report=False)
    assert_frame_equal(resumed.evaluations, spdoe.tune(race, jobs=1).evaluations)


def test_a_race_of_a_small_table_says_that_it_is_unsuited(race):
    small = race | {"data": {"frame": blobs(200), "target": "y"}, "evaluations": 4}
    assert "small-race" in [limit["kind"] for limit in spdoe.tune(small, jobs=1).summary["limits"]]


def test_a_batch_is_refused_for_one_shot(race):
    with pytest.raises(spdoe.InputError, match="does not apply to one-shot"):
        spdoe.tune(race | {"strategy": "one-shot", "batch": 2})


def test_the_time_of_a_search_is_extrapolated_by_the_power_of_its_trial_fits(race):
    timing = tune_run.Timing.through({150: 1.0, 300: 4.0, 600: 16.0})
    ready = prepared("tune", race | {"strategy": "sequential"})
    # There are ten points of five fits to 2,400 rows, and two fits to 3,000.
    assert tune_run.seconds_of(ready, timing, 1, racing=False) == pytest.approx(
        50 * 256 + 2 * 400, rel=0.01
    )
    assert tune_run.seconds_of(ready, timing, 1, racing=True) < 0.4 * 50 * 256


def test_a_long_search_of_a_large_table_warns_before_its_first_fit(race, monkeypatch):
    def interrupt(done, total):
        raise KeyboardInterrupt

    monkeypatch.setattr(tune_run, "LARGE", 1000)
    monkeypatch.setattr(tune_run, "LONG", 0.01)
    with (
        pytest.warns(spdoe.SpdoeWarning, match="strategy: racing"),
        pytest.raises(KeyboardInterrupt),
    ):
        call("tune", race | {"strategy": "sequential"}).run(interrupt)


@pytest.mark.slow
def test_the_example_has_an_optimum_inside_its_box(cli):
    cli("init", "svm-optimum")
    summary = spdoe.tune("svm-optimum.yaml", jobs=1).summary
    assert not {"edge", "plateau"} & {limit["kind"] for limit in summary["limits"]}
    assert summary["held_out"]["change"]["high"] < -0.1
