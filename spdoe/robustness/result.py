"""The result of a study that may have requirements, and models to take away."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from spdoe.command import command
from spdoe.errors import InputError
from spdoe.evaluation.shipping.classifier import TableClassifier
from spdoe.execution.ownership import Wanted, require_own
from spdoe.execution.runner import Workers
from spdoe.inputs.document import Document, from_yaml
from spdoe.inputs.schema import validate
from spdoe.inputs.shell import command_line
from spdoe.report.folder import replace_file
from spdoe.result import Result
from spdoe.robustness.report.requirements import XML_FILE, junit
from spdoe.robustness.requirements import PASSED, Outcome
from spdoe.robustness.shipping import MODEL_FILE, Shipping, pickled
from spdoe.studies.setup import Setup


class GatedResult(Result):
    """The result of a study that may have requirements."""

    _outcomes: Sequence[Outcome]
    #: None in a result that was loaded or unpickled.
    _shipping: Shipping | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_shipping": None}

    def model(self, label: str | None = None, remedy: str | None = None) -> TableClassifier:
        """Return one of the study's classifiers, trained on all the table's rows without faults.

        A model that was already fitted stays as it is, and only its remedy learns from the rows.

        Parameters
        ----------
        label : str, optional
            The classifier's label, if the study has several.
        remedy : str, optional
            One of the remedies that the study has measured.

        Returns
        -------
        classifier
            A fitted scikit-learn classifier that takes a DataFrame with the table's columns.
        """
        self._shipping = self._shipping or self._prepared_again()
        return self._shipping.model(label, remedy)

    def _prepared_again(self) -> Shipping:
        study, declared = self._summary.result.study, command(self._kind)
        if study.folder is None:
            raise InputError(
                "The study's table or models were Python objects, or it had several tables, so its "
                "folder cannot make the model. Run it again, and call model on that result."
            )
        document = Document(from_yaml(study.text) | {"paths_from": study.folder})
        setup = Setup(validate(document, declared.spec), document, Workers(1))
        with warnings.catch_warnings(action="ignore"):  # the study has given them
            shipping = declared.module("run").shipping_of(study, setup)
        if shipping is None:
            raise InputError(
                "The table, the model or spdoe has changed since the study, so the model would not "
                "be the one that was measured. Run the study again."
            )
        return shipping

    def _write(self, folder: Path, wanted: Wanted) -> list[Path]:
        written = super()._write(folder, wanted)
        if self._shipping and self._shipping.saved:
            content = pickled(self.model(*self._shipping.saved))
            require_own(folder, [MODEL_FILE])
            written.append(replace_file(folder, MODEL_FILE, [content], self._command))
        return written

    def _next_step(self, folder: Path, written: Sequence[Path]) -> str:
        if (path := folder / MODEL_FILE) not in written:
            return ""
        stress = command_line(["spdoe", "stress", path, "TABLE"])
        return f"Saved the model. To test it on new rows: {stress} --target COLUMN"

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
