"""By default, rows that belong together stay on one side of a split, and IDs are left out."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.special import expit, ndtr
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV, KFold, ShuffleSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import spdoe
from benchmarks.dependence import findings, independent
from spdoe.evaluation.measures import MEASURES
from spdoe.evaluation.measures.measure import Predictions
from spdoe.evaluation.scoring import as_estimate, row_estimate
from spdoe.inputs.dataset import read_tables
from spdoe.inputs.keys import TableBlock
from tests.helpers import blobs

pytestmark = pytest.mark.filterwarnings("ignore::spdoe.SpdoeWarning")
NEAREST = {"class": "knn", "params": {"k": 1}}


def patients(noise=0.3, **named):
    """Return 60 patients with ten rows each. The predictors say nothing of the class."""
    rng, unit = np.random.default_rng(0), np.repeat(np.arange(60), 10)
    X = rng.normal(size=(60, 6))[unit] + noise * rng.normal(size=(600, 6))
    columns = {name: np.array(values)[unit] for name, values in named.items()}
    return pd.DataFrame(X).add_prefix("x").assign(y=rng.permutation([0, 1] * 30)[unit], **columns)


def series():
    """Return a daily series whose class is independent of its predictors."""
    X = lfilter([1], [1, -0.98], np.random.default_rng(1).normal(size=(1200, 7)), axis=0)[200:]
    table = pd.DataFrame(X[:, 1:]).add_prefix("x").assign(y=X[:, 0] > np.median(X[:, 0]))
    return table.assign(date=pd.date_range("2022-01-01", periods=1000))


def compared(table, model=NEAREST, **keys):
    in_folds = keys.get("split") == "random" or not {"split", "test_file", "date", "day"} & {
        *keys,
        *table,
    }
    if in_folds:
        keys = {"folds": 3, "repeats": 1} | keys
    result = spdoe.compare(table, "y", classifiers={"m": model}, measures="CR", jobs=1, **keys)
    return result.measures.CR[0], repr(result)


@pytest.mark.parametrize(
    ("table", "words", "off"),
    [
        (patients(patient_id=[f"P{n}" for n in range(60)]), "60 subjects", {"group": "none"}),
        (patients(Subject=range(60)), "60 subjects", {"group": "none"}),
        (patients(mouse=[f"m{n}" for n in range(60)]), "60 subjects", {"group": "none"}),
        (patients(id=np.arange(60) // 4), "15 subjects", {"group": "none"}),
        (patients(noise=0), "540 of the rows are copies", {"group": "none"}),
        (series(), "close in 'date'", {"split": "random"}),
        (series().sample(frac=1, random_state=0), "close in 'date'", {"split": "random"}),
        (series().assign(day=range(1000)).drop(columns="date"), "'day'", {"split": "random"}),
    ],
)
@pytest.mark.slow
def test_noise_does_not_look_like_skill(table, words, off):
    accuracy, text = compared(table)
    assert (accuracy < 0.65, words in text, "{}: {}".format(*off, *off.values()) in text) == (
        1,
        1,
        1,
    )
    assert compared(table, **off)[0] > 0.85


def test_the_rules_leave_a_few_tables_of_independent_rows_alone():
    rng = np.random.default_rng(5)
    assert not any(findings(independent(rng), "y") for _ in range(4))


def test_copies_of_a_rare_class_stay_on_one_side():
    table = blobs(2000, "ab", gap=0).assign(y=np.arange(2000) < 35)
    table = pd.concat([table, table[table.y]], ignore_index=True)
    result = spdoe.compare(table, "y", classifiers={"m": NEAREST}, repeats=1, folds=5, jobs=1)
    assert result.measures.roc_auc[0] < 0.6


def test_a_column_that_may_be_subjects_or_a_predictor_needs_a_decision():
    table = patients(code=[f"E{n}" for n in range(60)])[3:]
    with pytest.raises(spdoe.InputError, match="same 'code' are alike and tend to have the same"):
        compared(table)
    assert compared(table, group="code")[0] < 0.65 < 0.85 < compared(table, group="none")[0]


def test_an_uneven_panel_is_found_by_its_predictors_whatever_its_column_is_called():
    rng = np.random.default_rng(0)
    colony = rng.integers(60, size=600)
    X = rng.normal(size=(60, 4))[colony] + 0.4 * rng.normal(size=(600, 4))
    table = pd.DataFrame(X[:, 1:]).add_prefix("x").assign(y=X[:, 0] > 0, colony=colony)
    with pytest.raises(spdoe.InputError, match="same 'colony' are alike"):
        compared(table)
    unrelated = table.assign(**{f"x{j}": rng.normal(size=600) for j in range(3)})
    assert compared(unrelated)[0] > 0.4


def test_the_interval_of_a_high_auc_covers_when_a_class_lies_in_five_like_groups():
    patient, covered = np.repeat(np.arange(30), 20), 0
    y = (patient < 5).astype(int)
    for seed in range(100):
        rng = np.random.default_rng(seed)
        p = expit(rng.normal(size=30)[patient] + rng.normal(0, 0.1, 600) + 2 * y)
        predictions = Predictions(np.c_[1 - p, p], y, (p > 0.5).astype(int), np.arange(2))
        area = as_estimate(row_estimate(MEASURES["roc_auc"], predictions, patient)).bounded((0, 1))
        covered += area.low <= ndtr(2 / np.sqrt(2.02)) <= area.high
    assert covered >= 93


def test_subjects_that_are_numbered_in_the_order_of_their_class_need_a_decision():
    chick = np.repeat(np.arange(1, 41), 10)
    weight = np.random.default_rng(0).normal(size=400)
    table = pd.DataFrame({"chick": chick, "weight": weight, "y": chick > 20})
    with pytest.raises(spdoe.InputError, match="same 'chick' are alike"):
        compared(table)


def test_named_subjects_with_levels_of_their_own_are_groups_though_each_has_both_classes():
    rng, patient = np.random.default_rng(0), np.repeat(np.arange(15), 40)
    table = pd.DataFrame({"patient": patient, "x": rng.normal(size=600), "y": np.arange(600) % 2})
    keys = {"classifiers": "lda", "folds": 3, "repeats": 1, "jobs": 1}
    assert "15 groups" not in str(spdoe.compare(table, "y", **keys).summary["data"])
    table["x"] += rng.normal(size=15)[patient]
    assert "15 groups" in str(spdoe.compare(table, "y", **keys).summary["data"])


@pytest.mark.slow
def test_stratified_folds_do_not_hide_that_the_share_of_ill_patients_is_uncertain():
    patient = np.repeat(np.arange(60), 20)
    x = np.random.default_rng(0).normal(size=1200)
    table = pd.DataFrame({"patient": patient, "x": x, "y": patient % 10 < 3})
    result = spdoe.compare(table, "y", classifiers="logistic", measures="CR", jobs=1).measures
    assert (result.CR_high - result.CR_low)[0] / 2 > 1.9 * np.sqrt(0.3 * 0.7 / 60)


def test_score_widens_its_intervals_for_a_series():
    x, noise = lfilter([1], [1, -0.95], np.random.default_rng(0).normal(size=(2, 600)))
    days = pd.date_range("2020", periods=600)
    table = pd.DataFrame({"when": days, "y": (x + noise > 0) * 1, "p_1": expit(x)})
    wide, plain = (spdoe.score(table, "y", jobs=1, **k).measures for k in ({}, {"group": "none"}))
    assert (wide.CR_high - wide.CR_low)[0] > 1.5 * (plain.CR_high - plain.CR_low)[0]


@pytest.mark.parametrize("blank", [np.arange(600) % 7 == 3, np.arange(600) % 10 > 0])
def test_subjects_with_empty_cells_are_refused(blank):
    table = patients(patient=range(60))
    with pytest.raises(spdoe.InputError, match=f"is empty in {blank.sum()} of the rows"):
        compared(table.assign(patient=table.patient.mask(blank)))


def two_ill(seed):
    """Return 30 patients, of whom two are ill. The AUC of `p_1` is 0.759."""
    rng, unit = np.random.default_rng(seed), np.repeat(np.arange(30), 20)
    x = rng.normal(size=30)[unit] + (unit < 2) + rng.normal(0, 0.1, 600)
    return pd.DataFrame({"patient": unit, "p_1": 1 / (1 + np.exp(-x)), "y": (unit < 2) * 1})


def test_a_class_in_two_groups_is_not_trained_on():
    with pytest.raises(spdoe.InputError, match="class '1' lie in only 2 of the 30 groups"):
        compared(two_ill(0))
    assert "30 subjects" in compared(two_ill(0), split="random")[1]


def test_a_class_in_two_groups_gets_a_wide_interval():
    scored = spdoe.score(two_ill(0), "y", jobs=1)
    assert scored.measures.roc_auc_low[0] <= 0.759 <= scored.measures.roc_auc_high[0]
    assert "mostly in 2 groups" in repr(scored)
    keys = {"faults": "stuck", "jobs": 1, "classes": [0, 1], "columns": "p_1"}
    keys["require"] = [{"measure": "roc_auc", "at_least": 0.759}]
    assert not spdoe.stress(lambda t: t.p_1, two_ill(0), "y", **keys).passed


def test_rows_of_the_test_file_are_not_trained_on():
    table = blobs(300, "ab", gap=0)
    assert compared(table, test_file=table[:100])[0] < 0.65
    assert compared(table, test_file=table[:100], group="none")[0] == 1
    with pytest.raises(spdoe.InputError, match="nothing is left to train on"):
        compared(table, test_file=table)


def test_repeated_subjects_widen_a_fitted_models_interval():
    table = patients(patient=range(60))

    def width(**keys):
        result = spdoe.stress(
            lambda rows: rows.x0.rank(pct=True), table, "y", faults="scale", **keys
        )
        clean = result.summary["clean"]["roc_auc"]
        return clean["high"] - clean["low"]

    keys = {"jobs": 1, "classes": [0, 1], "columns": "x1"}
    assert width(**keys) > 2 * width(group="none", **keys)


@pytest.mark.slow
def test_an_id_is_left_out_unless_it_is_asked_for():
    table = blobs(400, "ab", gap=0).assign(id=range(1, 401), y=[0] * 200 + [1] * 200)
    tree = DecisionTreeClassifier(max_depth=2)

    def piped(*steps):
        return make_pipeline(make_column_transformer(*steps, remainder="passthrough"), tree)

    for model in ("tree", piped((StandardScaler(), ["x1"]))):
        assert compared(table, model)[0] < 0.6
        assert compared(table, model, numeric="id")[0] > 0.95
    assert compared(table, piped((StandardScaler(), ["id"])))[0] > 0.95
    needy = make_pipeline(FunctionTransformer(lambda X: X[["id"]]), tree)
    assert compared(table, {"class": needy, "raw": True})[0] > 0.95


@pytest.mark.parametrize("cv", [3, KFold(3, shuffle=True, random_state=0)])
@pytest.mark.slow
def test_inner_splits_follow_a_split_by_time(cv):
    """Four like readings a day make one neighbour look perfect on shuffled rows."""
    rng, day = np.random.default_rng(0), np.random.default_rng(1).permutation(1600) // 4
    X = rng.normal(size=(400, 3))[day] + 0.02 * rng.normal(size=(1600, 3))
    table = pd.DataFrame(X).assign(day=day, y=X[:, 0] + 0.8 * rng.normal(size=400)[day] > 0)
    search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 61]}, cv=cv)
    keys = {"classifiers": {"tree": "tree", "search": search}, "split": {"time": "day"}}
    chosen = spdoe.compare(table, "y", jobs=1, **keys).parameters.set_index("classifier").value
    assert (int(chosen["search"]), int(chosen["tree"]) > 3) == (61, True)


@pytest.mark.slow
def test_the_seed_fixes_a_splitter_that_has_none():
    accuracies = [compared(blobs(), "lda", split=ShuffleSplit(3), seed=s)[0] for s in (1, 1, 2, 3)]
    assert (accuracies[0], len(set(accuracies)) > 1) == (accuracies[1], True)


def test_a_sample_takes_whole_groups_alike_in_every_format(tmp_path):
    table = patients(patient=range(60)).sample(frac=1, random_state=0).assign(n=range(600))
    table.to_csv(tmp_path / "t.csv", index=False)
    table.to_parquet(tmp_path / "t.parquet")
    drawn = []
    for source in (table, "t.csv", "t.parquet"):
        (part,) = read_tables(
            TableBlock(file=source, target="y", group="patient"), tmp_path, [], 255
        )
        assert pd.Series(part.text("patient")).value_counts().tolist() == [10] * 25
        drawn.append(part.text("n").tolist())
    assert drawn[0] == drawn[1] == drawn[2]
