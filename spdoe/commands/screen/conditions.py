"""What a study's factors and fixed values set, and the mistakes that show only in their runs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from spdoe.commands.screen.analysis import LOCAL_CR, RESULT_COLUMNS
from spdoe.commands.screen.plan import FROM_A_FILE
from spdoe.commands.screen.spec import ScreenSpec
from spdoe.design.factors import Factor, Plan
from spdoe.design.terms import position
from spdoe.errors import InputError, unknown
from spdoe.evaluation.faults import TRAIN, Fault
from spdoe.evaluation.learner import Classifier
from spdoe.evaluation.models.fitted import FittedModel
from spdoe.evaluation.models.model import Model
from spdoe.evaluation.populations import POPULATIONS
from spdoe.evaluation.settings import Values, defaults
from spdoe.evaluation.sources import Simulated, Source, Tabular, check_memory, encoded_width
from spdoe.inputs.schema import choose, normalize_key
from spdoe.robustness.faults import Defined, define_fault, reaches
from spdoe.robustness.spec import FactorBlock
from spdoe.simulate.splits import class_quotas, row_count
from spdoe.studies.classifier_block import as_parameter, settled
from spdoe.studies.design_block import DESIGN_TYPES
from spdoe.studies.setup import Setup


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


class Conditions:
    """A study's factors and fixed values. Each sets the data or a classifier's parameter."""

    def __init__(
        self, setup: Setup[ScreenSpec], source: Source, models: Mapping[str, Classifier]
    ) -> None:
        self.spec, self.document = setup.spec, setup.document
        self.source, self.models = source, models
        self.factors: dict[FactorTarget, Factor] = {}
        self.fixed: dict[FactorTarget, Any] = {}
        #: The original value of each level that the plan holds as text, such as None or a list.
        self.spelled: dict[tuple[FactorTarget, str], Any] = {}
        #: The keys that locate each target in the study file.
        self.places: dict[FactorTarget, tuple[str, ...]] = {}
        #: The faults that the study defines.
        self.defined: dict[FactorTarget, Defined] = {}
        self._built_in = list(source.settings)
        for key, value in setup.spec.fixed.items():
            with self.document.at("fixed", str(key)):
                target = self._claim(self._target(key), "fixed", str(key))
                self.fixed[target] = self._value(target, value)
        for name, block in setup.spec.factors.items():
            own = None if block.fault is None else define_fault(setup, name, source)
            self._add_factor(name, block, own)
        self._refuse_training_faults()

    def of(self, run: tuple[Any, ...], label: str | None) -> dict[str, Any]:
        """Return a run's data settings or, given a label, that classifier's parameters."""
        varied = {k: self.spelled.get((k, v), v) for k, v in zip(self.factors, run, strict=True)}
        given = (self.fixed | varied).items()
        return {one.name: value for k, value in given for one in k.each if one.label == label}

    def at_end(self, end: int) -> dict[str, Any]:
        """Return the data settings with every factor at its first (0) or its last (-1) level."""
        return self.of(tuple(factor.levels[end] for factor in self.factors.values()), None)

    def levels(self, target: FactorTarget) -> list[Any]:
        """Return a factor's levels as the study gives them."""
        return [self.spelled.get((target, level), level) for level in self.factors[target].levels]

    def fault(self, target: FactorTarget) -> Fault | None:
        return None if target.label else self.source.known_faults.of(target.name)

    def where(self, *settings: str) -> tuple[str, ...]:
        """Return where the study file sets one of these settings, preferring factors to `fixed`."""
        targets = [FactorTarget(name) for name in settings if FactorTarget(name) in self.places]
        return self.places[min(targets, key=self.fixed.__contains__)] if targets else ()

    def settings_in(self, plan: Plan) -> list[Values]:
        """Return the data settings of each run."""
        known, checked = self.source.settings, dict[tuple[str, str], Any]()
        usual, runs = defaults(known), [self.of(run, None) for run in plan.whole().runs]
        for target, run in product((t for t in self.factors if not t.label), runs):
            if (key := (target.name, repr(run[target.name]))) not in checked:
                try:
                    checked[key] = known[target.name].check(run[target.name])
                except InputError as error:
                    message = (
                        f"the plan's axial runs go beyond the levels, and {error} "
                        "Narrow the levels, or set alpha: inscribed or face-centred."
                    )
                    if plan.description.startswith(FROM_A_FILE):
                        message = f"in the plan's file, {error}"
                    raise self.document.error(self.places[target], message) from None
            run[target.name] = checked[key]
        return [usual | run for run in runs]

    def models_in(self, plan: Plan, label: str) -> list[Classifier]:
        """Return a classifier with the parameters of each run."""
        model, block = self.models[label], self.spec.classifiers[label]
        places = [place for target, place in self.places.items() if label in target.labels]
        usual = ("classifiers", label, *(["params"] if block.params else []))
        by_run = [self.of(run, label) for run in plan.whole().runs]
        with self.document.at(*places[0] if len(places) == 1 else usual):
            if isinstance(model, FittedModel):
                return [settled(model, block, self.source)] * len(by_run)
            distinct = {repr(params): params for params in by_run}.items()
            made = {key: settled(model.with_params(p), block, self.source) for key, p in distinct}
        return [made[repr(params)] for params in by_run]

    def fault_first(self, rows: int) -> tuple[str, ...]:
        """Return the factors whose first level is more severe than their last.

        ``rows`` is the number of rows available for training.
        """

        def severity(target: FactorTarget, value: Any) -> float:
            if target.name == "train_size":
                return -row_count(value, rows)
            if defined := self.defined.get(target):
                return abs(value - defined.kind.neutral)
            return 0 if value in ("none", "natural") else 1 if isinstance(value, str) else value

        return tuple(
            factor.name
            for target, factor in self.factors.items()
            if not target.label
            and (factor.numeric or len(factor.levels) == 2)
            and self.source.settings[target.name].graded
            and severity(target, factor.levels[0]) > severity(target, factor.levels[-1])
        )

    def unreached(self, model: Classifier, clean: Values) -> Iterator[int]:
        """Yield the factors that change only columns which a model does not read."""
        for i, target in enumerate(self.factors) if model.raw else ():
            if (fault := self.fault(target)) and (fault.stages != TRAIN or fault.order):
                # A user's own fault need not grow with its level.
                levels = self.levels(target)
                tried = levels if fault.order else (levels[0], levels[-1])
                runs = [{**clean, target.name: level} for level in tried]
                if not reaches(model, self.source, runs, self.spec.seed, not fault.order):
                    yield i

    def _add_factor(self, name: str, block: FactorBlock, own: Defined | None) -> None:
        with self.document.at("factors", name, *(["sets"] if block.sets else [])):
            target = FactorTarget(own.setting.name) if own else self._target(block.sets or name)
            self.defined |= {target: own} if own else {}
            self._claim(target, "factors", name)
            taken = name in {*RESULT_COLUMNS, "Baseline", "role"} or name.startswith(LOCAL_CR)
            if taken or not 0 < len(name.strip()) <= 60 or set(name) & set(":^"):
                raise InputError(
                    "a factor's name needs 1 to 60 characters, no : or ^, and must not be a column "
                    "of results.csv. Rename it."
                )
        with self.document.at("factors", name, "levels"):
            levels = self._read_levels(target, block.levels)
            plain = (str,) if block.type == "categorical" else (int, float, str)
            shown = tuple(v if type(v) in plain else f"{v!r:.60}" for v in levels)
            if len(set(shown)) < len(shown):
                raise InputError(
                    f"the levels {list(shown)} repeat a value. Give different ones, with a point "
                    "in decimals, or move the setting to `fixed`."
                )
        self.spelled |= {(target, s): v for s, v in zip(shown, levels, strict=True) if s is not v}
        integer = all(type(level) is int for level in shown)
        self.factors[target] = Factor(name, shown, log=block.scale == "log", integer=integer)

    def _claim(self, target: FactorTarget, *place: str) -> FactorTarget:
        """Record where a target is set, and refuse one that is set twice."""
        for earlier, (block, key) in self.places.items():
            for both in (one for one in target.each if one in earlier.each):
                other = "`fixed`" if block == "fixed" else f"the factor {key}"
                what = "the same fault" if target in self.defined else both
                raise InputError(f"{what} is also set by {other}. Keep one of the two.")
        self.places[target] = place
        return target

    def _target(self, text: Any) -> FactorTarget:
        if isinstance(text, list) or str(text).strip().startswith("*."):
            return self._shared(text if isinstance(text, list) else [text])
        label, _, parameter = str(text).strip().rpartition(".")
        if label:
            try:
                label = list(self.models)[position(label, list(self.models))]
            except InputError:
                raise InputError(unknown("classifier", label, self.models)) from None
            if isinstance(model := self.models[label], FittedModel):
                raise InputError(f"{label} is already fitted, so its parameters cannot be set.")
            return FactorTarget(model.parameter(parameter), label)
        simulated = {s.name for kind in POPULATIONS.values() for s in kind.settings}
        lacking = map(normalize_key, simulated - set(self._built_in))
        if self.source.table and normalize_key(text) in lacking:
            raise InputError(f"{text} applies only to simulated data, not to a table. Remove it.")
        return FactorTarget(choose("setting", text, self._built_in))

    def _shared(self, texts: list[str]) -> FactorTarget:
        """Read a list of parameters that share one factor.

        ``*.name`` stands for the parameter ``name`` of every classifier that has it.
        """
        named: list[str] = []
        for text in (text.strip() for text in texts):
            if not text.startswith("*."):
                named.append(text)
            elif having := [
                f"{label}.{name}"
                for label, model in self.models.items()
                if isinstance(model, Model)
                for name in model.parameter_names()
                if text[2:] in (name, name.rpartition("__")[2])
            ]:
                named += having
            else:
                raise InputError(f"no classifier has a parameter {text[2:]}. Check its name.")
        first, *others = dict.fromkeys(map(self._target, named))
        if others and not all(target.label for target in (first, *others)):
            raise InputError("a list may hold only classifiers' parameters, as in [a.C, b.C].")
        return replace(first, also=tuple(others))

    def _value(self, target: FactorTarget, value: Any) -> Any:
        value = value.item() if getattr(value, "shape", None) == () else value  # numpy's numbers
        check = as_parameter if target.label else self.source.settings[target.name].check
        return check(value)

    def _read_levels(self, target: FactorTarget, given: list[Any]) -> list[Any]:
        spec, count = self.spec, len(given)
        try:
            levels = [self._value(target, level) for level in given]
        except InputError as error:
            comma = f" If you meant fewer than {count} levels, write decimals with a point."
            raise InputError(f"{error}{comma}" if count > 2 else str(error)) from None
        if target != FactorTarget("train_size") or not isinstance(self.source, Tabular):
            return levels
        # Convert shares and "all" to row counts, so that the levels can be compared and values
        # between them computed.
        rows = [row_count(level, int(self.source.class_sizes().sum())) for level in levels]
        between = DESIGN_TYPES[spec.design.type].in_between or spec.design.file is not None
        between |= bool(spec.design.center or spec.breaking_points or spec.analysis.contours)
        return rows if between or count > 2 or len(set(rows)) < count else levels

    def _refuse_training_faults(self) -> None:
        """Refuse training faults for a fitted model, which would seem immune to them."""
        fitted = [label for label, model in self.models.items() if isinstance(model, FittedModel)]
        for target, place in self.places.items() if fitted else ():
            # A fixed value is allowed if some models are trained, since it describes their rows.
            applies = target in self.factors or len(fitted) == len(self.models)
            if (fault := self.fault(target)) and fault.stages == TRAIN and applies:
                other_stage = " give it stage: test," if fault.order else ""
                raise self.document.error(
                    place,
                    f"{fault.title if fault.order else target.name} only affects training, and "
                    f"{fitted[0]} is already fitted. Remove it,{other_stage} "
                    "or name the model's class or factory so that spdoe can train it.",
                )

    def span(self, runs: list[Values]) -> None:
        """Check the population of every run, and give the source the classes of all runs."""
        if not isinstance(source := self.source, Simulated):
            return
        with self.document.at(*self.where(*(s.name for s in source.population.settings))):
            self.source = source.spanning(runs)
        for target, defined in self.defined.items():
            columns = defined.aim.columns
            same = all(
                [names[j] for j in columns if j < len(names)] == [source.names[j] for j in columns]
                and (len(columns) < len(source.names) or len(names) == len(source.names))
                for names in (source.at(run).names for run in runs)
            )
            if not same or (defined.aim.classes and self.source.classes_vary):
                what = "classes" if same else "predictors"
                other = "" if same else ", or aim it at some columns that every run has"
                raise self.document.error(
                    self.places[target],
                    f"the {what} differ between the runs, so this fault would not mean the same in "
                    f"all of them. Hold the {what} fixed{other}.",
                )

    def check_faults(self, runs: list[Values], has_reference: bool) -> None:
        """Refuse a fault that another setting switches off, or that the data do not allow."""
        source, error = self.source, self.document.error
        for fault in (fault for fault in source.known_faults if fault.options):
            names = [setting.name for setting in fault.settings]
            varied = [t.name for t in self.factors if t.name in names and not t.label]
            if varied and not any(all(run[name] for name in names) for run in runs):
                amounts = [name for name in names if any(run[name] == 0 for run in runs)]
                raise error(
                    self.where(*varied),
                    "this factor can have no effect, because the fault changes nothing in any run. "
                    f"Set {' and '.join(amounts)} above 0.",
                )
        used = [fault for fault in source.known_faults if any(map(fault.acts, runs))]
        for fault in used if has_reference else ():
            if not (fault.keeps_bayes_rule or fault.name in source.own_faults):
                message = f"there is no exact Bayes rule under {fault.title}. Set reference: none."
                raise error(self.where(fault.name), message)
        numeric = min(len(source.at(run).names) - len(source.at(run).categories) for run in runs)
        needs = {fault.name: fault.numeric_columns for fault in used}
        needs["deflected_variables"] = max(row_count(run["deflected_variables"], 0) for run in runs)
        for setting in (setting for setting in needs if numeric < needs[setting]):
            raise error(
                self.where(setting),
                f"{setting} needs {needs[setting]} or more numeric predictors, and the "
                f"{'table has' if source.table else 'data have'} {numeric}. Lower or remove it.",
            )

    def check_sizes(self, runs: list[Values], workers: int) -> None:
        """Refuse runs that do not fit in memory, or that want more training rows than there are."""
        source, simulated = self.source, isinstance(self.source, Simulated)
        train = max(run["train_size"] for run in runs) if simulated else 0
        if train < 1e12:  # a larger count could overflow numpy's integer types
            train = max(int(source.class_sizes(run if simulated else {}).sum()) for run in runs)
        noise = max(run["noise_features"] for run in runs)
        cause = "noise_features" if noise > encoded_width(source) else "train_size"
        place = self.where(cause) if train > source.test_rows or noise else ()
        with self.document.at(*place or ("data", *(["test_size"] if simulated else []))):
            check_memory(source, train, noise, workers)
        cases = {(r["train_size"], r["imbalance"], source.at(r).classes): r for r in runs}
        for (size, imbalance, _), run in cases.items():
            sizes = source.class_sizes(run)
            with self.document.at(*self.where("train_size", "imbalance")):
                if row_count(size, sizes.sum()) > sizes.sum():
                    raise InputError(
                        f"train_size is {size:,}, but only {sizes.sum():,} rows are there to train "
                        "on. Lower it, or write all."
                    )
                if sizes.any():
                    class_quotas(sizes, size, imbalance)
