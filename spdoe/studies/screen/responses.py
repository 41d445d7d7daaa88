"""The responses of a screening study, and the size of change that matters in each."""

from pathlib import Path

from spdoe.errors import InputError
from spdoe.evaluation.measures import RATIOS
from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.evaluation.sources import Source
from spdoe.inputs.document import Document
from spdoe.inputs.schema import choose
from spdoe.studies.measure_block import Measuring, measuring_of
from spdoe.studies.screen.spec import ScreenSpec


def read_responses(spec: ScreenSpec, source: Source, document: Document, folder: Path) -> Measuring:
    usual = ("CR", "Ac", "AS") if spec.reference == "none" else tuple(RATIOS)
    measuring = measuring_of(spec, source, document, folder, usual, spec.analysis.responses or ())
    place = ["analysis", "responses"] if spec.measures is None else ["measures"]
    for measure in measuring.judging.measures:
        if measure.ratio_of and spec.reference == "none":
            raise document.error(
                place,
                f"{', '.join(RATIOS)} need a reference, which only simulated data have. Set "
                "reference: bayes, or use CR, Ac and AS.",
            )
        if measure.name in spec.factors:
            message = "a factor and a measure cannot have the same name. Rename one."
            raise document.error(["factors", measure.name], message)
    return measuring


def sizes_that_matter(
    spec: ScreenSpec, responses: tuple[MeasureInfo, ...], document: Document
) -> dict[str, float]:
    """Check ``matters_if``, and return its sizes by response if it gives each its own."""
    by_name, own = {m.name: m for m in responses}, isinstance(spec.matters_if, dict)
    written = spec.matters_if if own else {responses[0].name: spec.matters_if or 0}
    with document.at("matters_if"):
        sizes = {choose("measure", name, by_name): size for name, size in written.items()}
        for name, size in sizes.items():
            if size >= 1 and by_name[name].bounds[1] is not None:
                raise InputError(
                    f"is a change in {name}, not in per cent. For one point write 0.01."
                )
    return sizes if own else {}
