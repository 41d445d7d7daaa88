"""What hurts each classifier most and which classifier does best, with the factors in words."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import Any

from spdoe.analysis.doubts import clearly_larger, confusions, likeliest
from spdoe.analysis.effects import (
    HELPS_SIZE_UNCERTAIN,
    HURTS_SIZE_UNCERTAIN,
    NEGLIGIBLE,
    Alone,
    Effect,
    ResponseModel,
)
from spdoe.analysis.inference import Estimate
from spdoe.commands.screen.analysis import (
    Contest,
    Screening,
    alone,
    failing_factors,
    judged,
    judged_in_detail,
)
from spdoe.commands.screen.study import Study
from spdoe.design.terms import Term, is_square
from spdoe.report.words import count, level, listed, sentence_case, shared_settings, with_interval

#: The wording for raising each built-in setting, and for lowering it. Other settings go by their
#: factor's name.
_WORDS = {
    "train_size": ("more training rows", "few training rows"),
    "imbalance": ("unbalanced training classes", "more balanced training classes"),
    "label_noise": ("wrong training labels", "fewer wrong training labels"),
    "missing": ("missing values", "fewer missing values"),
    "noise_features": ("useless extra columns", "fewer useless columns"),
    "test_offset": ("drift in the test rows", "less drift in the test rows"),
    "test_noise": ("noise in the test rows", "less noise in the test rows"),
    "dependence": ("dependent predictors", "independent predictors"),
    "deflected_rows": ("more shifted test rows", "fewer shifted test rows"),
    "deflected_variables": ("more shifted predictors", "fewer shifted predictors"),
    "deflection": ("a shift toward a wrong class", "a shift toward the true class"),
    "deflection_amount": ("a larger shift of test rows", "a smaller shift of test rows"),
    "kurtosis": ("heavy tails", "light tails"),
    "skewness": ("skewed predictors", "less skewed predictors"),
    "correlation": ("more correlated predictors", "less correlated predictors"),
    "classes": ("more classes", "fewer classes"),
    "predictors": ("more predictors", "fewer predictors"),
    "relevant": ("more relevant predictors", "fewer relevant predictors"),
    "separation": ("better separated classes", "more overlap between classes"),
    "clusters": ("more clusters in each class", "fewer clusters in each class"),
}
#: A number for each level that is a word, so that it can be ordered among numeric levels.
_RANKS = {"all": inf, "none": 0, "sum-of-others": 1, "toward": 0, "away": 1}
#: What it means to go to a level that is a word.
_PHRASES = {
    ("dependence", "sum-of-others"): "each predictor the sum of the others",
    ("deflection", "away"): "another class's mean as the target",
    ("deflection", "toward"): "the own class's mean as the target",
}
_IN_DEVIATIONS = ("test_offset", "test_noise")
_SHARES = ("label_noise", "missing", "deflected_rows")


def factor_words(study: Study, i: int, *, lowered: bool = False) -> str:
    """Say what moving a factor to its high level means or, if ``lowered``, to its low level."""
    factor, setting = study.named.factors[i], study.settings[i]
    if i in study.nouns:
        plain = lowered or study.plan.names[i] in study.fault_first or factor.parent
        return factor.name if plain else study.nouns[i]
    shares = [share for share in study.shares if share] or [1]
    known = _RANKS | {"natural": max(shares) / min(shares)}
    ranks = [known.get(value, value) for value in (factor.levels[0], factor.levels[-1])]
    if i in study.owners or setting not in _WORDS or not _comparable(setting, *ranks):
        return factor.name
    low, high = map(abs, ranks) if setting == "skewness" else ranks
    return _WORDS[setting][(high < low) != lowered]


def _comparable(setting: str, low: Any, high: Any) -> bool:
    """Tell whether two levels can be ordered. A share of the rows and a count of them cannot."""
    if isinstance(low, str) or isinstance(high, str) or abs(low) == abs(high):
        return False
    return setting != "train_size" or inf in (low, high) or (low < 1) == (high < 1)


def factor_name(study: Study, i: int, *, lowered: bool = False) -> str:
    """Return, for example, "few training rows (size)". A name that is a code is left out."""
    words, name = factor_words(study, i, lowered=lowered), study.plan.names[i]
    return words if f" {name} " in f" {words} " or name in study.titles else f"{words} ({name})"


def term_name(study: Study, term: Term) -> str:
    if len(term) == 1:
        return factor_name(study, term[0])
    if is_square(term):
        return f"the curvature in {study.named.names[term[0]]}"
    return f"the interaction of {listed(study.named.names[i] for i in term)}"


def levels_of(study: Study, i: int, *, lowered: bool = False) -> str:
    """Return, for example, "100 rows instead of 1000"."""
    levels = study.plan.factors[i].levels
    start, end = (levels[-1], levels[0]) if lowered else (levels[0], levels[-1])
    setting = "" if i in study.owners or i in study.nouns else study.settings[i]
    if isinstance(end, str) and (setting, end) in _PHRASES:
        return _PHRASES[setting, end]
    amount = _amount(study, i, end)
    if setting in ("kurtosis", "skewness", "correlation", "separation"):
        amount = f"a {setting} of {amount}"
    elif setting == "train_size" and amount[-1].isdigit():
        amount = f"{amount} rows"
    return f"{amount} instead of {_amount(study, i, start)}"


def _amount(study: Study, i: int, value: Any) -> str:
    setting, unit = study.settings[i], study.units.get(i)
    if isinstance(value, str | bool) or not value or i in study.owners:
        return level(value)
    if unit == "share" or setting in _SHARES or (setting == "train_size" and value < 1):
        return f"{100 * value:.4g}%"
    if unit in ("hours", "rows"):
        return f"{level(value)} {unit.removesuffix('s' * (abs(value) == 1))}"
    return (
        f"{level(value)} SD" if unit == "deviations" or setting in _IN_DEVIATIONS else level(value)
    )


@dataclass(frozen=True)
class Finding:
    """A classifier's largest main effect on the leading measure."""

    result: Screening
    classifier: str

    @property
    def model(self) -> ResponseModel | None:
        return self.result.models[self.classifier, self.result.study.lead.name]

    @cached_property
    def mains(self) -> list[Effect]:
        """The main effects that the finished fits determine, the largest first."""
        return list(self.model.mains) if self.model else []

    def _lowered(self, effect: Estimate) -> bool:
        """Tell whether a factor's low level is the harmful one. The user chooses the order."""
        return self.result.study.lead.sign * effect.value > 0

    @property
    def harm(self) -> Estimate | None:
        """The change of the response from the better level to the worse."""
        top = next(iter(self.mains), None)
        return top and top.times(-1 if self._lowered(top) else 1)

    @property
    def cause(self) -> tuple[str, str]:
        """The factor's harmful direction in words, and its levels, as in "100 instead of 1000"."""
        study, i, lowered = self.result.study, self.mains[0].term[0], self._lowered(self.mains[0])
        return factor_name(study, i, lowered=lowered), levels_of(study, i, lowered=lowered)

    @property
    def size(self) -> float:
        return abs(self.mains[0].value) if self.mains else 0

    @property
    def clear(self) -> bool:
        return bool(self.mains) and self.mains[0].significant

    @property
    def negligible(self) -> bool:
        """Whether every main effect is negligible against the size that matters."""
        study, model = self.result.study, self.model
        complete = model and len(model.runs) == len(study.core.runs)
        if not complete or self.classifier in study.unreached:
            return False
        return {judged(study, effect, study.lead.name) for effect in self.mains} == {NEGLIGIBLE}

    @cached_property
    def fails_on(self) -> list[str]:
        """The faults under which the classifier raises an error."""
        return [self.result.study.nouns[i] for i in failing_factors(self.result, self.classifier)]

    @cached_property
    def singles(self) -> dict[int, Alone]:
        """Each factor's effect while the others are low, if there are others and that was run."""
        study, label = self.result.study, self.classifier
        return alone(self.result, label, study.lead.name) if len(study.plan.factors) > 1 else {}

    @property
    def worst_alone(self) -> tuple[str, Alone] | None:
        """The factor that does most harm when it alone goes high, and its effect.

        If some factor's first level is the faulty one, no run has a fault alone in that way.
        """
        if self.result.study.fault_first:
            return None
        names = self.result.study.plan.names
        harms = [(names[i], e) for i, e in self.singles.items() if e.value and not self._lowered(e)]
        return max(harms, key=lambda pair: abs(pair[1].value), default=None)

    def smaller_harms(self) -> list[str]:
        """Name the factors that do clear harm, apart from that with the largest effect."""
        study = self.result.study
        return [
            factor_name(study, effect.term[0], lowered=self._lowered(effect))
            for effect in ([] if self.negligible else self.mains[1:])
            if effect.significant and not (self._lowered(effect) and study.low_is_clean)
        ]

    def sentence(self) -> str:
        """Return the whole finding, for the terminal and summary.json."""
        parts = [self.failure(), self.effect_sentence(), *self.remarks()]
        if worst := self.worst_alone:
            most = "does most harm" if worst[1].significant else "looks worst, but is not clear"
            name = self.result.study.titles.get(worst[0], worst[0])
            parts.append(f"Alone, {name} {most}: {with_interval(worst[1])}.")
        return " ".join(filter(None, parts))

    def failure(self) -> str:
        faults = listed(self.fails_on)
        return f"{self.classifier} fails with an error on {faults}." if faults else ""

    def effect_sentence(self, *, of_several: bool = False) -> str:
        """State the largest effect. With ``of_several``, it is the gravest of all classifiers."""
        study, label, other = self.result.study, self.classifier, "other " if self.fails_on else ""
        if not any(study.applies(term, label) for term in study.terms):
            return f"No factor applies to {label}."
        if (harm := self.harm) is None:
            return "" if self.fails_on else f"No main effect on {label} can be estimated."
        if harm.value == 0:
            return f"No {other}factor changes the {study.lead.spoken} of {label}."
        on, measure = f" on {label}", study.lead.spoken
        if of_several:
            on, measure = "", f"the {measure} of {label}"
        if self.negligible:
            start = f"No {other}factor has an effect{on} that matters. The largest is that of"
        elif not self.clear:
            start = f"The largest estimated effect{on} is not clear. It is that of"
        elif of_several:
            start = "The largest clear harm comes from"
        else:
            start = f"{'Otherwise ' if self.fails_on else ''}{label} is hurt most by"
        changes = "changes on average" if len(study.plan.whole().factors) > 1 else "changes"
        name, levels = self.cause
        top, when = self.mains[0], f"with {levels}"
        if top.term[0] in study.conditions and not self._lowered(top):
            name, when = study.say(top.term), f"when {study.conditions[top.term[0]]}"
        return f"{start} {name}: {when}, {measure} {changes} by {with_interval(harm)}."

    def rivals(self) -> str:
        """Name the factors whose effects may be as large as the largest, if that one is clear."""
        if not (self.model and self.clear):
            return ""
        top, *others = self.mains
        close = (e for e in others if not (e.unconfirmed or clearly_larger(self.model, top, e)))
        names = listed((self.result.study.say(effect.term) for effect in close), 3)
        return f"The effect of {names} may be as large." if names else ""

    def remarks(self, *, brief: bool = False) -> Iterator[str]:
        """Yield the sentences that qualify the finding, the most important first.

        With ``brief``, they are for a table's cell.
        """
        study, label, model = self.result.study, self.classifier, self.model
        if not (model and self.mains):
            return
        top, spell = self.mains[0], study.say
        factors = [(i,) for i in range(len(study.plan.factors)) if study.applies((i,), label)]
        if unknown := [spell(term) for term in factors if term not in model.effects]:
            yield f"The effect of {listed(unknown, 3)} could not be estimated, and may be worse."
        verdict = judged_in_detail(study, label, top, study.lead.name)
        if verdict in (NEGLIGIBLE, HURTS_SIZE_UNCERTAIN, HELPS_SIZE_UNCERTAIN):
            how = "is" if verdict == NEGLIGIBLE else "is clear, but may be"
            yield f"The harm {how} smaller than the {study.matters_if:g} that matters."
        if not self.clear and (clear := [spell(e.term) for e in self.mains if e.significant]):
            yield f"The smaller effect of {listed(clear, 3)} is clear."
        if self.clear and (mixed := [c.rival for c in confusions(model) if c.term == top.term]):
            names = (spell(term) if brief else term_name(study, term) for term in mixed)
            yield f"{'It' if brief else 'The effect'} may include {listed(names, 2)}."
        yield from filter(None, [self.rivals()])
        yield from _interactions(study, model, top)
        runs, replicates = model.observed.shape
        if runs < len(study.core.runs) or replicates < study.replicates:
            shared = listed(shared_settings(study.named, model.runs.tolist()), 3)
            used = f"{count(runs, 'run')} in {count(replicates, study.replicate_noun)}"
            yield f"Only {used} could be used" + (f", all with {shared}." if shared else ".")

    def as_dict(self) -> dict[str, Any]:
        study, worst = self.result.study, self.worst_alone
        name = worse = better = None
        if self.mains:
            factor = study.plan.factors[self.mains[0].term[0]]
            name, ends = factor.name, (factor.levels[0], factor.levels[-1])
            worse, better = ends if self._lowered(self.mains[0]) else ends[::-1]
        return {
            "classifier": self.classifier,
            "response": study.lead.name,
            "factor": name,
            "worse": worse,
            "better": better,
            **_numbers(self.harm, significant=self.clear),
            "worst_alone": worst
            and {"factor": worst[0], **_numbers(worst[1], significant=worst[1].significant)},
            "fails_on": self.fails_on,
            "text": self.sentence(),
        }


def _numbers(change: Estimate | None, *, significant: bool) -> dict[str, Any]:
    value, low, high = (change.value, change.low, change.high) if change else (None,) * 3
    return {"change": value, "ci_low": low, "ci_high": high, "significant": significant}


def _interactions(study: Study, model: ResponseModel, top: Effect) -> Iterator[str]:
    """Describe the significant interactions and squares that are large beside the top effect."""
    partners = []
    for effect in model.significant:
        if len(effect.term) == 1 or abs(effect.value) < abs(top.value) / 3:
            continue
        aliases = [term for term, weight in effect.aliases.items() if abs(weight) == 1]
        term = likeliest(model, [effect.term, *aliases])
        if term == top.term * 2:
            yield "The effect is not the same all along the range."
        elif top.term[0] in term:
            partners += [study.named.names[i] for i in term if i != top.term[0]]
        elif abs(effect.value) > abs(top.value):
            yield f"{sentence_case(term_name(study, term))} is larger still."
    if partners:
        yield f"The size of the effect depends on {listed(partners, 3)}."


def condition(study: Study, contest: Contest) -> str:
    if contest.factor is None:
        return "every factor low"
    factor = study.named.factors[contest.factor]
    others = " alone" if contest.alone else ", averaged over the others"
    several = len(study.plan.factors) > 1
    return f"{factor.name} = {level(factor.levels[-1])}{others if several else ''}"


def best_line(study: Study, contests: list[Contest]) -> str:
    """Name the best classifier under each factor alone or, failing that, on average."""
    averaged = [contest for contest in contests if not contest.alone]
    singles = [contest for contest in contests if contest.alone and contest.factor is not None]
    on_average = any(c.winner for c in averaged) and not any(c.winner for c in singles)
    rivalled = [c for c in (averaged if on_average or not singles else singles) if c.runner_up]
    unrivalled = _by_leader(study, [c for c in singles or averaged if not c.runner_up])
    sentences = [f"Only {label} has results under {names}." for label, names in unrivalled.items()]
    if rivalled:
        among = " of those that could be fitted" if any(c.failed for c in rivalled) else ""
        won = _by_leader(study, [contest for contest in rivalled if contest.winner])
        text = ", and ".join(
            f"{label} is {'best' if n else f'clearly the best classifier{among}'} under {names}"
            for n, (label, names) in enumerate(won.items())
        )
        text = text or f"No classifier{among} is clearly the best under any factor"
        if len(study.plan.whole().factors) > 1:
            low = "when no other fault is present" if study.low_is_clean else "with the others low"
            text += f", {low}" if rivalled[0].alone else ", averaged over the others"
        sentences.insert(0, f"{text}.")
    return " ".join(sentences)


def _by_leader(study: Study, contests: list[Contest]) -> dict[str, str]:
    """List the factors under which each classifier leads.

    A factor's last level is named too, unless that is simply where the fault is present.
    """
    led = defaultdict(list)
    for i, contest in ((c.factor, c) for c in contests if c.factor is not None):
        factor = study.plan.factors[i]
        reverse = factor.name in study.fault_first or i in study.owners
        at = f" = {level(factor.levels[-1])}" if reverse else ""
        led[contest.leader].append(study.say((i,)) + at)
    everywhere = len(led) == 1 and len(contests) == len(study.plan.factors) > 1
    if everywhere and study.low_is_clean:
        return dict.fromkeys(led, "every factor")
    return {label: listed(names) for label, names in led.items()}
