"""The classifiers that a study file can name."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from spdoe.estimators import KNN, LDA, QDA, SVM, NaiveBayes, NeuralNetwork, Tree


@dataclass(frozen=True)
class BuiltIn:
    make: Callable[..., Any]
    description: str
    #: Raise this when the classifier's results change, and stored fits of it are made again.
    version: int = 1


BUILT_IN = {
    "lda": BuiltIn(LDA, "linear discriminant"),
    "qda": BuiltIn(QDA, "quadratic discriminant"),
    "tree": BuiltIn(Tree, "decision tree"),
    "nb": BuiltIn(NaiveBayes, "naive Bayes"),
    "knn": BuiltIn(KNN, "k nearest neighbours"),
    "nn": BuiltIn(NeuralNetwork, "neural network"),
    "svm": BuiltIn(SVM, "support vector machine"),
}
