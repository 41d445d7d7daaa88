"""One fit of a screening study: data, classifier, scaling, measures."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from spdoe.estimators.outputs import as_given
from spdoe.execution.jobs import Job, Output, cache_key_of
from spdoe.membership.arrays import on_simplex
from spdoe.membership.beta import BetaScaler
from spdoe.membership.measures import NAMES, by_row, local_rates
from spdoe.simulate.bayes import REFERENCES
from spdoe.simulate.population import draw_sample
from spdoe.simulate.settings import Faults, Settings
from spdoe.simulate.splits import Split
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
#: Runs that differ only in these train the same classifier.
_ON_TEST_ROWS = {
    "deflected_rows", "deflected_variables", "deflection", "deflection_amount", "test_offset",
    "test_noise",
}  # fmt: skip
#: In each process, the data of the last runs, which their other classifiers will want too.
_recent: dict[str, tuple[Split, list[Any]]] = {}
_CELLS_KEPT = 1_000_000


@dataclass(frozen=True)
class FitSpec:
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
        shared = identity | {"settings": self.settings.model_dump(exclude=_ON_TEST_ROWS)}
        family = (
            cache_key_of(shared) if isinstance(self.rule, Model) and self.rule.built_in else None
        )
        return Job(cache_key_of(identity), self.fit, getattr(self.rule, "load", None), family)

    def fit(self, replicate: int) -> Output:
        streams = Streams(self.seed, replicate)
        if isinstance(self.rule, str):
            assert isinstance(self.settings, Settings)
            sample = draw_sample(self.settings, self.source.test_rows, streams)
            memberships = REFERENCES[self.rule](sample)
            return self._judge(memberships, memberships.argmax(axis=1), sample.y_test, replicate)

        split, inputs = self._data(streams)
        labels, seed = as_given(self.source.classes), streams.integer("classifier")
        X_train, X_test = (X.copy() for X in inputs)  # a classifier may change them in place
        found = fit_and_classify(self.rule, X_train, labels[split.y_train], X_test, labels, seed)
        measures, details = self._judge(*found, split.y_test, replicate)
        return measures | {"train_rows": len(split.y_train)}, details

    def _data(self, streams: Streams) -> tuple[Split, list[Any]]:
        assert isinstance(self.rule, Model)
        key = repr((self.source.identity(), self.settings, streams, self.rule.raw))
        if (found := _recent.get(key)) is None:
            split = self.source.split(self.settings, streams)
            found = split, classifier_inputs(split, self.source, self.rule.raw)
            if (size := split.X_train.size + split.X_test.size) < _CELLS_KEPT:
                _recent[key] = found
                for old in list(_recent)[: -min(_CELLS_KEPT // size, 32)]:
                    _recent.pop(old, None)
        return found

    def _judge(
        self, memberships: np.ndarray, assigned: np.ndarray, y: np.ndarray, replicate: int
    ) -> Output:
        classes = np.arange(memberships.shape[1])
        scaled = BetaScaler(classes).fit_transform(memberships, y)
        after, before = (by_row(on_simplex(m), y, assigned) for m in (scaled, memberships))
        measures: dict[str, Any] = dict(zip(NAMES, after.mean(axis=1).tolist(), strict=True))
        measures["local_CR"] = local_rates(y, assigned, len(classes)).tolist()
        raw = zip(NAMES[1:], before[1:].mean(axis=1).tolist(), strict=True)
        measures |= {f"raw_{name}": value for name, value in raw}
        if self.source.parts is not None:
            measures["parts"] = _on_parts(after, self.source.parts)
        if replicate > 1:
            return measures, None
        # A table may be sorted by class, so its first rows would not do.
        drawn = np.linspace(0, len(y) - 1, min(len(y), _ROWS_DRAWN)).astype(int)
        if len(classes) > MOST_CLASSES_DRAWN:
            scaled = np.take_along_axis(scaled, assigned[:, None], axis=1)
        rows = {"scaled": scaled.round(3), "truth": y, "assigned": assigned}
        return measures, {name: values[drawn].tolist() for name, values in rows.items()}


def _on_parts(rows: np.ndarray, parts: np.ndarray) -> dict[str, list[float]]:
    """Measure each part of the test rows. Its gap from the whole is weighted by its size."""
    size = len(parts) / (parts.max() + 1)
    return {
        name: (values.mean() + np.bincount(parts, values - values.mean()) / size).tolist()
        for name, values in zip(NAMES, rows, strict=True)
    }
