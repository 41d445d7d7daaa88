"""A model that takes the raw table gets what it would get outside spdoe."""

from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn import config_context
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import StackingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import spdoe
from tests.helpers import blobs, customer_pipeline, customers, limits, prepared, table_study


class Spy(DummyClassifier):
    seen: ClassVar = []

    def fit(self, X, y):
        self.seen.append((X, y))
        return super().fit(X, y)


def spied(table, data=(), **changes):
    Spy.seen.clear()
    study = table_study(table, replicates=1, classifiers={"spy": {"class": Spy, "raw": True}})
    study["data"] |= dict(data)
    assert (spdoe.screen(study | changes, jobs=1).results.status == "ok").all()
    return list(Spy.seen)


def test_a_dataframe_arrives_with_its_columns_order_types_and_index():
    table = (
        customers(80)
        .set_axis(np.arange(80)[::-1] * 3)
        .assign(
            big=np.arange(80) % 7 + 2**60,
            small=lambda t: t.usage.astype("float32"),
            gaps=pd.array([1, None, 3, 4] * 20, "Int64"),
            note=pd.Series([" a", "b "] * 40, dtype=object).array,
            when=lambda t: t.day.dt.tz_localize("UTC"),
        )
    )
    table = table.astype({"note": object})
    (X, y), _ = spied(table)
    assert_frame_equal(X, table.drop(columns="y").loc[X.index], check_exact=True)
    assert y.tolist() == table.y[X.index].tolist()


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_file_arrives_as_pandas_would_read_it(suffix, tmp_path):
    path, table = tmp_path / f"t.{suffix}", customers(80).round({"usage": 6})
    table = table.assign(seats=(table.calls * 1.0).mask(table.index % 9 == 0))
    (table.to_csv if suffix == "csv" else table.to_excel)(path, index=False)
    (X, _), _ = spied(path)
    outside = (pd.read_csv if suffix == "csv" else pd.read_excel)(path)
    assert_frame_equal(X, outside.drop(columns="y").loc[X.index])
    (X, _), _ = spied(path, {"categorical": ["plan", "calls"], "drop": "day"})
    assert (X.plan.dtype, X.calls.cat.categories.dtype, "day" in X) == ("category", int, False)


def test_a_fault_changes_its_cells_and_keeps_the_types_that_can_hold_them():
    table = customers(200)
    (clean, _), (faulty, _) = spied(table, factors={"missing": [0, 0.3]})
    assert faulty.drop(columns=["day", "version"]).isna().mean().between(0.15, 0.45).all()
    assert faulty.plan.dtype == table.plan.dtype
    assert_frame_equal(faulty[["day", "version"]], clean[["day", "version"]])
    assert_frame_equal(faulty.dropna().astype(clean.dtypes), clean[faulty.notna().all(axis=1)])


def test_a_series_and_a_plasmode_give_the_tables_own_types_too():
    table = customers(240).assign(zip=["01067", "10115"] * 120, y=["a", "a", "b", "b"] * 60)
    classifiers, data = {"spy": {"class": Spy, "raw": True}}, {"file": table, "target": "y"}
    plasmode = {"data": data | {"simulate": "plasmode"}, "fixed": {"label_noise": 0.1}}
    series = {"data": data | {"drop": "day"}, "cycle": ["a", "b"], "folds": 3}
    series["scalings"] = ["none"]
    for command, study in ((spdoe.compare, plasmode), (spdoe.dynamic, series)):
        Spy.seen.clear()
        command(study | {"classifiers": classifiers}, jobs=1)
        X = Spy.seen[0][0]
        assert {"plan", "calls", "paperless", "zip"} <= set(X)
        assert_frame_equal(X, table.loc[X.index, X.columns], check_exact=True)


def by_type(**kinds):
    picked = make_column_transformer((OneHotEncoder(), make_column_selector(**kinds)))
    return make_pipeline(picked, LogisticRegression())


def test_a_selector_finds_the_categories_or_else_is_pointed_out(tmp_path):
    table = blobs(gap=0).assign(
        site=lambda t: t.y.where(t.index % 10 > 0, "far").astype("category")
    )
    study = table_study(table, classifiers=[by_type(dtype_include="category")])
    assert spdoe.screen(study, jobs=1).results.CR.min() > 0.8
    table.to_csv(path := tmp_path / "t.csv", index=False)
    with pytest.warns(spdoe.SpdoeWarning, match="'onehotencoder' of Pipeline selects no column"):
        prepared("screen", table_study(path, classifiers=study["classifiers"]))
    for kind in ("category", ["string", "object"]):
        study = table_study(path, classifiers=[by_type(dtype_include=kind)])
        study["data"]["categorical"] = "site"
        assert spdoe.screen(study, jobs=1).results.CR.min() > 0.8


def test_a_change_of_type_alone_makes_the_fits_again():
    table, models = customers(80), [customer_pipeline()]
    keys = [
        prepared("screen", table_study(t, classifiers=models)).study.cache_keys
        for t in (table, table.copy(), table.astype({"calls": float}))
    ]
    assert keys[0] == keys[1] != keys[2]


@pytest.mark.slow
def test_a_fault_that_cannot_reach_a_model_is_named_and_gets_no_verdict_of_safety():
    factors = {"noise_features": [0, 3], "test_noise": [0, 1]}
    text_only = make_pipeline(
        make_column_transformer((OneHotEncoder(), ["plan"])), LogisticRegression()
    )
    hidden = make_pipeline(FunctionTransformer(lambda X: X[["usage"]]), LogisticRegression())
    models = {
        "named": customer_pipeline(),
        "text": text_only,
        "hidden": {"class": hidden, "raw": True},
    }
    study = table_study(customers(), factors=factors, classifiers=models, matters_if=0.01)
    with pytest.warns(spdoe.SpdoeWarning) as caught:
        result = spdoe.screen(study, jobs=1)
    assert [str(w.message).partition(".")[0] for w in caught] == [
        "noise_features cannot reach named",
        "noise_features, test_noise cannot reach text",
    ]
    assert "noise_features never changed a prediction of hidden" in repr(result)
    verdicts = result.effects.query("response == 'roc_auc'").set_index(["classifier", "term"])
    assert verdicts.verdict["named", "noise_features"] == "not reached"
    assert "cannot reach" in limits(result)["unreached"]


def test_a_pipeline_that_names_a_column_it_is_not_given_is_refused():
    study = table_study(customers(), classifiers=[customer_pipeline()])
    study["data"]["drop"] = "calls"
    with pytest.raises(spdoe.InputError, match="names the column 'calls'"):
        prepared("screen", study)


@pytest.mark.parametrize("jobs", [1, 2])
def test_scikit_learns_configuration_reaches_the_fits_and_their_keys(jobs):
    by_name = make_pipeline(
        StandardScaler(), FunctionTransformer(lambda X: X[["x1"]]), LogisticRegression()
    )
    study = table_study(blobs(), classifiers={"own": {"class": by_name, "raw": True}, "svm": "svm"})
    with config_context(transform_output="pandas"):
        inside, keys = (
            spdoe.screen(study, jobs=jobs).results,
            prepared("screen", study).study.cache_keys,
        )
    outside, usual = (
        spdoe.screen(study, jobs=jobs).results,
        prepared("screen", study).study.cache_keys,
    )
    assert set(inside.status) == {"ok"}
    assert set(outside.query("classifier == 'own'").status) == {"failed"}
    assert (keys["own"] != usual["own"], keys["svm"] == usual["svm"]) == (True, True)


def test_a_selector_by_type_keeps_a_column_whose_type_gaps_change():
    def pipeline(flag):
        steps = (OneHotEncoder(handle_unknown="ignore"), flag), (SimpleImputer(), ["usage"])
        return make_pipeline(make_column_transformer(*steps), LogisticRegression())

    table = customers(300).assign(paperless=lambda t: t.usage > 0.5)
    classifiers = {
        "by type": pipeline(make_column_selector(dtype_include="bool")),
        "by name": pipeline(["paperless"]),
    }
    study = table_study(table, classifiers=classifiers, factors={"missing": [0, 0.1]})
    scores = spdoe.screen(study, jobs=1).results.groupby("classifier").raw_Brier.apply(list)
    assert scores["by type"] == scores["by name"]


def test_a_stack_with_its_default_final_estimator_gives_probabilities():
    stack = StackingClassifier([("a", LogisticRegression())], cv=2)
    result = spdoe.screen(table_study(blobs(), classifiers=[stack], measures="raw_Brier"), jobs=1)
    assert (result.results.status == "ok").all()
    assert "not-probabilities" not in limits(result)
