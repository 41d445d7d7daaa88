"""Read a stress study from the command's arguments, run it, and open its folder."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from spdoe.commands.stress.analysis import collect
from spdoe.commands.stress.prepare import Prepared, prepare
from spdoe.commands.stress.report.summary import preview
from spdoe.commands.stress.result import StressResult
from spdoe.commands.stress.runs import Readings
from spdoe.commands.stress.spec import StressSpec
from spdoe.commands.stress.stages import FOLLOW_UP_ROWS, Stages, usual_passes
from spdoe.commands.stress.study import StressStudy
from spdoe.errors import InputError
from spdoe.execution.forecast import Portion, forecast
from spdoe.execution.store import Store
from spdoe.inputs.document import Document
from spdoe.robustness.models import classifiers_block, require_model_first
from spdoe.robustness.requirements import CleanValues
from spdoe.robustness.shipping import Shipping
from spdoe.steps import Session, Steps
from spdoe.studies.setup import Setup, is_study, study_of


def read(model: Any, table: Any, target: Any, classes: Any) -> Document:
    """Build the study from a study file alone, or from a model and a table."""
    if is_study(model) != (table is None):
        raise InputError(
            "stress takes a model and a table, as in `spdoe stress prod.pkl holdout.csv --target "
            "late`, or else a study file alone."
        )
    require_model_first(table)
    if is_study(table):
        raise InputError("The second argument should be a table. Give a study file alone.")
    if table is None and classes is not None:
        raise InputError("With a study file, classes belongs under the model in that file.")
    document = study_of(model if table is None else table, target, needs_target=False)
    if table is None:
        return document
    block = classifiers_block(model, classes)
    return replace(document, data=document.data | {"classifiers": block})


def run(prepared: Prepared, session: Session) -> StressResult:
    readings = Stages(prepared, session).run()
    return StressResult(collect(readings), prepared.against_worst(readings.study))


def dry_run(prepared: Prepared, setup: Setup[StressSpec]) -> Iterable[str]:
    study, counts = prepared.study, usual_passes(prepared)
    # On a large table, few faults need more rows than this.
    passes, rows = prepared.passes, FOLLOW_UP_ROWS
    scan = [passes.curve(i, most=rows) for i in range(len(study.probes))]
    portion = Portion(study.label, scan, 1, [scan[:2]], sum(counts.values()) - len(scan))
    return preview(study, counts, forecast([portion], [setup.out], setup.workers.count))


def load(description: str, store: Store, folder: Path) -> StressResult:
    study = StressStudy.from_json(description).found_in(folder)
    return StressResult(collect(Readings(study, store)))


def shipping_of(study: StressStudy, setup: Setup[StressSpec]) -> Shipping | None:
    """Return the model of a stored study, unless it would now be trained otherwise."""
    prepared = prepare(setup)
    passes = replace(prepared.passes, nature=study.nature)
    if not study.finished or passes.job({}).cache_key != study.clean:
        return None
    shipping = prepared.against_worst(study)
    keys = {p.info.name: passes.pair({}, p)[1].cache_key for p in shipping.remedies}
    return shipping if keys == {k: runs[-1][1] for k, runs in study.remedied.items()} else None


def clean_values(description: str, store: Store) -> CleanValues:
    """Return what a later study needs to take this one as its baseline."""
    readings = Readings(study := StressStudy.from_json(description), store)
    return CleanValues(study, study.judging.measures, {study.label: readings.clean_value})


STEPS = Steps(prepare, run, load, dry_run, read)
