"""Everything in a comparison that limits belief in its ranking."""

from collections.abc import Iterator
from math import comb

import numpy as np
import pandas as pd

from spdoe.membership.crossfit import BETA, BETA_CROSSFIT
from spdoe.report.caveat import Caveat
from spdoe.report.compare.findings import against, leader
from spdoe.report.table_facts import table_caveats
from spdoe.report.words import count, listed, number, quoted
from spdoe.studies.compare.result import TESTED, Comparison, Judged

#: Scaling on the rows that are then measured is pointed out if it adds so much to Ac.
_FLATTERS = 0.02
#: With fewer test rows, or fewer wrong ones, only the interval of CR can be trusted.
_FEW_ROWS, _FEW_ERRORS = 50, 5


def caveats(result: Comparison, estimates: pd.DataFrame) -> list[Caveat]:
    """Return the caveats, the gravest first."""
    found = [*_gaps(result), *table_caveats(result.study.table)]
    if result.ranked:
        found += [*_guessing(result), *_unpaired(result), *_few(result), *_luck(result)]
        found += [*_flattered(result), *_bootstrap(estimates)]
    return found


def _gaps(result: Comparison) -> Iterator[Caveat]:
    done, planned = result.progress
    if done < planned:
        text = f"The comparison is unfinished: {done:,} of {planned:,} fits are done."
        yield Caveat("unfinished", text, "Run it again to go on.")
    if failures := result.failures:
        label, message = next(iter(failures.items()))
        yield Caveat(
            "failed",
            f"{listed(failures)} failed on some split, and {'are' if len(failures) > 1 else 'is'} "
            "not ranked.",
            f"{label}: {quoted(message, 150)}",
        )
    warned = {
        judged.label: record.message
        for judged in result.ranked
        if judged.candidate.fits
        for record in result.of(judged.candidate.fits)
        if record.message
    }
    if warned:
        yield Caveat(
            "warned",
            f"Some fits of {listed(warned)} gave a warning.",
            quoted(next(iter(warned.values())), 150),
        )


def majority(judged: Judged) -> float:
    return float(np.bincount(judged.rows["truth"]).max() / len(judged.right))


def may_guess(judged: Judged) -> bool:
    return judged.bounded("CR").low <= majority(judged)


def _guessing(result: Comparison) -> Iterator[Caveat]:
    given = result.ranked if result.study.kind == "score" else []
    if worse := [j.label for j in given if j.bounded("CR").high < 1 / len(j.candidate.classes)]:
        yield Caveat(
            "worse",
            f"{listed(worse)} did worse than chance. Are the columns named after the wrong "
            "classes?",
            "Scaling turns steadily wrong answers into right ones, so the scaled measures hide "
            "this.",
        )
    if weak := list(filter(may_guess, result.ranked)):
        who = (
            "Every classifier"
            if len(weak) == len(result.ranked) > 1
            else listed(j.label for j in weak)
        )
        yield Caveat(
            "guessing",
            f"{who} may be no better than guessing.",
            f"Always naming the commonest class has a CR of {number(majority(weak[0]))}, which is "
            "within or above the interval.",
        )


def _unpaired(result: Comparison) -> Iterator[Caveat]:
    if left := comb(len(result.ranked), 2) - len(result.pairs) // len(TESTED):
        yield Caveat(
            "unpaired",
            "The files do not all hold the same rows.",
            f"Their true classes or groups differ, so {count(left, 'pair')} cannot be tested and "
            "the ranking compares unlike things. If the rows are the same, put them in one order.",
        )


def _few(result: Comparison) -> Iterator[Caveat]:
    study = result.study
    sparse = [j.label for j in result.ranked if (1 - j.value("CR")) * study.rows < _FEW_ERRORS]
    text = (
        "The interval of CR allows for that, but those of the other measures are rough and may "
        "be too narrow."
    )
    if (study.groups or study.rows) < (20 if study.groups else _FEW_ROWS):
        tested = count(study.groups, "group") if study.groups else count(study.rows, "row")
        yield Caveat("few", f"Only {tested} are tested.", text)
    elif sparse:
        yield Caveat("few", f"Fewer than {_FEW_ERRORS} rows are wrong for {listed(sparse)}.", text)


def _luck(result: Comparison) -> Iterator[Caveat]:
    best = leader(result)
    level = sum(not pair.significant for pair in against(result, best, "CR").values())
    once = "The tests are of these very fits; other training rows would give other fits."
    if level:
        yield Caveat(
            "luck",
            "First place may be luck.",
            f"{best.label} is the highest of {level + 1} that cannot be told apart, so its CR "
            "tends to be too high. That they cannot be told apart does not show that they are "
            "equal." + f" {once}" * result.study.single,
        )
    elif result.study.single and result.pairs:
        yield Caveat("one-fit", "Each classifier was fitted once.", once)


def _flattered(result: Comparison) -> Iterator[Caveat]:
    most = max(result.ranked, key=lambda j: j.value("Ac", BETA) - j.value("Ac", BETA_CROSSFIT))
    inside, outside = most.value("Ac", BETA), most.value("Ac", BETA_CROSSFIT)
    if inside - outside >= _FLATTERS:
        yield Caveat(
            "flattered",
            "Scaling flatters Ac here.",
            f"It is fitted to the rows that it is then measured on. For {most.label} that gives "
            f"{number(inside)}, and cross-fitting {number(outside)}.",
        )


def _bootstrap(estimates: pd.DataFrame) -> Iterator[Caveat]:
    starred = estimates[estimates.optimistic & (estimates.estimate != "apparent")]
    if len(starred):
        yield Caveat(
            "bootstrap",
            f"The bootstrap is likely to be optimistic for {listed(starred.classifier.unique())}.",
            "Its bias-corrected and .632 estimates lean on the apparent error, which overfitting "
            "lowers. Quote the error on held-out rows.",
        )
