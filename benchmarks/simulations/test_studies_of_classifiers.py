"""The rates of errors of the commands that judge classifiers, over many simulated tables."""

import numpy as np
import pandas as pd
import pytest

import spdoe
from benchmarks.dependence import findings, independent
from spdoe.estimators import LDA
from tests.helpers import (
    OnColumns,
    Subsampled,
    blobs,
    cycles,
    limits,
    predictions,
    table_study,
    twin_blocks,
)
from tests.studies.test_compare import compare
from tests.studies.test_dependence import two_ill
from tests.studies.test_dynamic import of_table, run
from tests.studies.test_score import score
from tests.studies.test_screen_checks import analysed
from tests.studies.test_tune import tune

pytestmark = pytest.mark.filterwarnings("ignore::spdoe.SpdoeWarning")


def test_a_factor_that_does_nothing_is_rarely_significant():
    changes = {"classifiers": {"c": Subsampled(spdoe.estimators.LDA())}, "replicates": 6}
    changes |= {"factors": {"c.draw": [1, 2]}, "measures": ["CR"]}
    studies = (table_study(blobs(90, gap=1, seed=seed), seed=seed, **changes) for seed in range(60))
    found = pd.DataFrame([spdoe.screen(study, jobs=1).effects.iloc[1] for study in studies])
    assert (found.effect != 0).mean() > 0.8
    assert found.significant.mean() <= 0.05


@pytest.mark.parametrize("harmful", [3, 4])
def test_harmless_factors_are_seldom_significant_when_harms_saturate(harmful):
    false = found = 0
    for seed in range(60):
        result = analysed({"lda": lambda x: 0.9 - 0.2 * x[:, :harmful].any(axis=1)}, 0.01, seed)
        terms = [effect.term for effect in result.models["lda", "CR"].significant]
        false += any(max(term) >= harmful for term in terms)
        found += all((i,) in terms for i in range(harmful))
    assert false <= 6
    assert found >= 55


def test_the_rules_leave_independent_rows_alone():
    rng = np.random.default_rng(5)
    tables = (table for table in (independent(rng) for _ in range(40)) if table.y.nunique() > 1)
    assert [found for table in tables if (found := findings(table, "y"))] == []


def test_a_class_in_two_groups_gets_intervals_that_hold():
    scored = [spdoe.score(two_ill(seed), "y", jobs=1) for seed in range(30)]
    ends = pd.concat(result.measures for result in scored)
    assert ((ends.roc_auc_low <= 0.759) & (ends.roc_auc_high >= 0.759)).sum() >= 26
    assert "mostly in 2 groups" in repr(scored[0])
    keys = {"faults": "stuck", "jobs": 1, "classes": [0, 1], "columns": "p_1"}
    keys["require"] = [{"measure": "roc_auc", "at_least": 0.759}]
    passed = [spdoe.stress(lambda t: t.p_1, two_ill(n), "y", **keys).passed for n in range(30)]
    assert sum(passed) <= 2


def test_equally_good_classifiers_are_seldom_called_different():
    pair = {"a": OnColumns(LDA(), 0), "b": OnColumns(LDA(), 3)}
    found = [compare(twin_blocks(80, 0.7, seed), pair, folds=3).pairs for seed in range(15)]
    assert pd.concat(found).significant.mean() < 0.1


def test_the_interval_of_scaled_as_includes_the_scalings_own_noise():
    found = [score(predictions(200, "ab", 1, seed)).measures.iloc[1] for seed in range(25)]
    errors = [(row.AS_high - row.AS) / 2.262 for row in found]
    assert 0.7 < np.mean(errors) / np.std([row.AS for row in found]) < 1.5


def test_cross_fitting_gains_nothing_on_noise():
    noise = [score(predictions(40, "ab", 0, seed)) for seed in range(8)]
    brier = pd.concat(r.measures for r in noise).groupby("scaling").Brier.mean()
    assert brier["beta-crossfit"] > brier["beta"]
    assert min(brier["beta-crossfit"], brier["dirichlet-crossfit"]) > 0.5
    assert sum("guessing" in limits(result) for result in noise) >= 7


def test_exact_probabilities_have_a_calibration_error_whose_interval_reaches_zero():
    def low(seed, power):
        rng = np.random.default_rng(seed)
        p = rng.beta(1, 6, 500)
        table = pd.DataFrame({"y": (rng.random(500) < p) * 1, "p_1": p**power})
        measures = spdoe.score(table, "y", measures="calibration_error", jobs=1).measures
        return measures.calibration_error_low[0]

    assert sum(low(seed, 1) == 0 for seed in range(10)) >= 9
    assert low(0, 0.5) > 0.1


def test_on_noise_no_parameter_is_said_to_matter():
    for seed in range(6):
        table = blobs(160, "ab", 5, gap=0, seed=seed)
        result = tune({"data": {"file": table, "target": "y"}, "evaluations": 15})
        assert "guessing" in limits(result)
        assert "Over this box" not in repr(result)


def test_few_rare_test_rows_give_no_false_certainty():
    """Three positive rows of pure noise often tie in a tree, which makes DeLong's variance tiny."""
    study = {"classifier": "sklearn.tree.DecisionTreeClassifier", "evaluations": 3}
    study["parameters"] = {"min_samples_leaf": [1, 40]}
    misses = 0
    for seed in range(15):
        table = blobs(400, "ab", gap=0, seed=seed).assign(y=np.arange(400) < 12)
        result = tune(study | {"data": {"file": table, "target": "y"}})
        auc = result.summary["held_out"]["measures"]["roc_auc"]
        misses += (
            auc["change"]["significant"] or not auc["tuned"]["low"] < 0.5 < auc["tuned"]["high"]
        )
    assert misses <= 1
    assert "only 3 test rows" in limits(result)["few-rare-rows"]


def test_the_hidden_markov_warning_follows_the_memory():
    def warned(memory, seed):
        study = cycles(memory=memory, cycles=10, seed=seed)
        return "hidden-markov" in limits(
            run(study, classifiers=["crake"], validation="learn-validate-test")
        )

    assert sum(warned(0, seed) for seed in range(40)) <= 4
    assert all(warned(0.7, seed) for seed in range(5))


def test_the_past_gets_no_credit_where_states_are_independent():
    verdicts = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        y = rng.random(300) < 0.15
        frame = pd.DataFrame({"state": y, "x": rng.normal(y), "time": range(300)})
        verdicts.append(run(of_table(frame), cycle=None).summary["past"]["lda"]["verdict"])
    assert "helped" not in verdicts
