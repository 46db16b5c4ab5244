"""Filters rank features without a classifier. Each yields column numbers, best first, as they are wanted."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from raymeta.errors import unknown_name
from raymeta.selection.training_set import TrainingSet


def descending(scores: np.ndarray) -> np.ndarray:
    return np.argsort(-scores, kind="stable")


def f_test(data: TrainingSet) -> Iterable[int]:
    """By the F statistic of a one-way analysis of variance, which rises with the share explained."""
    return descending(data.explained)


def class_f_test(data: TrainingSet) -> Iterable[int]:
    """Each class in turn takes the column with the best F statistic against all other classes."""
    return descending(-np.argsort(np.argsort(-np.abs(data.moments.shifts), axis=1), axis=1).min(axis=0))


FILTERS: dict[str, Callable[..., Iterable[int]]] = {"f-test": f_test, "class-f-test": class_f_test}


def ranked(data: TrainingSet, method: str, **parameters: Any) -> Iterator[int]:
    if method not in FILTERS:
        raise unknown_name("filter", method, FILTERS)
    seen = set()
    for column in FILTERS[method](data, **parameters):
        if (feature := int(data.sources[column])) not in seen:
            seen.add(feature)
            yield feature


def rank_features(
    X: np.ndarray, y: np.ndarray, *, method: str, count: int, sources: np.ndarray | None = None
) -> np.ndarray:
    from itertools import islice

    return np.array(list(islice(ranked(TrainingSet.of(X, y, sources=sources), method), count)))
