import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC

import spdoe
from spdoe.estimators import SVM
from tests.helpers import blobs, call, limits, prepared, text_of

SQUARE = dict.fromkeys("ab", (-1.0, 1.0))
SHAPES = {
    "bowl": lambda a, b: 0.1 + 0.15 * (a - 0.3) ** 2 + 0.04 * (b + 0.4) ** 2,
    "slope": lambda a, b: 0.2 + 0.1 * a + 0.1 * b**2,
    "saddle": lambda a, b: 0.25 + 0.15 * a**2 - 0.15 * b**2,
    "flat": lambda a, b: 0.2,
    "cliff": lambda a, b: 0.1 + 0.3 * (abs(a) < 0.1),
    "hole": lambda a, b: 0.1 + 0.1 * a**2 if b < 0.3 else 1 / 0,
}


class Planted(ClassifierMixin, BaseEstimator):
    """Reads the class off the first column, and errs on a known share of rows, by the second."""

    def __init__(self, shape="bowl", a=0.0, b=0.0):
        self.shape, self.a, self.b = shape, a, b

    def fit(self, X, y):
        self.rate_ = SHAPES[self.shape](self.a, self.b)
        return self

    def predict(self, X):
        wrong = X[:, 1].argsort().argsort() < round(self.rate_ * len(X))
        return ((X[:, 0] > 0) ^ wrong).astype(int)


def planted(shape, **changes):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(4000, 2)), columns=["x", "u"])
    data = {"file": table.assign(y=(table.x > 0).astype(int)), "target": "y"}
    return {
        "data": data,
        "classifier": Planted(shape),
        "parameters": SQUARE,
        "evaluations": 20,
    } | changes


def tune(study, **options):
    return spdoe.tune(study, **{"jobs": 1, "pdf": False} | options)


@pytest.mark.parametrize("strategy", ["one-shot", "sequential"])
@pytest.mark.slow
def test_a_planted_bowl_is_found_and_described(strategy):
    result = tune(planted("bowl", strategy=strategy))
    summary, stationary = result.summary, result.summary["quadratic"]["stationary"]
    assert summary["best"]["error"] < 0.103
    assert stationary == {
        "kind": "minimum",
        "point": pytest.approx({"a": 0.3, "b": -0.4}, abs=0.02),
    }
    assert_allclose(summary["quadratic"]["curvatures"], [0.04, 0.15], atol=0.005)
    assert "a matters most" in repr(result)
    assert summary["held_out"]["untuned"]["value"] == pytest.approx(SHAPES["bowl"](0, 0), abs=1e-3)
    assert "The tuned classifier is clearly better" in repr(result)
    assert not limits(result).keys() & {"edge", "plateau", "saddle", "mismatch"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("shape", "kind", "words"),
    [
        ("slope", "edge", "at the lower end of a"),
        ("saddle", "saddle", "is a saddle"),
        ("flat", "plateau", "9 of the first 9 points"),
        ("cliff", "lack-of-fit", "fits badly"),
        ("hole", "failed", "ZeroDivisionError"),
    ],
)
def test_each_warning_comes_from_its_shape(shape, kind, words, tmp_path):
    result = tune(planted(shape, strategy="one-shot"), out=tmp_path)
    assert words in limits(result)[kind]
    assert words in text_of(tmp_path)


def test_a_point_that_fails_is_recorded_and_the_search_keeps_away():
    table = tune(planted("hole")).evaluations
    assert (
        (table.status == "failed").tolist()
        == (table.b >= 0.3).tolist()
        == table.error.isna().tolist()
    )
    assert len(table) == 20
    assert (table.status[9:] == "failed").sum() <= 3


def test_a_search_in_which_everything_fails_says_why(tmp_path):
    result = tune(planted("hole", parameters={"b": [0.5, 1.0]}, evaluations=4), out=tmp_path)
    assert result.best_params is None
    assert "4 of 4 evaluations failed" in text_of(tmp_path)


@pytest.mark.slow
def test_the_svms_errors_are_scikit_learns_cross_validation_of_it():
    study = {"data": {"dataset": "wine"}, "evaluations": 8}
    rows, table = prepared("tune", study).rows, tune(study).evaluations
    X, y, cv = rows.final.data.X, rows.final.data.y, list(map(rows.in_folds.positions, range(1, 6)))
    for point in table.itertuples():
        scores = cross_val_score(SVM(point.C, point.sigma2), X, y, cv=cv)
        assert 1 - scores.mean() == pytest.approx(point.error)
    assert table.sigma2.between(13 / np.e**2 - 1e-9, 13 * np.e + 1e-9).all()


def test_the_search_never_sees_the_test_rows_and_groups_stay_together():
    train, test = blobs(gap=1), blobs(gap=1, seed=1)
    first, second = (
        tune({"data": {"file": train, "test_file": other, "target": "y"}, "evaluations": 7})
        for other in (test, test.assign(x1=test.x1 * 100))
    )
    assert_frame_equal(first.evaluations, second.evaluations)
    assert first.summary["held_out"] != second.summary["held_out"]

    groups = np.arange(200) // 5
    table = blobs(200).assign(x3=groups * 0.5, g=groups)
    rows = prepared("tune", {"data": {"file": table, "target": "y", "group": "g"}}).rows
    for train, test in [*map(rows.in_folds.positions, range(1, 6)), rows.final.positions(1)]:
        assert set(groups[train]).isdisjoint(groups[test])


@pytest.mark.slow
def test_an_interrupted_search_is_reported_and_goes_on_to_the_same_numbers(cli, save, tmp_path):
    path = save({"data": {"dataset": "iris"}, "evaluations": 12})

    def interrupt(done, total):
        if done == 38:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        call("tune", path, out=tmp_path / "out").run(interrupt)
    assert "7 of 12 evaluations" in limits(spdoe.load("out"))["unfinished"]
    assert cli("report", "out", "--no-pdf").exit_code == 0
    outcome = cli("tune", path, "--out", "out", "--jobs", 2, "--no-report")
    assert "needs 62 fits, 38 of them already" in outcome.stderr
    assert_frame_equal(spdoe.load("out").evaluations, tune(path).evaluations)
    assert "62 of them already" in cli("tune", path, "--out", "out", "--no-report").stderr


@pytest.mark.slow
def test_the_example_writes_its_report_and_parameters_to_paste(cli, tmp_path, pdf_pages):
    assert "spdoe tune svm-ccd.yaml" in cli("init", "svm-ccd").stdout
    assert cli("tune", "svm-ccd.yaml", "--jobs", 1).exit_code == 0
    folder = tmp_path / "reports" / "svm-ccd"
    table = pd.read_csv(folder / "evaluations.csv")
    best = json.loads((folder / "summary.json").read_text("utf-8"))["best"]
    assert list(table.columns[:4]) == ["evaluation", "C", "sigma2", "error"]
    assert best["evaluation"] == table.evaluation[table.error.idxmin()]
    page = pdf_pages(folder / "report.pdf")[0]
    assert f"gamma={0.5 / best['params']['sigma2']:.6g})" in page
    assert "What tuning gained" in page


@pytest.mark.slow
def test_whole_numbers_and_categories_of_any_estimator(tmp_path):
    parameters = {
        "min_samples_leaf": {"range": [1, 30], "scale": "log"},
        "max_features": {"range": [0.2, 1]},
        "max_depth": [None, 2, 4],
        "class_weight": {"values": ["None", "balanced", {"<b>": 5, "=c": 1}]},
    }
    data = {"file": blobs(classes=["<b>", "=c"]), "target": "y"}
    study = {
        "data": data,
        "classifier": "sklearn.tree.DecisionTreeClassifier",
        "parameters": parameters,
    }
    result = tune(study, out=tmp_path, evaluations=15)
    table = result.evaluations
    assert set(table.status) == {"ok"}
    assert (table.min_samples_leaf.dtype, table.max_features.dtype) == (int, float)
    assert result.best_params["class_weight"] in (None, "balanced", {"<b>": 5, "=c": 1})
    assert "<b>" not in (tmp_path / "report.html").read_text("utf-8")
    assert_frame_equal(spdoe.load(tmp_path).evaluations, table)
    assert (
        not prepared("tune", {"data": data, "parameters": {"C": [1, 100]}})
        .study.parameters[0]
        .factor.integer
    )


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("strategi: one-shot", "Did you mean 'strategy'"),
        ("classifier: knn", "nothing to tune"),
        ("parameters: {sigma: [1, 2]}", "Did you mean 'sigma2'"),
        ("parameters: {C: {range: [0, 9], scale: log}}", "above 0"),
        ("parameters: {C: {range: [0,1, 9]}}", "with a point"),
        ("parameters: {C: 3}", "under the classifier's params"),
        ("parameters: {C: [-2, -1]}", "C must be a number above 0"),
        ("fixed: {missing: 0.1}", "a table is taken as it is"),
        ("folds: 500", "Set fewer folds"),
        ("evaluations: 1000000", "limit"),
    ],
)
def test_a_mistake_is_refused_with_its_line_before_any_work(cli, save, tmp_path, line, words):
    outcome = cli("tune", save(f"data: {{dataset: iris}}\n{line}\n"))
    assert outcome.exit_code == 2
    assert "study.yaml:2:" in outcome.stderr
    assert words in outcome.stderr
    assert not (tmp_path / "reports").exists()


@pytest.mark.parametrize(
    ("fault", "words"), [({"label_noise": 0.2}, "too few rows"), ({"test_offset": 3}, "overfitted")]
)
def test_unseen_rows_unlike_the_search_are_pointed_out(fault, words):
    study = {"data": {"simulate": "garczarek"}, "fixed": {"train_size": 300} | fault}
    assert words in limits(tune(study | {"evaluations": 5}))["mismatch"]


def test_a_search_on_noise_is_called_guessing():
    table = blobs(160, "ab", 5, gap=0)
    result = tune({"data": {"file": table, "target": "y"}, "evaluations": 15})
    assert "guessing" in limits(result)
    assert "Over this box" not in repr(result)


def test_the_line_to_paste_says_what_came_before_the_estimator():
    table = blobs().assign(site=["u", "v"] * 60)
    study = {"classifier": "logistic", "parameters": {"C": [0.1, 1.0]}, "evaluations": 3}
    found = repr(tune(study | {"data": {"file": table, "target": "y"}}))
    assert "# after encoding text and standardising only the numeric columns" in found


def test_the_line_to_paste_gives_the_tuned_error_on_a_table_with_text():
    table = blobs(400, "ab").assign(
        site=np.random.default_rng(0).choice(list("ccccdefghijkl"), 400)
    )
    train, test = table[:200], table[200:]
    result = tune({"data": {"file": train, "test_file": test, "target": "y"}, "evaluations": 15})
    line = next(line for line in repr(result).splitlines() if line.startswith("To paste"))
    assert line.endswith("after encoding text and standardising only the numeric columns")
    numbers = train.select_dtypes("number")

    def prepared(rows):
        sites = {v: rows.site == v for v in train.site.value_counts().index[1:]}
        return ((rows[numbers.columns] - numbers.mean()) / numbers.std(ddof=0)).assign(**sites)

    model = eval(line.removeprefix("To paste: "), {"SVC": SVC}).fit(prepared(train), train.y)
    error = result.summary["held_out"]["measures"]["error"]["tuned"]["value"]
    assert 1 - model.score(prepared(test), test.y) == pytest.approx(error)


def test_few_rare_test_rows_get_a_wide_interval_and_a_caveat():
    study = {"classifier": "sklearn.tree.DecisionTreeClassifier", "evaluations": 3}
    study["parameters"] = {"min_samples_leaf": [1, 40]}
    table = blobs(400, "ab", gap=0).assign(y=np.arange(400) < 12)
    result = tune(study | {"data": {"file": table, "target": "y"}})
    auc = result.summary["held_out"]["measures"]["roc_auc"]
    assert not auc["change"]["significant"]
    assert auc["tuned"]["low"] < 0.5 < auc["tuned"]["high"]
    assert "only 3 test rows" in limits(result)["few-rare-rows"]
