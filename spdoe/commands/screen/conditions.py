"""What a study's factors and fixed values set: a data setting, or a classifier's parameter."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from spdoe.commands.screen.analysis import LOCAL_CR, RESULT_COLUMNS
from spdoe.commands.screen.spec import ScreenSpec
from spdoe.design.factors import Factor
from spdoe.design.terms import position
from spdoe.errors import InputError, unknown
from spdoe.evaluation.learner import Classifier
from spdoe.evaluation.models.fitted import FittedModel
from spdoe.evaluation.models.model import Model
from spdoe.evaluation.populations import POPULATIONS
from spdoe.evaluation.sources import Source, Tabular
from spdoe.inputs.document import Document
from spdoe.inputs.schema import choose, normalize_key
from spdoe.robustness.fault_block import Defined, define_fault
from spdoe.robustness.spec import FactorBlock
from spdoe.simulate.splits import row_count
from spdoe.studies.classifier_block import as_parameter
from spdoe.studies.design_types import DESIGN_TYPES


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
