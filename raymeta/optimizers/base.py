"""The ask/tell shell around every optimizer: budget, bounds, the best point and NaN."""

import contextlib
import math
from collections.abc import Callable, Generator, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from raymeta.errors import UserError, check_budget
from raymeta.optimizers.box import Array, Box
from raymeta.optimizers.feasibility import INFEASIBLE, FeasibilityRule, total_violation
from raymeta.optimizers.parameters import Proposer
from raymeta.optimizers.pareto import Front
from raymeta.optimizers.transfer import to_corners
from raymeta.values import ShapeError, one_each

Search = Generator[Array, Array, None]  # yields points (n, dim), and is sent their values (n,)

MAX_CELLS = 50_000_000  # agents times dimensions: 400 MB an array, of which a move needs several
MAX_EMPTY_BATCHES = 10_000  # in a row: beyond this, a search is taken to be stuck


class Optimizer(Proposer):
    """The base class of every optimizer: it minimises over a box, with an exact budget.

    Get a built-in one from `raymeta.optimizers.create`. To write your own, subclass this and define `search`.

    Parameters
    ----------
    bounds : array-like of shape (dim, 2), or scipy.optimize.Bounds
        A (low, high) pair for each dimension, within ±1e50. Equal bounds fix a coordinate.
    evaluations : int
        The budget. Exactly this many points are asked for, so the last batch may be cut short.
    seed : int, optional
        Fixes the points, given the same values. No global generator is touched.
    population : int, optional
        The number of agents. By default it is the method's own.
    x0 : array-like of shape (dim,) or (k, dim), optional
        Points to evaluate first. They join the first population; if there are too many, the best do.
    gradient : callable, optional
        Maps a point to its gradient, for the methods that use one. Its calls are not counted.
    **parameters
        Those that the class declares with `parameter`. Every method also takes `transfer`, "s1" to "s4" or
        "v1" to "v4": the transfer function with which it searches only the corners of the box.

    Attributes
    ----------
    done : bool
        Whether the budget is spent.
    spent : int
        The evaluations told so far.
    best_point : ndarray of shape (dim,)
        The best point so far. Before any value is told, it is `x0` or a uniform point.
    best_value : float
        Its value. NaN counts as infinity.
    best_violation : float
        Its summed excess over the constraints.
    best_fitness : float
        What `search` was sent for it. This differs from `best_value` while no point is feasible.
    dim, population, evaluations : int
        The size of the search.
    feasibility : FeasibilityRule
        With constraints, the last batch's own `values` and `constraints`, and its scaled `violations`.
    rng : numpy.random.Generator
        The only generator from which `search` may draw, or seeds and resuming break.
    box : Box
        Has `low`, `high` and `span`, each of shape (dim,), and `sample(rng, n)` and `clip(points)`.
    agents : ndarray of shape (population, dim)
        What the figures of diversity show. `start` sets it. Assign it again if `search` rebinds its agents.

    Notes
    -----
    A subclass may set `default_population`, `min_population`, `max_population`, `max_dim` and
    `multi_objective`. It declares parameters with `parameter(default, low, high)`. Keywords of its own
    `__init__` work too, if it passes the rest to `super().__init__`.

    Examples
    --------
    >>> class Cloud(Optimizer):
    ...     def search(self):
    ...         while True:
    ...             yield self.best_point + 0.1 * self.rng.standard_normal((10, self.dim))
    >>> cloud = Cloud([(-1, 1)] * 2, evaluations=500, seed=0)
    >>> while not cloud.done:
    ...     cloud.tell(abs(cloud.ask()).sum(axis=1))
    >>> cloud.spent, bool(cloud.best_value < 0.05)
    (500, True)
    """

    _keeps_in_box = False  # whether its batches need no checking or clipping; subclasses do not inherit this
    default_population = 30

    def __init__(
        self,
        bounds: ArrayLike,
        *,
        evaluations: int,
        seed: int | None = None,
        population: int | None = None,
        x0: ArrayLike | None = None,
        gradient: Callable[[Array], ArrayLike] | None = None,
        **parameters: Any,
    ) -> None:
        self.box = Box(bounds)
        self.bounds = self.box.bounds
        self.dim = self.box.dim
        self.evaluations = check_budget("evaluations", evaluations)
        self.population = max(self.min_population, self.usual_population())
        if population is not None:
            parameters["population"] = population
        defaults = {name: each.default for name, each in self.declared_parameters().items()}
        settings = defaults | self.check_parameters(parameters)
        # A class that declares a `transfer` of its own keeps the name for itself.
        self._transfer = None if "transfer" in defaults else settings.pop("transfer", None)
        for name, value in settings.items():
            setattr(self, name, value)
        self._refuse_if_too_large()
        if gradient is not None and not callable(gradient):
            raise UserError("gradient must be a function from a point to its gradient, or None.")
        self.gradient = gradient
        if seed is not None:
            seed = check_budget("seed", seed, 0)
        self.rng = np.random.Generator(np.random.SFC64(seed))
        self._x0 = self.box.starting_points(x0)

        self.spent = 0
        self.done = False
        self.best_value = math.inf  # with several objectives, the first
        self.best_violation = 0.0  # the best point's summed excess over the constraints
        self.best_fitness = math.inf  # what the search was sent for that point
        self.feasibility = FeasibilityRule()
        self._front: Front | None = None
        self.best_point: Array = (self._x0 if len(self._x0) else self.box.sample(self.rng, 1))[0].copy()
        self.agents: Array | None = None  # (N, dim); `start` sets it, and a search keeps it up to date
        self._batches = self._all_batches()
        self._next: Array | None = None  # the batch that waits for its values
        self._asked = False  # whether the caller has seen it
        self._last = np.empty((0, self.dim))  # the batch before
        self._corners = self._last  # under a transfer function, the last batch as it was evaluated
        self._told = 0  # batches
        self._iterations: int | None = None  # None until the search calls `schedule`

    # What a subclass writes and uses

    def search(self) -> Search:
        """Propose points with `values = yield points`, for as long as the caller goes on asking.

        Points are (n, dim). They are clipped to the box in place, and NaN values come back as infinity.
        An infeasible point's value comes back as 1e100 or more, rising with its violation.
        A search that returns is started again.
        """
        raise UserError(f"{type(self).__name__} must define search(self), a generator that yields points.")

    def usual_population(self) -> int:
        """The population if none is given. Override this where it depends on `dim`."""
        return self.default_population

    def start(self, points: Array | None = None) -> Generator[Array, Array, tuple[Array, Array]]:
        """`x, f = yield from self.start()`: evaluate the first agents, uniform unless given, x0 among them.

        Of more points than the population, the best stay.
        """
        if points is None:
            points = self.box.sample(self.rng, min(self.population, self.evaluations))
        if len(self._x0):
            x0 = self._take_x0()
            points = np.concatenate([x0, points[len(x0) :]])
        values = yield points
        if len(points) > self.population and values.ndim == 1:
            kept = values.argsort(kind="stable")[: self.population]
            points, values = points[kept], values[kept]
        self.agents = points
        return points, values

    def schedule(self) -> Iterator[float]:
        """`for tau in self.schedule()`: count the iterations, giving each the share of the budget spent."""
        self._iterations = self._iterations or 0
        while True:
            yield self.spent / self.evaluations
            self._iterations += 1

    # What a caller uses

    def ask(self) -> Array:
        """The next points to evaluate, (n, dim). Until `tell`, asking again gives the same ones."""
        if self._next is None:
            self._next = self._first_batch()
        self._asked = True
        return self._next.copy()

    def overwrite(self, row: int, point: ArrayLike) -> None:
        """Put another point in the batch last asked for. The search sees that as it sees clipping."""
        if self._next is None or not self._asked:
            raise UserError("There are no points to overwrite. Call ask() first.")
        self._next[row] = self.box.clip(np.array(point, float))

    def tell(self, values: ArrayLike, constraints: ArrayLike | None = None) -> None:
        """Report on the points last asked for. NaN counts as the worst value.

        Parameters
        ----------
        values : array-like of shape (n,)
            One for each point. A `multi_objective` optimizer also takes shape (n, objectives).
        constraints : array-like of shape (n, m), optional
            Met where at most zero. A point that meets them all beats any that does not, and of those that
            do not, the less violating wins.
        """
        points = self._next
        if points is None or not self._asked:
            raise UserError("There are no points to tell values for. Call ask() before each tell().")
        count = len(points)
        is_plain = constraints is None and self._front is None and getattr(values, "shape", None) == (count,)
        if is_plain:  # the usual case, in which every microsecond shows beside a cheap function
            fitness = leading = np.array(values, float)
        else:
            fitness = np.array(self._as_values(values, count), float)
            if constraints is not None:
                fitness = self.feasibility.fitness(fitness, constraints)
            leading = fitness if fitness.ndim == 1 else self._extend_front(points, fitness)

        best = leading.argmin() if count > 1 else 0
        lowest = leading.item(best)
        if math.isnan(lowest):  # argmin finds a NaN if there is one
            leading[np.isnan(leading)] = math.inf
            best = leading.argmin()
            lowest = leading.item(best)
        if lowest < self.best_fitness or not self.spent:
            self.best_fitness = self.best_value = lowest
            self.best_point = points[best].copy()
            if constraints is not None:
                self._keep_unscaled(int(best))

        self.spent += count
        self._told += 1
        self._asked = False
        self._last = points
        self._next = None  # and so it stays if the search raises
        if self.spent < self.evaluations:
            self._next = self._batches.send(fitness)
        else:
            self.done = True
            self._batches.close()

    @property
    def front(self) -> tuple[Array, Array]:
        """With several objectives, the feasible points that no other dominates, and their values."""
        if self._front is None:
            raise UserError("There is a front only after values of shape (n, objectives) have been told.")
        points, values = self._front.members()
        return points.copy(), values.copy()

    @property
    def positions(self) -> Array:
        """(N, dim): the current agents, or else the last points evaluated."""
        return (self._last if self.agents is None else self.agents).copy()

    @property
    def iterations(self) -> int:
        """Iterations completed, the last of a run included. Without `schedule`, a batch counts as one."""
        if self._iterations is None:
            return self._told
        return self._iterations + 1 if self.done else self._iterations

    @classmethod
    def as_optimizer(cls) -> type["Optimizer"]:
        return cls

    # The shell

    def _first_batch(self) -> Array:
        if self.done:
            raise UserError(f"All {self.evaluations:,} evaluations are spent. Ask only until `done` is true.")
        points = next(self._batches, None)
        if points is None:
            raise UserError("This optimizer's search has stopped on an error. Create a new optimizer.")
        return points

    def _as_values(self, given: ArrayLike, count: int) -> Array:
        if self._front is None and getattr(given, "shape", None) == (count,):
            return np.asarray(given)
        rows: Array = np.empty(0)
        with contextlib.suppress(TypeError, ValueError):  # for `one_each` to explain
            rows = np.asarray(given, float)
        objectives = rows.shape[1] if rows.ndim == 2 and len(rows) == count else 1
        if self._front is not None and objectives != self._front.objectives:
            raise ShapeError(f"tell() takes {self._front.objectives} objectives for each point, as before.")
        if objectives > 1 and self.multi_objective:
            return rows
        cure = (
            f"{type(self).__name__} minimises one objective; nsga2 takes several." if objectives > 1 else ""
        )
        return one_each(given, count, "tell() takes", cure)

    def _extend_front(self, points: Array, fitness: Array) -> Array:
        """Note the feasible points, make a failed point worst in every objective, and return the first."""
        self._front = self._front or Front(self.dim, fitness.shape[1])
        worst = fitness.max(axis=1)
        fitness[~(worst < math.inf)] = math.inf
        feasible = worst < INFEASIBLE
        self._front.add(points[feasible], fitness[feasible])
        return fitness[:, 0]

    def _keep_unscaled(self, row: int) -> None:
        """The best point's own value and violation, in place of its fitness."""
        if self.best_fitness == math.inf:
            self.best_violation = math.inf
        else:
            self.best_value = float(np.ravel(self.feasibility.values[row])[0])
            self.best_violation = float(total_violation(self.feasibility.constraints[[row]])[0])

    def _refuse_if_too_large(self) -> None:
        self.check_size(self.dim, self.evaluations)
        if min(self.population, self.evaluations) * self.dim > MAX_CELLS:
            raise UserError(
                f"A population of {self.population:,} in {self.dim:,} dimensions needs too much memory. "
                f"Keep population times dimensions within {MAX_CELLS:,}."
            )

    def _all_batches(self) -> Search:
        """The search's batches, clipped and cut to the budget, with x0 first whether it takes them or not."""
        search = self._new_search()
        values = None
        empty_batches = 0
        trusted = vars(type(self)).get("_keeps_in_box") and not self._transfer
        while empty_batches < MAX_EMPTY_BATCHES:
            try:
                points = search.send(values)
            except StopIteration:
                search = self._new_search()
                values = None
                empty_batches += 1
                continue
            if trusted and 0 < self.spent <= self.evaluations - len(points):  # neither the first nor too long
                values = yield points
                continue

            points = self._as_points(points)
            if len(self._x0):
                yield self._take_x0()[: self.evaluations]
            if not len(points):
                values = np.empty(0)
                empty_batches += 1
                continue
            left = self.evaluations - self.spent
            batch = self.box.clip(points if len(points) <= left else points[:left])
            if self._transfer:
                to_corners(self._transfer, self.rng, self.box, batch, self._origins(points, len(batch)))
                self._corners = batch.copy()
            empty_batches = 0
            values = yield batch
        raise UserError(f"{type(self).__name__}.search() proposes no points. It must yield (n, dim) arrays.")

    def _origins(self, points: Array, count: int) -> Array | None:
        """Where the first `count` of the points moved from: each from its agent, or all from the best."""
        if not self.spent:
            return None
        agents = self.agents
        if agents is None or agents.shape != points.shape:
            return self.best_point
        moved_in_place = np.may_share_memory(agents, points)
        return self._corners[:count] if moved_in_place and len(self._corners) >= count else agents[:count]

    def _take_x0(self) -> Array:
        x0 = self._x0
        self._x0 = self._x0[:0]
        return x0

    def _new_search(self) -> Generator[Array, Any, None]:
        search = self.search()
        if not isinstance(search, Generator):
            raise UserError(
                f"{type(self).__name__}.search() must be a generator: write `values = yield points`."
            )
        return search

    def _as_points(self, proposed: ArrayLike) -> Array:
        points = np.asarray(proposed, float)
        if points.ndim == 1:
            points = points[None]
        if points.ndim != 2 or points.shape[1] != self.dim:
            raise UserError(
                f"{type(self).__name__}.search() yielded shape {np.shape(proposed)}. "
                f"It must yield points of shape (n, {self.dim})."
            )
        return points if points.flags.writeable else points.copy()
