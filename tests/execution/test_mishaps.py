"""Crashes, kills, time limits, full disks and second processes."""

import os
import random
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import psutil
import pytest
from pandas.testing import assert_frame_equal
from sklearn.naive_bayes import GaussianNB

import spdoe
from spdoe import InputError, SpdoeError
from spdoe.evaluation.models.fitting import Fit
from spdoe.execution.jobs import Job
from spdoe.execution.ownership import locked
from spdoe.execution.runner import Workers, run
from spdoe.execution.store import Store, open_store
from spdoe.simulate.streams import Streams
from tests.helpers import call, thesis_sample

posix = pytest.mark.skipif(os.name != "posix", reason="it sends POSIX signals")

MODELS = """
import ctypes, os, time
from pathlib import Path
from sklearn.naive_bayes import GaussianNB

class Mishap(GaussianNB):
    def __init__(self, how=None):
        super().__init__()
        self.how = how

    def fit(self, X, y):
        print("chatter on standard output")
        mark = Path(__file__).with_name("once")
        if len(y) < 100 and self.how == "segfault":
            ctypes.string_at(0)
        if len(y) < 100 and self.how == "exit":
            os._exit(3)
        if len(y) < 100 and self.how == "slow" and not mark.exists():
            time.sleep(60)
        if self.how == "killed" and not mark.exists():
            mark.touch()
            os.kill(os.getpid(), 9)
        return super().fit(X, y)
"""


@pytest.fixture
def mishap(small, save):
    def study(*hows):
        save(MODELS, "models.py")
        own = {how: {"class": "models.py:Mishap", "params": {"how": how}} for how in hows}
        factors = {"train_size": [150, 45]}
        return save(
            small | {"replicates": 1, "factors": factors, "classifiers": own | {"nb": "nb"}}
        )

    return study


def failures(result):
    return {
        (r.classifier, r.run): r.message
        for r in result.results.query("status == 'failed'").itertuples()
    }


def stored(folder):
    try:
        with closing(sqlite3.connect(f"file:{folder}/store.sqlite?mode=ro", uri=True)) as db:
            return db.execute("SELECT count(*) FROM fits").fetchone()[0]
    except sqlite3.Error:
        return 0


@pytest.mark.slow
@posix
@pytest.mark.parametrize("jobs", [pytest.param(1, marks=pytest.mark.new_interpreters), 2])
def test_a_crash_fails_its_own_fit_and_an_outside_kill_none(mishap, jobs):
    result = spdoe.screen(mishap("segfault", "killed" if jobs == 1 else "exit"), jobs=jobs)
    expected = {("segfault", 2): "The fit crashed its process (SIGSEGV)."}
    expected |= {("exit", 2): "The fit crashed its process (exit status 3)."} if jobs == 2 else {}
    assert failures(result) == expected
    assert len(result.results) == 8


@pytest.mark.slow
def test_a_fit_past_the_time_limit_fails_until_it_is_given_longer(mishap, tmp_path):
    def again(seconds):
        options = {"out": tmp_path / "out", "report": False, "time_limit": seconds}
        return failures(spdoe.screen(mishap("slow"), jobs=1, **options))

    assert again(1) == {("slow", 2): "The fit passed the time limit of 1 s."}
    (tmp_path / "once").touch()  # it would be quick now
    assert len(again(1)) == 1
    assert again(None) == {}


def test_a_lack_of_memory_is_tried_again_and_other_failures_are_not(tmp_path):
    calls = []

    def fail(error):
        calls.append(error)
        raise error

    jobs = [Job("a", lambda r: fail(MemoryError)), Job("b", lambda r: fail(ValueError))]
    for _ in range(2):
        with open_store(tmp_path, write=True) as store:
            run(jobs, 1, store, Workers(1), None)
    assert calls == [MemoryError, ValueError, MemoryError]


@pytest.mark.slow
@posix
def test_a_killed_study_leaves_no_process_or_lock_and_ends_as_an_undisturbed_one(
    small, save, cli, tmp_path
):
    study, folder = small | {"replicates": 15}, tmp_path / "out"
    words = ["screen", str(save(study)), "--out", str(folder), "--no-report", "--jobs", "2", "-q"]
    process = subprocess.Popen([sys.executable, "-m", "spdoe", *words])
    while stored(folder) < 20 and process.poll() is None:
        time.sleep(0.01)
    process.send_signal(signal.SIGSTOP)
    workers, second = psutil.Process(process.pid).children(), cli(*words)
    process.kill()
    assert process.wait() == -9
    assert (second.exit_code, "another spdoe process" in second.stderr) == (2, True)
    assert len(workers) == 2
    deadline = time.monotonic() + 20
    while any(w.is_running() and w.status() != "zombie" for w in workers):
        assert time.monotonic() < deadline
        time.sleep(0.05)

    assert "unfinished" in repr(spdoe.load(folder))
    resumed = spdoe.screen(study, out=folder, report=False, jobs=1)
    assert_frame_equal(resumed.results, spdoe.screen(study, jobs=1).results, check_exact=True)


@pytest.mark.slow
def test_a_held_folder_refuses_writers_but_can_be_reported_elsewhere(small, cli, tmp_path):
    spdoe.screen(small, out=tmp_path / "out", report=False, jobs=1)
    with locked(tmp_path / "out"):
        with pytest.raises(InputError, match="another spdoe process"):
            spdoe.screen(small, out=tmp_path / "out")
        assert cli("report", "out", "--no-report").exit_code == 2
        assert cli("report", "out", "--no-report", "--out", "look").exit_code == 0


@pytest.mark.slow
def test_a_full_disk_stops_the_study_and_keeps_its_fits(small, tmp_path, monkeypatch):
    def cramped(store, *records, add=Store.add):
        store._db.execute("PRAGMA max_page_count = 1")  # which keeps the present size
        add(store, *records)

    with monkeypatch.context() as patch:
        patch.setattr(Store, "add", cramped)
        with pytest.raises(SpdoeError, match=r"disk is full.*kept"):
            spdoe.screen(small, out=tmp_path, jobs=1)
    assert 0 < stored(tmp_path) < 36
    resumed = spdoe.screen(small, out=tmp_path, jobs=1, report=False)
    assert_frame_equal(resumed.results, spdoe.screen(small, jobs=1).results, check_exact=True)


def test_a_file_that_cannot_be_written_whole_leaves_the_old_one(small, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    spdoe.screen(small, out=tmp_path, jobs=1, report=False)
    before = {path: path.read_bytes() for path in tmp_path.glob("*.csv")}
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(SpdoeError, match="No space left"):
        spdoe.screen(small | {"factors": {"train_size": [90, 60]}}, out=tmp_path, jobs=1)
    assert {path: path.read_bytes() for path in tmp_path.glob("*.csv")} == before
    assert not list(tmp_path.glob(".*draft"))


@pytest.mark.slow
def test_runs_that_differ_only_in_their_test_rows_share_a_fit_and_change_no_number(
    small, monkeypatch
):
    study = small | {
        "factors": {"train_size": [150, 45], "deflected_rows": [0, 0.5]},
        "classifiers": ["nn"],
        "reference": None,
        "measures": ["raw_Brier"],
    }
    fits, fit = [], spdoe.estimators.NeuralNetwork.fit
    monkeypatch.setattr(spdoe.estimators.NeuralNetwork, "fit", lambda *a: fits.append(1) or fit(*a))
    shared = spdoe.screen(study, jobs=1).results
    assert len(fits) == 6
    monkeypatch.setattr(Fit, "for_one_use", lambda fit: None)
    monkeypatch.setattr("spdoe.evaluation.models.fitting._learnt", {})
    assert_frame_equal(spdoe.screen(study, jobs=1).results, shared, check_exact=True)
    assert len(fits) == 6 + 12


def test_a_fit_is_committed_before_the_rest_of_its_family_ends(tmp_path):
    def interrupt(done, total):
        if done:
            raise KeyboardInterrupt

    jobs = [
        Job("a", lambda r: ({}, None), family="f"),
        Job("b", lambda r: time.sleep(60), family="f"),
    ]
    with open_store(tmp_path, write=True) as store:
        with pytest.raises(KeyboardInterrupt):
            run(jobs, 1, store, Workers(2), interrupt)
        assert (store.finished("a"), store.finished("b")) == ({1}, set())


def test_a_classifier_that_draws_from_the_global_generators_repeats_itself(small):
    class Dice:
        def fit(self, X, y):
            self.classes_ = sorted(set(y))

        def predict(self, X):
            return [random.choice(self.classes_) for _ in X]

    study = small | {"classifiers": {"dice": Dice}}
    assert_frame_equal(spdoe.screen(study, jobs=1).results, spdoe.screen(study, jobs=1).results)


def test_a_missing_package_or_file_is_tried_again(tmp_path):
    def work(replicate):
        return {"text": (tmp_path / "weights").read_text()}, None

    def status():
        with open_store(tmp_path, write=True) as store:
            run([Job("a", work)], 1, store, Workers(1), None)
            return next(store.records("a", 1)).status

    assert status() == "failed"
    (tmp_path / "weights").touch()
    assert status() == "ok"


@posix
def test_a_crash_is_seen_while_the_fits_own_child_lives():
    def work(replicate):
        if os.fork() == 0:
            time.sleep(15)
        os._exit(3)

    with open_store(None, write=True) as store:
        run([Job("a", work)], 1, store, Workers(1, time_limit=10), None)
        assert next(store.records("a", 1)).message == "The fit crashed its process (exit status 3)."


def test_page_one_counts_each_reason_for_failure_by_itself(small):
    class Flaky(GaussianNB):
        def fit(self, X, y):
            if len(y) < 100:
                raise ValueError(f"few rows near {abs(X[0, 0]):.3f}")
            if X[0, 0] == first:
                raise ValueError("bad luck")
            return super().fit(X, y)

    first = thesis_sample(60, Streams(5, 1), train_size=150)[0].X_train[0, 0]
    study = small | {"seed": 5, "factors": {"train_size": [150, 45]}, "classifiers": {"f": Flaky}}
    (text,) = (
        x["text"] for x in spdoe.screen(study, jobs=1).summary["limits"] if x["kind"] == "failed"
    )
    assert "f failed in 3 fits, in every run with train_size = 45: “ValueError: few" in text
    assert "Another 1 failed" in text


def test_an_unfinished_report_says_so_in_its_title(small, cli, tmp_path):
    def interrupt(done, total):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        call("screen", small | {"title": "T"}, out=tmp_path).run(interrupt)
    assert "Warning: The study is unfinished" in cli("report", tmp_path, "--no-pdf", "-q").stderr
    assert "<h1>T (unfinished)</h1>" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize("disguise", [None, ValueError])
def test_a_fit_that_swallows_ctrl_c_is_not_kept_and_the_study_stops(disguise, small, tmp_path):
    class Stubborn(GaussianNB):
        def fit(self, X, y):
            try:
                if len(y) < 100:
                    signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt:
                if disguise:
                    raise disguise from None
            return super().fit(X, y)

    study = small | {"factors": {"train_size": [150, 45]}, "classifiers": {"s": Stubborn}}
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            spdoe.screen(study, out=tmp_path, jobs=1)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, previous)
    kept = spdoe.load(tmp_path).results.query("classifier == 's'")
    assert kept[["train_size", "status"]].to_numpy().tolist() == [[150, "ok"]]
