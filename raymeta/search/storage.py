"""Where a search keeps its events: in a list, or in a folder that several processes can share."""

import errno
import fcntl
import json
import logging
import os
import secrets
import threading
import time
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from io import FileIO
from pathlib import Path
from typing import Any, Protocol

from raymeta.errors import UserError
from raymeta.search.events import FORMAT, Event, Started, as_line, from_line

logger = logging.getLogger(__name__)

EVENTS = "events.jsonl"
OWNERS = ".owners"  # a locked file for each process that has asked for a trial
REPORT_LOCK = ".report-lock"
OTHER_RESULTS = ("study.json", "summary.json", "trials.csv", "report.html", "figures")
SYNC_SECONDS = 1.0  # only a power cut loses what is not yet synced


class Storage(Protocol):
    """Between `lock` and `unlock`, nobody else appends."""

    name: str  # for messages

    def lock(self) -> None: ...

    def unlock(self) -> None: ...

    def read(self) -> list[Event]:
        """The events that this object has neither read nor appended."""

    def rewind(self) -> None:
        """Have `read` start from the first event again."""

    def append(self, event: Event) -> None: ...

    def owner(self) -> str:
        """The name under which this object takes trials."""

    def is_dead(self, owner: str) -> bool: ...

    def is_forgotten(self, owner: str) -> bool:
        """Whether this object has taken the owner's place, as when a notebook's cell is run again."""

    def close(self) -> None: ...


class MemoryStorage:
    """Keeps `events` as plain data, for a caller that saves them itself. Running trials stay running."""

    name = "The saved search"

    def __init__(self, events: Iterable[dict[str, Any]] = ()) -> None:
        self.events = list(events)
        self._read = 0

    def lock(self) -> None:
        pass

    def unlock(self) -> None:
        pass

    def read(self) -> list[Event]:
        first, self._read = self._read, len(self.events)
        return _parsed(map(json.dumps, self.events[first:]), self.name, first)

    def rewind(self) -> None:
        self._read = 0

    def append(self, event: Event) -> None:
        self.events.append(json.loads(as_line(event)))
        self._read += 1

    def owner(self) -> str:
        return ""

    def is_dead(self, owner: str) -> bool:
        return False

    def is_forgotten(self, owner: str) -> bool:
        return False

    def close(self) -> None:
        pass


class Snapshot(MemoryStorage):
    """The events that a folder held when it was read."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        super().__init__()
        self.name = str(path)
        self.started, self._stored = stored_events(path)

    def read(self) -> list[Event]:
        first, self._read = self._read, len(self._stored)
        return self._stored[first:]


class FolderStorage:
    """A line of JSON for each event, in a file that only grows.

    An owner holds a lock on a file of its own. The system frees that however the process ends, so no clock
    and no process id has to tell who is alive.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().absolute()
        self.name = str(self.path)
        self._file: FileIO | None = None
        self._owner_file: FileIO | None = None
        self._owner = ""
        self._offset = self._lines = 0  # of the events read so far
        self._synced = self._made_at = self._used_at = time.monotonic()
        self._thread = threading.get_ident()

    def __getstate__(self) -> dict[str, Any]:
        """A copy in another process is an owner of its own."""
        return vars(self) | {"_file": None, "_owner_file": None, "_owner": ""}

    def __del__(self) -> None:
        self.drop_files()

    def lock(self) -> None:
        if self._file is None:
            self._file = self._open()
        _flock(self._file, fcntl.LOCK_EX)
        self._thread, self._used_at = threading.get_ident(), time.monotonic()

    def unlock(self) -> None:
        if self._file is not None:
            _flock(self._file, fcntl.LOCK_UN)

    def read(self) -> list[Event]:
        assert self._file is not None
        if os.fstat(self._file.fileno()).st_size == self._offset:
            return []
        self._file.seek(self._offset)
        content = self._file.readall()
        whole = _whole_lines(content)
        lines = _lines(whole)
        events = _parsed(lines, str(self.path / EVENTS), self._lines)
        self._offset += len(whole)
        self._lines += len(lines)
        if len(whole) < len(content):  # its writer was killed, or met a full disk
            self._file.truncate(self._offset)
        return events

    def rewind(self) -> None:
        self._offset = self._lines = 0

    def append(self, event: Event) -> None:
        assert self._file is not None
        line, written = f"{as_line(event)}\n".encode(), 0
        try:
            while written < len(line):
                written += self._file.write(line[written:])
            if time.monotonic() - self._synced > SYNC_SECONDS:
                os.fsync(self._file.fileno())
                self._synced = time.monotonic()
        except OSError as error:
            raise self._cannot_write(error) from error
        self._offset += len(line)
        self._lines += 1

    def owner(self) -> str:
        if self._owner_file is None:
            self._owner = secrets.token_hex(6)
            try:
                (self.path / OWNERS).mkdir(exist_ok=True)
                self._owner_file = FileIO(self.path / OWNERS / self._owner, "w")
            except OSError as error:
                raise self._cannot_write(error) from error
            if not _flock(self._owner_file, fcntl.LOCK_EX):
                logger.warning("The disk of %s has no locks, so only one process may work in it.", self.path)
        return self._owner

    def is_dead(self, owner: str) -> bool:
        return owner != self._owner and not _is_held(self.path / OWNERS / owner)

    def is_forgotten(self, owner: str) -> bool:
        # A traceback may keep such an object alive. This thread was the last to use it, before it made ours.
        return any(
            other._owner == owner and other._thread == self._thread and other._used_at < self._made_at
            for other in _OPEN
        )

    def close(self) -> None:
        """Give up this owner's running trials."""
        with suppress(OSError):
            if self._file is not None:
                os.fsync(self._file.fileno())
            if self._owner_file is not None:
                (self.path / OWNERS / self._owner).unlink()
        self.drop_files()

    def drop_files(self) -> None:
        for file in filter(None, [self._file, self._owner_file]):
            file.close()
        self._file, self._owner_file, self._owner = None, None, ""

    def _open(self) -> FileIO:
        try:
            if (
                any((self.path / name).exists() for name in OTHER_RESULTS)
                and not (self.path / EVENTS).exists()
            ):
                raise UserError(f"{self.path} holds other results than a search's. Choose another `--out`.")
            self.path.mkdir(parents=True, exist_ok=True)
            file = FileIO(self.path / EVENTS, "a+")
        except OSError as error:
            raise self._cannot_write(error) from error
        _OPEN.add(self)
        return file

    def _cannot_write(self, error: OSError) -> UserError:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            cure = "Free some space and make the same call again: finished trials are kept."
        else:
            cure = "Mend that, or choose another `--out`."
        return UserError(f"Cannot write to {self.path}: {error.strerror}. {cure}")


def is_search(path: str | os.PathLike[str]) -> bool:
    return (Path(path).expanduser() / EVENTS).is_file()


def stored_events(path: str | os.PathLike[str]) -> tuple[Started, list[Event]]:
    """A folder's first event, and all so far. This takes no lock and writes nothing."""
    file = Path(path).expanduser() / EVENTS
    try:
        events = _parsed(_lines(_whole_lines(file.read_bytes())), str(file), 0)
    except OSError as error:
        raise UserError(f"Cannot read a search from {file}: {error.strerror}.") from error
    if not events:
        raise UserError(f"The search in {file} has not started.")
    assert isinstance(events[0], Started)
    return events[0], events


def stored_seed(path: str | os.PathLike[str]) -> int | None:
    """The seed of the search in this folder, if there is one."""
    try:
        with (Path(path).expanduser() / EVENTS).open("rb") as file:
            return json.loads(file.readline())["seed"]
    except (OSError, ValueError, LookupError, TypeError):  # opening the search will say what is wrong
        return None


def is_running(path: str | os.PathLike[str]) -> bool:
    """Whether a live process works on the search in this folder."""
    return any(map(_is_held, (Path(path).expanduser() / OWNERS).glob("*")))


@contextmanager
def sole_reporter(path: Path) -> Iterator[None]:
    """Within the block, no other process writes this search's report. The trials go on meanwhile."""
    try:
        file = FileIO(path / REPORT_LOCK, "a")
    except OSError as error:
        raise UserError(f"Cannot write to {path}: {error.strerror}. Mend that, or use a copy.") from error
    with file:
        _flock(file, fcntl.LOCK_EX)
        yield


def _whole_lines(content: bytes) -> bytes:
    return content[: content.rfind(b"\n") + 1]


def _lines(whole: bytes) -> list[str]:
    return whole.decode(errors="replace").split("\n")[:-1]


def _parsed(lines: Iterable[str], source: str, lines_before: int) -> list[Event]:
    events = []
    for number, line in enumerate(lines, lines_before + 1):
        try:
            event = from_line(line)
            if isinstance(event, Started) != (number == 1):
                raise ValueError("a search starts once, in its first line")
        except (ValueError, KeyError, TypeError) as error:
            raise UserError(
                f"{source} is damaged at line {number}. Restore it from a copy, or delete the lines from "
                "that one on to keep the trials before it."
            ) from error
        if isinstance(event, Started) and event.format > FORMAT:
            raise UserError(
                f"{source} was written by raymeta {event.version}. Upgrade to that or a later one."
            )
        events.append(event)
    return events


def _flock(file: FileIO, operation: int) -> bool:
    """False on a network disk without locks."""
    try:
        fcntl.flock(file, operation)
    except OSError as error:
        if error.errno not in (errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOSYS):
            raise
        return False
    return True


def _is_held(path: Path) -> bool:
    try:
        with FileIO(path) as file:
            _flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


def _drop_inherited_files() -> None:
    """A forked child shares its parent's locks. It would pass for the parent, and keep a dead one alive."""
    for storage in _OPEN:
        storage.drop_files()


_OPEN: "weakref.WeakSet[FolderStorage]" = weakref.WeakSet()
os.register_at_fork(after_in_child=_drop_inherited_files)
