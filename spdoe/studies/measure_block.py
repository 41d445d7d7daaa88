"""Read ``measures``, ``threshold``, ``costs``, ``positive`` and ``segments``."""

import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, cast

import numpy as np

from spdoe.errors import FitError, InputError, SpdoeWarning
from spdoe.evaluation.faults import TEST
from spdoe.evaluation.measures import MEASURES, RATIOS, SCALED_SCORES, THESIS, find_measure
from spdoe.evaluation.measures.measure import Measure, MeasureInfo, Predictions, own_measure
from spdoe.evaluation.notice import Notice
from spdoe.evaluation.scoring import LEAST_COST, Decision, Judging, Scoring, Segment
from spdoe.evaluation.settings import Values
from spdoe.evaluation.sources import Source, Tabular
from spdoe.inputs.document import Document, mapping_in
from spdoe.inputs.labels import (
    NAME_THE_TARGET,
    Positive,
    in_order,
    is_imbalanced,
    near_twins,
    positive_class,
)
from spdoe.inputs.predictors import FEWEST_SHOWN
from spdoe.inputs.schema import Block, normalize_key, validate
from spdoe.inputs.table.cells import as_cell, as_text, truncate_list
from spdoe.studies.costs import Rows, finite_number, read_costs
from spdoe.studies.setup import Setup
from spdoe.studies.spec import EvaluationSpec, ScoringKeys
from spdoe.usercode.code import UserFunction

MOST_MEASURES, MOST_SEGMENTS = 50, 50
#: Names that a measure cannot have, because the output tables use them for other columns.
_RESERVED_NAMES = (
    "run", "replicate", "classifier", "status", "message", "train_rows", "left_out", "scaling",
    "rank", "repeat", "evaluation", "error", "phase", "best_so_far", "within_noise",
)  # fmt: skip
_TRIAL_ROWS = 200
_WITH_DIRECTION = re.compile(
    "(?P<function>.+):(?:(?P<word>higher|lower)|closest[_-]to=(?P<target>.*))"
)


class _Target(Block):
    closest_to: float


class _OwnBlock(Block):
    function: Any
    better: Any = None


@dataclass(frozen=True)
class Classes:
    """The classes and segments of the data, against which the scoring keys are checked."""

    names: tuple[str, ...]
    labels: np.ndarray
    #: The true class of each row, or of a representative sample of rows.
    truth: np.ndarray
    #: The cells, as text, of each column that is named as a segment.
    segments: Mapping[str, np.ndarray] = field(default_factory=dict)
    #: Whether every test set has two classes or more, so that it has an AUC.
    mixed: bool = True
    #: If a class is rare, the rarest and its share of the rows.
    rare: tuple[str, float] | None = None
    rows: Rows = field(default_factory=Rows)
    #: Without labels, ``truth`` has the model's own decisions.
    labelled: bool = True
    #: Whether the study has a fault of the test rows alone, under which a decision can flip.
    flips: bool = False


@dataclass(frozen=True)
class Measuring:
    scoring: Scoring
    judging: Judging
    #: The measures that requirements name, keyed by the name as the requirement spells it.
    required: Mapping[str, MeasureInfo]
    notices: tuple[Notice, ...] = ()


def measuring_of(
    setup: Setup[EvaluationSpec],
    source: Source,
    usual: Sequence[str],
    *,
    if_rare: Sequence[str] | None = None,
    folds: Iterable[np.ndarray] = (),
    runs: Sequence[Values] = (),
    flips: bool = True,
) -> Measuring:
    """Call `measuring` for a source of rows.

    ``folds`` has the rows of any test sets besides those of the source's own splits. ``runs`` has
    the settings of the study's runs, since a population's classes may be rare in only some.
    ``flips`` says whether the command can apply faults to the test rows.
    """
    spec, document, folder = setup.spec, setup.document, setup.folder
    required = [block.measure for block in getattr(spec, "require", ())]
    variants: set[Source] = {source.at(run) for run in runs} or {source}
    found = (rare_class(each.classes, each.example_labels) for each in variants)
    rare = min(filter(None, found), key=lambda pair: pair[::-1], default=None)
    classes = Classes(source.classes, source.labels, source.example_labels, rare=rare)
    faults = {f.title: f.stages for run in runs for f in source.known_faults.acting(run)}
    classes = replace(classes, flips=TEST in faults.values() if runs else flips)
    if isinstance(source, Tabular):
        tests = (source.positions(r + 1)[1] for r in range(source.splitting.facts.count))
        mixed = all(np.ptp(source.data.y[rows]) > 0 for rows in (*tests, *folds))
        data = source.data
        rows = Rows(data.by_row.tables, data.target, data.bags)
        classes = replace(classes, mixed=mixed, rows=rows, labelled=data.labelled)
    if isinstance(source, Tabular) and spec.data.segments:
        with document.at("data", "segments"):
            if not source.table:
                raise InputError("does not apply together with `fixed`. Remove one of the two.")
            columns = source.data.tables[0].find_all(spec.data.segments)
            classes = replace(classes, segments={name: source.data.text(name) for name in columns})
    read = measuring(spec, spec.data.positive, classes, document, folder, usual, required, if_rare)
    refitting = [title for title, stages in faults.items() if stages != TEST]
    if not (read.scoring.needs_before and refitting):
        return read
    lead = f"flipped does not count the decisions that {truncate_list(refitting)} changes."
    text = "It compares each fit with itself, without the faults that act on the test rows alone."
    return replace(read, notices=(Notice("flipped", lead, text),))


def measuring(
    keys: ScoringKeys,
    positive: Any,
    classes: Classes,
    document: Document,
    folder: Path,
    usual: Sequence[str],
    required: Sequence[str] = (),
    if_rare: Sequence[str] | None = None,
) -> Measuring:
    """Check the scoring keys, and return the measures, decision rule and segments that they define.

    If ``keys`` names no measures, ``usual`` is used instead or, if a class is rare and ``if_rare``
    is given, two measures that see the class followed by those. Rows without labels get the
    measures that need none.
    The ``required`` measures are added last, unless the study has them already.
    """
    with document.at("data", "positive"):
        chosen = _positive(positive, classes)
    with document.at("costs"):
        costs, columns = None, None
        if keys.costs is not None:
            costs, columns = read_costs(keys.costs, classes.names, chosen, classes.rows)
    with document.at("threshold"):
        threshold = _threshold(keys.threshold, chosen, costs)
    decision = Decision(chosen.position if chosen else None, threshold, costs)
    named: dict[str, MeasureInfo] = {}
    with document.at("measures"):
        entries = listed(keys.measures, "function")
        if keys.measures is not None and not 0 < len(entries) <= MOST_MEASURES:
            raise InputError(f"needs from 1 to {MOST_MEASURES} measures, as in [roc_auc, recall].")
    for label, item in entries:
        with document.at("measures", label or str(item)):
            for measure in _with_distance(_measure(label, item, classes, decision, chosen, folder)):
                if measure.name in named:
                    raise InputError(f"{measure.name} is listed twice. Keep one.")
                named[measure.name] = measure
    if rare := None if named or if_rare is None or not classes.labelled else classes.rare:
        usual = [*_seeing_a_rare_class(classes, decision), *(if_rare or ())]
    rest = [*usual, *(["cost"] if costs and usual else [])]
    rest = [] if named else rest if classes.labelled else _without_labels(chosen)

    def added(name: str, *at: str | int) -> MeasureInfo:
        with document.at(*at):
            measure = named.get(name) or _measure(None, name, classes, decision, chosen, folder)
        return [named.setdefault(m.name, m) for m in _with_distance(measure)][-1]

    for name in rest:
        added(name, "measures")
    spelled = {name: added(name, "require", i, "measure") for i, name in enumerate(required)}
    if named:
        with document.at("measures"):
            check_directed(next(iter(named.values())), "lead", "List another measure first.")
    with document.at("data", "segments"):
        masks = tuple(_segments(classes))
    # A ratio is made from the stored measures of the classifier and the reference.
    computed = tuple(m for m in named.values() if isinstance(m, Measure))
    judging = Judging(
        tuple(measure.info for measure in named.values()),
        decision,
        tuple(segment for segment, _ in masks),
        chosen.reason if chosen else "",
        rare,
        columns.digest if columns else "",
    )
    return Measuring(Scoring(computed, decision, masks, cost_columns=columns), judging, spelled)


def _with_distance(measure: MeasureInfo) -> list[MeasureInfo]:
    """Put a measure's distance from its target, if it has one, before the measure."""
    has_target = isinstance(measure, Measure) and measure.target is not None
    return [cast(Measure, measure).distance(), measure] if has_target else [measure]


def check_directed(measure: MeasureInfo, role: str, advice: str) -> None:
    if not measure.directed:
        raise InputError(
            f"{measure.name} cannot {role}, because neither a higher nor a lower value is better. "
            f"{advice}"
        )


def without_ratios(measuring: Measuring, source: Source) -> Measuring:
    """Replace each ratio to the Bayes rule by its numerator.

    This is for studies in which the denominator is the same for everything that is compared.
    """
    by_name = {measure.name: measure for measure in measuring.scoring.measures}
    for ratio in (m for m in measuring.judging.measures if m.ratio_of and not source.rules):
        raise InputError(
            f"{ratio.name} needs the Bayes rule, which is not known here. Use {ratio.ratio_of}."
        )
    names = dict.fromkeys(m.ratio_of or m.name for m in measuring.judging.measures)
    measures = tuple((MEASURES | by_name)[name] for name in names)
    scoring = replace(measuring.scoring, measures=measures)
    judging = replace(measuring.judging, measures=tuple(m.info for m in scoring.measures))
    return replace(measuring, scoring=scoring, judging=judging)


def rare_class(classes: Sequence[str], truth: np.ndarray) -> tuple[str, float] | None:
    present, sizes = np.unique(truth, return_counts=True)
    if not is_imbalanced(sizes):
        return None
    return classes[present[sizes.argmin()]], float(sizes.min() / sizes.sum())


def _seeing_a_rare_class(classes: Classes, decision: Decision) -> list[str]:
    if not classes.mixed:
        return ["balanced_accuracy"]
    # The AUC ignores a threshold, and its mean over many classes hardly moves if one is lost.
    if decision.threshold is not None or len(classes.names) > 2:
        return ["balanced_accuracy", "roc_auc"]
    return ["roc_auc", "balanced_accuracy"]


def _without_labels(positive: Positive | None) -> list[str]:
    if positive is None:
        return ["flipped"]
    # If nothing says which class is positive, the measure's name says which one it counts.
    label = "" if positive.reason else f"_{positive.classes[positive.position]}"
    return ["flipped", f"positive_rate{label}"]


def _positive(given: Any, classes: Classes) -> Positive | None:
    if len(classes.names) == 2:
        rarer = "the rarer one" if classes.labelled else "which the model assigns less often"
        return positive_class(classes.names, classes.truth, given, rarer)
    if given is not None:
        raise InputError(
            f"applies to two classes, and there are {len(classes.names):,}. Remove it; a measure "
            f"such as recall_{as_text(as_cell(given)):.40} is about one class."
        )
    return None


def _threshold(given: Any, positive: Positive | None, costs: object) -> Any:
    if given is None:
        return None
    if normalize_key(given) == LEAST_COST:
        if costs is None:
            raise InputError("least-cost needs costs. Add them.")
        return LEAST_COST
    if not 0 <= (number := finite_number(given)) <= 1:
        raise InputError(
            f"should be a probability from 0 to 1, with a decimal point, or least-cost, not "
            f"{given!r:.40}."
        )
    if positive is None:
        raise InputError("a number applies to two classes. With more, give costs and least-cost.")
    positive.needed_for("a threshold")
    return number


def listed(given: Any, *own_keys: str) -> list[tuple[str | None, Any]]:
    """Return the label, if any, and the content of each entry in a list of measures or remedies.

    A mapping with one of ``own_keys`` is a single entry. Any other maps labels to entries.
    """
    entries: list[tuple[str | None, Any]] = []
    for item in given if isinstance(given, list | tuple) else [] if given is None else [given]:
        item = mapping_in(item) if isinstance(item, str) and item.startswith("{") else item
        if isinstance(item, str):
            entries += [(None, word.strip()) for word in item.split(",") if word.strip()]
        elif isinstance(item, Mapping) and set(own_keys).isdisjoint(map(normalize_key, item)):
            entries += [(str(label), entry) for label, entry in item.items()]
        else:
            entries.append((None, item))
    return entries


def _measure(
    label: str | None,
    item: Any,
    classes: Classes,
    decision: Decision,
    positive: Positive | None,
    folder: Path,
) -> MeasureInfo:
    if isinstance(item, str) and (short := _WITH_DIRECTION.fullmatch(item)):
        better = short["word"] or {"closest_to": short["target"]}
        item = {"function": short["function"], "better": better}
    if isinstance(item, Mapping) or callable(item) or ".py:" in str(item):
        block = item if isinstance(item, Mapping) else {"function": item}
        if not classes.labelled:
            raise InputError(f"a measure of your own gets the true classes. {NAME_THE_TARGET}")
        return _user_measure(label, block, classes, folder)
    for ratio in RATIOS.values():
        if normalize_key(item) == normalize_key(ratio.name):
            if label not in (None, ratio.name):
                raise InputError(
                    f"{ratio.name} keeps its name. List it as {ratio.name}: {ratio.name}."
                )
            return ratio
    measure = find_measure(item, classes.names, decision.positive)
    if measure.needs_labels and not classes.labelled:
        raise InputError(f"{measure.name} needs the true classes. {NAME_THE_TARGET}")
    if measure.needs_before and not classes.flips:
        raise InputError(
            f"{measure.name} counts the decisions that a fault of the test rows changes, and this "
            "study has no such fault. Remove it, or use it in `stress`, or in `screen` with a "
            "factor such as test_noise."
        )
    if positive and measure.by_class and not measure.symmetric:
        positive.needed_for(measure.name)
    # A mean over the classes would let their deviations cancel.
    if measure.by_class and not measure.directed and positive is None:
        raise InputError(
            f"with over two classes, name the class, as in {measure.name}_{classes.names[0]:.40}."
        )
    if measure.needs_costs and decision.costs is None:
        raise InputError("needs costs, such as {false_negative: 10, false_positive: 1}. Add them.")
    return measure if label in (None, measure.name) else measure.renamed(_checked_name(str(label)))


def _checked_name(name: str) -> str:
    taken = name in (*_RESERVED_NAMES, *THESIS, *SCALED_SCORES, *RATIOS)
    taken = taken or name.startswith("local_CR")
    if taken or not (0 < len(name.strip()) <= 60 and name.isprintable()):
        raise InputError(
            f"a measure's name needs 1 to 60 characters, and '{name:.60}' must not be a column "
            "that the output tables have already. Rename it."
        )
    return name


def _user_measure(
    label: str | None, keys: Mapping[str, Any], classes: Classes, folder: Path
) -> Measure:
    block = validate(Document(keys, name=""), _OwnBlock)
    better: Any = normalize_key(block.better)
    if isinstance(block.better, Mapping):
        better = validate(Document(block.better, name=""), _Target).closest_to
    elif better not in ("higher", "lower"):
        raise InputError(
            "say which way is better, as in {function: 'mine.py:profit', better: higher}, with "
            "higher, lower or {closest_to: 1}. On the command line, write mine.py:profit:higher."
        )
    function = UserFunction.find(block.function, folder, "mine.py:profit")
    measure = own_measure(_checked_name(label or function.name), function, better)
    _try_out(measure, classes)
    return measure


def _try_out(measure: Measure, classes: Classes) -> None:
    """Call the user's measure on made-up predictions, so that a mistake shows before any fit."""
    width, rng = len(classes.names), np.random.default_rng(0)
    truth = np.r_[np.arange(width), rng.choice(classes.truth, _TRIAL_ROWS)]
    probabilities = rng.dirichlet(np.ones(width), len(truth))
    try:
        measure.score(Predictions(probabilities, truth, probabilities.argmax(1), classes.labels))
    except FitError as error:
        raise InputError(
            f"{error} It is called with a Series of true labels and a DataFrame of probabilities, "
            f"whose columns are {classes.labels[:5].tolist()}."
        ) from None


def _segments(classes: Classes) -> Iterator[tuple[Segment, np.ndarray]]:
    count = 0
    for column, cells in classes.segments.items():
        values = in_order(cells)
        if len(values) < 2 or (count := count + len(values)) > MOST_SEGMENTS:
            raise InputError(
                f"'{column}' has {len(values):,} different values. A column needs at least two, "
                f"and the limit for all columns together is {MOST_SEGMENTS}. Name a coarser one."
            )
        values = tuple(value for value in values if (cells == value).sum() >= FEWEST_SHOWN)
        for twins in near_twins(values)[:1]:
            message = (
                f"In '{column}', {truncate_list(map(repr, twins))} count as different segments, "
                "though they differ only in letter case or spelling."
            )
            warnings.warn(message, SpdoeWarning, stacklevel=2)
        for value in values:
            mask = cells == value
            yield Segment(column, value or "(missing)", int(mask.sum())), mask
