"""A screening's factors in words, with the user's own name for each beside them."""

from math import inf
from typing import Any

from spdoe.commands.screen.study import Study
from spdoe.design.terms import Term, is_square
from spdoe.report.words import level, listed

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
    factor, setting = study.plan.factors[i], study.settings[i]
    if i in study.nouns:
        plain = lowered or factor.name in study.fault_first or factor.parent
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
    """Return, for example, "few training rows (TO)"."""
    words, code = factor_words(study, i, lowered=lowered), study.plan.names[i]
    return code if words == code else f"{words} ({code})"


def term_name(study: Study, term: Term) -> str:
    if len(term) == 1:
        return factor_name(study, term[0])
    if is_square(term):
        return f"the curvature in {study.plan.names[term[0]]}"
    return f"the interaction of {listed(study.plan.names[i] for i in term)}"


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
    return (
        f"{level(value)} SD" if unit == "deviations" or setting in _IN_DEVIATIONS else level(value)
    )
