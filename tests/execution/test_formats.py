import json
import shutil
from dataclasses import asdict
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import spdoe
from spdoe.evaluation.measures import MEASURES, SCORES
from spdoe.execution.store import FORMAT, open_store, versions
from spdoe.execution.upgrade import upgrade_study
from tests.execution.test_runner import ask, fits_made
from tests.helpers import blobs, limits, table_study

FORMATS = Path(__file__).parent / "formats"


def as_named_then(path):
    """In results.csv, `Brier` and `log_loss` were the names of the scaled scores."""
    table = pd.read_csv(path)
    if path.name != "results.csv":
        return table
    assert table.Brier.equals(table.raw_Brier)
    assert table.log_loss.equals(table.raw_log_loss)
    return table.assign(Brier=table.scaled_Brier, log_loss=table.scaled_log_loss)


def with_one_verdict(now, then):
    """effects.csv once had only the plain verdicts, and later a second column of detailed ones."""
    if "detailed_verdict" in then:
        return now, then.assign(verdict=then.detailed_verdict).drop(columns="detailed_verdict")
    if {"term", "verdict"} <= set(then):
        finer = r".*(size uncertain|alone|unconfirmed)"
        now = now.assign(verdict=now.verdict.replace(finer, "inconclusive", regex=True))
    return now, then


def assert_as_then(now, then):
    """Only an interval that was impossible may differ: one beyond a bound, or of no width."""
    now, then = with_one_verdict(now, then)
    for low in then.columns[then.columns.str.endswith("_low")]:
        high = low.removesuffix("low") + "high"
        cut = {
            low: now[low].isin([-2, -1, 0]) & (then[low] < now[low]),
            high: now[high].isin([1, 2]) & (then[high] > now[high]),
        }
        blank = now[low].isna() & (then[low] == then[high])
        then = then.assign(**{end: then[end].mask(cut[end] | blank, now[end]) for end in cut})
    assert_frame_equal(now.iloc[:, : then.shape[1]], then)


@pytest.mark.slow
@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_folder_of_every_format_gives_the_tables_it_gave_then(number, cli, tmp_path):
    old = FORMATS / str(number)
    shutil.copy(old / "store.sqlite", tmp_path)
    assert cli("report", tmp_path, "--no-pdf").exit_code == 0
    assert "Singular covariance" in (tmp_path / "report.html").read_text("utf-8")
    for name in ("plan.csv", "results.csv", "effects.csv"):
        then, now = pd.read_csv(old / name), as_named_then(tmp_path / name)
        assert_as_then(now, then)


@pytest.mark.slow
@pytest.mark.parametrize("old", sorted(FORMATS.glob("*-*")), ids=lambda path: path.name)
def test_a_store_of_every_other_command_gives_the_tables_it_gave_then(old, cli, tmp_path):
    shutil.copytree(old, tmp_path, ignore=shutil.ignore_patterns("*.csv"), dirs_exist_ok=True)
    assert cli("report", tmp_path, "--no-pdf").exit_code == 0
    tables = list(old.glob("*.csv"))
    assert tables
    for path in tables:
        then, now = pd.read_csv(path), as_named_then(tmp_path / path.name)
        assert_as_then(now, then)


@pytest.mark.parametrize("old", ["1-screen-table", "1-compare", "2"])
def test_reading_an_old_store_leaves_it_as_it_is(old, tmp_path):
    shutil.copy(FORMATS / old / "store.sqlite", tmp_path)
    before = (tmp_path / "store.sqlite").read_bytes()
    assert "old-fits" not in limits(spdoe.load(tmp_path))
    with open_store(tmp_path, write=False) as store:
        assert bool(store.kept_predictions()) == (old == "2")
    assert (tmp_path / "store.sqlite").read_bytes() == before


@pytest.mark.parametrize("old", sorted(FORMATS.iterdir()), ids=lambda path: path.name)
def test_a_study_in_todays_shape_is_left_as_it_is(old):
    with open_store(old, write=False) as store:
        kind, description = store.study()
    assert upgrade_study(kind, description) == (description, {})


def test_a_comparison_that_called_its_scores_scaled_describes_them_as_today():
    then = [asdict(MEASURES[name].scaled().info) | {"name": name} for name in SCORES]
    study = json.dumps({"candidates": [], "judging": {"measures": then}})
    now = json.loads(upgrade_study("compare", study)[0])["judging"]["measures"]
    assert now == json.loads(json.dumps([asdict(MEASURES[name].info) for name in SCORES]))


def test_a_study_run_into_a_store_of_format_1_migrates_it_and_reuses_its_fits(tmp_path):
    old, study = FORMATS / "1-screen-table", table_study(blobs(gap=1).round(6), replicates=4)
    study |= {"measures": ["CR", "Ac", "AS"]}
    shutil.copy(old / "store.sqlite", tmp_path)
    ask(tmp_path, f"UPDATE environments SET versions = '{json.dumps(versions())}'")
    assert (fits_made(study, tmp_path), ask(tmp_path, "PRAGMA user_version")) == (0, (FORMAT,))
    result = spdoe.load(tmp_path)
    assert result.effects.se.tolist() == pytest.approx(pd.read_csv(old / "effects.csv").se.tolist())
    assert "An earlier version of spdoe stored those fits" in limits(result)["old-fits"]
    # Format 1 kept no predictions, so another measure makes the fits again.
    other = study | {"measures": ["f1"]}
    assert fits_made(other, tmp_path) == 8
    assert_frame_equal(spdoe.load(tmp_path).effects, spdoe.screen(other, jobs=1).effects)
