"""For each feature of a panel, the others that carry much the same information."""

from typing import Any

import numpy as np

from raymeta.models.columns import descending, first_appearances
from raymeta.preprocessing.scales import ROBUST
from raymeta.procedure.folds import StudyData

LEAST_CORRELATION, MOST_STAND_INS = 0.6, 5
MOST_FEATURES, MOST_ROWS = 100, 5_000


def find_stand_ins(data: StudyData, panel: np.ndarray) -> list[list[dict[str, Any]]]:
    """For each of the first features, those outside the panel that correlate most with it, robustly."""
    preprocessing, X = data.prepare(np.arange(0, len(data.y), 1 + len(data.y) // MOST_ROWS), None, ROBUST)
    sources, found = preprocessing.sources, []
    outside = ~np.isin(sources, panel)
    for feature in panel[:MOST_FEATURES]:
        # A number is judged by its values, and not by where it is missing; a category by its best level.
        own = np.flatnonzero(sources == feature)[: None if feature in data.categorical else 1]
        products = X[:, own].T @ X / len(X)
        correlations = np.take_along_axis(products, np.abs(products).argmax(axis=0)[None], axis=0)[0]
        close = np.flatnonzero(outside & (np.abs(correlations) >= LEAST_CORRELATION))
        close = close[descending(np.abs(correlations[close]))]
        strongest = dict(zip(sources[close][::-1], np.clip(correlations[close][::-1], -1, 1), strict=True))
        others = first_appearances(sources[close])[:MOST_STAND_INS]
        found.append(
            [{"feature": int(each), "correlation": round(float(strongest[each]), 4)} for each in others]
        )
    return found
