"""Whether the batch gives the class away."""

import numpy as np
from scipy.special import chdtrc

_LEVEL = 0.01
_WEAKEST = 0.2  # Cramér's V; with many rows, even a harmless imbalance is significant


def batch_confounding(labels: np.ndarray, batch: np.ndarray) -> str | None:
    """A warning if the classes `labels` (n,) are spread unevenly over the batches `batch` (n,), else None."""
    classes, batches = (np.unique(each, return_inverse=True)[1] for each in (labels, batch))
    counts = np.zeros((batches.max() + 1, classes.max() + 1))
    np.add.at(counts, (batches, classes), 1)
    if min(counts.shape) < 2 or len(counts) == len(labels):
        return None
    if (np.count_nonzero(counts, axis=1) == 1).all():
        return (
            "Batch and class are completely confounded: every batch holds one class only, so no score on "
            "these data can tell biology from a batch effect."
        )
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / len(labels)
    statistic = ((counts - expected) ** 2 / expected).sum()
    df = (counts.shape[0] - 1) * (counts.shape[1] - 1)
    # Less the part that chance alone gives, which is large with many small batches (Bergsma 2013).
    strength = np.sqrt(max(statistic - df, 0) / (len(labels) * (min(counts.shape) - 1)))
    p = chdtrc(df, statistic)
    if p >= _LEVEL or strength < _WEAKEST:
        return None
    return (
        f"Batch and class are confounded (Cramér's V {strength:.2f}, p "
        f"{'< 0.001' if p < 1e-3 else f'= {p:.3f}'}): the panel may be detecting the batch, so trust only "
        "its lead over the batch-only baseline."
    )
