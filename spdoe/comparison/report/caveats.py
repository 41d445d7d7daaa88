"""The caveats of a comparison."""

from collections.abc import Iterator
from math import comb

import numpy as np

from spdoe.analysis.rates import groups_of_rarest
from spdoe.comparison.analysis import Comparison, Judged
from spdoe.comparison.report.findings import against, leader
from spdoe.evaluation.measures import SKILL
from spdoe.inputs.labels import is_imbalanced
from spdoe.membership.crossfit import BETA, BETA_CROSSFIT
from spdoe.report.checks import (
    Caveat,
    Check,
    check_input,
    counted_as_zero,
    failed,
    few_rare_groups,
    few_rare_rows,
    guessing,
    not_probabilities,
    ranks_well,
    run_checks,
    unfinished,
    warned,
    worse_than_chance,
)
from spdoe.report.words import count, listed, number

#: A caveat is given if Ac is this much higher with scaling fitted to the test rows than with
#: cross-fitted scaling.
_NOTABLE_OPTIMISM = 0.02
#: With fewer test rows, or fewer wrong ones, only the interval of CR can be trusted.
_FEW_ROWS, _FEW_ERRORS = 50, 5


def caveats(result: Comparison) -> list[Caveat]:
    """Return the caveats, the most serious first."""
    return run_checks(result, CHECKS if result.ranked else (_gaps, check_input))


def _gaps(result: Comparison) -> Iterator[Caveat]:
    done, planned = result.progress
    if done < planned:
        yield unfinished(result.progress)
    yield from failed(
        result.failures, f"{'they are' if len(result.failures) > 1 else 'it is'} not ranked"
    )
    blank = {
        f"{judged.label} ({what})": record.message
        for judged in result.ranked
        for what, fits in (
            *judged.candidate.estimates.items(),
            *((f"{c.kind} curve", fits) for c in judged.candidate.curves for _, fits in c.points),
        )
        for record in result.records[fits.cache_key]
        if record.status == "failed"
    }
    yield from failed(blank, "some values are blank")
    warnings = {
        judged.label: record.message
        for judged in result.ranked
        if judged.candidate.fits
        for record in result.of(judged.candidate.fits)
        if record.message
    }
    yield from warned(warnings)


def majority(judged: Judged) -> float:
    return float(np.bincount(judged.rows["truth"]).max() / len(judged.right))


def may_guess(judged: Judged) -> bool:
    """Tell whether a classifier may be no better than guessing.

    One with a good AUC has learnt something, even if it never predicts a rare class.
    """
    if judged.has(SKILL.name):
        area = judged.bounded(SKILL.name)
        if ranks_well(area.value, area.low, np.bincount(judged.rows["truth"])):
            return False
    elif is_imbalanced(np.bincount(judged.rows["truth"])):
        return False  # format 1 stores no AUC, and with a rare class CR cannot show guessing
    return judged.bounded("CR").low <= majority(judged)


def _worse_than_chance(judged: Judged) -> bool:
    """Tell whether both CR and the AUC are below chance.

    CR alone is not enough, since a threshold that favours a rare class lowers it on purpose.
    """
    ranks_badly = not judged.has(SKILL.name) or judged.value(SKILL.name) < 0.5
    return ranks_badly and judged.bounded("CR").high < 1 / len(judged.candidate.classes)


def _undefined(result: Comparison) -> Iterator[Caveat]:
    gaps = {
        measure.name: int(missing.sum())
        for measure in result.study.added
        if (missing := np.isnan(leader(result).by_repeat(measure.name))).any()
    }
    if gaps:
        yield Caveat(
            "undefined",
            f"{listed(gaps)} cannot be measured on {count(max(gaps.values()), 'test set')}.",
            "That happens when the rows lack a class or, for a calibration slope, are perfectly "
            "separated. Those sets are left out of the mean.",
        )


def _coarse(result: Comparison) -> Iterator[Caveat]:
    study, best = result.study, leader(result)
    yield from counted_as_zero(
        {(j.label, m): j.by_repeat(m.name) for j in result.ranked for m in study.added}
    )
    sizes = np.bincount(best.rows["truth"])
    rarest = int(np.where(sizes > 0, sizes, np.inf).argmin())
    rows = round(sizes[rarest] * study.rows / sizes.sum())
    yield from few_rare_rows(best.candidate.classes[rarest], rows, study.added)
    groups = groups_of_rarest(best.rows["truth"], best.rows.get("groups"))
    yield from few_rare_groups(groups, rows, study.added)


def _guessing(result: Comparison) -> Iterator[Caveat]:
    if worse := [judged.label for judged in result.ranked if _worse_than_chance(judged)]:
        what = "columns named after" if result.study.kind == "score" else "outputs matched to"
        yield worse_than_chance(worse, what)
    if weak := list(filter(may_guess, result.ranked)):
        everyone = len(weak) == len(result.ranked) > 1
        yield guessing(
            ["Every classifier"] if everyone else [judged.label for judged in weak],
            "Always predicting the most common class has an accuracy of "
            f"{number(majority(weak[0]))}.",
        )


def _stand_ins(result: Comparison) -> Iterator[Caveat]:
    study = result.study
    outputs = {judged.label: judged.candidate.output for judged in result.ranked}
    measures = [study.measure(measure.name) for measure in study.judging.measures]
    return not_probabilities(outputs, measures, study.judging.decision)


def _unpaired(result: Comparison) -> Iterator[Caveat]:
    if untested := comb(len(result.ranked), 2) - len(result.pairs) // len(result.tested):
        yield Caveat(
            "unpaired",
            "The files do not all hold the same rows.",
            f"Their true classes or groups differ, so {count(untested, 'pair')} cannot be tested "
            "and the ranking is not a fair comparison. If the rows are the same, put them in one "
            "order.",
        )


def _few_rows(result: Comparison) -> Iterator[Caveat]:
    study = result.study
    sparse = [j.label for j in result.ranked if (1 - j.value("CR")) * study.rows < _FEW_ERRORS]
    text = "Intervals other than that of the accuracy may be too narrow."
    if (study.groups or study.rows) < (20 if study.groups else _FEW_ROWS):
        tested = count(study.groups, "group") if study.groups else count(study.rows, "row")
        yield Caveat("few", f"Only {tested} are tested.", text)
    elif sparse:
        yield Caveat("few", f"Fewer than {_FEW_ERRORS} rows are wrong for {listed(sparse)}.", text)


def _luck(result: Comparison) -> Iterator[Caveat]:
    best, lead = leader(result), result.study.lead.name
    tied = sum(not pair.significant for pair in against(result, best, lead).values())
    one_fit = "Other training rows would give other fits."
    if tied:
        text = f"The {result.study.lead.spoken} of {best.label} is probably a little too good."
        text += " More rows could tell the classifiers apart."
        yield Caveat("luck", "First place may be luck.", text + f" {one_fit}" * result.study.single)
    elif result.study.single and result.pairs:
        yield Caveat("one-fit", "Each classifier was fitted once.", one_fit, minor=True)


def _optimistic_scaling(result: Comparison) -> Iterator[Caveat]:
    if result.study.lead.reads != "scaled":
        return
    most = max(result.ranked, key=lambda j: j.value("Ac", BETA) - j.value("Ac", BETA_CROSSFIT))
    in_sample, cross_fitted = most.value("Ac", BETA), most.value("Ac", BETA_CROSSFIT)
    if in_sample - cross_fitted >= _NOTABLE_OPTIMISM:
        yield Caveat(
            "flattered",
            "The scaled Ac is optimistic here.",
            f"The scaling is fitted to the rows that it is then measured on. For {most.label} that "
            f"gives {number(in_sample)}, and cross-fitting {number(cross_fitted)}.",
        )


CHECKS: tuple[Check[Comparison], ...] = (
    _gaps, check_input, _guessing, _undefined, _coarse, _stand_ins, _unpaired, _few_rows, _luck,
    _optimistic_scaling,
)  # fmt: skip
