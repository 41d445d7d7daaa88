"""The responses of a screening study, and the size of change that matters in each."""

from collections.abc import Collection

from spdoe.commands.screen.spec import ScreenSpec
from spdoe.evaluation.measures import MEASURES, RATIOS
from spdoe.evaluation.settings import Values
from spdoe.evaluation.sources import Source
from spdoe.studies.measure_block import Measuring, measuring_of
from spdoe.studies.setup import Setup


def read_responses(
    setup: Setup[ScreenSpec], source: Source, runs: list[Values], outputs: Collection[str]
) -> Measuring:
    """``outputs`` has the classifiers that give no probabilities."""
    spec, document = setup.spec, setup.document
    if_rare = [] if outputs else ["Brier"]
    usual = ("CR", "Ac", "AS", *if_rare) if spec.reference == "none" else tuple(RATIOS)
    measuring = measuring_of(setup, source, usual, if_rare=if_rare, runs=runs)
    for measure in measuring.judging.measures:
        if measure.ratio_of and spec.reference == "none":
            raise document.error(
                ["measures"],
                f"{', '.join(RATIOS)} need a reference, which only simulated data have. Set "
                "reference: bayes, or use CR, Ac and AS.",
            )
        by_class = measure.name not in MEASURES and not (
            measure.alias_of in MEASURES or measure.ratio_of
        )
        if source.classes_vary and (spec.costs or (by_class and measure.bounds != (None, None))):
            raise document.error(
                ["costs" if spec.costs else "measures"],
                "names classes, and the classes differ between the runs. Remove it, or hold the "
                "classes fixed.",
            )
        if measure.name in spec.factors:
            message = "a factor and a measure cannot have the same name. Rename one."
            raise document.error(["factors", measure.name], message)
    return measuring
