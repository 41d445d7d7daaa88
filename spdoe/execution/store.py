"""The SQLite file in an output folder: the study last run there, and every fit ever finished."""

import json
import sqlite3
import warnings
from collections.abc import Container, Iterable, Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from datetime import date
from io import BytesIO
from pathlib import Path
from platform import python_version
from typing import Any, NamedTuple
from zipfile import BadZipFile, is_zipfile

import numpy as np
import psutil

from spdoe import __version__
from spdoe.constants import PREDICTIONS_MB
from spdoe.errors import InputError, SpdoeError, SpdoeWarning
from spdoe.execution.upgrade import upgrade_fit, upgrade_study, upgrade_tables
from spdoe.usercode.libraries import BASIC, installed

FILE_NAME = "store.sqlite"
#: The format number, kept in SQLite's user_version. A change of layout must increase it and add a
#: step to `upgrade_tables`.
FORMAT = 2
_APPLICATION_ID = int.from_bytes(b"spdo")

#: Large pages make predictions nearly twice as quick to write.
_SCHEMA = f"""
PRAGMA page_size = 16384;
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
CREATE TABLE predictions (
    fit_key TEXT NOT NULL,
    replicate INTEGER NOT NULL,
    message TEXT NOT NULL,
    environment INTEGER NOT NULL REFERENCES environments,
    arrays BLOB NOT NULL,
    PRIMARY KEY (fit_key, replicate)
);
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT};
COMMIT;
"""
#: File systems that are known not to be on a network.
_LOCAL = (
    "apfs", "btrfs", "ext2", "ext3", "ext4", "f2fs", "hfs", "ntfs", "overlay", "refs", "tmpfs",
    "ufs", "xfs", "zfs",
)  # fmt: skip

#: A key in a failed fit's measures. A run whose time limit exceeds its value retries the fit.
PATIENCE = "patience"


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
    #: For a record not yet stored, the key and the packed arrays of any new predictions.
    predictions: tuple[str, bytes] | None = None


@dataclass(frozen=True)
class Kept:
    """The predictions of an earlier fit, with any warning that it gave."""

    message: str
    environment: int
    arrays: bytes

    @property
    def is_whole(self) -> bool:
        return is_zipfile(BytesIO(self.arrays))


class Batch(NamedTuple):
    """The fits that one classifier made in one run of a command."""

    origin: str
    environment: int


def gravest(records: Iterable[Record]) -> Record:
    """Return the first failed record, else the first with a warning, else the first."""
    return min(records, key=lambda record: (record.status == "ok", not record.message))


@dataclass(frozen=True)
class Environment:
    """When, and with which versions, some fits were made."""

    day: str
    versions: dict[str, str]


class Store:
    def __init__(self, connection: sqlite3.Connection, budget: float = 0) -> None:
        """``budget`` is the number of megabytes of predictions that the store may hold."""
        self._db, self._budget = connection, budget
        #: The keys of this study's predictions, and the bytes that are left for them.
        self._wanted: set[str] = set()
        self._room: float | None = None
        self._full = not budget
        self._environment: int | None = None
        #: The versions of the libraries that this run's classifiers use.
        self._libraries: dict[str, str] = {}
        #: Whether a study is being run, which begins with `forget_failures`.
        self._running = False
        #: For each batch of earlier fits, what this run has checked of it.
        self.checked: dict[Batch, set[str]] = {}
        #: By their numbers in another store, the environments that this run has copied.
        self._adopted: dict[int, int] = {}
        #: Today's names for the measures of the study that has been read, where they differ.
        self._names: dict[str, str] = {}

    def describe(self, kind: str, description: str) -> None:
        """Record which study the folder now holds. Fits of earlier studies stay for reuse."""
        self._db.execute("INSERT OR REPLACE INTO study VALUES (1, ?, ?)", (kind, description))
        self._names = {}

    def study(self) -> tuple[str, str]:
        """Return the kind of study that the folder holds, and its JSON in today's shape."""
        row = self._db.execute("SELECT kind, description FROM study").fetchone()
        if row is None:
            raise InputError("The store holds no study yet. Run one into this folder first.")
        kind, description = row
        description, self._names = upgrade_study(kind, description)
        return kind, description

    def add(self, *records: Record) -> None:
        """Commit some fits, all or none."""
        with self._db:
            self._db.execute("BEGIN")
            environment = self._environment or self._new_environment(
                date.today().isoformat(), json.dumps(versions() | self._libraries)
            )
            self._db.executemany(
                "INSERT OR REPLACE INTO fits VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                ((r.cache_key, r.replicate, r.status, r.message, json.dumps(r.measures),
                  _packed(r.details), r.seconds, r.environment or environment) for r in records),
            )  # fmt: skip
            for record in records:
                if record.predictions and self._has_room(len(record.predictions[1])):
                    key, arrays = record.predictions
                    self._db.execute(
                        "INSERT OR REPLACE INTO predictions VALUES (?, ?, ?, ?, ?)",
                        (key, record.replicate, record.message, environment, arrays),
                    )
        self._environment = environment

    def _new_environment(self, day: str, versions: str) -> int:
        insert = "INSERT INTO environments (day, versions) VALUES (?, ?)"
        return self._db.execute(insert, (day, versions)).lastrowid or 0

    def uses(self, libraries: dict[str, str]) -> None:
        """Record these versions with the fits of this run."""
        if not libraries.items() <= self._libraries.items():
            self._libraries |= dict(sorted(libraries.items()))
            row = json.dumps(versions() | self._libraries), self._environment
            self._db.execute("UPDATE environments SET versions = ? WHERE id = ?", row)

    def earlier(
        self, cache_key: str, fit_key: str | None, replicates: int
    ) -> Iterator[tuple[int, int, dict[str, Any] | None]]:
        """Yield the first replicate that each earlier run has left for these keys.

        With it come its environment and, if it failed, its measures. Failures count separately.
        """
        rows = self._db.execute(
            "SELECT min(replicate), environment, failure FROM ("
            "SELECT replicate, environment, CASE WHEN status != 'ok' THEN measures END AS failure "
            "FROM fits WHERE recipe = :cache_key "
            "UNION ALL SELECT replicate, environment, NULL FROM predictions "
            "WHERE fit_key = :fit_key "
            "AND replicate NOT IN (SELECT replicate FROM fits WHERE recipe = :cache_key)"
            ") WHERE replicate <= :most AND environment IS NOT :now GROUP BY environment, failure",
            {"cache_key": cache_key, "fit_key": fit_key}
            | {"most": replicates, "now": self._environment},
        )
        for replicate, environment, failure in rows.fetchall():
            yield replicate, environment, failure and json.loads(failure)

    def seconds_in(self, environment: int) -> float:
        query = "SELECT total(seconds) FROM fits WHERE environment = ?"
        return self._db.execute(query, (environment,)).fetchone()[0]

    def outdated(self) -> set[Batch]:
        """Return the batches that any run has found to be outdated."""
        if not self._db.execute("SELECT 1 FROM sqlite_master WHERE name = 'outdated'").fetchone():
            return set()
        return {Batch(*row) for row in self._db.execute("SELECT * FROM outdated")}

    def discard(
        self, outdated: set[Batch], mended: set[Batch], keys: Iterable[tuple[str, str, str | None]]
    ) -> None:
        """Delete the fits of ``outdated`` batches, and the failures of ``mended`` ones.

        ``keys`` holds the origin, cache key and fit key of each job at hand. The outdated batches
        are remembered, so that their other fits are deleted when a later round or study meets them.
        """
        if not (batches := outdated | mended):
            return
        with self._db:
            self._db.execute("BEGIN")
            self._db.execute(
                "CREATE TABLE IF NOT EXISTS outdated "
                "(origin, environment, PRIMARY KEY (origin, environment))"
            )
            self._db.executemany("INSERT OR IGNORE INTO outdated VALUES (?, ?)", outdated)
            for origin, cache_key, fit_key in keys:
                for batch in (batch for batch in batches if batch.origin == origin):
                    where = "= ? AND environment = ? AND"
                    rest = batch.environment, batch in outdated
                    fits = f"DELETE FROM fits WHERE recipe {where} (? OR status != 'ok')"
                    self._db.execute(fits, (cache_key, *rest))
                    predictions = f"DELETE FROM predictions WHERE fit_key {where} ?"
                    self._db.execute(predictions, (fit_key, *rest))
        self._room = None

    def forget_if_older(self, cache_key: str, source: str, replicates: range) -> None:
        """Delete a result that was computed from these fits, unless they are the same fits."""
        self._db.execute(
            "DELETE FROM fits AS result WHERE recipe = ? AND ? > (SELECT count(*) FROM fits "
            "WHERE recipe = ? AND replicate BETWEEN ? AND ? AND environment <= result.environment)",
            (cache_key, len(replicates), source, replicates[0], replicates[-1]),
        )

    def wants_predictions(self, fit_keys: Iterable[str]) -> None:
        """Mark predictions as used by this study. Others may be deleted to make room for them."""
        self._wanted.update(fit_keys)

    def predictions(self, fit_key: str | None, replicate: int) -> Kept | None:
        row = self._db.execute(
            "SELECT message, environment, arrays FROM predictions "
            "WHERE fit_key = ? AND replicate = ?",
            (fit_key, replicate),
        ).fetchone()
        return row and Kept(*row)

    def kept_predictions(self) -> set[tuple[str, int]]:
        """Return the key and the replicate of all stored predictions."""
        return set(self._db.execute("SELECT fit_key, replicate FROM predictions"))

    def _has_room(self, size: int) -> bool:
        if self._full or not self._budget:
            return False
        if self._room is None or self._room < size:
            query = "SELECT fit_key, sum(length(arrays)) FROM predictions GROUP BY fit_key"
            held = dict(self._db.execute(query).fetchall())
            self._room = self._budget * 1e6 - sum(held.values())
            for key in held.keys() - self._wanted if self._room < size else ():
                self._db.execute("DELETE FROM predictions WHERE fit_key = ?", (key,))
                self._room += held[key]
        self._room -= size
        if self._room < 0:
            self._full = True
            warnings.warn(
                f"The predictions have reached the budget of {self._budget:g} MB. This study's "
                "results are complete, but another measure, threshold or segment would make its "
                "remaining fits again. Raise keep_predictions to keep more.",
                SpdoeWarning,
                stacklevel=2,
            )
        return not self._full

    def forget_failures(self, time_limit: float | None, *, every: bool = False) -> None:
        """On the first call, delete damaged fits and the failures that this run should retry."""
        if self._running:
            return
        self._running = True
        # Python writes NaN and Infinity, which SQLite's JSON does not know.
        invalid = "NOT json_valid(replace(replace({}, 'NaN', '0'), 'Infinity', '0'))"
        damaged = (
            f"{invalid.format('measures')} OR measures NOT LIKE '{{%' OR "
            f"typeof(details) = 'text' AND {invalid.format('details')}"
        )
        if count := self._db.execute(f"DELETE FROM fits WHERE {damaged}").rowcount:
            message = f"The store had damaged fits, {count:,} in all. They are made again."
            warnings.warn(message, SpdoeWarning, stacklevel=2)
        self._db.execute(
            "DELETE FROM fits WHERE status = 'failed' AND (? OR json_extract(measures, ?) < ?)",
            (every, f"$.{PATIENCE}", time_limit or float("inf")),
        )

    def adopt(self, other: "Store", cache_keys: Iterable[str], fit_keys: Iterable[str]) -> None:
        """Copy another store's fits and predictions of these keys, with their environments."""

        def here(environment: int) -> int:
            # A copied batch gets a number of its own, so that it is checked like any earlier one.
            if environment not in self._adopted:
                query = "SELECT day, versions FROM environments WHERE id = ?"
                row = other._db.execute(query, (environment,)).fetchone()
                self._adopted[environment] = self._new_environment(*row)
            return self._adopted[environment]

        with self._db:
            self._db.execute("BEGIN")
            for key in cache_keys:
                held = self.finished(key)
                for *row, id_ in other._db.execute("SELECT * FROM fits WHERE recipe = ?", (key,)):
                    if row[1] not in held:
                        insert = "INSERT INTO fits VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
                        self._db.execute(insert, (*row, here(id_)))
            self.wants_predictions(fit_keys := set(fit_keys))
            for key in fit_keys:
                query = "SELECT * FROM predictions WHERE fit_key = ?"
                for _, replicate, message, id_, arrays in other._db.execute(query, (key,)):
                    if not self.predictions(key, replicate) and self._has_room(len(arrays)):
                        insert = "INSERT INTO predictions VALUES (?, ?, ?, ?, ?)"
                        self._db.execute(insert, (key, replicate, message, here(id_), arrays))

    def finished(self, cache_key: str) -> set[int]:
        """Return the replicates of a cache key that need no fit."""
        rows = self._db.execute("SELECT replicate FROM fits WHERE recipe = ?", (cache_key,))
        return {replicate for (replicate,) in rows}

    def records(
        self, cache_key: str, replicates: int, *, details: bool = True, first: int = 1
    ) -> Iterator[Record]:
        """Yield a cache key's stored fits for replicates ``first`` to ``replicates``."""
        for replicate, status, message, measures, packed_details, *rest in self._db.execute(
            f"SELECT replicate, status, message, measures, {'details' if details else 'NULL'}, "
            "seconds, environment FROM fits WHERE recipe = ? AND replicate BETWEEN ? AND ? "
            "ORDER BY replicate",
            (cache_key, first, replicates),
        ).fetchall():
            try:
                parsed = dict(json.loads(measures)), _unpacked(packed_details)
            except (ValueError, TypeError, OSError, EOFError, BadZipFile):
                if self._running:
                    where = "recipe = ? AND replicate = ?"
                    self._db.execute(f"DELETE FROM fits WHERE {where}", (cache_key, replicate))
                raise SpdoeError(
                    f"A fit in {FILE_NAME} is damaged, and no table was changed. Run the study "
                    "again into this folder, which makes that fit again and keeps the others."
                ) from None
            yield Record(
                cache_key, replicate, status, message, *upgrade_fit(*parsed, self._names), *rest
            )

    def record(self, cache_key: str, replicate: int) -> Record | None:
        return next(self.records(cache_key, replicate, first=replicate), None)

    def environments(self, used: Container[int]) -> list[Environment]:
        rows = self._db.execute("SELECT id, day, versions FROM environments")
        return [
            Environment(day, json.loads(versions_json))
            for id_, day, versions_json in rows
            if id_ in used
        ]


def versions() -> dict[str, str]:
    own = {"Python": python_version(), "spdoe": __version__}
    return own | installed([*BASIC, "statsmodels", "pydoe"])


def pack_arrays(arrays: dict[str, Any]) -> bytes:
    np.savez(archive := BytesIO(), allow_pickle=False, **arrays)
    return archive.getvalue()


def unpack_arrays(packed: bytes) -> dict[str, np.ndarray]:
    return dict(np.load(BytesIO(packed), allow_pickle=False))


def _packed(details: dict[str, Any] | None) -> str | bytes | None:
    if details and all(isinstance(value, np.ndarray) for value in details.values()):
        return pack_arrays(details)
    return None if details is None else json.dumps(details)


def _unpacked(stored: str | bytes | None) -> dict[str, Any] | None:
    return unpack_arrays(stored) if isinstance(stored, bytes) else json.loads(stored or "null")


@contextmanager
def open_store(
    folder: Path | None, *, write: bool, budget: float = PREDICTIONS_MB
) -> Iterator[Store]:
    """Open a folder's store, creating both if ``write`` is set. With no folder, work in memory.

    A store of an earlier format is upgraded when it is written to. Reading leaves it as it is.
    """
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
            logged = write and folder is not None and _on_a_local_disk(folder)
            with _write_ahead_log(connection) if logged else nullcontext():
                yield Store(connection, budget if path else 0)
    except sqlite3.DatabaseError as error:
        # Python raises some errors itself, as for text that it cannot decode. They have no name.
        name = getattr(error, "sqlite_errorname", "SQLITE_CORRUPT")
        if name.startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT")):
            raise InputError(
                f"{path}: this is not a sound spdoe store ({error}). "
                "Move it away or choose another output folder."
            ) from None
        hint = " Is the disk full?" if name.startswith("SQLITE_IOERR") else ""
        raise SpdoeError(
            f"{path}: {error}.{hint} The fits finished before this are kept."
        ) from None


def _on_a_local_disk(folder: Path) -> bool:
    """Tell whether a write-ahead log is safe here. It needs memory that all readers share."""
    with suppress(OSError):
        place = folder.resolve()
        mounts = [m for m in psutil.disk_partitions(all=True) if place.is_relative_to(m.mountpoint)]
        for mount in sorted(mounts, key=lambda mount: len(mount.mountpoint))[-1:]:
            return mount.fstype.lower() in _LOCAL and "remote" not in mount.opts.split(",")
    return False


@contextmanager
def _write_ahead_log(connection: sqlite3.Connection) -> Iterator[None]:
    """Commit through a write-ahead log, so that a commit waits for neither the disk nor a reader.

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
    """Lay out a new store, upgrade an earlier one, and refuse any other file."""
    if write and not connection.execute("SELECT 1 FROM sqlite_master").fetchone():
        connection.executescript(_SCHEMA)
    application, stored_format = _marks(connection)
    if application != _APPLICATION_ID:
        raise InputError(f"{path}: this is not a spdoe store. Choose another output folder.")
    if stored_format > FORMAT:
        raise InputError(
            f"{path}: the store has format {stored_format}, and this spdoe reads up to {FORMAT}. "
            "Upgrade spdoe."
        )
    upgrade_tables(connection, stored_format, write=write)


def is_current(connection: sqlite3.Connection) -> bool:
    """Tell whether a file is a store of today's format."""
    with suppress(sqlite3.DatabaseError):
        return _marks(connection) == (_APPLICATION_ID, FORMAT)
    return False


def _marks(connection: sqlite3.Connection) -> tuple[int, int]:
    """Return the numbers that say which program a file belongs to, and which format it has."""
    return connection.execute("SELECT * FROM pragma_application_id, pragma_user_version").fetchone()
