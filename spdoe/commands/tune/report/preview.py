"""What `spdoe tune --dry-run` prints."""

from collections.abc import Iterator

from spdoe.commands.tune.report.findings import searched, stages_sentence
from spdoe.commands.tune.study import TuneStudy
from spdoe.execution.forecast import Forecast
from spdoe.report.measures import choice_lines
from spdoe.report.preview import data_lines, time_lines
from spdoe.report.tables import aligned
from spdoe.report.words import count


def preview(study: TuneStudy, forecast: Forecast, advice: str) -> Iterator[str]:
    yield from data_lines(study.data, study.table)
    yield from choice_lines(study.judging, list(study.shares))
    yield f"\nThe classifier is {study.classifier}."
    rows = [(parameter.name, searched(parameter)) for parameter in study.parameters]
    yield from aligned([("parameter", "searched"), *rows], len(rows))
    yield stages_sentence(study) or (
        f"The {study.strategy} search runs {count(study.budget, 'point')} in {study.folds} folds "
        f"of {study.search_rows:,} rows."
    )
    yield f"\nFits: {forecast.fits:,}."
    yield from time_lines(forecast)
    yield from filter(None, [advice])
