"""What each remedy gains under each fault, for `screen` and `stress` alike."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from spdoe.analysis.inference import LEVEL, Estimate, holm
from spdoe.evaluation.measures import unscaled
from spdoe.evaluation.measures.measure import MeasureInfo

#: Two conditions besides the single faults: clean data, and the mean over the study's faulty runs.
CLEAN, OVERALL = "\tclean", "\toverall"
HELPS, HURTS, UNCLEAR, UNCHANGED = "helps", "hurts", "unclear", "no change"
RESCUES = "prevents failure"
#: The name under which a fit records the share of test rows that its remedy rejected.
REJECTED = "\trejected"
_COLUMNS = (
    "classifier", "remedy", "factor", "response", "gain", "ci_low", "ci_high", "p_adjusted",
    "gain_clean", "clean_ci_low", "clean_ci_high", "gain_overall", "overall_ci_low",
    "overall_ci_high", "overall_p_adjusted", "fault_effect", "verdict", "value", "rejected",
)  # fmt: skip


@dataclass(frozen=True)
class RemedyInfo:
    """What a stored study keeps of a remedy."""

    name: str
    #: A phrase that completes the sentence "This remedy ...".
    description: str
    responses: tuple[MeasureInfo, ...]
    #: The cost of each rejected row, or None if the remedy rejects none.
    rejection_cost: float | None = None


@dataclass(frozen=True)
class Gain:
    """A measure's value with a remedy, minus its value without the remedy."""

    classifier: str
    remedy: str
    #: A factor's name, `CLEAN` or `OVERALL`.
    condition: str
    measure: MeasureInfo
    #: None if the fits needed for the estimate have failed or are missing.
    change: Estimate | None
    #: The fault's effect on the measure without any remedy. None for `CLEAN` and `OVERALL`.
    harm: Estimate | None = None
    #: The measure with the remedy, and the share of the rows that the remedy rejects.
    value: float = np.nan
    rejected: float = np.nan
    #: Whether the classifier raises an error under this condition, but not with the remedy.
    rescues: bool = False
    p_adjusted: float = np.nan

    @property
    def benefit(self) -> float:
        """The change, signed so that a positive value is an improvement."""
        return self.measure.sign * self.change.value if self.change else np.nan

    @property
    def verdict(self) -> str:
        if self.change is None:
            return RESCUES if self.rescues else ""
        if self.change.value == 0 and not self.change.se > 0:
            return UNCHANGED
        # Scaling uses the test labels to repair whatever a remedy does to the probabilities.
        if self.measure.reads == "scaled":
            return ""
        return UNCLEAR if not self.p_adjusted < LEVEL else HELPS if self.benefit > 0 else HURTS


@dataclass(frozen=True)
class Remedied:
    """A study's remedies and their results."""

    remedies: tuple[RemedyInfo, ...] = ()
    gains: tuple[Gain, ...] = ()
    #: By classifier, the remedies whose overall gain is not clearly below the best one's.
    rivals: dict[str, list[str]] = field(default_factory=dict)
    #: By classifier and remedy, the number of fits that failed with the remedy but not without it,
    #: and one of their messages.
    failures: dict[tuple[str, str], tuple[int, str]] = field(default_factory=dict)
    #: The numbers of fits that are done and that are planned.
    progress: tuple[int, int] = (0, 0)

    def judge(self, lead: MeasureInfo) -> MeasureInfo:
        """Return the measure that ranks the remedies of a study with this leading measure."""
        return unscaled(lead, (m for remedy in self.remedies for m in remedy.responses))

    def where(self, **wanted: Any) -> list[Gain]:
        return [g for g in self.gains if all(getattr(g, k) == v for k, v in wanted.items())]

    def repairs(self, classifier: str, measure: MeasureInfo) -> list[Gain]:
        """Return the gains of the remedies that can be ranked: those that reject no rows."""
        competing = {remedy.name for remedy in self.remedies if remedy.rejection_cost is None}
        return [
            g for g in self.where(classifier=classifier, measure=measure) if g.remedy in competing
        ]

    def best(self, classifier: str, measure: MeasureInfo) -> Gain | None:
        """Return the overall gain of the best remedy, if that is clearly better than none."""
        helpful = (
            g
            for g in self.repairs(classifier, measure)
            if g.condition == OVERALL and g.verdict == HELPS
        )
        return max(helpful, key=lambda gain: gain.benefit, default=None)

    def table(self) -> pd.DataFrame:
        by_key = {(g.classifier, g.remedy, g.measure, g.condition): g for g in self.gains}
        rows = []
        for gain in (g for g in self.gains if g.condition not in (CLEAN, OVERALL)):
            about = gain.classifier, gain.remedy, gain.measure
            clean, overall = by_key[*about, CLEAN], by_key[*about, OVERALL]
            rows.append((
                gain.classifier, gain.remedy, gain.condition, gain.measure.name,
                *_with_ends(gain.change), gain.p_adjusted, *_with_ends(clean.change),
                *_with_ends(overall.change), overall.p_adjusted, _with_ends(gain.harm)[0],
                gain.verdict, gain.value, gain.rejected,
            ))  # fmt: skip
        return pd.DataFrame(rows, columns=_COLUMNS)


def _with_ends(estimate: Estimate | None) -> Sequence[float]:
    return (estimate.value, estimate.low, estimate.high) if estimate else (np.nan,) * 3


def adjusted(gains: Iterable[Gain]) -> tuple[Gain, ...]:
    """Apply Holm's adjustment per measure, across classifiers, remedies and conditions.

    A gain that is exactly 0 in every fit is not a test, and does not count towards the adjustment.
    """
    all_gains = list(gains)
    p = np.array([g.change.p if g.change and g.verdict != UNCHANGED else np.nan for g in all_gains])
    for name in {gain.measure.name for gain in all_gains}:
        family = np.array([gain.measure.name == name for gain in all_gains])
        p[family] = holm(p[family])
    return tuple(
        replace(gain, p_adjusted=1.0 if gain.verdict == UNCHANGED else float(p_value))
        for gain, p_value in zip(all_gains, p, strict=True)
    )
