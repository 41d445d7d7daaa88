"""What a tuning study found: the best point, what it gained, and what matters around it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from spdoe.analysis.inference import LEVEL
from spdoe.analysis.rates import Bounded, difference, rate
from spdoe.commands.tune.analysis import BAYES, TUNED, UNTUNED, Landscape, Tuning
from spdoe.commands.tune.study import ERROR, Parameter, TuneStudy
from spdoe.evaluation.measures import MEASURES, RATIOS, SKILL
from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.evaluation.scoring import as_estimate
from spdoe.inputs.document import as_yaml, is_plain
from spdoe.report.checks import ranks_well
from spdoe.report.words import bounds, count, listed, number, with_interval

#: The surface is not relied on if its leave-one-out R² is below this.
TRUSTED_R2 = 0.25
#: One parameter clearly matters more than another if its share of the variation is over this many
#: times as large.
_CLEAR_RATIO = 2


def value(setting: Any) -> str:
    if not isinstance(setting, float):
        return f"{setting!s:.60}"
    return ("−" if setting < 0 else "") + f"{float(f'{abs(setting):.4g}'):g}"


def per_cent(share: float) -> str:
    return "under 1%" if share < 0.01 else f"about {share:.0%}"


def settings(params: Mapping[str, Any]) -> str:
    return listed((f"{name} = {value(setting)}" for name, setting in params.items()), 30)


def searched(parameter: Parameter) -> str:
    factor = parameter.factor
    if parameter.listed:
        return listed(map(value, factor.levels), 6)
    ends = " to ".join(map(value, factor.levels))
    return (
        ends + (", whole numbers" if factor.integer else "") + (", log scale" if factor.log else "")
    )


def starting_plan(result: Tuning) -> str:
    """Describe the points with which the search began."""
    study, first = result.study, result.heats[0] if result.heats else result
    if study.planned == study.space.size:
        return f"all {count(study.planned, 'combination')}"
    off_centre = (np.abs(first.points[: study.planned, study.space.curved]) > 0.3).sum(axis=1)
    kind = "a balanced plan"
    if study.space.curved:
        axial = len(study.space.curved) == 1 or (off_centre == 1).any()
        kind = "a central-composite plan" if axial else "a two-level factorial plan with its centre"
    return f"{count(study.planned, 'point')} of {kind}"


def stages_sentence(study: TuneStudy) -> str:
    """Describe the stages of a race. Any other search has none."""
    if not study.heats:
        return ""
    first, *later = study.heats
    then = listed(f"{heat.points} on {heat.train_rows:,}" for heat in later)
    return (
        f"The race tries {count(first.points, 'combination')} of values, called points, on "
        f"{first.train_rows:,} training rows, "
        f"then {then}, each stage in one fold. The most promising {study.budget - study.early} go "
        f"on to the final, in all {study.folds} folds of {study.search_rows:,} rows."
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

    def sentence(self) -> str:
        parts = [f"{with_interval(value)} {name}" for name, value in self.values.items()]
        if len(parts) == 2:
            parts[1] = f"against {number(self.values[UNTUNED].value)} {UNTUNED}"
        opening = (
            f"On {count(self.rows, 'row')} that the search never saw, the {self.measure.spoken} is"
        )
        return f"{opening} {', '.join(parts)}." if parts else ""

    def verdict(self) -> str:
        if self.change is None:
            return ""
        size = (
            f"{number(self.change.value, signed=True)} (95% interval: "
            f"{bounds(self.change, signed=True)})"
        )
        if not self.significant:
            return f"These rows cannot show whether tuning helped: the change is {size}."
        how = "worse" if self.measure.sign * self.change.value < 0 else "better"
        return f"The tuned classifier is clearly {how} on those rows: the change is {size}."

    def as_dict(self) -> dict[str, Any]:
        change = self.change and asdict(self.change) | {"significant": self.significant}
        return {name: asdict(value) for name, value in self.values.items()} | {"change": change}


def final_details(result: Tuning) -> dict[str, dict[str, Any]]:
    finished = (name for name in (TUNED, UNTUNED) if name in result.final)
    return {name: details for name in finished if (details := result.final[name].details)}


def held_out(result: Tuning, measure: MeasureInfo) -> HeldOut:
    rows, fits = result.study.test_rows, final_details(result)
    change, groups = (
        None,
        next((d["groups"] and np.array(d["groups"]) for d in fits.values()), None),
    )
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
    each = listed(
        f"{number(ratio)} for {MEASURES[name[1:]].spoken} ({name})"
        for name, ratio in by_name.items()
    )
    error = number(result.final[BAYES].measures["error"])
    return (
        f"The Bayes rule, which is the best classifier that is possible, has an error of {error} "
        f"on those rows. The tuned classifier's ratio to that rule is {each}."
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


def shown(result: Tuning, loss: float, digits: int = 3) -> str:
    """Format a loss as the value of the leading measure."""
    return number(result.study.as_value(loss), digits)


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
    if result.best is None:
        if not len(result.losses):
            return "No point has finished all its folds yet."
        return f"Every {'finalist' if result.heats else 'point'} has failed."
    best, many = result.params(result.best), len(result.study.parameters) > 1
    return f"The best {'parameters found are' if many else 'value found is'} {settings(best)}."


def near_span(result: Tuning, position: int) -> str:
    """Format the values that one parameter takes among the points within noise of the best."""
    dimension = result.study.space.dimensions[position]
    coded = np.unique(result.points[result.near, position])
    if not dimension.ordered:
        return listed((value(dimension.value(x)) for x in coded), 4)
    return " to ".join(dict.fromkeys(value(dimension.value(x)) for x in coded[[0, -1]]))


def near_sentence(result: Tuning) -> str:
    others, margin = int(result.near.sum()) - 1, f"one standard error ({number(result.noise)})"
    if result.heats and len(result.losses) > 1:
        return f"The other finalist is {'' if others else 'not '}within {margin} of the best."
    if not others:
        return f"No other point comes within {margin} of the best."
    verb = "is" if others == 1 else "are"
    return f"{count(others, 'other point')} {verb} within {margin} of the best."


def matters_sentence(surface: Landscape) -> str:
    text, heats = _what_matters(surface), surface.result.study.heats
    return text + (
        f" That was seen in the first stage, on {heats[0].train_rows:,} rows." if heats else ""
    )


def _what_matters(surface: Landscape) -> str:
    result, (first, *rest) = surface.result, surface.profiles
    names = [surface.space.dimensions[profile.position].name for profile in surface.profiles]
    if len(result.losses) < 2:
        return "One point cannot show what matters."
    if np.nanmax(result.losses) <= result.threshold:
        return "No parameter is seen to matter: every point is within noise of the best."
    faint = np.nanmax(result.losses) <= result.threshold + result.noise
    if faint or may_be_guessing(result) or (rest and not surface.left_out_r2 >= TRUSTED_R2):
        return "The evaluations are too few or too noisy to tell what matters."
    if not rest:
        ends = (shown(result, x) for x in (np.nanmin(result.losses), np.nanmax(result.losses)))
        return f"{names[0]} moves the {result.study.lead.name} from {' to '.join(ends)}."
    leading = [
        n
        for n, p in zip(names, surface.profiles, strict=True)
        if p.share * _CLEAR_RATIO >= first.share
    ]
    if len(leading) > 1:
        return (
            f"Within the ranges searched, {listed(leading)} matter, and none clearly matters most."
        )
    overlap = (
        " The shares overlap, because the two interact." if first.share + rest[0].share > 1 else ""
    )
    return (
        f"Within the ranges searched, {names[0]} matters most: it accounts for about "
        f"{first.share:.0%} of the "
        f"variation of the {result.study.lead.spoken}, and {names[1]} for "
        f"{rest[0].share:.0%}.{overlap}"
    )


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
