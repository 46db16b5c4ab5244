"""What the recorded curves of a comparison say: targets reached, exploration, and centre bias."""

import numpy as np
import pandas as pd

TARGETS = 50
SOLVED = 1e-8
BIAS_FACTOR = 10


def targets_reached(curves: np.ndarray, optimum: float | None) -> np.ndarray:
    """The share of one problem's targets that each run has reached: (runs, checkpoints) in and out.

    The targets are errors, evenly spaced in their logarithm from that of a typical first point to the
    lowest that any run reached. Without a known optimum, the best value of any run stands in for it,
    and the last target is the next best.
    """
    finite = np.isfinite(curves)
    if not finite.any():
        return np.zeros(curves.shape)
    lowest = curves[finite].min()
    gaps = curves - (lowest if optimum is None else min(optimum, lowest))
    start = np.median(gaps[np.arange(len(gaps)), finite.argmax(axis=1)][finite.any(axis=1)])
    above = gaps[finite & (gaps > 0)] if optimum is None else gaps[finite]
    end = max(above.min(initial=start), SOLVED)
    if start <= end:
        return 1.0 * (gaps <= end)
    return 1 - np.searchsorted(np.geomspace(end, start, TARGETS), gaps) / TARGETS


def exploration(diversity: np.ndarray) -> np.ndarray:
    """Diversity (runs, checkpoints) as a share of its run's peak; NaN for a lone agent, which has none."""
    peak = diversity.max(axis=1, keepdims=True)
    return np.divide(diversity, peak, out=np.full(diversity.shape, np.nan), where=peak > 0)


def centre_bias(runs: pd.DataFrame) -> pd.DataFrame:
    """Median errors with the optimum at the origin and moved away, for each optimizer and function.

    `runs` has the columns optimizer, function, evaluations, centred and shifted. There is bias if every
    centred run beats every shifted one and the medians lie tenfold apart. Errors under 1e-8 count as equal
    here, because floating point alone is more exact near the origin.
    """
    groups = runs.groupby(["optimizer", "function"], sort=False)
    table = groups[["evaluations", "centred", "shifted"]].median().astype({"evaluations": int})
    table["ratio"] = table["shifted"].clip(lower=SOLVED) / table["centred"].clip(lower=SOLVED)
    table["biased"] = (table["ratio"] > BIAS_FACTOR) & (groups["centred"].max() < groups["shifted"].min())
    return table.reset_index()
