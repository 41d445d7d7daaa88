"""Write a result's tables, summary and reports to its output folder."""

import json
import math
import os
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from spdoe.errors import SpdoeError, SpdoeWarning

if TYPE_CHECKING:
    from spdoe.report.blocks import Report

#: A label such as -1 is a number, and no formula.
_FORMULA = re.compile(r"(?![-+]\d+(\.\d+)?\Z)\s*[=+\-@]|[\t\r]")
_CELLS_AT_ONCE = 500_000


def write_folder(
    folder: Path,
    tables: Mapping[str, pd.DataFrame],
    summary: Mapping[str, Any],
    report: "Callable[[], Report] | None",
    pdf: bool,
    others: Mapping[str, str | None] | None = None,
) -> list[Path]:
    """Write the tables, the summary and any other texts, then the reports; return their paths.

    A text of None stands for a file that this result does not have.
    """
    others = others or {}
    written = [
        replace_file(folder / f"{name}.csv", csv_pieces(table)) for name, table in tables.items()
    ]
    contents = {"summary.json": json.dumps(_plain(summary), indent=2, ensure_ascii=False) + "\n"}
    contents |= {name: text for name, text in others.items() if text is not None}
    written += [replace_file(folder / name, [text.encode()]) for name, text in contents.items()]
    if report is not None:
        from spdoe.report.render import NoPango, to_html, to_pdf

        html = to_html(report())
        written.append(replace_file(folder / "report.html", [html.encode()]))
        if pdf:
            try:
                written.append(replace_file(folder / "report.pdf", [to_pdf(html)]))
            except NoPango as error:
                warnings.warn(str(error), SpdoeWarning, stacklevel=2)
    for path in (folder / name for name in ("report.html", "report.pdf", *others)):
        if path not in written and path.exists():
            cure = "It is no longer needed." if path.name in others else "`spdoe report` renews it."
            message = f"{path} is left from an earlier run and may not match the tables. {cure}"
            warnings.warn(message, SpdoeWarning, stacklevel=2)
    return written


def replace_file(path: Path, pieces: Iterable[bytes]) -> Path:
    """Replace a file whole or not at all."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") as file:
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise SpdoeError(
            f"{path}: cannot be written: {error.strerror}. The fits are kept; once that is mended, "
            "`spdoe report` writes the files."
        ) from None
    finally:
        with suppress(OSError):
            draft.unlink()
    return path


def csv_pieces(table: pd.DataFrame) -> Iterator[bytes]:
    """Yield CSV in which no text is a formula to a spreadsheet: such text gets a leading '."""

    def inert(value: Any) -> Any:
        return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value

    step = _CELLS_AT_ONCE // max(table.shape[1], 1) + 1
    for start in range(0, max(len(table), 1), step):
        safe = table.iloc[start : start + step].copy()
        for name in table.select_dtypes(exclude=["number", "bool"]):
            safe[name] = safe[name].map(inert)
        text = safe.rename(columns=inert).to_csv(index=False, header=not start, lineterminator="\n")
        yield text.encode()


def _plain(value: Any) -> Any:
    """JSON has no NaN: it becomes null."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
