"""The Gaussian, the user's own and the plasmode populations, against closed forms."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad
from scipy.spatial.distance import pdist
from scipy.special import expit
from scipy.stats import chi2, multivariate_normal, norm
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

import spdoe
from spdoe.evaluation.populations import Gaussian
from spdoe.evaluation.settings import defaults
from spdoe.evaluation.sources import Simulated
from spdoe.simulate.streams import Streams
from tests.helpers import blobs, customer_pipeline, customers, limits, text_of


def gaussian(rows, **settings):
    source = Simulated(Gaussian(), rows)
    return source.posteriors("bayes", defaults(source.settings) | settings, Streams(1, 1))


def bayes_error(**settings):
    split, posteriors = gaussian(100_000, **settings)
    return np.mean(posteriors.argmax(axis=1) != split.y_test)


@pytest.mark.parametrize(("predictors", "relevant"), [(1, "all"), (7, "all"), (7, 3)])
def test_two_classes_err_as_the_normal_tail_at_half_their_distance(predictors, relevant):
    error = bayes_error(classes=2, separation=2.0, predictors=predictors, relevant=relevant)
    assert error == pytest.approx(norm.cdf(-1), abs=0.004)


@pytest.mark.parametrize("classes", [3, 5])
def test_classes_on_a_circle_err_as_craigs_formula_says(classes):
    integral = quad(lambda t: np.exp(-(2.5**2) / 8 / np.sin(t) ** 2), 0, np.pi - np.pi / classes)
    assert bayes_error(classes=classes, separation=2.5) == pytest.approx(
        integral[0] / np.pi, abs=0.005
    )


def test_two_clusters_of_two_classes_are_the_xor_problem():
    one_sign = norm.cdf(-1.5)
    assert bayes_error(classes=2, clusters=2) == pytest.approx(
        2 * one_sign * (1 - one_sign), abs=0.004
    )


def test_unequal_covariances_alone_part_the_classes_by_their_radius():
    small, large, width = 0.5, 2.0, 4
    radius = width * np.log(large / small) / (1 / small - 1 / large)
    wanted = (chi2.sf(radius / small, width) + chi2.cdf(radius / large, width)) / 2
    error = bayes_error(classes=2, separation=0.0, covariance_ratio=4.0, predictors=6, relevant=4)
    assert error == pytest.approx(wanted, abs=0.005)


def test_the_posterior_is_that_of_scipys_normal_densities():
    split, posteriors = gaussian(90_000, predictors=3, covariance_ratio=3.0)
    rows = [split.X_test[split.y_test == k] for k in range(3)]
    densities = np.array(
        [multivariate_normal(X.mean(0), np.cov(X.T)).pdf(split.X_test[:500]) for X in rows]
    )
    assert posteriors[:500] == pytest.approx((densities / densities.sum(0)).T, abs=0.03)
    assert pdist([X.mean(0) for X in rows]) == pytest.approx([3, 3, 3], abs=0.04)


@given(
    classes=st.integers(2, 5),
    clusters=st.integers(1, 3),
    predictors=st.integers(1, 4),
    moments=st.sampled_from([(0.0, 3.0), (0.0, 8.0), (0.8, 3.2), (-1.0, 6.0)]),
    ratio=st.sampled_from([1.0, 5.0]),
)
def test_the_rule_is_right_as_often_as_it_says(classes, clusters, predictors, moments, ratio):
    shape = {"skewness": moments[0], "kurtosis": moments[1], "covariance_ratio": ratio}
    split, posteriors = gaussian(
        6000, classes=classes, clusters=clusters, predictors=predictors, separation=2.0, **shape
    )
    right = np.mean(posteriors.argmax(axis=1) == split.y_test)
    assert right == pytest.approx(posteriors.max(axis=1).mean(), abs=0.025)


def test_each_run_is_measured_with_its_own_number_of_classes():
    study = {
        "data": {"simulate": "gaussian", "test_size": 300},
        "replicates": 2,
        "classifiers": ["lda"],
    }
    study["measures"] = ["Ac", "roc_auc", "rCR"]
    both = spdoe.screen(
        study | {"factors": {"classes": [2, 4], "predictors": [2, 5]}}, jobs=1
    ).results
    two = spdoe.screen(
        study | {"factors": {"predictors": [2, 5]}, "fixed": {"classes": 2}}, jobs=1
    ).results
    own = both[both.classes == 2].sort_values(["predictors", "replicate", "classifier"])
    wanted = two.sort_values(["predictors", "replicate", "classifier"])
    for name in ("Ac", "AS", "rCR", "roc_auc", "local_CR_2"):
        assert own[name].tolist() == pytest.approx(wanted[name].tolist())
    assert own.local_CR_4.isna().all()
    assert both[both.classes == 4].local_CR_4.notna().all()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"fixed": {"relevant": 11}}, "only 10 predictors"),
        ({"fixed": {"missing": 0.1}}, "no exact Bayes rule under missing"),
        ({"fixed": {"deflected_rows": 0.1}}, "no exact Bayes rule under deflected_rows"),
        ({"measures": ["recall_1"]}, "the classes differ between the runs"),
        ({"costs": {1: {2: 3}}}, "the classes differ between the runs"),
        (
            {"factors": {"predictors": [2, 5], "b": {"fault": "blank", "levels": [0, 1]}}},
            "predictors differ",
        ),
    ],
)
def test_what_a_gaussian_study_cannot_mean_is_refused(keys, message):
    study = {
        "data": {"simulate": "gaussian"},
        "factors": {"classes": [2, 3]},
        "classifiers": ["lda"],
    }
    with pytest.raises(spdoe.InputError, match=message):
        spdoe.screen(study | keys)


class World:
    """Two normal classes in one predictor, of which the sick are the rarer."""

    def __init__(self, gap=2.0, prevalence=0.3):
        self.gap, self.prevalence = gap, prevalence

    def draw(self, rows, rng):
        sick = rng.random(rows) < self.prevalence
        table = {
            "level": rng.standard_normal(rows) + self.gap * sick,
            "ward": rng.choice(["a", "b"], rows),
        }
        return pd.DataFrame(table), np.where(sick, "sick", "well")

    def posterior(self, X):
        odds = np.log(self.prevalence / (1 - self.prevalence))
        sick = expit(odds + self.gap * (X.level - self.gap / 2))
        return pd.DataFrame({"well": 1 - sick, "sick": sick})


def own_study(population, **keys):
    study = {
        "data": {"simulate": population, "test_size": 4000},
        "replicates": 2,
        "classifiers": ["lda"],
    }
    return study | {"factors": {"gap": [1, 3]}} | keys


def test_a_functions_arguments_are_settings_and_its_posterior_the_reference():
    result = spdoe.screen(own_study(World, fixed={"prevalence": 0.5}), jobs=1)
    rates = result.results.query("classifier == 'bayes'").groupby("gap").CR.mean()
    assert rates.tolist() == pytest.approx(norm.cdf([0.5, 1.5]), abs=0.015)
    assert result.results.rCR.min() > 0.98
    assert "miscalibrated" not in limits(result)


def test_the_rarer_class_of_an_own_population_is_the_positive_one():
    result = spdoe.screen(own_study(World, measures=["recall"], fixed={"prevalence": 0.1}), jobs=1)
    assert result.results.query("gap == 1").recall.max() < 0.2


@pytest.mark.slow
def test_own_populations_serve_compare_and_tune_with_their_ratios():
    study = {"data": {"simulate": World, "test_size": 2000}, "fixed": {"gap": 3, "train_size": 200}}
    compared = spdoe.compare(study, classifiers="lda", measures="rCR", jobs=1)
    table = compared.measures.query("scaling == 'beta'").set_index("classifier")
    assert table.rAc["lda"] == pytest.approx(table.Ac["lda"] / table.Ac["bayes"])
    assert 0.97 < table.rCR["lda"] < 1.01
    search = {
        "classifier": "logistic",
        "parameters": {"C": [0.1, 10.0]},
        "measures": ["rCR", "rAS"],
    }
    held = spdoe.tune(study | search, evaluations=5, jobs=1).summary["held_out"]
    assert held["rCR"] == pytest.approx((1 - held["tuned"]["value"]) / table.CR["bayes"])
    assert "rAS" in held


def test_a_fault_that_hides_the_rule_is_named_and_nothing_is_compared_with_it():
    study = {
        "data": {"simulate": World, "test_size": 200},
        "fixed": {"test_noise": 1, "train_size": 99},
    }
    result = spdoe.compare(study, classifiers="lda", jobs=1)
    assert "not known under test_noise" in limits(result)["no-bayes-rule"]
    assert set(result.measures.classifier) == {"lda"}
    with pytest.raises(spdoe.InputError, match="rCR needs the Bayes rule"):
        spdoe.compare(study, classifiers="lda", measures="rCR")


def test_a_posterior_that_forgets_the_prior_is_warned_of_in_whichever_run():
    class Careless(World):
        def posterior(self, X):
            return World(self.gap, 0.5).posterior(X)

    study = own_study(Careless, factors={"prevalence": [0.5, 0.3]})
    with pytest.warns(spdoe.SpdoeWarning, match="not calibrated on its own draws") as caught:
        result = spdoe.screen(study, jobs=1)
    assert "prevalence 0.3" in limits(result)["miscalibrated"]
    assert caught[0].filename == __file__


def test_without_a_posterior_there_is_no_reference():
    class Blind(World):
        posterior = None

    assert "rCR" not in spdoe.screen(own_study(Blind), jobs=1).results
    with pytest.raises(spdoe.InputError, match="has no such rule"):
        spdoe.screen(own_study(Blind, reference="bayes"))


def broken(draw=World.draw, posterior=World.posterior):
    return type("Broken", (World,), {"draw": draw, "posterior": posterior})


def with_y(change):
    return broken(
        lambda self, rows, rng: (lambda X, y: (X, change(y)))(*World.draw(self, rows, rng))
    )


@pytest.mark.parametrize(
    ("population", "message"),
    [
        (lambda gap=1: None, "must return an object with the method draw"),
        (lambda gap, size: World(), "missing a required argument: 'size'"),
        (lambda gap=1, missing=0: World(), "argument missing has the name of one of spdoe's"),
        (broken(lambda self, rows, rng: 1 / 0), "raised ZeroDivisionError.*in draw"),
        (broken(lambda self, rows, rng: World.draw(self, rows, rng)[0]), r"must return \(X, y\)"),
        (broken(lambda self, rows, rng: World.draw(self, rows // 2 * 2, rng)), "was asked to draw"),
        (
            broken(lambda self, rows, rng: World.draw(self, rows, np.random.default_rng())),
            "other rows each time",
        ),
        (
            broken(lambda self, rows, rng: World.draw(self, rows, np.random.default_rng(1))),
            "same rows whatever",
        ),
        (
            broken(lambda self, rows, rng: (rng.random(rows) + np.inf, np.arange(rows) % 2)),
            "infinite",
        ),
        (with_y(lambda y: np.zeros(len(y))), "from 2 to 1,000 classes"),
        (with_y(lambda y: np.arange(len(y)) / 7), "from 2 to 1,000 classes"),
        (with_y(lambda y: np.where(y == "sick", np.nan, 1)), "missing label"),
        (
            broken(posterior=lambda self, X: np.ones((len(X), 3)) / 3),
            "a column for each of the classes",
        ),
        (broken(posterior=lambda self, X: np.ones((len(X), 2))), "probabilities with sum 1"),
    ],
)
def test_a_broken_population_is_refused_before_any_fit(population, message):
    with pytest.raises(spdoe.InputError, match=message):
        spdoe.screen(own_study(population))


WORLD = """
import numpy as np
class population:
    def __init__(self, gap=2.0, means=(0, 1)):
        self.gap, self.means = gap, np.array(means)
    def draw(self, rows, rng):
        y = np.random.randint(2, size=rows)
        return np.random.randn(rows) + self.gap * self.means[y], y
"""


@pytest.mark.slow
def test_a_population_in_a_file_reaches_the_workers_and_the_cache_key(save, tmp_path):
    save(WORLD, "world.py")
    study = save(own_study("world.py:population", factors={"means": [[0, 1], [0, 2]]}))
    first = spdoe.screen(study, jobs=2, out=tmp_path / "out", report=False).results
    assert first.groupby("run").CR.mean().tolist() == pytest.approx(norm.cdf([1, 2]), abs=0.02)
    assert first.equals(spdoe.screen(study, jobs=1).results)
    save(WORLD.replace("gap=2.0", "gap=0.0"), "world.py")
    assert spdoe.screen(study, jobs=1, out=tmp_path / "out", report=False).results.CR.max() < 0.55


def plasmode(table, **keys):
    return {"simulate": "plasmode", "file": table, "target": "y"} | keys


@pytest.mark.slow
def test_a_plasmodes_bayes_rate_is_that_of_the_teacher_fitted_outside():
    table = blobs(800, gap=1.2)
    X = table.drop(columns="y")
    wanted = LogisticRegression().fit(X, table.y).predict_proba(X).max(axis=1).mean()
    study = {
        "data": plasmode(table, teacher=LogisticRegression()),
        "factors": {"train_size": ["all", 20]},
    }
    result = spdoe.screen(study | {"classifiers": ["logistic"], "replicates": 20}, jobs=1)
    fits = result.results
    assert fits.query("classifier == 'bayes'").CR.mean() == pytest.approx(wanted, abs=0.02)
    assert fits.query("classifier == 'logistic' and run == 1").rCR.mean() == pytest.approx(
        1, abs=0.015
    )
    assert "favours models like the teacher" in limits(result)["plasmode"]
    assert "memorised" not in limits(result)["plasmode"]
    # The replicates are independent, so the interval is the plain one.
    changes = fits.query("classifier == 'logistic'").pivot(
        index="replicate", columns="run", values="rCR"
    )
    assert result.effects.se[1] == pytest.approx((changes[2] - changes[1]).sem())


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Dropped as")
def test_a_plasmode_gives_a_pipeline_its_table_in_every_command(tmp_path):
    data, mine = (
        plasmode(customers(), teacher=RandomForestClassifier(20)),
        {"mine": customer_pipeline()},
    )
    study = {
        "data": data,
        "factors": {"label_noise": [0, 0.3]},
        "classifiers": mine,
        "replicates": 2,
    }
    spdoe.screen(study, jobs=1, out=tmp_path, pdf=False)
    assert "This teacher has partly memorised the table" in text_of(tmp_path)
    for fixed in ({}, {"train_size": 100}):
        result = spdoe.compare(
            {"data": data, "fixed": fixed, "classifiers": mine}, repeats=1, jobs=1
        )
        assert result.measures.query("classifier == 'mine'").rCR.between(0.7, 1).all()
        assert "plasmode" in limits(result)
    search = {
        "classifier": customer_pipeline(),
        "parameters": {"logisticregression__C": [0.1, 9.0]},
    }
    assert (
        0.7
        < spdoe.tune({"data": data} | search, evaluations=5, jobs=1).summary["held_out"]["rCR"]
        < 1
    )


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"simulate": "plasmode"}, "Add file and target"),
        (plasmode(blobs(), teacher="linear-svm"), "this one gives none"),
        (plasmode(blobs(), teacher="forrest"), "data.teacher: .*unknown classifier"),
        (plasmode(blobs(), split={"leave_out": "x1"}), "does not apply to a plasmode"),
        ({"dataset": "iris", "teacher": "lda"}, "applies only to simulate: plasmode"),
    ],
)
def test_mistakes_in_a_plasmode_are_refused(data, message):
    with pytest.raises(spdoe.InputError, match=message):
        spdoe.screen({"data": data, "factors": {"label_noise": [0, 0.1]}, "classifiers": ["lda"]})


def test_an_imbalance_keeps_the_size_and_the_mix_of_an_own_populations_rows():
    def in_blocks(self, rows, rng):
        X, y = World.draw(self, rows, rng)
        order = np.argsort(X.level.to_numpy())
        return X.iloc[order], y[order]

    factors, fixed = {"imbalance": [1, 2]}, {"prevalence": 0.05, "train_size": 400}
    study = own_study(broken(in_blocks), factors=factors, fixed=fixed, measures="balanced_accuracy")
    fits = spdoe.screen(study, jobs=1).results.query("classifier == 'lda'")
    assert set(fits.train_rows) == {400}
    assert fits.balanced_accuracy.min() > norm.cdf(1) - 0.04
