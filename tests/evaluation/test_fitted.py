"""Models that are already fitted, and fits that several runs share."""

import pickle

import joblib
import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.svm import LinearSVC

import spdoe
from spdoe.evaluation.models import model as models
from tests.helpers import blobs, customer_pipeline, customers, limits, prepared, table_study

PAST, HOLDOUT = customers(800), customers(400, seed=1)


def fitted(last=None, table=PAST):
    return customer_pipeline(last).fit(table.drop(columns="y"), table.y)


def study_of(model, table=HOLDOUT, **changes):
    keys = {"factors": {"test_noise": [0, 1]}, "measures": ["roc_auc"], "replicates": 3}
    return table_study(table, classifiers={"prod": model}, **keys | changes)


class Counting(LogisticRegression):
    fits = 0

    def fit(self, X, y):
        Counting.fits += 1
        return super().fit(X, y)


@pytest.mark.parametrize("wrap", [lambda model: {"fitted": model}, FrozenEstimator])
def test_a_fitted_model_is_tested_on_every_row_and_never_refitted(wrap):
    model, Counting.fits = fitted(Counting()), 0
    result = spdoe.screen(study_of(wrap(model)), jobs=1)
    expected = roc_auc_score(HOLDOUT.y == "churn", model.predict_proba(HOLDOUT)[:, 0])
    assert result.results.query("run == 1").roc_auc.tolist() == pytest.approx([expected] * 3)
    assert (Counting.fits, result.effects.significant[1]) == (0, True)
    assert "assumed to be unseen" in limits(result)["fitted"]


def test_the_clean_auc_of_a_fitted_model_has_about_delongs_interval():
    model = fitted()
    clean = spdoe.screen(study_of({"fitted": model}), jobs=1).summary["clean"]["prod"]["roc_auc"]
    delong = spdoe.compare(
        HOLDOUT, "y", classifiers={"p": {"fitted": model}}, measures="roc_auc", jobs=1
    )
    ends = delong.measures.loc[0, ["roc_auc_low", "roc_auc_high"]].tolist()
    assert [clean["low"], clean["high"]] == pytest.approx(ends, abs=0.008)


@pytest.mark.slow
@pytest.mark.parametrize("block", [{"fitted": "prod.pkl"}, {"factory": "load.py:frozen"}])
def test_a_replaced_pickle_gives_its_own_numbers(block, save, tmp_path):
    HOLDOUT.to_csv(tmp_path / "t.csv", index=False)
    save(
        "import joblib\nfrom pathlib import Path\nfrom sklearn.frozen import FrozenEstimator\n"
        "def frozen():\n"
        "    return FrozenEstimator(joblib.load(Path(__file__).with_name('prod.pkl')))\n",
        "load.py",
    )
    path, areas = save(study_of(block, "t.csv")), []
    for table, dump in (
        (PAST, joblib.dump),
        (PAST[:40], lambda m, p: p.write_bytes(pickle.dumps(m))),
    ):
        dump(fitted(table=table), tmp_path / "prod.pkl")
        result = spdoe.screen(path, out=tmp_path / "out", report=False, jobs=2)
        areas.append(result.results.roc_auc[0])
    assert areas[0] > areas[1] + 0.01


def test_a_fitted_object_that_is_trained_again_says_so():
    with pytest.warns(spdoe.SpdoeWarning, match="already fitted, but is trained again"):
        assert "cloned and refitted" in limits(spdoe.screen(study_of(fitted()), jobs=1))["refitted"]
    partly = {"class": CalibratedClassifierCV(FrozenEstimator(fitted())), "raw": True}
    kinds = limits(spdoe.screen(study_of(partly), jobs=1))
    assert ("fitted" in kinds, "refitted" in kinds) == (True, False)


def test_beside_trained_models_a_fitted_one_needs_a_test_file():
    study = study_of({"fitted": fitted()}, PAST)
    study["classifiers"]["anew"] = customer_pipeline()
    with pytest.raises(spdoe.InputError, match=r"under data\.test_file"):
        prepared("screen", study)
    study["data"]["test_file"] = HOLDOUT
    areas = spdoe.screen(study, jobs=1).results.pivot(
        index=["run", "replicate"], columns="classifier", values="roc_auc"
    )
    assert areas["prod"].tolist() == pytest.approx(areas.anew.tolist())


def test_a_fitted_pipeline_does_not_need_the_columns_that_it_ignores():
    whole = study_of({"fitted": fitted()})
    fewer = whole | {"data": whole["data"] | {"drop": ["day", "region"]}}
    assert_frame_equal(spdoe.screen(fewer, jobs=1).results, spdoe.screen(whole, jobs=1).results)


def test_a_model_fitted_on_an_array_gets_one_and_may_know_more_classes():
    table = blobs(300, gap=3)
    model = LogisticRegression().fit(table.drop(columns="y").to_numpy(), table.y)
    new = blobs(90, gap=3, seed=1).query("y != 'c'")
    result = spdoe.compare(new, "y", classifiers={"m": {"fitted": model}}, jobs=1)
    assert result.measures.CR[0] == pytest.approx(
        model.score(new.drop(columns="y").to_numpy(), new.y)
    )
    with pytest.raises(spdoe.InputError, match="fitted on 3 columns without names"):
        spdoe.compare(new.assign(x4=np.sin(new.x1)), "y", classifiers={"m": {"fitted": model}})


@pytest.mark.parametrize(
    ("model", "changes", "words"),
    [
        (None, {"factors": {"label_noise": [0, 0.2]}}, "only affects training"),
        (None, {"fixed": {"train_size": 0.5}}, "only affects training"),
        (None, {"factors": {"prod.C": [1, 2]}}, "parameters cannot be set"),
        (
            None,
            {"data": {"file": HOLDOUT, "target": "y", "test_size": 0.5}},
            "all rows are test rows",
        ),
        (None, {"data": {"file": HOLDOUT, "target": "y", "drop": "usage"}}, "column 'usage'"),
        (
            None,
            {"data": {"file": HOLDOUT.assign(usage=HOLDOUT.region), "target": "y"}},
            "takes numbers in 'usage', but that holds text",
        ),
        ({"fitted": LogisticRegression()}, {}, "has not been fitted"),
        ({"fitted": "absent.pkl"}, {}, "cannot be read"),
        ({"fitted": __file__}, {}, "joblib.dump"),
        ({"fitted": "m.pkl", "params": {"C": 1}}, {}, "does not apply"),
    ],
)
def test_what_a_fitted_model_cannot_do_is_refused(model, changes, words):
    with pytest.raises(spdoe.InputError, match=words):
        prepared("screen", study_of(model or {"fitted": fitted()}, **changes))


def test_tune_refuses_a_fitted_model():
    with pytest.raises(spdoe.InputError, match="already fitted"):
        spdoe.tune({"data": {"file": HOLDOUT, "target": "y"}, "classifier": {"fitted": fitted()}})


class Restless(Counting):
    """Each prediction draws from the global generator, and changes the model."""

    def predict_proba(self, X):
        self.intercept_ = self.intercept_ + np.random.rand(3)  # noqa: NPY002
        return super().predict_proba(X)


def test_runs_that_differ_in_their_test_rows_share_a_users_fit_and_change_no_number():
    study, Counting.fits = table_study(blobs(), classifiers=[Restless]), 0
    both = spdoe.screen(study | {"factors": {"test_noise": [0, 1]}}, jobs=1).results
    assert Counting.fits == 2
    turned = spdoe.screen(study | {"factors": {"test_noise": [1, 0]}}, jobs=1).results
    ordered = (
        t.sort_values(["test_noise", "replicate"]).drop(columns="run") for t in (both, turned)
    )
    assert_frame_equal(*(t.reset_index(drop=True) for t in ordered), check_exact=True)


def test_a_search_takes_the_fingerprint_of_a_users_code_once(monkeypatch):
    calls, fingerprint = [], models.fingerprint
    monkeypatch.setattr(models, "fingerprint", lambda value: calls.append(1) or fingerprint(value))
    study = {"data": {"file": blobs(), "target": "y"}, "classifier": Counting()}
    assert (
        len(
            spdoe.tune(study | {"parameters": {"C": [0.1, 1.0]}}, evaluations=8, jobs=1).evaluations
        )
        == 8
    )
    assert len(calls) == 1


@pytest.mark.filterwarnings("ignore::spdoe.SpdoeWarning")
def test_a_wrapped_frozen_model_gets_the_table():
    frozen = FrozenEstimator(fitted(RandomForestClassifier(20, random_state=0)))
    result = spdoe.screen(study_of(FixedThresholdClassifier(frozen, threshold=0.3)), jobs=1)
    assert (result.results.status == "ok").all()


@pytest.mark.filterwarnings("ignore::spdoe.SpdoeWarning")
def test_scores_too_large_for_softmax_keep_their_auc():
    X = HOLDOUT[["calls", "usage"]]
    model = LinearSVC().fit(X, HOLDOUT.y)
    model.coef_, model.intercept_ = model.coef_ * 1e5, model.intercept_ * 1e5
    scores = model.decision_function(X)
    expected = pytest.approx(roc_auc_score(HOLDOUT.y, scores))
    screened = spdoe.screen(study_of({"fitted": model}), jobs=1)
    assert screened.results.roc_auc[0] == expected
    keys = {"measures": "roc_auc", "jobs": 1}
    compared = spdoe.compare(HOLDOUT, "y", classifiers={"m": {"fitted": model}}, **keys)
    assert compared.measures.roc_auc[0] == expected
    scored = spdoe.score(HOLDOUT[["y"]].assign(score_stay=scores), "y", kind="score", **keys)
    assert scored.measures.roc_auc[0] == expected


def test_a_model_with_its_classes_swapped_is_called_worse_than_chance():
    swapped = fitted(table=PAST.assign(y=PAST.y.map({"churn": "stay", "stay": "churn"})))
    kinds = limits(spdoe.screen(study_of({"fitted": swapped}), jobs=1))
    assert "worse" in kinds
    assert "guessing" not in kinds
