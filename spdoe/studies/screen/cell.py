"""One fit of a screening study: data, classifier, scaling, measures."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any

import numpy as np

from spdoe.execution.runner import Job, Output
from spdoe.membership.beta import BetaScaler
from spdoe.membership.measures import measure
from spdoe.simulate.bayes import REFERENCES
from spdoe.simulate.population import CLASSES, draw_sample
from spdoe.simulate.settings import Settings
from spdoe.simulate.streams import Streams
from spdoe.studies.classifier_block import ClassifierBlock
from spdoe.studies.screen.spec import DataBlock

#: Raise this when the data, the scaling or the measures change, and stored fits are made again.
_VERSION = 1
#: So many test rows of the first replicate are kept to be drawn.
_ROWS_DRAWN = 300


@dataclass(frozen=True)
class Recipe:
    """Everything but the replicate that a fit depends on."""

    seed: int
    data: DataBlock
    settings: Settings
    #: A classifier, or the name of a reference.
    rule: ClassifierBlock | str

    def job(self) -> Job:
        identity = {
            "version": _VERSION,
            "seed": self.seed,
            "data": self.data.model_dump(exclude_defaults=True),
            # Leaving out the defaults keeps the digest when a setting is added to the package.
            "settings": self.settings.model_dump(exclude_defaults=True),
            "rule": self.rule if isinstance(self.rule, str) else self.rule.identity(),
        }
        digest = hashlib.sha256(json.dumps(identity, sort_keys=True, default=repr).encode())
        return Job(digest.hexdigest()[:32], self.fit)

    def fit(self, replicate: int) -> Output:
        streams = Streams(self.seed, replicate)
        sample = draw_sample(self.settings, self.data.test_size, streams)
        if isinstance(self.rule, str):
            memberships = REFERENCES[self.rule](sample)
        else:
            estimator = self.rule.build(streams.integer("classifier"))
            names = np.array(CLASSES)[sample.y_train]
            memberships = estimator.fit(sample.X_train, names).predict_proba(sample.X_test)
        return _judge(memberships, sample.y_test, keep_rows=replicate == 1)


def _judge(memberships: np.ndarray, y: np.ndarray, keep_rows: bool) -> Output:
    classes, assigned = np.arange(memberships.shape[1]), memberships.argmax(axis=1)
    scaled = BetaScaler(classes).fit_transform(memberships, y)
    after = measure(scaled, y, assigned, classes=classes)
    before = measure(memberships, y, classes=classes)
    measures: dict[str, Any] = {"CR": after.cr, "local_CR": list(after.local_cr.values())}
    for prefix, m in (("", after), ("raw_", before)):
        values = {"Ac": m.ac, "AS": m.as_, "Brier": m.brier, "log_loss": m.log_loss}
        measures |= {prefix + name: value for name, value in values.items()}
    if not keep_rows:
        return measures, None
    rows = {"scaled": scaled.round(3), "truth": y, "assigned": assigned}
    return measures, {name: values[:_ROWS_DRAWN].tolist() for name, values in rows.items()}
