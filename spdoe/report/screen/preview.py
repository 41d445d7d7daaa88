"""What `--dry-run` prints."""

from collections.abc import Iterator, Sequence

from spdoe.design.aliasing import aliases
from spdoe.inputs.dataset import TableFacts
from spdoe.report.words import alias_chain, count, level, listed
from spdoe.studies.screen.forecast import Forecast
from spdoe.studies.screen.study import Study

_MOST_LINES = 64


def preview(study: Study, ahead: Forecast) -> list[str]:
    lines = [f"Data: {study.data}."]
    if study.table:
        lines += [*_columns(study.table), *study.table.notes]
    return [*lines, "", *_plan(study), "", *_aliases(study), "", *_work(study, ahead)]


def _aligned(rows: Sequence[Sequence[str]], total: int) -> Iterator[str]:
    """Lay out a head and some of ``total`` rows."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  " + "  ".join(c.ljust(w) for c, w in zip(row, widths, strict=True)).rstrip()
    if total >= len(rows):
        yield f"  … and {total - len(rows) + 1:,} more"


def _columns(facts: TableFacts) -> Iterator[str]:
    rows = [
        (c.name, c.role, f"{c.missing:,}" if c.content else "", c.content)
        for c in facts.shown(_MOST_LINES)
    ]
    return _aligned([("column", "read as", "missing", "values"), *rows], len(facts.columns))


def _plan(study: Study) -> Iterator[str]:
    plan = study.plan
    extra = f", and {study.extra_runs} more for the factors alone" if study.extra_runs else ""
    yield f"Plan: {plan.description}, {count(len(study.core.runs), 'run')}{extra}."
    rows = [[str(n), *map(level, run)] for n, run in enumerate(plan.runs[:_MOST_LINES], 1)]
    yield from _aligned([["run", *plan.names], *rows], len(plan.runs))


def _aliases(study: Study) -> Iterator[str]:
    mixed = [
        (t, others) for t, others in aliases(study.core.coded(), study.terms).items() if others
    ]
    if not mixed:
        yield "Aliases: none among the main effects and two-factor interactions."
        return
    yield "Aliases:"
    rows = [(study.spell(t), alias_chain(others, study.spell)) for t, others in mixed[:_MOST_LINES]]
    yield from _aligned([("the estimate of", "also includes"), *rows], len(mixed))


def _work(study: Study, ahead: Forecast) -> Iterator[str]:
    rules = count(len(study.classifiers), "classifier") + (
        " and the reference" if study.reference else ""
    )
    yield (
        f"Fits: {ahead.fits:,}, for {rules} in {count(len(study.plan.runs), 'run')} and "
        f"{count(study.replicates, 'replicate')}."
        + (" Equal fits are made once." if ahead.fits < study.fits else "")
        + (f" {ahead.stored:,} are in the store already." if ahead.stored else "")
    )
    total = sum(ahead.seconds.values())
    if ahead.seconds:
        slowest = max(ahead.seconds, key=lambda label: ahead.seconds[label])
        yield (
            f"Time: {'more than' if ahead.untimed else 'about'} {_duration(total / ahead.workers)} "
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


def _duration(seconds: float) -> str:
    for unit, size in (("day", 86_400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * size:
            return count(round(seconds / size), unit)
    return count(max(1, round(seconds)), "second")
