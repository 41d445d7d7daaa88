"""What could change a decision that rests on a screening."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from spdoe.analysis.doubts import lack_of_fit, omitted_term, overshoot
from spdoe.analysis.effects import NEGLIGIBLE, needs_replicates
from spdoe.analysis.inference import LEVEL, Estimate, holm
from spdoe.analysis.replication import INDEPENDENT
from spdoe.commands.screen.analysis import Screening, judged_in_detail, misses_outside, single_runs
from spdoe.commands.screen.report.findings import levels_of, term_name
from spdoe.commands.screen.report.follow_up import NEXT_FILE, FollowUp
from spdoe.commands.screen.study import REFERENCE, Study
from spdoe.design.terms import MODELS, model_terms
from spdoe.evaluation.faults import Faults
from spdoe.evaluation.measures import MEASURES, SKILL
from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.report import checks
from spdoe.report.checks import Caveat, Check
from spdoe.report.prose import prose
from spdoe.report.words import change, count, in_runs, level, listed, quoted, shared_settings

#: If the commonest class has at least this share of the rows, CR says little about the others.
_DOMINANT_SHARE = 0.8
#: A smaller change in the Bayes rule's own measure, or in the Brier score, is not worth a warning.
_NOTABLE_CHANGE = 0.02
#: Scaling is said to hide an effect on the Brier score if less than this share of it remains.
_MAX_SHARE_REMAINING = 1 / 3


def caveats(result: Screening, follow: FollowUp) -> list[Caveat]:
    """Return the caveats, the most serious first."""
    in_order: tuple[Check[Screening], ...] = (
        _gaps,
        checks.check_input,
        _unchanged,
        _guessing,
        _coarse_measures,
        _harder_problem,
        _single_runs,
        partial(_aliases, follow=follow),
        _hidden_by_scaling,
        _traded,
        _misfit,
        _omitted,
        _intervals,
        checks.check_splits,
        partial(_inconclusive, follow=follow),
        _moving_reference,
        _beaten_reference,
    )
    return checks.run_checks(result, in_order)


def _caveat(kind: str, lead: str, *, minor: bool = False, **values: object) -> Caveat:
    """Return a caveat whose text is the block that prose/screen_caveats.txt has for its kind."""
    return Caveat(kind, lead, prose(f"screen_caveats.{kind.replace('-', '_')}", **values), minor)


def failed_under(result: Screening, failed: pd.DataFrame) -> str:
    """Say where these fits of one classifier lie: at which shared settings, or in which runs."""
    plan, runs, results = result.study.named.whole(), sorted(set(failed["run"])), result.results
    made = results["run"].isin(runs) & (results["classifier"] == failed["classifier"].iloc[0])
    each = "in every run" if len(failed) == made.sum() else "at times in every run"
    if len(runs) == len(plan.runs):
        return each
    shared = shared_settings(plan, (run - 1 for run in runs))
    # Prefer a setting that picks out exactly these runs to those that the runs merely share.
    table = plan.table()
    sufficient = [
        f"{name} = {level(value)}"
        for name, value in zip(plan.names, plan.runs[runs[0] - 1], strict=True)
        if table.loc[table[name] == value, "run"].tolist() == runs
    ]
    if sufficient:
        return f"{each} with {listed(sufficient, 4)}"
    where = f"{in_runs(runs)}, {'all ' if len(runs) > 1 else ''}with {listed(shared, 6)}"
    return where if shared else in_runs(runs)


def _failure(result: Screening, failed: pd.DataFrame) -> str:
    """Describe one classifier's commonest failure. Messages may differ in their numbers."""
    reasons = failed["message"].str.replace(r"\d+", "0", regex=True)
    alike = failed[reasons == reasons.mode()[0]]
    rest = len(failed) - len(alike)
    return (
        f"{failed['classifier'].iloc[0]} failed in {count(len(alike), 'fit')}, "
        f"{failed_under(result, alike)}: {quoted(alike['message'].mode()[0], 130)}"
        + (f" Another {rest:,} failed with other messages." if rest else "")
    )


def _gaps(result: Screening) -> Iterator[Caveat]:
    study, results = result.study, result.results
    ok, failed = (results[results["status"] == status] for status in ("ok", "failed"))
    if len(results) < study.fits:
        effect = "The effects are based on the complete replicates."
        yield checks.unfinished((len(results), study.fits), effect=effect)
    if len(failed):
        groups = [fits for _, fits in failed.groupby("classifier", sort=False)]
        examples = [_failure(result, fits) for fits in sorted(groups, key=len, reverse=True)[:2]]
        lead = f"{len(failed):,} of {len(results):,} fits failed."
        yield _caveat("failed", lead, examples=examples, more=len(groups) > 2)
    warned = ok[ok["message"] != ""]
    yield from checks.warned(dict(zip(warned["classifier"], warned["message"], strict=True)))
    undefined = ok[list(study.responses)].isna()
    if (names := list(undefined.columns[undefined.any()])) and len(results) == study.fits:
        lead = f"{count(int(undefined.any(axis=1).sum()), 'fit')} lack {listed(names)}."
        yield _caveat("undefined", lead, ratios=all(study.measure(n).ratio_of for n in names))


def _unchanged(result: Screening) -> Iterator[Caveat]:
    """Warn of faults that changed no prediction, perhaps as the model ignores their columns."""
    study = result.study
    for label in (label for label in result.leading() if label in study.raw):
        model = result.model(label, "raw_log_loss")
        known = *study.unreached.get(label, ()), *study.owners
        idle = [e.term for e in (model.mains if model else ()) if not e.draws.any()]
        if names := listed(study.say(term) for term in idle if term[0] not in known):
            yield _caveat("unreached", f"{names} never changed a prediction of {label}.")


def _in_best_run(result: Screening, label: str, measure: str) -> Estimate | None:
    means = pd.DataFrame(result.values(label, measure)).mean(axis=1)
    return None if means.isna().all() else result.in_run(label, measure, int(means.idxmax()))


def _guessing(result: Screening) -> Iterator[Caveat]:
    """Warn of classifiers no better than guessing. With little to lose, they look robust."""
    study, unskilled, worse = result.study, {}, []
    for label in result.leading():
        rate, auc = (_in_best_run(result, label, name) for name in ("CR", SKILL.name))
        sizes = np.multiply(study.shares, study.test_rows)
        # Fits stored in format 1 have no AUC, and with a rare class CR alone cannot show guessing.
        unknown = auc is None and study.majority >= _DOMINANT_SHARE
        cleared = unknown or (auc and checks.ranks_well(auc.value, auc.low, sizes))
        if auc and auc.high < 0.5:
            worse.append(label)
        elif rate and np.fmin(rate.low, rate.value) <= study.majority and not cleared:
            unskilled[label] = rate.value
    if worse:
        yield checks.worse_than_chance(worse)
    if unskilled:
        evidence = prose("screen_caveats.guessing", study=study, rates=unskilled.values())
        yield checks.guessing(unskilled, evidence)


def _coarse_measures(result: Screening) -> Iterator[Caveat]:
    study, measures = result.study, list(map(result.study.measure, result.study.responses))
    values = {(c, m): result.values(c, m.name) for c in result.leading() for m in measures}
    yield from checks.counted_as_zero(values)
    if study.shares_rows and study.shares and result.leading():
        # Overlapping splits test the whole table in turn.
        tested = study.test_rows * (1 + 1 / study.overlap if study.overlap else 1)
        rows = max(round(study.shares[study.rarest] * tested), 1)
        # A change seen in none of n rows may still affect 3/n of such rows (the rule of three).
        overstated = listed(
            m.name
            for m in measures
            if m.reads == "assignments" and m.bounds[1] and not m.is_accuracy
            if not _is_of_a_common_class(m, study)
            if 3 / rows > (study.size_that_matters(m.name) or np.inf)
            and _never_moves(result, m.name)
        )
        more = overstated and prose("screen_caveats.zero", names=overstated, share=min(3 / rows, 1))
        yield from checks.few_rare_rows(study.classes[study.rarest], rows, measures, more)
    yield from checks.not_probabilities(study.outputs, measures, study.judging.decision)


def _is_of_a_common_class(measure: MeasureInfo, study: Study) -> bool:
    known = MEASURES.get(measure.alias_of or measure.name)
    if known and known.by_class and not known.symmetric:
        return study.judging.decision.positive not in (None, study.rarest)
    others = (label for i, label in enumerate(study.classes) if i != study.rarest)
    return measure.name.endswith(tuple(f"_{label}" for label in others))


def _never_moves(result: Screening, response: str) -> bool:
    return any(
        effect.se == 0 and judged_in_detail(result.study, label, effect, response) == NEGLIGIBLE
        for label in result.study.classifiers
        if (model := result.models[label, response])
        for effect in model.mains
    )


def _harder_problem(result: Screening) -> Iterator[Caveat]:
    """Warn of a factor that moves the Bayes rule itself by more than it moves any ratio to it."""
    study, plain = result.study, result.study.lead.ratio_of
    if not (plain and (model := result.model(REFERENCE, plain))):
        return
    ratios = [effect for each in result.leading().values() for effect in each.mains]
    if hidden := [
        effect
        for effect in model.mains
        if effect.significant and abs(effect.value) > _NOTABLE_CHANGE
        if all(abs(effect.value) > abs(r.value) for r in ratios if r.term == effect.term)
    ]:
        top, names = hidden[0], listed((study.say(effect.term) for effect in hidden), 3)
        lead = f"{study.lead.name} leaves out how {names} can make the problem harder or easier."
        at = f"{study.say(top.term)} at {levels_of(study, top.term[0])}"
        yield _caveat("harder-problem", lead, at=at, plain=study.measure(plain), size=change(top))


def _single_runs(result: Screening) -> Iterator[Caveat]:
    study = result.study
    if study.fault_first and len(study.plan.factors) > 1 and single_runs(study):
        names = listed(study.titles.get(name, name) for name in study.fault_first)
        lead = f"The first level of {names} has more of the fault than the last."
        yield _caveat("fault-first", lead)
    effects = [effect for model in result.leading().values() for effect in model.effects.values()]
    if terms := sorted({e.term for e in effects if e.unconfirmed}, key=lambda t: (len(t), t)):
        lead = f"The runs of single factors do not confirm {listed(map(study.say, terms), 4)}."
        yield _caveat("unconfirmed", lead, minor=len(terms[0]) > 1)


def _aliases(result: Screening, follow: FollowUp) -> Iterator[Caveat]:
    study, spell, aliases = result.study, result.study.say, result.study.aliases
    advice = follow.runs.text
    if follow.runs.runs and follow.has_file:
        advice += f" The output folder's {NEXT_FILE} does so."
    leads = [
        f"The effect of {term_name(study, w.term)} may "
        f"{'really' if abs(w.weight) == 1 else 'partly'} be {term_name(study, w.rival)}."
        for w in follow.warnings
    ]
    if leads:
        yield _caveat("alias", leads[0], warning=follow.warnings[0], spell=spell, advice=advice)
    if len(leads) > 1:
        yield Caveat("alias", leads[1], " ".join([*leads[2:5], "“The plan” lists the aliases."]))
    mains = [spell(t) for t in aliases if len(t) == 1 and any(len(o) > 1 for o in aliases[t])]
    if mains and not leads:
        lead = "Some effects may really be interactions of two other factors."
        yield _caveat("resolution", lead, mains=mains, advice=advice)
    active = [effect for model in result.leading().values() for effect in model.significant]
    if joint := [effect for effect in active if len(effect.term) > 1 and aliases[effect.term]]:
        term = max(joint, key=lambda effect: abs(effect.value)).term
        rivals = listed(map(spell, aliases[term]), 4)
        text = f"The largest, {spell(term)}, cannot be told from {rivals}."
        text += "" if leads or mains else f" The main effects are not affected. {advice}".rstrip()
        yield Caveat("resolution", "Interactions are confounded with each other.", text, minor=True)


def _hidden_by_scaling(result: Screening) -> Iterator[Caveat]:
    """Warn if scaling, which is fitted to the test labels, hides an effect on the probabilities."""
    study = result.study
    scaled = [name for name in study.responses if study.measure(name).reads == "scaled"]
    if not scaled or {"Brier", "raw_Brier"} & set(study.judged):
        return
    hidden = [
        (label, raw, after.effects[raw.term])
        # The softmax of scores is no probability, and is meant to be scaled.
        for label in result.leading()
        if label not in study.outputs
        if (before := result.model(label, "raw_Brier"))
        and (after := result.model(label, "scaled_Brier"))
        for raw in before.mains
        if raw.significant and abs(raw.value) > _NOTABLE_CHANGE
        if after.effects[raw.term].value / raw.value < _MAX_SHARE_REMAINING
    ]
    if hidden:
        (label, raw, left), *rest = sorted(hidden, key=lambda entry: -abs(entry[1].value))
        what = f"{'harm' if raw.value > 0 else 'benefit'} of {study.say(raw.term)} to {label}"
        others = [f"{study.say(effect.term)} for {whose}" for whose, effect, _ in rest]
        lead, sizes = f"Scaling hides the {what}.", (change(raw), change(left))
        yield _caveat("scaling", lead, sizes=sizes, others=others, scaled=scaled)


def _traded(result: Screening) -> Iterator[Caveat]:
    """Warn if a fault improves a measure such as recall only by favouring one class."""
    study = result.study
    no_faults = {*study.owners, *map(study.plan.names.index, study.fault_first)}
    for (label, name), model in result.models.items():
        measure = study.measure(name)
        if not model or measure.reads != "assignments" or not measure.rests_on_classes:
            continue
        for gain in (e for e in model.mains if e.significant and measure.sign * e.value > 0):
            ranking = result.model(label, SKILL.name)
            auc = ranking.effects.get(gain.term) if ranking else None
            if auc and auc.low <= 0 and gain.term[0] not in no_faults:
                verb = "raises" if measure.greater_is_better else "lowers"
                lead = f"{study.say(gain.term)} {verb} {name}, but does not make {label} better."
                yield _caveat("trade", lead, name=name, gain=change(gain), auc=change(auc))
                return


def _misfit(result: Screening) -> Iterator[Caveat]:
    """Warn of a quadratic that swings out of range, and of lack of fit that no term explains."""
    models, name = result.leading(), result.study.lead.name
    if swings := {c: swing for c in models if (swing := overshoot(models[c])) is not None}:
        lead = f"The quadratic cannot be trusted between the levels for {listed(swings)}."
        yield _caveat("overshoot", lead, swing=next(iter(swings.values())))
    if misses := {
        label: miss
        for label, model in models.items()
        if not omitted_term(model)
        if (miss := lack_of_fit(model, misses_outside(result, label, name, model)))
    }:
        lead = f"The effects describe the results of {listed(misses)} only roughly."
        yield _caveat("lack-of-fit", lead, minor=True, miss=max(misses.values()))


def _omitted(result: Screening) -> Iterator[Caveat]:
    """Warn of the largest term that the runs show but the model leaves out."""
    study, spell, k = result.study, result.study.say, len(result.study.plan.factors)
    omitted = {label: e for label, model in result.leading().items() if (e := omitted_term(model))}
    if not omitted:
        return
    top = max(omitted.values(), key=lambda effect: abs(effect.value))
    named = [model for model in MODELS if set(model_terms(model, k)) <= set(study.terms)][-1:]
    added = [t for t in (*study.terms, top.term) if not (named and t in model_terms(named[0], k))]
    yield _caveat(
        "omitted",
        f"The analysis leaves out {term_name(study, top.term)}, although the runs show it.",
        labels=[label for label, effect in omitted.items() if effect.term == top.term],
        size=change(top),
        aliases=[spell(other) for other, weight in top.aliases.items() if abs(weight) == 1],
        rest=dict.fromkeys(spell(e.term) for e in omitted.values() if e.term != top.term),
        model=[*named, *(f'"{study.spell(term)}"' for term in added)],
    )


def _intervals(result: Screening) -> Iterator[Caveat]:
    study, methods = result.study, {c: model.method for c, model in result.leading().items()}
    if single := [label for label, method in methods.items() if method == "lenth"]:
        whose = "" if len(single) == len(methods) else f" for {listed(single)}"
        yield _caveat("lenth", f"There is only one complete replicate{whose}.")
    if "pooled" in methods.values():
        yield _caveat("pooled", "The errors are pooled and the p values unadjusted.")
    if study.splits and study.overlap and (old := listed(sorted(result.without_influence))):
        lead = f"The intervals of {old} are wider than they need be."
        yield _caveat("old-fits", lead, minor=True)


def _inconclusive(result: Screening, follow: FollowUp) -> Iterator[Caveat]:
    """Warn of effects that are still inconclusive, and say whether more replicates would help."""
    study, more, size = result.study, follow.replicates, result.study.matters_if
    if not more.open or study.replicates == 1:
        return
    lead = f"The largest effect is not clear for {count(more.open, 'classifier')}."
    if size:
        mains = (effect for model in result.leading().values() for effect in model.mains)
        names = dict.fromkeys(study.say(e.term) for e in mains if needs_replicates(e, size))
        lead = (
            f"{count(more.open, 'effect')} on {study.lead.spoken} (of {listed(names, 4)}) may be "
            f"smaller or larger than the {size:g} that matters."
        )
    yield _caveat("open", lead, study=study, more=more, file=NEXT_FILE if follow.has_file else "")


def _moving_reference(result: Screening) -> Iterator[Caveat]:
    """Note where a ratio falls more by the reference's gain than by the classifier's loss."""
    study, plain, moved = result.study, result.study.lead.ratio_of, {}
    if not (plain and (reference := result.model(REFERENCE, plain))):
        return
    for label, model in result.leading().items():
        if not (model.mains and (top := model.mains[0]).significant):
            continue
        # If a factor cannot affect the Bayes rule, any estimated effect on it is due to an alias.
        fault, own = Faults().of(study.settings[top.term[0]]), result.model(label, plain)
        if not own or top.term[0] in study.owners or (fault and fault.keeps_bayes_rule):
            continue
        gain, loss = (each.effects.get(top.term) for each in (reference, own))
        to_worse = -1 if study.lead.sign * top.value > 0 else 1
        rise = gain and gain.times(to_worse)
        if rise and loss and rise.low > 0 and rise.value > -to_worse * loss.value:
            moved[label] = f"Under {study.say(top.term)}, its {plain} changes by {change(rise)}."
    if moved:
        lead = f"For {listed(moved)}, the ratio falls mostly because the Bayes rule gains."
        yield Caveat("moving-reference", lead, next(iter(moved.values())), minor=True)


def _beaten_reference(result: Screening) -> Iterator[Caveat]:
    study, results = result.study, result.results
    if study.reference is None:
        return
    ratios = results.loc[results["classifier"] != REFERENCE, "rCR"].dropna()
    if not (beaten := int((ratios > 1).sum())):
        return
    tests = [
        (label, INDEPENDENT.estimate(row[~np.isnan(row)] - 1))
        for label in study.classifiers
        for row in result.values(label, "rCR")
        if np.sum(~np.isnan(row)) > 1
    ]
    one_sided = holm(np.array([test.p / 2 if test.value > 0 else 1 for _, test in tests]))
    real = dict.fromkeys(label for (label, _), p in zip(tests, one_sided, strict=True) if p < LEVEL)
    lead = f"The Bayes rule was beaten in {beaten:,} of {len(ratios):,} fits."
    exact = study.reference == "bayes"
    yield _caveat("beaten-reference", lead, minor=not (real and exact), exact=exact, real=real)
