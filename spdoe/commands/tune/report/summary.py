"""A tuning study's conclusions, computed once for the terminal, summary.json and the report."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from spdoe.commands.tune.analysis import Landscape, Tuning, landscape
from spdoe.commands.tune.report import findings
from spdoe.commands.tune.report.caveats import caveats, edges
from spdoe.commands.tune.report.findings import HeldOut
from spdoe.commands.tune.study import ERROR
from spdoe.inputs.shell import command_line
from spdoe.report.checks import Caveat, notes
from spdoe.report.measures import choice_lines, positive_label
from spdoe.report.sections import table_lines


@dataclass(frozen=True)
class Summary:
    result: Tuning
    #: None if no point was evaluated successfully.
    surface: Landscape | None
    #: One for each of the study's measures, the leading one first.
    held_out: list[HeldOut]
    caveats: list[Caveat]

    @property
    def command(self) -> str:
        study = self.result.study
        budget = ["--evaluations", str(study.evaluations)] if study.evaluations else []
        words = [
            "spdoe",
            "tune",
            study.path or "study.yaml",
            "--seed",
            str(study.seed),
            *budget,
            *study.options,
        ]
        return command_line(words)

    def lines(self) -> list[str]:
        result, (held, *others) = self.result, self.held_out
        lines = [*table_lines(result.study.table), findings.best_sentence(result)]
        lines += [held.sentence(), held.verdict(), *(other.sentence() for other in others)]
        lines += [findings.reference_sentence(result)]
        if self.surface and result.best is not None:
            lines += [f"{findings.matters_sentence(self.surface)} {findings.near_sentence(result)}"]
            best_value = (
                f"{findings.shown(result, result.losses[result.best])}, at evaluation "
                f"{result.first + result.best + 1}"
            )
            lines += [
                f"In the search, the best cross-validated {result.study.lead.spoken} was "
                f"{best_value}."
            ]
            lines += [f"To paste: {findings.paste(result)[-1]}"]
        lines += choice_lines(result.study.judging, list(result.study.shares))
        return [*filter(None, lines), *notes(self.caveats)]

    def as_dict(self) -> dict[str, Any]:
        result, study = self.result, self.result.study
        failed = sum(int(np.isnan(stage.losses).sum()) for stage in result.stages)
        return {
            "title": study.title,
            "command": self.command,
            "seed": study.seed,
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
            "surface": self.surface and _surface(self.surface),
            "quadratic": self.surface and _quadratic(self.surface),
            "limits": [caveat.as_dict() for caveat in self.caveats],
            "data": study.table and asdict(study.table),
            "environments": [asdict(environment) for environment in result.environments],
        }


def summarize(result: Tuning) -> Summary:
    surface = landscape(result)
    held = [findings.held_out(result, m) for m in result.study.judging.measures or [ERROR]]
    return Summary(result, surface, held, caveats(result, surface))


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
