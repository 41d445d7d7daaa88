"""Each factor's effect alone and in company, judged against the size that matters."""

from collections import Counter
from collections.abc import Iterator

from spdoe.analysis.effects import Effect, ResponseModel
from spdoe.analysis.inference import Estimate
from spdoe.analysis.verdicts import (
    HELPS,
    HURTS,
    INCONCLUSIVE,
    MOST_REPLICATES,
    replicates_to_settle,
)
from spdoe.design.terms import Term
from spdoe.report.blocks import Block, Cell, Paragraph, Table
from spdoe.report.words import BLANK, change, count, interval, listed
from spdoe.studies.screen.contrasts import alone, single_runs
from spdoe.studies.screen.output import judged
from spdoe.studies.screen.result import Screening
from spdoe.studies.screen.study import Study

_MOST_INTERACTIONS = 5


def has_singles(study: Study) -> bool:
    return len(study.plan.factors) > 1 and bool(single_runs(study))


def title(study: Study) -> str:
    return "Each factor alone and in company" if has_singles(study) else "Which effects matter"


def in_words(verdict: str, term: Term) -> str:
    """The sign of an interaction or a square is no gain or loss: two harms may merely overlap."""
    return "matters" if len(term) > 1 and verdict in (HURTS, HELPS) else verdict


def verdicts(result: Screening) -> Iterator[Block]:
    study, response, singles = result.study, result.study.responses[0], has_singles(result.study)
    if not (singles or study.matters_if):
        return
    rows: list[list[str | Cell]] = []
    left_out: Counter[str] = Counter()
    for label in study.classifiers:
        model, each = result.models[label, response], alone(result, label, response)
        effects = model.effects if model else {}
        joint = [e.term for e in (model.significant if model else []) if len(e.term) > 1]
        terms = [(i,) for i in range(len(study.plan.factors)) if (i,) in effects or i in each]
        shown = [*terms, *joint[:_MOST_INTERACTIONS]]
        left_out.update(
            in_words(judged(study, e, response), t) for t, e in effects.items() if t not in shown
        )
        rows += [[f"{label} ({study.classifiers[label]})"]] if shown else []
        for term in shown:
            one, effect = each.get(term[0]) if len(term) == 1 else None, effects.get(term)
            row: list[str | Cell] = [study.spell(term)]
            row += _estimate(one, bool(one and one.significant)) * singles
            row += _estimate(effect, bool(effect and effect.significant))
            if study.matters_if:
                row += _verdict(study, model, effect) if model and effect else [BLANK, ""]
            rows.append(row)
    if not rows:
        return
    yield Paragraph(_explanation(study))
    head = ["Term", *["Alone", "95% interval"] * singles, "In company" if singles else "Effect"]
    head += ["95% interval", *["Verdict", "Replicates to settle it"] * bool(study.matters_if)]
    caption = f"Changes in {response}; bold ones are significant."
    if left_out:
        kinds = listed(f"{n} {kind}" for kind, n in left_out.most_common() if kind)
        caption += f" effects.csv has the {count(left_out.total(), 'further term')}"
        caption += f": {kinds}." if kinds else "."
    yield Table(head, rows, caption, style="dense")


def _estimate(found: Estimate | None, significant: bool) -> list[str | Cell]:
    if found is None:
        return [BLANK, BLANK]
    return [Cell(change(found), style="strong" * significant), interval(found)]


def _verdict(study: Study, model: ResponseModel, effect: Effect) -> list[str | Cell]:
    verdict, needed = judged(study, effect, study.responses[0]), ""
    if verdict == INCONCLUSIVE and model.method == "replicates":
        found = replicates_to_settle(model, effect, study.matters_if or 0)
        needed = (
            f"{found:,}"
            if found
            else "needs more rows"
            if study.table
            else f"over {MOST_REPLICATES:,}"
        )
    return [
        Cell(in_words(verdict, effect.term), style="strong" * (verdict in (HURTS, HELPS))),
        needed,
    ]


def _explanation(study: Study) -> str:
    text = (
        "“Alone” is the change from the run with every factor low when just this one goes high. "
        "“In company” is its main effect, averaged over the levels of the others. The two differ "
        "where factors interact. "
    ) * has_singles(study)
    if study.matters_if:
        size = f"{study.matters_if:g}"
        text += (
            f"An effect hurts or helps if it is significant and its whole interval lies beyond "
            f"{size}; an interaction or square then “matters”. It is negligible if the interval "
            f"lies within ±{size}, and otherwise "
            "inconclusive. The last column gives the replicates in all that would bring a verdict "
            "four times in five, were the effect and its spread as estimated."
        )
        text += " Replicates of one table share its rows, so more of them help only a little." * (
            study.table is not None
        )
    return text.strip()
