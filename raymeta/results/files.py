"""Writes that leave either the old file or the whole new one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from raymeta.errors import UserError

DRAFT_PREFIX = ".draft-"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path to write to, which becomes `path` once the block ends."""
    draft = path.with_name(DRAFT_PREFIX + path.name)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise UserError(
            f"Cannot write {path}: {reason}. Mend that, then run the same command again."
        ) from error
