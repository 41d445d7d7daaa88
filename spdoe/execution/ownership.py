"""Lock an output folder, and tell the files that spdoe wrote there from those it must not replace.

A folder's store lists the digest of every file that spdoe wrote there.
"""

import hashlib
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from spdoe.command import Command
from spdoe.errors import InputError
from spdoe.execution.store import FILE_NAME, is_current
from spdoe.execution.upgrade import writers_by_content

SUMMARY, HTML, PDF = "summary.json", "report.html", "report.pdf"
#: `--export` writes these files, and the files in the subfolders `figures` and `tables`.
METHODS, METHODS_TEX = "methods.txt", "methods.tex"
_LOCK = ".spdoe-lock"
#: The suffix of a file that is still being written.
DRAFT = ".spdoe-draft"


@dataclass(frozen=True)
class Wanted:
    """Which files to write besides the tables and the summary."""

    report: bool = True
    pdf: bool = True
    export: bool = False

    @property
    def reports(self) -> list[str]:
        return [] if not self.report else [HTML, PDF] if self.pdf else [HTML]


@contextmanager
def claimed(
    folder: Path | None, command: Command, wanted: Wanted, study: object = None
) -> Iterator[None]:
    """Lock an output folder, and raise if the command would replace a file that is not spdoe's.

    The folder's ``next.yaml`` is exempt if it is the ``study`` being run, even if it was edited,
    because `screen` keeps a copy of it under another name.
    """
    with locked(folder):
        if folder is not None:
            names = [*command.output_files, SUMMARY, *wanted.reports]
            if wanted.export:
                names += filter(is_exported, sorted({name for name, _ in _listed(folder)}))
            if isinstance(study, str | os.PathLike) and is_follow_up(Path(study), folder):
                names = [name for name in names if name != "next.yaml" or command.name != "screen"]
            require_own(folder, names)
        yield


def is_follow_up(study: Path, folder: Path) -> bool:
    return study.resolve() == (folder / "next.yaml").resolve()


def require_own(folder: Path, names: list[str]) -> None:
    """Raise if any of these files exists and is not exactly as spdoe wrote it."""
    present = [name for name in names if os.path.lexists(folder / name)]
    own = writers(folder) if present else {}
    if foreign := [name for name in present if name not in own]:
        raise InputError(
            f"{folder}: the results would replace {', '.join(foreign)}, which spdoe did not write "
            "or which has been edited since. Nothing was changed. Name another folder with --out, "
            f"or move {'those files' if len(foreign) > 1 else 'that file'} away."
        )


def is_exported(name: str) -> bool:
    return name in (METHODS, METHODS_TEX) or "/" in name


def writers(folder: Path) -> dict[str, str]:
    """Return the command that wrote each file of the folder that is still as spdoe wrote it."""
    if not (listed := _listed(folder)):
        return writers_by_content(folder)
    current_files = (
        (name, digest_of(folder / name)) for name in sorted({name for name, _ in listed})
    )
    return {file[0]: listed[file] for file in current_files if file in listed}


def _listed(folder: Path) -> dict[tuple[str, str], str]:
    """Return the command that wrote each version of each file, by the file's name and digest."""
    with suppress(sqlite3.Error), store_in(folder) as store:
        rows = store.execute("SELECT name, digest, command FROM files") if store else ()
        return {(name, digest): command for name, digest, command in rows}
    return {}


def record(folder: Path, name: str, digest: str, command: str) -> None:
    """List a file in the folder's store as written by ``command``.

    Call this before the file is renamed to its final name, so that a crash cannot leave it
    unlisted.
    """
    with store_in(folder) as store:
        if store:
            store.execute(
                "CREATE TABLE IF NOT EXISTS files (name TEXT NOT NULL, digest TEXT NOT NULL, "
                "command TEXT NOT NULL, PRIMARY KEY (name, digest))"
            )
            store.execute("INSERT OR IGNORE INTO files VALUES (?, ?, ?)", (name, digest, command))


def digest_of(path: Path) -> str:
    """Return a file's SHA-256 digest, or an empty string if the path is not a readable file."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return ""


@contextmanager
def store_in(folder: Path) -> Iterator[sqlite3.Connection | None]:
    """Yield a connection to the folder's store, or None if it has none in the current format."""
    if not (path := folder / FILE_NAME).is_file():
        yield None
        return
    with closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as connection:
        yield connection if is_current(connection) else None


@contextmanager
def locked(folder: Path | None) -> Iterator[None]:
    """Lock the folder. The operating system releases the lock however the process ends.

    The lock file stays beside a store: if it were removed, one process could lock the old file and
    another a new one. A folder that gets no store is left as it was, or removed if it is new.
    """
    if folder is None:
        yield
        return
    lock = FileLock(folder / _LOCK, blocking=False)
    try:
        created = [path for path in (folder, *folder.parents) if not path.exists()]
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise InputError(
            f"{folder}: another spdoe process is using this folder. Wait for it, or name another "
            "folder with --out; `spdoe report FOLDER --out OTHER` shows a study that is running."
        ) from None
    except OSError as error:
        raise InputError(
            f"{folder}: cannot be used as the output folder: {error.strerror}. Choose another."
        ) from None
    try:
        for draft in folder.glob(f".*{DRAFT}"):  # left by a process that was killed while writing
            draft.unlink(missing_ok=True)
        yield
    finally:
        with suppress(OSError):
            if not (folder / FILE_NAME).exists():
                (folder / _LOCK).unlink()
        lock.release()
        with suppress(OSError):
            for path in created:
                path.rmdir()
