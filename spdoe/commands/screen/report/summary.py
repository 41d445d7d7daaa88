"""A screening's conclusions for the terminal and summary.json, and what `--dry-run` prints."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from spdoe.analysis.effects import HURTS
from spdoe.analysis.rates import Bounded, clipped
from spdoe.analysis.replication import ENOUGH_DRAWS, FEW_DRAWS
from spdoe.commands.screen.analysis import Contest, Screening, clean_run, contests, judged_in_detail
from spdoe.commands.screen.report.caveats import caveats
from spdoe.commands.screen.report.findings import Finding, best_line, condition, factor_words
from spdoe.commands.screen.report.follow_up import FollowUp, follow_up
from spdoe.commands.screen.report.methods import methods
from spdoe.commands.screen.report.precision import Precision
from spdoe.commands.screen.runs import breaking_points, outcomes, rows_tested, segments_table
from spdoe.commands.screen.scenarios import Scenario
from spdoe.commands.screen.study import Study
from spdoe.execution.forecast import Forecast
from spdoe.inputs.document import from_yaml
from spdoe.report.blocks import Table
from spdoe.report.measures import choice_lines
from spdoe.report.preview import MOST_LINES, data_lines, time_lines
from spdoe.report.prose import prose
from spdoe.report.tables import aligned, terminal
from spdoe.report.words import alias_chain, change, count, level, listed, number
from spdoe.robustness.remedies import Remedied
from spdoe.robustness.report.remedies import RemedyReport
from spdoe.robustness.report.summary import FaultSummary, point_remarks, points_table


@dataclass(frozen=True)
class Summary(FaultSummary):
    result: Screening
    findings: list[Finding]
    contests: list[Contest]
    follow_up: FollowUp
    #: The values with every factor low, by classifier and response. Empty without such a run.
    clean: dict[str, dict[str, Bounded]]
    precision: Precision

    @property
    def command(self) -> str:
        return self.result.study.repeated_by("screen")

    @property
    def fits(self) -> dict[str, int]:
        status = self.result.results["status"]
        failed = int((status == "failed").sum())
        return {"planned": self.result.study.fits, "ok": len(status) - failed, "failed": failed}

    def own_lines(self) -> Iterator[str]:
        study = self.result.study
        yield from _plan_lines(study)
        yield from self.precision.lines()
        for label, values in self.clean.items() if study.has_own_measures else ():
            signed = (m for m in map(study.measure, values) if not m.distance_of)
            if each := [f"{m.spoken} {number(values[m.name].value)}" for m in signed]:
                yield f"{label} has {listed(each)} {clean_condition(study)}."
        yield from (finding.sentence() for finding in self.findings)
        yield from _verdict_lines(self.result)
        yield from filter(None, [self.hurt_more(), best_line(study, self.contests)])
        for point in self.breaking[:1]:
            yield f"The limit is a loss of {point.curve.limit:g} in {point.measure.spoken}."
        yield from terminal(points_table(self.breaking))
        yield from (
            f"{p.classifier} under {p.title}: {t}" for p in self.breaking if (t := point_remarks(p))
        )
        yield from filter(None, [self.remedies.headline()])
        yield from terminal(self.remedies.overview())
        yield from self.closing_lines()

    def own_keys(self) -> dict[str, Any]:
        study, spell = self.result.study, self.result.study.spell
        models: dict[str, Any] = {label: {} for label in study.classifiers}
        for (label, response), model in self.result.models.items():
            models[label][response] = model and {
                "errors": model.method,
                "r2": float(model.r2),
                "r2_significant": float(model.r2_significant),
            }
        return {
            "replicates": study.replicates,
            "runs": len(study.plan.runs),
            "reference": study.reference,
            "fits": self.fits,
            "findings": [finding.as_dict() for finding in self.findings],
            "alias_warnings": [
                {"term": spell(w.term), "alias": spell(w.rival), "classifiers": w.classifiers}
                for w in self.follow_up.warnings
            ],
            "best": [
                {
                    "condition": condition(study, contest),
                    "factor": None if contest.factor is None else study.plan.names[contest.factor],
                    **{
                        k: getattr(contest, k)
                        for k in ("alone", "winner", "leader", "tied", "failed")
                    },
                }
                for contest in self.contests
            ],
            "clean": {c: {m: asdict(v) for m, v in each.items()} for c, each in self.clean.items()},
            "split": study.splits and study.splits.phrase,
            "matters_if": study.matters_if,
            "follow_up": self.follow_up.steps or None,
            "models": models,
            "mcse": self.precision.as_dict(),
        }

    def methods(self) -> str:
        return methods(self.result, self.precision)


def summarize(
    result: Screening,
    alone: Mapping[str, Screening],
    tried: Remedied,
    scenarios: Sequence[Scenario],
) -> Summary:
    """Draw the conclusions from a screening.

    ``alone`` has each classifier's further runs for breaking points and requirements, and ``tried``
    has the results of the remedies.
    """
    study, follow, precision = result.study, follow_up(result), Precision(result.study, scenarios)
    overall = f"the plan's {count(len(study.core.runs), 'run')}"
    names = enumerate(study.plan.names)
    wording = {name: factor_words(study, i) for i, name in names if name in study.titles}
    remedies = RemedyReport(
        tried, study.lead, overall, study.matters_if, wording, clean_condition(study)
    )
    return Summary(
        result,
        [*remedies.caveats(), *precision.caveats(), *caveats(result, follow)],
        remedies,
        outcomes(study, alone),
        [point for screening in alone.values() for point in breaking_points(screening)],
        segments_table(result),
        [Finding(result, label) for label in study.classifiers],
        contests(result),
        follow,
        _clean_values(result),
        precision,
    )


def clean_condition(study: Study) -> str:
    """Name the run with every factor low, which for a population need not be free of faults."""
    is_clean = study.low_is_clean and study.table is not None
    return "on clean data" if is_clean else "with every factor at its first level"


def _clean_values(result: Screening) -> dict[str, dict[str, Bounded]]:
    study, run, rows = result.study, clean_run(result.study), rows_tested(result.study)
    return {
        label: {
            name: rows.widened(study.measure(name), clipped(value, value.limits))
            for name in study.responses
            if (value := result.in_run(label, name, run))
        }
        for label in study.classifiers
        if run is not None
    }


def _verdict_lines(result: Screening) -> Iterator[str]:
    """Name, for each classifier and measure, the factors that clearly hurt."""
    study, rows = result.study, []
    for (label, name), model in result.models.items():
        # For the leading measure of a study of one factor, the finding has said this already.
        if not model or name not in study.judged[len(study.plan.factors) == 1 :]:
            continue
        if each := [
            f"{study.say(e.term)} ({change(e.alone if e.alone and 'alone' in verdict else e)}"
            f"{verdict.removeprefix(HURTS)})"
            for e in model.mains
            if (verdict := judged_in_detail(study, label, e, name)).startswith(HURTS)
        ]:
            size = f"{study.size_that_matters(name):g}"
            rows.append([label, study.measure(name).spoken, size, listed(each, 6)])
    head = ["Classifier", "Measure", "Matters if", "Hurt by"]
    yield from terminal([Table(head, rows, text_columns=4)] if rows else [])


def _plan_lines(study: Study) -> Iterator[str]:
    """Say what spdoe has chosen about the plan, and which key overrides it."""
    if drifts := listed(study.say((i,)) for i in study.skewed):
        if 1 < study.replicates <= FEW_DRAWS and study.errors == "replicates":
            yield (
                f"The interval of {drifts} is widened, because {study.replicates} replicates draw "
                f"too few of its directions. Set replicates to {ENOUGH_DRAWS} to narrow it."
            )
        elif study.mcse is None and study.splits and 1 < study.splits.count < study.replicates:
            yield (
                f"The {study.splits.count} splits are repeated to draw {study.replicates} "
                f"directions of {drifts}. The key replicates sets that number."
            )
    two_level = len(study.core.runs) == 2 ** len(study.plan.whole().factors) > 16
    if (
        two_level
        and study.plan.description == "full factorial"
        and from_yaml(study.text)["design"]["type"] == "auto"
    ):
        yield (
            f"All runs share one fit, so the plan is the full factorial of {len(study.core.runs)} "
            "runs. For a smaller one, set max_runs under design."
        )


def preview(study: Study, forecast: Forecast) -> Iterator[str]:
    """Yield the lines of `--dry-run`: the data, the plan, its aliases and the work."""
    plan, spell = study.plan.whole(), study.spell
    yield from data_lines(study.data, study.table)
    yield from choice_lines(study.judging, study.classes)
    extra = f", and {study.extra_runs} more for the factors alone" if study.extra_runs else ""
    yield f"\nPlan: {plan.description}, {count(len(study.core.runs), 'run')}{extra}."
    runs = [[str(n), *map(level, run)] for n, run in enumerate(plan.runs[:MOST_LINES], 1)]
    yield from aligned([["run", *plan.names], *runs], len(plan.runs))
    if rows := [(spell(t), alias_chain(rest, spell)) for t, rest in study.aliases.items() if rest]:
        yield "\nAliases:"
        yield from aligned([("the estimate of", "also includes"), *rows[:MOST_LINES]], len(rows))
    else:
        yield "\nAliases: none among the main effects and two-factor interactions."
    rules = count(len(study.classifiers), "classifier")
    rules += " and the reference" if study.reference else ""
    rules += (
        f", with and without {listed(r.name for r in study.remedies)}," if study.remedies else ""
    )
    once = " Equal fits are made once." if forecast.fits < study.fits else ""
    yield (
        f"\nFits: {forecast.fits:,}, for {rules} in {count(len(study.plan.runs), 'run')} and "
        f"{count(study.replicates, 'replicate')}.{once}"
    )
    if study.mcse is not None and study.most_replicates > study.replicates:
        yield prose("screen.rounds", study=study, times=study.most_replicates / study.replicates)
    if study.breaking_points or study.requirements:
        yield "Breaking points and requirements add further runs, which depend on the results."
    yield from time_lines(forecast)
