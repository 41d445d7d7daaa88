import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC

import spdoe
from spdoe.estimators.outputs import classify
from spdoe.estimators.registry import BUILT_IN
from tests.helpers import blobs, prepared, table_study

MODELS = """
import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

def build(C=1.0):
    return make_pipeline(FunctionTransformer(lambda X: 2 * X), LogisticRegression(C=C))

class Guess:
    def fit(self, X, y):
        self.labels = np.unique(y)

    def predict(self, X):
        return np.random.choice(self.labels, len(X))

class Raises(Guess):
    def fit(self, X, y):
        raise RuntimeError("no licence")

class Blank(LogisticRegression):
    def predict_proba(self, X):
        return super().predict_proba(X) * np.nan

def broken():
    return 1 / 0
"""


@pytest.fixture
def study(save, tmp_path):
    save(MODELS, "models.py")
    blobs(gap=4).to_csv(tmp_path / "t.csv", index=False)
    return lambda **changes: save(table_study("t.csv", **changes))


@pytest.mark.slow
def test_own_models_give_the_same_numbers_in_worker_processes(study):
    path = study(
        classifiers={
            "mine": {"factory": "models.py:build"},
            "guess": {"class": "models.Guess"},
            "forest": {
                "class": "sklearn.ensemble.RandomForestClassifier",
                "params": {"n_estimators": 3},
            },
            "scores": "sklearn.svm.SVC",
        }
    )
    one, two = (spdoe.screen(path, jobs=jobs).results for jobs in (1, 2))
    assert (one.status == "ok").all()
    assert_frame_equal(one, two, check_exact=True)


def test_an_estimator_that_raises_or_returns_nan_is_recorded(study):
    results = spdoe.screen(
        study(classifiers=["models.py:Raises", "models.py:Blank"]), jobs=1
    ).results
    assert set(results.message) == {"RuntimeError: no licence", "predict_proba returned NaN."}


@pytest.mark.slow
def test_a_parameter_is_a_factor_of_its_own_classifier_only(study):
    classifiers = {
        "mine": {"factory": "models.py:build"},
        "tree": "sklearn.tree.DecisionTreeClassifier",
    }
    factors = {"depth": {"sets": "tree.max_depth", "levels": [None, 1]}, "mine.C": [1, 1e-9]}
    result = spdoe.screen(study(classifiers=classifiers, factors=factors), replicates=5, jobs=1)
    found = result.effects.query("response == 'CR'").set_index(["classifier", "term"]).effect
    assert found["tree", "depth"] < -0.05
    assert found["mine", "mine.C"] != 0
    assert (found["mine", "depth"], found["tree", "mine.C"]) == (0, 0)


def test_an_edit_to_the_factory_or_the_table_changes_the_recipes(study, save, tmp_path):
    path = study(classifiers={"mine": {"factory": "models.py:build"}, "lda": "lda"})
    first = prepared("screen", path).study.cache_keys
    save(MODELS.replace("2 * X", "3 * X"), "models.py")
    second = prepared("screen", path).study.cache_keys
    blobs(seed=1).to_csv(tmp_path / "t.csv", index=False)
    assert (first["mine"] != second["mine"], first["lda"] == second["lda"]) == (True, True)
    assert prepared("screen", path).study.cache_keys["lda"] != first["lda"]


@pytest.mark.parametrize(
    ("block", "message"),
    [
        ({"factory": "absent.py:build"}, "cannot be read"),
        ({"factory": "models.py:nothing"}, "no attribute 'nothing'"),
        ({"factory": "models.py:broken"}, r"ZeroDivisionError.*models.py, line \d+"),
        ({"class": "nopackage.Model"}, "No module named"),
        ({"class": "sklearn.linear_model.Ridge"}, "not a classifier"),
        ({"class": "sklearn.svm.SVC", "params": {"gama": 1}}, "Did you mean 'gamma'"),
        ({"class": "sklearn.svm.SVC", "params": {"C": -1}}, "'C' parameter"),
        ({"params": {}}, "class or factory"),
    ],
)
def test_a_model_that_cannot_be_made_is_refused_at_its_line(study, block, message):
    with pytest.raises(spdoe.InputError, match=rf"study.yaml:\d+: classifiers.mine.*{message}"):
        prepared("screen", study(classifiers={"mine": block}))


def test_a_pipeline_that_picks_its_columns_gets_them_by_name():
    table = blobs(gap=0).assign(site=lambda t: t.y.where(t.index % 10 > 0, "elsewhere"))
    columns = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["site"]))
    study = table_study(table, classifiers=[make_pipeline(columns, LogisticRegression())])
    assert spdoe.screen(study, jobs=1).results.CR.min() > 0.8


@pytest.mark.parametrize("estimator", [LogisticRegression(), LinearSVC()])
def test_class_columns_are_matched_by_label_when_training_lacks_one(estimator):
    X, y = np.array([[-2.0], [-1], [1], [2]]), np.array([10, 10, 9, 9])
    found = classify(estimator.fit(X, y), X, np.unique(y), np.array([10, 2, 9]))
    memberships, assigned = found.probabilities, found.assigned
    assert assigned.tolist() == memberships.argmax(axis=1).tolist() == [0, 0, 2, 2]
    assert_allclose(memberships[:, [0, 2]].sum(axis=1), 1)


def test_every_built_in_learns_iris():
    study = table_study(None, data={"dataset": "iris"}, classifiers=list(BUILT_IN), replicates=1)
    results = spdoe.screen(study, jobs=1).results
    assert set(results.message) == {""}
    assert results.query("label_noise == 0").CR.min() > 0.75


def test_parzen_is_bayes_rule_on_kernel_densities():
    from sklearn.neighbors import KernelDensity

    table = blobs(50)
    X, y = table.drop(columns="y").to_numpy(), table.y.to_numpy()
    logs = [KernelDensity(bandwidth=0.7).fit(X[y == c]).score_samples(X + 0.3) for c in "abc"]
    joint = np.exp(logs).T * [(y == c).mean() for c in "abc"]
    found = spdoe.estimators.Parzen(0.7, standardize=False).fit(X, y).predict_proba(X + 0.3)
    assert_allclose(found, joint / joint.sum(axis=1, keepdims=True), atol=1e-9)


def test_a_screened_classifier_can_work_on_dissimilarities(save):
    table = blobs(240, "ab", 2, gap=0)
    table["y"] = np.where(np.hypot(table.x1, table.x2) > 1.18, "ring", "middle")
    table.to_csv(save("", "ring.csv"), index=False)
    both = {"plain": "lda", "distances": {"class": "lda", "dissimilarity": 15}}
    result = spdoe.screen(save(table_study("ring.csv", classifiers=both)), jobs=1)
    rates = result.results.query("label_noise == 0").groupby("classifier").CR.mean()
    assert rates["plain"] < 0.7 < 0.85 < rates["distances"]
    assert "dissimilarity: {prototypes: 15}" in result._summary.result.study.text
