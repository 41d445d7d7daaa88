"""What `--dry-run` prints."""

from collections.abc import Iterator

from spdoe.commands.screen.study import Study
from spdoe.execution.forecast import Forecast
from spdoe.report.measures import choice_lines
from spdoe.report.preview import MOST_LINES, data_lines, time_lines
from spdoe.report.tables import aligned
from spdoe.report.words import alias_chain, count, level, listed


def preview(study: Study, forecast: Forecast) -> list[str]:
    lines = [*data_lines(study.data, study.table), *choice_lines(study.judging, study.classes)]
    return [*lines, "", *_plan(study), "", *_aliases(study), "", *_work(study, forecast)]


def _plan(study: Study) -> Iterator[str]:
    plan = study.plan.whole()
    extra = f", and {study.extra_runs} more for the factors alone" if study.extra_runs else ""
    yield f"Plan: {plan.description}, {count(len(study.core.runs), 'run')}{extra}."
    rows = [[str(n), *map(level, run)] for n, run in enumerate(plan.runs[:MOST_LINES], 1)]
    yield from aligned([["run", *plan.names], *rows], len(plan.runs))


def _aliases(study: Study) -> Iterator[str]:
    aliased = [(t, others) for t, others in study.aliases.items() if others]
    if not aliased:
        yield "Aliases: none among the main effects and two-factor interactions."
        return
    yield "Aliases:"
    rows = [
        (study.spell(t), alias_chain(others, study.spell)) for t, others in aliased[:MOST_LINES]
    ]
    yield from aligned([("the estimate of", "also includes"), *rows], len(aliased))


def _work(study: Study, forecast: Forecast) -> Iterator[str]:
    rules = count(len(study.classifiers), "classifier") + (
        " and the reference" if study.reference else ""
    )
    rules += (
        f", with and without {listed(r.name for r in study.remedies)}," if study.remedies else ""
    )
    yield (
        f"Fits: {forecast.fits:,}, for {rules} in {count(len(study.plan.runs), 'run')} and "
        f"{count(study.replicates, 'replicate')}."
        + (" Equal fits are made once." if forecast.fits < study.fits else "")
    )
    if study.breaking_points or study.requirements:
        yield "Breaking points and requirements add further runs, which depend on the results."
    yield from time_lines(forecast)
