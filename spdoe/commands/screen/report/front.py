"""Page one of a screening: what hurts most, a chart of the effects, and the table behind it."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain

from spdoe.commands.screen.analysis import Screening, alone, failing_factors, judged_in_detail
from spdoe.commands.screen.report.best import best_line
from spdoe.commands.screen.report.clean import clean_condition, is_clean
from spdoe.commands.screen.report.findings import Finding
from spdoe.commands.screen.report.names import factor_name, factor_words, levels_of
from spdoe.commands.screen.report.summary import Summary
from spdoe.commands.screen.study import Study
from spdoe.plots import chart as charts
from spdoe.report.blocks import Block, Cell, Picture, Table
from spdoe.report.measures import decision_rule, definition, with_code
from spdoe.report.page_one import LINES, colour_key, lines_of, page_one
from spdoe.report.words import (
    BLANK,
    change,
    count,
    interval,
    listed,
    number,
    sentence_case,
    with_interval,
)
from spdoe.robustness.report.requirements import requirement_blocks, requirements_verdict

MOST_REQUIREMENTS = 4
ALL_EFFECTS = "Every effect at a glance"
_MOST_FACTORS, _MOST_CLASSIFIERS = 8, 8
#: Number of lines kept free for the first caveat and the leads of the others.
_LINES_FOR_CAVEATS = 9


def front(summary: Summary) -> list[Block]:
    """Return page one. If it is full, its table is shortened, since a later page has all of it."""
    study, factors = summary.result.study, _factors_shown(summary.result)
    if len(study.classifiers) == 1:
        choices = [_by_factor(summary, factors)]
    else:
        choices = [by_classifier(summary, most) for most in range(_MOST_CLASSIFIERS, 1, -1)]
    chart, remedies = list(_chart(summary, factors)), summary.remedies.front(2)
    requirements = list(requirement_blocks(summary.outcomes, MOST_REQUIREMENTS))
    sentences = [*conclusion(summary), requirements_verdict(summary.outcomes)]
    room = LINES - (_LINES_FOR_CAVEATS if any(not c.minor for c in summary.caveats) else 0)
    for tables in (*choices, []):
        evidence = [*chart, *tables, *remedies, *requirements]
        if lines_of(page_one(sentences, _setting(study), evidence, [])) <= room:
            break
    return page_one(sentences, _setting(study), evidence, summary.caveats)


def conclusion(summary: Summary) -> list[str]:
    if len(summary.findings) > 1:
        return list(_conclusion_for_several(summary))
    result, (finding,) = summary.result, summary.findings
    study, label = result.study, finding.classifier
    clean = summary.clean.get(label, {}).get(study.lead.name)
    start = (
        f"{sentence_case(clean_condition(result))}, the {study.lead.spoken} of {label} is "
        f"{number(clean.value)}."
        if clean
        else ""
    )
    others = listed(_smaller_harms(result, finding), 3)
    also = "Clear harm also comes from" if finding.clear else "A smaller but clear harm comes from"
    sentences = [start, finding.failure_sentence(), finding.effect_sentence()]
    return [*sentences, f"{also} {others}."] if others else sentences


def _smaller_harms(result: Screening, finding: Finding) -> list[str]:
    """Name the factors that clearly harm a classifier, apart from that with the largest effect."""
    study = result.study
    model = result.models[finding.classifier, study.lead.name]
    return [
        factor_name(study, effect.term[0], lowered=study.lead.sign * effect.value > 0)
        for effect in (model.mains[1:] if model and not finding.negligible else ())
        if effect.significant and (study.lead.sign * effect.value < 0 or not study.low_is_clean)
    ]


def _conclusion_for_several(summary: Summary) -> Iterator[str]:
    study, findings = summary.result.study, summary.findings
    if failing := [finding for finding in findings if finding.fails_on]:
        faults = dict.fromkeys(fault for finding in failing for fault in finding.fails_on)
        yield (
            f"Errors are raised by {listed(f.classifier for f in failing)} on {listed(faults, 3)}."
        )
    harmed = sorted((f for f in findings if f.harm and f.harm.value), key=_harm_size, reverse=True)
    clear = [finding for finding in harmed if finding.clear and not finding.negligible]
    if not harmed:
        estimated = any(finding.harm for finding in findings)
        yield "No factor changes any result." if estimated else "No effect can be estimated."
        return
    top, *others = clear or harmed
    assert top.harm is not None
    if clear:
        opening = "The largest clear harm comes from"
    elif all(finding.negligible for finding in harmed):
        opening = "No factor has an effect that matters. The largest is that of"
    else:
        opening = "No classifier's largest effect is clear. The largest estimate is for"
    yield (
        f"{opening} {top.name}: with {top.levels}, the {study.lead.spoken} of {top.classifier} "
        f"changes {'on average ' if top.averaged else ''}by {with_interval(top.harm)}."
    )
    if top.as_large:
        yield f"The effect of {listed(top.as_large, 2)} may be as large."
    if not clear:
        smaller = {name: None for f in harmed for name in _smaller_harms(summary.result, f)}
        if smaller:
            yield f"A smaller but clear harm comes from {listed(smaller, 3)}."
    worst = defaultdict(list)
    for finding in others if clear else ():
        worst[finding.name].append(finding.classifier)
    if parts := [f"{name} for {listed(labels, 4)}" for name, labels in list(worst.items())[:2]]:
        opening = "Among the others, the" if len(findings) > 2 else "The"
        yield f"{opening} worst factor is {', and '.join(parts)}."
    yield best_line(study, summary.contests)


def _baseline(result: Screening) -> str:
    return "clean data" if is_clean(result) else "first levels"


def _harm_size(finding: Finding) -> float:
    return abs(finding.harm.value) if finding.harm else 0


def _setting(study: Study) -> str:
    factors, lead = len(study.plan.whole().factors), study.lead
    subject = (
        count(len(study.classifiers), "classifier")
        if len(study.classifiers) > 1
        else listed(study.classifiers)
    )
    meaning = definition(lead)
    if lead.ratio_of and study.reference == "bayes":
        meaning += " The Bayes rule is the best classifier that is possible."
    rule = decision_rule(study.judging, study.classes)
    varied = f"{count(len(study.plan.runs), 'combination')} of {factors} factors"
    if factors == 1:
        varied = f"{count(len(study.plan.runs), 'level')} of {study.plan.whole().names[0]}"
    return " ".join(
        f"The study tested {subject} on {study.data}, under {varied}, with "
        f"{count(study.replicates, study.replicate_noun)} of each. The results hold for the "
        f"levels that were tried. {meaning} {rule}".split()
    )


def _factors_shown(result: Screening) -> list[int]:
    """Return the factors with the largest effects or with failures, the largest first."""
    failing = {i for label in result.study.classifiers for i in failing_factors(result, label)}

    def weight(i: int) -> tuple[bool, float]:
        effects = (m.effects[i,] for m in result.leading().values() if (i,) in m.effects)
        return i in failing, max((abs(effect.value) for effect in effects), default=0)

    return sorted(range(len(result.study.plan.factors)), key=weight, reverse=True)[:_MOST_FACTORS]


def _classifiers_shown(summary: Summary, most: int = _MOST_CLASSIFIERS) -> list[Finding]:
    gravest = sorted(
        summary.findings, key=lambda f: (bool(f.fails_on), _harm_size(f)), reverse=True
    )
    kept = {finding.classifier for finding in gravest[:most]}
    return [finding for finding in summary.findings if finding.classifier in kept]


def _bar(result: Screening, label: str, i: int) -> charts.Row:
    model = result.models[label, result.study.lead.name]
    if i in failing_factors(result, label):
        return charts.Row(None, note="fails")
    if (effect := model.effects.get((i,)) if model else None) is None:
        return charts.Row(None, note="unknown" if result.study.applies((i,), label) else "")
    if not effect.significant:
        return charts.Row(effect, "unclear", change(effect))
    better = result.study.lead.sign * effect.value > 0
    return charts.Row(effect, "better" if better else "worse", change(effect))


def _chart_label(study: Study, i: int) -> str:
    """Return a factor's name and levels on two lines. The code moves down if the name is long."""
    if len(name := factor_name(study, i)) <= charts.LONGEST_LABEL:
        return f"{name}\n{levels_of(study, i)}"
    return f"{factor_words(study, i)}\n({study.plan.names[i]}) {levels_of(study, i)}"


def _chart(summary: Summary, factors: list[int]) -> Iterator[Picture]:
    result, study = summary.result, summary.result.study
    if not result.leading():
        return
    labels = [_chart_label(study, i) for i in factors]
    panels = {
        finding.classifier: [_bar(result, finding.classifier, i) for i in factors]
        for finding in _classifiers_shown(summary)
    }
    averaged = ", averaged over the other factors" if len(study.plan.whole().factors) > 1 else ""
    caption = (
        f"Each bar is the change that a factor causes{averaged}, and the black line is its 95% "
        f"interval. {colour_key(chain(*panels.values()))}"
    )
    limit = -study.lead.sign * study.matters_if if study.matters_if else None
    caption += f" The dashed line is the harm that matters, {abs(limit):g}." if limit else ""
    caption += " All panels share one scale." if len(panels) > 1 else ""
    if len(factors) < len(study.plan.factors) or len(panels) < len(study.classifiers):
        caption += f" “{ALL_EFFECTS}” also has those with smaller effects."
    chart = charts.Chart(labels, panels, f"Change in {with_code(study.lead)}", True, limit)
    description = " ".join(finding.effect_sentence() for finding in _classifiers_shown(summary))
    draw, height = chart.draw, chart.height
    yield Picture(draw, "The effect of each factor", caption, f"A bar chart. {description}", height)


def _by_factor(summary: Summary, factors: list[int]) -> list[Block]:
    """Return the table for one classifier."""
    result, study, (finding,) = summary.result, summary.result.study, summary.findings
    label, name = finding.classifier, study.lead.name
    effects_alone = alone(result, label, name) if finding.singles else {}
    model, rows = result.models[label, name], list[list[str | Cell]]()
    for i, effect in ((i, model.effects[i,]) for i in factors if model and (i,) in model.effects):
        row: list[str | Cell] = [factor_name(study, i)]
        row += [
            Cell(change(effect), style="strong" if effect.significant else ""),
            interval(effect),
        ]
        if effects_alone:
            effect_alone = effects_alone.get(i)
            row.append(
                Cell(change(effect_alone), style="strong" if effect_alone.significant else "")
                if effect_alone
                else BLANK
            )
        if study.matters_if:
            row.append(judged_in_detail(study, label, effect, name))
        rows.append(row)
    head = ["Factor", f"Change in {study.lead.spoken}", "95% interval"]
    head += [
        *(["Change if it acts alone"] if effects_alone else []),
        *(["Verdict"] if study.matters_if else []),
    ]
    caption = " ".join(
        [
            "Bold changes are clear, that is, statistically significant.",
            *([f"About {finding.factor}:", *finding.remarks] if finding.remarks else []),
        ]
    )
    return [Table(head, rows, caption)] if rows else []


def by_classifier(summary: Summary, most: int | None = None) -> list[Block]:
    """Return a table of each classifier's largest effect.

    With ``most``, the table is for page one. It has that many of the worst-hit classifiers, and
    two remarks on each.
    """
    study = summary.result.study
    shown = summary.findings if most is None else _classifiers_shown(summary, most)
    clean = any(summary.clean.values())

    def row(finding: Finding) -> list[str | Cell]:
        label, harm = finding.classifier, finding.harm
        start = summary.clean.get(label, {}).get(study.lead.name)
        cells: list[str | Cell] = [Cell(label, study.classifiers[label], "name")]
        remarks = [*filter(None, [finding.failure_sentence()]), *finding.remarks]
        if harm and harm.value:
            style = "strong" if finding.clear else "faint"
            cells += [
                Cell(finding.name, finding.levels, style),
                Cell(change(harm), interval(harm), style),
            ]
        else:
            cells += [BLANK, BLANK]
            remarks += filter(None, [finding.effect_sentence()])
        cells += [number(start.value) if start else BLANK] if clean else []
        return [*cells, Cell(" ".join(remarks if most is None else remarks[:2]), style="remark")]

    averaged = "averaged over the other factors" if len(study.plan.whole().factors) > 1 else ""
    head: list[str | Cell] = ["Classifier", Cell("Largest harm", averaged)]
    head += [
        Cell(f"Change in {study.lead.name}", "95% interval"),
        *([Cell("Baseline", _baseline(summary.result))] if clean else []),
    ]
    remarked = any(f.remarks or f.fails_on for f in shown)
    head.append(Cell("Remarks" if remarked else "", style="remark"))
    caption = "A harm is in bold if it is clear, that is, statistically significant."
    if len(shown) < len(summary.findings):
        caption += f" “{ALL_EFFECTS}” has the other classifiers."
    return [Table(head, list(map(row, shown)), caption, 2, "findings")]
