"""Real changes of population. Rows are selected from the pool, and no value is changed."""

import numpy as np


def _score(column):
    """Return standardised ranks, in which a missing value lies in the middle."""
    ranks = column.rank()
    return ((ranks - ranks.mean()) / ranks.std()).fillna(0)


def _numbers(pool):
    return [name for name in pool.select_dtypes("number") if pool[name].nunique() > 2]


def _on_column(pool, rng):
    name, slope = rng.choice(_numbers(pool)), rng.choice([-1, -0.5, 0.5, 1])
    return slope * _score(pool[name]), f"{slope:+g} {name}"


def _on_combination(pool, rng):
    names, signs = rng.choice(_numbers(pool), 3, replace=False), rng.choice([-1, 1], 3)
    terms = list(zip(signs, names, strict=True))
    total = sum(sign * _score(pool[name]) for sign, name in terms)
    return _score(total), " ".join(f"{sign:+d} {name}" for sign, name in terms)


def _on_category(pool, rng):
    names = [name for name in pool if name != "y" and pool[name].nunique() <= 20]
    shares = {name: pool[name].value_counts(normalize=True) for name in names}
    choices = [(n, v) for n in names for v, share in shares[n].items() if 0.08 < share < 0.7]
    (name, value), odds = choices[rng.integers(len(choices))], rng.choice([0.2, 3, 6])
    return np.log(odds) * (pool[name] == value), f"{name} = {value} x{odds:g}"


def _on_class(pool, rng):
    odds = rng.choice([0.4, 2, 3])
    return np.log(odds) * pool.y, f"y = 1 x{odds:g}"


#: Each returns the logarithm of every row's weight, and a description.
SHIFTS = {
    "column": _on_column,
    "combination": _on_combination,
    "category": _on_category,
    "class": _on_class,
}


def draw(pool, rows, shift, rng):
    """Return a batch without repeated rows, and a description of the shift, which may be empty."""
    log_weights, words = SHIFTS[shift](pool, rng) if shift else (0, "")
    keys = np.asarray(log_weights + rng.gumbel(size=len(pool)))
    chosen = rng.permutation(np.argsort(-keys)[:rows])
    return pool.iloc[chosen].reset_index(drop=True), words
