"""The SQLite file in an output folder: the study last run there, and every fit ever finished."""

import json
import sqlite3
from collections.abc import Container, Iterable, Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from datetime import date
from functools import cache
from importlib.metadata import version
from io import BytesIO
from pathlib import Path
from platform import python_version
from typing import Any

import numpy as np

from spdoe.errors import InputError, SpdoeError

FILE_NAME = "store.sqlite"
#: Kept in SQLite's user_version. A change of layout raises it and brings a migration.
FORMAT = 1
_APPLICATION_ID = int.from_bytes(b"spdo")
_LIBRARIES = ("spdoe", "numpy", "scipy", "scikit-learn", "statsmodels", "pandas", "pydoe")

#: Among a failure's measures: it is tried again by a run whose time limit is longer than this.
PATIENCE = "patience"

_SCHEMA = f"""
BEGIN;
CREATE TABLE study (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    kind TEXT NOT NULL,
    description TEXT NOT NULL
);
CREATE TABLE environments (id INTEGER PRIMARY KEY, day TEXT NOT NULL, versions TEXT NOT NULL);
CREATE TABLE fits (
    recipe TEXT NOT NULL,
    replicate INTEGER NOT NULL,
    status TEXT NOT NULL,
    message TEXT NOT NULL,
    measures TEXT NOT NULL,
    details BLOB,
    seconds REAL NOT NULL,
    environment INTEGER NOT NULL REFERENCES environments,
    PRIMARY KEY (recipe, replicate)
);
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT};
COMMIT;
"""


@dataclass(frozen=True)
class Record:
    """One finished fit."""

    #: A digest of everything but the replicate that the result depends on.
    cache_key: str
    replicate: int
    status: str
    message: str = ""
    measures: dict[str, Any] = field(default_factory=dict)
    #: Bulkier output, such as memberships to draw: plain data, or nothing but arrays.
    details: dict[str, Any] | None = None
    seconds: float = 0.0
    environment: int = 0


def gravest(records: Iterable[Record]) -> Record:
    """Return the first that failed or, if none did, the first that warned."""
    return min(records, key=lambda record: (record.status == "ok", not record.message))


@dataclass(frozen=True)
class Environment:
    """When, and with which versions, some fits were made."""

    day: str
    versions: dict[str, str]


class Store:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection
        self._environment: int | None = None
        self._forgot = False

    def describe(self, kind: str, description: str) -> None:
        """Record which study the folder now holds. Fits of earlier studies stay for reuse."""
        self._db.execute("INSERT OR REPLACE INTO study VALUES (1, ?, ?)", (kind, description))

    def study(self) -> tuple[str, str]:
        row = self._db.execute("SELECT kind, description FROM study").fetchone()
        if row is None:
            raise InputError("The store holds no study yet. Run one into this folder first.")
        return row

    def add(self, *records: Record) -> None:
        """Commit some fits, all or none."""
        with self._db:
            self._db.execute("BEGIN")
            environment = (
                self._environment
                or self._db.execute(
                    "INSERT INTO environments (day, versions) VALUES (?, ?)",
                    (date.today().isoformat(), json.dumps(versions())),
                ).lastrowid
            )
            self._db.executemany(
                "INSERT OR REPLACE INTO fits VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                ((r.cache_key, r.replicate, r.status, r.message, json.dumps(r.measures),
                  _packed(r.details), r.seconds, environment) for r in records),
            )  # fmt: skip
        self._environment = environment

    def forget_failures(self, time_limit: float | None) -> None:
        """Drop the failures that this run may mend, the first time that this is called."""
        if not self._forgot:
            self._db.execute(
                "DELETE FROM fits WHERE status = 'failed' AND json_extract(measures, ?) < ?",
                (f"$.{PATIENCE}", time_limit or float("inf")),
            )
        self._forgot = True

    def adopt(self, other: "Store", cache_keys: Iterable[str]) -> None:
        """Copy another store's fits of these cache keys, with their environments."""
        known = {(day, v): id_ for id_, day, v in self._db.execute("SELECT * FROM environments")}
        made = {id_: (day, v) for id_, day, v in other._db.execute("SELECT * FROM environments")}
        with self._db:
            self._db.execute("BEGIN")
            for cache_key in cache_keys:
                for *row, id_ in other._db.execute(
                    "SELECT * FROM fits WHERE recipe = ?", (cache_key,)
                ):
                    if made[id_] not in known:
                        known[made[id_]] = self._db.execute(
                            "INSERT INTO environments (day, versions) VALUES (?, ?)", made[id_]
                        ).lastrowid
                    self._db.execute(
                        "INSERT OR IGNORE INTO fits VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                        (*row, known[made[id_]]),
                    )

    def finished(self, cache_key: str) -> set[int]:
        """Return the replicates of a cache key that need no fit."""
        rows = self._db.execute("SELECT replicate FROM fits WHERE recipe = ?", (cache_key,))
        return {replicate for (replicate,) in rows}

    def records(self, cache_key: str, replicates: int, *, details: bool = True) -> Iterator[Record]:
        """Yield a cache key's fits in the first so many replicates."""
        for replicate, status, message, measures, bulk, *rest in self._db.execute(
            f"SELECT replicate, status, message, measures, {'details' if details else 'NULL'}, "
            "seconds, environment FROM fits WHERE recipe = ? AND replicate <= ? ORDER BY replicate",
            (cache_key, replicates),
        ).fetchall():
            parsed = json.loads(measures), _unpacked(bulk)
            yield Record(cache_key, replicate, status, message, *parsed, *rest)

    def environments(self, used: Container[int]) -> list[Environment]:
        rows = self._db.execute("SELECT id, day, versions FROM environments")
        return [Environment(day, json.loads(found)) for id_, day, found in rows if id_ in used]


@cache
def versions() -> dict[str, str]:
    return {"Python": python_version()} | {name: version(name) for name in _LIBRARIES}


def _packed(details: dict[str, Any] | None) -> str | memoryview | None:
    if not (details and all(isinstance(value, np.ndarray) for value in details.values())):
        return None if details is None else json.dumps(details)
    np.savez(archive := BytesIO(), allow_pickle=False, **details)
    return archive.getbuffer()


def _unpacked(stored: str | bytes | None) -> dict[str, Any] | None:
    if isinstance(stored, bytes):
        return dict(np.load(BytesIO(stored), allow_pickle=False))
    return json.loads(stored or "null")


@contextmanager
def open_store(folder: Path | None, *, write: bool) -> Iterator[Store]:
    """Open a folder's store, creating both if ``write`` is set. With no folder, work in memory."""
    path = None if folder is None else folder / FILE_NAME
    target = ":memory:"
    if path is not None:
        if write:
            path.parent.mkdir(parents=True, exist_ok=True)
        elif not path.is_file():
            raise InputError(
                f"{folder}: there is no {FILE_NAME} here. Name the output folder of a study."
            )
        target = str(path)
    try:
        # No isolation level: every statement commits by itself.
        with closing(sqlite3.connect(target, timeout=60, isolation_level=None)) as connection:
            _check_format(connection, path, write)
            with _logged_ahead(connection) if write else nullcontext():
                yield Store(connection)
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname in ("SQLITE_NOTADB", "SQLITE_CORRUPT"):
            raise InputError(
                f"{path}: this is not a sound spdoe store ({error}). "
                "Move it away or choose another output folder."
            ) from None
        hint = " Is the disk full?" * error.sqlite_errorname.startswith("SQLITE_IOERR")
        raise SpdoeError(
            f"{path}: {error}.{hint} The fits finished before this are kept."
        ) from None


@contextmanager
def _logged_ahead(connection: sqlite3.Connection) -> Iterator[None]:
    """Commit through a write-ahead log, which does not wait for the disk nor for a reader.

    Afterwards the store is one file again, unless it is being read or the disk is full.
    """
    if connection.execute("PRAGMA journal_mode = WAL").fetchone() == ("wal",):
        connection.execute("PRAGMA synchronous = NORMAL")
    try:
        yield
    finally:
        with suppress(sqlite3.Error):
            connection.execute("PRAGMA busy_timeout = 500")
            connection.execute("PRAGMA journal_mode = DELETE")


def _check_format(connection: sqlite3.Connection, path: Path | None, write: bool) -> None:
    def ask(query: str) -> int:
        return connection.execute(query).fetchone()[0]

    if write and not ask("SELECT count(*) FROM sqlite_master"):
        connection.executescript(_SCHEMA)
    if ask("PRAGMA application_id") != _APPLICATION_ID:
        raise InputError(f"{path}: this is not a spdoe store. Choose another output folder.")
    if (found := ask("PRAGMA user_version")) > FORMAT:
        raise InputError(
            f"{path}: the store has format {found}, and this spdoe reads up to {FORMAT}. "
            "Upgrade spdoe."
        )
