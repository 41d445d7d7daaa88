"""Each factor's main effect among the rows that have one value of a column."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from spdoe.commands.screen.analysis import Screening
from spdoe.commands.screen.contrasts import clean_run
from spdoe.design.terms import model_matrix
from spdoe.evaluation.scoring import in_segment
from spdoe.robustness.segments import segment_row, segments_frame


def segments_table(result: Screening) -> pd.DataFrame:
    study = result.study
    measures = [m.name for m in study.judging.measures if m.reads != "scaled"]
    return segments_frame(
        [row for label in study.classifiers for m in measures for row in _effects(result, label, m)]
    )


def _effects(result: Screening, label: str, measure: str) -> Iterator[tuple[Any, ...]]:
    study, model = result.study, result.models[label, measure]
    if model is None:
        return
    # A main effect is a weighted sum of the runs, and has the same weights in any segment.
    weights = np.zeros((1 + len(model.fit.terms), len(study.plan.runs)))
    weights[:, model.runs] = 2 * np.linalg.pinv(model_matrix(model.coded, model.fit.terms))
    clean = clean_run(study)
    for number, segment in enumerate(study.judging.segments):
        inside, outside = ((label, in_segment(measure, number, inside=x)) for x in (True, False))
        start = None if clean is None else result.in_run(*inside, clean)
        for term in sorted(effect.term for effect in model.mains):
            term_weights = weights[1 + model.fit.terms.index(term)]
            change, elsewhere = (
                result.combined({key: term_weights}, *term) for key in (inside, outside)
            )
            gap = result.combined({inside: term_weights, outside: -term_weights}, *term)
            estimates = [change, elsewhere, gap]
            if model.effects[term].unconfirmed:  # the same aliases act in every segment
                estimates = [e and replace(e, bias=abs(e.value)) for e in estimates]
            yield segment_row(label, segment, study.spell(term), measure, *estimates, start)
