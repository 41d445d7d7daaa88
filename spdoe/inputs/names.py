"""The name that a table's file gives to a study and its output folder."""

from os import PathLike
from pathlib import Path


def table_stem(path: str | PathLike[str]) -> str:
    """Return a file's name without its endings, so that ``sales.csv.gz`` gives ``sales``."""
    path = Path(path)
    return Path(path.stem).stem if path.suffix.casefold() == ".gz" else path.stem
