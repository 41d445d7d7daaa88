"""What the store keeps of a dynamic study."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from spdoe.sequence.states import UNKNOWN, States, in_folds
from spdoe.studies.record import Record

#: Used in place of a scaling's name for the static rule that takes the states' frequencies as its
#: priors, whatever the study's `priors` are.
FREQUENCIES = "frequencies"
BY_FREQUENCY = f"{FREQUENCIES} static"


def key_of(scaling: str, decoder: str) -> str:
    return f"{scaling} {decoder}"


@dataclass(frozen=True)
class Scheme:
    """How the series is split, and which scalings and decoders are tried on it."""

    #: For each tested unit (a cycle, sequence or block), its first row and the row after its last.
    units: tuple[tuple[int, int], ...]
    folds: int
    #: The validation units of a learn-validate-test design. It is empty in cross-validation.
    validating: tuple[tuple[int, int], ...]
    scalings: tuple[str, ...]
    decoders: tuple[str, ...]
    priors: str
    known_start: bool
    best: int | None

    def tested(self, fold: int) -> list[range]:
        return in_folds([range(*ends) for ends in self.units], self.folds)[fold % self.folds]

    def validated(self) -> list[range]:
        return [range(*ends) for ends in self.validating]

    def learning(self, rows: int) -> np.ndarray:
        return np.arange(min(self.validating[0][0], rows))

    def start_of(self, unit: range, states: States) -> int:
        return int(states.before[unit[0]]) if self.known_start else UNKNOWN

    def combinations(self, *, crake: bool) -> list[tuple[str, str]]:
        return (
            [("none", "sop")] if crake else [(s, d) for s in self.scalings for d in self.decoders]
        )

    def rules(self, *, crake: bool) -> list[tuple[str, str]]:
        return self.combinations(crake=crake) + ([(FREQUENCIES, "static")] if not crake else [])


@dataclass(frozen=True)
class Entry:
    label: str
    description: str
    cache_key: str
    crake: bool


@dataclass(frozen=True, kw_only=True)
class DynamicStudy(Record):
    data: str
    classes: tuple[str, ...]
    predictors: tuple[str, ...]
    cycle: tuple[int, ...] | None
    y: list[int]
    rows: list[Any]
    times: list[str] | None
    sequences: list[str] | None
    scheme: Scheme
    entries: tuple[Entry, ...]
    #: For each numeric predictor, its lag-1 autocorrelation within states, and the p value of that.
    dependence: dict[str, tuple[float, float]]
    #: The predictors that CRAKE cannot use.
    unraked: tuple[str, ...]

    @cached_property
    def states(self) -> States:
        ids = None if self.sequences is None else np.array(self.sequences)
        return States.of(np.array(self.y), len(self.classes), self.cycle, ids)

    @property
    def order(self) -> tuple[int, ...]:
        return self.cycle or tuple(range(len(self.classes)))

    @cached_property
    def unit(self) -> str:
        """The word for one tested stretch of the series."""
        if self.cycle:
            return "cycle"
        return "sequence" if len(set(self.sequences or ())) >= 3 else "block"
