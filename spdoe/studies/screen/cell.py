"""One fit of a screening study: data, classifier, scaling, measures."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from spdoe.estimators.outputs import as_given
from spdoe.execution.jobs import Job, Output, recipe_of
from spdoe.membership.beta import BetaScaler
from spdoe.membership.measures import Measures, measure
from spdoe.simulate.bayes import REFERENCES
from spdoe.simulate.population import draw_sample
from spdoe.simulate.settings import Faults, Settings
from spdoe.simulate.streams import Streams
from spdoe.studies.fitting import classifier_inputs, fit_and_classify
from spdoe.studies.model import Model
from spdoe.studies.sources import Source

#: Raise this when the data, the scaling or the measures change, and stored fits are made again.
_VERSION = 1
#: So many test rows of the first replicate are kept to be drawn.
_ROWS_DRAWN = 300
#: With more classes than this, only each row's membership in its assigned class is kept.
MOST_CLASSES_DRAWN = 8


@dataclass(frozen=True)
class Recipe:
    """Everything but the replicate that a fit depends on."""

    seed: int
    source: Source
    settings: Faults
    #: A classifier, or the name of a reference.
    rule: Model | str

    def job(self) -> Job:
        identity = {
            "version": _VERSION,
            "seed": self.seed,
            "data": self.source.identity(),
            # Leaving out the defaults keeps the digest when a setting is added to the package.
            "settings": self.settings.model_dump(exclude_defaults=True),
            "rule": self.rule if isinstance(self.rule, str) else self.rule.identity,
        }
        return Job(recipe_of(identity), self.fit, getattr(self.rule, "load", None))

    def fit(self, replicate: int) -> Output:
        streams = Streams(self.seed, replicate)
        if isinstance(self.rule, str):
            assert isinstance(self.settings, Settings)
            sample = draw_sample(self.settings, self.source.test_rows, streams)
            memberships = REFERENCES[self.rule](sample)
            return self._judge(memberships, memberships.argmax(axis=1), sample.y_test, replicate)

        split, labels = self.source.split(self.settings, streams), as_given(self.source.classes)
        X_train, X_test = classifier_inputs(split, self.source, self.rule.raw)
        seed = streams.integer("classifier")
        found = fit_and_classify(self.rule, X_train, labels[split.y_train], X_test, labels, seed)
        measures, details = self._judge(*found, split.y_test, replicate)
        return measures | {"train_rows": len(split.y_train)}, details

    def _judge(
        self, memberships: np.ndarray, assigned: np.ndarray, y: np.ndarray, replicate: int
    ) -> Output:
        classes = np.arange(memberships.shape[1])
        scaled = BetaScaler(classes).fit_transform(memberships, y)
        after = measure(scaled, y, assigned, classes=classes)
        before = _named(measure(memberships, y, assigned, classes=classes))
        measures: dict[str, Any] = _named(after) | {"local_CR": list(after.local_cr.values())}
        measures |= {f"raw_{name}": value for name, value in before.items() if name != "CR"}
        if self.source.parts is not None:
            measures["parts"] = _on_parts(scaled, y, assigned, self.source.parts, after)
        if replicate > 1:
            return measures, None
        # A table may be sorted by class, so its first rows would not do.
        drawn = np.linspace(0, len(y) - 1, min(len(y), _ROWS_DRAWN)).astype(int)
        if len(classes) > MOST_CLASSES_DRAWN:
            scaled = np.take_along_axis(scaled, assigned[:, None], axis=1)
        rows = {"scaled": scaled.round(3), "truth": y, "assigned": assigned}
        return measures, {name: values[drawn].tolist() for name, values in rows.items()}


def _named(m: Measures) -> dict[str, float]:
    return {"CR": m.cr, "Ac": m.ac, "AS": m.as_, "Brier": m.brier, "log_loss": m.log_loss}


def _on_parts(
    scaled: np.ndarray, y: np.ndarray, assigned: np.ndarray, parts: np.ndarray, whole: Measures
) -> dict[str, list[float]]:
    """Measure each part of the test rows. Its gap from the whole is weighted by its size."""
    classes, sizes = np.arange(scaled.shape[1]), np.bincount(parts)
    rows = (parts == part for part in range(len(sizes)))
    found = [_named(measure(scaled[r], y[r], assigned[r], classes=classes)) for r in rows]
    return {
        name: [
            mean + (m[name] - mean) * n / sizes.mean() for m, n in zip(found, sizes, strict=True)
        ]
        for name, mean in _named(whole).items()
    }
