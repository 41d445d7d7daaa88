"""What a tuning study found: the best point, what it gained, and what matters around it."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np

from spdoe.analysis.inference import LEVEL
from spdoe.analysis.rates import Bounded, difference, rate
from spdoe.commands.tune.analysis import BAYES, TUNED, UNTUNED, Landscape, Tuning
from spdoe.commands.tune.study import ERROR, Parameter, TuneStudy
from spdoe.estimators.search.space import Dimension
from spdoe.evaluation.measures import RATIOS, SKILL
from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.evaluation.scoring import as_estimate
from spdoe.inputs.document import as_yaml, is_plain
from spdoe.report.checks import ranks_well
from spdoe.report.words import bounds, count, listed, number, sentence_case, with_interval

#: The surface is not relied on if its leave-one-out R² is below this.
_TRUSTED_R2 = 0.25
#: One parameter clearly matters more than another if its share of the variation is over this many
#: times as large.
_CLEAR_RATIO = 2


def value(setting: Any) -> str:
    if not isinstance(setting, float):
        return f"{setting!s:.60}"
    return ("−" if setting < 0 else "") + f"{float(f'{abs(setting):.4g}'):g}"


def settings(params: Mapping[str, Any]) -> str:
    return listed((f"{name} = {value(setting)}" for name, setting in params.items()), 30)


def searched(parameter: Parameter) -> str:
    factor = parameter.factor
    if parameter.listed:
        return listed(map(value, factor.levels), 6)
    ends = " to ".join(map(value, factor.levels))
    return ends + ", whole numbers" * bool(factor.integer) + ", log scale" * factor.log


def stages_sentence(study: TuneStudy) -> str:
    """Describe the stages of a race. Any other search has none."""
    if not study.heats:
        return ""
    each = listed(f"{heat.points} points on {heat.train_rows:,}" for heat in study.heats)
    return (
        f"The race tries {each} training rows, each stage in one fold. The best "
        f"{study.budget - study.early} go on to all {study.folds} folds of "
        f"{study.search_rows:,} rows."
    )


@dataclass(frozen=True)
class HeldOut:
    """One measure on the rows that the search never saw, for each fit that succeeded."""

    rows: int
    measure: MeasureInfo
    values: dict[str, Bounded]
    #: The tuned value less the untuned.
    change: Bounded | None
    significant: bool

    @property
    def verdict(self) -> Literal["better", "worse", "unclear"]:
        if not (self.change and self.significant and self.measure.directed):
            return "unclear"
        return "worse" if self.measure.sign * self.change.value < 0 else "better"

    def sentence(self) -> str:
        if not self.values:
            return ""
        name, first = next(iter(self.values.items()))
        text = (
            f"On {count(self.rows, 'unseen row')}, the {name} {self.measure.spoken} is "
            f"{with_interval(first)}"
        )
        if self.change is None:
            return f"{text}."
        verdict = f"The tuned classifier is clearly {self.verdict}"
        if self.measure.target is not None:
            verdict = f"The value nearer to {self.measure.target:g} is better"
        elif not self.measure.directed:
            verdict = "Neither direction is better"
        elif self.verdict == "unclear":
            verdict = "These rows cannot show whether tuning helped"
        return (
            f"{text}, against {number(self.values[UNTUNED].value)} untuned. {verdict}: the change "
            f"is {number(self.change.value, signed=True)} ({bounds(self.change, signed=True)})."
        )

    def as_dict(self) -> dict[str, Any]:
        change = self.change and asdict(self.change) | {"significant": self.significant}
        return {name: asdict(value) for name, value in self.values.items()} | {"change": change}


def held_out(result: Tuning, measure: MeasureInfo) -> HeldOut:
    finished = (name for name in (TUNED, UNTUNED) if name in result.final)
    fits = {name: details for name in finished if (details := result.final[name].details)}
    groups = next((d["groups"] and np.array(d["groups"]) for d in fits.values()), None)
    rows, change = result.study.test_rows, None
    if measure.is_accuracy:
        wrong = {name: np.isin(np.arange(rows), d["wrong"]) for name, d in fits.items()}
        marked = {name: w ^ measure.greater_is_better for name, w in wrong.items()}
        if len(marked) == 2:
            change = difference(marked[TUNED], marked[UNTUNED], groups)
        values = {name: rate(rows_, groups) for name, rows_ in marked.items()}
        return HeldOut(rows, measure, values, change, bool(change and change.low * change.high > 0))
    # A fit that is stored in format 1 has only its wrong rows.
    each = {n: as_estimate(d["measures"][measure.name]) for n, d in fits.items() if "measures" in d}
    p = 1.0
    if len(each) == 2:
        counted = measure.reads == "assignments" and groups is None
        change, p = each[TUNED].minus(each[UNTUNED], counted=counted)
    values = {name: estimate.bounded(measure.limits) for name, estimate in each.items()}
    return HeldOut(rows, measure, values, change, bool(p < LEVEL))


def ratios(result: Tuning) -> dict[str, float]:
    """Return the tuned fit's measures divided by the Bayes rule's on the unseen rows, if known."""
    fits = [result.final[name].details for name in (TUNED, BAYES) if name in result.final]
    if len(fits) < 2 or not (fits[0] and fits[1]):
        return {}
    tuned, best = (
        {name: estimate["value"] for name, estimate in fit["measures"].items()}
        | {"CR": 1 - len(fit["wrong"]) / result.study.test_rows}
        for fit in (fits[0], fits[1])
    )
    wanted = {name: str(ratio.ratio_of) for name, ratio in RATIOS.items()}
    return {name: tuned[of] / best[of] for name, of in wanted.items() if best.get(of, 0) > 0}


def reference_sentence(result: Tuning) -> str:
    if not (by_name := ratios(result)):
        return ""
    error = number(result.final[BAYES].measures["error"])
    each = listed(f"{name} {number(ratio)}" for name, ratio in by_name.items())
    return (
        f"The Bayes rule, the best possible, has an error of {error} on those rows. The tuned "
        f"classifier's ratios to it are {each}."
    )


def may_be_guessing(result: Tuning) -> bool:
    """Tell whether the best point may be no better than guessing.

    The lowest of many errors is optimistic, so a close case is decided on the unseen rows.
    """
    study, auc = result.study, held_out(result, SKILL).values.get(TUNED)
    sizes = [share * study.test_rows for share in study.shares.values()]
    if auc and sizes and ranks_well(auc.value, auc.low, sizes):
        return False
    if not study.lead.is_accuracy or (auc is None and study.majority >= 0.8):
        return auc is not None
    lead = (1 - study.majority - np.nanmin(result.losses)) / result.noise
    unseen = held_out(result, ERROR).values.get(TUNED)
    return bool(lead <= 2 or (lead <= 5 and unseen and unseen.high >= 1 - study.majority))


def conversions(result: Tuning) -> dict[str, float]:
    """Convert a Gaussian kernel's best sigma2 to gamma, or its gamma to sigma2, if it has one."""
    assert result.best is not None
    params, study = result.study.params | result.params(result.best), result.study
    if study.built_in and "sigma2" in params:
        return {"gamma": 0.5 / params["sigma2"]}
    gamma = params.get("gamma")
    plain = study.classifier.startswith(("SVC", "NuSVC")) and params.get("kernel", "rbf") == "rbf"
    return {"sigma2": 0.5 / gamma} if plain and isinstance(gamma, float) and gamma > 0 else {}


def best_sentence(result: Tuning) -> str:
    if result.best is not None:
        return f"The best point is {settings(result.params(result.best))}."
    if not len(result.losses):
        return "No point has finished all its folds yet."
    return f"Every {'finalist' if result.heats else 'point'} has failed."


def span(dimension: Dimension, coded: Iterable[float]) -> str:
    """Format the range of a parameter's coded values, or list them if they have no order."""
    values = [value(dimension.value(x)) for x in sorted(set(coded))]
    if not dimension.ordered:
        return listed(values, 4)
    return " to ".join(dict.fromkeys([values[0], values[-1]]))


def is_trusted(surface: Landscape) -> bool:
    return surface.left_out_r2 >= _TRUSTED_R2 and not may_be_guessing(surface.result)


def matters_sentence(surface: Landscape) -> str:
    stage, (first, *rest) = surface.result, surface.profiles
    if len(stage.losses) > 1 and np.nanmax(stage.losses) <= stage.threshold:
        if np.isnan(stage.losses).any():
            return "The points that did not fail are all within noise of the best."
        return "No parameter is seen to matter: every point is within noise of the best."
    faint = np.nanmax(stage.losses) <= stage.threshold + stage.noise
    if faint or may_be_guessing(stage) or (rest and not is_trusted(surface)):
        return "The evaluations are too few or too noisy to tell what matters."
    leading = [p for p in surface.profiles if p.share * _CLEAR_RATIO >= first.share]
    names = listed(stage.study.parameters[profile.position].name for profile in leading)
    verb = "matters most" if rest else "matters"
    if len(leading) > 1:
        verb = "matter, and none clearly most"
    rows = f", on {stage.study.heats[0].train_rows:,} rows" if stage.study.heats else ""
    return f"Within the ranges searched{rows}, {names} {verb}."


def paste(result: Tuning, *, labelled: bool = False) -> list[str]:
    """Return the best parameters as lines for a study file and for Python.

    If ``labelled``, a comment above each line says what it is for, so that no comment is wrapped.
    """
    assert result.best is not None
    best = {
        name: float(f"{x:.6g}") if isinstance(x, float) else x
        for name, x in (result.study.params | result.values(result.best)).items()
    }
    in_file = [as_yaml({"params": best}).strip()] if is_plain(best) else []
    arguments = ", ".join(f"{name}={x!r}" for name, x in best.items())
    study, preparation = result.study, list(result.study.preparation)
    code = {"scikit-learn": (f"estimator.set_params({arguments})", False)}
    has_indicators = "encoding text" in preparation
    if has_indicators and (
        "standardising" in preparation or (study.tuning and best.get("standardize", True))
    ):
        preparation = [step for step in preparation if step != "standardising"]
        preparation.append("standardising only the numeric columns")
    if study.tuning is not None:
        spdoe_code, sklearn_code = study.tuning.as_python(best, has_indicators)
        code = {"spdoe": (spdoe_code, False), "scikit-learn": (sklearn_code, study.classes > 2)}
    lines = ["# In a study file:", *in_file] if labelled and in_file else in_file
    for library, (line, only_similar) in code.items():
        remarks = [f"after {listed(preparation)}"] if preparation else []
        remarks += ["similar, not the same"] if only_similar else []
        if labelled:
            lines += [f"# {', '.join([f'With {library}', *remarks])}:", line]
        else:
            lines += [f"{line}  # {'; '.join(remarks)}" if remarks else line]
    return lines


def measure_name(measure: MeasureInfo) -> str:
    """Name a measure at the start of a label. The user's own name keeps its case."""
    return sentence_case(measure.spoken) if measure.title or measure is ERROR else measure.name
