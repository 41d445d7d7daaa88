"""On one test set, a gain's interval allows for a correction that came from the same rows."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import spdoe
from tests.helpers import blobs

STUDIES = 200


@pytest.mark.parametrize("remedy", ["align", "adjust-prior"])
def test_the_interval_covers_the_mean_gain(remedy):
    train, rows = blobs(2000, "ab", gap=1, seed=STUDIES), []
    model = LogisticRegression().fit(train.drop(columns="y"), train.y)
    for seed in range(STUDIES):
        study = {
            "data": {"file": blobs(400, "ab", gap=1, seed=seed), "target": "y"},
            "factors": {"noise": {"fault": "noise", "columns": "x1", "levels": [0, 1]}},
            "classifiers": {"model": {"fitted": model}},
        }
        result = spdoe.screen(study, remedies=remedy, measures="raw_Brier", seed=seed, jobs=1)
        rows.append(result.remedies.loc[0, ["gain", "ci_low", "ci_high"]].to_numpy(float))
    gains, lows, highs = np.transpose(rows)
    coverage = np.mean((lows <= gains.mean()) & (gains.mean() <= highs))
    print(f"{remedy}: a coverage of {coverage:.3f}")
    assert coverage > 0.9
