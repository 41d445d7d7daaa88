"""What every study of classifiers records about itself, whichever command runs it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from spdoe.evaluation.learner import Classifier
from spdoe.evaluation.measures import SKILL, known_measure
from spdoe.evaluation.measures.measure import MeasureInfo
from spdoe.evaluation.notice import Notice
from spdoe.evaluation.scoring import Judging
from spdoe.evaluation.sources import Source
from spdoe.inputs.dataset import TableFacts
from spdoe.inputs.document import as_yaml
from spdoe.inputs.shell import command_line
from spdoe.studies.measure_block import Measuring
from spdoe.studies.notices import model_notices, table_facts
from spdoe.studies.setup import Setup
from spdoe.studies.stored import Stored

#: The options that the command line of a report states even where the study file gives them.
_STATED = ("seed", "replicates", "evaluations")


@dataclass(frozen=True, kw_only=True)
class Record(Stored):
    title: str
    seed: int
    #: The study file with its defaults filled in.
    text: str = ""
    #: The study's file, if that and the command-line ``options`` repeat the study.
    path: str | None = None
    options: tuple[str, ...] = ()
    table: TableFacts | None = None
    judging: Judging = field(default_factory=Judging)
    notices: tuple[Notice, ...] = ()

    def measure(self, name: str) -> MeasureInfo:
        return SKILL if name == SKILL.name else known_measure(name, self.judging.measures)

    def repeated_by(self, command: str) -> str:
        """Return the command line that runs the study again."""
        words = ["spdoe", command, self.path or "study.yaml"]
        for name in _STATED:
            if (value := getattr(self, name, None)) is not None:
                words += [f"--{name}", str(value)]
        return command_line([*words, *self.options])


def record(
    setup: Setup[Any],
    source: Source,
    models: Mapping[str, Classifier],
    measuring: Measuring,
    title: str,
    as_run: Mapping[str, Any],
    remarks: Iterable[Notice] = (),
) -> Record:
    """Describe a study, and warn of doubts about its table and its models.

    ``title`` is used if the study gives none. ``as_run`` is the content of a study file that would
    repeat it, and ``remarks`` are the command's own notices.
    """
    return Record(
        title=setup.spec.title or title,
        seed=setup.spec.seed,
        text=as_yaml(as_run),
        path=setup.path,
        options=setup.flags(*_STATED) if setup.path else (),
        table=table_facts(source, models),
        judging=measuring.judging,
        notices=tuple(
            dict.fromkeys([*model_notices(setup, models, source), *measuring.notices, *remarks])
        ),
    )
