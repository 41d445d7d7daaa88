"""The intervals of a screening on a table cover as often as they claim."""

import pandas as pd

import spdoe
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
