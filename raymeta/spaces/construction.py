"""The space for what a user wrote, or for what a search stored."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from raymeta.errors import UserError
from raymeta.spaces.joined import JoinedSpace
from raymeta.spaces.lists import Panel, Vector
from raymeta.spaces.nesting import leaves
from raymeta.spaces.plain_data import Codec
from raymeta.spaces.settings import SettingsSpace
from raymeta.spaces.translation import ranges_of
from raymeta.spaces.vectors import VectorSpace

AnySpace = SettingsSpace | JoinedSpace | VectorSpace


def as_space(description: Any, *, seed: int) -> AnySpace:
    """The space of a dict of ranges, a list of such dicts, or a list of (low, high) pairs.

    Examples
    --------
    >>> as_space({"net": {"depth": range(1, 4), "unit": ["relu", "tanh"]}, "epochs": 9}, seed=0).size
    6
    """
    if isinstance(description, AnySpace):
        return description
    lists_dicts = isinstance(description, list) and any(isinstance(each, Mapping) for each in description)
    if not (lists_dicts or isinstance(description, Mapping)):
        return VectorSpace(description)
    ranges = ranges_of(description)
    if any(isinstance(leaf, Vector | Panel) for _, leaf in leaves(ranges)):
        return JoinedSpace(ranges, seed=seed)
    return SettingsSpace.of_ranges(ranges, seed=seed)


def space_from_data(data: Mapping[str, Any], *, seed: int) -> AnySpace:
    """The space that `to_data` wrote. A `StoredObject` stands in for each choice that JSON cannot hold."""
    if data["kind"] == VectorSpace.KIND:
        return VectorSpace(data["bounds"], np.array(data["steps"], float))
    ranges = Codec(None).read(data["ranges"])
    if data["kind"] == SettingsSpace.KIND:
        return SettingsSpace.of_ranges(ranges, seed=seed)
    if data["kind"] == JoinedSpace.KIND:
        return JoinedSpace(ranges, seed=seed)
    raise UserError(f"This release does not know a space of the kind {data['kind']!r}. Upgrade raymeta.")
