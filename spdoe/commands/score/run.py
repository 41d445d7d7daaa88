"""Run `score`, and open its folder."""

from spdoe.commands.score.prepare import Prepared, prepare, read
from spdoe.comparison.analysis import collect
from spdoe.comparison.result import CompareResult, load
from spdoe.execution import runner
from spdoe.steps import Session, Steps


def run(prepared: Prepared, session: Session) -> CompareResult:
    study, jobs = prepared
    session.store.describe(study.kind, study.to_json())
    runner.run(jobs, 1, session.store, session.workers, None)
    jobs.clear()  # frees the memberships; the store has everything that is still needed
    return CompareResult(collect(study, session.store))


STEPS = Steps(prepare, run, load, read=read)
