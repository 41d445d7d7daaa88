"""The kinds of fault that a study aims at columns, classes and rows of its choice.

A kind changes one side of a split at a time. A kind that is added to `KINDS` can be named in a
study file, and `stress` tries it if it has ``scanned`` levels.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from math import isfinite
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from spdoe.errors import InputError
from spdoe.evaluation.faults import changes, fits
from spdoe.evaluation.faults.aim import Aim as Aim
from spdoe.evaluation.faults.aim import Draws
from spdoe.evaluation.faults.fits import Evidence, Guess
from spdoe.evaluation.faults.traits import Traits
from spdoe.evaluation.settings import between
from spdoe.evaluation.split import Side, Split
from spdoe.inputs.table.cells import as_cell, as_number, as_text

#: The unit of a level: a share of the rows, standard deviations, a multiplier, hours, a number of
#: rows, or something else.
Unit = Literal["share", "deviations", "times", "hours", "rows", "other"]
NATURAL, NONE = "natural", "none"


def _share_or_natural(value: Any) -> Any:
    if str(value).casefold() == NATURAL:
        return NATURAL
    if type(value) not in (int, float) or not 0 < value < 1:
        raise InputError(f"should be natural or a share between 0 and 1, not {value!r:.40}.")
    return float(value)


def _code(value: Any) -> Any:
    """Read the number or the text that a cell is set to, or "none"."""
    if value is None or str(value).casefold() == NONE:
        return NONE
    if not isinstance(value, str | int | float) or not (text := as_text(as_cell(value))):
        raise InputError(f"should be none, a number or a word, not {value!r:.40}.")
    if isfinite(number := as_number(text)):
        return int(number) if number.is_integer() else number
    return text


def _respelling(value: Any) -> str:
    word = as_text(as_cell(value)).casefold()
    word = {"": NONE, "0": NONE, "false": NONE, "1": "case", "true": "case"}.get(word, word)
    if word not in (NONE, "case", "upper", "lower", "space"):
        raise InputError(
            f"should be none, case, upper, lower or space, not {value!r:.40}. To respell only "
            "some rows, give the factor a `share`."
        )
    return word


@dataclass(frozen=True)
class Suits:
    """The columns that a kind of fault can change."""

    words: str
    test: Callable[[Traits], bool]


def _any(traits: Traits) -> bool:
    return True


def _is_number(traits: Traits) -> bool:
    return traits.sort == "number"


def _is_date(traits: Traits) -> bool:
    return traits.sort == "date"


def _is_no_date(traits: Traits) -> bool:
    return traits.sort != "date"


def _has_categories(traits: Traits) -> bool:
    return traits.sort in ("text", "flag") and traits.distinct > 0


def _takes_new_values(traits: Traits) -> bool:
    return traits.sort in ("text", "id")


def _has_letters(traits: Traits) -> bool:
    return bool(traits.respellings)


ANY, _NUMBERS = Suits("columns", _any), Suits("numeric columns", _is_number)
_NO_DATES = Suits("columns other than dates", _is_no_date)


@dataclass(frozen=True)
class Kind:
    name: str
    change: Callable[[Split, Side, Any, Draws], Split]
    #: The fault in words: as a noun phrase, and as a clause that starts with "{} is" or "{} has".
    #: {} stands for the columns or the class. Neither names the level.
    noun: str
    clause: str = ""
    #: The columns that the fault can change, or None if it changes labels or drops rows.
    suits: Suits | None = ANY
    unit: Unit = "share"
    #: The type of its levels, and the level at which it changes nothing.
    levels: Any = between(0, 1)  # noqa: RUF009
    neutral: Any = 0.0
    side: Side = "test"
    #: The keys that it takes in a study file, beside ``stage`` and ``says``.
    keys: tuple[str, ...] = ("columns", "where", "depends_on", "share")
    #: The levels that `stress` tries.
    scanned: tuple[Any, ...] = ()
    #: A word or two for the head of a column.
    title: str = ""
    #: What the level is, for the report of `stress`.
    meaning: str = ""
    #: Proposes the levels at which it might explain a column of a batch, for `diagnose`.
    fit: Callable[[Evidence], Iterable[Guess]] | None = None


_CODE_OPTIONS: dict[str, Any] = {
    "suits": _NO_DATES,
    "unit": "other",
    "levels": Annotated[Any, BeforeValidator(_code)],
    "neutral": NONE,
}
_CLASS_OPTIONS: dict[str, Any] = {"suits": None, "side": "train"}
_ROW_KEYS = ("where", "depends_on", "share")
#: The kinds are applied in this order, so a blanked cell stays blank unless it is filled, and rows
#: are dropped last.
_DEFINITIONS = (
    Kind(
        "stale", changes.stale, "stale values in {}", unit="rows", levels=between(0, 10**9, int),
        neutral=0, scanned=(1,), title="stale",
        meaning="How many rows earlier, in time and within the group, the value comes from.",
    ),
    Kind(
        "shuffle", changes.shuffle, "mixed-up values in {}", "{} is mixed up between rows",
        scanned=(1.0,), title="mixed up",
        meaning="The share of the rows that get another row's value.",
        fit=fits.always,
    ),
    Kind(
        "swap-categories", changes.swap_categories, "wrong categories in {}",
        "{} has a wrong category", Suits("text columns and flags", _has_categories),
        scanned=(0.2,), title="wrong category",
        meaning="The share of the rows that get another of the categories, or the opposite flag.",
        fit=fits.always,
    ),
    Kind(
        "swap-columns", changes.swap_columns, "swapped values in {}", "{} has changed places",
        scanned=(1.0,), title="swapped",
        meaning="The share of the rows in which two neighbouring columns change places.",
        fit=fits.swap_columns,
    ),
    Kind(
        "respell", changes.respell, "respelled values in {}",
        suits=Suits("text columns with letters", _has_letters), unit="other",
        levels=Annotated[Any, BeforeValidator(_respelling)], neutral=NONE,
        scanned=("case", "space"), title="spelling",
        meaning="Whether the text changes its letter case, or gains a space at its end.",
        fit=fits.respell,
    ),
    Kind(
        "new-category", changes.new_category, "an unseen category in {}",
        "{} has an unseen category", Suits("text columns and IDs", _takes_new_values),
        scanned=(1.0,), title="unseen",
        meaning="The share of the rows that get a category or an ID that is new.",
        fit=fits.new_category,
    ),
    Kind(
        "outliers", changes.outliers, "extreme values in {}", "{} has extreme values", _NUMBERS,
        scanned=(0.1,), title="outliers",
        meaning="The share of the rows that are moved three ranges outside the range, or as far "
        "as is possible.",
        fit=fits.outliers,
    ),
    Kind(
        "noise", changes.noise, "noise in {}", suits=_NUMBERS, unit="deviations",
        levels=between(0, 1e6), scanned=(1.0,), title="noise",
        meaning="The size of the added normal noise, in the column's standard deviations.",
        fit=fits.noise,
    ),
    Kind(
        "shift", changes.shift, "shifted values in {}", suits=_NUMBERS, unit="deviations",
        levels=between(-1e6, 1e6), scanned=(1.0, -1.0), title="shift",
        meaning="What is added to the values, in standard deviations or, for dates, in hours.",
        fit=fits.shift,
    ),
    Kind(
        "scale", changes.scale, "rescaled values in {}", suits=_NUMBERS, unit="times",
        levels=between(-1e12, 1e12), neutral=1.0, scanned=(10.0, 0.1), title="units",
        meaning="What the values are multiplied by, as after a change of units.",
        fit=fits.scale,
    ),
    Kind(
        "stuck", changes.stuck, "a stuck value in {}", "{} is stuck at one value",
        keys=("columns", *_ROW_KEYS, "value"), scanned=(1.0,), title="stuck",
        meaning="The share of the rows that get the median, or the commonest category.",
        fit=fits.stuck,
    ),
    Kind(
        "sentinel", changes.sentinel, "a code in place of {}", scanned=(0, -999), title="code",
        meaning="The code that replaces the value, as when it stands for a missing one.",
        fit=fits.sentinel, **_CODE_OPTIONS,
    ),
    Kind(
        "blank", changes.blank, "missing values in {}", "{} is missing", scanned=(1.0,),
        title="missing", meaning="The share of the rows in which the value is missing.",
        fit=fits.blank,
    ),
    Kind(
        "fill", changes.fill, "filled gaps in {}", scanned=(0,), title="filled",
        meaning="What a missing value is replaced by.", fit=fits.fill, **_CODE_OPTIONS,
    ),
    Kind(
        "mislabel", changes.mislabel, "wrong labels on rows of {}", "{} has a wrong label",
        keys=("from", "to", *_ROW_KEYS), **_CLASS_OPTIONS,
    ),
    Kind(
        "new-class", changes.new_class, "withheld rows of {}", "{} is withheld",
        keys=("class", *_ROW_KEYS), **_CLASS_OPTIONS,
    ),
    Kind(
        "prior", changes.prior, "another share of {}", suits=None, neutral=NATURAL,
        keys=("class",), levels=Annotated[float | str, BeforeValidator(_share_or_natural)],
    ),
)  # fmt: skip
KINDS = {kind.name: kind for kind in _DEFINITIONS}
#: What ``shift`` is in dates. Its default levels are those of a distant time zone.
SHIFT_OF_DATES = replace(
    KINDS["shift"],
    change=changes.shift_dates,
    noun="shifted times in {}",
    suits=Suits("dates", _is_date),
    unit="hours",
    scanned=(8.0, -8.0),
    fit=fits.shift_dates,
)
#: What `diagnose` replays if a column's numbers are wrong in a way that no other kind explains.
DISTORTED = Kind(
    "distorted", changes.distort, "distorted values in {}", "{} has distorted values", ANY,
    fit=fits.distort,
)  # fmt: skip
