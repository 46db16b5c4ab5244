"""A wide table in a basis of its training rows. L2-penalised weights lie there, so no prediction changes."""

import numpy as np


def row_space(X: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """X in that basis, and the matrix B for which X.T @ B is the basis. None unless X is wide."""
    if X.shape[1] <= len(X):
        return None
    squares, directions = np.linalg.eigh((X @ X.T).astype(float))
    real = squares > 1e-6 * squares[-1]
    if not real.any():
        return None
    lengths, directions = np.sqrt(squares[real]), directions[:, real]
    return directions * lengths, directions / lengths


def in_row_space(X: np.ndarray, X_valid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both tables, with at most as many columns as X has rows."""
    space = row_space(X)
    return (X, X_valid) if space is None else (space[0], (X_valid @ X.T) @ space[1])
