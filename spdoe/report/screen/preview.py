"""What `--dry-run` prints."""

from collections.abc import Iterator

from spdoe.report.preview import MOST_LINES, aligned, data_lines, duration
from spdoe.report.words import alias_chain, count, level, listed
from spdoe.studies.screen.forecast import Forecast
from spdoe.studies.screen.study import Study


def preview(study: Study, ahead: Forecast) -> list[str]:
    lines = data_lines(study.data, study.table)
    return [*lines, "", *_plan(study), "", *_aliases(study), "", *_work(study, ahead)]


def _plan(study: Study) -> Iterator[str]:
    plan = study.plan.whole()
    extra = f", and {study.extra_runs} more for the factors alone" if study.extra_runs else ""
    yield f"Plan: {plan.description}, {count(len(study.core.runs), 'run')}{extra}."
    rows = [[str(n), *map(level, run)] for n, run in enumerate(plan.runs[:MOST_LINES], 1)]
    yield from aligned([["run", *plan.names], *rows], len(plan.runs))


def _aliases(study: Study) -> Iterator[str]:
    mixed = [(t, others) for t, others in study.aliases.items() if others]
    if not mixed:
        yield "Aliases: none among the main effects and two-factor interactions."
        return
    yield "Aliases:"
    rows = [(study.spell(t), alias_chain(others, study.spell)) for t, others in mixed[:MOST_LINES]]
    yield from aligned([("the estimate of", "also includes"), *rows], len(mixed))


def _work(study: Study, ahead: Forecast) -> Iterator[str]:
    rules = count(len(study.classifiers), "classifier") + (
        " and the reference" if study.reference else ""
    )
    rules += (
        f", with and without {listed(r.name for r in study.remedies)}," if study.remedies else ""
    )
    yield (
        f"Fits: {ahead.fits:,}, for {rules} in {count(len(study.plan.runs), 'run')} and "
        f"{count(study.replicates, 'replicate')}."
        + (" Equal fits are made once." if ahead.fits < study.fits else "")
        + (f" {ahead.stored:,} are in the store already." if ahead.stored else "")
    )
    if study.breaking_points or study.requirements:
        yield "Breaking points and requirements add runs, which depend on the results, to those."
    total = sum(ahead.seconds.values())
    if ahead.seconds:
        slowest = max(ahead.seconds, key=lambda label: ahead.seconds[label])
        yield (
            f"Time: {'more than' if ahead.untimed else 'about'} {duration(total / ahead.workers)} "
            f"with {count(ahead.workers, 'job')}, going by trial fits; the report comes on top."
            + (
                f" {slowest} takes {ahead.seconds[slowest] / total:.0%} of that."
                if len(ahead.seconds) > 1
                else ""
            )
        )
    if ahead.untimed:
        yield f"The time of {listed(ahead.untimed)} is unknown: no trial fit finished soon enough."
    for label, message in ahead.failures.items():
        yield f"A trial fit of {label} failed: {message}"
