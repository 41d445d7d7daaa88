"""Columns that tell a classifier which row it has, or which class, instead of predicting it."""

import re

import numpy as np
import pandas as pd
from scipy.special import gammaln

_WORD = re.compile(r"[A-Z]+(?=[A-Z][a-z]{2})|[A-Z]?[a-z]+|[A-Z]+s?|[^\W\d_]+|#")
_OF = "(row|record|line|case|serial|sample|subject|patient|customer|user|order|obs)"
_ID = re.compile(rf"(.* )?(ids?|[gu]uid|{_OF} ?(ids?|index|names?|num|number|nr|no|key|#))|id .*|#")
#: A body mass index, a musical key and the gas NO are named so too.
_PERHAPS_ID = re.compile(r"(.* )?(index|idx|nr|s?no|num|number|row|key)")
#: What pandas and readr call a column whose header was empty.
_MADE_UP = re.compile(r"Unnamed: 0(\.\d+)?|\.\.\.1")
#: The logarithm of a chance that is too small to be luck, even among many columns.
_NO_LUCK = -14
_FEW_VALUES = 10


def named_like_an_id(name: str, *, distinct: bool = True) -> bool:
    """A name that may as well be a measurement's counts only if the values are ``distinct``."""
    words = " ".join(_WORD.findall(name)).casefold()
    perhaps = distinct and _PERHAPS_ID.fullmatch(words)
    return was_unnamed(name) or bool(_ID.fullmatch(words) or perhaps)


def was_unnamed(name: str) -> bool:
    return bool(_MADE_UP.fullmatch(name))


def gives_the_class_away(values: pd.Series, y: np.ndarray) -> bool:
    """Tell whether one column alone sorts every row into its class, and not by luck."""
    sizes = np.bincount(y)[np.unique(y)]
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    if len(distinct) <= max(_FEW_VALUES, 3 * len(sizes)):
        pure = len(np.unique(codes * (y.max() + 1) + y)) == len(distinct)
        chance = (len(y) - len(distinct)) * np.log(np.square(sizes / len(y)).sum())
        return pure and (chance < _NO_LUCK or (len(distinct) == len(sizes) and len(y) > 20))
    if values.dtype.kind != "f":
        return False
    # A gap counts as the lowest value, since a column that only one class has is a leak too.
    ranges = values.fillna(-np.inf).groupby(y).agg(["min", "max"]).sort_values("min").to_numpy()
    chance = gammaln(len(sizes) + 1) + gammaln(sizes + 1).sum() - gammaln(len(y) + 1)
    return bool((ranges[:-1, 1] < ranges[1:, 0]).all() and chance < _NO_LUCK)
