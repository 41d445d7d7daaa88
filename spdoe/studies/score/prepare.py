"""Turn files of memberships into a comparison."""

import hashlib
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from spdoe.errors import InputError
from spdoe.execution.jobs import Job
from spdoe.inputs.dataset import TableFacts
from spdoe.inputs.document import Document
from spdoe.inputs.memberships import MembershipBlock, Memberships, read_memberships
from spdoe.inputs.schema import check_field, validate
from spdoe.inputs.table.cells import truncate_list
from spdoe.simulate.streams import Streams
from spdoe.studies.compare.assessment import Tested, assessment_key, sample_of
from spdoe.studies.compare.study import Candidate, CompareStudy
from spdoe.studies.spec import StudySpec, as_flags


def prepare(
    files: Any, options: dict[str, Any], seed: int | None
) -> tuple[CompareStudy, list[Job]]:
    block = validate(Document(options, name="options"), MembershipBlock)
    streams, sources = Streams(check_field(StudySpec, "seed", seed or 0), 1), _labelled(files)
    read = {label: read_memberships(source, block) for label, source in sources.items()}
    first = next(iter(read.values()))
    read = {label: found.ordered_like(first) for label, found in read.items()}
    jobs = {label: _job(found, streams) for label, found in read.items()}
    candidates = tuple(
        Candidate(
            label,
            f"{found.name}, {len(found.truth):,} rows",
            found.classes,
            (jobs[label].cache_key,),
        )
        for label, found in read.items()
    )
    facts = TableFacts((), _said(read, "notes"), _said(read, "warnings"))
    facts.warn()
    sizes = sorted({len(found.truth) for found in read.values()})
    words = [f"{k}.csv" if isinstance(s, pd.DataFrame) else str(s) for k, s in sources.items()]
    words += as_flags(options | {"seed": streams.seed})
    study = CompareStudy(
        kind="score",
        title=f"Memberships of {truncate_list(sources, 3)}",
        seed=streams.seed,
        data=f"{' or '.join(f'{size:,}' for size in sizes)} rows of {len(first.classes):,} classes"
        + ", with raw scores passed through softmax" * (block.kind == "score"),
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
        command=shlex.join(["spdoe", "score", *words]),
        table=facts,
        curves=("rejection",),
    )
    return study, list(jobs.values())


def _labelled(files: Any) -> dict[str, Any]:
    """Label each file by its stem or, where two would be alike, by its path."""
    if isinstance(files, Mapping) and files:
        return {str(label): source for label, source in files.items()}
    listed = list(files) if isinstance(files, Sequence) and not isinstance(files, str) else [files]
    if not listed or isinstance(files, Mapping):
        raise InputError("There is nothing to score. Name a file.")
    stems = [
        f"table {n}" if isinstance(source, pd.DataFrame) else Path(source).stem
        for n, source in enumerate(listed, 1)
    ]
    labels = [
        str(f) if stems.count(stem) > 1 else stem for f, stem in zip(listed, stems, strict=True)
    ]
    for label in (label for label in labels if labels.count(label) > 1):
        raise InputError(f"{label} is named twice. Keep one.")
    return dict(zip(labels, listed, strict=True))


def _said(read: dict[str, Memberships], what: str) -> tuple[str, ...]:
    """Return each note or warning once, naming its files unless it holds for all."""
    files: dict[str, list[str]] = {}
    for label, found in read.items():
        for text in getattr(found, what):
            files.setdefault(text, []).append(label)
    return tuple(
        f"{truncate_list(own)}: " * (len(own) < len(read)) + text for text, own in files.items()
    )


def _job(found: Memberships, streams: Streams) -> Job:
    digest = hashlib.sha256(repr((streams.seed, found.values.shape, found.X.shape)).encode())
    groups = [] if found.groups is None else [found.groups]
    for values in (found.values, found.truth, found.lines, found.X, *groups):
        digest.update(np.ascontiguousarray(values, dtype=float).tobytes())
    sample = sample_of(len(found.truth), found.X.shape[1], streams)
    tested = Tested(
        found.lines, found.values, found.truth, found.values.argmax(axis=1), found.groups,
        sample, found.X[sample], None, streams,
    )  # fmt: skip
    return tested.job(assessment_key(digest.hexdigest(), 1))
