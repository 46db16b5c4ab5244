"""Points <-> panels of at most k features."""

import numpy as np

from raymeta.spaces.box import shifted_unit_box
from raymeta.spaces.masks import MaskSpace

FILLED_SHARE = 0.8  # of a slot's range
MOST_FEATURES_PER_PLACE = 5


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


class SlotSpace:
    """The same panels, with one coordinate for each of `size` places: it names a feature, or none."""

    def __init__(self, features: int, size: int, *, seed: int) -> None:
        self.bounds = shifted_unit_box(size, seed)
        self.features = features

    def decode(self, points: np.ndarray) -> np.ndarray:
        """Points (n, size) -> boolean masks (n, features)."""
        named = ((points - self.bounds[:, 0]) * (self.features / FILLED_SHARE)).astype(int)
        is_empty = named.min(axis=1) >= self.features
        named[is_empty, 0] %= self.features  # a panel needs one feature
        masks = np.zeros((len(points), self.features + 1), dtype=bool)  # the last column takes empty slots
        np.put_along_axis(masks, named.clip(0, self.features), True, axis=1)
        return masks[:, :-1]

    def encode(self, masks: np.ndarray) -> np.ndarray:
        """Masks (n, features) with at most `size` on -> points (n, size)."""
        places = np.full((len(masks), len(self.bounds)), (1 + FILLED_SHARE) / 2)
        filled = np.arange(len(self.bounds)) < masks.sum(axis=1, keepdims=True)
        places[filled] = (np.nonzero(masks)[1] + 0.5) * (FILLED_SHARE / self.features)
        return self.bounds[:, 0] + places


def panel_space(
    features: int, size: int | None, *, seed: int, corners: bool = False
) -> MaskSpace | SlotSpace:
    """The space that suits panels of at most `size` (None: any) and an optimizer that may propose `corners`.

    Among many features few moves of a key change a small panel, whereas every move of a slot does.
    """
    if size is None:
        return MaskSpace(features, seed=seed)
    if corners or features <= MOST_FEATURES_PER_PLACE * size:
        return PanelSpace(features, size, seed=seed)
    return SlotSpace(features, size, seed=seed)
