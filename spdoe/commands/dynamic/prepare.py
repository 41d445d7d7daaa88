"""Turn a study file into a dynamic study and its jobs, finding every mistake before any work."""

import numpy as np

from spdoe.commands.dynamic.fit import Fitting
from spdoe.commands.dynamic.simulated import simulated
from spdoe.commands.dynamic.spec import CRAKE, SPLIT, Candidate, DynamicSpec
from spdoe.commands.dynamic.study import DynamicStudy, Entry, Scheme
from spdoe.errors import InputError
from spdoe.evaluation.models.model import Model
from spdoe.execution.jobs import Job
from spdoe.inputs.document import Document, as_yaml
from spdoe.inputs.series import Series, load_series, require_units
from spdoe.sequence.decoders import DECODERS
from spdoe.sequence.memory import continuous, dependence, with_lags
from spdoe.sequence.states import FEWEST_UNITS, UNKNOWN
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
