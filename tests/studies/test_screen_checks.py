"""What keeps a screening from reporting an alias, an average or an impossible value as a fact."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression

import spdoe
from spdoe.analysis.effects import fit_response
from spdoe.analysis.inference import CHANGE, Estimate
from spdoe.analysis.replication import Replication
from spdoe.commands.screen.analysis import Screening, contests
from spdoe.commands.screen.report.findings import best_line
from spdoe.inputs.document import from_yaml
from tests.helpers import blobs, limits, prepared, table_study, text_of

OUTAGES = [f"outage {i}" for i in range(4)]


def saturating(seed=0, **changes):
    """Any outage destroys the signal, and the model all but ignores the column junk."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(600, 2)), columns=["signal", "junk"])
    y = (2 * X.signal + rng.logistic(size=len(X)) > 0).astype(int)
    model = LogisticRegression().fit(X, y)
    model.coef_[0, 1] = 1e-6
    stuck = {"fault": "stuck", "columns": ["signal"], "levels": [0, 1]}
    factors = {name: stuck | {"value": i + 1} for i, name in enumerate(OUTAGES)}
    return {
        "data": {"file": X.assign(y=y), "target": "y"},
        "classifiers": {"m": {"fitted": model}},
        "factors": factors | {"junk": stuck | {"columns": ["junk"]}},
        "measures": ["CR"],
        "replicates": 2,
    } | changes


@pytest.mark.slow
def test_runs_that_share_a_fit_get_the_full_factorial():
    result = spdoe.screen(saturating(matters_if=0.1), jobs=1)
    effects = result.effects.set_index("term")
    assert len(result.plan) == 32
    assert "All runs share one fit" in str(result)
    assert effects.effect["junk"] == pytest.approx(0, abs=1e-3)
    # An outage harms only in the one of eight combinations in which the others are absent.
    assert effects.effect[OUTAGES].tolist() == pytest.approx(effects.alone[OUTAGES] / 8, abs=1e-3)
    assert set(effects.verdict[OUTAGES]) == {"hurts alone"}
    assert "No factor has an effect" not in str(result)
    clean = result.results.query("run == 1").CR.mean()
    assert effects.effect["Baseline"] == pytest.approx(clean)


def test_runs_that_each_need_a_fit_get_a_fraction():
    study = saturating(classifiers=["lda"])
    study["factors"]["junk"] = {"sets": "label_noise", "levels": [0, 0.1]}
    assert len(prepared("screen", study).study.core.runs) == 16


@pytest.mark.slow
def test_an_alias_that_the_single_runs_contradict_is_no_finding(tmp_path):
    study = saturating(design={"max_runs": 16}, matters_if=0.01)
    result = spdoe.screen(study, jobs=1, out=tmp_path, pdf=False)
    effects = result.effects.set_index("term")
    junk = effects.loc["junk"]
    assert abs(junk.effect) > 0.03
    assert junk.ci_low <= 0 <= junk.ci_high
    assert junk.verdict == "unconfirmed"
    assert effects.index[effects.significant].tolist() == OUTAGES
    assert "junk" not in result.summary["findings"][0]["text"]
    assert "do not confirm junk" in limits(result)["unconfirmed"]
    assert "unconfirmed" in text_of(tmp_path)


@pytest.mark.slow
def test_the_follow_up_of_an_unconfirmed_effect_is_the_full_factorial(tmp_path):
    study = saturating(design={"max_runs": 16}, classifiers=["lda"])
    study["data"]["file"].to_csv(path := tmp_path / "rows.csv", index=False)
    study["data"]["file"], study["replicates"] = str(path), 5
    spdoe.screen(study, jobs=1, out=tmp_path / "out", report=False)
    assert from_yaml((tmp_path / "out/next.yaml").read_text())["design"] == {"type": "full"}
    followed = spdoe.screen(tmp_path / "out/next.yaml", jobs=1)
    assert not followed.effects.set_index("term").significant["junk"]
    assert "unconfirmed" not in limits(followed)


@pytest.mark.slow
@pytest.mark.usefixtures("unscaled")
def test_an_alias_is_no_finding_across_tables_either():
    study = saturating(design={"max_runs": 16})
    tables = {"tables": {f"t{seed}": saturating(seed)["data"] for seed in range(4)}}
    across = spdoe.screen(study | {"data": tables}, jobs=1).across.set_index("term")
    assert across.index[across.p_adjusted < 0.05].tolist() == OUTAGES


def analysed(shapes, noise=0.0, seed=0, **changes):
    """Return a screening of five factors whose results are these functions of the coded runs."""
    names = ["label_noise", "missing", "test_offset", "test_noise", "correlation"]
    keys = {"data": {"simulate": "garczarek"}, "classifiers": list(shapes), "reference": "none"}
    keys |= {"factors": dict.fromkeys(names, (0, 0.2)), "measures": ["CR"]}
    study, rng = prepared("screen", keys | changes).study, np.random.default_rng(seed)
    high = study.plan.coded() > 0
    values = {
        (label, "CR"): shape(high)[:, None] + rng.normal(0, noise, (len(high), 10))
        for label, shape in shapes.items()
    }
    return Screening(study, pd.DataFrame(), values, {}, frozenset(), {}, [])


@pytest.mark.parametrize("harmful", [3, 4])
def test_only_the_harmful_factors_are_significant_when_harms_saturate(harmful):
    result = analysed({"lda": lambda x: 0.9 - 0.2 * x[:, :harmful].any(axis=1)}, 0.01)
    terms = [effect.term for effect in result.models["lda", "CR"].significant]
    assert all(max(term) < harmful for term in terms)
    assert all((i,) in terms for i in range(harmful))


def test_faults_that_harm_only_together_are_found_although_each_is_harmless_alone():
    result = analysed({"lda": lambda x: 0.9 - 0.2 * (x[:, 0] & x[:, 1])}, 0.005)
    assert {e.term for e in result.models["lda", "CR"].significant} == {(0,), (1,), (0, 1)}


def test_the_best_under_a_fault_is_the_best_under_it_alone():
    # lda is ahead until two faults meet, which they do in most runs.
    shapes = {"lda": lambda x: 0.9 - 0.3 * (x.sum(axis=1) > 1), "nb": lambda x: 0.8 + 0 * x[:, 0]}
    result = analysed(shapes, 0.01)
    assert best_line(result.study, contests(result)) == (
        "lda is clearly the best classifier under every factor, when no other fault is present."
    )
    result = analysed(shapes, 0.01, design={"singles": False})
    assert best_line(result.study, contests(result)) == (
        "nb is clearly the best classifier under every factor, averaged over the others."
    )


def test_the_baseline_has_one_interval_and_no_interval_leaves_the_bounds():
    X, y = make_blobs(180, 5, centers=3, cluster_std=3.5, random_state=3)
    table = pd.DataFrame(X).add_prefix("x").assign(y=y)
    factors = {"label_noise": [0, 0.6], "missing": [0, 0.5], "test_noise": [0, 3]}
    result = spdoe.screen(table_study(table, classifiers=["nb"], factors=factors), jobs=1)
    effects = result.effects.query("response == 'CR'").set_index("term")
    baseline, clean = effects.loc["Baseline"], result.summary["clean"]["nb"]["CR"]
    assert [baseline.effect, baseline.ci_low, baseline.ci_high] == list(clean.values())
    assert baseline.ci_high == 1
    assert effects.filter(regex="_(low|high)$").abs().max(axis=None) <= 1
    far = result.predict({"label_noise": 0, "missing": 0, "test_noise": 30})
    assert far.query("response == 'CR'")[["predicted", "ci_low"]].to_numpy().tolist() == [[0, 0]]


def test_the_limits_of_a_change_follow_from_those_of_the_measure():
    wide = Estimate(0.5, 10, 1)
    assert (wide.within((0, 1), CHANGE).low, wide.within((0, 1), CHANGE).high) == (-1, 1)
    assert wide.within((0, np.inf), CHANGE).low == wide.low
    assert wide.within((0, np.inf)).times(-2).high == 0
    assert wide.within((0, 0.4)) == wide


def test_a_ratio_to_the_reference_may_exceed_1():
    study = {"data": {"simulate": "garczarek", "test_size": 60}, "classifiers": ["lda"]}
    result = spdoe.screen(study | {"factors": {"train_size": [900, 90]}, "replicates": 2}, jobs=1)
    baselines = result.effects.query("term == 'Baseline'").set_index("response")
    assert baselines.ci_high["rAS"] == result.summary["clean"]["lda"]["rAS"]["high"] > 1


@pytest.mark.parametrize("splits", [2, 3, 4, 5])
def test_few_directions_of_a_drift_still_cover_its_mean_harm(splits):
    """A drift of four equally useful columns cancels in 3 of 8 directions."""
    rng, harms, shares = np.random.default_rng(0), [0, -0.2, -0.33], [3 / 8, 4 / 8, 1 / 8]
    replication = Replication(1 / (splits - 1), skewed=True, persistence=0.06, size=0.85)
    covered = []
    for _ in range(300):
        change = rng.choice(harms, splits, p=shares) + rng.normal(0, 0.01, splits)
        values = 0.85 + np.array([0 * change, change])
        model = fit_response(np.array([[-1.0], [1]]), [(0,)], values, replication=replication)
        covered.append(model.effects[0,].low <= np.dot(harms, shares) <= model.effects[0,].high)
    assert np.mean(covered) >= 0.92


def test_leaving_out_few_sites_draws_a_drift_ten_times_or_more():
    table = blobs(90).assign(site=np.arange(90) // 30)
    study = {"data": {"file": table, "target": "y", "split": {"leave_out": "site"}}}
    study |= {"classifiers": ["lda"]}
    assert prepared("screen", study | {"factors": {"test_offset": [0, 1]}}).study.replicates == 12
    assert prepared("screen", study | {"factors": {"label_noise": [0, 0.1]}}).study.replicates == 3
