"""A small neural network trained by Levenberg-Marquardt with Bayesian regularisation."""

from functools import partial
from typing import ClassVar

import numpy as np
from scipy.special import softmax
from sklearn.utils import check_random_state

from spdoe.errors import FitError
from spdoe.estimators.base import COUNT, Classifier, least_wrong, validation_split
from spdoe.estimators.marquardt import Net, train

_HIDDEN_SIZES, _STARTS = (2, 3, 4, 6), 2
#: The maximum number of steps for a candidate net, and for the final one.
_TRIAL_STEPS, _FINAL_STEPS = 30, 100
#: After so many of a candidate's steps, only so many candidates go on.
_FIRST_STEPS, _CONTENDERS = 8, 3
_FIRST_DECAY = 0.01
#: The size of a net is limited, because each step solves a linear system in all the weights.
_MOST_WEIGHTS = 10_000


class NeuralNetwork(Classifier):
    """One logistic hidden layer and linear outputs, fitted to class indicators by squared error.

    Each hidden size is trained from two random starts, of which the best three go on after a few
    steps. The start with the lowest error on a stratified quarter of the training rows is trained
    again on all of them, with Bayesian regularisation. The memberships are the softmax of the
    outputs.

    Parameters
    ----------
    hidden : int, optional
        The number of hidden units. By default 2, 3, 4 and 6 are tried; the smallest wins a tie.
    standardize : bool, default=True
        Give each predictor mean 0 and variance 1 in the training rows.
    random_state : int, optional
        The seed for the validation rows and the starting weights.

    Attributes
    ----------
    classes_ : array
    hidden_ : int
    """

    _constraints: ClassVar = {"hidden": COUNT}
    gives_probabilities = False

    def __init__(
        self, hidden: int | None = None, standardize: bool = True, random_state: int | None = None
    ) -> None:
        self.hidden = hidden
        self.standardize = standardize
        self.random_state = random_state

    def _learn(self, X: np.ndarray, y: np.ndarray) -> None:
        rng, width = check_random_state(self.random_state), len(self.classes_)
        sizes = _HIDDEN_SIZES if self.hidden is None else (self.hidden,)
        if (count := max(sizes) * (X.shape[1] + 1 + width) + width) > _MOST_WEIGHTS:
            raise FitError(
                f"The net would have {count:,} weights; the limit is {_MOST_WEIGHTS:,}. "
                "Use fewer predictors or hidden units."
            )
        learn, check = validation_split(y, rng)
        targets = np.eye(width)[y]
        rows, wanted = X[learn], targets[learn]
        starts = [
            Net.random(X.shape[1], size, width, rng) for size in sizes for _ in range(_STARTS)
        ]
        nets = starts[:]

        def error(steps: int, i: int) -> int:
            nets[i] = train(nets[i], rows, wanted, steps)
            return int(np.sum(nets[i].outputs(X[check]).argmax(axis=1) != y[check]))

        best = least_wrong(range(len(nets)), partial(error, _FIRST_STEPS), _CONTENDERS)
        if len(best) > 1:
            best = least_wrong(best, partial(error, _TRIAL_STEPS - _FIRST_STEPS))
        # MacKay's evidence rule is only valid near a minimum, so a fixed decay is used first. At
        # the random start the net is nearly linear, and on a nonlinear problem the rule would
        # shrink all weights to 0.
        settled = train(starts[best[0]], X, targets, _TRIAL_STEPS, _FIRST_DECAY)
        self._net = train(settled, X, targets, _FINAL_STEPS, _FIRST_DECAY, evidence=True)
        self.hidden_ = len(self._net.hidden)

    def _memberships(self, X: np.ndarray) -> np.ndarray:
        return softmax(self._net.outputs(X), axis=1)
