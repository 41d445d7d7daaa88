"""Levenberg-Marquardt training of a net with one logistic hidden layer and linear outputs."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dposv
from scipy.special import expit

_FIRST_DAMPING, _MOST_DAMPING = 1.0, 1e10
#: Training ends when a step lowers the objective by less than this share.
_TOLERANCE = 1e-4
_LEAST_DECAY = 1e-6


@dataclass(frozen=True)
class Net:
    #: A row per hidden unit; the last column is its bias.
    hidden: np.ndarray
    #: A row per output; the last column is its bias.
    output: np.ndarray

    @classmethod
    def random(cls, inputs: int, units: int, outputs: int, rng: np.random.RandomState) -> "Net":
        """Draw weights that keep standardised inputs in the logistic's working range."""
        hidden = rng.normal(size=(units, inputs + 1)) / np.sqrt(inputs + 1)
        return cls(hidden, rng.normal(size=(outputs, units + 1)) / (units + 1))

    @property
    def weights(self) -> np.ndarray:
        return np.concatenate([self.hidden.ravel(), self.output.ravel()])

    def with_weights(self, weights: np.ndarray) -> "Net":
        cut = self.hidden.size
        return Net(
            weights[:cut].reshape(self.hidden.shape), weights[cut:].reshape(self.output.shape)
        )

    def activations(self, X: np.ndarray) -> np.ndarray:
        return expit(X @ self.hidden[:, :-1].T + self.hidden[:, -1])

    def outputs(self, X: np.ndarray) -> np.ndarray:
        return self.activations(X) @ self.output[:, :-1].T + self.output[:, -1]

    def normal_equations(self, X: np.ndarray, errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return J'J and J'e for the Jacobian J of all outputs, without forming J.

        Every output's derivative by a hidden weight is the same row function times that output's
        weight on the unit, so one Gram matrix of the rows serves all outputs.
        """
        ones = np.ones((len(X), 1))
        active, inputs = self.activations(X), np.hstack([X, ones])
        slopes = np.einsum("nh,ni->nhi", active * (1 - active), inputs).reshape(len(X), -1)
        basis = np.hstack([slopes, active, ones])
        gram, pull = basis.T @ basis, basis.T @ errors
        cut = self.hidden.size
        fan = np.repeat(self.output[:, :-1], inputs.shape[1], axis=1)

        curvature = np.zeros((cut + self.output.size,) * 2)
        curvature[:cut, :cut] = gram[:cut, :cut] * (fan.T @ fan)
        curvature[cut:, :cut] = (fan[:, None] * gram[cut:, :cut]).reshape(-1, cut)
        curvature[:cut, cut:] = curvature[cut:, :cut].T
        for start in range(cut, len(curvature), self.output.shape[1]):
            block = slice(start, start + self.output.shape[1])
            curvature[block, block] = gram[cut:, cut:]
        return curvature, np.concatenate([(pull[:cut] * fan.T).sum(axis=1), pull[cut:].T.ravel()])


def train(
    net: Net,
    X: np.ndarray,
    targets: np.ndarray,
    steps: int,
    decay: float = 0.0,
    *,
    evidence: bool = False,
) -> Net:
    """Minimise squared error plus decay times squared weights, in at most so many steps.

    With ``evidence``, each step first re-estimates the decay by MacKay's rule, from
    the number of weights that the data determine.
    """
    damping = _FIRST_DAMPING
    errors = targets - net.outputs(X)
    identity = np.eye(net.weights.size)
    for _ in range(steps):
        weights, squared = net.weights, np.square(errors).sum()
        curvature, pull = net.normal_equations(X, errors)
        if evidence:
            eigenvalues = np.linalg.eigvalsh(curvature).clip(0)
            determined = np.sum(eigenvalues / (eigenvalues + max(decay, _LEAST_DECAY)))
            decay = determined / (weights @ weights) * squared / max(errors.size - determined, 1)
        before = squared + decay * weights @ weights
        while True:
            move, failed = dposv(curvature + (decay + damping) * identity, pull - decay * weights)[
                1:
            ]
            if not failed:
                trial = net.with_weights(weights + move)
                trial_errors = targets - trial.outputs(X)
                after = np.square(trial_errors).sum() + decay * np.square(weights + move).sum()
                if after < before:
                    break
            damping *= 10
            if damping > _MOST_DAMPING:
                return net
        net, errors, damping = trial, trial_errors, max(damping / 10, 1e-12)
        if before - after < _TOLERANCE * before:
            return net
    return net
