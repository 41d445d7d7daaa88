"""What hurts each classifier most."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from spdoe.analysis.doubts import clearly_larger, confusions, likeliest
from spdoe.analysis.effects import Effect, ResponseModel
from spdoe.analysis.inference import LEVEL, Estimate
from spdoe.analysis.verdicts import INCONCLUSIVE, NEGLIGIBLE
from spdoe.evaluation.faults import Faults
from spdoe.report.words import change, count, interval, level, listed, shared_settings
from spdoe.studies.screen.contrasts import Alone, alone, failing_factors
from spdoe.studies.screen.output import judged
from spdoe.studies.screen.result import Screening
from spdoe.studies.screen.study import REFERENCE, Study


@dataclass(frozen=True)
class WorstAlone:
    """The factor that does most harm when it alone goes high."""

    factor: str
    change: Alone

    def phrase(self) -> str:
        unsure = f", {_insignificant(self.change)}" if not self.change.significant else ""
        return f"{self.factor}, {change(self.change)} (95%: {interval(self.change)}){unsure}"


@dataclass(frozen=True)
class Finding:
    """A classifier's largest main effect."""

    classifier: str
    response: str
    #: None where the finished fits determine no main effect; the rest is then empty too.
    effect: Effect | None = None
    factor: str = ""
    setting: str = ""
    #: The levels at which the classifier does worse and better.
    worse: object = None
    better: object = None
    #: The change of the response from the better level to the worse.
    harm: Estimate | None = None
    #: For a ratio, the same change in its numerator and in its denominator.
    own: Estimate | None = None
    reference: Estimate | None = None
    caveats: tuple[str, ...] = ()
    #: Whether factors were run alone, and the worst of them if any did harm.
    singles: bool = False
    worst_alone: WorstAlone | None = None
    #: Whether every main effect is negligible against the size that matters.
    negligible: bool = False
    #: The faults under which the classifier raises an error.
    fails_on: tuple[str, ...] = ()
    #: Whether every factor is a parameter of other classifiers.
    untouched: bool = False

    @property
    def clear(self) -> bool:
        return self.effect is not None and self.effect.significant

    @property
    def cause(self) -> str:
        return f"{level(self.worse)} instead of {level(self.better)}"

    @property
    def name(self) -> str:
        return (
            self.factor
            if self.factor.partition("[")[0] == self.setting
            else f"{self.factor} ({self.setting})"
        )

    @property
    def mostly_the_reference(self) -> bool:
        """Whether the ratio falls more by the reference's gain than by the classifier's loss."""
        if not (self.clear and self.own and self.reference):
            return False
        return self.reference.low > 0 and self.reference.value > -self.own.value

    def sentence(self) -> str:
        worst = self.worst_alone
        single = (
            f" Worst alone: {worst.phrase()}." if worst else " No harm is seen from a factor alone."
        )
        single *= self.singles
        fails = f"fails on {listed(self.fails_on)}" if self.fails_on else ""
        if fails and self.harm is None:
            return f"{self.classifier}: {fails}.{single if worst else ''}"
        fails += ". Of the rest, " * bool(fails)
        return f"{self.classifier}: {fails}{self.effect_phrase()}.{single}"

    def effect_phrase(self) -> str:
        if self.harm is None:
            return (
                "no factor applies to it" if self.untouched else "no main effect can be estimated"
            )
        if self.harm.value == 0:
            return f"no main effect changes {self.response}"
        size = f"{self.response} {change(self.harm)} (95%: {interval(self.harm)})"
        opening = "hurt most by" if self.clear else "not settled; the largest effect is"
        opening = "no factor matters; the largest effect is" if self.negligible else opening
        caveats = "".join(f"; {caveat}" for caveat in self.caveats)
        return f"{opening} {self.name}, {self.cause}: {size}{caveats}"


def _insignificant(estimate: Estimate) -> str:
    """Say why an interval can exclude 0 and yet not count."""
    return "not significant" + (" among so many tests" if estimate.p < LEVEL else "")


def findings(result: Screening) -> list[Finding]:
    nouns = result.study.nouns
    return [
        replace(_finding(result, c), fails_on=tuple(nouns[i] for i in failing_factors(result, c)))
        for c in result.study.classifiers
    ]


def _finding(result: Screening, label: str) -> Finding:
    study, response = result.study, result.study.responses[0]
    model = result.models[label, response]
    each = alone(result, label, response) if len(study.plan.factors) > 1 else {}
    harms = {i: -study.lead.sign * e.value for i, e in each.items()}
    at = max((i for i in harms if harms[i] > 0), key=harms.__getitem__, default=None)
    worst = None if at is None else WorstAlone(study.plan.names[at], each[at])
    if model is None or not model.mains:
        untouched = not any(study.applies(term, label) for term in study.terms)
        return Finding(label, response, singles=bool(each), worst_alone=worst, untouched=untouched)
    top = model.mains[0]
    factor = study.plan.factors[top.term[0]]
    # Which level is "low" is the user's choice, so the harm may lie in either direction.
    direction = 1 if study.lead.sign * top.value <= 0 else -1
    better, worse = (factor.levels[0], factor.levels[-1])[::direction]

    def turned(effect: Effect | None) -> Estimate | None:
        return effect and Estimate(direction * effect.value, effect.se, effect.df)

    def plain(classifier: str) -> Estimate | None:
        other = result.model(classifier, study.lead.ratio_of) if study.lead.ratio_of else None
        return turned(other.effects.get(top.term)) if other else None

    setting = study.settings[top.term[0]]
    # What the Bayes rule cannot notice seems to move it only through an alias.
    fault = Faults().of(setting)
    noticed = not (fault and fault.keeps_bayes_rule) and top.term[0] not in study.owners
    complete = len(model.runs) == len(study.core.runs) and label not in study.unreached
    negligible = complete and all(
        judged(study, effect, response) == NEGLIGIBLE for effect in model.mains
    )
    return Finding(
        label, response, top, factor.name, setting, worse, better, turned(top), plain(label),
        plain(REFERENCE) if noticed else None, tuple(_caveats(study, label, model)), bool(each),
        worst, negligible,
    )  # fmt: skip


def _caveats(study: Study, label: str, model: ResponseModel) -> Iterator[str]:
    top, *others = model.mains
    factors = [(i,) for i in range(len(study.plan.factors)) if study.applies((i,), label)]
    if unknown := [study.spell(term) for term in factors if term not in model.effects]:
        yield f"{listed(unknown, 3)} not estimated, and may be worse"
    if (verdict := judged(study, top, study.responses[0])) == NEGLIGIBLE:
        yield f"negligible against {study.matters_if:g}"
    elif verdict == INCONCLUSIVE and top.significant:
        yield f"clearly harmful, but may be under {study.matters_if:g}"
    if not top.significant:
        sure = [study.spell(effect.term) for effect in others if effect.significant]
        yield _insignificant(top) + (f", unlike the smaller {listed(sure, 3)}" if sure else "")
    else:
        if rivals := [study.spell(c.rival) for c in confusions(model) if c.term == top.term]:
            yield f"may include {listed(rivals, 3)}"
        if close := [study.spell(e.term) for e in others if not clearly_larger(model, top, e)]:
            yield f"{listed(close, 3)} may be as large"

    partners = []
    for effect in model.significant:
        if len(effect.term) == 1 or abs(effect.value) < abs(top.value) / 3:
            continue
        twins = [term for term, weight in effect.aliases.items() if abs(weight) == 1]
        term = likeliest(model, [effect.term, *twins])
        if term == top.term * 2:
            yield "the response is curved"
        elif top.term[0] in term:
            partners += [study.plan.names[i] for i in term if i != top.term[0]]
        elif abs(effect.value) > abs(top.value):
            yield f"{study.spell(term)} is larger"
    if partners:
        yield f"depends on {listed(partners, 3)}"

    if len(model.runs) < len(study.core.runs):
        stuck = shared_settings(study.plan, model.runs.tolist())
        only = f", all with {listed(stuck, 3)}" if stuck else ""
        yield f"from {len(model.runs)} of {len(study.core.runs)} runs{only}"
    if (used := model.observed.shape[1]) < study.replicates:
        yield f"from {used} of {count(study.replicates, study.replicate_noun)}"
