"""Each remedy helps where theory says so, not where it cannot, and never sees a test label."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.semi_supervised import SelfTrainingClassifier

import spdoe
from benchmarks.remedy_cases import CASES
from spdoe.evaluation import evaluate as core
from spdoe.evaluation.models import fitting
from spdoe.evaluation.remedies import REMEDIES
from spdoe.remedies.predicting import estimated_prior
from spdoe.simulate.streams import Streams
from tests.helpers import (
    blobs,
    customer_pipeline,
    customers,
    limits,
    prepared,
    table_study,
    text_of,
)

pytestmark = pytest.mark.filterwarnings("ignore:Dropped as")


def test_every_remedy_has_its_planted_cases():
    assert CASES.keys() == REMEDIES.keys()


@pytest.mark.parametrize("name", CASES)
@pytest.mark.usefixtures("unscaled")
@pytest.mark.slow
def test_a_remedy_helps_in_its_planted_case(name):
    result = spdoe.screen(CASES[name].helps(1) | {"remedies": [name]}, jobs=1)
    assert result.remedies.verdict.tolist() == ["helps"]
    assert name not in " ".join(result.effects.term)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.slow
@pytest.mark.usefixtures("unscaled")
def test_a_remedy_is_not_credited_where_it_cannot_help(name):
    result = spdoe.screen(CASES[name].cannot_help(1) | {"remedies": [name]}, jobs=1)
    assert result.remedies.verdict[0] in ("unclear", "hurts", "no change")
    assert all(found["best"] is None for found in result.summary["remedies"].values())


FAULTS = {
    "train_size": ["all", 0.3],
    "label_noise": [0, 0.1],
    "missing": [0, 0.1],
    "test_offset": [0, 1],
}


def peeking(model, X, y, X_test):
    return model.fit(X, y)


def trials(study):
    """Return the trials of the run with every factor high."""
    jobs = prepared("screen", study | {"design": "full"}).jobs
    every = [job.work.args[0] for job in jobs if job.work.args[0].remedy]
    most = max(len(trial.faults) for trial in every)
    return [trial for trial in every if len(trial.faults) == most]


def predicted(trial):
    core._recent.clear()
    fitting._learnt.clear()
    return core.evaluate(trial, 1).arrays


@pytest.mark.parametrize("kind", ["trained", "raw", "fitted"])
@pytest.mark.slow
def test_permuting_the_test_labels_changes_no_remedys_output(kind):
    known, new = customers(300), customers(100, seed=1)
    study = {"factors": FAULTS, "remedies": [*REMEDIES, peeking], "classifiers": ["logistic"]}
    if kind == "raw":
        study["classifiers"] = {"mine": customer_pipeline()}
    if kind == "fitted":
        study["classifiers"] = {
            "mine": {"fitted": customer_pipeline().fit(known.drop(columns="y"), known.y)}
        }
        study["factors"] = {"test_offset": [0, 1]}
        study["remedies"] = [r.name for r in REMEDIES.values() if not (r.refits or r.needs)]

    def outputs(tested):
        data = {"file": tested} if kind == "fitted" else {"file": known, "test_file": tested}
        return list(map(predicted, trials(study | {"data": data | {"target": "y"}})))

    permuted = new.assign(y=np.random.default_rng(0).permutation(new.y))
    for name, first, second in zip(study["remedies"], outputs(new), outputs(permuted), strict=True):
        assert not np.array_equal(first.pop("truth"), second["truth"])
        for key, values in first.items():
            np.testing.assert_array_equal(values, second[key], f"{name}: {key}")


def test_self_training_is_scikit_learns_and_reads_no_label_that_was_left_out():
    table = blobs(400, "ab")
    study = table_study(table, factors={"train_size": ["all", 20]}, remedies="self-training")
    (trial,) = trials(study | {"classifiers": {"mine": LogisticRegression()}})
    split = trial.source.split(trial.values, trial.faults, Streams(0, 1))
    pool = trial.source.positions(1)[0]
    y = np.where(np.isin(pool, split.train_rows), trial.source.data.y[pool], -1)
    theirs = SelfTrainingClassifier(LogisticRegression(), max_iter=5).fit(
        trial.source.data.X[pool], y
    )
    assert predicted(trial)["probabilities"] == pytest.approx(
        theirs.predict_proba(split.X_test), abs=1e-6
    )


def test_active_learning_labels_no_more_rows_than_the_plain_fit():
    study = table_study(blobs(400), factors={"train_size": ["all", 50]}, remedies="active-learning")
    (trial,) = trials(study)
    assert core.evaluate(trial, 1).facts["train_rows"] == 50


@given(st.integers(0, 1000), st.floats(0.1, 0.9))
def test_the_estimated_prior_maximises_the_likelihood(seed, before):
    p = np.random.default_rng(seed).beta(0.5, 0.7, 200)

    def likelihood(share):
        return -np.log(share * p / before + (1 - share) * (1 - p) / (1 - before)).sum()

    best = minimize_scalar(likelihood, bounds=(0, 1), options={"xatol": 1e-8}).x
    shares = estimated_prior(np.c_[1 - p, p], np.array([1 - before, before]))
    assert shares[1] == pytest.approx(best, abs=0.003)


def test_class_weights_equal_the_estimators_own():
    classifiers = {
        "plain": customer_pipeline(),
        "own": customer_pipeline(LogisticRegression(class_weight="balanced")),
    }
    result = spdoe.screen(
        table_study(customers(), classifiers=classifiers, remedies="class-weights"), jobs=1
    )
    remedied = result.remedy_results.query("classifier == 'plain'").Brier
    assert remedied.tolist() == result.results.query("classifier == 'own'").Brier.tolist()
    assert set(result.remedies.query("classifier == 'own'").verdict) == {"no change"}


def test_gains_are_paired_differences_and_leave_the_screening_as_it_was(tmp_path):
    factors = {"test_offset": [0, 1.5], "label_noise": [0, 0.2]}
    study = table_study(blobs(300), factors=factors, measures=["CR", "raw_Brier"], replicates=5)
    plain = spdoe.screen(study, jobs=1)
    result = spdoe.screen(
        study | {"remedies": ["align", "clip"]}, jobs=1, out=tmp_path, report=False
    )
    assert result.effects.equals(plain.effects)
    assert result.results.equals(plain.results)
    without, aligned = (
        fits.groupby(list(factors)).raw_Brier.mean()
        for fits in (plain.results, result.remedy_results.query("remedy == 'align'"))
    )
    gains = aligned - without
    row = result.remedies.set_index(["remedy", "factor", "response"]).loc[
        "align", "test_offset", "raw_Brier"
    ]
    assert [row.gain, row.gain_clean, row.gain_overall] == pytest.approx(
        [gains[1.5, 0], gains[0, 0], gains.mean()]
    )
    assert row.ci_low < row.gain < row.ci_high < 0
    assert result.summary["remedies"]["logistic"]["best"] == "align"
    assert pd.read_csv(tmp_path / "remedies.csv").gain.tolist() == pytest.approx(
        result.remedies.gain.tolist()
    )
    assert spdoe.load(tmp_path).remedies.equals(result.remedies)


def test_remedies_that_need_no_refit_share_the_plain_fit(monkeypatch):
    calls, fit = [], GaussianNB.fit
    monkeypatch.setattr(GaussianNB, "fit", lambda *given: calls.append(1) or fit(*given))
    study = table_study(blobs(), factors={"test_noise": [0, 1]}, classifiers=[GaussianNB()])
    spdoe.screen(study | {"remedies": "clip,align,adjust-prior,reject-novel"}, jobs=1)
    assert len(calls) == study["replicates"]


@pytest.mark.slow
def test_results_do_not_depend_on_the_workers_and_every_remedy_is_reported(tmp_path):
    factors = {
        "shift": {"fault": "shift", "levels": [0, 2]},
        "train_size": ["all", 0.3],
        "missing": [0, 0.1],
    }
    study = table_study(
        blobs(300), factors=factors, remedies=list(REMEDIES), replicates=2, measures="CR"
    )
    two = spdoe.screen(study, jobs=2, out=tmp_path, pdf=False)
    assert two.remedy_results.equals(spdoe.screen(study, jobs=1).remedy_results)
    assert set(two.remedy_results.status) == {"ok"}
    assert all(f"It {remedy.description}" in text_of(tmp_path) for remedy in REMEDIES.values())


def test_a_rejection_costs_what_the_study_says():
    table = blobs(600, columns=1, gap=12)
    study = table_study(
        table, factors={"new": {"fault": "new-class", "class": "c", "levels": [0, 1]}}
    )
    cheap = {"reject-novel": {"cost": 0.2}}
    by_accuracy = spdoe.screen(study | {"remedies": cheap, "measures": "roc_auc"}, jobs=1)
    assert by_accuracy.remedies.response.tolist() == ["CR"]
    assert by_accuracy.remedies.gain[0] == pytest.approx(0.8 / 3, abs=0.03)
    assert (
        "costs 0.2 of an error, reject-novel helps logistic under new, where it rejects 3"
        in repr(by_accuracy)
    )
    by_cost = spdoe.screen(study | {"remedies": cheap, "costs": {"c": {"b": 9}}}, jobs=1).remedies
    assert by_cost.response.tolist() == ["cost"]
    assert by_cost.gain[0] == pytest.approx(-8.8 / 3, abs=0.3)


def fitted_on_blobs():
    table = blobs(900, "ab", seed=1)
    return LinearDiscriminantAnalysis().fit(table.drop(columns="y"), table.y)


@pytest.mark.slow
def test_stress_tries_remedies_on_its_worst_faults(tmp_path):
    keys = {"faults": "shift=2", "measures": "accuracy", "pairs": False, "breaking_points": False}
    result = spdoe.stress(
        fitted_on_blobs(),
        blobs(1000, "ab"),
        "y",
        remedies="align,clip,reject-novel",
        jobs=1,
        out=tmp_path,
        pdf=False,
        **keys,
    )
    row = result.remedies.set_index(["remedy", "factor"]).loc["align", "shift x1"]
    assert row.verdict == "helps"
    assert row.gain == pytest.approx(-result.scan.change[0], abs=0.03)
    assert row.fault_effect == result.scan.change[0]
    assert "the best remedy is align" in text_of(tmp_path)
    assert spdoe.load(tmp_path).remedies.equals(result.remedies)


def test_a_fitted_models_rows_are_not_repaired_from_themselves():
    table = blobs(200, "ab")
    table.loc[0, "x1"] = 50
    study = table_study(
        table, factors={"test_noise": [0, 1]}, classifiers={"m": {"fitted": fitted_on_blobs()}}
    )
    assert (
        spdoe.screen(
            study | {"remedies": "clip", "measures": "raw_log_loss"}, jobs=1
        ).remedies.gain_clean[0]
        < 0
    )


def test_adjusting_a_fitted_models_prior_keeps_the_order_of_the_rows():
    study = table_study(blobs(200, "ab"), factors={"test_offset": [0, 1]}, remedies="adjust-prior")
    study |= {"classifiers": {"m": {"fitted": fitted_on_blobs()}}, "measures": "roc_auc,raw_Brier"}
    verdicts = spdoe.screen(study, jobs=1).remedies.set_index("response").verdict
    assert verdicts["roc_auc"] == "no change" != verdicts["raw_Brier"]


def test_align_gives_a_fitted_model_back_exactly_what_a_shift_took():
    study = table_study(blobs(200, "ab"), factors={"test_offset": [0, 1]}, remedies="align")
    study |= {"classifiers": {"m": {"fitted": fitted_on_blobs()}}, "measures": "raw_Brier"}
    (row,) = spdoe.screen(study, jobs=1).remedies.itertuples()
    assert row.gain_clean == pytest.approx(0, abs=1e-9)
    assert row.gain == pytest.approx(-row.fault_effect)


def test_a_fitted_model_is_recalibrated_on_the_file_beside_a_test_file():
    overconfident = fitted_on_blobs()
    overconfident.coef_, overconfident.intercept_ = (
        9 * overconfident.coef_,
        9 * overconfident.intercept_,
    )
    data = {"file": blobs(500, "ab", seed=2), "test_file": blobs(500, "ab"), "target": "y"}
    classifiers = {"old": {"fitted": overconfident}, "new": "lda"}
    study = {
        "data": data,
        "factors": {"test_noise": [0, 0.1]},
        "classifiers": classifiers,
        "replicates": 2,
    }
    result = spdoe.screen(
        study | {"remedies": "recalibrate,filter-labels", "measures": "raw_log_loss"}, jobs=1
    )
    assert result.remedies.query("classifier == 'old'").verdict.tolist() == ["helps"]
    assert "filter-labels was not tried on old" in limits(result)["remedy-skipped"]


def test_an_own_remedy_may_return_a_model_or_rows_and_may_fail():
    def weaker(model):
        return clone(model).set_params(C=1e-3)

    def halved(X, y):
        return X[::2], y[::2]

    def broken(model):
        raise ValueError("no luck")

    classifiers = {"plain": LogisticRegression(), "weak": LogisticRegression(C=1e-3)}
    remedies = {"weaker": {"function": weaker}, "halved": halved, "broken": broken}
    result = spdoe.screen(table_study(blobs(), classifiers=classifiers, remedies=remedies), jobs=1)
    fits = result.remedy_results.query("classifier == 'plain'").set_index("remedy")
    assert fits.Ac["weaker"].tolist() == result.results.query("classifier == 'weak'").Ac.tolist()
    assert set(fits.status["halved"]) == {"ok"}
    assert "The remedy broken raised ValueError: no luck" in limits(result)["failed"]


@pytest.mark.parametrize(
    ("remedies", "fitted", "message"),
    [
        (["clipp"], False, "unknown remedy 'clipp'"),
        (["clip", "Clip"], False, "clip is listed twice"),
        ({"clip": {"cost": 0.1}}, False, "cost does not apply to clip"),
        ({"reject-novel": {"cost": 2}}, False, "cost must be below 1"),
        ([lambda y_test: None], False, "has the argument y_test"),
        (["augment"], True, "trains the model again"),
        (["recalibrate"], True, "may not see the test labels"),
    ],
)
def test_mistakes_in_remedies_are_refused(remedies, fitted, message):
    study = table_study(blobs(60, "ab"), factors={"test_noise": [0, 1]}, remedies=remedies)
    with pytest.raises(spdoe.InputError, match=message):
        spdoe.screen(
            study | ({"classifiers": {"m": {"fitted": fitted_on_blobs()}}} if fitted else {})
        )


def test_an_own_remedy_that_changes_nothing_gains_exactly_nothing():
    remedies = {"model": lambda model, unused=1: model, "rows": lambda X, y: (X, y)}
    study = table_study(customers(300).assign(id=np.arange(300) // 3), remedies=remedies)
    study["data"]["group"] = "id"
    result = spdoe.screen(study | {"classifiers": ["nb", "logistic", "knn"]}, jobs=1)
    assert set(result.remedies.verdict) == {"no change"}


def test_a_remedy_that_prevents_an_error_is_named():
    def impute(model, X_test):
        return make_pipeline(SimpleImputer().fit(X_test), model)

    table, keys = blobs(200, "ab"), {"remedies": [impute], "measures": "accuracy", "jobs": 1}
    study = table_study(
        table, factors={"missing": [0, 0.1]}, classifiers={"m": {"fitted": fitted_on_blobs()}}
    )
    screened = spdoe.screen(study, **keys)
    stressed = spdoe.stress(fitted_on_blobs(), table, "y", faults="blank=0.5", columns="x2", **keys)
    for result in (screened, stressed):
        assert result.remedies.verdict.tolist() == ["prevents failure"]
        assert result.remedies.value[0] > 0.7
        assert "impute prevents the errors" in repr(result)
        assert "clearly better than none" not in repr(result)


def test_rejecting_every_row_does_not_make_the_best_remedy():
    factors = {"far": {"fault": "shift", "levels": [0, 30]}}
    study = table_study(blobs(600), factors=factors, remedies="reject-novel,clip", replicates=8)
    result = spdoe.screen(study, jobs=1)
    assert result.summary["remedies"]["logistic"]["best"] is None
    assert "where it rejects 100% of the rows" in repr(result)
