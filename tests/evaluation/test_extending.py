"""A measure, a fault, a population and a model format each take only one definition."""

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import norm

import spdoe
from spdoe.evaluation.faults import FAULTS, TEST, Fault
from spdoe.evaluation.measures import MEASURES, mean_of
from spdoe.evaluation.models.formats import LOADERS
from spdoe.evaluation.populations import POPULATIONS, Population
from spdoe.evaluation.settings import Setting, between
from tests.helpers import blobs, predictions, prepared, table_study, text_of

DOUBT = mean_of(
    lambda p: 1 - p.probabilities.max(axis=1),
    name="doubt",
    description="the probability left for the other classes",
    greater_is_better=False,
    reads="probabilities",
)
FLIP = Fault(
    (Setting("flip", 0.0, between(0, 1), "share of test rows whose signs are reversed"),),
    TEST,
    lambda split, values, streams: split.with_predictors(
        "test",
        split.X_test
        * np.where(streams("flip").random((len(split.y_test), 1)) < values["flip"], -1, 1),
    ),
    drawn=True,
)


class TwoNormals(Population):
    name, classes, predictors = "two-normals", ("left", "right"), ("x",)
    settings = (Setting("gap", 2.0, between(0), "distance between the means", graded=False),)

    def draw(self, rows, rng):
        y = np.arange(rows) % 2
        return (rng.standard_normal(rows) + self.values["gap"] * (y - 0.5))[:, None], y

    def posterior(self, X):
        return expit(self.values["gap"] * X * [-1, 1])


@pytest.mark.slow
def test_a_new_measure_serves_every_command_and_its_report(monkeypatch, tmp_path):
    monkeypatch.setitem(MEASURES, "doubt", DOUBT)
    keys, data = {"measures": ["doubt"]}, {"file": blobs(), "target": "y"}
    study = table_study(blobs(), replicates=5, matters_if=0.01, **keys)
    screened = spdoe.screen(study, jobs=2, out=tmp_path, pdf=False)
    assert screened.effects.set_index("term").verdict["label_noise"] == "hurts"
    assert "doubt is the probability left for the other classes (lower is better)" in text_of(
        tmp_path
    )

    search = {"data": data, "classifier": "logistic", "parameters": {"C": [0.01, 1.0]}}
    assert spdoe.tune(search | keys, evaluations=5, jobs=1).best_params["C"] > 0.8
    ranked = spdoe.compare(
        {"data": data, "folds": 3}, classifiers="nn,lda", repeats=1, jobs=1, **keys
    )
    assert ranked.measures.classifier[0] == "lda"
    scored = spdoe.score(predictions(), "y", jobs=1, **keys).measures.doubt[0]
    assert scored == pytest.approx(1 - predictions()[list("abc")].max(axis=1).mean())

    monkeypatch.delitem(MEASURES, "doubt")
    assert repr(spdoe.load(tmp_path)) == repr(screened)


@pytest.mark.slow
def test_a_new_fault_is_a_factor_that_shares_its_fits(monkeypatch, tmp_path):
    monkeypatch.setitem(FAULTS, "flip", FLIP)
    table = blobs(2000, "ab", 1, gap=12).assign(x1=lambda t: t.x1 - 6)
    study = table_study(table, factors={"flip": [0, 0.3]}, classifiers=["lda"], replicates=4)
    result = spdoe.screen(study, jobs=2, out=tmp_path, pdf=False)
    assert result.effects.effect[1] == pytest.approx(-0.3, abs=0.03)
    assert "share of test rows whose signs are reversed" in text_of(tmp_path)
    assert len({job.family for job in prepared("screen", study).jobs}) == 1
    with pytest.raises(spdoe.InputError, match="flip should be less than or equal to 1"):
        spdoe.screen(study | {"factors": {"flip": [0, 2]}})


@pytest.mark.slow
def test_a_new_population_brings_its_settings_and_its_bayes_rule(monkeypatch):
    monkeypatch.setitem(POPULATIONS, "two-normals", TwoNormals)
    data = {"simulate": "two-normals", "test_size": 6000}
    study = {"data": data, "factors": {"gap": [1, 3], "label_noise": [0, 0.2]}, "replicates": 2}
    results = spdoe.screen(study | {"classifiers": ["lda"]}, jobs=2).results
    rates = results.query("classifier == 'bayes'").groupby("gap").CR.mean()
    assert rates.tolist() == pytest.approx(norm.cdf([0.5, 1.5]), abs=0.015)
    assert results.rCR.min() > 0.98

    ranked = spdoe.compare({"data": data, "fixed": {"gap": 3}}, classifiers="lda", jobs=1).measures
    assert set(ranked.classifier) == {"bayes", "lda"}
    tuned = spdoe.tune({"data": data, "fixed": {"train_size": 100}}, evaluations=5, jobs=1)
    assert tuned.summary["held_out"]["tuned"]["value"] == pytest.approx(norm.cdf(-1), abs=0.04)
    with pytest.raises(spdoe.InputError, match="no exact Bayes rule under deflected_rows"):
        spdoe.screen(study | {"classifiers": ["lda"], "fixed": {"deflected_rows": 0.5}})


def test_a_new_model_format_takes_only_its_loader(monkeypatch, tmp_path):
    def load(path):
        slope = float(path.read_text())
        return lambda rows: expit(slope * rows.x1.to_numpy())

    monkeypatch.setitem(LOADERS, ".slope", load)
    (model := tmp_path / "model.slope").write_text("2")
    table = blobs(400, "ab", 1, gap=4).assign(x1=lambda t: t.x1 - 2, y=lambda t: t.y == "b")
    scan = spdoe.stress(model, table, "y", jobs=1).scan
    assert scan.query("fault == 'shuffle'").change.min() == pytest.approx(-0.5, abs=0.1)
