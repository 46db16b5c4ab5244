"""What a search needs of whoever proposes its trials."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any, Protocol

import numpy as np

from raymeta.errors import UserError
from raymeta.optimizers import Optimizer, parameter
from raymeta.optimizers.parameters import Proposer
from raymeta.search.trial import Trial

Allowed = Callable[[Any], Any]  # takes a trial's parameters, and says whether they may be tried


class Space(Protocol):
    """What a sampler searches: a box, whose points stand for the parameters of trials."""

    bounds: np.ndarray
    size: float  # the number of distinct parameters, which may be infinite

    def decode(self, points: np.ndarray) -> Any: ...

    def encode(self, parameters: Any, /) -> np.ndarray: ...

    def key(self, parameters: Any, /) -> Hashable:
        """Equal for parameters that are the same."""

    def configs(self) -> Iterator[Any]:
        """All the parameters of a finite space."""

    def to_data(self) -> Any:
        """The space as strict JSON."""

    def dump(self, parameters: Any, /) -> Any:
        """A trial's parameters as strict JSON."""

    def load(self, data: Any, /) -> Any: ...


class Sampler(Proposer):
    """The base class of every sampler: it proposes trials one at a time, and learns from them in any order.

    To write your own, subclass this and define `ask` and `tell`. Name the class wherever an optimizer is
    named. It keeps no budget, as the search stops asking.

    Parameters
    ----------
    space : Space
        Has `bounds`, a box of shape (dim, 2), and `decode(points)`, which gives parameters for its points.
    seed : int
        With the order of the calls, it fixes every proposal.
    evaluations : int, optional
        The budget, if known.
    objectives : int, default=1
        More than one needs `multi_objective = True` in the class.
    allowed : callable, optional
        Says whether parameters may be tried. A proposal that it refuses is dropped, and asked for again.
    **parameters
        Those that the class declares with `raymeta.optimizers.parameter`.

    Attributes
    ----------
    rng : numpy.random.Generator
        The only generator from which it may draw, or seeds and resuming break.

    Examples
    --------
    >>> from raymeta import Real, Trial, minimize
    >>> class Uniform(Sampler):
    ...     def ask(self, number):
    ...         point = self.rng.uniform(*self.space.bounds.T)
    ...         return Trial(number, self.space.decode(point[None])[0])
    >>> minimize(lambda settings: settings["x"], {"x": Real(0, 1)}, Uniform, evaluations=100).fun < 0.1
    True
    """

    max_population: float = 1
    takes_places = False  # if so, a search with `steps` sets `places` before each `ask`
    places: Mapping[int, float] | None = None  # by number, the share of trials expected to end better
    lag = parameter(-1, low=-1)  # the trials that may run beside the oldest; -1 follows the budget

    def __init__(
        self,
        space: Space,
        *,
        seed: int,
        evaluations: int | None = None,
        objectives: int = 1,
        allowed: Allowed | None = None,
        **parameters: Any,
    ) -> None:
        self.space, self.seed, self.allowed = space, seed, allowed
        self.evaluations, self.objectives = evaluations, objectives
        self.rng = np.random.default_rng(seed)
        defaults = {name: each.default for name, each in self.declared_parameters().items()}
        vars(self).update(defaults | self.check_parameters(parameters))

    def ask(self, number: int) -> Trial | None:
        """Propose a trial. Until it is told, it is pending.

        Parameters
        ----------
        number : int
            The number to give it.

        Returns
        -------
        Trial or None
            None if the sampler must first be told more results, or has nothing left to propose.
        """
        raise UserError(f"{type(self).__name__} must define ask(self, number), which returns a Trial.")

    def tell(self, trial: Trial) -> None:
        """Learn how a trial ended. Lower values are better, whatever the mode of the search.

        Parameters
        ----------
        trial : Trial
            One with a number that the sampler has not seen comes from outside: a known result or, if it is
            still running, a starting point, which will be told again when it ends.
        """

    @property
    def exhausted(self) -> bool:
        """Whether a finite space has nothing left to propose."""
        return False

    def memo(self) -> Any:
        """Plain data from which `replay` can repeat the last `ask` quickly. A stored search keeps it."""
        return None

    def replay(self, number: int, memo: Any) -> Trial | None:
        """Do what the `ask` with this `memo` did, to follow a stored search."""
        return self.ask(number)

    @classmethod
    def as_optimizer(cls) -> type[Optimizer]:
        from raymeta.search.samplers.adapter import optimizer_of  # which imports this module

        return optimizer_of(cls)
