import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from spdoe import InputError
from spdoe.simulate.johnson import johnson

# The thesis's four shapes, with parameters solved independently of this package.
CHECK_VALUES = [
    (0.1, 2.7, "SB", (0.40439, 2.20528, -4.25044, 9.31284)),
    (0.1, 5.0, "SU", (-0.08165, 1.82468, -0.08098, 1.55673)),
    (1.15, 2.7, "SB", (0.72126, 0.21816, -0.71436, 2.84879)),
    (1.15, 5.0, "SB", (3.98307, 1.90037, -2.14828, 17.92193)),
]


@pytest.mark.parametrize(("skewness", "kurtosis", "family", "parameters"), CHECK_VALUES)
def test_parameters_and_density_against_scipy(skewness, kurtosis, family, parameters):
    noise = johnson(skewness, kurtosis)
    solved = (noise.a, noise.b, noise.loc, noise.scale)
    assert noise.family == family
    assert_allclose(solved, parameters, atol=2e-5, rtol=1e-5)
    x = np.linspace(-6, 6, 101)
    peer = {"SB": stats.johnsonsb, "SU": stats.johnsonsu}[family](*solved)
    assert_allclose(noise.to_normal(x)[1], peer.logpdf(x), rtol=1e-8)


@pytest.mark.parametrize(("skewness", "kurtosis"), [case[:2] for case in CHECK_VALUES] + [(-1, 6)])
def test_samples_have_their_four_moments(skewness, kurtosis):
    x = johnson(skewness, kurtosis).from_normal(np.random.default_rng(0).normal(size=2_000_000))
    assert (x.mean(), x.var()) == pytest.approx((0, 1), abs=0.005)
    assert stats.skew(x) == pytest.approx(skewness, abs=0.02)
    assert stats.kurtosis(x, fisher=False) == pytest.approx(kurtosis, rel=0.03)


@pytest.mark.slow
@given(skewness=st.floats(-4, 4), room=st.floats(0.01, 80))
@example(0, 2)
@example(0, 1.999999)
@example(0, 2.000001)
@example(1e-4, 2)
@example(1e-6, 2)
@example(4, 24)  # on the lognormal line
@example(-4, 24.0001)
@example(4, 23.9999)
def test_any_possible_moments_are_met(skewness, room):
    kurtosis = skewness**2 + 1 + room
    z = np.linspace(-16, 16, 40_001)
    weights = stats.norm.pdf(z) * (z[1] - z[0])
    x = johnson(skewness, kurtosis).from_normal(z)
    moments = [weights @ x**power for power in (1, 2, 3, 4)]
    assert_allclose(moments, [0, 1, skewness, kurtosis], atol=1e-5, rtol=1e-5)


def test_the_normal_and_the_lognormal_are_recognised():
    assert johnson(0, 3).family == "normal"
    skewness, excess = stats.lognorm(0.5).stats("sk")
    noise = johnson(float(skewness), float(excess) + 3)
    assert (noise.family, noise.b) == ("SL", pytest.approx(2))
    x = np.linspace(-3, 5, 17)
    assert_allclose(noise.to_normal(x)[1], stats.lognorm(0.5, noise.loc, noise.scale).logpdf(x))


def test_impossible_moments_are_refused():
    with pytest.raises(InputError, match="must exceed skewness² \\+ 1 = 5"):
        johnson(2, 5)
