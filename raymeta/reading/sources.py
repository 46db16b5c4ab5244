"""The tables that a user gives, each under a short name."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeAlias

import pandas as pd

from raymeta.data.blocks import ONE_TABLE
from raymeta.errors import UserError
from raymeta.reading.files import TableSource

Sources: TypeAlias = TableSource | Sequence[TableSource] | Mapping[str, TableSource]
MOST_TABLES = 50
_ENDINGS = re.compile(r"(?<=.)(\.\w{1,8})?(\.(gz|bz2|xz|zip))?$", re.IGNORECASE)


class Source(NamedTuple):
    name: str
    content: TableSource
    sheet: str | None = None

    @property
    def title(self) -> str:
        """For messages."""
        return self.name if isinstance(self.content, pd.DataFrame) else Path(self.content).name


def named_sources(data: Sources) -> list[Source]:
    """A path may be written `NAME=FILE`, to name its block, and `FILE:SHEET`."""
    if isinstance(data, Mapping):
        sources = [as_source(content)._replace(name=str(name)) for name, content in data.items()]
    else:
        sources = [as_source(content) for content in (data if isinstance(data, list | tuple) else [data])]
    if not 0 < len(sources) <= MOST_TABLES:
        raise UserError(f"Give 1 to {MOST_TABLES} tables, not {len(sources):,}.")
    sources = [source._replace(name=source.name.replace(":", "_")) for source in sources]  # see `qualified`
    names = [source.name for source in sources]
    for place, source in enumerate(sources):
        if names.count(source.name) > 1:
            sources[place] = source._replace(name=_longer_name(source, place))
    names = [source.name for source in sources]
    for source in sources:
        if names.count(source.name) > 1:
            raise UserError(f"Two tables are called {source.name!r}. Give each once, or name it: NAME=FILE.")
    return sources


def as_source(content: object) -> Source:
    if isinstance(content, pd.DataFrame):
        return Source(ONE_TABLE, content)
    if not isinstance(content, str | os.PathLike):
        raise UserError(
            f"The data must be a file's path or a pandas DataFrame, not {type(content).__name__}."
        )
    text = os.fspath(content)
    if not os.path.exists(text):  # noqa: PTH110  # which, unlike Path.exists, takes any text
        name, _, rest = text.partition("=")
        if name and rest and Path(name).name == name:
            return as_source(rest)._replace(name=name)
        path, _, sheet = text.rpartition(":")
        if os.path.isfile(path):  # noqa: PTH113
            return Source(_ENDINGS.sub("", sheet, count=1), path, sheet)
    return Source(_ENDINGS.sub("", Path(text).name, count=1), text)


def _longer_name(source: Source, place: int) -> str:
    if isinstance(source.content, pd.DataFrame):
        return f"{source.name}{place + 1}"
    return f"{Path(source.content).absolute().parent.name}_{source.name}"
