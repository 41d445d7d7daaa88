"""Consoles, shells, damaged stores and fits that fail or hang."""

import io
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier

import spdoe
from spdoe.execution import pace
from spdoe.inputs import shell
from tests.helpers import blobs, limits, table_study

SCREEN = ("screen", "s.yaml", "--out", "out", "--no-report", "--jobs", "1")
MOODY = """
from pathlib import Path
from sklearn.dummy import DummyClassifier

class Moody(DummyClassifier):
    def fit(self, X, y):
        assert Path("mended").exists()
        return super().fit(X, y)
"""


@pytest.fixture
def study(cli):
    def write(classifiers="[lda]"):
        blobs(60).to_csv("t.csv", index=False)
        Path("s.yaml").write_text(
            "data: {file: t.csv, target: y}\nfactors: {label_noise: [0, 0.4]}\nreplicates: 2\n"
            f"classifiers: {classifiers}\n"
        )

    return write


def test_a_result_prints_on_a_windows_console(monkeypatch):
    result = spdoe.screen(table_study(blobs(), factors={"test_noise": [0, 3]}), jobs=1)
    monkeypatch.setattr(sys, "stdout", console := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    console.write(str(result))
    assert "−" in repr(result)
    assert str(result) == repr(result).replace("−", "-")


def test_commands_are_quoted_for_the_system(monkeypatch):
    words = ["spdoe", r"C:\my data\s.yaml", "a,b", r"out\x"]
    with monkeypatch.context() as patch:
        patch.setattr(shell.os, "name", "nt")
        for_windows = shell.command_line(words)
    assert for_windows == r'spdoe "C:\my data\s.yaml" "a,b" out\x'


WITHOUT_PRIVATE_PARTS = """
import sys
import sklearn.model_selection._search, sklearn.svm
del sklearn.svm._libsvm, sklearn.model_selection._search.BaseSearchCV
sys.modules["sklearn.svm._libsvm"] = None
import spdoe.commands.screen.run
print("matplotlib" in sys.modules, flush=True)
from spdoe.cli import main
main()
"""


@pytest.mark.slow
def test_a_screening_needs_neither_matplotlib_nor_scikit_learns_private_parts(study):
    """Only the report needs the first, and only the SVM the second."""
    study("[lda, svm]")
    command = [sys.executable, "-c", WITHOUT_PRIVATE_PARTS, *SCREEN]
    assert subprocess.run(command, capture_output=True).stdout.split()[0] == b"False"
    fits = pd.read_csv("out/results.csv").groupby("classifier")
    assert fits.status.agg(set).to_dict() == {"lda": {"ok"}, "svm": {"failed"}}
    assert "_libsvm" in fits.message.first()["svm"]


@pytest.mark.slow
@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_standard_output_gives_a_message_and_loses_no_table(study):
    study()
    with open("/dev/full", "w") as full:
        command = [sys.executable, "-m", "spdoe", *SCREEN]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1
    assert "standard output cannot be written" in done.stderr
    assert "Traceback" not in done.stderr
    assert Path("out/effects.csv").exists()


@pytest.mark.parametrize("damage", ["'{\"CR'", "'7'"])
def test_a_damaged_fit_is_named_and_then_made_again(study, cli, damage):
    study()
    cli(*SCREEN)
    before = Path("out/results.csv").read_bytes()
    with closing(sqlite3.connect("out/store.sqlite")) as store, store:
        store.execute(f"UPDATE fits SET measures = {damage} WHERE replicate = 2")
    assert "is damaged" in cli("report", "out", "--no-report").stderr
    assert Path("out/results.csv").read_bytes() == before
    assert "They are made again" in cli(*SCREEN).stderr
    assert Path("out/results.csv").read_bytes() == before


def test_an_undefined_value_in_a_stored_fit_is_no_damage(study, cli):
    study()
    cli(*SCREEN)
    with closing(sqlite3.connect("out/store.sqlite")) as store, store:
        store.execute("""UPDATE fits SET measures = '{"a": NaN, ' || substr(measures, 2)""")
    again = cli(*SCREEN)
    assert again.exit_code == 0
    assert "damaged" not in again.stderr


@pytest.mark.slow
def test_a_stored_failure_lasts_as_long_as_its_cause_and_strict_makes_it_an_error(study, cli):
    Path("moody.py").write_text(MOODY)
    study('[lda, "moody.py:Moody"]')
    assert [cli(*SCREEN, *words).exit_code for words in ([], ["--strict"])] == [0, 1]
    Path("mended").touch()
    assert cli(*SCREEN, "--strict").exit_code == 0


class Slow(DummyClassifier):
    def fit(self, X, y):
        while "Slow" not in pace._told:
            time.sleep(0.01)
        return super().fit(X, y)


def test_a_slow_fit_is_named_with_the_option_that_limits_it(monkeypatch, caplog):
    monkeypatch.setattr(pace, "_LONG_FIT", 0.01)
    spdoe.screen(table_study(blobs(), classifiers=[Slow]), jobs=1)
    assert caplog.text.count("A fit of Slow has run") == 1
    assert "--time-limit" in caplog.text


def test_a_curve_that_is_blank_because_its_fits_failed_says_so():
    keys = {"classifiers": "qda", "curves": "learning", "folds": 2, "repeats": 1, "jobs": 1}
    assert (
        "qda (learning curve)" in limits(spdoe.compare(blobs(60, columns=6), "y", **keys))["failed"]
    )


def test_the_regularization_curve_of_logistic_has_values_whatever_its_parameter_is_called():
    keys = {"classifiers": "logistic", "curves": "regularization", "folds": 2, "repeats": 1}
    curves = spdoe.compare(blobs(60), "y", jobs=1, **keys).curves
    assert len(curves) >= 5
    assert curves.error.notna().all()
    assert curves.error.nunique() > 1
