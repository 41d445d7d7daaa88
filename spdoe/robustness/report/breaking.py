"""Breaking points in words, in a table and as curves."""

from collections.abc import Iterator, Sequence

import numpy as np

from spdoe.analysis.breaking import NOT_REACHED, REACHED
from spdoe.evaluation.faults.kinds import Unit
from spdoe.report.blocks import Block, Cell, Table, batches, paged
from spdoe.report.words import listed, sentence_case
from spdoe.robustness.runs import Breaking


def rounded(level: float, unit: Unit) -> str:
    """Format a fault's level without the name of its unit."""
    if unit == "share":
        return f"{100 * level:.{2 if level < 0.995 else 3}g}%"
    text = np.format_float_positional(level, 3, fractional=False, trim="-")
    return text.replace("-", "−")


def amount(level: float, unit: Unit) -> str:
    """Format a fault's level with its unit, as in "2 standard deviations"."""
    text = rounded(level, unit)
    if unit == "deviations":
        return f"{text} standard deviation{'' if abs(level) == 1 else 's'}"
    return f"a factor of {text}" if unit == "times" else text


def _point_interval(breaking: Breaking) -> str:
    near, far = breaking.curve.ends
    if np.isnan(far):
        return (
            f"{rounded(near, breaking.unit)} or "
            f"{'more' if breaking.curve.span.end > breaking.curve.span.start else 'less'}"
        )
    return " to ".join(rounded(end, breaking.unit) for end in sorted((near, far)))


def _point(breaking: Breaking) -> str:
    curve = breaking.curve
    if curve.status == REACHED:
        return amount(curve.point, breaking.unit)
    if len(curve.levels) == 1:
        return "unknown"
    way = "up to" if curve.span.start < curve.span.end else "down to"
    return f"not reached {way} {amount(curve.levels[-1], breaking.unit)}"


def _remarks(breaking: Breaking) -> str:
    curve, remarks = breaking.curve, []
    if curve.status not in (REACHED, NOT_REACHED) and not np.isnan(near := curve.ends[0]):
        remarks.append(f"It cannot be ruled out beyond {amount(near, breaking.unit)}.")
    if not curve.monotone:
        remarks.append("The harm does not grow steadily (the curve is not monotone).")
    if curve.lacking:
        levels = listed((rounded(level, breaking.unit) for level in curve.lacking), 3)
        remarks.append(f"The model fails, or gives no value, at {levels}.")
    return " ".join(remarks)


def breaking_sentence(breaking: Breaking) -> str:
    curve, name = breaking.curve, breaking.measure.spoken
    text = f"Under {breaking.factor}, a loss of {curve.limit:g} in the {name} of "
    if curve.status == REACHED:
        where = f"reached at {_point(breaking)} (95% interval: {_point_interval(breaking)})"
    else:
        where = _point(breaking)
    return f"{text}{breaking.classifier} is {where}. {_remarks(breaking)}".strip()


def points_table(points: Sequence[Breaking], caption: str) -> Table:
    several, remarks = len({p.classifier for p in points}) > 1, list(map(_remarks, points))
    rows: list[list[str | Cell]] = []
    for breaking, remark in zip(points, remarks, strict=True):
        reached = breaking.curve.status == REACHED
        point = Cell(sentence_case(_point(breaking)), remark, "strong" if reached else "faint")
        row: list[str | Cell] = [
            sentence_case(breaking.title),
            point,
            _point_interval(breaking) if reached else "",
        ]
        rows.append([breaking.classifier, *row] if several else row)
    head = ["Fault", "The limit is reached at", "95% interval"]
    if several:
        head.insert(0, "Classifier")
    return Table(head, rows, caption, len(head), grouped=several)


def curve_pictures(points: Sequence[Breaking]) -> Iterator[Block]:
    from spdoe.robustness.report.drawing import curves

    caption = (
        "Each dot is a measured level, with the 95% interval of its change from the start. The "
        "lines only join the dots. More levels were measured near the breaking point."
    )
    measured = [breaking for breaking in points if len(breaking.curve.levels) > 1]
    return paged(curves, batches(measured, 12, 3), "How the harm grows", caption)
