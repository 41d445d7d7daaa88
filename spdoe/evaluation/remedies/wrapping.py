"""Put each of the classifiers in `spdoe.remedies` around a learner's own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from spdoe import remedies
from spdoe.errors import FitError
from spdoe.evaluation.learner import Learner
from spdoe.evaluation.models.fitted import FittedModel
from spdoe.evaluation.models.model import Model
from spdoe.evaluation.remedies.inner import inner, predictors_of, rows_of, shared
from spdoe.evaluation.settings import Values
from spdoe.remedies.rows import Rows

#: Number of draws, within one copy of the training rows, of a fault that applies a single draw to
#: all rows (such as the direction of a drift) or that has options.
_DRAWS = 8


def weight_classes(learner: Learner) -> Any:
    """Balance the classes by weights or, without ``class_weight``, by repeating rows."""
    assert isinstance(learner.rule, Model)
    if weighted := learner.rule.with_balanced_classes():
        return inner(learner, weighted)
    in_bags, seed = learner.split.train_bags is not None, _seed(learner, "repeats")
    return remedies.Resampled(inner(learner), random_state=seed, by_index=in_bags)


def resample(method: str, learner: Learner) -> Any:
    columns = predictors_of(learner, numeric=True)
    return remedies.Resampled(inner(learner), method, columns, _seed(learner, "resampling"))


def indicate_gaps(learner: Learner) -> Any:
    return remedies.MissingIndicators(inner(learner), predictors_of(learner))


def filter_labels(learner: Learner) -> Any:
    return remedies.LabelFiltered(inner(learner), _seed(learner, "remedy folds"))


def recalibrate(learner: Learner) -> Any:
    classifier = shared(learner) if isinstance(learner.rule, FittedModel) else inner(learner)
    return remedies.Recalibrated(classifier, _seed(learner, "remedy folds"))


def clip(learner: Learner) -> Any:
    return remedies.Clipped(shared(learner), predictors_of(learner, numeric=True))


def align(learner: Learner) -> Any:
    return remedies.Aligned(shared(learner), predictors_of(learner, numeric=True), fewest_rows=1)


def adjust_prior(learner: Learner) -> Any:
    return remedies.PriorAdjusted(shared(learner), fewest_rows=1)


def _seed(learner: Learner, purpose: str) -> Any:
    return learner.streams(purpose).bit_generator.seed_seq


def augment(learner: Learner, faults: Sequence[Values] = ()) -> Any:
    """Add a faulty copy of the training rows for each set of fault settings in ``faults``."""
    split = replace(learner.split, unchanged=learner.split.X_train, for_training=True)
    bags, copies = split.train_bags, []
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
            rows = rows_of(learner.rule, replace(copy, test_bags=copy_bags), "test")
            copies.append(_Copy(rows, origins))
    return remedies.Augmented(inner(replace(learner, split=split)), copies)


def _shares(learner: Learner, count: int) -> Iterator[np.ndarray]:
    order = learner.streams("augment").permutation(len(learner.split.y_train))
    return map(np.sort, np.array_split(order, min(count, len(order))))


@dataclass
class _Copy:
    """A study's fault, which needs the whole table and so has been applied beforehand.

    It serves one fit, and then lets go of its rows, so that no saved model holds them.
    """

    rows: Rows
    origins: np.ndarray | None

    def __call__(self, X: Rows, rng: np.random.Generator) -> tuple[Rows, np.ndarray]:
        rows, origins, self.rows, self.origins = self.rows, self.origins, None, None
        if origins is None:
            raise FitError(
                "This model's faults were made for its study's table, so it cannot be fitted "
                "again. Run the study on the new rows, or give spdoe.remedies.Augmented your own."
            )
        return rows, origins
