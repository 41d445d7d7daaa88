"""The built-in remedies. A study file can name any remedy that is added to `REMEDIES`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal, Self

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.pipeline import make_pipeline

from spdoe.estimators.encoding import Encoder
from spdoe.estimators.indicators import NumberScaler, indicator_columns
from spdoe.estimators.outputs import Classified
from spdoe.evaluation.bags import pooled
from spdoe.evaluation.learner import Learner, without_test_labels
from spdoe.evaluation.models.model import Model
from spdoe.evaluation.settings import Values
from spdoe.evaluation.split import Split
from spdoe.membership.scalings import dirichlet
from spdoe.simulate.splits import ranks_within

#: Number of draws, within one copy of the training rows, of a fault that applies a single draw to
#: all rows (such as the direction of a drift) or that has options.
_DRAWS = 8
#: Number of rounds in which self-training and active learning add rows.
_ROUNDS = 5
#: Active learning begins with this share of its rows, which are drawn at random.
_START = 0.25


def weight_classes(learner: Learner) -> Classified:
    """Balance the classes by weights or, without ``class_weight``, by repeating rows."""
    assert isinstance(learner.rule, Model)
    if weighted := learner.rule.with_balanced_classes():
        return replace(learner, rule=weighted).classify(name="weighted")
    split, rows = learner.split, np.arange(len(learner.split.y_train))
    units = rows if split.train_bags is None else split.train_bags
    _, first, unit = np.unique(units, return_index=True, return_inverse=True)
    y = split.y_train[first]
    sizes, ranks = np.bincount(y), ranks_within(y, learner.streams("repeats").random(len(y)))
    repeats, remainder = np.divmod(sizes.max(), sizes[y])
    if len(origins := np.repeat(rows, (repeats + (ranks < remainder))[unit])) == len(rows):
        return learner.classify()
    repeated = split.take("train", origins)
    if split.train_bags is not None:  # each copy of a bag is a bag of its own
        copy = ranks_within(origins, np.arange(len(origins)))
        repeated = replace(repeated, train_bags=unit[origins] + copy * len(y))
    return learner.classify(repeated, "weighted", origins)


def indicate_gaps(learner: Learner) -> Classified:
    split = learner.split
    train, test = np.isnan(split.X_train), np.isnan(split.X_test)
    # Columns that go missing together share one indicator.
    distinct = np.sort(np.unique(np.packbits(train, axis=0), axis=1, return_index=True)[1])
    if not (columns := [j for j in distinct if 0 < train[:, j].mean() < 1]):
        return learner.classify()
    names = [f"{split.names[j]} is missing" for j in columns]
    wider = split.with_columns(names, train[:, columns], test[:, columns])
    return learner.classify(wider, "indicators")


def filter_labels(learner: Learner) -> Classified:
    y = learner.split.y_train
    kept = learner.cross_validated().assigned == y
    # A class that would be left with fewer than two rows keeps all its rows.
    kept |= np.bincount(y[kept], minlength=y.max() + 1)[y] < 2
    return learner.classify(learner.split.keep(kept), "filtered")


def augment(learner: Learner, faults: Sequence[Values] = ()) -> Classified:
    """Add a faulty copy of the training rows for each set of fault settings in ``faults``."""
    if not faults:
        return learner.classify()
    split = learner.split
    # The categories are part of the cache name, because the code of a category that a copy adds
    # depends on the categories that the run's own faults have added.
    name = "augmented", repr(faults), repr(split.categories)
    augmented, origins = learner.remember(name, lambda: _with_copies(learner, faults))
    joined = replace(split, categories=augmented.categories).with_rows(
        "train", (augmented, "train")
    )
    return learner.classify(joined, name, origins)


def _with_copies(learner: Learner, faults: Sequence[Values]) -> tuple[Split, np.ndarray]:
    """Return a split that trains on the rows and their copies, and each row's origin."""
    split = replace(learner.split, unchanged=learner.split.X_train)
    rows, bags, copies = np.arange(len(split.y_train)), split.train_bags, []
    for number, values in enumerate(faults, 1):
        (fault,) = learner.source.known_faults.acting(values)
        for draw, subset in enumerate(
            _shares(learner, _DRAWS if fault.one_draw or fault.options else 1)
        ):
            # ``test_bags`` carries each row's original position, which is then still known if the
            # fault drops rows.
            copy = replace(
                split.with_rows("test", (split.take("train", subset), "train")), test_bags=subset
            )
            copy = fault.apply(copy, values, learner.streams.apart(f"augment {number} {draw}"))
            split, origins = replace(split, categories=copy.categories), np.asarray(copy.test_bags)
            copy_bags = None if bags is None else bags[origins] + number * (bags.max() + 1)
            copies.append((replace(copy, test_bags=copy_bags), origins))
    augmented = split.with_rows("train", (split, "train"), *((copy, "test") for copy, _ in copies))
    return augmented, np.concatenate([rows, *(origins for _, origins in copies)])


def _shares(learner: Learner, count: int) -> Iterator[np.ndarray]:
    order = learner.streams("augment").permutation(len(learner.split.y_train))
    return map(np.sort, np.array_split(order, min(count, len(order))))


def _with_left_out(learner: Learner) -> Split | None:
    """Return a split whose training rows are the learner's, and then those that were left out."""
    split, rest = learner.split, learner.left_out()
    return rest and split.with_rows("train", (split, "train"), (rest, "train"))


def _classify_among(
    learner: Learner, pool: Split, known: np.ndarray, asked: np.ndarray
) -> np.ndarray:
    """Learn from some of a pool's training rows, and return the probabilities of others."""
    inner = pool.take("train", known).with_rows("test", (pool.take("train", asked), "train"))
    return learner.classify(without_test_labels(inner), None).probabilities


def _on_chosen_rows(learner: Learner, name: str, choose: Callable[[Split], Split]) -> Classified:
    def learn() -> Split | None:
        pool = _with_left_out(learner)
        return pool and choose(pool)

    if (chosen := learner.remember(name, learn)) is None:
        return learner.classify()
    return learner.classify(learner.split.with_rows("train", (chosen, "train")), name)


def train_on_own_labels(learner: Learner) -> Classified:
    from sklearn.semi_supervised import SelfTrainingClassifier

    def choose(pool: Split) -> Split:
        def labelled(rows: np.ndarray, labels: np.ndarray) -> Split:
            y = np.zeros_like(pool.y_train)
            y[rows] = labels
            return replace(pool, y_train=y)

        def probabilities(known: np.ndarray, labels: np.ndarray, asked: np.ndarray) -> np.ndarray:
            return _classify_among(learner, labelled(known, labels), known, asked)

        y = np.full(len(pool.y_train), -1)
        y[: len(learner.split.y_train)] = learner.split.y_train
        self_training = SelfTrainingClassifier(
            _ByPosition(probabilities, len(learner.source.labels)), max_iter=_ROUNDS
        )
        y = self_training.fit(np.arange(len(y))[:, None], y).transduction_
        return replace(pool, y_train=y).take("train", y >= 0)

    return _on_chosen_rows(learner, "self-trained", choose)


class _ByPosition(ClassifierMixin, BaseEstimator):
    """Adapts a classifier to scikit-learn, with each row's position as the only feature."""

    def __init__(self, probabilities: Callable[..., np.ndarray], classes: int) -> None:
        self.probabilities, self.classes = probabilities, classes

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self._learnt, self.classes_ = (X.ravel(), y), np.arange(self.classes)
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self.probabilities(*self._learnt, X.ravel())


def choose_rows_to_label(learner: Learner) -> Classified:
    """Choose as many rows as the learner has, reading a label only once its row is chosen."""
    y = learner.split.y_train

    def choose(pool: Split) -> Split:
        ranks = ranks_within(y, learner.streams("first labels").random(len(y)))
        known = np.flatnonzero(ranks < np.maximum(_START * np.bincount(y), 5)[y])
        for size in np.linspace(len(known), len(y), _ROUNDS + 1).round().astype(int)[1:]:
            asked = learner.streams("ties").permutation(
                np.setdiff1d(range(len(pool.y_train)), known)
            )
            if size > len(known):
                ranked = np.sort(_classify_among(learner, pool, known, asked), axis=1)
                least_sure = np.argsort(ranked[:, -1] - ranked[:, -2], kind="stable")
                known = np.union1d(known, asked[least_sure[: size - len(known)]])
        return pool.take("train", known)

    return _on_chosen_rows(learner, "actively learnt", choose)


_MOST_STEPS, _TOLERANCE, _MIN_PRIOR = 500, 1e-7, 1e-12
#: The novelty detector's maximum number of training rows, and its number of neighbours.
_MOST_KNOWN, _NEIGHBOURS = 5000, 20


def recalibrate(learner: Learner) -> Classified:
    def learn() -> Callable[[np.ndarray], np.ndarray]:
        return dirichlet(learner.cross_validated().probabilities, learner.split.y_train)

    probabilities = learner.remember("calibration", learn)(learner.classify().probabilities)
    return Classified(probabilities, probabilities.argmax(axis=1))


def clip(learner: Learner) -> Classified:
    X = learner.split.X_test.copy()
    for tested, reference in learner.references():
        for j, known in _numeric_columns(reference):
            X[tested, j] = X[tested, j].clip(known.min(), known.max())
    return learner.classify(learner.split.with_predictors("test", X))


def align(learner: Learner) -> Classified:
    """Apply one correction to all test rows, since one per half would change their order."""
    X, (tested, reference) = learner.split.X_test.copy(), next(learner.references())
    for j, known in _numeric_columns(reference):
        if len(observed := X[tested & np.isfinite(X[:, j]), j]):
            # Test the range, since rounding can give equal values a standard deviation above 0.
            stretch = known.std() / observed.std() if np.ptp(observed) else 1
            moved = known.mean() + (X[:, j] - observed.mean()) * stretch
            # Whole numbers stay whole, since a model may take them for codes.
            X[:, j] = moved if (known % 1).any() else moved.round()
    return learner.classify(learner.split.with_predictors("test", X))


def _numeric_columns(reference: Split) -> Iterator[tuple[int, np.ndarray]]:
    """Yield each numeric column's position and its non-missing reference values."""
    for j in np.flatnonzero(reference.numeric).tolist():
        if len(known := reference.X_train[np.isfinite(reference.X_train[:, j]), j]):
            yield j, known


def adjust_prior(learner: Learner) -> Classified:
    probabilities = learner.classify().probabilities
    tested, reference = next(learner.references())
    before = learner.remember(_name("prior", reference), partial(_prior, learner, reference))
    adjusted = probabilities * estimated_prior(probabilities[tested], before) / before
    return Classified(adjusted / adjusted.sum(axis=1, keepdims=True), adjusted.argmax(axis=1))


def _name(what: str, reference: Split) -> tuple[str, int]:
    """Return a cache name that differs between the two halves of a fitted model's rows."""
    return what, -1 if reference.train_rows is None else int(reference.train_rows[0])


def _prior(learner: Learner, reference: Split) -> np.ndarray:
    """Return the mean probabilities, which unlike the label shares also suit a weighted model."""
    return learner.on_training_rows(reference).probabilities.mean(axis=0).clip(_MIN_PRIOR)


def estimated_prior(probabilities: np.ndarray, before: np.ndarray) -> np.ndarray:
    """Return the EM estimate of the class shares among these rows (Saerens et al., 2002)."""
    ratios, prior = probabilities / before, before
    for _ in range(_MOST_STEPS):
        last = prior
        prior = (prior * (1 / (ratios @ prior) @ ratios) / len(ratios)).clip(_MIN_PRIOR)
        if abs(prior - last).max() < _TOLERANCE:
            break
    return prior


def reject_novel(learner: Learner, cost: float, share: float) -> Classified:
    """Reject novel test rows. ``share`` is roughly the share of normal rows that are rejected."""
    split, novel = learner.split, np.zeros(len(learner.split.y_test), bool)
    for tested, reference in learner.references():
        learn = partial(_detector, reference, share, learner.streams("novelty"))
        with config_context(transform_output="default"):
            detector = learner.remember((share, *_name("novelty", reference)), learn)
            novel[tested] = detector.predict(split.X_test[tested]) < 0
    if split.test_bags is not None:
        votes = Classified(np.eye(2)[novel.astype(int)], novel)
        novel = pooled(votes, split.test_bags, "mean").assigned == 1
    return replace(learner.classify(), rejection_costs=np.where(novel, cost, np.nan))


def _detector(reference: Split, share: float, rng: np.random.Generator) -> Any:
    from sklearn.neighbors import LocalOutlierFactor

    encoder = Encoder(list(reference.categories)).fit(reference.X_train)
    # Many copies of one row would make its neighbourhood infinitely dense.
    rows = rng.permutation(np.unique(encoder.transform(reference.X_train), axis=0))[:_MOST_KNOWN]
    detector = LocalOutlierFactor(
        min(_NEIGHBOURS, len(rows) - 1), algorithm="brute", novelty=True, contamination=share
    )
    with indicator_columns(encoder.indicators()):
        return make_pipeline(encoder, make_pipeline(NumberScaler(), detector).fit(rows))


@dataclass(frozen=True, eq=False)
class Remedy:
    name: str
    #: Completes the sentence "This remedy ...".
    description: str
    #: Takes a `Learner` and the options, and classifies the test rows.
    function: Callable[..., Classified]
    #: Whether the remedy refits the classifier, which an already fitted model does not allow.
    refits: bool = True
    #: What a study must have for the remedy to have any effect.
    needs: Literal["", "labelled rows", "test faults", "left-out rows"] = ""
    options: Mapping[str, Any] = field(default_factory=dict)
    #: Increase this when the remedy's results change. For a user's remedy it is a digest of the
    #: code.
    version: int | str = 1

    def with_options(self, **options: Any) -> Self:
        return replace(self, options={**self.options, **options})

    def apply(self, learner: Learner) -> Classified:
        return self.function(learner, **self.options)

    @property
    def identity(self) -> list[Any]:
        return [self.name, self.version, dict(self.options)]

    @property
    def rejects(self) -> bool:
        """Whether the remedy may reject rows. Its option ``cost`` is the cost of a rejection."""
        return "cost" in self.options


_DEFINITIONS = (
    Remedy(
        "class-weights",
        "gives every class the same total weight in training",
        weight_classes,
    ),
    Remedy(
        "recalibrate",
        "rescales the probabilities so that they match the labels of cross-validated training rows",
        recalibrate,
        refits=False,
        needs="labelled rows",
    ),
    Remedy(
        "augment",
        "trains also on a copy of the training rows for each fault of the test rows",
        augment,
        needs="test faults",
    ),
    Remedy(
        "missing-indicators",
        "adds a column that marks the gaps of each column that has gaps in training",
        indicate_gaps,
    ),
    Remedy(
        "clip",
        "moves test values that lie outside the training range to its nearest end",
        clip,
        refits=False,
    ),
    Remedy(
        "filter-labels",
        "drops the training rows whose cross-validated prediction contradicts their label",
        filter_labels,
    ),
    Remedy(
        "adjust-prior",
        "estimates the class shares from the unlabelled test rows, and adjusts the probabilities",
        adjust_prior,
        refits=False,
    ),
    Remedy(
        "align",
        "gives each numeric column of the test rows the mean and spread that it has in training",
        align,
        refits=False,
    ),
    Remedy(
        "self-training",
        "labels the rows that train_size left out with its own confident predictions, and learns "
        "from those too",
        train_on_own_labels,
        needs="left-out rows",
    ),
    Remedy(
        "active-learning",
        "chooses which train_size rows to label, taking those that the model is least sure of",
        choose_rows_to_label,
        needs="left-out rows",
    ),
    Remedy(
        "reject-novel",
        "rejects the test rows that are unlike the training rows",
        reject_novel,
        refits=False,
        options={"cost": 0.5, "share": 0.02},
    ),
)
REMEDIES = {remedy.name: remedy for remedy in _DEFINITIONS}
