"""The example that repeats the simulation of van den Goorbergh and others (2022)."""

import runpy

import numpy as np
import pytest
from scipy.special import logit
from sklearn.metrics import roc_auc_score

import spdoe


@pytest.mark.parametrize(("predictors", "fraction"), [(3, 0.3), (24, 0.01)])
def test_the_population_has_its_event_fraction_and_its_auc(designs, predictors, fraction):
    population = runpy.run_path(designs / "imbalance.py")["Population"](predictors, fraction)
    X, y = population.draw(200_000, np.random.default_rng(0))
    assert y.mean() == pytest.approx(fraction, rel=0.07)
    assert roc_auc_score(y, population.posterior(X)) == pytest.approx(0.75, abs=0.015)


@pytest.mark.slow
@pytest.mark.usefixtures("unscaled")
def test_balancing_moves_the_intercept_to_the_log_odds_of_an_event(cli, tmp_path):
    assert cli("init", "imbalance", "--out", tmp_path / "mine.yaml").exit_code == 0
    factors = {"fraction": {"sets": "event_fraction", "levels": [0.3, 0.1]}}
    keys = {"factors": factors, "fixed": {"train_size": 5000}, "replicates": 4, "jobs": 1}
    result = spdoe.screen(tmp_path / "mine.yaml", **keys)
    intercepts = result.scenarios.query("measure == 'calibration_intercept'")
    expected = np.where(intercepts.remedy == "none", 0, logit(intercepts.fraction))
    assert len(intercepts) == 8
    assert np.allclose(intercepts["mean"], expected, atol=0.1)
    assert "undersample" in str(result)
    assert "worsen calibration intercept" in str(result)
