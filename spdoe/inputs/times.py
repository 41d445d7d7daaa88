"""Read time stamps as users write them, into numbers that sort."""

import warnings

import numpy as np
import pandas as pd

from spdoe.inputs.table import Table
from spdoe.inputs.table.numbers import read_numbers

# Patterns for a year with a quarter, month or week, each with the number of periods per year.
_PERIODS = [
    (r"(?P<year>\d{4})[-/ .:]?q(?P<part>[1-4])|q(?P<part2>[1-4])[-/ .]*(?P<year2>\d{4})", 4),
    (r"(?P<year>\d{4})[-/m](?P<part>\d\d?)|(?P<part2>\d\d?)[-/](?P<year2>\d{4})", 12),
    (r"(?P<year>\d{4})[- ]?k?w(?P<part>\d\d?)|k?w ?(?P<part2>\d\d?)[-/ ](?P<year2>\d{4})", 53),
]
_THREE_NUMBERS = r"(\d\d?)([-/.])(\d\d?)[-/.](\d{4}|\d\d)(?:[ t,]+(.*))?"
GERMAN_MONTHS = {"jän": "jan", "mär": "mar", "mrz": "mar", "mai": "may", "okt": "oct", "dez": "dec"}
_MONTH = r"\b(jan|jän|feb|mar|mär|mrz|apr|may|mai|jun|jul|aug|sep|oct|okt|nov|dec|dez)[a-zä]*\.?"
_REMEDY = "Write times as numbers, as in 2024-03-31 14:30, or as in 2024Q1."


def read_times(table: Table, column: str, sequences: np.ndarray) -> np.ndarray:
    texts = pd.Series(table.text(column), dtype=object).str.casefold()
    if (texts == "").any():
        raise table.error(int((texts == "").argmax()), column, "the time is missing. Fill it in.")
    if texts.str.fullmatch(r"\d\d?\.\d{4}").all() and texts.str[-4:].between("1800", "2199").all():
        texts = texts.str.replace(".", "/")  # a month and its year
    year, month, day = r"((?:19|20)\d\d)", r"(0[1-9]|1[0-2])", r"(0?[1-9]|[12]\d|3[01])"
    for packed, spelled in (
        (year + month, r"\1-\2"),
        (year + month + r"([0-2]\d|3[01])", r"\3.\2.\1"),
        (day + month + year, r"\1.\2.\3"),
    ):
        if texts.str.fullmatch(packed).all():
            texts = texts.str.replace(f"^{packed}$", spelled, regex=True)
    for pattern, per_year in _PERIODS:
        if texts.str.fullmatch(pattern).all():
            parts = texts.str.extract(f"^(?:{pattern})$").astype(float).fillna(0)
            if (parts.part + parts.part2).between(1, per_year).all():
                return ((parts.year + parts.year2) * per_year + parts.part + parts.part2).to_numpy()
    if texts.str.fullmatch(_THREE_NUMBERS).all():
        return _day_or_month_first(
            table, column, texts.str.extract(f"^{_THREE_NUMBERS}$"), sequences
        )
    if numbers := read_numbers(table, [column], remedy=_REMEDY)[0]:
        return _complete(table, column, numbers[column])
    clock = texts.str.extract(r"^(\d+):(\d\d)(?::(\d\d(?:\.\d+)?))? ?([ap]m)?$")
    if clock[0].notna().all():
        return _clock_seconds(clock, sequences)
    counted = texts.str.extract(r"^(\D*?)((?:(?<!\S)-)?\d{1,15}(?:\.\d+)?)(\D*)$")
    if counted[1].notna().all() and len(counted[[0, 2]].drop_duplicates()) == 1:  # as in "day 12"
        return counted[1].to_numpy(float)
    named = texts.str.replace(_MONTH, lambda m: GERMAN_MONTHS.get(m[1], m[1]), regex=True)
    if not (dated := named.str.contains(r"\d{4}|\d.*[a-z]{3}.*\d")).all():
        at = int(dated.argmin())
        raise table.error(
            at, column, f"'{table.text(column)[at]:.40}' has no clear year. {_REMEDY}"
        )
    return _complete(table, column, _seconds(named.str.upper()))


def _clock_seconds(clock: pd.DataFrame, sequences: np.ndarray) -> np.ndarray:
    """Convert clock times to seconds, adding a day wherever ordered rows pass midnight."""
    hours, minutes, seconds = clock[[0, 1, 2]].astype(float).fillna(0).to_numpy().T
    hours = np.where(clock[3].isna(), hours, hours % 12 + 12 * (clock[3] == "pm"))
    times, day = 3600 * hours + 60 * minutes + seconds, 86_400
    for rows in pd.Series(sequences).groupby(sequences).indices.values():
        steps = np.diff(times[rows], prepend=times[rows[0]])
        for direction in (1, -1):
            back = direction * steps < 0
            if back.any() and np.abs(steps[back]).min() > day / 2 and times[rows].max() < day:
                times[rows] += direction * day * np.cumsum(back)
                break
    return times


def _seconds(texts: pd.Series) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):
        stamps = pd.to_datetime(texts, format="mixed", errors="coerce", utc=True)
    return (stamps - stamps.min()).dt.total_seconds().to_numpy()


def _complete(table: Table, column: str, times: np.ndarray) -> np.ndarray:
    if np.isnan(times).any():
        at = int(np.isnan(times).argmax())
        raise table.error(at, column, f"'{table.text(column)[at]:.40}' is not a time. {_REMEDY}")
    return times


def _day_or_month_first(
    table: Table, column: str, parts: pd.DataFrame, sequences: np.ndarray
) -> np.ndarray:
    """Read dates whose day and month could be swapped.

    With dots, the day comes first. Otherwise only one reading must be valid, or both must sort the
    rows alike, or one must match the order in which the rows are written.
    """
    years = parts[3].astype(int)
    # For two-digit years, the earliest is the one after the widest gap between years.
    if years.max() < 100:
        seen = np.unique(years)
        first = seen[np.diff(seen, prepend=seen[-1] - 100).argmax()]
        years = years + np.where(years >= first, 1900, 2000)
    readings = []
    for day, month in [(0, 2)] if (parts[1] == ".").all() else [(0, 2), (2, 0)]:
        date = years.astype(str) + "-" + parts[month].str.zfill(2) + "-" + parts[day].str.zfill(2)
        times = _seconds(date + " " + parts[4].fillna("").str.replace(r"\s*uhr", "", regex=True))
        readings.append(np.where(parts[month].astype(int) <= 12, times, np.nan))
    valid = [times for times in readings if not np.isnan(times).any()]
    if not valid:
        return _complete(table, column, min(readings, key=lambda times: np.isnan(times).sum()))
    orders = [np.lexsort([times, sequences]) for times in valid]
    as_written = [np.array_equal(order, np.argsort(sequences, kind="stable")) for order in orders]
    if not (np.array_equal(orders[0], orders[-1]) or any(as_written)):
        message = f"'{table.text(column)[0]}' may have its day or its month first. {_REMEDY}"
        raise table.error(0, column, message)
    candidates = [
        t
        for t, in_row_order in zip(valid, as_written, strict=True)
        if in_row_order or not any(as_written)
    ]
    return min(candidates, key=_unevenness)


def _unevenness(times: np.ndarray) -> float:
    steps = np.diff(np.unique(times))
    return float(steps.max() / steps.min()) if len(steps) else 0.0


def periods_of(times: np.ndarray, count: int) -> np.ndarray:
    """Assign rows to at most ``count`` periods of similar size. Equal times share a period."""
    earlier = np.searchsorted(np.sort(times), times)
    return np.unique(earlier * count // len(times), return_inverse=True)[1]
