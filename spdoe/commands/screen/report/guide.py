"""How to read a screening report: its factors, measures, effects and intervals."""

from collections.abc import Iterator

from spdoe.commands.screen.analysis import Screening
from spdoe.design.terms import is_square
from spdoe.report.blocks import Block, Cell, Paragraph, Table
from spdoe.report.measures import decision_rule, definitions
from spdoe.report.words import count, level, listed

_ERRORS = {
    "replicates": "The effects are estimated within each replicate, and their mean, standard error "
    "and t interval are taken across replicates. That allows for runs that differ in spread and "
    "share their random draws.",
    "pooled": "The intervals are those of plain least squares on all fits together.",
    "lenth": "With one complete replicate, the standard error is Lenth's: it comes from the "
    "smaller of the plan's contrasts.",
}


def guide(result: Screening) -> Iterator[Block]:
    study = result.study
    rows: list[list[str | Cell]] = [
        [
            Cell(factor.name, style="name"),
            Cell(setting, meaning),
            level(factor.levels[0]),
            level(factor.levels[-1]) + (" (log scale)" if factor.log else ""),
        ]
        for factor, setting, meaning in zip(
            study.plan.factors, study.settings, study.meanings, strict=True
        )
    ]
    fixed = listed((f"{name} {level(value)}" for name, value in study.fixed.items()), 20)
    caption, sizes = (
        f"Held fixed: {fixed}." if fixed else "",
        result.results["train_rows"].dropna(),
    )
    if len(sizes) and (study.table or "imbalance" in (*study.settings, *study.fixed)):
        ends = " to ".join(dict.fromkeys(f"{size:,}" for size in (sizes.min(), sizes.max())))
        caption += f" The fits had {ends} training rows."
    if study.splits and study.splits.kind == "all rows":
        caption += " No model is trained here, so the faults change only the test rows."
    if "imbalance" in study.settings:
        caption += " An imbalance is reached by dropping rows, and its effect includes their loss."
    yield Table(["Factor", "Setting", "Low", "High"], rows, caption.strip(), 4)

    if study.has_own_measures:
        measures = [study.measure(name) for name in study.responses]
        unscaled = listed(m.name for m in measures if m.reads != "scaled" and not m.ratio_of)
        text = f"{definitions(measures)} {decision_rule(study.judging, study.classes)}".strip()
        text += f" The classifier's own output, without any scaling, gives {unscaled}."
        yield Paragraph(text, "This study's measures.")
    text = (
        "CR is the share of test rows classified correctly, which is commonly called accuracy. A "
        "classifier's memberships are its probabilities of the classes. Ac is how close the scaled "
        "memberships come to the true class, and AS (ability to separate) "
        "how close they come to the assigned class: 1 at best, 0 for equal memberships in all "
        "classes. Beta scaling first moves each classifier's memberships to its observed rate of "
        "correctness. It is fitted on the test rows that it then scores, which makes the scaled "
        "measures a little optimistic. "
        "Neither Ac nor AS is a proper scoring rule, so the Brier score and the log loss (clipped "
        "at 1e-15) of the unscaled probabilities are given too."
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
    yield Paragraph(text, "The thesis's measures." if study.has_own_measures else "Measures.")

    text = "A factor's effect is the fitted change from its low level to its high, "
    curved = any(map(is_square, study.terms))
    text += (
        "with the others at their centre." if curved else "averaged over the levels of the others."
    )
    if any(len(set(term)) == 2 for term in study.terms):
        text += " The interaction A:B is half the change in A's effect as B goes from low to high."
    if any(factor.parent for factor in study.plan.factors):
        text += " The effect A[b] is the change from A's first category to the category b."
    if curved:
        text += (
            " The curvature A^2 is the sum of the responses at A's low and high levels, minus "
            "twice the response at its centre."
        )
    text += " Effects hold for the levels studied, and say nothing of others."
    if study.extra_runs:
        text += " They are checked against the runs of single factors."
    elif "full factorial" not in study.plan.description:
        text += " Interactions of three or more factors are assumed to be zero."
    yield Paragraph(text, "Effects.")

    if text := errors_in_words(result):
        text += (
            " Each interval is for one effect alone, so it can exclude 0 without the effect being "
            "significant. The largest of several similar effects tends to be overstated."
        )
        yield Paragraph(text, "How sure the effects are.")


def errors_in_words(result: Screening) -> str:
    """Say where the intervals come from, and what counts as significant."""
    if not (methods := dict.fromkeys(model.method for model in result.leading().values())):
        return ""
    text = " ".join(_ERRORS[method] for method in methods)
    text += f" {_shared_rows(result)}".rstrip() if "replicates" in methods else ""
    if "pooled" in methods:
        return f"{text} An effect is significant if its unadjusted p value is below 0.05."
    return (
        f"{text} An effect is significant if its p value is below 0.05 after Holm's adjustment for "
        f"the {count(len(result.study.terms), 'term')} of one classifier and response."
    )


def _shared_rows(result: Screening) -> str:
    """Say how the intervals allow for rows that replicates share, and what they generalise to."""
    study, splits = result.study, result.study.splits
    if splits and splits.kind == "leave out":
        return (
            f"Each value of {splits.column} is one split, and counts once however often it is "
            f"repeated. The intervals are for the mean over values like these {splits.count}, and "
            "not for any one of them."
        )
    if study.overlap and study.parts and not result.without_influence:
        return (
            "The replicates are splits of one table and share its rows, so the variance that the "
            "rows themselves cause is added. It is estimated from how alike the same rows behave "
            "in different splits. The intervals are then for data like this table, and not only "
            "for this table."
        )
    if study.overlap:
        return (
            "The replicates are splits of one table and share its rows, so the variance of their "
            f"mean is raised by {study.overlap:.2f} times theirs, which is test rows over training "
            "rows (Nadeau and Bengio 2003). The intervals are then for data like this table, and "
            "not only for this table. They tend to be wider than they need be."
        )
    if not study.parts:
        return ""
    parts, rows = f"{study.parts} parts of them", "new rows like these"
    if splits and splits.periods:
        parts, rows = (
            f"{study.parts} consecutive periods",
            "periods like these, not for later drift",
        )
    trained = (
        "the models as they are"
        if splits and splits.kind == "all rows"
        else "classifiers trained on these very training rows"
    )
    return (
        "Every replicate tests the same rows and only draws new faults, so the spread "
        f"between {parts} is added. The intervals are for {rows}, and for {trained}."
    )
