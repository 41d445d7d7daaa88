"""Stored results are reused only as long as they would come out the same."""

import os
import warnings
from collections import deque
from functools import partial

import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

import spdoe
from spdoe.estimators import LDA
from spdoe.execution.forecast import stored_fits
from spdoe.execution.jobs import Job, Origin
from spdoe.execution.runner import Workers, run
from spdoe.execution.store import open_store
from spdoe.usercode import libraries
from spdoe.usercode.code import find_code
from tests.execution.test_runner import ask, fits_made
from tests.helpers import blobs, call, cycles, table_study

TABLE = blobs(240, "ab", gap=1.5)
CALLS = deque()


class Reader(GaussianNB):
    """Its probabilities depend on a file, which no key covers."""

    def __init__(self, path=None, var_smoothing=1e-9):
        super().__init__(var_smoothing=var_smoothing)
        self.path = path

    def predict_proba(self, X):
        CALLS.append(1)
        return super().predict_proba(np.asarray(X, float) + np.loadtxt(self.path))

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


@pytest.fixture
def offset(tmp_path):
    (path := tmp_path / "offset.txt").write_text("0")
    return path


def commands(model):
    tuning = {"classifier": model, "parameters": {"var_smoothing": [0.01, 1]}, "evaluations": 5}
    tuning["folds"] = 3
    scan = {"faults": ["noise"], "worst": 1, "require": {"measure": "accuracy", "at_least": 0.7}}
    fitted = Reader(model.path).fit(TABLE.drop(columns="y").to_numpy(), TABLE.y)
    return {
        "results": partial(
            spdoe.screen, table_study(TABLE, classifiers={"m": model}, measures="raw_Brier")
        ),
        "scan": partial(spdoe.stress, fitted, TABLE, "y", **scan),
        "evaluations": partial(spdoe.tune, {"data": {"frame": TABLE, "target": "y"}} | tuning),
        "measures": partial(
            spdoe.compare, TABLE, "y", classifiers={"m": model}, folds=3, repeats=2
        ),
        "errors": partial(spdoe.dynamic, cycles(cycles=5) | {"classifiers": {"m": model}}),
    }


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::spdoe.SpdoeWarning")
@pytest.mark.parametrize("table", ["results", "scan", "evaluations", "measures", "errors"])
def test_every_command_reuses_cheaply_and_follows_a_file_that_the_model_reads(
    table, offset, tmp_path
):
    def made(**options):
        CALLS.clear()
        return getattr(command(jobs=1, report=False, **options), table), len(CALLS)

    command, out = commands(Reader(str(offset)))[table], tmp_path / "out"
    (before, all_calls), (again, few_calls) = made(out=out), made(out=out)
    assert_frame_equal(again, before)
    assert 0 < few_calls < all_calls / 2
    offset.write_text("1")
    fresh = made()[0]
    assert not fresh.equals(before)
    assert_frame_equal(made(out=out)[0], fresh)
    assert made(out=out)[1] == few_calls


def test_only_the_changed_classifier_is_made_again_even_for_another_measure(offset, tmp_path):
    study = table_study(TABLE, classifiers={"m": Reader(str(offset)), "lda": "lda"})
    assert fits_made(study, tmp_path) == 8
    offset.write_text("1")
    study["measures"] = ["mcc"]
    with pytest.warns(spdoe.SpdoeWarning, match="results of Reader are made again"):
        assert fits_made(study, tmp_path) == 4
    assert_frame_equal(spdoe.load(tmp_path).results, spdoe.screen(study, jobs=1).results)


@pytest.mark.filterwarnings("ignore::spdoe.SpdoeWarning")
def test_fits_from_another_folder_are_checked_too(offset, tmp_path):
    study = table_study(TABLE, classifiers={"m": Reader(str(offset)), "lda": "lda"})
    fits_made(study, tmp_path / "first")
    offset.write_text("1")
    reusing = study | {"reuse": str(tmp_path / "first")}
    assert [fits_made(reusing, tmp_path / "second") for _ in range(2)] == [4, 0]
    assert_frame_equal(spdoe.load(tmp_path / "second").results, spdoe.screen(study, jobs=1).results)


@pytest.mark.filterwarnings("ignore::spdoe.SpdoeWarning")
def test_an_assessment_does_not_outlive_its_fits(offset, tmp_path):
    def compared(measure, **options):
        options |= {
            "classifiers": {"m": Reader(str(offset))},
            "positive": "b",
            "folds": 3,
            "repeats": 1,
        }
        return spdoe.compare(TABLE, "y", measures=[measure], jobs=1, **options).measures

    compared("f1", out=tmp_path / "out", report=False)
    offset.write_text("1")
    compared("recall", out=tmp_path / "out", report=False)
    assert_frame_equal(compared("f1", out=tmp_path / "out", report=False), compared("f1"))


@pytest.mark.filterwarnings("ignore::spdoe.SpdoeWarning")
def test_a_fault_of_the_users_own_is_checked_as_well(offset, tmp_path):
    def drift(X, y, level, rng):
        return X + level * float(np.loadtxt(path))

    def scan(**options):
        return spdoe.stress(study, jobs=1, report=False, **options).scan

    path, model = str(offset), GaussianNB().fit(TABLE.drop(columns="y"), TABLE.y)
    study = {"data": {"frame": TABLE, "target": "y"}, "classifiers": {"m": {"fitted": model}}}
    study |= {"pairs": False, "breaking_points": False}
    study |= {"faults": ["stuck"], "factors": {"drift": {"fault": drift, "levels": [0, 1]}}}
    before = scan(out=tmp_path / "out")
    offset.write_text("2")
    assert not scan().equals(before)
    assert_frame_equal(scan(out=tmp_path / "out"), scan())


def values(folder, works, origin=None):
    """Run a job for each key, and return what the store then holds for their first replicates."""
    jobs = [
        Job(
            key, lambda replicate, work=work: ({"value": work()}, None), origin=origin or Origin("")
        )
        for key, work in works.items()
    ]
    with open_store(folder, write=True) as store:
        run(jobs, 2, store, Workers(1), None)
        return [store.record(key, 1).measures["value"] for key in works]


def test_what_a_later_round_would_reuse_stays_outdated_after_an_interrupt(tmp_path):
    values(tmp_path, {"a": lambda: 1, "b": lambda: 0, "c": lambda: 1})
    with pytest.warns(spdoe.SpdoeWarning, match="another result"):
        assert values(tmp_path, {"a": lambda: 2}) == [2]
    # A check of "b" alone would find nothing.
    assert values(tmp_path, {"b": lambda: 0, "c": lambda: 2}) == [0, 2]


def test_fits_of_two_runs_do_not_vouch_for_each_other(tmp_path):
    values(tmp_path, {"old": lambda: 1})
    values(tmp_path, {"new": lambda: 2})
    with pytest.warns(spdoe.SpdoeWarning, match="another result"):
        assert values(tmp_path, {"new": lambda: 2, "old": lambda: 2}) == [2, 2]


def test_rounding_is_no_change_and_the_check_can_be_turned_off(tmp_path, monkeypatch):
    values(tmp_path, {"a": lambda: 1.0})
    assert values(tmp_path, {"a": lambda: 1 + 1e-9}) == [1.0]
    monkeypatch.setenv("SPDOE_TRUST_STORE", "1")
    assert values(tmp_path, {"a": lambda: 2.0}) == [1.0]


def test_a_model_that_cannot_be_asked_passes_nothing_and_loses_nothing(offset, tmp_path):
    values(tmp_path, {"a": lambda: float(offset.read_text())})
    offset.unlink()
    with pytest.raises(spdoe.SpdoeError, match=r"cannot be checked.*FileNotFoundError"):
        values(tmp_path, {"a": lambda: float(offset.read_text())})
    assert ask(tmp_path, "SELECT count(*) FROM fits WHERE status = 'ok'") == (2,)


@pytest.mark.slow
def test_hours_of_a_random_classifiers_fits_are_not_thrown_away(tmp_path, monkeypatch):
    class Unseeded(GaussianNB):
        def fit(self, X, y):
            return super().fit(X, y, np.random.default_rng().random(len(y)))

    study = table_study(TABLE, classifiers={"m": Unseeded()})
    fits_made(study, tmp_path)
    ask(tmp_path, "UPDATE fits SET seconds = 3600")
    with pytest.raises(spdoe.InputError, match=r"another result each time.*SPDOE_TRUST_STORE"):
        fits_made(study, tmp_path)
    monkeypatch.setenv("SPDOE_TRUST_STORE", "1")
    assert fits_made(study | {"replicates": 3}, tmp_path) == 2


@pytest.mark.slow
def test_hours_of_a_changed_classifiers_fits_are_made_again(tmp_path):
    values(tmp_path, {"a": lambda: 1})
    ask(tmp_path, "UPDATE fits SET seconds = 3600")
    with pytest.warns(spdoe.SpdoeWarning, match="another result"):
        assert values(tmp_path, {"a": lambda: 2}) == [2]


def test_an_interrupted_study_keeps_the_fits_of_every_attempt(small, tmp_path):
    def interrupt_at(count, done, total):
        if done == count:
            raise KeyboardInterrupt

    for count in (5, 17):
        with pytest.raises(KeyboardInterrupt):
            call("screen", small, out=tmp_path).run(partial(interrupt_at, count))
    with warnings.catch_warnings(action="error", category=spdoe.SpdoeWarning):
        assert fits_made(small, tmp_path) == 36 - 17


@pytest.mark.parametrize(("library", "fits"), [("lightgbm", 4), ("scipy", 8), ("statsmodels", 0)])
def test_a_new_version_of_a_library_refits_just_the_models_that_use_it(library, fits, tmp_path):
    booster = pytest.importorskip("lightgbm").LGBMClassifier(n_estimators=3, verbose=-1)
    study = table_study(
        TABLE, classifiers={"m": make_pipeline(booster), "lda": "lda"}, measures="CR"
    )
    fits_made(study, tmp_path)
    ask(tmp_path, f"UPDATE environments SET versions = json_set(versions, '$.{library}', '0.1')")
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert [fits_made(study, tmp_path) for _ in range(2)] == [fits, 0]
    assert any(f"{library} is now" in str(w.message) for w in caught) == bool(fits)


def test_a_new_version_of_imbalanced_learn_refits_just_its_remedies(tmp_path):
    pytest.importorskip("imblearn")
    study = table_study(TABLE, classifiers="lda", measures="CR", remedies=["smote", "clip"])
    assert fits_made(study, tmp_path) == 12
    older = "json_set(versions, '$.\"imbalanced-learn\"', '0.1')"
    ask(tmp_path, f"UPDATE environments SET versions = {older}")
    with pytest.warns(spdoe.SpdoeWarning, match="imbalanced-learn is now"):
        assert fits_made(study, tmp_path) == 4


def test_a_dry_run_does_not_count_on_fits_of_another_version(tmp_path):
    values(tmp_path, {"a": lambda: 1})
    jobs = [Job("a", print, origin=Origin(""))]
    assert len(stored_fits(jobs, [tmp_path])) == 2
    ask(tmp_path, "UPDATE environments SET versions = json_set(versions, '$.numpy', '0.1')")
    assert not stored_fits(jobs, [tmp_path])


def test_the_libraries_that_a_factory_imports_count_by_their_installed_names(save, tmp_path):
    save("import json\ndef make():\n    import bs4.element\n", "helper_of_factory.py")
    save("import joblib\ndef build():\n    import helper_of_factory\n", "models.py")
    behind = libraries.libraries_behind(find_code("models.py:build", tmp_path))
    assert set(behind) - set(libraries.BASIC) == {"bs4", "joblib"}
    assert libraries.installed(["bs4", "not_there"]) == {"bs4": __import__("bs4").__version__}


def test_a_function_that_changes_only_under_a_fault_is_tested_again(tmp_path, monkeypatch):
    def predict(rows):
        return 1 / (1 + np.exp(1 - rows.x1.fillna(float(os.environ["FILLED"]))))

    def loss(filled, folder):
        monkeypatch.setenv("FILLED", filled)
        keys = {"faults": "blank=0.3", "jobs": 1, "report": False, "out": tmp_path / folder}
        return spdoe.stress(predict, blobs(400, "ab"), "y", positive="b", **keys).scan.change[0]

    first = loss("1", "used")
    with pytest.warns(spdoe.SpdoeWarning, match="now gives another result"):
        assert first != loss("9", "used") == loss("9", "fresh")


def kept_predictions(folder):
    with open_store(folder, write=False) as store:
        return len(store.kept_predictions())


@pytest.mark.parametrize(("seconds", "kept"), [(0.001, 0), (60, 24)])
def test_built_in_predictions_are_kept_only_if_they_were_slow(
    small, tmp_path, monkeypatch, seconds, kept
):
    """Half of these runs share another run's fit, and so take no time themselves."""
    clock, fit = [0.0], LDA.fit

    def slow_fit(*arguments):
        clock[0] += seconds
        return fit(*arguments)

    monkeypatch.setattr(LDA, "fit", slow_fit)
    monkeypatch.setattr("spdoe.evaluation.evaluate.perf_counter", lambda: clock[0])
    factors = {"train_size": [150, 45], "missing": [0, 0.1], "test_noise": [0, 1]}
    study = small | {"classifiers": ["lda"], "factors": factors, "reference": "none"}
    spdoe.screen(study, out=tmp_path, report=False, jobs=1)
    assert kept_predictions(tmp_path) == kept
    again = spdoe.screen(study, out=tmp_path, report=False, jobs=1, measures="f1")
    assert again.results.equals(spdoe.screen(study, jobs=1, measures="f1").results)


@pytest.mark.parametrize("own", ["table", "model"])
def test_predictions_are_kept_however_quick_if_the_user_gave_the_table_or_the_model(
    small, tmp_path, monkeypatch, own
):
    monkeypatch.setattr("spdoe.evaluation.evaluate.perf_counter", lambda: 0)
    study = small | {"classifiers": [GaussianNB()]} if own == "model" else table_study(blobs())
    result = spdoe.screen(study, out=tmp_path, report=False, jobs=1)
    assert kept_predictions(tmp_path) == (result.results.classifier != "bayes").sum()
