"""The reasons to trust a diagnosis less."""

from collections.abc import Iterator

from spdoe.commands.diagnose.analysis import UNJUDGED, Diagnosed, Judged
from spdoe.commands.diagnose.diagnosis import UNEXPLAINED
from spdoe.commands.diagnose.study import FEWEST_ROWS
from spdoe.inputs.names import set_off
from spdoe.report import checks
from spdoe.report.checks import Caveat, Check
from spdoe.report.prose import prose
from spdoe.report.words import listed, sentence_case


def _unjudged(result: Diagnosed) -> Iterator[Caveat]:
    lacking = [batch for batch in result.batches if batch.status == UNJUDGED]
    failures = {f"The diagnosis of {b.entry.name}": b.failure for b in lacking if b.failure}
    yield from checks.failed(failures, "there is no verdict, though the model classifies the rows")
    if waiting := len(lacking) - len(failures):
        yield checks.unfinished((len(result.judged) - waiting, len(result.judged)), "batches")


def _reasons(batch: Judged) -> Iterator[str]:
    found = batch.diagnosis
    assert found is not None
    if "scores" in found.unexplained:
        yield "the model's scores are not distributed as they are in the replay"
    if "rows" in found.unexplained:
        yield f"the reference is worth only {found.effective_rows:,.0f} rows like the batch's"
    if "column" in found.unexplained:
        columns = listed((set_off(oddity.column) for oddity in found.oddities), 3)
        yield f"no known fault fits the change in {columns}"


def _unexplained(result: Diagnosed) -> Iterator[Caveat]:
    if batches := [b for b in result.batches if b.diagnosis and not (b.explained or b.error)]:
        where = f"In {batches[-1].entry.name}, " if len(result.batches) > 1 else ""
        yield Caveat(
            "unexplained",
            f"The replay does not explain {listed((b.entry.name for b in batches), 4)}, so do not "
            "trust the expected values.",
            sentence_case(f"{where}{listed(_reasons(batches[-1]))}."),
        )


def _thin(result: Diagnosed) -> Iterator[Caveat]:
    if thin := [b for b in result.batches if b.diagnosis and b.diagnosis.is_thin and b.explained]:
        yield Caveat(
            "thin",
            f"The reference has few rows like those of {listed((b.entry.name for b in thin), 4)}, "
            "so do not rely on the expected values.",
            "The population has moved so far that a fault could hide in the change. Use a more "
            "recent reference.",
        )


def _worse_than_expected(result: Diagnosed) -> Iterator[Caveat]:
    def is_worse(batch: Judged) -> bool:
        changes = rest.changes if (rest := batch.cause(UNEXPLAINED)) else {}
        return any(changes[name].low * changes[name].high > 0 for name in batch.over_limit(changes))

    if names := [batch.entry.name for batch in result.batches if is_worse(batch)]:
        lead = f"By the labels, the model does clearly worse on {listed(names, 4)} than expected."
        yield Caveat("worse-than-expected", lead, prose("diagnose.worse"))


def _warned(result: Diagnosed) -> Iterator[Caveat]:
    yield from checks.warned(
        {f"The model on {b.entry.name}": b.warning for b in result.batches if b.warning}
    )


def _skipped(result: Diagnosed) -> Iterator[Caveat]:
    if small := [f"{e.name} ({e.rows:,})" for e in result.study.batches if not e.key]:
        lead = f"Not judged, for having under {FEWEST_ROWS} rows: {listed(small)}."
        yield Caveat("small-batch", lead, "So few rows cannot tell a fault from chance.")


def _labels(result: Diagnosed) -> Iterator[Caveat]:
    entries = [batch.entry for batch in result.judged]
    if partly := [entry for entry in entries if entry.labels and not entry.labelled]:
        each = listed((f"{e.labels:,} of the {e.rows:,} rows of {e.name}" for e in partly), 3)
        yield Caveat(
            "some-labels",
            f"Only {each} have labels, so those are not used.",
            "The rows whose labels come first are often unlike the others.",
        )
    if not all(entry.labelled for entry in entries):
        yield Caveat(
            "no-labels", "Some things cannot be seen without labels.", prose("diagnose.blind")
        )


def _reference(result: Diagnosed) -> Iterator[Caveat]:
    study = result.study
    judging, rarest = study.judging, min(filter(None, study.class_rows))
    label = study.classes[study.class_rows.index(rarest)]
    yield from checks.few_rare_rows(label, rarest, judging.measures)
    yield from checks.not_probabilities(
        {study.label: study.output}, judging.measures, judging.decision
    )


CHECKS: tuple[Check[Diagnosed], ...] = (
    _unjudged, _unexplained, _thin, _worse_than_expected, _skipped, _labels, _warned, _reference,
    checks.check_input,
)  # fmt: skip
