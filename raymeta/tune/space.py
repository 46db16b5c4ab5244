"""Tune's `param_space` as a box."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from ray.tune.search import sample
from ray.tune.search.variant_generator import parse_spec_vars

from raymeta.errors import UserError, listing, unknown_name
from raymeta.optimizers.box import Box
from raymeta.seeds import derive_seed
from raymeta.spaces import Categorical, Dimension, Integer, Real, SettingsSpace
from raymeta.tune.domains import BlockDomain, Coding

KeyPath = tuple[Any, ...]  # the keys and list indices that lead to a setting
Values = dict[KeyPath, Any]
HIDDEN_OBJECT = "__ref_ph"  # Tune shows a searcher (this, hash) in place of an object
ABSENT = object()


def name_of(path: KeyPath) -> str:
    return "/".join(map(str, path))


class TuneSpace:
    """The searched settings of a `param_space`. Constants and `sample_from` are left to Tune.

    Plain uniform ranges, when there is nothing else, and vectors are searched as the box that they are.
    Other settings go through `SettingsSpace`. Either way the box is the one that `minimize` would search.
    """

    def __init__(self, param_space: Mapping[Any, Any], *, seed: int) -> None:
        _, domains, grids = parse_spec_vars(dict(param_space))
        if grids:
            raise UserError(
                f"Cannot search {listing(name_of(path) for path, _ in grids)}: grid_search fixes its trials "
                "in advance. Use tune.choice."
            )
        self.param_space, self._seed = param_space, seed
        self.domains = {path: domain for path, domain in domains if not domain.is_function()}
        if not self.domains:
            raise UserError("param_space has nothing to search. Give it a range, such as tune.uniform(0, 1).")
        self._searched = {path[:length] for path in self.domains for length in range(len(path) + 1)}
        self.blocks = {
            path: domain.coding(derive_seed(seed, name_of(path)))
            for path, domain in self.domains.items()
            if isinstance(domain, BlockDomain)
        }
        self.dimensions = {
            path: _dimension(name_of(path), domain)
            for path, domain in self.domains.items()
            if path not in self.blocks
        }
        self._codings: list[Coding] = [_Named(path, coding) for path, coding in self.blocks.items()]
        if self.dimensions:
            plain = all(map(_is_plain, self.dimensions.values()))
            self._codings.insert(
                0, _Ranges(self.dimensions) if plain else SettingsSpace(self.dimensions, seed=seed)
            )
        self.bounds = np.concatenate([coding.bounds for coding in self._codings])
        self._cuts = np.cumsum([len(coding.bounds) for coding in self._codings])[:-1]

    def decode(self, points: np.ndarray) -> list[Values]:
        """The settings, by path, at each of the points (n, dim)."""
        columns = np.split(points, self._cuts, axis=1)
        parts = [coding.decode(part) for coding, part in zip(self._codings, columns, strict=True)]
        return [
            {path: value for part in row for path, value in part.items()} for row in zip(*parts, strict=True)
        ]

    def encode(self, settings: Sequence[Values]) -> np.ndarray:
        """Points (n, dim) for whole sets of settings."""
        return np.hstack([coding.encode(settings) for coding in self._codings])

    def encode_dimensions(self, settings: Sequence[Values]) -> np.ndarray:
        """The columns that come before those of the blocks."""
        return self._codings[0].encode(settings) if self.dimensions else np.empty((len(settings), 0))

    def config(self, values: Values, *, constants: bool) -> dict[Any, Any]:
        """`values`, nested as in the `param_space`. Tune adds the constants itself, except within a list."""

        def fill(node: Any, path: KeyPath, whole: bool) -> Any:
            if path in values:
                return values[path]
            if path not in self._searched:
                return node
            if isinstance(node, Mapping):
                keys = [key for key in node if whole or (*path, key) in self._searched]
                return {key: fill(node[key], (*path, key), whole) for key in keys}
            items = [fill(item, (*path, index), True) for index, item in enumerate(node)]
            return tuple(items) if isinstance(node, tuple) else items

        return fill(self.param_space, (), constants)

    def starting_values(self, configs: Sequence[Mapping[Any, Any]]) -> list[Values]:
        """The settings of `points_to_evaluate`, with those that a point leaves out drawn at random."""
        rng = np.random.default_rng(derive_seed(self._seed, "starting points"))
        drawn = self.decode(Box(self.bounds).sample(rng, len(configs)))
        known = [*self.param_space, *map(name_of, self.domains)]
        for config, values in zip(configs, drawn, strict=True):
            if unknown := [key for key in config if key not in known]:
                raise unknown_name("setting", unknown[0], dict.fromkeys(known))
            for path in self.domains:
                if (value := look_up(config, path)) is not ABSENT:
                    values[path] = self._checked(path, value)
        return drawn

    def _checked(self, path: KeyPath, value: Any) -> Any:
        dimension = self.dimensions.get(path)
        if dimension is None:
            return list(value)
        try:
            dimension.encode(value)
        except (UserError, TypeError) as error:
            hidden = isinstance(dimension, Categorical) and HIDDEN_OBJECT in str(dimension.choices)
            cause = (
                "Tune hides objects from a searcher, so choose among names or numbers." if hidden else error
            )
            raise UserError(
                f"points_to_evaluate cannot set {name_of(path)!r} to {value!r}: {cause}"
            ) from error
        return value


def look_up(config: Mapping[Any, Any], path: KeyPath) -> Any:
    """The value at `path` in a nested config, or under its name, as in {"net/depth": 2}; else ABSENT."""
    if name_of(path) in config:
        return config[name_of(path)]
    node: Any = config
    for key in path:
        if isinstance(node, Mapping):
            node = node.get(key, node.get(str(key), ABSENT))
        elif isinstance(node, list | tuple) and isinstance(key, int) and key < len(node):
            node = node[key]
        else:
            return ABSENT
    return node


class _Ranges:
    """Uniform ranges, a column each, in their own units."""

    def __init__(self, dimensions: Mapping[KeyPath, Any]) -> None:
        self._paths = list(dimensions)
        self.bounds = Box([(each.low, each.high) for each in dimensions.values()]).bounds

    def decode(self, points: np.ndarray) -> list[Values]:
        return [dict(zip(self._paths, row, strict=True)) for row in points.tolist()]

    def encode(self, values: Sequence[Values]) -> np.ndarray:
        return np.array([[each[path] for path in self._paths] for each in values], float)


class _Named:
    """A block's coding, with its value filed under its path."""

    def __init__(self, path: KeyPath, coding: Coding) -> None:
        self._path, self._coding, self.bounds = path, coding, coding.bounds

    def decode(self, points: np.ndarray) -> list[Values]:
        return [{self._path: value} for value in self._coding.decode(points)]

    def encode(self, values: Sequence[Values]) -> np.ndarray:
        return self._coding.encode([each[self._path] for each in values])


def _is_plain(dimension: Dimension) -> bool:
    return isinstance(dimension, Real) and not dimension.log and dimension.step is None


def _dimension(name: str, domain: Any) -> Dimension:
    if isinstance(domain, sample.Categorical):
        _, nested, grids = parse_spec_vars({"choices": domain.categories})
        if nested or grids:
            raise UserError(
                f"Cannot search {name!r}: its choices hold ranges. Move those out of tune.choice."
            )
        return Categorical(domain.categories)
    sampler, step = domain.get_sampler(), None
    if isinstance(sampler, sample.Quantized):
        sampler, step = sampler.get_sampler(), sampler.q
    numeric = isinstance(domain, sample.Float | sample.Integer)
    if not (numeric and isinstance(sampler, sample.Uniform | sample.LogUniform)):
        raise UserError(f"Cannot search {name!r}: randn and its kin have no bounds. Use tune.uniform.")
    log = isinstance(sampler, sample.LogUniform)
    try:
        if isinstance(domain, sample.Float):
            return Real(domain.lower, domain.upper, log, step)
        if step in (None, 1):
            return Integer(domain.lower, domain.upper - 1, log)
        # With a step, Tune gives its multiples, and includes the upper end.
        return Integer(
            math.ceil(domain.lower / step) * step, math.floor(domain.upper / step) * step, log, step
        )
    except UserError as error:
        raise UserError(f"Cannot search {name!r}: {error}") from error
