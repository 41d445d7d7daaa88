"""Every format of a fitted model gives, in spdoe, the predictions of its own library."""

import json
import sys
import threading
from functools import cache
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib import import_module
from urllib.request import ProxyHandler, build_opener

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import spdoe
from spdoe.evaluation.evaluate import evaluate
from tests.helpers import blobs, customers, prepared

pytestmark = pytest.mark.filterwarnings("ignore")


def library(name):
    return pytest.importorskip(name, exc_type=ImportError)


def with_categories(X):
    return X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))


def linear(X, y):
    text = list(X.select_dtypes(exclude="number"))
    encoded = (OneHotEncoder(handle_unknown="ignore"), text)
    columns = make_column_transformer(encoded, remainder="passthrough")
    return make_pipeline(columns, LogisticRegression(max_iter=500)).fit(X, y)


def lightgbm_booster(X, y, test):
    lightgbm = library("lightgbm")
    options = (
        {"objective": "multiclass", "num_class": 3} if y.max() > 1 else {"objective": "binary"}
    )
    rows = lightgbm.Dataset(with_categories(X), y)
    booster = lightgbm.train(options | {"verbose": -1, "num_threads": 1}, rows, 10)
    return booster, booster.predict(with_categories(test))


def xgboost_booster(X, y, test):
    xgboost = library("xgboost")
    goal = {"objective": "multi:softprob", "num_class": 3} if y.max() > 1 else {}
    rows = xgboost.DMatrix(with_categories(X), y, enable_categorical=True)
    booster = xgboost.train({"objective": "binary:logistic", "nthread": 1} | goal, rows, 10)
    return booster, booster.predict(xgboost.DMatrix(with_categories(test), enable_categorical=True))


def xgboost_stopped_early(X, y, test):
    model = library("xgboost").XGBClassifier(early_stopping_rounds=5, enable_categorical=True)
    X = with_categories(X)
    model.fit(X[100:], y[100:], eval_set=[(X[:100], y[:100])], verbose=False)
    return model, model.predict_proba(with_categories(test))


def catboost_model(X, y, test):
    text = list(X.select_dtypes(exclude="number"))
    quiet = {"verbose": False, "allow_writing_files": False, "thread_count": 1}
    model = library("catboost").CatBoostClassifier(20, cat_features=text, **quiet).fit(X, y)
    return model, model.predict_proba(test)


def pipeline(X, y, test):
    return (model := linear(X, y)), model.predict_proba(test)


def onnx_by_name(X, y, test):
    runtime, convert = library("onnxruntime"), library("skl2onnx").to_onnx
    X, test = (t.astype(dict.fromkeys(t.select_dtypes("number"), "float32")) for t in (X, test))
    types = import_module("skl2onnx.common.data_types")
    inputs = [
        (name, (types.FloatTensorType if kind == "float32" else types.StringTensorType)([None, 1]))
        for name, kind in X.dtypes.items()
    ]
    model = convert(linear(X, y), initial_types=inputs)
    feed = {name: test[[name]].to_numpy() for name in test}
    rows = runtime.InferenceSession(model.SerializeToString()).run(None, feed)[1]
    return model, pd.DataFrame(rows).to_numpy()


def function(X, y, test):
    model = linear(X, y)
    return lambda rows: model.predict_proba(rows), model.predict_proba(test)


def by_mlflow(flavour):
    def save(model, path):
        options = {"serialization_format": "cloudpickle"} if flavour == "sklearn" else {}
        library(f"mlflow.{flavour}").save_model(model, path, pip_requirements=[], **options)

    return save


def as_mlflow_function(model, path):
    pyfunc = library("mlflow.pyfunc")

    class Served(pyfunc.PythonModel):
        def predict(self, context, model_input, params=None):
            return model.predict_proba(model_input)

    text = model[0].transformers_[0][2]
    example = pd.DataFrame(
        {name: ["a" if name in text else 0.0] for name in model.feature_names_in_}
    )
    signature = import_module("mlflow.models").infer_signature(example)
    pyfunc.save_model(path, python_model=Served(), signature=signature, pip_requirements=[])


def as_source_file(model, path):
    joblib.dump(model, path.with_name("inner.pkl"))
    path.with_name("serve.py").write_text(
        "import pathlib, joblib\n"
        "model = joblib.load(pathlib.Path(__file__).with_name('inner.pkl'))\n"
        "def score(rows):\n    return model.predict_proba(rows)\n"
    )


def native(model, path):
    model.save_model(str(path))


#: How each format's model is made, and how it is saved. One that is not saved is passed as it is.
FORMATS = {
    "lightgbm.txt": (lightgbm_booster, native),
    "lightgbm.model": (lightgbm_booster, native),
    "lightgbm.pkl": (lightgbm_booster, joblib.dump),
    "lightgbm object": (lightgbm_booster, None),
    "xgboost.json": (xgboost_booster, native),
    "xgboost.ubj": (xgboost_booster, native),
    "xgboost.pkl": (xgboost_booster, joblib.dump),
    "xgboost object": (xgboost_booster, None),
    "stopped.json": (xgboost_stopped_early, native),
    "catboost.cbm": (catboost_model, native),
    "catboost.pkl": (catboost_model, joblib.dump),
    "model.onnx": (onnx_by_name, lambda model, path: path.write_bytes(model.SerializeToString())),
    "onnx object": (onnx_by_name, None),
    "model.skops": (pipeline, lambda model, path: library("skops.io").dump(model, path)),
    "mlflow-sklearn": (pipeline, by_mlflow("sklearn")),
    "mlflow-lightgbm": (lightgbm_booster, by_mlflow("lightgbm")),
    "mlflow-function": (pipeline, as_mlflow_function),
    "serve.py:score": (pipeline, as_source_file),
    "function": (function, None),
}


@pytest.fixture(autouse=True)
def no_telemetry(monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")


@cache
def trained(make, classes):
    X, y = table_of(classes)
    return make(X[:400], y[:400], X[400:])


def saved_as(name, model, expected, folder):
    save = FORMATS[name][1]
    if save:
        save(model, folder / name)
    expected = np.column_stack([1 - expected, expected]) if expected.ndim == 1 else expected
    return str(folder / name) if save else model, expected


def clean_probabilities(model, table, target="y", **keys):
    study = {"data": {"file": table, "target": target}, "classifiers": {"m": model}}
    return evaluate(prepared("stress", study | keys).passes.clean, 1).predictions.probabilities


@cache
def table_of(classes):
    table = customers(700)[["plan", "calls", "region", "usage", "y"]].astype({"plan": str})
    y = (table.pop("y") == "churn").astype(int).to_numpy()
    return table, y + (classes > 2) * (table.usage > 0.3).to_numpy()


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", FORMATS)
def test_a_format_predicts_as_its_library_does(name, classes, tmp_path):
    X, y = table_of(classes)
    model, expected = saved_as(name, *trained(FORMATS[name][0], classes), tmp_path)
    X[400:].assign(y=y[400:], note="unread").iloc[:, ::-1].to_csv(tmp_path / "t.csv", index=False)
    assert_allclose(clean_probabilities(model, tmp_path / "t.csv"), expected, atol=1e-6)


@pytest.mark.parametrize("name", [n for n in FORMATS if "object" not in n and "pkl" not in n])
def test_a_format_is_stressed_by_workers_and_compared(name, tmp_path):
    X, y = table_of(2)
    model, expected = saved_as(name, *trained(FORMATS[name][0], 2), tmp_path)
    table, area = X[400:].assign(y=y[400:]), roc_auc_score(y[400:], expected[:, 1])
    keys = {
        "faults": ["shuffle"],
        "pairs": False,
        "breaking_points": False,
    }
    result = spdoe.stress(model, table, "y", jobs=2, **keys)
    assert result.summary["clean"]["roc_auc"]["value"] == pytest.approx(area)
    assert (result.scan.status == "ok").all()
    assert result.scan.change.min() < -0.05


@pytest.mark.parametrize("name", ["lightgbm.txt", "xgboost.json", "catboost.cbm", "model.skops"])
def test_a_format_predicts_the_flights_as_its_library_does(name, shared, tmp_path):
    table = pd.read_csv(shared / "data/flights.csv")[::9]
    X = table.drop(columns=["flight_id", "date", "late"])
    X = X if name != "model.skops" else X.dropna(axis=1)
    model, expected = saved_as(name, *FORMATS[name][0](X, table.late.to_numpy(), X), tmp_path)
    table.to_csv(tmp_path / "t.csv", index=False)
    assert_allclose(clean_probabilities(model, tmp_path / "t.csv", "late"), expected, atol=1e-6)


def test_an_onnx_model_of_one_tensor_gets_an_array_and_no_rounded_values(tmp_path):
    convert, table = library("skl2onnx").to_onnx, blobs(200, "ab")
    library("onnxruntime")
    X = (table.drop(columns="y") * 10).round().astype("int64")
    model = LogisticRegression().fit(X.to_numpy(), table.y)
    exported = convert(model, X.to_numpy()[:1], options={"zipmap": False})
    found = clean_probabilities(exported, X.assign(y=table.y))
    assert_allclose(found, model.predict_proba(X.to_numpy()), atol=1e-5)
    scan = spdoe.stress(exported, X, table.y, faults="noise,scale", jobs=1, pairs=False).scan
    assert set(scan[scan.status == "failed"].fault) == {"scale"}
    assert "int64, which cannot hold this" in scan.message.dropna().max()


@pytest.mark.parametrize(
    ("name", "package"),
    [
        ("m.txt", "lightgbm"),
        ("m.json", "xgboost"),
        ("m.cbm", "catboost"),
        ("m.onnx", "onnxruntime"),
        ("m.skops", "skops"),
        ("m/MLmodel", "mlflow"),
    ],
)
def test_a_missing_library_or_a_damaged_file_is_named(name, package, tmp_path, monkeypatch):
    (path := tmp_path / name).parent.mkdir(exist_ok=True)
    path.write_text("not a model")
    model = tmp_path / name.partition("/")[0]
    with pytest.raises(spdoe.InputError, match=r"cannot be loaded|pip install"):
        spdoe.stress(model, blobs(), "y")
    for module in (package, f"{package}.io", f"{package}.models"):
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(spdoe.InputError, match=f"pip install {package}"):
        spdoe.stress(model, blobs(), "y")


def halved(X):
    return X / 2


def test_a_skops_file_with_code_of_its_own_is_not_trusted(tmp_path):
    table = blobs()
    model = make_pipeline(FunctionTransformer(halved), LogisticRegression())
    library("skops.io").dump(model.fit(table.drop(columns="y"), table.y), tmp_path / "m.skops")
    with pytest.raises(spdoe.InputError, match=r"halved, which skops does not trust"):
        spdoe.stress(tmp_path / "m.skops", table, "y")


def test_a_booster_for_regression_is_refused():
    lightgbm, table = library("lightgbm"), blobs()
    booster = lightgbm.train({"verbose": -1}, lightgbm.Dataset(table[["x1"]], table.x2), 2)
    with pytest.raises(spdoe.InputError, match="objective regression"):
        spdoe.stress(booster, table, "y")


def risk(rows):
    return 1 / (1 + np.exp(2 - 2 * rows.x1))


def area_of(model, labels, **keys):
    """Return the AUC in spdoe, where the second label's rows have the higher risk."""
    table = blobs(300, labels)
    table = table[(table.y == labels[0]) | (table.index % 3 == 0)]  # the second label is rarer
    result = spdoe.stress(
        model, table, "y", faults="scale", columns="x2", breaking_points=False, jobs=1, **keys
    )
    return next(iter(result.summary["clean"].values()))["value"]


@pytest.mark.parametrize(
    ("model", "labels", "keys"),
    [
        (risk, ("stay", "churn"), {}),
        (risk, ("no", "yes"), {}),
        (lambda rows: 1 - risk(rows), ("yes", "no"), {}),
        (lambda rows: 1 - risk(rows), (1, 0), {}),
        (lambda rows: 1 - risk(rows), ("stay", "churn"), {"positive": "stay"}),
        (lambda rows: 1 - risk(rows), ("stay", "churn"), {"classes": ["churn", "stay"]}),
        (lambda rows: np.c_[risk(rows), 1 - risk(rows)], ("stay", "churn"), {}),
        (lambda rows: np.c_[1 - risk(rows), risk(rows)], (9, 10), {}),
        (lambda rows: pd.DataFrame({"p_b": risk(rows), "p_a": 1 - risk(rows)}), ("a", "b"), {}),
        (lambda rows: (1 - risk(rows)).rename("stay"), ("stay", "churn"), {}),
        (lambda rows: risk(rows.sort_values("x3")), ("no", "yes"), {}),
        (lambda rows: risk(rows).tolist(), ("no", "yes"), {}),
        (lambda rows: np.where(risk(rows) > 0.5, "churn", "stay"), ("stay", "churn"), {}),
        (lambda rows: risk(rows) > 0.5, ("stay", "churn"), {}),
    ],
)
def test_a_functions_output_is_matched_to_the_classes(model, labels, keys):
    assert area_of(model, labels, **keys) > 0.78


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (lambda rows: 1 - risk(rows), "in another order.*Add `classes`"),
        (lambda rows: rows.x1, "must return probabilities, and it returns"),
        (lambda rows: risk(rows)[:5], "for each of its"),
        (lambda rows: None, "for each of its"),
        (lambda rows: np.full((len(rows), 3), 1 / 3), "3 columns of probabilities"),
        (lambda rows: ["maybe"] * len(rows), "returns maybe"),
    ],
)
def test_an_output_that_cannot_be_matched_is_refused(model, words):
    with pytest.raises(spdoe.InputError, match=words):
        area_of(model, ("stay", "churn"))


def test_columns_of_output_follow_the_labels_as_the_table_sorts_them():
    table = blobs(300, ("1", "2", "10"))
    model = LogisticRegression().fit(table.drop(columns="y"), table.y)
    keys = {"faults": "scale", "columns": "x2", "jobs": 1}
    areas = [
        spdoe.stress(given, table, "y", **keys).summary["clean"]["roc_auc"]["value"]
        for given in (model, model.predict_proba)
    ]
    assert areas[0] == areas[1] > 0.85
    with pytest.raises(spdoe.InputError, match="in another order"):
        spdoe.stress(model.predict_proba, table.astype({"y": int}), "y")


def test_a_function_of_one_argument_builds_a_model_if_the_study_sets_that_argument():
    def build(C):
        return LogisticRegression(C=C)

    study = {"data": {"file": blobs(), "target": "y"}, "classifiers": [build], "replicates": 2}
    result = spdoe.screen(study | {"factors": {"build.C": [0.001, 1.0]}}, jobs=1)
    assert (result.results.status == "ok").all()


def test_a_service_that_changes_is_not_answered_from_the_store(tmp_path):
    weights = [2.0]

    class Service(BaseHTTPRequestHandler):
        def do_POST(self):
            x = np.array(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps((1 / (1 + np.exp(-x @ [2, weights[0]]))).tolist()).encode())

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Service) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"

        def score(rows):
            body = rows[["x1", "x2"]].to_json(orient="values").encode()
            return json.load(build_opener(ProxyHandler({})).open(address, body))

        table, areas = blobs(200, ("no", "yes")), []
        for weights[0] in (2.0, 0.0):
            result = spdoe.stress(
                score, table, "y", faults="scale", columns="x3", jobs=1, out=tmp_path, report=False
            )
            areas.append(result.summary["clean"]["roc_auc"]["value"])
        server.shutdown()
    scores = (table.x1 + table.x2, table.x1)
    assert areas == pytest.approx([roc_auc_score(table.y, x) for x in scores])
