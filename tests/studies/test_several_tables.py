"""One study on several tables, and the nested estimate of picking a winner."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import friedmanchisquare, ttest_1samp
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import Pipeline

import spdoe
from spdoe.analysis.replication import across, friedman
from tests.helpers import OnColumns, blobs, limits, prepared, text_of


def tables(count, **keys):
    return {
        "tables": {
            f"t{n}": {"file": blobs(90, gap=1 + n / 2, seed=n, **keys)} for n in range(count)
        },
        "target": "y",
    }


@given(st.integers(0, 999), st.integers(2, 12), st.integers(3, 7))
def test_friedmans_test_is_scipys_with_ties(seed, rows, columns):
    scores = np.random.default_rng(seed).integers(4, size=(rows, columns)) + 0.0
    scores[0, :2] = 0, 1
    found, wanted = friedman(scores), friedmanchisquare(*scores.T)
    assert (found.statistic, found.p_chi_squared) == pytest.approx(tuple(wanted))


def test_the_critical_difference_is_demsars():
    """Demšar (2006, section 3.2.2) has 1.25 for four classifiers on 14 tables."""
    test = friedman(np.tile([4.0, 3, 2, 1], (14, 1)))
    assert test.critical_difference == pytest.approx(1.25, abs=0.005)
    assert test.cliques() == [(0, 1), (1, 2), (2, 3)]


def test_the_mean_across_tables_is_a_t_test_unless_they_agree_too_well():
    values = [0.1, 0.3, 0.25, 0.05]
    assert across(values, [0.01] * 4).p == pytest.approx(ttest_1samp(values, 0).pvalue)
    assert across([0.1, 0.1], [0.05, 0.05]).se == pytest.approx(0.05 / np.sqrt(2))


@pytest.mark.slow
def test_a_screening_gives_each_table_as_alone_and_their_mean(tmp_path):
    study = {
        "factors": {"test_offset": [0, 2]},
        "classifiers": ["lda"],
        "replicates": 3,
        "remedies": "align",
    }
    study["require"] = {"measure": "CR", "at_least": 0.6}
    result = spdoe.screen(study | {"data": tables(4)}, jobs=1, out=tmp_path, report=False)
    alone = spdoe.screen(
        study | {"data": {"file": blobs(90, gap=2, seed=2), "target": "y"}}, jobs=1
    )
    assert result.by_table["t2"].effects.equals(alone.effects)
    each = result.effects.query("response == 'CR' and term == 'test_offset'")
    assert each.table.tolist() == ["t0", "t1", "t2", "t3"]
    row = result.across.query("response == 'CR' and term == 'test_offset' and remedy == ''").iloc[0]
    assert (row["mean"], row.tables) == (pytest.approx(each.effect.mean()), 4)
    assert row.se >= each.effect.sem() - 1e-12
    assert len(result.requirements) == 4
    assert not result.passed
    assert "few-tables" in limits(result)
    assert len(pd.read_csv(tmp_path / "remedies.csv")) == 4 * 4
    assert spdoe.load(tmp_path).across.equals(result.across)
    assert spdoe.load(tmp_path / "by-table" / "t2").effects.equals(alone.effects)


@pytest.mark.slow
def test_a_comparison_ranks_across_tables(tmp_path):
    blind = OnColumns(LinearDiscriminantAnalysis(), 1)
    study = {
        "data": tables(8, columns=4),
        "classifiers": {"blind": blind, "lda": "lda", "nb": "nb"},
    }
    result = spdoe.compare(study, folds=2, repeats=1, jobs=1, out=tmp_path, pdf=False)
    scores = result.measures.query("scaling == 'none'").pivot(
        index="table", columns="classifier", values="CR"
    )
    assert result.summary["friedman"]["p_chi_squared"] == pytest.approx(
        friedmanchisquare(*scores.round(12).T.values).pvalue
    )
    assert result.ranks.set_index("classifier").worse_than_best.to_dict() == {
        "blind": True,
        "lda": False,
        "nb": False,
    }
    assert len(result.summary["nested"]["chosen_on_each_table"]) == 8
    assert "ranks better than blind" in text_of(tmp_path)


@pytest.mark.slow
def test_tuning_and_the_dry_run_take_several_tables(cli, save, tmp_path):
    data = {"tables": ["iris", "wine"]}
    result = spdoe.tune({"data": data}, evaluations=9, jobs=1, out=tmp_path / "out", pdf=False)
    assert set(result.evaluations.table) == {"iris", "wine"}
    assert "Tuning changes the error by" in text_of(tmp_path / "out")
    study = save({"data": data, "factors": {"label_noise": [0, 0.2]}, "classifiers": ["lda"]})
    assert "The table wine:" in cli("screen", study, "--dry-run").stdout


def accuracy(model, X, y):
    return np.mean(model.classes_[model.predict_proba(X).argmax(axis=1)] == y)


def test_the_nested_estimate_is_scikit_learns_nested_cross_validation():
    table = blobs(60, "ab", 12, gap=0)
    models = {f"from {j}": OnColumns(LinearDiscriminantAnalysis(), j) for j in (0, 3, 6, 9)}
    study = {
        "data": {"file": table, "target": "y"},
        "classifiers": models,
        "folds": 4,
        "repeats": 1,
        "nested": True,
    }
    found = spdoe.compare(study, jobs=1).summary["nested"]
    jobs = prepared("compare", study).work.stages[16]
    splits = next(iter(jobs.values())).work.args[0].source.splitting.splitter.splits
    X, y, scores = table.drop(columns="y").to_numpy(), table.y.to_numpy(), []
    for (train, test), *inner in (splits[at : at + 4] for at in range(0, 16, 4)):
        assert not np.isin(np.concatenate([np.r_[a, b] for a, b in inner]), test).any()
        folds = [tuple(np.searchsorted(train, side) for side in fold) for fold in inner]
        search = GridSearchCV(
            Pipeline([("m", models["from 0"])]),
            {"m": list(models.values())},
            cv=folds,
            scoring=accuracy,
        )
        scores += [*cross_val_score(search, X, y, cv=[(train, test)], scoring=accuracy)]
    assert found["value"]["value"] == pytest.approx(np.mean(scores))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("    b: {dataset: wyne}", r"study.yaml:6: data\.tables\.b\.dataset: unknown dataset"),
        ("    b: {simulate: gaussian}", "would judge a by CR and b by rCR"),
        ("    b: {dataset: iris}", "is the same as a"),
        ("", "needs from 2 to 200 tables"),
        (
            "    b: wine\nmeasures: [recall_setosa]",
            "measures.recall_setosa: for the table b: unknown class",
        ),
    ],
)
def test_a_mistake_in_any_table_stops_all_work(save, tmp_path, text, message):
    start = "factors: {label_noise: [0, 0.2]}\nclassifiers: [lda]\ndata:\n  tables:\n    a: iris\n"
    with pytest.raises(spdoe.InputError, match=message):
        spdoe.screen(save(start + text), out=tmp_path / "out")
    assert not (tmp_path / "out" / "by-table").exists()


@pytest.mark.slow
def test_a_tables_name_cannot_leave_the_folder(tmp_path):
    data = {"tables": {"../up": "iris", "Iris": "wine", "iris": "breast_cancer"}}
    spdoe.compare(
        {"data": data},
        classifiers="lda",
        folds=2,
        repeats=1,
        jobs=1,
        out=tmp_path / "out",
        report=False,
    )
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    assert len({path.name.casefold() for path in (tmp_path / "out" / "by-table").iterdir()}) == 3


@pytest.mark.parametrize("tables", [4, 5, 8])
def test_friedmans_p_for_two_classifiers_is_the_sign_tests(tables):
    assert friedman(np.tile([1.0, 0], (tables, 1))).p == pytest.approx(2 / 2**tables, abs=0.005)


def test_the_inner_folds_keep_together_what_is_left_out_and_cover_every_split():
    table = blobs(120, "ab").assign(site=np.arange(120) // 10)
    data = {"file": table, "target": "y", "split": {"leave_out": "site"}}
    jobs = prepared("compare", {"data": data, "classifiers": "lda,nb", "nested": True}).work.stages[
        48
    ]
    for train, test in next(iter(jobs.values())).work.args[0].source.splitting.splitter.splits:
        assert not set(table.site[train]) & set(table.site[test])
