"""Dicts, lists and tuples within each other, and the paths that lead into them."""

from collections.abc import Iterator, Mapping
from typing import Any

KeyPath = tuple[Any, ...]  # the keys and indices that lead to a value
ABSENT = object()


def name_of(path: KeyPath) -> str:
    return "/".join(map(str, path))


def is_container(value: Any) -> bool:
    return isinstance(value, Mapping | list | tuple)


def items_of(value: Any) -> Mapping[Any, Any]:
    """A container's items by key or index. Anything else has none."""
    if isinstance(value, Mapping):
        return value
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    return {}


def with_items(container: Any, items: dict[Any, Any]) -> Any:
    """A copy of the container in which these items, by key or index, replace its own."""
    if isinstance(container, Mapping):
        return items if len(items) == len(container) else {**container, **items}
    values = [items.get(index, own) for index, own in enumerate(container)]
    if isinstance(container, list):
        return values
    make_tuple = getattr(container, "_make", tuple)  # a named tuple stays one
    return make_tuple(values)


def leaves(value: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    """Whatever is no container, at any depth, with its path."""
    if not is_container(value):
        yield path, value
    for key, item in items_of(value).items():
        yield from leaves(item, (*path, key))


def with_values(value: Any, values: Mapping[KeyPath, Any], path: KeyPath = ()) -> Any:
    """A copy of a nested value with other values at these paths."""
    if path in values:
        return values[path]
    if not is_container(value):
        return value
    items = {key: with_values(item, values, (*path, key)) for key, item in items_of(value).items()}
    return with_items(value, items)


def value_at(config: Mapping[Any, Any], path: KeyPath) -> Any:
    """The value at `path` in a nested config, or under its name, as in {"net/depth": 2}; else ABSENT."""
    if name_of(path) in config:
        return config[name_of(path)]
    value: Any = config
    for key in path:
        items = items_of(value)
        value = items.get(key, items.get(str(key), ABSENT))  # JSON makes text of every key
    return value


def flattened(config: Mapping[Any, Any]) -> dict[str, Any]:
    """Nested dicts as one, with names such as "net/depth". Lists stay whole.

    Examples
    --------
    >>> flattened({"net": {"depth": 2, "widths": [8, 4]}, "rate": 0.1})
    {'net/depth': 2, 'net/widths': [8, 4], 'rate': 0.1}
    """
    flat = {}
    for key, value in config.items():
        if isinstance(value, Mapping) and value:
            flat.update({f"{key}/{name}": item for name, item in flattened(value).items()})
        else:
            flat[str(key)] = value
    return flat
