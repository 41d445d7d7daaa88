"""Mistakes that only a combination of settings, or the data, can show."""

from spdoe.design.factors import Plan
from spdoe.errors import InputError
from spdoe.inputs.document import Document
from spdoe.inputs.schema import check_field
from spdoe.simulate.johnson import check_moments
from spdoe.simulate.settings import WITHOUT_BAYES, Faults, Settings, row_count
from spdoe.simulate.splits import class_quotas
from spdoe.studies.screen.conditions import Conditions
from spdoe.studies.sources import Simulated, Source, check_memory, encoded_width

#: The settings that act on numeric columns, and how many they need.
_NUMERIC = {"test_offset": 1, "test_noise": 1, "deflected_rows": 1, "dependence": 2}


def settings_of_runs(
    conditions: Conditions, plan: Plan, source: Source, document: Document
) -> list[Faults]:
    for (target, factor), column in zip(
        conditions.factors.items(), zip(*plan.runs, strict=True), strict=True
    ):
        for value in () if target.label else set(column) - set(factor.levels):
            try:
                check_field(source.settings, target.name, value)
            except InputError as error:
                raise document.error(
                    ["factors", factor.name],
                    f"the plan's axial runs go beyond the levels, and {error} "
                    "Narrow the levels, or set alpha: inscribed or face-centred.",
                ) from None
    return [source.settings(**conditions.of(run, None)) for run in plan.runs]


def check_runs(
    runs: list[Faults],
    conditions: Conditions,
    source: Source,
    reference: str | None,
    document: Document,
    workers: int,
) -> None:
    def used(setting: str) -> bool:
        return any(getattr(run, setting) != Faults.model_fields[setting].default for run in runs)

    with document.at(*conditions.where("kurtosis", "skewness")):
        for moments in sorted({(r.skewness, r.kurtosis) for r in runs if isinstance(r, Settings)}):
            check_moments(*moments)

    idle = [k.name for k in conditions.factors if k.name.startswith("deflect") and not k.label]
    if idle and not any(
        r.deflected_rows and r.deflected_variables and r.deflection_amount for r in runs
    ):
        raise document.error(
            conditions.where(*idle),
            "this factor can have no effect, because nothing is deflected in any run. Set "
            "deflected_rows, deflected_variables and deflection_amount above 0.",
        )
    for setting in filter(used, WITHOUT_BAYES if reference else ()):
        message = f"there is no exact Bayes rule under {setting}. Set reference: none."
        raise document.error(conditions.where(setting), message)

    numeric = len(source.names) - len(source.categories)
    needs = {setting: least for setting, least in _NUMERIC.items() if used(setting)}
    needs["deflected_variables"] = max(row_count(run.deflected_variables, 0) for run in runs)
    for setting, least in needs.items():
        if numeric < least:
            raise document.error(
                conditions.where(setting),
                f"{setting} needs {least} or more numeric predictors, and the table has {numeric}. "
                "Lower or remove it.",
            )
    _check_memory(runs, conditions, source, document, workers)
    _check_sizes(runs, conditions, source, document)


def _check_sizes(
    runs: list[Faults], conditions: Conditions, source: Source, document: Document
) -> None:
    for run in {(run.train_size, run.imbalance): run for run in runs}.values():
        sizes = source.class_sizes(run)
        with document.at(*conditions.where("train_size", "imbalance")):
            if row_count(run.train_size, sizes.sum()) > sizes.sum():
                raise InputError(
                    f"train_size is {run.train_size:,}, but only {sizes.sum():,} rows are there to "
                    "train on. Lower it, or write all."
                )
            class_quotas(sizes, run)


def _check_memory(
    runs: list[Faults], conditions: Conditions, source: Source, document: Document, workers: int
) -> None:
    if isinstance(source, Simulated):
        train = max(row_count(run.train_size, 0) for run in runs)
    else:
        train = int(source.class_sizes(None).sum())
    noise = max(run.noise_features for run in runs)
    cause = "noise_features" if noise > encoded_width(source) else "train_size"
    place = conditions.where(cause) if train > source.test_rows or noise else ()
    with document.at(*place or ("data", *["test_size"] * isinstance(source, Simulated))):
        check_memory(source, train, noise, workers)
