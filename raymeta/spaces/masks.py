"""Points <-> masks over features, of any size."""

import numpy as np

from raymeta.spaces.box import shifted_unit_box


class MaskSpace:
    """One key in [0, 1] for each feature; a feature is on where its key passes `threshold`.

    The keys lie in a shifted unit box, so an optimizer that drifts to the origin drifts to a random mask.
    The box's corners, which binary optimizers propose, are the masks themselves. No mask is empty: where no
    key passes, the feature with the highest is on.
    """

    def __init__(self, features: int, *, seed: int, threshold: float = 0.5) -> None:
        self.bounds = shifted_unit_box(features, seed)
        self.threshold = threshold

    def keys(self, points: np.ndarray) -> np.ndarray:
        """The points' places in the unit box."""
        return points - self.bounds[:, 0]

    def decode(self, points: np.ndarray) -> np.ndarray:
        """Points (n, features) -> boolean masks (n, features)."""
        keys = self.keys(points)
        masks = keys > self.threshold
        masks[np.arange(len(masks)), keys.argmax(axis=1)] = True
        return masks

    def encode(self, masks: np.ndarray) -> np.ndarray:
        """Masks (n, features) -> points whose keys lie in the middle of the range for on, or for off."""
        return self.bounds[:, 0] + (self.threshold + masks) / 2
