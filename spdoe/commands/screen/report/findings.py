"""What hurts each classifier most."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from spdoe.analysis.doubts import clearly_larger, confusions, likeliest
from spdoe.analysis.effects import (
    HELPS_SIZE_UNCERTAIN,
    HURTS_SIZE_UNCERTAIN,
    NEGLIGIBLE,
    Alone,
    Effect,
    ResponseModel,
)
from spdoe.analysis.inference import LEVEL, Estimate
from spdoe.commands.screen.analysis import Screening
from spdoe.commands.screen.contrasts import alone, failing_factors
from spdoe.commands.screen.output import judged, judged_in_detail
from spdoe.commands.screen.report.names import factor_name, levels_of, term_name
from spdoe.commands.screen.study import REFERENCE, Study
from spdoe.evaluation.faults import Faults
from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.report.words import (
    count,
    listed,
    sentence_case,
    shared_settings,
    with_interval,
)


@dataclass(frozen=True)
class WorstAlone:
    """The factor that does most harm when it alone goes high."""

    factor: str
    change: Alone


@dataclass(frozen=True)
class Finding:
    """A classifier's largest main effect."""

    classifier: str
    measure: MeasureInfo
    #: None if the finished fits determine no main effect. The fields that describe it are then
    #: empty.
    effect: Effect | None = None
    factor: str = ""
    #: The factor's harmful direction in words, and its levels, as in "100 instead of 1000".
    name: str = ""
    levels: str = ""
    #: The levels at which the classifier does worse and better.
    worse: object = None
    better: object = None
    #: The change of the response from the better level to the worse.
    harm: Estimate | None = None
    #: For a ratio, the same change in its numerator and in its denominator.
    numerator: Estimate | None = None
    reference: Estimate | None = None
    #: Sentences that qualify the finding.
    remarks: tuple[str, ...] = ()
    #: Whether factors were run alone, and the worst of them if any did harm.
    singles: bool = False
    worst_alone: WorstAlone | None = None
    #: Whether every main effect is negligible against the size that matters.
    negligible: bool = False
    #: The faults under which the classifier raises an error.
    fails_on: tuple[str, ...] = ()
    #: Whether every factor is a parameter of other classifiers.
    untouched: bool = False
    #: Whether the effect is a mean over other factors.
    averaged: bool = False
    #: The factors whose effects may be as large as this clear one.
    as_large: tuple[str, ...] = ()

    @property
    def clear(self) -> bool:
        return self.effect is not None and self.effect.significant

    @property
    def mostly_the_reference(self) -> bool:
        """Whether the ratio falls more by the reference's gain than by the classifier's loss."""
        if not (self.clear and self.numerator and self.reference):
            return False
        return self.reference.low > 0 and self.reference.value > -self.numerator.value

    def sentence(self) -> str:
        """Return the whole finding, for the terminal and summary.json."""
        parts = self.failure_sentence(), self.effect_sentence(), *self.remarks, self._alone()
        return " ".join(filter(None, parts))

    def failure_sentence(self) -> str:
        faults = listed(self.fails_on)
        return f"{self.classifier} fails with an error on {faults}." if faults else ""

    def effect_sentence(self) -> str:
        label, other = self.classifier, "other " if self.fails_on else ""
        if self.untouched:
            return f"No factor applies to {label}."
        if self.harm is None:
            effect = "averaged effect" if self.worst_alone else "effect"
            return "" if self.fails_on else f"No {effect} on {label} can be estimated."
        if self.harm.value == 0:
            return f"No {other}factor changes the {self.measure.spoken} of {label}."
        changes = "changes on average" if self.averaged else "changes"
        size = f"{self.levels}, {self.measure.spoken} {changes} by {with_interval(self.harm)}"
        if self.negligible:
            opening = (
                f"No {other}factor has an effect on {label} that matters. The largest is that of"
            )
        elif self.clear:
            opening = f"{'Otherwise ' if self.fails_on else ''}{label} is hurt most by"
        else:
            opening = f"The largest estimated effect on {label} is not clear. It is that of"
        return f"{opening} {self.name}: with {size}."

    def _alone(self) -> str:
        if (worst := self.worst_alone) is None:
            return (
                "With one factor at a time, none is seen to do harm."
                if self.singles and self.harm
                else ""
            )
        size = with_interval(worst.change)
        if not worst.change.significant:
            return (
                "With one factor at a time, none does clear harm; the largest estimate is "
                f"{size}, for {worst.factor}."
            )
        return f"With one factor at a time, {worst.factor} does most harm: {size}."


def findings(result: Screening) -> list[Finding]:
    nouns = result.study.nouns
    return [
        replace(_finding(result, c), fails_on=tuple(nouns[i] for i in failing_factors(result, c)))
        for c in result.study.classifiers
    ]


def _finding(result: Screening, label: str) -> Finding:
    study, response = result.study, result.study.responses[0]
    model = result.models[label, response]
    effects_alone = alone(result, label, response) if len(study.plan.factors) > 1 else {}
    harms = {i: -study.lead.sign * e.value for i, e in effects_alone.items()}
    worst_index = max((i for i in harms if harms[i] > 0), key=harms.__getitem__, default=None)
    worst = (
        None
        if worst_index is None
        else WorstAlone(study.plan.names[worst_index], effects_alone[worst_index])
    )
    if model is None or not model.mains:
        untouched = not any(study.applies(term, label) for term in study.terms)
        return Finding(
            label, study.lead, singles=bool(effects_alone), worst_alone=worst, untouched=untouched
        )
    top = model.mains[0]
    factor = study.plan.factors[top.term[0]]
    # Which level is "low" is the user's choice, so the harm may lie in either direction.
    direction = 1 if study.lead.sign * top.value <= 0 else -1
    better, worse = (factor.levels[0], factor.levels[-1])[::direction]

    def toward_worse(effect: Effect | None) -> Estimate | None:
        return effect and effect.times(direction)

    def undivided_effect(classifier: str) -> Estimate | None:
        other = result.model(classifier, study.lead.ratio_of) if study.lead.ratio_of else None
        return toward_worse(other.effects.get(top.term)) if other else None

    setting = study.settings[top.term[0]]
    # If a factor cannot affect the Bayes rule, any estimated effect on the rule is due to an alias.
    fault = Faults().of(setting)
    affects_reference = not (fault and fault.keeps_bayes_rule) and top.term[0] not in study.owners
    complete = len(model.runs) == len(study.core.runs) and label not in study.unreached
    negligible = complete and all(
        judged(study, effect, response) == NEGLIGIBLE for effect in model.mains
    )
    return Finding(
        label, study.lead, top, factor.name, factor_name(study, top.term[0], lowered=direction < 0),
        levels_of(study, top.term[0], lowered=direction < 0), worse, better, toward_worse(top),
        undivided_effect(label), undivided_effect(REFERENCE) if affects_reference else None,
        tuple(_remarks(study, label, model)), bool(effects_alone), worst, negligible,
        averaged=len(study.plan.whole().factors) > 1,
        as_large=_as_large(study, model),
    )  # fmt: skip


def _as_large(study: Study, model: ResponseModel) -> tuple[str, ...]:
    top, *others = model.mains
    close = (
        effect
        for effect in others
        if not (effect.unconfirmed or clearly_larger(model, top, effect))
    )
    return tuple(study.spell(effect.term) for effect in close) if top.significant else ()


def _remarks(study: Study, label: str, model: ResponseModel) -> Iterator[str]:
    top, *others = model.mains
    factors = [(i,) for i in range(len(study.plan.factors)) if study.applies((i,), label)]
    if unknown := [study.spell(term) for term in factors if term not in model.effects]:
        yield f"The effect of {listed(unknown, 3)} could not be estimated, and may be worse."
    if (verdict := judged_in_detail(study, label, top, study.lead.name)) == NEGLIGIBLE:
        yield f"The change is smaller than the {study.matters_if:g} that matters."
    elif verdict in (HURTS_SIZE_UNCERTAIN, HELPS_SIZE_UNCERTAIN):
        yield f"The harm is clear, but may be smaller than the {study.matters_if:g} that matters."
    if not top.significant:
        if top.p < LEVEL:
            yield "The effect is not significant once the number of tests is allowed for."
        if significant := [study.spell(effect.term) for effect in others if effect.significant]:
            yield f"The smaller effect of {listed(significant, 3)} is clear."
    else:
        if rivals := [term_name(study, c.rival) for c in confusions(model) if c.term == top.term]:
            yield f"The effect may include {listed(rivals, 2)}."
        if close := _as_large(study, model):
            yield f"The effect of {listed(close, 3)} may be as large."

    partners = []
    for effect in model.significant:
        if len(effect.term) == 1 or abs(effect.value) < abs(top.value) / 3:
            continue
        aliases = [term for term, weight in effect.aliases.items() if abs(weight) == 1]
        term = likeliest(model, [effect.term, *aliases])
        if term == top.term * 2:
            yield "The effect is not the same all along the range."
        elif top.term[0] in term:
            partners += [study.plan.names[i] for i in term if i != top.term[0]]
        elif abs(effect.value) > abs(top.value):
            yield f"{sentence_case(term_name(study, term))} is larger still."
    if partners:
        yield f"The size of the effect depends on {listed(partners, 3)}."

    if len(model.runs) < len(study.core.runs):
        shared = shared_settings(study.plan, model.runs.tolist())
        only = f", all with {listed(shared, 3)}" if shared else ""
        yield f"Only {len(model.runs)} of the {len(study.core.runs)} runs could be used{only}."
    if (used := model.observed.shape[1]) < study.replicates:
        yield f"Only {used} of the {count(study.replicates, study.replicate_noun)} could be used."
