"""The fits of pb7, as a plain scikit-learn script would make them: no scaling, measures or store.

    python -m benchmarks.plain_screen CELLS.npz

`benchmarks.screen_speed` draws the data beforehand, and times this.
"""

import sys
import warnings

import numpy as np
from joblib import Parallel, delayed
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV, StratifiedShuffleSplit
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier


def cell(X, y, X_test):
    warnings.simplefilter("ignore")
    quarter, k = StratifiedShuffleSplit(1, test_size=0.25, random_state=0), X.shape[1]

    def tuned(estimator, **grid):
        return GridSearchCV(estimator, grid, cv=quarter)

    for model in (
        LinearDiscriminantAnalysis(),
        QuadraticDiscriminantAnalysis(),
        GaussianNB(),
        tuned(
            DecisionTreeClassifier(criterion="entropy"), min_samples_leaf=[1, 2, 3, 5, 8, 13, 21]
        ),
    ):
        model.fit(X, y).predict_proba(X_test)
    scaler = StandardScaler().fit(X)
    X, X_test = scaler.transform(X), scaler.transform(X_test)
    tuned(KNeighborsClassifier(), n_neighbors=range(1, 7)).fit(X, y).predict_proba(X_test)
    net = MLPClassifier(activation="logistic", solver="lbfgs")
    tuned(net, hidden_layer_sizes=[2, 3, 4, 6], random_state=[0, 1]).fit(X, y).predict_proba(X_test)
    tuned(
        OneVsRestClassifier(SVC()),
        estimator__C=np.geomspace(0.1, 100, 3),
        estimator__gamma=0.5 / np.geomspace(k / np.e**2, k * np.e, 3),
    ).fit(X, y).decision_function(X_test)


if __name__ == "__main__":
    arrays = list(np.load(sys.argv[1]).values())
    Parallel(n_jobs=2)(delayed(cell)(*arrays[i : i + 3]) for i in range(0, len(arrays), 3))
