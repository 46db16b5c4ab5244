"""Points <-> panels of at most k features."""

import numpy as np

from raymeta.spaces.masks import MaskSpace


class PanelSpace(MaskSpace):
    """Masks with between 1 and `size` features on.

    Where too many keys pass the threshold, the highest stay, and of equal keys the first: list the features
    best first. The threshold rises with the number of features, so that a random point has about `size`
    keys above it and smaller panels are within reach.
    """

    def __init__(self, features: int, size: int, *, seed: int) -> None:
        super().__init__(features, seed=seed, threshold=max(0.5, 1 - size / features))
        self.size = size

    def decode(self, points: np.ndarray) -> np.ndarray:
        """Points (n, features) -> boolean masks (n, features)."""
        masks = super().decode(points)
        over = np.flatnonzero(masks.sum(axis=1) > self.size)
        order = np.argsort(-self.keys(points[over]), axis=1, kind="stable")
        masks[over[:, None], order[:, self.size :]] = False
        return masks
