"""Which of a study's models can be taken away, and the file `model.pkl`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from spdoe.errors import InputError, SpdoeError
from spdoe.evaluation.evaluate import Trial
from spdoe.evaluation.plasmode import Plasmode
from spdoe.evaluation.scoring import LEAST_COST, Decision
from spdoe.evaluation.shipping.classifier import TableClassifier, trained
from spdoe.evaluation.sources import Source, Tabular
from spdoe.execution.jobs import in_words
from spdoe.execution.ownership import digest_of, require_own
from spdoe.inputs.schema import choose
from spdoe.inputs.table.cells import truncate_list
from spdoe.robustness.remedies import Planned
from spdoe.studies.setup import Setup
from spdoe.usercode.modules import with_own_code

MODEL_FILE = "model.pkl"
_NONE = "none"


@dataclass(frozen=True)
class Shipping:
    labels: Sequence[str]
    remedies: Sequence[Planned]
    #: Returns the trial of the classifier with this label.
    trial: Callable[[str], Trial]
    #: If none of the study's models can be shipped, the reason.
    obstacle: str = ""
    #: The classifier and the remedy that ``save_model`` names.
    saved: tuple[str, str | None] | None = None

    @classmethod
    def of(
        cls,
        setup: Setup[Any],
        source: Source,
        labels: Sequence[str],
        remedies: Sequence[Planned],
        decision: Decision,
        trial: Callable[[str], Trial],
    ) -> Self:
        """Check ``save_model`` too, so that a mistake in it costs no fits."""
        shipping = cls(labels, remedies, trial, _obstacle(source, decision))
        if (wanted := setup.spec.save_model) is None:
            return shipping
        with setup.document.at("save_model"):
            if setup.document.table is not None:
                raise InputError("a model is trained on one table. Give that a study of its own.")
            if setup.out is None:
                raise InputError("needs a folder. Name one with out, or call result.model.")
            label, planned = shipping._chosen(*shipping._parts_of(wanted))
            _require_no_input(setup)
        require_own(setup.out, [MODEL_FILE])
        return replace(shipping, saved=(label, planned.info.name if planned else None))

    def _parts_of(self, text: str) -> tuple[str | None, str | None]:
        """Split LABEL+REMEDY. Either of the two may have a plus of its own."""
        label = max((c for c in self.labels if f"{text}+".startswith(f"{c}+")), key=len, default="")
        label = label or text.partition("+")[0]
        return label.strip() or None, text[len(label) + 1 :].strip() or None

    def _chosen(self, label: str | None, remedy: str | None) -> tuple[str, Planned | None]:
        if self.obstacle:
            raise InputError(f"This study has no model to ship, because {self.obstacle}.")
        if label is None and len(self.labels) > 1:
            raise InputError(f"Name one of the classifiers: {truncate_list(self.labels, 20)}.")
        label = self.labels[0] if label is None else choose("classifier", label, self.labels)
        tried = {p.info.name: p for p in self.remedies if label in p.labels}
        if remedy is None or (remedy == _NONE and remedy not in tried):
            return label, None
        try:
            planned = tried[choose("remedy", remedy, tried)]
        except InputError:
            others = f" It has tried {truncate_list(tried, 20)}." if tried else ""
            raise InputError(
                f"The study has not measured '{remedy:.60}' on {label}.{others} Add it to remedies."
            ) from None
        if reason := planned.remedy.unshippable:
            raise InputError(f"{planned.info.name} cannot be shipped, because {reason}.")
        return label, planned

    def model(self, label: str | None, remedy: str | None) -> TableClassifier:
        label, planned = self._chosen(label, remedy)
        try:
            return trained(replace(self.trial(label), remedy=planned.remedy if planned else None))
        except SpdoeError:
            raise
        except Exception as error:
            raise SpdoeError(f"{label} fails on all the rows: {in_words(error)}") from error


def _obstacle(source: Source, decision: Decision) -> str:
    if isinstance(source, Plasmode):
        return "its labels are simulated"
    if not isinstance(source, Tabular):
        return "its rows are simulated, so there is no table to train on"
    if source.data.bags is not None:
        return "it classifies bags, and a scikit-learn classifier answers for each row"
    if decision.threshold == LEAST_COST and decision.columns:
        return f"its decisions need each row's costs, from {truncate_list(decision.columns)}"
    return ""


def _require_no_input(setup: Setup[Any]) -> None:
    """Refuse to replace a model that the study itself reads."""
    assert setup.out is not None
    if not (present := digest_of(setup.out / MODEL_FILE)):
        return
    blocks = [block.as_written() for block in setup.spec.classifiers.values()]
    for text in _texts_in([blocks, getattr(setup.spec, "against", None)]):
        if digest_of(setup.folder / Path(text).expanduser()) == present:
            raise InputError(
                f"would replace {setup.out / MODEL_FILE}, which this study tests. Name another "
                "folder with --out."
            )


def _texts_in(value: Any) -> list[str]:
    if isinstance(value, Mapping | list):
        items = value.values() if isinstance(value, Mapping) else value
        return [text for item in items for text in _texts_in(item)]
    return [str(value)] if isinstance(value, str | Path) else []


def pickled(model: TableClassifier) -> bytes:
    try:
        return with_own_code(model)
    except Exception as error:
        raise SpdoeError(f"The model cannot be saved: {in_words(error)}") from None
