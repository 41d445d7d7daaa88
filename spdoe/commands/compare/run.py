"""Run `compare`, and open its folder."""

from collections.abc import Iterable

from spdoe.commands.compare.prepare import Prepared, prepare
from spdoe.commands.compare.spec import CompareSpec
from spdoe.commands.compare.stages import portions, run_comparison
from spdoe.comparison.analysis import collect
from spdoe.comparison.report.preview import preview
from spdoe.comparison.result import CompareResult, load
from spdoe.execution.forecast import forecast
from spdoe.steps import Session, Steps
from spdoe.studies.setup import Setup, study_of


def run(prepared: Prepared, session: Session) -> CompareResult:
    run_comparison(prepared, session.store, session.workers, session.progress)
    return CompareResult(collect(prepared.study, session.store))


def dry_run(prepared: Prepared, setup: Setup[CompareSpec]) -> Iterable[str]:
    work = forecast(list(portions(prepared)), [setup.out], setup.workers.count)
    return preview(prepared.study, work)


STEPS = Steps(prepare, run, load, dry_run, study_of)
