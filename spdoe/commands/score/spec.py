"""The command `score` and its keys."""

from dataclasses import replace
from typing import Any

from spdoe.command import TARGET, Argument, Command
from spdoe.comparison.spec import COMPARISON_FILES
from spdoe.inputs.keys import MembershipBlock
from spdoe.inputs.schema import key
from spdoe.studies.spec import ScoringKeys


class ScoreSpec(ScoringKeys, MembershipBlock):
    #: Each table of predictions, by its label.
    files: dict[str, Any]
    seed: int = key(0, "The seed for splitting the rows into folds.", flag="N", ge=0, lt=2**63)


COMMAND = Command(
    "score",
    "Evaluate class probabilities or scores from other software.",
    ScoreSpec,
    [
        Argument(
            "files",
            "Tables with the true classes and a column named after each class. From Python, also "
            "arrays as from predict_proba, or a dict of tables by label.",
            many=True,
        ),
        replace(TARGET, required=True),
    ],
    files=("scaled.csv", *COMPARISON_FILES),
    fits=False,
)
