"""A comparison, described for the methods section of a paper."""

from spdoe.comparison.analysis import Comparison
from spdoe.comparison.report.findings import TEST_NAMES
from spdoe.comparison.report.summary import Summary
from spdoe.report.measures import decision_rule, with_code
from spdoe.report.sections import software
from spdoe.report.words import listed


def methods(summary: Summary) -> str:
    result, study = summary.result, summary.result.study
    entered = (f"{c.label} ({c.description})" for c in study.candidates if not c.reference)
    verb = "judged the predictions of" if study.kind == "score" else "evaluated"
    tests = dict.fromkeys(TEST_NAMES[p.test] for p in result.pairs if p.measure == study.lead.name)
    others = [with_code(study.measure(measure.name)) for measure in study.judging.measures[1:]]
    sentences = [
        f"We {verb} {listed(entered, 20)} on {study.data}.",
        f"The main measure was {with_code(study.lead)}.",
        f"We also measured {listed(others)}." if others else "",
        decision_rule(study.judging, study.candidates[0].classes),
        intervals_in_words(result),
        f"All classifiers were tested on the same rows. Their differences were tested by "
        f"{listed(tests)}, with Holm's adjustment for all pairs."
        if tests
        else "",
        f"{listed(result.failures)} failed on some split and could not be ranked."
        if result.failures
        else "",
        software(study.seed, result.environments),
    ]
    return " ".join(filter(None, sentences))


def intervals_in_words(result: Comparison) -> str:
    study = result.study
    source = (
        "come from the spread over the test rows, and hold for the classifiers as fitted"
        if study.single
        else "come from the spread over the splits, widened for their shared training rows as "
        "Nadeau and Bengio do. Any tuning and preprocessing is repeated within each training set"
    )
    others = units = ""
    if study.added:
        others = (
            f" Those of {listed(measure.name for measure in study.added)} are based on each row's "
            "influence, which for the AUC of one test set is DeLong's method."
        )
    if study.splits and study.splits.periods:
        units = " Consecutive periods count as units, since rows close in time tend to be alike."
    elif study.groups:
        units = " Groups count as units."
    return (
        f"The 95% intervals {source}. That of the accuracy is Wilson's. Those of scaled measures "
        f"include the uncertainty of the scaling.{others}{units}"
    )
