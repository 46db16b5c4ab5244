"""Finished tasks, kept on disk so that a study resumes by replaying them."""

import hashlib
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from raymeta.errors import UserError

JOURNAL = "journal.sqlite"  # in a results folder


class Journal:
    """Task results by their place in the plan, in one SQLite file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with self._explaining_failures():
            # The study holds its folder, so SQLite needs no file locks, which some network disks lack.
            location = f"{path.absolute().as_uri()}?vfs=unix-none"
            self._database = sqlite3.connect(location, isolation_level=None, uri=True)
            # Exclusive mode lets the write-ahead log work without shared memory, so on network disks too.
            self._database.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "CREATE TABLE IF NOT EXISTS tasks (key TEXT PRIMARY KEY, signature BLOB, result BLOB);"
            )

    def find(self, key: str, signature: str) -> bytes | None:
        """The packed result of a task, if it has finished before."""
        with self._explaining_failures():
            row = self._database.execute(
                "SELECT signature, result FROM tasks WHERE key = ?", (key,)
            ).fetchone()
        if row is not None and row[0] != _digest(signature):
            raise UserError(
                f"{self._path.parent} cannot be resumed: the search no longer proposes the candidates that "
                "it recorded. A library has changed, or the optimizer draws random numbers that its seed "
                "does not fix. Choose another `--out`."
            )
        return None if row is None else row[1]

    def record(self, key: str, signature: str, packed: bytes) -> None:
        with self._explaining_failures():
            self._database.execute("INSERT INTO tasks VALUES (?, ?, ?)", (key, _digest(signature), packed))

    def entries(self) -> Iterator[tuple[str, bytes]]:
        """The key and packed result of each task, in the order in which they finished."""
        with self._explaining_failures():
            yield from self._database.execute("SELECT key, result FROM tasks ORDER BY rowid")

    def forget(self, path: str, step: int) -> None:
        """Drop the tasks of the plan at `path` from `step` on, with all that those steps start."""
        with self._explaining_failures():
            self._database.execute(
                "DELETE FROM tasks WHERE key > ?1 || '/' AND key < ?1 || '0' "
                "AND CAST(substr(key, length(?1) + 2) AS INTEGER) >= ?2",
                (path, step),
            )

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def _explaining_failures(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            kind = getattr(error, "sqlite_errorname", "")
            if kind.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
                cure = "It is damaged. Restore it from a copy, or delete it to compute the study again."
            elif kind.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
                cure = "If the disk is full, free some space and run the same command: finished work is kept."
            else:
                cure = "Check that you may write to it."
            raise UserError(f"Cannot use the journal {self._path}: {error}. {cure}") from error


def read_entries(path: Path) -> Iterator[tuple[str, bytes]]:
    """A journal's entries, read from a copy: opening the journal itself would write to it."""
    with tempfile.TemporaryDirectory() as scratch:
        for file in path.parent.glob(f"{path.name}*"):  # with its write-ahead log
            shutil.copyfile(file, Path(scratch, file.name))
        with closing(Journal(Path(scratch, path.name))) as journal:
            yield from journal.entries()


def _digest(signature: str) -> bytes:
    return hashlib.blake2b(signature.encode(), digest_size=8).digest()
