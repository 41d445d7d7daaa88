import shutil
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from spdoe.execution.store import FORMAT

FORMATS = Path(__file__).parent / "formats"


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_folder_of_every_format_gives_the_tables_it_gave_then(number, cli, tmp_path):
    old = FORMATS / str(number)
    shutil.copy(old / "store.sqlite", tmp_path)
    assert cli("report", tmp_path, "--no-pdf").exit_code == 0
    assert "Singular covariance" in (tmp_path / "report.html").read_text("utf-8")
    for name in ("plan.csv", "results.csv", "effects.csv"):
        then, now = pd.read_csv(old / name), pd.read_csv(tmp_path / name)
        assert_frame_equal(now.iloc[:, : then.shape[1]], then)


@pytest.mark.parametrize("old", sorted(FORMATS.glob("*-*")), ids=lambda path: path.name)
def test_a_store_of_every_other_command_gives_the_tables_it_gave_then(old, cli, tmp_path):
    shutil.copy(old / "store.sqlite", tmp_path)
    assert cli("report", tmp_path, "--no-pdf").exit_code == 0
    tables = list(old.glob("*.csv"))
    assert tables
    for path in tables:
        then, now = pd.read_csv(path), pd.read_csv(tmp_path / path.name)
        assert_frame_equal(now.iloc[:, : then.shape[1]], then)
