"""Caveats, which are reasons to trust a result less, and the checks that all commands share.

A check is a function from an analysis to its caveats. Each command lists its checks in a tuple,
the most serious first, and takes the wording of the common caveats from here.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from spdoe.estimators.outputs import OutputKind
from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.evaluation.notice import Notice
from spdoe.evaluation.scoring import Decision
from spdoe.inputs.dataset import TableFacts
from spdoe.report.blocks import Paragraph
from spdoe.report.words import count, listed, quoted

_FEW_RARE_ROWS, _FEW_RARE_GROUPS, _FEW_SPLITS = 30, 10, 5
#: A longer message of an error or a warning is shortened.
_LONGEST_MESSAGE = 200
#: Number of standard errors by which an AUC must exceed 0.5 to count as better than guessing.
_BEYOND_CHANCE = 2.5


@dataclass(frozen=True)
class Caveat:
    kind: str
    lead: str
    text: str
    #: A minor caveat could not change a decision, so page one and the terminal leave it out.
    minor: bool = False

    def as_dict(self) -> dict[str, str]:
        return {"kind": self.kind, "text": f"{self.lead} {self.text}"}

    def as_block(self) -> Paragraph:
        return Paragraph(self.text, self.lead, "note" if self.minor else "limit")


Analysis = TypeVar("Analysis")
Check = Callable[[Analysis], Iterable[Caveat]]


def run_checks(analysis: Analysis, checks: Iterable[Check[Analysis]]) -> list[Caveat]:
    return [caveat for check in checks for caveat in check(analysis)]


def notes(caveats: Iterable[Caveat]) -> list[str]:
    """Return the caveats as lines for the terminal.

    Caveats about the data are left out, since they were shown as warnings when the table was read.
    """
    shown = (caveat for caveat in caveats if caveat.kind != "data" and not caveat.minor)
    return [f"Note: {caveat.lead} {caveat.text}".strip() for caveat in shown]


def check_input(analysis: Any) -> Iterator[Caveat]:
    """Pass on the doubts that arose when the table was read and the study was prepared."""
    yield from table_caveats(analysis.study.table)
    yield from notice_caveats(analysis.study.notices)


def check_splits(analysis: Any) -> Iterator[Caveat]:
    """Warn if the intervals rest on few splits, or on a single period of time."""
    splits = analysis.study.splits
    if splits and 1 < splits.count < _FEW_SPLITS:
        yield Caveat(
            "few-splits",
            f"There are only {splits.count} different splits.",
            "The intervals rest on how the effects differ between them, so they are wide.",
        )
    if splits and splits.kind == "time" and not splits.periods:
        yield Caveat(
            "few-splits",
            f"The test rows have too few different values of {splits.column} to be cut into "
            "periods.",
            "The intervals assume that those rows are independent, and leave out how much another "
            "period would differ.",
        )


def unfinished(progress: tuple[int, int] | None, units: str = "fits", effect: str = "") -> Caveat:
    """Say that a study is unfinished. ``progress`` counts the units that are done and planned."""
    done = f": {progress[0]:,} of {progress[1]:,} {units} are done" if progress else ""
    advice = f"{effect} Run the study again to finish it.".strip()
    return Caveat("unfinished", f"The study is unfinished{done}.", advice)


def failed(messages: Mapping[str, str], effect: str) -> Iterator[Caveat]:
    """Say what failed, if anything did. ``messages`` has the error of each, by its name."""
    if messages:
        yield Caveat("failed", f"{listed(messages)} failed, so {effect}.", _first_of(messages))


def warned(messages: Mapping[str, str]) -> Iterator[Caveat]:
    """Say what gave a warning, if anything did. ``messages`` has the warning of each."""
    if messages:
        yield Caveat("warned", f"{listed(messages)} gave a warning.", _first_of(messages))


def _first_of(messages: Mapping[str, str]) -> str:
    name, message = next(iter(messages.items()))
    return (f"{name}: " if len(messages) > 1 else "") + quoted(message, _LONGEST_MESSAGE)


def guessing(names: Iterable[str], evidence: str) -> Caveat:
    return Caveat("guessing", f"{listed(names)} may be no better than guessing.", evidence)


def notice_caveats(notices: Iterable[Notice]) -> Iterator[Caveat]:
    return (Caveat(notice.kind, notice.lead, notice.text) for notice in notices)


def not_probabilities(
    outputs: Mapping[str, OutputKind], measures: Iterable[MeasureInfo], decision: Decision
) -> Iterator[Caveat]:
    """Warn where scores or bare labels are read as if they were probabilities."""
    for kind, harmed in (("scores", ("probabilities",)), ("labels", ("probabilities", "ranks"))):
        labels = [label for label, output in outputs.items() if output == kind]
        uses = [measure.name for measure in measures if measure.reads in harmed]
        uses += [] if decision.threshold is None else ["the threshold"]
        if labels and uses:
            what = "the softmax of the scores" if kind == "scores" else "1 for the class named"
            yield Caveat(
                "not-probabilities",
                f"{listed(labels)} {'gives' if len(labels) == 1 else 'give'} no probabilities.",
                f"For {listed(uses)}, {what} is used instead. That says more about the scale of "
                "the output than about the classifier. Calibrate the classifier first, for "
                "example with ScaledClassifier.",
            )


def ranks_well(auc: float, low: float, sizes: Iterable[float]) -> bool:
    """Tell whether an AUC is clearly above 0.5.

    ``low`` is the lower end of its interval, and ``sizes`` has the rows of each class in one test
    set. An interval from few splits is always wide, so the AUC also passes if it is well beyond
    what guessing would give on that many rows (the Mann-Whitney standard error).
    """
    present = [size for size in sizes if size > 0]
    rarest, rows = min(present), sum(present)
    chance = np.sqrt((rows + 1) / (12 * rarest * max(rows - rarest, 1)))
    return bool(low > 0.5 or auc - 0.5 > _BEYOND_CHANCE * chance)


def few_rare_rows(
    label: str, rows: int, measures: Iterable[MeasureInfo], more: str = ""
) -> Iterator[Caveat]:
    """Warn if the rarest class has too few test rows for reliable intervals.

    ``more`` is further text for the caveat. If it is given, the caveat is always yielded.
    """
    coarse = [m.name for m in measures if m.reads in ("assignments", "ranks") and not m.is_accuracy]
    text = ""
    if coarse and rows < _FEW_RARE_ROWS:
        text = f"With so few, the intervals of {listed(coarse)} are rough and may be too narrow. "
    if text := (text + more).strip():
        yield Caveat(
            "few-rare-rows", f"The class '{label}' has only {count(rows, 'test row')}.", text
        )


def few_rare_groups(groups: float, rows: int, measures: Iterable[MeasureInfo]) -> Iterator[Caveat]:
    """Say if every class has enough test rows, but those of one lie in few groups."""
    names = [m.name for m in measures if not m.is_accuracy]
    if names and groups < _FEW_RARE_GROUPS and rows >= _FEW_RARE_ROWS:
        yield Caveat(
            "few-rare-rows",
            f"The test rows of one class lie mostly in {count(int(groups), 'group')}.",
            f"The intervals of {listed(names)} are therefore wide and rough."
            if groups > 1
            else f"One group gives no interval for {listed(names)}.",
        )


def counted_as_zero(values: Mapping[tuple[str, MeasureInfo], np.ndarray]) -> Iterator[Caveat]:
    """Warn of the first measure that is 0 on some test sets, perhaps for lack of assigned rows.

    ``values`` maps a classifier and a measure to the measure's value on each test set.
    """
    for (label, measure), each in values.items():
        if measure.zero_unless_assigned and (zeros := int(np.sum(each == 0))) and each.size > 1:
            yield Caveat(
                "counted-as-zero",
                f"{measure.name} is 0 for {label} in {zeros:,} of {each.size:,} tests.",
                "Where no row is assigned to the class, it counts as 0, as in scikit-learn, and "
                "that pulls the mean down. Larger test sets or a lower threshold avoid that.",
            )
            return


def worse_than_chance(labels: list[str], what: str = "outputs matched to") -> Caveat:
    return Caveat(
        "worse",
        f"{listed(labels)} did worse than chance. Are the {what} the wrong classes?",
        "Scaling turns consistently wrong answers into right ones, so the scaled measures hide "
        "this.",
    )


def table_caveats(facts: TableFacts | None) -> Iterator[Caveat]:
    if doubts := facts and facts.warnings:
        rest = f" “The data” has {len(doubts) - 2} more." if len(doubts) > 2 else ""
        yield Caveat("data", "Check the input columns.", " ".join(doubts[:2]) + rest)
