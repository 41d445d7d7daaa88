"""What the store keeps of a plan, and of an experiment that was run."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from spdoe.analysis.desirability import Goal
from spdoe.design.coding import Coding
from spdoe.design.factors import Factor, Plan
from spdoe.design.quality import Quality
from spdoe.design.terms import Term
from spdoe.inputs.labels import in_order
from spdoe.inputs.sheet import RUN_ORDER, STD_ORDER, Sheet
from spdoe.studies.stored import Stored


def code_runs(
    factors: tuple[Factor, ...], runs: Any, block: str, blocks: Any
) -> tuple[Coding, np.ndarray]:
    """Return the coding of runs in natural units with their blocks' labels, and the runs coded."""
    coding = Coding.blocked(factors, block, in_order(() if blocks is None else blocks))
    if coding.block:
        runs = [(*run, label) for run, label in zip(runs, blocks, strict=True)]
    return coding, Plan("", coding.everything, tuple(runs)).coded()


@dataclass(frozen=True)
class Power:
    effect: float
    noise: float
    level: float


@dataclass(frozen=True)
class RunSheet(Stored):
    title: str
    seed: int
    text: str
    path: str | None
    #: Its runs are in the order of running.
    plan: Plan
    standard_order: tuple[int, ...]
    block: str
    blocks: tuple[str, ...] | None
    responses: tuple[str, ...]
    terms: tuple[Term, ...]
    stated: bool
    power: Power | None
    replicates: int
    randomized: bool
    #: The runs already made, which come first.
    earlier: Sheet | None = None

    @property
    def made(self) -> int:
        return len(self.earlier.runs) if self.earlier else 0

    @cached_property
    def quality(self) -> Quality:
        kept = np.r_[informative(self.earlier), self.made : len(self.plan.runs)].astype(int)
        runs = [self.plan.runs[i] for i in kept]
        blocks = self.blocks and [self.blocks[i] for i in kept]
        return Quality(*code_runs(self.plan.factors, runs, self.block, blocks), self.terms)

    def table(self) -> pd.DataFrame:
        count, earlier = len(self.plan.runs), self.earlier
        columns: dict[str, Any] = {RUN_ORDER: range(1, count + 1), STD_ORDER: self.standard_order}
        for f, values in zip(self.plan.factors, zip(*self.plan.runs, strict=True), strict=True):
            columns[f.name] = pd.Series(
                values, dtype=float if f.numeric and not f.integer else None
            )
        for name in self.responses:
            columns[name] = np.full(count, np.nan)
            columns[name][: self.made] = earlier.values(name) if earlier else []
        if self.blocks:
            columns[self.block] = [int(x) if x.isdecimal() else x for x in self.blocks]
        for name, texts in earlier.others.items() if earlier else ():
            columns.setdefault(name, [*texts, *[""] * (count - self.made)])
        return pd.DataFrame(columns)


def informative(sheet: Sheet | None) -> np.ndarray:
    """Return the runs that have a result; all of them, if none has yet."""
    if sheet is None:
        return np.arange(0)
    measured = ~np.isnan([sheet.values(name) for name in sheet.responses]).all(axis=0)
    return np.flatnonzero(measured | ~measured.any())


@dataclass(frozen=True)
class Response:
    name: str
    unit: str
    terms: tuple[Term, ...]
    #: The model's name, or "listed", or "default".
    model: str
    #: The power of the response that is fitted; 0 is its logarithm.
    power: float = 1.0
    goal: Goal | None = None
    #: Whether a limit of the goal was left to the range of the results.
    open_limits: bool = False

    def transformed(self, y: np.ndarray) -> np.ndarray:
        """A negative power changes sign, so that larger stays larger."""
        return np.log(y) if self.power == 0 else np.sign(self.power) * y**self.power

    def original(self, z: np.ndarray) -> np.ndarray:
        if self.power in (0, 1):
            return z if self.power else np.exp(z.clip(max=700))
        with np.errstate(divide="ignore", over="ignore"):
            return (np.sign(self.power) * z).clip(0) ** (1 / self.power)

    @property
    def fitted_name(self) -> str:
        plain = {1: "{}", 0: "ln({})", 0.5: "sqrt({})", -1: "−1/{}"}.get(self.power)
        if plain:
            return plain.format(self.name)
        return f"{'−' if self.power < 0 else ''}{self.name}^{self.power:g}"


@dataclass(frozen=True)
class Trial:
    """Settings to predict at, with any results already seen there."""

    settings: tuple[Any, ...]
    seen: dict[str, float]


@dataclass(frozen=True)
class Experiment(Stored):
    title: str
    seed: int
    text: str
    path: str | None
    #: The sheet as it was named to the command.
    source: str | None
    factors: tuple[Factor, ...]
    block: str
    sheet: Sheet
    responses: tuple[Response, ...]
    reduce: bool
    region: str
    trials: tuple[Trial, ...]
    #: Doubts about the sheet.
    warnings: tuple[str, ...]
    #: The command's options for reading the sheet.
    options: tuple[str, ...] = ()


def runs_with(
    sheet: Sheet, response: str, factors: tuple[Factor, ...], block: str
) -> tuple[np.ndarray, Coding, np.ndarray]:
    """Return the positions of the runs that have a response, their coding, and those runs coded."""
    used = np.flatnonzero(~np.isnan(sheet.values(response)))
    blocks = sheet.blocks and [sheet.blocks[i] for i in used]
    return used, *code_runs(factors, [sheet.runs[i] for i in used], block, blocks)
