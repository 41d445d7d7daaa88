"""A dynamic study's conclusions, computed once for the terminal, summary.json and the report."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from spdoe.analysis.inference import LEVEL
from spdoe.commands.dynamic.analysis import Dynamics, Gain, Outcome, Rule
from spdoe.commands.dynamic.study import FREQUENCIES, key_of
from spdoe.inputs.series import SORTED
from spdoe.report.checks import Caveat, Check, failed, run_checks, table_caveats, unfinished, warned
from spdoe.report.prose import prose
from spdoe.report.sections import software
from spdoe.report.summary import StudySummary
from spdoe.report.words import count, listed, number

_VERDICTS = {
    "helped": "Using the past helped",
    "hurt": "Using the past hurt",
    "no difference": "Using the past made no difference to",
    "unclear": "It is not clear whether the past helps",
}


@dataclass(frozen=True)
class Summary(StudySummary):
    result: Dynamics

    @cached_property
    def caveats(self) -> list[Caveat]:
        return run_checks(self.result, CHECKS)

    @property
    def command(self) -> str:
        return self.result.study.repeated_by("dynamic")

    def own_lines(self) -> Iterable[str]:
        return filter(None, [past_sentence(self.result), best_sentence(self.result)])

    def methods(self) -> str:
        result, study = self.result, self.result.study
        return prose(
            "dynamic.methods",
            result=result,
            study=study,
            entries=[f"{entry.label} ({entry.description})" for entry in study.entries],
            software=software(study.seed, result.environments),
        )

    def own_keys(self) -> dict[str, Any]:
        result, study = self.result, self.result.study
        commonest, by_transitions = (float(rates.mean()) for rates in result.blind_rates)
        return {
            "rows": len(study.y),
            "unit": study.unit,
            "units": len(study.scheme.units),
            "best": _best(result) if result.ranked else None,
            "past": {gain.sop.label: _gain(gain) for gain in result.gains},
            "yardsticks": {"commonest": commonest, "transitions": by_transitions},
            "hidden_markov": {
                "violated": any(correlation.notable for correlation in result.correlations),
                "predictors": {
                    name: {"correlation": r, "p_adjusted": p} for name, r, p in result.correlations
                },
            },
            "chosen": {o.entry.label: chosen(result, o) for o in result.scored},
        }


def _best(result: Dynamics) -> dict[str, Any]:
    rule = result.ranked[0]
    return {
        "classifier": rule.label,
        "scaling": rule.scaling,
        "decoder": rule.decoder,
        "error": rule.error,
        "expected_error": float(result.expected.mean()),
    }


def _gain(gain: Gain) -> dict[str, Any]:
    return {
        "verdict": gain.verdict,
        "static": gain.static.error,
        "scaling": gain.sop.scaling,
        "sop": gain.sop.error,
        "change": gain.change.value,
        "ci_low": gain.change.low,
        "ci_high": gain.change.high,
        "p_adjusted": gain.p_adjusted,
    }


def chosen(result: Dynamics, outcome: Outcome) -> dict[str, Any]:
    """Return each fold's kappa and predictors, by decoder, where any were chosen."""
    scheme, names = result.study.scheme, result.study.predictors
    choices: dict[str, Any] = {"kappa": {}, "predictors": {}}
    for scaling, decoder in scheme.combinations(crake=outcome.entry.crake):
        each = [fold[key_of(scaling, decoder)] for fold in outcome.chosen]
        if scaling == "softmax" and decoder not in ("static", "et"):
            choices["kappa"][decoder] = [fold["kappa"] for fold in each]
        if scheme.best:
            choices["predictors"][decoder] = [[names[j] for j in f["predictors"]] for f in each]
    return choices


def rule_name(rule: Rule) -> str:
    if rule.outcome.entry.crake:
        return rule.label
    name = f"{rule.label} with {rule.decoder}"
    if rule.scaling == FREQUENCIES:
        return f"{name}, weighted by frequency"
    # Softmax scaling does not change which membership is the largest.
    unscaled = rule.scaling == "none" or (rule.scaling, rule.decoder) == ("softmax", "static")
    return name if unscaled else f"{name} and {rule.scaling} scaling"


def past_sentence(result: Dynamics) -> str:
    sentences = []
    for verdict, opening in _VERDICTS.items():
        if each := listed(
            f"{gain.sop.label} (error from {gain.static.error:.1%} to {gain.sop.error:.1%})"
            for gain in result.gains
            if gain.verdict == verdict
        ):
            sentences.append(f"{opening} {each}.")
    return " ".join(sentences)


def best_sentence(result: Dynamics, *, plain: bool = False) -> str:
    """Name the rule with the lowest error. If ``plain``, omit its decoder and scaling."""
    if not result.ranked:
        return "No classifier has a result."
    best, rules = result.ranked[0], len(result.ranked)
    past = "without" if best.decoder == "static" else "using"
    name = f"{best.label} {past} the past" if plain else rule_name(best)
    text = f"The lowest error is {best.error:.1%}, by {name}"
    if rules > 1:
        text += (
            f"; as it is the best of {count(rules, 'rule')}, expect {result.expected.mean():.1%}"
        )
    return f"{text}. Without any predictor, the error is {result.blind_error:.1%}."


def _gaps(result: Dynamics) -> Iterator[Caveat]:
    if not result.finished:
        units = [len(outcome.units) for outcome in result.scored] or [0]
        done = " to ".join(map(str, sorted({min(units), max(units)})))
        planned = count(len(result.study.scheme.units), result.study.unit)
        effect = f"The errors rest on {done} of the {planned}."
        yield unfinished((result.fits_done, result.fits), effect=effect)
    for outcome in result.outcomes:
        message = {outcome.entry.label: outcome.message}
        if outcome.failed:
            yield from failed(message, "it has no result")
        elif outcome.message:
            yield from warned(message)


def _table(result: Dynamics) -> Iterator[Caveat]:
    yield from table_caveats(facts := result.study.table)
    for note in facts.notes if facts else ():
        if note.startswith(SORTED):
            yield Caveat("data", note, "If the file was in order, its times were misread.")


def _hidden_markov(result: Dynamics) -> Iterator[Caveat]:
    if notable := [f"{c.predictor} ({number(c.r, 2)})" for c in result.correlations if c.notable]:
        tried = any(outcome.entry.crake for outcome in result.scored)
        yield Caveat(
            "hidden-markov",
            f"Within a state, consecutive values are correlated for {listed(notable, 4)}.",
            "The rules that use the past then count the same evidence again and again, so do not "
            "trust their probabilities. "
            + (
                "CRAKE allows for it."
                if tried
                else "Try the classifier crake, which allows for it."
            ),
        )


def _rules(result: Dynamics) -> Iterator[Caveat]:
    study = result.study
    if not result.ranked:
        return
    if study.unraked and any(entry.crake for entry in study.entries):
        text = "It takes only numbers that seldom repeat their last value."
        yield Caveat("crake", f"CRAKE leaves out {listed(study.unraked, 5)}.", text, minor=True)
    if "softmax" not in study.scheme.scalings and any(g.verdict == "hurt" for g in result.gains):
        text = "Badly calibrated probabilities mislead the decoders. Add softmax to scalings."
        yield Caveat("unscaled", "The fault may lie with the scaling.", text)
    lead = result.estimate(result.expected - min(result.blind_rates, key=np.mean))
    if not (lead.value < 0 and lead.p < LEVEL):
        text = "No rule clearly beats ignoring them, so any verdict on the past says little."
        yield Caveat("no-signal", "The predictors are not shown to help.", text)


CHECKS: tuple[Check[Dynamics], ...] = _gaps, _table, _hidden_markov, _rules
