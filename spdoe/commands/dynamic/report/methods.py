"""A dynamic study, described for the methods section of a paper."""

from spdoe.commands.dynamic.report.summary import Summary
from spdoe.report.sections import software
from spdoe.report.words import count, listed
from spdoe.sequence.decoders import DECODERS


def methods(summary: Summary) -> str:
    study, scheme, unit = summary.study, summary.study.scheme, summary.study.unit
    entries = listed((f"{entry.label} ({entry.description})" for entry in study.entries), 20)
    decoders = "; ".join(f"{name}, {DECODERS[name]}" for name in scheme.decoders)
    design = (
        f"The rules were learnt on the first {scheme.validating[0][0]:,} rows, and tested on the "
        f"last {count(len(scheme.units), unit)}."
        if scheme.validating
        else f"The {count(len(scheme.units), unit)} were left out in turn, "
        f"in {count(scheme.folds, 'fold')}."
    )
    widened = "" if scheme.validating else ", widened because the folds share training rows"
    sentences = [
        f"We classified a series of {count(len(study.y), 'row')} ({study.data}), with "
        f"{count(len(study.classes), 'state')} and {count(len(study.predictors), 'predictor')}, "
        f"by {entries}.",
        f"Following Garczarek (2002, chapter 7), each row's evidence was combined with that of the "
        f"earlier rows by these decoders: {decoders}.",
        f"The scalings tried were {listed(scheme.scalings)}." if len(scheme.scalings) > 1 else "",
        design,
        f"The error is the mean, over the {unit}s, of the share of wrongly classified rows.",
        "The lowest error was corrected for having been chosen, by the bootstrap of Tsamardinos, "
        "Greasidou and Borboudakis (2018)."
        if len(summary.ranked) > 1
        else "",
        f"For each classifier we compared the best rule with the past (sop) and the best without "
        f"it by a paired t test over the {unit}s{widened}. The p values were adjusted for the "
        "classifiers and scalings tried."
        if summary.result.gains
        else "",
        software(study.seed, summary.result.environments),
    ]
    return " ".join(filter(None, sentences))
