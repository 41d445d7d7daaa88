"""The ``require`` block of a study file."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from spdoe.errors import InputError
from spdoe.evaluation.faults import TRAIN
from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.evaluation.settings import Values, changed
from spdoe.evaluation.sources import Source
from spdoe.execution.jobs import cache_key_of
from spdoe.inputs.document import Document, normalize_key
from spdoe.inputs.schema import Block, MistakeAt, Text, choose
from spdoe.inputs.table.cells import truncate_list
from spdoe.robustness.baseline import Present, read_baseline
from spdoe.robustness.requirements import ANY, CleanValue, Requirement
from spdoe.studies.by_table import subfolder
from spdoe.studies.measure_block import Measuring, mapping_in

MOST_REQUIREMENTS = 100
_LIMITS = ("at_least", "at_most", "loses_at_most")


class RequireBlock(Block):
    measure: Text
    at_least: float | None = None
    at_most: float | None = None
    loses_at_most: float | None = Field(None, ge=0)
    under: Text | None = None
    baseline: Text | None = None
    #: Whether the baseline may have been measured on other data.
    other_data: bool = False
    #: The one classifier that must meet the requirement. By default all must.
    classifier: Text | None = None

    @classmethod
    def long_form(cls, short: Any) -> Any:
        return mapping_in(short) if isinstance(short, str) else short

    @field_validator("baseline", mode="before")
    @classmethod
    def _path_as_text(cls, value: Any) -> Any:
        return str(value) if isinstance(value, Path) else value

    @model_validator(mode="after")
    def _one_limit(self) -> Self:
        if len(self.model_fields_set & set(_LIMITS)) != 1:
            raise InputError("needs exactly one of at_least, at_most and loses_at_most. Give one.")
        if self.baseline is not None and self.loses_at_most is None:
            raise MistakeAt("baseline", "goes with loses_at_most. Give that instead.")
        if self.other_data and self.baseline is None:
            raise MistakeAt("other_data", "goes with baseline. Name one, or remove this key.")
        if self.loses_at_most is not None and (self.under is None) == (self.baseline is None):
            raise MistakeAt("loses_at_most", "needs either under or baseline. Give one of the two.")
        return self


Require = Annotated[
    list[RequireBlock],
    BeforeValidator(lambda value: [value] if isinstance(value, Mapping | str) else value),
    Field(default_factory=list, max_length=MOST_REQUIREMENTS),
]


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
    kind = next(name for name in _LIMITS if name in block.model_fields_set)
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
