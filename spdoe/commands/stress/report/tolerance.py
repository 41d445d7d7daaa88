"""How much of each fault the model tolerates, and the map of that by column and kind of fault."""

from collections import defaultdict
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pandas as pd

from spdoe.commands.stress.analysis import Stressed
from spdoe.evaluation.evaluate import is_models_error
from spdoe.evaluation.faults.kinds import KINDS
from spdoe.robustness.report.summary import rounded

#: The colour of the tolerated shares below each bound. They differ in lightness, so that a
#: colour-blind reader can order them.
SHADES = {0.03: "#e2701f", 0.1: "#f59f54", 0.3: "#fbc894", np.inf: "#feead3"}


class State(IntEnum):
    """What a fault does to the model, the gravest first."""

    ERROR, HARMS, MAY_HARM, HARMLESS = range(4)


#: The text, the colour and the meaning of each cell that has no share. None is for no fault.
MARKS = {
    State.ERROR: ("error", "#1b2430", "the model raises an error"),
    State.HARMS: ("harms", "#e3a9c9", "reaches it at the one share tested"),
    State.MAY_HARM: ("?", "#d5d9de", "may reach the limit"),
    State.HARMLESS: ("ok", "#d9ebf7", "no share tested reaches it"),
    None: ("·", "#ffffff", "does not apply"),
}


@dataclass(frozen=True, order=True)
class Tolerance:
    """One fault's verdict. The gravest sorts first."""

    state: State
    #: The tolerated share, and the ends of its interval. If the fault was tested at one share only,
    #: this is that share, and has no interval.
    share: float = np.inf
    low: float = np.nan
    high: float = np.nan

    @property
    def shown(self) -> float:
        """The share, rounded as the report has it."""
        return float(f"{self.share:.2g}")

    @property
    def text(self) -> str:
        return percent(self.share) if self.interval else MARKS[self.state][0]

    @property
    def interval(self) -> str:
        if np.isnan(self.low):
            return ""
        return percent(self.low) + (
            " or more" if np.isnan(self.high) else f" to {percent(self.high)}"
        )

    @property
    def colour(self) -> str:
        if not self.interval:
            return MARKS[self.state][1]
        return next(colour for bound, colour in SHADES.items() if self.shown < bound)


#: By column, the most vulnerable first, the gravest verdict on each kind of fault.
Map = dict[str, dict[str, Tolerance]]


def percent(share: float) -> str:
    return rounded(share, "share")


def errors(result: Stressed) -> pd.DataFrame:
    """Return the faults under which the model itself raised an error or hung."""
    failed = result.leading[result.leading.status == "failed"]
    return failed[failed.message.map(is_models_error).astype(bool)]


def tolerances(result: Stressed) -> dict[int, Tolerance]:
    """Return every probe's verdict, the gravest first.

    The shares of a study's own factor are those of the rows that it hits, since it may aim at some.
    """
    probes, found = result.study.probes, dict.fromkeys(errors(result).index, Tolerance(State.ERROR))
    for i, harm in result.ranked.items():
        probe, tolerated = probes[i], harm.tolerated
        if harm.severity < 1:
            is_safe = tolerated and np.isnan(tolerated.low) and np.isfinite(harm.loss.margin)
            found[i] = Tolerance(State.HARMLESS if is_safe else State.MAY_HARM)
        elif tolerated:
            whole = probe.reach if probe.named else 1
            found[i] = Tolerance(State.HARMS, *(x / whole for x in vars(tolerated).values()))
        else:
            found[i] = Tolerance(State.HARMS, worst_share(result, i))
    return found | {i: Tolerance(State.MAY_HARM) for i in range(len(probes)) if i not in found}


def worst_share(result: Stressed, i: int) -> float:
    """Return the share of the rows at which a probe's loss and its consequences hold."""
    probe, harm = result.study.probes[i], result.ranked[i]
    return harm.worst_share / (probe.reach if probe.named else 1)


def map_of(result: Stressed, found: dict[int, Tolerance]) -> Map:
    """Arrange the scanned faults. A column with an error comes first."""
    cells: Map = defaultdict(dict)
    for i, tolerance in found.items():
        if not (probe := result.study.probes[i]).named:
            row = cells[probe.column]
            row[probe.fault] = min(tolerance, row.get(probe.fault, tolerance))

    def rank(column: str) -> tuple[object, ...]:
        return all(cell.state != State.ERROR for cell in cells[column].values()), sturdiness(
            cells[column]
        )

    return {column: cells[column] for column in sorted(cells, key=rank)}


def sturdiness(row: dict[str, Tolerance]) -> tuple[float, int]:
    """Return the product of a column's tolerated shares and, for ties, minus its doubtful faults.

    The least share alone would not tell columns apart, since an absurd value does about the same
    harm in any of them. A swap is left out, since its harm may be the other column's.
    """
    own = [cell for kind, cell in row.items() if kind != "swap-columns"]
    doubts = sum(cell.state != State.HARMLESS for cell in own)
    return float(np.prod([min(cell.share, 1) for cell in own])), -doubts


def kinds_in(cells: Map) -> list[str]:
    return [kind for kind in reversed(KINDS) if any(kind in row for row in cells.values())]
