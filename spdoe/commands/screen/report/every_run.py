"""The section with the mean of every run: nested-loop plots, and tables with Monte Carlo errors."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from math import floor, isfinite, log10

import numpy as np

from spdoe.commands.screen.report.summary import Summary
from spdoe.commands.screen.scenarios import Scenario
from spdoe.commands.screen.study import REFERENCE, Study
from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.plots.nested_loop import Loop, Panel, nested_loop
from spdoe.plots.style import MOST_SERIES
from spdoe.report.blocks import Block, Cell, Heading, Picture, batches
from spdoe.report.prose import prose
from spdoe.report.tables import Column, table
from spdoe.report.words import BLANK, level, number, sentence_case

TITLE = "Scenarios"
#: Limits of the plots: runs, panels in a figure, and figures.
_MOST_DRAWN, _MOST_PANELS, _MOST_FIGURES = 1024, 4, 8
#: Limits of the tables: rows in one, and cells of means in all.
_MOST_ROWS, _MOST_CELLS = 256, 2000
#: Number of characters across a table, and the most that the factors' columns may take.
_WIDTH, _WIDTH_OF_FACTORS = 132, 64

#: A classifier and a remedy, which is "" for the plain classifier.
Method = tuple[str, str]
#: One measure's scenarios, by method and then in the order of the runs.
ByMethod = Mapping[Method, Sequence[Scenario]]


def section(summary: Summary, outermost_first: Sequence[int]) -> Iterator[Block]:
    """``outermost_first`` orders the positions of the plan's factors for the loops."""
    study, found = summary.result.study, _by_measure(summary)
    if len(study.plan.runs) <= _MOST_DRAWN and found:
        yield from _pictures(study, found, _loops(study, outermost_first))
    yield from _tables(study, found)


def _by_measure(summary: Summary) -> dict[MeasureInfo, ByMethod]:
    """Group the scenarios of the measures that are judged, each with its sign if it has one."""
    study = summary.result.study
    shown = {name: m for name in study.judged if not (m := study.measure(name)).distance_of}
    found = {measure: defaultdict[Method, list[Scenario]](list) for measure in shown.values()}
    for scenario in summary.precision.scenarios:
        measure = shown.get(scenario.measure)
        if measure and not (measure.ratio_of and scenario.classifier == REFERENCE):
            found[measure][scenario.classifier, scenario.remedy].append(scenario)
    return {
        measure: by_method
        for measure, by_method in found.items()
        if any(scenario.mean.count for runs in by_method.values() for scenario in runs)
    }


def _title(measure: MeasureInfo) -> str:
    name = sentence_case(measure.spoken) if measure.title else measure.name
    if measure.target is not None:
        return f"{name} (best at {measure.target:g})"
    return f"{name} (lower is better)" if measure.sign < 0 else name


def _classifier(label: str) -> str:
    return "Bayes rule" if label == REFERENCE else label


def _loops(study: Study, outermost_first: Sequence[int]) -> list[Loop]:
    plan, loops = study.named.whole(), []
    for i in dict.fromkeys(study.plan.origins[i] for i in outermost_first):
        levels = sorted({run[i] for run in plan.runs}, key=plan.factors[i].code)
        positions = np.array([levels.index(run[i]) for run in plan.runs])
        loops.append(Loop(plan.names[i], list(map(level, levels)), positions))
    return loops


def _lines(study: Study) -> Iterator[dict[str, dict[Method, str]]]:
    """Yield sets of lines that share a legend: each line's name, by its panel's classifier.

    The lines are the classifiers or, if there are remedies, one classifier's remedies.
    """
    reference = {(REFERENCE, ""): _classifier(REFERENCE)} if study.reference else {}
    room = MOST_SERIES - len(reference)
    for labels in batches([] if study.remedies else list(study.classifiers), room):
        yield {"": {(label, ""): label for label in labels} | reference}
    for names in batches([remedy.name for remedy in study.remedies], room - 1):
        yield {
            label: {(label, name): name or "no remedy" for name in ("", *names)} | reference
            for label in study.classifiers
        }


def _panel(measure: MeasureInfo, found: ByMethod, label: str, lines: Mapping[Method, str]) -> Panel:
    runs = {name: found[method] for method, name in lines.items() if method in found}
    return Panel(
        f"{label}: {_title(measure)}" if label else _title(measure),
        {name: np.array([s.mean.value for s in each]) for name, each in runs.items()},
        {name: np.array([s.failures > 0 for s in each]) for name, each in runs.items()},
        measure.target,
    )


def _pictures(
    study: Study, found: Mapping[MeasureInfo, ByMethod], loops: Sequence[Loop]
) -> Iterator[Picture]:
    figures: list[Sequence[Panel]] = []
    for lines in _lines(study):
        panels = [_panel(m, found[m], label, lines[label]) for m in found for label in lines]
        figures += batches(panels, _MOST_PANELS - (len(loops) > 5))
    caption = prose("screen.nested_loop", study=study, cut=len(figures) > _MOST_FIGURES)
    for n, part in enumerate(figures[:_MOST_FIGURES]):
        draw = partial(nested_loop, part, loops)
        yield Picture(draw, "Nested-loop plot", "Continued." if n else caption)


def _tables(study: Study, found: Mapping[MeasureInfo, ByMethod]) -> Iterator[Block]:
    """Yield a row for each run and a column for each method, while the tables are not too long."""
    plan, runs = study.named.whole(), range(len(study.plan.runs))
    levels = {name: [level(run[i]) for run in plan.runs] for i, name in enumerate(plan.names)}
    taken = sum(2 + max(map(len, [*name.split(), *each])) for name, each in levels.items())
    if taken > _WIDTH_OF_FACTORS:
        levels, taken = {}, 0
    about = [Column.text("Run", lambda run: run + 1)]
    about += [Column.text(name, each.__getitem__) for name, each in levels.items()]
    parts: list[tuple[MeasureInfo, Sequence[Column]]] = []
    for measure, by_method in found.items():
        digits = _digits(by_method)
        columns = [_column(study, method, each, digits) for method, each in by_method.items()]
        widest = max(len(_cell(s, digits).text) for each in by_method.values() for s in each)
        most = max((_WIDTH - taken) // (max(widest, 12) + 3), 1)
        parts += [(measure, part) for part in batches(columns, most)]
    cells = np.cumsum([len(part) * min(len(runs), _MOST_ROWS) for _, part in parts])
    shown = parts[: max(int(np.sum(cells <= _MOST_CELLS)), 1)]
    more = len(shown) < len(parts) or len(study.judged) < len(study.responses)
    caption = prose("screen.scenarios", study=study, has_levels=bool(levels), more=more)
    for n, (measure, part) in enumerate(shown):
        if not n or measure != shown[n - 1][0]:
            yield Heading(f"{TITLE}: {_title(measure)}")
        text = "Means, with Monte Carlo standard errors in parentheses." if n else caption
        yield from table(
            runs, *about, *part, caption=text, most=_MOST_ROWS, rest_in="scenarios.csv"
        )


def _digits(found: ByMethod) -> int:
    """Return the number of decimals that shows two digits of a typical error."""
    errors = [s.mean.mcse for each in found.values() for s in each if s.mean.mcse > 0]
    typical = float(np.median(errors)) if errors else np.nan
    return min(max(1 - floor(log10(typical)), 0), 4 + (typical < 1e-4)) if isfinite(typical) else 3


def _column(study: Study, method: Method, runs: Sequence[Scenario], digits: int) -> Column:
    label, remedy = method
    note = (remedy or "no remedy") if study.remedies and label != REFERENCE else ""
    return Column(Cell(_classifier(label), note), lambda run: _cell(runs[run], digits))


def _cell(scenario: Scenario, digits: int) -> Cell:
    mean, note = scenario.mean, f"{scenario.failures:,} failed" if scenario.failures else ""
    if not mean.count:
        return Cell(BLANK, note)
    least = 10.0**-digits
    error = f"<{number(least, digits)}" if 0 < mean.mcse < least / 2 else number(mean.mcse, digits)
    return Cell(f"{number(mean.value, digits)} ({error})", note)
