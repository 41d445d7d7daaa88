"""Each factor's effect alone and averaged over the others, judged against the size that matters."""

from collections import Counter
from collections.abc import Iterator
from itertools import product

from spdoe.analysis.effects import (
    HELPS,
    HELPS_SIZE_UNCERTAIN,
    HURTS,
    HURTS_SIZE_UNCERTAIN,
    MOST_REPLICATES,
    Effect,
    ResponseModel,
    needs_replicates,
    replicates_to_settle,
)
from spdoe.analysis.inference import Estimate
from spdoe.commands.screen.analysis import Screening
from spdoe.commands.screen.contrasts import alone, single_runs
from spdoe.commands.screen.output import judged_in_detail
from spdoe.commands.screen.study import Study
from spdoe.design.terms import Term
from spdoe.report.blocks import Block, Cell, Paragraph, Table
from spdoe.report.words import BLANK, change, count, interval, listed

_MOST_INTERACTIONS = 5


def has_singles(study: Study) -> bool:
    return len(study.plan.factors) > 1 and bool(single_runs(study))


def title(study: Study) -> str:
    return (
        "Each factor alone, and averaged over the others"
        if has_singles(study)
        else "Which effects matter"
    )


def in_words(verdict: str, term: Term) -> str:
    """Word a verdict. An interaction or square "matters" and does not hurt or help.

    Its sign is no gain or loss: for example, two harms may merely overlap.
    """
    of_several = {HURTS: "matters", HELPS: "matters"}
    of_several |= dict.fromkeys((HURTS_SIZE_UNCERTAIN, HELPS_SIZE_UNCERTAIN), "may matter")
    return of_several.get(verdict, verdict) if len(term) > 1 else verdict


def sizes_that_matter(study: Study) -> str:
    if study.sizes:
        return listed(f"{size:g} in {name}" for name, size in study.sizes.items())
    return f"{study.matters_if:g}" if study.matters_if else ""


def verdict_lines(result: Screening) -> Iterator[str]:
    """Name, for each classifier and measure, the factors that clearly hurt."""
    study = result.study
    for label, response in product(study.classifiers, study.judged):
        model, parts = result.models[label, response], []
        for verdict, how in (
            (HURTS, "by more than"),
            (HURTS_SIZE_UNCERTAIN, "perhaps by less than"),
            (f"{HURTS} alone", "with no other fault, by more than"),
        ):
            each = [
                f"{study.spell(effect.term)} ({change(_judged(effect, verdict))})"
                for effect in (model.mains if model else ())
                if judged_in_detail(study, label, effect, response) == verdict
            ]
            size = f"the {study.size_that_matters(response):g} that matters" if each else ""
            parts += [f"{listed(each, 6)}, {how} {size}"] if each else []
        # For the leading measure of a study of one factor, the finding has said this already.
        if parts and (len(study.plan.factors) > 1 or response != study.lead.name):
            name = study.measure(response).spoken
            yield f"The {name} of {label} is hurt by {'; and by '.join(parts)}."


def _judged(effect: Effect, verdict: str) -> Estimate:
    return effect.alone if effect.alone and verdict.endswith("alone") else effect


def verdicts(result: Screening) -> Iterator[Block]:
    study = result.study
    if has_singles(study) or sizes_that_matter(study):
        tables = [table for response in study.judged for table in _table(result, response)]
        if tables:
            yield Paragraph(_explanation(study))
            yield from tables


def _table(result: Screening, response: str) -> Iterator[Table]:
    study, singles = result.study, has_singles(result.study)
    size = study.size_that_matters(response)
    rows: list[list[str | Cell]] = []
    left_out: Counter[str] = Counter()
    for label in study.classifiers:
        model, effects_alone = result.models[label, response], alone(result, label, response)
        effects = model.effects if model else {}
        interactions = [e.term for e in (model.significant if model else []) if len(e.term) > 1]
        terms = [
            (i,) for i in range(len(study.plan.factors)) if (i,) in effects or i in effects_alone
        ]
        shown = [*terms, *interactions[:_MOST_INTERACTIONS]]
        left_out.update(
            in_words(judged_in_detail(study, label, e, response), t)
            for t, e in effects.items()
            if t not in shown
        )
        rows += [[f"{label} ({study.classifiers[label]})"]] if shown else []
        for term in shown:
            effect_alone, effect = (
                effects_alone.get(term[0]) if len(term) == 1 else None,
                effects.get(term),
            )
            row: list[str | Cell] = [study.spell(term)]
            if singles:
                row += _estimate(effect_alone, bool(effect_alone and effect_alone.significant))
            row += _estimate(effect, bool(effect and effect.significant))
            if size:
                row += (
                    _verdict(study, label, response, model, effect)
                    if model and effect
                    else [BLANK, ""]
                )
            rows.append(row)
    if not rows:
        return
    head = [
        f"Effect on {response}" if study.has_own_measures else "Term",
        *(["Alone", "95% interval"] if singles else []),
        "Averaged" if singles else "Effect",
    ]
    head += ["95% interval", *(["Verdict", "Replicates needed"] if size else [])]
    caption = f"Changes in {response}; bold ones are significant."
    if left_out:
        kinds = listed(f"{n} {kind}" for kind, n in left_out.most_common() if kind)
        caption += f" effects.csv has the {count(left_out.total(), 'further term')}"
        caption += f": {kinds}." if kinds else "."
    yield Table(head, rows, caption, style="dense")


def _estimate(estimate: Estimate | None, significant: bool) -> list[str | Cell]:
    if estimate is None:
        return [BLANK, BLANK]
    return [Cell(change(estimate), style="strong" if significant else ""), interval(estimate)]


def _verdict(
    study: Study, label: str, response: str, model: ResponseModel, effect: Effect
) -> list[str | Cell]:
    verdict, needed = judged_in_detail(study, label, effect, response), ""
    size = study.size_that_matters(response) or 0
    if needs_replicates(effect, size) and model.method == "replicates":
        replicates = replicates_to_settle(model, effect, size)
        needed = (
            f"{replicates:,}"
            if replicates
            else "needs more rows"
            if study.shares_rows
            else f"over {MOST_REPLICATES:,}"
        )
    return [
        Cell(in_words(verdict, effect.term), style="strong" if verdict in (HURTS, HELPS) else ""),
        needed,
    ]


def _explanation(study: Study) -> str:
    text = (
        (
            "“Alone” is the change from the run with every factor low when just this one goes "
            "high. “Averaged” is its main effect, averaged over the levels of the others. The "
            "two differ where factors interact. "
        )
        if has_singles(study)
        else ""
    )
    if size := sizes_that_matter(study):
        text += (
            f"An effect hurts or helps if it is significant and its whole interval lies beyond "
            f"{size}; an interaction or square then “matters”. It is negligible if the interval "
            "lies within that size of 0. If it is significant but may be smaller than that size, "
            "its size is uncertain; otherwise it is inconclusive. A factor “hurts alone” if it "
            "hurts by itself, although its averaged effect is negligible or helps. "
            "The last column gives the total number of replicates that has an 80% chance of "
            "giving a verdict, if the effect and its spread are as estimated."
        )
        text += (
            " Replicates of one table share its rows, so more of them help only up to a point."
            if study.shares_rows
            else ""
        )
    return text.strip()
