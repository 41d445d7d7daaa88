"""Experimental plans in coded units, and what they confound.

Every plan is a DataFrame with a row per run and a column per factor, low coded -1 and high +1.
``factors`` is a number, which names them A, B, C and so on, or a list of names.
"""

from spdoe.design.exchange import optimal
from spdoe.design.fractions import fractional_factorial
from spdoe.design.plans import alias_matrix, fold_over, full_factorial, plackett_burman
from spdoe.design.surfaces import (
    box_behnken,
    central_composite,
    definitive_screening,
    latin_hypercube,
)

__all__ = [
    "alias_matrix",
    "box_behnken",
    "central_composite",
    "definitive_screening",
    "fold_over",
    "fractional_factorial",
    "full_factorial",
    "latin_hypercube",
    "optimal",
    "plackett_burman",
]
