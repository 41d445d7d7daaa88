"""Scale and measure one classifier's memberships on one set of test rows."""

from dataclasses import dataclass

import numpy as np

from spdoe.execution.jobs import Job, Output, cache_key_of
from spdoe.membership.crossfit import assess
from spdoe.simulate.splits import fold_numbers
from spdoe.simulate.streams import Streams

#: Raise this when a scaling or a measure changes, and stored assessments are made again.
_VERSION = 1
#: Test rows are dealt into so many parts for their spread, and these into folds for cross-fitting.
_PARTS, _FOLDS = 200, 10
#: The predictors of so many rows are kept for the influence plots.
_KEPT_ROWS, _KEPT_CELLS, _LEAST_KEPT = 5000, 500_000, 300


def assessment_key(source: object, repeat: int) -> str:
    return cache_key_of({"assessment": _VERSION, "of": source, "repeat": repeat})


@dataclass(frozen=True)
class Tested:
    #: Each row's position in the table or, in a file of memberships, its line.
    rows: np.ndarray
    memberships: np.ndarray
    truth: np.ndarray
    assigned: np.ndarray
    groups: np.ndarray | None
    #: Some of the rows by their position here, and their numeric predictors.
    sample: np.ndarray
    X: np.ndarray
    #: In cross-validation, each row's fold.
    folds: np.ndarray | None
    streams: Streams

    def job(self, cache_key: str) -> Job:
        return Job(cache_key, self._assessed)

    def _assessed(self, replicate: int) -> Output:
        parts = self.folds
        if parts is None:
            parts = fold_numbers(0 * self.truth, self.groups, _PARTS, self.streams("parts"))
        folds = parts.max() + 1 if self.folds is not None else min(parts.max() + 1, _FOLDS)
        found, scaled = assess(self.memberships, self.truth, self.assigned, parts, folds)
        measures = {
            scaling: {name: values.tolist() for name, values in vars(measured).items()}
            for scaling, measured in found.items()
        }
        if self.streams.replicate > 1:
            return measures, None
        rest = self.memberships.copy()
        rest[np.arange(len(rest)), rest.argmax(axis=1)] = 0
        details = {
            "rows": self.rows,
            "truth": self.truth.astype(np.int16),
            "assigned": self.assigned.astype(np.int16),
            "raw": self.memberships.astype(np.float16),
            "scaled": scaled,
            "moved": scaled.argmax(axis=1) != self.memberships.argmax(axis=1),
            # Unlike 1 less the largest membership, this tells near-certain rows apart.
            "doubt": rest.sum(axis=1),
            "sample": self.sample,
            "X": self.X,
        }
        return measures, details | ({} if self.groups is None else {"groups": self.groups})


def sample_of(rows: int, columns: int, streams: Streams) -> np.ndarray:
    count = np.clip(_KEPT_CELLS // max(columns, 1), _LEAST_KEPT, _KEPT_ROWS)
    return np.sort(streams("sample").permutation(rows)[:count])
