"""The model of an experiment: the one stated, or else the richest that its runs support."""

import numpy as np

from spdoe.analysis.selection import ALIASED, bending_runs, supported
from spdoe.analysis.unreplicated import FEWEST_CONTRASTS
from spdoe.design.coding import CURVATURE, Coding
from spdoe.design.quality import Quality
from spdoe.design.terms import Term, is_square
from spdoe.errors import InputError
from spdoe.experiments.spec import PlanSpec
from spdoe.studies.design_block import stated_terms

MOST_COEFFICIENTS, _MOST_CELLS = 1000, 50_000_000
#: Above this variance inflation factor, a term can hardly be separated from the others.
INFLATED = 10


def check_extent(coding: Coding, runs: int) -> None:
    """Refuse an experiment whose two-factor interactions would not fit in memory."""
    if runs * (width := coding.spans[-1].stop) ** 2 / 2 > _MOST_CELLS:
        raise InputError(
            f"{runs:,} runs of {width:,} columns are past the limit of {_MOST_CELLS:,} for runs "
            "times two-factor interactions. Use fewer factors, categories or blocks."
        )


def means_curvature(text: str, coding: Coding) -> bool:
    """Tell whether an entry of a listed model names the curvature term of the centre runs."""
    names = [factor.name.casefold() for factor in coding.factors]
    return text.casefold() == CURVATURE.casefold() and text.casefold() not in names


def terms_of(model: str | list[str], coding: Coding) -> list[Term]:
    if isinstance(model, list):
        model = [text for text in model if not means_curvature(text, coding)]
    terms = stated_terms(model, coding)
    if (size := coding.size(terms)) > MOST_COEFFICIENTS:
        raise InputError(
            f"the model has {size:,} coefficients; the limit is {MOST_COEFFICIENTS:,}. "
            "Fit fewer terms."
        )
    return terms


def _why_inestimable(coding: Coding, coded: np.ndarray, terms: list[Term]) -> str | None:
    """Say why the nominal or the actual settings cannot estimate the terms, or return None."""
    return coding.fault(coding.nominal(coded), terms) or coding.fault(coded, terms)


def default_terms(spec: PlanSpec, coding: Coding, coded: np.ndarray) -> list[Term]:
    """Return the richest named model that the runs estimate well and whose terms can be tested."""
    linear, meant = coding.named("linear"), coding.nominal(coded)
    if coding.is_confined(coded):
        # A mixture's model may be saturated, since a simplex lattice is designed for that.
        most = len(coded) if coding.components else len(coded) - 1
        richer = (supported(coding, coded, name) for name in ("quadratic", "interactions"))
        able = (
            t for t in richer if coding.size(t) <= most and not _why_inestimable(coding, coded, t)
        )
        return next(able, linear)
    screening = spec.design.type in ("plackett-burman", "definitive") and not spec.augment
    if screening or 2 * len(linear) > len(coded) or len(linear) > 30 or coding.fault(meant, linear):
        return linear
    mixed = coding.aliases(meant, linear)
    if any(abs(w) > ALIASED for term in coding.split(linear) for w in mixed[term].values()):
        return linear
    two_levels = bool((np.abs(meant[:, : len(linear)]) == 1).all())
    for name in ("quadratic", "interactions"):
        terms = supported(coding, coded, name)
        terms = [t for t in terms if not is_square(t) or bending_runs(coding, meant, t[0]) > 1]
        for_lenth = two_levels and len(terms) >= FEWEST_CONTRASTS
        saturated = coding.size(terms) == len(coded) and not for_lenth
        if (
            saturated
            or coding.size(terms) > MOST_COEFFICIENTS
            or _why_inestimable(coding, coded, terms)
        ):
            continue
        if max(Quality(coding, meant, terms).vif.values()) <= INFLATED:
            return terms
    return linear


def fitted_terms(
    model: str | list[str], coding: Coding, coded: np.ndarray, *, split: bool
) -> list[Term]:
    """Return the terms to fit to runs already made, or refuse the model."""
    terms = terms_of(model, coding)
    if isinstance(model, str):
        able = supported(coding, coded, model)
        if any(map(is_square, able)) or not any(map(is_square, terms)):
            terms = able
    if (
        fault := _why_inestimable(coding, coded, terms)
        if isinstance(model, str)
        else coding.fault(coded, terms)
    ):
        remedy = "axial" if any(map(is_square, terms)) and not coding.tied else "optimal"
        more = f"get more runs from `spdoe design` with augment: {{add: {remedy}}}"
        raise InputError(
            f"the {len(coded):,} runs with a result cannot estimate the model: {fault}. Fit fewer "
            f"terms, or {'run more whole plots' if split else more}."
        )
    return terms
