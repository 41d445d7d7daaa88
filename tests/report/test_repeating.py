"""A report's command repeats its study, and its sentences hold in the less usual cases."""

import shlex

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier

import spdoe
from tests.helpers import blobs, limits, table_study


def test_an_option_that_no_flag_can_spell_gives_the_study_to_save(save, tmp_path):
    blobs().to_csv(tmp_path / "rows.csv", index=False)
    path = save(table_study(None, data={"file": "rows.csv", "target": "y", "drop": ["x1"]}))
    assert spdoe.screen(path, drop=[], jobs=1).summary["command"].split()[2] == "study.yaml"


def test_a_study_of_several_tables_is_given_whole_with_its_options(save):
    path = save({"data": {"tables": ["iris", "wine"]}})
    result = spdoe.compare(path, classifiers="lda,nb", folds=2, nested=False, jobs=1)
    text = result._report().sections[-1].blocks[-1].text
    assert all(words in text for words in ("iris", "wine", "lda,nb", "folds: 2"))


def test_no_fault_is_worst_alone_if_another_is_on_at_its_first_level():
    factors = {"test_noise": [2, 0], "label_noise": [0, 0.3]}
    result = spdoe.screen(table_study(blobs(), factors=factors, replicates=3), jobs=1)
    assert result.summary["findings"][0]["worst_alone"] is None


def test_a_region_in_which_the_fits_fail_is_not_as_good_as_the_best():
    def build(k=1.0):
        if k > 5:
            raise ValueError("too large")
        return DummyClassifier()

    study = {"data": {"file": blobs(), "target": "y"}, "classifier": {"factory": build}}
    result = spdoe.tune(study, parameters={"k": [1.0, 8.0]}, evaluations=8, folds=2, jobs=1)
    assert "failed" in limits(result)
    assert result.summary["surface"]["share_within_noise"] == pytest.approx(4 / 7, abs=0.15)
    assert "every point is within noise" not in repr(result)


def test_the_nested_interval_is_the_winners_own_if_it_always_wins():
    models = {"lda": "lda", "guess": DummyClassifier()}
    result = spdoe.compare("iris", classifiers=models, nested=True, folds=5, repeats=1, jobs=1)
    own, nested = result.measures.iloc[0], result.summary["nested"]["value"]
    assert np.allclose([nested["low"], nested["high"]], [own.CR_low, own.CR_high], atol=0.01)


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("compare", {"classifiers": ["lda", "nb"], "folds": 3, "repeats": 1, "seed": 4}),
        ("compare", {"classifiers": {"a": "lda", "b": "nb"}, "folds": 3, "repeats": 1}),
        ("stress", {"faults": ["noise", "shift"], "columns": ["x1"]}),
        ("stress", {"faults": {"noise": 0.7}, "columns": ["x1"], "seed": 4}),
    ],
)
def test_the_command_of_a_file_with_options_gives_the_same_study(
    command, options, save, cli, tmp_path
):
    blobs().to_csv(tmp_path / "rows.csv", index=False)
    path = save({"data": {"file": "rows.csv", "target": "y"}, "classifiers": ["lda"]}, "mine.yaml")
    first = getattr(spdoe, command)(path, jobs=1, **options)
    words = shlex.split(first.summary["command"])
    text = first._summary.result.study.text
    (tmp_path / "study.yaml").write_text(text, encoding="utf-8")
    has_mapping = any(isinstance(value, dict) for value in options.values())
    assert words[2] == ("study.yaml" if has_mapping else str(path))
    again = cli(*words[1:], "--jobs", 1, "--out", "again", "--no-pdf")
    assert again.exit_code == 0, again.output
    assert spdoe.load(tmp_path / "again")._summary.result.study.text == text
