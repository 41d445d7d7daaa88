"""No command replaces a file that spdoe did not write, or loses another command's output."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import spdoe
from spdoe.command import command as declared
from spdoe.execution.ownership import writers
from tests.execution.test_formats import FORMATS
from tests.helpers import blobs, predictions, table_study

QUICK = ("--no-report", "--jobs", 1)
COMMANDS = {
    "screen": ("screen", "s.yaml"),
    "compare": ("compare", "t.csv", "--target", "y", "--classifiers", "lda", "--repeats", 1),
    "score": ("score", "p.csv", "--target", "y"),
    "tune": ("tune", "u.yaml"),
}


@pytest.fixture
def run(cli):
    blobs(60).to_csv("t.csv", index=False)
    predictions().to_csv("p.csv", index=False)
    data = "data: {file: t.csv, target: y}\n"
    Path("s.yaml").write_text(f"{data}factors: {{missing: [0, 0.2]}}\nclassifiers: [lda]\n")
    Path("u.yaml").write_text(f"{data}classifier: svm\nevaluations: 5\nfolds: 2\n")
    return lambda command, out=".": cli(*COMMANDS[command], "--out", out, *QUICK)


def contents(folder=Path()):
    files = (path for path in folder.iterdir() if path.is_file())
    stays = ".spdoe-lock" if (folder / "store.sqlite").exists() else None
    return {path.name: path.read_bytes() for path in files if path.name != stays}


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("screen", "results.csv"),
        ("screen", "plan.csv"),
        ("screen", "next.yaml"),
        ("compare", "measures.csv"),
        ("score", "summary.json"),
        ("tune", "evaluations.csv"),
    ],
)
def test_a_users_file_is_refused_before_any_work(run, command, name):
    Path(name).write_text("run,replicate,mine\n1,1,2\n")
    before, outcome = contents(), run(command)
    assert outcome.exit_code == 2
    assert f"would replace {name}," in outcome.stderr
    assert contents() == before


def test_a_users_file_that_begins_like_spdoes_is_still_the_users(run):
    Path("scaled.csv").write_text("ticket,assigned,owner\n1,yes,Ada\n")
    assert "would replace scaled.csv," in run("score").stderr


def test_a_folder_that_spdoe_has_used_still_guards_new_and_edited_files(run):
    Path("report.pdf").write_text("mine, and not written without a report")
    Path(".notes.part").write_text("mine")
    assert run("compare").exit_code == run("compare").exit_code == 0
    Path("plan.csv").write_text("run,temperature\n1,20\n")
    assert "would replace plan.csv," in run("screen").stderr
    with Path("pairs.csv").open("a") as file:
        file.write("my remark\n")
    assert "would replace pairs.csv," in run("compare").stderr
    assert Path(".notes.part").exists()


def test_python_and_the_report_command_refuse_too(run, cli, tmp_path):
    run("screen", "out")
    Path("effects.csv").write_text("mine")
    assert cli("report", "out", "--out", ".", "--no-report").exit_code == 2
    with pytest.raises(spdoe.SpdoeError, match=r"would replace effects\.csv"):
        spdoe.screen(table_study(blobs()), out=tmp_path, jobs=1)
    assert Path("effects.csv").read_text() == "mine"
    for _ in range(2):  # a folder without a store is known by its tables
        assert cli("report", "out", "--out", "copy", "--no-report").exit_code == 0


@pytest.mark.slow
def test_another_commands_output_is_kept_and_its_place_is_told(run, cli):
    cli("screen", "s.yaml", "--out", "out", "--no-pdf", "--jobs", 1)
    before = contents(Path("out"))
    del before["store.sqlite"]
    assert f"kept in {Path('out', 'screen')}" in run("compare", "out").stderr
    assert contents(Path("out", "screen")) == before
    assert "kept in" not in run("compare", "out").stderr
    assert f"kept in {Path('out', 'compare')}" in run("screen", "out").stderr


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.slow
def test_every_file_of_a_command_is_guarded_and_is_known_without_the_list(run, command):
    run(command, "out")
    written = dict.fromkeys(contents(Path("out")).keys() - {"store.sqlite"}, command)
    assert written.keys() <= {*declared(command).output_files, "summary.json"}
    assert writers(Path("out")) == written
    with closing(sqlite3.connect("out/store.sqlite")) as store:
        store.execute("DROP TABLE files")
    assert writers(Path("out")) == written
    assert run(command, "out").exit_code == 0


@pytest.mark.slow
@pytest.mark.parametrize("old", sorted(FORMATS.glob("1*")), ids=lambda path: path.name)
def test_the_folder_of_an_earlier_version_counts_as_spdoes(old, cli, tmp_path):
    shutil.copytree(old, tmp_path / "old")
    for _ in range(2):
        assert cli("report", "old", "--no-report").exit_code == 0
