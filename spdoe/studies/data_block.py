"""Open the ``data`` block of a study file, and check the ``fixed`` block against it.

A table's dependent rows are kept on one side of each split, unless the study says how to split.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np

from spdoe.constants import PLASMODE
from spdoe.errors import InputError
from spdoe.evaluation import splitting
from spdoe.evaluation.faults import Faults
from spdoe.evaluation.learner import Classifier
from spdoe.evaluation.models.first_check import Taken
from spdoe.evaluation.models.fitted import FittedModel
from spdoe.evaluation.models.inputs import AsTable
from spdoe.evaluation.plasmode import Plasmode
from spdoe.evaluation.populations import POPULATIONS, Population
from spdoe.evaluation.populations.own import OwnPopulation
from spdoe.evaluation.settings import defaults
from spdoe.evaluation.sources import Simulated, Source, Tabular, check_memory
from spdoe.evaluation.split import frame_of
from spdoe.evaluation.splitting import TEST_SHARE, latest, times_of
from spdoe.inputs.dataset import Dataset, dataset_of, in_bags, read_tables, with_roles_as_predictors
from spdoe.inputs.document import Document
from spdoe.inputs.independence import Subjects, copies, joined, repeated_subjects, time_of_a_series
from spdoe.inputs.keys import TableBlock
from spdoe.inputs.schema import choose, normalize_key, validate
from spdoe.inputs.table import Table
from spdoe.inputs.table.cells import loose, truncate_list
from spdoe.simulate.splits import class_quotas
from spdoe.simulate.streams import Streams
from spdoe.studies.classifier_block import make_model, place_of, settled
from spdoe.studies.model_tables import Reader, bound, typed_columns
from spdoe.studies.setup import Setup
from spdoe.studies.spec import ClassifierBlock, DataBlock, EvaluationSpec, SplitBlock
from spdoe.studies.unlabelled import usual_target, with_decisions
from spdoe.usercode.code import UserFunction

#: The default classifier that draws a plasmode's labels. Its leaves have a minimum size, because a
#: fully grown forest would mostly give each row its original label back.
_DEFAULT_TEACHER = {"class": "random-forest", "params": {"min_samples_leaf": 5}}
#: A name that no classifier and no column has.
_TEACHER = "(teacher)"
_TRIED_ROWS = 200
_FEW_GROUPS, _FEWEST_OF_A_CLASS = 10, 5
_NO_GROUPS = "`group: none` (--group none) takes the rows as independent."


def open_source(
    setup: Setup[EvaluationSpec],
    models: Mapping[str, Classifier],
    replicates: int = 1,
    *,
    every_column: bool = True,
    for_faults: bool = True,
) -> tuple[Source, dict[str, Classifier]]:
    """Return the rows, and the models, each with its reading of the table if it takes that.

    With ``every_column``, dates and IDs that a model reads are predictors too. With
    ``for_faults`` as well, so are constants and the columns of groups and times. Without
    ``every_column``, such a column is a predictor only if a factor's fault names it.

    A table without a target gets the classes and the decisions of the first model, which must be
    fitted.
    """
    spec, document, folder = setup.spec, setup.document, setup.folder
    block, size = spec.data, spec.data.test_size
    drawn = block.simulate not in (None, PLASMODE)
    if spec.sample and block.bag:
        raise document.error(["sample"], "would tear the bags apart. Remove it.")
    if spec.sample and drawn:
        raise document.error(["sample"], "applies to a table, not to a population. Remove it.")
    fitted = {label: model for label, model in models.items() if isinstance(model, FittedModel)}
    if drawn:
        source = _simulated(spec, document, folder)
        return source, {**models, **_on_simulated_rows(setup, fitted, source)}
    only_tested = len(fitted) == len(models) > 0 and block.test_file is None
    if fitted and not only_tested and block.test_file is None:
        raise document.error(
            ["classifiers", next(iter(fitted))],
            "this model is already fitted, while others are to be trained. Name the rows that it "
            "has not seen under data.test_file, or give it a study of its own.",
        )
    warnings: list[str] = []
    with document.at("data"):
        tables = read_tables(block, folder, warnings, spec.sample, spec.seed)
        if block.label_column is None and (target := usual_target(tables, fitted.values())):
            block = block.model_copy(update={"target": target})
            tables = read_tables(block, folder, warnings, spec.sample, spec.seed)
    if block.label_column is None and len(fitted) < len(models):
        raise document.error(
            ["data"],
            "a classifier that is not fitted yet needs labels to learn from. Name the column of "
            f"classes with --target: {truncate_list(tables[0].columns, 60)}.",
        )
    places = {label: place_of(label) for label in models}
    if block.simulate:
        with document.at("data", "teacher"):
            given = _DEFAULT_TEACHER if block.teacher is None else block.teacher
            keys = validate(Document(given, name=""), ClassifierBlock)
        teacher = make_model(keys, document, folder, "data", "teacher")
        models, places = {**models, _TEACHER: teacher}, places | {_TEACHER: ("data", "teacher")}
    reader, taken = Reader(tables, block, setup.workers.time_limit), {}
    for label, model in models.items():
        with document.at(*places[label]):
            taken[label] = reader.taken_by(model)
    with document.at("data"):
        roles = split_columns(block.split) | ({block.bag: "bag"} if block.bag else {})
        aimed_at = tables[0].columns if every_column else _named_by_faults(spec, tables[0])
        typed = typed_columns(list(taken.values()), every_column, aimed_at if for_faults else ())

        def read(more: Mapping[str, str]) -> Dataset:
            return dataset_of(tables, block, roles | dict(more), warnings[:], typed)

        data = read({})
    if not data.labelled:
        label, first = next(iter(fitted.items()))
        with document.at(*places[label]):
            offered = cast(Taken, taken[label])
            data = with_decisions(
                data, first, offered, block.positive, spec.seed, reader.time_limit
            )
    with document.at("data"):
        data, by_time = with_dependence(data, block, read, len(fitted) == len(models) > 0)
        split = by_time or block.split
        if isinstance(split, SplitBlock) and split.time is not None:
            data = replace(data, time=tables[0].find(split.time))
        data = with_roles_as_predictors(data, typed)
    if block.bag:
        with document.at("data", "bag"):
            data = in_bags(data, block.bag)
    models = dict(models)
    for label, reading in taken.items():
        with document.at(*places[label]):
            if reading is not None:
                models[label] = bound(models[label], reading, data, block.positive)
            model = models[label]
            extra = model.unmatched(data.classes)[0] if isinstance(model, FittedModel) else ()
        data = data.with_classes(extra) if extra else data
    with document.at("data", *("test_size",) if size else ("split",) if block.split else ()):
        chosen = _all_tested(block, split, data, spec.seed) if only_tested else None
        table = tabular(data, size, spec.seed, replicates, split, chosen)
    if not block.simulate:
        return table, models
    with document.at("data", "teacher"):
        teacher = settled(models.pop(_TEACHER), keys, table)
        return Plasmode(table, teacher, spec.seed), models


def _named_by_faults(spec: EvaluationSpec, table: Table) -> list[str]:
    """Return the columns that the study's factors name in full."""
    factors = getattr(spec, "factors", {}).values()
    named = {loose(name) for block in factors for name in block.columns}
    return [name for name in table.columns if loose(name) in named]


def _on_simulated_rows(
    setup: Setup[EvaluationSpec], fitted: Mapping[str, FittedModel], source: Simulated
) -> dict[str, FittedModel]:
    """Check fitted models on rows of the population, as on a table of those."""
    if not fitted:
        return {}
    split = source.population.sample(_TRIED_ROWS, _TRIED_ROWS, Streams(setup.spec.seed, 0))[0]
    frame = frame_of(split.X_test, split.names, split.categories)
    frame = frame.assign(**{_TEACHER: source.labels[split.y_test]})
    block, checked = TableBlock(frame=frame, target=_TEACHER), {}
    reader = Reader(read_tables(block, Path(), []), block, setup.workers.time_limit)
    classes = source.classes, source.labels, source.example_labels, setup.spec.data.positive
    for label, model in fitted.items():
        with setup.document.at("classifiers", label):
            taken = reader.taken_by(model)
            assert taken is not None
            model = model.having_given(taken.output, *classes)
        checked[label] = replace(model, inputs=AsTable(form=taken.form))
    return checked


def _simulated(spec: EvaluationSpec, document: Document, folder: Path) -> Simulated:
    named, size = spec.data.simulate, spec.data.test_size
    if size is not None and not (size >= 6 and size.is_integer()):
        message = f"should be a whole number of rows from 6, not {size:g}."
        raise document.error(["data", "test_size"], message)
    with document.at("data", "simulate"):
        built_in = named in list(POPULATIONS)
        population = POPULATIONS[named]() if built_in else _user_population(named, folder)
    settings, start = {setting.name: setting for setting in population.settings}, {}
    # Invalid values are skipped here. They are reported later, with their line in the study file,
    # when all the settings are checked.
    for name, value in _starting_settings(spec):
        with suppress(InputError):
            setting = settings[choose("setting", name, settings)]
            start[setting.name] = setting.check(value)
    rows = int(size or population.test_rows)
    if isinstance(population, OwnPopulation):
        with document.at("data", "simulate"):
            return Simulated(population, rows, start)
    try:
        return Simulated(population, rows, start)
    except InputError:
        return Simulated(population, rows)


def _user_population(named: Any, folder: Path) -> Population:
    population = OwnPopulation(UserFunction.find(named, folder, "world.py:population"))
    taken = set(map(normalize_key, Faults().settings))
    for name in (s.name for s in population.settings if normalize_key(s.name) in taken):
        raise InputError(f"its argument {name} has the name of one of spdoe's settings. Rename it.")
    return population


def _starting_settings(spec: EvaluationSpec) -> Iterator[tuple[Any, Any]]:
    """Yield the name and the value of each setting that is fixed or at its low level."""
    yield from getattr(spec, "fixed", {}).items()
    for name, block in getattr(spec, "factors", {}).items():
        if block.fault is None:
            yield block.sets or name, block.levels[0]


def split_columns(split: Any) -> dict[str, str]:
    """Return the column that defines the split, with its role. It is not used as a predictor."""
    if not isinstance(split, SplitBlock):
        return {}
    if split.time is not None:
        return {split.time: "time of the split"}
    return {str(split.leave_out): "left out in turn"}


def _all_tested(block: DataBlock, split: Any, data: Dataset, seed: int) -> splitting.Splitting:
    time = split.time if isinstance(split, SplitBlock) else None
    if block.test_size or (split and not time):
        raise InputError(
            "every model is already fitted, so all rows are test rows. Remove this key."
        )
    return splitting.all_tested(data, seed, time)


def tabular(
    data: Dataset,
    size: float | None,
    seed: int,
    replicates: int,
    split: Any = None,
    chosen: splitting.Splitting | None = None,
) -> Tabular:
    rows = len(data.y)
    if size is not None and size >= 1 and not (size.is_integer() and 1 < size < rows):
        raise InputError(
            f"should be a share between 0 and 1, or a count below the {rows:,} rows, not {size:g}."
        )
    share = splitting.TEST_SHARE if size is None else size if size < 1 else size / rows
    source = Tabular(data, chosen or _splitting(data, share, seed, split), replicates)
    if source.test_rows < 2 or source.parts.max() == 0:
        unit = data.units if data.groups is None else "groups"
        raise InputError(
            f"{data.name}: there are too few {unit} to test on. Each class needs at least two "
            f"{unit}, and a test file needs two."
        )
    return source


def _splitting(data: Dataset, share: float, seed: int, split: Any) -> splitting.Splitting:
    if data.test_rows:
        return splitting.by_test_file(data, seed)
    if split is None:
        return splitting.at_random(data, seed, share)
    if not isinstance(split, SplitBlock):
        return splitting.by_splitter(data, seed, split)
    if split.time is not None:
        return splitting.by_time(data, seed, share, split.time)
    return splitting.by_leaving_out(data, seed, str(split.leave_out))


def open_fixed(
    setup: Setup[Any], models: Mapping[str, Classifier]
) -> tuple[Source, dict[str, Classifier], dict[str, Any]]:
    """Call `open_source` for a study that has no factors, and return its fixed settings too.

    A plasmode's labels are drawn once, which makes it a table.
    """
    source, models = open_source(setup, models, for_faults=False)
    values = _fixed_values(setup, source)
    if isinstance(source, Plasmode):
        source = source.as_table(values, setup.spec.seed)
    return source, models, values


def _fixed_values(setup: Setup[Any], source: Source) -> dict[str, Any]:
    """Check the ``fixed`` block of a study that has no factors, and that its rows fit in memory."""
    fixed, document, workers = setup.spec.fixed, setup.document, setup.workers.count
    if fixed and not isinstance(source, Simulated | Plasmode):
        raise document.error(
            ["fixed"], "sets up the simulator, and a table is taken as it is. Remove it."
        )
    values = defaults(source.settings)
    for key, value in fixed.items():
        with document.at("fixed", str(key)):
            name = choose("setting", key, source.settings)
            values[name] = source.settings[name].check(value)
    with document.at("fixed" if fixed else "data"):
        # Check memory first, since `train_size` may be too large for numpy's integer types.
        if isinstance(source, Simulated):
            check_memory(source, values["train_size"], values["noise_features"], workers)
        sizes = source.class_sizes(values)
        check_memory(source, int(sizes.sum()), values["noise_features"], workers)
        if fixed or isinstance(source, Simulated):
            class_quotas(sizes, values["train_size"], values["imbalance"])
            for fault in source.faults(values):
                if fault.numeric_columns > len(source.names) - len(source.categories):
                    raise InputError(
                        f"{fault.name} needs more numeric predictors than these data have."
                    )
    return values


def with_dependence(
    data: Dataset, block: DataBlock, reread: Callable[[Mapping[str, str]], Dataset], tested: bool
) -> tuple[Dataset, SplitBlock | None]:
    """Return the data with their groups, and the split by time if they need one.

    ``reread`` reads the table again with further roles for some columns. If the models are only
    ``tested``, they keep their columns.
    """
    given, notes, split = block.model_fields_set, list[str](), None
    if block.bag or block.simulate or block.split is not None:
        return _noted(data, notes), None
    if data.test_rows:
        return data if tested or "group" in given else _without_test_copies(data), None
    verb = "count as one in the intervals" if tested else "stay on one side of each split"
    if "group" not in given and (subjects := repeated_subjects(data)):
        _require_clear(subjects, is_trained_on=not tested and subjects.column in data.names)
        count, unused = subjects.groups.max() + 1, ""
        if not tested and data.names != (subjects.column,):
            unused = ", and it is no predictor" if subjects.column in data.names else ""
            data = reread({subjects.column: f"group, {count:,} groups"})
        data = replace(data, groups=subjects.groups, group=subjects.column)
        notes.append(
            f"'{subjects.column}' names {count:,} subjects with like rows, so the rows of "
            f"each {verb}{unused}. {_NO_GROUPS}"
        )
    if data.groups is None and "split" not in given and (time := time_of_a_series(data)):
        split = SplitBlock(time=time)
        if not tested:
            _require_classes(data, time, block)
            data = reread({time: "time of the split"})
        how = "the intervals allow for that" if tested else "the latest rows are tested"
        notes.append(
            f"Rows that are close in '{time}' are alike, so {how}. `split: random` (--split "
            "random) takes the rows as independent."
        )
    elif (block.group or "group" not in given) and (numbers := copies(data)) is not None:
        groups = numbers if data.groups is None else joined(data.groups, numbers)
        if data.groups is None or groups.max() < data.groups.max():
            count = len(numbers) - numbers.max() - 1
            notes.append(f"{count:,} of the rows are copies, which {verb} with their originals.")
            notes += [_NO_GROUPS] if data.groups is None else []
            data = replace(data, groups=groups)
    if data.groups is not None and not tested and "split" not in given:
        _require_spread(data, data.groups)
    return _noted(data, notes), split


def _require_clear(subjects: Subjects, is_trained_on: bool) -> None:
    name = subjects.column
    if is_trained_on and not subjects.is_evident:
        raise InputError(
            f"rows with the same '{name}' are alike and tend to have the same class. If it names "
            "subjects and the classifier will meet new ones, name it under `group` (--group). If "
            "it is a predictor whose values will recur, set `group: none` (--group none)."
        )
    if subjects.blanks:
        raise InputError(
            f"'{name}' names subjects with like rows, but is empty in "
            f"{subjects.blanks:,} of the rows, so it is not clear which rows belong together. Fill "
            f"it in. {_NO_GROUPS}"
        )


def _require_spread(data: Dataset, groups: np.ndarray) -> None:
    """Refuse a class whose many rows lie in too few of the groups to train and test on."""
    for position, label in enumerate(data.classes):
        own = groups[data.y == position]
        holding = len(np.unique(own))
        if 0 < holding < min(_FEWEST_OF_A_CLASS, len(own) / 3, (groups.max() + 1) / 2):
            raise InputError(
                f"the {len(own):,} rows of the class '{label}' lie in only {holding} of the "
                f"{groups.max() + 1:,} groups, and splits of so few give no reliable interval. Add "
                "groups of that class, or merge it with another. `split: random` (--split random) "
                "splits the groups all the same."
            )


def _noted(data: Dataset, notes: list[str]) -> Dataset:
    warnings = []
    if data.groups is not None and (count := data.groups.max() + 1) < _FEW_GROUPS:
        warnings.append(
            f"There are only {count} groups, so the splits repeat each other and say little of how "
            "new groups would differ."
        )
    facts = data.facts
    return replace(
        data,
        facts=replace(facts, notes=(*notes, *facts.notes), warnings=(*facts.warnings, *warnings)),
    )


def _require_classes(data: Dataset, time: str, block: DataBlock) -> None:
    share = block.test_size if block.test_size and block.test_size < 1 else TEST_SHARE
    if any(len(np.unique(data.y[side])) < 2 for side in latest(times_of(data, time), share)):
        raise InputError(
            f"rows that are close in '{time}' are alike, but the earlier or the later rows have "
            "only one class, so they cannot be split by time. Name the column under `group` to "
            "keep each time on one side, or set `split: random` (--split random)."
        )


def _without_test_copies(data: Dataset) -> Dataset:
    """Leave out the training rows that are copies of test rows."""
    if (numbers := copies(data)) is None:
        return data
    trained = len(data.y) - data.test_rows
    if not (copied := np.isin(numbers[:trained], numbers[trained:])).any():
        return data
    if len(np.unique(data.y[:trained][~copied])) < 2:
        raise InputError(
            "the test file has the same rows as the table, so nothing is left to train on. Name "
            "other rows, or set `group: none` (--group none)."
        )
    note = f"{copied.sum():,} rows are in the test file too, and are not trained on. {_NO_GROUPS}"
    return _noted(replace(data, untrained=np.flatnonzero(copied)), [note])
