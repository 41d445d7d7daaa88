import pickle
import socket
import threading
from functools import partial

import psutil
import pytest
from pandas.testing import assert_frame_equal
from sklearn.naive_bayes import GaussianNB

import spdoe
from spdoe.execution.cluster import Cluster
from spdoe.execution.runner import Workers
from spdoe.usercode import libraries
from tests.helpers import blobs, call, loopback_cluster, table_study

distributed = pytest.importorskip("distributed")


def cluster_of_threads(workers):
    """Dask's workers are threads here. They still talk by TCP, and fit in their own processes."""
    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        processes=False,
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
        silence_logs=60,
    )


@pytest.mark.slow
def test_a_cluster_needs_none_of_the_files_and_survives_losing_a_worker(save, tmp_path):
    files = [
        save("from beside import make\ndef build():\n    return make()\n", "models.py"),
        save("from sklearn.naive_bayes import GaussianNB as make\n", "beside.py"),
        save(blobs().to_csv(index=False), "table.csv"),
    ]
    classifiers = {"mine": {"factory": "models.py:build"}, "tree": "tree"}
    study = save(table_study("table.csv", classifiers=classifiers, replicates=15))
    expected, lost = spdoe.screen(study, jobs=1).results, []

    def disturb(done, total):
        for file in files:
            file.unlink(missing_ok=True)
        if done >= 10 and not lost:
            lost.append(done)
            psutil.Process(cluster.workers[0].pid).kill()

    with loopback_cluster(2) as cluster:
        workers = Workers(1, scheduler=cluster.scheduler_address)
        result = call("screen", study, workers=workers, out=tmp_path / "out").run(disturb)
    assert lost[0] < len(expected)
    assert_frame_equal(result.results, expected, check_exact=True)


def test_a_scheduler_that_is_not_there_is_a_clear_error(small, save, cli, tmp_path, monkeypatch):
    monkeypatch.setattr("spdoe.execution.cluster._SECONDS_TO_CONNECT", 0.5)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        done = cli("screen", save(small), "--scheduler", address)
    assert (done.exit_code, f"No Dask scheduler answers at {address}" in done.stderr) == (2, True)
    assert not (tmp_path / "reports").exists()


@pytest.mark.slow
def test_a_lost_scheduler_is_one_error_and_the_study_goes_on_without_it(small, tmp_path):
    def disturb(done, total):
        if done >= 5 and not lost:
            lost.append(done)
            cluster.close()

    study, lost = small | {"replicates": 5}, []
    with cluster_of_threads(1) as cluster:
        address = cluster.scheduler_address
        with pytest.raises(spdoe.SpdoeError, match=f"cluster at {address} no longer answers"):
            call("screen", study, workers=Workers(1, scheduler=address), out=tmp_path).run(disturb)
    assert lost[0] <= len(spdoe.load(tmp_path).results) < 60
    resumed = spdoe.screen(study, out=tmp_path, jobs=1, report=False)
    assert_frame_equal(resumed.results, spdoe.screen(study, jobs=1).results, check_exact=True)


@pytest.mark.slow
def test_every_command_gives_its_local_numbers_and_sends_its_table_once(monkeypatch):
    def hold(self, name, content, at_the_end):
        sent.append(len(pickle.dumps(content)))
        usual(self, name, content, at_the_end)

    table, sent, usual = blobs(1200, columns=10), [], Cluster._hold
    monkeypatch.setattr(Cluster, "_hold", hold)
    data, model = (
        {"frame": table, "target": "y"},
        GaussianNB().fit(table.drop(columns="y"), table.y),
    )
    series = {"cycle": [0, 1], "simulate": {"cycles": 6, "means": {0: [0], 1: [1]}}}
    race = {"strategy": "racing", "evaluations": 6, "batch": 3, "classifier": "tree"}
    runs = {
        "evaluations": partial(
            spdoe.tune, {"data": data, "parameters": {"min_leaf": [5, 90]}} | race
        ),
        "measures": partial(
            spdoe.compare, table, "y", classifiers=["lda", "nb"], folds=2, repeats=1
        ),
        "scan": partial(
            spdoe.stress, model, table, "y", faults=["noise"], columns="x1,x2", worst=2
        ),
        "errors": partial(spdoe.dynamic, series | {"classifiers": ["lda"]}),
    }
    with cluster_of_threads(2) as cluster:
        for name, command in runs.items():
            sent.clear()
            there = getattr(command(scheduler=cluster.scheduler_address), name)
            assert_frame_equal(there, getattr(command(jobs=1), name), check_exact=True)
            if name in ("evaluations", "scan"):
                assert len(sent) > 5
                assert sum(size > 1200 * 10 * 8 for size in sent) == 1


@pytest.mark.slow
def test_a_worker_with_another_version_of_the_booster_makes_no_fit(monkeypatch):
    def version(name):
        in_study = threading.current_thread() is threading.main_thread()
        return "0.1" if in_study and name == "lightgbm" else usual(name)

    booster = pytest.importorskip("lightgbm").LGBMClassifier(n_estimators=3, verbose=-1)
    usual = libraries._version
    monkeypatch.setattr(libraries, "_version", version)
    with cluster_of_threads(1) as cluster:
        screen = partial(spdoe.screen, scheduler=cluster.scheduler_address)
        assert set(screen(table_study(blobs())).results.status) == {"ok"}
        with pytest.raises(spdoe.InputError, match=r"Install lightgbm==0\.1 there"):
            screen(table_study(blobs(), classifiers={"m": booster}))
