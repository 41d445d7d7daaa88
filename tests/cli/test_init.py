import re

import pandas as pd
import pytest

from spdoe.commands.screen.run import portions
from spdoe.execution import forecast
from spdoe.execution.store import Record
from tests.helpers import blobs, prepared

QUICK = ("--replicates", 1, "--no-report", "--jobs", 1)


@pytest.mark.slow
def test_vehicle_takes_two_commands_and_german_excel_gives_the_same(cli, shared, tmp_path):
    source = shared / "data" / "vehicle.csv"
    table = pd.read_csv(source)
    table.astype(dict.fromkeys(table.columns[:-1], float)).to_csv(
        "Fahrzeuge März.csv", sep=";", decimal=",", encoding="cp1252", index=False
    )
    assert cli("init", source, "--target", "class").exit_code == 0
    assert "decimal commas" in cli("init", "Fahrzeuge März.csv", "--target", "Class").stdout
    assert (
        prepared("screen", "vehicle.yaml").study.cache_keys
        == prepared("screen", "Fahrzeuge März.yaml").study.cache_keys
    )
    assert (
        cli("screen", "vehicle.yaml", "--classifiers", "logistic,knn,tree", *QUICK).exit_code == 0
    )
    assert set(pd.read_csv("reports/vehicle/results.csv").status) == {"ok"}


@pytest.mark.parametrize("target", ["y", "no", "1", "null", 'a: "b" #c', "Größe"])
def test_the_study_is_valid_whatever_the_names(cli, target, tmp_path):
    table = blobs(30).rename(columns={"y": target}).assign(**{"[row], id": range(30)})
    table.to_csv("my #1.csv", index=False)
    outcome = cli("init", "my #1.csv", "--target", target, "--out", "deep/down")
    assert outcome.exit_code == 0
    columns = prepared("screen", tmp_path / "deep/down/my #1.yaml").study.table.columns
    assert [column.role for column in columns[-2:]] == ["target, 3 classes", "dropped as ID-like"]


def test_without_a_target_the_columns_are_listed(cli, tmp_path):
    blobs().to_csv("t.csv", index=False)
    outcome = cli("init", "t.csv")
    assert (outcome.exit_code, "--target: x1, x2, x3, y." in outcome.stderr) == (2, True)
    assert not (tmp_path / "t.yaml").exists()


@pytest.mark.slow
def test_a_dry_run_shows_columns_plan_aliases_fits_and_time_and_writes_nothing(cli, tmp_path):
    blobs().to_csv("t.csv", index=False)
    cli("init", "t.csv", "--target", "y")
    path = tmp_path / "t.yaml"
    path.write_text(
        path.read_text().replace("{type: auto}", "{max_runs: 8}").replace("random-forest", "nb")
    )
    shown = " ".join(cli("screen", path, "--dry-run", "--replicates", 3).stdout.split())
    runs = len(prepared("screen", path).study.plan.runs)
    for part in (
        "y target, 3 classes",
        "8 runs",
        "also includes",
        f"Fits: {runs * 12},",
        "Time: about",
    ):
        assert part in shown
    assert not (tmp_path / "reports").exists()


def test_an_example_whose_sheet_exists_writes_nothing(cli, tmp_path):
    (tmp_path / "process.csv").write_text("mine")
    assert cli("init", "process").exit_code == 2
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("process.csv", "mine")]


def test_a_dry_run_counts_a_shared_fit_once(small, monkeypatch):
    def trial(jobs, *rest):
        first = {job.family: job.cache_key for job in jobs[::-1]}.values()
        return {
            j.cache_key: Record(j.cache_key, 1, "ok", seconds=j.cache_key in first) for j in jobs
        }

    monkeypatch.setattr(forecast, "trial", trial)
    factors = {
        "train_size": [150, 45],
        "deflected_rows": [0.1, 0.5],
        "deflection_amount": [0.1, 0.5],
    }
    study, jobs, *_ = prepared(
        "screen", small | {"factors": factors, "classifiers": ["nb"], "reference": None}
    )
    assert forecast.forecast(portions(study, jobs), [], 1).seconds == {"nb": 2 * study.replicates}


@pytest.mark.slow
@pytest.mark.parametrize("command", ["tune", "compare", "dynamic"])
def test_a_dry_run_counts_the_fits_and_knows_those_that_are_stored(command, cli, save, tmp_path):
    study = {
        "tune": {"data": {"dataset": "iris"}, "evaluations": 4},
        "compare": {"data": {"dataset": "iris"}, "classifiers": ["lda"], "repeats": 1},
        "dynamic": {"cycle": [0, 1], "simulate": {"cycles": 6, "means": {0: [0], 1: [1]}}},
    }[command]
    before = cli(command, path := save(study), "--dry-run").stdout
    assert "Time: about" in before
    assert not (tmp_path / "reports").exists()
    cli(command, path, "--no-report", "--jobs", 1)
    fits, after = re.search(r"Fits: (\d+)", before)[1], cli(command, path, "--dry-run").stdout
    assert f"{fits} of those fits are in the store" in after
    assert "Time:" not in after


@pytest.mark.parametrize(("rows", "strategy"), [(300, "sequential"), (6000, "racing")])
def test_a_tuning_study_races_if_the_table_is_large(rows, strategy, cli):
    blobs(rows).to_csv("data.csv", index=False)
    assert "spdoe tune data-tune.yaml" in cli("init", "data.csv", "--target", "y", "--tune").stdout
    assert prepared("tune", "data-tune.yaml").study.strategy == strategy


def test_a_table_that_would_take_too_long_is_sampled_and_the_study_says_so(cli, monkeypatch):
    blobs(6000).to_csv("data.csv", index=False)
    monkeypatch.setattr("spdoe.starter.size._BUDGET", 0)
    assert "on a sample of 1,000 rows" in cli("init", "data.csv", "--target", "y").stdout
    study = prepared("screen", "data.yaml").study
    assert "1,000 rows" in study.data
    assert "1,000 of the 6,000 rows are drawn at random" in " ".join(study.table.notes)
