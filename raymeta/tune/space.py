"""Tune's `param_space` as a box."""

import itertools
import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from raymeta.descriptions import fingerprint
from raymeta.engine.ray_internals import tune_domains, tune_variables
from raymeta.errors import UserError, listing, unknown_name
from raymeta.optimizers.box import Box
from raymeta.search.samplers.base import Space
from raymeta.search.trial import Trial
from raymeta.seeds import derive_seed
from raymeta.spaces import Categorical, Dimension, Integer, Real, SettingsSpace
from raymeta.spaces.dimensions import equal
from raymeta.tune.domains import BlockDomain, Vector

KeyPath = tuple[Any, ...]  # the keys and list indices that lead to a setting
Values = dict[KeyPath, Any]
HIDDEN_OBJECT = "__ref_ph"  # Tune shows a searcher (this, hash) in place of an object
ABSENT = object()
sample = tune_domains()


def name_of(path: KeyPath) -> str:
    return "/".join(map(str, path))


class TuneSpace:
    """The searched settings of a `param_space`. Constants and `sample_from` are left to Tune.

    Plain uniform ranges, when there is nothing else, and vectors are searched as the box that they are.
    Other settings go through `SettingsSpace`. Either way the box is the one that `minimize` would search.
    `grid` lists the cells of any `grid_search`, which is no part of the box.
    """

    def __init__(self, param_space: Mapping[Any, Any], *, seed: int) -> None:
        domains, grids = tune_variables(param_space)
        for path, grid in grids:
            if any(tune_variables({"values": grid})):
                raise UserError(f"Cannot search {name_of(path)!r}: its grid holds ranges. Use tune.choice.")
        cells = itertools.product(*(grid for _, grid in grids))
        self.grid: list[Values] = [dict(zip(dict(grids), cell, strict=True)) for cell in cells]
        self.param_space, self._seed = param_space, seed
        self.domains = {path: domain for path, domain in domains if not domain.is_function()}
        if not self.domains:
            raise UserError("param_space has nothing to search. Give it a range, such as tune.uniform(0, 1).")
        paths = [*self.domains, *self.grid[0]]
        self._searched = {path[:length] for path in paths for length in range(len(path) + 1)}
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
        self._codings: list[Space] = [_Named(path, coding) for path, coding in self.blocks.items()]
        if self.dimensions:
            plain = all(map(_is_plain, self.dimensions.values()))
            self._codings.insert(
                0, _Ranges(self.dimensions) if plain else SettingsSpace(self.dimensions, seed=seed)
            )
        self.bounds = np.concatenate([coding.bounds for coding in self._codings])
        self._cuts = np.cumsum([len(coding.bounds) for coding in self._codings])[:-1]
        sizes = [coding.size for coding in self._codings]
        self.size = math.inf if math.inf in sizes else math.prod(sizes)
        self.has_panel = not all(isinstance(coding, Vector) for coding in self.blocks.values())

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

    def key(self, values: Values) -> Hashable:
        return tuple(coding.key(values) for coding in self._codings)

    def configs(self, first: int = 0) -> Iterator[Values]:
        """Every setting of a finite space, one at a time."""
        for values in self._codings[first].configs():
            for others in self.configs(first + 1) if first + 1 < len(self._codings) else [{}]:
                yield values | others

    def named_dimensions(self) -> dict[KeyPath, Dimension]:
        """The same space for a sampler of named settings: a vector has one for each of its numbers."""
        return self.dimensions | {
            (*path, index): Real(*ends)
            for path, block in self.blocks.items()
            for index, ends in enumerate(block.bounds.tolist())
        }

    def from_settings(self, settings: Values) -> Values:
        blocks = {path: [settings[*path, n] for n in range(len(b.bounds))] for path, b in self.blocks.items()}
        return {path: settings[path] for path in self.dimensions} | blocks

    def to_settings(self, values: Values) -> Values:
        return values | {(*path, n): number for path in self.blocks for n, number in enumerate(values[path])}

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

    def starts(self, configs: Sequence[Mapping[Any, Any]]) -> list[Trial]:
        """Trials for `points_to_evaluate`. What a point leaves out is drawn at random, or the whole grid."""
        rng = np.random.default_rng(derive_seed(self._seed, "starting points"))
        drawn = self.decode(Box(self.bounds).sample(rng, len(configs)))
        known, trials = [*self.param_space, *map(name_of, [*self.domains, *self.grid[0]])], []
        for config, values in zip(configs, drawn, strict=True):
            if unknown := [key for key in config if key not in known]:
                raise unknown_name("setting", unknown[0], dict.fromkeys(known))
            trials += self._trials(config, values)
        return trials

    def known(self, config: Mapping[Any, Any]) -> Trial:
        """A trial for a config whose result is known, and which must therefore be whole."""
        if missing := [name_of(p) for p in [*self.domains, *self.grid[0]] if look_up(config, p) is ABSENT]:
            raise UserError(f"A config with a known result gives no value for {listing(missing)}.")
        return self._trials(config, {})[0]

    def _trials(self, config: Mapping[Any, Any], defaults: Values) -> list[Trial]:
        given = {path: look_up(config, path) for path in [*self.domains, *self.grid[0]]}
        given = {path: value for path, value in given.items() if value is not ABSENT}
        values = defaults | {path: self._checked(path, given[path]) for path in self.domains if path in given}
        cells = [cell for cell in self.grid if all(equal(given.get(p, v), v) for p, v in cell.items())]
        if not cells:
            raise UserError(f"The config {dict(config)} lies in no cell of the grid_search.")
        return [Trial(0, values | cell, point=self.encode([values])[0]) for cell in cells]

    def _checked(self, path: KeyPath, value: Any) -> Any:
        dimension = self.dimensions.get(path)
        if dimension is None:
            return list(value)
        try:
            SettingsSpace({path: dimension}, seed=0).encode([{path: value}])
        except UserError as error:
            hidden = isinstance(dimension, Categorical) and HIDDEN_OBJECT in str(dimension.choices)
            cause = (
                "Tune hides objects from a searcher, so choose among names or numbers." if hidden else error
            )
            raise UserError(f"A given config cannot set {name_of(path)!r} to {value!r}: {cause}") from error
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
        self.size = math.prod(each.size for each in dimensions.values())

    def key(self, values: Values) -> Hashable:
        return tuple(values[path] for path in self._paths)

    def configs(self) -> Iterator[Values]:
        return iter(self.decode(self.bounds.T[:1]))  # only ranges of no width are finite

    def decode(self, points: np.ndarray) -> list[Values]:
        return [dict(zip(self._paths, row, strict=True)) for row in points.tolist()]

    def encode(self, values: Sequence[Values]) -> np.ndarray:
        return np.array([[each[path] for path in self._paths] for each in values], float)


class _Named:
    """A block's coding, with its value filed under its path."""

    def __init__(self, path: KeyPath, coding: Space) -> None:
        self._path, self._coding, self.bounds = path, coding, coding.bounds
        self.size = coding.size

    def key(self, values: Values) -> Hashable:
        return self._coding.key(values[self._path])

    def configs(self) -> Iterator[Values]:
        return ({self._path: value} for value in self._coding.configs())

    def decode(self, points: np.ndarray) -> list[Values]:
        return [{self._path: value} for value in self._coding.decode(points)]

    def encode(self, values: Sequence[Values]) -> np.ndarray:
        return self._coding.encode([each[self._path] for each in values])


def _is_plain(dimension: Dimension) -> bool:
    return isinstance(dimension, Real) and not dimension.log and dimension.step is None


def _choice(name: str, choice: Any) -> Any:
    """A choice with the ranges in it, at any depth, in raymeta's terms."""
    if isinstance(choice, sample.Domain):
        if isinstance(choice, BlockDomain):
            raise UserError(f"Cannot search {name!r}: a vector or panel cannot be part of a choice.")
        return choice if choice.is_function() else _dimension(name, choice)
    domains, grids = tune_variables({"choice": choice})
    if grids:
        raise UserError(f"Cannot search {name!r}: its choices hold a grid_search. Use tune.choice there.")
    if not domains:
        return choice
    if isinstance(choice, Mapping):
        return {key: _choice(name, value) for key, value in choice.items()}
    items = [_choice(name, item) for item in choice]
    return tuple(items) if isinstance(choice, tuple) else items


def _dimension(name: str, domain: Any) -> Dimension:
    if isinstance(domain, sample.Categorical):
        return Categorical([_choice(name, each) for each in domain.categories])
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


def space_fingerprint(value: Any) -> str:
    """A hash that changes with a space. Other objects in it may hold any state, so only their type counts."""
    return fingerprint(value, opened=(sample.Domain, sample.Sampler))
