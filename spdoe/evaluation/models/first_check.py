"""Try a model on a few rows before any work, to find the reading of the table that it takes.

A schema settles most columns. For the others, the model gets pandas' reading unless it raises an
error on that and accepts another, or unless it tells apart the values of another reading only.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError

from spdoe.errors import InputError
from spdoe.evaluation.models.casting import TYPED_REMEDY, Offer, example_of, unknown_values
from spdoe.evaluation.models.inputs import Form
from spdoe.execution.jobs import in_words
from spdoe.inputs.edits import with_values
from spdoe.inputs.readings import as_numbers, as_texts, is_text
from spdoe.inputs.table.cells import truncate_list

#: The rows that are drawn at random, and those added for each column that has rival readings.
_ROWS, _TELLING_ROWS = 400, 20
_MOST_SINGLE_TRIES = 30
#: A value that no model knows.
_UNHEARD_OF = "spdoe-unseen"
#: A way to read a column, and the column's name.
Reading = tuple[str, str]
#: Calls the model on some rows, given with their positions in the table, and returns its output.
Ask = Callable[[Any, np.ndarray], Any]
#: Runs a function under the study's time limit, and returns its result.
Run = Callable[[Callable[[], Any]], Any]


@dataclass(frozen=True)
class Taken:
    """The table as a model has accepted it."""

    offer: Offer
    form: Form
    #: What the model returned for the rows that were tried.
    output: Any = None


def first_check(offers: Sequence[Offer], ask: Ask, run: Run, rows: np.ndarray) -> Taken:
    """Return the first reading that the model accepts, or raise an error that names the columns.

    ``rows`` holds the positions of rows that must be among those tried.
    """
    errors = []
    for offer in offers:
        outcome = run(partial(_negotiate, _Trial.of(offer, ask, rows)))
        if isinstance(outcome, str):
            errors.append(outcome)
            continue
        form, chosen, output, unknown = outcome
        for name in unknown:
            raise unknown_values(name, offer.columns[name], 1)
        columns = offer.columns | {name: offer.others[way, name] for way, name in chosen}
        ways = offer.ways | {name: way for way, name in chosen}
        return Taken(replace(offer, columns=columns, ways=ways), offer.forms[form], output)
    raise InputError(_refusal(offers[0], errors[0]))


@dataclass(frozen=True)
class _Trial:
    """A few rows of an offer, which can be sent to another process."""

    ask: Ask
    rows: np.ndarray
    frame: pd.DataFrame
    labels: dict[str, Any]
    forms: list[Form]
    others: dict[Reading, pd.Series]
    rivals: list[Reading]
    inert: list[str]
    hashed: list[str]

    @classmethod
    def of(cls, offer: Offer, ask: Ask, needed: np.ndarray) -> "_Trial":
        frame = offer.frame()
        chosen = [needed, np.random.default_rng(0).permutation(len(frame))[:_ROWS]]
        for (_, name), other in offer.others.items():
            # A reading may differ from the first only in a few rows, such as those with a gap.
            usual = offer.columns[name]
            chosen.append(np.flatnonzero(other.isna() != usual.isna())[:_TELLING_ROWS])
        for way, name in offer.rivals:
            differs = as_texts(offer.others[way, name]) != as_texts(offer.columns[name])
            chosen.append(np.flatnonzero(differs)[:_TELLING_ROWS])
        rows = np.unique(np.concatenate(chosen)).astype(int)
        frame = frame.iloc[rows]
        others = {
            key: other.iloc[rows].set_axis(frame.index) for key, other in offer.others.items()
        }
        labels = offer.readings.labels
        return cls(
            ask, rows, frame, labels, offer.forms, others, offer.rivals, offer.inert, offer.hashed
        )

    def output(self, form: int, chosen: Sequence[Reading], **replaced: Any) -> Any:
        frame = self.frame.copy(deep=False)
        for name, column in ({n: self.others[way, n] for way, n in chosen} | replaced).items():
            frame[self.labels[name]] = column
        handed = self.forms[form]
        kept = {k: v for k, v in handed.categories.items() if frame[k].dtype == "category"}
        return self.ask(replace(handed, categories=kept)(frame), self.rows)

    def candidates(self) -> Iterator[tuple[int, list[Reading]]]:
        """Yield each form with the readings to use in place of the first, the likeliest first."""
        ways = list(dict.fromkeys(way for way, _ in self.others))
        mixes = (mix for size in range(3) for mix in combinations(ways, size))
        # Of two ways to read one column, the earlier one counts.
        together = (
            list({n: (w, n) for w, n in reversed(self.others) if w in mix}.values())
            for mix in mixes
        )
        alone = ([reading] for reading in list(self.others)[:_MOST_SINGLE_TRIES])
        for chosen in dict.fromkeys(tuple(sorted(c)) for c in (*together, *alone)):
            yield from ((form, list(chosen)) for form in range(len(self.forms)))

    def column(self, chosen: list[Reading], name: str) -> pd.Series:
        readings = (self.others[reading] for reading in chosen if reading[1] == name)
        return next(readings, self.frame[self.labels[name]])

    def ignores(self, form: int, chosen: list[Reading], name: str) -> bool:
        """Tell whether the output stays the same when a column's values change places."""
        column = self.column(chosen, name)
        moved = column.sample(frac=1, random_state=0).set_axis(column.index)
        outputs = self.output(form, chosen), self.output(form, chosen, **{name: moved})
        return not _differ(*outputs).any()

    def recognised(self, form: int, chosen: list[Reading], name: str) -> np.ndarray:
        """Mark the rows whose output would change if the column had a value that nobody knows."""
        column = self.column(chosen, name)
        unknown = pd.Series(_UNHEARD_OF, column.index)
        if column.dtype == "category":
            unknown = with_values(column, np.ones(len(column), bool), unknown)
        return _differ(self.output(form, chosen), self.output(form, chosen, **{name: unknown}))


def _negotiate(trial: _Trial) -> str | tuple[int, list[Reading], Any, list[str]]:
    """Return the first error or, if some reading works: the form, the readings, the model's output
    and the columns in which it recognises no value.
    """
    errors: list[str] = []
    for form, chosen in trial.candidates():
        # A library that is given a kind of frame it does not expect may crash.
        is_polars = form and trial.forms[form].container == "polars"
        if is_polars and not errors[0].startswith(("AttributeError", "TypeError")):
            continue
        try:
            output = trial.output(form, chosen)
            break
        except Exception as error:
            errors.append(in_words(error))
            if isinstance(error, NotFittedError | OSError | MemoryError):  # no reading mends these
                return errors[0]
    else:
        return errors[0]
    for reading in chosen[:]:  # keep only the readings that the model needs
        with suppress(Exception):
            fewer = [other for other in chosen if other != reading]
            output, chosen = trial.output(form, fewer), fewer
    for way, name in trial.rivals:
        with suppress(Exception):
            rival = [*(other for other in chosen if other[1] != name), (way, name)]
            other = trial.output(form, rival)
            if (differs := _differ(output, other)).any() and not (
                trial.recognised(form, chosen, name)[differs].any()
            ):
                output, chosen = other, rival
    for name in trial.inert:
        rest, other_ways = [r for r in chosen if r[1] != name], []
        with suppress(Exception):
            ignored = trial.ignores(form, chosen, name)
            other_ways = [r for r in trial.others if r[1] == name and r not in chosen and ignored]
        for reading in other_ways:
            with suppress(Exception):
                if not trial.ignores(form, [*rest, reading], name):
                    output, chosen = trial.output(form, [*rest, reading]), [*rest, reading]
                    break
    unknown = []
    for name in trial.hashed:
        with suppress(Exception):
            unknown += [] if trial.recognised(form, chosen, name).any() else [name]
    return form, chosen, output, unknown


def _differ(first: Any, second: Any) -> np.ndarray:
    return (np.asarray(first) != np.asarray(second)).reshape(len(first), -1).any(axis=1)


def _refusal(offer: Offer, error: str) -> str:
    """Word a model's error on the clean rows, with the columns that are the likeliest cause."""
    if error.startswith(NotFittedError.__name__):
        return (
            "the model has not been fitted. Fit it before you save it, or name it under class or "
            "factory for spdoe to fit."
        )
    opening = f"the model cannot classify the table's rows: {error.rstrip('.')}."
    columns = {name: offer.columns[name] for name in offer.read}
    for problem in filter(None, map(offer.readings.problem, columns)):
        return f"{opening} {problem}"
    named = [name for name in columns if f"'{name}'" in error or f" {name}:" in error]
    others = [name for name, column in columns.items() if as_numbers(column) is None]
    gaps = [name for name, column in columns.items() if column.isna().any()]
    if "nan" in error.casefold() and gaps:
        return f"{opening} There are missing values in {truncate_list(map(repr, gaps))}."
    shown = [
        f"'{name}' as {'text' if is_text(columns[name]) else columns[name].dtype}, such as "
        f"{example_of(columns[name])}"
        for name in (named or others or list(columns))[:4]
    ]
    remedy = "Give each column the type that it had in training."
    remedy = remedy if offer.readings.typed else TYPED_REMEDY
    extra = (
        ""
        if offer.forms[0].fixed and len(offer.forms) == 1
        else " List under drop any column that the model does not take."
    )
    return f"{opening} It gets {'; '.join(shown)}. {remedy}{extra}"
