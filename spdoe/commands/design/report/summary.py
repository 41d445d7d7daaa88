"""What a plan can find, computed once for the terminal, summary.json and the report."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from spdoe.analysis.inference import LEVEL
from spdoe.analysis.selection import ALIASED
from spdoe.analysis.unreplicated import FEWEST_CONTRASTS
from spdoe.design.terms import Term, is_square
from spdoe.experiments.plan_file import INFLATED
from spdoe.experiments.study import Power, RunSheet
from spdoe.inputs.shell import command_line
from spdoe.report.checks import Caveat, notes
from spdoe.report.words import count, figures, level, listed, model_name

TARGET_POWER = 0.8
#: The effect, noise and significance level that are used if the plan file has no ``power`` key.
_DEFAULT_POWER = Power(2, 1, LEVEL)


@dataclass(frozen=True)
class TermPower:
    power: float
    #: The effect that is found with the wanted power, in the units of the stated noise.
    detectable: float
    vif: float
    #: The degrees of freedom of the error that the term is tested against.
    error_df: float


def chance(power: float) -> str:
    return "–" if np.isnan(power) else ">99%" if power > 0.995 else f"{power:.0%}"


class Summary:
    def __init__(self, sheet: RunSheet) -> None:
        self.sheet, self.quality, self.aim = sheet, sheet.quality, sheet.power or _DEFAULT_POWER
        self.coding, quality, aim = sheet.quality.coding, sheet.quality, self.aim
        self.terms = {
            term: TermPower(
                quality.power(term, aim.effect / aim.noise, aim.level),
                aim.noise * quality.detectable(term, TARGET_POWER, aim.level),
                quality.vif[term],
                quality.df_for(term),
            )
            for term in sheet.terms
        }
        self.aliases = self.coding.aliases(quality.coded, sheet.terms)
        #: Runs that only just missed each other's settings count as repeats, as in the analysis.
        self.pure_df = replace(quality, coded=self.coding.nominal(quality.coded)).pure_df
        self.caveats = list(self._caveats())

    @property
    def command(self) -> str:
        sheet = self.sheet
        return command_line(
            ["spdoe", "design", sheet.path or "study.yaml", "--seed", str(sheet.seed)]
        )

    def kind_of(self, term: Term) -> str:
        kind = "squares" if is_square(term) else "interactions" if len(term) > 1 else "main effects"
        if self.coding.blended(term) and len(term) == 1:
            kind = "linear blending"
        if self.quality.strata:
            return f"{'whole-plot' if self.quality.in_whole_plots(term) else 'subplot'} {kind}"
        return kind

    @cached_property
    def weakest(self) -> dict[str, Term]:
        """The term of each kind that is hardest to find."""
        ranked = sorted(
            self.terms, key=lambda t: -round(np.nan_to_num(self.terms[t].detectable), 9)
        )
        kinds = {
            t: self.kind_of(t)
            for t, term_power in self.terms.items()
            if np.isfinite(term_power.detectable)
        }
        return {kind: next(t for t in ranked if kinds.get(t) == kind) for kind in kinds.values()}

    def plan_sentence(self) -> str:
        sheet, runs = self.sheet, len(self.sheet.plan.runs)
        blocks = len(set(sheet.blocks or ()))
        text = f"The plan has {count(runs, 'run')} of {count(len(sheet.plan.factors), 'factor')}: "
        if sheet.earlier:
            added = sheet.plan.description.removeprefix("plan with ")
            return (
                f"{text}the {sheet.made:,} of {sheet.earlier.name}, and {added} as a new block "
                f"of {runs - sheet.made:,}."
            )
        text += f"{sheet.replicates} replicates of " if sheet.replicates > 1 else ""
        text += f"{'an' if sheet.plan.description[0] == 'I' else 'a'} {sheet.plan.description}"
        order = f"{'random' if sheet.randomized else 'standard'} order"
        if sheet.plots and self.quality.strata:
            sizes, hard = (
                self.quality.strata.sizes,
                listed(sheet.plan.names[i] for i in sheet.plots.hard),
            )
            each = " to ".join(map(str, dict.fromkeys([sizes.min(), sizes.max()])))
            text += f" in {len(sizes):,} whole plots of {each} runs"
            if blocks > 1:
                text += f", in {blocks} blocks"
            return (
                f"{text}. Each whole plot keeps one setting of {hard}. The whole plots are in "
                f"{order}, and so are the runs within each."
            )
        return text + (f" in {blocks} blocks, each in {order}." if blocks > 1 else f", in {order}.")

    def model_sentence(self) -> str:
        quality = self.quality
        which = "the stated model" if self.sheet.stated else "the default model"
        spare = f"{count(quality.error_df, 'degree')} of freedom for the noise"
        spare += f", {self.pure_df:,} of them from repeated runs" if self.pure_df else ""
        if quality.strata:
            within, between = quality.strata.df
            spare = (
                f"{count(between, 'degree')} of freedom for the noise between whole plots, and "
                f"{within:,} for that within them"
            )
        return (
            f"It estimates {which}, {model_name(self.sheet.terms, self.coding.components)}, and "
            f"leaves {spare}."
        )

    def power_sentence(self) -> str:
        aim = self.aim
        if not self.weakest:
            return ""
        size = (
            f"If the noise has a standard deviation of {level(aim.noise)}, an effect of "
            f"{level(aim.effect)}"
            if self.sheet.power
            else "An effect of twice the noise's standard deviation"
        )
        each = listed(
            f"{chance(self.terms[t].power).lstrip('>')} for {kind}"
            for kind, t in self.weakest.items()
        )
        text = (
            f"{size} is found with a chance of at least {each}, by a test at the "
            f"{aim.level * 100:g}% level."
        )
        if self.quality.strata and aim.whole_plot_noise is None:
            text += " That assumes as much noise between whole plots as within them."
        elif self.quality.strata:
            text += (
                f" That is for a standard deviation of {level(aim.whole_plot_noise)} between "
                "whole plots."
            )
        return text

    def lines(self) -> list[str]:
        lines = [self.plan_sentence(), self.model_sentence(), self.power_sentence()]
        return [*filter(None, lines), *notes(self.caveats)]

    def _caveats(self) -> Iterator[Caveat]:
        quality, name = self.quality, self.coding.spell_column
        yield from self._alias_caveats()
        if self.sheet.counted:
            text = (
                "For a binomial or Poisson response it is only a rough guide, if effect and "
                "noise are on the scale of the logit or the logarithm."
            )
            yield Caveat("family", "Power is stated for a measurement with normal noise.", text)
        if quality.strata:
            yield from self._split_plot_caveats()
        elif not quality.error_df:
            two_levels = (np.abs(quality.coded[:, : len(self.coding.factors)]) == 1).all()
            way = (
                "Effects will be judged by Lenth's method, which needs most of them to be zero"
                if two_levels and len(self.coding.split(self.sheet.terms)) >= FEWEST_CONTRASTS
                else "There will be no tests or intervals"
            )
            text = f"{way}, and power is not stated. Add centre runs or replicates."
            yield Caveat("saturated", "No run is left for the noise.", text)
        elif not self.pure_df:
            text = (
                "So the analysis cannot check whether its model fits. Add centre runs or "
                "replicates."
            )
            yield Caveat("no-repeats", "No run is repeated.", text)
        weak = [term for term, term_power in self.terms.items() if term_power.power < TARGET_POWER]
        if weak and self.sheet.power:
            needed = max(self.terms[term].detectable for term in weak)
            yield Caveat(
                "power",
                f"Power is below {TARGET_POWER:.0%} for {listed(map(self.coding.spell, weak), 4)}.",
                f"It takes an effect of {figures(needed, 3)} to reach that for all. Add "
                f"{'whole plots' if any(map(quality.in_whole_plots, weak)) else 'runs'}, widen the "
                "levels or lower the noise.",
            )
        inflated = [term for term, term_power in self.terms.items() if term_power.vif > INFLATED]
        if inflated and not self.coding.components:
            text = (
                f"The variance inflation of {listed(map(self.coding.spell, inflated))} is over "
                f"{INFLATED}."
            )
            yield Caveat("inflation", "Some terms are hard to tell apart.", text)
        blocks = self.coding.split(self.coding.block_terms)
        if lost := {name(t) for b in blocks for t in self.aliases[b] if self._in_blocks(t)}:
            text = (
                f"{listed(sorted(lost))} cannot be told apart from the differences between blocks."
            )
            yield Caveat("blocks", "The blocks hide an interaction.", text)
        yield from self._range_caveats()

    def _split_plot_caveats(self) -> Iterator[Caveat]:
        for whole, error, more in ((True, "between", "whole_plots"), (False, "within", "runs")):
            terms = [t for t in self.terms if self.quality.in_whole_plots(t) == whole]
            if lacking := [t for t in terms if not self.terms[t].error_df]:
                yield Caveat(
                    "saturated",
                    f"Nothing is left to measure the noise {error} whole plots.",
                    f"{listed(map(self.coding.spell, lacking), 5)} will have no test, unless the "
                    f"plan has two levels and at least {FEWEST_CONTRASTS} such contrasts for "
                    f"Lenth's method. Add replicates or {more}.",
                )

    def _in_blocks(self, term: Term) -> bool:
        coded = self.quality.coded
        column = self.coding.expand(coded)[:, list(term)].prod(axis=1)
        return all(np.ptp(column[coded[:, -1] == b]) < 1.5 for b in np.unique(coded[:, -1]))

    def _alias_caveats(self) -> Iterator[Caveat]:
        name = self.coding.spell_column
        fitted = {t: self.aliases[t] for t in self.coding.split(self.sheet.terms)}
        whole = [
            (t, o) for t, others in fitted.items() for o, w in others.items() if abs(w) > ALIASED
        ]
        parts = [abs(w) for t, others in fitted.items() for w in others.values() if len(t) == 1]
        if whole:
            term, other = whole[0]
            what = "Main effects" if len(term) == 1 else "Interactions"
            yield Caveat(
                "aliased",
                f"{what} cannot be told apart from "
                f"{'other ' if len(term) > 1 else ''}interactions.",
                f"They are aliased: for example, {name(term)} has the same pattern in the runs as "
                f"{name(other)}"
                + (f", with {count(len(whole) - 1, 'more such pair')}" if len(whole) > 1 else "")
                + ". Runs that separate them can be added later, with the key augment.",
            )
        elif max(parts, default=0) >= 0.1:
            yield Caveat(
                "partly-aliased",
                "A large interaction could make a factor without any effect look important.",
                f"The main effects are partly aliased: each includes up to {max(parts):.2f} of an "
                "interaction that the model leaves out.",
            )

    def _range_caveats(self) -> Iterator[Caveat]:
        plan = self.sheet.plan
        in_between = "centre" in plan.description or any(map(is_square, self.sheet.terms))
        for factor, values in zip(plan.factors, zip(*plan.runs, strict=True), strict=True):
            if in_between and factor.numeric and abs(factor.reachable(0.0)) == 1:
                text = (
                    "Its centre runs are rounded to a level. Widen the levels, or make it "
                    "categorical."
                )
                yield Caveat("rounded", f"{factor.name} has no setting between its levels.", text)
            if factor.numeric and min(values) < 0 <= min(factor.levels):
                yield Caveat(
                    "negative",
                    f"{factor.name} goes below 0.",
                    f"A run sets it to {level(min(values))}. If that cannot be done, use alpha: "
                    "face-centred, or narrow the levels.",
                )

    def as_dict(self) -> dict[str, Any]:
        sheet, quality, name = self.sheet, self.quality, self.coding.spell_column
        return {
            "title": sheet.title,
            "command": self.command,
            "seed": sheet.seed,
            "design": sheet.plan.description,
            "runs": len(sheet.plan.runs),
            "runs_already_made": sheet.made,
            "blocks": len(set(sheet.blocks or [""])),
            "whole_plots": len(quality.strata.sizes) if quality.strata else None,
            "residual_df": quality.error_df,
            "pure_error_df": self.pure_df,
            "power_for": vars(self.aim),
            "terms": {
                self.coding.spell(t): vars(term_power) for t, term_power in self.terms.items()
            },
            "aliases": {
                name(term): {name(other): weight for other, weight in others.items()}
                for term, others in self.aliases.items()
            },
            "d_efficiency": quality.d_efficiency,
            "mean_prediction_variance": quality.mean_variance,
            "limits": [caveat.as_dict() for caveat in self.caveats],
        }
