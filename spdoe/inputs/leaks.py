"""Detect columns that leak: row identifiers, and columns that reveal the class."""

import re

import numpy as np
import pandas as pd
from scipy.special import gammaln

from spdoe.inputs.table import Table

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


def looks_like_an_id(table: Table, name: str, counts: pd.Series) -> bool:
    """Detect IDs: text that rarely repeats, or integers that count rows or are named like an ID.

    ``counts`` has the number of rows with each of the column's values.
    """
    rows, values = counts.sum(), counts.index.to_numpy()
    if values.dtype.kind != "f":
        return bool(len(counts) > max(0.9 * rows, 10))
    if len(counts) < 10 or not np.isfinite(values).all() or (values % 1).any():
        return False
    unnamed = name == next(iter(table.columns)) and (name in table.unnamed or was_unnamed(name))
    consecutive = len(counts) == rows and np.ptp(values) < 1.1 * rows
    return bool(consecutive or unnamed or named_like_an_id(name, distinct=len(counts) > 0.9 * rows))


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


def gives_the_class_away(values: pd.Series, y: np.ndarray) -> bool:
    """Tell whether one column alone separates the classes perfectly, and not by chance."""
    sizes = np.bincount(y)[np.unique(y)]
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    if len(distinct) <= max(_FEW_VALUES, 3 * len(sizes)):
        pure = len(np.unique(codes * (y.max() + 1) + y)) == len(distinct)
        log_p = (len(y) - len(distinct)) * np.log(np.square(sizes / len(y)).sum())
        return pure and (log_p < _LOG_P_THRESHOLD or (len(distinct) == len(sizes) and len(y) > 20))
    if values.dtype.kind != "f":
        return False
    # A missing value counts as the lowest, since a column that only one class fills is a leak too.
    ranges = values.fillna(-np.inf).groupby(y).agg(["min", "max"]).sort_values("min").to_numpy()
    log_p = gammaln(len(sizes) + 1) + gammaln(sizes + 1).sum() - gammaln(len(y) + 1)
    return bool((ranges[:-1, 1] < ranges[1:, 0]).all() and log_p < _LOG_P_THRESHOLD)
