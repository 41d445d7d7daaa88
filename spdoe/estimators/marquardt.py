"""Levenberg-Marquardt training of a net with one logistic hidden layer and linear outputs."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dposv, dpotrf, dtrtri
from scipy.special import expit

_FIRST_DAMPING, _MOST_DAMPING = 1.0, 1e10
#: Training ends when a step lowers the objective by less than this share.
_TOLERANCE = 1e-4
_LEAST_DECAY = 1e-6
#: Inputs of this size or more need double precision throughout. Standardised inputs are rarely so
#: large.
_SINGLE_PRECISION_LIMIT = 100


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

    def forward(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the hidden units' values and the outputs, with a column per row of the data."""
        active = expit(self.hidden @ inputs)
        return active, self.output[:, :-1] @ active + self.output[:, -1:]

    def outputs(self, X: np.ndarray) -> np.ndarray:
        return self.forward(as_inputs(X))[1].T


def as_inputs(X: np.ndarray) -> np.ndarray:
    """Return a row per predictor, and a last one of ones."""
    return np.ascontiguousarray(np.vstack([X.T, np.ones(len(X))]))


class NormalEquations:
    """Computes J'J and J'e for the Jacobian J of all outputs, without forming J.

    An output's derivative with respect to a hidden weight is a function of the data row, which is
    the same for all outputs, times that output's weight on the unit. One Gram matrix therefore
    serves all outputs. J'J only sets the direction of a step, so single precision suffices unless
    it also sets the decay.
    """

    def __init__(self, net: Net, inputs: np.ndarray, precision: type) -> None:
        self._inputs = inputs
        self._rough: np.ndarray = inputs.astype(precision)
        self._cut, (outputs, width) = net.hidden.size, net.output.shape
        self._basis = np.ones((self._cut + width, inputs.shape[1]), precision)
        self._curvature = np.zeros((self._cut + net.output.size,) * 2)
        self._blocks = [slice(s, s + width) for s in self._cut + width * np.arange(outputs)]

    def at(self, net: Net, active: np.ndarray, errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        cut, basis, curvature = self._cut, self._basis, self._curvature
        slopes, onward = active * (1 - active), net.output[:, :-1]
        by_unit = basis[:cut].reshape(len(active), *self._inputs.shape)
        np.multiply(slopes.astype(basis.dtype)[:, None], self._rough, out=by_unit)
        basis[cut:-1] = active
        gram, fan = basis @ basis.T, onward.repeat(len(self._inputs), axis=1)

        curvature[:cut, :cut] = gram[:cut, :cut] * (fan.T @ fan)
        curvature[cut:, :cut] = (fan[:, None] * gram[cut:, :cut]).reshape(-1, cut)
        curvature[:cut, cut:] = curvature[cut:, :cut].T
        for block in self._blocks:
            curvature[block, block] = gram[cut:, cut:]
        on_hidden = (slopes * (onward.T @ errors)) @ self._inputs.T
        on_output = np.concatenate([errors @ active.T, errors.sum(axis=1, keepdims=True)], axis=1)
        return curvature, np.concatenate([on_hidden.ravel(), on_output.ravel()])


def train(
    net: Net,
    X: np.ndarray,
    targets: np.ndarray,
    steps: int,
    decay: float = 0.0,
    *,
    evidence: bool = False,
) -> Net:
    """Minimise squared error plus decay times squared weights, in at most ``steps`` steps.

    With ``evidence``, each step first re-estimates the decay by MacKay's rule, from
    the number of weights that the data determine.
    """
    inputs, wanted, weights = as_inputs(X), np.ascontiguousarray(targets.T), net.weights
    single_precision = not evidence and np.abs(inputs).max() < _SINGLE_PRECISION_LIMIT
    equations = NormalEquations(net, inputs, np.float32 if single_precision else np.float64)
    damping, identity = _FIRST_DAMPING, np.eye(len(weights))
    active, outputs = net.forward(inputs)
    errors = wanted - outputs
    for _ in range(steps):
        squared = np.vdot(errors, errors)
        curvature, downhill = equations.at(net, active, errors)
        if evidence:
            determined = _determined(curvature, max(decay, _LEAST_DECAY))
            decay = determined / (weights @ weights) * squared / max(errors.size - determined, 1)
        before, downhill = squared + decay * (weights @ weights), downhill - decay * weights
        while True:
            system = (curvature + (decay + damping) * identity).T  # as LAPACK lays it out
            move, failed = dposv(system, downhill, lower=True, overwrite_a=True)[1:]
            if not failed:
                trial = net.with_weights(moved := weights + move)
                active, outputs = trial.forward(inputs)
                errors = wanted - outputs
                if (after := np.vdot(errors, errors) + decay * (moved @ moved)) < before:
                    break
            damping *= 10
            if damping > _MOST_DAMPING:
                return net
        net, weights, damping = trial, moved, max(damping / 10, 1e-12)
        if before - after < _TOLERANCE * before:
            return net
    return net


def _determined(curvature: np.ndarray, decay: float) -> float:
    """Return the sum of e / (e + decay) over the eigenvalues e of the curvature."""
    # That is the number of weights less decay times the trace of the inverse, which a Cholesky
    # factor gives in a tenth of the time of the eigenvalues.
    factor, failed = dpotrf(curvature + decay * np.eye(len(curvature)), lower=True)
    if failed:  # with huge inputs, rounding can exceed the decay
        eigenvalues = np.linalg.eigvalsh(curvature).clip(0)
        return float(np.sum(eigenvalues / (eigenvalues + decay)))
    inverse = dtrtri(factor, lower=True, overwrite_c=True)[0].ravel("K")
    return max(len(curvature) - decay * (inverse @ inverse), 0.0)
