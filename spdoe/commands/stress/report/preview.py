"""What `spdoe stress --dry-run` prints."""

from collections import Counter
from collections.abc import Iterator, Mapping

from spdoe.commands.stress.study import StressStudy
from spdoe.execution.forecast import Forecast
from spdoe.report.measures import choice_lines
from spdoe.report.preview import data_lines, time_lines
from spdoe.report.tables import aligned
from spdoe.report.words import level, listed


def preview(study: StressStudy, passes: Mapping[str, int], forecast: Forecast) -> Iterator[str]:
    yield from data_lines(study.data, study.table)
    yield from choice_lines(study.judging, study.classes)
    yield (
        f"\nMeasures: {listed(m.name for m in study.judging.measures)}. The first is the main one."
    )
    faults = Counter((probe.fault, level(probe.level)) for probe in study.probes)
    yield "Faults:"
    yield from aligned(
        [("fault", "level", "tests"), *((*k, f"{n:,}") for k, n in faults.items())], len(faults)
    )
    stages = listed(f"{n:,} for {stage}" for stage, n in passes.items() if n)
    rows = sum(study.class_rows)
    yield f"\nPasses over the {rows:,} test rows: about {forecast.fits:,} ({stages})."
    yield from time_lines(forecast, "passes")
