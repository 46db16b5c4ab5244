"""Whether the batch gives the outcome away, and how far the features differ by it."""

import numpy as np
from scipy.special import chdtrc

from raymeta.analysis.estimates import as_counts
from raymeta.analysis.limma import centred_within
from raymeta.moments import column_moments

_COLUMNS = 200  # a sample of about so many shows how far the batches differ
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
        "Scores are formed within each held-out batch, and figures that pool the batches may mislead."
        if held_out
        else "The model allows for the batch, so the batch-only baseline may beat it. To see how it does "
        "at a new site, use --folds batch."
    )
    return f"Batch and outcome are confounded ({measure} {strength:.2f}, {evidence}). {advice}"


def batch_share(values: np.ndarray, batch: np.ndarray) -> float:
    """The share of a typical column's variance that lies between the batches. Gaps count as the mean."""
    sample = values[:, :: 1 + values.shape[1] // _COLUMNS].astype(float)
    mean, spread = column_moments(sample)
    if not spread.any():
        return 0.0
    centred = np.nan_to_num(sample - mean)[:, spread > 0]
    batches = np.unique(batch, return_inverse=True)[1]
    within = (centred_within(centred, batches) ** 2).sum(axis=0) / max(1, len(batch) - batches.max() - 1)
    return float(np.median(1 - within / centred.var(axis=0, ddof=1)))
