"""The sentences, the map and the recommendations of `stress`, checked against plain scripts."""

import re
import shutil
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score

import spdoe
from benchmarks.planted import Formula, one_signal, table_of
from spdoe.commands.stress.report.tolerance import State
from tests.helpers import blobs, customer_pipeline, customers, limits, text_of

ONLY_THE_SCAN = {"jobs": 1, "pairs": False, "breaking_points": False}


class ByFunction:
    classes_ = np.array([0, 1])

    def __init__(self, score):
        self.score = score

    def predict_proba(self, X):
        chance = expit(self.score(np.array(X, float)))
        return np.column_stack([1 - chance, chance])


def findings(result):
    return " ".join(result.summary["findings"])


def map_of(result):
    return result._summary.found.map


def percent(share):
    return f"{100 * share:.2g}%"


@pytest.fixture(scope="module")
def churn():
    train, test = customers(1500, 1), customers(2000, 2)
    return customer_pipeline().fit(train.drop(columns="y"), train.y), test


def test_the_conclusion_and_the_alarm_equal_a_plain_script(churn):
    model, table = churn[0], churn[1].assign(usage=churn[1].usage.mask(churn[1].index % 10 == 0))
    costs = {"false_negative": 50, "false_positive": 10}
    keys = {"faults": ["blank"], "columns": ["usage"], "measures": ["balanced_accuracy", "cost"]}
    result = spdoe.stress(model, table, "y", costs=costs, **keys, **ONLY_THE_SCAN)
    X, churned = table.drop(columns="y"), (table.y == "churn").to_numpy()
    before, after = (model.predict(rows) == "churn" for rows in (X, X.assign(usage=np.nan)))
    right = [balanced_accuracy_score(churned, each) for each in (before, after)]
    cost = [np.mean(50 * (churned & ~x) + 10 * (x & ~churned)) for x in (before, after)]
    tolerated, row = 0.02 / (right[0] - right[1]), result.scan.iloc[0]
    assert (
        f"If usage is missing, more than one such row in six is too many ({percent(tolerated)}; "
        f"95% interval: {percent(row.tolerated_low)} to {percent(row.tolerated_high)}). With all "
        f"the rows affected, {percent(np.mean(before != after))} of the decisions flip, balanced "
        f"accuracy goes from {right[0]:.3f} to {right[1]:.3f}, the positive rate goes from "
        f"{percent(before.mean())} to {percent(after.mean())} and the cost per row goes from "
        f"{cost[0]:.2f} to {cost[1]:.2f}."
    ) in findings(result)
    assert round(1 / tolerated) == 6
    (alarm,) = result.summary["recommendations"]
    assert f"passes {percent(0.1 + 0.9 * row.tolerated_low)} in usage (now 10%)" in alarm


def test_the_consequences_are_those_of_the_worst_share():
    table, model = one_signal(2000, 2, 0)
    keys = {"faults": {"shift": 3}, "columns": ["x0"], "measures": ["roc_auc"]}
    result = spdoe.stress(model, table, "y", **keys, **ONLY_THE_SCAN)
    share, x = result.scan.worst_share.item(), table.x0
    flipped = share * np.mean((x > 0) != (x + 3 * x.std() > 0))
    assert 0.4 < share < 0.6
    assert f"With {percent(share)} of the rows affected, {percent(flipped)} of" in findings(result)


def test_page_one_has_the_map_and_everyday_faults_without_jargon(churn, tmp_path):
    result = spdoe.stress(*churn, "y", jobs=1, out=tmp_path, pdf=False)
    page = text_of(tmp_path).partition("Contents")[0]
    assert f"AUC is {result.summary['clean']['roc_auc']['value']:.3f} on clean data." in page
    assert all(f"{what} values in " in page for what in ("Missing", "Tenfold"))
    assert page.count("The code −999 in") + page.count("Extreme values in") == 1
    assert page.rstrip().endswith(result.summary["recommendations"][2])
    jargon = "factorial", "alias", "Holm", "roc_auc", "CR", "p <", "at once"
    assert [word for word in jargon if word in page] == []
    least = result.scan.groupby(["column", "fault"]).tolerated.min()
    shown = {(c, k): cell.share for c, row in map_of(result).items() for k, cell in row.items()}
    assert shown == pytest.approx(least.fillna(np.inf).to_dict())


def test_an_error_is_the_first_finding_and_the_first_recommendation(tmp_path):
    table = blobs(400, "ab", gap=1)
    model = LogisticRegression().fit(table[:200].drop(columns="y"), table.y[:200])
    keys = {"faults": "blank,stuck", "columns": "x1,x2", "out": tmp_path, "pdf": False}
    result = spdoe.stress(model, table[200:], "y", jobs=1, **keys)
    assert "no answer on missing values in x1 and x2." in result.summary["findings"][1]
    assert result.summary["recommendations"][0].startswith("Handle missing values in x1 and x2 ")
    assert text_of(tmp_path).count(" error ") >= 2
    assert result.scan.query("fault == 'blank'").message.str.contains("NaN").all()
    assert result.scan.query("fault == 'stuck'").change.notna().all()


@pytest.mark.parametrize(("spread", "is_caught"), [(1, True), (1000, False)])
def test_a_range_check_is_recommended_only_if_it_would_catch_the_fault(spread, is_caught):
    table, model = one_signal(1000, 2, 0)
    table.loc[:49, "x0"] *= spread
    result = spdoe.stress(model, table, "y", faults="scale=-20", **ONLY_THE_SCAN)
    (advice,) = result.summary["recommendations"]
    assert advice.startswith("Raise an alarm when the share outside") == is_caught


def test_nothing_is_recommended_if_nothing_does_harm():
    table, model = one_signal(500, 2, 0)
    result = spdoe.stress(model, table, "y", columns=["x1"], **ONLY_THE_SCAN)
    assert result.summary["findings"][1:] == ["No single fault tried reaches the limit."]
    assert result.summary["recommendations"] == []
    assert {cell.state for cell in map_of(result)["x1"].values()} == {State.HARMLESS}


def test_faults_that_predict_alike_are_told_once():
    table, model = one_signal(1000, 2, 0)
    faults = {"blank": 1, "sentinel": 0}  # the model takes a missing value as 0
    text = str(spdoe.stress(model, table, "y", faults=faults, **ONLY_THE_SCAN))
    assert ("Missing values in x0" in text, "code 0" in text) == (True, False)


def test_a_fault_that_spares_the_ranking_but_not_the_probabilities_is_told():
    table, model = one_signal(2000, 2, 0)
    result = spdoe.stress(model, table, "y", faults={"scale": 0.1}, **ONLY_THE_SCAN)
    assert re.search("x0 is 10 times too small.* Brier score goes from", findings(result))
    assert set(result.summary["deciding"]) == {"roc_auc", "balanced_accuracy", "raw_Brier"}


def test_harm_at_a_factors_middle_level_is_told():
    def turned(X, y, level, rng):
        return X.assign(x0=X.x0 * np.cos(np.pi * level))

    table, model = one_signal(500, 2, 0)
    factors = {"turn": {"fault": turned, "levels": [0, 1, 2]}}
    result = spdoe.stress(model, table, "y", faults=[], factors=factors, **ONLY_THE_SCAN)
    assert re.search("“turn” occurs at the level 1, .* is too many", findings(result))


def test_swapped_classes_open_the_report():
    table, model = one_signal(300, 2, 0)
    result = spdoe.stress(model, table, "y", faults=["blank"], classes=[1, 0], jobs=1)
    assert "worse than guessing" in result.summary["findings"][1]
    assert result.summary["recommendations"] == []


def test_two_models_are_compared_on_clean_data_and_under_faults(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 2))
    table = table_of(X, rng.random(2000) < expit(X @ [2, 1]))
    strict = LogisticRegression().fit(X, table.y)
    keys = {"faults": "blank,shuffle", "measures": ["accuracy"], "out": tmp_path, "pdf": False}
    result = spdoe.stress(
        Formula([2, 0]), table, "y", against={"prod": {"fitted": strict}}, **keys, **ONLY_THE_SCAN
    )
    gap = np.mean((X[:, 0] > 0) == table.y) - strict.score(X, table.y)
    text = findings(result)
    assert f"Against prod, on clean data it is worse in accuracy (−{-gap:.3f})." in text
    assert re.search("worse under 1 fault, .* if x0 is mixed up.* better under 1 fault", text)
    assert "Only prod fails on missing values in x0 and x1." in text
    assert "Compared with prod" in text_of(tmp_path)


def test_without_labels_only_the_decisions_are_told(tmp_path):
    table, model = one_signal(500, 2, 0)
    keys = {"faults": ["scale", "blank"], "out": tmp_path, "pdf": False}
    result = spdoe.stress(model, table.drop(columns="y"), **keys, jobs=1)
    assert "need not be a wrong one" in limits(result)["no-labels"]
    assert "of the decisions flip" in findings(result)
    assert not re.search("AUC|accuracy|Brier|guessing|which predicts", text_of(tmp_path))


@pytest.mark.parametrize(
    ("nature", "score"),
    [
        ("batch", lambda X: 2 * (X[:, 0] - X[:, 0].mean())),
        ("random", lambda X: 2 * X[:, 0] + np.random.default_rng().normal(size=len(X))),
    ],
)
def test_a_model_that_does_not_answer_by_the_row_alone_is_noted(nature, score):
    table = one_signal(300, 2, 0)[0]
    result = spdoe.stress(ByFunction(score), table, "y", faults=["shift"], **ONLY_THE_SCAN)
    assert result.summary["nature"] == nature
    assert nature in limits(result)[nature]


def test_faults_that_were_tested_on_part_of_the_rows_are_counted():
    table, model = one_signal(8000, 2, 0)
    result = spdoe.stress(model, table, "y", faults=["blank", "noise"], **ONLY_THE_SCAN)
    partly = result.scan.query("rows < 8000").factor.nunique()
    assert limits(result)["part-of-rows"].startswith(f"{partly} clear faults")


def test_a_folder_without_curves_shows_no_fault_as_tolerated(tmp_path):
    stored = Path(__file__).parents[1] / "execution/formats/2-stress"
    result = spdoe.load(shutil.copytree(stored, tmp_path / "old"))
    scan = pd.read_csv(stored / "scan.csv").query("measure == 'roc_auc'")
    for row in scan.itertuples():
        expected = "harms" if row.change <= -0.02 else "?"
        assert map_of(result)[row.column][row.fault].text == expected
    assert "only one share" in limits(result)["one-share"]
    assert "too many" not in result._repr_html_()


def test_a_classifier_is_trained_once_on_several_classes_with_awkward_names(tmp_path):
    table = blobs(600, gap=3).rename(columns={"x1": "<b>$x$ {}"})
    with warnings.catch_warnings(action="ignore"):
        result = spdoe.stress("lda", table, "y", faults=["stuck"], jobs=1, out=tmp_path, pdf=False)
    assert result.scan.column[0] == "<b>$x$ {}"
    assert "If “<b>$x$ {}” is stuck" in text_of(tmp_path)
    assert "one-fit" in limits(result)


@pytest.mark.slow
def test_a_crowded_page_one_fits_on_its_page(tmp_path, pdf_pages):
    table = blobs(600, "ab", columns=20).add_prefix("a rather long name of a column, ")
    X, y = table.iloc[:, :-1], table.iloc[:, -1]
    new, prod = (LogisticRegression(C=c).fit(X[:300], y[:300]) for c in (1, 0.01))
    require = [{"measure": "roc_auc", "at_least": x / 10, "under": "stuck"} for x in range(4, 9)]
    keys = {"against": prod, "require": require, "remedies": ["clip"], "out": tmp_path}
    result = spdoe.stress(new, table[300:], y.name, **keys, **ONLY_THE_SCAN)
    first, second, *_ = pdf_pages(tmp_path / "report.pdf")
    assert len(result.summary["recommendations"]) == 3
    assert "What to do" in first
    assert second.startswith(("Contents", "1. "))
