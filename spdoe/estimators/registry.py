"""The classifiers that a study file can name."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from typing import Any

from spdoe.estimators import KNN, LDA, QDA, SVM, NaiveBayes, NeuralNetwork, Parzen, Tree
from spdoe.estimators.svm import thesis_box

#: A function of the number of columns that a classifier gets.
OfWidth = Callable[[int], dict[str, Any]]


@dataclass(frozen=True)
class TuningDefaults:
    """How a classifier that would otherwise tune itself is tuned by `tune`."""

    #: The ranges that are searched, on log scales, unless the study names others.
    box: OfWidth
    #: scikit-learn's defaults, which stand for the untuned classifier.
    untuned: OfWidth
    #: Given the parameters and whether the rows hold indicators, returns Python source for the
    #: classifier and for its nearest scikit-learn equivalent.
    as_python: Callable[[dict[str, Any], bool], tuple[str, str]]
    #: How the scikit-learn equivalent differs when there are three or more classes.
    difference: str


def _svm_as_python(params: dict[str, Any], has_indicators: bool) -> tuple[str, str]:
    if has_indicators:  # Outside a study, a scaler would not know to spare them.
        params = params | {"standardize": False}
    arguments = ", ".join(f"{name}={value!r}" for name, value in params.items())
    theirs = f"SVC(C={params['C']!r}, gamma={0.5 / params['sigma2']:.6g})"
    if params.get("standardize", True):
        theirs = f"make_pipeline(StandardScaler(), {theirs})"
    return f"spdoe.estimators.SVM({arguments})", theirs


_SVM_TUNING = TuningDefaults(
    lambda width: dict(sorted(thesis_box(width).items())),
    lambda width: {"C": 1.0, "sigma2": width / 2},
    _svm_as_python,
    "spdoe's machine sets each class against the rest. With three or more classes scikit-learn's "
    "SVC works in pairs, and will differ somewhat at the same parameters.",
)


@dataclass(frozen=True)
class BuiltIn:
    make: Callable[..., Any]
    description: str
    #: Whether a scaler is put in front of the classifier. spdoe's own classifiers need none.
    standardized: bool = False
    #: Increase this when the classifier's results change, so that its cached fits are recomputed.
    version: int = 1
    tuning: TuningDefaults | None = None
    #: The thesis's parameters for cyclic sequences. Each has a description, and a function that
    #: computes it from the number of columns.
    in_sequences: dict[str, tuple[str, Callable[[int], int]]] = field(default_factory=dict)


def _sklearn(path: str, **defaults: Any) -> Callable[..., Any]:
    """Defer the import, which most studies and their workers do not need."""

    def make(**params: Any) -> Any:
        module, name = path.split(".")
        return getattr(import_module(f"sklearn.{module}"), name)(**defaults | params)

    return make


_logistic = _sklearn("linear_model.LogisticRegression", max_iter=1000)
_bagging = _sklearn("ensemble.BaggingClassifier", n_estimators=50)


def _committee() -> list[tuple[str, Any]]:
    return [("logistic", _logistic()), ("nb", NaiveBayes()), ("knn", KNN()), ("tree", Tree())]


def _voting(**params: Any) -> Any:
    return _sklearn("ensemble.VotingClassifier", estimators=_committee(), voting="soft")(**params)


def _stacking(**params: Any) -> Any:
    parts = {"estimators": _committee(), "final_estimator": _logistic(), "cv": 3}
    return _sklearn("ensemble.StackingClassifier", **parts)(**params)


BUILT_IN = {
    "lda": BuiltIn(LDA, "linear discriminant"),
    "qda": BuiltIn(QDA, "quadratic discriminant"),
    "tree": BuiltIn(Tree, "decision tree"),
    "nb": BuiltIn(NaiveBayes, "naive Bayes"),
    "knn": BuiltIn(KNN, "k nearest neighbours"),
    "nn": BuiltIn(NeuralNetwork, "neural network", version=3),
    "svm": BuiltIn(
        SVM,
        "support vector machine",
        version=3,
        tuning=_SVM_TUNING,
        in_sequences={
            "C": ("C the larger of 10 and K", partial(max, 10)),
            "sigma2": ("sigma2 = K", int),
        },
    ),
    "logistic": BuiltIn(_logistic, "logistic regression", True),
    "fisher": BuiltIn(
        _sklearn("linear_model.RidgeClassifier", alpha=1e-6), "least squares (Fisher)", True
    ),
    "parzen": BuiltIn(Parzen, "Parzen kernel densities"),
    "linear-svm": BuiltIn(_sklearn("svm.LinearSVC", max_iter=10_000), "linear SVM", True),
    "bagging": BuiltIn(_bagging, "bagged trees"),
    "random-subspace": BuiltIn(
        partial(_bagging, bootstrap=False, max_features=0.5), "trees on random subspaces"
    ),
    "random-forest": BuiltIn(_sklearn("ensemble.RandomForestClassifier"), "random forest"),
    "adaboost": BuiltIn(_sklearn("ensemble.AdaBoostClassifier"), "boosted stumps"),
    "gradient-boosting": BuiltIn(
        _sklearn("ensemble.HistGradientBoostingClassifier", min_samples_leaf=5), "boosted trees"
    ),
    "voting": BuiltIn(_voting, "soft vote of four classifiers", True),
    "stacking": BuiltIn(_stacking, "stack of four classifiers", True),
}
