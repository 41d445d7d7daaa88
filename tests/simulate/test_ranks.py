import numpy as np
import pytest
from numpy.testing import assert_array_equal

from spdoe.simulate.splits import ranks_within


@pytest.mark.parametrize("strata", [3, 700])
@pytest.mark.parametrize("decimals", [1, 15])
def test_ranks_within_a_stratum_follow_the_keys_and_break_ties_by_position(strata, decimals):
    rng = np.random.default_rng(0)
    stratum, keys = rng.integers(strata, size=2000), rng.random(2000).round(decimals)
    earlier = (keys < keys[:, None]) | (keys == keys[:, None]) & np.tri(2000, k=-1, dtype=bool)
    expected = (earlier & (stratum == stratum[:, None])).sum(axis=1)
    assert_array_equal(ranks_within(stratum, keys), expected)
