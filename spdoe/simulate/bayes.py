"""The Bayes rules that classifiers are measured against. The classes are equally likely."""

from collections.abc import Callable

import numpy as np
from scipy.special import softmax

from spdoe.simulate.population import MEANS, Sample

#: Deflection can move a value out of every class's support; the undeflected rule floors it here.
_FLOOR = -30.0


def exact_posteriors(sample: Sample) -> np.ndarray:
    """The rule that knows the test rows' distribution, a mixture of plain and deflected rows."""
    X, deflection = sample.test_before_mixing, sample.deflection
    with np.errstate(divide="ignore"):
        plain, deflected = np.log([1 - deflection.share, deflection.share])
    deflected -= np.log1p(-deflection.amounts).sum()
    log_densities = [
        np.logaddexp(
            plain + _log_density(sample, X - mean),
            deflected + _log_density(sample, deflection.undo(X, label) - mean),
        )
        for label, mean in enumerate(MEANS)
    ]
    return softmax(np.column_stack(log_densities), axis=1)


def undeflected_posteriors(sample: Sample) -> np.ndarray:
    """The rule of the training population, which does not know of the deflection."""
    X = sample.test_before_mixing
    return softmax(np.column_stack([_log_density(sample, X - m, _FLOOR) for m in MEANS]), axis=1)


def _log_density(sample: Sample, noise: np.ndarray, floor: float = -np.inf) -> np.ndarray:
    z, margins = sample.noise.to_normal(noise)
    total = margins.clip(floor).sum(axis=1)
    rho, width = sample.correlation, noise.shape[1]
    if rho == 0:
        return total
    # The Gaussian copula. A floored variable counts with the normal score of that floor.
    z = z.clip(-np.sqrt(-2 * floor), np.sqrt(-2 * floor))
    squares, common = np.square(z).sum(axis=1), z.sum(axis=1) ** 2 / width
    along = 1 + (width - 1) * rho
    distance = (squares - common) / (1 - rho) + common / along
    log_determinant = (width - 1) * np.log1p(-rho) + np.log(along)
    return total + (squares - distance - log_determinant) / 2


REFERENCES: dict[str, Callable[[Sample], np.ndarray]] = {
    "bayes": exact_posteriors,
    "bayes-undeflected": undeflected_posteriors,
}
