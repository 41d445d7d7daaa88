"""Measures of the ranking, when each fold has a fit of its own."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import average_precision_score, roc_auc_score

from spdoe.evaluation.measures import MEASURES
from spdoe.evaluation.measures.measure import Predictions
from spdoe.evaluation.scoring import as_estimate, row_estimate


@pytest.mark.parametrize(
    ("name", "plain"), [("roc_auc", roc_auc_score), ("average_precision", average_precision_score)]
)
def test_scores_of_different_scales_are_ranked_within_their_folds(name, plain):
    folds, y = np.arange(1000) // 200, np.arange(1000) % 2
    p = expit(np.random.default_rng(0).normal(size=1000) + 1.5 * y + 2 * folds - 4)
    predictions = Predictions(np.c_[1 - p, p], y, (p > 0.5) * 1, np.arange(2), positive=1)
    found = as_estimate(row_estimate(MEASURES[name], predictions, None, folds))
    by_fold = [plain(y[folds == k], p[folds == k]) for k in range(5)]
    assert found.value == pytest.approx(np.mean(by_fold))
    assert found.value > plain(y, p) + 0.1
    assert found.pseudo_values == pytest.approx(by_fold, abs=1e-6)
    assert np.isnan(found.trials)
