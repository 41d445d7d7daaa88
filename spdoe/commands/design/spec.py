"""The command `design` and its keys."""

from spdoe.command import Command
from spdoe.experiments.spec import PLAN, PlanSpec
from spdoe.inputs.keys import Layout

COMMAND = Command(
    "design",
    "Plan any experiment, and write its randomised run sheet. The report says which effects the "
    "experiment can detect. A sheet that holds results is never overwritten.",
    PlanSpec,
    [PLAN],
    # The run sheets are meant to be filled in, so `result.require_unused` protects them instead.
    files=(),
    without=tuple(Layout.model_fields),
    fits=False,
)
