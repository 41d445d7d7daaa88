"""What a plan can find, computed once for the terminal, summary.json and the report."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from spdoe.analysis.inference import LEVEL
from spdoe.analysis.regression import FEWEST_CONTRASTS
from spdoe.design.terms import Term, is_square
from spdoe.experiments import words
from spdoe.experiments.study import Power, RunSheet
from spdoe.inputs.shell import command_line
from spdoe.report.checks import Caveat, Check, run_checks
from spdoe.report.prose import prose
from spdoe.report.sections import software
from spdoe.report.summary import BaseSummary
from spdoe.report.words import figures, level, listed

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


class Summary(BaseSummary):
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
        self.blocks = len(set(sheet.blocks or [""]))
        self.whole_plots = len(quality.strata.sizes) if quality.strata else 0
        self.size = words.size_of_experiment(sheet.plan.runs, sheet.blocks, self.whole_plots)
        self.hard = [sheet.plan.names[i] for i in sheet.plots.hard] if sheet.plots else []

    @cached_property
    def caveats(self) -> list[Caveat]:
        return run_checks(self, CHECKS)

    @property
    def title(self) -> str:
        return self.sheet.title

    @property
    def command(self) -> str:
        path = self.sheet.path or "study.yaml"
        return command_line(["spdoe", "design", path, "--seed", str(self.sheet.seed)])

    def _kind_of(self, term: Term) -> str:
        kind = "squares" if is_square(term) else "interactions" if len(term) > 1 else "main effects"
        if self.coding.blended(term) and len(term) == 1:
            kind = "linear blending"
        if self.quality.strata:
            return f"{'whole-plot' if self.quality.in_whole_plots(term) else 'subplot'} {kind}"
        return kind

    @cached_property
    def weakest(self) -> dict[str, Term]:
        """The term of each kind that is hardest to find."""
        sizes = {
            t: round(x.detectable, 9) for t, x in self.terms.items() if np.isfinite(x.detectable)
        }
        kinds: dict[str, list[Term]] = {}
        for term in sizes:
            kinds.setdefault(self._kind_of(term), []).append(term)
        return {kind: max(terms, key=sizes.__getitem__) for kind, terms in kinds.items()}

    def own_lines(self) -> list[str]:
        """Return the sentences on the plan, its model and, if that is known, its power."""
        lines = [prose("design.plan", summary=self), prose("design.model", summary=self)]
        chances = [
            f"{chance(self.terms[t].power).lstrip('>')} for {kind}"
            for kind, t in self.weakest.items()
        ]
        return [*lines, prose("design.power", summary=self, chances=chances)] if chances else lines

    def methods(self) -> str:
        factors = words.factors_sentence(self.sheet.plan.factors, self.sheet.plan.runs)
        parts = factors, words.region_sentence(self.coding), *self.own_lines()
        return " ".join(filter(None, [*parts, software(self.sheet.seed, [])]))

    def own_keys(self) -> dict[str, Any]:
        sheet, quality, name = self.sheet, self.quality, self.coding.spell_column
        return {
            "seed": sheet.seed,
            "design": sheet.plan.description,
            "runs": len(sheet.plan.runs),
            "runs_already_made": sheet.made,
            "blocks": self.blocks,
            "whole_plots": self.whole_plots or None,
            "residual_df": quality.error_df,
            "pure_error_df": self.pure_df,
            "power_for": vars(self.aim),
            "terms": {self.coding.spell(term): vars(x) for term, x in self.terms.items()},
            "aliases": {
                name(term): {name(other): weight for other, weight in others.items()}
                for term, others in self.aliases.items()
            },
            "d_efficiency": quality.d_efficiency,
            "mean_prediction_variance": quality.mean_variance,
        }


def _aliases(summary: Summary) -> Iterator[Caveat]:
    coding, aliases, terms = summary.coding, summary.aliases, summary.sheet.terms
    full = list(words.full_aliases(coding, aliases, terms, "Some effects are aliased."))
    yield from full or words.partial_aliases(coding, aliases, terms, "the main effects")


def _noise(summary: Summary) -> Iterator[Caveat]:
    """Warn if the runs leave nothing to measure the noise or the lack of fit."""
    quality, coding, terms = summary.quality, summary.coding, summary.terms
    if summary.sheet.counted:
        text = "For a count it is only a rough guide, on the scale of the logit or the logarithm."
        yield Caveat("family", "Power is stated for a measurement with normal noise.", text)
    if quality.strata:
        for whole, error, more in ((True, "between", "whole_plots"), (False, "within", "runs")):
            own = [t for t in terms if quality.in_whole_plots(t) == whole]
            if lacking := listed((coding.spell(t) for t in own if not terms[t].error_df), 5):
                yield Caveat(
                    "saturated",
                    f"Nothing is left to measure the noise {error} whole plots.",
                    f"{lacking} will have no test, unless Lenth's method has {FEWEST_CONTRASTS} "
                    f"such contrasts at two levels. Add replicates or {more}.",
                )
    elif not quality.error_df:
        two_levels = (np.abs(quality.coded[:, : len(coding.factors)]) == 1).all()
        way = "There will be no tests or intervals"
        if two_levels and len(coding.split(summary.sheet.terms)) >= FEWEST_CONTRASTS:
            way = "Effects will be judged by Lenth's method, which needs most of them to be zero"
        text = f"{way}, and power is not stated. Add centre runs or replicates."
        yield Caveat("saturated", "No run is left for the noise.", text)
    elif not summary.pure_df:
        text = "So lack of fit cannot be tested. Add centre runs or replicates."
        yield Caveat("no-repeats", "No run is repeated.", text)


def _power(summary: Summary) -> Iterator[Caveat]:
    weak = {t: x.detectable for t, x in summary.terms.items() if x.power < TARGET_POWER}
    if weak and summary.sheet.power:
        more = "whole plots" if any(map(summary.quality.in_whole_plots, weak)) else "runs"
        yield Caveat(
            "power",
            f"Power is below {TARGET_POWER:.0%} for {listed(map(summary.coding.spell, weak), 4)}.",
            f"It takes an effect of {figures(max(weak.values()), 3)} to reach that for all. Add "
            f"{more}, widen the levels or lower the noise.",
        )
    yield from words.inflation(
        summary.coding, {t: x.vif for t, x in summary.terms.items()}, "Some terms"
    )


def _blocks(summary: Summary) -> Iterator[Caveat]:
    coding, coded = summary.coding, summary.quality.coded

    def is_hidden(term: Term) -> bool:
        column = coding.expand(coded)[:, list(term)].prod(axis=1)
        return all(np.ptp(column[coded[:, -1] == b]) < 1.5 for b in np.unique(coded[:, -1]))

    mixed = {term for block in coding.split(coding.block_terms) for term in summary.aliases[block]}
    if lost := listed(sorted(map(coding.spell_column, filter(is_hidden, mixed)))):
        text = f"{lost} cannot be told apart from the differences between blocks."
        yield Caveat("blocks", "The blocks hide an interaction.", text)


def _ranges(summary: Summary) -> Iterator[Caveat]:
    plan = summary.sheet.plan
    in_between = "centre" in plan.description or any(map(is_square, summary.sheet.terms))
    for factor, values in zip(plan.factors, zip(*plan.runs, strict=True), strict=True):
        if in_between and factor.numeric and abs(factor.reachable(0.0)) == 1:
            text = "Its centre runs are rounded. Widen the levels, or make it categorical."
            yield Caveat("rounded", f"{factor.name} has no setting between its levels.", text)
        if factor.numeric and min(values) < 0 <= min(factor.levels):
            text = "If that cannot be done, use alpha: face-centred, or narrow the levels."
            yield Caveat("negative", f"A run sets {factor.name} to {level(min(values))}.", text)


CHECKS: tuple[Check[Summary], ...] = _aliases, _noise, _power, _blocks, _ranges
