import shutil

import numpy as np
import pytest

import spdoe
from spdoe.analysis.effects import fit_response, replicates_to_settle, verdict
from spdoe.analysis.replication import Replication
from tests.helpers import blobs, limits, table_study

LOW_HIGH = np.array([[-1.0], [1.0]])


def one_effect(gaps, overlap=0.0):
    values = np.vstack([np.zeros(len(gaps)), gaps])
    model = fit_response(LOW_HIGH, [(0,)], values, replication=Replication(overlap))
    return model, model.effects[0,]


@pytest.mark.parametrize(
    ("mean", "spread", "loss", "expected"),
    [
        (-0.05, 0.01, False, "hurts"),
        (0.05, 0.01, False, "helps"),
        (0.05, 0.01, True, "hurts"),
        (-0.005, 0.001, False, "negligible"),
        (-0.011, 0.005, False, "inconclusive"),
        (0, 0.1, False, "inconclusive"),
    ],
)
def test_verdicts(mean, spread, loss, expected):
    _, effect = one_effect(mean + spread * np.tile([-1, 1], 5))
    assert verdict(effect, 0.01, loss=loss) == expected


def test_the_replicates_named_settle_an_effect_about_four_times_in_five():
    gaps = -0.02 + 0.03 * np.tile([-1, 1], 5)
    needed = replicates_to_settle(*one_effect(gaps), 0.01)
    more = np.random.default_rng(0).normal(-0.02, gaps.std(ddof=1), (300, needed - 10))
    found = [verdict(one_effect(np.r_[gaps, new])[1], 0.01, loss=False) for new in more]
    assert 0.72 < found.count("hurts") / 300 < 0.9
    assert replicates_to_settle(*one_effect(gaps, overlap=1 / 3), 0.01) is None


def test_the_best_classifier_is_named_only_when_it_beats_every_other():
    classifiers = {"lda": "lda", "guess": "sklearn.dummy.DummyClassifier"}
    study = table_study(blobs(), classifiers=classifiers, replicates=5)
    assert {c["winner"] for c in spdoe.screen(study, jobs=1).summary["best"]} == {"lda"}
    classifiers["twin"] = "lda"
    result = spdoe.screen(study, jobs=1)
    assert {(c["winner"], *c["tied"]) for c in result.summary["best"]} == {(None, "twin")}
    assert "No classifier is clearly the best under any factor" in repr(result)


@pytest.mark.slow
@pytest.mark.usefixtures("unscaled")
def test_next_yaml_folds_the_plan_over_and_reuses_every_fit(cli, save, example, tmp_path):
    study = example("pb7", classifiers=["qda", "nb"], replicates=8, measures=["rCR"])
    study["data"]["test_size"] = 600
    first = cli("screen", save(study), "--no-report", "--jobs", 1)
    assert (
        "8 more runs: spdoe screen reports/study/next.yaml --out reports/study-next" in first.stdout
    )
    second = cli("screen", "reports/study/next.yaml", "--no-report", "--jobs", 1)
    assert "needs 384 fits, 192 of them already in the store" in second.stderr
    found = spdoe.load("reports/next").effects.query("classifier == 'nb' and response == 'rCR'")
    assert set(found.query("significant").term) == {"TO", "DP", "TO:DP"}

    # In 16 runs TO:DP still stands for two other interactions, and a few added runs split them.
    third = cli("screen", "reports/next/next.yaml", "--no-report", "--jobs", 1)
    assert "384 of them already" in third.stderr
    result = spdoe.load("reports/next")
    found = result.effects.query("classifier == 'nb' and response == 'rCR'").set_index("term")
    assert 16 < len(result.plan) <= 24
    assert found.significant[["TO:DP", "S:DO", "DV:DD"]].tolist() == [True, False, False]
    assert "followed.yaml" in result.summary["command"]


def test_next_yaml_adds_replicates_and_finds_the_table_after_a_move(cli, save, tmp_path):
    (tmp_path / "a").mkdir()
    blobs(1500, gap=1).to_csv(tmp_path / "a" / "t.csv", index=False)
    study = table_study("t.csv", factors={"test_noise": [0, 2]}, matters_if=0.01)
    first = spdoe.screen(save(study, "a/s.yaml"), out="a/out", report=False, jobs=1)
    needed = first.effects.replicates_needed[1]
    assert f"{needed} replicates should be enough to decide it" in limits(first)["open"]

    shutil.move("a", "b")
    cli("report", "b/out", "--out", "copy", "--no-report")
    outcome = cli("screen", "copy/next.yaml", "--no-report", "--jobs", 1)
    assert f"needs {2 * needed} fits, 4 of them already" in outcome.stderr


@pytest.mark.slow
def test_nothing_open_means_no_follow_up(small, tmp_path):
    spdoe.screen(small | {"classifiers": ["nb"]}, out=tmp_path, replicates=10, report=False, jobs=1)
    assert not (tmp_path / "next.yaml").exists()


def test_no_more_splits_are_proposed_where_they_could_only_win_by_luck():
    model, effect = one_effect(-0.0235 + 0.01 * np.tile([-1, 1], 10), overlap=1 / 3)
    assert verdict(effect, 0.0103, loss=False) == "inconclusive"
    assert replicates_to_settle(model, effect, 0.0103) is None
