"""Turn a study file into a study and its jobs, finding every mistake before any work starts."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from spdoe.analysis.rates import groups_of_rarest, rows_of_rarest
from spdoe.analysis.replication import ENOUGH_DRAWS
from spdoe.commands.screen import fit
from spdoe.commands.screen.conditions import (
    Conditions,
    read_conditions,
    unreached_factors,
    unreached_notices,
)
from spdoe.commands.screen.plan import contour_axes, core_plan, terms_of, with_singles
from spdoe.commands.screen.runs import JobMaker, Run
from spdoe.commands.screen.spec import ScreenSpec
from spdoe.commands.screen.study import REFERENCE, RemedyKeys, Study
from spdoe.design.factors import Plan
from spdoe.evaluation.evaluate import BayesRule, Trial
from spdoe.evaluation.faults import FAULTS, TEST, TRAIN_SIZE, Fault
from spdoe.evaluation.learner import Classifier
from spdoe.evaluation.measures import MEASURES, RATIOS
from spdoe.evaluation.models.fitted import FittedModel
from spdoe.evaluation.plasmode import Plasmode
from spdoe.evaluation.settings import Values
from spdoe.evaluation.sources import Simulated, Source, Tabular
from spdoe.execution.jobs import Job
from spdoe.inputs.document import Document, as_yaml, is_plain
from spdoe.robustness.remedies import read_remedies, remedy_notices
from spdoe.robustness.requirements import Known, data_digest, read_requirements, sizes_that_matter
from spdoe.studies.classifier_block import make_models, settled
from spdoe.studies.data_block import open_source
from spdoe.studies.measure_block import Measuring, measuring_of
from spdoe.studies.notices import model_notices, outputs_of, table_facts
from spdoe.studies.setup import Setup, subfolder
from spdoe.studies.spec import MAX_FITS, given


class Prepared(NamedTuple):
    study: Study
    jobs: list[Job]
    #: Another output folder whose stored fits may be reused.
    reuse: Path | None
    #: The study's file, if it has one.
    file: Path | None
    jobs_of: JobMaker

    @property
    def fits(self) -> int:
        return len({job.cache_key for job in self.jobs}) * self.study.replicates


def prepare(setup: Setup[ScreenSpec]) -> Prepared:
    spec, document, folder, out = setup.spec, setup.document, setup.folder, setup.out
    targets_set = (np.ravel(block.sets or name).tolist() for name, block in spec.factors.items())
    settings = [*spec.fixed, *chain(*targets_set)]
    models = make_models(setup, spec.classifiers, settings)
    source, models = open_source(setup, models, spec.replicates, every_column=False)
    conditions = read_conditions(spec, source, models, document, folder)
    refuse_training_faults(conditions, source, models, document)
    faults = [None if t.label else source.known_faults.of(t.name) for t in conditions.factors]
    spec = _round_up_replicates(spec, source, any(fault and fault.one_draw for fault in faults))
    one_fit = all(fault and fault.stages == TEST for fault in faults) or all(
        isinstance(model, FittedModel) for model in models.values()
    )
    core = core_plan(spec, tuple(conditions.factors.values()), document, folder, one_fit=one_fit)
    plan = with_singles(core, spec)

    def limit_fits(rules: int) -> None:
        if (fits := len(plan.runs) * spec.replicates * rules) > MAX_FITS:
            message = (
                f"the study would make {fits:,} fits; the limit is {MAX_FITS:,}. "
                "Use fewer replicates, runs or classifiers."
            )
            raise document.error(["replicates"], message)

    has_reference = source.rules and spec.reference != "none"
    limit_fits(len(models) + (1 if has_reference else 0))
    runs = settings_of_runs(conditions, plan.whole(), source, document)
    source = spanning(runs, conditions, source, document)
    spec = _with_reference(spec, source, document)
    reference = None if spec.reference == "none" else spec.reference
    check_runs(runs, conditions, source, reference, document, setup.workers.count)
    first: dict[str, Any] = {
        label: _models_of_runs(label, model, spec, conditions, plan.whole(), source, document)[0]
        for label, model in models.items()
    }
    terms, measuring = (
        terms_of(spec, core, document),
        read_responses(replace(setup, spec=spec), source, runs, outputs_of(first)),
    )
    responses = measuring.judging.measures
    sizes = sizes_that_matter(spec, responses, document)

    def rules_of(some: Plan, label: str) -> list[Any]:
        if label == REFERENCE:
            return [BayesRule(str(reference))] * len(some.runs)
        return _models_of_runs(label, models[label], spec, conditions, some, source, document)

    def trials_of(wanted: Iterable[Run], labels: Iterable[str]) -> dict[str, list[Trial]]:
        wanted_plan = replace(plan, runs=tuple(wanted)).whole()
        settings = settings_of_runs(conditions, wanted_plan, source, document)
        return {
            label: [
                Trial(
                    spec.seed,
                    source.at(values),
                    rule,
                    measuring.scoring,
                    values,
                    source.faults(values),
                )
                for rule, values in zip(rules_of(wanted_plan, label), settings, strict=True)
            ]
            for label in (*labels, *([REFERENCE] if reference else []))
        }

    def jobs_of(wanted: Iterable[Run], labels: Iterable[str]) -> dict[str, list[Job]]:
        return {label: list(map(fit.job, row)) for label, row in trials_of(wanted, labels).items()}

    trials = trials_of(plan.runs, models)
    jobs = {label: list(map(fit.job, row)) for label, row in trials.items()}
    all_low, all_high = (
        dict(runs[0]) | conditions.of(tuple(f.levels[end] for f in plan.whole().factors), None)
        for end in (0, -1)
    )
    remedies = [
        planned.against([all_high, *runs], source)
        for planned in read_remedies(spec.remedies, first, source, measuring, document, folder)
    ]
    limit_fits(len(trials) + sum(len(planned.labels) for planned in remedies))
    remedied = {
        (label, planned.info.name): [fit.remedied_job(trial, planned) for trial in trials[label]]
        for planned in remedies
        for label in planned.labels
    }
    table = table_facts(source, first)
    notices = model_notices(setup, first, source)
    unreached = {
        label: tuple(i for i, origin in enumerate(plan.origins) if origin in origins)
        for label, origins in unreached_factors(
            conditions, all_low, first, source, spec.seed
        ).items()
    }
    as_run, targets = _as_run(spec, conditions), [list(conditions.factors)[i] for i in plan.origins]
    with document.at("analysis", "contours"):
        contours = tuple(contour_axes(core, names) for names in spec.analysis.contours)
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
            f"a parameter of {' and '.join(t.labels)}"
            if t.label
            else source.settings[t.name].description
            for t in targets
        ),
        fixed=_fixed_settings_to_report(runs, conditions, first, source),
        classifiers={
            label: (
                model
                if isinstance(model, FittedModel)
                else replace(model, inputs=first[label].inputs, pooling=first[label].pooling)
            ).describe()
            for label, model in models.items()
        },
        reference=reference,
        terms=tuple(terms),
        errors=spec.analysis.errors,
        responses=tuple(measure.name for measure in responses),
        cache_keys={label: tuple(job.cache_key for job in row) for label, row in jobs.items()},
        text=as_yaml(as_run),
        path=setup.path,
        extra_runs=len(plan.runs) - len(core.runs),
        owners={i: t.labels if t.also else t.label for i, t in enumerate(targets) if t.label},
        matters_if=sizes.get(responses[0].name) if sizes else spec.matters_if,
        test_rows=source.test_rows,
        table=table,
        folder=str(folder.resolve()) if is_plain(as_run) and document.table is None else None,
        fault_first=conditions.fault_first(source, int(source.class_sizes(runs[0]).sum())),
        judging=measuring.judging,
        sizes=sizes,
        outputs=outputs_of(first),
        unreached=unreached,
        drawn=tuple(i for i, fault in varied.items() if fault.drawn),
        skewed=tuple(i for i, fault in varied.items() if fault.one_draw),
        test_only=tuple(i for i, fault in varied.items() if fault.stages == TEST),
        raw=tuple(label for label, model in first.items() if model.raw),
        notices=(*notices, *unreached_notices(unreached, plan), *remedy_notices(remedies, first)),
        contours=contours,
        remedies=tuple(planned.info for planned in remedies),
        remedy_keys=tuple(
            RemedyKeys(*key, tuple(job.cache_key for job in row)) for key, row in remedied.items()
        ),
        options=setup.flags("seed", "replicates"),
        nouns={i: definition.fault.noun for i, definition in defined.items()},
        units={i: definition.kind.unit for i, definition in defined.items()},
        data_digest=data_digest(source, all_low),
        faulty_when_low=tuple(
            plan.names[i]
            for i, fault in varied.items()
            if fault.acts(all_low)
            and (defined[i].kind.neutral is not None if i in defined else table and _is_harm(fault))
        ),
        breaking_points=spec.breaking_points,
        requirements=read_requirements(
            spec.require,
            Known(measuring, source, models, plan.whole().names, out, clean=all_low),
            document,
            folder,
        ),
    )
    check_single_faults(study, document)
    study = (
        _with_table_facts(study, source)
        if isinstance(source, Tabular)
        else _with_population_facts(study, source)
    )
    ordered = [job for run in zip(*jobs.values(), strict=True) for job in run]
    # Keep each remedy's runs together. The runner cuts a family of jobs into tasks in this order,
    # and the runs of one remedy can share more work than just the plain fit.
    ordered += [job for row in remedied.values() for job in row]
    reuse = None if spec.reuse is None else subfolder(document.folder / spec.reuse, document.table)
    return Prepared(study, ordered, reuse, document.path, jobs_of)


def _is_harm(fault: Fault) -> bool:
    """Tell whether a fault makes the data unclean. A smaller training set does not."""
    return fault.name != TRAIN_SIZE.name


def _with_population_facts(study: Study, source: Simulated) -> Study:
    unequal = source.shares if source.population.shares else ()
    return replace(study, majority=max(source.shares or [1 / len(source.classes)]), shares=unequal)


def _with_table_facts(study: Study, source: Tabular) -> Study:
    if isinstance(source, Plasmode):  # given the table, its replicates are independent
        shares = np.asarray(source.bayes).mean(axis=0).tolist()
        return replace(study, majority=max(shares), shares=tuple(shares), simulated_labels=True)
    splits, groups, y = source.splitting.facts, source.data.groups, source.data.y
    # The influence of parts of the rows can be compared between splits only if the test sets
    # overlap.
    by_parts = splits.overlapping or splits.count == 1
    return replace(
        study,
        splits=splits,
        overlap=source.overlap,
        parts=int(source.parts.max()) + 1 if by_parts else 0,
        majority=float(source.test_shares.max()),
        shares=tuple(source.test_shares.tolist()),
        groups=0 if groups is None or splits.count == 1 else int(groups_of_rarest(y, groups)),
        class_worth=None if groups is None else rows_of_rarest(y, groups, source.data.X),
    )


def _round_up_replicates(spec: ScreenSpec, source: Source, one_draw: bool) -> ScreenSpec:
    """Round the replicates up so that each of a fixed list of splits is used equally often.

    By default each split is used once, or often enough for a fault with ``one_draw`` per replicate.
    """
    count = source.splitting.facts.count if isinstance(source, Tabular) else 0
    if count < 2:
        return spec
    usual = ENOUGH_DRAWS if one_draw else count
    wanted = spec.replicates if "replicates" in spec.model_fields_set else usual
    return spec.model_copy(update={"replicates": -(-wanted // count) * count})


def _with_reference(spec: ScreenSpec, source: Source, document: Document) -> ScreenSpec:
    if spec.reference not in (None, "none", *source.rules):
        message = "a table's Bayes rule is unknown, so it has no reference. Remove this key."
        if spec.data.simulate:
            name = source.population.name if isinstance(source, Simulated) else spec.data.simulate
            choices = ", ".join([*source.rules, "none"])
            message = f"{name} has no such rule. Choose from: {choices}."
        raise document.error(["reference"], message)
    return spec.model_copy(update={"reference": spec.reference or (*source.rules, "none")[0]})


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
    parameter_places = [place for target, place in places.items() if label in target.labels]
    place = (
        parameter_places[0]
        if len(parameter_places) == 1
        else ("classifiers", label, *(["params"] if block.params else []))
    )
    params_by_run = [conditions.of(run, label) for run in plan.runs]
    with document.at(*place):
        if isinstance(model, FittedModel):
            return [settled(model, block, source)] * len(params_by_run)
        distinct = {repr(params): params for params in params_by_run}
        made = {
            key: settled(model.with_params(params), block, source)
            for key, params in distinct.items()
        }
    return [made[repr(params)] for params in params_by_run]


def _fixed_settings_to_report(
    runs: list[Values], conditions: Conditions, models: Mapping[str, Classifier], source: Source
) -> dict[str, Any]:
    """Return the settings held fixed, leaving out the faults that are simply off."""
    varied = {str(target) for target in conditions.factors}
    shown = set(source.population.stated) if isinstance(source, Simulated) else set()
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


def read_responses(
    setup: Setup[ScreenSpec], source: Source, runs: list[Values], outputs: Collection[str]
) -> Measuring:
    """``outputs`` has the classifiers that give no probabilities."""
    spec, document = setup.spec, setup.document
    if_rare = [] if outputs else ["Brier"]
    usual = ("CR", "Ac", "AS", *if_rare) if spec.reference == "none" else tuple(RATIOS)
    measuring = measuring_of(setup, source, usual, if_rare=if_rare, runs=runs)
    for measure in measuring.judging.measures:
        if measure.ratio_of and spec.reference == "none":
            raise document.error(
                ["measures"],
                f"{', '.join(RATIOS)} need a reference, which only simulated data have. Set "
                "reference: bayes, or use CR, Ac and AS.",
            )
        by_class = measure.name not in MEASURES and not (
            measure.alias_of in MEASURES or measure.ratio_of
        )
        if source.classes_vary and (spec.costs or (by_class and measure.bounds != (None, None))):
            raise document.error(
                ["costs" if spec.costs else "measures"],
                "names classes, and the classes differ between the runs. Remove it, or hold the "
                "classes fixed.",
            )
        if measure.name in spec.factors:
            message = "a factor and a measure cannot have the same name. Rename one."
            raise document.error(["factors", measure.name], message)
    return measuring
