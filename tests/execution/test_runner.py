import shutil
import sqlite3
import warnings
from contextlib import closing

import pytest
from pandas.testing import assert_frame_equal
from threadpoolctl import threadpool_info, threadpool_limits

import spdoe
from spdoe import InputError
from spdoe.execution.jobs import Job, attempt
from tests.helpers import call


def ask(folder, query):
    with closing(sqlite3.connect(folder / "store.sqlite", isolation_level=None)) as connection:
        return connection.execute(query).fetchone()


def fits_made(study, folder):
    calls = []
    call("screen", study, out=folder).run(lambda done, total: calls.append(done))
    return calls[-1] - calls[0]


@pytest.mark.slow
def test_each_fit_is_committed_and_a_second_run_continues(small, tmp_path):
    def interrupt(done, total):
        assert ask(tmp_path, "SELECT count(*) FROM fits") == (done,)
        if done == 29:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        call("screen", small, out=tmp_path).run(interrupt)
    partial = spdoe.load(tmp_path)
    assert partial.summary["limits"][0]["text"].startswith("The study is unfinished: 29 of 36")
    # The baseline is one run, and uses that run's third replicate too.
    effects, of_two = partial.effects, spdoe.screen(small, replicates=2, jobs=1).effects
    assert_frame_equal(*(table[table.term != "Baseline"] for table in (effects, of_two)))

    assert fits_made(small, tmp_path) == 7
    assert_frame_equal(
        spdoe.load(tmp_path).results, spdoe.screen(small, jobs=1).results, check_exact=True
    )


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """The folder of the small study, which its first user fills."""
    return tmp_path_factory.mktemp("finished")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "new_fits"),
    [
        ({"title": "Other", "analysis": {"model": "linear"}, "replicates": 1}, 0),
        ({"replicates": 3}, 12),
        ({"classifiers": {"renamed": "lda", "nb": "nb", "knn": "knn"}}, 8),
        ({"classifiers": {"lda": {"class": "lda", "params": {"shrinkage": 0.5}}}}, 8),
        ({"reference": "bayes-undeflected"}, 8),
        ({"factors": {"train_size": [150, 60]}}, 6),
        ({"seed": 2}, 24),
        ({"fixed": {"kurtosis": 4}}, 24),
        ({"data": {"simulate": "garczarek", "test_size": 90}}, 24),
    ],
)
def test_a_change_refits_just_what_it_touches(small, finished, tmp_path, change, new_fits):
    small = small | {"replicates": 2}
    if not (finished / "store.sqlite").exists():
        fits_made(small, finished)
    shutil.copytree(finished, tmp_path, dirs_exist_ok=True)
    assert fits_made(small | change, tmp_path) == new_fits
    assert_frame_equal(spdoe.load(tmp_path).results, spdoe.screen(small | change, jobs=1).results)


def test_failures_and_warnings_are_recorded():
    def warns(replicate):
        warnings.warn("slow to converge", UserWarning, stacklevel=1)
        return {"CR": 1.0}, None

    failed, warned = attempt(Job("a", lambda r: 1 / 0), 1), attempt(Job("b", warns), 1)
    assert (failed.status, failed.message) == ("failed", "ZeroDivisionError: division by zero")
    assert (warned.status, warned.message) == ("ok", "UserWarning: slow to converge")


def test_a_newer_or_foreign_store_is_refused_and_left_alone(small, tmp_path):
    fits_made(small, tmp_path)
    assert ask(tmp_path, "PRAGMA user_version") == (2,)
    ask(tmp_path, "PRAGMA user_version = 99")
    with pytest.raises(InputError, match="format 99"):
        spdoe.load(tmp_path)

    (tmp_path / "store.sqlite").write_text("my notes, not a database")
    with pytest.raises(InputError, match="not a sound spdoe store"):
        fits_made(small, tmp_path)
    assert (tmp_path / "store.sqlite").read_text() == "my notes, not a database"


def test_a_fit_gets_one_thread_however_many_its_caller_allows():
    def work(replicate):
        return {"threads": threads()}, None

    def threads():
        pools = threadpool_info()
        return next(pool["num_threads"] for pool in pools if "numpy" in pool["filepath"])

    if not any("numpy" in pool["filepath"] for pool in threadpool_info()):
        pytest.skip("numpy has no thread pool of its own here")
    with threadpool_limits(2):
        assert (attempt(Job("key", work), 1).measures, threads()) == ({"threads": 1}, 2)
