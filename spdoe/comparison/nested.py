"""The nested estimate: how well the classifier that is picked in each outer split does."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from spdoe.analysis.rates import Bounded, clipped
from spdoe.comparison.analysis import Comparison
from spdoe.evaluation.scoring import as_estimate

INNER_FOLDS = 3


@dataclass(frozen=True)
class Nested:
    #: The leading measure on the outer test rows, for the classifier picked in each outer split.
    value: Bounded
    #: The same measure for the single classifier that does best on the outer test rows.
    hindsight: float
    #: How often each classifier was picked, the commonest first.
    picks: dict[str, int]


def nested(result: Comparison) -> Nested | None:
    """Return the nested estimate, or None if there are too few finished fits for one.

    A classifier that failed on any of the nested splits is never picked.
    """
    study = result.study
    records = {
        c.label: fits for c in study.candidates if c.nested and (fits := result.of(c.nested))
    }
    if len(records) < 2:
        return None
    values = np.array(
        [
            [record.measures["value"] for record in label_records]
            for label_records in records.values()
        ]
    )
    values = np.ma.masked_invalid(values.reshape(len(records), -1, 1 + INNER_FOLDS))
    picks = (study.lead.sign * values[:, :, 1:].mean(axis=2)).argmax(axis=0)
    if not len(picked := values[picks, np.arange(len(picks)), 0].compressed()):
        return None
    if len(picks) == 1:
        value = as_estimate(list(records.values())[picks[0]][0].measures).bounded(study.lead.limits)
    else:
        least = 0.5 / study.test_rows if study.lead.reads == "assignments" else 0
        value = clipped(
            replace(study.replication, least_spread=least).estimate(picked), study.lead.limits
        )
    best = study.lead.sign * (study.lead.sign * values[:, :, 0].mean(axis=1)).max()
    return Nested(value, float(best), dict(Counter(list(records)[i] for i in picks).most_common()))
