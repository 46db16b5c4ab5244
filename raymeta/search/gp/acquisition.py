"""How promising a candidate is, from what the models predict for it. All are logarithms, so they add up."""

import math

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import erfcx, log_ndtr

MOST_BOXES = 400  # the number that a front needs explodes with the objectives
FAR_BELOW = -1e3  # any standardised target


def log_expected_improvement(mean: np.ndarray, deviation: np.ndarray, best: float | np.ndarray) -> np.ndarray:
    """Up to a constant. It still tells candidates apart where the improvement itself underflows."""
    z = (best - mean) / deviation
    capped = np.minimum(z, 20)  # beyond which the improvement is certain, and grows as z does
    ratio = 1 + capped * math.sqrt(math.pi / 2) * erfcx(-capped / math.sqrt(2))
    return np.log(deviation * np.maximum(ratio, 1e-12) * np.maximum(z / 20, 1)) - capped * capped / 2


def log_novelty(deviation: np.ndarray, noise: float) -> np.ndarray:
    """Discounts a config about which little is unknown but its noise (Huang and others, 2006)."""
    share = deviation * deviation / (deviation * deviation + noise)
    return np.log(share / (1 + np.sqrt(1 - share)))


def plateau_radius(x: np.ndarray, outcomes: np.ndarray) -> float:
    """How close two configs must be to give the very same outcomes (n, k), as where a loss counts errors.

    Each of the better trials is compared with the nearest earlier one. If m of them tie, the radius is the
    m-th smallest of those distances. Ties among bad trials, such as diverged ones, say nothing of the rest.
    """
    values = outcomes[:, 0]
    ordered = np.sort(values)
    if not (ordered[1:] == ordered[:-1]).any():
        return 0.0
    good = np.flatnonzero((values <= ordered[len(values) // 2]) & (values < ordered[-1]))
    good = good[good > 0]
    distances = np.where(np.arange(len(x)) < good[:, None], cdist(x[good], x), np.inf)
    ties = np.count_nonzero((outcomes[good] == outcomes[distances.argmin(axis=1)]).all(axis=1))
    return float(np.sort(distances.min(axis=1))[ties - 1]) if ties else 0.0


def log_off_plateau(x: np.ndarray, known: np.ndarray, radius: float) -> np.ndarray:
    """The chance that a config lies off the plateaus of the known ones."""
    nearest = cdist(x, known, "sqeuclidean").min(axis=1)
    return np.log(1e-9 - np.expm1(-np.square(nearest / radius**2)))


def log_feasibility(mean: np.ndarray, deviation: np.ndarray, noise: float, limit: float) -> np.ndarray:
    return log_ndtr((limit - mean) / np.sqrt(deviation * deviation + noise))


class HypervolumeImprovement:
    """The expected gain in the volume that a front (n, objectives) dominates, up to a reference point.

    What the front leaves undominated is cut into boxes. The objectives are modelled apart, so the gain
    within a box is a product of differences between expected improvements (Yang and others, 2019).
    """

    def __init__(self, front: np.ndarray, reference: np.ndarray) -> None:
        corners = np.stack(_undominated_boxes(front, reference))
        self._edges = [np.unique(each, return_inverse=True) for each in np.moveaxis(corners, 2, 0)]

    def __call__(self, means: np.ndarray, deviations: np.ndarray) -> np.ndarray:
        """For predictions (objectives, n)."""
        gains = np.ones(1)
        for mean, deviation, (edges, corners) in zip(means, deviations, self._edges, strict=True):
            below = np.exp(log_expected_improvement(mean, deviation, edges[:, None]))
            gains = gains * (below[corners[1]] - below[corners[0]])
        return np.log(np.maximum(gains.sum(axis=0), 1e-300))


def _undominated_boxes(front: np.ndarray, reference: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Lower and upper corners. Of too many boxes, the largest stay."""
    lows, highs = np.full((1, len(reference)), FAR_BELOW), reference[None]
    axis = np.eye(len(reference), dtype=bool)[:, None]
    earlier = np.tri(len(reference), k=-1, dtype=bool)[:, None]
    for point in front[np.argsort(front[:, 0])]:
        cut = (highs > point).all(axis=1)
        # Piece j lies below the point in objective j, and above it in all the earlier ones.
        piece_lows = np.where(earlier, np.maximum(lows[cut], point), lows[cut])
        piece_highs = np.where(axis, point, highs[cut])
        real = (piece_lows < piece_highs).all(axis=2)
        lows, highs = np.vstack([lows[~cut], piece_lows[real]]), np.vstack([highs[~cut], piece_highs[real]])
        if len(lows) > MOST_BOXES:
            volumes = (highs - np.maximum(lows, front.min(axis=0) - 0.1)).prod(axis=1)
            largest = np.argsort(-volumes, kind="stable")[:MOST_BOXES]
            lows, highs = lows[largest], highs[largest]
    return lows, highs
