"""The built-in classifiers and the dissimilarity representation, as scikit-learn estimators."""

from spdoe.estimators.discriminant import LDA, QDA
from spdoe.estimators.dissimilarity import Dissimilarity
from spdoe.estimators.naive_bayes import NaiveBayes
from spdoe.estimators.neighbors import KNN
from spdoe.estimators.network import NeuralNetwork
from spdoe.estimators.parzen import Parzen
from spdoe.estimators.svm import SVM
from spdoe.estimators.tree import Tree

__all__ = [
    "KNN",
    "LDA",
    "QDA",
    "SVM",
    "Dissimilarity",
    "NaiveBayes",
    "NeuralNetwork",
    "Parzen",
    "Tree",
]
