import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import brier_score_loss, log_loss, precision_score

from spdoe import InputError, measure
from tests.helpers import needs_scikit_learn
from tests.plain_scaling import random_memberships


@pytest.mark.parametrize("classes", [2, 3, 7])
def test_ac_and_as_are_0_at_the_centroid_and_1_in_the_true_corner(classes):
    y = np.arange(classes)
    centroid = measure(np.full((classes, classes), 1 / classes), y)
    assert (centroid.ac, centroid.as_) == pytest.approx((0, 0), abs=1e-12)
    assert centroid.local_cr[0] == pytest.approx(1 / classes)  # ties go to the first class
    corner = measure(np.eye(classes), y)
    assert (corner.cr, corner.ac, corner.as_, corner.brier, corner.log_loss) == (1, 1, 1, 0, 0)


@needs_scikit_learn("1.7")
def test_against_scikit_learn():
    m, y = random_memberships(np.random.default_rng(0), 200, 4, 1, 1)
    found = measure(m, y)
    assert found.brier == pytest.approx(brier_score_loss(y, m))
    assert found.log_loss == pytest.approx(log_loss(y, m))
    assert list(found.local_cr.values()) == pytest.approx(
        precision_score(y, m.argmax(axis=1), average=None)
    )


def test_the_given_assignment_decides_cr_and_as():
    found = measure([[0.4, 0.6], [0.2, 0.8]], ["a", "b"], assigned=["a", "b"])
    assert found.cr == 1
    assert found.as_ == pytest.approx(1 - 2 * (0.6 + 0.2) / 2)


def test_log_loss_is_clipped():
    assert measure([[0, 1], [0, 1]], [0, 1]).log_loss == pytest.approx(15 * np.log(10) / 2)


def test_numeric_labels_match_text_columns():
    assert measure(pd.DataFrame({"10": [0.9, 0.2], "2": [0.1, 0.8]}), [10, 2]).cr == 1


@pytest.mark.parametrize(
    ("y", "message"),
    [(["a"], "each of the 2 rows"), (["a", "c"], "'c' is not among"), (["a", None], "missing")],
)
def test_wrong_labels_are_named(y, message):
    with pytest.raises(InputError, match=message):
        measure(pd.DataFrame({"a": [0.9, 0.2], "b": [0.1, 0.8]}), y)
