"""What a cross-validated search is given, in the form that it works on: spaces, folds and metadata."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Number
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import _safe_indexing

from raymeta.errors import UserError
from raymeta.networks.folds import Fold

DRAWS = 256  # stand for a distribution that can only be sampled

Split = tuple[np.ndarray, np.ndarray]
Spaces = list[dict[str, Any]]


def as_spaces(space: Any, *, pairs_are_choices: bool, seed: int) -> Spaces:
    """One space or several, with whatever else scikit-learn takes for a list of choices made one."""
    spaces = [space] if isinstance(space, Mapping) else space
    if not (isinstance(spaces, list | tuple) and all(isinstance(each, Mapping) for each in spaces)):
        raise UserError(
            "space must map parameter names to ranges, such as {'C': Real(0.01, 100, log=True)}, "
            "or be a list of such dicts."
        )

    def choices(values: Any) -> Any:
        if hasattr(values, "rvs") and not hasattr(values, "ppf"):
            state = np.random.RandomState(seed % 2**32)
            return [values.rvs(random_state=state) for _ in range(DRAWS)]
        if not isinstance(values, Iterable) or isinstance(values, str | Mapping | range | np.ndarray):
            return values
        listed = sorted(values, key=repr) if isinstance(values, set | frozenset) else list(values)
        may_be_ends = isinstance(values, tuple) and len(values) == 2 and all(map(_is_number, values))
        return values if may_be_ends and not pairs_are_choices else listed

    return [{name: choices(values) for name, values in each.items()} for each in spaces]


def _is_number(value: Any) -> bool:
    return isinstance(value, Number) and not isinstance(value, bool)


def names_in(spaces: Spaces) -> list[str]:
    return list(dict.fromkeys(name for space in spaces for name in space))


def row_count(table: Any) -> int | None:
    """None for what has no rows, such as a number, a text or a dict."""
    if hasattr(table, "shape"):
        return table.shape[0] if table.shape else None
    return len(table) if isinstance(table, list | tuple) else None


def rows_of(table: Any, rows: np.ndarray) -> Any:
    if table is None:
        return None
    if isinstance(table, np.ndarray):
        return table[rows]
    return _safe_indexing(table.tocsr() if sparse.issparse(table) else table, rows)


@dataclass(frozen=True)
class CutFolds(Sequence[Fold]):
    """The folds of one table. Each is cut when it is asked for, so the table is held only once."""

    X: Any
    y: Any
    groups: np.ndarray | None
    splits: Sequence[Split]
    pairwise: bool = False  # X holds a kernel or distances, with a column for each row

    def __len__(self) -> int:
        return len(self.splits)

    def __getitem__(self, index: Any) -> Any:
        train, valid = self.splits[index]
        X_train, X_valid = rows_of(self.X, train), rows_of(self.X, valid)
        if self.pairwise:
            X_train, X_valid = (_safe_indexing(each, train, axis=1) for each in (X_train, X_valid))
        y_train, y_valid = rows_of(self.y, train), rows_of(self.y, valid)
        return Fold(X_train, y_train, X_valid, y_valid, rows_of(self.groups, train))


@dataclass(frozen=True)
class Metadata:
    """The further arguments of `fit` and of the scorer. Those with a value for each row follow the folds."""

    fit: Mapping[str, Any] = field(default_factory=dict)
    score: Mapping[str, Any] = field(default_factory=dict)
    routed: bool = False  # whether metadata routing was on, which a worker would not know
    rows: int | None = None
    splits: Sequence[Split] = ()

    def for_fit(self, fold: int) -> dict[str, Any]:
        return self._cut(self.fit, fold, 0)

    def for_score(self, fold: int, side: str) -> dict[str, Any]:
        """`side` is "train" or "test"."""
        return self._cut(self.score, fold, int(side == "test"))

    def _cut(self, arguments: Mapping[str, Any], fold: int, side: int) -> dict[str, Any]:
        return {
            name: rows_of(value, self.splits[fold][side]) if row_count(value) == self.rows else value
            for name, value in arguments.items()
        }
