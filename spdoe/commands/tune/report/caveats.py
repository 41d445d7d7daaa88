"""The caveats of a tuning study."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from spdoe.commands.tune.analysis import TUNED, Tuning
from spdoe.commands.tune.report.findings import held_out, may_be_guessing
from spdoe.evaluation.measures import SKILL
from spdoe.report.checks import (
    Caveat,
    Check,
    check_input,
    failed,
    few_rare_rows,
    guessing,
    not_probabilities,
    run_checks,
    unfinished,
    warned,
)
from spdoe.report.words import count, listed, number, quoted

#: A point at least this far from the centre, in coded units, is on the edge of the search box.
_EDGE = 0.95
#: There is a plateau if more than this share of the search box, or of the plan's points, is within
#: noise of the best.
_PLATEAU = 0.5
#: With fewer test rows than this, a single fold is too noisy to decide which points to drop.
_FEW_TO_RACE = 500


def caveats(result: Tuning) -> list[Caveat]:
    """Return the caveats, the most serious first."""
    has_best = result.surface and result.best is not None
    return run_checks(result, CHECKS if has_best else (_gaps, check_input))


def _gaps(result: Tuning) -> Iterator[Caveat]:
    lost = np.isnan(np.hstack([stage.losses for stage in result.stages]))
    if not result.finished:
        yield unfinished((len(lost), result.study.budget), "evaluations")
    if lost.any():
        messages = np.hstack([stage.messages for stage in result.stages])[lost]
        reason = quoted(Counter(messages.tolist()).most_common(1)[0][0], 200)
        lead = f"{lost.sum():,} of {len(lost):,} evaluations failed."
        yield Caveat("failed", lead, f"The most common reason is {reason}")
    for name, record in result.final.items():
        if record.status == "failed":
            yield from failed({f"The final {name} fit": record.message}, "it is not tested")
    if result.best is not None and (message := result.messages[result.best]):
        yield from warned({"The best point": message})


def _measures(result: Tuning) -> Iterator[Caveat]:
    study, judging = result.study, result.study.judging
    if present := {label: rows for label, rows in study.test_counts.items() if rows}:
        label = min(present, key=present.__getitem__)
        yield from few_rare_rows(label, present[label], judging.measures)
    outputs = {"The classifier": study.output}
    yield from not_probabilities(outputs, judging.measures, judging.decision)


def _guessing(result: Tuning) -> Iterator[Caveat]:
    if not may_be_guessing(result):
        return
    guess = number(1 - result.study.majority)
    text = f"Always predicting the most common class has an error of {guess} on the search's rows."
    if not result.study.lead.is_accuracy:
        auc = held_out(result, SKILL).values[TUNED]
        text = f"Its AUC on the unseen rows, {number(auc.value)}, is not clearly above 0.5."
    yield guessing(["The best point"], text)


def _mismatch(result: Tuning) -> Iterator[Caveat]:
    lead = result.study.lead
    unseen = held_out(result, lead).values.get(TUNED)
    in_search = result.study.as_value(np.nanmin(result.losses))
    if unseen and max(unseen.low - in_search, in_search - unseen.high) > 2 * result.noise:
        worse = lead.sign * (unseen.value - in_search) < 0
        cause = "the search has overfitted its folds" if worse else "the folds leave too few rows"
        yield Caveat(
            "mismatch",
            "The search and the unseen rows disagree.",
            f"The best point's {lead.name} is {number(in_search)} in the search and "
            f"{number(unseen.value)} on the unseen rows. Perhaps {cause}, or the two sets differ.",
        )


def _small_race(result: Tuning) -> Iterator[Caveat]:
    if 0 < (rows := min((heat.test_rows for heat in result.study.heats), default=0)) < _FEW_TO_RACE:
        yield Caveat(
            "small-race",
            "The table is small for a race.",
            f"Points were dropped on only {count(rows, 'test row')}, perhaps by chance. Use "
            "“strategy: sequential”.",
        )


def edges(result: Tuning) -> dict[str, str]:
    """Map each parameter whose best value is at an end of its range to "lower" or "upper"."""
    space, best = result.study.space, result.points[result.best]
    return {
        space.dimensions[i].name: "lower" if best[i] < 0 else "upper"
        for i in space.curved
        if abs(best[i]) >= _EDGE
    }


def _edge(result: Tuning) -> Iterator[Caveat]:
    space = result.study.space
    if ends := edges(result):
        where = listed(f"the {end} end of {name}" for name, end in ends.items())
        text = "A better one may lie beyond: widen the range if you can."
        if (np.abs(result.points[result.near][:, space.curved]) < _EDGE).all(axis=1).any():
            text += " But a point inside did as well, within noise."
        yield Caveat("edge", f"The best point is at {where}.", text)


def _plateau(result: Tuning) -> Iterator[Caveat]:
    if result.heats or not result.surface:
        return
    plan, share = result.near[: result.study.planned], result.surface.good_share
    if plan.sum() > 1 and max(plan.mean(), share) > _PLATEAU:
        yield Caveat(
            "plateau",
            "Many different points do equally well, so the winner is largely chance.",
            f"{plan.sum()} of the first {len(plan)} points, and {share:.0%} of the ranges "
            "searched, are within noise of it.",
        )


def _shape(result: Tuning) -> Iterator[Caveat]:
    quadratic = result.surface.quadratic if result.surface else None
    one_shot = result.study.strategy == "one-shot"
    if quadratic is None:
        if one_shot and result.study.space.curved and result.finished:
            text = "The other coefficients were set to 0. Allow more evaluations."
            yield Caveat("short", "The points determine only part of the quadratic.", text)
        return
    # A sequential search does not rely on the quadratic, so one that misfits is no cause for alarm.
    if (one_shot or not quadratic.misfits) and quadratic.canonical.kind(result.noise) == "saddle":
        lowest, *_, highest = quadratic.canonical.curvatures
        sure = lowest.high < 0 < highest.low and not quadratic.misfits
        lead = f"The surface {'is' if sure else 'may be'} a saddle."
        yield Caveat("saddle", lead, "There may be a second good region.", minor=not sure)
    if one_shot and quadratic.misfits:
        text = "Its optimum is a poor guide. “strategy: sequential” does not rely on it."
        yield Caveat("lack-of-fit", "The quadratic fits badly.", text)


CHECKS: tuple[Check[Tuning], ...] = (
    _gaps, check_input, _guessing, _mismatch, _measures, _edge, _small_race, _plateau, _shape,
)  # fmt: skip
