import re
from base64 import b64decode

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.stats import norm
from sklearn.dummy import DummyClassifier

import spdoe
from tests.helpers import Subsampled, blobs, limits, prepared, table_study, text_of

pytestmark = pytest.mark.filterwarnings("ignore::spdoe.SpdoeWarning")

EVERY_FAULT = {
    "train_size": 0.8, "imbalance": 2, "missing": 0.2, "noise_features": 2, "test_offset": 1,
    "test_noise": 1, "dependence": "sum-of-others", "deflected_rows": 0.5,
}  # fmt: skip


class Spy(DummyClassifier):
    fitted, tested = [], []

    def fit(self, X, y):
        self.fitted.append((X, y))
        return super().fit(X, y)

    def predict_proba(self, X):
        self.tested.append(X)
        return super().predict_proba(X)


def spied(study):
    Spy.fitted.clear(), Spy.tested.clear()
    assert (spdoe.screen(study | {"classifiers": [Spy()]}, jobs=1).results.status == "ok").all()
    return list(Spy.fitted), list(Spy.tested)


def test_nothing_of_the_test_rows_reaches_imputation_encoding_or_fitting():
    """Tuning happens inside fit, so it can see no more than fit does."""
    table = blobs().assign(site=list("uvwu") * 30)
    study = table_study(table, replicates=1, fixed=EVERY_FAULT)
    _, tested = spied(table_study(table, replicates=1))
    held = table.x1.isin(tested[0][:, 0])
    assert held.sum() == 30
    fitted, tested = spied(study)

    table.loc[held, ["x1", "x2", "x3", "site"]] = [1e6, np.nan, -5, "a new site"]
    study["data"]["group"] = "none"
    fitted_again, tested_again = spied(study)
    for (X, y), (X_again, y_again) in zip(fitted, fitted_again, strict=True):
        assert_array_equal(X, X_again)
        assert_array_equal(y, y_again)
    assert not np.allclose(tested[0], tested_again[0])


def test_gaps_get_the_training_median_and_text_its_indicators():
    train = pd.DataFrame({"x": [1, 2, 9, None], "s": list("uuvw"), "y": list("abab")})
    test = pd.DataFrame({"x": [None, 100], "s": ["w", "unseen"], "y": list("ab")})
    study = table_study(train, replicates=1)
    study["data"]["test_file"] = test
    assert spied(study)[1][0].tolist() == [[2, 0, 1], [100, 0, 0]]


def test_groups_keep_a_classifier_from_recognising_its_training_rows():
    people = blobs(40, "ab", gap=0).assign(person=range(40))
    study = table_study(
        pd.concat([people] * 5), classifiers={"k": {"class": "knn", "params": {"k": 1}}}
    )
    rates = []
    for keys in ({"drop": "person", "group": "none"}, {"group": "person"}):
        data = study["data"] | keys
        results = spdoe.screen(study | {"data": data}, replicates=10, jobs=1).results
        rates.append(results.query("label_noise == 0").CR.mean())
    assert rates[0] > 0.95
    assert rates[1] < 0.7


@pytest.mark.slow
def test_a_planted_fault_is_found_at_its_known_size():
    # Two unit normals 2 apart. The column's deviation is sqrt(2), which the faults are counted in.
    factors = {"test_noise": [0, 1], "test_offset": [0, 0.5], "noise_features": [0, 1]}
    table = blobs(20_000, "ab", columns=1)
    study = table_study(table, factors=factors, classifiers=["lda"], replicates=6, matters_if=0.01)
    result = spdoe.screen(study, jobs=1)
    found = result.effects.query("response == 'CR'").set_index("term")

    def rate(noise, offset):
        return norm.cdf(
            (1 + np.array([-1, 1]) * offset * 2**0.5) / np.sqrt(1 + 2 * noise**2)
        ).mean()

    in_company = (rate(1, 0) + rate(1, 0.5) - rate(0, 0) - rate(0, 0.5)) / 2
    assert found.effect["test_noise"] == pytest.approx(in_company, abs=0.008)
    assert found.alone["test_noise"] == pytest.approx(rate(1, 0) - rate(0, 0), abs=0.008)
    assert found.alone["test_offset"] == pytest.approx(rate(0, 0.5) - rate(0, 0), abs=0.008)
    assert found.verdict[list(factors)].tolist() == ["hurts", "hurts", "negligible"]
    assert result.summary["findings"][0]["worst_alone"]["factor"] == "test_noise"


def test_a_factor_that_only_adds_noise_is_not_significant():
    changes = {"classifiers": {"c": Subsampled(spdoe.estimators.LDA())}, "replicates": 6}
    changes |= {"factors": {"c.draw": [1, 2]}, "measures": ["CR"]}
    found = spdoe.screen(table_study(blobs(90, gap=1), **changes), jobs=1).effects.iloc[1]
    assert found.effect != 0
    assert not found.significant


@pytest.mark.slow
def test_a_shared_test_file_adds_its_own_uncertainty():
    study = table_study(blobs(gap=1), factors={"train_size": ["all", 15]}, replicates=40)
    study["data"]["test_file"] = blobs(300, gap=1, seed=1)
    clean = spdoe.screen(study, jobs=1).effects.iloc[0]
    # Every replicate trains on the same rows here, so only the test rows make it uncertain.
    assert clean.se == pytest.approx(np.sqrt(clean.effect * (1 - clean.effect) / 300), rel=0.4)


AWKWARD = {
    "constant and empty columns": blobs().assign(same=1, nothing=None),
    "more predictors than rows": blobs(24, columns=60),
    "a class of two rows": blobs(62, ["a", "b"] * 15 + ["rare"]),
    "a class of one row": blobs(61, ["a", "b"] * 20 + ["rare"]),
    "labels past 9": blobs(240, list(range(12))),
    "five classes": blobs(100, list("abcde")),
    "two classes and only text": blobs(60, "ab").apply(lambda c: c if c.name == "y" else c > 0),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", AWKWARD)
def test_an_awkward_table_gets_its_report(name, tmp_path):
    study = table_study(AWKWARD[name], classifiers=["logistic", "tree"])
    result = spdoe.screen(study, out=tmp_path, pdf=False, jobs=1)
    assert (result.results.status == "ok").all()
    assert "Scaled memberships." in text_of(tmp_path)


def test_a_classifier_that_fails_in_some_runs_gets_no_effect_that_they_would_decide():
    factors = {"noise_features": [0, 100], "label_noise": [0, 0.3]}
    study = table_study(blobs(), factors=factors, classifiers=["lda", "logistic"], replicates=4)
    result = spdoe.screen(study, jobs=1)
    assert (
        "lda failed in 8 fits, in every run with noise_features = 100" in limits(result)["failed"]
    )
    found = result.effects.query("classifier == 'lda' and response == 'CR'").set_index("term")
    assert found.effect.drop("Baseline").isna().all()
    assert found.alone.notna().to_dict() == {t: t == "label_noise" for t in found.index}
    assert "Only logistic has results" in repr(result)


@pytest.mark.slow
def test_labels_stay_text_everywhere(tmp_path, pdf_pages):
    labels = ["<script>", "$x$", "=1+1"]
    table = blobs(classes=labels).rename(columns={"x1": "<img src=x>"})
    spdoe.screen(table_study(table, classifiers={"=1+1": "lda"}), out=tmp_path, jobs=1)
    html = (tmp_path / "report.html").read_text("utf-8")
    assert "<script" not in html
    assert "<img src=x" not in html
    text = " ".join(pdf_pages(tmp_path / "report.pdf"))
    assert all(word in text for word in [*labels, "<img src=x>"])
    figure = b64decode(re.findall(r'base64,([^"]+)', html)[-1]).decode()
    assert "<script" not in figure
    assert re.search(r"<!-- [^>]*\$", figure)  # matplotlib notes each label before its outlines
    for name in ("results", "effects"):
        cells = pd.read_csv(tmp_path / f"{name}.csv", header=None, dtype=str).stack().dropna()
        assert not cells.str.startswith("=").any()


@pytest.mark.parametrize(
    ("factors", "budget", "runs", "aliased"),
    [(1, None, 2, 0), (4, None, 16, 0), (5, None, 16, 0), (6, None, 32, 0), (7, None, 64, 0),
     (6, 20, 16, 2), (7, 8, 8, 1)],
)  # fmt: skip
def test_auto_is_the_smallest_plan_that_keeps_interactions_apart(factors, budget, runs, aliased):
    names = ["label_noise", "missing", "test_noise", "test_offset", "deflected_rows"]
    levels = {name: [0, 0.1] for name in names} | {"noise_features": [0, 3], "train_size": [1, 0.5]}
    design = {"type": "auto", "max_runs": budget}
    study = prepared(
        "screen", table_study(blobs(), factors=dict(list(levels.items())[:factors]), design=design)
    )[0]
    assert len(study.core.runs) == runs
    mixed = [
        term
        for term, others in spdoe.design.plans.aliases(study.core.coded(), study.terms).items()
        if others
    ]
    assert min(map(len, mixed), default=0) == aliased
    highs = (study.plan.coded() > 0).sum(axis=1)
    assert ((highs == 0).sum(), (highs == 1).sum()) == (1, factors)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"factors": {"train_size": ["all", 500]}}, "only 90 rows"),
        ({"factors": {"train_size": ["all", 2]}}, "2 rows for 3 classes"),
        ({"factors": {"imbalance": [1, 1000]}}, "smallest class no row"),
        ({"factors": {"kurtosis": [3, 5]}}, "only to simulated data"),
        ({"factors": {"noise_features": [0, 10**10]}}, "memory"),
        ({"fixed": {"deflected_rows": 0.5, "deflected_variables": 4}}, "the table has 3"),
        ({"reference": "bayes"}, "no reference"),
        ({"data": {"simulate": "garczarek"}, "fixed": {"missing": 0.1}}, "reference: none"),
        ({"data": {"file": "t.csv"}}, "target: this key is required"),
        ({"data": {"dataset": "wines"}}, "Did you mean 'wine'"),
        ({"data": {"dataset": "wine", "test_size": 178}}, "below the 178 rows"),
        (
            {"design": {"max_runs": 2}, "factors": {"missing": [0, 0.1], "test_noise": [0, 1]}},
            "at least 4",
        ),
    ],
)
def test_a_study_that_the_table_cannot_serve_is_refused(changes, message):
    with pytest.raises(spdoe.InputError, match=message):
        prepared("screen", table_study(blobs(), **changes))


def test_faults_work_on_simulated_data_too(small):
    factors = {"label_noise": [0, 0.4], "imbalance": [1, 10], "noise_features": [0, 30]}
    result = spdoe.screen(small | {"factors": factors, "fixed": {"train_size": 120}}, jobs=1)
    assert (
        result.results.query("classifier == 'bayes'").groupby("replicate").CR.nunique().max() == 1
    )
    mains = result.effects.query("classifier == 'lda' and response == 'rCR' and term in @factors")
    assert (mains.effect < 0).all()
