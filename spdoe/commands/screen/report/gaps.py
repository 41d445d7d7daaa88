"""Caveats about the fits that are missing, failed, gave a warning or lack a measure."""

from collections.abc import Iterator

import pandas as pd

from spdoe.commands.screen.analysis import Screening
from spdoe.report.checks import Caveat
from spdoe.report.words import (
    count,
    in_runs,
    level,
    listed,
    quoted,
    shared_settings,
)


def failed_under(result: Screening, failed: pd.DataFrame) -> str:
    """Say where these fits of one classifier lie: at which shared settings, or in which runs."""
    plan, runs, results = result.study.plan.whole(), sorted(set(failed["run"])), result.results
    made = results["run"].isin(runs) & (results["classifier"] == failed["classifier"].iloc[0])
    each = "in every run" if len(failed) == made.sum() else "at times in every run"
    if len(runs) == len(plan.runs):
        return each
    shared = shared_settings(plan, (run - 1 for run in runs))
    # Prefer a setting that picks out exactly these runs to those that the runs merely share.
    table = plan.table()
    sufficient = [
        f"{name} = {level(value)}"
        for name, value in zip(plan.names, plan.runs[runs[0] - 1], strict=True)
        if table.loc[table[name] == value, "run"].tolist() == runs
    ]
    if sufficient:
        return f"{each} with {listed(sufficient, 4)}"
    where = f"{in_runs(runs)}, {'all ' if len(runs) > 1 else ''}with {listed(shared, 6)}"
    return where if shared else in_runs(runs)


def _failures(result: Screening, label: object, failed: pd.DataFrame) -> str:
    """Describe one classifier's commonest failure and where it occurred.

    Messages that differ only in their numbers count as the same failure.
    """
    reasons = failed["message"].str.replace(r"\d+", "0", regex=True)
    alike = failed[reasons == reasons.mode()[0]]
    example = ("as in " if alike["message"].nunique() > 1 else "") + quoted(
        alike["message"].mode()[0], 130
    )
    rest = f" Another {len(failed) - len(alike):,} failed with other messages."
    return (
        f"{label} failed in {count(len(alike), 'fit')}, {failed_under(result, alike)}: "
        f"{example}{rest if len(alike) < len(failed) else ''}"
    )


def gaps(result: Screening) -> Iterator[Caveat]:
    study, results = result.study, result.results
    if len(results) < study.fits:
        yield Caveat(
            "unfinished",
            f"The study is unfinished: {len(results):,} of {study.fits:,} fits are done.",
            "The effects are based on the complete replicates. Run the study again to finish it.",
        )
    failed = results[results["status"] == "failed"]
    if len(failed):
        groups = sorted(failed.groupby("classifier", sort=False), key=lambda group: -len(group[1]))
        parts = [_failures(result, *group) for group in groups[:2]]
        others = listed(label for label, _ in groups[2:])
        parts += [f"{others} had failures too; results.csv has the reasons."] if others else []
        yield Caveat(
            "failed",
            f"{len(failed):,} of {len(results):,} fits failed.",
            f"{' '.join(parts)} The effects use only runs and replicates in which no fit failed, "
            "so they can "
            "understate the harm.",
        )
    warned = results[(results["status"] == "ok") & (results["message"] != "")]
    if len(warned):
        yield Caveat(
            "warned",
            f"{count(len(warned), 'fit')} gave a warning.",
            f"The warnings come from {listed(warned['classifier'].unique())}, and those fits are "
            "used like the others.",
        )
    undefined = results.loc[results["status"] == "ok", list(study.responses)].isna()
    if undefined.any(axis=None) and len(results) == study.fits:
        names = list(undefined.columns[undefined.any()])
        what, why = listed(names), "Their test rows do not determine it, as when they lack a class"
        if all(study.measure(name).ratio_of for name in names):
            what, why = "a ratio", "The reference failed there or its value was not above 0"
        fits = count(int(undefined.any(axis=1).sum()), "fit")
        yield Caveat("undefined", f"{fits} lack {what}.", f"{why}. They are left out.")
