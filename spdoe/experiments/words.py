"""Phrases that the reports of `design` and `analyze` share."""

from collections.abc import Sequence
from itertools import starmap
from typing import Any

from spdoe.design.factors import Factor
from spdoe.report.words import level, listed


def factors_sentence(factors: Sequence[Factor], runs: Sequence[Sequence[Any]]) -> str:
    """Name each factor with its categories, or with the range of its settings in the runs."""

    def described(i: int, factor: Factor) -> str:
        if not factor.numeric:
            return f"{factor.name} ({', '.join(map(level, factor.levels))})"
        values = sorted({run[i] for run in runs})
        ends = (" or " if len(values) == 2 else " to ").join(map(level, (values[0], values[-1])))
        return f"{factor.name} ({f'{ends} {factor.unit}'.strip()})"

    return f"We varied {listed(starmap(described, enumerate(factors)), 30)}."
