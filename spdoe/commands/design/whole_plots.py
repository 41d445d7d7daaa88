"""Lay a plan's runs out in the whole plots of a split plot."""

from dataclasses import replace

import numpy as np

from spdoe.commands.design.layout import Layout
from spdoe.design.blocking import deal
from spdoe.design.coding import Coding
from spdoe.design.exchange import WholePlots
from spdoe.design.terms import Term
from spdoe.errors import InputError
from spdoe.experiments.plan_file import PlanFile
from spdoe.experiments.spec import BenchDesign
from spdoe.experiments.study import Plots, Power

#: The degrees of freedom that an optimal split plot leaves for each of its two error terms, unless
#: the plan file gives `whole_plots` or `runs`.
_ERROR_DF = 3


def optimal_split(
    file: PlanFile, design: BenchDesign, terms: list[Term], runs: int
) -> tuple[WholePlots, int]:
    """Return the whole plots and the number of runs of an optimal split plot.

    By default they leave some degrees of freedom for both the whole-plot and the subplot error.
    """
    coding, spec = file.coding, file.spec
    if spec.replicates % spec.blocks:
        raise InputError(
            "an optimal split plot is not supported in blocks that divide a replicate. Use one "
            "block per replicate, or none."
        )
    if len({i in file.hard for i in coding.tied}) > 1:
        raise InputError(
            "a mixture or a constraint that ties a hard-to-change factor to an easy one is not "
            "supported in an optimal plan. Make all of those factors hard to change, or none."
        )
    fewest = coding.size([term for term in terms if set(term) <= set(file.hard)])
    count = design.whole_plots or min(fewest + _ERROR_DF, max((design.runs or 10**6) // 2, fewest))
    needed = count + coding.size(terms) - fewest
    if not design.runs:
        runs = count * max(-(-(needed + _ERROR_DF) // count), 2)
    if count < fewest or runs < max(needed, count + 1):
        raise InputError(
            f"the model needs at least {fewest} whole plots, and with {max(count, fewest)} of "
            f"them {needed + max(fewest - count, 0)} runs. The plan has {count} and {runs}. Raise "
            "whole_plots or runs."
        )
    ratio = Power(**spec.power.model_dump()).ratio if spec.power else 1.0
    return WholePlots(count, file.hard, ratio), runs


def require_hard_and_easy(file: PlanFile) -> None:
    if file.spec.is_split and not 0 < len(file.hard) < len(file.factors):
        raise file.document.error(
            ["factors"],
            "a split plot needs a factor with hard_to_change: true, and one without it.",
        )


def numbered_plots(file: PlanFile, layout: Layout, order: list[int]) -> Plots | None:
    """Number the whole plots in run order."""
    if layout.plots is None:
        return None
    numbers: dict[int, int] = {}
    labels = [str(numbers.setdefault(layout.plots[i], len(numbers) + 1)) for i in order]
    return Plots(file.spec.plot_column, tuple(labels), tuple(file.hard))


def in_whole_plots(
    layout: Layout, coding: Coding, hard: list[int], within: np.ndarray, count: int | None
) -> Layout:
    """Group the runs that share a block, a label in ``within`` and their hard-to-change settings.

    If that gives fewer than ``count`` whole plots, the largest are divided.
    """
    coded = layout.plan.coded()
    keys = np.column_stack([list(map(int, layout.blocks)), within, coded[:, hard]])
    groups = np.unique(keys, axis=0, return_inverse=True)[1]
    sizes = np.bincount(groups)
    if len(sizes) == len(coded):
        raise InputError(
            "every run of this plan has hard-to-change settings of its own, so there is nothing to "
            "split. Use a larger plan or type: optimal, or remove hard_to_change."
        )
    if count and not len(sizes) <= count <= (most := int((sizes // 2).clip(1).sum())):
        raise InputError(
            f"this plan can have from {len(sizes):,} to {most:,} whole plots, but not {count:,}. "
            "Change whole_plots or replicates, or use type: optimal."
        )
    parts = np.ones(len(sizes), dtype=int)
    for _ in range((count or len(sizes)) - len(sizes)):
        parts[np.argmax(sizes / (parts + 1))] += 1
    plots, easy = (
        np.r_[0, np.cumsum(parts)][groups],
        [i for i in range(coded.shape[1]) if i not in hard],
    )
    for group in np.flatnonzero(parts > 1):
        runs = groups == group
        plots[runs] += _divide_whole_plot(coding, coded[runs], easy, int(parts[group]))
    return replace(layout, plots=plots.tolist())


def _divide_whole_plot(
    coding: Coding, coded: np.ndarray, easy: list[int], parts: int
) -> np.ndarray:
    """Divide one whole plot into ``parts``, confounding the easy factors' terms the least."""
    varying = [i for i in easy if np.ptp(coded[:, i])]
    if not varying or np.count_nonzero(coded[:, varying].any(axis=1)) < parts:
        return np.arange(len(coded)) % parts
    easy_coding = Coding(tuple(coding.factors[i] for i in varying))
    terms = easy_coding.named("interactions")
    if (
        coding.tied
        or easy_coding.fault(coded[:, varying], terms)
        or easy_coding.size(terms) + parts > len(coded) + 1
    ):
        terms = easy_coding.named("linear")
    return deal(easy_coding, coded[:, varying], terms, parts)
