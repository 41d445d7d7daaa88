"""Turn a comparison's study into fits, finding every mistake before any work starts."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from spdoe.commands.compare.fit import (
    Scheme,
    distance_job,
    errors_job,
    memberships_job,
    nested_job,
    nested_scheme,
    point_job,
    pool_of,
    schemes,
    steps,
    units_of,
    usual_path,
)
from spdoe.commands.compare.spec import CompareSpec
from spdoe.comparison.fit import assessment_key
from spdoe.comparison.study import Candidate, CompareStudy, Curve, Fits
from spdoe.errors import InputError, unknown
from spdoe.evaluation.evaluate import BayesRule
from spdoe.evaluation.learner import Classifier
from spdoe.evaluation.models.fitted import FittedModel
from spdoe.evaluation.models.model import Model
from spdoe.evaluation.scoring import Scoring
from spdoe.evaluation.sources import Tabular, encoded_width
from spdoe.execution.jobs import Job
from spdoe.inputs.document import Document
from spdoe.inputs.schema import check_field
from spdoe.inputs.table.cells import loose
from spdoe.report.words import count
from spdoe.studies.classifier_block import make_models, represented, settled_models
from spdoe.studies.data_block import open_fixed
from spdoe.studies.measure_block import measuring_of, without_ratios
from spdoe.studies.notices import outputs_of
from spdoe.studies.record import record
from spdoe.studies.setup import Setup
from spdoe.studies.spec import MAX_FITS

#: Above this many rows, the defaults are fewer folds and repeats, and only the fast classifiers.
_LARGE_TABLE_ROWS = 3000
_DEFAULT_CLASSIFIERS = ["lda", "qda", "logistic", "nb", "knn", "tree", "random-forest", "svm"]
_FAST_CLASSIFIERS = ["lda", "logistic", "nb", "tree"]
_MOST_CURVE_SPLITS = 10


@dataclass
class Work:
    """A comparison's jobs, grouped by their number of replicates."""

    stages: dict[int, dict[str, Job]] = field(default_factory=dict)

    def add(self, job: Job, count: int) -> Fits:
        self.stages.setdefault(count, {})[job.cache_key] = job
        return Fits(job.cache_key, count)


@dataclass(frozen=True)
class Prepared:
    study: CompareStudy
    table: Tabular
    work: Work
    scoring: Scoring

    @property
    def counts(self) -> dict[str, int]:
        """The number of fits, or of assessments, under each cache key."""
        assessed = {key: 1 for c in self.study.candidates for key in c.all_assessments}
        return assessed | {key: n for n, jobs in self.work.stages.items() for key in jobs}

    @property
    def fits(self) -> int:
        return sum(self.counts.values())


def prepare(setup: Setup[CompareSpec]) -> Prepared:
    spec, document = setup.spec, setup.document
    source, made, values = open_fixed(setup, make_models(setup, spec.classifiers or {}))
    table = source.as_table(values, spec.seed)
    spec = _with_defaults(spec, table, document)
    setup = replace(setup, spec=spec)
    made = made or make_models(setup, spec.classifiers or {})
    models = _with_dissimilarities(spec, settled_models(setup, made, source))
    measuring = measuring_of(setup, source, ["CR"], if_rare=["CR"], flips=False)
    with document.at("measures"):
        measuring = without_ratios(measuring, table)
    scoring, data, work, by_name = measuring.scoring, table.data, Work(), schemes(spec, table)
    main = by_name.pop(str(spec.resampling))
    wanted = {"apparent", "holdout", *spec.estimates}
    others = {name: scheme for name, scheme in by_name.items() if name in wanted}
    # Curves take the first repeat's folds, or the first few holdouts.
    splits = main.folds if main.name == "kfold" else min(main.repeats, _MOST_CURVE_SPLITS)
    paths, outputs = _regularization_paths(spec, models, document), outputs_of(models)
    listed = table.splitting.facts
    disjoint = main.name == "holdout" and listed.count > 1 and not listed.overlapping
    with document.at("nested"):
        wanted_nested = document.table is not None if spec.nested is None else spec.nested
        inner = nested_scheme(main, models, asked=bool(spec.nested)) if wanted_nested else None

    def candidate(label: str, rule: Classifier | BayesRule) -> Candidate:
        fits = work.add(memberships_job(main, rule), main.count)
        assessments = tuple(
            assessment_key(fits.cache_key, repeat + 1, scoring) for repeat in range(main.repeats)
        )
        if isinstance(rule, BayesRule):
            about = "the true Bayes rule"
            return Candidate(label, about, data.classes, assessments, fits, reference=True)
        pooled = assessment_key(fits.cache_key, 0, scoring) if disjoint else None
        output = outputs.get(label, "probabilities")
        entry = Candidate(
            label, rule.describe(), data.classes, assessments, fits, output=output, pooled=pooled
        )
        if isinstance(rule, FittedModel):
            return entry
        estimates = {
            name: work.add(errors_job(scheme, rule, scoring), scheme.count)
            for name, scheme in others.items()
        }
        curves = [
            Curve(kind, along, tuple((x, work.add(job, splits)) for x, job in points.items()))
            for kind in spec.curves
            for along, points in [_curve_jobs(kind, main, rule, paths.get(label), scoring)]
            if points
        ]
        nested = work.add(nested_job(inner, rule, scoring), inner.count) if inner else None
        return replace(entry, estimates=estimates, curves=tuple(curves), nested=nested)

    if (fits := len(models) * sum(s.count for s in (main, *others.values()))) > MAX_FITS:
        raise document.error([], f"{fits:,} fits pass the limit of {MAX_FITS:,}. Use fewer.")
    reference = {} if table.bayes is None else {"bayes": BayesRule()}
    candidates = tuple(candidate(*pair) for pair in {**reference, **models}.items())
    title = document.stem(f"Classifiers of {data.name}")
    shared = record(setup, source, models, measuring, title, _as_run(spec), table.remarks)
    predictors = tuple(np.array(data.names)[data.numeric].tolist())
    with document.at("influence"):
        influence = tuple(
            dict.fromkeys(_find_predictor(name, predictors) for name in spec.influence)
        )
    train, tested = main.source.positions(1)
    tested_rows = tested if main.count == 1 else pool_of(table)
    study = CompareStudy(
        **vars(shared),
        kind="compare",
        data=_describe_data(main, len(tested)),
        target=data.target,
        candidates=candidates,
        resampling=main.name,
        repeats=main.repeats,
        folds=main.folds,
        rows=len(tested_rows),
        groups=0 if data.groups is None else len(set(data.groups[tested_rows])),
        test_rows=round(np.mean([len(main.source.positions(r + 1)[1]) for r in range(splits)])),
        predictors=predictors,
        influence=influence,
        command=shared.repeated_by("compare"),
        curves=spec.curves,
        distances=work.add(distance_job(main), main.folds)
        if "rejection" in spec.curves and len(train)
        else None,
        splits=table.splitting.facts,
    )
    return Prepared(study, table, work, scoring)


def _with_defaults(spec: CompareSpec, table: Tabular, document: Document) -> CompareSpec:
    data, units = table.data, int(units_of(table).max()) + 1
    large = len(pool_of(table)) > _LARGE_TABLE_ROWS
    given = table.splitting.facts.count > 0
    if given and not data.test_rows:
        _refuse_other_splits(spec, table, document)
    held = given or (spec.data.test_size and not spec.folds)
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
    single_table = document.table is None  # several tables must all have the same classifiers
    names = _FAST_CLASSIFIERS if large and single_table else _DEFAULT_CLASSIFIERS
    defaults = {
        "classifiers": spec.classifiers or check_field(CompareSpec, "classifiers", names),
        "resampling": resampling,
        "folds": folds,
        "repeats": spec.repeats
        or (3 if single_table and not large and resampling == "kfold" else 1),
    }
    return spec.model_copy(update=defaults)


def _refuse_other_splits(spec: CompareSpec, table: Tabular, document: Document) -> None:
    only_tested = table.splitting.facts.kind == "all rows"
    clashes = {
        "resampling": spec.resampling == "kfold",
        "repeats": (spec.repeats or 1) > 1,
        "folds": spec.folds and "kfold" not in spec.estimates,
        "estimates": only_tested and spec.estimates,
        "curves": only_tested and set(spec.curves) - {"rejection"},
    }
    why = (
        "every model is already fitted" if only_tested else "data.split says how to split the rows"
    )
    remedy = "Remove this key."
    if spec.data.split is None and not only_tested:
        why = f"the rows form a series in '{table.splitting.facts.column}', and are split by time"
        remedy = "Remove this key, or set `split: random` (--split random)."
    for key in (key for key, clash in clashes.items() if clash):
        raise document.error([key], f"does not apply, since {why}. {remedy}")


def _with_dissimilarities(spec: CompareSpec, given: dict[str, Classifier]) -> dict[str, Classifier]:
    """If the study asks for it, follow each plain model by one that works on dissimilarities."""
    models: dict[str, Classifier] = {}
    for label, model in given.items():
        models[label] = model
        plain = isinstance(model, Model) and not model.raw and model.dissimilarity is None
        if spec.dissimilarity and plain and isinstance(model, Model):
            models.setdefault(f"{label}+dissimilarity", represented(model, spec.dissimilarity))
    return models


def _regularization_paths(
    spec: CompareSpec, given: dict[str, Classifier], document: Document
) -> dict[str, tuple[str, list[float]] | None]:
    models = {label: model for label, model in given.items() if isinstance(model, Model)}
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


def _curve_jobs(
    kind: str,
    scheme: Scheme,
    model: Model,
    path: tuple[str, list[float]] | None,
    scoring: Scoring,
) -> tuple[str, dict[float, Job]]:
    data, train = scheme.source.data, len(scheme.source.positions(1)[0])
    if kind == "regularization" and path:
        models = {x: model.with_params({path[0]: x}) for x in path[1]}
        return path[0], {x: point_job(scheme, m, kind, None, scoring) for x, m in models.items()}
    along, sizes = {
        "learning": ("training rows", steps(max(3 * len(data.classes), train // 30), train)),
        "features": ("columns chosen", steps(1, min(encoded_width(data), train))),
        "components": ("components", steps(1, min(encoded_width(data), train - 1))),
    }.get(kind, ("", []))
    return along, {size: point_job(scheme, model, kind, size, scoring) for size in sizes}


def _find_predictor(name: str, predictors: tuple[str, ...]) -> str:
    for predictor in sorted(predictors, key=lambda other: other != name):
        if loose(predictor) == loose(name):
            return predictor
    raise InputError(unknown("numeric predictor", name, predictors))


def _describe_data(scheme: Scheme, tested: int) -> str:
    data, splits = scheme.source.data, scheme.source.splitting.facts
    about = "about " if data.groups is not None else ""
    size = f"{len(pool_of(scheme.source)):,} {data.units}, {len(data.classes):,} classes, "
    size += count(len(data.names), "predictor")
    if splits.count and not data.test_rows:
        return f"{data.name} ({size}; {splits.phrase})"
    how = f"one holdout of {tested:,} rows"
    if data.test_rows:
        how = f"{tested:,} further rows"
    elif scheme.name == "kfold":
        how = f"{scheme.folds} folds" + (
            f", dealt {scheme.repeats} times" if scheme.repeats > 1 else ""
        )
    elif scheme.repeats > 1:
        how = f"{scheme.repeats} holdouts of {about}{tested:,} rows"
    return f"{data.name} ({size}), tested on {how}" + (", keeping groups together" if about else "")


def _as_run(spec: CompareSpec) -> dict[str, Any]:
    blocks = {label: block.as_written() for label, block in (spec.classifiers or {}).items()}
    plain = spec.as_run(classifiers=blocks)
    if spec.resampling == "holdout" and "kfold" not in spec.estimates:
        del plain["folds"]
    return plain
