"""What the stored studies of `screen` and `stress` share, and how it is read from a study file."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from spdoe.evaluation.faults import TRAIN
from spdoe.evaluation.learner import Classifier
from spdoe.evaluation.settings import Values, changed
from spdoe.evaluation.sources import Source
from spdoe.execution.jobs import cache_key_of
from spdoe.inputs.document import is_plain
from spdoe.robustness.limits import sizes_that_matter
from spdoe.robustness.remedies import Planned, RemedyInfo, remedy_notices
from spdoe.robustness.requirements import Known, Requirement
from spdoe.studies.measure_block import Measuring
from spdoe.studies.record import Record, record
from spdoe.studies.setup import Setup
from spdoe.studies.stored import relative


@dataclass(frozen=True, kw_only=True)
class FaultStudy(Record):
    #: A phrase that describes the data, and the names of the classes.
    data: str
    classes: tuple[str, ...]
    #: The folder that the study's relative paths start from. In the store it is relative to the
    #: store's folder. It is None if no follow-up study file could repeat the study, because it
    #: holds Python objects or is one table of a study of several.
    folder: str | None = None
    #: A digest of the data, by which a later study can tell whether it has the same data.
    data_digest: str = ""
    #: By measure, the smallest change that matters, where the study gives one.
    sizes: dict[str, float] = field(default_factory=dict)
    requirements: tuple[Requirement, ...] = ()
    remedies: tuple[RemedyInfo, ...] = ()
    #: If the rows are grouped, the fewest independent rows that a class is worth.
    class_worth: float | None = None

    def kept_in(self, store: Path | None) -> Self:
        """Make ``folder`` relative to the store, so that study and output can be moved together."""
        folder = relative(Path(self.folder), store) if self.folder and store else None
        return replace(self, folder=folder)

    def found_in(self, store: Path) -> Self:
        return replace(self, folder=self.folder and str((store / self.folder).resolve()))


def fault_study(
    setup: Setup[Any],
    source: Source,
    models: Mapping[str, Classifier],
    measuring: Measuring,
    remedies: list[Planned],
    title: str,
    spelled: Mapping[str, Any],
    faults: Collection[str],
    clean: Values,
    against: str | None = None,
) -> FaultStudy:
    """Check the keys that both commands have, and warn of doubts about the table and the models.

    ``spelled`` has the command's own keys as a study file would repeat them. ``faults`` has the
    names that a requirement can be under, and ``clean`` the settings that count as clean data.
    ``against`` is as in `Known`.
    """
    spec, digest = setup.spec, _data_digest(source, clean)
    known = Known(setup, source, measuring, spec.classifiers, faults, digest, against)
    classifiers = {label: block.as_written() for label, block in spec.classifiers.items()}
    as_run = spec.as_run(classifiers=classifiers, **spelled)
    as_run.pop("save_model", None)  # a follow-up study may not have that classifier
    repeatable = is_plain(as_run) and setup.document.table is None
    sizes = sizes_that_matter(setup, measuring.judging.measures)
    requirements = tuple(known.requirement(b, "require", i) for i, b in enumerate(spec.require))
    remarks = remedy_notices(remedies, models)
    shared = record(setup, source, models, measuring, title, as_run, remarks)
    return FaultStudy(
        **vars(shared),
        data=source.describe(),
        classes=source.classes,
        folder=str(setup.folder.resolve()) if repeatable else None,
        data_digest=digest,
        sizes=sizes,
        requirements=requirements,
        remedies=tuple(planned.info for planned in remedies),
    )


def _data_digest(source: Source, clean: Values) -> str:
    """Digest the rows that are tested under the ``clean`` settings.

    How a model is trained is part of the model, so the faults of training rows do not count. Nor
    does a fault of the user's own, whose first level is taken to change nothing.
    """
    settings = {
        name: value
        for name, value in changed(clean, source.settings).items()
        if not ((fault := source.known_faults.of(name)) and (fault.own or fault.stages == TRAIN))
    }
    return cache_key_of(source.identity() | ({"settings": settings} if settings else {}))
