"""Run `analyze`, and open its folder."""

from pathlib import Path

from spdoe.commands.analyze.prepare import prepare_experiment
from spdoe.commands.analyze.result import AnalyzeResult
from spdoe.commands.analyze.spec import COMMAND
from spdoe.errors import InputError
from spdoe.execution.store import Store
from spdoe.experiments.spec import PlanSpec
from spdoe.experiments.study import Experiment
from spdoe.steps import Session, Steps
from spdoe.studies.setup import Setup


def prepare(setup: Setup[PlanSpec]) -> AnalyzeResult:
    experiment = prepare_experiment(setup)
    written = {(setup.out / name).resolve() for name in COMMAND.files if setup.out}
    if experiment.source and Path(experiment.source).resolve() in written:
        raise InputError(
            f"{experiment.source}: the analysis would write over it. Name another --out."
        )
    return AnalyzeResult(experiment)


def run(result: AnalyzeResult, session: Session) -> AnalyzeResult:
    session.store.describe("analyze", result._analysis.experiment.to_json())
    return result


def load(description: str, store: Store, folder: Path) -> AnalyzeResult:
    return AnalyzeResult(Experiment.from_json(description))


STEPS = Steps(prepare, run, load)
