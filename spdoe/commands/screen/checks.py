"""Checks for mistakes that show only in a combination of settings, data and models."""

from collections.abc import Mapping
from typing import Any

from spdoe.commands.screen.conditions import Conditions
from spdoe.commands.screen.plan import FROM_A_FILE
from spdoe.commands.screen.study import Study
from spdoe.design.factors import Plan
from spdoe.errors import InputError
from spdoe.evaluation.faults import TRAIN
from spdoe.evaluation.learner import Classifier
from spdoe.evaluation.models.fitted import FittedModel
from spdoe.evaluation.settings import Values, defaults
from spdoe.evaluation.sources import Simulated, Source, check_memory, encoded_width
from spdoe.inputs.document import Document
from spdoe.inputs.table.cells import truncate_list
from spdoe.simulate.splits import class_quotas, row_count


def settings_of_runs(
    conditions: Conditions, plan: Plan, source: Source, document: Document
) -> list[Values]:
    """Return the data settings of each run. ``plan`` must be as `Plan.whole` returns it."""
    usual, checked = defaults(source.settings), dict[tuple[str, str], Any]()
    runs = [conditions.of(run, None) for run in plan.runs]
    for target, factor in conditions.factors.items():
        for run in () if target.label else runs:
            if (key := (target.name, repr(run[target.name]))) not in checked:
                try:
                    checked[key] = source.settings[target.name].check(run[target.name])
                except InputError as error:
                    message = (
                        f"the plan's axial runs go beyond the levels, and {error} "
                        "Narrow the levels, or set alpha: inscribed or face-centred."
                    )
                    if plan.description.startswith(FROM_A_FILE):
                        message = f"in the plan's file, {error}"
                    raise document.error(["factors", factor.name], message) from None
            run[target.name] = checked[key]
    return [usual | run for run in runs]


def spanning(
    runs: list[Values], conditions: Conditions, source: Source, document: Document
) -> Source:
    """Check the population of every run, and return a source that has the classes of all runs."""
    if not isinstance(source, Simulated):
        return source
    with document.at(*conditions.where(*(setting.name for setting in source.population.settings))):
        whole = source.spanning(runs)
    for target, defined in conditions.defined.items():
        columns = defined.aim.columns
        same = all(
            [run_source.names[j] for j in columns if j < len(run_source.names)]
            == [source.names[j] for j in columns]
            and (len(columns) < len(source.names) or len(run_source.names) == len(source.names))
            for run_source in map(source.at, runs)
        )
        if not same or (defined.aim.classes and whole.classes_vary):
            what = "classes" if same else "predictors"
            raise document.error(
                conditions.places[target],
                f"the {what} differ between the runs, so this fault would not mean the same in all "
                f"of them. Hold the {what} fixed"
                + ("." if same else ", or aim it at some columns that every run has."),
            )
    return whole


def check_runs(
    runs: list[Values],
    conditions: Conditions,
    source: Source,
    reference: str | None,
    document: Document,
    workers: int,
) -> None:
    _check_idle_factors(runs, conditions, source, document)
    used = [fault for fault in source.known_faults if any(map(fault.acts, runs))]
    for fault in used if reference else ():
        if not (fault.keeps_bayes_rule or fault.name in source.own_faults):
            message = f"there is no exact Bayes rule under {fault.title}. Set reference: none."
            raise document.error(conditions.where(fault.name), message)

    numeric = min(len(source.at(run).names) - len(source.at(run).categories) for run in runs)
    needs = {fault.name: fault.numeric_columns for fault in used}
    needs["deflected_variables"] = max(row_count(run["deflected_variables"], 0) for run in runs)
    for setting, least in needs.items():
        if numeric < least:
            raise document.error(
                conditions.where(setting),
                f"{setting} needs {least} or more numeric predictors, and the "
                f"{'table has' if source.table else 'data have'} {numeric}. "
                "Lower or remove it.",
            )
    _check_memory(runs, conditions, source, document, workers)
    _check_sizes(runs, conditions, source, document)


def _check_idle_factors(
    runs: list[Values], conditions: Conditions, source: Source, document: Document
) -> None:
    """Refuse a factor whose fault is switched off in every run, by another setting that is 0."""
    for fault in (fault for fault in source.known_faults if fault.options):
        names = [setting.name for setting in fault.settings]
        varied = [t.name for t in conditions.factors if t.name in names and not t.label]
        if varied and not any(all(run[name] for name in names) for run in runs):
            amounts = [name for name in names if any(run[name] == 0 for run in runs)]
            raise document.error(
                conditions.where(*varied),
                "this factor can have no effect, because the fault changes nothing in any run. "
                f"Set {' and '.join(amounts)} above 0.",
            )


def _check_sizes(
    runs: list[Values], conditions: Conditions, source: Source, document: Document
) -> None:
    cases = {(r["train_size"], r["imbalance"], source.at(r).classes): r for r in runs}
    for (size, imbalance, _), run in cases.items():
        sizes = source.class_sizes(run)
        with document.at(*conditions.where("train_size", "imbalance")):
            if row_count(size, sizes.sum()) > sizes.sum():
                raise InputError(
                    f"train_size is {size:,}, but only {sizes.sum():,} rows are there to train on. "
                    "Lower it, or write all."
                )
            if sizes.any():
                class_quotas(sizes, size, imbalance)


def _check_memory(
    runs: list[Values], conditions: Conditions, source: Source, document: Document, workers: int
) -> None:
    if isinstance(source, Simulated):
        train = max(run["train_size"] for run in runs)
        if train < 1e12:  # a larger count could overflow numpy's integer types
            train = max(int(source.class_sizes(run).sum()) for run in runs)
    else:
        train = int(source.class_sizes().sum())
    noise = max(run["noise_features"] for run in runs)
    cause = "noise_features" if noise > encoded_width(source) else "train_size"
    place = conditions.where(cause) if train > source.test_rows or noise else ()
    with document.at(*place or ("data", *(["test_size"] if isinstance(source, Simulated) else []))):
        check_memory(source, train, noise, workers)


def refuse_training_faults(
    conditions: Conditions, source: Source, models: Mapping[str, Classifier], document: Document
) -> None:
    """Refuse faults of the training rows for a fitted model, which would seem immune to them."""
    fitted = [label for label, model in models.items() if isinstance(model, FittedModel)]
    for target, place in conditions.places.items() if fitted else ():
        fault = None if target.label else source.known_faults.of(target.name)
        # A fixed value is allowed if some models are trained, since it describes their training
        # rows.
        applies = target in conditions.factors or len(fitted) == len(models)
        if fault and fault.stages == TRAIN and applies:
            other_stage = " give it stage: test," if fault.order else ""
            raise document.error(
                place,
                f"{fault.title if fault.order else target.name} only affects training, and "
                f"{fitted[0]} is already fitted. Remove it,{other_stage} "
                "or name the model's class or factory so that spdoe can train it.",
            )


def check_single_faults(study: Study, document: Document) -> None:
    """Check that breaking points and requirements have what they need.

    Both treat the run with every factor at its first level as clean data.
    """
    if study.fault_first and (study.breaking_points or study.requirements):
        raise document.error(
            ["breaking_points" if study.breaking_points else "require"],
            "takes each factor's first level as clean data. Reverse the levels of "
            f"{truncate_list(study.fault_first)}.",
        )
    if study.requirements and study.faulty_when_low:
        raise document.error(
            ["require"],
            "takes each factor's first level as clean data. Let the levels of "
            f"{truncate_list(study.faulty_when_low)} start where the fault changes nothing.",
        )
    if study.breaking_points and study.matters_if is None:
        raise document.error(
            ["breaking_points"],
            f"needs the loss of {study.responses[0]} that counts as broken. Set matters_if.",
        )
