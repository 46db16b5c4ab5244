"""What decides the scores of a stored `MetaSearchCV`, so that no other search goes on with its trials."""

from collections.abc import Mapping
from typing import Any

from raymeta.descriptions import describe, fingerprint
from raymeta.estimators.search_inputs import CutFolds, Metadata

WITHOUT_EFFECT = ("n_jobs", "workers", "address", "verbose", "memory")  # on any score


def identity_of(search: Any, folds: CutFolds, metadata: Metadata) -> dict[str, Any]:
    """The `about` of its `Search`."""
    parameters = {
        f"the estimator's {name}": _outline(value)
        for name, value in search.estimator.get_params().items()
        if name.split("__")[-1] not in WITHOUT_EFFECT
    }
    return parameters | {
        "metric": "mean_test_score",
        "the estimator": _outline(search.estimator),
        "the data": fingerprint([folds.X, folds.y, folds.groups, metadata.fit, metadata.score]),
        "the folds": fingerprint(folds.splits),
        "scoring": _outline(search.scoring),
        "refit": search.refit if isinstance(search.refit, str) else None,
        "return_train_score": bool(search.return_train_score),
    }


def _outline(value: Any) -> Any:
    """An estimator by its class alone: its parameters have entries of their own, and releases add more."""
    if isinstance(value, Mapping):
        return {str(key): _outline(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_outline(each) for each in value]
    if isinstance(value, set):
        return sorted(map(str, value))
    if hasattr(value, "get_params") and not isinstance(value, type):
        return type(value).__name__
    # A user's own object may hold any state, such as a count of its calls.
    is_scikit_learns = type(value).__module__.startswith("sklearn.")
    return describe(value, opened=(object,) if is_scikit_learns else ())
