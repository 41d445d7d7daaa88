"""A tuning study, described for the methods section of a paper."""

from spdoe.commands.tune.report.findings import searched, stages_sentence, starting_plan
from spdoe.commands.tune.report.summary import Summary
from spdoe.report.measures import decision_rule, with_code
from spdoe.report.sections import software
from spdoe.report.words import count, listed


def methods(summary: Summary) -> str:
    result, study = summary.result, summary.result.study
    ranges = listed((f"{p.name} ({searched(p)})" for p in study.parameters), 30)
    search = f"The search began with {starting_plan(result)}."
    if len(result.losses) + study.early > study.planned:
        search += (
            " It then ran the optimum of a quadratic fitted to them."
            if study.strategy == "one-shot"
            else " New points were chosen by expected improvement on a kriging surface."
        )
    if study.heats:
        search += " Each later stage began with the most promising points of the stage before it."
    sentences = [
        f"We tuned the classifier “{study.classifier}” on {study.data}, searching {ranges}.",
        search,
        stages_sentence(study)
        or f"Each of {count(len(result.losses), 'point')} was evaluated in the same {study.folds} "
        f"folds of {study.search_rows:,} rows.",
        study.splitting,
        f"We chose the point with the best mean {with_code(study.lead)}.",
        decision_rule(study.judging, list(study.shares)),
        f"That point and the untuned classifier ({study.default}) were each fitted to all "
        f"{study.search_rows:,} rows, and tested once on {count(study.test_rows, 'further row')} "
        "that the search had not seen. The 95% intervals hold for these two fits.",
        software(study.seed, result.environments),
    ]
    return " ".join(filter(None, sentences))
