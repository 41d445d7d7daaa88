"""Tell the files that spdoe wrote into an output folder from those that it must not replace.

A folder's store lists the digest of every file that spdoe wrote there. If there is no such list, a
file counts as spdoe's when it begins as expected and spdoe's summary or store is in the same
folder.
"""

import hashlib
import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from filelock import FileLock, Timeout

from spdoe.errors import InputError
from spdoe.execution.store import FILE_NAME, is_current

_COMPARISON_FILES = {
    "measures.csv": "classifier,scaling,",
    "pairs.csv": "first,second,measure,",
    "classes.csv": "classifier,class,rows,",
    "thresholds.csv": "classifier,class,threshold,",
    "curves.csv": "classifier,curve,",
    "influence.csv": "classifier,predictor,",
    "segments.csv": "classifier,column,value,",
}
_FAULT_FILES = {
    "segments.csv": "classifier,column,value,",
    "breaking.csv": "classifier,factor,measure,",
    "remedies.csv": "classifier,remedy,factor,",
    "requirements.xml": r"<\?xml .*\n<testsuites>\n  <testsuite name=",
}
_SEVERAL_TABLES_FILES = {"across.csv": "classifier,response,term,"}
#: The files that each command may write, with a regular expression for how each file begins.
#: A command always writes the first of its files.
FILES = {
    "screen": {
        "effects.csv": "classifier,response,term,effect,",
        "plan.csv": "run,",
        "results.csv": "run,replicate,",
        "next.yaml": "# The same study with ",
        "remedy_results.csv": "run,replicate,",
    }
    | _SEVERAL_TABLES_FILES
    | _FAULT_FILES,
    "stress": {
        "scan.csv": "column,fault,level,",
        "pairs.csv": "first,second,measure,change,",
        "crossed.csv": "faults,measure,",
        "interactions.csv": "first,second,measure,interaction,",
        "repeat.yaml": "# The study that spdoe stress ran",
    }
    | _FAULT_FILES,
    "compare": {
        "estimates.csv": "classifier,estimate,error,",
        "repeats.csv": "classifier,scaling,repeat,",
        "parameters.csv": "classifier,split,",
        "ranks.csv": "classifier,mean_rank,",
    }
    | _SEVERAL_TABLES_FILES
    | _COMPARISON_FILES,
    "score": {"scaled.csv": r".*\bassigned,"} | _COMPARISON_FILES,
    "tune": {"evaluations.csv": "evaluation,.*status,message"} | _SEVERAL_TABLES_FILES,
    "dynamic": {
        "errors.csv": "classifier,scaling,decoder,",
        "cycles.csv": "classifier,",
        "predictions.csv": "classifier,",
        "transitions.csv": "from,to,",
    },
    "analyze": {
        "anova.csv": "response,source,df,",
        "coefficients.csv": "response,term,",
        "natural.csv": "response,term,",
        "residuals.csv": "response,row,",
        "predictions.csv": "point,response,",
        "path.csv": "radius,response,",
        "means.csv": "response,factor,level,",
        "contrasts.csv": "response,factor,first,",
    },
    # The run sheets are meant to be filled in, so `sheets.require_unused` protects them instead.
    "design": {},
}
SUMMARY, HTML, PDF = "summary.json", "report.html", "report.pdf"
#: `--export` writes these files, and the files in the subfolders `figures` and `tables`.
METHODS, METHODS_TEX = "methods.txt", "methods.tex"
#: The number of characters at the start of a file that are matched against its pattern.
_MAX_CHARACTERS_READ = 10_000_000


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
    folder: Path | None, command: str, wanted: Wanted, study: object = None
) -> Iterator[None]:
    """Lock an output folder, and raise if the command would replace a file that is not spdoe's.

    The folder's ``next.yaml`` is exempt if it is the ``study`` being run, even if it was edited,
    because `screen` keeps a copy of it under another name.
    """
    with locked(folder):
        if folder is not None:
            names = [*FILES[command], SUMMARY, *wanted.reports]
            if wanted.export:
                names += filter(is_exported, sorted({name for name, _ in _listed(folder)}))
            if isinstance(study, str | os.PathLike) and is_follow_up(Path(study), folder):
                names = [name for name in names if name != "next.yaml" or command != "screen"]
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
        return _writers_by_content(folder)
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


def _writers_by_content(folder: Path) -> dict[str, str]:
    """Infer which command wrote each file from how the file begins, for lack of digests."""

    def matches(name: str, pattern: str) -> bool:
        with suppress(OSError):
            if (folder / name).is_file():
                with (folder / name).open(encoding="utf-8", errors="replace") as file:
                    return bool(re.match(pattern, file.read(_MAX_CHARACTERS_READ)))
        return False

    has_summary = matches(SUMMARY, r'(?s)\{\n  "title": .*\n  "limits": \[')
    if not (has_summary or (folder / FILE_NAME).is_file()):
        return {}
    last_run_at = {
        command: (folder / first).stat().st_mtime
        for command, files in FILES.items()
        for first in list(files)[:1]
        if matches(first, files[first])
        and (command != "score" or matches("measures.csv", files["measures.csv"]))
    }
    last, writer_of = "design", dict[str, str]()
    for last in sorted(last_run_at, key=last_run_at.__getitem__):
        writer_of |= {name: last for name, pattern in FILES[last].items() if matches(name, pattern)}
    if has_summary:
        writer_of |= {name: last for name in (SUMMARY, HTML, PDF) if (folder / name).is_file()}
        exported = chain(*map(folder.glob, ("figures/*", "tables/*.tex", METHODS, METHODS_TEX)))
        marked = (path for path in exported if path.is_file() and b"spdoe" in path.read_bytes())
        writer_of |= {path.relative_to(folder).as_posix(): last for path in marked}
    return writer_of



_NAME = ".spdoe-lock"
#: The suffix of a file that is still being written.
DRAFT = ".spdoe-draft"


@contextmanager
def locked(folder: Path | None) -> Iterator[None]:
    """Lock the folder. The operating system releases the lock however the process ends.

    The lock file stays beside a store: if it were removed, one process could lock the old file and
    another a new one. A folder that gets no store is left as it was, or removed if it is new.
    """
    if folder is None:
        yield
        return
    lock = FileLock(folder / _NAME, blocking=False)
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
                (folder / _NAME).unlink()
        lock.release()
        with suppress(OSError):
            for path in created:
                path.rmdir()
