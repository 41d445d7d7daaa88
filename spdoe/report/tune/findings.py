"""What a tuning study found: the best point, what it gained, and what matters around it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from spdoe.analysis.rates import Bounded, difference, rate
from spdoe.inputs.document import as_yaml, is_plain
from spdoe.report.words import bounds, count, listed, number
from spdoe.studies.tune.landscape import Landscape
from spdoe.studies.tune.result import TUNED, UNTUNED, Tuning

#: The share of left-out points' variance below which the surface is not relied on.
TRUSTED_R2 = 0.25
#: One parameter matters more than another if its share is so many times as large.
_CLEARLY = 2


def value(setting: Any) -> str:
    if not isinstance(setting, float):
        return f"{setting!s:.60}"
    return "−" * (setting < 0) + f"{float(f'{abs(setting):.4g}'):g}"


def per_cent(share: float) -> str:
    return "under 1%" if share < 0.01 else f"about {share:.0%}"


def settings(params: Mapping[str, Any]) -> str:
    return listed((f"{name} = {value(setting)}" for name, setting in params.items()), 30)


@dataclass(frozen=True)
class HeldOut:
    """Errors on the rows that the search never saw, of those classifiers that could be fitted."""

    rows: int
    errors: dict[str, Bounded]
    #: The tuned error less the untuned.
    change: Bounded | None

    @property
    def significant(self) -> bool:
        return self.change is not None and self.change.low * self.change.high > 0

    def sentence(self) -> str:
        parts = [
            f"{number(error.value)} {name} (95%: {bounds(error)})"
            for name, error in self.errors.items()
        ]
        return f"On {count(self.rows, 'unseen row')} the error is {listed(parts)}." * bool(parts)

    def verdict(self) -> str:
        if self.change is None:
            return ""
        size = f"{number(self.change.value, signed=True)} (95%: {bounds(self.change, signed=True)})"
        if not self.significant:
            return f"These rows cannot tell the tuned from the untuned: the change is {size}."
        return (
            f"The tuned fit errs {'less' if self.change.value < 0 else 'more'} than the untuned: "
            f"{size}. That is one fit of each; other training rows or seeds may differ."
        )


def held_out(result: Tuning) -> HeldOut:
    rows, wrong, groups = result.study.test_rows, {}, None
    for name in (TUNED, UNTUNED):
        if details := name in result.final and result.final[name].details:
            wrong[name] = np.isin(np.arange(rows), details["wrong"])
            groups = details["groups"] and np.array(details["groups"])
    change = difference(wrong[TUNED], wrong[UNTUNED], groups) if len(wrong) == 2 else None
    return HeldOut(rows, {name: rate(w, groups) for name, w in wrong.items()}, change)


def may_be_guessing(result: Tuning) -> bool:
    """The lowest of many errors is too low, so the unseen rows have a say in a close case."""
    lead = (1 - result.study.majority - np.nanmin(result.errors)) / result.noise
    unseen = held_out(result).errors.get(TUNED)
    return bool(lead <= 2 or (lead <= 5 and unseen and unseen.high >= 1 - result.study.majority))


def conversions(result: Tuning) -> dict[str, float]:
    """Return a Gaussian kernel's width in the spelling that was not searched, if there is one."""
    assert result.best is not None
    params, study = result.study.params | result.params(result.best), result.study
    if study.built_in == "svm":
        return {"gamma": 0.5 / params["sigma2"]}
    gamma = params.get("gamma")
    plain = study.classifier.startswith(("SVC", "NuSVC")) and params.get("kernel", "rbf") == "rbf"
    return {"sigma2": 0.5 / gamma} if plain and isinstance(gamma, float) and gamma > 0 else {}


def best_sentence(result: Tuning) -> str:
    if result.best is None:
        failures = len(result.errors)
        return "Every point has failed." if failures else "No point has finished all its folds yet."
    other = settings(conversions(result))
    return (
        f"Best: {settings(result.params(result.best))}{f' (that is, {other})' * bool(other)}, at "
        f"evaluation {result.best + 1} of {len(result.errors)}, with a cross-validated error of "
        f"{number(result.errors[result.best])}."
    )


def near_span(result: Tuning, position: int) -> str:
    """Spell the values of one parameter among the points within noise of the best."""
    dimension = result.study.space.dimensions[position]
    coded = np.unique(result.points[result.near, position])
    if not dimension.ordered:
        return listed((value(dimension.value(x)) for x in coded), 4)
    return " to ".join(dict.fromkeys(value(dimension.value(x)) for x in coded[[0, -1]]))


def near_sentence(result: Tuning) -> str:
    others, margin = int(result.near.sum()) - 1, f"one standard error ({number(result.noise)})"
    if not others:
        return f"No other point comes within {margin} of the best."
    verb = "is" if others == 1 else "are"
    return f"{count(others, 'other point')} {verb} within {margin} of the best."


def matters_sentence(surface: Landscape) -> str:
    result, (first, *rest) = surface.result, surface.profiles
    names = [surface.space.dimensions[profile.position].name for profile in surface.profiles]
    if len(result.errors) < 2:
        return "One point cannot show what matters."
    if np.nanmax(result.errors) <= result.threshold:
        return "No parameter is seen to matter: every point is within noise of the best."
    faint = np.nanmax(result.errors) <= result.threshold + result.noise
    if faint or may_be_guessing(result) or (rest and not surface.left_out_r2 >= TRUSTED_R2):
        return "The errors are too few or too noisy to tell what matters."
    if not rest:
        ends = (number(x) for x in (np.nanmin(result.errors), np.nanmax(result.errors)))
        return f"{names[0]} moves the error from {' to '.join(ends)}."
    leading = [
        n for n, p in zip(names, surface.profiles, strict=True) if p.share * _CLEARLY >= first.share
    ]
    if len(leading) > 1:
        return f"Over this box, {listed(leading)} matter, and none is clearly first."
    return (
        f"Over this box, {names[0]} matters most: it has a part in about {first.share:.0%} of the "
        f"surface's variation, and {names[1]} in {rest[0].share:.0%}."
    )


def paste(result: Tuning) -> list[str]:
    """Return the best parameters as lines for a study file and for Python."""
    assert result.best is not None
    best = {
        name: float(f"{x:.6g}") if isinstance(x, float) else x
        for name, x in (result.study.params | result.values(result.best)).items()
    }
    in_file = [as_yaml({"params": best}).strip()] if is_plain(best) else []
    arguments = ", ".join(f"{name}={x!r}" for name, x in best.items())
    study, first = result.study, list(result.study.preparation)
    if study.built_in != "svm":
        return [*in_file, f"estimator.set_params({arguments}){_remark(first)}"]
    machine = f"SVC(C={best['C']!r}, gamma={0.5 / best['sigma2']:.6g})"
    scaled = (
        f"make_pipeline(StandardScaler(), {machine})" if best.get("standardize", True) else machine
    )
    own = f"spdoe.estimators.SVM({arguments}){_remark(first)}"
    return [*in_file, own, scaled + _remark(first, similar=study.classes > 2)]


def _remark(first: list[str], *, similar: bool = False) -> str:
    parts = [f"after {listed(first)}"] * bool(first) + ["similar, not the same"] * similar
    return f"  # {'; '.join(parts)}" * bool(parts)
