"""Outcomes as arrays. Survival is scikit-survival's structured array: an event flag, then a time."""

import math
from typing import Any

import numpy as np

from raymeta.errors import UserError, check_count

SURVIVAL = np.dtype([("event", bool), ("time", float)])
STRATUM_ROWS = 10
MAX_BANDS = 5
FEWEST_TRAINING = 4


def survival_array(event: Any, time: Any) -> np.ndarray:
    """Make the `y` that estimators take for right-censored survival.

    Parameters
    ----------
    event : array-like of shape (rows,)
        True or 1 where the event was seen, and False or 0 where the row is censored.
    time : array-like of shape (rows,)
        The time of the event or of censoring, 0 or more.

    Returns
    -------
    ndarray
        A structured array with the fields "event" and "time".

    Examples
    --------
    >>> survival_array([1, 0], [3.5, 8])["time"].tolist()
    [3.5, 8.0]
    """
    event, time = np.asarray(event), np.asarray(time)
    if event.ndim != 1 or event.shape != time.shape:
        raise UserError(f"Give one event and one time a row, not shapes {event.shape} and {time.shape}.")
    if not np.isin(event, (0, 1)).all():
        raise UserError("Events must be True or 1 where the event was seen, and False or 0 elsewhere.")
    if time.dtype.kind not in "iuf" or not (np.isfinite(time) & (time >= 0)).all():
        raise UserError("Times must be numbers of 0 or more. Correct the other rows, or leave them out.")
    y = np.empty(len(event), SURVIVAL)
    y["event"], y["time"] = event, time
    return y


def is_survival(y: Any) -> bool:
    """Whether `y` is a structured array."""
    return isinstance(y, np.ndarray) and y.dtype.names is not None


def as_survival(y: Any, *, need_events: bool = True) -> np.ndarray:
    """A caller's structured array, checked, and with our field names."""
    if not (is_survival(y) and len(y.dtype) == 2 and y.dtype[0].kind == "b"):
        raise UserError(
            "For survival, y must be a structured array of a boolean event and then a time. "
            "Make one with raymeta.survival_array(event, time)."
        )
    y = survival_array(*(y[name] for name in y.dtype.names))
    if need_events and not y["event"].any():
        raise UserError("y holds no event: every row is censored. Check which value marks the event.")
    return y


def strata_of(y: np.ndarray) -> np.ndarray:
    """(rows,) codes to spread evenly over folds: bands of a number, or of time among events and the rest."""
    if not is_survival(y):
        return _bands(y)
    event, strata = y["event"], np.zeros(len(y), int)
    strata[event] = _bands(y["time"][event])
    if np.count_nonzero(~event) >= STRATUM_ROWS:
        strata[~event] = strata.max() + 1 + _bands(y["time"][~event])
    return strata


def _bands(values: np.ndarray) -> np.ndarray:
    """Bands of equal size. Ties are cut too, so that no band is small."""
    bands = min(MAX_BANDS, max(1, len(values) // STRATUM_ROWS))
    return np.argsort(np.argsort(values, kind="stable")) * bands // max(1, len(values))


def check_enough(groups: np.ndarray, folds: int, which: str) -> None:
    """Refuse patients, described by `which`, too few to be in each outer fold and still be tuned on."""
    check_count("`--folds`", folds, least=2)
    count = len(np.unique(groups))
    possible = range(2, min(folds, count) + 1)
    usable = [each for each in possible if count - math.ceil(count / each) >= FEWEST_TRAINING]
    if folds not in usable:
        cure = f"Use `--folds {usable[-1]}`." if usable else "A model needs more."
        raise UserError(f"Too few patients{which} for {folds} folds: only {count}. {cure}")
