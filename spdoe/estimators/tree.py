"""A decision tree whose leaf size is chosen by validation."""

from typing import ClassVar

import numpy as np
from sklearn import config_context
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import check_array

from spdoe.estimators.base import COUNT, Classifier, least_wrong, validation_split

#: Largest first, so that a tie goes to the simpler tree.
_LEAF_SIZES = (21, 13, 8, 5, 3, 2, 1)


class Tree(Classifier):
    """A decision tree with entropy splits. The memberships are the class shares in a leaf.

    Parameters
    ----------
    min_leaf : int, optional
        The fewest rows in a leaf. By default the one of 1, 2, 3, 5, 8, 13 and 21 with the lowest
        error on a stratified quarter of the training rows, the largest on a tie.
    random_state : int, optional
        The seed for the validation rows and for breaking ties between splits.

    Attributes
    ----------
    classes_ : array
    min_leaf_ : int
    tree_ : DecisionTreeClassifier
        Fitted on all the training rows.
    """

    _constraints: ClassVar = {"min_leaf": COUNT}

    def __init__(self, min_leaf: int | None = None, random_state: int | None = None) -> None:
        self.min_leaf = min_leaf
        self.random_state = random_state

    def _learn(self, X: np.ndarray, y: np.ndarray) -> None:
        def grow(size: int, rows: np.ndarray, classes: np.ndarray) -> DecisionTreeClassifier:
            tree = DecisionTreeClassifier(
                criterion="entropy", min_samples_leaf=size, random_state=self.random_state
            )
            return tree.fit(rows, classes, check_input=False)

        def error(size: int) -> int:
            predicted = grow(size, X[learn], y[learn]).predict(X[check], check_input=False)
            return int(np.sum(predicted != y[check]))

        # X is validated once here, since validation takes as long as growing a small tree.
        X, (learn, check) = check_array(X, dtype=np.float32), validation_split(y, self.random_state)
        with config_context(skip_parameter_validation=True):
            self.min_leaf_ = self.min_leaf or least_wrong(_LEAF_SIZES, error)[0]
            self.tree_ = grow(self.min_leaf_, X, y)

    def _memberships(self, X: np.ndarray) -> np.ndarray:
        return self.tree_.predict_proba(X)
