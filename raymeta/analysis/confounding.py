"""Whether the batch gives the outcome away."""

import numpy as np
from scipy.special import chdtrc

from raymeta.analysis.estimates import as_counts
from raymeta.analysis.limma import centred_within

_LEVEL = 0.01
_WEAKEST = 0.2  # with many rows, even a harmless imbalance is significant


def batch_confounding(
    response: np.ndarray, batch: np.ndarray, groups: np.ndarray, *, held_out: bool = False
) -> str | None:
    """A warning if the outcome differs between the batches (rows,), which may be `held_out` in turn.

    `response` (rows, columns) is the outcome as numbers: the classes' indicators, a number, or survival's
    residuals. The share of it that lies between batches gives Pearson's chi-squared test for the first, and
    about Fisher's F and the log-rank test for the others. Rows of one of the `groups` count once.
    """
    batches = np.unique(batch, return_inverse=True)[1]
    count = batches.max() + 1
    basis, lengths, _ = np.linalg.svd(response - response.mean(axis=0), full_matrices=False)
    basis = basis[:, lengths > 1e-5 * lengths[0]]  # the classes' indicators sum to 1
    rank = basis.shape[1]
    if not rank or count in (1, len(batch)):
        return None
    within = (centred_within(basis, batches) ** 2).sum()
    if within < 1e-9:
        return (
            "Batch and outcome are completely confounded: every batch holds one outcome only, so no score on "
            "these data can tell biology from a batch effect."
        )
    sizes = np.unique(groups * count + batches, return_counts=True)[1]
    patients = as_counts(sizes).sum()
    statistic, df = patients * (rank - within), (count - 1) * rank
    # Less the part that chance alone gives, which is large with many small batches (Bergsma 2013).
    strength = np.sqrt(max(statistic - df, 0) / (patients * min(count - 1, rank)))
    p = chdtrc(df, statistic)
    if p >= _LEVEL or strength < _WEAKEST:
        return None
    measure = "Cramér's V" if response.shape[1] > 1 else "correlation ratio"
    evidence = "p < 0.001" if p < 1e-3 else f"p = {p:.3f}"
    advice = (
        "so trust the scores, which are formed within each held-out batch, over figures that pool them"
        if held_out
        else "so trust only its lead over the batch-only baseline, or hold out each batch with --folds batch"
    )
    return (
        f"Batch and outcome are confounded ({measure} {strength:.2f}, {evidence}): the panel may be "
        f"detecting the batch, {advice}."
    )
