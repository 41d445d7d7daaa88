"""The figures of a tuning report, with their captions."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations

from spdoe.commands.tune.analysis import TUNED, Landscape, Tuning
from spdoe.commands.tune.report import draw_race as racing
from spdoe.commands.tune.report import drawing as tuning
from spdoe.commands.tune.report.findings import HeldOut
from spdoe.commands.tune.study import ERROR
from spdoe.plots.chart import Chart, Row, Tone
from spdoe.report.blocks import Picture
from spdoe.report.words import number, sentence_case

_MOST_IN_PAIRS = 4
_OTHERS = (
    " The other parameters are as at the best point, and the points are drawn regardless of them."
)


def _pairs(surface: Landscape) -> list[tuple[int, int]]:
    """Return pairs of the numeric parameters that matter most, the foremost pair first."""
    ranked = [p.position for p in surface.profiles if p.position in surface.space.curved]
    return [(min(pair), max(pair)) for pair in combinations(ranked[:_MOST_IN_PAIRS], 2)]


def _others_note(surface: Landscape) -> str:
    """Return the caption's note on the parameters that a figure does not show, if there are any."""
    drawn = 2 if _pairs(surface) else 1
    return _OTHERS if len(surface.best) > drawn else ""


def outcome(result: Tuning, surface: Landscape | None, held: HeldOut) -> Iterator[Picture]:
    """Yield the chart of page one. A race's surface is left out, since it rests on few rows."""
    if not held.values:
        return
    tone: Tone = "unclear"
    if held.change and held.significant:
        tone = "better" if held.measure.sign * held.change.value > 0 else "worse"
    rows = [
        Row(v, tone if name == TUNED else "neutral", number(v.value))
        for name, v in held.values.items()
    ]
    axis = (
        sentence_case(held.measure.spoken)
        if held.measure.title or held.measure is ERROR
        else held.measure.name
    )
    axis += f" on unseen rows, {'higher' if held.measure.sign > 0 else 'lower'} is better"
    caption = (
        "The lines are 95% intervals. A change can be clear although they overlap, because both "
        "fits are tested on the same rows."
    )
    chart = Chart(list(held.values), rows, axis)
    draw, height = chart.draw, chart.height
    if surface and not result.heats:
        caption += (
            " Right, a smooth surface through the points that were tried. The yellow part does "
            "as well as the best, within noise."
        )
        draw = partial(tuning.outcome, list(held.values), rows, axis, surface, _pairs(surface)[:1])
        height = 2.2
    yield Picture(
        draw, "What tuning gained", caption, f"{held.sentence()} {held.verdict()}", height
    )


def overview(result: Tuning, surface: Landscape | None) -> Iterator[Picture]:
    if surface and result.heats:
        caption = (
            "Above, where each stage ran its points. Below, what they scored, in the order run. "
            "Each stage has its own scale, because its training and test rows differ from those of "
            "the others. Only the final decides the best point."
        )
        yield Picture(partial(racing.race, result, _pairs(surface)[:1]), "The race", caption)
    elif surface:
        yield from search(surface, "The search")


def search(surface: Landscape, title: str) -> Iterator[Picture]:
    pairs = _pairs(surface)
    caption = (
        "Left, a smooth surface fitted to the evaluations, and so an estimate."
        + _others_note(surface)
        + " Right, the evaluations in their order."
    )
    yield Picture(partial(tuning.overview, surface, pairs[:1]), title, caption)


def profiles(surface: Landscape) -> Iterator[Picture]:
    caption = "The surface along each parameter." + _OTHERS
    if len(surface.best) > 1:
        yield Picture(partial(tuning.profiles, surface), "One parameter at a time", caption)
    if len(pairs := _pairs(surface)) > 1:
        caption = "The surface over pairs of the parameters that matter most." + _OTHERS
        yield Picture(partial(tuning.pairs, surface, pairs), "Two at a time", caption)


def quadratic(surface: Landscape) -> Iterator[Picture]:
    pairs = _pairs(surface)
    caption = (
        "Left, the quadratic with the points that it was fitted to; away from them it means little."
        + _others_note(surface)
        + " Right, how well it fits them."
    )
    yield Picture(partial(tuning.quadratic, surface, pairs[:1]), "The quadratic", caption)
