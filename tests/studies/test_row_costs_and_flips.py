"""Costs from a column, and flipped decisions, against plain scripts."""

from html import unescape

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import spdoe
from spdoe.errors import InputError

COSTS = {"false_negative": "amount", "false_positive": 200}
COLUMNS = ["a", "b", "amount"]


def loans(rows, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(rows, 2)), columns=["a", "b"])
    table["amount"] = rng.lognormal(5.5, 1, rows).round(2)
    risk = 1.5 * table.a - table.b + table.amount / 500 - 1.5
    return table.assign(late=(rng.logistic(size=rows) < risk).astype(int))


TRAIN, TEST = loans(500, 0), loans(400, 1)
MODEL = LogisticRegression(max_iter=1000).fit(TRAIN[COLUMNS], TRAIN.late)
DATA = {"frame": TRAIN, "test_file": TEST, "target": "late"}
KEYS = {"costs": COSTS, "threshold": "least-cost", "measures": ["cost"], "jobs": 1}


def flagged(rows):
    p = MODEL.predict_proba(rows[COLUMNS])[:, 1]
    return p * TEST.amount > (1 - p) * 200


def cost(flags):
    return np.where(TEST.late == 1, ~flags * TEST.amount, flags * 200).mean()


def scores():
    return TEST[["late", "amount"]].assign(p_1=MODEL.predict_proba(TEST[COLUMNS])[:, 1])


@pytest.mark.parametrize(
    "costs", [COSTS, "false_negative=Amount,false_positive=200", {1: {0: "amount"}, 0: {1: 200}}]
)
def test_score_decides_and_costs_each_row_by_its_own_amount(costs, tmp_path):
    result = spdoe.score(scores(), "late", **KEYS | {"costs": costs}, out=tmp_path, pdf=False)
    assert result.measures.cost[0] == pytest.approx(cost(flagged(TEST)))
    assert "costs the row's 'amount', and" in unescape((tmp_path / "report.html").read_text())
    for point in result.thresholds.iloc[::40].itertuples():
        assert point.cost == pytest.approx(cost(scores().p_1 >= point.threshold - 1e-12))


def test_costs_follow_their_rows_when_files_are_matched_by_id():
    first = scores().assign(id=[f"r{i}" for i in range(400)])
    result = spdoe.score({"x": first, "y": first.sample(frac=1, random_state=0)}, "late", **KEYS)
    assert result.measures.groupby("classifier").cost.first().tolist() == pytest.approx(
        [cost(flagged(TEST))] * 2
    )


def test_compare_and_tune_use_the_test_files_own_costs(tmp_path):
    model = LogisticRegression(max_iter=1000)
    study = {"data": DATA, "classifiers": {"m": model}}
    result = spdoe.compare(study, **KEYS, out=tmp_path, pdf=False)
    assert result.measures.cost[0] == pytest.approx(cost(flagged(TEST)))
    study = {"data": DATA, "classifier": model, "parameters": {"C": {"range": [0.1, 10]}}}
    tuned = spdoe.tune(study, **KEYS, evaluations=8).summary["held_out"]
    assert tuned["measures"]["cost"]["untuned"]["value"] == pytest.approx(cost(flagged(TEST)))


def screened(factors, **keys):
    study = {"data": DATA, "classifiers": {"m": {"fitted": MODEL}}, "factors": factors}
    return spdoe.screen(study, replicates=2, **KEYS | keys)


CENTS = {"cents": {"fault": "scale", "columns": ["amount"], "levels": [1, 100]}}


def test_a_fault_in_the_column_reaches_the_model_but_not_the_costs():
    result = screened(CENTS, measures=["cost", "flipped", "positive_rate"])
    means = result.results.groupby("cents")[["cost", "flipped", "positive_rate"]].mean()
    clean, faulty = flagged(TEST), flagged(TEST.assign(amount=TEST.amount * 100))
    assert means.loc[1].tolist() == pytest.approx([cost(clean), 0, clean.mean()])
    expected = [cost(faulty), (clean != faulty).mean(), faulty.mean()]
    assert means.loc[100].tolist() == pytest.approx(expected)


def test_other_values_in_a_dropped_column_are_not_served_from_the_cache(tmp_path):
    def run(fee):
        data = {"frame": TRAIN.assign(fee=fee), "target": "late", "drop": ["fee"]}
        study = {"data": data, "classifiers": ["lda"], "factors": {"test_noise": [0, 1]}}
        keys = {"costs": {"false_negative": "fee", "false_positive": "fee"}, "measures": ["cost"]}
        return spdoe.screen(study, **keys, replicates=2, jobs=1, out=tmp_path, pdf=False).results

    once = run(TRAIN.amount).cost
    assert run(2 * TRAIN.amount).cost.tolist() == pytest.approx(2 * once)


def test_a_baseline_needs_the_same_costs_in_the_same_rows(tmp_path):
    def stressed(fee, **keys):
        keys |= {"costs": {"false_negative": "fee"}, "measures": ["cost"], "drop": ["fee"]}
        quick = {"faults": "stuck", "pairs": False, "breaking_points": False, "jobs": 1}
        return spdoe.stress(MODEL, TEST.assign(fee=fee), "late", **quick, **keys)

    stressed(TEST.amount, out=tmp_path, pdf=False)
    require = [{"measure": "cost", "baseline": str(tmp_path), "loses_at_most": 1}]
    same, other = (stressed(TEST.amount * k, require=require).requirements for k in (1, 0.5))
    assert (same.status[0], other.status[0]) == ("passed", "unmeasured")


def test_a_rejection_costs_half_of_the_cheaper_errors_mean(tmp_path):
    screened(
        CENTS,
        costs=COSTS | {"false_positive": 1000},
        remedies=["reject-novel"],
        out=tmp_path,
        pdf=False,
    )
    assert (
        f"at a cost of {pd.concat([TRAIN, TEST]).amount.mean() / 2:g} each"
        in (tmp_path / "report.html").read_text()
    )


@pytest.mark.parametrize(
    ("cell", "message"),
    [("", "missing"), ("many", "many"), ("-5", "an error costs -5 and the right assignment 0")],
)
def test_a_wrong_cost_is_refused_with_its_place(tmp_path, cell, message):
    table = scores().astype({"amount": object})
    table.loc[7, "amount"] = cell
    table.to_csv(tmp_path / "scores.csv", index=False)
    with pytest.raises(InputError, match=f"row 9, column 'amount'.*{message}"):
        spdoe.score(tmp_path / "scores.csv", "late", **KEYS)


@pytest.mark.parametrize(("column", "message"), [("late", "is the target"), ("amont", "amount")])
def test_a_cost_must_name_a_column_other_than_the_target(column, message):
    with pytest.raises(InputError, match=message):
        spdoe.score(scores(), "late", costs={"false_negative": column})


@pytest.mark.parametrize(
    ("data", "label", "fault"),
    [
        ({"frame": TRAIN, "target": "late"}, 1, "test_noise"),
        ({"simulate": "garczarek"}, "G2", "test_noise"),
        ({"simulate": "garczarek"}, "G2", "deflected_rows"),
    ],
)
def test_dropping_test_rows_flips_nothing_and_changing_them_does(data, label, fault):
    factors = {"mix": {"fault": "prior", "class": label, "levels": ["natural", 0.8]}}
    study = {"data": data, "classifiers": ["lda"], "factors": factors | {fault: [0, 1]}}
    results = spdoe.screen(
        study, measures=["flipped"], reference="none", replicates=2, jobs=1
    ).results
    assert (results.status == "ok").all()
    assert results[results[fault] == 0].flipped.max() == 0
    assert results.query(f"classifier == 'lda' and {fault} == 1").flipped.min() > 0


def test_a_fault_of_the_training_rows_is_said_not_to_count():
    factors = {"label_noise": [0, 0.3], "test_noise": [0, 1]}
    study = {"data": DATA, "classifiers": ["lda"], "factors": factors}
    result = spdoe.screen(study, measures=["flipped"], replicates=2, jobs=1)
    assert result.results.query("test_noise == 0").flipped.max() == 0
    assert "does not count the decisions that label_noise changes" in str(result.summary)
    with pytest.raises(InputError, match="no such fault"):
        spdoe.screen(study | {"factors": {"label_noise": [0, 0.3]}}, measures=["flipped"])


def test_flipped_is_refused_where_nothing_can_flip():
    for call in (
        lambda: spdoe.score(scores(), "late", measures="flipped"),
        lambda: spdoe.compare(TRAIN, "late", measures="flipped"),
        lambda: spdoe.tune({"data": DATA, "classifier": "svm"}, measures="flipped"),
    ):
        with pytest.raises(InputError, match="flipped counts the decisions"):
            call()


def test_a_change_in_the_positive_rate_gets_no_verdict():
    with pytest.raises(InputError, match="positive_rate cannot lead"):
        screened(CENTS, measures=["positive_rate", "cost"])
    keys = {"measures": ["CR", "positive_rate"], "matters_if": 0.01, "remedies": ["clip"]}
    result = screened(CENTS, **keys)
    effects = result.effects.query("term == 'cents'").set_index("response")
    assert effects.significant.all()
    assert effects.verdict["CR"]
    assert not effects.verdict["positive_rate"]
    verdicts = result.remedies.query("response == 'positive_rate'").verdict
    assert len(verdicts)
    assert not verdicts.isin(["helps", "hurts"]).any()
