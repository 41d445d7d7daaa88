"""Read the ``remedies`` block of a study file, and estimate each remedy's gain under each fault."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field

from spdoe.analysis.inference import LEVEL, Estimate, holm
from spdoe.errors import InputError
from spdoe.evaluation.faults import TEST
from spdoe.evaluation.learner import Classifier
from spdoe.evaluation.measures import MEASURES, judged_as, mean_of, unscaled
from spdoe.evaluation.measures.measure import MeasureInfo, Predictions
from spdoe.evaluation.models.fitted import FittedModel
from spdoe.evaluation.notice import Notice
from spdoe.evaluation.remedies import REMEDIES, Remedy
from spdoe.evaluation.remedies.own import own_remedy
from spdoe.evaluation.scoring import Scoring
from spdoe.evaluation.settings import Values
from spdoe.evaluation.sources import Source, Tabular
from spdoe.inputs.document import Document
from spdoe.inputs.labels import NAME_THE_TARGET
from spdoe.inputs.schema import Block, validate
from spdoe.inputs.table.cells import truncate_list
from spdoe.remedies.training import imbalanced_learn
from spdoe.robustness.runs import Run, Runs, with_ends
from spdoe.robustness.spec import FaultSpec
from spdoe.studies.measure_block import Measuring, listed
from spdoe.studies.setup import Setup
from spdoe.studies.spec import choose_or, names_code
from spdoe.usercode.code import UserFunction

MOST_REMEDIES = 30
#: Two conditions besides the single faults: clean data, and the mean over the study's faulty runs.
CLEAN, OVERALL = "\tclean", "\toverall"
HELPS, HURTS, UNCLEAR, UNCHANGED = "helps", "hurts", "unclear", "no change"
RESCUES = "prevents failure"
#: The name under which a fit records the share of test rows that its remedy rejected.
REJECTED = "\trejected"
_COLUMNS = (
    "classifier", "remedy", "factor", "response", "gain", "ci_low", "ci_high", "p_adjusted",
    "gain_clean", "clean_ci_low", "clean_ci_high", "gain_overall", "overall_ci_low",
    "overall_ci_high", "overall_p_adjusted", "fault_effect", "verdict", "value", "rejected",
)  # fmt: skip


class _RemedyBlock(Block):
    remedy: str | None = None
    function: Any = None
    cost: float | None = Field(None, gt=0)
    share: float | None = Field(None, gt=0, le=0.5)

    @classmethod
    def long_form(cls, short: Any) -> Any:
        built_in = isinstance(short, str) and not names_code(short)
        return {"remedy" if built_in else "function": short}


@dataclass(frozen=True)
class RemedyInfo:
    """What a stored study keeps of a remedy."""

    name: str
    #: A phrase that completes the sentence "This remedy ...".
    description: str
    responses: tuple[MeasureInfo, ...]
    #: The cost of each rejected row, or None if the remedy rejects none.
    rejection_cost: float | None = None


@dataclass(frozen=True)
class Planned:
    """A remedy as a study tries it."""

    remedy: Remedy
    scoring: Scoring
    info: RemedyInfo
    #: The labels of the classifiers to which the remedy can be applied.
    labels: tuple[str, ...]

    def against(self, runs: Iterable[Values], source: Source) -> "Planned":
        """Give the remedy the test-row faults of these runs, if it is one that needs them.

        Each fault is passed with its settings in the first run in which it acts.
        """
        if self.remedy.needs != "test faults":
            return self
        faults: dict[str, Values] = {}
        for run in runs:
            for fault in (f for f in source.known_faults.acting(run) if f.stages == TEST):
                faults.setdefault(fault.name, {s.name: run[s.name] for s in fault.settings})
        chosen = [faults[name] for name in sorted(faults)]
        return replace(self, remedy=self.remedy.with_options(faults=chosen))


def read_remedies(
    setup: Setup[FaultSpec], source: Source, models: Mapping[str, Classifier], measuring: Measuring
) -> list[Planned]:
    document, planned = setup.document, dict[str, Planned]()
    with document.at("remedies"):
        if len(entries := listed(setup.spec.remedies, "function", "remedy")) > MOST_REMEDIES:
            raise InputError(f"{len(entries)} remedies pass the limit of {MOST_REMEDIES}.")
    for label, item in entries:
        with document.at("remedies", *[label or item] if isinstance(label or item, str) else ()):
            remedy = _remedy(label, {} if item is None else item, measuring.scoring, setup.folder)
            if (name := label or remedy.name) in planned:
                raise InputError(f"{name} is listed twice. Keep one, or give each its own label.")
            if not (0 < len(name.strip()) <= 60 and name.isprintable()):
                raise InputError("a remedy's label needs 1 to 60 characters. Rename it.")
            responses, scoring = _judged_by(remedy, measuring)
            info = RemedyInfo(name, _describe_remedy(remedy), responses, remedy.options.get("cost"))
            labels = _applicable_labels(remedy, models, source)
            planned[name] = Planned(remedy, scoring, info, labels)
    return list(planned.values())


def _remedy(label: str | None, item: Any, scoring: Scoring, folder: Path) -> Remedy:
    block = validate(Document(item, name=""), _RemedyBlock)
    if block.function is not None and block.remedy is not None:
        raise InputError("needs either remedy or function. Give one of the two.")
    if block.function is not None:
        remedy = own_remedy(UserFunction.find(block.function, folder, "mine.py:name"))
    else:
        own = "name your own: {function: file.py:name}"
        remedy = REMEDIES[choose_or("remedy", block.remedy or label, REMEDIES, own)]
    options = block.model_dump(include={"cost", "share"}, exclude_none=True)
    for key in sorted(options.keys() - remedy.options.keys()):
        raise InputError(f"{key} does not apply to {remedy.name}. Remove it.")
    if remedy.rejects and scoring.decision.costs is not None:
        # By default a rejection costs halfway between the most expensive right assignment and the
        # cheapest wrong one. A column of costs counts with its mean.
        costs = scoring.mean_costs
        right = np.diag(costs)
        wrong = np.min(costs[costs > right[:, None]])
        remedy = remedy.with_options(cost=float(right.max() + wrong) / 2)
    elif options.get("cost", 0) >= 1:
        raise InputError("cost must be below 1, which is the cost of an error. Lower it.")
    return remedy.with_options(**options)


def _describe_remedy(remedy: Remedy) -> str:
    if not remedy.rejects:
        return remedy.description
    cost, share = remedy.options["cost"], remedy.options["share"]
    return f"{remedy.description}, and about {share:.1%} of normal ones, at a cost of {cost:g} each"


def _judged_by(remedy: Remedy, measuring: Measuring) -> tuple[tuple[MeasureInfo, ...], Scoring]:
    """Return the responses by which a remedy is judged, and the scoring that computes them.

    A remedy that rejects rows is judged only by the cost, or by CR if the study has no costs, since
    no other measure has a value for a rejected row. A scaled measure gives no verdict, so an
    ordinary score is added for it.
    """
    measures, scoring = measuring.judging.measures, measuring.scoring
    responses = tuple(dict.fromkeys([*measures, *(unscaled(m, measures) for m in measures)]))
    if remedy.rejects:
        usual = MEASURES["CR" if scoring.decision.costs is None else "cost"]
        alike = (m for m in responses if (m.ratio_of or m.alias_of or m.name) == usual.name)
        responses = tuple(alike) or (usual.info,)
    known = MEASURES | {measure.name: measure for measure in scoring.measures}
    names = dict.fromkeys(response.ratio_of or response.name for response in responses)
    computed = (*(known[name] for name in names), *([_REJECTED] if remedy.rejects else []))
    return responses, scoring.only(*computed)


def _is_rejected(predictions: Predictions) -> np.ndarray:
    costs = predictions.rejection_costs
    return np.zeros(len(predictions.truth)) if costs is None else np.isfinite(costs).astype(float)


_REJECTED = mean_of(
    _is_rejected, name=REJECTED, description="the share of the rows that are rejected"
)


def _applicable_labels(
    remedy: Remedy, models: Mapping[str, Classifier], source: Source
) -> tuple[str, ...]:
    table = source if isinstance(source, Tabular) else None
    if is_sampler := remedy.needs == "imbalanced-learn":
        imbalanced_learn()
    if (is_sampler or remedy.name == "active-learning") and table and table.data.bags is not None:
        raise InputError("this remedy picks single rows, and so does not apply to bags. Remove it.")
    if table and not table.data.labelled and (remedy.rejects or remedy.needs == "labelled rows"):
        raise InputError(f"{remedy.name} needs the true classes. {NAME_THE_TARGET}")
    if remedy.needs == "labelled rows" and table and not source.class_sizes({}).any():
        raise InputError(
            f"{remedy.name} learns from labelled rows, and may not see the test labels. Name such "
            "rows under data.file and the test rows under data.test_file, or remove it."
        )
    able = [c for c, m in models.items() if not (remedy.refits and isinstance(m, FittedModel))]
    if not able:
        others = ", ".join(r.name for r in REMEDIES.values() if not (r.refits or r.needs))
        raise InputError(
            f"{remedy.name} trains the model again, and {next(iter(models))} is already fitted. "
            f"Name the model's class or factory, or choose from: {others}."
        )
    return tuple(able)


def remedy_notices(planned: list[Planned], models: Mapping[str, Classifier]) -> Iterator[Notice]:
    given = [label for label, model in models.items() if isinstance(model, FittedModel)]
    for name in (p.info.name for p in planned if given and p.remedy.needs == "labelled rows"):
        yield Notice(
            "remedy-rows",
            f"{name} takes the rows of data.file to be new to {truncate_list(given)}.",
            "If the model learnt from them, it seems surer there than it is, and the remedy does "
            "harm. Give rows that it has not seen.",
        )
    if given and (lacking := [p.info.name for p in planned if p.remedy.refits]):
        yield Notice(
            "remedy-skipped",
            f"{truncate_list(lacking)} {'were' if lacking[1:] else 'was'} not tried on "
            f"{truncate_list(given)}.",
            "That would train the model again, and the model is already fitted.",
        )


@dataclass(frozen=True)
class Gain:
    """A measure's value with a remedy, minus its value without the remedy."""

    classifier: str
    remedy: str
    #: A factor's name, `CLEAN` or `OVERALL`.
    condition: str
    measure: MeasureInfo
    #: None if the fits needed for the estimate have failed or are missing.
    change: Estimate | None
    #: The fault's effect on the measure without any remedy. None for `CLEAN` and `OVERALL`.
    harm: Estimate | None = None
    #: The measure with the remedy, and the share of the rows that the remedy rejects.
    value: float = np.nan
    rejected: float = np.nan
    #: Whether the classifier raises an error under this condition, but not with the remedy.
    rescues: bool = False
    #: The measure without the remedy. Like ``value``, it is NaN if any fit has none.
    before: float = np.nan
    p_adjusted: float = np.nan

    @property
    def benefit(self) -> float:
        """The change, signed so that a positive value is an improvement."""
        return self.measure.sign * self.change.value if self.change else np.nan

    @property
    def verdict(self) -> str:
        if self.change is None:
            return RESCUES if self.rescues else ""
        if self.change.value == 0 and not self.change.se > 0:
            return UNCHANGED
        # Scaling uses the test labels to repair whatever a remedy does to the probabilities.
        if self.measure.reads == "scaled" or not self.measure.directed:
            return ""
        return UNCLEAR if not self.p_adjusted < LEVEL else HELPS if self.benefit > 0 else HURTS


@dataclass(frozen=True)
class Remedied:
    """A study's remedies and their results."""

    remedies: tuple[RemedyInfo, ...] = ()
    gains: tuple[Gain, ...] = ()
    #: By classifier, the remedies whose overall gain is not clearly below the best one's.
    rivals: dict[str, list[str]] = field(default_factory=dict)
    #: By classifier and remedy, the number of fits that failed with the remedy but not without it,
    #: and the commonest of their messages.
    failures: dict[tuple[str, str], tuple[int, str]] = field(default_factory=dict)
    #: The numbers of fits that are done and that are planned.
    progress: tuple[int, int] = (0, 0)

    def judge(self, lead: MeasureInfo) -> MeasureInfo:
        """Return the measure that ranks the remedies of a study with this leading measure."""
        return unscaled(lead, (m for remedy in self.remedies for m in remedy.responses))

    def where(self, **wanted: Any) -> list[Gain]:
        return [g for g in self.gains if all(getattr(g, k) == v for k, v in wanted.items())]

    def repairs(self, classifier: str, measure: MeasureInfo) -> list[Gain]:
        """Return the gains of the remedies that can be ranked: those that reject no rows."""
        competing = {remedy.name for remedy in self.remedies if remedy.rejection_cost is None}
        gains = self.where(classifier=classifier, measure=measure)
        return [gain for gain in gains if gain.remedy in competing]

    def best(self, classifier: str, measure: MeasureInfo, but: Collection[str] = ()) -> Gain | None:
        """Return the overall gain of the best remedy, if that is clearly better than none."""
        overall = (g for g in self.repairs(classifier, measure) if g.condition == OVERALL)
        helpful = (gain for gain in overall if gain.verdict == HELPS and gain.remedy not in but)
        return max(helpful, key=lambda gain: gain.benefit, default=None)

    def table(self) -> pd.DataFrame:
        by_key = {(g.classifier, g.remedy, g.measure, g.condition): g for g in self.gains}
        rows, responses = [], {remedy.name: remedy.responses for remedy in self.remedies}
        for gain in (g for g in self.gains if g.condition not in (CLEAN, OVERALL)):
            about = gain.classifier, gain.remedy, gain.measure
            clean, overall = by_key[*about, CLEAN], by_key[*about, OVERALL]
            judge = judged_as(gain.measure, responses[gain.remedy])
            verdict = by_key[gain.classifier, gain.remedy, judge, gain.condition].verdict
            rows.append((
                gain.classifier, gain.remedy, gain.condition, gain.measure.name,
                *with_ends(gain.change), gain.p_adjusted, *with_ends(clean.change),
                *with_ends(overall.change), overall.p_adjusted, with_ends(gain.harm)[0],
                verdict, gain.value, gain.rejected,
            ))  # fmt: skip
        return pd.DataFrame(rows, columns=_COLUMNS)


@dataclass(frozen=True)
class Tried:
    """One classifier's runs with one remedy."""

    runs: Runs
    remedy: RemedyInfo
    #: By a number of the command's choice, a run without the remedy and the same run with it.
    pairs: Mapping[int, tuple[Run, Run]]
    #: By condition, the numbers of its pairs, and the position of its fault if it has just one.
    conditions: Mapping[str, tuple[Sequence[int], int | None]]

    def under(self, condition: str) -> list[tuple[Run, Run]]:
        return [self.pairs[number] for number in self.conditions[condition][0]]

    def gains(self) -> Iterator[Gain]:
        runs, ((clean, _),) = self.runs, self.under(CLEAN)
        for measure, name in product(self.remedy.responses, self.conditions):
            pairs, factor = self.under(name), self.conditions[name][1]
            change = runs.gain(pairs, measure.name, factor)
            harm = None if factor is None else runs.change(pairs[0][0], measure.name, clean, factor)
            value, rejected, before = (
                float(np.mean([runs.value(pair[side], wanted) for pair in pairs] or np.nan))
                for side, wanted in ((1, measure.name), (1, REJECTED), (0, measure.name))
            )
            rescues = not np.isnan(value) and any(runs.failure(run) for run, _ in pairs)
            about = runs.label, self.remedy.name, name, measure
            yield Gain(*about, change, harm, value, rejected, rescues, before)

    def new_errors(self) -> list[str]:
        """Return the error of each fit that fails with the remedy, but not without it."""
        return [
            error
            for plain, run in self.pairs.values()
            for replicate, error in self.runs.errors(run).items()
            if error and self.runs.errors(plain).get(replicate) == ""
        ]

    def beats(self, other: "Tried", measure: MeasureInfo) -> bool:
        """Tell whether this remedy is clearly better overall than another."""
        both = zip(other.under(OVERALL), self.under(OVERALL), strict=True)
        lead = self.runs.gain([(theirs, ours) for (_, theirs), (_, ours) in both], measure.name)
        return lead is not None and lead.times(measure.sign).low > 0


def remedied(
    remedies: tuple[RemedyInfo, ...], tried: Iterable[Tried], lead: MeasureInfo
) -> Remedied:
    """Estimate the remedies' gains, and find the rivals of each classifier's best remedy."""
    by_name = {(one.runs.label, one.remedy.name): one for one in tried}
    found = Remedied(remedies, _adjusted([g for one in by_name.values() for g in one.gains()]))
    judge = found.judge(lead)
    for (label, name), one in by_name.items():
        if errors := one.new_errors():
            found.failures[label, name] = len(errors), pd.Series(errors).mode()[0]
        if (best := found.best(label, judge)) and best.remedy == name:
            gains = (g for g in found.repairs(label, judge) if g.condition == OVERALL)
            others = (gain.remedy for gain in gains if gain is not best and gain.benefit > 0)
            found.rivals[label] = [r for r in others if not one.beats(by_name[label, r], judge)]
    return found


def _adjusted(gains: list[Gain]) -> tuple[Gain, ...]:
    """Apply Holm's adjustment per measure, across classifiers, remedies and conditions.

    A gain that is exactly 0 in every fit is not a test, and does not count towards the adjustment.
    """
    p = np.array([g.change.p if g.change and g.verdict != UNCHANGED else np.nan for g in gains])
    for name in {gain.measure.name for gain in gains}:
        family = np.array([gain.measure.name == name for gain in gains])
        p[family] = holm(p[family])
    return tuple(
        replace(gain, p_adjusted=1.0 if gain.verdict == UNCHANGED else float(p_value))
        for gain, p_value in zip(gains, p, strict=True)
    )
