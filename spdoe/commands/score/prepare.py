"""Turn files of memberships into a comparison."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from spdoe.commands.score.spec import ScoreSpec
from spdoe.comparison.fit import Tested, assessment_key, check_measures, sample_of
from spdoe.comparison.study import Candidate, CompareStudy
from spdoe.errors import InputError
from spdoe.estimators.outputs import OutputKind
from spdoe.evaluation.measures.measure import Predictions
from spdoe.evaluation.scoring import Scoring
from spdoe.execution.jobs import Job
from spdoe.inputs.dataset import TableFacts
from spdoe.inputs.document import Document
from spdoe.inputs.labels import as_given
from spdoe.inputs.memberships import Memberships, read_memberships
from spdoe.inputs.names import table_stem
from spdoe.inputs.shell import command_line
from spdoe.inputs.table.cells import truncate_list
from spdoe.inputs.table.frame import as_pandas, with_labels
from spdoe.simulate.streams import Streams
from spdoe.studies.costs import Rows
from spdoe.studies.measure_block import Classes, Measuring, measuring, rare_class
from spdoe.studies.setup import Setup

_OUTPUTS: dict[str, OutputKind] = {"probability": "probabilities", "score": "scores"}


Prepared = tuple[CompareStudy, list[Job]]


def read(files: Any, target: Any) -> Document:
    sources, target = _with_truth(_label_files(files), target)
    return Document({"files": sources, "target": target}, name="options")


def prepare(setup: Setup[ScoreSpec]) -> Prepared:
    block, document = setup.spec, setup.document
    sources, streams = block.files, Streams(block.seed, 1)
    read = {label: read_memberships(source, block) for label, source in sources.items()}
    first = next(iter(read.values()))
    read = {label: memberships.ordered_like(first) for label, memberships in read.items()}
    measurings = {label: _measuring(block, file, first, document) for label, file in read.items()}
    judging, output = next(iter(measurings.values())).judging, _OUTPUTS[block.kind]
    jobs = {
        label: _job(file, measurings[label].scoring, output, streams)
        for label, file in read.items()
    }
    candidates = tuple(
        Candidate(
            label,
            f"{file.name}, {len(file.truth):,} rows",
            file.classes,
            (jobs[label].cache_key,),
            output=output,
        )
        for label, file in read.items()
    )
    facts = TableFacts((), _merged_messages(read, "notes"), _merged_messages(read, "warnings"))
    facts.warn()
    sizes = sorted({len(memberships.truth) for memberships in read.values()})
    words = [f"{k}.csv" if isinstance(s, pd.DataFrame) else str(s) for k, s in sources.items()]
    words += ["--target", block.target, *setup.flags("seed"), "--seed", str(block.seed)]
    study = CompareStudy(
        kind="score",
        title=f"Predictions of {truncate_list(sources, 3)}",
        seed=streams.seed,
        data=f"{' or '.join(f'{size:,}' for size in sizes)} rows of {len(first.classes):,} classes"
        + (", with raw scores passed through softmax" if block.kind == "score" else ""),
        target=first.target,
        candidates=candidates,
        resampling="holdout",
        repeats=1,
        folds=1,
        rows=sizes[0],
        groups=min(0 if f.groups is None else int(f.groups.max()) + 1 for f in read.values()),
        test_rows=sizes[0],
        predictors=tuple(dict.fromkeys(block.influence)),
        influence=tuple(dict.fromkeys(block.influence)),
        command=command_line(["spdoe", "score", *words]),
        table=facts,
        curves=("rejection",),
        judging=judging,
    )
    return study, list(jobs.values())


def _measuring(
    block: ScoreSpec, file: Memberships, first: Memberships, document: Document
) -> Measuring:
    """Check the scoring keys against one file's classes.

    The first file's rows decide the positive class and the measures, so that all files agree.
    """
    if block.segments and _segment_values(file) != _segment_values(first):
        raise InputError(f"{file.name} and {first.name} have different segments. Score each alone.")
    truth = first.truth if file.classes == first.classes else file.truth
    rare = rare_class(first.classes, first.truth)
    classes = Classes(
        file.classes,
        as_given(file.classes),
        truth,
        file.segments,
        rare=rare,
        rows=Rows([file.table], file.target),
    )
    read = measuring(block, block.positive, classes, document, Path(), ["CR"], if_rare=["CR"])
    with document.at("measures"):
        check_measures(read.judging)
    return read


def _segment_values(file: Memberships) -> list[set[str]]:
    return [set(cells) for cells in file.segments.values()]


def _label_files(files: Any) -> dict[str, Any]:
    """Label each file by its stem or, where two would be alike, by its path."""
    if isinstance(files, Mapping) and files:
        return {str(label): source for label, source in files.items()}
    listed = list(files) if isinstance(files, Sequence) and not isinstance(files, str) else [files]
    if not listed or isinstance(files, Mapping):
        raise InputError("There is nothing to score. Name a file.")
    stems = [
        table_stem(source) if isinstance(source, str | os.PathLike) else f"table {n}"
        for n, source in enumerate(listed, 1)
    ]
    labels = [
        str(f) if stems.count(stem) > 1 else stem for f, stem in zip(listed, stems, strict=True)
    ]
    for label in (label for label in labels if labels.count(label) > 1):
        raise InputError(f"{label} is named twice. Keep one.")
    return dict(zip(labels, listed, strict=True))


def _with_truth(sources: dict[str, Any], target: Any) -> tuple[dict[str, Any], Any]:
    """Return the tables and the name of their target column.

    If ``target`` holds the true classes themselves, they are added to each table as a column.
    """
    if not np.ndim(target):
        if any(isinstance(s, np.ndarray) and not s.dtype.names for s in sources.values()):
            raise InputError(
                "An array has no column names, so give the true classes themselves as the target, "
                "as in score(model.predict_proba(X), y)."
            )
        return {label: as_pandas(source) for label, source in sources.items()}, target
    tables, classes = {}, sorted(pd.Series(np.ravel(target)).dropna().unique())
    for label, source in sources.items():
        if isinstance(source, np.ndarray):
            values = source.reshape(len(source), -1)
            names = classes[1:] if values.shape[1] == 1 and len(classes) == 2 else classes
            if values.shape[1] != len(names):
                raise InputError(
                    f"{label}: the array has {values.shape[1]} columns for {len(classes)} classes. "
                    "Give a DataFrame whose columns are named after their classes."
                )
            source = pd.DataFrame(values, getattr(target, "axes", [None])[0], [*map(str, names)])
        if not isinstance(source := as_pandas(source), pd.DataFrame):
            raise InputError(f"{label}: for a file, the target is the name of a column.")
        try:
            tables[label], name = with_labels(source, target)
        except InputError as error:
            raise InputError(f"target: {error}") from None
    return tables, name


def _merged_messages(read: dict[str, Memberships], what: str) -> tuple[str, ...]:
    """Return each note or warning once, naming its files unless it holds for all."""
    files: dict[str, list[str]] = {}
    for label, file in read.items():
        for text in getattr(file, what):
            files.setdefault(text, []).append(label)
    return tuple(
        (f"{truncate_list(labels)}: " if len(labels) < len(read) else "") + text
        for text, labels in files.items()
    )


def _job(file: Memberships, scoring: Scoring, output: OutputKind, streams: Streams) -> Job:
    about = streams.seed, file.values.shape, file.X.shape, file.classes, output
    digest = hashlib.sha256(repr(about).encode())
    optional = [values for values in (file.groups, file.scores) if values is not None]
    for values in (file.values, file.truth, file.lines, file.X, *optional):
        digest.update(np.ascontiguousarray(values, dtype=float).tobytes())
    sample, assigned = sample_of(len(file.truth), file.X.shape[1], streams), file.values.argmax(1)
    predictions = Predictions(
        file.values, file.truth, assigned, as_given(file.classes), output, file.scores
    )
    tested = Tested(
        np.arange(len(file.truth)), file.lines, predictions, scoring, file.groups,
        sample, file.X[sample], None, streams,
    )  # fmt: skip
    return tested.job(assessment_key(digest.hexdigest(), 1, scoring))
