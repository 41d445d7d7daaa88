"""Splits by time, by leaving values out and by scikit-learn's splitters, and their intervals."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import t
from sklearn import model_selection as selection
from sklearn.base import clone
from sklearn.metrics import recall_score, roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

import spdoe
from spdoe.analysis.replication import Persistence, Replication
from tests.helpers import blobs, customer_pipeline, customers, limits, prepared, table_study

pytestmark = pytest.mark.filterwarnings("ignore::spdoe.SpdoeWarning")

TABLE = customers(1200)
X, Y = TABLE.drop(columns="y"), TABLE.y == "churn"


def split_study(split, table=TABLE, **changes):
    study = {"data": {"file": table, "target": "y", "split": split}, "measures": ["roc_auc"]}
    return study | {"classifiers": {"own": customer_pipeline()}} | changes


def screened(split, table=TABLE, **changes):
    return spdoe.screen(
        split_study(split, table, **{"factors": {"test_noise": [0, 1]}} | changes), jobs=1
    )


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d %b %Y"])
def test_a_time_split_is_a_plain_scripts_in_any_order_and_spelling(spelling):
    past = (TABLE.day < "2024-06-29").to_numpy()
    p = customer_pipeline().fit(X[past], Y[past]).predict_proba(X[~past])[:, 1]
    shuffled = TABLE.assign(day=TABLE.day.dt.strftime(spelling)).sample(frac=1, random_state=0)
    result = screened(
        {"time": "Day"}, shuffled, measures=["roc_auc", "recall"], threshold=0.2, replicates=2
    )
    clean = result.results.iloc[0]
    assert_allclose(
        [clean.roc_auc, clean.recall],
        [roc_auc_score(Y[~past], p), recall_score(Y[~past], p >= 0.2)],
    )
    assert clean.train_rows == 900


def test_days_that_differ_widen_the_interval_of_a_time_split():
    table = blobs(4000, "ab", 1).assign(day=np.arange(4000) // 50)
    hard = np.random.default_rng(0).random(80)[table.day] < 0.5
    table = table.assign(x1=table.x1.mask(hard, table.x1[::-1].to_numpy()))
    keys = {"classifiers": ["lda"], "measures": ["CR"]}
    in_time = screened({"time": "day"}, table, **keys).summary["clean"]["lda"]["CR"]
    binomial = 1.96 * np.sqrt(0.25 / 1000)
    assert in_time["high"] - in_time["value"] > 2 * binomial
    compared = spdoe.compare(split_study({"time": "day"}, table, **keys), jobs=1).measures.iloc[0]
    assert compared.CR_high - compared.CR > 2 * binomial


@pytest.mark.slow
def test_each_value_is_left_out_once_and_more_rounds_do_not_add_degrees_of_freedom():
    splits = selection.LeaveOneGroupOut().split(X, Y, TABLE.region)
    expected = selection.cross_val_score(customer_pipeline(), X, Y, cv=splits, scoring="roc_auc")
    once, rounded = (
        screened({"leave_out": "region"}),
        screened({"leave_out": "region"}, replicates=7),
    )
    clean = once.results.query("run == 1")
    assert clean.left_out.tolist() == ["east", "north", "south", "west"]
    assert_allclose(clean.roc_auc, expected)
    assert (rounded.summary["replicates"], *rounded.effects.df) == (8, 3, 3)
    assert "only 4 different splits" in limits(once)["few-splits"]
    compared = spdoe.compare(split_study({"leave_out": "region"}), jobs=1)
    assert compared.measures.roc_auc[0] == pytest.approx(expected.mean())


@pytest.mark.slow
@pytest.mark.parametrize(
    "splitter",
    [
        selection.StratifiedKFold(4, shuffle=True, random_state=0),
        selection.ShuffleSplit(3, test_size=0.3, random_state=0),
        selection.TimeSeriesSplit(4),
        selection.PredefinedSplit(np.arange(1200) % 3 // 2 - 1),
    ],
    ids=lambda splitter: type(splitter).__name__,
)
@pytest.mark.usefixtures("unscaled")
def test_any_splitter_gives_the_scores_of_cross_val_score(splitter):
    expected = selection.cross_val_score(
        customer_pipeline(), X, TABLE.y, cv=splitter, scoring="roc_auc"
    )
    result = screened(splitter, replicates=max(len(expected), 2))
    assert_allclose(result.results.query("run == 1").roc_auc[: len(expected)], expected)
    assert result.effects.ci_low[1] < result.effects.effect[1] < 0
    compared = spdoe.compare(split_study(splitter), jobs=1).measures.iloc[0]
    assert compared.roc_auc_low < compared.roc_auc == pytest.approx(expected.mean())


@pytest.mark.parametrize("split", [{"time": "day"}, {"leave_out": "region"}, selection.KFold(4)])
def test_a_search_keeps_to_the_split_and_never_sees_its_final_rows(split):
    study = {
        "data": split_study(split)["data"],
        "classifier": "lda",
        "parameters": {"shrinkage": [0.0, 1.0]},
    }
    rows = prepared("tune", study).rows
    final = rows.final.positions(1)[1]
    for train, test in map(rows.in_folds.positions, range(1, rows.folds + 1)):
        assert not np.isin(np.r_[train, test], final).any()
        if split == {"time": "day"}:
            assert (
                TABLE.day[train].max()
                < TABLE.day[test].min()
                <= TABLE.day[test].max()
                < TABLE.day[final].min()
            )
        elif split == {"leave_out": "region"}:
            assert set(TABLE.region[train]).isdisjoint(TABLE.region[test])
    assert set(spdoe.tune(study, evaluations=3, jobs=1).evaluations.status) == {"ok"}


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ({"split": "time"}, "should be random, {time: COLUMN}"),
        ({"split": {"tiem": "day"}}, "Did you mean 'time'"),
        ({"split": {"time": "dy"}}, "Did you mean 'day'"),
        ({"split": {"time": "region"}}, "no clear year"),
        ({"split": {"time": "version"}}, "only one time"),
        ({"split": {"time": "y"}}, "is the target"),
        ({"split": {"leave_out": "usage"}}, "2 to 1,000 values"),
        ({"split": {"leave_out": "region"}, "test_size": 0.5}, "does not apply"),
        ({"split": {"time": "day"}, "group": "region"}, "one group on both sides"),
        ({"split": selection.GroupKFold(3)}, "under group"),
        ({"split": selection.LeaveOneOut()}, "1 to 1,000 splits"),
    ],
)
def test_a_split_that_cannot_be_made_is_refused(data, words):
    with pytest.raises(spdoe.InputError, match=words):
        prepared("screen", table_study(None, data={"file": TABLE, "target": "y"} | data))


@pytest.mark.slow
def test_inner_tuning_keeps_groups_together():
    """Copies of a row make one neighbour look perfect, unless they stay on one side."""
    people = blobs(100, "ab", gap=1.2).assign(person=range(100))
    search = selection.GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 61]}, cv=3)
    models = {"tree": "tree", "parzen": "parzen", "knn": "knn", "search": search}

    def chosen(table, **keys):
        result = spdoe.compare(
            table,
            "y",
            classifiers=clone(models, safe=False),
            measures="CR",
            folds=3,
            repeats=1,
            jobs=1,
            **keys,
        )
        return result.parameters.astype({"value": float}).groupby("classifier").value.mean()

    table = pd.concat([people] * 4, ignore_index=True)
    leaking, honest = chosen(table, drop="person", group="none"), chosen(table, group="person")
    assert (honest > 1.5 * leaking).drop("knn").all()
    assert honest["knn"] >= leaking["knn"] == 1


def test_the_variance_of_a_mean_loss_is_that_of_the_tables_rows_and_of_its_splits():
    """Where a row's loss is the same in every split, theory gives both terms."""
    rng, rows, tested, splits, parts = np.random.default_rng(0), 4000, 1000, 200, 200
    loss, part = rng.standard_normal(rows), np.arange(rows) % parts
    tests = [rng.permutation(rows)[:tested] for _ in range(splits)]
    own = np.array([loss[test].mean() for test in tests])
    influence = np.array(
        [np.bincount(part[i], loss[i] - loss[i].mean(), parts) / tested for i in tests]
    )
    replication = Replication(1 / 3, parts, persistence=0)
    estimate = replication.estimate(replication.draws(own, influence))
    assert estimate.se == pytest.approx(np.sqrt(1 / rows + 0.75 / tested / splits), rel=0.1)


def test_without_the_rows_influence_the_interval_is_nadeau_and_bengios():
    own = np.random.default_rng(0).standard_normal(7)
    estimate = Replication(1 / 3, persistence=Persistence.LEVEL).estimate(own)
    se = np.sqrt(own.var(ddof=1) * (1 / 7 + 1 / 3))
    assert_allclose([estimate.low, estimate.high], t.interval(0.95, 6, own.mean(), se))


@pytest.mark.slow
def test_the_classes_of_a_leave_out_comparison_are_of_all_its_test_rows():
    table = TABLE.assign(region=["island", *TABLE.region[1:]])
    result = spdoe.compare(split_study({"leave_out": "region"}, table), jobs=1)
    assert "1 more with a single row is only learnt" in result._repr_html_()
    assigned = selection.cross_val_predict(
        customer_pipeline(), X, table.y, groups=table.region, cv=selection.LeaveOneGroupOut()
    )
    churn = result.classes.set_index("class").loc["churn"]
    assert result.classes.rows.sum() == len(table) - 1
    assert churn.recall == pytest.approx(recall_score(Y[1:], assigned[1:] == "churn"))


@pytest.mark.slow
def test_precision_that_counts_as_zero_on_small_test_sets_is_pointed_out():
    table = TABLE[:200].assign(site=np.arange(200) % 20)
    study = split_study({"leave_out": "site"}, table, measures=["precision"], classifiers=["lda"])
    assert "of 20 tests" in limits(spdoe.compare(study, jobs=1))["counted-as-zero"]


def test_a_fixed_fault_of_the_test_rows_gains_its_weight_as_it_takes_the_skill():
    def weight(share, test_only):
        return Persistence.of_fault(share, False, test_only, beside_fixed=True)

    assert weight(0, True) == pytest.approx(Persistence.FIXED_IN_TEST)
    assert weight(0, True) < weight(0.02, True) < weight(0.3, True) == weight(0, False) == 1
