"""What is found out about one batch. The store keeps it."""

from dataclasses import dataclass
from typing import Any

from spdoe.analysis.rates import Bounded
from spdoe.studies.stored import Stored

#: The two causes that are no fault: a real change in the rows, and what the labels show besides.
POPULATION, UNEXPLAINED = "population", "unexplained"


@dataclass(frozen=True)
class Cause:
    #: The name of a kind of fault, or else `POPULATION` or `UNEXPLAINED`.
    fault: str
    #: A fault's column, or the two of a swap. For the population, those that moved most.
    columns: tuple[str, ...]
    #: By measure, the cause's part in the change from the reference. It is empty if the model
    #: raises an error under the fault.
    changes: dict[str, Bounded]
    #: The fault's level or, for a stuck value, that value. It is None if the share says it all.
    level: Any = None
    #: The share of the rows that have the fault.
    share: Bounded | None = None
    #: A clause such as "income is about 12 times too large", which leaves out the share.
    clause: str = ""
    #: The share of the decisions that the fault changes.
    flipped: float | None = None
    error: str = ""


@dataclass(frozen=True)
class Oddity:
    """A column that has changed in a way that neither a known fault nor the population explains."""

    column: str
    #: By measure, the change if the column's values were distorted to look as they do now.
    changes: dict[str, float]


@dataclass(frozen=True)
class Diagnosis(Stored):
    rows: int
    #: The faults, the most costly first, and then the population and what is unexplained.
    causes: tuple[Cause, ...]
    oddities: tuple[Oddity, ...]
    #: By measure: its value on the reference, and the value to expect on this batch. The interval
    #: of the second allows for the estimated faults and for the batch's own sampling error.
    clean: dict[str, Bounded]
    expected: dict[str, Bounded]
    #: By measure, the sum of the faults' changes.
    cost: dict[str, Bounded]
    #: By measure, its value on the batch. Without labels, only `positive_rate` can have one.
    observed: dict[str, Bounded]
    #: The share of the decisions that all the faults together change.
    flipped: float
    #: The error that the model raises on the batch, if it does.
    error: str
    #: The largest gap between the distribution functions of the model's scores on the batch and on
    #: the replayed reference, and the largest gap that counts as a match.
    gap: float | None
    allowed_gap: float
    #: The number of independent rows that the weighted reference is worth, and whether that
    #: is too few to rely on.
    effective_rows: float
    is_thin: bool
    #: Why the replay does not explain the batch: any of "scores", "rows" (one column has left
    #: the reference behind) and "column" (an oddity that could cost more than the limit). It is
    #: empty if it does.
    unexplained: tuple[str, ...]
    #: For 21 evenly spaced quantiles, the model's score on the reference, on the replayed
    #: reference, and on the batch. The score is the probability of the positive class or, with more
    #: classes, the largest probability.
    scores: dict[str, tuple[float, ...]]
