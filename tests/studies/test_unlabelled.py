"""A fitted model on a table without a target."""

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

import spdoe
from spdoe.errors import InputError, SpdoeWarning
from tests.helpers import call

pytestmark = pytest.mark.filterwarnings("error::spdoe.errors.SpdoeWarning")

_RNG = np.random.default_rng(0)
ROWS = pd.DataFrame(_RNG.normal(size=(600, 3)), columns=["a", "b", "c"])
LABELS = np.where(ROWS.a + _RNG.normal(size=600) > 0.8, "yes", "no")
MODEL = LogisticRegression().fit(ROWS, LABELS)
QUICK = {"faults": "scale=3", "pairs": False, "breaking_points": False}


def opened(model, table=ROWS, **keys):
    return call("stress", model, table, **QUICK | keys).prepare()[0]


def data_of(model, table=ROWS, **keys):
    return opened(model, table, **keys).passes.clean.source.data


def test_the_measures_are_those_of_a_plain_script(tmp_path):
    joblib.dump(MODEL, tmp_path / "prod.pkl")
    ROWS.to_csv(tmp_path / "rows.csv", index=False)
    result = spdoe.stress(tmp_path / "prod.pkl", tmp_path / "rows.csv", **QUICK, jobs=1)
    changes = result.scan.query("column == 'a'").groupby("measure").change.first().to_dict()
    clean, faulty = (MODEL.predict(rows) == "yes" for rows in (ROWS, ROWS.assign(a=3 * ROWS.a)))
    expected = {"flipped": (clean != faulty).mean(), "positive_rate": faulty.mean() - clean.mean()}
    assert changes == pytest.approx(expected)


THREE = LogisticRegression().fit(ROWS, np.digitize(ROWS.a, [-1, 1]))


@pytest.mark.parametrize(
    ("model", "keys", "decisions"),
    [
        (MODEL, {}, MODEL.predict(ROWS)),
        (MODEL, {"classes": "ok,late"}, np.where(MODEL.predict(ROWS) == "yes", "late", "ok")),
        (svm := LinearSVC().fit(ROWS, LABELS), {}, svm.predict(ROWS)),
        (DummyClassifier().fit(ROWS, LABELS), {}, ["no"] * 600),
        (lambda rows: MODEL.predict_proba(rows)[:, 1], {}, 1 * (MODEL.predict(ROWS) == "yes")),
        (lambda rows: THREE.predict_proba(rows), {}, THREE.predict(ROWS)),
        (lambda rows: MODEL.predict(rows), {}, MODEL.predict(ROWS)),
        (lambda rows: rows.a > 0, {}, ROWS.a > 0),
        (lambda rows: 1 * (rows.a > 99), {}, [0] * 600),
        (lambda rows: MODEL.predict_proba(rows), {"classes": "no,yes"}, MODEL.predict(ROWS)),
        (
            lambda rows: pd.DataFrame(MODEL.predict_proba(rows)[:, ::-1], columns=["yes", "no"]),
            {},
            MODEL.predict(ROWS),
        ),
    ],
)
def test_the_models_decisions_stand_in_for_the_labels(model, keys, decisions):
    data = data_of(model, **keys)
    assert not data.labelled
    assert data.labels[data.y].tolist() == list(decisions)


@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "catboost"])
def test_a_boosters_own_file_needs_no_labels(tmp_path, library):
    module, y = pytest.importorskip(library), 1 * (LABELS == "yes")
    if library == "lightgbm":
        model = module.LGBMClassifier(n_estimators=30, verbose=-1).fit(ROWS, y)
        model.booster_.save_model(path := tmp_path / "model.txt")
    elif library == "xgboost":
        model = module.XGBClassifier(n_estimators=5).fit(ROWS, y)
        model.save_model(path := tmp_path / "model.json")
    else:
        model = module.CatBoostClassifier(30, verbose=0, allow_writing_files=False)
        model.fit(ROWS, LABELS).save_model(path := tmp_path / "model.cbm")
    data = data_of(path)
    assert data.labels[data.y].tolist() == model.predict(ROWS).tolist()


def test_the_default_measures_suit_the_classes():
    def names(model):
        return [measure.name for measure in opened(model).study.judging.measures]

    even = LogisticRegression().fit(ROWS, np.where(ROWS.a > 0, "left", "right"))
    assert names(THREE) == ["flipped"]
    assert names(even) == ["flipped", "positive_rate_right"]


@pytest.mark.parametrize(
    "keys",
    [
        {"measures": "roc_auc"},
        {"measures": [{"function": lambda y, p: 0, "better": "higher"}]},
        {"require": [{"measure": "CR", "at_least": 0.5}]},
        {"remedies": ["reject-novel"]},
        {"factors": {"mix": {"fault": "prior", "levels": ["natural", 0.5]}}},
    ],
)
def test_what_needs_labels_asks_for_the_target(keys):
    with pytest.raises(InputError, match="--target"):
        opened(MODEL, **keys)


@pytest.mark.parametrize("model", ["lda", LogisticRegression()])
def test_a_classifier_that_is_not_fitted_asks_for_the_target(model):
    with pytest.raises(InputError, match="--target: a, b, c"):
        opened(model)


def test_a_forgotten_target_is_pointed_out():
    table = ROWS.assign(late=LABELS)
    with pytest.warns(SpdoeWarning, match="'late' holds the model's classes"):
        opened(MODEL, table)
    for model in (LogisticRegression().fit(ROWS.to_numpy(), LABELS), lambda X: MODEL.predict(X)):
        with pytest.raises(InputError, match="--target"):
            opened(model, table)


def test_a_column_named_class_is_the_target_unless_the_model_reads_it():
    assert data_of(MODEL, ROWS.assign(**{"class": LABELS})).target == "class"
    table = ROWS.rename(columns={"c": "class"})
    assert not data_of(LogisticRegression().fit(table, LABELS), table).labelled


@pytest.mark.parametrize("name", ["rows.csv", "rows.parquet"])
def test_a_sample_is_drawn_without_a_target(tmp_path, name):
    ROWS.to_csv(tmp_path / "rows.csv", index=False)
    ROWS.to_parquet(tmp_path / "rows.parquet")
    data = data_of(MODEL, tmp_path / name, sample=200)
    np.testing.assert_allclose(data.X, data_of(MODEL, sample=200).X)
    assert any("200 of the 600 rows" in note for note in data.facts.notes)


def test_subjects_copies_and_a_series_are_found_without_labels():
    constant = DummyClassifier().fit(ROWS, LABELS)
    patients = ROWS.assign(
        patient=np.arange(600) // 10, a=ROWS.a + 3 * ROWS.b[:60].repeat(10).values
    )
    assert data_of(constant, patients).groups.max() == 59
    assert data_of(constant, pd.concat([ROWS, ROWS[:100]])).groups.max() == 599
    days = pd.date_range("2020", periods=600).astype(str)
    for table, is_a_series in ((ROWS, False), (ROWS.assign(a=ROWS.a.cumsum()), True)):
        source = opened(constant, table.assign(date=days)).passes.clean.source
        assert source.splitting.facts.periods == is_a_series


def test_a_predictor_that_decides_the_class_is_not_taken_for_subjects():
    table = ROWS.assign(shop=_RNG.choice([f"s{i}" for i in range(30)], 600))
    assert data_of(lambda rows: rows.shop < "s2", table).groups is None
