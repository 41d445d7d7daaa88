"""Requirements in `stress` and `screen`, and the breaking points of `screen`."""

from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy.stats import binomtest

import spdoe
from benchmarks.planted import Formula, one_signal, true_breaking_point
from spdoe.plots.means import along_levels
from tests.helpers import blobs, customer_pipeline, customers, table_study, text_of

TABLE, MODEL = one_signal(3000, 2, 0)
FACTORS = {
    "lost": {"fault": "blank", "columns": ["x0"], "levels": [0, 0.5]},
    "idle": {"fault": "blank", "columns": ["x1"], "levels": [0, 1]},
}


@pytest.fixture(params=["stress", "screen"])
def gate(request):
    def run(*require, model=MODEL, table=TABLE, factors=FACTORS, measures="roc_auc", **options):
        study = {"data": {"file": table, "target": "y"}, "classifiers": {"m": {"fitted": model}}}
        study |= {"factors": factors, "require": list(require), "measures": [measures]}
        study |= (
            {"faults": [], "breaking_points": False}
            if request.param == "stress"
            else {"replicates": 2}
        )
        study["data"] |= {"positive": options.pop("positive", 1)}
        return getattr(spdoe, request.param)(study, jobs=1, **{"report": False} | options)

    return run


def accuracy(**keys):
    return {"measure": "accuracy"} | keys


@pytest.mark.slow
def test_a_requirement_passes_only_if_its_whole_interval_does(gate, tmp_path):
    hits = int((MODEL.predict(TABLE.drop(columns="y")) == TABLE.y).sum())
    low, high = binomtest(hits, len(TABLE)).proportion_ci(method="wilson")
    wanted = [
        (accuracy(at_least=low - 0.005), "passed"),
        (accuracy(at_least=low + 0.005), "undecided"),
        (accuracy(at_least=high + 0.005), "failed"),
        (accuracy(at_most=high + 0.005), "passed"),
        (accuracy(under="lost", loses_at_most=0.05), "failed"),
        (accuracy(under="lost", loses_at_most=0.25), "passed"),
        (accuracy(under="lost", at_least=0.8), "failed"),
        (accuracy(under="idle", loses_at_most=0), "passed"),
        (accuracy(under="any", loses_at_most=0.05), "failed"),
        ({"measure": "raw_Brier", "under": "lost", "loses_at_most": 0.01}, "failed"),
    ]
    result = gate(*(each for each, _ in wanted), out=tmp_path, report=True, pdf=False)
    assert result.requirements.status.tolist() == [status for _, status in wanted]
    assert not result.passed
    cases = ElementTree.parse(tmp_path / "requirements.xml").findall("testsuite/testcase")
    kinds = [next((f.get("type") for f in case.iter("failure")), "passed") for case in cases]
    assert kinds == result.requirements.status.tolist()
    assert "Requirements: 5 failed, 1 undecided and 4 passed" in text_of(tmp_path)
    assert_frame_equal(spdoe.load(tmp_path).requirements, result.requirements)


class Fussy(Formula):
    def predict_proba(self, X):
        return super().predict_proba(np.asarray_chkfinite(X))


def test_a_model_that_raises_an_error_leaves_a_requirement_unmeasured(gate):
    result = gate(
        accuracy(under="any", loses_at_most=0.9), accuracy(at_least=0.5), model=Fussy([2, 0])
    )
    assert result.requirements.status.tolist() == ["unmeasured", "passed"]
    assert "NaN" in result.requirements.text[0]


@pytest.mark.filterwarnings("ignore::spdoe.SpdoeWarning")
def test_few_rows_without_an_error_do_not_prove_a_perfect_model(gate):
    result = gate(accuracy(at_least=0.99), table=one_signal(40, 12, 0)[0])
    assert (result.requirements.value[0], result.requirements.status[0]) == (1, "undecided")


@pytest.mark.slow
def test_a_baseline_is_compared_row_by_row(gate, tmp_path):
    gate(out=tmp_path)

    def status(model, limit, measure="roc_auc", **keys):
        require = {"measure": measure, "baseline": tmp_path, "loses_at_most": limit}
        return gate(require, model=model, **keys).requirements.status[0]

    assert status(MODEL, 0) == "passed"
    # The AUC itself is known only to about 0.01.
    assert status(Formula([2, 0.1]), 0.003) == "passed"
    assert status(Formula([2, 1.5]), 0.01) == "failed"
    assert status(MODEL, 0.1, "recall") == "unmeasured"


def test_a_baseline_is_not_replaced(gate, tmp_path):
    gate(out=tmp_path)
    with pytest.raises(spdoe.InputError, match="own output folder"):
        gate({"measure": "roc_auc", "baseline": tmp_path, "loses_at_most": 0.1}, out=tmp_path)


@pytest.mark.slow
def test_a_worse_model_does_not_pass_by_being_measured_on_easier_rows(gate, tmp_path):
    gate(out=tmp_path)
    require, worse = {"measure": "roc_auc", "baseline": tmp_path, "loses_at_most": 0.01}, [2, 1.5]
    assert gate(require, model=Formula(worse)).requirements.status[0] == "failed"
    easier = one_signal(3000, 6, 1)[0]
    result = gate(require, require | {"other_data": True}, model=Formula(worse), table=easier)
    assert result.requirements.status.tolist() == ["unmeasured", "passed"]
    assert "set other_data: true" in result.requirements.text[0]


def test_a_baseline_from_a_harder_population_is_other_data_but_less_training_is_not(
    small, tmp_path
):
    def status(**fixed):
        require = accuracy(baseline=tmp_path, loses_at_most=0.9)
        return spdoe.screen(study | {"fixed": fixed}, require=require, jobs=1).requirements.status[
            0
        ]

    study = small | {"factors": {"label_noise": [0, 0.2]}, "measures": ["accuracy"]}
    study["reference"] = "none"
    spdoe.screen(study | {"fixed": {"test_noise": 1}}, out=tmp_path, report=False, jobs=1)
    assert (status(test_noise=1, train_size=90), status()) == ("passed", "unmeasured")


@pytest.mark.filterwarnings("ignore::spdoe.SpdoeWarning")
@pytest.mark.parametrize(("column", "level"), [("region", 1), ("usage", 1e-6)])
def test_a_fault_that_does_not_reach_the_model_passes_nothing(gate, column, level):
    train, test = customers(300, 1), customers(300, 2).rename(columns={"y": "label"})
    model = customer_pipeline().fit(train.drop(columns="y"), (train.y == "churn") * 1)
    table = test.drop(columns="label").assign(y=(test.label == "churn") * 1)
    factors = {"f": {"fault": "blank", "columns": [column], "levels": [0, level]}}
    require = (accuracy(under=name, loses_at_most=0.1) for name in ("f", "any"))
    result = gate(*require, model=model, table=table, factors=factors)
    assert result.requirements.status.tolist() == ["unmeasured"] * 2


def test_every_level_of_a_factor_must_meet_a_requirement(gate):
    def dip(X, y, level, rng):
        return X.assign(x0=X.x0 * (level != 1))

    result = gate(
        accuracy(under="dip", loses_at_most=0.1),
        factors={"dip": {"fault": dip, "levels": [0, 1, 2]}},
    )
    assert result.requirements.status[0] == "failed"


def test_a_scaled_measure_names_what_it_hides(gate):
    assert "hides" in gate({"measure": "scaled_log_loss", "at_most": 1}).requirements.text[0]


def test_a_plan_may_begin_with_a_run_that_has_faults():
    factors = {
        name: {"fault": name, "columns": ["x0"], "levels": [0, 1]}
        for name in ("shift", "noise", "blank")
    }
    study = table_study(TABLE, factors=factors, classifiers={"m": {"fitted": MODEL}})
    study["design"] = {"type": "fractional", "runs": 4}
    result = spdoe.screen(study, require=accuracy(under="shift", loses_at_most=0.5), jobs=1)
    assert result.plan.blank[0] == 1
    assert result.passed


def test_screen_takes_no_faulty_level_for_clean_data():
    study = table_study(blobs(), factors={"label_noise": [0.2, 0.4]}, measures=["recall"])
    assert "with every factor at its first level" in str(spdoe.screen(study, jobs=1))
    with pytest.raises(spdoe.InputError, match="start where the fault changes nothing"):
        spdoe.screen(study, require=accuracy(at_least=0.5), jobs=1)


@pytest.mark.slow
def test_a_baseline_must_mean_the_same_by_its_measure(gate, tmp_path):
    gate(out=tmp_path, measures="recall", positive=1)
    require = {"measure": "recall", "baseline": tmp_path, "loses_at_most": 0.1}
    assert gate(require, positive=1).passed
    assert "with this positive class" in gate(require, positive=0).requirements.text[0]


@pytest.mark.parametrize(
    ("require", "message"),
    [
        (accuracy(), "exactly one of"),
        (accuracy(at_least=75), "write 0.75"),
        (accuracy(loses_at_most=0.1), "needs under, baseline or against"),
        (accuracy(at_least=0.5, other_data=True), "goes with baseline"),
        (accuracy(under="lots", loses_at_most=0.1), "lost"),
        (accuracy(baseline="nowhere", loses_at_most=0.1), "nowhere"),
        ({"measure": "auc", "at_least": 0.5}, "roc_auc"),
    ],
)
def test_a_mistaken_requirement_is_refused(gate, require, message):
    with pytest.raises(spdoe.InputError, match=message):
        gate(require)


@pytest.mark.parametrize(("limit", "code"), [(0.5, 0), (0.999, 3)])
def test_the_exit_status_and_the_xml_follow_the_requirements(cli, save, tmp_path, limit, code):
    blobs(200, "ab").to_csv(tmp_path / "t.csv", index=False)
    study = save(table_study("t.csv", title="a <&\x07 b", replicates=5))
    outcome = cli(
        "screen",
        study,
        "--require",
        f"measure=CR,at_least={limit}",
        "-q",
        "--no-report",
        "--jobs",
        1,
    )
    assert outcome.exit_code == code
    assert ("Requirement failed" in outcome.stderr) == bool(code)
    suite = ElementTree.parse(tmp_path / "reports/study/requirements.xml").find("testsuite")
    assert (suite.get("name"), suite.get("failures")) == ("a <&  b", str(code // 3))


@pytest.mark.slow
def test_screen_finds_breaking_points_without_changing_its_other_tables(tmp_path):
    study = table_study(TABLE, factors=FACTORS, classifiers={"m": {"fitted": MODEL}})
    study |= {"measures": ["accuracy"], "matters_if": 0.05}
    result = spdoe.screen(study | {"breaking_points": True}, jobs=1, out=tmp_path, pdf=False)
    lost, idle = result.breaking.itertuples()
    assert (
        0.1
        < lost.level_low
        < true_breaking_point("blank", "accuracy", 2, 0.05)
        < lost.level_high
        < 0.2
    )
    assert (np.isnan(idle.level), idle.status) == (True, "not reached")
    assert_frame_equal(result.effects, spdoe.screen(study, jobs=1).effects)
    assert_frame_equal(spdoe.load(tmp_path).breaking, result.breaking)
    assert pd.read_csv(tmp_path / "breaking.csv").factor.tolist() == ["lost", "idle"]
    assert "How the harm grows" in text_of(tmp_path)
    with pytest.raises(spdoe.InputError, match="Set matters_if"):
        spdoe.screen(table_study(TABLE, breaking_points=True), jobs=1)


def test_a_factor_with_five_levels_is_drawn_at_its_levels_with_the_observed_means():
    levels = [0, 0.1, 0.2, 0.35, 0.5]
    result = spdoe.screen(
        table_study(blobs(), factors={"label_noise": levels, "test_noise": [0, 1]}), jobs=1
    )
    screening = result._summary.result
    model = screening.models["logistic", "CR"]
    ax = along_levels({"noise": (model, 0)}, "CR", screening.study.plan.factors).axes[0]
    x, y = ax.containers[0].lines[0].get_data()
    assert list(x) == list(ax.get_xticks()) == pytest.approx(levels)
    assert list(y) == pytest.approx(result.results.groupby("label_noise").CR.mean().tolist())
