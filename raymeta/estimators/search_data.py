"""The rows that `MetaSearchCV` is given: checked for its estimator, and cut into folds."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.utils import get_tags, indexable
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from raymeta.data.outcome_arrays import as_survival, is_survival, strata_of
from raymeta.data.splits import assign_folds
from raymeta.errors import UserError
from raymeta.estimators.candidates import final_step, is_known
from raymeta.estimators.network_base import BaseNetwork
from raymeta.estimators.search_inputs import Spaces, Split, row_count


def checked_data(estimator: Any, X: Any, y: Any, groups: Any) -> tuple[Any, Any, np.ndarray | None]:
    if is_survival(y):
        y = as_survival(y)
    elif y is not None and (is_classifier(estimator) or is_regressor(estimator)):
        y = _checked_outcome(y, estimator)
    if has_one_label(estimator, y):
        check_classification_targets(y)
    if isinstance(estimator, BaseNetwork):  # its stack does not check the table for each candidate
        check_numbers(estimator, X)
    X, y, groups = indexable(X, y, groups)
    return X, y, None if groups is None else column_or_1d(groups)


def has_one_label(estimator: Any, y: Any) -> bool:
    return is_classifier(estimator) and getattr(y, "ndim", 0) == 1


def is_pairwise(estimator: Any, X: Any, spaces: Spaces) -> bool:
    """Whether X holds a kernel or distances."""
    named = any(
        isinstance(values, list) and list(map(repr, values)) == ["'precomputed'"]
        for space in spaces
        for values in space.values()
    )
    pairwise = named or get_tags(estimator).input_tags.pairwise
    if pairwise and getattr(X, "shape", ()) != (row_count(X),) * 2:
        raise UserError("A precomputed kernel or distance must be a square array: a column for each row.")
    return pairwise


def shuffled_splits(
    folds: int, estimator: Any, X: Any, y: Any, groups: np.ndarray | None, seed: int
) -> list[Split]:
    """Stratified by class, or by event and time, with each group in one fold."""
    rows = row_count(X) or 0
    units = rows if groups is None else len(np.unique(groups))
    if not 2 <= folds <= units:
        kind = "samples" if groups is None else "groups"
        raise UserError(f"cv={folds} folds cannot be cut from n_{kind}={units}. Use 2 to n_{kind} folds.")
    if is_survival(y):
        events = int(y["event"].sum())
        if events < folds:
            raise UserError(f"{events} events cannot fill cv={folds} folds. Use fewer folds.")
        strata = strata_of(y)
    else:
        strata = np.asarray(y) if has_one_label(estimator, y) else np.zeros(rows)
    numbers = assign_folds(strata, groups, folds, seed)
    return [(np.flatnonzero(numbers != n), np.flatnonzero(numbers == n)) for n in np.unique(numbers)]


def _checked_outcome(y: Any, estimator: Any) -> Any:
    """An array, unless it is of pandas: a scorer or an estimator may use its index."""
    array = check_array(y, accept_sparse="csr", ensure_2d=False, dtype=None, input_name="y")
    if array.shape[1:] == (1,) and get_tags(final_step(estimator)).target_tags.single_output:
        return column_or_1d(array, warn=True)
    return y if hasattr(y, "iloc") or hasattr(y, "columns") else array


def check_numbers(estimator: Any, X: Any) -> None:
    """Refuse a table of anything but numbers, if the estimator is known to read only those.

    One that holds others, or comes from elsewhere, may read anything.
    """
    if not is_known(estimator) or any(hasattr(value, "fit") for value in estimator.get_params().values()):
        return
    tags = get_tags(estimator).input_tags
    if tags.two_d_array and not (tags.string or tags.categorical or tags.allow_nan):
        check_array(X, accept_sparse=tags.sparse, estimator=estimator)
