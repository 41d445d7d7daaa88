"""The caveats of a tuning study."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from spdoe.commands.tune.analysis import TUNED, Landscape, Tuning
from spdoe.commands.tune.report.findings import held_out, may_be_guessing, per_cent, value
from spdoe.evaluation.measures import SKILL
from spdoe.report.checks import (
    Caveat,
    few_rare_rows,
    not_probabilities,
    notice_caveats,
    table_caveats,
)
from spdoe.report.words import count, is_p, listed, number, quoted

#: A point at least this far from the centre, in coded units, is on the edge of the search box.
_EDGE = 0.95
#: There is a plateau if more than this share of the search box, or of the plan's points, is within
#: noise of the best.
_PLATEAU = 0.5
#: With fewer test rows than this, a single fold is too noisy to decide which points to drop.
_FEW_TO_RACE = 500


def caveats(result: Tuning, surface: Landscape | None) -> list[Caveat]:
    """Return the caveats, the most serious first."""
    collected = [
        *_gaps(result),
        *table_caveats(result.study.table),
        *notice_caveats(result.study.notices),
    ]
    if surface and result.best is not None:
        judging, outputs = result.study.judging, {"The classifier": result.study.output}
        collected += [*_guessing(result), *_mismatch(result), *_rare(result)]
        collected += not_probabilities(outputs, judging.measures, judging.decision)
        collected += _edge(result)
        collected += _small_race(result) if result.heats else [*_plateau(surface), *_shape(surface)]
    return collected


def _gaps(result: Tuning) -> Iterator[Caveat]:
    study, failed = result.study, np.isnan(np.hstack([s.losses for s in result.stages]))
    messages = [message for stage in result.stages for message in stage.messages]
    if not result.finished:
        yield Caveat(
            "unfinished",
            f"The search is unfinished: {len(failed):,} of {study.budget:,} evaluations are done.",
            "Run the search again to finish it.",
        )
    if failed.any():
        reasons = Counter(messages[i] for i in np.flatnonzero(failed))
        yield Caveat(
            "failed",
            f"{failed.sum():,} of {len(failed):,} evaluations failed.",
            f"The most common reason is {quoted(reasons.most_common(1)[0][0], 200)} "
            "A point counts as failed if it fails on any fold.",
        )
    for name, record in result.final.items():
        if record.status == "failed":
            lead = f"The {name} classifier could not be fitted to all the search's rows."
            yield Caveat("failed", lead, quoted(record.message, 200))
    if result.best is not None and (message := result.messages[result.best]):
        yield Caveat("warned", "The best point gave a warning.", quoted(message, 200))


def _rare(result: Tuning) -> Iterator[Caveat]:
    study = result.study
    if present := {label: rows for label, rows in study.test_counts.items() if rows}:
        label = min(present, key=present.__getitem__)
        yield from few_rare_rows(label, present[label], study.judging.measures)


def _guessing(result: Tuning) -> Iterator[Caveat]:
    if not may_be_guessing(result):
        return
    guess = number(1 - result.study.majority)
    text = f"Always predicting the most common class has an error of {guess} on the search's rows."
    if not result.study.lead.is_accuracy:
        auc = held_out(result, SKILL).values[TUNED]
        text = f"Its AUC on the unseen rows, {number(auc.value)}, is not clearly above 0.5."
    yield Caveat("guessing", "The best point may be no better than guessing.", text)


def _mismatch(result: Tuning) -> Iterator[Caveat]:
    lead = result.study.lead
    unseen = held_out(result, lead).values.get(TUNED)
    in_search = result.study.as_value(np.nanmin(result.losses))
    if unseen and max(unseen.low - in_search, in_search - unseen.high) > 2 * result.noise:
        cause = (
            "the search has overfitted its folds"
            if lead.sign * (unseen.value - in_search) < 0
            else "the folds leave too few rows to train on"
        )
        yield Caveat(
            "mismatch",
            "The search and the unseen rows disagree.",
            f"The best point's {lead.name} is {number(in_search)} in the search and "
            f"{number(unseen.value)} on the unseen rows. Perhaps {cause}, or the two sets differ: "
            "by chance, drift or wrong labels.",
        )


def _small_race(result: Tuning) -> Iterator[Caveat]:
    if (rows := min(heat.test_rows for heat in result.study.heats)) < _FEW_TO_RACE:
        yield Caveat(
            "small-race",
            "The table is small for a race.",
            f"Points were dropped for their results on only {count(rows, 'test row')}, where "
            "chance plays a large part. “strategy: sequential” gives every point all the folds.",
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
    if not (ends := edges(result)):
        return
    best = space.params(result.points[result.best])
    where = listed(
        f"{name} = {value(best[name])} is at the {end} end" for name, end in ends.items()
    )
    inside = (np.abs(result.points[result.near][:, space.curved]) < _EDGE).all(axis=1).sum()
    yield Caveat(
        "edge",
        "The best point lies at the end of a range that was searched.",
        f"{where} of its range. A better point may lie beyond: widen the range if it can be "
        f"widened."
        + (
            f" But {count(int(inside), 'other combination')}, inside the range, did as well, "
            "within noise."
            if inside
            else ""
        ),
    )


def _plateau(surface: Landscape) -> Iterator[Caveat]:
    result = surface.result
    plan = result.near[: result.study.planned]
    if plan.sum() > 1 and (plan.mean() > _PLATEAU or surface.good_share > _PLATEAU):
        yield Caveat(
            "plateau",
            "Many quite different points do equally well.",
            f"{plan.sum()} of the first {len(plan)} points, and {per_cent(surface.good_share)} of "
            "the ranges searched, are within noise of the best. Which of them won is largely "
            "chance.",
        )


def _shape(surface: Landscape) -> Iterator[Caveat]:
    quadratic, study = surface.quadratic, surface.result.study
    if quadratic is None:
        if study.strategy == "one-shot" and surface.space.curved and surface.result.finished:
            yield Caveat(
                "short",
                "The points do not determine the whole quadratic.",
                f"It has {len(surface.space.terms()) + 1} coefficients, and those that could not "
                "be estimated were set to 0. Allow more evaluations.",
            )
        return
    # A sequential search does not rely on the quadratic, so one that misfits is no cause for alarm.
    relevant = study.strategy == "one-shot" or not quadratic.misfits
    if relevant and quadratic.canonical.kind(surface.result.noise) == "saddle":
        lowest, *_, highest = quadratic.canonical.curvatures
        sure = lowest.high < 0 < highest.low and not quadratic.misfits
        yield Caveat(
            "saddle",
            f"The surface {'is' if sure else 'may be'} a saddle.",
            "The fitted quadratic has no best point inside the box and improves in two opposite "
            "directions, so there may be a second good region.",
            minor=not sure,
        )
    lack = quadratic.lack_of_fit
    if study.strategy == "one-shot" and lack and quadratic.misfits:
        yield Caveat(
            "lack-of-fit",
            "The quadratic fits badly.",
            f"It misses the plan's results by more than noise ({is_p(lack.p)}), so its optimum "
            "is a poor guide. “strategy: sequential” does not rely on it.",
        )
