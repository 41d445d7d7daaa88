"""Read a plan file, for either of the commands that take one."""

from dataclasses import dataclass

from spdoe.design.factors import Factor
from spdoe.inputs.document import Document, Source, as_yaml, read_document
from spdoe.inputs.schema import validate
from spdoe.studies.design_block import check_levels
from spdoe.studies.experiments.spec import PlanSpec


@dataclass(frozen=True)
class PlanFile:
    spec: PlanSpec
    document: Document
    factors: tuple[Factor, ...]

    @property
    def title(self) -> str:
        return self.spec.title or self.document.stem("Experiment")

    @property
    def text(self) -> str:
        return as_yaml(self.document.data)


def read_plan_file(source: Source, seed: int | None) -> PlanFile:
    document = read_document(source)
    spec = validate(document, PlanSpec).overridden(seed=seed)
    factors = []
    for name, block in spec.factors.items():
        with document.at("factors", name):
            factors.append(block.factor(name))
            check_levels(factors[-1], "full", categories=True)
    return PlanFile(spec, document, tuple(factors))
