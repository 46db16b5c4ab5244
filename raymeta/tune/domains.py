"""Entries of a `param_space`: a whole vector, a panel of features, and raymeta's and SciPy's ranges."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from ray import tune
from ray.tune.search.sample import Domain

from raymeta.errors import UserError
from raymeta.optimizers.box import Box
from raymeta.spaces import Dimension, Integer, JoinedSpace, Real
from raymeta.spaces.distributions import from_distribution, is_distribution
from raymeta.spaces.lists import Panel, Vector
from raymeta.spaces.translation import with_ranges


class RangeDomain(Domain):
    """What makes one of raymeta's ranges a domain of Tune's, which its random search can sample too."""

    def sample(self, config: Any = None, size: int = 1, random_state: Any = None) -> Any:
        # Tune passes a seed, one of NumPy's generators, or its own wrapper around one.
        rng = np.random.default_rng(tune.randint(0, 2**31).sample(random_state=random_state))
        space = JoinedSpace({"value": with_ranges(self)}, seed=0)
        values = [settings["value"] for settings in space.decode(Box(space.bounds).sample(rng, size))]
        return values if size > 1 else values[0]


# Tune hides from its searcher every object that is no Domain, and hands it to the trainable as a constant.
# Our ranges get that base only here, because importing Tune takes seconds that `minimize` should not pay.
for range_class in (Dimension, Vector, Panel):
    range_class.__bases__ += (RangeDomain,)


def distribution(frozen: Any) -> Dimension:
    """An entry of a `param_space` that follows a SciPy distribution. A bare one, Tune hides from searchers.

    Parameters
    ----------
    frozen : SciPy distribution
        With its parameters, such as `scipy.stats.beta(2, 5)`.

    Returns
    -------
    Domain
        `MetaSearch` searches it, and Tune's own random search can sample it.

    Examples
    --------
    >>> from scipy.stats import beta
    >>> 0 < distribution(beta(2, 5)).sample() < 1
    True
    """
    if not is_distribution(frozen):
        raise UserError(f"distribution takes one of SciPy's, such as scipy.stats.beta(2, 5), not {frozen!r}.")
    try:
        return from_distribution(frozen)
    except UserError as error:
        raise UserError(f"Cannot search this distribution: {error}") from error


def vector(bounds: ArrayLike) -> Vector:
    """An entry of a `param_space` that is a list of numbers, such as a network's weights.

    Parameters
    ----------
    bounds : array-like of shape (dim, 2)
        A (low, high) pair for each number.

    Returns
    -------
    Domain
        `MetaSearch` searches it, and Tune's own random search can sample it.

    Examples
    --------
    >>> len(vector([(-1, 1)] * 3).sample())
    3
    """
    return Vector(bounds)


def panel(features: int | Sequence[Any], max_features: int) -> Panel:
    """An entry of a `param_space` that is a list of features.

    Parameters
    ----------
    features : int or list
        The names to choose from. A count stands for that many column indices.
    max_features : int
        The longest list. The shortest has one feature.

    Returns
    -------
    Domain
        `MetaSearch` searches it, and Tune's own random search can sample it.

    Examples
    --------
    >>> 1 <= len(panel(["TP53", "ESR1", "ERBB2", "MKI67"], max_features=2).sample()) <= 2
    True
    """
    names = np.asarray(range(features) if isinstance(features, int | np.integer) else features, object)
    if names.ndim != 1 or not len(names) or max_features < 1:
        raise UserError("A panel needs a count or list of features, and max_features of 1 or more.")
    return Panel(names.tolist(), min(max_features, len(names)))


def as_domain(dimension: Real) -> Domain:
    """A range in Tune's terms. One on a log scale loses its step, which Optuna would refuse."""
    low, high, step = dimension.low, dimension.high, dimension.step
    if isinstance(dimension, Integer):
        if dimension.log:
            return tune.lograndint(int(low), int(high) + 1)
        if dimension.step == 1:
            return tune.randint(int(low), int(high) + 1)
        return tune.qrandint(int(low), int(high), dimension.step)
    if dimension.log:
        return tune.loguniform(low, high)
    return tune.quniform(low, high, step) if step else tune.uniform(low, high)
