"""Caveats about what results are judged against: guessing, scaling and the Bayes rule."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from spdoe.analysis.effects import NEGLIGIBLE
from spdoe.analysis.inference import LEVEL, Estimate, holm
from spdoe.analysis.replication import INDEPENDENT
from spdoe.commands.screen.analysis import Screening
from spdoe.commands.screen.output import judged_in_detail
from spdoe.commands.screen.report.findings import Finding
from spdoe.commands.screen.report.names import levels_of
from spdoe.commands.screen.study import REFERENCE
from spdoe.evaluation.measures import SKILL
from spdoe.report.checks import (
    Caveat,
    counted_as_zero,
    few_rare_rows,
    ranks_well,
    worse_than_chance,
)
from spdoe.report.words import change, in_runs, listed, number

#: If the commonest class has at least this share of the rows, CR says little about the others.
_DOMINANT_SHARE = 0.8
#: A smaller change in the Bayes rule's own measure is not worth a warning.
_NOTABLE_CHANGE = 0.02
#: Scaling is said to hide an effect on the Brier score if the effect exceeds this size, and
#: less than this share of it remains after scaling.
_MIN_BRIER_EFFECT, _MAX_SHARE_REMAINING = 0.02, 1 / 3


def _in_best_run(result: Screening, label: str, measure: str) -> Estimate | None:
    means = pd.DataFrame(result.values(label, measure)).mean(axis=1)
    return None if means.isna().all() else result.in_run(label, measure, int(means.idxmax()))


def guessing(result: Screening) -> Iterator[Caveat]:
    """Warn of classifiers no better than guessing. With little to lose, they look robust."""
    study, unskilled, aucs, worse = result.study, {}, [], []
    for label in result.leading():
        rate, best_auc = (_in_best_run(result, label, name) for name in ("CR", SKILL.name))
        skilled = best_auc and ranks_well(
            best_auc.value, best_auc.low, np.multiply(study.shares, study.test_rows)
        )
        # Fits stored in format 1 have no AUC, and with a rare class CR alone cannot show guessing.
        unknown = best_auc is None and study.majority >= _DOMINANT_SHARE
        if best_auc and best_auc.high < 0.5:
            worse.append(label)
        elif rate and np.fmin(rate.low, rate.value) <= study.majority and not (skilled or unknown):
            unskilled[label] = number(rate.value)
            aucs += [number(best_auc.value)] if best_auc else []
    if worse:
        yield worse_than_chance(worse)
    if unskilled:
        auc = f" Nor is the AUC ({listed(aucs)}) clearly above 0.5." if aucs else ""
        yield Caveat(
            "guessing",
            f"{listed(unskilled)} may be no better than guessing.",
            "Always predicting the most common class gives an accuracy of "
            f"{number(study.majority)}, and even "
            f"the best run ({listed(unskilled.values())}) does not clearly beat that.{auc} A small "
            "effect then does not show robustness: there is little to lose.",
        )


def coarse_measures(result: Screening) -> Iterator[Caveat]:
    study, measures = result.study, list(map(result.study.measure, result.study.responses))
    yield from counted_as_zero(
        {(c, m): result.values(c, m.name) for c in result.leading() for m in measures}
    )
    if not (study.shares_rows and study.shares and result.leading()):
        return
    # Overlapping splits test the whole table in turn.
    tested = study.test_rows * (1 + 1 / study.overlap if study.overlap else 1)
    rows = max(round(study.shares[study.rarest] * tested), 1)
    # A change seen in none of n rows may still affect a share 3/n of such rows (the rule of three).
    overstated = [
        m.name
        for m in measures
        if m.reads == "assignments" and m.bounds[1] and not m.is_accuracy
        if 3 / rows > (study.size_that_matters(m.name) or np.inf) and _never_moves(result, m.name)
    ]
    more = (
        f"An effect of exactly 0 on {listed(overstated)} is called negligible, but a fault that "
        f"changed none of these rows could still change {min(3 / rows, 1):.0%} of such rows."
    )
    yield from few_rare_rows(
        study.classes[study.rarest], rows, measures, more if overstated else ""
    )


def _never_moves(result: Screening, response: str) -> bool:
    return any(
        effect.se == 0 and judged_in_detail(result.study, label, effect, response) == NEGLIGIBLE
        for label in result.study.classifiers
        if (model := result.models[label, response])
        for effect in model.mains
    )


def traded(result: Screening) -> Iterator[Caveat]:
    """Warn if a fault improves a measure such as recall only by favouring one class."""
    study, gains = result.study, []
    for (label, response), model in result.models.items():
        measure = study.measure(response)
        if model and measure.reads == "assignments" and not measure.is_accuracy:
            ranking = result.model(label, SKILL.name)
            for effect in model.mains if ranking else ():
                assert ranking is not None
                fault, auc_effect = effect.term[0], ranking.effects.get(effect.term)
                gain = effect.significant and measure.sign * effect.value > 0
                if (
                    gain
                    and auc_effect
                    and auc_effect.low <= 0
                    and fault not in (*study.owners, *_fault_first_factors(result))
                ):
                    gains.append((label, measure, effect, auc_effect))
    if gains:
        label, measure, effect, auc_effect = gains[0]
        verb = "raises" if measure.greater_is_better else "lowers"
        yield Caveat(
            "trade",
            f"{study.spell(effect.term)} {verb} {measure.name}, but does not make {label} better.",
            f"It changes {measure.name} by {change(effect)} and the AUC by {change(auc_effect)}. "
            "So it moves the point at which a class is assigned, as another threshold would, and "
            "trades one kind of error for the other.",
        )


def _fault_first_factors(result: Screening) -> list[int]:
    return [result.study.plan.names.index(name) for name in result.study.fault_first]


def hidden_by_scaling(result: Screening) -> Iterator[Caveat]:
    """Warn if scaling, which is fitted to the test labels, hides an effect on the probabilities."""
    study, hidden = result.study, []
    scaled = [name for name in study.responses if study.measure(name).reads == "scaled"]
    if {"Brier", "raw_Brier"} & set(study.judged):
        return
    # The softmax of scores is no probability, and is meant to be scaled.
    for label in [c for c in result.leading() if c not in study.outputs] if scaled else ():
        before, after = result.model(label, "raw_Brier"), result.model(label, "scaled_Brier")
        for raw in before.mains if before and after else ():
            assert after is not None
            left = after.effects[raw.term]
            if (
                raw.significant
                and abs(raw.value) > _MIN_BRIER_EFFECT
                and left.value / raw.value < _MAX_SHARE_REMAINING
            ):
                hidden.append((abs(raw.value), label, raw, left))
    if not hidden:
        return
    _, label, raw, left = max(hidden, key=lambda entry: entry[0])
    factor, text = study.spell(raw.term), ""
    accuracy, rate = (result.model(label, name) for name in ("Ac", "CR"))
    if accuracy and rate and accuracy.effects[raw.term].value * rate.effects[raw.term].value < 0:
        gain, loss = (change(model.effects[raw.term]) for model in (accuracy, rate))
        text = f" Ac even changes by {gain} while CR changes by {loss}."
    others = dict.fromkeys(
        f"{study.spell(e.term)} for {c}" for _, c, e, _ in hidden if e is not raw
    )
    text += f" The same holds for {listed(others, 3)}." if others else ""
    yield Caveat(
        "scaling",
        f"Scaling hides the {'harm' if raw.value > 0 else 'benefit'} of {factor} to {label}.",
        f"The Brier score changes by {change(raw)}, but the scaled one by {change(left)}, "
        f"because the scaling is fitted to the test labels.{text} Judge the probabilities by "
        f"Brier, and not by {listed(scaled)}.",
    )


def harder_problem(result: Screening) -> Iterator[Caveat]:
    """Warn of a factor that moves the Bayes rule itself by more than it moves any ratio to it."""
    study, ratios = result.study, result.leading().values()
    model = result.model(REFERENCE, study.lead.ratio_of) if study.lead.ratio_of else None
    hidden = [
        effect
        for effect in (model.mains if model else ())
        if effect.significant
        and abs(effect.value) > _NOTABLE_CHANGE
        and all(
            abs(effect.value) > abs(m.effects[effect.term].value)
            for m in ratios
            if effect.term in m.effects
        )
    ]
    if hidden and study.lead.ratio_of:
        top, plain = hidden[0], study.measure(study.lead.ratio_of)
        names = listed((study.spell(effect.term) for effect in hidden), 3)
        yield Caveat(
            "harder-problem",
            f"{study.lead.name} leaves out how {names} can make the problem itself harder or "
            "easier.",
            f"With {study.spell(top.term)} at {levels_of(study, top.term[0])}, even the "
            f"{plain.spoken} of the Bayes rule changes by {change(top)}, and the ratio divides "
            f"that out. To see the whole effect, set “measures: [{plain.name}]”.",
        )


def moving_reference(findings: list[Finding]) -> Iterator[Caveat]:
    moved = [finding for finding in findings if finding.mostly_the_reference]
    if moved and (first := moved[0]).reference:
        yield Caveat(
            "moving-reference",
            f"For {listed(f.classifier for f in moved)}, the ratio falls mostly because the Bayes "
            "rule gains.",
            f"With {first.factor} at {first.levels}, the rule's own {first.measure.ratio_of} "
            "changes by "
            f"{change(first.reference)}. So the classifier misses a gain, more than it suffers a "
            "loss.",
            minor=True,
        )


def beaten_reference(result: Screening) -> Iterator[Caveat]:
    study = result.study
    if study.reference is None:
        return
    ratios = result.results.loc[result.results["classifier"] != REFERENCE, "rCR"].dropna()
    if not (ratios > 1).any():
        return
    tests = {
        (label, run + 1): INDEPENDENT.estimate(row[~np.isnan(row)] - 1)
        for label in study.classifiers
        for run, row in enumerate(result.values(label, "rCR"))
        if np.sum(~np.isnan(row)) > 1
    }
    one_sided = np.array([test.p / 2 if test.value > 0 else 1 for test in tests.values()])
    real = [cell for cell, p in zip(tests, holm(one_sided), strict=True) if p < LEVEL]
    if study.reference == "bayes":
        why = "The exact Bayes rule is the best on average, but not on every finite test set."
    else:
        why = (
            "That rule does not know that the test rows were shifted (“deflected”), so another "
            "classifier can beat it."
        )
    if real:
        labels, runs = (dict.fromkeys(column) for column in zip(*real, strict=True))
        verdict = f" It loses significantly to {listed(labels)}, {in_runs(sorted(runs))}."
    else:
        verdict = " No single run shows a significant loss." if tests else ""
    yield Caveat(
        "beaten-reference",
        f"The Bayes rule was beaten in {int((ratios > 1).sum()):,} of {len(ratios):,} fits.",
        f"The highest rCR is {number(ratios.max(), 4)}. {why}{verdict}",
        minor=not (real and study.reference == "bayes"),
    )
