"""Damage in plain pandas, which shares no code with spdoe's faults."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype as is_number


def is_text(column):
    return not is_number(column)


def _is_measured(column):
    return is_number(column) and column.nunique() > 4


def _one_of(*levels):
    return lambda column, rng: levels[rng.integers(len(levels))]


def _deviations(*levels):
    return lambda column, rng: float(f"{rng.choice(levels) * column.std():.3g}")


def _seen_value(column, rng):
    return column.dropna().sample(random_state=rng).item()


def _other_codes(column, rng):
    """Give each category the code of the next, in a random order."""
    codes = rng.permutation(column.dropna().unique().tolist()).tolist()
    return dict(zip(codes, codes[1:] + codes[:1], strict=True))


def _bounds(column, rng):
    return column.quantile(_one_of([0, 0.5], [0, 0.75], [0.5, 1], [0.3, 0.7])(column, rng)).tolist()


def _leading_place(column, rng):
    """Return the place value of the first digit of a large value, such as 100 for 742."""
    return 10 ** np.floor(np.log10(column[column != 0].abs().quantile(0.75)))


def _respell(x, level, rng):
    return x.str.swapcase() if level == "case" else x + " "


@dataclass(frozen=True)
class Kind:
    #: Takes a column, the level and a generator, and returns the column with every row damaged.
    change: Callable
    #: Says whether a column can have this damage.
    suits: Callable = lambda column: True
    #: Draws a level for a column.
    level: Callable = lambda column, rng: None
    shares: tuple[float, ...] = (0.1, 0.3, 0.5, 1, 1)


#: The kinds for which spdoe has a fault.
KNOWN = {
    "missing": Kind(lambda x, level, rng: x.mask(x.notna())),
    "code": Kind(lambda x, level, rng: level, _is_measured, _one_of(0, -1, -999, 9999)),
    "stuck": Kind(lambda x, level, rng: level, level=_seen_value),
    "filled gaps": Kind(
        lambda x, level, rng: x.fillna(level),
        lambda x: is_number(x) and x.isna().mean() > 0.02,
        lambda x, rng: rng.choice([0, 0, -1, round(x.mean(), 2)]),
        (0.5, 1, 1),
    ),
    "units": Kind(
        lambda x, level, rng: x * level, _is_measured, _one_of(12, 100, 0.01, 2.54, 0.4536, 0.1)
    ),
    "shift": Kind(lambda x, level, rng: x + level, _is_measured, _deviations(-2, -1, 0.5, 1, 2)),
    "noise": Kind(
        lambda x, level, rng: x + rng.normal(0, level, len(x)), _is_measured, _deviations(0.5, 1, 2)
    ),
    "outliers": Kind(
        lambda x, level, rng: x + level * rng.choice([-1, 1], len(x)) * rng.uniform(1, 2, len(x)),
        _is_measured,
        _deviations(4, 8),
        (0.02, 0.05, 0.1),
    ),
    "respelled": Kind(_respell, is_text, _one_of("case", "space")),
    "new category": Kind(lambda x, level, rng: "never seen", is_text),
    "wrong category": Kind(
        lambda x, level, rng: rng.choice(x.dropna().unique().tolist(), len(x)), is_text
    ),
    # A swap takes its values from the other column, so `Damage.apply` makes the change.
    "swap": Kind(lambda x, level, rng: x, shares=(0.3, 1, 1)),
}
SHUFFLE = {"shuffle": Kind(lambda x, level, rng: rng.permutation(x.to_numpy()), shares=(0.5, 1, 1))}
_MOSTLY_ALL = (0.5, 1, 1, 1)
#: The kinds for which it has none.
UNKNOWN = {
    "log": Kind(
        lambda x, level, rng: np.log1p(x.clip(lower=0)),
        lambda x: _is_measured(x) and x.min() >= 0,
        shares=_MOSTLY_ALL,
    ),
    "rounding": Kind(
        lambda x, level, rng: (x / level).round() * level,
        _is_measured,
        _deviations(2, 3, 4),
        _MOSTLY_ALL,
    ),
    "clipping": Kind(lambda x, level, rng: x.clip(*level), _is_measured, _bounds, _MOSTLY_ALL),
    "affine": Kind(
        lambda x, level, rng: level[0] * x + level[1],
        _is_measured,
        _one_of((1.8, 32), (0.5556, -17.78), (10, 50)),
        _MOSTLY_ALL,
    ),
    "sign flip": Kind(lambda x, level, rng: -x, _is_measured, shares=_MOSTLY_ALL),
    "permuted codes": Kind(
        lambda x, level, rng: x.map(level), lambda x: x.nunique() <= 20, _other_codes, _MOSTLY_ALL
    ),
    "truncated digits": Kind(
        lambda x, level, rng: np.fmod(x, level),
        lambda x: _is_measured(x) and x.quantile(0.75) >= 10,
        _leading_place,
        _MOSTLY_ALL,
    ),
    "absolute value": Kind(
        lambda x, level, rng: x.abs(),
        lambda x: _is_measured(x) and (x < 0).mean() > 0.1,
        shares=_MOSTLY_ALL,
    ),
    "units in a segment": Kind(KNOWN["units"].change, _is_measured, KNOWN["units"].level, (1,)),
    "stuck in a segment": Kind(KNOWN["stuck"].change, level=_seen_value, shares=(1,)),
}
KINDS = KNOWN | SHUFFLE | UNKNOWN


@dataclass(frozen=True)
class Damage:
    kind: str
    #: One column, or the two of a swap.
    columns: tuple[str, ...]
    level: Any
    share: float
    #: The column and the value that mark the only rows to be hit.
    segment: tuple[str, Any] | None
    seed: int

    def apply(self, rows):
        rng = np.random.default_rng(self.seed)
        hit = pd.Series(rng.random(len(rows)) < self.share, rows.index)
        if self.segment:
            hit &= rows[self.segment[0]] == self.segment[1]
        if self.kind == "swap":
            values = [rows[name] for name in reversed(self.columns)]
        else:
            values = [KINDS[self.kind].change(rows[self.columns[0]], self.level, rng)]
        changed = zip(self.columns, values, strict=True)
        return rows.assign(**{name: rows[name].mask(hit, new) for name, new in changed})


def draw(kind, X, weights, rng):
    """Return damage to one of the columns that ``weights`` lists, or None if none suits it."""
    weights = weights[[name for name in weights.index if KINDS[kind].suits(X[name])]]
    if weights.empty:
        return None
    name = weights.sample(weights=weights, random_state=rng).index[0]
    columns, segment = (name,), None
    if kind == "swap":
        alike = [c for c in weights.index if c != name and is_text(X[c]) == is_text(X[name])]
        if not alike:
            return None
        columns += (alike[rng.integers(len(alike))],)
    if kind.endswith("segment"):
        segments = [
            (other, value)
            for other in X.columns.drop(name)
            for value, share in X[other].value_counts(normalize=True).items()
            if 0.15 < share < 0.7
        ]
        segment = segments[rng.integers(len(segments))]
    level, share = KINDS[kind].level(X[name], rng), float(rng.choice(KINDS[kind].shares))
    return Damage(kind, columns, level, share, segment, int(rng.integers(2**31)))
