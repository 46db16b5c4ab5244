"""The held-out squared error of class-balanced ridge regression on the labels, without refitting.

The error is relative to that of predicting equal class shares, so a useless panel scores about 1.
`penalties` (columns,) are those of standardised columns; the intercept has none.
"""

import numpy as np

from raymeta.moments import CHUNK_CELLS
from raymeta.selection.batches import in_batches, padded_columns, widest, with_blank_column
from raymeta.selection.training_set import TrainingSet


class RidgeLeaveOut:
    """Leaves out each group in turn. With hat matrix H, group g's errors are (I - H)_gg^-1 ((I - H) y)_g."""

    def __init__(self, data: TrainingSet, penalties: np.ndarray) -> None:
        # Sorted like this, the groups of one size reshape into a stack.
        sizes = np.bincount(data.groups)[data.groups]
        order = np.lexsort((data.groups, sizes))
        self.columns = with_blank_column(data.balanced(order) / np.sqrt(penalties))
        self.targets = data.targets[order]
        # Columns and targets are orthogonal to the intercept, which therefore adds to H on its own.
        intercept = np.sqrt(data.weights[order] / len(order))
        self.stacks = []
        runs = np.unique(sizes[order], return_index=True, return_counts=True)
        for size, start, count in zip(*runs, strict=True):
            rows = slice(start, start + count)
            part = intercept[rows].reshape(-1, size, 1)
            self.stacks.append((rows, np.eye(size) - part * part.mT))

    def __call__(self, masks: np.ndarray) -> np.ndarray:
        """Masks (n, columns) -> losses (n,)."""
        return in_batches(self._losses, masks, 4 * widest(masks) * len(self.targets))

    def _losses(self, masks: np.ndarray) -> np.ndarray:
        left, right = _hat_factors(self.columns[padded_columns(masks)])
        errors = self.targets - left.mT @ (right @ self.targets)
        losses = np.zeros(len(masks))
        for rows, without_features in self.stacks:
            shape = (*left.shape[:2], *without_features.shape[:2])
            hat = _diagonal_blocks(left[..., rows].reshape(shape), right[..., rows].reshape(shape))
            blocks = without_features - hat
            own = errors[:, rows].reshape(*blocks.shape[:3], -1)
            held_out = own / blocks if shape[-1] == 1 else np.linalg.solve(blocks, own)
            losses += np.einsum("pgic,pgic->p", held_out, held_out)
        return losses


def _hat_factors(panels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Panels (n, width, rows) -> A and B such that A'B is H less the intercept, by the smaller inverse."""
    width, rows = panels.shape[1:]
    if width <= rows:
        return panels, np.linalg.inv(panels @ panels.mT + np.eye(width)) @ panels
    kernel = panels.mT @ panels
    return kernel, np.linalg.inv(kernel + np.eye(rows))


def _diagonal_blocks(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Two factors (n, width, groups, size) -> each group's block of A'B, (n, groups, size, size)."""
    if left.shape[-1] == 1:
        return np.einsum("pkg,pkg->pg", left[..., 0], right[..., 0])[..., None, None]
    return left.transpose(0, 2, 3, 1) @ right.transpose(0, 2, 1, 3)


class RidgeFolds:
    """Leaves out each fold in turn, from the folds' Gram matrices: a panel's cost does not grow with rows."""

    def __init__(self, data: TrainingSet, penalties: np.ndarray, folds: np.ndarray) -> None:
        # The order is: features, the blank that padding points to, the intercept, the targets.
        fixed = np.column_stack([np.zeros(len(folds)), np.sqrt(data.weights), data.targets])
        width = len(penalties) + fixed.shape[1]
        grams = np.zeros((folds.max() + 2, width, width))  # the last is fold -1's
        for fold in range(-1, folds.max() + 1):
            members = np.flatnonzero(folds == fold)
            for rows in np.array_split(members, 1 + len(members) * width // CHUNK_CELLS):
                table = np.hstack([data.balanced(rows), fixed[rows]])
                grams[fold] += table.T @ table
        self.held = grams[:-1]
        self.train = grams.sum(axis=0) - self.held
        self.penalties = np.append(penalties, [1, 0])
        self.targets = data.targets.shape[1]
        self.baseline = np.einsum("fcc->", self.held[:, -self.targets :, -self.targets :])

    def __call__(self, masks: np.ndarray) -> np.ndarray:
        """Masks (n, columns) -> losses (n,)."""
        return in_batches(self._losses, masks, 2 * len(self.held) * widest(masks) ** 2)

    def _losses(self, masks: np.ndarray) -> np.ndarray:
        folds, width, _ = self.held.shape
        inputs = np.column_stack([padded_columns(masks), np.full(len(masks), masks.shape[1] + 1)])
        cells = inputs[:, :, None] * width + inputs[:, None, :]
        targets = slice(-self.targets, None)
        train = self.train.reshape(folds, -1).take(cells, axis=1)
        np.einsum("fpkk->fpk", train)[...] += self.penalties[inputs]
        weights = np.linalg.solve(train, self.train[:, inputs, targets])
        # ||y - Xw||^2 = y'y + w'(X'Xw - 2X'y)
        change = (
            self.held.reshape(folds, -1).take(cells, axis=1) @ weights - 2 * self.held[:, inputs, targets]
        )
        return 1 + np.einsum("fpkc,fpkc->p", weights, change) / self.baseline
