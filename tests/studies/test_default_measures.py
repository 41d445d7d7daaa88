"""The positive class, the ordinary scores, and the measures that lead with a rare class."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier
from statsmodels.stats.proportion import proportion_confint

import spdoe
from spdoe.errors import InputError
from spdoe.inputs.labels import positive_class
from tests.helpers import blobs, limits, table_study, text_of

pytestmark = pytest.mark.filterwarnings("ignore::spdoe.SpdoeWarning")

#: Stores that the last release wrote for `old_studies`, each with one of the tables that it gave.
OLD = Path(__file__).parent / "scaled_scores"


def two_classes(sizes, labels=(0, 1), gap=1.5, columns=1, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat([0, 1], sizes))
    X = pd.DataFrame(rng.normal(size=(len(y), columns)) + gap * y[:, None]).add_prefix("x")
    return X.assign(y=np.array(labels)[y])


def fitted(table):
    return LogisticRegression().fit(table.drop(columns="y"), table.y)


def stress(model, table, **keys):
    return spdoe.stress(model, table, "y", jobs=1, faults=["stuck"], **keys)


@pytest.mark.parametrize(
    ("classes", "sizes", "given", "expected"),
    [
        (("0", "1"), (10, 990), None, "1"),
        (("No", "YES"), (490, 510), None, "YES"),
        (("False", "True"), (500, 500), None, "True"),
        (("no", "yes"), (900, 100), "no", "no"),
        (("benign", "malignant"), (357, 212), None, "malignant"),
        (("churn", "stay"), (100, 900), None, "churn"),
        (("1", "2"), (700, 300), None, "2"),
        (("cat", "dog"), (4500, 5500), None, None),
        (("cat", "dog"), (7, 13), None, None),
    ],
)
def test_the_label_decides_and_then_a_clear_difference_in_size(classes, sizes, given, expected):
    chosen = positive_class(classes, np.repeat([0, 1], sizes), given)
    assert (classes[chosen.position] if chosen.reason else None) == expected


def test_a_recall_gate_is_about_the_class_1_even_if_that_is_the_commoner():
    table = two_classes((990, 1010))
    model = fitted(table)
    model.intercept_ -= 2
    result = stress(model, table, require=[{"measure": "recall", "at_least": 0.9}])
    expected = metrics.recall_score(table.y, model.predict(table[["x0"]]))
    assert result.requirements.value[0] == pytest.approx(expected)
    assert (result.requirements.status[0], result.summary["positive"]) == ("failed", "1")
    assert "The positive class is '1'" in str(result)


EVEN = two_classes((98, 102), ("cat", "dog"))


@pytest.mark.parametrize(
    "keys",
    [
        {"measures": "recall"},
        {"measures": "average_precision"},
        {"require": [{"measure": "f1", "at_least": 0.5}]},
        {"threshold": 0.2},
        {"costs": {"false_negative": 5}},
        {"factors": {"lost": {"fault": "new-class", "levels": [0, 1]}}},
    ],
)
def test_what_depends_on_an_undecided_positive_class_asks_for_it(keys):
    with pytest.raises(InputError, match="--positive"):
        spdoe.screen(table_study(EVEN, **keys), jobs=1)


def test_what_does_not_depend_on_it_runs_and_names_no_positive_class():
    keys = {"measures": "roc_auc,recall_cat,calibration_error,cost", "costs": {"cat": {"dog": 3}}}
    results = [stress(fitted(EVEN), EVEN, **keys, positive=p) for p in (None, "cat", "dog")]
    assert [result.summary["positive"] for result in results] == [None, "cat", "dog"]
    for other in results[1:]:
        assert_allclose(other.scan.value, results[0].scan.value)


def test_a_single_column_of_output_is_not_matched_to_a_class_by_a_guess():
    def of_dog(rows):
        return expit(rows.x0.to_numpy())

    with pytest.raises(InputError, match="--positive"):
        stress(of_dog, EVEN)
    found = stress(of_dog, EVEN, positive="dog").summary["clean"]["roc_auc"]["value"]
    assert found == pytest.approx(metrics.roc_auc_score(EVEN.y == "dog", EVEN.x0))


@pytest.mark.parametrize("classes", ["ab", "abc"])
def test_the_scores_are_scikit_learns_in_every_command(classes):
    train, test = blobs(150, classes, gap=1), blobs(300, classes, gap=1, seed=1)
    model = fitted(train)
    model.coef_ *= 8
    p, names = model.predict_proba(test.drop(columns="y")), ["Brier", "log_loss"]
    brier = sum(metrics.brier_score_loss(test.y == c, p[:, i]) for i, c in enumerate(classes))
    expected = [brier, metrics.log_loss(test.y, p.clip(1e-15))]

    gate = stress(model, test, measures=names, require=[{"measure": "log_loss", "at_most": 0.69}])
    assert_allclose([gate.summary["clean"][name]["value"] for name in names], expected)
    assert gate.requirements.status[0] == "failed"
    study = table_study(test, factors={"test_noise": [0, 1]}, classifiers={"m": {"fitted": model}})
    clean = spdoe.screen(study, jobs=1).results.query("test_noise == 0").iloc[0]
    assert_allclose(clean[names].astype(float), expected)
    scored = spdoe.score(p, test.y, measures="scaled_Brier").measures.set_index("scaling")
    assert_allclose(scored.loc["none", names].astype(float), expected)
    assert clean.scaled_Brier == pytest.approx(scored.Brier["beta"])
    assert scored.scaled_Brier["none"] == scored.Brier["beta"] < brier


def test_any_measure_of_probabilities_has_a_scaled_and_a_raw_form():
    table = two_classes((500, 500))
    p = expit(5 * (table[["x0"]].to_numpy() - 0.75) * [-1, 1])
    names = ["raw_calibration_error", "scaled_calibration_error"]
    found = spdoe.score(p, table.y, measures=names).measures.iloc[0]
    for name, each in zip(names, (p, spdoe.BetaScaler().fit_transform(p, table.y)), strict=True):
        observed, claimed = calibration_curve(table.y, each[:, 1], n_bins=10)
        sizes = np.histogram(each[:, 1], np.linspace(0, 1, 11))[0]
        gap = np.average(abs(observed - claimed), weights=sizes[sizes > 0])
        assert found[name] == pytest.approx(gap)
    with pytest.raises(InputError, match="does not apply to recall"):
        spdoe.score(p, table.y, measures="scaled_recall")


@pytest.mark.parametrize("lead", ["Ac", "scaled_log_loss"])
def test_a_remedy_that_wrecks_the_probabilities_is_not_rescued_by_scaling(lead):
    table = two_classes((1900, 100))
    study = table_study(table, factors={"test_noise": [0, 0.5]}, remedies="class-weights")
    result = spdoe.screen(study | {"measures": lead, "replicates": 5}, jobs=1)
    verdicts = dict(zip(result.remedies.response, result.remedies.verdict, strict=True))
    assert verdicts == {lead: "", "Brier" if lead == "Ac" else "log_loss": "hurts"}
    assert result.summary["remedies"]["logistic"]["best"] is None


def test_stress_judges_remedies_by_the_ordinary_score_too():
    table = two_classes((300, 300))
    keys = {"faults": ["shift"], "measures": "Ac", "remedies": "align", "jobs": 1}
    result = spdoe.stress(fitted(table), table, "y", **keys)
    assert result.remedies.set_index("response").verdict.to_dict() == {"Ac": "", "Brier": "helps"}
    assert "the best remedy is align" in str(result)


RARE = two_classes((1900, 100), gap=0.6, columns=4)


@pytest.mark.slow
def test_screen_sees_the_harm_to_a_rare_class(tmp_path):
    study = table_study(RARE, factors={"missing": [0, 0.8]}, matters_if=0.02, replicates=10)
    result = spdoe.screen(study, out=tmp_path, pdf=False, jobs=1)
    first = result.effects.query("term == 'missing'").iloc[0]
    assert (first.response, first.verdict) == ("roc_auc", "hurts")
    assert "guessing" not in limits(result)
    for text in (str(result), text_of(tmp_path)):
        assert "The positive class is '1'" in text
        assert "The main measure is AUC, since the class '1' has only 5% of the rows" in text


@pytest.mark.slow
def test_tune_does_not_settle_for_a_constant_with_a_rare_class():
    study = {
        "data": {"file": RARE, "target": "y"},
        "classifier": {"class": "sklearn.tree.DecisionTreeClassifier"},
        "parameters": {"ccp_alpha": {"range": [1e-5, 0.05], "scale": "log"}},
        "evaluations": 8,
    }
    best = spdoe.tune(study, jobs=1).best_params
    tree = DecisionTreeClassifier(random_state=0, **best).fit(RARE.drop(columns="y"), RARE.y)
    new = two_classes((9500, 500), gap=0.6, columns=4, seed=1)
    assert metrics.roc_auc_score(new.y, tree.predict_proba(new.drop(columns="y"))[:, 1]) > 0.6
    with_costs = spdoe.tune(study | {"evaluations": 3}, costs={"false_negative": 20}, jobs=1)
    assert with_costs.summary["best"]["measure"] == "cost"


def test_compare_and_score_do_not_put_a_useless_classifier_first():
    table = two_classes((1920, 80), gap=0, columns=6)
    table.loc[table.y == 1, table.columns[:-1]] *= 1.5
    compared = spdoe.compare(table, "y", classifiers="lda,nb", folds=3, repeats=1, jobs=1).measures
    assert compared.classifier[0] == "nb"
    risk = expit(RARE.drop(columns="y").sum(axis=1) - 1)
    files = {"constant": RARE[["y"]].assign(p_1=0.05), "eager": RARE[["y"]].assign(p_1=risk)}
    scored = spdoe.score(files, "y").measures.query("scaling == 'none'")
    assert scored.classifier.tolist() == ["eager", "constant"]
    assert scored.CR.is_monotonic_increasing


def lead_of(table, **data):
    study = table_study(table) | data.pop("keys", {})
    study["data"] |= data
    return spdoe.screen(study, jobs=1).effects.response[0]


def test_the_lead_suits_the_classes_the_threshold_and_the_splits():
    table = two_classes((270, 30))
    assert lead_of(two_classes((200, 100))) == "CR"
    assert lead_of(table, keys={"measures": "CR"}) == "CR"
    assert lead_of(table, keys={"threshold": 0.1}) == "balanced_accuracy"
    assert lead_of(table.assign(y=table.y.mask(table.index % 2 == 0, 2))) == "balanced_accuracy"
    sites = table.assign(site=np.where(table.y == 1, table.index % 2, table.index % 3))
    assert lead_of(sites, split={"leave_out": "site"}) == "balanced_accuracy"


class Risks:
    def __init__(self, intercept=0.0):
        self.intercept = intercept

    def posterior(self, X):
        return expit(self.intercept + np.asarray(X)[:, 0])

    def draw(self, rows, rng):
        X = rng.standard_normal((rows, 2))
        return X, (rng.random(rows) < self.posterior(X)).astype(int)


@pytest.mark.parametrize(("intercept", "lead"), [(-0.5, "rCR"), (-3.0, "roc_auc")])
def test_a_class_that_is_rare_in_some_runs_of_a_population_counts(intercept, lead):
    study = table_study(None, factors={"intercept": [0.0, intercept]}, fixed={"train_size": 300})
    study["data"] = {"simulate": Risks, "test_size": 500}
    assert spdoe.screen(study, jobs=1).effects.response[0] == lead


def test_a_rare_class_in_one_of_several_tables_sets_the_measure_for_all():
    tables = {"even": {"file": EVEN}, "rare": {"file": two_classes((270, 30))}}
    study = table_study(None) | {"data": {"tables": tables, "target": "y"}}
    assert spdoe.screen(study, jobs=1).summary["measure"] == "roc_auc"


def old_studies():
    table, measures = blobs(120, "ab", gap=1).round(6), ["CR", "Brier", "log_loss"]
    common = {"data": {"file": table, "target": "y"}, "measures": measures, "keep_predictions": 0}
    gate = {"require": [{"measure": "Brier", "at_most": 0.9}], "matters_if": {"Brier": 0.05}}
    common_to_faults = common | gate | {"classifiers": ["lda"], "remedies": "align"}
    return {
        "screen": common_to_faults | {"factors": {"test_offset": [0, 2]}, "replicates": 2},
        "stress": common_to_faults | {"faults": ["shift"], "columns": ["x1"]},
        "tune": common | {"evaluations": 3, "folds": 2, "parameters": {"C": [0.1, 1]}},
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "stem"), [("screen", "remedies"), ("stress", "scan"), ("tune", "evaluations")]
)
def test_an_old_folder_calls_its_scaled_scores_scaled_and_they_are_not_reused(
    command, stem, cli, tmp_path
):
    shutil.copy(OLD / f"{command}.sqlite", tmp_path / "store.sqlite")
    assert cli("report", tmp_path, "--no-pdf").exit_code in (0, 3)
    names = {"Brier": "scaled_Brier", "log_loss": "scaled_log_loss"}
    then = pd.read_csv(OLD / f"{command}.csv").rename(columns=names).replace(names)
    now = pd.read_csv(tmp_path / f"{stem}.csv")
    # With two draws of `test_offset`, an interval may have become wider.
    ends = ["ci_low", "ci_high"] if command == "screen" else []
    pd.testing.assert_frame_equal(now[then.columns].drop(columns=ends), then.drop(columns=ends))
    if ends:
        assert ((now[ends] - then[ends]) * [-1, 1] > -1e-12).all(axis=None)

    run, study = getattr(spdoe, command), old_studies()[command]
    again, fresh = run(study, out=tmp_path, report=False, jobs=1), run(study, jobs=1)
    pd.testing.assert_frame_equal(getattr(again, stem), getattr(fresh, stem))


def test_the_clean_auc_of_few_rare_rows_is_no_surer_than_twice_as_many_trials():
    table = blobs(400, "ab", gap=0).assign(y=np.arange(400) < 12)
    study = {"data": {"file": table, "target": "y"}, "factors": {"test_noise": [0, 1]}}
    screened = spdoe.screen(study | {"classifiers": ["tree"], "replicates": 4}, jobs=1)
    stressed = spdoe.stress(
        lambda t: 0.9 * (t.x1 > 2), table, "y", faults="stuck", jobs=1, classes=[False, True]
    )
    for auc in screened.summary["clean"]["tree"]["roc_auc"], stressed.summary["clean"]["roc_auc"]:
        low, high = proportion_confint(24 * auc["value"], 24, method="wilson")
        assert auc["low"] <= low + 1e-9 < high - 1e-9 <= auc["high"]
