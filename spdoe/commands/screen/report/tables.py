"""The tables on the later pages of a screening report."""

from collections.abc import Iterator
from itertools import product
from types import SimpleNamespace

from spdoe.analysis.doubts import confusions
from spdoe.analysis.effects import (
    HELPS,
    HELPS_SIZE_UNCERTAIN,
    HURTS,
    HURTS_SIZE_UNCERTAIN,
    MOST_REPLICATES,
    Alone,
    Effect,
    ResponseModel,
    needs_replicates,
    replicates_to_settle,
)
from spdoe.analysis.rates import Bounded
from spdoe.commands.screen.analysis import (
    Contest,
    Screening,
    alone,
    failing_factors,
    judged_in_detail,
)
from spdoe.commands.screen.report.caveats import failed_under
from spdoe.commands.screen.report.findings import condition
from spdoe.commands.screen.report.summary import Summary, clean_condition
from spdoe.commands.screen.study import Study
from spdoe.design.terms import Term
from spdoe.report.blocks import Block, Cell, Heading, Table, batches
from spdoe.report.prose import prose
from spdoe.report.tables import Column, heat, table
from spdoe.report.words import BLANK, alias_chain, bounds, change, interval, level, listed, number

#: Longer tables of terms are cut here.
_MOST_TERMS = 36
#: The heat map shows every measure if classifiers times measures is at most this.
_MOST_ROWS = 12
#: The sign of an interaction or square is no gain or loss: two harms may merely overlap.
_UNSIGNED = {HURTS: "matters", HELPS: "matters"}
_UNSIGNED |= {HURTS_SIZE_UNCERTAIN: "may matter"}
_UNSIGNED |= {HELPS_SIZE_UNCERTAIN: "may matter"}


def largest_terms(result: Screening, most: int) -> list[Term]:
    """Return at most ``most`` terms in the model's order, preferring large significant effects."""
    models = result.leading().values()

    def weight(term: Term) -> tuple[bool, float]:
        effects = [model.effects[term] for model in models if term in model.effects]
        size = max((abs(e.value) * (1 if e.significant else 0.01) for e in effects), default=0)
        return len(term) == 1 and len(result.study.plan.factors) < most, size

    kept = sorted(result.study.terms, key=weight, reverse=True)[:most]
    return [term for term in result.study.terms if term in kept]


def verdict(study: Study, label: str, response: str, effect: Effect) -> str:
    word = judged_in_detail(study, label, effect, response)
    return _UNSIGNED.get(word, word) if len(effect.term) > 1 else word


def bold_if_clear(effect: Effect | Alone) -> Cell:
    return Cell(change(effect), style="strong" if effect.significant else "")


def heat_map(summary: Summary) -> list[Table]:
    """Return every effect on every classifier, in one shaded table."""
    result, study = summary.result, summary.result.study
    few = len(study.classifiers) * len(study.responses) <= _MOST_ROWS
    responses = study.judged if few else study.responses[:1]
    models = {key: model for key, model in result.models.items() if model and key[1] in responses}
    # Long names need wider columns.
    longest = max(len(part) for name in study.named.names for part in name.split("_"))
    most = 10 if longest < 8 and max(map(len, [*study.classifiers, *responses])) < 10 else 8
    active = {effect.term for model in models.values() for effect in model.significant}
    terms = [term for term in largest_terms(result, most) if len(term) == 1 or term in active]
    doubts = {(key, c.term) for key, model in models.items() for c in confusions(model)}
    failing = {(c, (i,)) for c in study.classifiers for i in failing_factors(result, c)}

    def cell(key: tuple[str, str], term: Term) -> Cell:
        label, response = key
        if (label, term) in failing:
            return Cell("fails", style="strong", background=heat(-1))
        if key not in models or (effect := models[key].effects.get(term)) is None:
            return Cell(BLANK if study.applies(term, label) else "")
        word = verdict(study, label, response, effect)
        if not effect.significant:
            return Cell(f"({number(round(effect.value, 3), signed=True)})", word, "faint")
        alike = (m.effects.values() for (_, name), m in models.items() if name == response)
        strongest = max(abs(each.value) for effects in alike for each in effects)
        text = change(effect, 3 + (abs(effect.value) < 0.0005)) + "†" * ((key, term) in doubts)
        shade = heat(study.measure(response).sign * effect.value / strongest)
        return Cell(text, word, "strong", shade)

    def column(term: Term) -> Column:
        levels = study.plan.factors[term[0]].levels
        span = f"{level(levels[0])} → {level(levels[-1])}" if len(term) == 1 else ""
        return Column(Cell(study.say(term), span), lambda key: cell(key, term))

    def baseline(key: tuple[str, str]) -> float | None:
        fitted = models[key].baseline if key in models else None
        start = summary.clean.get(key[0], {}).get(key[1], fitted)
        return start.value if start else None

    names = Column.name(study.lead.spoken if len(responses) == 1 else "", lambda key: key[0])
    caption = prose(
        "screen.heat_map",
        study=study,
        observed=bool(summary.clean),
        doubtful=any(term in terms for _, term in doubts),
        left_out=len(study.terms) - len(terms),
    )
    return table(
        product(study.classifiers, responses) if result.leading() else (),
        names.noted(lambda key: study.measure(key[1]).spoken if len(responses) > 1 else ""),
        Column.number("Baseline", baseline),
        *map(column, terms),
        caption=caption,
        style="heat",
    )


def best(study: Study, contests: list[Contest]) -> list[Table]:
    def leader(contest: Contest) -> Cell:
        failed = f"no result for {listed(contest.failed, 3)}" if contest.failed else ""
        if contest.tied:
            return Cell(f"Unclear: {listed([contest.leader, *contest.tied], 5)}", failed, "faint")
        return Cell(contest.leader, failed, "strong" if contest.winner else "faint")

    return table(
        contests,
        Column.text("Condition", lambda contest: condition(study, contest)),
        Column("Best", leader, is_text=True),
        Column.number(study.lead.spoken, "value"),
        Column.of("Lead over the second", "lead", change),
        Column.of("95% interval", "lead", interval),
        caption="A classifier is in bold if it beats every other significantly, on the same rows.",
    )


def effects(result: Screening) -> Iterator[Table]:
    """Yield the main effects on the leading measure, and the significant ones that are judged."""
    study, several = result.study, len(result.study.classifiers) > 1
    responses = [m for m in study.judged if m == study.lead.name or study.size_that_matters(m)]
    rows = [row for key in product(study.classifiers, responses) for row in _effects(result, *key)]
    clear = [row for row in rows if any(e and e.significant for e in (row.effect, row.alone))]
    # The shaded table has the other effects, but not the replicates that they need.
    if cut := len(rows) > _MOST_TERMS and not any(row.needed for row in rows):
        rows = clear
    singles, judged = any(row.alone for row in rows), any(map(study.size_that_matters, responses))
    head = f"Effect on {study.lead.spoken}" if len(responses) == 1 else "Effect"
    yield from table(
        rows,
        Column.text("Classifier", "label") if several else None,
        Column.text("Measure", "response") if len(responses) > 1 else None,
        Column.text("Term", lambda row: study.say(row.term)),
        Column.of(head, "effect", bold_if_clear),
        Column.of("95% interval", "effect", interval),
        Column.p(lambda row: row.effect and row.effect.p_adjusted),
        Column.of("Alone", "alone", bold_if_clear) if singles else None,
        Column.of("95% interval", "alone", interval) if singles else None,
        Column.of("Verdict", "verdict") if judged else None,
        Column.of("Replicates needed", "needed") if judged else None,
        caption=prose("screen.effects_table", singles=singles, judged=judged, cut=cut),
        grouped=several,
    )


def _effects(result: Screening, label: str, response: str) -> Iterator[SimpleNamespace]:
    study, model = result.study, result.models[label, response]
    singles = alone(result, label, response) if len(study.plan.factors) > 1 else {}
    joint = [effect.term for effect in (model.significant if model else ()) if len(effect.term) > 1]
    for term in (*((i,) for i in range(len(study.plan.factors))), *joint[:3]):
        row = SimpleNamespace(label=label, response=response, term=term)
        row.effect = effect = model.effects.get(term) if model else None
        row.alone = singles.get(term[0]) if len(term) == 1 else None
        if any(e.significant or response == study.lead.name for e in (effect, row.alone) if e):
            row.verdict = effect and verdict(study, label, response, effect)
            row.needed = model and effect and _replicates_needed(study, response, model, effect)
            yield row


def _replicates_needed(study: Study, response: str, model: ResponseModel, effect: Effect) -> str:
    size = study.size_that_matters(response)
    if not (size and needs_replicates(effect, size) and model.method == "replicates"):
        return ""
    if needed := replicates_to_settle(model, effect, size):
        return f"{needed:,}"
    return "more rows" if study.shares_rows else f"over {MOST_REPLICATES:,}"


def response_functions(result: Screening) -> Iterator[Table]:
    """Yield tables like Garczarek's Table 6.3, with significant effects only and two R² values."""
    study, models = result.study, {key: model for key, model in result.models.items() if model}
    active = {effect.term for model in models.values() for effect in model.significant}
    shown = [term for term in largest_terms(result, _MOST_TERMS) if term in active]

    def column(term: Term) -> Column:
        return Column.of(study.say(term), lambda key: models[key].effects.get(term), spell)

    def spell(effect: Effect) -> str:
        return change(effect, 4) if effect.significant else ""

    width = 8 if max(len(word) for name in study.named.names for word in name.split()) < 16 else 5
    for part, terms in enumerate(batches(shown, width) if shown else [[]]):
        yield from table(
            models,
            Column.text("Classifier", lambda key: key[0]),
            Column.text("Response", lambda key: key[1]),
            Column.of("Baseline", lambda key: models[key].baseline, lambda b: number(b.value, 4)),
            *map(column, terms),
            Column.number("R²", lambda key: models[key].r2, 2),
            Column.number("R² (5%)", lambda key: models[key].r2_significant, 2),
            caption="Further terms." if part else prose("screen.response_functions"),
            grouped=True,
        )


def clean(summary: Summary) -> Iterator[Table]:
    study, values = summary.result.study, {c: each for c, each in summary.clean.items() if each}

    def column(name: str) -> Column:
        return Column.of(
            study.measure(name).spoken, lambda label: values[label].get(name), with_ends
        )

    def with_ends(value: Bounded) -> Cell:
        return Cell(number(value.value), bounds(value, digits=3))

    caption = f"The measures {clean_condition(study)}, with their 95% intervals."
    for names in batches([r for r in study.responses if not study.measure(r).distance_of], 6):
        columns = map(column, names)
        yield from table(values, Column.name("Classifier", str), *columns, caption=caption)


def aliases(study: Study) -> Iterator[Block]:
    chains = {t: alias_chain(others, study.say) for t, others in study.aliases.items() if others}
    columns = Column.text("Term", study.say), Column.text("It also includes", chains.get)
    if chains:
        yield Heading("Aliases")
    yield from table(chains, *columns, most=_MOST_TERMS, rest_in="effects.csv")


def messages(result: Screening) -> list[Table]:
    noted = result.results[result.results["message"] != ""]
    groups = (fits for _, fits in noted.groupby(["classifier", "status", "message"], sort=False))
    return table(
        sorted(groups, key=len, reverse=True),
        Column.text("Classifier", lambda fits: fits.classifier.iloc[0]),
        Column.text("Outcome", lambda fits: "warned" if fits.status.iloc[0] == "ok" else "failed"),
        Column.text("Reason", lambda fits: fits.message.iloc[0]),
        Column.text("Where", lambda fits: failed_under(result, fits)),
        Column.count("Fits", len),
        most=40,
        rest_in="results.csv",
    )
