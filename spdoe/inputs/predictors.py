"""Decide what each column of a labelled table is, and keep those that can predict.

IDs and dates are dropped, and a column that gives the class away gets a warning.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import gammaln

from spdoe.errors import InputError
from spdoe.inputs import readings
from spdoe.inputs.labels import near_twins
from spdoe.inputs.table import Table
from spdoe.inputs.table.cells import joined_text, loose, truncate_list
from spdoe.inputs.table.numbers import read_durations, read_numbers

_WORD = re.compile(r"[A-Z]+(?=[A-Z][a-z]{2})|[A-Z]?[a-z]+|[A-Z]+s?|[^\W\d_]+|#")
_ID_OWNER = "(row|record|line|case|serial|sample|subject|patient|customer|user|order|obs)"
_ID = re.compile(
    rf"(.* )?(ids?|[gu]uid|{_ID_OWNER} ?(ids?|index|names?|num|number|nr|no|key|#))|id .*|#"
)
_SUBJECT = re.compile(
    "(subject|subj|patient|participant|person|individual|respondent|resp|customer|client|user|account|"
    "household|family|donor|animal|child|student|employee|player|speaker|writer|device|machine|"
    "session)( ?(id|name|num|number|nr|no|key|code|#))?"
)
#: Names that may be an ID, but also a measurement: a body mass index, a musical key, the gas NO.
_PERHAPS_ID = re.compile(r"(.* )?(index|idx|nr|s?no|num|number|row|key)")
#: What pandas and readr call a column whose header was empty.
_GENERATED_NAME = re.compile(r"Unnamed: 0(\.\d+)?|\.\.\.1")
#: A log probability below this is too small to be chance, even among many columns.
_LOG_P_THRESHOLD = -14
_FEW_VALUES = 10


def words_of(name: str) -> str:
    return " ".join(_WORD.findall(name)).casefold()


def named_like_a_subject(name: str) -> bool:
    return bool(_SUBJECT.fullmatch(words_of(name)))


def looks_like_an_id(table: Table, name: str, column: np.ndarray, asked: Collection[str]) -> bool:
    """Detect IDs: text that rarely repeats, or integers that count rows or are named like an ID.

    ``column`` has floats or text, and begins with the table's rows. Numbers that the user has
    ``asked`` for are no ID.
    """
    values = pd.Series(column[: len(table.rows)]).dropna().to_numpy()
    if values.dtype.kind != "f":
        return len(pd.unique(values)) > max(0.9 * len(values), 10)
    if name in asked or not np.isfinite(values).all() or (values % 1).any():
        return False
    if (count := len(pd.unique(values))) < 10:
        return False
    unnamed = name == next(iter(table.columns)) and (name in table.unnamed or was_unnamed(name))
    consecutive = count == len(values) and np.ptp(values) < 1.1 * count
    return bool(
        consecutive or unnamed or named_like_an_id(name, distinct=count > 0.9 * len(values))
    )


def named_like_a_case(name: str) -> bool:
    """Tell whether a name suggests a subject or an ID, even if the column's values repeat."""
    return named_like_a_subject(name) or named_like_an_id(name, distinct=False)


def named_like_an_id(name: str, *, distinct: bool = True) -> bool:
    """Tell whether a name suggests an ID. An ambiguous name needs ``distinct`` values too."""
    words = words_of(name)
    perhaps = distinct and _PERHAPS_ID.fullmatch(words)
    return was_unnamed(name) or bool(_ID.fullmatch(words) or perhaps)


def was_unnamed(name: str) -> bool:
    return bool(_GENERATED_NAME.fullmatch(name))


def gives_the_class_away(values: pd.Series, known: int, y: np.ndarray) -> bool:
    """Tell whether one column alone separates the classes perfectly, and not by chance.

    ``known`` is the number of its distinct values that are not missing.
    """
    sizes = (sizes := np.bincount(y))[sizes > 0]
    if known + values.isna().any() <= max(_FEW_VALUES, 3 * len(sizes)):
        codes, distinct = pd.factorize(values, use_na_sentinel=False)
        pure = len(np.unique(codes * (y.max() + 1) + y)) == len(distinct)
        log_p = (len(y) - len(distinct)) * np.log(np.square(sizes / len(y)).sum())
        return pure and (log_p < _LOG_P_THRESHOLD or (len(distinct) == len(sizes) and len(y) > 20))
    if values.dtype.kind != "f":
        return False
    # A missing value counts as the lowest, since a column that only one class fills is a leak too.
    ranges = values.fillna(-np.inf).groupby(y).agg(["min", "max"]).sort_values("min").to_numpy()
    log_p = gammaln(len(sizes) + 1) + gammaln(sizes + 1).sum() - gammaln(len(y) + 1)
    return bool((ranges[:-1, 1] < ranges[1:, 0]).all() and log_p < _LOG_P_THRESHOLD)


_MONTH = "(jan|feb|m[aä]r|mrz|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]*"
_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?"
    rf"|\d\d?\.?[- ]{_MONTH}\.?[- ]\d{{2,4}}|{_MONTH}\.? \d\d?,? \d{{4}})([ T,]+\d\d?:\d\d.*)?",
    re.IGNORECASE,
)
#: No output shows a value of a predictor that fewer rows have than this.
FEWEST_SHOWN = 10


@dataclass(frozen=True)
class Column:
    """How one column of the table was read."""

    name: str
    role: str
    missing: int = 0
    #: About its range, or its commonest values.
    content: str = ""
    is_date: bool = False
    #: Whether it names rows or groups, or was listed under `numeric`. Some faults depend on that.
    is_id: bool = False
    is_numeric: bool = False


@dataclass(frozen=True)
class Typed:
    """The columns whose types a study's models have settled. They are not read from their cells."""

    #: Each has the rows of the table, and then those of its test file.
    columns: Mapping[str, pd.Series] = field(default_factory=dict)
    #: Those that a model takes as categories, whatever their type.
    text: Collection[str] = ()
    #: Those that are predictors even if they hold dates or IDs.
    kept: Collection[str] = ()
    decimal_commas: bool = False
    #: Whether no model reads any other column.
    only: bool = False
    #: Those that faults may hit. They are predictors even if they are constant or have a role.
    aimed_at: Collection[str] = ()


@dataclass(frozen=True)
class Predictors:
    X: np.ndarray
    names: tuple[str, ...]
    categories: dict[int, tuple[str, ...]]
    columns: tuple[Column, ...]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    opaque: frozenset[int]


def read_predictors(
    tables: Sequence[Table],
    roles: Mapping[str, str],
    categorical: Sequence[str],
    numeric: Sequence[str],
    asked: Collection[str],
    y: np.ndarray,
    typed: Typed,
) -> Predictors:
    """Read the columns that have no role yet. The first table decides what each of them is.

    ``asked`` holds the columns that the user lists as predictors.
    """
    main, size = tables[0], len(tables[0].rows)
    as_text = {main.find(name) for name in categorical}
    as_numbers = {main.find(name) for name in numeric}
    if both := as_text & as_numbers:
        raise InputError(f"'{min(both)}' is listed under categorical and numeric. Keep one.")
    without_role = [name for name in main.columns if name not in roles]
    declared = (as_text | main.categorical) - as_numbers
    settled = {
        name: _settled(column, name in {*declared, *typed.text} - as_numbers, name in as_numbers)
        for name, column in typed.columns.items()
        if name not in roles
    }
    undeclared = [name for name in without_role if name not in declared and name not in settled]
    numbers, commas = read_numbers(main, undeclared, as_numbers)
    duration_columns = read_durations(main, [name for name in undeclared if name not in numbers])
    numbers |= duration_columns
    numbers |= {name: values[:size] for name, values in settled.items() if values.dtype == float}

    columns = {name: Column(name, role) for name, role in roles.items()}
    kept: list[str] = []
    dropped, opaque, warnings = defaultdict(list), set[int](), []
    for name in without_role:
        read = numbers.get(name, settled.get(name))
        values = pd.Series(text_with_gaps([main], name) if read is None else read[:size])
        counts, trusted = values.value_counts(), name in as_text | as_numbers
        number = name in numbers
        id_like = looks_like_an_id(main, name, values.to_numpy(), asked)
        reason = _reason_to_drop(name, counts, number, trusted, id_like)
        missing, is_date = int(values.isna().sum()), reason == "a date"
        if name in typed.aimed_at:
            is_date |= reason == "constant" and _holds_dates(name, counts, number)
        elif reason and not (name in typed.kept and len(counts) > 1):
            columns[name] = Column(name, f"dropped as {reason}", is_date=is_date)
            dropped[reason].append(repr(name))
            continue
        opaque |= {len(kept)} if reason and not number else set()
        kept.append(name)
        role = "number" if number else f"{'dates' if is_date else 'text'}, {len(counts):,} values"
        content, is_id = _content(values, counts, number), reason == "ID-like"
        columns[name] = Column(name, role, missing, content, is_date, is_id, name in as_numbers)
        warnings += [] if reason else _doubts(name, values, counts, y[:size], trusted)
    if not kept:
        reasons = "; ".join(
            f"{truncate_list(names)} as {reason}" for reason, names in dropped.items()
        )
        raise InputError(
            f"{main.name}: no predictor is left. "
            + (f"Dropped: {reasons}." if reasons else "Add one.")
        )

    X, categories = _matrix(tables, kept, numbers, set(duration_columns), settled)
    for j, known in categories.items() if len(tables) > 1 else ():
        warnings += _unseen(kept[j], X[:size, j], X[size:, j], known)
    notes = ["Numbers have decimal commas."] if commas or typed.decimal_commas else []
    for reason, names in dropped.items():
        hint = " To keep one, list it under numeric or categorical."
        hint = hint if reason in ("a date", "ID-like") else ""
        notes.append(f"Dropped as {reason}: {truncate_list(names)}.{hint}")
    if durations := [repr(name) for name in kept if name in duration_columns]:
        notes.append(f"Read as durations in seconds, 1:30 as 90: {truncate_list(durations)}.")
    if texts := [repr(kept[j]) for j in categories if j not in opaque]:
        notes.append(f"Read as text: {truncate_list(texts)}.")
    if gaps := [f"'{name}' ({columns[name].missing:,})" for name in kept if columns[name].missing]:
        notes.append(f"Missing cells: {truncate_list(gaps)}.")
    described = tuple(columns[name] for name in main.columns)
    return Predictors(
        X, tuple(kept), categories, described, tuple(notes), tuple(warnings), frozenset(opaque)
    )


def _settled(column: pd.Series, is_text: bool, is_number: bool) -> np.ndarray:
    """Return a typed column as floats or as text."""
    if is_number and (column.dtype == "category" or column.dtype.kind == "b"):
        column = pd.to_numeric(column.astype(object), errors="coerce").astype(float)
    numbers = None if is_text else readings.as_numbers(column)
    return readings.as_texts(column) if numbers is None else numbers


def text_with_gaps(tables: Sequence[Table], name: str) -> np.ndarray:
    text = joined_text(tables, name, gaps=True)
    text[text == ""] = None
    return text


def _reason_to_drop(
    name: str, counts: pd.Series, number: bool, trusted: bool, id_like: bool
) -> str:
    if len(counts) < 2:
        return "constant" if len(counts) else "empty"
    if trusted:
        return ""
    return "a date" if _holds_dates(name, counts, number) else "ID-like" if id_like else ""


def _holds_dates(name: str, counts: pd.Series, number: bool) -> bool:
    if number:  # a spreadsheet's numbers for days
        named = re.search(r"(?<![a-z])(date|datum)(?![a-z])", name.casefold())
        return bool(named and counts.index.min() > 20_000 and counts.index.max() < 60_000)
    return bool(np.mean([bool(_DATE.fullmatch(value)) for value in counts.index]) > 0.5)


def _content(values: pd.Series, counts: pd.Series, number: bool) -> str:
    """Describe a column's values without giving away any that only a few rows have."""
    if not number:
        return truncate_list(counts.index[counts >= FEWEST_SHOWN], 3) or "none that is common"
    ordered = np.sort(values.dropna().to_numpy())
    if len(ordered) < 2 * FEWEST_SHOWN:
        return "too few to show"
    ends = (ordered[:FEWEST_SHOWN].mean(), ordered[-FEWEST_SHOWN:].mean())
    # Ends that are close together, such as years, need more than two digits to be told apart.
    spelled = ([f"{float(f'{end:.{digits}g}'):g}" for end in ends] for digits in range(2, 7))
    return "about " + " to ".join(next((e for e in spelled if e[0] != e[1]), [f"{ends[0]:.2g}"]))


def _shown(values: Sequence[str], counts: pd.Series) -> str:
    """Name those of some values that many rows have, and count the others."""
    common = [f"{value!r:.40}" for value in values if counts.get(value, 0) >= FEWEST_SHOWN]
    rare = len(values) - len(common)
    words = ["a rare value" if rare == 1 else f"{rare:,} rare values"] if rare else []
    return " and ".join(filter(None, [truncate_list(common, 3), *words]))


def _doubts(
    name: str, values: pd.Series, counts: pd.Series, y: np.ndarray, trusted: bool
) -> list[str]:
    warnings = []
    if values.dtype.kind != "f" and not trusted:
        if twins := near_twins(counts.index):
            warnings.append(
                f"In '{name}', {_shown(twins[0], counts)} count as different values, though they "
                "differ only in letter case or spelling."
            )
        digits = [text.isdecimal() for text in counts.index]
        if sum(digits) > 20 and 2 * counts[digits].sum() >= counts.sum() and not all(digits):
            warnings.append(
                f"'{name}' is read as text, since it mixes numbers with other values. If it is a "
                "measurement, list it under numeric to find those."
            )
        elif len(counts) > 20 and np.mean([text[:1].isdigit() for text in counts.index]) > 0.5:
            warnings.append(
                f"'{name}' is read as text, but most of its values begin with a digit. If they are "
                "numbers, remove the units; if not, list it under categorical."
            )
    if gives_the_class_away(values, len(counts), y):
        warnings.append(
            f"'{name}' gives the class away: it alone sorts every row into its class. If it was "
            "made from the target, or is not known when a row is classified, list it under drop."
        )
    return warnings


def _unseen(name: str, train: np.ndarray, test: np.ndarray, values: tuple[str, ...]) -> list[str]:
    """Warn of test values that training lacks, if they are frequent or resemble known values."""
    test = test[~np.isnan(test)]
    new = ~np.isin(test, train)
    unseen = dict.fromkeys(values[int(code)] for code in pd.unique(test[new]))
    counts = pd.Series(np.r_[train, test]).value_counts().rename(lambda code: values[int(code)])
    if len(test) and new.mean() > 0.5:
        return [
            f"In '{name}', {new.mean():.0%} of the test file's values are not in the training "
            f"rows: {_shown(list(unseen), counts)}. Are they spelled alike in both files?"
        ]
    return [
        f"In '{name}', {_shown(twins, counts)} count as different values, though they differ only "
        "in letter case or spelling."
        for twins in near_twins(values)
        if not unseen.keys().isdisjoint(twins)
    ][:1]


def _require_one_unit(files: list[tuple[Table, str, np.ndarray]]) -> None:
    """Refuse a column that has 5% in one file and 5 in the other. 5% and 0.05 are consistent."""
    has_percent = [any("%" in str(cell) for cell in t.columns[c][:1000]) for t, c, _ in files]
    if sum(has_percent) == 1:
        (marked, _, shares), (other, column, bare) = files if has_percent[0] else files[::-1]
        if np.nansum(np.abs(bare)) / len(bare) > 10 * np.nansum(np.abs(shares)) / len(shares):
            raise InputError(
                f"{other.name}: '{column}' has bare numbers here, but per cents in {marked.name}, "
                "where 5% is read as 0.05. Write both alike."
            )


def _matrix(
    tables: Sequence[Table],
    kept: list[str],
    numbers: dict[str, np.ndarray],
    timed: set[str],
    settled: dict[str, np.ndarray],
) -> tuple[np.ndarray, dict[int, tuple[str, ...]]]:
    parts = [numbers]
    for table in tables[1:]:
        present = set(map(loose, table.columns))
        if lacking := [repr(name) for name in kept if loose(name) not in present]:
            raise InputError(
                f"{table.name}: the test file lacks the predictor {truncate_list(lacking)}. Add "
                "it there, or list it under drop."
            )
        main_name = {table.find(name): name for name in kept if name in numbers.keys() - settled}
        read = read_durations(table, [c for c in main_name if main_name[c] in timed])
        read |= read_numbers(table, [c for c in main_name if c not in read], main_name)[0]
        parts.append({main_name[column]: values for column, values in read.items()})
        for column, name in main_name.items():
            _require_one_unit([(tables[0], name, numbers[name]), (table, column, read[column])])
    X, categories = np.empty((sum(len(table.rows) for table in tables), len(kept))), {}
    for j, name in enumerate(kept):
        if name in numbers:
            X[:, j] = settled[name] if name in settled else np.concatenate([p[name] for p in parts])
        else:
            texts = settled[name] if name in settled else text_with_gaps(tables, name)
            codes, distinct = pd.factorize(texts, sort=True)
            X[:, j], categories[j] = np.where(codes < 0, np.nan, codes), tuple(distinct)
    return X, categories
