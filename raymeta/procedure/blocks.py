"""What each of several tables is worth: one quick recipe on it alone, on the others, and on all."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from raymeta.procedure.baselines import BaselineRun
from raymeta.procedure.folds import FoldTables
from raymeta.selection.adjusting import evidence_factors, take_out_covariates
from raymeta.selection.orders import ridge_order
from raymeta.targets.base import Baseline, BaselineData, Target
from raymeta.targets.baselines import linear_raws


def subset_name(origins: Sequence[int]) -> str:
    """Of the model that may use these tables, by their codes."""
    return "+".join(map(str, origins))


def others(origin: int, count: int) -> list[int]:
    return [each for each in range(count) if each != origin]


def block_models(target: Target, tables: FoldTables, size: int | None) -> BaselineRun:
    """Each has the covariates, the ridge route's panel and a linear model, so that only its tables differ."""
    origins = tables.whole.value.origins
    assert origins is not None
    count = origins.max() + 1
    subsets = [list(range(count))]
    for origin in range(count):
        subsets += [[origin], others(origin, count)]
    models = {
        subset_name(subset): Baseline(
            partial(_learn, target, origins, subset), target.penalties, scales=target.scales[:1]
        )
        for subset in subsets
    }
    return BaselineRun(models, target, tables, size)


def _learn(
    target: Target, origins: np.ndarray, subset: list[int], data: BaselineData, penalties: Sequence[float]
) -> Iterator[np.ndarray]:
    data = data.with_features(np.flatnonzero(np.isin(origins, subset)), len(origins))
    X, (values, weights) = data.X.copy(), target.response(data.y)
    values = take_out_covariates(X, values, weights, data.free, data.batch)
    if len(subset) > 1:
        X *= evidence_factors(X, values, weights, origins[data.sources])
    features = ridge_order(X, values, weights, data.sources, data.size)
    return linear_raws(target, data.with_features(features, data.size), penalties)
