"""Every effect on every classifier, in one shaded table."""

from itertools import product

from spdoe.analysis.doubts import confusions
from spdoe.commands.screen.analysis import Screening, failing_factors, judged_in_detail, single_runs
from spdoe.commands.screen.report.best import best_cell, by_factor, scope
from spdoe.commands.screen.report.summary import Summary
from spdoe.commands.screen.report.verdicts import in_words, sizes_that_matter
from spdoe.commands.screen.study import Study
from spdoe.design.terms import Term
from spdoe.report.blocks import Cell, Table
from spdoe.report.words import BLANK, bounds, change, level, listed, number
from spdoe.robustness.report.shading import heat

#: The heat map shows every measure if classifiers times measures is at most this.
_MOST_ROWS = 12


def measures_shown(study: Study) -> list[str]:
    few = len(study.classifiers) * len(study.responses) <= _MOST_ROWS
    return list(study.judged if few else study.responses[:1])


def largest_terms(result: Screening, most: int) -> list[Term]:
    """Return at most ``most`` terms in the model's order, preferring large significant effects."""
    models = result.leading().values()

    def weight(term: Term) -> tuple[bool, float]:
        effects = [model.effects[term] for model in models if term in model.effects]
        size = max((abs(e.value) * (1 if e.significant else 0.01) for e in effects), default=0)
        return len(term) == 1 and len(result.study.plan.factors) < most, size

    kept = sorted(result.study.terms, key=weight, reverse=True)[:most]
    return [term for term in result.study.terms if term in kept]


def heat_map(summary: Summary) -> Table:
    result, study = summary.result, summary.result.study
    responses = measures_shown(study)
    fitted = {key: model for key, model in result.models.items() if model and key[1] in responses}
    active = {effect.term for model in fitted.values() for effect in model.significant}
    # Long names need wider columns.
    longest = max(len(part) for name in study.plan.names for part in name.split("_"))
    most_terms = 10 if longest < 8 and max(map(len, [*study.classifiers, *responses])) < 10 else 8
    terms = largest_terms(result, most_terms)
    if len(study.terms) > most_terms - 2:
        terms = [term for term in terms if len(term) == 1 or term in active]
    strongest = {
        response: max(
            (
                abs(e.value)
                for key, m in fitted.items()
                if key[1] == response
                for e in m.effects.values()
            ),
            default=0,
        )
        for response in responses
    }

    def head(term: Term) -> Cell:
        if len(term) > 1:
            return Cell(study.spell(term))
        factor, setting = study.plan.factors[term[0]], study.settings[term[0]]
        what = f"{setting.replace('_', ' ')}\n" if setting != (factor.parent or factor.name) else ""
        return Cell(
            factor.name,
            f"{what}{level(factor.levels[0])} → {level(factor.levels[-1])}",
        )

    rows, marked, singles = [], False, single_runs(study)
    failing = {label: failing_factors(result, label) for label in study.classifiers}
    for label, response in product(study.classifiers, responses):
        model, sign = result.models[label, response], study.measure(response).sign
        doubtful = {confusion.term for confusion in confusions(model)} if model else set()
        marked |= bool(doubtful & set(terms))
        start = model and model.baseline
        if singles:
            start = result.contrast(response, {label: singles[0]})
        name = Cell(label, response if len(responses) > 1 else "", "name")
        clean = (
            summary.clean.get(label, {}).get(response) if singles and len(responses) > 1 else None
        )
        ends = bounds(clean, digits=2) if clean else ""
        row: list[str | Cell] = [name, Cell(number(start.value), ends) if start else BLANK]
        for term in terms:
            effect = model.effects.get(term) if model else None
            verdict = judged_in_detail(study, label, effect, response) if effect else ""
            if len(term) == 1 and term[0] in failing[label]:
                row.append(Cell("fails", style="strong", background=heat(-1)))
            elif effect is None:
                row.append(BLANK if study.applies(term, label) else "")
            elif effect.significant:
                shade = heat(sign * effect.value / strongest[response])
                text = change(effect, 3 + (abs(effect.value) < 0.0005)) + (
                    "†" if term in doubtful else ""
                )
                row.append(Cell(text, in_words(verdict, term), "strong", shade))
            else:
                text = f"({number(round(effect.value, 3), signed=True)})"
                row.append(Cell(text, verdict, "faint"))
        rows.append(row)
    best = by_factor(summary.contests)
    if best:
        at_start = next((best_cell(c) for c in summary.contests if c.factor is None), "")
        winners = [best_cell(best.get(term[0])) if len(term) == 1 else "" for term in terms]
        rows.append(
            [
                Cell("Best classifier", responses[0] if len(responses) > 1 else "", "faint"),
                at_start,
                *winners,
            ]
        )
    what = "the mean of the run" if singles else "the model's value, not an observed one,"
    first = "Baseline" if not singles else "Clean" if study.low_is_clean else "All low"
    caption = (
        f"Each effect is the change in {listed(responses)} as a factor goes from its low level to "
        "its high. "
        f"“{first}” is {what} with every factor low. Bold effects are "
        "significant, shaded by size, orange for worse and blue for better; those in brackets are "
        "not."
        + (" A:B is the interaction of A and B." if any(len(set(t)) > 1 for t in terms) else "")
        + (
            " The last row names the best classifier with that factor high"
            f"{scope(study, summary.contests)}."
            if best
            else ""
        )
        + (
            f" The verdicts are against a change of {sizes}."
            if (sizes := sizes_that_matter(study))
            else ""
        )
        + (
            " ‡ Best among those that could be fitted."
            if any(c.failed and c.winner for c in summary.contests)
            else ""
        )
        + (
            " † This effect may be, or include, an interaction of two other factors."
            if marked
            else ""
        )
        + (
            f" {len(study.terms) - len(terms)} smaller or insignificant terms are left out."
            if len(terms) < len(study.terms)
            else ""
        )
    )
    return Table(["", first, *map(head, terms)], rows, caption, style="heat")
