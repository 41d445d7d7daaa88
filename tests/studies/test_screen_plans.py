"""Categories, shared parameters, plans from a file, and predictions from a screening."""

import numpy as np
import pandas as pd
import pytest
from sklearn.svm import SVC
from statsmodels.formula.api import ols

import spdoe
from tests.helpers import text_of

BASE = {
    "seed": 1,
    "replicates": 3,
    "data": {"simulate": "gaussian", "test_size": 150},
    "measures": "CR",
}
BASE |= {"fixed": {"train_size": 90}, "classifiers": ["lda"], "reference": "none"}
KERNELS = ["linear", "rbf", "poly", "sigmoid"]
CATEGORIES = BASE | {
    "classifiers": {"svc": SVC(), "lda": "lda"},
    "factors": {"kernel": {"sets": "svc.kernel", "levels": KERNELS}, "label_noise": [0, 0.3]},
}


@pytest.fixture(scope="module")
def by_kernel():
    return spdoe.screen(CATEGORIES, jobs=1)


def test_each_category_is_set_against_the_first(by_kernel):
    means = (
        by_kernel.results.query("classifier == 'svc'")
        .groupby(["kernel", "label_noise"])
        .CR.mean()
        .unstack()
    )
    effects = by_kernel.effects.query("classifier == 'svc'").set_index("term")
    assert list(by_kernel.plan) == ["run", "kernel", "label_noise"]
    assert len(by_kernel.plan) == 8
    assert effects.effect["Baseline"] == pytest.approx(means.loc["linear", 0])
    assert effects.effect["label_noise"] == pytest.approx((means[0.3] - means[0]).mean())
    for kernel in KERNELS[1:]:
        gaps = means.loc[kernel] - means.loc["linear"]
        assert effects.effect[f"kernel[{kernel}]"] == pytest.approx(gaps.mean())
        assert effects.alone[f"kernel[{kernel}]"] == pytest.approx(gaps[0])
        assert effects.effect[f"kernel[{kernel}]:label_noise"] == pytest.approx(
            (gaps[0.3] - gaps[0]) / 2
        )
    assert set(effects.aliases) == {""}
    others = by_kernel.effects.query("classifier == 'lda' and term.str.contains('kernel')")
    assert (others.effect == 0).all()


def test_a_saturated_model_predicts_each_runs_mean_and_interval(by_kernel):
    own = by_kernel.results.query(
        "classifier == 'svc' and kernel == 'poly' and label_noise == 0.3"
    ).CR
    found = (
        by_kernel.predict({"kernel": "Poly", "label_noise": 0.3}).set_index("classifier").loc["svc"]
    )
    assert found.predicted == pytest.approx(own.mean())
    assert found.ci_high - found.predicted == pytest.approx(4.302653 * own.sem())
    assert not found.extrapolated
    assert by_kernel.predict({"kernel": "rbf", "label_noise": 0.31}).extrapolated.all()
    with pytest.raises(spdoe.InputError, match="no setting for 'label_noise'"):
        by_kernel.predict({"kernel": "rbf"})


@pytest.mark.slow
def test_categories_have_a_report_and_a_stored_study(tmp_path):
    factors = {
        "k": {"sets": "knn.k", "levels": [5, 1, 15], "type": "categorical"},
        "label_noise": [0, 0.3],
    }
    factors["depth"] = {"sets": "random-forest.max_depth", "levels": [None, 1, 3]}
    classifiers = {
        "knn": "knn",
        "random-forest": {"class": "random-forest", "params": {"n_estimators": 5}},
    }
    keys = {
        "design": {"type": "optimal", "runs": 10, "singles": True},
        "analysis": {"model": ["k", "depth", "label_noise"]},
    }
    keys |= {"require": {"measure": "CR", "under": "k", "loses_at_most": 0.9}, "matters_if": 0.02}
    result = spdoe.screen(
        BASE | keys | {"factors": factors, "classifiers": classifiers},
        jobs=1,
        out=tmp_path,
        pdf=False,
    )
    assert set(result.effects.term) == {
        "Baseline",
        "k[1]",
        "k[15]",
        "depth[1]",
        "depth[3]",
        "label_noise",
    }
    assert "combinations of 3 factors" in text_of(tmp_path)
    assert result.passed
    point = {"k": 15, "depth": None, "label_noise": 0.1}
    assert spdoe.load(tmp_path).predict(point).equals(result.predict(point))


@pytest.mark.parametrize("sets", [["lda.shrinkage", "qda.shrinkage"], "*.shrinkage"])
@pytest.mark.slow
def test_one_factor_sets_a_parameter_in_several_classifiers(sets):
    study = BASE | {"classifiers": ["lda", "qda", "nb"]}
    shared = spdoe.screen(study | {"factors": {"s": {"sets": sets, "levels": [0, 0.9]}}}, jobs=1)
    for label in ("lda", "qda"):
        own = {
            "classifiers": [label],
            "factors": {"s": {"sets": f"{label}.shrinkage", "levels": [0, 0.9]}},
        }
        alone = spdoe.screen(study | own, jobs=1).results
        assert shared.results.query("classifier == @label").Ac.tolist() == alone.Ac.tolist()
    assert shared.effects.query("classifier == 'nb'").effect.iloc[-1] == 0
    with pytest.raises(spdoe.InputError, match=r"qda\.shrinkage is also set by `fixed`"):
        spdoe.screen(
            study
            | {"factors": {"s": {"sets": sets, "levels": [0, 0.9]}}, "fixed": {"qda.shrinkage": 0}}
        )


SURFACE = BASE | {
    "classifiers": ["lda", "nb"],
    "factors": {"separation": [1.5, 3.5], "label_noise": [0.1, 0.3], "predictors": [4, 12]},
    "design": {"type": "central-composite", "alpha": "face-centred"},
}


@pytest.fixture(scope="module")
def surface():
    return spdoe.screen(SURFACE, jobs=1)


def test_predictions_are_those_of_statsmodels(surface):
    names = list(SURFACE["factors"])
    formula = f"CR ~ ({'+'.join(names)})**2 + " + "+".join(f"I({name}**2)" for name in names)
    points = pd.DataFrame([[2, 0.15, 5], [3.6, 0.2, 8]], columns=names)
    wanted = ols(formula, surface.results.query("classifier == 'nb'")).fit().predict(points)
    found = surface.predict(points).query("classifier == 'nb'")
    assert found.predicted.tolist() == pytest.approx(wanted.tolist())
    assert found.extrapolated.tolist() == [False, True]


def test_contours_have_the_chosen_axes_and_one_scale(surface):
    panels = surface.contour("predictors", "separation", at={"label_noise": 0.3}).axes[:2]
    assert {(ax.get_xlabel(), ax.get_ylabel()) for ax in panels} == {("predictors", "separation")}
    assert np.array_equal(*(ax.collections[0].levels for ax in panels))
    with pytest.raises(spdoe.InputError, match="two different factors"):
        surface.contour("predictors", "predictors")
    with pytest.raises(spdoe.InputError, match=r"analysis\.contours: unknown factor"):
        spdoe.screen(SURFACE | {"analysis": {"contours": ["predictors", "gap"]}})


@pytest.mark.slow
def test_a_plan_is_read_as_users_save_it(surface, tmp_path):
    path = tmp_path / "plan.csv"
    path.write_text(
        "My plan;;;\n"
        + surface.plan.rename(columns=str.upper).to_csv(sep=";", decimal=",", index=False)
    )
    again = spdoe.screen(SURFACE | {"design": {"file": path}}, jobs=1)
    pd.testing.assert_frame_equal(again.effects, surface.effects)


@pytest.mark.slow
def test_a_coded_plan_must_say_so(by_kernel):
    coded = pd.DataFrame(
        {"separation": [-1, 1, -1, 1], "label_noise": [-1, -1, 1, 1], "predictors": [1, -1, -1, 1]}
    )
    with pytest.raises(spdoe.InputError, match="Add coded: true"):
        spdoe.screen(SURFACE | {"design": {"file": coded}})
    result = spdoe.screen(SURFACE | {"design": {"file": coded, "coded": True}}, jobs=1)
    assert result.plan.predictors.tolist() == [12, 4, 4, 12]
    assert result.effects.aliases[1] == "label_noise:predictors (+1)"
    again = spdoe.screen(CATEGORIES | {"design": {"file": by_kernel.plan}}, jobs=1)
    pd.testing.assert_frame_equal(again.effects, by_kernel.effects)
    with pytest.raises(spdoe.InputError, match="kernel takes only"):
        spdoe.screen(CATEGORIES | {"design": {"file": by_kernel.plan.query("kernel != 'rbf'")}})


def test_a_plan_that_misses_the_levels_is_refused():
    runs = pd.DataFrame({"label_noise": [0, 1, 0, 1], "separation": [1, 1, 3, 3]})
    study = BASE | {"factors": {"label_noise": [0, 0.3], "separation": [1, 3]}}
    with pytest.raises(spdoe.InputError, match=r"would run it from 0\.0 to 1\.0"):
        spdoe.screen(study | {"design": {"file": runs}})
