"""A screening report: page one, with what hurts most, and then the sections."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import product

from spdoe.commands.screen.analysis import Screening, failing_factors
from spdoe.commands.screen.report import every_run, pictures, tables
from spdoe.commands.screen.report.findings import Finding, best_line, factor_name
from spdoe.commands.screen.report.follow_up import NEXT_FILE
from spdoe.commands.screen.report.summary import Summary, clean_condition
from spdoe.commands.screen.study import Study
from spdoe.design.factors import Plan
from spdoe.design.terms import is_square
from spdoe.report.blocks import Block, Cell, Heading, Paragraph, Report, Table, batches
from spdoe.report.measures import decision_rule, definition, definitions
from spdoe.report.page_one import LINES, lines_of, page_one
from spdoe.report.prose import prose
from spdoe.report.sections import THESIS, provenance, table_facts
from spdoe.report.tables import Column, table
from spdoe.report.words import BLANK, change, interval, level, listed, number, sentence_case
from spdoe.robustness.report.document import shared_front, shared_sections
from spdoe.robustness.report.requirements import requirements_verdict

_ALL_EFFECTS = "Every effect at a glance"
#: Number of factors and of classifiers on page one, and of runs in the table of a plan.
_MOST_FACTORS, _MOST_CLASSIFIERS, _MOST_RUNS = 8, 8, 24
#: Number of lines kept free for the first caveat and the leads of the others.
_LINES_FOR_CAVEATS = 9
_BOLD = "are clear, that is, statistically significant."


def front(summary: Summary) -> list[Block]:
    """Return page one. If it is full, its tables are shortened, since later pages have them."""
    result, study = summary.result, summary.result.study
    factors = _by_size(result)[:_MOST_FACTORS]
    chart = [pictures.bars(result, factors)] if result.leading() else []
    sentences = [
        *_conclusion(summary),
        summary.remedies.headline(),
        requirements_verdict(summary.outcomes),
    ]
    rule = decision_rule(study.judging, study.classes)
    setting = prose("screen.setting", study=study, definition=definition(study.lead), rule=rule)
    room = LINES - (_LINES_FOR_CAVEATS if any(not c.minor for c in summary.caveats) else 0)
    shared, words = shared_front(summary), len(summary.remedies.front())
    for gains, most in product((summary.remedies.overview(), []), range(_MOST_CLASSIFIERS, 0, -1)):
        overview = _overview(summary, most) if most > 1 else []
        evidence = [*chart, *overview, *shared[:words], *gains, *shared[words:]]
        if lines_of(page_one(sentences, setting, evidence, [])) <= room:
            break
    return page_one(sentences, setting, evidence, summary.caveats)


def build(summary: Summary) -> Report:
    result, study, first_page = summary.result, summary.result.study, front(summary)
    # Page one may have left out its table or some classifiers, or some of the remarks on them.
    overview = [each for each in _overview(summary) if each not in first_page]
    best = tables.best(study, summary.contests)
    credit = f"Ac, AS, the scaling and the population garczarek follow {THESIS}."
    sections: dict[str, Iterable[Block]] = {
        _ALL_EFFECTS: [
            *overview,
            *tables.heat_map(summary),
            *([Heading("The best classifier")] if best else []),
            *best,
        ],
        **shared_sections(summary),
        "How to read this report": _guide(result),
        every_run.TITLE: every_run.section(summary, _by_size(result)),
        "The measures themselves": tables.clean(summary),
        "Effects with their intervals": [*pictures.intervals(result), *tables.effects(result)],
        "The response functions": tables.response_functions(result),
        "Main effects and interactions": [
            *pictures.ranking(result),
            *pictures.main_effects(result),
            *pictures.interactions(result),
        ],
        "Response surfaces": pictures.contours(result),
        "Residual checks": pictures.residuals(result),
        "Scaled memberships": pictures.simplexes(result),
        "Failed fits and warnings": tables.messages(result),
        "The data": table_facts(study.table),
        "The plan": _plan(study),
        "What to run next": _next(summary),
        "Repeating this study": provenance(study, summary.command, result.environments, credit),
    }
    return Report.of(study.title, first_page, sections)


def _conclusion(summary: Summary) -> Iterator[str]:
    """Yield the failures, and then the finding of the classifier with the largest clear harm."""
    study, findings = summary.result.study, summary.findings
    changed = [finding for finding in findings if finding.size] or findings
    top = max(changed, key=lambda f: (not f.negligible, f.clear and not f.negligible, f.size))
    several, clean = len(findings) > 1, summary.clean.get(top.classifier, {}).get(study.lead.name)
    if clean and not several:
        start = f"{sentence_case(clean_condition(study))}, the {study.lead.spoken}"
        yield f"{start} of {top.classifier} is {number(clean.value)}."
    if len(failing := [finding for finding in findings if finding.fails_on]) > 1:
        faults = listed(dict.fromkeys(fault for f in failing for fault in f.fails_on), 3)
        yield f"Errors are raised by {listed(f.classifier for f in failing)} on {faults}."
    else:
        yield from (finding.failure() for finding in failing)
    yield top.effect_sentence(of_several=several)
    yield top.rivals() if several else ""
    harms = (harm for f in ([top] if top.clear else findings) for harm in f.smaller_harms())
    if smaller := listed(dict.fromkeys(harms), 3):
        also = f"Clear harm to {top.classifier} also" if top.clear else "A smaller but clear harm"
        yield f"{also} comes from {smaller}."
    yield best_line(study, summary.contests)


def _worst_hit(summary: Summary, most: int | None) -> list[Finding]:
    """Return the findings of the classifiers that fail or lose most, in the study's order."""
    gravest = sorted(summary.findings, key=lambda f: (bool(f.fails_on), f.size), reverse=True)
    kept = {finding.classifier for finding in gravest[:most]}
    return [finding for finding in summary.findings if finding.classifier in kept]


def _by_size(result: Screening) -> list[int]:
    """Return the factors' positions: first those with failures, then by their largest effect."""
    failing = {i for label in result.study.classifiers for i in failing_factors(result, label)}

    def weight(i: int) -> tuple[bool, float]:
        effects = (m.effects[i,] for m in result.leading().values() if (i,) in m.effects)
        return i in failing, max((abs(effect.value) for effect in effects), default=0)

    return sorted(range(len(result.study.plan.factors)), key=weight, reverse=True)


def _overview(summary: Summary, most: int | None = None) -> list[Table]:
    if len(summary.findings) > 1:
        return _by_classifier(summary, most)
    return _by_factor(summary.findings[0], _by_size(summary.result)[:_MOST_FACTORS])


def _by_factor(finding: Finding, factors: list[int]) -> list[Table]:
    """Return page one's table for a single classifier."""
    study, mains = finding.result.study, {effect.term[0]: effect for effect in finding.mains}
    label, remarks = finding.classifier, " ".join(finding.remarks())
    about = remarks and f" About {study.say(finding.mains[0].term)}: {remarks}"
    verdicts = {i: tables.verdict(study, label, study.lead.name, mains[i]) for i in mains}
    alone = Column.of("Change if it acts alone", finding.singles.get, tables.bold_if_clear)
    return table(
        [i for i in factors if i in mains],
        Column.text("Factor", lambda i: factor_name(study, i)),
        Column.of(f"Change in {study.lead.spoken}", mains.get, tables.bold_if_clear),
        Column.of("95% interval", mains.get, interval),
        alone if finding.singles else None,
        Column.of("Verdict", verdicts.get) if study.matters_if else None,
        caption=f"Bold changes {_BOLD}{about}",
        style="",
    )


def _by_classifier(summary: Summary, most: int | None) -> list[Table]:
    """Return a table of each classifier's largest effect.

    With ``most``, the table is for page one. It has that many of the worst-hit classifiers, and
    two remarks on each.
    """
    study, shown = summary.result.study, _worst_hit(summary, most)

    def remarks(finding: Finding) -> str:
        texts = [finding.failure(), "" if finding.size else finding.effect_sentence()]
        return " ".join([*filter(None, texts), *finding.remarks(brief=True)][: most and 2])

    def cause(finding: Finding) -> Cell:
        return Cell(*finding.cause) if finding.size else Cell(BLANK)

    head = Cell("Change", "95% interval")
    harm = Column.of(head, "harm", lambda harm: Cell(change(harm), interval(harm)))
    starts = {c: v[study.lead.name].value for c, v in summary.clean.items() if study.lead.name in v}
    clean = Column.number(Cell("Baseline", "every factor low"), lambda f: starts.get(f.classifier))
    remarked = Column.of(Cell("Remarks", style="remark"), remarks).styled("remark")
    more = f" “{_ALL_EFFECTS}” has the others." if len(shown) < len(summary.findings) else ""
    return table(
        shown,
        Column.name("Classifier", "classifier").noted(lambda f: study.classifiers[f.classifier]),
        Column("Largest harm", cause, is_text=True).bold("clear"),
        harm.bold("clear"),
        clean if starts else None,
        remarked if any(map(remarks, shown)) else None,
        caption=f"The changes are in {study.lead.spoken}. Bold ones {_BOLD}{more}",
        style="findings",
    )


def _guide(result: Screening) -> Iterator[Block]:
    study, factors = result.study, result.study.plan.factors
    rows = result.results["train_rows"].dropna()
    varies = len(rows) and (study.table or "imbalance" in (*study.settings, *study.fixed))
    sizes = dict.fromkeys(f"{n:,}" for n in (rows.min(), rows.max())) if varies else {}
    fixed = [f"{name} {level(value)}" for name, value in study.fixed.items()]
    yield from table(
        range(len(factors)),
        Column.name("Factor", lambda i: study.say((i,))),
        Column.text("In the files", lambda i: factors[i].name) if study.titles else None,
        Column.text("Meaning", lambda i: study.meanings[i] + " (log scale)" * factors[i].log),
        Column.text("Low", lambda i: level(factors[i].levels[0])),
        Column.text("High", lambda i: level(factors[i].levels[-1])),
        caption=prose("screen.factors_table", study=study, fixed=fixed, sizes=sizes),
    )
    # Page one defines the leading measure, and the simplex has Ac and AS in every study.
    later = map(study.measure, dict.fromkeys([*study.responses[1:], "Ac", "AS"]))
    others = definitions(measure for measure in later if not measure.distance_of)
    yield Paragraph(prose("screen.measures", study=study, definitions=others))
    joint, curved = any(len(set(t)) > 1 for t in study.terms), any(map(is_square, study.terms))
    yield Paragraph(prose("screen.terms", study=study, interactions=joint, curved=curved))


def _runs(plan: Plan, first: int, caption: str, file: str) -> Iterator[Table]:
    """Yield the table of a plan's runs, numbered from ``first``, with the high levels in bold."""

    def column(i: int) -> Column:
        levels = Column.of(plan.names[i], lambda n: level(plan.runs[n][i]))
        return levels.bold(lambda n: plan.runs[n][i] == plan.factors[i].levels[-1])

    runs = Column.text("Run", lambda n: first + n)
    longest = max(len(word) for name in plan.names for word in name.split())
    for part in batches(range(len(plan.factors)), 9 if longest < 12 else 5):
        rows, columns = range(len(plan.runs)), map(column, part)
        yield from table(rows, runs, *columns, caption=caption, most=_MOST_RUNS, rest_in=file)


def _plan(study: Study) -> Iterator[Block]:
    caption = f"The {len(study.core.runs)} runs of the {study.plan.description}."
    caption += " Later runs test each factor alone, outside the model." if study.extra_runs else ""
    yield from _runs(study.named.whole(), 1, caption, "plan.csv")
    yield from tables.aliases(study)


def _next(summary: Summary) -> Iterator[Block]:
    follow = summary.follow_up
    if follow.steps:
        yield Paragraph(prose("screen.next", follow=follow, file=NEXT_FILE))
    if follow.runs.runs and not follow.has_file:
        added = replace(follow.runs.runs, factors=follow.study.named.factors)
        yield from _runs(added, len(follow.study.core.runs) + 1, "The runs to add.", "")
