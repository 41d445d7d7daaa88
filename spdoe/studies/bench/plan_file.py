"""Read a plan file, for either of the commands that take one."""

from dataclasses import dataclass
from pathlib import Path

from spdoe.design.factors import Factor
from spdoe.inputs.document import Document, Source, as_yaml, read_document
from spdoe.inputs.schema import check_field, validate
from spdoe.studies.bench.spec import PlanSpec
from spdoe.studies.design_block import check_levels


@dataclass(frozen=True)
class PlanFile:
    spec: PlanSpec
    document: Document
    factors: tuple[Factor, ...]

    @property
    def folder(self) -> Path:
        return self.document.path.parent if self.document.path else Path()

    @property
    def title(self) -> str:
        return self.spec.title or (self.document.path.stem if self.document.path else "Experiment")

    @property
    def path(self) -> str | None:
        return None if self.document.path is None else str(self.document.path)

    @property
    def text(self) -> str:
        return as_yaml(self.document.data)


def read_plan_file(source: Source, seed: int | None) -> PlanFile:
    document = read_document(source)
    spec = validate(document, PlanSpec)
    if seed is not None:
        spec = spec.model_copy(update={"seed": check_field(PlanSpec, "seed", seed)})
    factors = []
    for name, block in spec.factors.items():
        with document.at("factors", name):
            factors.append(block.factor(name))
            check_levels(factors[-1], "full", categories=True)
    return PlanFile(spec, document, tuple(factors))
