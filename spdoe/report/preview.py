"""What every `--dry-run` prints."""

from collections.abc import Iterator

from spdoe.execution.forecast import Forecast
from spdoe.execution.pace import duration
from spdoe.inputs.dataset import TableFacts
from spdoe.report.tables import aligned
from spdoe.report.words import count, listed

MOST_LINES = 64


def data_lines(data: str, facts: TableFacts | None) -> Iterator[str]:
    yield f"Data: {data}."
    if facts:
        rows = [
            (c.name, c.role, f"{c.missing:,}" if c.content else "", c.content)
            for c in facts.shown(MOST_LINES)
        ]
        yield from aligned([("column", "read as", "missing", "values"), *rows], len(facts.columns))
        yield from facts.notes


def time_lines(forecast: Forecast, fits: str = "fits") -> Iterator[str]:
    """Say how many fits are stored and how long the rest will take. ``fits`` is their noun."""
    if forecast.stored:
        yield f"{forecast.stored:,} of those {fits} are in the store already."
    if forecast.seconds:
        total, slowest = (
            sum(forecast.seconds.values()),
            max(forecast.seconds, key=forecast.seconds.__getitem__),
        )
        text = (
            f"Time: {'more than' if forecast.untimed else 'about'} {duration(total)} with "
            f"{count(forecast.workers, 'job')} on this machine, estimated from trial {fits}. "
            "Writing the report takes extra time."
        )
        if len(forecast.seconds) > 1:
            text += f" {slowest} takes {forecast.seconds[slowest] / total:.0%} of that time."
        yield text
    if forecast.untimed:
        yield f"The time of {listed(forecast.untimed)} is unknown: no trial finished soon enough."
    for label, message in forecast.failures.items():
        yield f"A trial of {label} failed: {message}"
