"""The caveats of a screening study."""

from collections import defaultdict
from collections.abc import Iterator

from spdoe.analysis.doubts import lack_of_fit, omitted_term, overshoot
from spdoe.analysis.effects import needs_replicates
from spdoe.commands.screen.analysis import Screening
from spdoe.commands.screen.contrasts import misses_outside, single_runs
from spdoe.commands.screen.report.alias_warnings import AliasWarning
from spdoe.commands.screen.report.findings import Finding
from spdoe.commands.screen.report.follow_up import NEXT_FILE, FollowUp
from spdoe.commands.screen.report.gaps import gaps
from spdoe.commands.screen.report.names import term_name
from spdoe.commands.screen.report.yardsticks import (
    beaten_reference,
    coarse_measures,
    guessing,
    harder_problem,
    hidden_by_scaling,
    moving_reference,
    traded,
)
from spdoe.design.terms import MODELS, is_square, model_terms
from spdoe.report.checks import (
    Caveat,
    check_splits,
    not_probabilities,
    notice_caveats,
    table_caveats,
)
from spdoe.report.words import (
    change,
    count,
    listed,
    number,
)


def caveats(
    result: Screening, findings: list[Finding], warnings: list[AliasWarning], follow: FollowUp
) -> list[Caveat]:
    """Return the caveats, the most serious first."""
    study = result.study
    return [
        *gaps(result),
        *table_caveats(result.study.table),
        *notice_caveats(study.notices),
        *_unchanged(result),
        *guessing(result),
        *coarse_measures(result),
        *not_probabilities(
            study.outputs, map(study.measure, study.responses), study.judging.decision
        ),
        *harder_problem(result),
        *_fault_first(result),
        *_unconfirmed(result),
        *_aliases(result, warnings, follow),
        *hidden_by_scaling(result),
        *traded(result),
        *_overshoot(result),
        *_omitted(result),
        *_error_methods(result),
        *_old_fits(result),
        *check_splits(result),
        *_inconclusive(result, follow),
        *moving_reference(findings),
        *beaten_reference(result),
    ]


def _unchanged(result: Screening) -> Iterator[Caveat]:
    """Warn of faults that changed no prediction, perhaps as the model ignores their columns."""
    study = result.study
    for label in (label for label in result.leading() if label in study.raw):
        model, known = result.model(label, "raw_log_loss"), study.unreached.get(label, ())
        without_effect = [
            study.spell(effect.term)
            for effect in (model.mains if model else ())
            if not effect.draws.any() and effect.term[0] not in (*known, *study.owners)
        ]
        if without_effect:
            yield Caveat(
                "unreached",
                f"{listed(without_effect)} never changed a prediction of {label}.",
                "If the model does not read the columns that the fault adds or changes, an effect "
                "of 0 says nothing of its robustness.",
            )


def _old_fits(result: Screening) -> Iterator[Caveat]:
    splits = result.study.splits
    if splits and result.without_influence and result.study.overlap:
        yield Caveat(
            "old-fits",
            f"The intervals of {listed(sorted(result.without_influence))} are wider than they "
            "need be.",
            "An earlier version of spdoe stored those fits without each row's contribution. Run "
            "the study into a new folder to get narrower intervals.",
            minor=True,
        )


def _fault_first(result: Screening) -> Iterator[Caveat]:
    study = result.study
    if study.fault_first and len(study.plan.factors) > 1 and single_runs(study):
        yield Caveat(
            "fault-first",
            f"The first level of {listed(study.fault_first)} has more of the fault than the last.",
            "Effects “alone” start from every first level, which here is not clean data. Swap the "
            "levels to see each fault alone.",
        )


def _unconfirmed(result: Screening) -> Iterator[Caveat]:
    effects = [e for model in result.leading().values() for e in model.effects.values()]
    withheld = sorted({e.term for e in effects if e.unconfirmed}, key=lambda t: (len(t), t))
    if names := listed(map(result.study.spell, withheld), 4):
        yield Caveat(
            "unconfirmed",
            f"The runs of single factors do not confirm {names}.",
            "Interactions of several faults could explain what the plan shows there, so the "
            "intervals are widened to include 0. “design: full” measures these effects.",
            minor=len(withheld[0]) > 1,
        )


def _aliases(result: Screening, warnings: list[AliasWarning], follow: FollowUp) -> Iterator[Caveat]:
    spell = result.study.spell
    advice = follow.runs.text + (
        f" The output folder's {NEXT_FILE} does so." if follow.runs.runs and follow.has_file else ""
    )
    if warnings:
        yield Caveat("alias", warnings[0].lead, f"{warnings[0].text} {advice}".strip())
        advice = ""
    if rest := warnings[1:]:
        lead, *others = (
            f"The effect of {spell(w.term)} on {listed(w.classifiers, 3)} may also come from "
            f"{term_name(result.study, w.rival)}."
            for w in rest[:4]
        )
        yield Caveat(
            "alias", lead, " ".join([*others, "The report's section “The plan” has the details."])
        )
    aliases = result.study.aliases
    mains = [t for t, others in aliases.items() if len(t) == 1 and any(len(o) > 1 for o in others)]
    if mains and not warnings:
        advice = advice or "Only a larger plan, such as a fold-over, can separate them."
        yield Caveat(
            "resolution",
            "Some effects may really be interactions of two other factors.",
            f"These runs cannot tell {listed(map(spell, mains))} from such interactions: they are "
            f"confounded. {advice}",
        )
        advice = ""
    active = [e for model in result.leading().values() for e in model.significant]
    if interactions := [
        effect for effect in active if len(effect.term) > 1 and aliases[effect.term]
    ]:
        term = max(interactions, key=lambda effect: abs(effect.value)).term
        yield Caveat(
            "resolution",
            "Interactions are confounded with each other.",
            f"The largest, {spell(term)}, cannot be told apart from "
            f"{listed(map(spell, aliases[term]), 4)}."
            + (" The main effects are not confounded with them." if not mains else "")
            + (f" {advice}" if advice else ""),
            minor=True,
        )


def _overshoot(result: Screening) -> Iterator[Caveat]:
    swings = {label: overshoot(model) for label, model in result.leading().items()}
    if overshooting := {label: value for label, value in swings.items() if value is not None}:
        label = next(iter(overshooting))
        yield Caveat(
            "overshoot",
            f"The quadratic cannot be trusted between the levels for {listed(overshooting)}.",
            f"It swings to {number(overshooting[label])} ({label}), far outside what was observed, "
            "so no curve is drawn and its squares and baseline mean little. Space the levels "
            "evenly, or give the factor “scale: log”.",
        )


def _inconclusive(result: Screening, follow: FollowUp) -> Iterator[Caveat]:
    """Warn of effects that are still inconclusive, and say whether more replicates would help."""
    study, more = result.study, follow.replicates
    if not more.open or study.replicates == 1:
        return
    if study.matters_if:
        undecided = [
            effect
            for model in result.leading().values()
            for effect in model.mains
            if needs_replicates(effect, study.matters_if)
        ]
        names = listed(dict.fromkeys(study.spell(effect.term) for effect in undecided), 4)
        effects = f"{count(more.open, 'effect')} on {study.lead.spoken} (of {names})"
        verb, size = "is" if more.open == 1 else "are", f"the {study.matters_if:g} that matters"
        lead = f"The study cannot tell whether {effects} {verb} smaller or larger than {size}."
        if clear := sum(effect.significant for effect in undecided):
            which = "The" if clear == more.open else f"For {clear} of them, the"
            lead += f" {which} direction is clear."
    else:
        lead = f"The largest effect is not clear for {count(more.open, 'classifier')}."
    text, rest = "", more.open - more.settled
    if more.settled:
        some = f"{more.settled} of them" if rest else "it" if more.open == 1 else "them"
        text = f"{more.replicates} replicates should be enough to decide {some}"
        text += f". The output folder's {NEXT_FILE} runs them. " if follow.has_file else ". "
    if rest and study.splits and study.splits.count > 1:
        text += "More replicates would only repeat the same splits. Add splits or rows."
    elif rest:
        if more.settled:
            which = "the other one" if rest == 1 else f"the other {rest}"
        else:
            which = "it" if rest == 1 else "them"
        text += f"Even {more.most} replicates are unlikely to decide {which}"
        text += (
            ", because all replicates use the same rows. That needs a larger table."
            if study.shares_rows
            else "."
        )
    yield Caveat("open", lead, text.strip())


def _omitted(result: Screening) -> Iterator[Caveat]:
    """Warn of a term that the runs show but the model leaves out, and of lack of fit."""
    omitted, misses = defaultdict(list), {}
    for label, model in result.leading().items():
        if effect := omitted_term(model):
            omitted[effect.term].append((label, effect))
        elif miss := lack_of_fit(
            model, misses_outside(result, label, result.study.lead.name, model)
        ):
            misses[label] = miss
    if omitted:
        term = max(omitted, key=lambda term: max(abs(effect.value) for _, effect in omitted[term]))
        label, effect = max(omitted[term], key=lambda pair: abs(pair[1].value))
        spell = result.study.spell
        aliases = [spell(other) for other, weight in effect.aliases.items() if abs(weight) == 1]
        alike = (
            f" (or {listed(aliases, 3)}, which the plan cannot tell apart from it)"
            if aliases
            else ""
        )
        rest = [spell(other) for other in omitted if other != term]
        kind = (
            "main effect" if len(term) == 1 else "curvature" if is_square(term) else "interaction"
        )
        terms, k = result.study.terms, len(result.study.plan.factors)
        named = [m for m in MODELS if set(model_terms(m, k)) <= set(terms)][-1:]
        others = [t for t in (*terms, term) if not (named and t in model_terms(named[0], k))]
        value = ", ".join([*named, *(f'"{spell(t)}"' for t in others)])
        yield Caveat(
            "omitted",
            f"The analysis leaves out {term_name(result.study, term)}, although the runs show "
            "that it is there.",
            f"This {kind}{alike} acts on {listed(name for name, _ in omitted[term])}, by "
            f"{change(effect)} for {label}. "
            + (f"Other classifiers need {listed(rest, 4)}. " if rest else "")
            + (
                f"Set “analysis: {{model: [{value}]}}”"
                if len(others) < 6
                else "Add it to analysis.model"
            )
            + " and run again; no classifier is refitted.",
        )
    if misses:
        label = max(misses, key=lambda label: misses[label])
        yield Caveat(
            "lack-of-fit",
            f"The effects describe the results of {listed(misses)} only roughly.",
            f"Their model misses a run's mean by up to {number(misses[label], 4)} ({label}), more "
            "than noise explains. The intervals of predictions are widened by as much.",
            minor=True,
        )


def _error_methods(result: Screening) -> Iterator[Caveat]:
    models = result.leading()
    if single := [label for label, model in models.items() if model.method == "lenth"]:
        whose = "" if len(single) == len(models) else f" for {listed(single)}"
        yield Caveat(
            "lenth",
            f"There is only one complete replicate{whose}.",
            "The intervals are therefore rough: they come from Lenth's method, which assumes that "
            "most effects are zero and that all runs are equally noisy. Use two or more "
            "replicates.",
        )
    if pooled := {label: m for label, m in models.items() if m.method == "pooled"}:
        spreads = {label: m.observed.std(axis=1) for label, m in pooled.items()}
        ratios = {label: s.max() / s.min() for label, s in spreads.items() if s.min() > 0}
        evidence = ""
        if max(ratios.values(), default=0) >= 2:
            label = max(ratios, key=lambda label: ratios[label])
            evidence = (
                f" Here the spread differs up to {ratios[label]:.0f}-fold between runs ({label})."
            )
        yield Caveat(
            "pooled",
            "The errors are pooled and the p values unadjusted.",
            "That assumes that the runs are independent and equally noisy, but they share their "
            "random "
            f"draws.{evidence} Remove errors: pooled for intervals that allow for both.",
        )
