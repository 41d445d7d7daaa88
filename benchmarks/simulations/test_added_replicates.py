"""Replicates that are added until a Monte Carlo error is reached do reach it."""

import numpy as np
import pytest

import spdoe

SEEDS = 200


def study(measure):
    return {
        "data": {"simulate": "garczarek", "test_size": 150},
        "factors": {"train_size": [150, 30]},
        "classifiers": ["lda"],
        "measures": [measure],
        "reference": "none",
    }


# The log loss of a model from 30 rows is strongly skewed, which is the hard case.
@pytest.mark.parametrize(("measure", "aim"), [("CR", 0.005), ("log_loss", 0.03)])
def test_the_error_and_the_coverage_hold_after_stopping(measure, aim):
    long = spdoe.screen(study(measure), replicates=4000, seed=SEEDS, jobs=1)
    truth, rows = long.scenarios["mean"].to_numpy(), []
    for seed in range(SEEDS):
        result = spdoe.screen(study(measure), replicates={"mcse": aim}, seed=seed, jobs=1)
        effect = result.effects.iloc[1]
        covers = effect.ci_low <= truth[1] - truth[0] <= effect.ci_high
        rows.append((result.summary["replicates"], result.scenarios["mean"][1] - truth[1], covers))
    made, errors, covered = np.transpose(rows)
    achieved, needed = np.sqrt(np.mean(errors**2)), 4000 * (long.scenarios.mcse[1] / aim) ** 2
    print(
        f"{measure}: {made.mean():.0f} replicates where {needed:.0f} are needed, an error of "
        f"{achieved / aim:.2f} times the aim, and a coverage of {covered.mean():.3f}"
    )
    assert achieved < 1.15 * aim
    assert covered.mean() > 0.88
