"""The held-out squared error of class-balanced ridge regression on the labels, without refitting.

Both fitnesses divide by the error of predicting equal class shares, so a useless panel scores about 1.
"""

import numpy as np
from scipy.linalg import helmert

from raymeta.selection.batches import in_batches, padded_columns, widest, with_blank_column
from raymeta.selection.training_set import CHUNK_CELLS, TrainingSet


def _targets(data: TrainingSet) -> np.ndarray:
    """One-hot labels, centred and rotated into (rows, classes - 1), with a weighted sum of squares of 1."""
    targets = helmert(len(data.counts)).T[data.labels]
    return targets / np.sqrt(data.weights @ (targets**2).sum(axis=1))


class RidgeLeaveOut:
    """Leaves out each group in turn. With H the hat matrix, group g's errors are (I - H)_gg^-1 ((I - H) y)_g."""

    def __init__(self, data: TrainingSet, penalty: float) -> None:
        # Sorted like this, the groups of one size reshape into a stack.
        sizes = np.bincount(data.groups)[data.groups]
        order = np.lexsort((data.groups, sizes))
        self.stacks = [
            (slice(start, start + count), size)
            for size, start, count in zip(
                *np.unique(sizes[order], return_index=True, return_counts=True), strict=True
            )
        ]
        weights, values = data.weights[order], data.standardised(order)
        roots = np.sqrt(weights)[:, None]
        # Centred columns are orthogonal to the intercept, which then adds to H on its own, unpenalised.
        self.columns = with_blank_column(roots * (values - weights @ values / len(weights)))
        self.intercept = roots[:, 0] / np.sqrt(len(weights))
        self.targets = roots * _targets(data)[order]
        self.penalty = penalty

    def __call__(self, masks: np.ndarray) -> np.ndarray:
        """Masks (n, columns) -> losses (n,)."""
        return in_batches(self._losses, masks, 4 * widest(masks) * len(self.targets))

    def _losses(self, masks: np.ndarray) -> np.ndarray:
        left, right = self._hat_factors(self.columns[padded_columns(masks)])
        errors = self.targets - left.mT @ (right @ self.targets)
        losses = np.zeros(len(masks))
        for rows, size in self.stacks:
            shape = (len(masks), left.shape[1], -1, size)
            hat = np.einsum(
                "pkgi,pkgj->pgij", left[..., rows].reshape(shape), right[..., rows].reshape(shape)
            )
            intercept = self.intercept[rows].reshape(-1, size)
            blocks = np.eye(size) - intercept[:, :, None] * intercept[:, None, :] - hat
            own = errors[:, rows].reshape(*blocks.shape[:3], -1)
            held_out = own / blocks if size == 1 else np.linalg.solve(blocks, own)
            losses += np.einsum("pgic,pgic->p", held_out, held_out)
        return losses

    def _hat_factors(self, panels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Panels (n, width, rows) -> A and B with A'B = H less the intercept, by the smaller inverse."""
        width, rows = panels.shape[1:]
        if width <= rows:
            return panels, np.linalg.inv(panels @ panels.mT + self.penalty * np.eye(width)) @ panels
        kernel = panels.mT @ panels
        return kernel, np.linalg.inv(kernel + self.penalty * np.eye(rows))


class RidgeFolds:
    """Leaves out each fold in turn, from the folds' Gram matrices: a panel's cost does not grow with rows."""

    def __init__(self, data: TrainingSet, penalty: float, folds: np.ndarray) -> None:
        columns = data.values.shape[1]
        targets = _targets(data)
        # The order is: features, the blank that padding points to, the intercept, the targets.
        self.grams = np.zeros((folds.max() + 1, *[columns + 2 + targets.shape[1]] * 2))
        for fold, gram in enumerate(self.grams):
            members = np.flatnonzero(folds == fold)
            for rows in np.array_split(members, 1 + len(members) * columns // CHUNK_CELLS):
                fixed = np.broadcast_to([0.0, 1.0], (len(rows), 2))
                table = np.hstack([data.standardised(rows), fixed, targets[rows]])
                table *= np.sqrt(data.weights[rows, None])
                gram += table.T @ table
        self.penalty = penalty

    def __call__(self, masks: np.ndarray) -> np.ndarray:
        """Masks (n, columns) -> losses (n,)."""
        return in_batches(self._losses, masks, 4 * len(self.grams) * widest(masks) ** 2)

    def _losses(self, masks: np.ndarray) -> np.ndarray:
        fixed = np.arange(masks.shape[1] + 1, self.grams.shape[1])
        index = np.hstack([padded_columns(masks), np.tile(fixed, (len(masks), 1))])
        held = self.grams[:, index[:, :, None], index[:, None, :]]
        train = held.sum(axis=0) - held
        width = index.shape[1] - len(fixed)
        train[..., np.arange(width), np.arange(width)] += self.penalty
        inputs, targets = slice(width + 1), slice(width + 1, None)
        weights = np.linalg.solve(train[..., inputs, inputs], train[..., inputs, targets])
        # ||y - Xw||^2 = y'y + w'(X'Xw - 2X'y), and the folds' y'y add up to 1.
        change = held[..., inputs, inputs] @ weights - 2 * held[..., inputs, targets]
        return 1 + np.einsum("fpkc,fpkc->p", weights, change)
