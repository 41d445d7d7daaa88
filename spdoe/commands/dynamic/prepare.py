"""Turn a study file into a dynamic study and its jobs, finding every mistake before any work."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from spdoe.commands.dynamic.fit import Fitting
from spdoe.commands.dynamic.spec import CRAKE, SPLIT, Candidate, DynamicSpec, SimulateBlock
from spdoe.commands.dynamic.study import DynamicStudy, Entry, Scheme
from spdoe.errors import InputError
from spdoe.evaluation.models.model import Model
from spdoe.execution.jobs import Job
from spdoe.inputs.dataset import Dataset, TableFacts
from spdoe.inputs.document import Document, as_yaml
from spdoe.inputs.labels import in_order
from spdoe.inputs.memory import memory_limit
from spdoe.inputs.schema import match_keys
from spdoe.inputs.series import Series, load_series, require_units
from spdoe.sequence.decoders import DECODERS
from spdoe.sequence.memory import continuous, dependence, with_lags
from spdoe.sequence.states import FEWEST_UNITS, UNKNOWN, States
from spdoe.simulate.series import Process, fitted, symmetric_root
from spdoe.simulate.streams import Streams
from spdoe.studies.classifier_block import make_model, settled, to_be_fitted
from spdoe.studies.setup import Setup

#: The defaults when `folds` is not given: the most folds into which cycles or sequences are
#: divided, and the number of blocks into which one long series is cut.
_MOST_FOLDS, _BLOCKS = 20, 10


Prepared = tuple[DynamicStudy, list[Job]]


def read_series(spec: DynamicSpec, document: Document) -> Series:
    series = None
    if spec.data:
        with document.at("data"):
            series = load_series(spec.data, document.folder, spec.cycle)
    if spec.simulate and spec.cycle:
        with document.at("simulate"):
            series = simulated(spec.simulate, spec.cycle, series, spec.seed)
    assert series is not None
    return series


def prepare(setup: Setup[DynamicSpec]) -> Prepared:
    spec, document = setup.spec, setup.document
    series = read_series(spec, document)
    data = series.data
    with document.at("cycle" if spec.cycle else "data"):
        units = require_units(series.states, spec.folds or _BLOCKS)
    if spec.validation == SPLIT and len(units) < FEWEST_UNITS + 2:
        message = f"needs five cycles, three of them to test on; there are {len(units)}. Remove it."
        raise document.error(["validation"], message)
    if (spec.best_predictors or 0) >= len(data.names):
        message = (
            f"should be below the number of predictors, {len(data.names)}. Lower or remove it."
        )
        raise document.error(["best_predictors"], message)
    scheme = _scheme(spec, [(unit.start, unit.stop) for unit in units])
    models = {
        label: _model(label, block, document, series) for label, block in spec.classifiers.items()
    }
    fitting = Fitting(data, series.states, scheme, spec.seed)
    jobs = {label: fitting.job(model) for label, model in models.items()}
    data.facts.warn()
    numeric = [name for j, name in enumerate(data.names) if j not in data.categories]
    memory = zip(numeric, *dependence(data.X[:, data.numeric], series.states), strict=True)
    raked = data.numeric & continuous(with_lags(data.X, series.states.before != UNKNOWN))
    study = DynamicStudy(
        title=spec.title or document.stem("Dynamic classification"),
        seed=spec.seed,
        text=as_yaml(document.data),
        path=document.file_with("seed"),
        data=data.name,
        table=data.facts if spec.data else None,
        classes=data.classes,
        predictors=data.names,
        cycle=series.states.cycle,
        y=data.y.tolist(),
        rows=[row if type(row) is int else str(row) for row in series.rows],
        times=None if series.times is None else list(series.times),
        sequences=None if series.sequences is None else list(series.sequences),
        scheme=scheme,
        entries=tuple(
            Entry(label, _describe(model), jobs[label].cache_key, model is None)
            for label, model in models.items()
        ),
        dependence={name: (float(r), float(p)) for name, r, p in memory if np.isfinite(p)},
        unraked=tuple(name for name, used in zip(data.names, raked, strict=True) if not used),
    )
    return study, list(jobs.values())


def _scheme(spec: DynamicSpec, units: list[tuple[int, int]]) -> Scheme:
    folds, validating = min(spec.folds or _MOST_FOLDS, len(units)), []
    if spec.validation == SPLIT:
        first, second = np.rint(np.cumsum(spec.split)[:2] / sum(spec.split) * len(units)).astype(
            int
        )
        first = min(max(first, 1), len(units) - FEWEST_UNITS - 1)
        second = min(max(second, first + 1), len(units) - FEWEST_UNITS)
        folds, validating, units = 1, units[first:second], units[second:]
    # The report's verdict compares static with sop, so these two decoders are always run.
    decoders = tuple(name for name in DECODERS if name in (*spec.decoders, "static", "sop"))
    return Scheme(
        tuple(units), folds, tuple(validating), spec.scalings, decoders, spec.priors,
        spec.start == "known", spec.best_predictors,
    )  # fmt: skip


def _model(label: str, block: Candidate, document: Document, series: Series) -> Model | None:
    if not (isinstance(block.class_, str) and block.class_ == CRAKE):
        model = make_model(block, document, document.folder, "classifiers", label)
        with document.at("classifiers", label):
            return settled(to_be_fitted(model, "dynamic"), block, None, series.data)
    with document.at("classifiers", label):
        if block.model_fields_set != {"class_"}:
            raise InputError("crake takes no other keys. Remove them.")
        if not series.data.numeric.any():
            raise InputError("crake needs a numeric predictor. Take it out of classifiers.")
    return None


def _describe(model: Model | None) -> str:
    if model is None:
        return "CRAKE: each numeric predictor is a regression on its last value, by state"
    usual = model.built_in.in_sequences if model.built_in else {}
    unset = [text for name, (text, _) in usual.items() if name not in model.params]
    return model.describe() + (f", with {' and '.join(unset)} for K predictors" if unset else "")


def simulated(block: SimulateBlock, cycle: list[str], table: Series | None, seed: int) -> Series:
    if table is None:
        classes = in_order(cycle)
        process = _process_from_means(block, cycle, classes)
        names = tuple(f"x{j + 1}" for j in range(len(process.origin)))
        name, facts = "a simulated series", TableFacts((), (), ())
    else:
        data = table.data
        classes, names, facts = data.classes, data.names, data.facts
        if data.categories or np.isnan(data.X).any():
            raise InputError("needs numeric predictors without gaps. List those under predictors.")
        process = fitted(str(block.model), data.X, table.states)
        name = f"a series drawn from the {str(block.model).upper()} model of {data.name}"
    rows = block.sequences * (1 + block.cycles * process.mean_length())
    if rows * (400 + 60 * (len(names) + len(classes))) > (memory := memory_limit()):
        raise InputError(
            f"about {rows:,.0f} rows would pass the limit of this machine's memory, "
            f"{memory / 1e9:.0f} GB. Use fewer cycles, or a lower stay."
        )
    # As in the thesis, one seed gives the same states whichever model draws the predictors.
    of_states, of_noise = map(Streams(seed, 1), ("states", "predictors"))
    sequences = [process.states(block.cycles, of_states) for _ in range(block.sequences)]
    X = np.vstack([process.predictors(y, of_noise) for y in sequences])
    y = np.concatenate(sequences)
    ids = np.repeat(np.arange(len(sequences)), list(map(len, sequences)))
    return Series(
        Dataset(X, y, None, 0, names, {}, classes, name, "state", facts),
        States.of(y, len(classes), process.cycle, ids),
        range(1, len(y) + 1),
        [str(t) for states in sequences for t in range(len(states))],
        [str(i + 1) for i in ids] if len(sequences) > 1 else None,
    )


def _process_from_means(
    block: SimulateBlock, cycle: list[str], classes: tuple[str, ...]
) -> Process:
    def by_state(key: str, values: Any) -> list[Any]:
        if not isinstance(values, Mapping):
            return [values] * len(classes)
        matched = match_keys("state", values, classes)
        if lacking := [state for state in classes if state not in matched]:
            raise InputError(f"{key} lacks the state '{lacking[0]}'. Add it.")
        return [matched[state] for state in classes]

    rows = by_state("means", block.means)
    if len(set(map(len, rows))) > 1:
        raise InputError("means needs as many numbers for every state, with points in decimals.")
    means, order = np.array(rows), tuple(map(classes.index, cycle))
    shape = block.correlation + (1 - block.correlation) * np.eye(means.shape[1])
    root = block.sd * np.sqrt(1 - block.memory**2) * symmetric_root(shape)
    return Process(
        order,
        np.array(by_state("stay", block.stay), dtype=float),
        (1 - block.memory) * means,
        np.full(means.shape, block.memory),
        np.array([root] * len(classes)),
        means[order[-1]],
    )
