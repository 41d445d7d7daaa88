import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import spdoe
from spdoe.estimators import LDA
from spdoe.simulate.streams import Streams
from tests.helpers import thesis_sample
from tests.plain_scaling import try_every_n


def effect(result, classifier, term, response="rCR"):
    return result.effects.set_index(["classifier", "response", "term"]).loc[
        classifier, response, term
    ]


def test_the_tables_have_the_promised_columns(small):
    result = spdoe.screen(small, jobs=1)
    factors = ["train_size", "dependence"]
    assert list(result.plan) == ["run", *factors]
    assert list(result.results)[:15] == [
        "run", "replicate", *factors, "classifier", "status", "message",
        "CR", "Ac", "AS", "Brier", "log_loss", "rCR", "rAc", "rAS",
    ]  # fmt: skip
    assert list(result.effects)[:10] == [
        "classifier", "response", "term", "effect", "se", "ci_low", "ci_high",
        "p", "p_adjusted", "aliases",
    ]  # fmt: skip
    assert list(result.effects.term[:4]) == ["Baseline", *factors, "train_size:dependence"]
    assert len(result.results) == 4 * 3 * 3


def test_a_row_of_results_can_be_redone_by_hand(small):
    rows = spdoe.screen(small, jobs=1).results.query("run == 2 and replicate == 3")
    lda, _, bayes = rows.itertuples()
    sample = thesis_sample(150, Streams(1, 3), train_size=45)[0]
    raw = LDA().fit(sample.X_train, sample.y_train).predict_proba(sample.X_test)
    scaled = try_every_n(raw, sample.y_test)[0]
    ac, as_ = (
        1 - np.sqrt(1.5) * np.linalg.norm(np.eye(3)[corner] - scaled, axis=1).mean()
        for corner in (sample.y_test, raw.argmax(axis=1))
    )
    cr = np.mean(raw.argmax(axis=1) == sample.y_test)
    assert_allclose([lda.CR, lda.Ac, lda.AS, lda.rAc], [cr, ac, as_, ac / bayes.Ac])


@pytest.mark.slow
def test_the_numbers_do_not_depend_on_the_number_of_jobs(small):
    small |= {"classifiers": ["lda", "qda", "tree", "nb", "knn", "nn", "svm"], "replicates": 2}
    one, two = spdoe.screen(small, jobs=1), spdoe.screen(small, jobs=2)
    assert set(one.results.status) == {"ok"}
    assert_frame_equal(one.results, two.results, check_exact=True)
    assert_frame_equal(one.effects, two.effects, check_exact=True)


@pytest.mark.slow
def test_a_fit_depends_on_its_settings_and_seed_but_not_on_the_rest_of_the_study(small):
    def worst(study, **options):
        rows = spdoe.screen(study, jobs=1, **options).results
        return (
            rows.query("classifier == 'tree' and train_size == 45").groupby("replicate").Ac.first()
        )

    first = worst(small | {"classifiers": ["tree"]})
    other = small | {"factors": {"train_size": [45, 90]}, "classifiers": ["nb", "tree"]}
    assert first.equals(worst(other))
    assert not first.equals(worst(other, seed=2))


def test_lda_does_not_notice_the_dependence_map(small):
    found = effect(spdoe.screen(small, jobs=1), "lda", "dependence", "rAc")
    assert (found.effect, found.p_adjusted) == (0, 1)


def test_without_a_reference_the_responses_are_the_measures(small):
    result = spdoe.screen(small | {"reference": "none"}, jobs=1)
    assert set(result.effects.response) == {"CR", "Ac", "AS", "Brier"}
    assert "rCR" not in result.results
    assert "bayes" not in set(result.results.classifier)


@pytest.mark.slow
@pytest.mark.usefixtures("unscaled")
def test_eight_runs_credit_kurtosis_and_the_fold_over_takes_it_back(example, tmp_path):
    options = {"out": tmp_path, "report": False, "jobs": 1}
    keys = {"classifiers": ["nb"], "measures": ["rCR"]}
    keys["data"] = {"simulate": "garczarek", "test_size": 600}
    eight = spdoe.screen(example("pb7", **keys), **options)
    assert effect(eight, "nb", "K").ci_low > 0.05
    assert "TO:DP (-1)" in effect(eight, "nb", "K").aliases
    assert eight.summary["alias_warnings"][0] == {
        "term": "K",
        "alias": "TO:DP",
        "classifiers": ["nb"],
    }

    sixteen = spdoe.screen(example("pb7-foldover", **keys), **options)
    k, joint = effect(sixteen, "nb", "K"), effect(sixteen, "nb", "TO:DP")
    assert abs(k.effect) < 0.02
    assert k.effect - joint.effect == pytest.approx(effect(eight, "nb", "K").effect)


@pytest.mark.slow
def test_against_table_6_3(example, shared):
    thesis = pd.read_csv(shared / "reference/thesis/table-6-3.csv", index_col=[0, 1])
    names = ["lda", "qda", "nb", "knn"]
    result = spdoe.screen(example("pb7-thesis", classifiers=names), replicates=20, jobs=1)
    for response, tolerance in (("rCR", 0.04), ("rAc", 0.08)):
        for name in names:
            ours = [effect(result, name, term, response).effect for term in ("TO", "K", "DP")]
            assert_allclose(
                ours,
                thesis.loc[(name, response), ["TO", "K", "DP"]].astype(float).fillna(0),
                atol=tolerance,
            )
