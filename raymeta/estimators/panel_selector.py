"""A scikit-learn selector that searches for a small panel of features."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from raymeta import optimizers
from raymeta.data.outcome_arrays import is_survival
from raymeta.engine.cluster import check_workers
from raymeta.engine.failures import Failures
from raymeta.engine.plan import Plan, Shared, run_inline
from raymeta.engine.runner import run_plan
from raymeta.engine.workers import on_one_thread
from raymeta.errors import UserError, check_count, check_number, unknown_name
from raymeta.search.attempt import attempt
from raymeta.search.evaluator import Evaluator
from raymeta.search.generations import search
from raymeta.seeds import derive_seed, seed_from
from raymeta.selection.arguments import check_suits, look_up
from raymeta.selection.filters import FILTERS, ranked, smoothed
from raymeta.selection.fitness import Fitness, UserFitness, fitness_maker, own_function
from raymeta.selection.objective import PanelObjective, empty_history
from raymeta.selection.pool import Pool, find_pairs
from raymeta.selection.training_set import TrainingSet
from raymeta.spaces import panel_space
from raymeta.targets import TARGETS, task_of

SMALLEST_POOL = 50


class PanelSelector(SelectorMixin, BaseEstimator):
    """Choose a small panel of features to predict classes, a number or survival.

    A filter narrows the features to a pool, and an optimizer searches the pool. Values are standardised
    inside, so any scale will do; only the filters "limma" and "variance" use the values' own.

    Parameters
    ----------
    max_features : int or None, default=20
        The most features in the panel, `keep` included. None sets no limit.
    optimizer : str or Optimizer subclass, default="auto"
        A name such as "hgdbo" or "gwo:transfer=v2". "auto" is the genetic algorithm.
    evaluations : int, default=3000
        The budget. A repeated panel counts, but is scored once. 0 gives the filter's own panel.
    fitness : str, estimator or callable, default="ridge"
        What scores a panel: "ridge", "naive-bayes", "knn", "scatter-ratio", a scikit-learn estimator, or
        a function `fitness(X, y, mask)` that returns the loss of the columns `X[:, mask]`. A function's
        loss is minimised without `size_penalty` or `prior`. It also gets `groups` if it asks for them.
    fitness_params : dict, optional
        `penalty` for ridge, `neighbors` for knn, `scoring` for an estimator, and `folds`.
    filter : str or None, default="preconditioned"
        Or "f-test", "class-f-test", "mrmr", "pearson", "cfs", "variance" or "limma". None searches every
        feature from a random start.
    filter_params : dict, optional
        Such as `adjusted_p` and `log_fold_change` for limma.
    pool : int, optional
        How many features the filter passes on. By default it is twice `max_features` and at least 50, or
        with no limit all that the filter accepts.
    size_penalty : float, default=0.002
        The search minimises (1 - s) loss + s (panel size / pool size), and this is s.
    prior : float, default=1.2
        How far to trust the filter. A feature outside the filter's own panel adds up to `prior` over the
        number of samples to the loss, the more the lower it ranks. Higher values give more stable panels.
    keep : list of int or str, optional
        Numbers or column names of features that every panel holds.
    task : {"auto", "classification", "regression", "survival"}, default="auto"
        "auto" takes a structured array for survival, and numbers for a quantity if they have fractions or
        mostly differ. Up to ten whole numbers, or a run of them from 0 or 1, are classes. Otherwise it asks.
    random_state : int, RandomState or None, default=None
        Fixes the panel, whatever the workers.
    workers : int or None, default=1
        With more than one, an estimator or function given as `fitness` runs on Ray. None is every core.
        The named fitnesses always run in this process.
    address : str, optional
        A running Ray cluster to use.

    Attributes
    ----------
    panel_ : ndarray of int
        The numbers of the chosen features, ascending.
    support_ : ndarray of shape (columns,)
        Whether each column is chosen.
    history_ : dict of ndarray
        For each batch of the search: the `evaluations` spent, the `best` value so far, that panel's `size`,
        and the batch's `mean_size`. `best` chose the panel, so it is no estimate of accuracy.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 100))
    >>> PanelSelector(2, random_state=0).fit(X, X[:, 7] - X[:, 42] + rng.normal(size=200)).panel_.tolist()
    [7, 42]
    """

    def __init__(
        self,
        max_features: int | None = 20,
        *,
        optimizer: optimizers.OptimizerLike = "auto",
        evaluations: int = 3000,
        fitness: Any = "ridge",
        fitness_params: Mapping[str, Any] | None = None,
        filter: str | None = "preconditioned",
        filter_params: Mapping[str, Any] | None = None,
        pool: int | None = None,
        size_penalty: float = 0.002,
        prior: float = 1.2,
        keep: Sequence[int | str] | None = (),
        task: str = "auto",
        random_state: int | np.random.RandomState | None = None,
        workers: int | None = 1,
        address: str | None = None,
    ) -> None:
        self.max_features = max_features
        self.optimizer = optimizer
        self.evaluations = evaluations
        self.fitness = fitness
        self.fitness_params = fitness_params
        self.filter = filter
        self.filter_params = filter_params
        self.pool = pool
        self.size_penalty = size_penalty
        self.prior = prior
        self.keep = keep
        self.task = task
        self.random_state = random_state
        self.workers = workers
        self.address = address

    def fit(self, X: Any, y: Any, groups: Any = None, sources: Any = None, factors: Any = None) -> Self:
        """Choose the panel.

        Parameters
        ----------
        X : array-like of shape (rows, columns)
            Numbers, with none missing.
        y : array-like of shape (rows,)
            Classes, numbers, or a structured array of event and time.
        groups : array-like of shape (rows,), optional
            Rows with the same value are held out together.
        sources : array-like of shape (columns,), optional
            Columns with the same number are one feature, as after one-hot encoding. `keep` and `panel_`
            then use those numbers.
        factors : array-like of shape (columns,), optional
            For the default filter and fitness, each standardised column is multiplied by its factor. So one
            below 1 needs more evidence to enter the panel.
        """
        plan = self.plan_fit(X, y, groups, sources, factors)
        if self.has_named_fitness:
            on_one_thread(run_inline, plan)
            return self
        failures, _ = on_one_thread(partial(run_plan, workers=self.workers, address=self.address), plan)
        if failures.failed:
            warnings.warn(str(failures), stacklevel=2)
        return self

    @property
    def has_named_fitness(self) -> bool:
        """Whether `fitness` is one of raymeta's own, which score whole populations in this process."""
        return isinstance(self.fitness, str) and ":" not in self.fitness

    def plan_fit(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        sources: Any = None,
        factors: Any = None,
        trial_timeout: float | None = None,
    ) -> Plan[tuple[Failures, float]]:
        """`fit` as a plan. Returns the failures and the seconds of the panels that were tasks."""
        X, y = self._checked(X, y)
        task = task_of(y, self.task)
        self.check_settings(task)
        data = TrainingSet.of(X, y, groups, sources, task)
        if factors is not None:
            data = data.with_factors(factors)
        panel, pool = on_one_thread(self._pool, data, self._kept(data.sources))
        history, tasks = empty_history(), _PanelTasks(trial_timeout)
        if pool is not None:
            seed = seed_from(self.random_state)
            function = own_function(self.fitness, self.fitness_params)
            fitness: Fitness
            if function is None:
                make_fitness = fitness_maker(self.fitness, self.fitness_params)
                fitness = make_fitness(pool.data, derive_seed(seed, "fitness"))
                objective = PanelObjective(pool, self.size_penalty, 0 if self.filter is None else self.prior)
            else:
                columns = np.flatnonzero(np.isin(data.sources, pool.data.sources))
                fitness = UserFitness(function, X, np.asarray(y), groups, columns)
                objective = PanelObjective(pool, size_penalty=0, prior=0)
            yield from self._search(objective, fitness, tasks, derive_seed(seed, "optimizer"))
            panel, history = objective.best_and_history()
        self.panel_ = np.sort(panel)
        self.support_ = np.isin(data.sources, panel)
        self.history_ = history
        return tasks.failures, tasks.seconds

    def _checked(self, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
        check = partial(validate_data, self, dtype=[np.float64, np.float32], ensure_min_samples=2)
        if is_survival(y):  # which scikit-learn cannot check
            return check(X), y
        X, y = check(X, y, y_numeric=self.task == "regression")
        type_of_target(y, input_name="y", raise_unknown=True)
        return X, y

    def check_settings(self, task: str | None = None) -> None:
        """Raise `UserError` for a wrong setting, without data. `task` is what "auto" turned out to be."""
        target = TARGETS.get(task or self.task)
        if target is not None:
            check_suits(self.filter, target.has_classes)
            check_suits(self.fitness, target.has_classes)
        for name in ("max_features", "pool"):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), 1)
        check_count("evaluations", self.evaluations, 0)
        check_number("size_penalty", self.size_penalty, 0, 1)
        check_number("prior", self.prior, 0)
        check_workers(self.workers)
        optimizers.resolve(self.optimizer)
        if own_function(self.fitness, self.fitness_params) is None:
            fitness_maker(self.fitness, self.fitness_params)
        if self.filter is not None:
            look_up("filter", self.filter, FILTERS, self.filter_params)
        elif not self.evaluations or self.pool is not None:
            raise UserError("evaluations=0 and pool each need a filter. Name one, or leave them as they are.")

    def _kept(self, sources: np.ndarray) -> np.ndarray:
        """`keep` as distinct feature numbers."""
        names = list(getattr(self, "feature_names_in_", ()))
        kept = set()
        for each in np.array([] if self.keep is None else self.keep, dtype=object).ravel():
            if isinstance(each, str) and names:
                if each not in names:
                    raise unknown_name("column", each, names)
                kept.add(sources[names.index(each)])
            elif isinstance(each, Integral) and not isinstance(each, bool) and each in sources:
                kept.add(each)
            else:
                raise UserError(
                    f"Cannot keep {each!r}: give a feature's number, from 0 to {sources.max()}, or a "
                    "DataFrame's column name."
                )
        if self.max_features is not None and len(kept) > self.max_features:
            raise UserError(
                f"{len(kept)} features are kept, but max_features is {self.max_features}. "
                "Raise it, or keep fewer."
            )
        return np.array(sorted(kept), dtype=int)

    def _pool(self, data: TrainingSet, keep: np.ndarray) -> tuple[np.ndarray, Pool | None]:
        """The filter's own panel, and the pool if there is anything to search."""
        room = None if self.max_features is None else self.max_features - len(keep)
        ranking = self._ranking(data, keep)
        panel = np.concatenate([keep, ranking[:room]])
        if not self.evaluations or room == 0 or not len(ranking):
            return panel, None
        if not data.groups.any():
            raise UserError("All rows are in one group, so none can be held out. Give at least two groups.")

        pairs = self._pairs(data, np.concatenate([keep, ranking]))
        is_default = self.filter == "preconditioned" and self.fitness == "ridge" and not len(pairs)
        if is_default and data.defaults.searches_smoothed and data.columns.varies.any():
            data = smoothed(data, (self.filter_params or {}).get("smoothing"))
        return panel, Pool(data, ranking, pairs, keep, room)

    def _ranking(self, data: TrainingSet, keep: np.ndarray) -> np.ndarray:
        """The features beside `keep` that the search may use, best first."""
        if self.filter is None or self.max_features is None:
            size = self.pool or len(data.sources)
        else:
            size = self.pool or max(SMALLEST_POOL, 2 * self.max_features)
        ranking = ranked(data, self.filter, size + len(keep), self.filter_params)
        return ranking[~np.isin(ranking, keep)][:size]

    def _pairs(self, data: TrainingSet, features: np.ndarray) -> np.ndarray:
        """Pairs of columns for ridge. They may lie outside `features` unless the user chose how to narrow."""
        pairs = find_pairs(data) if self.fitness == "ridge" else np.zeros((0, 2), dtype=int)
        if self.filter == "preconditioned" and self.pool is None:
            return pairs
        return pairs[np.isin(data.sources[pairs], features).all(axis=1)]

    def _search(
        self, objective: PanelObjective, fitness: Fitness, tasks: "_PanelTasks", seed: int
    ) -> Plan[None]:
        """Spend the budget on the pool, starting from the filter's panel."""
        pool = objective.pool
        spec = optimizers.choose(self.optimizer, optimizers.Needs(subject="panel"))
        corners = spec.cls.binary or spec.parameters.get("transfer") is not None
        space = panel_space(len(pool.features), pool.room, seed=seed, corners=corners)
        x0 = None if self.filter is None else space.encode(pool.starting_panels())
        optimizer = optimizers.create(spec, space.bounds, evaluations=self.evaluations, seed=seed, x0=x0)
        losses_of = None if self.has_named_fitness else tasks.scorer(fitness)

        def evaluate(points: np.ndarray) -> Plan[np.ndarray]:
            new = objective.enter(space.decode(points))
            if len(new):
                masks = pool.columns(new)
                losses = fitness(masks) if losses_of is None else (yield from losses_of(masks))
                objective.set_losses(new, losses)
            return objective.latest_values()

        yield from search(optimizer, evaluate)

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self, "support_")
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class _PanelTasks:
    """Scores panels as tasks, for a fitness that is slow or may fail, and keeps the tally."""

    def __init__(self, timeout: float | None) -> None:
        self.timeout = timeout
        self.failures = Failures()
        self.seconds = 0.0

    def scorer(self, fitness: Fitness) -> Callable[[np.ndarray], Plan[np.ndarray]]:
        evaluator = Evaluator(attempt, (Shared(fitness),), timeout=self.timeout)

        def losses_of(masks: np.ndarray) -> Plan[np.ndarray]:
            scores = yield from evaluator(masks)
            self.seconds += scores.seconds
            self.failures.add(scores.failed, scores.errors.values())
            self.failures.raise_if_all_failed()
            return scores.values

        return losses_of
