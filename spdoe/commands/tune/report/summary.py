"""A tuning study's conclusions, computed once for the terminal, summary.json and the report."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from spdoe.commands.tune.analysis import Landscape, Tuning
from spdoe.commands.tune.report import findings
from spdoe.commands.tune.report.caveats import caveats, edges
from spdoe.commands.tune.report.findings import HeldOut
from spdoe.commands.tune.study import ERROR
from spdoe.report.checks import Caveat
from spdoe.report.measures import choice_lines, decision_rule, positive_label
from spdoe.report.prose import prose
from spdoe.report.sections import software
from spdoe.report.summary import StudySummary
from spdoe.report.words import count


@dataclass(frozen=True)
class Summary(StudySummary):
    result: Tuning

    @cached_property
    def held_out(self) -> list[HeldOut]:
        """The final test by each of the study's measures, the leading one first."""
        measures = self.result.study.judging.measures or [ERROR]
        return [findings.held_out(self.result, measure) for measure in measures]

    @cached_property
    def caveats(self) -> list[Caveat]:
        return caveats(self.result)

    @property
    def command(self) -> str:
        return self.result.study.repeated_by("tune")

    def own_lines(self) -> Iterable[str]:
        result, study = self.result, self.result.study
        lines = [findings.best_sentence(result), *(held.sentence() for held in self.held_out)]
        lines += [findings.reference_sentence(result)]
        if result.surface and result.best is not None:
            lines += [findings.matters_sentence(result.surface)]
            lines += [f"To paste: {findings.paste(result)[-1]}"]
        return filter(None, [*lines, *choice_lines(study.judging, list(study.shares))])

    def methods(self) -> str:
        result, study = self.result, self.result.study
        return prose(
            "tune.methods",
            study=study,
            ranges=[f"{p.name} ({findings.searched(p)})" for p in study.parameters],
            plan=_starting_plan(result.stages[0]),
            points=len(result.losses),
            followed=len(result.losses) + study.early > study.planned,
            stages=findings.stages_sentence(study),
            rule=decision_rule(study.judging, list(study.shares)),
            software=software(study.seed, result.environments),
        )

    def own_keys(self) -> dict[str, Any]:
        result, study = self.result, self.result.study
        failed = sum(int(np.isnan(stage.losses).sum()) for stage in result.stages)
        return {
            "positive": positive_label(study.judging, list(study.shares)),
            "strategy": study.strategy,
            "folds": study.folds,
            "search_rows": study.search_rows,
            "evaluations": {
                "planned": study.budget,
                "ok": sum(len(stage.losses) for stage in result.stages) - failed,
                "failed": failed,
            },
            **({"heats": list(map(asdict, study.heats))} if study.heats else {}),
            "best": _best(result),
            "held_out": {
                "rows": study.test_rows,
                **findings.held_out(result, ERROR).as_dict(),
                **findings.ratios(result),
                "measures": {held.measure.name: held.as_dict() for held in self.held_out},
            },
            "surface": result.surface and _surface(result.surface),
            "quadratic": result.surface and _quadratic(result.surface),
        }


def _starting_plan(stage: Tuning) -> str:
    study, curved = stage.study, stage.study.space.curved
    if study.planned == study.space.size:
        return f"all {count(study.planned, 'combination')}"
    kind = "a balanced plan"
    if curved:
        off_centre = (np.abs(stage.points[: study.planned, curved]) > 0.3).sum(axis=1)
        axial = len(curved) == 1 or (off_centre == 1).any()
        kind = "a central-composite plan" if axial else "a two-level factorial plan with its centre"
    return f"{count(study.planned, 'point')} of {kind}"


def _best(result: Tuning) -> dict[str, Any] | None:
    if result.best is None:
        return None
    return {
        "evaluation": result.first + result.best + 1,
        "params": result.params(result.best),
        **findings.conversions(result),
        "error": float(result.mean("error")[result.best]),
        "measure": result.study.lead.name,
        "value": float(result.study.as_value(result.losses[result.best])),
        "se": result.noise,
        "edges": edges(result),
    }


def _surface(surface: Landscape) -> dict[str, Any]:
    names = [dimension.name for dimension in surface.space.dimensions]
    return {
        "left_out_r2": surface.left_out_r2,
        "share_within_noise": surface.good_share,
        "importance": {names[profile.position]: profile.share for profile in surface.profiles},
    }


def _quadratic(surface: Landscape) -> dict[str, Any] | None:
    if (quadratic := surface.quadratic) is None:
        return None
    shape, lack = quadratic.canonical, quadratic.lack_of_fit
    return {
        "evaluations": (quadratic.used + 1).tolist(),
        "r2": quadratic.r2,
        "lack_of_fit": lack and {"p": lack.p, "df": lack.df, "pure_df": lack.pure_df},
        "curvatures": [curvature.value for curvature in shape.curvatures],
        "curvature_intervals": [(c.low, c.high) for c in shape.curvatures],
        "stationary": {"kind": shape.kind(surface.result.noise), "point": surface.stationary},
    }
