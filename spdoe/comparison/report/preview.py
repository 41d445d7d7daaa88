"""What `spdoe compare --dry-run` prints."""

from collections.abc import Iterator

from spdoe.comparison.study import CompareStudy
from spdoe.execution.forecast import Forecast
from spdoe.report.measures import choice_lines
from spdoe.report.preview import data_lines, time_lines
from spdoe.report.words import listed


def preview(study: CompareStudy, forecast: Forecast) -> Iterator[str]:
    yield from data_lines(study.data, study.table)
    yield from choice_lines(study.judging, study.candidates[0].classes)
    yield f"\nFits: {forecast.fits:,}, for {listed((c.label for c in study.candidates), 20)}."
    yield from time_lines(forecast)
