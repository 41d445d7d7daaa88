"""XGBoost, LightGBM, CatBoost and imbalanced-learn, beside what each gives outside spdoe."""

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from pandas.testing import assert_frame_equal
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.utils.class_weight import compute_sample_weight
from xgboost import XGBClassifier

import spdoe
from spdoe.evaluation.models.inspection import parts_of
from spdoe.evaluation.models.model import Maker, Model
from tests.helpers import customers, limits, prepared, table_study

# These two are often behind the newest Python and scikit-learn.
CatBoostClassifier = pytest.importorskip("catboost").CatBoostClassifier
imblearn = pytest.importorskip("imblearn", exc_type=ImportError)
RandomOverSampler = imblearn.over_sampling.RandomOverSampler
make_pipeline = imblearn.pipeline.make_pipeline
pytestmark = pytest.mark.filterwarnings("ignore::spdoe.SpdoeWarning")

LABELS = {"text": ("no", "yes"), "bool": (False, True), "±1": (-1, 1), "gapped": (3, 10)}
TABLE = customers(400)[["plan", "calls", "usage", "y"]]
ONE = {"n_estimators": 8, "random_state": 0}


def libraries(common, rare):
    weights = {common: 1, rare: 6}
    return {
        "xgb": {"class": XGBClassifier, "params": ONE | {"class_weight": weights}},
        "lgbm": LGBMClassifier(class_weight=weights, **ONE),
        "cat": {
            "class": CatBoostClassifier(cat_features=["plan"], **ONE),
            "params": {"class_weight": weights},
        },
        "imb": make_pipeline(
            RandomOverSampler(sampling_strategy={rare: 250}, random_state=0), XGBClassifier(**ONE)
        ),
    }


def losses(table, models):
    data = {"file": table[:300], "test_file": table[300:], "target": "y"}
    result = spdoe.compare({"data": data, "classifiers": models}, jobs=1)
    assert result.summary["failed"] == {}
    assert "warned" not in {limit["kind"] for limit in result.summary["limits"]}
    return result.measures.query("scaling == 'none'").set_index("classifier").log_loss.to_dict()


@pytest.fixture(scope="module")
def outside():
    X, y = TABLE.drop(columns="y"), (TABLE.y == "churn").astype(int)
    weights, quiet = {0: 1, 1: 6}, {"verbose": False, "allow_writing_files": False}
    fits = {
        "xgb": XGBClassifier(enable_categorical=True, n_jobs=1, **ONE).fit(
            X[:300], y[:300], sample_weight=compute_sample_weight(weights, y[:300])
        ),
        "lgbm": LGBMClassifier(class_weight=weights, n_jobs=1, verbose=-1, **ONE).fit(
            X[:300], y[:300]
        ),
        "cat": CatBoostClassifier(
            cat_features=["plan"], class_weights=weights, thread_count=1, **quiet, **ONE
        ).fit(X[:300], y[:300]),
    }
    return {name: log_loss(y[300:], fit.predict_proba(X[300:])) for name, fit in fits.items()}


@pytest.mark.parametrize("kind", LABELS)
def test_any_labels_native_categories_and_class_weights_give_the_librarys_own_result(
    kind, outside, tmp_path, monkeypatch, capfd
):
    monkeypatch.chdir(tmp_path)
    common, rare = LABELS[kind]
    found = losses(
        TABLE.assign(y=np.where(TABLE.y == "churn", rare, common)), libraries(common, rare)
    )
    assert found.pop("imb") < 1
    assert found == pytest.approx(outside, rel=1e-5)
    assert (list(tmp_path.iterdir()), capfd.readouterr().out) == ([], "")


def test_the_boosters_take_a_files_categories_and_leave_its_dates(tmp_path):
    customers(300).to_csv(path := tmp_path / "t.csv", index=False)
    models = {"xgb": XGBClassifier(**ONE), "lgbm": LGBMClassifier(**ONE)}
    study = table_study(path, classifiers=models, factors={"missing": [0, 0.2]}, measures="roc_auc")
    study["data"]["categorical"] = "plan"
    result = spdoe.screen(study, jobs=1)
    assert result.results.roc_auc.min() > 0.55
    assert all("raw table" in text for text in result._summary.result.study.classifiers.values())


def test_a_class_that_one_training_set_lacks_leaves_no_gap_for_xgboost():
    table = TABLE.assign(
        y=np.where(TABLE.index == 350, "b", np.where(TABLE.y == "churn", "c", "a"))
    )
    assert losses(table, {"xgb": XGBClassifier(**ONE)})["xgb"] < 1


def test_each_library_runs_on_one_thread_with_the_studys_seed():
    models = {
        "xgb": XGBClassifier(n_estimators=5, subsample=0.5, n_jobs=-1),
        "lgbm": LGBMClassifier(n_estimators=5, subsample=0.5, subsample_freq=1, num_threads=8),
        "cat": CatBoostClassifier(n_estimators=5),
    }
    built = [parts_of(Model(Maker(m), {}).build(7))[""].get_params() for m in models.values()]
    assert [
        built[0]["n_jobs"],
        built[1]["n_jobs"],
        built[1]["num_threads"],
        built[2]["thread_count"],
    ] == [1] * 4
    data = {"file": TABLE[:300], "test_file": TABLE[300:], "target": "y"}
    study = table_study(None, data=data, classifiers=models, factors={"test_noise": [0, 1]})
    one, two = (spdoe.screen(study, jobs=jobs).results for jobs in (1, 2))
    assert_frame_equal(one, two, check_exact=True)
    assert (one.query("run == 1").groupby("classifier").raw_Brier.nunique() == 2).all()
    assert models["xgb"].n_jobs == -1


def through_kwargs(**params):
    return make_pipeline(XGBClassifier(**params))


@pytest.mark.parametrize(
    ("model", "whole", "fractional"),
    [
        ("xgboost.XGBClassifier", "max_depth", "reg_lambda"),
        (through_kwargs, "max_depth", "min_child_weight"),
        (
            make_pipeline(LGBMClassifier()),
            "lgbmclassifier__min_data_in_leaf",
            "lgbmclassifier__lambda_l1",
        ),
        ("catboost.CatBoostClassifier", "depth", "l2_leaf_reg"),
    ],
)
def test_tune_knows_which_parameters_are_whole_numbers(model, whole, fractional):
    ranges = {whole: [2, 8], fractional: [1, 10]}
    study = {"data": {"file": TABLE, "target": "y"}, "classifier": model, "parameters": ranges}
    assert [p.factor.integer for p in prepared("tune", study).study.parameters] == [True, False]


def test_fitted_boosters_predict_as_they_do_outside():
    X, y = TABLE.drop(columns="y"), (TABLE.y == "churn").astype(int)
    xgb = XGBClassifier(enable_categorical=True, n_jobs=1, **ONE).fit(X[:300], y[:300])
    cat = CatBoostClassifier(cat_features=["plan"], verbose=False, allow_writing_files=False, **ONE)
    lgbm = LGBMClassifier(n_jobs=1, verbose=-1, **ONE).fit(X[:300], TABLE.y[:300])
    models = {"xgb": {"fitted": xgb, "classes": ["stay", "churn"]}, "lgbm": {"fitted": lgbm}}
    models["cat"] = {"fitted": cat.fit(X[:300], TABLE.y[:300])}
    expected = {"xgb": log_loss(y[300:], xgb.predict_proba(X[300:]))}
    expected |= {
        n: log_loss(TABLE.y[300:], m.predict_proba(X[300:]))
        for n, m in (("cat", cat), ("lgbm", lgbm))
    }
    assert losses(TABLE, models) == pytest.approx(expected, rel=1e-5)
    with pytest.raises(spdoe.InputError, match="add `classes`"):
        losses(TABLE, {"xgb": {"fitted": xgb}})


def test_xgboost_keeps_its_class_weight_inside_a_search():
    def weighted():
        return XGBClassifier(class_weight="balanced", max_depth=2, **ONE)

    classifiers = {
        "alone": weighted(),
        "search": GridSearchCV(weighted(), {"max_depth": [2]}, cv=2),
    }
    classifiers["plain"] = XGBClassifier(max_depth=2, **ONE)
    results = spdoe.screen(table_study(TABLE.drop(columns="plan"), classifiers=classifiers), jobs=1)
    scores = results.results.groupby("classifier").raw_Brier.apply(list)
    assert scores["alone"] == scores["search"] != scores["plain"]


@pytest.mark.parametrize(("rare", "warned"), [("churn", True), ("yes", False)])
def test_scale_pos_weight_on_the_commoner_class_is_pointed_out(rare, warned):
    table = TABLE.assign(y=TABLE.y.replace("churn", rare))
    study = table_study(table, classifiers=[XGBClassifier(scale_pos_weight=5, **ONE)])
    assert ("weighted-class" in limits(spdoe.screen(study, jobs=1))) is warned


def test_a_fitted_search_over_lightgbm_gets_a_files_text_as_categories(tmp_path):
    X = TABLE.drop(columns="y")
    search = GridSearchCV(LGBMClassifier(verbose=-1, **ONE), {"max_depth": [2]}, cv=2).fit(
        X, TABLE.y
    )
    TABLE.to_csv(tmp_path / "t.csv", index=False)
    keys = {"classifiers": {"m": {"fitted": search}}, "measures": "raw_log_loss", "jobs": 1}
    found = spdoe.compare(tmp_path / "t.csv", "y", **keys).measures.log_loss[0]
    assert found == pytest.approx(log_loss(TABLE.y, search.predict_proba(X)))
