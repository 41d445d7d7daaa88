"""The sections that all reports share: how the table was read, and how to repeat the study."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

from spdoe import __version__
from spdoe.execution.store import Environment, versions
from spdoe.inputs.dataset import TableFacts
from spdoe.report.blocks import Block, Code, Paragraph
from spdoe.report.tables import Column, table
from spdoe.report.words import listed

THESIS = (
    "U. M. Garczarek, Classification Rules in Standardized Partition Spaces, thesis, Dortmund 2002"
)


class Repeatable(Protocol):
    @property
    def seed(self) -> int: ...
    @property
    def text(self) -> str: ...
    @property
    def path(self) -> str | None: ...


def provenance(
    study: Repeatable,
    command: str,
    environments: Sequence[Environment],
    credit: str,
    *,
    seeded: bool = True,
) -> Iterator[Block]:
    yield Paragraph(
        (f"The seed is {study.seed}. " if seeded else "")
        + "With the same versions on the same kind of machine, this command gives the same numbers"
        + (" on any number of cores" if environments else "")
        + ":"
    )
    yield Code(command)
    if study.text:
        yield Paragraph(
            "The study, as it was run:" if study.path else "The study, to be saved as study.yaml:"
        )
        yield Code(study.text)
    made = dict.fromkeys(
        f"{made.day} with {_list_versions(made.versions)}" for made in environments
    )
    fits = f"The fits were made on {'; and on '.join(made)}. " if made else ""
    analysis = f"spdoe {__version__}" if made else _list_versions(versions())
    yield Paragraph(f"{fits}The analysis was made with {analysis}. {credit}")


def software(seed: int | None, environments: Sequence[Environment]) -> str:
    """Return the last sentence of a methods paragraph."""
    used = environments[-1].versions if environments else versions()
    main = {name: version for name, version in used.items() if name in ("Python", "scikit-learn")}
    seeded = "" if seed is None else f", with the seed {seed}"
    return f"The analysis was made with spdoe {__version__} ({_list_versions(main)}){seeded}."


def _list_versions(versions: Mapping[str, str]) -> str:
    return listed((f"{name} {version}" for name, version in versions.items()), 20)


MOST_COLUMNS = 70


def table_lines(facts: TableFacts | None) -> list[str]:
    return [f"Data: {' '.join(facts.notes)}"] if facts and facts.notes else []


def table_facts(facts: TableFacts | None) -> Iterator[Block]:
    if facts is None:
        return
    yield from (Paragraph(warning, style="limit") for warning in facts.warnings)
    if facts.notes:
        yield Paragraph(" ".join(facts.notes))
    rest = len(facts.columns) - len(shown := facts.shown(MOST_COLUMNS))
    yield from table(
        shown,
        Column.text("Column", "name"),
        Column.text("Read as", "role"),
        Column.text("Values", "content"),
        Column.of("Missing", lambda column: f"{column.missing:,}" if column.content else ""),
        caption="The columns as they were read."
        + (f" summary.json has {rest:,} more." if rest > 0 else ""),
    )
