import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import spdoe
from spdoe.execution.store import FORMAT, versions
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


def assert_as_then(now, then):
    """Only an interval that was impossible may differ: one beyond a bound, or of no width."""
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


def test_reading_a_store_of_format_1_leaves_it_as_it_is(tmp_path):
    shutil.copy(FORMATS / "1-screen-table" / "store.sqlite", tmp_path)
    before = (tmp_path / "store.sqlite").read_bytes()
    assert "old-fits" not in limits(spdoe.load(tmp_path))
    assert (tmp_path / "store.sqlite").read_bytes() == before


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
