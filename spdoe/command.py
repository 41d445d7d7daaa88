"""The declaration of a command, from which its function, its flags and its help are all made.

This module, and the ``spec.py`` that declares each command, load quickly for `--help`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any, get_args

from pydantic import BaseModel

from spdoe import _COMMANDS
from spdoe.inputs.keys import BUNDLED

NAMES = tuple(_COMMANDS.values())


@dataclass(frozen=True)
class Argument:
    """Something that a command takes which is not a key of its study, such as the study's file."""

    name: str
    description: str
    required: bool = True
    #: Its name in the help of the command line, if that is another.
    metavar: str = ""
    #: If it is an option on the command line, the word that stands for its value.
    flag: str = ""
    many: bool = False


@dataclass(frozen=True)
class Option:
    """A Python keyword of a command. `spdoe.inputs.schema.key` explains ``flag`` and ``usual``."""

    name: str
    description: str
    flag: str | None
    #: bool, int, float, or object for anything else.
    kind: type = object
    default: Any = None
    usual: str = ""
    #: Where its key stands in a study file. It is empty for an option that is no key.
    path: tuple[str, ...] = ()

    @property
    def shown_default(self) -> str:
        """The default in words, or nothing if the option is simply off or empty."""
        is_plain = self.default not in (None, (), [], {}) and self.flag != ""
        return self.usual or (str(self.default).lower() if is_plain else "")

    @property
    def help(self) -> str:
        return self.description + (
            f" Default: {self.shown_default}." if self.shown_default not in ("", "required") else ""
        )


STUDY = Argument("study", "The study file. From Python, also a dict with the same keys.")
TARGET = Argument(
    "target",
    "The column of class labels. From Python, also the labels themselves.",
    required=False,
    flag="COLUMN",
)
TABLE = (
    "A table is a CSV, TSV, xlsx, Parquet or ARFF file, or a bundled one: "
    f"{', '.join(BUNDLED)}. From Python, also a DataFrame or an array."
)
OUT = Option(
    "out",
    "The folder for the tables, the reports and the finished fits, which the same command reuses. "
    "From Python, nothing is written without it.",
    "FOLDER",
    usual="reports/<file stem>",
)
JOBS = Option(
    "jobs", "The number of processes. No result depends on it.", "N", int, usual="all cores"
)
WRITING = (
    Option("report", "Write the HTML and PDF reports.", "", bool, True),
    Option("pdf", "Write the PDF report.", "", bool, True),
    Option(
        "export",
        "Also write figures as SVG and PDF, tables as LaTeX, and a methods paragraph.",
        "",
        bool,
        False,
    ),
)
FITTING = (
    Option("time_limit", "A fit that takes longer is recorded as failed.", "SECONDS", float),
    Option("retry_failed", "Try again the fits that failed in an earlier run.", "", bool, False),
    Option("scheduler", "Run the fits on the Dask scheduler at this address.", "ADDRESS"),
)
WORKER_SETTINGS = tuple(option.name for option in (JOBS, *FITTING))


@dataclass(frozen=True)
class Command:
    """What a command takes and writes. Its work is done by the `Steps` in its ``run.py``."""

    name: str
    description: str
    spec: type[BaseModel]
    arguments: Sequence[Argument]
    #: The tables and other files that it may write, besides the summary and the reports.
    files: Sequence[str]
    #: The keys of shared blocks that do not apply to it.
    without: Sequence[str] = ()
    #: Whether it fits classifiers, and what its progress is counted in.
    fits: bool = True
    counts: str = "fits"
    #: Whether it can be run on each of several tables.
    several: bool = False
    #: The argument after whose file the output folder is named by default, if not the first.
    named_after: str = ""

    @cached_property
    def keys(self) -> dict[str, Option]:
        """The study's keys, and those of its inner blocks whose names are still free."""
        taken = {*self.without, *(argument.name for argument in self.arguments)}
        keys: dict[str, Option] = {}
        for option in sorted(options_of(self.spec), key=lambda option: len(option.path)):
            if option.name not in taken:
                keys.setdefault(option.name, option)
        return keys

    @property
    def settings(self) -> tuple[Option, ...]:
        """The options that say where and how to run, and change no result."""
        return OUT, JOBS, *(FITTING if self.fits else ()), *WRITING

    @property
    def output_files(self) -> tuple[str, ...]:
        return *self.files, *(["across.csv"] if self.several else [])

    def module(self, name: str) -> Any:
        return import_module(f"spdoe.commands.{self.name}.{name}")


def command(name: str) -> Command:
    return import_module(f"spdoe.commands.{name}.spec").COMMAND


def options_of(block: type[BaseModel], *path: str) -> Iterator[Option]:
    """Yield the keys that a block and its inner blocks declare with `key`."""
    for name, field in block.model_fields.items():
        about: Any = field.json_schema_extra
        if about is None:
            continue
        types = get_args(field.annotation) if type(None) in get_args(field.annotation) else ()
        kind = next((t for t in (bool, int, float) if t in (field.annotation, *types)), object)
        default = None if field.is_required() else field.default
        usual = "required" if field.is_required() else about["usual"]
        yield Option(
            name, field.description or "", about["flag"], kind, default, usual, (*path, name)
        )
        if about["inner"]:
            yield from options_of(about["inner"], *path, name)
