"""A file is cast to what a model knows, or refused with the column's name."""

import pickle
from decimal import Decimal

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn.base
import xgboost
from lightgbm import LGBMClassifier
from sklearn.base import BaseEstimator
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, make_scorer, recall_score, roc_auc_score
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import spdoe
from tests.helpers import limits

pytestmark = pytest.mark.filterwarnings("ignore")
ZIPS, PADDED = ["01067", "02134", "10115", "04109"], [" north", " south", " east", " west"]
DATES = pd.to_datetime(["2024-01-05", "2024-02-05", "2024-03-25", "2024-04-05"])
ONCE = {"folds": 2, "repeats": 1, "jobs": 1}


def rows_with(values, dtype=None):
    """Return training rows, their labels, test rows and theirs. `kind` decides most."""
    rng = np.random.default_rng(0)
    k = rng.integers(4, size=600)
    X = pd.DataFrame({"a": rng.normal(size=600).round(3)})
    X["kind"] = pd.Series(values, dtype=dtype).array[k]
    X["b"] = rng.normal(size=600).round(3)
    y = (X.a + np.array([2, -2, 1, -1])[k] + rng.logistic(size=600) > 0).astype(int)
    return X[:400], y[:400], X[400:], y[400:]


def lightgbm(**options):
    return LGBMClassifier(**{"n_estimators": 10, "verbose": -1, "n_jobs": 1} | options)


def catboost(**options):
    quiet = {"verbose": False, "allow_writing_files": False, "thread_count": 1}
    return pytest.importorskip("catboost").CatBoostClassifier(
        15, border_count=16, **quiet, **options
    )


def encoded(*before):
    steps = make_pipeline(*before, OneHotEncoder(handle_unknown="ignore"))
    columns = make_column_transformer((steps, ["kind"]), remainder="passthrough")
    return make_pipeline(columns, LogisticRegression())


def after(step, last=None):
    return make_pipeline(FunctionTransformer(step), lightgbm() if last is None else last)


class Product:
    """A step that records no column names."""

    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return X.assign(ab=X.a * X.b)


def to_kilograms(X):
    X["kind"] = X["kind"] / 1000
    return X


def by_lookup(values):
    return lambda X: X.assign(kind=X.kind.map(dict(zip(values, range(4), strict=True))).fillna(-1))


def stressed(model, table, **keys):
    keys = {"faults": ["shuffle"], "pairs": False, "breaking_points": False, "jobs": 1} | keys
    return spdoe.stress(model, table, "y", measures=["roc_auc"], **keys)


def clean_auc(model, table, **keys):
    return stressed(model, table, columns="a", **keys).summary["clean"]["roc_auc"]["value"]


def saved(table, folder, name="t.csv", **options):
    write = table.to_excel if name.endswith("xlsx") else table.to_csv
    write(folder / name, index=False, **options)
    return folder / name


CASES = {
    "padded categories": (PADDED, None, encoded),
    "zip codes": (ZIPS, None, lambda: encoded(SimpleImputer(strategy="most_frequent"))),
    "NA is a category": (["NA", "DE", "None", "FR"], None, encoded),
    "None is a gap": (["a", None, "b", "c"], object, encoded),
    "digit categories": (["11", "12", "25", "40"], "category", lightgbm),
    "integer categories": ([10, 20, 30, 40], "category", lightgbm),
    "ordered categories": (list("hlmx"), pd.CategoricalDtype(list("xmlh"), True), lightgbm),
    "booleans with gaps": ([True, False, None, False], "boolean", lightgbm),
    "infinity": ([np.inf, 0.1, 3.0, 0.5], None, lightgbm),
    "categories in a vote": (
        list("nsew"), "category", lambda: VotingClassifier([("t", lightgbm())], voting="soft"),
    ),
    "scikit-learn's boosting": (
        ZIPS, "category", lambda: HistGradientBoostingClassifier(max_iter=5),
    ),
    "XGBoost's order of categories": (
        ["low", "Süd", "high", "grün"], pd.CategoricalDtype(["low", "Süd", "high", "grün"]),
        lambda: xgboost.XGBClassifier(n_estimators=5, enable_categorical=True),
    ),
    "true as text": (["true", "false"] * 2, None, lambda: catboost(cat_features=["kind"])),
    "zip codes in CatBoost": (ZIPS, None, lambda: catboost(cat_features=["kind"])),
    "NA in CatBoost": (["NA", "DE", "US", "FR"], None, lambda: catboost(cat_features=["kind"])),
    "a search over CatBoost": (
        [2.0, -2, 1, -1], None, lambda: GridSearchCV(catboost(), {"depth": [2]}, cv=2),
    ),
    "calibrated CatBoost": ([2, -2, 1, -1], None, lambda: CalibratedClassifierCV(catboost(), cv=2)),
    "dates": (DATES, None, lambda: after(lambda X: X.assign(kind=X.kind.dt.month))),
    "dates as text": (
        DATES.astype(str), None,
        lambda: after(lambda X: X.assign(kind=X.kind.str[5:7].astype(int))),
    ),
    "durations": (
        pd.to_timedelta([5, 90, 4000, 90000], "s"), None,
        lambda: after(lambda X: X.assign(kind=X.kind.dt.total_seconds())),
    ),
    "digits that a step cuts": (
        ["11", "22", "35", "40"], None,
        lambda: after(lambda X: X.assign(kind=X.kind.str[:1].astype(int))),
    ),
    "zip codes that a step looks up": (ZIPS, None, lambda: after(by_lookup(ZIPS))),
    "digits that a step looks up": (list("3175"), None, lambda: after(by_lookup(list("3175")))),
    "spaces that a step looks up": (PADDED, None, lambda: after(by_lookup(PADDED))),
    "per cents that a step reads": (
        ["5%", "60%", "20%", "45%"], None,
        lambda: after(lambda X: X.assign(kind=X.kind.astype(str).str.rstrip("%").astype(float))),
    ),
    "a step without names": ([2.0, -2, 1, -1], None, lambda: make_pipeline(Product(), lightgbm())),
    "categories after a step": (
        [10, 20, 30, 40], "category", lambda: make_pipeline(Product(), lightgbm()),
    ),
    "a step that edits its input": (
        [2e3, -2e3, 1e3, -1e3], None, lambda: after(to_kilograms, LogisticRegression()),
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_a_csv_file_gives_the_models_own_auc(name, tmp_path):
    values, dtype, make = CASES[name]
    X, y, test, truth = rows_with(values, dtype)
    model = make().fit(X.copy(), y)
    expected = roc_auc_score(truth, model.predict_proba(test.copy())[:, 1])
    # The columns are in another order, and one that the model does not read is untidy.
    table = test[["b", "kind", "a"]].assign(y=truth, cost=test.b.mask(test.b > 1.8, np.inf))
    table["cost"] = table.cost.astype(object).mask(test.b < -1.8, "pending")
    result = stressed(model, saved(table, tmp_path))
    assert result.summary["clean"]["roc_auc"]["value"] == pytest.approx(expected, abs=1e-9)
    assert (result.scan.status == "ok").all()
    assert result.scan.set_index("column").change["kind"] < -0.1


@pytest.mark.parametrize(
    ("name", "options"), [("t.csv", {"sep": ";", "decimal": ","}), ("t.xlsx", {}), ("t.csv.gz", {})]
)
@pytest.mark.parametrize("values", [ZIPS, PADDED])
def test_so_does_a_file_that_is_saved_in_another_way(name, options, values, tmp_path):
    X, y, test, truth = rows_with(values)
    model = encoded().fit(X, y)
    path = saved(test.assign(y=truth).rename(columns=str.upper), tmp_path, name, **options)
    expected = roc_auc_score(truth, model.predict_proba(test)[:, 1])
    assert clean_auc(model, path) == pytest.approx(expected)
    assert clean_auc(model, path, categorical=["kind"]) == pytest.approx(expected)


def test_a_model_to_be_trained_gets_dates_if_it_needs_them(tmp_path):
    X, y, test, truth = rows_with(DATES)
    model = after(lambda X: X.assign(kind=X.kind.dt.month), LogisticRegression())
    data = {"file": saved(X.assign(y=y), tmp_path), "target": "y"}
    data["test_file"] = saved(test.assign(y=truth), tmp_path, "test.csv")
    classifiers = {"m": {"class": model, "raw": True}}
    result = spdoe.compare(
        {"data": data, "classifiers": classifiers}, measures="raw_log_loss", jobs=1
    )
    expected = log_loss(truth, model.fit(X, y).predict_proba(test))
    assert result.measures.log_loss[0] == pytest.approx(expected)


def test_a_gap_in_the_test_file_leaves_the_training_rows_their_types():
    X, y, test, truth = rows_with([True, False, True, False])
    test = test.assign(kind=test.kind.astype(object).mask(test.index == 400))
    flags = OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_include="bool")
    model = make_pipeline(make_column_transformer(flags, ("passthrough", ["a"])), lightgbm())
    data = {"file": X.assign(y=y), "test_file": test.assign(y=truth), "target": "y"}
    result = spdoe.compare({"data": data, "classifiers": [model]}, measures="roc_auc", jobs=1)
    expected = roc_auc_score(truth, model.fit(X, y).predict_proba(test)[:, 1])
    assert result.measures.roc_auc[0] == pytest.approx(expected)


@pytest.mark.parametrize("separator", [",", ", "])
def test_a_table_and_its_test_file_are_read_alike(separator, tmp_path):
    X, y, test, truth = rows_with(list("1234") if separator == "," else list("nsew"))
    X = X.assign(kind=X.kind.mask(X.index < 3, "X"))
    path = saved(test.assign(y=truth), tmp_path, "test.csv")
    path.write_text(path.read_text().replace(",", separator))
    data = {"file": saved(X.assign(y=y), tmp_path), "test_file": path, "target": "y"}
    result = spdoe.compare({"data": data, "classifiers": [encoded()]}, measures="roc_auc", jobs=1)
    expected = roc_auc_score(truth, encoded().fit(X, y).predict_proba(test)[:, 1])
    assert result.measures.roc_auc[0] == pytest.approx(expected)


def test_beside_a_built_in_classifier_a_fault_sees_text_as_that_does(tmp_path):
    X, y, *_ = rows_with([" n", "NA", " e", " w"])

    def checked(X, y, level, rng):
        assert set(X.kind) == {"n", "NA", "e", "w"}
        return X.assign(kind=X.kind.astype("category"))

    keys = {"faults": [], "factors": {"f": {"fault": checked, "levels": [0, 1]}}}
    assert stressed("lda", saved(X.assign(y=y), tmp_path), **keys).scan.change.tolist() == [0]


def test_numeric_applies_to_a_dataframe_too():
    X, y, *_ = rows_with(list("nsew"), "category")
    areas = [
        spdoe.compare(t, list(y), classifiers=[lightgbm()], numeric="a", **ONCE).measures.CR[0]
        for t in (X, X.astype({"a": str}))
    ]
    assert areas[0] == areas[1]


def test_a_fault_that_sorts_the_rows_and_forgets_their_index_is_refused():
    X, y, test, truth = rows_with([2.0, -2, 1, -1])

    def resorted(X, y, level, rng):
        return X.sort_values("a").reset_index(drop=True) if level else X

    factors = {"sorted": {"fault": resorted, "levels": [0, 1]}}
    scan = stressed(lightgbm().fit(X, y), test.assign(y=truth), faults=[], factors=factors).scan
    assert "must keep their index" in scan.message[0]


def test_two_models_get_each_its_own_reading_of_one_column(tmp_path):
    X, y, test, truth = rows_with(ZIPS)
    models = {"text": encoded().fit(X, y), "whole": encoded().fit(X.astype({"kind": int}), y)}
    keys = {"classifiers": {label: {"fitted": m} for label, m in models.items()}, "jobs": 1}
    result = spdoe.compare(saved(test.assign(y=truth), tmp_path), "y", measures="roc_auc", **keys)
    expected = roc_auc_score(truth, models["text"].predict_proba(test)[:, 1])
    assert result.measures.query("scaling == 'none'").roc_auc.tolist() == pytest.approx(
        [expected] * 2
    )


@pytest.mark.parametrize("make", [encoded, lambda: catboost(cat_features=["kind"])])
def test_values_that_the_model_does_not_know_are_refused_unless_expected(make, tmp_path):
    X, y, test, truth = rows_with(list("nsew"))
    model, test = make().fit(X, y), test.assign(kind=test.kind.str.upper())
    for table in (test.assign(y=truth), saved(test.assign(y=truth), tmp_path)):
        with pytest.raises(spdoe.InputError, match=r"100% .* 'kind', such as '[NSEW]'.*new_values"):
            stressed(model, table)
        expected = roc_auc_score(truth, model.predict_proba(test)[:, 1])
        assert clean_auc(model, table, new_values="kind") == pytest.approx(expected)


def test_a_type_that_cannot_be_met_is_refused_with_the_column_and_a_value(tmp_path):
    X, y, test, truth = rows_with([2.0, -2, 1, -1])
    table = test.assign(y=truth, kind=test.kind.astype(object).mask(test.index == 403, "pending"))
    with pytest.raises(spdoe.InputError, match="row 5, column 'kind': 'pending' is not a number"):
        stressed(lightgbm().fit(X, y), saved(table, tmp_path))

    X, y, test, truth = rows_with(DATES[[0, 1, 3, 0]])
    model = after(lambda X: X.assign(kind=X.kind.dt.month)).fit(X, y)
    path = saved(test.assign(y=truth), tmp_path, date_format="%d/%m/%Y")  # or the month is first
    with pytest.raises(spdoe.InputError, match=r"'kind' as text, such as '05/0\d/2024'.*Parquet"):
        stressed(model, path)


def test_an_xgboost_that_stores_no_categories_takes_only_a_typed_table(tmp_path):
    order = pd.CategoricalDtype(["low", "mid", "high", "top"])
    X, y, test, truth = rows_with(order.categories, order)
    coded = xgboost.DMatrix(
        X.assign(kind=X.kind.cat.codes).to_numpy(), y, feature_names=list(X),
        feature_types=["q", "c", "q"], enable_categorical=True,
    )  # fmt: skip
    booster = xgboost.train({"objective": "binary:logistic"}, coded, 5)
    with pytest.raises(spdoe.InputError, match=r"categories of 'kind'.*order.*Parquet"):
        stressed(booster, saved(test.assign(y=truth), tmp_path))
    test.assign(y=truth).to_parquet(tmp_path / "t.parquet")
    expected = roc_auc_score(truth, booster.predict(xgboost.DMatrix(test, enable_categorical=True)))
    assert clean_auc(booster, tmp_path / "t.parquet") == pytest.approx(expected)


def test_predictors_gives_the_order_for_a_model_fitted_on_an_array():
    X, y, test, truth = rows_with([2.0, -2, 1, -1])
    model = LogisticRegression().fit(X.to_numpy(), y)
    found = clean_auc(model, test.iloc[:, ::-1].assign(y=truth), predictors=list(X))
    assert found == pytest.approx(roc_auc_score(truth, model.predict_proba(test.to_numpy())[:, 1]))


@pytest.mark.parametrize("as_file", [False, True])
def test_a_pipeline_written_for_polars_gets_polars(as_file, tmp_path):
    X, y, test, truth = rows_with([2.0, -2, 1, -1])
    model = after(lambda X: X.with_columns(ab=pl.col("a") * pl.col("b")), LogisticRegression())
    model.fit(pl.from_pandas(X), y)
    expected = roc_auc_score(truth, model.predict_proba(pl.from_pandas(test))[:, 1])
    table = test.assign(y=truth)
    table = saved(table, tmp_path) if as_file else pl.from_pandas(table)
    assert clean_auc(model, table) == pytest.approx(expected)


def test_a_pipeline_written_for_pandas_takes_a_table_of_polars():
    X, y, test, truth = rows_with([2.0, -2, 1, -1])
    model = make_pipeline(Product(), LogisticRegression()).fit(X, y)
    expected = roc_auc_score(truth, model.predict_proba(test)[:, 1])
    assert clean_auc(model, pl.from_pandas(test.assign(y=truth))) == pytest.approx(expected)


def test_scaling_small_integers_does_not_wrap_around():
    X, y, test, truth = rows_with([25, 5, 20, 10], "int8")
    model = LogisticRegression().fit(X, y)
    scan = stressed(model, test.assign(y=truth), faults="scale=10").scan.set_index("column")
    scaled = model.predict_proba(test.assign(kind=test.kind * 10.0))[:, 1]
    assert scan.value["kind"] == pytest.approx(roc_auc_score(truth, scaled))


@pytest.mark.parametrize("make", [lightgbm, lambda: xgboost.XGBClassifier(n_estimators=5)])
def test_the_boosters_learn_from_a_parquet_decimal(make, tmp_path):
    X, y, *_ = rows_with(list("nsew"), "category")
    areas = []
    for a in (X.a, [Decimal(str(value)) for value in X.a]):
        X.assign(a=a, y=y).to_parquet(path := tmp_path / "t.parquet")
        result = spdoe.compare(
            path, "y", classifiers=[make()], measures="roc_auc", folds=3, repeats=1, jobs=1
        )
        areas.append(result.measures.roc_auc[0])
    assert areas[0] == areas[1] > 0.6


class Rule(BaseEstimator):
    """Predicts without a fit, and lists no classes. It counts its calls."""

    calls = 0

    def fit(self, X, y):
        raise AssertionError

    def predict_proba(self, X):
        self.calls += 1
        risk = 1 / (1 + np.exp(-X.kind - X.a))
        return np.c_[1 - risk, risk]


def test_stress_takes_whatever_can_predict_as_fitted_and_changes_nothing():
    X, y, test, truth = rows_with([2.0, -2, 1, -1])
    fitted = LogisticRegression().fit(X, y)
    for model in (Rule(), FixedThresholdClassifier(fitted, threshold=0.2)):
        expected, before = (
            roc_auc_score(truth, model.predict_proba(test)[:, 1]),
            pickle.dumps(model),
        )
        for given in (model, lambda model=model: model)[: 1 + (type(model) is not Rule)]:
            assert clean_auc(given, test.assign(y=truth)) == pytest.approx(expected)
        assert pickle.dumps(model) == before
    assert "one-fit" in limits(stressed(make_pipeline(StandardScaler(), lightgbm()), X.assign(y=y)))


def test_a_fairlearn_model_is_taken_as_fitted():
    reductions = pytest.importorskip("fairlearn.reductions", exc_type=ImportError)
    X, y, test, truth = rows_with([2.0, -2, 1, -1])
    model = reductions.GridSearch(LogisticRegression(), reductions.DemographicParity(), grid_size=3)
    model.fit(X, y, sensitive_features=X.b > 0)
    expected = roc_auc_score(truth, model.predict_proba(test)[:, 1])
    assert clean_auc(model, test.assign(y=truth)) == pytest.approx(expected)


def accuracy(model, table):
    result = spdoe.compare(table, "y", classifiers={"m": model}, jobs=1, repeats=1)
    return result.measures.CR[0]


@pytest.mark.parametrize("make", [catboost, lambda: lightgbm(n_jobs=2)])
def test_a_frozen_model_is_neither_trained_again_nor_changed(make):
    X, y, test, truth = rows_with([2.0, -2, 1, -1])
    wrong = make().fit(X, 1 - y)
    before, expected = wrong.get_params(), (wrong.predict(test) == truth).mean()
    for model in (
        frozen := FrozenEstimator(wrong),
        FixedThresholdClassifier(frozen, threshold=0.5),
    ):
        assert accuracy(model, test.assign(y=truth)) == pytest.approx(expected)
    assert accuracy(CalibratedClassifierCV(frozen), test.assign(y=truth)) > 0.7
    assert (wrong.get_params(), (wrong.predict(test) == truth).mean()) == (before, expected)


def test_a_fitted_model_that_a_factory_hands_out_is_not_changed():
    X, y, test, truth = rows_with([2.0, -2, 1, -1])
    before = pickle.dumps(model := LogisticRegression().fit(X, 1 - y))
    assert accuracy(lambda: model, test.assign(y=truth)) > 0.7
    assert pickle.dumps(model) == before


def test_a_booster_in_a_fitted_search_predicts_on_one_thread(monkeypatch):
    X, y, test, truth = rows_with([2.0, -2, 1, -1])
    search = GridSearchCV(lightgbm(n_jobs=2, n_estimators=1), {"max_depth": [2]}, cv=2).fit(X, y)
    threads, predict = set(), LGBMClassifier.predict_proba

    def noted(self, *given, **options):
        threads.add(self.n_jobs)
        return predict(self, *given, **options)

    monkeypatch.setattr(LGBMClassifier, "predict_proba", noted)
    accuracy({"fitted": search}, test.assign(y=truth))
    assert (threads, search.best_estimator_.n_jobs) == ({1}, 2)


@pytest.mark.parametrize("make", [catboost, lambda: xgboost.XGBClassifier(n_estimators=5)])
@pytest.mark.parametrize(
    ("scoring", "weight"),
    [
        ("recall", 0.01),
        (make_scorer(recall_score, pos_label=1), 0.01),
        (make_scorer(recall_score, pos_label=2), 100),
    ],
)
def test_a_scorers_positive_label_survives_relabelling(make, scoring, weight):
    X = rows_with([2.0, -2, 1, -1])[0]
    table = X.assign(y=np.random.default_rng(1).choice([1, 2], len(X)))
    search = GridSearchCV(make(), {"scale_pos_weight": [0.01, 100]}, cv=2, scoring=scoring)
    result = spdoe.compare(table, "y", classifiers=[search], measures="CR", **ONCE)
    assert set(result.parameters.value.astype(float)) == {weight}


def test_a_pickle_of_another_version_is_named_in_the_report_or_the_error(tmp_path, monkeypatch):
    X, y, test, truth = rows_with([2.0, -2, 1, -1])
    model, path = LogisticRegression().fit(X, y), tmp_path / "m.pkl"

    def save(change=lambda content: content):
        with monkeypatch.context() as patch:
            patch.setattr(sklearn.base, "__version__", "1.2.2")
            joblib.dump(model, path)
        path.write_bytes(change(path.read_bytes()))

    save()
    assert "scikit-learn 1.2.2" in limits(stressed(path, test.assign(y=truth)))["version"]
    for change in (
        lambda content: content.replace(b"_logistic", b"_lagistic"),
        lambda content: content.replace(b"intercept_", b"intercepts"),
    ):
        save(change)
        with pytest.raises(spdoe.InputError, match=r"saved by scikit-learn 1\.2\.2"):
            stressed(path, test.assign(y=truth))


@pytest.mark.slow
def test_the_time_limit_covers_the_first_check_and_a_hang_is_a_finding():
    *_, test, truth = rows_with([2.0, -2, 1, -1])

    def hanging(always):
        def score(rows):
            import time

            time.sleep(600 * (always or rows.kind.isna().any()))
            return 1 / (1 + np.exp(-rows.kind))

        return score

    with pytest.raises(
        spdoe.InputError, match="no answer for the clean rows within the time limit"
    ):
        stressed(hanging(True), test.assign(y=truth), time_limit=0.5)
    result = stressed(hanging(False), test.assign(y=truth), faults="blank", time_limit=1)
    assert "The model gives no answer on missing values in kind" in repr(result)
    assert "time limit of 1 s" in limits(result)["failed"]
