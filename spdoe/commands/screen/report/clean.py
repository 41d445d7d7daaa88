"""Each classifier's measures in the run with every factor low."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from spdoe.analysis.rates import Bounded, clipped
from spdoe.commands.screen.analysis import Screening, clean_run
from spdoe.commands.screen.runs import rows_tested
from spdoe.report.blocks import Cell, Table, batches
from spdoe.report.words import BLANK, bounds, listed, number

#: The values by classifier, and then by response.
Clean = dict[str, dict[str, Bounded]]


def clean_values(result: Screening) -> Clean:
    study, run = result.study, clean_run(result.study)
    rows = rows_tested(study)
    return {
        label: {
            name: rows.widened(study.measure(name), clipped(value, value.limits))
            for name in study.responses
            if (value := result.in_run(label, name, run))
        }
        for label in study.classifiers
        if run is not None
    }


def is_clean(result: Screening) -> bool:
    """Tell whether the first levels are clean data. A population's need not be free of faults."""
    return result.study.low_is_clean and result.study.table is not None


def clean_condition(result: Screening) -> str:
    return "on clean data" if is_clean(result) else "with every factor at its first level"


def clean_lines(result: Screening, clean: Clean) -> Iterator[str]:
    for label, values in clean.items() if result.study.has_own_measures else ():
        if each := [
            f"{result.study.measure(name).spoken} {number(value.value)}"
            for name, value in values.items()
        ]:
            yield f"{label} has {listed(each)} {clean_condition(result)}."


def clean_dict(clean: Clean) -> dict[str, Any]:
    return {c: {name: asdict(v) for name, v in values.items()} for c, values in clean.items()}


def clean_table(result: Screening, clean: Clean) -> Iterator[Table]:
    caption = f"The measures {clean_condition(result)}, with their 95% intervals."
    for names in batches(result.study.responses, 4) if any(clean.values()) else ():
        rows: list[list[str | Cell]] = [
            [
                Cell(label, style="name"),
                *(
                    f"{number(v.value)} ({bounds(v, digits=3)})"
                    if (v := values.get(name))
                    else BLANK
                    for name in names
                ),
            ]
            for label, values in clean.items()
        ]
        yield Table(["Classifier", *names], rows, caption, style="dense")
