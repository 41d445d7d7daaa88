"""Run `design`, and open its folder."""

from pathlib import Path

from spdoe.commands.design.prepare import prepare_sheet
from spdoe.commands.design.result import SHEETS, PlanResult, require_unused
from spdoe.execution.store import Store
from spdoe.experiments.plan_file import read_plan_file
from spdoe.experiments.spec import PlanSpec
from spdoe.experiments.study import RunSheet
from spdoe.steps import Session, Steps
from spdoe.studies.setup import Setup


def prepare(setup: Setup[PlanSpec]) -> PlanResult:
    result = PlanResult(prepare_sheet(read_plan_file(setup.spec, setup.document)))
    if setup.out is not None:
        require_unused(setup.out)
    return result


def run(result: PlanResult, session: Session) -> PlanResult:
    if session.out is not None:
        result._write_sheets(session.store, session.out, list(SHEETS))
    return result


def load(description: str, store: Store, folder: Path) -> PlanResult:
    return PlanResult(RunSheet.from_json(description))


STEPS = Steps(prepare, run, load)
