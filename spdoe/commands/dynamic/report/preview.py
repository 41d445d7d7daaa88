"""What `spdoe dynamic --dry-run` prints."""

from collections.abc import Iterator

from spdoe.commands.dynamic.study import DynamicStudy
from spdoe.execution.forecast import Forecast
from spdoe.report.preview import data_lines, time_lines
from spdoe.report.words import count, listed


def preview(study: DynamicStudy, forecast: Forecast) -> Iterator[str]:
    size = f"{count(len(study.y), 'row')}, {count(len(study.classes), 'state')}"
    yield from data_lines(f"{study.data} ({size})", study.table)
    labels = listed((entry.label for entry in study.entries), 20)
    yield f"\nFits: {forecast.fits:,}, for {labels} in {count(study.scheme.folds, 'fold')}."
    yield from time_lines(forecast)
