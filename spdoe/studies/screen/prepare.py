"""Turn a study file into a study and its jobs, finding every mistake before any work starts."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from spdoe.design.aliasing import named_model, require_estimable
from spdoe.design.choice import singles
from spdoe.design.coding import Coding
from spdoe.design.factors import Plan
from spdoe.design.terms import MODELS, Term, parse
from spdoe.errors import InputError
from spdoe.evaluation.evaluate import BayesRule, Classifier, Trial
from spdoe.evaluation.faults import FAULTS, TEST, TRAIN_SIZE, Fault
from spdoe.evaluation.models.fitted import FittedModel
from spdoe.evaluation.populations import POPULATIONS
from spdoe.evaluation.settings import Values
from spdoe.evaluation.sources import Source, Tabular
from spdoe.execution.jobs import Job
from spdoe.inputs import document as documents
from spdoe.inputs.document import Document, as_yaml, is_plain, normalize_key, read_document
from spdoe.inputs.schema import validate
from spdoe.studies.classifier_block import make_model, settled
from spdoe.studies.data_block import open_source
from spdoe.studies.design_block import make_plan, stated_terms
from spdoe.studies.design_types import DESIGN_TYPES
from spdoe.studies.fault_spec import sizes_that_matter
from spdoe.studies.notices import model_notices, outputs_of, table_facts
from spdoe.studies.require_block import Known, data_digest, read_requirements
from spdoe.studies.screen import checks, fit
from spdoe.studies.screen.alone import JobMaker, Run
from spdoe.studies.screen.conditions import Conditions, read_conditions
from spdoe.studies.screen.reach import unreached_factors, unreached_notices
from spdoe.studies.screen.responses import read_responses
from spdoe.studies.screen.spec import ScreenSpec
from spdoe.studies.screen.study import REFERENCE, Study
from spdoe.studies.spec import DATA_OPTIONS, MAX_FITS, as_flags, given


class Prepared(NamedTuple):
    study: Study
    jobs: list[Job]
    #: Another output folder whose fits may be taken.
    reuse: Path | None
    #: The megabytes of predictions to keep.
    budget: float
    jobs_of: JobMaker


def prepare(
    study_file: documents.Source,
    *,
    seed: int | None = None,
    replicates: int | None = None,
    workers: int = 1,
    options: Mapping[str, Any] | None = None,
    out: Path | None = None,
) -> Prepared:
    """``options`` replace the keys that say how the classifiers are measured."""
    document = read_document(study_file).overridden(options or {}, DATA_OPTIONS)
    spec = validate(document, ScreenSpec).overridden(seed=seed, replicates=replicates)
    spec = _with_reference(spec, document)
    folder = document.folder / (spec.paths_from or "")
    reference = None if spec.reference == "none" else spec.reference

    models = {
        label: make_model(block, document, folder, "classifiers", label)
        for label, block in spec.classifiers.items()
    }
    source = open_source(spec, document, folder, models, spec.replicates)
    spec = _in_whole_rounds(spec, source)
    conditions = read_conditions(spec, source, models, document, folder)
    checks.refuse_training_faults(conditions, source, models, document)
    core = _core_plan(spec, conditions, document)
    plan = _with_singles(core, spec)
    if (fits := len(plan.runs) * spec.replicates * (len(models) + bool(reference))) > MAX_FITS:
        message = (
            f"the study would make {fits:,} fits; the limit is {MAX_FITS:,}. "
            "Use fewer replicates, runs or classifiers."
        )
        raise InputError(message) if replicates else document.error(["replicates"], message)
    runs = checks.settings_of_runs(conditions, plan, source, document)
    checks.check_runs(runs, conditions, source, reference, document, workers)
    terms, measuring = _terms(spec, core, document), read_responses(spec, source, document, folder)
    responses = measuring.judging.measures
    sizes = sizes_that_matter(spec, responses, document)

    def rules_of(some: Plan, label: str) -> list[Any]:
        if label == REFERENCE:
            return [BayesRule(str(reference))] * len(some.runs)
        return _models_of_runs(label, models[label], spec, conditions, some, source, document)

    def jobs_of(wanted: Iterable[Run], labels: Iterable[str]) -> dict[str, list[Job]]:
        some = replace(plan, runs=tuple(wanted))
        settings = checks.settings_of_runs(conditions, some, source, document)
        return {
            label: [
                fit.job(Trial(spec.seed, source, rule, measuring.scoring, own, source.faults(own)))
                for rule, own in zip(rules_of(some, label), settings, strict=True)
            ]
            for label in (*labels, *([REFERENCE] if reference else []))
        }

    jobs = jobs_of(plan.runs, models)
    first = {label: rules_of(replace(plan, runs=plan.runs[:1]), label)[0] for label in models}
    table, notices = table_facts(source, first), model_notices(first, source, spec.seed, document)
    all_low = dict(runs[0]) | conditions.of(
        tuple(factor.levels[0] for factor in plan.factors), None
    )
    unreached = unreached_factors(conditions, all_low, first, source, spec.seed)
    as_run, targets = _as_run(spec, conditions), list(conditions.factors)
    varied = {
        i: f for i, t in enumerate(targets) if not t.label and (f := source.known_faults.of(t.name))
    }
    defined = {i: conditions.defined[t] for i, t in enumerate(targets) if t in conditions.defined}
    study = Study(
        title=spec.title or document.stem("Screening study"),
        seed=spec.seed,
        replicates=spec.replicates,
        data=source.describe(),
        classes=source.classes,
        plan=plan,
        folded=bool(spec.design.fold_over or spec.design.add_runs),
        settings=tuple(
            defined[i].kind.name if i in defined else str(t) for i, t in enumerate(targets)
        ),
        meanings=tuple(
            f"a parameter of {t.label}" if t.label else source.settings[t.name].description
            for t in targets
        ),
        fixed=_worth_stating(runs, conditions, first),
        classifiers={
            label: (
                model
                if isinstance(model, FittedModel)
                else replace(model, inputs=first[label].inputs)
            ).describe()
            for label, model in models.items()
        },
        reference=reference,
        terms=tuple(terms),
        errors=spec.analysis.errors,
        responses=tuple(measure.name for measure in responses),
        cache_keys={label: tuple(job.cache_key for job in row) for label, row in jobs.items()},
        text=as_yaml(as_run),
        path=document.file,
        extra_runs=len(plan.runs) - len(core.runs),
        owners={i: target.label for i, target in enumerate(targets) if target.label},
        matters_if=sizes.get(responses[0].name) if sizes else spec.matters_if,
        test_rows=source.test_rows,
        table=table,
        folder=str(folder.resolve()) if is_plain(as_run) else None,
        majority=1 / len(source.classes),
        fault_first=conditions.fault_first(source, int(source.class_sizes(runs[0]).sum())),
        judging=measuring.judging,
        sizes=sizes,
        outputs=outputs_of(first),
        unreached=unreached,
        drawn=tuple(i for i, fault in varied.items() if fault.drawn),
        test_only=tuple(i for i, fault in varied.items() if fault.stages == TEST),
        raw=tuple(label for label, model in first.items() if model.raw),
        notices=(*notices, *unreached_notices(unreached, plan)),
        options=tuple(as_flags(options or {})),
        nouns={i: each.fault.noun for i, each in defined.items()},
        units={i: each.kind.unit for i, each in defined.items()},
        data_digest=data_digest(source),
        faulty_when_low=tuple(
            plan.names[i]
            for i, fault in varied.items()
            if fault.acts(all_low)
            and (defined[i].kind.neutral is not None if i in defined else table and _is_harm(fault))
        ),
        breaking_points=spec.breaking_points,
        requirements=read_requirements(
            spec.require, Known(measuring, source, models, plan.names, out), document, folder
        ),
    )
    checks.check_single_faults(study, document)
    study = _on_a_table(study, source) if isinstance(source, Tabular) else study
    ordered = [job for run in zip(*jobs.values(), strict=True) for job in run]
    reuse = None if spec.reuse is None else document.folder / spec.reuse
    return Prepared(study, ordered, reuse, spec.keep_predictions, jobs_of)


def _is_harm(fault: Fault) -> bool:
    """Any number of training rows is clean data."""
    return fault.name != TRAIN_SIZE.name


def _on_a_table(study: Study, source: Tabular) -> Study:
    splits, groups = source.splitting.facts, source.data.groups
    # Test sets that share no row give no part of the rows to compare between splits.
    by_parts = splits.overlapping or splits.count == 1
    return replace(
        study,
        splits=splits,
        overlap=source.overlap,
        parts=int(source.parts.max()) + 1 if by_parts else 0,
        majority=float(source.test_shares.max()),
        shares=tuple(source.test_shares.tolist()),
        groups=0 if groups is None or splits.count == 1 else int(groups.max()) + 1,
    )


def _in_whole_rounds(spec: ScreenSpec, source: Source) -> ScreenSpec:
    """Use each of a fixed list of splits equally often: by default, once."""
    count = source.splitting.facts.count if isinstance(source, Tabular) else 0
    if count < 2:
        return spec
    wanted = spec.replicates if "replicates" in spec.model_fields_set else count
    return spec.model_copy(update={"replicates": -(-wanted // count) * count})


def _with_reference(spec: ScreenSpec, document: Document) -> ScreenSpec:
    known = POPULATIONS[spec.data.simulate].rules() if spec.data.simulate else ()
    if spec.reference not in (None, "none", *known):
        message = "a table's Bayes rule is unknown, so it has no reference. Remove this key."
        if spec.data.simulate:
            message = (
                f"{spec.data.simulate} has no such rule. Choose from: "
                f"{', '.join([*known, 'none'])}."
            )
        raise document.error(["reference"], message)
    return spec.model_copy(update={"reference": spec.reference or (*known, "none")[0]})


def _core_plan(spec: ScreenSpec, conditions: Conditions, document: Document) -> Plan:
    factors, aim = tuple(conditions.factors.values()), None
    if spec.design.type == "optimal" and spec.analysis.model:
        with document.at("analysis", "model"):
            aim = stated_terms(spec.analysis.model, Coding(factors))
    return make_plan(spec.design, factors, document, seed=spec.seed, terms=aim)


def _with_singles(plan: Plan, spec: ScreenSpec) -> Plan:
    """Add the clean run and each factor alone, where they are wanted and the plan lacks them."""
    if not (spec.design.type == "auto" if spec.design.singles is None else spec.design.singles):
        return plan
    wanted = Plan.from_coded("", plan.factors, singles(len(plan.factors))).runs
    return replace(plan, runs=(*plan.runs, *(run for run in wanted if run not in plan.runs)))


def _models_of_runs(
    label: str,
    model: Classifier,
    spec: ScreenSpec,
    conditions: Conditions,
    plan: Plan,
    source: Source,
    document: Document,
) -> list[Classifier]:
    block, places = spec.classifiers[label], conditions.places
    own = [place for target, place in places.items() if target.label == label]
    place = (
        own[0] if len(own) == 1 else ("classifiers", label, *(["params"] if block.params else []))
    )
    each = [conditions.of(run, label) for run in plan.runs]
    with document.at(*place):
        if isinstance(model, FittedModel):
            return [model.on(source)] * len(each)
        distinct = {repr(params): params for params in each}
        made = {
            key: settled(model.with_params(params), block, source)
            for key, params in distinct.items()
        }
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


def _worth_stating(
    runs: list[Values], conditions: Conditions, models: Mapping[str, Classifier]
) -> dict[str, Any]:
    """Return the settings held fixed, leaving out the faults that are simply off."""
    varied = {str(target) for target in conditions.factors}
    shown = {"kurtosis", "skewness"}
    if not all(isinstance(model, FittedModel) for model in models.values()):
        shown.add("train_size")
    for fault in FAULTS.values():
        if fault.options and any(map(fault.acts, runs)):
            shown |= {setting.name for setting in fault.settings}
    stated = {name: value for name, value in runs[0].items() if name in shown - varied}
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
