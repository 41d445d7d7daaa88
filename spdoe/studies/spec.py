"""The keys that the study files of all commands share."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

from pydantic import Field, field_validator, model_validator

from spdoe.errors import InputError
from spdoe.inputs.dataset import TableBlock
from spdoe.inputs.schema import Block, MistakeAt, Text, check_field, choose

MAX_FITS = 10_000_000


class DataBlock(TableBlock):
    populations: ClassVar[tuple[str, ...]] = ("garczarek",)

    simulate: str | None = None
    #: A count of rows or, of a table, also a share.
    test_size: float | None = Field(None, gt=0)

    @field_validator("simulate", mode="before")
    @classmethod
    def _known_population(cls, value: Any) -> str:
        return choose("population", value, cls.populations)

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        given = self.model_fields_set
        if len(given & {"simulate", "file", "dataset", "frame"}) != 1:
            raise InputError("needs exactly one of file, dataset and simulate. Give one.")
        for key in sorted(given - {"simulate", "test_size"}) if self.simulate else ():
            raise MistakeAt(key, "applies to a table, not to simulated data. Remove it.")
        if {"test_file", "test_size"} <= given:
            raise MistakeAt("test_size", "does not apply with a test_file. Remove it.")
        return self


class StudySpec(Block):
    title: Text | None = Field(None, max_length=200)
    seed: int = Field(0, ge=0, lt=2**63)

    def overridden(self, **options: Any) -> Self:
        """Let options override some keys. None leaves a key as it is."""
        changes = {k: check_field(type(self), k, v) for k, v in options.items() if v is not None}
        return self.model_copy(update=changes)

    def as_run(self, **spelled: Any) -> dict[str, Any]:
        """Return the study file that repeats this study, some keys as the caller spells them."""
        plain = {k: given(v) if isinstance(v, Block) else v for k, v in given(self).items()}
        plain |= {"seed": self.seed} | spelled
        return {key: plain[key] for key in type(self).model_fields if key in plain}


def as_flags(options: Mapping[str, Any]) -> list[str]:
    """Spell keys as the options of a command."""
    return [
        word
        for key, value in options.items()
        for item in (value if isinstance(value, list | tuple) else [value])
        for word in (f"--{key.replace('_', '-')}", str(item))
    ]


def given(block: Block) -> dict[str, Any]:
    """Return the keys that were set, as a study file spells them."""
    fields = type(block).model_fields.items()
    keys = {f.alias or k: getattr(block, k) for k, f in fields if k in block.model_fields_set}
    if isinstance(inner := keys.get("dissimilarity"), Block):
        keys["dissimilarity"] = given(inner) or True
    if not isinstance(block, DataBlock):
        return keys
    if block.test_size and block.test_size.is_integer():
        keys["test_size"] = int(block.test_size)
    first = ("simulate", "dataset", "file", "frame", "target")
    return {key: keys[key] for key in first if key in keys} | keys
