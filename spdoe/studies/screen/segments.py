"""The table segments.csv: each factor's effect among the rows that have one value of a column."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from spdoe.analysis.inference import holm
from spdoe.design.terms import model_matrix
from spdoe.evaluation.scoring import in_segment
from spdoe.studies.screen.contrasts import clean_run
from spdoe.studies.screen.result import Screening

_COLUMNS = (
    "classifier", "column", "value", "rows", "factor", "measure", "change", "ci_low", "ci_high",
    "p_adjusted", "change_elsewhere", "clean",
)  # fmt: skip


def segments_table(result: Screening) -> pd.DataFrame:
    """``p_adjusted`` tests a main effect in the segment against that in all other rows."""
    study, rows = result.study, []
    measures = [m.name for m in study.judging.measures if m.reads != "scaled"]
    for label in study.classifiers:
        for measure in measures:
            family = list(_effects(result, label, measure))
            adjusted = holm(np.array([row["p_adjusted"] for row in family]))
            rows += [row | {"p_adjusted": p} for row, p in zip(family, adjusted, strict=True)]
    return pd.DataFrame(rows, columns=_COLUMNS)


def _effects(result: Screening, label: str, measure: str) -> Iterator[dict[str, Any]]:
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
            own = weights[1 + model.fit.terms.index(term)]
            change, elsewhere = (result.combined({key: own}, *term) for key in (inside, outside))
            gap = result.combined({inside: own, outside: -own}, *term)
            yield {
                "classifier": label,
                **vars(segment),
                "factor": study.spell(term),
                "measure": measure,
                "change": change.value if change else np.nan,
                "ci_low": change.low if change else np.nan,
                "ci_high": change.high if change else np.nan,
                "p_adjusted": gap.p if gap else np.nan,
                "change_elsewhere": elsewhere.value if elsewhere else np.nan,
                "clean": start.value if start else np.nan,
            }
