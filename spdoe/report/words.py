"""Format numbers, lists and model terms for sentences and tables."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from textwrap import shorten
from typing import Any

from spdoe.analysis.inference import Estimate
from spdoe.analysis.rates import Bounded
from spdoe.design.factors import Plan
from spdoe.design.terms import Term, is_square

BLANK = "–"


def number(value: float, digits: int = 3, *, signed: bool = False) -> str:
    if not math.isfinite(value):
        return BLANK
    sign = "" if value == 0 else "−" if value < 0 else "+" if signed else ""
    return f"{sign}{abs(value):.{digits}f}"


def figures(value: float, digits: int = 4, *, signed: bool = False) -> str:
    """Round to ``digits`` significant digits, but keep all digits before the decimal point."""
    if not math.isfinite(value) or value == 0:
        return number(value, 0)
    if not 1e-4 <= abs(value) < 1e9:
        return f"{value:{'+' if signed else ''}.{digits - 1}e}".replace("-", "−")
    return number(value, max(digits - 1 - math.floor(math.log10(abs(value))), 0), signed=signed)


def to_scale(value: float, scale: float, *, signed: bool = False) -> str:
    """Round a value at the second significant digit of ``scale``, such as its standard error."""
    if not (math.isfinite(value) and math.isfinite(scale) and 1e-7 < scale < 1e9):
        return figures(value, signed=signed)
    decimals = max(1 - math.floor(math.log10(scale)), 0)
    return number(round(value, decimals), decimals, signed=signed)


def digits_for(estimate: Estimate) -> int:
    """Return 3 decimals, or up to 5 where fewer would hide the interval's width."""
    return 3 + (0 < estimate.margin < 0.002) + (0 < estimate.margin < 0.0002)


def change(estimate: Estimate, digits: int | None = None) -> str:
    return number(estimate.value, digits or digits_for(estimate), signed=True)


def interval(estimate: Estimate, digits: int | None = None) -> str:
    if not math.isfinite(estimate.margin):
        return "no interval"
    ends = (
        number(x, digits or digits_for(estimate), signed=True)
        for x in (estimate.low, estimate.high)
    )
    return " to ".join(ends)


def with_interval(estimate: Estimate | Bounded) -> str:
    """Format a change or a value with its 95% interval."""
    if isinstance(estimate, Bounded):
        value, ends = number(estimate.value), bounds(estimate)
    else:
        value, ends = change(estimate), interval(estimate)
    return f"{value} (95% interval: {ends})" if math.isfinite(estimate.low) else value


def bounds(estimate: Bounded, *, signed: bool = False, digits: int | None = None) -> str:
    ends = estimate.low, estimate.high
    if math.isnan(estimate.low):
        return BLANK
    digits = digits or 3 + any(1e-9 < abs(end) < 0.001 for end in ends)
    return " to ".join(number(end, digits, signed=signed) for end in ends)


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else number(p)


def is_p(p: float) -> str:
    """Format a p value as a statement, such as "p = 0.031"."""
    return "p < 0.001" if p < 0.001 else f"p = {number(p)}"


def level(value: Any) -> str:
    return f"{value:.{6 if abs(value) < 1e5 else 12}g}" if isinstance(value, float) else str(value)


def sentence_case(text: str) -> str:
    return text[:1].upper() + text[1:]


def quoted(message: str, width: int) -> str:
    return f"“{shorten(message, width, placeholder='…')}”"


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'s' if amount != 1 else ''}"


def listed(items: Iterable[object], most: int = 7) -> str:
    """Join as "a, b and c", with "and 3 more" past ``most`` items."""
    words = [str(item) for item in items]
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def in_runs(runs: list[int]) -> str:
    return f"in run{'s' if len(runs) > 1 else ''} {listed(runs)}"


def shared_settings(plan: Plan, runs: Iterable[int]) -> list[str]:
    """Return "factor = level" for each factor that has one level in the runs at these positions."""
    plan = plan.whole()
    columns = zip(*(plan.runs[run] for run in runs), strict=True)
    return [
        f"{name} = {level(column[0])}"
        for name, column in zip(plan.names, columns, strict=True)
        if len(set(column)) == 1
    ]


def alias_chain(others: Mapping[Term, float], spell: Callable[[Term], str], most: int = 15) -> str:
    """Format a term's aliases as a weighted sum, with the largest weight first."""
    parts = [
        f"{'+' if weight > 0 else '−'}\u00a0"
        + (f"{number(abs(weight), 2)}\u00a0" if round(abs(weight), 9) != 1 else "")
        + spell(other)
        for other, weight in sorted(others.items(), key=lambda pair: -abs(pair[1]))
    ]
    return " ".join(parts[:most]) + (f" and {len(parts) - most} more" if len(parts) > most else "")


def with_unit(name: str, unit: str) -> str:
    return f"{name} ({unit})" if unit else name


def model_name(terms: Sequence[Term], components: Sequence[int] = ()) -> str:
    """Count a model's terms by their kind. ``components`` are those of a mixture."""
    blending = [(i,) for i in components[:1]]
    kinds = Counter(
        "square" if is_square(term) else "interaction" if len(term) > 1 else "main effect"
        for term in terms
        if term not in blending
    )
    first = [f"the linear blending of {len(components)} components"] if components else []
    return listed([*first, *(count(n, kind) for kind, n in kinds.items())]) or "no term"


def direction(axis: Sequence[float], names: Sequence[str]) -> str:
    """Format the largest components of a unit vector, each with its factor's name."""
    largest = sorted(zip(axis, names, strict=True), key=lambda pair: -abs(pair[0]))[:4]
    return " ".join(
        f"{number(x, 2, signed=True)}\u00a0{name}" for x, name in largest if abs(x) >= 0.1
    )


def rows_named(rows: Sequence[object]) -> str:
    return f"row{'s' if len(rows) > 1 else ''} {listed(rows)}"
