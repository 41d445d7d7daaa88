"""The sections of a screening report, in order."""

from collections.abc import Iterator

from spdoe import __version__
from spdoe.design.aliasing import aliases
from spdoe.design.factors import Plan
from spdoe.design.terms import is_square
from spdoe.report.blocks import Block, Cell, Code, Heading, Paragraph, Report, Section, Table
from spdoe.report.screen import pictures, tables
from spdoe.report.screen.alias_warnings import remedy
from spdoe.report.screen.front import MEANINGS, front
from spdoe.report.screen.summary import Summary
from spdoe.report.words import count, level, listed, number
from spdoe.studies.screen.result import Screening

_ERRORS = {
    "replicates": "The effects are estimated within each replicate, and their mean, standard error "
    "and t interval are taken across replicates. This holds although runs differ in spread and "
    "share their random draws.",
    "pooled": "The intervals are those of plain least squares on all fits together.",
    "lenth": "With one complete replicate, the standard error is Lenth's: it comes from the "
    "smaller of the plan's contrasts.",
}


def build(summary: Summary) -> Report:
    result = summary.result
    messages = tables.messages_table(result)
    sections = {"How to read this report": list(_guide(result))}
    if result.leading():
        sections |= {
            "Effects with their intervals": [
                *pictures.intervals(result),
                *tables.effects_table(result),
            ],
            "The response functions": list(tables.response_functions(result)),
            "Effects ranked by size": list(pictures.ranking(result)),
            "Main effects and interactions": [
                *pictures.main_effects(result),
                *pictures.interactions(result),
            ],
            "Response surfaces": list(pictures.contours(result)),
            "Residual checks": list(pictures.checks(result)),
        }
    sections |= {
        "Scaled memberships": list(pictures.simplexes(result)),
        "The measures themselves": [tables.measures_table(result), *tables.runs_table(result)],
        "Failed fits and warnings": [messages] if messages else [],
        "The plan": list(_plan(summary)),
        "Repeating this study": list(_provenance(summary)),
    }
    kept = [Section(title, blocks) for title, blocks in sections.items() if blocks]
    return Report(result.study.title, front(summary), kept)


def _guide(result: Screening) -> Iterator[Block]:
    study = result.study
    rows: list[list[str | Cell]] = [
        [
            Cell(factor.name, style="name"),
            Cell(setting, meaning),
            level(factor.levels[0]),
            level(factor.levels[-1]) + " (log scale)" * factor.log,
        ]
        for factor, setting, meaning in zip(
            study.plan.factors, study.settings, study.meanings, strict=True
        )
    ]
    fixed = listed((f"{name} {level(value)}" for name, value in study.fixed.items()), 20)
    yield Table(
        ["Factor", "Setting", "Low", "High"], rows, f"Held fixed: {fixed}." * bool(fixed), 4
    )

    text = (
        f"CR is {MEANINGS['CR']}. Ac (accuracy) is {MEANINGS['Ac']}, and AS (ability to separate) "
        "how close they come to the assigned class: 1 at best, 0 for equal memberships in all "
        "classes. Beta scaling first moves each classifier's memberships to its observed rate of "
        "correctness. It is fitted on the test rows that it then scores, which flatters a little. "
        "Neither Ac nor AS is a proper scoring rule, so the Brier score and the log loss (clipped "
        "at 1e-15) are given too."
    )
    if study.reference:
        knows = (
            "the test rows' true distribution"
            if study.reference == "bayes"
            else "the training rows' true distribution, but not the deflection"
        )
        text += (
            f" rCR, rAc and rAS divide by the value of the Bayes rule, which knows {knows}. "
            "It does not maximise Ac or AS, so rAc and rAS can exceed 1."
        )
    yield Paragraph(text, "Measures.")

    text = "A factor's effect is the fitted change from its low level to its high, "
    curved = any(map(is_square, study.terms))
    text += (
        "with the others at their centre." if curved else "averaged over the levels of the others."
    )
    if any(len(set(term)) == 2 for term in study.terms):
        text += " That of A:B is half the change in A's effect as B goes from low to high."
    if curved:
        text += " That of A^2 is the response at A low plus at A high, less twice at its centre."
    text += (
        " Effects hold for the levels studied: wider levels would give larger ones. Interactions "
        "of "
        "three or more factors are taken to be nil."
    )
    yield Paragraph(text, "Effects.")

    methods = dict.fromkeys(model.method for model in result.leading().values())
    if methods:
        text = " ".join(_ERRORS[method] for method in methods)
        if "pooled" in methods:
            text += " An effect is significant if its unadjusted p value is below 0.05."
        else:
            text += (
                " An effect is significant if its p value is below 0.05 after Holm's adjustment "
                "for "
                f"the {count(len(study.terms), 'term')} of one classifier and response. Each "
                "interval "
                "is for one effect alone, so it can exclude 0 without the effect being significant."
            )
        text += " The largest of several similar effects tends to be overstated."
        yield Paragraph(text, "How sure.")


def _runs(plan: Plan, first: int, caption: str) -> Iterator[Table]:
    runs = plan.runs[: tables.MOST_RUNS]
    caption += f" These are the first {len(runs)}; plan.csv has all." * (len(runs) < len(plan.runs))

    def cell(value: object, i: int) -> Cell:
        return Cell(level(value), style="strong" * (value == plan.factors[i].levels[-1]))

    for part in tables.batches(
        range(len(plan.factors)), 9 if max(map(len, plan.names)) < 12 else 5
    ):
        rows = [
            [Cell(str(first + n)), *(cell(run[i], i) for i in part)] for n, run in enumerate(runs)
        ]
        yield Table(["Run", *(plan.names[i] for i in part)], rows, caption, style="dense")


def _plan(summary: Summary) -> Iterator[Block]:
    study = summary.result.study
    size = len(study.plan.runs)
    yield from _runs(
        study.plan, 1, f"The {size} runs of the {study.plan.description}. High levels are bold."
    )

    yield Heading("Aliases")
    mixed = {
        term: others for term, others in aliases(study.plan.coded(), study.terms).items() if others
    }
    if not mixed:
        yield Paragraph(
            "No term of the model is confounded with a two-factor interaction left out of it."
        )
    rows = []
    for term, others in list(mixed.items())[: tables.MOST_TERMS]:
        parts = [
            f"{'+' if weight > 0 else '−'}\u00a0"
            + f"{number(abs(weight), 2)}\u00a0" * (abs(weight) != 1)
            + study.spell(other)
            for other, weight in sorted(others.items(), key=lambda pair: -abs(pair[1]))
        ]
        rows.append(
            [
                study.spell(term),
                " ".join(parts[:15]) + f" and {len(parts) - 15} more" * (len(parts) > 15),
            ]
        )
    if rows:
        yield Table(["The estimate of", "also includes"], rows, "effects.csv lists every alias.", 2)
    for warning in summary.warnings[:8]:
        yield Paragraph(warning.text, warning.lead, "limit")
    if summary.warnings:
        cure = remedy(summary.result, summary.warnings)
        yield Heading("What would settle it")
        yield Paragraph(
            cure.text + " Run into the same output folder, it reuses the fits that it can."
        )
        if cure.runs:
            yield from _runs(cure.runs, size + 1, "The runs to add.")


def _provenance(summary: Summary) -> Iterator[Block]:
    study = summary.result.study
    yield Paragraph(
        f"The seed is {study.seed}. With the same versions on the same kind of machine, this "
        "command "
        "gives the same numbers on any number of cores:"
    )
    yield Code(summary.command)
    yield Paragraph(
        "The study, as it was run:" if study.path else "The study, to be saved as study.yaml:"
    )
    yield Code(study.text)
    made = dict.fromkeys(
        f"{environment.day} with "
        f"{listed((f'{k} {v}' for k, v in environment.versions.items()), 20)}"
        for environment in summary.result.environments
    )
    yield Paragraph(
        f"The fits were made on {'; and on '.join(made)}. "
        * bool(made)
        + f"The analysis is by spdoe {__version__}. The measures, the scaling and the simulated "
        "population follow U. M. Garczarek, Classification Rules in Standardized Partition Spaces, "
        "thesis, Dortmund 2002. “The response functions” has the form of its Table 6.3."
    )
