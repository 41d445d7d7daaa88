"""Breaking points in words, in a table and as curves."""

from collections.abc import Iterator, Sequence

import numpy as np

from spdoe.analysis.breaking import NOT_REACHED, REACHED
from spdoe.evaluation.faults.kinds import Unit
from spdoe.report.blocks import Block, Cell, Table
from spdoe.report.paging import batches, paged
from spdoe.report.words import listed, sentence_case
from spdoe.studies.breaking import Breaking


def rounded(level: float, unit: Unit) -> str:
    """Spell a level without the name of its unit."""
    if unit == "share":
        return f"{100 * level:.{2 if level < 0.995 else 3}g}%"
    text = np.format_float_positional(level, 3, fractional=False, trim="-")
    return text.replace("-", "−")


def amount(level: float, unit: Unit) -> str:
    text = rounded(level, unit)
    if unit == "deviations":
        return f"{text} standard deviation{'' if abs(level) == 1 else 's'}"
    return f"a factor of {text}" if unit == "times" else text


def likely_range(found: Breaking) -> str:
    near, far = found.curve.ends
    if np.isnan(far):
        return (
            f"{rounded(near, found.unit)} or "
            f"{'more' if found.curve.span.end > found.curve.span.start else 'less'}"
        )
    return " to ".join(rounded(end, found.unit) for end in sorted((near, far)))


def _point(found: Breaking) -> str:
    curve = found.curve
    if curve.status == REACHED:
        return amount(curve.point, found.unit)
    if len(curve.levels) == 1:
        return "unknown"
    way = "up to" if curve.span.start < curve.span.end else "down to"
    return f"not reached {way} {amount(curve.levels[-1], found.unit)}"


def _remarks(found: Breaking) -> str:
    curve, remarks = found.curve, []
    if curve.status not in (REACHED, NOT_REACHED) and not np.isnan(near := curve.ends[0]):
        remarks.append(f"It cannot be ruled out beyond {amount(near, found.unit)}.")
    if not curve.monotone:
        remarks.append("The harm does not grow steadily (the curve is not monotone).")
    if curve.lacking:
        levels = listed((rounded(level, found.unit) for level in curve.lacking), 3)
        remarks.append(f"The model fails, or gives no value, at {levels}.")
    return " ".join(remarks)


def breaking_sentence(found: Breaking) -> str:
    curve, name = found.curve, found.measure.name
    if curve.status == REACHED:
        text = f"{name} has lost {curve.limit:g} at {_point(found)} (95%: {likely_range(found)})"
    else:
        text = f"a loss of {curve.limit:g} in {name} is {_point(found)}"
    return f"{found.classifier} under {found.factor}: {text}. {_remarks(found)}".strip()


def points_table(points: Sequence[Breaking], caption: str) -> Table:
    several, remarks = len({p.classifier for p in points}) > 1, list(map(_remarks, points))
    rows: list[list[str | Cell]] = []
    for found, remark in zip(points, remarks, strict=True):
        reached = found.curve.status == REACHED
        point = Cell(sentence_case(_point(found)), remark, "strong" if reached else "faint")
        row: list[str | Cell] = [
            sentence_case(found.title),
            point,
            likely_range(found) if reached else "",
        ]
        rows.append([found.classifier, *row] if several else row)
    head = [*["Classifier"] * several, "Fault", "The limit is reached at", "Likely range (95%)"]
    return Table(head, rows, caption, len(head), grouped=several)


def curve_pictures(points: Sequence[Breaking]) -> Iterator[Block]:
    from spdoe.plots.breaking import curves

    caption = (
        "Each dot is a measured level, with the 95% interval of its change from the start. The "
        "lines only join the dots. More levels were measured near the breaking point."
    )
    measured = [found for found in points if len(found.curve.levels) > 1]
    return paged(curves, batches(measured, 12, 3), "How the harm grows", caption)
