"""Takes a folder for a study: a new one, or the one that the same study left."""

import errno
import hashlib
import json
import platform
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, SoftFileLock, Timeout

import raymeta
from raymeta.descriptions import as_json
from raymeta.errors import UserError
from raymeta.results.files import DRAFT_PREFIX
from raymeta.results.folder import STUDY, ResultsFolder, open_results
from raymeta.results.migration import FORMAT

LOCK = ".lock"
LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn", "imbalanced-learn", "torch", "ray", "numba")


@dataclass(frozen=True)
class Identity:
    """All that decides a study's results. An `extendable` setting is a count that may grow, or a list.

    A list may lose entries too, since the journal keeps what was computed for them.
    """

    kind: str
    settings: Mapping[str, Any]
    data_hash: str | None = None
    sources: Mapping[str, str] = field(default_factory=dict)
    extendable: Collection[str] = ()

    def default_path(self) -> Path:
        """A folder name that the same study gets again, and so resumes in."""
        fixed = {name: value for name, value in self.settings.items() if name not in self.extendable}
        text = json.dumps(as_json([fixed, self.data_hash]), sort_keys=True)
        return Path(f"raymeta-{self.kind}-{hashlib.sha256(text.encode()).hexdigest()[:6]}")

    def changes_from(self, study: Mapping[str, Any]) -> list[str]:
        if study["kind"] != self.kind:
            return [f"it is a {study['kind']} study"]
        changes = ["the data"] if study["data_hash"] != self.data_hash else []
        changes += self._changed_settings(study["settings"], as_json(self.settings))
        edited = [
            name for name, digest in self.sources.items() if study["sources"].get(name, digest) != digest
        ]
        return changes + [f"the source of {name}" for name in edited]

    def _changed_settings(self, before: Mapping[str, Any], now: Mapping[str, Any]) -> Iterator[str]:
        for name in {**before, **now}:
            old, new = before.get(name), now.get(name)
            if old == new or (name in self.extendable and _extends(old, new)):
                continue
            if isinstance(old, dict) and isinstance(new, dict):
                yield from self._changed_settings(old, new)
            else:
                yield f"{name} (was {old!r}, is {new!r})"


def _extends(old: Any, new: Any) -> bool:
    if old is None or new is None:
        return False
    return isinstance(old, list) or new >= old


@contextmanager
def open_for_study(path: Path, identity: Identity) -> Iterator[ResultsFolder]:
    """Lock the folder and record the study in it. Anything else that lives there is left untouched."""
    _refuse_foreign(path)
    with locked(path, otherwise="choose another `--out`"):
        folder = ResultsFolder(path)
        if folder.has(STUDY):
            _refuse_other_study(path, identity)
        _record(folder, identity)
        yield folder


@contextmanager
def locked(path: Path, *, otherwise: str = "use a copy of the folder") -> Iterator[None]:
    """Keep other writers out of the folder. `otherwise` is the cure where that cannot be done."""
    try:
        path.mkdir(parents=True, exist_ok=True)
        lock = _acquired(path, timeout=1)  # `raymeta status` holds it for an instant
    except Timeout:
        raise UserError(f"Another process is working in {path}. Wait for it, or {otherwise}.") from None
    except OSError as error:
        raise UserError(f"Cannot write to {path}: {error.strerror}. Mend that, or {otherwise}.") from error
    try:
        yield
    finally:
        lock.release()


def is_locked(path: Path) -> bool:
    """Whether a live process is working in the folder."""
    try:
        _acquired(path, timeout=0).release()
        return False
    except Timeout:
        return True
    except OSError:  # a folder that cannot be written to has no study running in it
        return False


def _acquired(path: Path, timeout: float) -> BaseFileLock:
    lock: BaseFileLock = FileLock(path / LOCK)
    try:
        lock.acquire(timeout)
    except OSError as error:
        if error.errno not in (errno.ENOLCK, errno.EOPNOTSUPP):
            raise
        lock = SoftFileLock(path / f"{LOCK}-holder")  # a network disk without locks
        lock.acquire(timeout)
    return lock


def _refuse_other_study(path: Path, identity: Identity) -> None:
    folder = open_results(path)
    if folder.earlier_release:
        raise UserError(
            f"{path} holds a study by raymeta {folder.earlier_release}, whose methods differ from this "
            "release's. What it finished still opens, but it cannot be resumed or extended. "
            "Choose another `--out`."
        )
    changes = identity.changes_from(folder.study)
    if changes:
        raise UserError(
            f"{path} holds another study, and is never overwritten. What differs: {'; '.join(changes)}. "
            "Choose another `--out`, or undo the change to resume."
        )


def _refuse_foreign(path: Path) -> None:
    if path.exists() and not path.is_dir():
        raise UserError(f"{path} is a file. `--out` takes a folder.")
    if not path.is_dir() or (path / STUDY).exists():
        return
    if any(not entry.name.startswith((LOCK, DRAFT_PREFIX)) for entry in path.iterdir()):
        raise UserError(f"{path} already holds other files. Give `--out` a new or empty folder.")


def _record(folder: ResultsFolder, identity: Identity) -> None:
    before = folder.study if folder.has(STUDY) else {}
    study = {
        "format": FORMAT,
        "kind": identity.kind,
        "settings": identity.settings,
        "data_hash": identity.data_hash,
        "sources": {**before.get("sources", {}), **identity.sources},
        "versions": before.get("versions") or _versions(),
    }
    folder.write_json(STUDY, study)


def _versions() -> dict[str, str]:
    ours = {"raymeta": raymeta.__version__, "python": platform.python_version()}
    for name in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):  # an extra that is not installed
            ours[name] = metadata.version(name)
    return ours
