"""Turn a tuning study file into a search, finding every mistake before any work starts."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from spdoe.commands.tune.analysis import OWN_COLUMNS, RACE_COLUMNS
from spdoe.commands.tune.fit import Rows, draw_rows
from spdoe.commands.tune.spec import ParameterBlock, TuneSpec
from spdoe.commands.tune.study import Heat, Parameter, TuneStudy
from spdoe.design.factors import Factor
from spdoe.design.plans import MAX_RUNS
from spdoe.errors import InputError
from spdoe.estimators.search.racing import Race
from spdoe.estimators.search.space import Space
from spdoe.estimators.search.strategy import Search
from spdoe.evaluation.models.inputs import Encoded
from spdoe.evaluation.models.model import Model, takes_whole_numbers
from spdoe.evaluation.scoring import Scoring, is_defined
from spdoe.inputs.document import Document, is_plain
from spdoe.simulate.streams import Streams
from spdoe.studies.classifier_block import (
    THE_CLASSIFIER,
    as_parameter,
    make_models,
    settled,
    to_be_fitted,
)
from spdoe.studies.data_block import open_fixed
from spdoe.studies.measure_block import Measuring, measuring_of, without_ratios
from spdoe.studies.notices import output_kind
from spdoe.studies.record import record
from spdoe.studies.setup import Setup
from spdoe.studies.spec import MAX_FITS, given

#: The budgets if `evaluations` is not given: that of a sequential or racing search, and the upper
#: limit for a one-shot plan.
_USUAL_BUDGET, _ONE_SHOT_BUDGET = 25, 200


@dataclass(frozen=True)
class Prepared:
    study: TuneStudy
    search: Search | Race
    rows: Rows
    untuned: Model
    #: The original object for each parameter value that is held as text, such as a list or an
    #: estimator.
    spelled: dict[tuple[str, str], Any]
    scoring: Scoring
    #: In a race, the rows of each stage before the final.
    heats: tuple[Rows, ...] = ()

    @property
    def fits(self) -> int:
        whole = self.search.budget - self.study.early
        return self.study.early + whole * self.study.folds + 2 + len(self.rows.final.rules)

    def rows_of(self, evaluation: int) -> Rows:
        """Return the rows on which an evaluation, counted from 0, is made."""
        ends = np.cumsum([heat.points for heat in self.study.heats])
        return (*self.heats, self.rows)[int(np.searchsorted(ends, evaluation, "right"))]

    def model(self, point: Any) -> Model:
        return _at(self.untuned, self.study.space.params(point), self.spelled)


def prepare(setup: Setup[TuneSpec]) -> Prepared:
    spec, document = setup.spec, setup.document
    budget = spec.evaluations or (
        _ONE_SHOT_BUDGET if spec.strategy == "one-shot" else _USUAL_BUDGET
    )
    if budget > MAX_RUNS or budget * spec.folds > MAX_FITS:
        message = (
            f"{budget:,} evaluations on {spec.folds:,} folds pass the limit of {MAX_RUNS:,} "
            f"evaluations or {MAX_FITS:,} fits. Use fewer."
        )
        raise document.error(["evaluations"], message)

    made = make_models(setup, {THE_CLASSIFIER: spec.classifier}, spec.parameters or ())
    with document.at("classifier"):
        model = to_be_fitted(made[THE_CLASSIFIER], "tune")
    data, opened, values = open_fixed(setup, made)
    model = replace(model, inputs=opened[THE_CLASSIFIER].inputs)
    with document.at(
        *("data", "split") if spec.data.split and not spec.folds_apply else ("folds",)
    ):
        if "folds" in spec.model_fields_set and not spec.folds_apply:
            raise InputError("gives the folds itself. Remove the key folds.")
        rows = draw_rows(data, values, spec.seed, spec.folds)
    folds = [rows.in_folds.positions(fold + 1)[1] for fold in range(rows.folds)]
    # With costs, the search minimises them, and they see a rare class as far as it matters.
    lead, if_rare = (["cost"], None) if spec.costs else ([], ())
    measuring = measuring_of(setup, data, lead, if_rare=if_rare, folds=folds, flips=False)
    with document.at("measures"):
        measuring = without_ratios(measuring, rows.final)
    _check_measures(spec, measuring, rows, document)
    split = rows.final.split({}, (), Streams(spec.seed, 1))
    blocks, untuned, default = spec.parameters or {}, model, "with its default parameters"
    if tuning := model.built_in and model.built_in.tuning:
        with document.at("data"):
            width = Encoded()(split).train.shape[1]
        box = {k: v for k, v in tuning.box(width).items() if model.params.get(k) is None}
        blocks = blocks or {k: ParameterBlock(range=v, scale="log") for k, v in box.items()}
        usual = tuning.untuned(width)
        untuned = model.with_params({k: v for k, v in usual.items() if model.params.get(k) is None})
        default = "with " + " and ".join(f"{name} {untuned.params[name]:g}" for name in usual)
        default += ", as in scikit-learn" if usual.items() <= untuned.params.items() else ""
    parameters, spelled = _parameters(blocks, model, document, racing=spec.strategy == "racing")
    with document.at("parameters" if spec.parameters else "classifier"):
        space = Space([parameter.dimension() for parameter in parameters])
        search = _search(spec, space, budget, rows)
        candidates = (_at(untuned, space.params(point), spelled) for point in search.plan)
        example = settled(_first_valid(candidates), spec.classifier, data)
    stages = search.stages[:-1] if isinstance(search, Race) else ()
    heats = tuple(rows.part(stage.fold or 0, stage.share) for stage in stages)

    searched = {parameter.name for parameter in parameters}
    held = {k: v for k, v in untuned.params.items() if k not in searched}
    train, test = rows.final.positions(1)
    shares = np.bincount(rows.final.data.y[train], minlength=len(data.classes)) / len(train)
    steps = {
        "imputing": not example.raw and np.isnan(split.X_train).any(),
        "encoding text": not example.raw and data.categories,
        "standardising": model.built_in and model.built_in.standardized,
    }
    title, named = document.stem("Tuning study"), {THE_CLASSIFIER: example}
    study = TuneStudy(
        **vars(record(setup, data, named, measuring, title, _as_run(spec), rows.remarks)),
        data=rows.final.name,
        classifier=replace(model, params=held).describe(),
        built_in=model.maker.source if model.built_in else None,
        params={k: v if is_plain(v) else repr(v) for k, v in held.items()},
        parameters=tuple(parameters),
        strategy=spec.strategy,
        budget=search.budget,
        planned=len(search.plan),
        evaluations=spec.evaluations,
        folds=rows.folds,
        search_rows=len(train),
        test_rows=len(test),
        majority=float(shares.max()),
        default=default,
        preparation=tuple(step for step, done in steps.items() if done),
        output=output_kind(example),
        classes=len(data.classes),
        splitting=rows.phrase,
        shares=dict(zip(data.classes, shares.tolist(), strict=True)),
        test_counts={
            c: int(np.sum(rows.final.data.y[test] == i)) for i, c in enumerate(data.classes)
        },
        heats=tuple(
            Heat(stage.points, *map(len, heat_rows.in_folds.positions(1)))
            for stage, heat_rows in zip(stages, heats, strict=True)
        ),
        fold_rows=round(np.mean(rows.fold_rows)) if heats else 0,
    )
    scoring = replace(measuring.scoring, always=())
    untuned = replace(example, params=untuned.params)
    return Prepared(study, search, rows, untuned, spelled, scoring, heats)


def _search(spec: TuneSpec, space: Space, budget: int, rows: Rows) -> Search | Race:
    seed = Streams(spec.seed, 0).integer("search")
    if spec.strategy == "racing":
        return Race(space, budget, seed, spec.batch, rows.fold_rows)
    return Search(space, spec.strategy, budget, seed, spec.batch)


def _check_measures(spec: TuneSpec, measuring: Measuring, rows: Rows, document: Document) -> None:
    if spec.data.segments:
        message = "tune reports no segments. Remove this key, and compare the tuned model instead."
        raise document.error(["data", "segments"], message)
    measures = measuring.judging.measures
    for measure in measures:
        leads = measure is measures[0]
        base = (measure.alias_of or measure.name).removeprefix("raw_")
        if leads and (measure.reads == "scaled" or base in ("Ac", "AS")):
            message = (
                f"nothing is tuned on {measure.name}, since a worse classifier can score better on "
                "it. Put another measure first, such as Brier."
            )
        elif measure.name in (spec.parameters or ()):
            message = f"{measure.name} is also a parameter. Give the measure another name."
        else:
            continue
        raise document.error(["measures"], message)
    for fold in range(rows.folds) if measures else ():
        truth = rows.in_folds.data.y[rows.in_folds.positions(fold + 1)[1]]
        if not is_defined(measuring.scoring, truth, rows.in_folds.labels):
            raise document.error(
                ["measures"],
                f"{measures[0].name} is not defined on fold {fold + 1}, whose rows lack a class. "
                "Use fewer folds, a coarser split or another measure.",
            )


def _parameters(
    blocks: dict[str, ParameterBlock], model: Model, document: Document, *, racing: bool
) -> tuple[list[Parameter], dict[tuple[str, str], Any]]:
    if not blocks:
        raise document.error(
            ["classifier"],
            "there is nothing to tune. Name its parameters, as in "
            "parameters: {C: {range: [0.1, 100], scale: log}}.",
        )
    parameters: dict[str, Parameter] = {}
    spelled: dict[tuple[str, str], Any] = {}
    for key, block in blocks.items():
        with document.at("parameters", key):
            name = model.parameter(key)
            if name in parameters or model.params.get(name) is not None:
                raise InputError(f"{name} is given twice, here or under params. Keep one.")
            if name in OWN_COLUMNS or (racing and name in RACE_COLUMNS):
                raise InputError("evaluations.csv has a column of this name. Rename the parameter.")
            if block.values is None:
                low, high = block.range
                whole = block.integer
                if whole is None:
                    whole = type(low) is type(high) is int and takes_whole_numbers(model, name, low)
                ends = tuple(map(int if whole else float, block.range))
                parameters[name] = Parameter(Factor(name, ends, block.scale == "log", whole))
                continue
            values = [as_parameter(v.item() if hasattr(v, "item") else v) for v in block.values]
            shown = [
                v if type(v) in (int, float, str, bool, type(None)) else repr(v) for v in values
            ]
            spelled |= {(name, s): v for s, v in zip(shown, values, strict=True) if s is not v}
            parameters[name] = Parameter(
                Factor(name, tuple(shown)), True, tuple(s for n, s in spelled if n == name)
            )
            if parameters[name].dimension().size < len(shown):
                raise InputError(
                    f"the values {shown} repeat one. Give different ones, with a point in decimals."
                )
    return list(parameters.values()), spelled


def _at(untuned: Model, shown: dict[str, Any], spelled: dict[tuple[str, str], Any]) -> Model:
    """Return the model with a point's parameters, of which some may be held as text."""
    return untuned.with_params({k: spelled.get((k, v), v) for k, v in shown.items()})


def _first_valid(models: Iterable[Model]) -> Model:
    """Return the first valid one of the plan's models, or raise if none is valid."""
    errors = []
    for model in models:
        try:
            model.check()
            return model
        except InputError as error:
            errors.append(str(error))
    hint = " For whole numbers, set integer: true." if " an int" in errors[0] else ""
    raise InputError(f"no point of the plan can be run: {errors[0]}{hint}")


def _as_run(spec: TuneSpec) -> dict[str, Any]:
    blocks = {name: given(block) for name, block in (spec.parameters or {}).items()}
    return spec.as_run(
        strategy=spec.strategy,
        **({"folds": spec.folds} if spec.folds_apply else {}),
        classifier=spec.classifier.as_written(),
        **({"parameters": blocks} if blocks else {}),
    )
