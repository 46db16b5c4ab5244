"""The held-out squared error of weighted ridge regression on the outcome, without refitting.

The error is relative to that of a model without features, so a useless panel scores about 1.
`penalties` (columns,) are those of standardised columns; the intercept has none.
"""

import numpy as np

from raymeta.moments import CHUNK_CELLS, row_chunks
from raymeta.selection.training_set import TrainingSet


class RidgeLeaveOut:
    """Leaves out each group in turn. With hat matrix H, group g's errors are (I - H)_gg^-1 ((I - H) y)_g."""

    def __init__(self, data: TrainingSet, penalties: np.ndarray) -> None:
        # Sorted like this, the groups of one size reshape into a stack.
        sizes = np.bincount(data.groups)[data.groups]
        order = np.lexsort((data.groups, sizes))
        self.columns = np.zeros(
            (len(penalties) + 1, len(order))
        )  # the last is the blank that padding points to
        self.columns[:-1] = (data.weighted(order) / np.sqrt(penalties)).T
        self.residuals = data.residuals[order]
        # Columns and residuals are orthogonal to the intercept, which therefore adds to H on its own.
        intercept = np.sqrt(data.weights[order] / len(order))
        self.stacks = []  # for each size of group: its rows, and the blocks of I - H with only the intercept
        runs = np.unique(sizes[order], return_index=True, return_counts=True)
        for size, start, count in zip(*runs, strict=True):
            rows = slice(start, start + count)
            part = intercept[rows].reshape(-1, size, 1)
            self.stacks.append((rows, np.eye(size) - part * part.mT))

    def __call__(self, masks: np.ndarray) -> np.ndarray:
        """Masks (n, columns) -> losses (n,)."""
        cells = 4 * np.count_nonzero(masks, axis=1).max() * len(self.residuals)
        return np.concatenate([self._losses(masks[some]) for some in row_chunks(masks, cells)])

    def _losses(self, masks: np.ndarray) -> np.ndarray:
        left, right = _hat_factors(self.columns[_padded_columns(masks)])
        errors = self.residuals - left.mT @ (right @ self.residuals)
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
        # The order is: features, the blank that padding points to, the intercept, the residuals.
        fixed = np.column_stack([np.zeros(len(folds)), np.sqrt(data.weights), data.residuals])
        width = len(penalties) + fixed.shape[1]
        grams = np.zeros((folds.max() + 2, width, width))  # the last is fold -1's
        for fold in range(-1, folds.max() + 1):
            members = np.flatnonzero(folds == fold)
            for rows in np.array_split(members, 1 + len(members) * width // CHUNK_CELLS):
                table = np.hstack([data.weighted(rows), fixed[rows]])
                grams[fold] += table.T @ table
        self.held = grams[:-1]
        self.train = grams.sum(axis=0) - self.held
        self.penalties = np.append(penalties, [1, 0])  # any penalty holds the blank at 0
        self.outputs = data.residuals.shape[1]
        self.null_error = np.einsum("fcc->", self.held[:, -self.outputs :, -self.outputs :])

    def __call__(self, masks: np.ndarray) -> np.ndarray:
        """Masks (n, columns) -> losses (n,)."""
        cells = 2 * len(self.held) * np.count_nonzero(masks, axis=1).max() ** 2
        return np.concatenate([self._losses(masks[some]) for some in row_chunks(masks, cells)])

    def _losses(self, masks: np.ndarray) -> np.ndarray:
        folds, width, _ = self.held.shape
        intercept = np.full(len(masks), masks.shape[1] + 1)
        inputs = np.column_stack([_padded_columns(masks), intercept])
        cells = inputs[:, :, None] * width + inputs[:, None, :]  # of each panel, in a flattened Gram matrix
        outputs = slice(-self.outputs, None)
        train = self.train.reshape(folds, -1).take(cells, axis=1)
        np.einsum("fpkk->fpk", train)[...] += self.penalties[inputs]  # on the diagonals
        weights = np.linalg.solve(train, self.train[:, inputs, outputs])
        # ||y - Xw||^2 = y'y + w'(X'Xw - 2X'y)
        held = self.held.reshape(folds, -1).take(cells, axis=1)
        change = held @ weights - 2 * self.held[:, inputs, outputs]
        return 1 + np.einsum("fpkc,fpkc->p", weights, change) / self.null_error


def _padded_columns(masks: np.ndarray) -> np.ndarray:
    """Each mask's column numbers (masks, widest mask), filled up with the number after the last column."""
    sizes = np.count_nonzero(masks, axis=1)
    columns = np.full((len(masks), sizes.max()), masks.shape[1])
    columns[np.arange(sizes.max()) < sizes[:, None]] = np.flatnonzero(masks) % masks.shape[1]
    return columns
