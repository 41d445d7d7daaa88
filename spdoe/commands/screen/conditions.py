"""What a study's factors and fixed values set: a data setting, or a classifier's parameter."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from spdoe.commands.screen.analysis import LOCAL_CR, RESULT_COLUMNS
from spdoe.commands.screen.plan import FROM_A_FILE
from spdoe.commands.screen.spec import ScreenSpec
from spdoe.commands.screen.study import Study
from spdoe.design.factors import Factor, Plan
from spdoe.design.terms import position
from spdoe.errors import InputError, unknown
from spdoe.evaluation.faults import TRAIN
from spdoe.evaluation.learner import Classifier
from spdoe.evaluation.models.fitted import FittedModel
from spdoe.evaluation.models.model import Model
from spdoe.evaluation.notice import Notice
from spdoe.evaluation.populations import POPULATIONS
from spdoe.evaluation.settings import Values, defaults
from spdoe.evaluation.sources import Simulated, Source, Tabular, check_memory, encoded_width
from spdoe.inputs.document import Document
from spdoe.inputs.schema import choose, normalize_key
from spdoe.inputs.table.cells import truncate_list
from spdoe.robustness.faults import Defined, define_fault, reaches
from spdoe.robustness.spec import FactorBlock
from spdoe.simulate.splits import class_quotas, row_count
from spdoe.studies.classifier_block import as_parameter
from spdoe.studies.design_block import DESIGN_TYPES


@dataclass(frozen=True)
class FactorTarget:
    name: str
    #: The label of the classifier that has this parameter, or None for a setting of the data.
    label: str | None = None
    #: The parameters of other classifiers that get the same value.
    also: tuple["FactorTarget", ...] = ()

    @property
    def each(self) -> tuple["FactorTarget", ...]:
        return FactorTarget(self.name, self.label), *self.also

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(target.label for target in self.each if target.label))

    def __str__(self) -> str:
        return ", ".join(f"{t.label}.{t.name}" if t.label else t.name for t in self.each)


@dataclass(frozen=True)
class Conditions:
    factors: dict[FactorTarget, Factor]
    fixed: dict[FactorTarget, Any]
    #: The original value of each level that the plan holds as text, such as None or a list.
    spelled: dict[tuple[FactorTarget, str], Any]
    #: The keys that locate each target in the study file.
    places: dict[FactorTarget, tuple[str, ...]]
    #: The faults that the study defines.
    defined: dict[FactorTarget, Defined]

    def of(self, run: tuple[Any, ...], label: str | None) -> dict[str, Any]:
        """Return a run's data settings or, given a label, that classifier's parameters."""
        varied = {k: self.spelled.get((k, v), v) for k, v in zip(self.factors, run, strict=True)}
        given = (self.fixed | varied).items()
        return {one.name: value for k, value in given for one in k.each if one.label == label}

    def fault_first(self, source: Source, rows: int) -> tuple[str, ...]:
        """Return the factors whose first level is more severe than their last.

        ``rows`` is the number of rows available for training.
        """

        def severity(setting: str, value: Any) -> float:
            if setting == "train_size":
                return -row_count(value, rows)
            if defined := self.defined.get(FactorTarget(setting)):
                return abs(value - defined.kind.neutral)
            return 0 if value in ("none", "natural") else 1 if isinstance(value, str) else value

        return tuple(
            factor.name
            for target, factor in self.factors.items()
            if not target.label
            and (factor.numeric or len(factor.levels) == 2)
            and source.settings[target.name].graded
            and severity(target.name, factor.levels[0]) > severity(target.name, factor.levels[-1])
        )

    def where(self, *settings: str) -> tuple[str, ...]:
        """Return where the study file sets one of these settings, preferring factors to `fixed`."""
        targets = [FactorTarget(name) for name in settings if FactorTarget(name) in self.places]
        return self.places[min(targets, key=self.fixed.__contains__)] if targets else ()


def read_conditions(
    spec: ScreenSpec,
    source: Source,
    models: Mapping[str, Classifier],
    document: Document,
    folder: Path,
) -> Conditions:
    conditions = Conditions({}, {}, {}, {}, {})
    in_between = DESIGN_TYPES[spec.design.type].in_between or bool(spec.design.center)
    in_between |= (
        spec.breaking_points or spec.design.file is not None or bool(spec.analysis.contours)
    )
    known = list(source.settings)

    def claim(text: Any, place: tuple[str, ...], own: Defined | None = None) -> FactorTarget:
        target = FactorTarget(own.setting.name) if own else _target(text, source, models, known)
        if own:
            conditions.defined[target] = own
        for earlier, (block, key) in conditions.places.items():
            for both in (one for one in target.each if one in earlier.each):
                other = "`fixed`" if block == "fixed" else f"the factor {key}"
                what = "the same fault" if own else both
                raise InputError(f"{what} is also set by {other}. Keep one of the two.")
        conditions.places[target] = place
        return target

    for key, value in spec.fixed.items():
        with document.at("fixed", str(key)):
            target = claim(key, ("fixed", str(key)))
            conditions.fixed[target] = _value(target, value, source)
    for name, block in spec.factors.items():
        defined = None
        if block.fault is not None:
            defined = define_fault(
                block, source, spec.data.positive, document, folder, "factors", name
            )
        with document.at("factors", name, *(["sets"] if block.sets else [])):
            target = claim(block.sets or name, ("factors", name), defined)
            taken = name in {*RESULT_COLUMNS, "Baseline", "role"} or name.startswith(LOCAL_CR)
            if taken or not 0 < len(name.strip()) <= 60 or set(name) & set(":^"):
                raise InputError(
                    "a factor's name needs 1 to 60 characters, no : or ^, and must not be a column "
                    "of results.csv. Rename it."
                )
        with document.at("factors", name, "levels"):
            levels = _levels(target, block, source, in_between)
            plain = (str,) if block.type == "categorical" else (int, float, str)
            shown = tuple(v if type(v) in plain else f"{v!r:.60}" for v in levels)
            if len(set(shown)) < len(shown):
                raise InputError(
                    f"the levels {list(shown)} repeat a value. Give different ones, with a point "
                    "in decimals, or move the setting to `fixed`."
                )
        conditions.spelled.update(
            {(target, s): v for s, v in zip(shown, levels, strict=True) if s is not v}
        )
        integer = all(type(level) is int for level in shown)
        conditions.factors[target] = Factor(name, shown, log=block.scale == "log", integer=integer)
    return conditions


def _target(
    text: Any, source: Source, models: Mapping[str, Classifier], known: list[str]
) -> FactorTarget:
    if isinstance(text, list) or str(text).strip().startswith("*."):
        return _shared(text if isinstance(text, list) else [text], source, models, known)
    label, _, parameter = str(text).strip().rpartition(".")
    if label:
        try:
            label = list(models)[position(label, list(models))]
        except InputError:
            raise InputError(unknown("classifier", label, models)) from None
        if isinstance(model := models[label], FittedModel):
            raise InputError(f"{label} is already fitted, so its parameters cannot be set.")
        return FactorTarget(model.parameter(parameter), label)
    simulated = {setting.name for kind in POPULATIONS.values() for setting in kind.settings}
    if source.table and normalize_key(text) in map(normalize_key, simulated - set(known)):
        raise InputError(f"{text} applies only to simulated data, not to a table. Remove it.")
    return FactorTarget(choose("setting", text, known))


def _shared(
    texts: list[str], source: Source, models: Mapping[str, Classifier], known: list[str]
) -> FactorTarget:
    """Read a list of parameters that share one factor.

    ``*.name`` stands for the parameter ``name`` of every classifier that has it.
    """
    named: list[str] = []
    for text in (text.strip() for text in texts):
        if not text.startswith("*."):
            named.append(text)
        elif having := [
            f"{label}.{name}"
            for label, model in models.items()
            if isinstance(model, Model)
            for name in model.parameter_names()
            if text[2:] in (name, name.rpartition("__")[2])
        ]:
            named += having
        else:
            raise InputError(f"no classifier has a parameter {text[2:]}. Check its name.")
    first, *others = dict.fromkeys(_target(text, source, models, known) for text in named)
    if others and not all(target.label for target in (first, *others)):
        raise InputError("a list may hold only classifiers' parameters, as in [a.C, b.C].")
    return replace(first, also=tuple(others))


def _value(target: FactorTarget, value: Any, source: Source) -> Any:
    value = value.item() if getattr(value, "shape", None) == () else value  # numpy's numbers
    return as_parameter(value) if target.label else source.settings[target.name].check(value)


def _levels(
    target: FactorTarget, block: FactorBlock, source: Source, in_between: bool
) -> list[Any]:
    count = len(block.levels)
    try:
        levels = [_value(target, level, source) for level in block.levels]
    except InputError as error:
        comma = f" If you meant fewer than {count} levels, write decimals with a point."
        raise InputError(f"{error}{comma}" if count > 2 else str(error)) from None
    if target == FactorTarget("train_size") and isinstance(source, Tabular):
        rows = [row_count(level, int(source.class_sizes().sum())) for level in levels]
        # Convert shares and "all" to row counts, so that the levels can be compared and values
        # between them computed.
        if in_between or count > 2 or len(set(rows)) < count:
            return rows
    return levels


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


def unreached_factors(
    conditions: Conditions,
    clean: Values,
    models: Mapping[str, Classifier],
    source: Source,
    seed: int,
) -> dict[str, tuple[int, ...]]:
    """Return, by model, the factors that change only columns which that model does not read."""
    raw_models = {label: m for label, m in models.items() if m.raw}
    unreached: dict[str, tuple[int, ...]] = {}
    for i, (target, factor) in enumerate(conditions.factors.items()) if raw_models else ():
        fault = None if target.label else source.known_faults.of(target.name)
        if fault is None or (fault.stages == TRAIN and not fault.order):
            continue
        # A user's own fault need not grow with its level.
        levels = factor.levels if fault.order else (factor.levels[0], factor.levels[-1])
        levels = tuple(conditions.spelled.get((target, level), level) for level in levels)
        runs = [{**clean, target.name: level} for level in levels]
        for label, model in raw_models.items():
            if not reaches(model, source, runs, seed, unless_idle=not fault.order):
                unreached[label] = (*unreached.get(label, ()), i)
    return unreached


def unreached_notices(unreached: dict[str, tuple[int, ...]], plan: Plan) -> Iterator[Notice]:
    for label, factors in unreached.items():
        notice = Notice(
            "unreached",
            f"{truncate_list(plan.names[i] for i in factors)} cannot reach {label}.",
            "The model picks its own columns, and reads none that the fault adds or changes. An "
            "effect of 0 then says nothing of its robustness.",
        )
        notice.warn()
        yield notice
