"""Splits of a table, and the form in which a stack of networks reads them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from raymeta.errors import UserError, listing
from raymeta.moments import column_moments, row_chunks
from raymeta.networks.heads import ClassHead, Head

Array = Any  # of NumPy or of torch
ClassWeight = str | Mapping[Any, float] | None

CONSTANT_SPREAD = 1e-12  # relative to the mean: any less is rounding


class Fold(NamedTuple):
    """One split, for a network's `train_folds`. The folds of a search may differ in rows and in columns.

    Attributes
    ----------
    X_train, y_train : array-like
        The rows to train on.
    X_valid, y_valid : array-like
        The rows whose loss decides when to stop.
    groups_train : ndarray, optional
        The group of each training row.
    """

    X_train: Any
    y_train: np.ndarray
    X_valid: Any
    y_valid: np.ndarray
    groups_train: np.ndarray | None = None


class Scaling(NamedTuple):
    """What to subtract from each column, and what to divide it by."""

    mean: np.ndarray
    scale: np.ndarray

    @classmethod
    def of(cls, table: np.ndarray) -> "Scaling":
        mean, spread = column_moments(table)
        return cls(mean, np.where(spread > CONSTANT_SPREAD * abs(mean), spread, 1.0))

    def apply(self, table: np.ndarray) -> np.ndarray:
        centred = table - self.mean
        return np.divide(centred, self.scale, out=centred)  # 7 times as fast as / on wide tables


class Rows(NamedTuple):
    """Several tables as one array. Shorter and narrower ones are padded with zeros."""

    inputs: Array  # (tables, rows, columns)
    targets: Array  # (tables, outputs, rows), as a head makes them
    weights: Array  # (tables, 1, rows); each table's sum to 1

    @classmethod
    def of(
        cls,
        tables: Sequence[np.ndarray],
        labels: Sequence[np.ndarray],
        head: Head,
        class_weight: ClassWeight = None,
        scalings: Sequence[Scaling] | None = None,
    ) -> "Rows":
        """Stack `tables`, whose outcomes are `labels`."""
        rows = max(table.shape[0] for table in tables)
        columns = max(table.shape[1] for table in tables)
        inputs = np.zeros((len(tables), rows, columns), np.float32)
        targets = np.zeros((len(tables), head.outputs, rows), np.float32)
        weights = np.zeros((len(tables), 1, rows))
        for index, (table, y) in enumerate(zip(tables, labels, strict=True)):
            unpadded = inputs[index, : len(y), : table.shape[1]]
            for part in row_chunks(table):
                unpadded[part] = scalings[index].apply(table[part]) if scalings else table[part]
            targets[index, :, : len(y)] = head.targets(y)
            weights[index, :, : len(y)] = 1
        if isinstance(head, ClassHead):
            by_class = class_weights(class_weight, labels, head.classes)
            for index, y in enumerate(labels):
                weights[index, :, : len(y)] = by_class[np.searchsorted(head.classes, y)]
        if not np.isfinite(inputs.sum()):
            raise UserError("The features hold NaN, infinity or huge values. Impute and scale them first.")
        totals = weights.sum(axis=2, keepdims=True)
        if not totals.all():
            raise UserError("A split has no rows with a class weight above 0. Raise the weights.")
        return cls(inputs, targets, (weights / totals).astype(np.float32))

    def blocks(self, size: int) -> Iterator["Rows"]:
        """Views of at most `size` rows of every table."""
        for start in range(0, self.inputs.shape[1], size):
            part = slice(start, start + size)
            yield Rows(self.inputs[:, part], self.targets[..., part], self.weights[..., part])


def class_weights(class_weight: ClassWeight, labels: Sequence[np.ndarray], classes: np.ndarray) -> np.ndarray:
    """(classes,) weights. "balanced" makes every class count equally over all of `labels`."""
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        counts = np.bincount(np.searchsorted(classes, np.concatenate(labels)), minlength=len(classes))
        return 1 / np.maximum(counts, 1)
    if not isinstance(class_weight, Mapping):
        raise UserError(f"class_weight is {class_weight!r}. Use None, 'balanced' or a dict of class: weight.")
    names = classes.tolist()
    # As in scikit-learn, a further name is let pass if every class has a weight: a fold may lack a class.
    if set(class_weight) - set(names) and set(names) - set(class_weight):
        raise UserError(f"class_weight names {listing(class_weight)}, but the classes are {listing(names)}.")
    weights = np.array([class_weight.get(name, 1.0) for name in names], float)
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise UserError(f"class_weight is {class_weight!r}. Weights must be finite and not negative.")
    return weights
