"""What the summaries of `stress` and `screen` share, and their breaking points and segments."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from spdoe.analysis.breaking import NOT_REACHED, REACHED
from spdoe.analysis.inference import LEVEL
from spdoe.evaluation.faults.kinds import Unit
from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.report.blocks import Table
from spdoe.report.checks import Caveat
from spdoe.report.measures import choice_lines, positive_label
from spdoe.report.summary import StudySummary
from spdoe.report.tables import Column, table
from spdoe.report.words import listed, number, sentence_case
from spdoe.robustness.fault_words import UNIT_NAMES
from spdoe.robustness.report.remedies import RemedyReport
from spdoe.robustness.report.requirements import requirement_dicts, requirement_lines
from spdoe.robustness.requirements import Outcome
from spdoe.robustness.runs import Breaking


@dataclass(frozen=True)
class FaultSummary(StudySummary):
    """The summary of a study of faults."""

    result: Any
    caveats: list[Caveat]
    remedies: RemedyReport
    outcomes: Sequence[Outcome]
    breaking: list[Breaking]
    segments: pd.DataFrame

    def closing_lines(self) -> Iterator[str]:
        """Yield the terminal's lines on the remedies, spdoe's choices and the requirements."""
        yield from self.remedies.sentences()
        yield from choice_lines(self.result.study.judging, self.result.study.classes)
        yield from requirement_lines(self.outcomes)

    def as_dict(self) -> dict[str, Any]:
        study = self.result.study
        return super().as_dict() | {
            "positive": positive_label(study.judging, study.classes),
            "requirements": requirement_dicts(self.outcomes),
            **({"remedies": self.remedies.as_dict()} if study.remedies else {}),
        }

    @property
    def segment_measure(self) -> MeasureInfo:
        """The first measure that the table of segments has."""
        name = self.segments.measure.iloc[0]
        return next(m for m in self.result.study.judging.measures if m.name == name)

    def hurt_more(self) -> str:
        """Name the segments that lose significantly more than the other rows, if there are any."""
        if self.segments.empty:
            return ""
        measure = self.segment_measure
        rows = self.segments[self.segments.measure == measure.name]
        rows = rows.assign(gap=measure.sign * (rows.change - rows.change_elsewhere))
        worse = rows[(rows.p_adjusted < LEVEL) & (rows.gap < 0) & (measure.sign * rows.change < 0)]
        cases = [
            f"{row.column} = {row.value} under {self.remedies.name_of(row.factor)}"
            + (f", for {row.classifier}" if rows.classifier.nunique() > 1 else "")
            + f" ({number(row.change, signed=True)} against "
            f"{number(row.change_elsewhere, signed=True)})"
            for row in worse.sort_values("gap").itertuples()
        ]
        opening = f"Some rows are hurt more in {measure.spoken} than the others"
        return f"{opening}: {listed(cases, 3)}." if cases else ""


def rounded(level: float, unit: Unit) -> str:
    """Format a fault's level without the name of its unit."""
    if unit == "share":
        return f"{100 * level:.{2 if level < 0.995 else 3}g}%"
    text = np.format_float_positional(level, 3, fractional=False, trim="-")
    return text.replace("-", "−")


def amount(level: float, unit: Unit) -> str:
    """Format a fault's level with its unit, as in "2 standard deviations"."""
    text = rounded(level, unit)
    if unit in UNIT_NAMES:
        return f"{text} {UNIT_NAMES[unit]}{'' if abs(level) == 1 else 's'}"
    return f"a factor of {text}" if unit == "times" else text


def points_table(points: Sequence[Breaking]) -> list[Table]:
    """Return the table of breaking points."""
    several = len({point.classifier for point in points}) > 1
    measures = len({point.measure for point in points}) > 1
    shares = any(point.unit == "share" for point in points)
    found = Column.text("The limit is reached at", point_in_words).noted(point_remarks)
    return table(
        points,
        Column.text("Classifier", "classifier") if several else None,
        Column.text("Fault", "title"),
        Column.text("Measure", "measure.spoken") if measures else None,
        found.bold(lambda point: point.curve.status == REACHED),
        Column.text("95% interval", _point_interval),
        caption="A percentage is the share of the rows that have the fault." if shares else "",
        style="",
        grouped=several,
    )


def point_in_words(point: Breaking) -> str:
    curve = point.curve
    if curve.status == REACHED:
        return sentence_case(amount(curve.point, point.unit))
    if len(curve.levels) == 1:
        return "Unknown"
    way = "up to" if curve.span.start < curve.span.end else "down to"
    return f"Not reached {way} {amount(curve.levels[-1], point.unit)}"


def _point_interval(point: Breaking) -> str:
    (near, far), span = point.curve.ends, point.curve.span
    if point.curve.status != REACHED:
        return ""
    if np.isnan(far):
        return f"{rounded(near, point.unit)} or {'more' if span.end > span.start else 'less'}"
    return " to ".join(rounded(end, point.unit) for end in sorted((near, far)))


def point_remarks(point: Breaking) -> str:
    curve, remarks = point.curve, []
    if curve.status not in (REACHED, NOT_REACHED) and not np.isnan(near := curve.ends[0]):
        remarks.append(f"It cannot be ruled out beyond {amount(near, point.unit)}.")
    if not curve.monotone:
        remarks.append("The harm does not grow steadily.")
    if levels := listed((rounded(level, point.unit) for level in curve.lacking), 3):
        remarks.append(f"The model fails, or gives no value, at {levels}.")
    return " ".join(remarks)
