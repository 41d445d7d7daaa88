"""Open the model and the reference and read the batches, finding every mistake before any work."""

from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from typing import Any

import numpy as np

from spdoe.commands.diagnose.arrival import Reference
from spdoe.commands.diagnose.batches import divided, read_batches
from spdoe.commands.diagnose.fit import Task
from spdoe.commands.diagnose.spec import DiagnoseSpec
from spdoe.commands.diagnose.study import FEWEST_ROWS, DiagnoseStudy, Entry
from spdoe.errors import InputError
from spdoe.evaluation.evaluate import Trial, evaluate
from spdoe.evaluation.models.fitted import FittedModel
from spdoe.execution.jobs import Job
from spdoe.execution.runner import once
from spdoe.inputs.shell import command_line
from spdoe.inputs.table import Table
from spdoe.inputs.table.cells import loose
from spdoe.robustness.limits import (
    USUAL_MEASURES,
    check_measures,
    limits_of,
    sizes_that_matter,
    usual_size,
)
from spdoe.robustness.models import columns_read, opened
from spdoe.studies.measure_block import measuring_of
from spdoe.studies.notices import output_kind
from spdoe.studies.record import record
from spdoe.studies.setup import Setup


@dataclass(frozen=True)
class Prepared:
    study: DiagnoseStudy
    #: For each batch that is judged, its diagnosis and the model's pass over it alone.
    jobs: list[tuple[Job, Job]]


def prepare(setup: Setup[DiagnoseSpec]) -> Prepared:
    spec, (source, models) = setup.spec, opened(setup)
    ((label, model),) = models.items()
    if not isinstance(model, FittedModel):
        raise InputError("diagnose needs a model that is already fitted. Fit it, and save it.")
    measuring = measuring_of(setup, source, USUAL_MEASURES[output_kind(model)])
    check_measures(setup, measuring, source)
    trial = Trial(spec.seed, source, model, measuring.scoring)
    class_rows = tuple(np.bincount(source.data.y, None, len(source.classes)).tolist())
    limits = _limits(setup, trial, model, class_rows)
    read, others = columns_read(model, source)
    names = {*others, *(source.names[j] for j in read)}
    reference = Reference(source.data, model.inputs, trial.scoring, names)
    # Within a batch, the column that defines it has one value by design.
    sought = tuple(sorted(j for j in read if loose(source.names[j]) != loose(spec.by or "")))
    tables, division = _tables(setup, reference)
    entries, jobs = [], []
    for name, table in tables.items():
        entry = Entry(name, len(table.rows))
        if entry.rows >= FEWEST_ROWS:
            arrival = reference.arrival(table)
            jobs.append(Task(trial, arrival, limits, sought).jobs())
            entry = replace(
                entry,
                key=jobs[-1][0].cache_key,
                pass_key=jobs[-1][1].cache_key,
                mismatches=arrival.mismatches,
                labelled=arrival.labelled,
                labels=int(np.sum(arrival.y >= 0)),
                notes=arrival.notes,
            )
        entries.append(entry)
    what = next(iter(tables)) if len(tables) == 1 else "these batches"
    shared = record(setup, source, models, measuring, f"Is anything broken in {what}?", {})
    study = DiagnoseStudy(
        **vars(replace(shared, text="")),
        label=label,
        model=model.describe(),
        output=output_kind(model),
        reference=source.name,
        class_rows=class_rows,
        classes=source.classes,
        limits=limits,
        batches=tuple(entries),
        division=division,
        command=_command(setup, source.data.target),
    )
    return Prepared(study, jobs)


def _limits(
    setup: Setup[DiagnoseSpec], trial: Trial, model: FittedModel, class_rows: tuple[int, ...]
) -> dict[str, float]:
    """Return the loss that matters in each deciding measure."""
    measures, usual = trial.scoring.measures, USUAL_MEASURES[output_kind(model)]
    limits = limits_of(setup.spec, measures, sizes_that_matter(setup, measures), class_rows, usual)
    deciding, given = [m for m in measures if m.name in limits.deciding], limits.usual_sizes
    given, clean = given | limits.sizes, {}
    if any(None in m.bounds and m.name not in given for m in deciding):
        work = partial(_clean_values, trial)
        clean = once(work, model.describe(), model.load, setup.workers.time_limit)
    return {m.name: given.get(m.name) or usual_size(m, clean.get(m.name, 0)) for m in deciding}


def _clean_values(trial: Trial) -> dict[str, float]:
    predictions = evaluate(trial, 1).predictions
    return {measure.name: measure.score(predictions) for measure in trial.scoring.measures}


def _tables(setup: Setup[DiagnoseSpec], reference: Reference) -> tuple[dict[str, Table], str]:
    """Return the batches by name, and the phrase that says how a column divides them."""
    spec, division = setup.spec, ""
    tables = read_batches(setup.arguments["batch"], spec, list(reference.labels))
    if spec.by is not None:
        with setup.document.at("by"):
            tables, division = divided(tables, spec.by)
    name, largest = max(tables.items(), key=lambda pair: len(pair[1].rows))
    if len(largest.rows) < FEWEST_ROWS:
        which = name if len(tables) == 1 else f"The largest batch, {name},"
        raise InputError(
            f"{which} has {len(largest.rows):,} of the {FEWEST_ROWS} rows that are needed to "
            "tell a fault from chance, and is too small to judge. Collect more rows into a batch."
        )
    return tables, division


def _command(setup: Setup[DiagnoseSpec], target: str) -> str:
    """Return the command line of the study. A word in capitals stands for a Python object."""

    def spelled(name: str) -> list[str]:
        given: Any = setup.arguments[name]
        items = given if isinstance(given, list | tuple) else [given]
        return [str(item) if isinstance(item, str | PathLike) else name.upper() for item in items]

    words = [word for name in ("model", "reference", "batch") for word in spelled(name)]
    if (classes := setup.arguments["classes"]) is not None:
        words += ["--classes", classes if isinstance(classes, str) else ",".join(map(str, classes))]
    return command_line(["spdoe", "diagnose", *words, "--target", target, *setup.flags()])
