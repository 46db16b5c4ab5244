"""What a `param_space` asks to be searched."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from raymeta.errors import UserError, listing, unknown_name
from raymeta.optimizers.box import Box
from raymeta.search.samplers.base import Allowed
from raymeta.seeds import derive_seed
from raymeta.spaces import Categorical, JoinedSpace, SettingsSpace
from raymeta.spaces.dimensions import Dimension, Range, equal
from raymeta.spaces.distributions import is_frozen
from raymeta.spaces.nesting import ABSENT, KeyPath, items_of, leaves, name_of, value_at, with_values
from raymeta.spaces.plain_data import Codec, StoredObject
from raymeta.spaces.translation import holds_range, is_grid, parts_of, refusal, with_ranges

Config = Mapping[Any, Any]
Values = dict[KeyPath, Any]
MOST_DRAWS = 1000  # of what a starting point leaves out, until it is allowed
HIDDEN_OBJECT = "__ref_ph"  # Tune shows a searcher (this, hash) in place of an object
HIDDEN_DISTRIBUTION = (
    "Tune hides a SciPy distribution from its searcher. To search one, wrap it in raymeta.tune.distribution."
)


class ParamSpace:
    """The ranges and grids of a `param_space`. Its constants and `sample_from` are left to Tune.

    Attributes
    ----------
    whole : dict
        The `param_space` in raymeta's terms.
    searched : dict
        The same, without the constants that Tune adds to each suggestion.
    ranges : dict
        Its ranges, by path.
    cells : list of dict
        For each cell of the `grid_search`, its values by path. Without a grid there is one, which is empty.
    hidden : list of tuple
        The paths of the constants that Tune does not show.
    """

    def __init__(self, param_space: Config) -> None:
        self.whole = with_ranges(param_space)
        self.searched = _without_constants(self.whole)
        self.hidden = list(_hidden_paths(self.whole))
        self.ranges = {path: leaf for path, leaf in leaves(self.searched) if isinstance(leaf, Range)}
        grids = dict(_grids(self.searched))
        for path, values in grids.items():
            _check_grid(path, values)
        if not self.ranges:
            raise _nothing_to_search(self.hidden)
        self.cells = [dict(zip(grids, cell, strict=True)) for cell in itertools.product(*grids.values())]
        self._paths = [*self.ranges, *grids]
        self._names = list(dict.fromkeys([*param_space, *map(name_of, self._paths)]))

    def searches_as(self, other: "ParamSpace") -> bool:
        """Whether it has the other's ranges and grids, whatever its constants."""
        return Codec(self.searched).ranges_data == Codec(other.searched).ranges_data

    @cached_property
    def lacks_objects(self) -> bool:
        """Whether it was read from JSON, which could not hold some of its choices."""
        return any(isinstance(part, StoredObject) for part in parts_of(self.searched))

    def space(self, cell: int = 0, *, seed: int) -> JoinedSpace:
        """The space of one cell. Its settings are what a searcher suggests."""
        return JoinedSpace(with_values(self.searched, self.cells[cell]), seed=seed)

    def config(self, settings: Config, cell: int) -> dict[Any, Any]:
        """The settings with the constants."""
        values = {path: value_at(settings, path) for path in self.ranges}
        return with_values(self.whole, values | self.cells[cell])

    def starts(
        self, configs: Sequence[Config], allowed: Allowed | None, *, seed: int
    ) -> Iterator[tuple[int, dict[Any, Any]]]:
        """(cell, settings) for `points_to_evaluate`. A range left out is drawn, and a grid taken whole."""
        space = self.space(seed=seed)
        rng = np.random.default_rng(derive_seed(seed, "starting points"))

        def completed(given: Values) -> Values:
            (drawn,) = space.decode(Box(space.bounds).sample(rng, 1))
            return {path: value_at(drawn, path) for path in self.ranges} | given

        for config in configs:
            for key in config:
                if key not in self._names:
                    raise unknown_name("setting", key, self._names)
            given = self._given_values(config)
            values = completed(given)
            for cell in self._cells_of(config):
                for _ in range(MOST_DRAWS):
                    if allowed is None or allowed(with_values(self.whole, values | self.cells[cell])):
                        break
                    values = completed(given)
                yield cell, with_values(self.searched, values | self.cells[cell])

    def known(self, config: Config) -> tuple[int, dict[Any, Any]]:
        """(cell, settings) for a config whose result is known, and which must therefore be whole."""
        missing = [name_of(path) for path in self._paths if value_at(config, path) is ABSENT]
        if missing:
            raise UserError(f"A config with a known result gives no value for {listing(missing)}.")
        cell = self._cells_of(config)[0]
        return cell, with_values(self.searched, self._given_values(config) | self.cells[cell])

    def check_config(self, result: Mapping[str, Any]) -> None:
        """Refuse a distribution that Tune has hidden. A result holds the config as the trainable got it."""
        for path in self.hidden:
            for cut in range(1, len(path) + 1):  # Tune flattens the dicts in a result, but not the lists
                outer = result.get(name_of(("config", *path[:cut])))
                if is_frozen(value_at({"outer": outer}, ("outer", *path[cut:]))):
                    cure = "If it is meant as a constant, bind it with tune.with_parameters."
                    raise refusal(path, f"{HIDDEN_DISTRIBUTION} {cure}")

    def _given_values(self, config: Config) -> Values:
        values = {}
        for path, allowed in self.ranges.items():
            value = value_at(config, path)
            if value is ABSENT:
                continue
            if isinstance(allowed, Dimension):
                _check_value(path, allowed, value)
                values[path] = value
            else:
                values[path] = list(value)
        return values

    def _cells_of(self, config: Config) -> list[int]:
        def agrees(path: KeyPath, value: Any) -> bool:
            given = value_at(config, path)
            return given is ABSENT or equal(given, value)

        cells = [n for n, cell in enumerate(self.cells) if all(itertools.starmap(agrees, cell.items()))]
        if not cells:
            raise UserError(f"The config {dict(config)} lies in no cell of the grid_search.")
        return cells


def _nothing_to_search(hidden: Sequence[KeyPath]) -> UserError:
    message = "param_space has nothing to search. Give it a range, such as tune.uniform(0, 1)."
    if hidden:
        message += f" Is {listing(map(name_of, hidden))} one? {HIDDEN_DISTRIBUTION}"
    return UserError(message)


def _check_grid(path: KeyPath, values: list[Any]) -> None:
    if not values:
        raise refusal(path, "its grid is empty.")
    if holds_range(values) or any(_grids(values)):
        raise refusal(path, "its grid holds ranges. Use tune.choice.")


def _check_value(path: KeyPath, dimension: Dimension, value: Any) -> None:
    try:
        SettingsSpace.of_ranges({path: dimension}, seed=0).encode([{path: value}])
    except UserError as error:
        cause = str(error)
        if isinstance(dimension, Categorical) and any(_hidden_paths(list(dimension.choices))):
            cause = "Tune hides the objects in a tune.choice from its searcher. Use raymeta.Categorical."
        raise UserError(f"A given config cannot set {name_of(path)!r} to {value!r}: {cause}") from error


def _grids(value: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, list[Any]]]:
    if is_grid(value):
        yield path, list(value["grid_search"])
        return
    for key, item in items_of(value).items():
        yield from _grids(item, (*path, key))


def _hidden_paths(value: Any, path: KeyPath = ()) -> Iterator[KeyPath]:
    if isinstance(value, tuple) and equal(value[:1], [HIDDEN_OBJECT]):
        yield path
    elif not is_grid(value):
        for key, item in items_of(value).items():
            yield from _hidden_paths(item, (*path, key))


def _without_constants(value: Any) -> Any:
    """Tune merges a suggestion into the `param_space` dict by dict, so only a list keeps its constants."""
    if is_grid(value):
        return {"grid_search": list(value["grid_search"])}
    if not isinstance(value, Mapping):
        return value
    return {
        key: _without_constants(item) for key, item in value.items() if holds_range(item) or any(_grids(item))
    }
