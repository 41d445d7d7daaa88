"""Measures, thresholds, costs and segments in every command, and what the store keeps for them."""

import json
import sqlite3
from contextlib import closing
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

import spdoe
from spdoe.estimators import LDA
from tests.helpers import (
    blobs,
    customer_pipeline,
    customers,
    limits,
    prepared,
    table_study,
    text_of,
)

pytestmark = pytest.mark.filterwarnings("ignore::spdoe.SpdoeWarning")

TRAIN, TEST = customers(900), customers(600, seed=1)
DATA = {"file": TRAIN, "test_file": TEST, "target": "y"}
COSTS = {"false_negative": 10, "false_positive": 1}
PROFIT = """
def profit(y, p):
    return (5 * (y == "churn") - 1)[p["churn"] > 0.2].sum() / len(y)
"""


def profit(y, p):
    return (5 * (y == "churn") - 1)[p["churn"] > 0.2].sum() / len(y)


MEASURES = {"auc": "roc_auc", "recall": "recall", "cost": "cost"}
MEASURES["profit"] = {"function": profit, "better": "higher"}
KEYS = {"measures": MEASURES, "threshold": 0.15, "costs": COSTS}


@pytest.fixture(scope="module")
def plain():
    """What a plain script makes of the test file: its probabilities, and its measures."""
    model = customer_pipeline().fit(TRAIN.drop(columns="y"), TRAIN.y)
    p, y = pd.DataFrame(model.predict_proba(TEST), columns=model.classes_), TEST.y == "churn"
    (_, alarms), (misses, _) = metrics.confusion_matrix(y, p.churn >= 0.15)
    return p, {
        "auc": metrics.roc_auc_score(y, p.churn),
        "recall": metrics.recall_score(y, p.churn >= 0.15),
        "cost": (10 * misses + alarms) / len(y),
        "profit": profit(TEST.y, p),
    }


@pytest.mark.slow
def test_all_four_commands_give_a_plain_scripts_measures(plain, tmp_path):
    (p, expected), own = plain, {"own": customer_pipeline()}
    screened = spdoe.screen(table_study(None, data=DATA, classifiers=own, **KEYS), jobs=2)
    search = {"classifier": own["own"], "parameters": {"logisticregression__C": [0.5, 2.0]}}
    tuned = spdoe.tune(
        {"data": DATA} | search | KEYS, evaluations=4, jobs=1, out=tmp_path, pdf=False
    )
    held = tuned.summary["held_out"]["measures"]
    compared = spdoe.compare({"data": DATA, "classifiers": own} | KEYS, jobs=1).measures
    scored = spdoe.score(p.assign(y=TEST.y), "y", jobs=1, **KEYS).measures
    for name, value in expected.items():
        values = (
            screened.results[name][0],
            held[name]["untuned"]["value"],
            compared[name][0],
            scored[name][0],
        )
        assert values == pytest.approx([value] * 4)
        assert scored[f"{name}_low"][0] < value < scored[f"{name}_high"][0]
    assert (
        list(screened.effects.response.unique())
        == list(tuned.evaluations.columns[-9:-5])
        == list(MEASURES)
    )
    assert "Missing a row of 'churn' costs 10" in text_of(tmp_path)
    churned = (TEST.y == "churn").sum()
    wilson = proportion_confint(expected["recall"] * churned, churned, method="wilson")
    assert_allclose(scored.loc[0, ["recall_low", "recall_high"]].tolist(), wilson)


def test_a_threshold_moves_cr_but_not_the_measures_of_the_memberships(plain):
    files = plain[0].assign(y=TEST.y)
    usual, moved = (spdoe.score(files, "y", threshold=at, jobs=1).measures for at in (None, 0.05))
    assert moved.CR[0] == pytest.approx(((plain[0].churn >= 0.05) == (TEST.y == "churn")).mean())
    assert_frame_equal(usual[["Ac", "AS", "Brier"]], moved[["Ac", "AS", "Brier"]])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("measure", "scoring", "sign"),
    [("roc_auc", "roc_auc", 1), ("raw_log_loss", "neg_log_loss", -1)],
)
def test_a_search_follows_its_first_measure_in_its_direction(measure, scoring, sign, tmp_path):
    table = blobs(200, "ab", 8, gap=1)
    study = {
        "data": {"file": table, "target": "y"},
        "classifier": LogisticRegression,
        "measures": measure,
    }
    study["parameters"] = {"C": {"range": [0.001, 10], "scale": "log"}}
    result, rows = (
        spdoe.tune(study, evaluations=6, jobs=1, out=tmp_path, pdf=False),
        prepared("tune", study).rows,
    )
    X, cv = table.drop(columns="y"), list(map(rows.in_folds.positions, range(1, 6)))
    scores = [
        cross_val_score(LogisticRegression(C=C), X, table.y, cv=cv, scoring=scoring).mean()
        for C in result.evaluations.C
    ]
    assert_allclose(result.evaluations[measure], sign * np.array(scores))
    assert result.summary["best"]["value"] == pytest.approx(sign * max(scores))
    assert result.evaluations.best_so_far.iloc[-1] == pytest.approx(sign * max(scores))
    assert f" {sign * max(scores):.3f} With 95% intervals" in text_of(tmp_path)


class Counting(LDA):
    fits: ClassVar = []

    def fit(self, X, y):
        self.fits.append(len(y))
        return super().fit(X, y)


@pytest.mark.slow
@pytest.mark.parametrize("command", ["screen", "compare", "tune"])
@pytest.mark.usefixtures("unchecked")
def test_another_measure_threshold_or_segment_needs_no_new_fit(command, tmp_path):
    rows = TRAIN[:300]
    data = {"file": rows, "target": "y"}
    study = {
        "screen": table_study(rows, classifiers=[Counting]),
        "compare": {
            "data": data,
            "classifiers": [Counting],
            "folds": 2,
            "repeats": 1,
            "curves": "learning",
        },
        "tune": {
            "data": data,
            "classifier": Counting,
            "parameters": {"shrinkage": [0, 0.5, 1]},
            "folds": 2,
        },
    }[command]
    run, table = (
        getattr(spdoe, command),
        {"screen": "effects", "compare": "measures"}.get(command, "evaluations"),
    )
    keys = KEYS | ({} if command == "tune" else {"segments": "region"})
    run(study, out=tmp_path, report=False, jobs=1)
    Counting.fits.clear()
    again = run(study, out=tmp_path, report=False, jobs=1, **keys)
    # A search by another measure may choose another point for its final fit.
    assert len(Counting.fits) <= (command == "tune")
    assert_frame_equal(
        getattr(again, table), getattr(run(study, jobs=1, **keys), table), check_exact=True
    )


@pytest.mark.slow
@pytest.mark.usefixtures("unchecked")
def test_the_store_keeps_predictions_within_its_budget_and_results_do_not_depend_on_it(tmp_path):
    def kept():
        with closing(sqlite3.connect(tmp_path / "store.sqlite")) as store:
            return store.execute("SELECT count(*), sum(length(arrays)) FROM predictions").fetchone()

    study = table_study(TRAIN, replicates=5, keep_predictions=0.03)
    with pytest.warns(spdoe.SpdoeWarning, match="budget of 0.03 MB"):
        spdoe.screen(study, out=tmp_path, report=False, jobs=2)
    assert (kept()[0], kept()[1] <= 30_000) == (4, True)
    again = spdoe.screen(study, out=tmp_path, report=False, jobs=2, measures="f1")
    assert_frame_equal(again.effects, spdoe.screen(study, jobs=1, measures="f1").effects)
    spdoe.screen(study, out=tmp_path, report=False, jobs=1, seed=5, replicates=1)
    assert kept()[0] <= 4
    Counting.fits.clear()
    spdoe.screen(
        study | {"classifiers": [Counting]}, out=tmp_path, report=False, jobs=1, replicates=1
    )
    spdoe.screen(
        study | {"classifiers": [Counting]},
        out=tmp_path,
        report=False,
        jobs=1,
        replicates=1,
        measures="f1",
    )
    assert len(Counting.fits) == 2  # the other studies' predictions gave way


def test_reports_say_when_scaling_hides_what_the_raw_measures_show():
    table = blobs(400, "ab")
    study = table_study(table, factors={"label_noise": [0, 1]}, replicates=4)
    by_default = spdoe.screen(study | {"matters_if": 0.005}, jobs=1)
    assert by_default.effects.query("response == 'Brier'").verdict.iloc[1].startswith("hurts")
    assert "scaling" not in limits(by_default)
    study |= {"measures": ["CR", "Ac"]}
    assert "Scaling hides the harm of label_noise" in limits(spdoe.screen(study, jobs=1))["scaling"]
    assert "scaling" not in limits(
        spdoe.screen(study | {"factors": {"test_noise": [0, 1]}}, jobs=1)
    )


def test_a_fault_that_only_flags_more_rows_is_not_left_looking_helpful():
    study = table_study(TRAIN, measures=["recall"], threshold=0.2, replicates=5, matters_if=0.01)
    result = spdoe.screen(study, jobs=1)
    assert result.effects.verdict[1] == "helps"
    assert "label_noise raises recall" in limits(result)["trade"]


def test_a_clear_harm_of_uncertain_size_gets_its_own_verdict_beside_the_old_one():
    study = table_study(blobs(400, "ab"), factors={"test_noise": [0, 1]}, replicates=8)
    effect = spdoe.screen(study, jobs=1).effects.iloc[1]
    result = spdoe.screen(study | {"matters_if": {"CR": -effect.effect}}, jobs=1)
    assert result.effects.verdict[1] == "hurts, size uncertain"
    assert set(result.effects.query("response != 'CR'").verdict) == {""}
    assert "The harm is clear, but may be smaller than" in repr(result)


@pytest.mark.slow
def test_a_comparison_has_curves_recalls_and_chosen_parameters(plain, tmp_path):
    models = {"own": customer_pipeline(), "knn": "knn", "svm": {"class": "svm", "params": {"C": 1}}}
    study = {"data": DATA, "classifiers": models, "costs": COSTS}
    result, y = spdoe.compare(study, jobs=1, out=tmp_path, pdf=False), TEST.y == "churn"
    for point in result.thresholds.query("classifier == 'own'")[::25].itertuples():
        (quiet, alarms), (misses, hits) = metrics.confusion_matrix(
            y, plain[0].churn >= point.threshold - 1e-12
        )
        expected = (
            hits / y.sum(),
            alarms / (quiet + alarms),
            hits / (hits + alarms),
            (10 * misses + alarms) / 600,
        )
        assert (
            point.recall,
            point.false_positive_rate,
            point.precision,
            point.cost,
        ) == pytest.approx(expected)
    recalls = metrics.recall_score(TEST.y, plain[0].idxmax(axis=1), average=None)
    assert_allclose(result.classes.query("classifier == 'own'").recall, recalls)
    assert sorted(zip(result.parameters.classifier, result.parameters.parameter, strict=True)) == [
        ("knn", "k"),
        ("svm", "sigma2"),
    ]
    assert "ROC, precision-recall and cost curves" in text_of(tmp_path)


@pytest.mark.slow
def test_a_brier_score_of_softmax_margins_is_never_called_worse_without_saying_what_it_is(tmp_path):
    result = spdoe.compare(
        "iris", classifiers="lda,svm", repeats=1, jobs=1, out=tmp_path, pdf=False
    )
    pairs = result.pairs.set_index("measure")
    assert pairs.significant["Brier"]
    assert ("svm gives scores, not probabilities" in pairs.note["Brier"], pairs.note["CR"]) == (
        True,
        "",
    )
    assert "say little about svm, for lack of probabilities" in repr(result)
    assert "† This classifier gives no probabilities" in text_of(tmp_path)


@pytest.mark.slow
def test_a_segment_that_suffers_more_is_found(tmp_path):
    table = blobs(3000, "ab", 1, gap=4).assign(site=["near", "near", "far", "far"] * 750)
    table["x1"] = np.where(table.site == "far", 8 * (table.x1 - 2), table.x1 - 2)
    study = table_study(table, factors={"test_noise": [0, 0.25]}, measures="CR", replicates=5)
    result = spdoe.screen(study, segments="site", jobs=1, out=tmp_path, pdf=False)
    rows = pd.read_csv(tmp_path / "segments.csv").set_index("value")
    assert (rows.change["near"] < -0.1, rows.change["far"] > -0.04, rows.rows["far"]) == (
        True,
        True,
        1500,
    )
    assert rows.change.mean() == pytest.approx(result.effects.effect[1], abs=0.005)
    assert "site = near under test_noise" in repr(result)
    segments = spdoe.compare(
        table, "y", classifiers="lda", segments="site", repeats=1, jobs=1
    ).segments
    assert (segments.ci_low < segments.estimate).all()


@pytest.mark.slow
def test_options_override_the_file_and_the_reports_command_repeats_them(cli, save, tmp_path):
    TRAIN[:300].to_csv("t.csv", index=False)
    save(PROFIT, "mine.py")
    path = save(table_study("t.csv", measures=["f1"]))
    words = [
        "--measures",
        "roc_auc,cost,mine.py:profit:higher",
        "--positive",
        "CHURN",
        "--threshold",
        "least-cost",
    ]
    words += ["--costs", "false_negative=10,false_positive=1", "--segments", "region,plan"]
    assert cli("screen", path, *words, "--no-report", "--jobs", 1).exit_code == 0
    result = spdoe.load(tmp_path / "reports" / "study")
    assert list(result.results.columns[-5:-2]) == ["roc_auc", "cost", "profit"]
    assert set(result.segments.column) == {"region", "plan"}
    assert "--threshold least-cost" in result.summary["command"]
    assert (
        "options: threshold: should be a probability"
        in cli("screen", path, "--threshold", "0,15").stderr
    )


@pytest.mark.slow
def test_init_chooses_measures_and_a_size_that_suit_the_table(cli, tmp_path):
    for name, table in {
        "rare": TRAIN,
        "many": customers(9000),
        "even": blobs(150),
    }.items():
        table.to_csv(f"{name}.csv", index=False)
        assert cli("init", f"{name}.csv", "--target", "y").exit_code == 0
    rare, many, even = (
        prepared("screen", f"{name}.yaml").study for name in ("rare", "many", "even")
    )
    assert (rare.responses[0], even.responses[0]) == ("roc_auc", "CR")
    assert many.matters_if < rare.matters_if < 0.1
    assert (
        cli("init", "rare.csv", "--target", "y", "--time", "day", "--out", "t.yaml").exit_code == 0
    )
    assert prepared("screen", "t.yaml").study.splits.kind == "time"


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"measures": ["roc"]}, "Did you mean 'roc_auc'"),
        ({"measures": ["recall_churned"]}, "Did you mean 'churn'"),
        ({"measures": ["cost"]}, "needs costs"),
        ({"measures": ["f1", "F1"]}, "listed twice"),
        ({"measures": {"Brier": "raw_Brier"}}, "Rename it"),
        ({"measures": {"label_noise": "f1"}}, "a factor and a measure"),
        ({"measures": {"p": {"function": profit}}}, "which way is better"),
        ({"measures": {"p": {"function": lambda y, p: p[1], "better": "lower"}}}, "KeyError"),
        ({"measures": {"p": {"function": lambda y, p: p, "better": "lower"}}}, "one number"),
        ({"threshold": 15}, "from 0 to 1"),
        ({"threshold": "least-cost"}, "needs costs"),
        ({"costs": {"false_negativ": 3}}, "Did you mean 'false_negative'"),
        ({"costs": {"churn": {"churn": 5}}}, "must not cost less"),
        ({"matters_if": {"f1": 0.1}}, "unknown measure 'f1'"),
        ({"data": {"file": TRAIN, "target": "y", "positive": 1}}, "unknown class '1'"),
        ({"data": {"file": TRAIN, "target": "y", "segments": "usage"}}, "limit for all columns"),
        ({"data": {"file": blobs(), "target": "y", "positive": "a"}}, "recall_a"),
        ({"data": {"file": blobs(), "target": "y"}, "threshold": 0.2}, "two classes"),
    ],
)
def test_a_mistake_is_refused_before_any_work(keys, words):
    with pytest.raises(spdoe.InputError, match=words):
        prepared("screen", table_study(TRAIN, **keys))


@pytest.mark.slow
def test_label_noise_hurts_a_boosted_pipeline_on_later_flights(shared):
    from lightgbm import LGBMClassifier
    from sklearn.compose import make_column_transformer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder

    table = pd.read_csv(shared / "data" / "flights.csv")
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["carrier", "origin"]),
        ("passthrough", list(table.columns[5:-1])),
    )
    model = make_pipeline(columns, LGBMClassifier(n_estimators=30, n_jobs=1, verbose=-1))
    data = {"file": shared / "data" / "flights.csv", "target": "late", "split": {"time": "date"}}
    study = {
        "data": data,
        "classifiers": [model],
        "factors": {"label_noise": [0, 0.2]},
        "replicates": 4,
    }
    study |= {
        "measures": ["roc_auc", "cost"],
        "threshold": 0.15,
        "costs": COSTS,
        "matters_if": 0.01,
    }
    result = spdoe.screen(study, jobs=1)
    assert result.effects.query("term == 'label_noise'").verdict.tolist() == ["hurts", "hurts"]
    past, future = table[table.date < "2013-10-01"], table[table.date >= "2013-10-01"]
    p = model.fit(past.drop(columns="late"), past.late).predict_proba(future)[:, 1]
    assert result.results.roc_auc[0] == pytest.approx(
        metrics.roc_auc_score(future.late, p), abs=1e-12
    )


def test_few_test_rows_of_the_rare_class_are_a_caveat():
    def caveat(rows, **keys):
        test = pd.concat([TEST[TEST.y != "churn"], TEST[TEST.y == "churn"].head(rows)])
        study = table_study(None, data=DATA | {"test_file": test}, measures="recall", **keys)
        return limits(spdoe.screen(study, jobs=1)).get("few-rare-rows", "")

    assert "'churn' has only 12 test rows" in caveat(12)
    assert not caveat(40)
    # At this threshold every row is flagged in every run, so recall never moves.
    assert "could still change 8% of such rows" in caveat(40, threshold=1e-9, matters_if=0.01)


def test_two_right_of_two_flagged_do_not_beat_thirty_of_sixty():
    y, few, many = np.repeat([1, 0], [50, 450]), np.full(500, 0.1), np.full(500, 0.1)
    few[:2], many[10:40], many[50:80] = 0.9, 0.9, 0.9
    files = {"few": pd.DataFrame({"y": y, "p_1": few}), "many": pd.DataFrame({"y": y, "p_1": many})}
    pair = spdoe.score(files, "y", measures="precision", jobs=1).pairs.iloc[0]
    low, _ = confint_proportions_2indep(2, 2, 30, 60, method="newcomb")
    assert pair.ci_low == pytest.approx(low)
    assert pair.p > 0.05


@pytest.mark.parametrize("power", [1, 0.5])
def test_the_interval_of_the_calibration_error_reaches_zero_only_for_exact_probabilities(power):
    rng = np.random.default_rng(0)
    p = rng.beta(1, 6, 500)
    table = pd.DataFrame({"y": (rng.random(500) < p) * 1, "p_1": p**power})
    measures = spdoe.score(table, "y", measures="calibration_error", jobs=1).measures
    low = measures.calibration_error_low[0]
    assert low == 0 if power == 1 else low > 0.1


@pytest.mark.slow
def test_another_measure_is_not_announced_as_new_fits_and_old_segments_are_removed(cli, tmp_path):
    TRAIN.to_csv("t.csv", index=False)
    (tmp_path / "s.yaml").write_text(json.dumps(table_study("t.csv")))
    command = ("screen", "s.yaml", "--out", tmp_path, "--no-report", "--jobs", 1)
    cli(*command, "--measures", "roc_auc", "--segments", "region")
    assert (tmp_path / "segments.csv").exists()
    assert "4 fits, 4 of them already in the store" in cli(*command, "--measures", "recall").stderr
    assert not (tmp_path / "segments.csv").exists()
