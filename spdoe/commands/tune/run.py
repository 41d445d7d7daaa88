"""Run `tune`, and open its folder."""

from collections.abc import Iterable
from pathlib import Path

from spdoe.commands.tune.analysis import collect
from spdoe.commands.tune.forecast import forecast_of, warn_if_long
from spdoe.commands.tune.prepare import Prepared, prepare
from spdoe.commands.tune.report.preview import preview
from spdoe.commands.tune.result import TuneResult
from spdoe.commands.tune.search import run_search
from spdoe.commands.tune.spec import TuneSpec
from spdoe.commands.tune.study import TuneStudy
from spdoe.execution.store import Store
from spdoe.steps import Session, Steps
from spdoe.studies.setup import Setup


def run(prepared: Prepared, session: Session) -> TuneResult:
    store, workers = session.store, session.workers
    warn_if_long(prepared, store, workers)
    return TuneResult(collect(run_search(prepared, store, workers, session.progress), store))


def dry_run(prepared: Prepared, setup: Setup[TuneSpec]) -> Iterable[str]:
    assert setup.out is not None
    return preview(prepared.study, *forecast_of(prepared, setup.out, setup.workers.count))


def load(description: str, store: Store, folder: Path) -> TuneResult:
    return TuneResult(collect(TuneStudy.from_json(description), store))


STEPS = Steps(prepare, run, load, dry_run)
