"""`result.model` and `--save-model`."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import spdoe
from spdoe.evaluation.remedies import REMEDIES
from spdoe.evaluation.shipping.sketch import Sketch

SHIPPABLE = [name for name, remedy in REMEDIES.items() if not remedy.unshippable]
QUIET = {"jobs": 1, "report": False}


def customers(seed, rows=400):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"id": np.arange(rows) + rows * seed, "spend": rng.normal(50, 10, rows)})
    table["plan"], table["vip"] = rng.choice(["basic", "plus", "pro"], rows), rng.random(rows) < 0.3
    table["calls"] = np.where(rng.random(rows) < 0.1, np.nan, rng.poisson(3, rows))
    odds = (table.spend - 55) / 6 + 2 * (table.plan == "pro") - 2 * table.vip
    return table.assign(left=np.where(rng.logistic(size=rows) < odds, "yes", "no"))


def pipeline():
    steps = (
        (OneHotEncoder(handle_unknown="ignore"), ["plan", "vip"]),
        (SimpleImputer(), ["spend", "calls"]),
    )
    return make_pipeline(make_column_transformer(*steps), LogisticRegression(max_iter=500))


def study(table, classifier="logistic", **keys):
    return {
        "data": {"file": table, "target": "left"} | keys.pop("data", {}),
        "factors": {"units": {"fault": "scale", "columns": "spend", "levels": [1, 3]}},
        "classifiers": {"model": classifier},
        "measures": ["raw_Brier", "CR"],
        "replicates": 1,
    } | keys


@pytest.mark.parametrize("classifier", ["logistic", pipeline()], ids=["numbers", "table"])
@pytest.mark.slow
def test_the_shipped_model_scores_what_the_study_has_measured(classifier):
    new = customers(2)
    keys = study(customers(1), classifier, data={"test_file": new}, remedies=SHIPPABLE)
    result = spdoe.screen(keys, jobs=1)
    measured = result.scenarios.query("measure == 'raw_Brier'").set_index(["remedy", "units"])
    assert measured.index.get_level_values("remedy").nunique() == len(SHIPPABLE) + 1
    for (remedy, factor), expected in measured["mean"].items():
        model = result.model("model", remedy or None)
        probabilities = model.predict_proba(new.assign(spend=new.spend * factor))
        brier = 2 * brier_score_loss(new.left == "yes", probabilities[:, 1])
        assert brier == pytest.approx(expected, rel=1e-6), remedy


def test_it_is_trained_on_all_rows_without_faults():
    table = customers(1)[["spend", "vip", "left"]]
    keys = study(table, LinearDiscriminantAnalysis(), fixed={"train_size": 50, "label_noise": 0.3})
    model, X = spdoe.screen(keys, jobs=1).model(), table[["spend", "vip"]]
    expected = LinearDiscriminantAnalysis().fit(X, table.left)
    assert is_classifier(model)
    assert model.classes_.tolist() == ["no", "yes"]
    for rows in (table, X[["vip", "spend"]].rename(columns=str.upper), X.to_numpy(object)):
        assert np.allclose(model.predict_proba(rows), expected.predict_proba(X))
    assert model.predict(X[:1]) == expected.predict(X[:1])
    with pytest.raises(spdoe.InputError, match="spend"):
        model.predict(X.drop(columns="spend"))
    with pytest.raises(spdoe.InputError, match="lots"):
        model.predict(X.assign(spend="lots"))


@pytest.mark.parametrize("classifier", ["logistic", pipeline()], ids=["numbers", "table"])
def test_it_reads_an_untidy_file_as_pandas_gives_it(classifier, tmp_path):
    table = customers(1).round(2)
    tidy = spdoe.screen(study(table, classifier), jobs=1).model().predict_proba(table)
    untidy = table.assign(calls=table.calls.fillna(-99), vip=np.where(table.vip, "TRUE", "FALSE"))
    untidy["plan"] = table.plan.map({"basic": "01", "plus": "02", "pro": "03"})
    untidy.to_csv(file := tmp_path / "t.csv", sep=";", decimal=",", index=False)
    data = {"na_values": [-99], "categorical": ["plan"]}
    model = spdoe.screen(study(str(file), classifier, data=data), jobs=1).model()
    for options in ({"decimal": ","}, {}, {"dtype": {"plan": "category"}}):
        rows = pd.read_csv(file, sep=";", **options)
        assert np.allclose(model.predict_proba(rows), tidy, atol=1e-3), options
        assert np.allclose(model.predict_proba(rows[7:8]), tidy[7:8], atol=1e-3), options


def test_it_knows_a_category_that_pandas_takes_for_a_gap(tmp_path):
    file = tmp_path / "t.csv"
    (table := customers(1)).replace({"plan": {"pro": "None"}}).to_csv(file, index=False)
    model = spdoe.screen(study(str(file)), jobs=1).model()
    expected = spdoe.screen(study(table), jobs=1).model().predict_proba(table)
    for rows in (pd.read_csv(file), pd.read_csv(file, keep_default_na=False, na_values=[""])):
        assert np.allclose(model.predict_proba(rows), expected, atol=1e-3)


def test_it_warns_if_pandas_merges_a_category_with_real_gaps(tmp_path):
    table = customers(1).replace({"plan": {"pro": "None", "plus": ""}})
    table.to_csv(tmp_path / "t.csv", index=False)
    result = spdoe.screen(study(str(tmp_path / "t.csv")), jobs=1)
    with pytest.warns(spdoe.SpdoeWarning, match="pandas loses values of 'plan'"):
        result.model()


@pytest.mark.parametrize(("no", "yes"), [("10", "2"), ("-1", "+1"), ("0.0", "1.0"), ("b", "a")])
def test_its_classes_are_the_labels_that_pandas_reads_in_sorted_order(no, yes, tmp_path):
    customers(1).replace({"left": {"no": no, "yes": yes}}).to_csv(tmp_path / "t.csv", index=False)
    model = spdoe.screen(study(str(tmp_path / "t.csv")), jobs=1).model()
    rows = pd.read_csv(tmp_path / "t.csv")
    assert model.classes_.tolist() == sorted(set(rows.left))
    assert roc_auc_score(rows.left, model.predict_proba(rows)[:, 1]) > 0.8
    assert model.score(rows, rows.left) > 0.75


@pytest.mark.parametrize("classifier", ["logistic", pipeline()], ids=["numbers", "table"])
def test_codes_with_leading_zeros_count_whether_read_as_text_or_as_numbers(classifier, tmp_path):
    file, table = tmp_path / "t.csv", customers(1)
    table.replace({"plan": {"basic": "01", "plus": "02", "pro": "03"}}).to_csv(file, index=False)
    expected = spdoe.screen(study(table, classifier), jobs=1).model().predict_proba(table)
    keys = study(str(file), classifier, data={"categorical": ["plan"]})
    model = spdoe.screen(keys, jobs=1).model()
    for rows in (pd.read_csv(file), pd.read_csv(file, dtype={"plan": str})):
        assert np.allclose(model.predict_proba(rows), expected, atol=1e-3)


@pytest.mark.parametrize(
    "keys", [{"threshold": 0.2}, {"threshold": "least-cost", "costs": {"yes": {"no": 4}}}]
)
def test_it_decides_by_the_studys_threshold(keys):
    model, new = spdoe.screen(study(customers(1), **keys), jobs=1).model(), customers(2)
    assert np.array_equal(model.predict(new) == "yes", model.predict_proba(new)[:, 1] >= 0.2)


def test_a_clone_learns_afresh_or_refuses():
    table = customers(1)
    keys = study(table, "random-forest", remedies=["clip", "augment"])
    result = spdoe.screen(keys, jobs=1)
    shuffled = table.left.sample(frac=1, random_state=0).to_numpy()
    assert (
        cross_val_score(
            result.model(remedy="clip"), table, shuffled, cv=2, scoring="roc_auc"
        ).mean()
        < 0.6
    )
    assert cross_val_score(result.model(), table, table.left, cv=2, scoring="roc_auc").mean() > 0.7
    with pytest.raises(spdoe.SpdoeError, match="cannot be fitted again"):
        clone(result.model(remedy="augment")).fit(table, table.left)


@pytest.mark.parametrize("classifier", ["logistic", pipeline()], ids=["numbers", "table"])
def test_a_saved_model_holds_no_rows(classifier):
    table = customers(1, 3000)
    result = spdoe.screen(study(table, classifier, remedies=["augment", "smote"]), jobs=1)
    for remedy in (None, "augment", "smote"):
        content = pickle.dumps(result.model(remedy=remedy))
        assert sum(value.tobytes() in content for value in table.spend.to_numpy()[:50]) == 0


def test_augment_does_not_learn_the_value_that_is_to_be_unseen():
    factors = {"new": {"fault": "new-category", "columns": "plan", "levels": [0, 1]}}
    for classifier in ("logistic", pipeline()):
        keys = study(customers(1), classifier, factors=factors, remedies="augment")
        model, new = spdoe.screen(keys, jobs=1).model(remedy="augment"), customers(2)
        first, second = (model.predict_proba(new.assign(plan=text)) for text in ("unseen", "gold"))
        assert np.array_equal(first, second)


def looks_ahead(model, X, y, X_test):
    return model.fit(X, y)


@pytest.mark.parametrize(
    ("keys", "wanted", "message"),
    [
        ({"remedies": "reject-novel"}, "model+reject-novel", "leaves some rows unclassified"),
        (
            {"remedies": "self-training", "fixed": {"train_size": 50}},
            "model+self-training",
            "has none",
        ),
        ({"remedies": [looks_ahead]}, "model+looks_ahead", "learns from X_test"),
        (
            {"remedies": "clip"},
            "model+align",
            "has not measured 'align' on model. It has tried clip",
        ),
        ({}, "modle", "modle"),
        (
            {"data": {"simulate": "plasmode"}, "reference": "none"},
            "model",
            "its labels are simulated",
        ),
    ],
)
def test_what_cannot_be_shipped_says_why_before_any_fit(keys, wanted, message, tmp_path):
    with pytest.raises(spdoe.InputError, match=message):
        spdoe.screen(study(customers(1), **keys), save_model=wanted, out=tmp_path / "out", **QUIET)
    assert not (tmp_path / "out").exists()


def test_simulated_rows_give_no_model():
    keys = {
        "data": {"simulate": "gaussian"},
        "factors": {"train_size": [50, 99]},
        "classifiers": ["lda"],
    }
    with pytest.raises(spdoe.InputError, match="no table to train on"):
        spdoe.screen(keys, replicates=1, jobs=1).model("lda")


def test_a_loaded_result_makes_the_same_model_unless_the_table_has_changed(tmp_path):
    (table := customers(1)).to_csv(file := tmp_path / "t.csv", index=False)
    result = spdoe.screen(study(str(file), remedies="augment"), out=tmp_path / "out", **QUIET)
    again = spdoe.load(tmp_path / "out").model("model", "augment")
    assert np.array_equal(
        again.predict_proba(table), result.model(remedy="augment").predict_proba(table)
    )
    table[1:].to_csv(file, index=False)
    with pytest.raises(spdoe.InputError, match="has changed since the study"):
        spdoe.load(tmp_path / "out").model()


@pytest.mark.slow
def test_stress_ships_a_fitted_model_with_its_remedy(tmp_path):
    train, table = customers(1), customers(2)
    fitted = pipeline().fit(train.drop(columns="left"), train.left)
    (tmp_path / "prod.pkl").write_bytes(pickle.dumps(fitted))
    table.to_csv(file := tmp_path / "t.csv", index=False)
    options = {"remedies": "clip", "faults": ["scale"], "out": tmp_path / "out", **QUIET}
    spdoe.stress(tmp_path / "prod.pkl", file, "left", save_model="prod+clip", **options)
    saved = tmp_path / "out" / "model.pkl"
    wild = table.assign(spend=table.spend * 1.3)
    clipped = wild.assign(spend=wild.spend.clip(upper=table.spend.max()))
    for model in (pickle.loads(saved.read_bytes()), spdoe.load(saved.parent).model(remedy="clip")):
        assert np.allclose(model.predict_proba(wild), fitted.predict_proba(clipped))
    with pytest.raises(spdoe.InputError, match="which this study tests"):
        spdoe.stress(saved, file, "left", save_model="model+clip", **options)


def test_a_users_own_model_file_is_never_replaced(tmp_path):
    (tmp_path / "model.pkl").write_text("mine")
    with pytest.raises(spdoe.InputError, match="which spdoe did not write"):
        spdoe.screen(study(customers(1)), save_model="model", out=tmp_path, **QUIET)
    spdoe.screen(study(customers(1)), out=tmp_path, **QUIET)
    assert (tmp_path / "model.pkl").read_text() == "mine"


OWN_CODE = {
    "parts.py": "from sklearn.naive_bayes import GaussianNB\nclass Mine(GaussianNB): pass\n",
    "mine.py": "from parts import Mine\ndef make(): return Mine()\n",
    "study.yaml": """
data: {file: ../train.csv, target: left}
factors: {units: {fault: scale, columns: spend, levels: [1, 3]}}
classifiers: {own: {factory: "mine.py:make"}}
remedies: [augment]
replicates: 2
""",
}


@pytest.mark.slow
def test_the_saved_model_goes_into_stress_in_a_fresh_process_without_its_code(tmp_path):
    def run(*words):
        command = [sys.executable, "-m", "spdoe", *words, "--no-report", "--jobs", "1"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)

    (code := tmp_path / "code").mkdir()
    for name, text in OWN_CODE.items():
        (code / name).write_text(text)
    (train := customers(1)).to_csv(tmp_path / "train.csv", index=False)
    customers(2).to_csv(tmp_path / "new.csv", index=False)
    prod = pipeline().fit(train.drop(columns="left"), train.left)
    (tmp_path / "prod.pkl").write_bytes(pickle.dumps(prod))
    saving = run("screen", "code/study.yaml", "--save-model", "own+augment", "--out", "a")
    assert "Saved the model" in saving.stdout + saving.stderr
    code.rename(tmp_path / "gone")
    against = "--against", "prod.pkl", "--faults", "scale", "--out", "b"
    tested = run("stress", "a/model.pkl", "new.csv", "--target", "left", *against)
    assert "trained on about" not in tested.stderr
    model, new = pickle.loads((tmp_path / "a/model.pkl").read_bytes()), customers(2)
    clean = spdoe.load(tmp_path / "b").summary["clean"]
    auc = roc_auc_score(new.left == "yes", model.predict_proba(new)[:, 1])
    assert clean["roc_auc"]["value"] == pytest.approx(auc)


def test_a_shipped_model_recognises_its_training_rows():
    model = spdoe.screen(study(customers(1)), jobs=1).model()
    mixed, options = (
        pd.concat([customers(1)[:200], customers(2)[:200]]),
        {"faults": "scale", "jobs": 1},
    )
    with pytest.warns(spdoe.SpdoeWarning, match="trained on about 50% of the rows"):
        result = spdoe.stress(model, mixed, "left", **options)
    assert "assumed to be unseen" not in str(result)
    with pytest.raises(spdoe.InputError, match="No requirement can be judged"):
        spdoe.stress(model, mixed, "left", require="measure=roc_auc,at_least=0.5", **options)


@pytest.mark.parametrize("values", [2, 4, 8, 16, 10**6])
def test_rows_that_recur_by_chance_do_not_count_as_trained_on(values):
    rng = np.random.default_rng(values)
    for rows in (50, 500, 5000) * 5:
        old, new = (pd.DataFrame(rng.integers(values, size=(rows, 4))) for _ in range(2))
        assert Sketch.of(old).share_among(new) == 0
        assert values < 16 or Sketch.of(old).share_among(old) == 1
