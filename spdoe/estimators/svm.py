"""A support vector machine that tunes itself by a central-composite plan."""

from collections.abc import Callable
from operator import itemgetter
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from spdoe.design.factors import Factor
from spdoe.estimators.base import POSITIVE, Classifier, validation_split
from spdoe.estimators.machine import Machine, trainer
from spdoe.estimators.search.space import Space, ranging
from spdoe.estimators.search.strategy import Search
from spdoe.simulate.splits import ranks_within

#: With this many rows to learn from, the plan is run on every third row of each class, and only its
#: best points on all rows.
_MANY_ROWS, _THINNING, _CONTENDERS = 600, 3, 3


def thesis_box(predictors: int) -> dict[str, tuple[float, float]]:
    # sigma2 comes first so that a plan's points with one kernel follow each other.
    return {"sigma2": (predictors / np.e**2, predictors * np.e), "C": (0.1, 100.0)}


class SVM(Classifier):
    """An SVM with the kernel ``exp(-d² / (2 sigma2))``, trained one class against the rest.

    Each margin is divided by the norm of its weight vector, and the memberships are the softmax
    of these distances.

    Parameters
    ----------
    C, sigma2 : float, optional
        The cost of a margin error and the kernel's variance; scikit-learn's gamma is
        ``1 / (2 sigma2)``. Those not given are tuned on a stratified quarter of the training rows:
        C from 0.1 to 100 and, with K predictors, sigma2 from K / e² to K e. From about 800
        training rows, each point is first tried with a third of the rows, and only the best three
        with all of them.
    standardize : bool, default=True
        Give each predictor mean 0 and variance 1 in the training rows.
    random_state : int, optional
        The seed for the validation rows.

    Attributes
    ----------
    classes_ : array
    C_, sigma2_ : float
    evaluations_ : list of dict
        ``C``, ``sigma2`` and validation ``error`` of each point tried, the best first, with the
        number of ``rows`` that it last learnt from.
    """

    _constraints: ClassVar = {"C": POSITIVE, "sigma2": POSITIVE}
    gives_probabilities = False

    def __init__(
        self,
        C: float | None = None,
        sigma2: float | None = None,
        standardize: bool = True,
        random_state: int | None = None,
    ) -> None:
        self.C = C
        self.sigma2 = sigma2
        self.standardize = standardize
        self.random_state = random_state

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Return each row's signed distance to each class's hyperplane.

        Parameters
        ----------
        X : array or DataFrame of shape (rows, predictors)

        Returns
        -------
        array of shape (rows, classes), or (rows,) for two classes
            With two classes, a positive value favours the second.
        """
        rows = self._checked(X)
        margins = self._machine.margins(rows)
        return margins[:, 1] if len(self.classes_) == 2 else margins

    def _learn(self, X: np.ndarray, y: np.ndarray) -> None:
        chosen: dict[str, Any] = {"sigma2": self.sigma2, "C": self.C}
        self.evaluations_ = []
        box = thesis_box(X.shape[1])
        if free := [Factor(name, box[name], log=True) for name in box if chosen[name] is None]:
            self.evaluations_ = self._tuned(X, y, free, chosen)
            chosen = {name: self.evaluations_[0][name] for name in box}
        self.C_, self.sigma2_ = chosen["C"], chosen["sigma2"]
        # If both parameters are given, this may be one of many fits in a search, so cache
        # distances.
        self._machine = trainer(X, y, keep=not free)(**chosen)

    def _tuned(
        self, X: np.ndarray, y: np.ndarray, free: list[Factor], given: dict[str, Any]
    ) -> list[dict[str, Any]]:
        learn, check = validation_split(y, self.random_state)
        few = learn
        if len(learn) >= _MANY_ROWS:
            few = learn[ranks_within(y[learn], learn) % _THINNING == 0]

        def tried(train: Callable[..., Machine], point: np.ndarray) -> dict[str, Any]:
            margins = train(**(params := given | space.params(point))).margins(X[check])
            return params | {"error": float(np.mean(margins.argmax(axis=1) != y[check]))}

        train, space = trainer(X[few], y[few], keep=False), Space(list(map(ranging, free)))
        search, found = Search(space, "one-shot", 10, 0), list[dict[str, Any]]()
        while len(points := search.ask()):
            points = np.unique(points, axis=0)
            found += [tried(train, point) | {"rows": len(few)} for point in points]
            search.tell(points, [each["error"] for each in found[-len(points) :]])
        # Ties are common on few validation rows. They go to the point with the lower fitted error.
        fitted = search.quadratic().predict(search.points)[:, 0].round(12)
        order = np.lexsort((np.square(search.points).sum(axis=1), fitted, search.errors))
        found = [found[i] for i in order]
        if few is not learn:
            train, best = (
                trainer(X[learn], y[learn], keep=False),
                search.points[order[:_CONTENDERS]],
            )
            again = [tried(train, point) | {"rows": len(learn)} for point in best]
            found[:_CONTENDERS] = sorted(again, key=itemgetter("error"))
        return found

    def _memberships(self, X: np.ndarray) -> np.ndarray:
        return softmax(self._machine.margins(X), axis=1)
