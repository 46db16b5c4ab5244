"""Whether new samples are on the scale of the training data, and bringing them onto it."""

import warnings

import numpy as np
from scipy.special import bdtrc

from raymeta.data.schema import Schema
from raymeta.errors import UserError, listing
from raymeta.moments import column_moments
from raymeta.reading.inference.missing_codes import CODES
from raymeta.reading.reference import quantiles

ALIGNMENTS = ("standardize", "log", "logged", "none")
COHORT = 10  # the fewest samples whose spread means something
WIDER, NARROWER = 8, 20  # one class alone may well vary less than the training data
MARGIN = 0.02  # of the training range
LARGE_PANEL, TOLERATED = 200, 0.02  # among so many features some stray by chance, and none weighs much
CURE = (
    "Say how to align them: `--align standardize` (another platform: each feature takes the training mean "
    "and spread), `--align log` (raw values, where training was logged), `--align logged` (logged values, "
    "where training was raw) or `--align none` (they are right as they are)."
)


def check_scale(values: np.ndarray, schema: Schema, numeric: np.ndarray, samples: np.ndarray) -> None:
    """Refuse `values` (n, p) if a column is off its training scale, or a cell is far off it.

    The yardstick is the training range, so a cohort of one class, or one extreme patient, passes.
    """
    low, high = np.array(schema.low), np.array(schema.high)
    judged = numeric & (high > low) & ~np.isnan(values).all(axis=0)
    tolerated = TOLERATED * judged.sum() if judged.sum() > LARGE_PANEL else 0
    cells = _far_cells(values, schema) & judged
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # columns without values
        part = values[:: 1 + len(values) // 2000]
        off = _off_in_cohort(part, schema) if len(values) >= COHORT else _off_in_few(part, schema, judged)
    off = (off | (cells.sum(axis=0) > max(1, len(values) / 2))) & judged

    def training(column: int) -> str:
        after = "" if schema.transforms[column] == "none" else " after the training transform"
        return f"{after}, but spanned {low[column]:.3g} to {high[column]:.3g} in training."

    if off.sum() > tolerated:
        first = int(np.argmax(off))
        raise UserError(
            f"The new samples are on another scale than the training data in "
            f"{listing([schema.features[each] for each in np.flatnonzero(off)], 4)}. For example, "
            f"{schema.features[first]!r} spans {np.nanmin(values[:, first]):.3g} to "
            f"{np.nanmax(values[:, first]):.3g}{training(first)} Check the unit. {CURE}"
        )
    # A code that nobody declared is an error however large the panel.
    cells &= (cells.sum(axis=1) > tolerated)[:, None] | np.isin(np.where(cells, values, 0), CODES)
    if cells.any():
        row, column = (int(each[0]) for each in np.nonzero(cells))
        names = listing([schema.features[each] for each in np.flatnonzero(cells.any(axis=0))], 4)
        raise UserError(
            f"Some values are on another scale than the training data in {names}. In sample "
            f"{str(samples[row])!r}, {schema.features[column]!r} is {values[row, column]:.6g}"
            f"{training(column)} Correct such cells, or empty them if they stand for missing values. "
            f"Or are all values on another scale? {CURE}"
        )


def _far_cells(values: np.ndarray, schema: Schema) -> np.ndarray:
    """(n, p): values that no patient would have. A skewed feature is also given room on the log scale."""
    low, high, mean, spread = map(np.array, (schema.low, schema.high, schema.mean, schema.spread))
    span, positive = high - low, (low >= 0) & (mean > 0)
    room = 3 * span * _unseen_range(schema)
    skew = high / np.where(positive, mean, np.inf)
    far = (values > np.maximum(high + room, high * skew**1.5)) | (values < low - room)
    far |= positive & (values < np.minimum(-0.5 * high, low - 2 * spread))
    # Measurements that kept well away from zero, and now are a fraction of their least value.
    far |= _away_from_zero(schema) & (values < low / 3)
    beyond = (values > high + span / 2) | (values < low - span / 2) | (positive & (values < 0))
    coded = np.isin(values[beyond], CODES[(CODES <= -99) | (CODES >= 999)])
    far[beyond] |= coded
    return far


def _unseen_range(schema: Schema) -> float:
    """A factor on margins, since a small training set shows less of a feature's range."""
    return max(1, (100 / _training_samples(schema)) ** 0.5)


def _training_samples(schema: Schema) -> int:
    return schema.samples or 50  # a small study, if the schema does not say


def _away_from_zero(schema: Schema) -> np.ndarray:
    low, high = np.array(schema.low), np.array(schema.high)
    return (low > (high - low) / 4 * _unseen_range(schema)) & (schema.transforms == "none")


def _off_in_cohort(values: np.ndarray, schema: Schema) -> np.ndarray:
    """(p,): columns that lie outside their training range, or far from where any class lay."""
    low, high, mean, spread = map(np.array, (schema.low, schema.high, schema.mean, schema.spread))
    new_mean, new_spread = column_moments(values)
    present = (~np.isnan(values)).sum(axis=0)
    margin = MARGIN * (high - low)
    strays = ((values < low - margin) | (values > high + margin)).sum(axis=0)
    outside = _more_than(strays, present, 0.25) & (strays > 0.4 * present)

    # A factor moves the mean and the spread alike, even where the ranges still overlap.
    factor, stretch = new_mean / mean, new_spread / spread
    both_moved = (np.minimum(factor, stretch) > 1.25) | (np.maximum(factor, stretch) < 0.8)
    stray_by_chance = np.clip(15 / _training_samples(schema), 0.03, 0.25)
    multiplied = both_moved & (low >= 0) & _more_than(strays, present, stray_by_chance)

    # One outlier widens a spread, and a floor narrows it, so the middle half must agree.
    lower, upper = quantiles(values, [0.25, 0.75])
    robust_spread = (upper - lower) / 1.35
    widened = robust_spread > WIDER * spread
    narrowed = (robust_spread > 0) & (stretch < 1 / NARROWER) & (spread < 2 * np.abs(mean))
    return outside | multiplied | widened | narrowed | _far_from_every_class(values, schema)


def _far_from_every_class(values: np.ndarray, schema: Schema) -> np.ndarray:
    """(p,): columns whose median is several times off the quartiles of every training class."""
    if not schema.usual_low:
        return np.zeros(values.shape[1], dtype=bool)
    lower, upper = np.array(schema.usual_low), np.array(schema.usual_high)
    median, present = quantiles(values, [0.5])[0], (~np.isnan(values)).sum(axis=0)
    logged, never_negative = schema.transforms != "none", np.array(schema.low) >= 0
    below = np.where(logged, median < lower - 2, (lower > 0) & (median < lower / 2.5))
    above = np.where(logged, median > upper + 2, never_negative & (upper > 0) & (median > upper * 2.5))
    below &= _more_than((values < lower).sum(axis=0), present, 0.45)
    above &= _more_than((values > upper).sum(axis=0), present, 0.45)
    return below | above


def _more_than(counts: np.ndarray, trials: np.ndarray, share: float) -> np.ndarray:
    """Whether `counts` are more than this `share` of the `trials`, beyond chance."""
    return (counts > 0) & (bdtrc(np.maximum(counts - 1, 0), trials, share) < 1e-3)


def _off_in_few(values: np.ndarray, schema: Schema, judged: np.ndarray) -> np.ndarray:
    """(p,): a few samples stray by chance, so only far, or in half of the panel at once."""
    low, high = np.array(schema.low), np.array(schema.high)
    median = quantiles(values, [0.5])[0]
    ranges_outside = np.maximum(low - median, median - high) / np.where(judged, high - low, 1)
    far = (ranges_outside > 1) & (len(values) >= 3)

    strays = judged & ((ranges_outside > 0.15) | ((low > 0) & (median < low / 2)))
    stray_together = judged.sum() * len(values) >= 5 and strays.sum() >= max(2, judged.sum() / 2)

    # As logs are: several measurements that kept away from zero, all far below their least value.
    least_share = np.select([_away_from_zero(schema), low >= 10], [0.62, 0.2], default=0)
    shrunk = judged & (median > 0) & (median < low * least_share)
    return far | (strays & stray_together) | (shrunk & (shrunk.sum() > 1))
