import os
import signal
import subprocess
import sys
import time

import pytest

import spdoe
from spdoe.evaluation import evaluate


@pytest.mark.slow
def test_report_renders_the_same_files_from_the_store_alone(
    cli, save, small, tmp_path, monkeypatch
):
    path = save(small)
    outcome = cli("screen", path, "--jobs", 1, "--no-pdf")
    assert outcome.exit_code == 0
    assert outcome.stdout.startswith("The largest estimated effect on lda")
    assert "36/36 fits" in outcome.stderr

    folder = tmp_path / "reports" / "study"
    before = {file.name: file.read_bytes() for file in folder.iterdir()}
    assert sorted(before.keys() - {"next.yaml", ".spdoe-lock"}) == [
        "effects.csv", "plan.csv", "report.html", "results.csv", "scenarios.csv", "store.sqlite",
        "summary.json",
    ]  # fmt: skip
    for file in (path, *folder.glob("*.csv"), folder / "report.html"):
        file.unlink()
    monkeypatch.delattr(evaluate, "evaluate")
    assert cli("report", folder, "--no-pdf").exit_code == 0
    assert {file.name: file.read_bytes() for file in folder.iterdir()} == before


def test_options_override_the_file(cli, save, small, tmp_path):
    words = ("--seed", 9, "--replicates", 2, "--out", "o", "--no-report", "--quiet", "--jobs", 1)
    assert cli("screen", save(small), *words).output == ""
    summary = spdoe.load(tmp_path / "o").summary
    assert (summary["seed"], summary["replicates"]) == (9, 2)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["screen", "absent.yaml"], "cannot be read"),
        (["screen", "study.yaml", "--jobs", "0"], "jobs must be"),
        (["screen", "study.yaml", "--replicates", "0"], "replicates: should be"),
        (["screen", "study.yaml", "--seed", "-1"], "seed: should be"),
        (["screen", "study.yaml", "--out", "study.yaml"], "output folder"),
        (["report", "."], "no store.sqlite"),
        (["init", "pb8"], "Did you mean 'pb7'"),
        (["init", "--out", "study.yaml"], "exists already"),
    ],
)
def test_mendable_mistakes_exit_2(cli, save, small, words, message):
    path = save(small)
    text = path.read_text()
    outcome = cli(*words)
    assert outcome.exit_code == 2
    assert message in outcome.stderr
    assert path.read_text() == text


def test_init_hands_out_every_example(cli, designs, tmp_path):
    names = [line.split()[0] for line in cli("init", "--list").stdout.splitlines()]
    assert names == sorted(file.stem for file in designs.glob("*.yaml"))
    for name in names:
        cli("init", name, "--out", "mine")
        assert (tmp_path / "mine" / f"{name}.yaml").read_text() == (
            designs / f"{name}.yaml"
        ).read_text()


def test_help_loads_no_numerical_library():
    code = (
        "import sys, spdoe.cli; print([m for m in ('numpy', 'ruamel', 'bs4') if m in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="sends a signal to a process group")
def test_ctrl_c_exits_130_and_keeps_the_finished_fits(save, small, tmp_path):
    command = ["screen", save(small), "--replicates", "5000", "--jobs", "2", "--out", tmp_path]
    with subprocess.Popen(
        [sys.executable, "-m", "spdoe", *command],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A test run started in the background ignores interrupts, and would hand that on.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stderr.readline()
        while process.poll() is None and (tmp_path / "store.sqlite").stat().st_size < 200_000:
            time.sleep(0.1)
        os.killpg(process.pid, signal.SIGINT)
        rest = process.stderr.read()
    assert process.returncode == 130
    assert "Traceback" not in rest
    assert 0 < spdoe.load(tmp_path).summary["fits"]["ok"] < 60_000
