"""What differs on a network file system, on macOS and on Windows."""

import os
import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest

import spdoe
from spdoe.execution.child import spawned
from spdoe.execution.jobs import Job
from spdoe.execution.runner import Workers, run
from spdoe.execution.store import open_store
from spdoe.studies.setup import subfolder
from tests.execution.test_runner import ask, fits_made


@pytest.mark.parametrize(
    ("system", "options", "mode"),
    [("xfs", "rw", "wal"), ("nfs4", "rw", "delete"), ("NTFS", "rw,remote", "delete")],
)
def test_only_a_local_disk_gets_a_write_ahead_log(system, options, mode, tmp_path, monkeypatch):
    mounts = [
        SimpleNamespace(mountpoint=str(tmp_path.resolve()), fstype=system, opts=options),
        SimpleNamespace(mountpoint=tmp_path.anchor, fstype="ext4", opts="rw"),
    ]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
    with open_store(tmp_path / "out", write=True) as store:
        run([Job("a", lambda replicate: ({}, None))], 2, store, Workers(1), None)
        assert ask(tmp_path / "out", "SELECT count(*) FROM fits") == (2,)
        assert ask(tmp_path / "out", "PRAGMA journal_mode") == (mode,)


def test_text_in_a_store_that_cannot_be_decoded_is_a_clear_error(small, tmp_path):
    fits_made(small, tmp_path)
    ask(tmp_path, "UPDATE fits SET message = CAST(x'ff' AS TEXT)")
    with pytest.raises(spdoe.InputError, match="not a sound spdoe store"):
        spdoe.load(tmp_path)


@pytest.mark.skipif(os.name != "posix", reason="filelock removes the file itself on Windows")
def test_every_run_into_a_folder_locks_the_same_file(small, tmp_path):
    small = small | {"replicates": 1}
    spdoe.screen(small, out=tmp_path, report=False, jobs=1)
    with (tmp_path / ".spdoe-lock").open() as held:
        spdoe.screen(small, out=tmp_path, report=False, jobs=1)
        assert os.path.samestat(os.fstat(held.fileno()), (tmp_path / ".spdoe-lock").stat())


@pytest.mark.parametrize("table", ["con", "Aux", "nul", "com1", "LPT 9"])
def test_a_tables_folder_has_no_name_that_windows_reserves(table, tmp_path):
    assert subfolder(tmp_path, table).name.startswith("_")
    assert subfolder(tmp_path, "control").name == "control"
    (earlier := tmp_path / "by-table" / "aux").mkdir(parents=True)
    assert subfolder(tmp_path, "aux") == earlier


def test_a_worker_limits_accelerate_to_one_thread(monkeypatch):
    monkeypatch.delenv("VECLIB_MAXIMUM_THREADS", raising=False)
    monkeypatch.setattr(subprocess, "Popen", lambda *_, env, **__: env)
    assert spawned()["VECLIB_MAXIMUM_THREADS"] == "1"


@pytest.mark.slow
def test_a_worker_ends_with_its_parent_even_if_getppid_never_changes():
    waits = [sys.executable, "-c", "input()"]
    with subprocess.Popen(waits, stdin=subprocess.PIPE) as parent:
        serves = f"from spdoe.execution.child import serve; serve({parent.pid})"
        with subprocess.Popen([sys.executable, "-c", serves], stdin=subprocess.PIPE) as worker:
            with pytest.raises(subprocess.TimeoutExpired):
                worker.wait(2)
            parent.kill()
            assert worker.wait(30) != 0


@pytest.mark.parametrize("command", ["screen", "stress"])
def test_a_missing_argument_is_a_usage_error(command, cli):
    """typer before 0.18 passes None instead, if click is recent."""
    assert cli(command).exit_code == 2
