"""Several objectives, all minimised: fronts, crowding and hypervolume. Values are (n, objectives)."""

import numpy as np
from numpy.typing import ArrayLike

from raymeta.optimizers.box import Array
from raymeta.optimizers.compiled import compiled, helper

EXACT_OBJECTIVES = 4  # with more, the exact hypervolume of a large front takes minutes
WAITING_CELLS = 1_000_000  # of the points that a Front holds before it drops the dominated ones


def nondominated(values: Array) -> Array:
    """Which rows no other row dominates. Of equal rows, one counts."""
    import moocore  # takes a while to import

    return moocore.is_nondominated(values) if len(values) else np.zeros(0, bool)


def front_numbers(values: Array) -> Array:
    """0 for the rows that none dominates, 1 for those that only these dominate, and so on."""
    import moocore

    if values.shape[1] == 1:
        return np.unique(values, return_inverse=True)[1].ravel()
    ranks = moocore.pareto_rank(values)
    return ranks - ranks.min()


def crowding(values: Array, dropped: int = 0) -> Array:
    """Each row's distance between its neighbours, as a share of the range, summed over the objectives.

    First the most crowded row is `dropped` that many times, and its neighbours' distances are renewed each
    time (Kukkonen and Deb 2006). Those rows get -1.
    """
    return _crowding(values, values.argsort(axis=0, kind="stable"), dropped)


@compiled
def _crowding(values: Array, order: Array, dropped: int) -> Array:
    count, objectives = values.shape
    below = np.empty(order.shape, np.intp)  # each row's neighbour in each objective, or -1
    above = np.empty(order.shape, np.intp)
    extents, distances = np.empty(objectives), np.empty(count)
    for k in range(objectives):
        extents[k] = values[order[count - 1, k], k] - values[order[0, k], k]
        for place in range(count):
            below[order[place, k], k] = order[place - 1, k] if place > 0 else -1
            above[order[place, k], k] = order[place + 1, k] if place + 1 < count else -1
    for row in range(count):
        distances[row] = _distance(values, extents, below, above, row)
    for _ in range(dropped):
        row = -1
        for other in range(count):
            if distances[other] >= 0 and (row < 0 or distances[other] < distances[row]):
                row = other
        distances[row] = -1
        for k in range(objectives):
            lower, upper = below[row, k], above[row, k]
            if lower >= 0:
                above[lower, k] = upper
                distances[lower] = _distance(values, extents, below, above, lower)
            if upper >= 0:
                below[upper, k] = lower
                distances[upper] = _distance(values, extents, below, above, upper)
    return distances


@helper
def _distance(values: Array, extents: Array, below: Array, above: Array, row: int) -> float:
    total = 0.0
    for k in range(len(extents)):
        if extents[k] > 0:
            if below[row, k] < 0 or above[row, k] < 0:
                return np.inf
            total += (values[above[row, k], k] - values[below[row, k], k]) / extents[k]
    return total


def spread_out(values: Array, count: int) -> Array:
    """The indices of up to `count` rows that cover a front evenly: its ends, then always the farthest."""
    if len(values) <= count:
        return np.arange(len(values))
    extent = np.ptp(values, axis=0)
    scaled = np.ascontiguousarray((values / np.where(extent > 0, extent, 1)).T)
    ends = list(dict.fromkeys(scaled.argmin(axis=1)))
    nearest = np.full(len(values), np.inf)
    chosen: list[np.intp] = []
    while len(chosen) < count:
        chosen.append(ends.pop() if ends else nearest.argmax())
        np.minimum(nearest, np.square(scaled - scaled[:, chosen[-1], None]).sum(axis=0), out=nearest)
    return np.unique(chosen)


def hypervolume(values: ArrayLike, reference_point: ArrayLike) -> float:
    """The volume that the rows dominate, up to `reference_point`.

    Parameters
    ----------
    values : (n, objectives), all minimised.
    reference_point : (objectives,). Rows that do not lie below it in every objective add nothing.

    Returns
    -------
    The exact volume for up to four objectives, and a deterministic estimate for more.

    Examples
    --------
    >>> hypervolume([[0, 1], [1, 0]], [2, 2])
    3.0
    """
    import moocore

    corner = np.asarray(reference_point, float)
    rows = np.asarray(values, float).reshape(-1, len(corner))
    rows = rows[(rows < corner).all(axis=1)]
    if not len(rows):
        return 0.0
    if len(corner) <= EXACT_OBJECTIVES:
        return float(moocore.hypervolume(rows, ref=corner))
    return float(moocore.hv_approx(rows, ref=corner, nsamples=4096))


class Front:
    """The points that no other point seen so far dominates."""

    def __init__(self, dim: int, objectives: int) -> None:
        self.objectives = objectives
        self._points = [np.empty((0, dim))]
        self._values = [np.empty((0, objectives))]
        self._waiting = 0

    def add(self, points: Array, values: Array) -> None:
        self._points.append(points)
        self._values.append(values)
        self._waiting += points.size
        if self._waiting > max(WAITING_CELLS, self._points[0].size):
            self.members()

    def members(self) -> tuple[Array, Array]:
        """The points (k, dim) and their values (k, objectives), in rising order of the first objective."""
        if len(self._points) > 1:
            values = np.concatenate(self._values)
            kept = nondominated(values).nonzero()[0]
            kept = kept[values[kept, 0].argsort(kind="stable")]
            self._points = [np.concatenate(self._points)[kept]]
            self._values = [values[kept]]
            self._waiting = 0
        return self._points[0], self._values[0]
