"""The ``require`` block of a study file."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from spdoe.errors import InputError
from spdoe.evaluation.faults import TRAIN
from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.evaluation.settings import Values, changed
from spdoe.evaluation.sources import Source
from spdoe.execution.jobs import cache_key_of
from spdoe.inputs.document import Document
from spdoe.inputs.schema import choose, normalize_key
from spdoe.inputs.table.cells import truncate_list
from spdoe.robustness.baseline import Present, read_baseline
from spdoe.robustness.requirements import ANY, CleanValue, Requirement
from spdoe.robustness.spec import LIMITS, FaultSpec, RequireBlock
from spdoe.studies.by_table import subfolder
from spdoe.studies.measure_block import Measuring


@dataclass(frozen=True)
class Known:
    """The measures, data, classifiers and faults that a study's requirements can refer to."""

    measuring: Measuring
    source: Source
    classifiers: Collection[str]
    faults: Collection[str]
    #: `out` is the study's own output folder. `untested` holds the columns in which a stress study
    #: tries no fault.
    out: Path | None
    untested: Collection[str] = ()
    #: The settings of the run that counts as clean data.
    clean: Values = field(default_factory=dict)


def read_requirements(
    blocks: list[RequireBlock], known: Known, document: Document, folder: Path
) -> tuple[Requirement, ...]:
    return tuple(
        _requirement(block, known, document, folder, "require", number)
        for number, block in enumerate(blocks)
    )


def _requirement(
    block: RequireBlock, known: Known, document: Document, folder: Path, *at: str | int
) -> Requirement:
    measure, under, labels = (
        known.measuring.required[block.measure],
        block.under,
        tuple(known.classifiers),
    )
    kind = next(name for name in LIMITS if name in block.model_fields_set)
    limit, (low, high) = getattr(block, kind), measure.limits
    if not (limit < high - low if kind == "loses_at_most" else low <= limit <= high):
        message = f"{measure.name} lies between {low:g} and {high:g}. For 75% write 0.75."
        raise document.error([*at, kind], message)
    if under is not None and under not in known.faults:
        with document.at(*at, "under"):
            under = ANY if normalize_key(under) == ANY else choose("fault", under, known.faults)
    if block.classifier is not None:
        with document.at(*at, "classifier"):
            labels = (choose("classifier", block.classifier, labels),)
    earlier: dict[str, CleanValue | str] = {}
    remarks: list[str] = []
    if block.baseline is not None:
        path, source = folder / Path(block.baseline).expanduser(), known.source
        path = subfolder(path, document.table)
        with document.at(*at, "baseline"):
            if known.out is not None and path.resolve() == known.out.resolve():
                raise InputError(
                    "is this study's own output folder, so the run would replace its baseline. "
                    "Name another folder with --out."
                )
            decision, digest = known.measuring.judging.decision, data_digest(source, known.clean)
            now = Present(decision, source.classes, digest, block.other_data)
            earlier, remarks = read_baseline(path, labels, measure, now)
    if under == ANY and known.untested:
        remarks.append(f"No fault was tried in {truncate_list(known.untested)}.")
    if measure.reads == "scaled":
        remarks.append(hidden_by_scaling(measure))
    return Requirement(
        measure.name, kind, limit, labels, under, block.baseline, earlier, " ".join(remarks)
    )


def data_digest(source: Source, clean: Values | None = None) -> str:
    """Digest the rows that are tested under the ``clean`` settings.

    How a model is trained is part of the model, so the faults of training rows do not count. Nor
    does a fault of the user's own, whose first level is taken to change nothing.
    """
    settings = {
        name: value
        for name, value in changed(clean or {}, source.settings).items()
        if not ((fault := source.known_faults.of(name)) and (fault.own or fault.stages == TRAIN))
    }
    return cache_key_of(source.identity() | ({"settings": settings} if settings else {}))


def hidden_by_scaling(measure: MeasureInfo) -> str:
    return (
        f"{measure.name} is measured after scaling on the test rows, which hides wrong "
        "probabilities; Brier and log_loss do not."
    )


def sizes_that_matter(
    spec: FaultSpec, responses: tuple[MeasureInfo, ...], document: Document
) -> dict[str, float]:
    """Check ``matters_if``. Return its sizes by response, or nothing if it is a single number."""
    by_name, per_measure = {m.name: m for m in responses}, isinstance(spec.matters_if, dict)
    written = spec.matters_if if per_measure else {responses[0].name: spec.matters_if or 0}
    with document.at("matters_if"):
        sizes = {choose("measure", name, by_name): size for name, size in written.items()}
        for name, size in sizes.items():
            if size >= 1 and by_name[name].bounds[1] is not None:
                raise InputError(
                    f"is a change in {name}, not in per cent. For one point write 0.01."
                )
    return sizes if per_measure else {}
