"""A caveat: a reason to trust a result less."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from spdoe.estimators.outputs import OutputKind
from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.evaluation.notice import Notice
from spdoe.evaluation.scoring import Decision
from spdoe.inputs.dataset import TableFacts
from spdoe.report.blocks import Paragraph
from spdoe.report.words import count, listed

_FEW_RARE_ROWS, _FEW_RARE_GROUPS = 30, 10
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


def notes(caveats: list[Caveat]) -> list[str]:
    """Return the caveats as lines for the terminal.

    Caveats about the data are left out, since they were shown as warnings when the table was read.
    """
    shown = (caveat for caveat in caveats if caveat.kind != "data" and not caveat.minor)
    return [f"Note: {caveat.lead} {caveat.text}".strip() for caveat in shown]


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
