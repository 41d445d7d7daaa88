"""Write a result's tables, summary and reports to its output folder."""

import os
import re
import shutil
import sqlite3
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from pydantic import TypeAdapter

from spdoe.errors import SpdoeError, SpdoeWarning
from spdoe.execution.ownership import (
    DRAFT,
    HTML,
    METHODS,
    PDF,
    SUMMARY,
    Wanted,
    digest_of,
    is_exported,
    record,
    require_own,
    writers,
)
from spdoe.report.freshness import content_digest, is_rendered, note_rendered

if TYPE_CHECKING:
    from spdoe.report.blocks import Report

#: Matches text that a spreadsheet would run as a formula. A label such as -1 is only a number.
_FORMULA = re.compile(r"(?![-+]\d+(\.\d+)?\Z)\s*[=+\-@]|[\t\r]")
_CELLS_PER_CHUNK = 500_000
#: This writes NaN and infinity, which JSON cannot hold, as null.
_JSON = TypeAdapter[Any](Any)


def write_folder(
    folder: Path,
    command: str,
    tables: Mapping[str, pd.DataFrame],
    summary: Mapping[str, Any],
    others: Mapping[str, str | None],
    build: "Callable[[], Report]",
    wanted: Wanted,
) -> list[Path]:
    """Write the tables, the summary and any other texts, then the reports; return their paths.

    A text of None stands for a file that this result does not have. A report that would come out
    the same as the one in the folder is not made again, and is not among the paths.
    """
    earlier, report = writers(folder), cache(build)
    exported = _exported(report()) if wanted.export else {}
    require_own(folder, list(exported))
    _keep_earlier(folder, command, earlier)

    def write(name: str, pieces: Iterable[bytes]) -> Path:
        return replace_file(folder, name, pieces, command)

    written = [write(f"{name}.csv", csv_pieces(table)) for name, table in tables.items()]
    contents = {SUMMARY: _JSON.dump_json(summary, indent=2).decode() + "\n"}
    contents |= {name: text for name, text in others.items() if text is not None}
    written += [write(name, [text.encode()]) for name, text in contents.items()]

    content = content_digest(folder, written)
    current = {name for name in (HTML, PDF, METHODS) if is_rendered(folder, name, content)}
    made = _rendered(report, [name for name in wanted.reports if name not in current])
    for name, file in chain(made, exported.items()):
        written.append(write(name, [file]))
        if name in (HTML, PDF, METHODS):
            with _writing(folder):
                note_rendered(folder, name, content)
    # An export is either renewed or outdated as a whole.
    kept = {name for name in earlier if is_exported(name) and METHODS in current and not exported}
    kept |= current | {path.relative_to(folder).as_posix() for path in written}
    optional = (name for name in earlier if name in (HTML, PDF, *others) or is_exported(name))
    with _writing(folder):
        for name in (outdated := sorted(set(optional) - kept)):
            (folder / name).unlink()
    if missed := [name for name in outdated if name in (HTML, PDF, METHODS)]:
        names = " and ".join("the export" if name == METHODS else name for name in missed)
        command = f"spdoe report{' --export' if METHODS in missed else ''}"
        message = f"Removed {names} of an earlier run from {folder}. `{command}` makes new files."
        warnings.warn(message, SpdoeWarning, stacklevel=2)
    return written


def _exported(report: "Report") -> dict[str, bytes]:
    from spdoe.report.export import exported

    return exported(report)


def _rendered(build: "Callable[[], Report]", names: list[str]) -> Iterator[tuple[str, bytes]]:
    """Yield these reports one at a time, so that the HTML is written even if the PDF fails."""
    if not names:
        return
    from spdoe.report.render import NoPango, Rendering

    rendering = Rendering(build(), [{HTML: "svg", PDF: "pdf"}[name] for name in names])
    if HTML in names:
        yield HTML, rendering.html().encode()
    if PDF in names:
        try:
            yield PDF, rendering.pdf()
        except NoPango as error:
            warnings.warn(str(error), SpdoeWarning, stacklevel=3)


def _keep_earlier(folder: Path, command: str, earlier: Mapping[str, str]) -> None:
    """Copy the output of another command into a subfolder, before its report is replaced."""
    with _writing(folder):
        for name, writer in earlier.items():  # older spdoe versions did not record their files
            record(folder, name, digest_of(folder / name), writer)
        if (other := earlier.get(SUMMARY, command)) == command:
            return
        places = (folder / (f"{other}-{n}" if n > 1 else other) for n in count(1))
        place = next(place for place in places if not os.path.lexists(place))
        place.mkdir()
        for name in (name for name, writer in earlier.items() if writer == other):
            (place / name).parent.mkdir(exist_ok=True)
            shutil.copy2(folder / name, place / name)
    message = f"{folder} held the output of `spdoe {other}`. That output is kept in {place}."
    warnings.warn(message, SpdoeWarning, stacklevel=3)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise SpdoeError(
            f"{path}: cannot be written: {getattr(error, 'strerror', error)}. The fits are kept; "
            "once that is fixed, `spdoe report` writes the files."
        ) from None


def replace_file(
    folder: Path, name: str, pieces: Iterable[bytes], command: str | None = None
) -> Path:
    """Replace a file atomically. If ``command`` is given, record it as the file's writer."""
    path = folder / name
    draft = path.with_name(f".{path.name}.{os.getpid()}{DRAFT}")
    try:
        with _writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            with draft.open("wb") as file:
                file.writelines(pieces)
                file.flush()
                os.fsync(file.fileno())
            if command:
                record(folder, name, digest_of(draft), command)
            draft.replace(path)
    finally:
        with suppress(OSError):
            draft.unlink()
    return path


def csv_pieces(table: pd.DataFrame) -> Iterator[bytes]:
    """Yield a table as chunks of CSV.

    Text that a spreadsheet would run as a formula gets a leading apostrophe.
    """

    def escape_formula(value: Any) -> Any:
        return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value

    step = _CELLS_PER_CHUNK // max(table.shape[1], 1) + 1
    for start in range(0, max(len(table), 1), step):
        safe = table.iloc[start : start + step].copy()
        for name in table.select_dtypes(exclude=["number", "bool"]):
            safe[name] = safe[name].map(escape_formula)
        text = safe.rename(columns=escape_formula).to_csv(
            index=False, header=not start, lineterminator="\n"
        )
        yield text.encode()
