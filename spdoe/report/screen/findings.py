"""What hurts each classifier most."""

from dataclasses import dataclass

from spdoe.analysis.doubts import clearly_larger, confusions
from spdoe.analysis.effects import Effect
from spdoe.analysis.inference import Estimate
from spdoe.report.words import change, interval, level, listed
from spdoe.studies.screen.result import Screening
from spdoe.studies.screen.study import REFERENCE

_LOSSES = ("Brier", "log_loss")


@dataclass(frozen=True)
class Finding:
    """A classifier's largest significant main effect or, failing that, its largest."""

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

    @property
    def clear(self) -> bool:
        return self.effect is not None and self.effect.significant

    @property
    def cause(self) -> str:
        return f"{level(self.worse)} instead of {level(self.better)}"

    @property
    def name(self) -> str:
        return self.factor if self.factor == self.setting else f"{self.factor} ({self.setting})"

    @property
    def mostly_the_reference(self) -> bool:
        """Whether the ratio falls more by the reference's gain than by the classifier's loss."""
        if not (self.clear and self.own and self.reference):
            return False
        return self.reference.low > 0 and self.reference.value > -self.own.value

    def sentence(self) -> str:
        if self.harm is None:
            return (
                f"{self.classifier}: no main effect can be estimated from the fits that finished."
            )
        size = f"{self.response} {change(self.harm)} (95%: {interval(self.harm)})"
        opening = "hurt most by" if self.clear else "no significant main effect; the largest is"
        caveats = "".join(f"; {caveat}" for caveat in self.caveats)
        return f"{self.classifier}: {opening} {self.name}, {self.cause}: {size}{caveats}."


def findings(result: Screening) -> list[Finding]:
    return [_finding(result, label) for label in result.study.classifiers]


def _finding(result: Screening, label: str) -> Finding:
    study, response = result.study, result.study.responses[0]
    model = result.models[label, response]
    mains = [e for e in model.effects.values() if len(e.term) == 1] if model else []
    if model is None or not mains:
        return Finding(label, response)
    top = max(mains, key=lambda effect: (effect.significant, abs(effect.value)))
    factor = study.plan.factors[top.term[0]]
    # Which level is "low" is the user's choice, so the harm is taken in whichever direction it lies.
    direction = 1 if (top.value >= 0 if response in _LOSSES else top.value <= 0) else -1
    better, worse = (factor.levels[0], factor.levels[-1])[::direction]

    def turned(effect: Effect | None) -> Estimate | None:
        return effect and Estimate(direction * effect.value, effect.se, effect.df)

    def plain(classifier: str) -> Estimate | None:
        other = result.model(classifier, response[1:]) if response.startswith("r") else None
        return turned(other.effects.get(top.term)) if other else None

    caveats = []
    if top.significant:
        rivals = [study.spell(c.rival) for c in confusions(model) if c.term == top.term]
        if rivals:
            caveats.append(f"may include {listed(rivals, 3)}")
        close = [e for e in mains if e is not top and not clearly_larger(top, e)]
        if close:
            close.sort(key=lambda effect: -abs(effect.value))
            caveats.append(f"{listed((study.spell(e.term) for e in close), 3)} may be as large")
    for effect in model.significant:
        partners = [study.plan.names[i] for i in effect.term if i != top.term[0]]
        if len(effect.term) > 1 and abs(effect.value) >= abs(top.value) / 3:
            if top.term[0] in effect.term:
                caveats.append(
                    f"depends on {listed(partners)}" if partners else "the response is curved"
                )
            elif abs(effect.value) > abs(top.value):
                caveats.append(f"{study.spell(effect.term)} is larger")
    if len(model.runs) < len(study.plan.runs):
        caveats.append(f"from {len(model.runs)} of {len(study.plan.runs)} runs")
    return Finding(
        label, response, top, factor.name, study.settings[top.term[0]], worse, better,
        turned(top), plain(label), plain(REFERENCE), tuple(caveats),
    )  # fmt: skip
