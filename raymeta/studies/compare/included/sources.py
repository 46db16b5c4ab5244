"""What `--include` names, and what comes of it."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

from raymeta.analysis.case import Reported
from raymeta.errors import UserError, check_budget, unknown_name
from raymeta.studies.compare.algorithms import listed, without_label
from raymeta.studies.compare.records import Run

STATEMENTS = ("evaluations", "dim", "values")
KINDS_OF_VALUE = ("raw", "errors")


class Source(NamedTuple):
    """A file, a folder or a DataFrame, with what the user states about it."""

    content: Any
    label: str | None = None
    evaluations: int | None = None
    dim: int | None = None
    values: str | None = None  # one of KINDS_OF_VALUE

    @property
    def path(self) -> Path | None:
        return self.content if isinstance(self.content, Path) else None

    @property
    def name(self) -> str:
        return str(self.path or self.label or "the DataFrame")

    @property
    def stem(self) -> str:
        return "included" if self.path is None else self.path.resolve().stem


class Included(NamedTuple):
    runs: list[Run]
    reported: list[Reported]  # of the optimizers that come without runs
    notes: list[str]

    def names(self) -> list[str]:
        names = [each.optimizer for each in self.runs] + [each.optimizer for each in self.reported]
        return list(dict.fromkeys(names))

    def renamed(self, names: Mapping[str, str]) -> Self:
        return self._replace(
            runs=[each._replace(optimizer=names[each.optimizer]) for each in self.runs],
            reported=[each._replace(optimizer=names[each.optimizer]) for each in self.reported],
        )


def sources_of(given: Any) -> list[Source]:
    """From "Label=file.csv:dim=10", paths and DataFrames: one, a list, or a mapping from labels to them."""
    if given is None:
        return []
    if isinstance(given, Mapping):
        return [
            source._replace(label=str(label)) for label, each in given.items() for source in sources_of(each)
        ]
    if isinstance(given, list | tuple):
        return [source for each in given for source in sources_of(each)]
    if hasattr(given, "columns"):
        return [Source(given)]
    if not isinstance(given, str | os.PathLike):
        raise UserError(f"`--include` takes folders, files and DataFrames, not {type(given).__name__}.")
    text = os.fspath(given)
    if os.path.exists(text):  # noqa: PTH110 (which never raises). A file's own name may hold a comma or =.
        return [Source(Path(text))]
    return [_parsed(each) for each in listed(text)]


def _parsed(text: str) -> Source:
    label, rest = without_label(text)
    place, *parts = re.split(r":(?=\w+=)", rest)
    stated: dict[str, Any] = dict(part.split("=", 1) for part in parts)
    for name, value in stated.items():
        if name not in STATEMENTS:
            raise unknown_name("statement about included results called", name, STATEMENTS)
        if name != "values":
            is_number = re.fullmatch(r"\d+(\.\d*)?(e\+?\d+)?", value, re.IGNORECASE)
            stated[name] = check_budget(f"The {name} of {place}", float(value) if is_number else value)
        elif value not in KINDS_OF_VALUE:
            raise unknown_name("kind of values called", value, KINDS_OF_VALUE)
    path = Path(place).expanduser()
    if not os.path.exists(path):  # noqa: PTH110
        raise UserError(f"`--include` names {place}, which does not exist.")
    return Source(path, label, **stated)


def refuse_missing(problem: str, dim: int, optimizer: str, dims_found: list[int]) -> UserError:
    if dims_found:
        found = ", ".join(map(str, sorted(set(dims_found))))
        return UserError(
            f"It has {optimizer} on {problem} in {found} dimensions, and this study is in {dim}. "
            "Set `--dim` to match."
        )
    return UserError(f"It has no result of {optimizer} on {problem}. Name only `--problems` that it covers.")


def refuse_budget(problem: str, optimizer: str, theirs: float, ours: int) -> UserError:
    return UserError(
        f"There {optimizer} had a budget of {theirs:,.0f} evaluations on {problem}, and here it is {ours:,}. "
        f"Use `--evaluations {theirs:.0f}`."
    )
