"""Every way of writing a range, in raymeta's terms: Python's lists, SciPy's distributions and Tune's domains.

There are two ways to read a space. As in scikit-learn, a list stands for a choice (`ranges_of`). As in Tune's
`param_space`, and always within a choice, a list is only a list (`with_ranges`).
"""

import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Number
from typing import Any

import numpy as np

from raymeta.errors import UserError
from raymeta.spaces.dimensions import Categorical, Dimension, Integer, Range, Real
from raymeta.spaces.distributions import Quantiles, from_distribution, is_distribution, is_frozen
from raymeta.spaces.nesting import KeyPath, items_of, leaves, name_of, with_items


def ranges_of(space: Any) -> Any:
    """The ranges of a dict of settings, nested as they are given. A list of dicts is a choice among them."""
    alternatives = space if isinstance(space, list | tuple) else [space]
    for each in alternatives:
        if not isinstance(each, Mapping):
            raise UserError(f"A space is a dict of named ranges, or a list of such dicts, not {each!r}.")
    ranges = [_settings(each, ()) for each in alternatives]
    if len(ranges) > 1:
        return Categorical(ranges)
    return ranges[0] if ranges else {}


def with_ranges(value: Any, path: KeyPath = ()) -> Any:
    """The value with each range in it, at any depth, in raymeta's terms. With none, the same object."""
    if isinstance(value, Categorical):
        return _choice(value.choices, path)
    if isinstance(value, Range):
        return value
    if _is_domain(value):
        # Tune calls a `sample_from` itself, once the other settings are known.
        return value if value.is_function() else _from_domain(value, path)
    if is_frozen(value):
        with _refusing(path):
            return from_distribution(value)
    items = items_of(value)
    translated = {key: with_ranges(item, (*path, key)) for key, item in items.items()}
    if all(translated[key] is item for key, item in items.items()):
        return value
    return with_items(value, translated)


def holds_range(value: Any) -> bool:
    return any(isinstance(leaf, Range) for _, leaf in leaves(value))


def parts_of(value: Any) -> Iterator[Any]:
    """The value and all that is in it, choices included."""
    yield value
    inner = value.choices if isinstance(value, Categorical) else items_of(value).values()
    for each in inner:
        if not isinstance(each, str | Number):
            yield from parts_of(each)


def is_grid(value: Any) -> bool:
    """Whether it is what `tune.grid_search` returns."""
    return isinstance(value, Mapping) and value.keys() == {"grid_search"}


def refusal(path: KeyPath, reason: object) -> UserError:
    return UserError(f"Cannot search {name_of(path)!r}: {reason}")


@contextmanager
def _refusing(path: KeyPath) -> Iterator[None]:
    """An error of the block names the setting."""
    try:
        yield
    except UserError as error:
        raise refusal(path, error) from error


def _settings(space: Mapping[Any, Any], path: KeyPath) -> dict[Any, Any]:
    settings = {key: _setting(value, (*path, key)) for key, value in space.items()}
    for key, setting in settings.items():
        if any(_is_domain(part) for part in parts_of(setting)):
            raise refusal((*path, key), "only Tune can call a sample_from. Compute it in your function.")
    return settings


def _setting(value: Any, path: KeyPath) -> Any:
    if is_grid(value):
        return _choice(list(value["grid_search"]), path)
    if isinstance(value, Mapping):
        return _settings(value, path)
    if isinstance(value, range) and value:
        first, last = value[0], value[-1]
        return Integer(min(first, last), max(first, last), step=abs(value.step))
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, list | range):
        if any(map(_is_domain, value)):
            raise refusal(
                path,
                "a list of Tune's ranges may mean one of them or all. Write tune.choice([...]), or a tuple.",
            )
        # As in scikit-learn, a distribution that is listed is itself the value.
        return _choice(value, path, keeps_distributions=True)
    if is_distribution(value):
        with _refusing(path):
            return from_distribution(value)
    setting = with_ranges(value, path)
    is_constant = setting is None or isinstance(setting, str | Number)
    if is_constant or holds_range(setting) or _is_domain(setting):
        return setting
    raise UserError(
        f"Cannot search {name_of(path)!r} = {value!r}. Give a Real, Integer, Categorical or list."
    )


def _choice(choices: Sequence[Any], path: KeyPath, keeps_distributions: bool = False) -> Categorical:
    translated = []
    for choice in choices:
        if isinstance(choice, str | Number) or (keeps_distributions and is_distribution(choice)):
            translated.append(choice)
            continue
        translated.append(with_ranges(choice, path))
        for part in parts_of(translated[-1]):
            if is_grid(part):
                raise refusal(path, "its choices hold a grid_search. Use tune.choice there.")
            if isinstance(part, Range) and not isinstance(part, Dimension):
                raise refusal(path, "a vector or panel cannot be part of a choice.")
    with _refusing(path):
        return Categorical(translated)


def _tune_classes() -> Any:
    """The module behind `tune.uniform` and its kin. If it is not loaded, nobody has made one of them."""
    return sys.modules.get("ray.tune.search.sample")


def _is_domain(value: Any) -> bool:
    tune = _tune_classes()
    return tune is not None and isinstance(value, tune.Domain) and not isinstance(value, Range)


def _from_domain(domain: Any, path: KeyPath) -> Dimension:
    if isinstance(domain, _tune_classes().Categorical):
        return _choice(domain.categories, path)
    with _refusing(path):
        return _from_numeric_domain(domain)


def _from_numeric_domain(domain: Any) -> Dimension:
    tune = _tune_classes()
    if not isinstance(domain, tune.Float | tune.Integer):
        raise UserError(f"a {type(domain).__name__} is none of Tune's own ranges.")
    sampler, step = domain.get_sampler(), None
    if isinstance(sampler, tune.Quantized):
        sampler, step = sampler.get_sampler(), sampler.q
    if isinstance(sampler, tune.Normal):
        from scipy.stats import norm  # takes a while to import

        return Quantiles(norm(sampler.mean, sampler.sd), step)
    if not isinstance(sampler, tune.Uniform | tune.LogUniform):
        raise UserError(f"a {type(sampler).__name__} is none of Tune's own samplers.")
    log = isinstance(sampler, tune.LogUniform)
    if isinstance(domain, tune.Float):
        return Real(domain.lower, domain.upper, log, step)
    if step in (None, 1):
        return Integer(domain.lower, domain.upper - 1, log)
    # With a step, Tune gives its multiples, and includes the upper end.
    return Integer(math.ceil(domain.lower / step) * step, math.floor(domain.upper / step) * step, log, step)
