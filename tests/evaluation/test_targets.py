"""The calibration measures against statsmodels, and measures that are best at a target."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import spdoe
from spdoe.evaluation.measures import MEASURES
from spdoe.evaluation.measures.measure import Predictions

INTERCEPT, SLOPE = MEASURES["calibration_intercept"], MEASURES["calibration_slope"]


def of(log_odds, y):
    p = expit(np.column_stack([-log_odds, log_odds]))
    return Predictions(p, y, p.argmax(axis=1), np.arange(2), positive=1)


def drawn(rng, rows):
    true = rng.normal(-1, 1.5, rows)
    return true, (rng.random(rows) < expit(true)).astype(int)


@given(st.integers(0, 999), st.floats(-12, 12), st.floats(0.05, 3))
def test_they_are_the_coefficients_of_logistic_regressions(seed, shift, stretch):
    true, y = drawn(np.random.default_rng(seed), 300)
    claimed, rows = shift + stretch * true, np.arange(300)
    keys = {"family": sm.families.Binomial()}
    fits = {
        INTERCEPT: sm.GLM(y, np.ones(300), offset=claimed, **keys),
        SLOPE: sm.GLM(y, sm.add_constant(claimed), **keys),
    }
    for measure, model in fits.items():
        fit = model.fit(cov_type="HC0", tol=1e-12)
        value, *influence = measure.with_influence(of(claimed, y), rows, 300)
        assert value == pytest.approx(fit.params[-1], abs=1e-6)
        assert np.linalg.norm(influence) == pytest.approx(fit.bse[-1], rel=1e-4)


def test_the_slope_is_blank_if_the_probabilities_are_constant_or_separate_the_classes():
    y = np.arange(20) % 4 // 3
    assert np.isnan([SLOPE.score(of(x, y)) for x in (np.zeros(20), y - 0.5, 0.5 - y)]).all()
    assert INTERCEPT.score(of(np.zeros(20), y)) == pytest.approx(np.log(1 / 3))
    assert INTERCEPT.score(of(np.full(20, 800.0), y)) == pytest.approx(np.log(1e-15 / 3))


@pytest.mark.parametrize(("start", "step"), [(0, 0.02), (0.03, -0.04), (0, 0.5), (1, 0.02)])
def test_the_interval_of_a_change_in_distance_covers_even_at_the_target(start, step):
    rng, distance, covered = np.random.default_rng(0), INTERCEPT.distance(), []
    for _ in range(200):
        true, y = drawn(rng, 1000)
        before, after = (
            distance.with_influence(of(true + shift, y), np.arange(1000) % 50, 50)
            for shift in (start, start + step)
        )
        change, *influence = after - before
        truth = abs(start + step) - abs(start)
        covered.append(abs(change - truth) <= 2 * np.linalg.norm(influence) + 1e-7)
    assert np.mean(covered) > 0.88


def table(rows, seed=0):
    true, y = drawn(np.random.default_rng(seed), rows)
    return pd.DataFrame({"x": true, "sick": y})


def ratio(y, probabilities):
    return y.mean() / probabilities[1].mean()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("measure", "name"),
    [
        ("calibration_intercept", "calibration_intercept"),
        ({"function": ratio, "better": {"closest_to": 1}}, "ratio"),
    ],
)
def test_stress_finds_harm_on_both_sides_of_the_target(measure, name):
    train = table(20_000)
    model = LogisticRegression().fit(train[["x"]], train.sick)
    need = {"measure": name, "under": "any", "loses_at_most": 0.1}
    keys = {"measures": [measure], "faults": "shift", "matters_if": {name: 0.1}, "require": need}
    result = spdoe.stress(model, table(4000, 1), "sick", jobs=1, **keys)
    changes = result.scan.pivot(index="factor", columns="measure", values="change")
    assert sorted(np.sign(changes[name])) == [-1, 1]
    assert (changes[f"{name}_distance"] > 0.3).all()
    assert result.requirements.status.tolist() == ["failed"]


def test_compare_ranks_by_the_distance(unscaled):
    classifiers = {
        name: LogisticRegression(class_weight={0: 1, 1: weight})
        for name, weight in {"too high": 4, "right": 1, "too low": 0.25}.items()
    }
    study = {"data": {"file": table(1000), "target": "sick"}, "classifiers": classifiers}
    result = spdoe.compare(study, measures="calibration_intercept", jobs=1)
    assert result.measures.sort_values("rank").classifier.iloc[0] == "right"


def test_with_three_classes_a_class_must_be_named():
    study = {"data": {"dataset": "iris"}, "classifiers": ["lda"]}
    with pytest.raises(spdoe.InputError, match="calibration_slope_setosa"):
        spdoe.compare(study, measures="calibration_slope")


def test_the_slope_can_be_the_leading_measure():
    model, rows = LogisticRegression().fit(table(2000)[["x"]], table(2000).sick), table(1000, 1)
    result = spdoe.stress(model, rows, "sick", measures="calibration_slope", faults="noise", jobs=1)
    assert (result.scan.query("measure == 'calibration_slope'").change < -0.1).all()
    assert len(result.scan)
