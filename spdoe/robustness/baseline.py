"""Read a baseline: the measures on clean data that an earlier study stored in its folder."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from spdoe.command import NAMES, command
from spdoe.errors import InputError
from spdoe.evaluation.measures import MEASURES
from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.evaluation.scoring import Decision
from spdoe.execution.store import Store, open_store
from spdoe.inputs.table.cells import truncate_list
from spdoe.robustness.requirements import CleanValue

#: What defines a measure besides the predictions and the rows: name, positive class and costs.
Meaning = tuple[Any, ...]


class CleanValues(NamedTuple):
    """What a baseline measured. A command that can be one has ``clean_values`` in its run.py."""

    #: Its stored study, which has ``judging``, ``classes`` and ``data_digest``.
    study: Any
    measures: Sequence[MeasureInfo]
    #: For each classifier, a function from a measure's name to its value on clean data.
    values: dict[str, Callable[[str], CleanValue | None]]


@dataclass(frozen=True)
class Present:
    """The new study's decision rule, classes and data, to compare with the baseline's."""

    decision: Decision
    classes: tuple[str, ...]
    data_digest: str
    #: Whether the user allows a baseline that was measured on other data.
    allows_other_data: bool


def _meaning(measure: MeasureInfo, decision: Decision, classes: Sequence[str]) -> Meaning:
    """Return the key by which a measure is matched with one of the baseline's.

    The threshold is left out, since a new release of a model may well change it.
    """
    name = measure.alias_of or measure.name
    by_class = name in MEASURES and MEASURES[name].by_class and decision.positive is not None
    by_class = by_class and not MEASURES[name].symmetric
    return name, by_class and classes[decision.positive or 0], name == "cost" and decision.costs


def read_baseline(
    folder: Path, labels: Iterable[str], measure: MeasureInfo, now: Present
) -> tuple[dict[str, CleanValue | str], list[str]]:
    """Return each classifier's earlier value or why there is none, and how the studies differ.

    A classifier is matched with the baseline's classifier of the same label. If the baseline has
    only one classifier, that one is used whatever its label.
    """
    with open_store(folder, write=False) as store:
        study, measures, values = _stored(store, folder)
        earlier_decision, meaning = (
            study.judging.decision,
            _meaning(measure, now.decision, now.classes),
        )
        names = {_meaning(m, earlier_decision, study.classes): m.name for m in measures}

        other_data = study.data_digest != now.data_digest

        def earlier(label: str) -> CleanValue | str:
            if label not in values and len(values) > 1:
                return f"the baseline has {truncate_list(values)}, but no {label}"
            if (name := names.get(meaning)) is None:
                other = any(known[0] == meaning[0] for known in names)
                how = " with this positive class and these costs" if other else ""
                return f"the baseline did not record {measure.name}{how}"
            if other_data and not now.allows_other_data:
                return (
                    "the baseline had other data or another split. Run its model on these rows, or "
                    "set other_data: true"
                )
            value = values.get(label, next(iter(values.values())))(name)
            return value or f"the baseline has no {measure.name} on clean data"

        remarks = []
        if other_data and now.allows_other_data:
            remarks.append("The baseline had other data, as other_data allows.")
        if measure.reads == "assignments" and earlier_decision.threshold != now.decision.threshold:
            remarks.append("The baseline had another threshold.")
        return {label: earlier(label) for label in labels}, remarks


def _stored(store: Store, folder: Path) -> CleanValues:
    kind, description = store.study()
    if kind not in NAMES or not hasattr(run := command(kind).module("run"), "clean_values"):
        raise InputError(f"{folder} holds the output of `{kind}`. Name one of stress or screen.")
    return run.clean_values(description, store)
