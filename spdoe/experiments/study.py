"""What the store keeps of a plan, and of an experiment that was run."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from spdoe.analysis.checks import with_curvature, with_drift
from spdoe.analysis.counts import Counts, Dispersion
from spdoe.analysis.desirability import Goal
from spdoe.analysis.regression import Regression
from spdoe.analysis.split_plot import SplitPlot
from spdoe.design.coding import Coding
from spdoe.design.factors import Factor, Plan
from spdoe.design.quality import Quality
from spdoe.design.space import Space
from spdoe.design.terms import Term
from spdoe.inputs.labels import in_order
from spdoe.inputs.sheet import RUN_ORDER, STD_ORDER, Sheet
from spdoe.studies.stored import Stored


def code_runs(
    factors: tuple[Factor, ...], runs: Any, block: str, blocks: Any, space: Space | None
) -> tuple[Coding, np.ndarray]:
    """Code runs that are in natural units, and return the coding with the coded runs.

    ``block`` is the name of the block column, and ``blocks`` holds each run's block label.
    """
    coding = Coding.blocked(factors, block, in_order(() if blocks is None else blocks), space)
    if coding.block:
        runs = [(*run, label) for run, label in zip(runs, blocks, strict=True)]
    return coding, Plan("", coding.everything, tuple(runs)).coded()


@dataclass(frozen=True)
class Power:
    effect: float
    noise: float
    level: float
    #: The standard deviation between whole plots. None means that it equals `noise`.
    whole_plot_noise: float | None = None

    @property
    def ratio(self) -> float:
        return 1.0 if self.whole_plot_noise is None else (self.whole_plot_noise / self.noise) ** 2


@dataclass(frozen=True)
class Plots:
    """The whole plots of a split plot."""

    column: str
    #: A label for each run.
    labels: tuple[str, ...]
    #: The positions of the factors that are hard to change.
    hard: tuple[int, ...]

    def numbers(self, runs: np.ndarray) -> np.ndarray:
        """Number the whole plots of these runs from 0."""
        return np.unique(np.array(self.labels)[runs], return_inverse=True)[1]


@dataclass(frozen=True)
class RunSheet(Stored):
    title: str
    seed: int
    text: str
    path: str | None
    #: The plan, with its runs in run order.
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
    space: Space | None = None
    plots: Plots | None = None
    #: The names of the columns that hold the numbers of trials of binomial responses.
    trials: tuple[str, ...] = ()
    #: Whether some response is binomial or Poisson.
    counted: bool = False

    @property
    def made(self) -> int:
        return len(self.earlier.runs) if self.earlier else 0

    @cached_property
    def quality(self) -> Quality:
        kept = np.r_[informative(self.earlier), self.made : len(self.plan.runs)].astype(int)
        runs = [self.plan.runs[i] for i in kept]
        blocks = self.blocks and [self.blocks[i] for i in kept]
        coding, coded = code_runs(self.plan.factors, runs, self.block, blocks, self.space)
        plots = self.plots.numbers(kept) if self.plots else None
        return Quality(coding, coded, self.terms, plots, self.power.ratio if self.power else 1.0)

    def table(self) -> pd.DataFrame:
        count, earlier = len(self.plan.runs), self.earlier
        columns: dict[str, Any] = {RUN_ORDER: range(1, count + 1), STD_ORDER: self.standard_order}
        if self.plots:
            columns[self.plots.column] = list(map(int, self.plots.labels))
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
        for name in self.trials:
            columns.setdefault(name, np.full(count, np.nan))
        return pd.DataFrame(columns)


def informative(sheet: Sheet | None) -> np.ndarray:
    """Return the positions of the runs that have a result, or of all runs if none has one yet."""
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
    #: The power to which the response is raised before fitting. 0 stands for the logarithm.
    power: float = 1.0
    goal: Goal | None = None
    #: Whether a limit of the goal was not stated, and so was derived from the results.
    open_limits: bool = False
    #: "normal", "binomial" or "poisson"; None if the plan file does not say, which means normal.
    family: str | None = None
    #: For a binomial response, the number of trials in each run that has a result.
    trials: tuple[float, ...] | None = None
    dispersion: Dispersion = "auto"
    #: Whether the model has a curvature term for the centre runs.
    curved: bool = False
    #: Whether the model has a straight line in run order.
    drifts: bool = False
    #: Whether a count has too few events to be tested by its deviance alone.
    few_events: bool = False
    #: Whether a linear model stands for a chance, so that its values are cut to 0 to 1.
    chance: bool = False

    @property
    def counted(self) -> bool:
        return self.family in ("binomial", "poisson")

    def observed(self, values: np.ndarray) -> np.ndarray:
        """Drop the missing results, and turn a binomial count into a share of its trials."""
        known = values[~np.isnan(values)]
        return known / self.trials if self.trials else known

    def order_in(self, sheet: Sheet) -> np.ndarray | None:
        """Return the place in the run order of each run that has a result."""
        known = ~np.isnan(sheet.values(self.name))
        return None if sheet.order is None else np.array(sheet.order)[known]

    def fitted_to(
        self,
        sheet: Sheet,
        factors: tuple[Factor, ...],
        block: str,
        space: Space | None,
        plots: Plots | None,
    ) -> Regression:
        used, coding, coded = runs_with(sheet, self.name, factors, block, space)
        common = coding, coded, self.terms, self.transformed(self.observed(sheet.values(self.name)))
        if self.counted:
            trials = np.array(self.trials) if self.trials else None
            model: Regression = Counts(*common, trials, self.dispersion, self.few_events)
        else:
            model = SplitPlot(*common, plots.numbers(used)) if plots else Regression(*common)
        model = (with_drift(model, self.order_in(sheet)) if self.drifts else None) or model
        return (with_curvature(model) if self.curved else None) or model

    def transformed(self, y: np.ndarray) -> np.ndarray:
        """Apply the power transform, negating a negative power's result to keep the order."""
        return np.log(y) if self.power == 0 else np.sign(self.power) * y**self.power

    def original(self, z: np.ndarray) -> np.ndarray:
        if self.chance:
            return z.clip(0, 1)
        if self.power in (0, 1):
            return z if self.power else np.exp(z.clip(max=700))
        with np.errstate(divide="ignore", over="ignore"):
            return (np.sign(self.power) * z).clip(0) ** (1 / self.power)

    @property
    def fitted_name(self) -> str:
        if self.counted:
            return f"{'logit' if self.trials else 'ln'}({self.name})"
        plain = {1: "{}", 0: "ln({})", 0.5: "sqrt({})", -1: "−1/{}"}.get(self.power)
        if plain:
            return plain.format(self.name)
        return f"{'−' if self.power < 0 else ''}{self.name}^{self.power:g}"


@dataclass(frozen=True)
class Trial:
    """A confirmation run: the settings to predict at, and any results observed there."""

    settings: tuple[Any, ...]
    seen: dict[str, float]


@dataclass(frozen=True)
class Choice:
    """Something that was fitted although the plan file does not ask for it."""

    kind: str
    #: One line that says what and why, and names the key that overrides it.
    text: str


@dataclass(frozen=True)
class Experiment(Stored):
    title: str
    seed: int
    text: str
    path: str | None
    #: The path of the results sheet as the user gave it, or None if it was not a file.
    source: str | None
    factors: tuple[Factor, ...]
    block: str
    sheet: Sheet
    responses: tuple[Response, ...]
    reduce: bool
    region: str
    trials: tuple[Trial, ...]
    #: The warnings raised while checking the sheet.
    warnings: tuple[str, ...]
    #: "subtract" if the prediction at the best settings allows for their having been chosen.
    optimism: str
    #: The command's options for reading the sheet.
    options: tuple[str, ...] = ()
    space: Space | None = None
    plots: Plots | None = None
    choices: tuple[Choice, ...] = ()


def runs_with(
    sheet: Sheet, response: str, factors: tuple[Factor, ...], block: str, space: Space | None
) -> tuple[np.ndarray, Coding, np.ndarray]:
    """Return the positions of the runs that have a response, their coding, and those runs coded."""
    used = np.flatnonzero(~np.isnan(sheet.values(response)))
    blocks = sheet.blocks and [sheet.blocks[i] for i in used]
    return used, *code_runs(factors, [sheet.runs[i] for i in used], block, blocks, space)
