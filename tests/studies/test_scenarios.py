"""The table of scenarios, and replicates that are added until a Monte Carlo error is reached."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import t
from sklearn.linear_model import LogisticRegression
from typer.testing import CliRunner

import spdoe
from spdoe.analysis.monte_carlo import Mean, first_replicates, next_replicates
from spdoe.cli import app
from spdoe.command import command
from spdoe.driver import Call
from spdoe.errors import InputError
from spdoe.execution.store import Store
from spdoe.inputs.document import from_yaml
from tests.helpers import blobs, limits, table_study

pytestmark = pytest.mark.usefixtures("unscaled")
QUICK = {"jobs": 1, "report": False}
STUDY = {
    "data": {"simulate": "garczarek", "test_size": 150},
    "factors": {"train_size": [150, 45]},
    "classifiers": ["lda"],
    "measures": ["CR", "roc_auc"],
    "reference": "none",
}


class Moody(LogisticRegression):
    def fit(self, X, y):
        if np.asarray(X)[:, 1].sum() > 0:
            raise ValueError("not today")
        return super().fit(X, y)


def test_the_scenarios_equal_a_groupby_of_the_fits(tmp_path):
    table = blobs().assign(x2=lambda rows: rows.x2 - rows.x2.mean())
    keys = {"classifiers": {"lda": "lda", "moody": Moody()}, "measures": ["CR", "roc_auc"]}
    study = table_study(table, replicates=8, remedies=["clip"], **keys)
    result = spdoe.screen(study, out=tmp_path, **QUICK)
    by = ["run", "label_noise", "classifier", "remedy"]
    fits = pd.concat([result.results.assign(remedy="none"), result.remedy_results])
    long = fits.melt([*by, "status"], ["CR", "roc_auc"], "measure")
    expected = long.groupby([*by, "measure"]).agg(
        mean=("value", "mean"),
        mcse=("value", "sem"),
        replicates=("value", "count"),
        failures=("status", lambda status: (status == "failed").sum()),
    )
    written = pd.read_csv(tmp_path / "scenarios.csv")
    assert list(written) == [*by, "measure", *expected]
    assert 0 < expected.failures.max() < 8
    for found in (written, result.scenarios):
        pd.testing.assert_frame_equal(found.set_index([*by, "measure"]).sort_index(), expected)


def test_a_factor_may_be_named_like_a_column_of_the_scenarios():
    factors = {"mean": {"sets": "train_size", "levels": [150, 45]}}
    found = spdoe.screen(STUDY | {"factors": factors}, replicates=2, **QUICK).scenarios
    assert set(found["mean (factor)"]) == {150, 45}
    assert found["mean"].max() <= 1


def test_fixed_splits_add_no_monte_carlo_error():
    study = table_study(blobs().assign(site=np.arange(120) // 30), measures=["roc_auc"])
    study["data"]["split"] = {"leave_out": "site"}
    assert spdoe.screen(study, replicates=4, **QUICK).scenarios.mcse.isna().all()
    result = spdoe.screen(study, replicates={"mcse": 0.003}, **QUICK)
    noisy = result.results[result.results.run == 2]
    within = noisy.groupby("left_out").roc_auc.var().mean()
    assert result.scenarios.mcse.tolist() == pytest.approx([0, np.sqrt(within / len(noisy))])
    assert len(noisy) % 4 == 0
    assert "not the uncertainty about new data" in str(result)
    with pytest.raises(InputError, match="Set max to 8 or more"):
        spdoe.screen(study, replicates={"mcse": 0.003, "max": 7}, **QUICK)


def test_the_stopping_rule_reaches_its_error_and_keeps_the_coverage():
    rng, aim, found = np.random.default_rng(0), 40**-0.5, []
    for values in rng.standard_normal((1000, 400)):
        made, more = 0, first_replicates(400)
        while more > made:
            made, mean = more, Mean.of(values[:more])
            more = next_replicates([mean], made, aim, 400)
        found.append((made, mean.value, mean.mcse))
    made, means, errors = np.transpose(found)
    assert errors.max() <= aim
    assert means.std() < aim
    assert np.mean(made < 40) < 0.1
    assert made.mean() < 60
    assert np.mean(abs(means) < t.ppf(0.975, made - 1) * errors) > 0.93


def test_replicates_are_added_for_the_remedies_too_and_equal_a_fixed_number():
    study = STUDY | {"remedies": ["filter-labels"]}
    result = spdoe.screen(study, replicates={"mcse": 0.004}, **QUICK)
    made, leading = result.summary["replicates"], result.scenarios.query("measure == 'CR'")
    assert made > 20
    assert set(leading.replicates) == {made}
    assert len(leading) == 4
    assert 0.003 < leading.mcse.max() <= 0.004
    assert result.summary["mcse"]["reached"]
    assert "new data" not in str(result)
    pd.testing.assert_frame_equal(
        result.effects, spdoe.screen(study, replicates=made, **QUICK).effects
    )


def test_the_max_is_reported_and_raising_it_reuses_every_fit(
    save, tmp_path, monkeypatch, unchecked
):
    path, out, added = save(STUDY), tmp_path / "out", []
    words = ["screen", str(path), "--out", str(out), "--no-report", "--jobs", "1", "--replicates"]
    said = CliRunner().invoke(app, [*words, "mcse=0.003,max=25"]).stdout
    assert "0.003 was not reached within the max of 25 replicates" in said
    assert spdoe.load(out).summary["mcse"]["reached"] is False

    add = Store.add
    monkeypatch.setattr(Store, "add", lambda self, *new: added.extend(new) or add(self, *new))
    resumed = spdoe.screen(path, replicates={"mcse": 0.003}, out=out, **QUICK)
    made = resumed.summary["replicates"]
    assert "precision" not in limits(resumed)
    assert len(added) == 2 * (made - 25)
    # Replicates that the store holds beyond the stopping point change nothing.
    spdoe.screen(path, replicates=made + 30, out=out, **QUICK)
    for folder in (out, None):
        again = spdoe.screen(path, replicates={"mcse": 0.003}, out=folder, **QUICK)
        pd.testing.assert_frame_equal(again.scenarios, resumed.scenarios)


@pytest.mark.parametrize("stop", [30, 50])
def test_an_interrupted_study_does_not_claim_its_error(tmp_path, stop):
    def interrupt(done, total):
        if done >= stop:
            raise KeyboardInterrupt

    call = Call(command("screen"), {"study": STUDY}, {"replicates": "mcse=0.001"}, out=tmp_path)
    with pytest.raises(KeyboardInterrupt):
        call.run(interrupt)
    result = spdoe.load(tmp_path)
    assert "unfinished" in limits(result)
    assert result.summary["mcse"]["reached"] is False


def test_each_table_gets_the_replicates_that_it_needs():
    tables = {f"n{n}": {"file": blobs(n), "target": "y"} for n in (90, 900)}
    study = table_study(None, data={"tables": tables}, classifiers=["lda"], measures=["CR"])
    result = spdoe.screen(study, replicates={"mcse": 0.012}, **QUICK)
    found = result.scenarios.groupby("table")
    assert result.summary["command"].endswith("--replicates mcse=0.012,max=1000")
    assert found.replicates.max()["n90"] > found.replicates.max()["n900"] == 20
    assert (found.mcse.max() <= 0.012).all()


def test_a_measure_with_a_target_reaches_the_error_with_its_sign():
    study = table_study(blobs(300, "ab", gap=1), measures=["calibration_intercept"])
    found = spdoe.screen(study, replicates={"mcse": 0.02}, positive="b", **QUICK).scenarios
    assert set(found.measure) == {"calibration_intercept", "calibration_intercept_distance"}
    assert 0.015 < found.query("measure == 'calibration_intercept'").mcse.max() <= 0.02


def test_a_follow_up_with_more_runs_keeps_the_aim(save, tmp_path):
    factors = {"train_size": [150, 45], "label_noise": [0, 0.3], "test_noise": [0, 2]}
    design = {"type": "fractional", "runs": 4}
    study = STUDY | {"factors": factors, "design": design, "replicates": {"mcse": 0.05}}
    spdoe.screen(save(study), out=tmp_path / "out", **QUICK)
    follow_up = from_yaml((tmp_path / "out/next.yaml").read_text())
    assert follow_up["replicates"] == {"mcse": 0.05, "max": 1000}


def test_a_dry_run_gives_the_first_round_and_the_max(save):
    path = save(STUDY | {"replicates": {"mcse": 0.001, "max": 200}})
    said = CliRunner().invoke(app, ["screen", str(path), "--dry-run"]).stdout
    assert "Fits: 40," in said
    assert "200 replicates would take 10 times as many fits" in said


@pytest.mark.parametrize(
    ("replicates", "message"),
    [
        ({"mcse": 0}, "mcse.*greater than 0"),
        ({"max": 50}, "mcse.*required"),
        ({"mcse": 0.01, "most": 50}, "most"),
        ({"mcse": 0.01, "max": 1}, "max.*2"),
        ({"mcse": 0.01, "max": 10**7}, "could make 20,000,000 fits"),
        (True, "should be a number"),
        (0.002, "whole number"),
    ],
)
def test_mistakes_in_the_replicates_are_named(replicates, message):
    with pytest.raises(InputError, match=message):
        spdoe.screen(STUDY | {"replicates": replicates}, **QUICK)
