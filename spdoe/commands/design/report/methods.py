"""A plan, described for the methods section of a paper."""

from spdoe.commands.design.report.summary import Summary
from spdoe.experiments.words import factors_sentence
from spdoe.report.sections import software
from spdoe.report.words import listed


def methods(summary: Summary) -> str:
    sheet = summary.sheet
    constraints = dict.fromkeys(c.text for c in sheet.space.constraints) if sheet.space else ()
    sentences = [
        factors_sentence(sheet.plan.factors, sheet.plan.runs),
        f"Every run met {listed(constraints, 20)}." if constraints else "",
        summary.plan_sentence(),
        summary.model_sentence(),
        summary.power_sentence(),
        software(sheet.seed, []),
    ]
    return " ".join(filter(None, sentences))
