"""Intervals on a table and the Bayes posteriors are right as often as they claim."""

import pandas as pd
import pytest

import spdoe
from tests.evaluation.test_population import assert_calibrated
from tests.helpers import blobs, table_study


def test_intervals_on_a_table_cover_and_are_not_much_wider_than_needed():
    keys = {"classifiers": ["lda"], "replicates": 8, "measures": ["CR"]}
    studies = (
        table_study(blobs(120, "ab", gap=1.5, seed=seed), seed=seed, **keys) for seed in range(60)
    )
    effects = pd.DataFrame([spdoe.screen(study, jobs=1).effects.iloc[1] for study in studies])
    assert (
        (effects.ci_low < effects.effect.mean()) & (effects.effect.mean() < effects.ci_high)
    ).mean() > 0.86
    assert (effects.ci_high - effects.effect).mean() < 1.6 * 1.96 * effects.effect.std()


@pytest.mark.parametrize("direction", ["toward", "away"])
@pytest.mark.parametrize(
    ("skewness", "kurtosis", "rho"),
    [(0.1, 2.7, 0), (0.1, 5, 0), (1.15, 2.7, 0), (1.15, 5, 0), (-1, 7, 0.5), (0.5, 2.5, 0.5),
     (1, 2.02, 0)],
)  # fmt: skip
def test_the_bayes_posteriors_are_calibrated(skewness, kurtosis, rho, direction):
    assert_calibrated(skewness, kurtosis, rho, direction)
