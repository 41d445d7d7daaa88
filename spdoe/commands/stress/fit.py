"""One pass of the model over the test rows under some faults, and what is recorded of it.

If the model classifies each row by itself, a pass with the fault in every row gives the measures at
every share of the rows: each row counts once as clean and once as faulty, with the two shares as
weights. Such a pass can also stop after some of the rows. Its record then holds the clean value on
all rows plus the change on the rows that it used, so that all records compare with one clean run.

Any other model gets the whole table, with the fault in each of several shares of the rows.
"""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal, cast

import numpy as np
import pandas as pd

from spdoe.analysis.shares import GRID, ROUGH_KNOTS, LossCurve, Shares, knot_weights, knots_of
from spdoe.commands.stress.rows import Half, Looks
from spdoe.evaluation.evaluate import Trial, predictions_for
from spdoe.evaluation.faults import with_faults
from spdoe.evaluation.learner import Classifier
from spdoe.evaluation.measures.measure import Measure, Predictions
from spdoe.evaluation.models.fitted import FittedModel
from spdoe.evaluation.scoring import recorded
from spdoe.evaluation.split import Split
from spdoe.execution.jobs import Job, Output, cache_key_of
from spdoe.simulate.streams import Streams

#: Raise this when the faults or the records change, so that stored runs are recomputed.
_VERSION = 2
#: Further keys of a record: a checksum of the predictions, which shows whether two runs predicted
#: the same; the number of rows used; each measure's knots; and what the model's answers depend on.
TRACE, ROWS, SHARES, NATURE = "\ttrace", "\trows", "\tshares", "\tnature"
#: Whether a model's answer for a row depends on that row alone, on the others too, or on chance.
Nature = Literal["row", "batch", "random"]
#: How often each pass of a random model is made.
REPEATS = 5
#: Probabilities that differ by less are the same. Single precision rounds by the batch's size.
_TOLERANCE = 1e-5
#: The number of rows that are classified apart from the others, to see whether that matters.
_CHECKED_ROWS = 100
#: A pass stops early if the chance is below this that all rows would give another verdict.
_DOUBT = 0.01
#: The rule of three: if none of n rows shows an event, its rate may still be about 3 / n.
_UNSEEN_EVENTS = 3
#: A measure that takes no weights is averaged over masks that hold about so many rows together.
_MASKED_ROWS, _MOST_MASKS = 20_000, 5
#: By name, a measure's value followed by the influence of each part of the rows.
Draws = dict[str, np.ndarray]


@dataclass(frozen=True)
class Pass:
    trial: Trial
    looks: Looks
    nature: Nature = "row"
    #: Whether the model is made of nothing but well-known library estimators.
    is_plain: bool = False
    #: The only predictors that the faults change, if they change each row by itself. Without them
    #: the pass takes the whole table.
    columns: tuple[int, ...] | None = None
    #: Whether to measure at every share of the rows.
    curve: bool = False
    #: By measure, the loss that matters. The pass stops once it is clear whether any is reached.
    limits: Mapping[str, float] = field(default_factory=dict)
    #: The pass stops at this number of rows, and takes them from this half.
    most: int | None = None
    half: Half | None = None

    @property
    def is_sampled(self) -> bool:
        """Whether the pass can do with some of the rows."""
        trial = self.trial
        whole = trial.remedy or trial.scoring.segments or self.columns is None
        return self.nature == "row" and not whole and all(m.weighs for m in trial.scoring.measures)

    def job(self) -> Job:
        trial, several = self.trial, self.is_sampled and len(self.looks.sizes) > 1
        identity = {
            "settings": trial.values,
            "measures": [measure.name for measure in trial.scoring.measures],
            "remedy": trial.remedy and trial.remedy.identity,
            "pass": [self.nature, self.curve, self.half],
            "stops": several and [self.limits, self.most],
        }
        return _job(trial, identity, partial(_measure, self))


def nature_job(trial: Trial) -> Job:
    """Return the job that finds what the model's answers depend on."""
    return _job(trial, "nature", partial(_find_nature, trial))


def _job(trial: Trial, identity: object, work: Any) -> Job:
    shared = [_VERSION, trial.seed, trial.source.identity(), trial.rule.identity]
    return trial.job_doing(cache_key_of(["stress", *shared, identity]), work)


def at_share(measure: str, share: float) -> str:
    """Return the name under which a pass records a measure at one of its knots."""
    return measure if share == 1 else f"{measure}\tat {share}"


@dataclass
class _Clean:
    """One model's clean rows and predictions, which all its passes in a process share."""

    split: Split
    predictions: Predictions
    #: The splits of blocks of rows, and the measures of sets of rows.
    blocks: dict[Any, Split] = field(default_factory=dict)
    draws: dict[Any, Draws] = field(default_factory=dict)


#: A per-process cache for the latest study, by model.
_cleans: dict[str, dict[str | None, _Clean]] = {}


def _clean_of(trial: Trial) -> _Clean:
    if trial.source.token not in _cleans:
        _cleans.clear()
    known = _cleans.setdefault(trial.source.token, {})
    if trial.training_key not in known:
        plain = replace(trial, values={}, faults=(), remedy=None)
        table = cast(Classifier, trial.rule).inputs.table
        split = trial.source.split({}, (), Streams(trial.seed, 1), table)
        # A warning would be recorded only with whichever pass came first.
        with warnings.catch_warnings(action="ignore"):
            known[trial.training_key] = _Clean(split, _classified(plain, split))
    return known[trial.training_key]


def _classified(trial: Trial, split: Split, repeat: int = 1) -> Predictions:
    """Classify a split's test rows. Each ``repeat`` seeds a fitted model differently."""
    streams = Streams(trial.seed, repeat if isinstance(trial.rule, FittedModel) else 1)
    return predictions_for(trial, split, streams)


def _alike(first: Predictions, second: Predictions) -> bool:
    return np.allclose(first.probabilities, second.probabilities, 0, _TOLERANCE)


def _find_nature(trial: Trial, replicate: int) -> Output:
    """Classify some rows again, with other random numbers and without the other rows."""
    clean = _clean_of(trial)
    # The rows that score highest are unlike the table, and this order is unlike theirs.
    rows = np.argsort(clean.predictions.probabilities[:, -1], kind="stable")[::-1]
    rows = rows[: min(_CHECKED_ROWS, -(-len(rows) // 2))]
    for part in (rows, np.arange(len(clean.split.y_test))[::-2][: 10 * _CHECKED_ROWS]):
        try:
            alone = _classified(trial, clean.split.take("test", part), repeat=2)
        except Exception:
            break
        if not _alike(alone, clean.predictions.take(part)):
            break
    else:
        return {NATURE: "row"}, None
    again = _classified(trial, clean.split, repeat=2)
    return {NATURE: "batch" if _alike(again, clean.predictions) else "random"}, None


def _measure(task: Pass, replicate: int) -> Output:
    clean = _clean_of(task.trial)
    found = _row_by_row(task, clean) if task.nature == "row" and task.trial.faults else None
    draws, facts = found or _as_a_whole(task, clean)
    return recorded(draws) | facts, None


def _draws(task: Pass, predictions: Predictions, rows: np.ndarray) -> Draws:
    return task.trial.scoring.draws(predictions, rows, np.asarray(task.trial.source.parts))


def _checksum(predictions: Predictions, before: Predictions, rows: np.ndarray) -> float:
    """Return a number that is 0 if two sets of predictions are the same, and hardly otherwise."""
    moved = predictions.probabilities - before.probabilities
    by_row = moved @ np.sqrt(1 + np.arange(moved.shape[1])) + predictions.assigned - before.assigned
    return float(by_row @ np.cos(rows))


def _trace(predictions: Predictions) -> float:
    return float(np.square(predictions.probabilities).sum() + predictions.assigned.sum())


def _same_rows(faulty: Split, clean: Split) -> bool:
    same_labels = np.array_equal(faulty.y_test, clean.y_test)
    return same_labels and np.array_equal(faulty.test_rows, clean.test_rows)  # type: ignore[arg-type]


def _partly(faulty: Split, clean: Split, hit: np.ndarray) -> Split:
    """Return the rows with the fault only in those that are marked."""
    both = faulty.with_rows("test", (clean, "test"), (faulty, "test"))
    return both.take("test", np.arange(len(hit)) + len(hit) * hit)


def _marked(count: int, share: float, streams: Streams) -> np.ndarray:
    """Mark a share of the rows, and at least one. A larger share marks the same rows and more."""
    return streams("faulty rows").permutation(count) < max(round(share * count), 1)


def _as_a_whole(task: Pass, clean: _Clean) -> tuple[Draws, dict[str, Any]]:
    """Classify the whole table as it would arrive, at each share and in each repeat."""
    trial, repeats, moved = task.trial, list[Draws](), 0.0
    rows = np.asarray(clean.split.test_rows)
    for repeat in range(1, 1 + (REPEATS if task.nature == "random" else 1)):
        streams, draws = Streams(trial.seed, repeat), Draws()
        faulty = with_faults(clean.split, trial.faults, trial.values, streams)
        same = _same_rows(faulty, clean.split)
        for share in (knots := ROUGH_KNOTS if task.curve and same else (1.0,)):
            hit = _marked(len(rows), share, streams)
            split = faulty if share == 1 else _partly(faulty, clean.split, hit)
            known = not (trial.faults or trial.remedy or task.nature == "random")
            # Even a random model's clean decisions flip, against those of another repeat.
            made = clean.predictions if known else _classified(trial, split, repeat + 1)
            at = pd.Index(rows).get_indexer(split.test_rows)
            made = replace(made, before=clean.predictions.assigned[at])
            used = np.flatnonzero(task.looks.in_half(task.half)[at])
            measured = _draws(task, made.take(used), rows[at][used])
            draws |= {at_share(name, share): each for name, each in measured.items()}
            moved += _checksum(made, clean.predictions, rows + share) if same else _trace(made)
        repeats.append(draws)
    shares = {m.name: knots for m in trial.scoring.measures} if len(knots) > 1 else {}
    trace = _trace(clean.predictions) + moved
    return _over_repeats(repeats), {TRACE: trace, ROWS: len(rows), SHARES: shares}


def _over_repeats(repeats: Sequence[Draws]) -> Draws:
    """Average the repeats. Each is a further independent part, since its rows may share a draw."""
    if len(repeats) == 1:
        return repeats[0]
    stacks = {name: np.array([draws[name] for draws in repeats]) for name in repeats[0]}
    divisor = np.sqrt(len(repeats) * (len(repeats) - 1))
    return {
        name: np.r_[stack.mean(axis=0), (stack[:, 0] - stack[:, 0].mean()) / divisor]
        for name, stack in stacks.items()
    }


def _row_by_row(task: Pass, clean: _Clean) -> tuple[Draws, dict[str, Any]] | None:
    """Measure from one prediction for each row, or return None if that would not be right."""
    if not (task.is_sampled or task.curve):
        return None
    looks, every = task.looks, np.arange(len(clean.split.y_test))
    blocks = looks.blocks(task.most, task.half) if task.is_sampled else [every]
    blocks = blocks if task.limits else [np.sort(np.concatenate(blocks))]
    made: list[Predictions] = []
    for number, block in enumerate(blocks):
        if (predictions := _of_block(task, clean, block, number)) is None:
            return None
        made.append(predictions)
        is_last = number == len(blocks) - 1
        if is_last or task.limits:
            used = np.concatenate(blocks[: number + 1])
            changes = dict(_changes(task, clean, Predictions.joined(made), used))
            if is_last or _is_settled(task, changes, used):
                break
    whole, draws = _clean_draws(task, clean, every), Draws()
    for name, (knots, change) in changes.items():
        draws |= {at_share(name, s): whole[name] + c for s, c in zip(knots, change, strict=True)}
    moved = _checksum(Predictions.joined(made), clean.predictions.take(used), used)
    shares = {name: knots for name, (knots, _) in changes.items() if task.curve}
    return draws, {TRACE: _trace(clean.predictions) + moved, ROWS: len(used), SHARES: shares}


def _of_block(task: Pass, clean: _Clean, block: np.ndarray, number: int) -> Predictions | None:
    """Return the predictions for some rows under the faults, unless the rows affect each other."""
    trial, streams, rows = task.trial, Streams(task.trial.seed, 1), clean.split
    if len(block) < len(rows.y_test):
        if (key := (task.half, number, len(block))) not in clean.blocks:
            clean.blocks[key] = clean.split.sample(block)
        rows = clean.blocks[key]
    faulty, before = with_faults(rows, trial.faults, trial.values, streams), clean.predictions
    if not _same_rows(faulty, rows):
        return None
    before, changed = before.take(block), _changed_rows(task, faulty, rows)
    if not len(changed):
        return replace(before, before=before.assigned)
    if len(changed) > 0.8 * len(block):
        made = _classified(trial, faulty)
    else:
        positions = np.arange(len(block))
        positions[changed] = len(block) + np.arange(len(changed))
        made = _classified(trial, faulty.take("test", changed))
        made = Predictions.joined([before, made]).take(positions)
    if not number and _may_spread(task, faulty, rows):
        some = np.r_[changed[:_CHECKED_ROWS], np.arange(len(block))[-_CHECKED_ROWS:]]
        if not _stays_in_its_rows(trial, faulty, rows, some, made, before):
            return None
    return replace(made, before=before.assigned)


def _changed_rows(task: Pass, faulty: Split, clean: Split) -> np.ndarray:
    if task.columns is None:
        return np.arange(len(clean.y_test))
    new, old = (split.X_test[:, task.columns] for split in (faulty, clean))
    return np.flatnonzero(((new != old) & ~(np.isnan(new) & np.isnan(old))).any(axis=1))


def _may_spread(task: Pass, faulty: Split, clean: Split) -> bool:
    """Tell whether a fault could change the answers for other rows, though clean rows do not.

    A user's code may fill gaps or guess units from the whole batch. And whatever the model, a
    column has one type for all its rows.
    """
    if task.columns is None or not task.is_plain:
        return True
    changed = faulty.edited["test"].changed if faulty.table else {}
    return any(c.dtype != clean.frame("test")[label].dtype for label, c in changed.items())


def _stays_in_its_rows(
    trial: Trial, faulty: Split, clean: Split, rows: np.ndarray, made: Predictions,
    before: Predictions,
) -> bool:  # fmt: skip
    """Tell whether faulty and clean rows in one batch get the answers that they get apart."""
    hit = np.arange(len(rows)) < len(rows) / 2
    expected = Predictions.joined([made.take(rows[hit]), before.take(rows[~hit])])
    mixed = faulty.with_rows(
        "test", (faulty.take("test", rows[hit]), "test"), (clean.take("test", rows[~hit]), "test")
    )
    return _alike(_classified(trial, mixed), expected)


def _clean_draws(task: Pass, clean: _Clean, used: np.ndarray) -> Draws:
    key = task.half, len(used), tuple(measure.name for measure in task.trial.scoring.measures)
    if key not in clean.draws:
        predictions = replace(clean.predictions.take(used), weights=task.looks.weights(used))
        clean.draws[key] = _draws(task, predictions, np.asarray(clean.split.test_rows)[used])
    return clean.draws[key]


def _changes(
    task: Pass, clean: _Clean, faulty: Predictions, used: np.ndarray
) -> Iterator[tuple[str, tuple[Shares, np.ndarray]]]:
    """Yield each measure's knots, and the draws of its change from clean data at each."""
    start, weights = _clean_draws(task, clean, used), task.looks.weights(used)
    parts, count = task.looks.parts[used], len(next(iter(start.values()))) - 1
    faulty, both = replace(faulty, weights=weights), None
    for measure in task.trial.scoring.measures:
        knots, draws = knots_of(measure.degree) if task.curve else (1.0,), []
        for share in knots[:-1]:
            if both is None:
                before = replace(clean.predictions.take(used), before=faulty.before)
                both = Predictions.joined([replace(before, weights=weights), faulty])
            draws.append(_mixed(measure, both, share, parts, count, task.trial.seed))
        draws.append(measure.with_influence(faulty, parts, count))
        yield measure.name, (knots, np.array(draws) - start[measure.name])


def _mixed(
    measure: Measure, both: Predictions, share: float, parts: np.ndarray, count: int, seed: int
) -> np.ndarray:
    """Return a measure's draws at one share. ``both`` has each row clean, and then faulty."""
    rows = len(parts)
    if measure.weighs:
        weights = np.repeat([1 - share, share], rows) * (
            1 if both.weights is None else both.weights
        )
        return measure.with_influence(replace(both, weights=weights), np.tile(parts, 2), count)
    masks = range(1, 1 + int(np.clip(_MASKED_ROWS // rows, 1, _MOST_MASKS)))
    first, *others = (
        both.take(np.arange(rows) + rows * _marked(rows, share, Streams(seed, i))) for i in masks
    )
    draws = measure.with_influence(first, parts, count)
    return np.r_[np.mean([draws[0], *map(measure.score, others)]), draws[1:]]


def _is_settled(
    task: Pass, changes: Mapping[str, tuple[Shares, np.ndarray]], used: np.ndarray
) -> bool:
    """Tell whether all rows would surely show a loss over some limit, or under every limit."""
    (left_out, fewest), under = task.looks.unseen(used), True
    for measure in (m for m in task.trial.scoring.measures if m.name in task.limits):
        (knots, change), limit = changes[measure.name], task.limits[measure.name]
        curve = LossCurve.of(-measure.sign * knot_weights(knots, GRID) @ change)
        margin = curve.margin(_DOUBT) * np.sqrt(left_out)
        if (curve.loss - margin).max() > limit:
            return True
        # In a measure without bounds, a few unseen rows could outweigh all the others.
        unseen = np.inf if None in measure.bounds else _UNSEEN_EVENTS * left_out / fewest
        under = under and (curve.loss + np.maximum(margin, unseen)).max() < limit
    return under
