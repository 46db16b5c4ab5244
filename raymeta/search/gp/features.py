"""Configs as a Gaussian process sees them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from raymeta.errors import UserError
from raymeta.spaces import SettingsSpace

DEGREE = 3  # of the polynomial that stands for a setting's own effect


class NamedSpace:
    """Any space as named `settings`, which is what a model needs. A vector has one for each number."""

    def __init__(self, space: Any, seed: int) -> None:
        if getattr(space, "has_panel", False):
            raise UserError(
                "gp cannot search a panel of features. Use auto, or a population method such as ga."
            )
        self._space = space
        is_named = isinstance(space, SettingsSpace)
        self.settings: SettingsSpace = (
            space if is_named else SettingsSpace.of_ranges(space.named_dimensions(), seed=seed)
        )

    def parameters(self, configs: list[dict[Any, Any]]) -> list[Any]:
        """Configs of `settings`, in the form that the space's own trials have."""
        return configs if self._space is self.settings else list(map(self._space.from_settings, configs))

    def point(self, units: np.ndarray) -> np.ndarray:
        """Where one config lies in the box of the space itself."""
        if self._space is self.settings:
            return units + self.settings.bounds[:, 0]
        return self._space.encode(self.parameters(self.settings.from_units(units[None])))[0]

    def units(self, parameters: Sequence[Any]) -> np.ndarray:
        """The snapped units (n, dim) of trials' parameters."""
        if self._space is not self.settings:
            parameters = list(map(self._space.to_settings, parameters))
        return self.settings.snap(self.settings.to_units(parameters))


class Features:
    """Ordered settings as positions in [-1/2, 1/2], then categories one-hot, a distance of 1 apart.

    A setting that several alternatives hold at the same place and with the same range is one feature, so
    what is learnt under one alternative carries over. Where it has no effect it sits in the middle.

    Attributes
    ----------
    ordered : the number of ordered features.
    settings : the number of settings. Each has one length scale.
    setting_of : for each feature, its setting.
    setting_of_effect : the same for each column of `effects`.
    first_of_setting : for each setting, its first feature.
    effects_of_setting : (settings, effects), 1 where an effect belongs to a setting and else 0.
    """

    def __init__(self, space: SettingsSpace) -> None:
        ordered = [column for column in space.columns if not column.categorical]
        places = [(column.path, column.dimension) for column in ordered]
        _, shared = np.unique([places.index(place) for place in places], return_inverse=True)
        self.ordered = len(set(shared))
        self._ordered = np.zeros((len(space.columns), self.ordered))
        self._ordered[[column.index for column in ordered], shared] = 1

        categories = [column for column in space.columns if column.categorical]
        sizes = np.array([column.dimension.size for column in categories], int)
        self._columns = np.repeat([column.index for column in categories], sizes).astype(int)
        self._positions = np.array([(index + 0.5) / size for size in sizes for index in range(size)])
        self._shares = 1 / np.repeat(sizes, sizes)

        self.settings = self.ordered + len(categories)
        numbers = np.arange(self.ordered)
        choices = np.repeat(np.arange(self.ordered, self.settings), sizes)
        self.setting_of = np.concatenate([numbers, choices])
        self.setting_of_effect = np.concatenate([np.tile(numbers, DEGREE), choices])
        self.first_of_setting = np.searchsorted(self.setting_of, np.arange(self.settings))
        self.effects_of_setting = np.equal.outer(np.arange(self.settings), self.setting_of_effect) * 1.0

    def __call__(self, units: np.ndarray) -> np.ndarray:
        """The features (n, f) of snapped units (n, dim)."""
        positions = (units - 0.5) @ self._ordered
        if self.settings == self.ordered:
            return positions
        taken = units[:, self._columns] == self._positions
        return np.concatenate([positions, (taken - self._shares) / math.sqrt(2)], axis=1)

    def effects(self, features: np.ndarray) -> np.ndarray:
        """A basis for the effect of each setting alone: Legendre polynomials, and the categories."""
        x, categories = features[:, : self.ordered], features[:, self.ordered :]
        square = 6 * x * x
        return np.concatenate([3 * x, square - 0.5, x * (2 * square - 1.8), 1.4 * categories], axis=1)
