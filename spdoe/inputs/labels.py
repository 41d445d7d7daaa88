"""A table's class labels, which are always text, and which of two classes is the positive one."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from spdoe.errors import InputError, unknown
from spdoe.inputs.table.cells import (
    Table,
    as_cell,
    as_number,
    as_text,
    loose,
    plain_spelling,
    truncate_list,
)
from spdoe.inputs.table.numbers import MISSING

MAX_CLASSES = 1000
NAME_THE_TARGET = "Name their column with --target."
#: Labels that more likely mean a missing value than a class. "None" is often a real class.
_MISSING_CODES = MISSING - {"none"} | {"-", ".", "missing", "-99", "-999", "-9999"}
_YES_AND_NO = (
    ("0", "1"), ("-1", "1"), ("false", "true"), ("no", "yes"), ("n", "y"),
    ("negative", "positive"), ("neg", "pos"), ("f", "t"), ("absent", "present"), ("nein", "ja"),
    ("non", "oui"),
)  # fmt: skip
_PUNCTUATION = re.compile(r"""^["']+|["'.,;:!]+$|(?<=[^\W\d])[-_ ](?=\w)""")


def labelled_rows(
    table: Table, target: str, warnings: list[str], *, as_written: bool = False
) -> Table:
    """Drop the rows without a class, and add a warning about them.

    Beside classes that are numbers, or yes and no, a label such as NA means that there is none.
    """
    labels = table.text_with_gaps(target)
    if (labels == "").all():
        raise InputError(f"{table.name}: the target '{target}' is empty. Name another column.")
    distinct = in_order(label for label in pd.unique(labels) if label)
    codes = [c for c in distinct if plain_spelling(c).casefold() in _MISSING_CODES | {"none"}]
    others = [label for label in distinct if label not in codes]
    numbers = len(others) > 1 and all(as_number(label) < np.inf for label in others)
    codes = codes if not as_written and (numbers or usual_positive(others) is not None) else []
    if not (empty := np.isin(labels, ["", *codes])).any():
        return table
    text = f"{empty.sum():,} row{'s have' if empty.sum() > 1 else ' has'} no class in '{target}'"
    rows = f": {truncate_list(table.rows[empty])}" if table.frame is None else ""
    hint = f" If '{codes[0]}' is a class, list the target under categorical." if codes else ""
    warnings.append(f"{text}, and {'are' if empty.sum() > 1 else 'is'} left out{rows}.{hint}")
    return table.take(~empty)


def require_distinct(table: Table, target: str, classes: Sequence[str]) -> None:
    for twins in near_twins(classes)[:1]:
        raise InputError(
            f"{table.name}: the labels {truncate_list(map(repr, twins))} in '{target}' differ only "
            "in letter case, punctuation or spelling. If they are one class, correct the table. If "
            "not, list the target under categorical."
        )


def in_order(labels: Iterable[str]) -> tuple[str, ...]:
    """Return the distinct labels: numbers by their value, so that 10 follows 9, and then text."""
    return tuple(sorted(set(labels), key=lambda text: (as_number(text), loose(text), text)))


def as_given(classes: Sequence[str]) -> np.ndarray:
    """Return labels as a user's own code would have read them: 1 as a number, but 01 as text."""
    if sorted(label.casefold() for label in classes) == ["false", "true"]:
        return np.array([label.casefold() == "true" for label in classes])
    all_integers = all(
        c.removeprefix("-").isdecimal() and len(c) < 18 and str(int(c)) == c for c in classes
    )
    return np.array([int(c) for c in classes] if all_integers else classes)


def class_position(label: object, classes: Sequence[str]) -> int:
    """Return a class's position. Without an exact match, ignore letter case and number format."""
    text = as_text(as_cell(label))
    if text in classes:
        return classes.index(text)
    number = as_number(text)
    alike = [c for c in classes if loose(c) == loose(text) or as_number(c) == number < np.inf]
    as_flag = {"0": "false", "1": "true", "false": "0", "true": "1"}.get(loose(text))
    alike = alike or [c for c in classes if len(classes) == 2 and loose(c) == as_flag]
    if len(alike) != 1:
        raise InputError(unknown("class", text, classes))
    return classes.index(alike[0])


def usual_positive(classes: Sequence[str]) -> int | None:
    """Return the position of the class that its label marks as the positive one of two."""
    words = [plain_spelling(loose(label)).casefold() for label in classes]
    for negative, positive in _YES_AND_NO:
        if set(words) == {negative, positive}:
            return words.index(positive)
    return None


def is_imbalanced(sizes: Iterable[float]) -> bool:
    """Tell whether the largest class has at least four times the rows of the smallest."""
    present = [size for size in sizes if size > 0]
    return bool(present) and max(present) >= 4 * min(present) * (1 - 1e-9)


def near_twins(labels: Iterable[str]) -> list[list[str]]:
    """Return the sets of labels that differ only in letter case, punctuation or a number's form."""
    alike = defaultdict(list)
    for label in labels:
        number = as_number(label)
        alike[number if number < np.inf else _PUNCTUATION.sub("", loose(label))].append(label)
    return [twins for twins in alike.values() if len(twins) > 1]


def check_classes(table: Table, target: str, labels: list[np.ndarray]) -> Iterator[str]:
    """Refuse a target that cannot be a set of classes, and yield warnings about a doubtful one.

    ``labels`` holds the labels of the table and then, if there is one, those of the test file.
    """
    sizes, classes = Counter(labels[0]), in_order(np.concatenate(labels))
    count, rows = len(sizes), len(labels[0])
    where = f"{table.name}: the target '{target}'"
    if count < 2:
        raise InputError(
            f"{where} has only one class, '{truncate_list(sizes)}'. A classifier needs two."
        )
    values = np.array([as_number(label) for label in sizes])
    mostly_numbers = np.isfinite(values).mean() > 0.9
    fractions = (values[np.isfinite(values)] % 1 != 0).any()
    if mostly_numbers and count > 10 and (rows < 4 * count or (fractions and count > 20)):
        raise InputError(
            f"{where} looks continuous: it has {count:,} different numbers in {rows:,} rows. "
            "spdoe studies classifiers: name a column of classes, or cut this one into classes."
        )
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"{where} has {len(classes):,} classes; the limit is {MAX_CLASSES:,}. "
            + ("If it is continuous, cut it into classes." if mostly_numbers else "")
            + ("Is it the right column?" if not mostly_numbers else "")
        )
    if count > 10 and rows < 2 * count:
        raise InputError(
            f"{where} has {count:,} classes in {rows:,} rows. Is it an ID? Name a column of "
            "classes."
        )
    if len(labels) > 1 and sizes.keys().isdisjoint(labels[1]):
        raise InputError(
            f"{where} has the classes {truncate_list(map(repr, sizes))}, but the test file has "
            f"only others: {truncate_list(map(repr, in_order(labels[1])))}. Spell them alike."
        )
    if mostly_numbers and count > 30:
        yield f"The {count} different numbers in '{target}' are taken as classes. Is it continuous?"
    for label in classes:
        if plain_spelling(label).casefold() in _MISSING_CODES:
            yield (
                f"The label '{label}' counts as a class. If it means missing, list it under "
                "na_values."
            )
    if rare := [f"'{label}' ({sizes[label]})" for label in classes if 0 < sizes[label] < 5]:
        yield f"Some classes have too few rows to be learnt and tested well: {truncate_list(rare)}."
    if unseen := [repr(label) for label in classes if label not in sizes]:
        yield (
            f"Only the test file has the class {truncate_list(unseen)}, so its rows are always "
            "missed."
        )


#: A class is clearly the rarer if it has at most this share of the rows, and lies this many
#: standard errors below a half. Another sample of the same data then hardly ever reverses the two.
_RARER_SHARE, _STANDARD_ERRORS = 0.4, 2


@dataclass(frozen=True)
class Positive:
    classes: Sequence[str]
    #: If nothing decides, this is the second class, which serves where both give the same result.
    position: int = 1
    #: Completes the sentence "The positive class is 'yes', ...". It is empty if nothing decides.
    reason: str = ""

    def needed_for(self, what: str) -> int:
        """Return the position for something that depends on it, or ask if nothing has decided."""
        if not self.reason:
            first, second = self.classes
            raise InputError(
                f"{what} depends on which class is the positive one, and neither the labels nor "
                f"the sizes of '{first}' and '{second}' tell. Name it with --positive, or with "
                "the key `positive`."
            )
        return self.position


def positive_class(
    classes: Sequence[str], truth: np.ndarray, given: object = None, rarer: str = "the rarer one"
) -> Positive:
    """Return the class that is given, or else marked by its label, or else clearly the rarer.

    ``truth`` has each row's position among the two ``classes``. ``rarer`` words the last reason.
    """
    if given is not None:
        return Positive(classes, class_position(given, classes), "as the study says")
    if (marked := usual_positive(classes)) is not None:
        return Positive(classes, marked, "as its label says")
    sizes = np.bincount(truth, minlength=2)
    share = sizes.min() / len(truth)
    if share <= min(_RARER_SHARE, 0.5 - _STANDARD_ERRORS * 0.5 / np.sqrt(len(truth))):
        return Positive(classes, int(sizes.argmin()), rarer)
    return Positive(classes)
