"""Turn a comparison's study into fits, finding every mistake before any work starts."""

import shlex
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from spdoe.errors import InputError, unknown
from spdoe.execution.jobs import Job
from spdoe.inputs.document import Document, as_yaml
from spdoe.inputs.schema import check_field, validate
from spdoe.inputs.table.cells import loose
from spdoe.studies.classifier_block import make_model, represented, settled
from spdoe.studies.compare.assessment import assessment_key
from spdoe.studies.compare.curves import Point, distance_job, steps, usual_path
from spdoe.studies.compare.fit import Fitting
from spdoe.studies.compare.rows import Rows, Scheme, open_rows
from spdoe.studies.compare.spec import CompareSpec
from spdoe.studies.compare.study import Candidate, CompareStudy, Curve, Fits
from spdoe.studies.model import Model
from spdoe.studies.sources import encoded_width
from spdoe.studies.spec import MAX_FITS

#: Past so many rows, the defaults are fewer fits of classifiers whose time grows with the rows
#: only.
_LARGE = 3000
_USUAL = ["lda", "qda", "logistic", "nb", "knn", "tree", "random-forest", "svm"]
_QUICK = ["lda", "logistic", "nb", "tree"]
_MOST_CURVE_SPLITS = 10


@dataclass
class Work:
    """The jobs, by their number of replicates."""

    stages: dict[int, dict[str, Job]] = field(default_factory=dict)

    def add(self, job: Job, count: int) -> Fits:
        self.stages.setdefault(count, {})[job.cache_key] = job
        return Fits(job.cache_key, count)


@dataclass(frozen=True)
class Prepared:
    study: CompareStudy
    rows: Rows
    work: Work


def prepare(document: Document, options: dict[str, Any], workers: int = 1) -> Prepared:
    """``options`` override the document's keys."""
    extra = validate(Document({"data": {"dataset": "iris"}} | options, name="options"), CompareSpec)
    changes = {key: getattr(extra, key) for key in extra.model_fields_set - {"data"}}
    spec = validate(document, CompareSpec).model_copy(update=changes)
    folder = document.folder
    rows = open_rows(spec, document, folder, workers)
    spec = _with_defaults(spec, rows, document)
    data, models, work = rows.data, _models(spec, document, folder), Work()
    schemes = _schemes(spec, rows)
    main = schemes.pop(str(spec.resampling))
    wanted = {"apparent", "holdout", *spec.estimates}
    others = {name: scheme for name, scheme in schemes.items() if name in wanted}
    # Curves take the first repeat's folds, or the first few holdouts.
    splits = main.folds if main.name == "kfold" else min(main.repeats, _MOST_CURVE_SPLITS)
    paths = _paths(spec, models, document)

    def candidate(label: str, model: Model | None) -> Candidate:
        fits = work.add(Fitting(main, model).job(keep=True), main.count)
        assessments = tuple(assessment_key(fits.cache_key, r + 1) for r in range(main.repeats))
        if model is None:
            return Candidate(
                label, "the true Bayes rule", data.classes, assessments, fits, reference=True
            )
        estimates = {
            name: work.add(Fitting(scheme, model).job(keep=False), scheme.count)
            for name, scheme in others.items()
        }
        curves = [
            Curve(kind, along, tuple((x, work.add(p.job(), splits)) for x, p in points.items()))
            for kind in spec.curves
            for along, points in [_points(kind, main, model, paths.get(label))]
            if points
        ]
        return Candidate(
            label, model.describe(), data.classes, assessments, fits, estimates, tuple(curves)
        )

    if (fits := len(models) * sum(s.count for s in (main, *others.values()))) > MAX_FITS:
        raise document.error([], f"{fits:,} fits pass the limit of {MAX_FITS:,}. Use fewer.")
    reference: dict[str, None] = {} if rows.bayes is None else {"bayes": None}
    candidates = tuple(candidate(*pair) for pair in (reference | models).items())
    data.facts.warn()
    predictors = tuple(np.array(data.names)[data.numeric].tolist())
    with document.at("influence"):
        influence = tuple(dict.fromkeys(_predictor(name, predictors) for name in spec.influence))
    path = str(document.path) if document.path and changes.keys() <= {"seed"} else None
    tested = main.positions(1)[1]
    every = tested if main.count == 1 else np.arange(rows.pool)
    study = CompareStudy(
        kind="compare",
        title=spec.title or document.stem(f"Classifiers of {data.name}"),
        seed=spec.seed,
        data=_described(main, len(tested)),
        target=data.target,
        candidates=candidates,
        resampling=main.name,
        repeats=main.repeats,
        folds=main.folds,
        rows=len(every),
        groups=0 if data.groups is None else len(set(data.groups[every])),
        test_rows=round(np.mean([len(main.positions(r + 1)[1]) for r in range(splits)])),
        predictors=predictors,
        influence=influence,
        command=shlex.join(["spdoe", "compare", path or "study.yaml", "--seed", str(spec.seed)]),
        text=as_yaml(_as_run(spec)),
        path=path,
        table=data.facts if data.facts.columns else None,
        curves=spec.curves,
        distances=work.add(distance_job(main), main.folds) if "rejection" in spec.curves else None,
    )
    return Prepared(study, rows, work)


def _with_defaults(spec: CompareSpec, rows: Rows, document: Document) -> CompareSpec:
    data, units, large = rows.data, int(rows.units.max()) + 1, rows.pool > _LARGE
    held = data.test_rows or (spec.data.test_size and not spec.folds)
    resampling = spec.resampling or ("holdout" if held else "kfold")
    if data.test_rows and (resampling == "kfold" or (spec.repeats or 1) > 1):
        raise document.error(
            ["resampling" if resampling == "kfold" else "repeats"],
            "a test file or simulated test rows make one holdout. Remove this key; estimates: "
            "[kfold] cross-validates the training rows as well.",
        )
    folds = spec.folds or max(min(5 if large else 10, units // len(data.classes)), 2)
    if units < folds:
        unit = "rows" if data.groups is None else "groups"
        raise document.error(
            ["folds"], f"{folds} folds need as many {unit}, and there are {units}."
        )
    usual = check_field(CompareSpec, "classifiers", _QUICK if large else _USUAL)
    defaults = {
        "classifiers": spec.classifiers or usual,
        "resampling": resampling,
        "folds": folds,
        "repeats": spec.repeats or (1 if large or resampling == "holdout" else 3),
    }
    return spec.model_copy(update=defaults)


def _schemes(spec: CompareSpec, rows: Rows) -> dict[str, Scheme]:
    repeats = {str(spec.resampling): spec.repeats or 1}
    return {
        "apparent": Scheme(rows, "apparent"),
        "holdout": Scheme(rows, "holdout", repeats.get("holdout", 1)),
        "kfold": Scheme(rows, "kfold", repeats.get("kfold", 3), spec.folds or 2),
        "loo": Scheme(rows, "loo", int(rows.units.max()) + 1),
        "bootstrap": Scheme(rows, "bootstrap", spec.bootstraps),
    }


def _models(spec: CompareSpec, document: Document, folder: Path) -> dict[str, Model]:
    models = {}
    for label, block in (spec.classifiers or {}).items():
        model = make_model(block, document, folder, "classifiers", label)
        with document.at("classifiers", label, *["params"] * bool(block.params)):
            models[label] = model = settled(model, block)
        if spec.dissimilarity and not (model.raw or model.dissimilarity is not None):
            models.setdefault(f"{label}+dissimilarity", represented(model, spec.dissimilarity))
    return models


def _paths(
    spec: CompareSpec, models: dict[str, Model], document: Document
) -> dict[str, tuple[str, list[float]] | None]:
    if "regularization" not in spec.curves:
        if spec.regularize:
            raise document.error(["regularize"], "needs regularization among the curves. Add it.")
        return {}
    paths = {label: usual_path(model) for label, model in models.items()}
    for label, path in spec.regularize.items():
        with document.at("regularize", label):
            if label not in models:
                raise InputError(unknown("classifier", label, models))
            if len(path) != 1 or len(set(values := next(iter(path.values())))) < 2:
                raise InputError("needs one parameter and some values, as in {C: [0.1, 1, 10]}.")
            name = models[label].parameter(*path)
            for value in values:
                models[label].with_params({name: value}).check()
            paths[label] = name, sorted(set(values))
    return paths


def _points(
    kind: str, scheme: Scheme, model: Model, path: tuple[str, list[float]] | None
) -> tuple[str, dict[float, Point]]:
    data, point = scheme.rows.data, Point(scheme, model, kind)
    train = len(scheme.positions(1)[0])
    if kind == "regularization" and path:
        return path[0], {x: replace(point, model=model.with_params({path[0]: x})) for x in path[1]}
    along, sizes = {
        "learning": ("training rows", steps(max(3 * len(data.classes), train // 30), train)),
        "features": ("columns chosen", steps(1, min(encoded_width(data), train))),
        "components": ("components", steps(1, min(encoded_width(data), train - 1))),
    }.get(kind, ("", []))
    return along, {size: replace(point, size=size) for size in sizes}


def _predictor(name: str, predictors: tuple[str, ...]) -> str:
    for found in sorted(predictors, key=lambda other: other != name):
        if loose(found) == loose(name):
            return found
    raise InputError(unknown("numeric predictor", name, predictors))


def _described(scheme: Scheme, tested: int) -> str:
    rows, data = scheme.rows, scheme.rows.data
    width, about = len(data.names), "about " * (data.groups is not None)
    size = (
        f"{rows.pool:,} rows, {len(data.classes):,} classes, {width:,} predictor{'s' * (width > 1)}"
    )
    how = f"one holdout of {tested:,} rows"
    if data.test_rows:
        how = f"{tested:,} further rows"
    elif scheme.name == "kfold":
        how = f"{scheme.folds} folds" + f", dealt {scheme.repeats} times" * (scheme.repeats > 1)
    elif scheme.repeats > 1:
        how = f"{scheme.repeats} holdouts of {about}{tested:,} rows"
    return f"{data.name} ({size}), tested on {how}" + ", keeping groups together" * bool(about)


def _as_run(spec: CompareSpec) -> dict[str, Any]:
    blocks = {label: block.as_written() for label, block in (spec.classifiers or {}).items()}
    plain = spec.as_run(classifiers=blocks)
    if spec.resampling == "holdout" and "kfold" not in spec.estimates:
        del plain["folds"]
    return plain
