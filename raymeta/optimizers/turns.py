"""For methods that update after each trial: the trials that wait for no other are evaluated together.

The result is that of evaluating them one by one. The batches follow from the search's own draws and values,
so neither the budget nor the number of workers is touched.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from raymeta.optimizers.base import Search
from raymeta.optimizers.box import Array

_NO_POINTS, _NO_VALUES = np.empty((0, 0)), np.empty(0)


def waves(partners: ArrayLike) -> Iterator[Array]:
    """Split an iteration in which the agents move one after another into groups that can move at once.

    Parameters
    ----------
    partners : array-like of int, of shape (k, agents) or (agents,)
        Column i holds the other agents that the move of agent i reads.

    Yields
    ------
    ndarray of int
        The agents of each group. Each then sees its earlier partners moved, and its later ones not yet.

    Examples
    --------
    >>> [wave.tolist() for wave in waves([3, 0, 3, 1])]
    [[0, 2], [1], [3]]
    """
    columns = np.atleast_2d(partners).T.tolist()
    wave_of = [0] * len(columns)
    for agent, others in enumerate(columns):
        for other in others:
            if other < agent:
                wave_of[agent] = max(wave_of[agent], wave_of[other] + 1)
        for other in others:
            if other > agent:  # it must not move before it has been read
                wave_of[other] = max(wave_of[other], wave_of[agent])
    numbers = np.array(wave_of)
    for number in range(max(wave_of) + 1):
        yield (numbers == number).nonzero()[0]


def take_turns(advance: Callable[..., Array], *state: Any) -> Search:
    """An iteration in which the values decide what waits for what.

    `advance(*state, points, values)` takes in the last batch, which is empty at first, and returns every
    trial that can now be made. The iteration ends when there is none.
    """
    points = advance(*state, _NO_POINTS, _NO_VALUES)
    while len(points):
        values = yield points
        points = advance(*state, points, values)
