"""The caveats about the best settings."""

from collections.abc import Iterator

import numpy as np

from spdoe.analysis.desirability import Goal
from spdoe.analysis.inference import LEVEL
from spdoe.commands.analyze.analysis import Analysis
from spdoe.commands.analyze.fit import Fitted
from spdoe.commands.analyze.report import findings
from spdoe.report.checks import Caveat
from spdoe.report.words import listed


def optimum_caveats(analysis: Analysis) -> Iterator[Caveat]:
    if (best := analysis.optimum) is None:
        return
    goals = [fit.response.goal for fit in analysis.aims if fit.response.goal]
    if analysis.outside(best.coded[None], analysis.aims)[0] and not _was_run(analysis):
        yield _extrapolation(analysis)
    if not best.desirability:
        text = "The settings given are those whose worst response falls least short."
        yield Caveat("unmet", "No settings in the region meet all the limits.", text)
    elif best.desirability > 1 - 1e-6 and all(goal.capped for goal in goals):
        text = "Others may too. These are the nearest to the centre that the search found."
        yield Caveat("met", "These settings meet every goal in full.", text)
    elif best.on_edge:
        text = (
            "Better settings may lie beyond the levels that were run. Only new runs can tell. "
            "The file path.csv suggests a direction, but it is an extrapolation, so go one step "
            "at a time."
        )
        if analysis.space:
            text = "Better ones may lie beyond, if the bounds and constraints can be moved."
        yield Caveat(
            "edge", "The best settings are on the edge of the region that was studied.", text
        )
    for fit, goal in zip(analysis.aims, goals, strict=True):
        yield from _prediction(fit, goal, best.coded, alone=len(goals) == 1)
    if len(analysis.aims) > 1 and (
        without_limits := [f.name for f in analysis.aims if f.response.open_limits]
    ):
        names = listed(without_limits)
        text = f"For {names} they come from the range of the results. State low and high."
        yield Caveat("open-limits", "The trade-off rests on limits that you did not set.", text)


def _was_run(analysis: Analysis) -> bool:
    """Tell whether a run had the best settings in every factor that a goal depends on."""
    best, run = analysis.optimum, analysis.best_run
    if best is None or run is None:
        return False
    return all(i in best.idle or abs(x) < 1e-6 for i, x in enumerate(run - best.coded))


def _extrapolation(analysis: Analysis) -> Caveat:
    text = (
        "No run was made there or on all sides of them, so the prediction rests on the model's "
        "form. Confirm it with a new run."
    )
    if (run := analysis.best_run) is not None:
        each = (f"{f.name} {findings.predicted(f.predict(run[None])[0])[0]}" for f in analysis.aims)
        text += (
            " The best of the settings that were run is "
            f"{findings.settings(analysis.factors, run)}, predicting {listed(each)}."
        )
    return Caveat("extrapolated", "The best settings are an extrapolation beyond the runs.", text)


def _prediction(fit: Fitted, goal: Goal, point: np.ndarray, *, alone: bool) -> Iterator[Caveat]:
    model, row = fit.model, fit.predict(point[None])[0]
    if np.isinf(row).any() or (fit.response.power not in (0, 1) and row[0] == 0):
        text = "The model reaches values there that no response transforms to. Try transform: log."
        yield Caveat(
            "transform", f"The prediction of {fit.name} at the best settings is unsound.", text
        )
    if alone and goal.target is not None and goal.desirability(row[0]) < 0.999:
        text = f"The nearest prediction in the region is {findings.predicted(row)[0]}."
        yield Caveat("target", f"The target of {fit.name} is not reached.", text)
    if model.errors == "none":
        return
    insignificant = [term for term in model.terms if not model.tests[term].p < LEVEL]
    if model.coding.curvature and not point[[f.numeric for f in model.coding.factors]].any():
        return
    if len(insignificant) == len(model.terms):
        text = f"No term is significant for {fit.name}, so other settings may do as well."
        yield Caveat("optimum-noise", "The best settings rest on noise.", text)
