"""Turn a study file into a study and its jobs, finding every mistake before any work starts."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from spdoe.analysis.monte_carlo import first_replicates, whole_cycles
from spdoe.analysis.rates import groups_of_rarest, rows_of_rarest
from spdoe.analysis.replication import ENOUGH_DRAWS
from spdoe.commands.screen import fit
from spdoe.commands.screen.conditions import Conditions, FactorTarget
from spdoe.commands.screen.plan import contour_axes, core_plan, terms_of, with_singles
from spdoe.commands.screen.spec import PrecisionBlock, ScreenSpec
from spdoe.commands.screen.study import REFERENCE, RemedyKeys, Study
from spdoe.design.factors import Plan
from spdoe.evaluation.evaluate import BayesRule, Trial
from spdoe.evaluation.faults import FAULTS, TEST, TRAIN_SIZE
from spdoe.evaluation.learner import Classifier
from spdoe.evaluation.measures import MEASURES, RATIOS
from spdoe.evaluation.models.fitted import FittedModel
from spdoe.evaluation.notice import Notice
from spdoe.evaluation.plasmode import Plasmode
from spdoe.evaluation.scoring import Scoring
from spdoe.evaluation.settings import Values
from spdoe.evaluation.sources import Simulated, Source, Tabular
from spdoe.execution.jobs import Job
from spdoe.inputs.document import Document
from spdoe.inputs.table.cells import truncate_list
from spdoe.robustness.remedies import Planned, read_remedies
from spdoe.robustness.shipping import Shipping
from spdoe.robustness.study import fault_study
from spdoe.studies.classifier_block import make_models
from spdoe.studies.data_block import open_source
from spdoe.studies.measure_block import Measuring, measuring_of
from spdoe.studies.notices import outputs_of
from spdoe.studies.setup import Setup, subfolder
from spdoe.studies.spec import MAX_FITS, given

#: If the number of replicates is still open, the sizes of this many random splits are checked.
_SPLITS_CHECKED = 100


@dataclass(frozen=True)
class Trials:
    """Makes the trials of the plan's runs, and later those of further runs."""

    spec: ScreenSpec
    conditions: Conditions
    scoring: Scoring

    def of(self, plan: Plan, labels: Iterable[str]) -> dict[str, list[Trial]]:
        """Return each run's trial for these classifiers, and for the reference if there is one."""
        source, runs = self.conditions.source, self.conditions.settings_in(plan)
        rules: dict[str, list[Any]] = {c: self.conditions.models_in(plan, c) for c in labels}
        if self.spec.reference != "none":
            rules[REFERENCE] = [BayesRule(str(self.spec.reference))] * len(runs)
        return {
            label: [
                Trial(self.spec.seed, source.at(run), rule, self.scoring, run, source.faults(run))
                for rule, run in zip(row, runs, strict=True)
            ]
            for label, row in rules.items()
        }

    def at_first_levels(self, plan: Plan, label: str) -> Trial:
        return self.of(replace(plan, runs=(plan.alone(),)), [label])[label][0]


class Prepared(NamedTuple):
    study: Study
    jobs: list[Job]
    #: Another output folder whose stored fits may be reused.
    reuse: Path | None
    #: The study's file, if it has one.
    file: Path | None
    trials: Trials
    shipping: Shipping

    @property
    def fits(self) -> int:
        return len({job.cache_key for job in self.jobs}) * self.study.replicates


def prepare(setup: Setup[ScreenSpec]) -> Prepared:
    conditions = _conditions(setup)
    core = core_plan(setup, tuple(conditions.factors.values()), one_fit=_share_a_fit(conditions))
    plan = with_singles(core, setup.spec)
    conditions.span(runs := conditions.settings_in(plan))
    setup = replace(setup, spec=_with_defaults(conditions))
    spec, document, source = setup.spec, setup.document, conditions.source
    rules = len(conditions.models) + (spec.reference != "none")
    _with_limited_fits(setup, source, len(plan.runs) * rules)
    conditions.check_faults(runs, spec.reference != "none")
    conditions.check_sizes(runs, setup.workers.count)

    models = {label: conditions.models_in(plan, label)[0] for label in conditions.models}
    measuring = _measuring(setup, source, runs, models)
    all_high = dict(runs[0]) | conditions.at_end(-1)
    remedies = read_remedies(setup, source, models, measuring)
    remedies = [planned.against([all_high, *runs], source) for planned in remedies]
    rules += sum(len(planned.labels) for planned in remedies)
    setup = _with_limited_fits(setup, source, len(plan.runs) * rules)
    study = _study(setup, conditions, core, plan, runs, models, measuring, remedies)
    _check_single_faults(study, document)

    trials = Trials(spec, conditions, measuring.scoring)
    study, jobs = _with_jobs(study, trials.of(plan, models), remedies)
    reuse = None if spec.reuse is None else subfolder(document.folder / spec.reuse, document.table)
    clean, decision = partial(trials.at_first_levels, plan), measuring.scoring.decision
    shipping = Shipping.of(setup, source, list(models), remedies, decision, clean)
    return Prepared(study, jobs, reuse, document.path, trials, shipping)


def _conditions(setup: Setup[ScreenSpec]) -> Conditions:
    spec = setup.spec
    varied = (np.ravel(block.sets or name).tolist() for name, block in spec.factors.items())
    models = make_models(setup, spec.classifiers, [*spec.fixed, *chain(*varied)])
    splits = spec.replicates if isinstance(spec.replicates, int) else _SPLITS_CHECKED
    return Conditions(setup, *open_source(setup, models, splits, every_column=False))


def _share_a_fit(conditions: Conditions) -> bool:
    """Tell whether no factor makes a classifier be trained again."""
    if all(isinstance(model, FittedModel) for model in conditions.models.values()):
        return True
    return all(f and f.stages == TEST for f in map(conditions.fault, conditions.factors))


def _with_defaults(conditions: Conditions) -> ScreenSpec:
    """Fill in the reference, and round the replicates up to use each fixed split equally often.

    By default each split is used once, or often enough for a fault with one draw per replicate.
    """
    spec, source = conditions.spec, conditions.source
    if spec.reference not in (None, "none", *source.rules):
        message = "a table's Bayes rule is unknown, so it has no reference. Remove this key."
        if spec.data.simulate:
            name = source.population.name if isinstance(source, Simulated) else spec.data.simulate
            choices = ", ".join([*source.rules, "none"])
            message = f"{name} has no such rule. Choose from: {choices}."
        raise conditions.document.error(["reference"], message)
    filled: dict[str, Any] = {"reference": spec.reference or (*source.rules, "none")[0]}
    if isinstance(spec.replicates, int) and (count := _cycle(source)) > 1:
        one_draw = any(f and f.one_draw for f in map(conditions.fault, conditions.factors))
        usual = ENOUGH_DRAWS if one_draw else count
        wanted = spec.replicates if "replicates" in spec.model_fields_set else usual
        filled["replicates"] = whole_cycles(wanted, count)
    return spec.model_copy(update=filled)


def _cycle(source: Source) -> int:
    return max(source.splitting.facts.count, 1) if isinstance(source, Tabular) else 1


def _with_limited_fits(setup: Setup[ScreenSpec], source: Source, each: int) -> Setup[ScreenSpec]:
    """Refuse a study of too many fits, given the number in ``each`` replicate.

    A ``max`` of the replicates is rounded down to use each fixed split equally often. Its default
    is first brought within the limit, and raised to use each split twice.
    """
    spec, cycle, most = setup.spec, _cycle(source), setup.spec.replicates
    if isinstance(aim := most, PrecisionBlock):
        usual = max(min(aim.max, MAX_FITS // each), 2 * cycle)
        most = (aim.max if "max" in aim.model_fields_set else usual) // cycle * cycle
        if most < 2 * cycle:
            raise setup.document.error(
                ["replicates", "max"],
                f"the Monte Carlo error shows only when each of the {cycle} fixed splits is "
                f"repeated. Set max to {2 * cycle} or more.",
            )
        spec = spec.model_copy(update={"replicates": aim.model_copy(update={"max": most})})
    assert isinstance(most, int)
    if each * most > MAX_FITS:
        raise setup.document.error(
            ["replicates"],
            f"the study {'would' if aim is most else 'could'} make {each * most:,} fits; the limit "
            f"is {MAX_FITS:,}. Use fewer replicates, runs or classifiers.",
        )
    return replace(setup, spec=spec)


def _replicates(wanted: int | PrecisionBlock, source: Source) -> dict[str, Any]:
    """Return the fields of a `Study` that say how many replicates it makes."""
    if isinstance(wanted, int):
        return {"replicates": wanted}
    first = first_replicates(wanted.max, _cycle(source))
    return {"replicates": first, "mcse": wanted.mcse, "most_replicates": wanted.max}


def _measuring(
    setup: Setup[ScreenSpec], source: Source, runs: list[Values], models: Mapping[str, Classifier]
) -> Measuring:
    spec, document = setup.spec, setup.document
    if_rare = [] if outputs_of(models) else ["Brier"]
    usual = ("CR", "Ac", "AS", *if_rare) if spec.reference == "none" else tuple(RATIOS)
    measuring = measuring_of(setup, source, usual, if_rare=if_rare, runs=runs)
    for measure in measuring.judging.measures:
        if measure.ratio_of and spec.reference == "none":
            raise document.error(
                ["measures"],
                f"{', '.join(RATIOS)} need a reference, which only simulated data have. Set "
                "reference: bayes, or use CR, Ac and AS.",
            )
        general = measure.name in MEASURES or measure.alias_of in MEASURES or measure.ratio_of
        if source.classes_vary and (spec.costs or not (general or measure.bounds == (None, None))):
            raise document.error(
                ["costs" if spec.costs else "measures"],
                "names classes, and the classes differ between the runs. Remove it, or hold the "
                "classes fixed.",
            )
        if measure.name in spec.factors:
            message = "a factor and a measure cannot have the same name. Rename one."
            raise document.error(["factors", measure.name], message)
    return measuring


def _study(
    setup: Setup[ScreenSpec],
    conditions: Conditions,
    core: Plan,
    plan: Plan,
    runs: list[Values],
    models: Mapping[str, Classifier],
    measuring: Measuring,
    remedies: list[Planned],
) -> Study:
    """Describe the study, apart from its jobs. ``models`` has the classifiers of the first run."""
    spec, document, source = setup.spec, setup.document, conditions.source
    clean, lead = dict(runs[0]) | conditions.at_end(0), measuring.judging.measures[0].name
    with document.at("analysis", "contours"):
        contours = tuple(contour_axes(core, names) for names in spec.analysis.contours)
    terms, names = terms_of(spec, core, document), plan.whole().names
    title, spelled = document.stem("Screening study"), _spelled(spec, conditions)
    shared = fault_study(setup, source, models, measuring, remedies, title, spelled, names, clean)
    study = Study(
        **vars(shared),
        **_replicates(spec.replicates, source),
        plan=plan,
        extra_runs=len(plan.runs) - len(core.runs),
        folded=bool(spec.design.fold_over or spec.design.add_runs),
        fixed=_fixed_settings(conditions, runs),
        fault_first=conditions.fault_first(int(source.class_sizes(runs[0]).sum())),
        reference=None if spec.reference == "none" else spec.reference,
        terms=tuple(terms),
        errors=spec.analysis.errors,
        contours=contours,
        responses=tuple(measure.name for measure in measuring.judging.measures),
        matters_if=shared.sizes.get(lead) if shared.sizes else spec.matters_if,
        breaking_points=spec.breaking_points,
        test_rows=source.test_rows,
    )
    study = _with_factor_facts(_with_data_facts(study, source), conditions, clean)
    return _with_model_facts(study, conditions, models, clean)


def _spelled(spec: ScreenSpec, conditions: Conditions) -> dict[str, Any]:
    """Return the keys that a study file needs to spell out, to repeat this study."""
    factors = {}
    for target, factor in conditions.factors.items():
        block = given(spec.factors[factor.name]) | {"levels": conditions.levels(target)}
        factors[factor.name] = block if len(block) > 1 else block["levels"]
    design = {"type": spec.design.type} | given(spec.design)
    replicates = spec.replicates if isinstance(spec.replicates, int) else given(spec.replicates)
    return {"replicates": replicates, "design": design, "factors": factors}


def _fixed_settings(conditions: Conditions, runs: list[Values]) -> dict[str, Any]:
    """Return the settings held fixed, leaving out the faults that are simply off."""
    source, varied = conditions.source, set(map(str, conditions.factors))
    shown = set(source.population.stated) if isinstance(source, Simulated) else set()
    if not all(isinstance(model, FittedModel) for model in conditions.models.values()):
        shown.add("train_size")
    for fault in FAULTS.values():
        if fault.options and any(map(fault.acts, runs)):
            shown |= {setting.name for setting in fault.settings}
    stated = {name: value for name, value in runs[0].items() if name in shown - varied}
    return stated | {str(k): f"{v!s:.60}" if k.label else v for k, v in conditions.fixed.items()}


def _with_data_facts(study: Study, source: Source) -> Study:
    if isinstance(source, Simulated):
        majority = max(source.shares or [1 / len(source.classes)])
        unequal = source.shares if source.population.shares else ()
        return replace(study, majority=majority, shares=unequal)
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


def _with_factor_facts(study: Study, conditions: Conditions, clean: Values) -> Study:
    targets = dict(enumerate(list(conditions.factors)[i] for i in study.plan.origins))
    faults = {i: fault for i, t in targets.items() if (fault := conditions.fault(t))}
    defined = {i: conditions.defined[t] for i, t in targets.items() if t in conditions.defined}

    def meaning(target: FactorTarget) -> str:
        if target.label:
            return f"a parameter of {' and '.join(target.labels)}"
        return conditions.source.settings[target.name].description

    def is_harm(i: int) -> bool:
        """Tell whether a fault makes a table unclean. A smaller training set does not."""
        if i in defined:
            return defined[i].kind.neutral is not None
        return study.table is not None and faults[i].name != TRAIN_SIZE.name

    def condition(i: int) -> str:
        """Word a factor that goes from no fault to a level that is a code, a word or a switch."""
        definition, (low, *higher) = defined[i], conditions.levels(targets[i])
        kind, words = definition.kind, definition.words
        if kind.neutral is None:
            is_plain = words.says is not None or words.is_a_switch
        else:
            is_plain = low == kind.neutral and (words.says is not None or kind.unit == "other")
        return (
            definition.condition(higher[-1])
            if is_plain and not study.plan.factors[i].parent
            else ""
        )

    acting = (i for i, fault in faults.items() if fault.acts(clean))
    return replace(
        study,
        settings=tuple(
            defined[i].kind.name if i in defined else str(t) for i, t in targets.items()
        ),
        meanings=tuple(map(meaning, targets.values())),
        owners={i: t.labels if t.also else t.label for i, t in targets.items() if t.label},
        drawn=tuple(i for i, fault in faults.items() if fault.drawn),
        skewed=tuple(i for i, fault in faults.items() if fault.one_draw),
        test_only=tuple(i for i, fault in faults.items() if fault.stages == TEST),
        nouns={i: definition.fault.noun for i, definition in defined.items()},
        units={i: definition.kind.unit for i, definition in defined.items()},
        conditions={i: text for i in defined if (text := condition(i))},
        faulty_when_low=tuple(study.plan.names[i] for i in acting if is_harm(i)),
    )


def _with_model_facts(
    study: Study, conditions: Conditions, models: Mapping[str, Classifier], clean: Values
) -> Study:
    described, unreached, notices = {}, {}, []
    for label, model in conditions.models.items():
        if not isinstance(model, FittedModel):
            model = replace(model, inputs=models[label].inputs, pooling=models[label].pooling)
        described[label], missed = model.describe(), set(conditions.unreached(models[label], clean))
        if factors := tuple(i for i, origin in enumerate(study.plan.origins) if origin in missed):
            unreached[label] = factors
            notices.append(
                Notice(
                    "unreached",
                    f"{truncate_list(study.plan.names[i] for i in factors)} cannot reach {label}.",
                    "The model picks its own columns, and reads none that the fault adds or "
                    "changes. An effect of 0 then says nothing of its robustness.",
                )
            )
            notices[-1].warn()
    return replace(
        study,
        classifiers=described,
        outputs=outputs_of(models),
        raw=tuple(label for label, model in models.items() if model.raw),
        unreached=unreached,
        notices=(*study.notices, *notices),
    )


def _with_jobs(
    study: Study, trials: Mapping[str, list[Trial]], remedies: list[Planned]
) -> tuple[Study, list[Job]]:
    """Return the study with its cache keys, and its jobs in the order in which to run them."""
    plain = {label: list(map(fit.job, row)) for label, row in trials.items()}
    keys = {label: tuple(job.cache_key for job in row) for label, row in plain.items()}
    jobs, remedy_keys = [job for run in zip(*plain.values(), strict=True) for job in run], []
    # Keep each remedy's runs together. The runner cuts a family of jobs into tasks in this order,
    # and the runs of one remedy can share more work than just the plain fit.
    for planned in remedies:
        for label in planned.labels:
            jobs += (row := [fit.remedied_job(trial, planned) for trial in trials[label]])
            remedy_keys.append(
                RemedyKeys(label, planned.info.name, tuple(j.cache_key for j in row))
            )
    return replace(study, cache_keys=keys, remedy_keys=tuple(remedy_keys)), jobs


def _check_single_faults(study: Study, document: Document) -> None:
    """Check that breaking points and requirements have what they need."""
    clean = "takes each factor's first level as clean data."
    if study.fault_first and (study.breaking_points or study.requirements):
        message = f"{clean} Reverse the levels of {truncate_list(study.fault_first)}."
        raise document.error(["breaking_points" if study.breaking_points else "require"], message)
    if study.requirements and (names := truncate_list(study.faulty_when_low)):
        message = f"{clean} Let the levels of {names} start where the fault changes nothing."
        raise document.error(["require"], message)
    if study.breaking_points and study.matters_if is None:
        message = f"needs the loss of {study.responses[0]} that counts as broken. Set matters_if."
        raise document.error(["breaking_points"], message)
