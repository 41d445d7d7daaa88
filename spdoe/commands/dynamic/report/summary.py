"""A dynamic study's conclusions, computed once for the terminal, summary.json and the report."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from spdoe.analysis.inference import LEVEL, holm
from spdoe.commands.dynamic.analysis import Dynamics, Gain, Outcome
from spdoe.commands.dynamic.study import FREQUENCIES, key_of
from spdoe.inputs.series import SORTED
from spdoe.inputs.shell import command_line
from spdoe.report.checks import Caveat, notes, table_caveats
from spdoe.report.sections import table_lines
from spdoe.report.words import count, listed, number, quoted

#: A predictor whose autocorrelation is weaker than this raises no caveat, even if significant.
_NOTABLE_CORRELATION = 0.2


def rates_after_choosing(rates: np.ndarray) -> np.ndarray:
    """Return each unit's error rate under the rule that is best on a resample of the other units.

    ``rates`` has a row for each rule. This is the bootstrap correction of Tsamardinos, Greasidou
    and Borboudakis (2018) for having chosen the lowest of several cross-validated errors.
    """
    if (units := rates.shape[1]) < 2:
        return rates.mean(axis=0)
    resamples = 1000 if units < 10_000 else 100
    drawn = np.random.default_rng(0).multinomial(units, np.full(units, 1 / units), resamples)
    return np.average(rates[(drawn @ rates.T).argmin(axis=1)], axis=0, weights=drawn == 0)


def per_cent(share: float) -> str:
    return number(100 * share, 1) + ("%" if np.isfinite(share) else "")


def points(change: float) -> str:
    return number(100 * change, 1, signed=True)


def verdict(gain: Gain) -> str:
    if gain.change.value == gain.change.se == 0:
        return "no difference"
    if not gain.p_adjusted < LEVEL:
        return "unclear"
    return "helped" if gain.change.value < 0 else "hurt"


def rule_name(outcome: Outcome, scaling: str, decoder: str) -> str:
    label = outcome.entry.label
    if scaling == FREQUENCIES:
        return f"{label} with static, weighted by frequency"
    scaling = "none" if (scaling, decoder) == ("softmax", "static") else scaling  # the same rule
    return (
        label
        if outcome.entry.crake
        else f"{label} with {decoder}" + (f" and {scaling} scaling" if scaling != "none" else "")
    )


class Summary:
    def __init__(self, result: Dynamics) -> None:
        self.result, self.study = result, result.study
        #: Every rule with an error, the lowest first.
        self.ranked = sorted(
            (
                (outcome, *pair)
                for outcome in result.scored
                for pair in self.study.scheme.rules(crake=outcome.entry.crake)
            ),
            key=lambda rule: round(rule[0].error(key_of(*rule[1:])), 12),
        )
        planned = [range(*ends) for ends in self.study.scheme.units]
        #: The error rates of the rules that use no predictor. They are taken on the units that the
        #: best rule was tested on, which in an unfinished study are not all.
        self._baseline_rates = result.blind_rates(
            self.ranked[0][0].units if self.ranked else planned
        )
        #: On the same units, the error rates to expect of the best rule on new data.
        self.expected = self._expected_rates() if self.ranked else np.array([])
        self.yardsticks = [float(rates.mean()) for rates in self._baseline_rates]
        dependence = self.study.dependence
        adjusted = holm(np.array([p for _, p in dependence.values()]))
        #: Each predictor's correlation with its last value and adjusted p, the strongest first.
        self.autocorrelations = sorted(
            (
                (name, r, float(p))
                for (name, (r, _)), p in zip(dependence.items(), adjusted, strict=True)
            ),
            key=lambda row: -abs(row[1]),
        )
        self.autocorrelated = [
            row
            for row in self.autocorrelations
            if row[2] < LEVEL and abs(row[1]) >= _NOTABLE_CORRELATION
        ]
        self.caveats = list(self._caveats())

    def _expected_rates(self) -> np.ndarray:
        units = self.ranked[0][0].units
        rivals = [o.rates[key_of(s, d)] for o, s, d in self.ranked if o.units == units]
        return rates_after_choosing(np.array(rivals))

    @property
    def command(self) -> str:
        study = self.study
        return command_line(
            ["spdoe", "dynamic", study.path or "study.yaml", "--seed", str(study.seed)]
        )

    def tested(self) -> str:
        """Count the units that have results, such as "6 cycles" or "2 to 3 of the 6 cycles"."""
        planned = len(self.study.scheme.units)
        done = [len(outcome.units) for outcome in self.result.scored] or [planned]
        done_text = " to ".join(f"{n:,}" for n in sorted({min(done), max(done)}))
        return (f"{done_text} of the " if min(done) < planned else "") + count(
            planned, self.study.unit
        )

    def past_sentence(self) -> str:
        gains, parts = self.result.gains, []
        if not gains:
            return ""
        for word in ("helped", "hurt", "no difference", "unclear"):
            each = listed(
                f"{g.outcome.entry.label} (error from {per_cent(g.outcome.error(g.static))} to "
                f"{per_cent(g.outcome.error(key_of(g.scaling, 'sop')))})"
                for g in gains
                if verdict(g) == word
            )
            if each and word == "unclear":
                parts.append(
                    f"The {self.tested()} tested do not show whether using the past helps {each}."
                )
            elif each:
                did = "made no difference to" if word == "no difference" else word
                parts.append(f"Using the past {did} {each}.")
        return " ".join(parts)

    def best_sentence(self, *, plain: bool = False) -> str:
        """Name the rule with the lowest error. If ``plain``, omit its decoder and scaling."""
        if not self.ranked:
            return "No classifier has a result."
        outcome, scaling, decoder = self.ranked[0]
        commonest, by_transitions = self.yardsticks
        name = rule_name(outcome, scaling, decoder)
        if plain:
            name = f"{outcome.entry.label} {'without' if decoder == 'static' else 'using'} the past"
        among = expected = ""
        if len(self.ranked) > 1:
            among = f" of the {len(self.ranked)} rules tried"
            expected = f"Allowing for that choice, expect {per_cent(self.expected.mean())}. "
        return (
            f"The lowest error{among} is {per_cent(outcome.error(key_of(scaling, decoder)))}, by "
            f"{name}. {expected}The best guess without any predictor has an error of "
            f"{per_cent(min(commonest, by_transitions))}."
        )

    def lines(self) -> list[str]:
        lines = [*table_lines(self.study.table), self.past_sentence(), self.best_sentence()]
        return [*filter(None, lines), *notes(self.caveats)]

    def _caveats(self) -> Iterator[Caveat]:
        result, study = self.result, self.study
        if not result.finished:
            text = (
                f"{result.fits_done:,} of {result.fits:,} fits are done, so errors may rest on "
                f"different {study.unit}s. Run it again to finish."
            )
            yield Caveat("unfinished", "The study is unfinished.", text)
        for outcome in result.outcomes:
            if outcome.failed:
                yield Caveat(
                    "failed", f"{outcome.entry.label} failed.", quoted(outcome.message, 240)
                )
            elif outcome.message:
                yield Caveat(
                    "warned", f"{outcome.entry.label} gave a warning.", quoted(outcome.message, 200)
                )
        yield from table_caveats(study.table)
        for note in study.table.notes if study.table else ():
            if note.startswith(SORTED):
                yield Caveat("data", note, "If the file was in order, its times were misread.")
        if self.autocorrelated:
            which = listed((f"{name} ({number(r, 2)})" for name, r, _ in self.autocorrelated), 4)
            crake = next((o for o in result.scored if o.entry.crake), None)
            yield Caveat(
                "hidden-markov",
                f"{listed((row[0] for row in self.autocorrelated), 3)} "
                f"{'depend on their' if len(self.autocorrelated) > 1 else 'depends on its'} own "
                "past within a state.",
                f"The correlation with the last value is notable for {which}. The rules that use "
                "the past assume that there is none, and so count the same evidence again and "
                "again; the thesis found all of them harmful where it is strong. Do not take their "
                "probabilities at face value. "
                + (
                    "CRAKE allows for it."
                    if crake
                    else "Try the classifier crake, which allows for it."
                ),
            )
        if not self.ranked:
            return
        if study.unraked and any(entry.crake for entry in study.entries):
            text = "It takes only numbers that seldom repeat their last value."
            yield Caveat("crake", f"CRAKE leaves out {listed(study.unraked, 5)}.", text, minor=True)
        if "softmax" not in study.scheme.scalings and "hurt" in map(verdict, result.gains):
            text = (
                "Probabilities that are too even or too sure mislead a rule that uses the past. "
                "Add softmax to scalings."
            )
            yield Caveat("unscaled", "The fault may lie with the scaling.", text)
        lead = result.estimate(self.expected - min(self._baseline_rates, key=np.mean))
        if not (lead.value < 0 and lead.p < LEVEL):
            text = (
                "Even the best rule is not significantly better than one that ignores the "
                "predictors, so any verdict on the past says little."
            )
            yield Caveat("no-signal", "The predictors are not shown to help.", text)

    def as_dict(self) -> dict[str, Any]:
        result, study = self.result, self.study
        best = next(
            (
                {
                    "classifier": o.entry.label,
                    "scaling": s,
                    "decoder": d,
                    "error": o.error(key_of(s, d)),
                    "expected_error": float(self.expected.mean()),
                }
                for o, s, d in self.ranked
            ),
            None,
        )
        return {
            "title": study.title,
            "command": self.command,
            "seed": study.seed,
            "rows": len(study.y),
            "unit": study.unit,
            "units": len(study.scheme.units),
            "best": best,
            "past": {gain.outcome.entry.label: _gain(gain) for gain in result.gains},
            "yardsticks": dict(zip(("commonest", "transitions"), self.yardsticks, strict=True)),
            "hidden_markov": {
                "violated": bool(self.autocorrelated),
                "predictors": {
                    n: {"correlation": r, "p_adjusted": p} for n, r, p in self.autocorrelations
                },
            },
            "chosen": {o.entry.label: self.chosen(o) for o in result.scored},
            "limits": [caveat.as_dict() for caveat in self.caveats],
            "data": study.table and asdict(study.table),
            "environments": [asdict(environment) for environment in result.environments],
        }

    def chosen(self, outcome: Outcome) -> dict[str, Any]:
        """Return each fold's kappa and predictors, by decoder, where any were chosen."""
        choices: dict[str, Any] = {"kappa": {}, "predictors": {}}
        for scaling, decoder in self.study.scheme.combinations(crake=outcome.entry.crake):
            each = [fold[key_of(scaling, decoder)] for fold in outcome.chosen]
            if scaling == "softmax" and decoder not in ("static", "et"):
                choices["kappa"][decoder] = [fold["kappa"] for fold in each]
            if self.study.scheme.best:
                names = self.study.predictors
                choices["predictors"][decoder] = [[names[j] for j in f["predictors"]] for f in each]
        return choices


def _gain(gain: Gain) -> dict[str, Any]:
    return {
        "verdict": verdict(gain),
        "static": gain.outcome.error(gain.static),
        "scaling": gain.scaling,
        "sop": gain.outcome.error(key_of(gain.scaling, "sop")),
        "change": gain.change.value,
        "ci_low": gain.change.low,
        "ci_high": gain.change.high,
        "p_adjusted": gain.p_adjusted,
    }
