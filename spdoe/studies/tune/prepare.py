"""Turn a tuning study file into a search, finding every mistake before any work starts."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from spdoe.design.factors import Factor
from spdoe.design.plans import MAX_RUNS
from spdoe.errors import InputError
from spdoe.estimators.registry import BUILT_IN
from spdoe.estimators.search.space import Space
from spdoe.estimators.search.strategy import Search
from spdoe.estimators.svm import thesis_box
from spdoe.inputs.document import Document, Source, as_yaml, is_plain, read_document
from spdoe.inputs.schema import validate
from spdoe.simulate.streams import Streams
from spdoe.studies import sources
from spdoe.studies.classifier_block import as_parameter, make_model
from spdoe.studies.fitting import classifier_inputs
from spdoe.studies.model import Model, selects_columns
from spdoe.studies.spec import MAX_FITS, given
from spdoe.studies.tune.fit import Rows, draw_rows
from spdoe.studies.tune.result import OWN_COLUMNS
from spdoe.studies.tune.spec import ParameterBlock, TuneSpec
from spdoe.studies.tune.study import Parameter, TuneStudy

#: Without `evaluations`: for a sequential search, and as a bound on one shot's plan.
_USUAL_BUDGET, _WHOLE_PLAN = 25, 200


@dataclass(frozen=True)
class Prepared:
    study: TuneStudy
    search: Search
    rows: Rows
    untuned: Model
    #: The values that a parameter holds as text, such as a list or an estimator.
    spelled: dict[tuple[str, str], Any]

    def model(self, point: Any) -> Model:
        shown = self.study.space.params(point)
        return self.untuned.with_params({k: self.spelled.get((k, v), v) for k, v in shown.items()})


def prepare(
    source: Source, *, seed: int | None = None, evaluations: int | None = None, workers: int = 1
) -> Prepared:
    document = read_document(source)
    spec = validate(document, TuneSpec).overridden(seed=seed, evaluations=evaluations)
    budget = spec.evaluations or (_USUAL_BUDGET if spec.strategy == "sequential" else _WHOLE_PLAN)
    if budget > MAX_RUNS or budget * spec.folds > MAX_FITS:
        message = (
            f"{budget:,} evaluations on {spec.folds:,} folds pass the limit of {MAX_RUNS:,} "
            f"evaluations or {MAX_FITS:,} fits. Use fewer."
        )
        raise InputError(message) if evaluations else document.error(["evaluations"], message)

    folder = document.folder
    data = sources.open_source(spec.data, document, folder, spec.seed, 1)
    model = make_model(spec.classifier, document, folder, "classifier")
    settings = sources.fixed_settings(spec.fixed, data, document, workers)
    with document.at("folds"):
        rows = draw_rows(data, settings, spec.seed, spec.folds)
    blocks, untuned, default = spec.parameters or {}, model, "with its default parameters"
    if model.maker == "svm":
        with document.at("data"):
            width = classifier_inputs(rows.split, data, raw=False)[0].shape[1]
        box = {k: ParameterBlock(range=v, scale="log") for k, v in thesis_box(width).items()}
        blocks = blocks or {k: box[k] for k in ("C", "sigma2") if model.params.get(k) is None}
        usual = {"C": 1.0, "sigma2": width / 2}
        untuned = model.with_params({k: v for k, v in usual.items() if model.params.get(k) is None})
        default = "with C {C:g} and sigma2 {sigma2:g}".format(**untuned.params)
        default += ", as in scikit-learn" * (usual.items() <= untuned.params.items())
    parameters, spelled = _parameters(blocks, model, document)
    with document.at("parameters" if spec.parameters else "classifier"):
        space = Space([parameter.dimension() for parameter in parameters])
        search = Search(space, spec.strategy, budget, Streams(spec.seed, 0).integer("search"))

    table = data.data.facts if isinstance(data, sources.Tabular) else None
    if table:
        table.warn()
    searched = {parameter.name for parameter in parameters}
    held = {k: v for k, v in untuned.params.items() if k not in searched}
    study = TuneStudy(
        title=spec.title or document.stem("Tuning study"),
        seed=spec.seed,
        data=sources.named(data, settings),
        classifier=replace(model, params=held).describe(),
        built_in=model.maker if isinstance(model.maker, str) else None,
        params={k: v if is_plain(v) else repr(v) for k, v in held.items()},
        parameters=tuple(parameters),
        strategy=spec.strategy,
        budget=search.budget,
        planned=len(search.plan),
        evaluations=spec.evaluations,
        folds=spec.folds,
        search_rows=len(rows.split.y_train),
        test_rows=len(rows.split.y_test),
        majority=float(np.bincount(rows.split.y_train).max() / len(rows.split.y_train)),
        default=default,
        text=as_yaml(_as_run(spec)),
        path=document.file,
        table=table,
        classes=len(data.classes),
    )
    prepared = Prepared(study, search, rows, untuned, spelled)
    with document.at("parameters" if spec.parameters else "classifier"):
        estimator = _any_valid(prepared)
    raw = selects_columns(estimator) if spec.classifier.raw is None else spec.classifier.raw
    steps = {
        "filling gaps": not raw and np.isnan(rows.split.X_train).any(),
        "encoding text": not raw and data.categories,
        "standardising": study.built_in and BUILT_IN[study.built_in].standardized,
    }
    study = replace(study, preparation=tuple(step for step, done in steps.items() if done))
    return replace(prepared, study=study, untuned=replace(untuned, raw=raw))


def _parameters(
    blocks: dict[str, ParameterBlock], model: Model, document: Document
) -> tuple[list[Parameter], dict[tuple[str, str], Any]]:
    if not blocks:
        raise document.error(
            ["classifier"],
            "there is nothing to tune. Name its parameters, as in "
            "parameters: {C: {range: [0.1, 100], scale: log}}.",
        )
    found: dict[str, Parameter] = {}
    spelled: dict[tuple[str, str], Any] = {}
    for key, block in blocks.items():
        with document.at("parameters", key):
            name = model.parameter(key)
            if name in found or model.params.get(name) is not None:
                raise InputError(f"{name} is given twice, here or under params. Keep one.")
            if name in OWN_COLUMNS:
                raise InputError("evaluations.csv has a column of this name. Rename the parameter.")
            if block.values is None:
                low, high = block.range
                whole = block.integer
                if whole is None:
                    whole = type(low) is type(high) is int and model.counts(name, low)
                ends = tuple(map(int if whole else float, block.range))
                found[name] = Parameter(Factor(name, ends, block.scale == "log", whole))
                continue
            values = [as_parameter(v.item() if hasattr(v, "item") else v) for v in block.values]
            shown = [
                v if type(v) in (int, float, str, bool, type(None)) else repr(v) for v in values
            ]
            spelled |= {(name, s): v for s, v in zip(shown, values, strict=True) if s is not v}
            found[name] = Parameter(
                Factor(name, tuple(shown)), True, tuple(s for n, s in spelled if n == name)
            )
            if found[name].dimension().size < len(shown):
                raise InputError(
                    f"the values {shown} repeat one. Give different ones, with a point in decimals."
                )
    return list(found.values()), spelled


def _any_valid(prepared: Prepared) -> Any:
    """Return the estimator of some point of the plan. If there is none, the file is mistaken."""
    errors = []
    for point in prepared.search.plan:
        try:
            return prepared.model(point).check()
        except InputError as error:
            errors.append(str(error))
    hint = " For whole numbers, set integer: true." * (" an int" in errors[0])
    raise InputError(f"no point of the plan can be run: {errors[0]}{hint}")


def _as_run(spec: TuneSpec) -> dict[str, Any]:
    blocks = {name: given(block) for name, block in (spec.parameters or {}).items()}
    return spec.as_run(
        strategy=spec.strategy,
        folds=spec.folds,
        classifier=spec.classifier.as_written(),
        **({"parameters": blocks} if blocks else {}),
    )
