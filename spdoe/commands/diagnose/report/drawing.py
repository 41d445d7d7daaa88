"""The figures of a diagnosis: a column before and after, the timeline, and the model's scores."""

from collections.abc import Mapping, Sequence
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from spdoe.commands.diagnose.analysis import ERROR, UNKNOWN, Judged
from spdoe.commands.diagnose.report.findings import Spell, harms, percent
from spdoe.commands.diagnose.tallies import Tally
from spdoe.plots import style
from spdoe.plots.style import BLUE, GREY, INK, ORANGE, UNCLEAR, WORSE, page_wide, short

#: Heights in inches: of a column's bars, of the timeline without its faults, and of one fault.
TALLY_HEIGHT, _TIMELINE_HEIGHT, _SPELL_HEIGHT = 1.6, 2.6, 0.3
#: With more batches, only some are named on the axis, and the shares are not written out.
_MOST_NAMED = 16


def draw_tally(tally: Tally) -> Figure:
    figure, x = page_wide(TALLY_HEIGHT), np.arange(len(tally.labels))
    ax = figure.add_subplot()
    ax.bar(x - 0.2, tally.reference, 0.38, color=UNCLEAR, ec=GREY, lw=0.5, label="Reference")
    ax.bar(x + 0.2, tally.batch, 0.38, color=BLUE, label="Batch")
    width = 90 // max(len(x), 1)
    labels = [short(label if label == label.strip() else repr(label), 26) for label in tally.labels]
    ax.set_xticks(x, [fill(label, max(width, 9)) for label in labels])
    ax.set_ylabel("Share of the rows")
    ax.yaxis.set_major_formatter(PercentFormatter(1, 0))
    figure.legend(loc="outside right upper")
    return figure


def timeline_height(spells: Sequence[Spell]) -> float:
    return _TIMELINE_HEIGHT + _SPELL_HEIGHT * len(spells)


def draw_timeline(batches: Sequence[Judged], spells: Sequence[Spell]) -> Figure:
    figure = page_wide(timeline_height(spells))
    heights = [1.7, _SPELL_HEIGHT * len(spells)][: 1 + bool(spells)]
    axes = figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    _draw_values(axes[0], batches)
    style.legend(figure, axes[0].get_legend_handles_labels()[0])
    if spells:
        _draw_spells(axes[1], batches, spells)
    named = range(0, len(batches), -(-len(batches) // _MOST_NAMED))
    names = [short(batches[at].entry.name, 24) for at in named]
    is_tilted = max(map(len, names)) * len(names) > 80
    axes[-1].set_xticks(named, names, **({"rotation": 30, "ha": "right"} if is_tilted else {}))
    axes[-1].set_xlim(-0.5, len(batches) - 0.5)
    return figure


def _draw_values(ax: Axes, batches: Sequence[Judged]) -> None:
    """Draw the leading measure's expected and observed values."""
    lead = batches[0].study.lead
    for label, colour, marker, face, passed, explained in (
        ("Passes", BLUE, "o", BLUE, True, True),
        ("Does not pass", ORANGE, "s", ORANGE, False, True),
        ("Not explained", ORANGE, "s", "white", False, False),
    ):
        points = [
            (at, value.value, value.low, value.high)
            for at, batch in enumerate(batches)
            if (batch.passed, batch.explained) == (passed, explained)
            and (value := batch.values("expected").get(lead.name))
        ]
        if points:
            x, y, low, high = zip(*points, strict=True)
            ax.vlines(x, low, high, color=colour, lw=1.2)
            ax.plot(x, y, marker, color=colour, mfc=face, ms=4.5, label=label)
    observed = [batch.values("observed").get(lead.name, UNKNOWN).value for batch in batches]
    if not np.isnan(observed).all():
        ax.plot(np.arange(len(batches)) + 0.12, observed, "x", color=INK, ms=5, label="Observed")
    if clean := next(filter(None, (b.values("clean").get(lead.name) for b in batches)), None):
        ax.axhline(clean.value, color=GREY, ls=":", label="Reference")
    for at in (at for at, batch in enumerate(batches) if batch.status == ERROR):
        place = ax.get_xaxis_transform()
        ax.text(at, 0.5, "model fails", transform=place, color=ORANGE, rotation=90, **_CENTRED)
    ax.set_ylabel(short(f"Expected {lead.spoken}", 30))


_CENTRED: dict[str, Any] = {"ha": "center", "va": "center"}


def _draw_spells(ax: Axes, batches: Sequence[Judged], spells: Sequence[Spell]) -> None:
    colours = np.full((len(spells), len(batches), 3), to_rgb("#f5f6f8"))
    for y, spell in enumerate(spells):
        for x, cause in spell.causes.items():
            is_harmful = not batches[x].passed and harms(batches[x], cause)
            colours[y, x] = to_rgb(WORSE if is_harmful else UNCLEAR)
            if len(batches) <= _MOST_NAMED:
                ax.text(x, y, percent((cause.share or UNKNOWN).value), size=6.5, **_CENTRED)
    edges = (np.arange(len(items) + 1) - 0.5 for items in (batches, spells))
    ax.pcolormesh(*edges, colours, edgecolors="white", linewidth=0.8)
    labels = [fill(short(spell.latest.clause, 60), 34) for spell in spells]
    ax.set_yticks(range(len(spells)), labels, linespacing=1.1)
    ax.set(ylim=(len(spells) - 0.5, -0.5), frame_on=False)
    ax.tick_params(length=0)


def draw_scores(scores: Mapping[str, Sequence[float]]) -> Figure:
    figure = page_wide(2.3)
    ax = figure.add_subplot()
    for side, label, colour, line in (
        ("reference", "Reference", GREY, ":"),
        ("replay", "Replayed reference", INK, "--"),
        ("batch", "Batch", BLUE, "-"),
    ):
        if quantiles := scores.get(side):
            ax.plot(quantiles, np.linspace(0, 1, len(quantiles)), line, color=colour, label=label)
    ax.set(xlabel="The model's score", ylabel="Share of the rows up to it")
    ax.yaxis.set_major_formatter(PercentFormatter(1, 0))
    figure.legend(loc="outside right upper")
    return figure
