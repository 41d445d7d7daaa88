"""The sections of a comparison's report, in order."""

from collections.abc import Iterator

import pandas as pd

from spdoe.comparison.analysis import Comparison
from spdoe.comparison.report import findings, pictures, tables
from spdoe.comparison.report.caveats import may_guess
from spdoe.comparison.report.front import front
from spdoe.comparison.report.methods import intervals_in_words
from spdoe.comparison.report.summary import Summary
from spdoe.report.blocks import Block, Heading, Paragraph, Report, Table
from spdoe.report.provenance import THESIS, provenance
from spdoe.report.table_facts import table_facts
from spdoe.report.words import listed

_BAND = "The band is a 95% interval, and the steps along the axis are uneven. "
_LOWEST = "The lowest point of a curve is partly luck, so do not quote its error."
_CURVES = {
    "learning": (
        "Learning curves",
        _BAND + "A wide gap between the two lines is overfitting, which more rows would lessen.",
    ),
    "features": (
        "Forward selection",
        "Columns are chosen separately in each training set, by Wilks's lambda, which looks for "
        f"differences in class means. {_BAND}{_LOWEST}",
    ),
    "components": (
        "Principal components",
        f"The components are those of each training set's standardised columns. {_BAND}{_LOWEST}",
    ),
    "regularization": ("Regularisation", _BAND + _LOWEST),
    "rejection": (
        "Rejection",
        "“Ambiguity” rejects the rows whose highest raw probability is lowest.",
    ),
}
_BOOTSTRAP = (
    "The bias-corrected bootstrap adds to the apparent error the mean gap between a bootstrap "
    "fit's error on all rows and on its own. The .632 estimate mixes the apparent error with "
    "that on the rows not drawn (out-of-bag), which by itself runs high. Both are known to be "
    "too low for a classifier that nearly memorises its rows, and on data with little signal. "
    "They are starred where the gap between apparent and out-of-bag error points to that. A "
    "classifier that tunes itself also meets copies of a row on both sides of its inner split."
)


def build(summary: Summary) -> Report:
    result, study = summary.result, summary.result.study
    sections: dict[str, list[Block]] = {}
    if result.ranked:
        sections = {
            "The measures, raw and scaled": [
                *_method(result),
                *pictures.measures(result),
                tables.measures(result),
            ],
            "Which differences are real": list(_differences(result)),
            "Classes and thresholds": [
                *tables.classes(summary.tables["classes"], pictures.rows_shown(result)),
                *pictures.thresholds(result, summary.tables["thresholds"]),
            ],
            "Segments": list(tables.segments(summary.tables.get("segments", pd.DataFrame()))),
            "Estimates of the error rate": list(_estimates(summary)),
            "The memberships in the simplex": list(pictures.simplexes(result)),
            "Reliability and confusion": [
                *pictures.reliability(result),
                *pictures.confusion(result),
            ],
            "Which predictors the memberships depend on": list(_influence(summary)),
            "Curves" if study.kind == "compare" else "Rejecting doubtful rows": list(
                _curves(summary)
            ),
        }
    credit = f"Ac, AS, beta scaling and the simplex follow {THESIS}, chapter 5."
    chosen = summary.tables.get("parameters")
    sections |= {
        "The classifiers": [
            _candidates(result),
            *(() if chosen is None else tables.parameters(chosen)),
        ],
        "The data": list(table_facts(study.table)),
        "Repeating this study": list(provenance(study, study.command, result.environments, credit)),
    }
    return Report.of(study.title, front(summary), sections)


def _method(result: Comparison) -> Iterator[Block]:
    study = result.study
    rows = "the held-out rows of a repeat" if study.resampling == "kfold" else "the test rows"
    yield Paragraph(
        "Raw memberships say how sure a classifier claims to be. Beta scaling brings their mean, "
        f"among the rows assigned to a class, to the share that is right. It is fitted to {rows} "
        "and measured on them, which is optimistic for small samples. Cross-fitted values scale "
        "each fold "
        "of these rows by a fit to the others. Dirichlet scaling adjusts all classes together. "
        "Ac rewards confident predictions and AS ignores the true classes, so choose between "
        "scalings by Brier score "
        "or log loss.",
        "Scaling.",
    )
    if text := findings.brier_sentence(result):
        yield Paragraph(text)
    yield Paragraph(intervals_in_words(result), "Intervals.")


def _differences(result: Comparison) -> Iterator[Block]:
    lead = result.study.lead.name
    rates = [pair for pair in result.pairs if pair.measure == lead]
    if not rates:
        return
    by_test: dict[str, dict[str, None]] = {}
    named = [measure.name for measure in result.study.judging.measures]
    for pair in (p for p in result.pairs if p.measure in named or not result.study.added):
        by_test.setdefault(findings.TEST_NAMES[pair.test], {})[pair.measure] = None
    tests = "; ".join(f"{test} is used for {listed(names)}" for test, names in by_test.items())
    tests = f"{tests[0].upper()}{tests[1:]}."
    paired = (
        " The files are taken to hold the same rows in the same order."
        if result.study.kind == "score"
        else ""
    )
    real = sum(pair.significant for pair in rates)
    yield Paragraph(
        f"Pairs that differ significantly in {lead}: {real} of {len(rates)}. {tests}{paired}",
        style="opening",
    )
    yield from tables.pairs(result)


def _estimates(summary: Summary) -> Iterator[Block]:
    table = summary.tables.get("estimates")
    if table is None or "apparent" not in (made := set(table.estimate)):
        return
    text = (
        "The apparent error is the error on the training rows. It is too low, so do not quote it."
    )
    if lacking := [
        name
        for name, sign in (("kfold", "kfold"), ("loo", "loo"), ("bootstrap", ".632"))
        if sign not in made
    ]:
        text += f" To get further estimates, add --estimates {','.join(lacking)}."
    if "loo" in made:
        text += (
            " Leave-one-out can be far too high for a weak classifier, as the class left out is "
            "then the rarer."
        )
    yield Paragraph(text, style="opening")
    yield tables.estimates(table)
    if ".632" in made:
        yield Paragraph(_BOOTSTRAP)


def _influence(summary: Summary) -> Iterator[Block]:
    table, best = summary.tables["influence"], findings.leader(summary.result)
    if not table.empty:
        text = findings.influence_sentence(table, best.label)
        text += (
            " That describes the classifier, and says something of the classes only so far as "
            "it is right."
        )
        text += " This one may be no better than guessing." if may_guess(best) else ""
        yield Paragraph(text, style="opening")
        yield from pictures.influence(best)
        yield tables.influence(table, best.label)


def _curves(summary: Summary) -> Iterator[Block]:
    result, table = summary.result, summary.tables["curves"]
    best, rivals = (
        findings.leader(result).label,
        [
            j.label
            for j in result.ranked
            if j.candidate.curves
            or (j.candidate.estimates and not j.candidate.reference)
            or result.study.kind == "score"
        ],
    )
    for kind in result.study.curves:
        (title, caption), rows = _CURVES[kind], table[table.curve.astype(str).str.startswith(kind)]
        texts = [
            findings.curve_sentence(curve, best) for _, curve in rows.groupby("curve", sort=False)
        ]
        if kind == "features":
            texts.append(findings.chosen_sentence(result))
        if gaps := list(rows.classifier[rows.error.isna()].unique()):
            texts.append(f"A point is missing where a fit failed, for {listed(gaps)}.")
        if absent := [label for label in rivals if label not in set(rows.classifier)]:
            texts.append(f"No path is known for {listed(absent)}; the key regularize can name one.")
        if kind == "rejection":
            caption = f"{pictures.rows_shown(result)} {caption}"
            if result.study.distances:
                caption += (
                    " “Distance” rejects the rows farthest from their five nearest training rows."
                )
        if result.study.kind == "compare":
            yield Heading(title)
        yield Paragraph(" ".join(texts), style="opening")
        if len(rows):
            yield from pictures.curves(rows, title, caption)


def _candidates(result: Comparison) -> Table:
    rows = [
        [candidate.label, candidate.description + (f". Failed: {failed}" if failed else "")]
        for candidate in result.study.candidates
        for failed in [result.failures.get(candidate.label)]
    ]
    return Table(["Classifier", "What it is"], rows, text_columns=2, style="dense")
