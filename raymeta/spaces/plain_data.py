"""Ranges and settings as strict JSON, and back. Reading runs no code that the data names.

Text, finite numbers, lists and dicts with text for keys are written as they are. Anything else is a dict with
one key that starts with "$", such as {"$tuple": [8, 4]} or {"$real": {"low": 0, "high": 1, ...}}.
"""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from raymeta.descriptions import describe
from raymeta.errors import UserError
from raymeta.spaces.dimensions import Categorical, Dimension, Integer, Range, Real, interchangeable
from raymeta.spaces.distributions import Quantiles, Weighted, family_of, from_distribution
from raymeta.spaces.lists import Panel, Vector
from raymeta.spaces.nesting import is_container
from raymeta.spaces.translation import holds_range

WRITTEN_AS_THEY_ARE = (str, int, bool, type(None))


@dataclass(frozen=True)
class StoredObject:
    """Stands in for a choice that JSON cannot hold, such as an estimator or a function."""

    number: int | None  # among the objects of its space
    description: Any = field(hash=False)

    def __repr__(self) -> str:
        return _spelled(self.description)


class Codec:
    """Writes the ranges of one space and their values. An object is known by its place in the space."""

    def __init__(self, ranges: Any) -> None:
        self._objects: list[Any] = []
        self._descriptions: list[Any] = []  # taken once, since an object may change as it is used
        self._is_complete = False
        self.ranges_data = self.write(ranges)
        self._is_complete = True

    def write(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        kind = type(value)
        if kind in WRITTEN_AS_THEY_ARE:
            return value
        if kind is float:
            return value if math.isfinite(value) else {"$float": str(value)}
        if kind in (dict, list, tuple):
            return self._write_container(value)
        if isinstance(value, Range):
            return self._write_range(value)
        if not self._is_complete and not holds_range(value):
            self._add(value)
        number = self._number_of(value)
        if number is not None:
            return {"$object": {"number": number, "description": self._descriptions[number]}}
        if is_container(value):
            return self._write_container(value)
        return {"$object": {"number": None, "description": _description(value)}}

    def read(self, data: Any) -> Any:
        if isinstance(data, list):
            return [self.read(item) for item in data]
        if not isinstance(data, dict):
            return data
        tag = next(iter(data), "")
        if not tag.startswith("$"):
            return {key: self.read(item) for key, item in data.items()}
        return self._read_tagged(tag, data[tag])

    def _add(self, value: Any) -> None:
        if self._number_of(value) is None:
            self._objects.append(value)
            self._descriptions.append(_description(value))

    def _number_of(self, value: Any) -> int | None:
        for number, known in enumerate(self._objects):
            if interchangeable(known, value):
                return number
        return None

    def _write_container(self, container: Any) -> Any:
        if not isinstance(container, Mapping):
            items = [self.write(item) for item in container]
            return items if isinstance(container, list) else {"$tuple": items}
        if all(type(key) is str and not key.startswith("$") for key in container):
            return {key: self.write(item) for key, item in container.items()}
        return {"$dict": [[self.write(key), self.write(item)] for key, item in container.items()]}

    def _write_range(self, value: Range) -> Any:
        if isinstance(value, Real):
            tag = "$integer" if isinstance(value, Integer) else "$real"
            return {tag: self.write(asdict(value))}
        if isinstance(value, Categorical):
            return {"$choice": self.write(list(value.choices))}
        if isinstance(value, Vector):
            return {"$vector": value.bounds.tolist()}
        if isinstance(value, Panel):
            return {"$panel": {"features": self.write(value.features), "max_features": value.max_features}}
        assert isinstance(value, Quantiles | Weighted)
        return {"$distribution": self.write(_distribution_fields(value))}

    def _read_tagged(self, tag: str, content: Any) -> Any:
        if tag == "$object":
            number = content["number"]
            is_known = number is not None and number < len(self._objects)
            return self._objects[number] if is_known else StoredObject(number, content["description"])
        content = self.read(content)
        match tag:
            case "$float":
                return float(content)
            case "$tuple":
                return tuple(content)
            case "$dict":
                return dict(content)
            case "$real":
                return Real(**content)
            case "$integer":
                return Integer(**content)
            case "$choice":
                return Categorical(content)
            case "$vector":
                return Vector(content)
            case "$panel":
                return Panel(**content)
            case "$distribution":
                return _distribution_range(content)
        raise UserError(
            f"The stored space holds a {tag!r}, which this release does not know. Upgrade raymeta."
        )


def _description(value: Any) -> Any:
    if isinstance(value, StoredObject):
        return value.description
    try:
        return describe(value, opened=())
    except (TypeError, ValueError):  # it only looks like an array, an estimator or a frozen distribution
        return type(value).__name__


def _spelled(description: Any) -> str:
    """`SVC` for an estimator, whose description also lists its parameters."""
    if isinstance(description, dict) and len(description) == 1:
        ((name, parameters),) = description.items()
        if isinstance(parameters, dict):
            return name
    return str(description)


def _distribution_fields(dimension: Quantiles | Weighted) -> dict[str, Any]:
    from scipy import stats  # loaded already, as there is a distribution

    distribution = dimension.distribution
    family = family_of(distribution)
    if isinstance(dimension, Weighted) and hasattr(family, "xk"):
        return {"values": dimension.values.tolist(), "weights": family.pk[family.pk > 0].tolist()}
    name = getattr(family, "name", "")
    if type(getattr(stats, name, None)) is type(family):
        return {
            "name": name,
            "args": list(getattr(distribution, "args", ())),
            "keywords": getattr(distribution, "kwds", {}),
            "step": getattr(dimension, "step", None),
        }
    # Of the user's own distribution, only these can be kept.
    return {"deciles": dimension.decode(np.linspace(0, 1, 11))}


def _distribution_range(fields: dict[str, Any]) -> Dimension:
    from scipy import stats

    if "deciles" in fields:
        low, high = fields["deciles"][0], fields["deciles"][-1]
        return Integer(low, high) if isinstance(low, int) else Real(low, high)
    if "values" in fields:
        return from_distribution(stats.rv_discrete(values=(fields["values"], fields["weights"])))
    family = getattr(stats, fields["name"], None)
    if not isinstance(family, stats.rv_continuous | stats.rv_discrete):
        raise UserError(f"The stored space names {fields['name']!r}, which is no distribution of this SciPy.")
    distribution = family(*fields["args"], **fields["keywords"])
    if fields["step"] is None:
        return from_distribution(distribution)
    return Quantiles(distribution, fields["step"])


class StoredRanges:
    """What a space of named `ranges` needs to be stored in a search's log."""

    KIND: str
    ranges: Any
    _codec: Codec | None = None

    def to_data(self) -> dict[str, Any]:
        """The space as strict JSON, without its seed. `space_from_data` reads it."""
        return {"kind": self.KIND, "ranges": self._own_codec().ranges_data}

    def dump(self, settings: Mapping[Any, Any]) -> Any:
        """The settings of one trial as strict JSON."""
        return self._own_codec().write(settings)

    def load(self, data: Any) -> dict[Any, Any]:
        """The settings that `dump` wrote, with this space's own objects."""
        return self._own_codec().read(data)

    def _own_codec(self) -> Codec:
        if self._codec is None:
            self._codec = Codec(self.ranges)
        return self._codec
