"""The caveats of a study of several tables."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from spdoe.report.checks import Caveat, Check, unfinished
from spdoe.report.words import count, listed

if TYPE_CHECKING:
    from spdoe.several.report.summary import Summary

_FEW_TABLES, _MOST_CAVEATS = 5, 5
#: The kinds of caveat on a single table that also affect the means. Other kinds appear only in that
#: table's section.
_SERIOUS_KINDS = (
    "unfinished", "failed", "data", "worse", "guessing", "unreached",
    "miscalibrated", "plasmode", "alias", "resolution", "not-probabilities", "unconfirmed",
)  # fmt: skip


def _unfinished(summary: "Summary") -> Iterator[Caveat]:
    if len(summary.each) < len(summary.study.tables):
        yield unfinished((len(summary.each), len(summary.study.tables)), "tables")


def _on_single_tables(summary: "Summary") -> Iterator[Caveat]:
    by_kind: dict[str, dict[str, Caveat]] = defaultdict(dict)
    for name, single in summary.each.items():
        for caveat in single.caveats:
            by_kind[caveat.kind].setdefault(name, caveat)
    for kind in [kind for kind in _SERIOUS_KINDS if kind in by_kind][:_MOST_CAVEATS]:
        (name, first), *others = by_kind[kind].items()
        more = f" The same applies to {listed((n for n, _ in others), 4)}." if others else ""
        yield Caveat(kind, f"On {name}: {first.lead}", first.text + more, first.minor)


def _unranked(summary: "Summary") -> Iterator[Caveat]:
    if summary.ranking is None:
        return
    studies = (single.result.study for single in summary.each.values())
    entered = {c.label for study in studies for c in study.candidates if not c.reference}
    if lacking := sorted(entered - set(summary.ranking.labels)):
        lead = f"{listed(lacking)} lacks a result on some table, and is not ranked."
        yield Caveat("unranked", lead, "The section of each table says why.")


def _sample_of_tables(summary: "Summary") -> Iterator[Caveat]:
    text = "The means hold for similar tables, unless these were picked for their results."
    if len(summary.each) < _FEW_TABLES:
        lead = f"With only {count(len(summary.each), 'table')}, little can be shown across them."
        yield Caveat("few-tables", lead, f"More rows do not help; more tables do. {text}")
    else:
        yield Caveat("tables", "The tables are treated as a random sample.", text)


CHECKS: tuple[Check["Summary"], ...] = _unfinished, _on_single_tables, _unranked, _sample_of_tables
