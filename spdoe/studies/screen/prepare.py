"""Turn a study file into a study and its jobs, finding every mistake before any work starts."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from spdoe.design.aliasing import named_model, require_estimable
from spdoe.design.choice import singles
from spdoe.design.coding import Coding
from spdoe.design.factors import Plan
from spdoe.design.terms import MODELS, Term, parse
from spdoe.errors import InputError
from spdoe.execution.jobs import Job
from spdoe.inputs.document import Document, Source, as_yaml, is_plain, normalize_key, read_document
from spdoe.inputs.schema import validate
from spdoe.simulate.settings import Faults
from spdoe.studies.classifier_block import make_model, settled
from spdoe.studies.design_block import make_plan, stated_terms
from spdoe.studies.design_types import DESIGN_TYPES
from spdoe.studies.model import Model
from spdoe.studies.screen.checks import check_runs, settings_of_runs
from spdoe.studies.screen.conditions import Conditions, read_conditions
from spdoe.studies.screen.fit import FitSpec
from spdoe.studies.screen.spec import MEASURES, RATIOS, ScreenSpec
from spdoe.studies.screen.study import REFERENCE, Study
from spdoe.studies.sources import Tabular, open_source
from spdoe.studies.spec import MAX_FITS, given


class Prepared(NamedTuple):
    study: Study
    jobs: list[Job]
    #: Another output folder whose fits may be taken.
    reuse: Path | None


def prepare(
    source: Source, *, seed: int | None = None, replicates: int | None = None, workers: int = 1
) -> Prepared:
    document = read_document(source)
    spec = validate(document, ScreenSpec).overridden(seed=seed, replicates=replicates)
    spec = _with_reference(spec, document)
    home = document.folder
    folder = home / (spec.paths_from or "")
    reference = None if spec.reference == "none" else spec.reference

    data = open_source(spec.data, document, folder, spec.seed, spec.replicates)
    models = {
        c: make_model(block, document, folder, "classifiers", c)
        for c, block in spec.classifiers.items()
    }
    conditions = read_conditions(spec, data, models, document)
    factors, aim = tuple(conditions.factors.values()), None
    if spec.design.type == "optimal" and spec.analysis.model:
        with document.at("analysis", "model"):
            aim = stated_terms(spec.analysis.model, Coding(factors))
    core = make_plan(spec.design, factors, document, seed=spec.seed, terms=aim)
    plan = _with_singles(core, spec)
    if (fits := len(plan.runs) * spec.replicates * (len(models) + bool(reference))) > MAX_FITS:
        message = (
            f"the study would make {fits:,} fits; the limit is {MAX_FITS:,}. "
            "Use fewer replicates, runs or classifiers."
        )
        raise InputError(message) if replicates else document.error(["replicates"], message)
    runs = settings_of_runs(conditions, plan, data, document)
    check_runs(runs, conditions, data, reference, document, workers)
    terms, responses = _terms(spec, core, document), _responses(spec, document)

    rules: dict[str, list[Any]] = {
        label: _models_of_runs(label, model, spec, conditions, plan, document)
        for label, model in models.items()
    }
    rules |= {REFERENCE: [reference] * len(runs)} if reference else {}
    jobs = {
        label: [FitSpec(spec.seed, data, *pair).job() for pair in zip(runs, row, strict=True)]
        for label, row in rules.items()
    }
    table = data.data.facts if isinstance(data, Tabular) else None
    if table:
        table.warn()
    as_run, targets = _as_run(spec, conditions), list(conditions.factors)
    study = Study(
        title=spec.title or document.stem("Screening study"),
        seed=spec.seed,
        replicates=spec.replicates,
        data=data.describe(),
        classes=data.classes,
        plan=plan,
        folded=bool(spec.design.fold_over or spec.design.add_runs),
        settings=tuple(map(str, targets)),
        meanings=tuple(
            f"a parameter of {target.label}"
            if target.label
            else data.settings.model_fields[target.name].description or ""
            for target in targets
        ),
        fixed=_worth_stating(runs, conditions),
        classifiers={c: replace(m, raw=rules[c][0].raw).describe() for c, m in models.items()},
        reference=reference,
        terms=tuple(terms),
        errors=spec.analysis.errors,
        responses=responses,
        cache_keys={label: tuple(job.cache_key for job in row) for label, row in jobs.items()},
        text=as_yaml(as_run),
        path=document.file,
        extra_runs=len(plan.runs) - len(core.runs),
        owners={i: target.label for i, target in enumerate(targets) if target.label},
        matters_if=spec.matters_if,
        test_rows=data.test_rows,
        overlap=data.overlap,
        parts=0 if data.parts is None else int(data.parts.max()) + 1,
        table=table,
        folder=str(folder.resolve()) if is_plain(as_run) else None,
        majority=data.majority,
        groups=data.groups,
        fault_first=conditions.fault_first(int(data.class_sizes(runs[0]).sum())),
    )
    ordered = [job for run in zip(*jobs.values(), strict=True) for job in run]
    return Prepared(study, ordered, None if spec.reuse is None else home / spec.reuse)


def _with_reference(spec: ScreenSpec, document: Document) -> ScreenSpec:
    if spec.reference not in (None, "none") and not spec.data.simulate:
        message = "a table's Bayes rule is unknown, so it has no reference. Remove this key."
        raise document.error(["reference"], message)
    usual = "bayes" if spec.data.simulate else "none"
    return spec.model_copy(update={"reference": spec.reference or usual})


def _with_singles(plan: Plan, spec: ScreenSpec) -> Plan:
    """Add the clean run and each factor alone, where they are wanted and the plan lacks them."""
    if not (spec.design.type == "auto" if spec.design.singles is None else spec.design.singles):
        return plan
    wanted = Plan.from_coded("", plan.factors, singles(len(plan.factors))).runs
    return replace(plan, runs=(*plan.runs, *(run for run in wanted if run not in plan.runs)))


def _models_of_runs(
    label: str,
    model: Model,
    spec: ScreenSpec,
    conditions: Conditions,
    plan: Plan,
    document: Document,
) -> list[Model]:
    block, places = spec.classifiers[label], conditions.places
    own = [place for target, place in places.items() if target.label == label]
    place = own[0] if len(own) == 1 else ("classifiers", label, *["params"] * bool(block.params))
    each = [conditions.of(run, label) for run in plan.runs]
    with document.at(*place):
        distinct = {repr(params): params for params in each}
        made = {key: settled(model.with_params(params), block) for key, params in distinct.items()}
    return [made[repr(params)] for params in each]


def _terms(spec: ScreenSpec, plan: Plan, document: Document) -> list[Term]:
    model, coded = spec.analysis.model, plan.coded()
    with document.at("analysis", "model"):
        if isinstance(model, list):
            terms: list[Term] = []
            for text in model:
                if normalize_key(text) in MODELS and text not in plan.names:
                    terms += named_model(coded, normalize_key(text), plan.names)
                else:
                    terms.append(parse(text, plan.names))
            terms = list(dict.fromkeys(terms))
            require_estimable(coded, terms, plan.names)
            return terms
        if model is not None:
            return named_model(coded, model, plan.names)
        curved = any(len(factor.levels) > 2 for factor in plan.factors)
        try:
            return named_model(
                coded, "quadratic" if curved else DESIGN_TYPES[spec.design.type].model, plan.names
            )
        except InputError:
            if spec.design.type != "auto":
                raise
            return named_model(coded, "linear", plan.names)  # all that the budget allows


def _responses(spec: ScreenSpec, document: Document) -> tuple[str, ...]:
    default = MEASURES[:3] if spec.reference == "none" else RATIOS
    responses = tuple(dict.fromkeys(spec.analysis.responses or default))
    if spec.reference == "none" and set(responses) & set(RATIOS):
        raise document.error(
            ["analysis", "responses"],
            f"{', '.join(RATIOS)} need a reference, which only simulated data have. Set "
            "reference: bayes, or use CR, Ac and AS.",
        )
    if (spec.matters_if or 0) >= 1 and responses[0] != "log_loss":
        message = f"is a change in {responses[0]}, not in per cent. For one point write 0.01."
        raise document.error(["matters_if"], message)
    return responses


def _worth_stating(runs: list[Faults], conditions: Conditions) -> dict[str, Any]:
    """Return the settings held fixed, leaving out the faults that are simply off."""
    varied = {str(target) for target in conditions.factors}
    deflected = any(run.deflected_rows for run in runs)
    stated = {
        name: value
        for name, value in runs[0].model_dump(exclude=varied).items()
        if name in ("train_size", "kurtosis", "skewness") or (deflected and "deflect" in name)
    }
    return stated | {str(k): f"{v!s:.60}" if k.label else v for k, v in conditions.fixed.items()}


def _as_run(spec: ScreenSpec, conditions: Conditions) -> dict[str, Any]:
    factors = {}
    for target, factor in conditions.factors.items():
        levels = [conditions.spelled.get((target, level), level) for level in factor.levels]
        block = given(spec.factors[factor.name]) | {"levels": levels}
        factors[factor.name] = block if len(block) > 1 else levels
    return spec.as_run(
        replicates=spec.replicates,
        design={"type": spec.design.type} | given(spec.design),
        factors=factors,
        classifiers={label: block.as_written() for label, block in spec.classifiers.items()},
    )
