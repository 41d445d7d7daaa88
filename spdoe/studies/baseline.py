"""Read the values on clean data from an earlier output folder."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from spdoe.errors import InputError
from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.execution.store import Store, open_store
from spdoe.inputs.table.cells import truncate_list
from spdoe.studies.requirements import CleanValue
from spdoe.studies.screen.alone import clean_value, with_further_runs
from spdoe.studies.screen.study import Study
from spdoe.studies.stress.readings import Readings
from spdoe.studies.stress.study import StressStudy

#: The measures, and by classifier a function that gives the value of one.
_Stored = tuple[list[MeasureInfo], dict[str, Callable[[str], CleanValue | None]]]


def read_baseline(
    folder: Path, labels: Iterable[str], measure: MeasureInfo
) -> dict[str, CleanValue | str]:
    """Return each classifier's earlier value, or why there is none.

    A classifier is compared with the earlier one of its label, or with the only one.
    """
    with open_store(folder, write=False) as store:
        measures, values = _stored(store, folder)

        def earlier(label: str) -> CleanValue | str:
            if label not in values and len(values) > 1:
                return f"the baseline has {truncate_list(values)}, but no {label}"
            # The description names the positive class, which must be the same too.
            same = (m.name for m in measures if m.description == measure.description)
            if (name := next(same, None)) is None:
                return f"the baseline did not record this {measure.name}"
            value = values.get(label, next(iter(values.values())))(name)
            return value or f"the baseline has no {measure.name} on clean data"

        return {label: earlier(label) for label in labels}


def _stored(store: Store, folder: Path) -> _Stored:
    kind, description = store.study()
    if kind == "stress":
        readings = Readings(stress := StressStudy.from_json(description), store)
        return list(stress.judging.measures), {stress.label: readings.clean_value}
    if kind != "screen":
        raise InputError(f"{folder} holds the output of `{kind}`. Name one of stress or screen.")
    study = Study.from_json(description)

    def value(label: str, measure: str) -> CleanValue | None:
        return clean_value(with_further_runs(study, label, store), measure)

    measures = list(map(study.measure, study.responses))
    return measures, {label: partial(value, label) for label in study.classifiers}
