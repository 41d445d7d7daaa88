"""Which measures judge a single model, and what loss in each of them matters."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spdoe.errors import InputError
from spdoe.evaluation.measures import judged_as
from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.evaluation.scoring import is_defined
from spdoe.evaluation.sources import Tabular
from spdoe.inputs.schema import choose
from spdoe.robustness.spec import LimitSpec
from spdoe.studies.measure_block import Measuring
from spdoe.studies.setup import Setup

#: The default measures for each kind of model output.
USUAL_MEASURES = {
    "probabilities": ("roc_auc", "balanced_accuracy", "raw_Brier"),
    "scores": ("roc_auc", "balanced_accuracy"),
    "labels": ("balanced_accuracy",),
}
#: The defaults for the smallest change that matters: an absolute size for a bounded measure, and a
#: share of the clean value for an unbounded one.
USUAL_SIZE, USUAL_SHARE = 0.02, 0.05
#: The default limit of these measures is a share of their value by guessing, as `USUAL_SIZE` is of
#: the way from guessing to perfect for the AUC.
_RELATIVE_TO_GUESSING = ("raw_Brier", "flipped")


@dataclass(frozen=True)
class Limits:
    #: The measures whose loss makes a fault serious.
    deciding: tuple[str, ...]
    #: The default size of a change that matters, for the measures in which it depends on the table.
    usual_sizes: dict[str, float]
    #: The sizes that follow from ``matters_if``.
    sizes: dict[str, float]


def check_measures(setup: Setup[LimitSpec], measuring: Measuring, source: Tabular) -> None:
    """Refuse a measure that the table cannot give."""
    measures = measuring.judging.measures
    with setup.document.at("measures"):
        for measure in (measure for measure in measures if measure.ratio_of):
            raise InputError(f"{measure.name} needs simulated data. Use {measure.ratio_of}.")
        if not is_defined(measuring.scoring, source.data.y[source.positions(1)[1]], source.labels):
            raise InputError(
                f"the test rows lack a class, and so do not determine {measures[0].name}. Add "
                "rows, or put another measure first."
            )


def usual_size(measure: MeasureInfo, clean: float) -> float:
    """Return the default size of a change that matters. Only an unbounded one needs ``clean``."""
    if measure.usual_size or None not in measure.bounds:
        return measure.usual_size or USUAL_SIZE
    return float(f"{USUAL_SHARE * abs(np.nan_to_num(clean)):.1g}") or USUAL_SIZE


def limits_of(
    spec: LimitSpec,
    measures: Sequence[MeasureInfo],
    sizes: dict[str, float],
    class_rows: Sequence[int],
    usual: Sequence[str],
) -> Limits:
    """Say which measures make a fault serious, and by what loss.

    These are the leading measure, any that ``matters_if`` names and, unless the study names its
    measures, the other ``usual`` ones. One number for ``matters_if`` scales all their limits.
    ``sizes`` is the result of `sizes_that_matter`.
    """
    lead, shares = measures[0].name, np.divide(class_rows, sum(class_rows))
    guessing = 1 - float(np.square(shares).sum())
    relative = {
        measure.name: float(f"{2 * USUAL_SIZE * guessing:.2g}") or USUAL_SIZE
        for measure in measures
        if (measure.alias_of or measure.name) in _RELATIVE_TO_GUESSING
    }
    named = {lead, *sizes, *(usual if spec.measures is None else ())}
    deciding = tuple(m.name for m in measures if m.name in named and m.directed)
    if spec.matters_if and not sizes:
        factor = spec.matters_if / relative.get(lead, USUAL_SIZE)
        sizes = {name: float(f"{factor * relative.get(name, USUAL_SIZE):.2g}") for name in deciding}
        sizes[lead] = spec.matters_if
    return Limits(deciding, relative, sizes)


def sizes_that_matter(setup: Setup[LimitSpec], measures: Sequence[MeasureInfo]) -> dict[str, float]:
    """Check ``matters_if``. Return its sizes by measure, or nothing if it is a single number."""
    given, by_name = setup.spec.matters_if, {m.name: m for m in measures}
    written = given if isinstance(given, dict) else {measures[0].name: given or 0}
    with setup.document.at("matters_if"):
        named = (by_name[choose("measure", name, by_name)] for name in written)
        judged = (judged_as(measure, measures).name for measure in named)
        sizes = dict(zip(judged, written.values(), strict=True))
        for name in (n for n in sizes if sizes[n] >= 1 and by_name[n].bounds[1] is not None):
            raise InputError(f"is a change in {name}, not in per cent. For one point write 0.01.")
    return sizes if isinstance(given, dict) else {}
