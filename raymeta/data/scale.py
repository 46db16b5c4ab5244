"""Whether new samples are on the scale of the training data, and bringing them onto it."""

import warnings

import numpy as np

from raymeta.data.moments import column_moments
from raymeta.data.recipe import Recipe
from raymeta.errors import UserError, listing

ALIGNMENTS = ("standardize", "log", "logged", "none")
COHORT = 10  # the fewest samples whose spread means something
WIDER, NARROWER = 8, 20  # one class alone may well vary less than the training data
MARGIN = 0.02  # of the training range
CURE = (
    "Say how to align them: --align standardize (another platform: each feature takes the training mean and "
    "spread), --align log (raw values, where training was logged), --align logged (logged values, where "
    "training was raw) or --align none (they are right as they are)."
)


def check_scale(values: np.ndarray, recipe: Recipe, numeric: np.ndarray) -> None:
    """Refuse `values` (n, p) if many of the features are off the training scale, or any is far off it.

    The yardstick is the training range, so a cohort of one class, or one extreme patient, passes.
    """
    low, high, spread = np.array(recipe.low), np.array(recipe.high), np.array(recipe.spread)
    judged = numeric & (high > low) & ~np.isnan(values).all(axis=0)
    if not judged.any():
        return
    part = values[:: 1 + len(values) // 2000]
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # columns without values
        middle = np.nanmedian(part, axis=0) if np.isnan(part).any() else np.median(part, axis=0)
    outside = np.maximum(low - middle, middle - high) / np.where(judged, high - low, 1)
    if len(values) >= COHORT:
        new_spread = column_moments(values)[1]
        unlike = (new_spread > WIDER * spread) | ((new_spread > 0) & (new_spread < spread / NARROWER))
        margin = MARGIN * (high - low)
        strays = ((part < low - margin) | (part > high + margin)).sum(axis=0)
        off = (strays > 0.4 * (~np.isnan(part)).sum(axis=0)) | unlike
        far = (outside > 1) | ((outside > MARGIN) & unlike)
    else:
        off = outside > 1
        if judged.sum() * len(values) >= 5:
            off = (outside > 0.15) | ((low > 0) & (middle < low / 2))
        shrunk = (low >= 10) & (middle > 0) & (middle < low / 5)  # as logs of large values are
        far = (outside > (20 if len(values) < 3 else 3)) | (shrunk & (shrunk.sum() > 1))
        off |= far
    off, far = off & judged, far & judged
    tolerated = 1 / 4 if len(values) >= COHORT else 1 / 2  # a few samples stray by chance, a cohort does not
    if off.sum() >= tolerated * judged.sum() or far.any():
        worst = int(np.argmax(np.where(off, outside, -np.inf)))
        after = " after the training transform" if recipe.transformed[worst] else ""
        raise UserError(
            f"The new samples are on another scale than the training data in "
            f"{listing([recipe.features[each] for each in np.flatnonzero(off)], 4)}. For example, "
            f"{recipe.features[worst]!r} spans {np.nanmin(values[:, worst]):.3g} to "
            f"{np.nanmax(values[:, worst]):.3g}{after}, but spanned {low[worst]:.3g} to {high[worst]:.3g} "
            f"in training. {CURE}"
        )


def standardize(values: np.ndarray, recipe: Recipe, numeric: np.ndarray) -> None:
    """In place: give each numeric feature its training mean and spread. No label is used."""
    if len(values) < COHORT:
        raise UserError(
            f"--align standardize needs at least {COHORT} samples to measure their scale, not {len(values)}. "
            "Predict the whole cohort at once."
        )
    mean, spread = column_moments(values)
    aligned = (values - mean) * (recipe.spread / np.where(spread > 0, spread, 1)) + recipe.mean
    np.copyto(values, aligned, where=numeric, casting="same_kind")
