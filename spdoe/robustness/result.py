"""The result of a study that may have requirements."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from spdoe.result import Result
from spdoe.robustness.report.requirements import XML_FILE, junit
from spdoe.robustness.requirements import PASSED, Outcome


class GatedResult(Result):
    """The result of a study that may have requirements."""

    _outcomes: Sequence[Outcome]

    @property
    def requirements(self) -> pd.DataFrame:
        """A row for each requirement, with its ``status``."""
        columns = "requirement", "status", "measure", "classifier", "limit", "value", "low", "high"
        return pd.DataFrame(self.summary["requirements"], columns=[*columns, "text"])

    @property
    def passed(self) -> bool:
        """Whether every requirement has passed. True if the study has none."""
        return all(outcome.status == PASSED for outcome in self._outcomes)

    def _hold(self, written: object = True, /, **tables: pd.DataFrame) -> None:
        """Make each table an attribute and, if it is to be ``written``, a CSV file."""
        vars(self).update(tables)
        self._tables = getattr(self, "_tables", {}) | (tables if written else {})

    def _extra_files(self, folder: Path) -> dict[str, str | None]:
        return {XML_FILE: junit(self._outcomes, self.summary["title"]) if self._outcomes else None}
