"""What the reports of `design` and `analyze` both say about factors, runs and aliases."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from spdoe.analysis.checks import ALIASED
from spdoe.design.coding import Coding
from spdoe.design.factors import Factor
from spdoe.design.terms import Term
from spdoe.experiments.plan_file import INFLATED
from spdoe.experiments.study import Plots
from spdoe.report.blocks import Table
from spdoe.report.checks import Caveat
from spdoe.report.tables import Column, table
from spdoe.report.words import count, figures, level, listed, with_unit

#: A table of terms or categories has at most this many rows.
MOST_ROWS = 70
#: For each fitted term, the omitted terms that its estimate includes, with their weights.
Aliases = Mapping[Term, Mapping[Term, float]]
Settings = Sequence[Sequence[Any]]


def size_of_experiment(runs: Settings, blocks: Sequence[str] | None, whole_plots: int) -> str:
    """Count the runs, factors, blocks and whole plots, as in "8 runs of 3 factors in 2 blocks"."""
    groups = {"block": len(set(blocks or ())), "whole plot": whole_plots}
    within = listed(count(n, name) for name, n in groups.items() if n > 1)
    size = f"{count(len(runs), 'run')} of {count(len(runs[0]), 'factor')}"
    return f"{size} in {within}" if within else size


def _settings(factor: Factor, values: Iterable[Any], most: int) -> str:
    """List a factor's settings, or give their range if there are more than ``most`` numbers."""
    used = sorted(set(values), key=None if factor.numeric else factor.code)
    if factor.numeric and len(used) > most:
        return f"{level(used[0])} to {level(used[-1])}"
    return listed(map(level, used), 12)


def factors_sentence(factors: Sequence[Factor], runs: Settings) -> str:
    """Name each factor with its categories, or with the range of its settings in the runs."""
    pairs = zip(factors, zip(*runs, strict=True), strict=True)
    each = (with_unit(f.name, f"{_settings(f, x, 2)} {f.unit}".strip()) for f, x in pairs)
    return f"We varied {listed(each, 30)}."


def region_sentence(coding: Coding) -> str:
    """State the mixture's total and the constraints, if there are any."""
    space, parts = coding.space, []
    if space and space.mixture:
        names = listed((space.factors[i].name for i in space.components), 12)
        parts.append(f"In every run, {names} sum to {level(space.mixture.total)}.")
    if space and space.constraints:
        stated = dict.fromkeys(constraint.text for constraint in space.constraints)
        parts.append(f"The settings must meet {listed(stated, 20)}.")
    return " ".join(parts)


def factor_table(
    coding: Coding, runs: Settings, plots: Plots | None, note: str = ""
) -> list[Table]:
    """Give each factor's kind, its levels, and its settings in the runs if some have others."""
    factors, values = coding.factors, list(zip(*runs, strict=True))

    def kind(i: int) -> str:
        f = factors[i]
        name = "integer" if f.integer else "numeric" if f.numeric else "categorical"
        name = "component" if i in coding.components else name
        return name + ", log scale" * f.log + ", hard to change" * bool(plots and i in plots.hard)

    in_runs = Column.text("Settings in the runs", lambda i: _settings(factors[i], values[i], 7))
    return table(
        range(len(factors)),
        Column.name("Factor", lambda i: with_unit(factors[i].name, factors[i].unit)),
        Column.text("Kind", kind),
        Column.text("Levels", lambda i: listed(map(level, factors[i].levels), 12)),
        in_runs if [set(f.levels) for f in factors] != list(map(set, values)) else None,
        caption=f"{region_sentence(coding)} {note}",
    )


def inflation(coding: Coding, vif: Mapping[Term, float], subject: str) -> Iterator[Caveat]:
    """Warn of terms with a large variance inflation factor, which a mixture's always have."""
    if (large := [term for term in vif if vif[term] > INFLATED]) and not coding.components:
        names, most = listed(map(coding.spell, large), 4), figures(max(vif.values()), 2)
        text = f"The variance inflation of {names} is up to {most}."
        yield Caveat("inflation", f"{subject} are hard to tell apart.", text)


def full_aliases(
    coding: Coding, aliases: Aliases, active: Sequence[Term], lead: str
) -> Iterator[Caveat]:
    """Warn of the ``active`` terms that have a complete alias, and name the likeliest first."""
    name, columns = coding.spell_column, coding.split(active)
    mains, chains = {term[0] for term in columns if len(term) == 1}, []
    for term in columns:
        if rivals := [other for other, weight in aliases[term].items() if abs(weight) > ALIASED]:
            rivals.sort(key=lambda other: -len(mains & set(other)))
            chains.append(f"{name(term)} from {listed(map(name, rivals), 3)}")
    if chains:
        more = f"; the same holds for {len(chains) - 3} more" if len(chains) > 3 else ""
        text = f"The runs cannot tell {'; '.join(chains[:3])}{more}."
        yield Caveat("aliased", lead, f"{text} The key augment plans runs that separate them.")


def partial_aliases(
    coding: Coding, aliases: Aliases, terms: Sequence[Term], subject: str, advice: str = ""
) -> Iterator[Caveat]:
    """Warn if the main effects among ``terms`` include a notable part of omitted terms."""
    mains = coding.split([term for term in terms if len(term) == 1])
    weights = [abs(w) for term in mains for w in aliases[term].values() if abs(w) <= ALIASED]
    if (most := max(weights, default=0)) >= 0.1:
        text = f"Each main effect includes up to {most:.2f} of an omitted term. {advice}"
        yield Caveat("partly-aliased", f"Interactions could distort {subject}.", text.strip())
