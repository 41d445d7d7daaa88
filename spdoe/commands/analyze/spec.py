"""The command `analyze` and its keys."""

from spdoe.command import Argument, Command
from spdoe.experiments.spec import PLAN, PlanSpec

COMMAND = Command(
    "analyze",
    "Analyse an experiment's results, and find its best settings.",
    PlanSpec,
    [
        PLAN,
        Argument(
            "results",
            "The sheet with the results: a row for each run, with each factor as it was really set "
            "and each response.",
        ),
    ],
    files=(
        "anova.csv", "coefficients.csv", "natural.csv", "residuals.csv", "predictions.csv",
        "path.csv", "means.csv", "contrasts.csv",
    ),
    fits=False,
)  # fmt: skip
