"""Keep a table's dependent rows on one side of each split, unless the study says how to split."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from spdoe.errors import InputError
from spdoe.evaluation.splitting import TEST_SHARE, latest, times_of
from spdoe.inputs.dataset import Dataset
from spdoe.inputs.independence import Subjects, copies, joined, repeated_subjects, time_of_a_series
from spdoe.studies.spec import DataBlock, SplitBlock

_FEW_GROUPS, _FEWEST_OF_A_CLASS = 10, 5
_NO_GROUPS = "`group: none` (--group none) takes the rows as independent."


def with_dependence(
    data: Dataset, block: DataBlock, reread: Callable[[Mapping[str, str]], Dataset], tested: bool
) -> tuple[Dataset, SplitBlock | None]:
    """Return the data with their groups, and the split by time if they need one.

    ``reread`` reads the table again with further roles for some columns. If the models are only
    ``tested``, they keep their columns.
    """
    given, notes, split = block.model_fields_set, list[str](), None
    if block.bag or block.simulate or block.split is not None:
        return _noted(data, notes), None
    if data.test_rows:
        return data if tested or "group" in given else _without_test_copies(data), None
    verb = "count as one in the intervals" if tested else "stay on one side of each split"
    if "group" not in given and (subjects := repeated_subjects(data)):
        _require_clear(subjects, is_trained_on=not tested and subjects.column in data.names)
        count, unused = subjects.groups.max() + 1, ""
        if not tested and data.names != (subjects.column,):
            unused = ", and it is no predictor" if subjects.column in data.names else ""
            data = reread({subjects.column: f"group, {count:,} groups"})
        data = replace(data, groups=subjects.groups)
        notes.append(
            f"'{subjects.column}' names {count:,} subjects with like rows, so the rows of "
            f"each {verb}{unused}. {_NO_GROUPS}"
        )
    if data.groups is None and "split" not in given and (time := time_of_a_series(data)):
        split = SplitBlock(time=time)
        if not tested:
            _require_classes(data, time, block)
            data = reread({time: "time of the split"})
        how = "the intervals allow for that" if tested else "the latest rows are tested"
        notes.append(
            f"Rows that are close in '{time}' are alike, so {how}. `split: random` (--split "
            "random) takes the rows as independent."
        )
    elif (block.group or "group" not in given) and (numbers := copies(data)) is not None:
        groups = numbers if data.groups is None else joined(data.groups, numbers)
        if data.groups is None or groups.max() < data.groups.max():
            count = len(numbers) - numbers.max() - 1
            notes.append(f"{count:,} of the rows are copies, which {verb} with their originals.")
            notes += [_NO_GROUPS] if data.groups is None else []
            data = replace(data, groups=groups)
    if data.groups is not None and not tested and "split" not in given:
        _require_spread(data, data.groups)
    return _noted(data, notes), split


def _require_clear(subjects: Subjects, is_trained_on: bool) -> None:
    name = subjects.column
    if is_trained_on and not subjects.is_evident:
        raise InputError(
            f"rows with the same '{name}' are alike and tend to have the same class. If it names "
            "subjects and the classifier will meet new ones, name it under `group` (--group). If "
            "it is a predictor whose values will recur, set `group: none` (--group none)."
        )
    if subjects.blanks:
        raise InputError(
            f"'{name}' names subjects with like rows, but is empty in "
            f"{subjects.blanks:,} of the rows, so it is not clear which rows belong together. Fill "
            f"it in. {_NO_GROUPS}"
        )


def _require_spread(data: Dataset, groups: np.ndarray) -> None:
    """Refuse a class whose many rows lie in too few of the groups to train and test on."""
    for position, label in enumerate(data.classes):
        own = groups[data.y == position]
        holding = len(np.unique(own))
        if 0 < holding < min(_FEWEST_OF_A_CLASS, len(own) / 3, (groups.max() + 1) / 2):
            raise InputError(
                f"the {len(own):,} rows of the class '{label}' lie in only {holding} of the "
                f"{groups.max() + 1:,} groups, and splits of so few give no reliable interval. Add "
                "groups of that class, or merge it with another. `split: random` (--split random) "
                "splits the groups all the same."
            )


def _noted(data: Dataset, notes: list[str]) -> Dataset:
    warnings = []
    if data.groups is not None and (count := data.groups.max() + 1) < _FEW_GROUPS:
        warnings.append(
            f"There are only {count} groups, so the splits repeat each other and say little of how "
            "new groups would differ."
        )
    facts = data.facts
    return replace(
        data,
        facts=replace(facts, notes=(*notes, *facts.notes), warnings=(*facts.warnings, *warnings)),
    )


def _require_classes(data: Dataset, time: str, block: DataBlock) -> None:
    share = block.test_size if block.test_size and block.test_size < 1 else TEST_SHARE
    if any(len(np.unique(data.y[side])) < 2 for side in latest(times_of(data, time), share)):
        raise InputError(
            f"rows that are close in '{time}' are alike, but the earlier or the later rows have "
            "only one class, so they cannot be split by time. Name the column under `group` to "
            "keep each time on one side, or set `split: random` (--split random)."
        )


def _without_test_copies(data: Dataset) -> Dataset:
    """Leave out the training rows that are copies of test rows."""
    if (numbers := copies(data)) is None:
        return data
    trained = len(data.y) - data.test_rows
    if not (copied := np.isin(numbers[:trained], numbers[trained:])).any():
        return data
    if len(np.unique(data.y[:trained][~copied])) < 2:
        raise InputError(
            "the test file has the same rows as the table, so nothing is left to train on. Name "
            "other rows, or set `group: none` (--group none)."
        )
    note = f"{copied.sum():,} rows are in the test file too, and are not trained on. {_NO_GROUPS}"
    return _noted(replace(data, untrained=np.flatnonzero(copied)), [note])
