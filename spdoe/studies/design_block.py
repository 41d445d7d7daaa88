"""The ``design`` block of a study file, and the plan that it makes."""

from collections.abc import Callable
from dataclasses import dataclass
from math import prod
from typing import Any, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from spdoe import design
from spdoe.design.choice import smallest_plan
from spdoe.design.composite import ALPHA_SPELLINGS, ALPHAS
from spdoe.design.factors import Factor, Plan
from spdoe.design.plans import check_size
from spdoe.errors import InputError
from spdoe.inputs.document import Document
from spdoe.inputs.schema import Block, MistakeAt, Texts, choose


@dataclass(frozen=True)
class DesignType:
    title: str
    #: It returns the plan, after its title if the type has none.
    make: Callable[..., Any]
    #: The keys of the block that it takes besides ``type``.
    keys: tuple[str, ...] = ()
    #: Whether it sets factors between or beyond their two levels.
    needs_numbers: bool = False
    #: The model fitted unless the study names one.
    model: str = "linear"


DESIGN_TYPES = {
    "auto": DesignType("", smallest_plan, ("max_runs", "fold_over"), model="interactions"),
    "plackett-burman": DesignType(
        "Plackett-Burman plan", design.plackett_burman, ("runs", "generator", "fold_over")
    ),
    "fractional": DesignType(
        "fractional factorial",
        design.fractional_factorial,
        ("runs", "resolution", "generators", "fold_over"),
    ),
    "full": DesignType("full factorial", design.full_factorial, model="interactions"),
    "central-composite": DesignType(
        "central-composite plan",
        design.central_composite,
        ("alpha", "center"),
        needs_numbers=True,
        model="quadratic",
    ),
}


_COMMON = ("type", "add_runs", "singles")


class DesignBlock(Block):
    type: str = "auto"
    max_runs: int | None = Field(None, ge=2)
    runs: int | None = Field(None, ge=2)
    generator: str | None = None
    resolution: int | None = Field(None, ge=3)
    generators: list[str] | None = None
    fold_over: Any = False
    alpha: Any = None
    center: list[int] | None = None
    #: These two serve every type.
    add_runs: Texts = ()
    singles: bool | None = None

    @classmethod
    def long_form(cls, short: Any) -> Any:
        return {"type": short} if isinstance(short, str) else short

    @field_validator("type", mode="before")
    @classmethod
    def _known_type(cls, value: Any) -> str:
        return choose("design type", value, DESIGN_TYPES)

    @field_validator("resolution", mode="before")
    @classmethod
    def _roman(cls, value: Any) -> Any:
        numerals = {"iii": 3, "iv": 4, "v": 5, "vi": 6, "vii": 7, "viii": 8}
        return numerals.get(str(value).casefold(), value)

    @field_validator("generators", "center", mode="before")
    @classmethod
    def _one_or_several(cls, value: Any) -> Any:
        if isinstance(value, str):
            return value.replace(";", ",").split(",")
        return value if isinstance(value, list | tuple) else [value]

    @field_validator("alpha")
    @classmethod
    def _known_alpha(cls, value: Any) -> Any:
        if type(value) in (int, float):
            return value
        return choose("alpha", value, [*ALPHAS, *ALPHA_SPELLINGS])

    @field_validator("fold_over")
    @classmethod
    def _switch_or_names(cls, value: Any) -> Any:
        if isinstance(value, list) and value:
            return [str(name) for name in value]
        words = {"true": True, "yes": True, "false": False, "no": False}
        if str(value).casefold() not in words:
            raise InputError("should be true, false or a list of the factors to mirror.")
        return words[str(value).casefold()]

    @model_validator(mode="after")
    def _keys_of_this_type(self) -> Self:
        keys = DESIGN_TYPES[self.type].keys
        for key in sorted(self.model_dump(exclude_defaults=True).keys() - {*_COMMON, *keys}):
            takes = ", ".join(keys) or "no other key"
            raise MistakeAt(key, f"does not apply to {self.type}, which takes {takes}. Remove it.")
        return self


def make_plan(block: DesignBlock, factors: tuple[Factor, ...], document: Document) -> Plan:
    name, counts = block.type, [len(factor.levels) for factor in factors]
    options = block.model_dump(exclude={*_COMMON, "fold_over"}, exclude_none=True)
    if name == "auto" and max(counts) > 2:
        if prod(counts) > options.pop("max_runs", np.inf):
            raise document.error(
                ["design", "max_runs"],
                f"more than two levels need the full factorial of {prod(counts):,} runs. Raise "
                "max_runs, or give every factor two levels.",
            )
        name = "full"
    kind = DESIGN_TYPES[name]
    for factor in factors:
        with document.at("factors", factor.name):
            _check_levels(factor, name)
    if name == "full":
        options["levels"] = counts

    with document.at("design", *list(options.keys() & set(kind.keys))[: len(options) == 1]):
        made = kind.make([factor.name for factor in factors], **options)
    title, coded = (kind.title, made) if kind.title else made
    if block.fold_over:
        with document.at("design", "fold_over"):
            coded = design.fold_over(coded, None if block.fold_over is True else block.fold_over)
        title += " with its fold-over"
    if name == "full":
        # The plan spaces levels evenly; the user's need not be.
        for factor in factors:
            steps = ((coded[factor.name] + 1) * (len(factor.levels) - 1) / 2).round().astype(int)
            coded[factor.name] = [factor.code(factor.levels[step]) for step in steps]
    if block.add_runs:
        with document.at("design", "add_runs"):
            coded = np.vstack([coded, *(_signs(run, len(factors)) for run in block.add_runs)])
            check_size(len(coded))
        title += " with added runs" if "with" not in title else " and added runs"
    return Plan.from_coded(title, factors, coded)


def _signs(run: str, factors: int) -> list[int]:
    signs = "".join(run.replace("−", "-").split())
    if len(signs) != factors or set(signs) - set("+-"):
        raise InputError(
            f"a run needs a + or - for each of the {factors} factors, not '{run:.60}'."
        )
    return [1 if sign == "+" else -1 for sign in signs]


def _check_levels(factor: Factor, design_type: str) -> None:
    levels = list(factor.levels)
    if len(levels) > 2 and design_type != "full":
        raise InputError(
            f"{design_type} takes two levels, low and high, but these are {len(levels)}: {levels}. "
            "Use type: full for more, and write decimals with a point."
        )
    if len(levels) > 2 and not (
        factor.numeric and levels in (sorted(levels), sorted(levels, reverse=True))
    ):
        raise InputError("three or more levels must be numbers, rising or falling. Reorder them.")
    if DESIGN_TYPES[design_type].needs_numbers and not factor.numeric:
        raise InputError(
            f"{design_type} needs numeric levels, to set a factor between them. "
            "Move this setting to `fixed`, or use a two-level plan."
        )
    if factor.log and not (factor.numeric and min(levels) > 0):
        raise InputError("scale: log needs levels above 0. Remove it or change the levels.")
