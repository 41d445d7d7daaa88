"""Faults of the training rows as such: too few of them, or with wrong labels."""

from dataclasses import replace

import numpy as np

from spdoe.evaluation.settings import Values
from spdoe.evaluation.split import Split
from spdoe.simulate.splits import class_quotas, ranks_within
from spdoe.simulate.streams import Streams


def drop_rows(split: Split, values: Values, streams: Streams) -> Split:
    y = split.y_train
    # Simulated rows are in random order already, so a smaller set is the start of a larger one.
    simulated = split.train_rows is None
    ranks = ranks_within(y, np.arange(len(y)) if simulated else streams("kept rows").random(len(y)))
    quotas = class_quotas(np.bincount(y), values["train_size"], values["imbalance"])
    return split.keep(ranks < quotas[y])


def mislabel(split: Split, values: Values, streams: Streams) -> Split:
    classes, y = np.unique(split.y_train, return_inverse=True)
    order, other = split.left(streams("label noise").random((split.drawn, 2))).T
    changed = np.argsort(order)[: round(values["label_noise"] * len(y))]
    y[changed] += 1 + (other[changed] * (len(classes) - 1)).astype(int)
    return replace(split, y_train=classes[y % len(classes)])
