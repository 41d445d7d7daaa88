"""Turn a study file into a study and its jobs, finding every mistake before any work starts."""

from typing import Any

import psutil

from spdoe.design.aliasing import named_model, require_estimable
from spdoe.design.factors import Factor, Plan
from spdoe.design.terms import Term, parse
from spdoe.errors import InputError
from spdoe.execution.runner import Job
from spdoe.inputs.document import Document, Source, as_yaml, read_document
from spdoe.inputs.schema import check_field, choose, validate
from spdoe.simulate.johnson import check_moments
from spdoe.simulate.population import BYTES_PER_ROW, CLASSES, MEANS
from spdoe.simulate.settings import Settings
from spdoe.studies.design_block import DESIGN_TYPES, make_plan
from spdoe.studies.screen.cell import Recipe
from spdoe.studies.screen.result import RESULT_COLUMNS
from spdoe.studies.screen.spec import MEASURES, RATIOS, ScreenSpec
from spdoe.studies.screen.study import REFERENCE, Study

MAX_FITS = 10_000_000


def prepare(
    source: Source, *, seed: int | None = None, replicates: int | None = None, workers: int = 1
) -> tuple[Study, list[Job]]:
    document = read_document(source)
    spec = validate(document, ScreenSpec)
    given = {"seed": seed, "replicates": replicates}
    spec = spec.model_copy(
        update={k: check_field(ScreenSpec, k, v) for k, v in given.items() if v is not None}
    )
    factors = _factors(spec, document)
    plan = make_plan(spec.design, tuple(factors.values()), document)
    reference = None if spec.reference == "none" else spec.reference
    rules: dict[str, Any] = spec.classifiers | ({REFERENCE: reference} if reference else {})
    if (fits := len(plan.runs) * spec.replicates * len(rules)) > MAX_FITS:
        raise document.error(
            ["replicates"],
            f"the study would make {fits:,} fits; the limit is {MAX_FITS:,}. "
            "Use fewer replicates, runs or classifiers.",
        )
    runs = _settings_of_runs(spec, plan, list(factors), document)
    _check_together(spec, factors, runs, document, workers)
    terms, responses = _terms(spec, plan, document), _responses(spec, document)

    jobs = {
        label: [Recipe(spec.seed, spec.data, settings, rule).job() for settings in runs]
        for label, rule in rules.items()
    }
    study = Study(
        title=spec.title or (document.path.stem if document.path else "Screening study"),
        seed=spec.seed,
        replicates=spec.replicates,
        data=f"simulated data ({len(CLASSES)} classes, {MEANS.shape[1]} predictors, "
        f"{spec.data.test_size:,} test rows)",
        classes=CLASSES,
        plan=plan,
        folded=bool(spec.design.fold_over),
        settings=tuple(factors),
        meanings=tuple(Settings.model_fields[name].description or "" for name in factors),
        fixed=runs[0].model_dump(exclude=set(factors)),
        classifiers={label: block.describe() for label, block in spec.classifiers.items()},
        reference=reference,
        terms=tuple(terms),
        errors=spec.analysis.errors,
        responses=responses,
        recipes={label: tuple(job.recipe for job in row) for label, row in jobs.items()},
        text=_as_run(spec, factors),
        path=None if document.path is None else str(document.path),
    )
    return study, [job for run in zip(*jobs.values(), strict=True) for job in run]


def _factors(spec: ScreenSpec, document: Document) -> dict[str, Factor]:
    """Return the factors by the setting that each varies."""
    factors: dict[str, Factor] = {}
    for name, block in spec.factors.items():
        with document.at("factors", name, *(["sets"] if block.sets else [])):
            setting = choose("setting", block.sets or name, Settings.model_fields)
            if setting in spec.fixed or setting in factors:
                other = (
                    "`fixed`" if setting in spec.fixed else f"the factor {factors[setting].name}"
                )
                raise InputError(f"{setting} is also set by {other}. Keep one of the two.")
            taken = {*RESULT_COLUMNS, "Baseline"}
            if name in taken or not 0 < len(name.strip()) <= 60 or set(name) & set(":^"):
                raise InputError(
                    "a factor's name needs 1 to 60 characters, no : or ^, and must not be a column "
                    "of results.csv. Rename it."
                )
        with document.at("factors", name, "levels"):
            levels = tuple(_level(setting, level, len(block.levels)) for level in block.levels)
            if len(set(levels)) < len(levels):
                raise InputError(
                    f"the levels {list(levels)} repeat a value. Give different ones, with a point "
                    "in decimals, or move the setting to `fixed`."
                )
        integer = all(type(level) is int for level in levels)
        factors[setting] = Factor(name, levels, log=block.scale == "log", integer=integer)
    return factors


def _level(setting: str, level: Any, count: int) -> Any:
    try:
        return check_field(Settings, setting, level)
    except InputError as error:
        comma = f" If you meant fewer than {count} levels, write decimals with a point."
        raise InputError(f"{error}{comma * (count > 2)}") from None


def _settings_of_runs(
    spec: ScreenSpec, plan: Plan, names: list[str], document: Document
) -> list[Settings]:
    for name, factor, column in zip(names, plan.factors, zip(*plan.runs, strict=True), strict=True):
        for value in set(column) - set(factor.levels):
            try:
                check_field(Settings, name, value)
            except InputError as error:
                raise document.error(
                    ["factors", factor.name],
                    f"the plan's axial runs go beyond the levels, and {error} "
                    "Narrow the levels, or set alpha: inscribed or face-centred.",
                ) from None
    return [Settings(**spec.fixed, **dict(zip(names, run, strict=True))) for run in plan.runs]


def _check_together(
    spec: ScreenSpec,
    factors: dict[str, Factor],
    runs: list[Settings],
    document: Document,
    workers: int,
) -> None:
    """Check what only a combination of settings can get wrong."""

    def where(*settings: str) -> tuple[str, ...]:
        places = [("factors", factors[name].name) for name in settings if name in factors]
        return next(iter(places + [("fixed", name) for name in settings if name in spec.fixed]), ())

    with document.at(*where("kurtosis", "skewness")):
        for moments in sorted({(run.skewness, run.kurtosis) for run in runs}):
            check_moments(*moments)

    idle = [name for name in factors if name.startswith("deflect")]
    if idle and not any(
        r.deflected_rows * r.deflected_variables * r.deflection_amount for r in runs
    ):
        raise document.error(
            where(*idle),
            "this factor can have no effect, because nothing is deflected in any run. Set "
            "deflected_rows, deflected_variables and deflection_amount above 0.",
        )

    train = max(run.train_size for run in runs)
    memory, need = psutil.virtual_memory().total, (train + spec.data.test_size) * BYTES_PER_ROW
    if need * workers > memory:
        raise document.error(
            where("train_size") if train > spec.data.test_size else ("data", "test_size"),
            f"{train:,} training and {spec.data.test_size:,} test rows need about "
            f"{need // 10**9:,} GB in each of {workers} processes, past the limit of this "
            "machine's "
            f"memory, {memory // 10**9} GB. Use fewer rows or jobs.",
        )


def _terms(spec: ScreenSpec, plan: Plan, document: Document) -> list[Term]:
    model, coded = spec.analysis.model, plan.coded()
    with document.at("analysis", "model"):
        if isinstance(model, list):
            terms = list(dict.fromkeys(parse(text, plan.names) for text in model))
            require_estimable(coded, terms, plan.names)
            return terms
        if model is None:
            curved = any(len(factor.levels) > 2 for factor in plan.factors)
            model = "quadratic" if curved else DESIGN_TYPES[spec.design.type].model
        return named_model(coded, model, plan.names)


def _responses(spec: ScreenSpec, document: Document) -> tuple[str, ...]:
    default = MEASURES[:3] if spec.reference == "none" else RATIOS
    responses = tuple(dict.fromkeys(spec.analysis.responses or default))
    if spec.reference == "none" and set(responses) & set(RATIOS):
        raise document.error(
            ["analysis", "responses"],
            f"{', '.join(RATIOS)} need a reference. Set reference: bayes, or use CR, Ac and AS.",
        )
    return responses


def _as_run(spec: ScreenSpec, factors: dict[str, Factor]) -> str:
    """Write the study file that repeats this study."""
    plain = spec.model_dump(by_alias=True, exclude_defaults=True)
    plain |= {"seed": spec.seed, "replicates": spec.replicates, "reference": spec.reference}
    plain["data"] = spec.data.model_dump()
    for factor in factors.values():
        plain["factors"][factor.name]["levels"] = list(factor.levels)
    plain["classifiers"] = {
        label: block if len(block) > 1 else block["class"]
        for label, block in plain["classifiers"].items()
    }
    return as_yaml({key: plain[key] for key in ScreenSpec.model_fields if key in plain})
