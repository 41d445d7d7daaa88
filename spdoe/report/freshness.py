"""Tell whether a folder's report would come out the same if it were made again.

The store's optional table ``renders`` has the digest of each report, with a digest of what it was
made from: the study, the tables, the summary, and the code that writes reports.
"""

import hashlib
import sqlite3
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

from spdoe.execution.ownership import digest_of, store_in


def content_digest(folder: Path, written: Iterable[Path]) -> str:
    """Return a digest of all that a report is made from: the code, the study and these files."""
    with store_in(folder) as store:
        study = store.execute("SELECT * FROM study").fetchall() if store else None
    about = _code_digest(), study, [(path.name, digest_of(path)) for path in written]
    return hashlib.sha256(repr(about).encode()).hexdigest()


def is_rendered(folder: Path, name: str, content: str) -> bool:
    """Tell whether the file ``name`` was made from this content digest and is unchanged since."""
    with suppress(sqlite3.Error), store_in(folder) as store:
        query = "SELECT digest FROM renders WHERE name = ? AND content = ?"
        known = store.execute(query, (name, content)).fetchone() if store else None
        return known == (digest_of(folder / name),)
    return False


def note_rendered(folder: Path, name: str, content: str) -> None:
    """Record in the store that the file ``name`` was made from this content digest."""
    with store_in(folder) as store:
        if store and not is_rendered(folder, name, content):
            store.execute("CREATE TABLE IF NOT EXISTS renders (name PRIMARY KEY, content, digest)")
            row = name, content, digest_of(folder / name)
            store.execute("INSERT OR REPLACE INTO renders VALUES (?, ?, ?)", row)


@cache
def _code_digest() -> str:
    sources = Path(__file__).parents[1].rglob("*.py")
    folder = files("spdoe._templates")
    templates = (f for f in (*folder.iterdir(), *(folder / "prose").iterdir()) if f.is_file())
    digest = hashlib.sha256(repr([version("matplotlib"), version("weasyprint")]).encode())
    for file in sorted([*sources, *templates], key=str):
        digest.update(file.read_bytes())
    return digest.hexdigest()
