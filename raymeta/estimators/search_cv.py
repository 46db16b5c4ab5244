"""Cross-validated search of any estimator's settings."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from copy import copy, deepcopy
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Integral, Real
from time import perf_counter
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn import get_config
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier, is_regressor
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import accuracy_score, check_scoring, r2_score
from sklearn.model_selection import check_cv
from sklearn.utils import Tags, get_tags, indexable
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from raymeta.analysis.survival_metrics import concordance
from raymeta.data.outcome_arrays import as_survival, is_survival, strata_of
from raymeta.data.splits import assign_folds
from raymeta.engine.cluster import available_cores, check_workers
from raymeta.engine.plan import Plan, Shared, call, gather
from raymeta.engine.runner import run_plan
from raymeta.engine.workers import on_one_thread
from raymeta.errors import UserError, check_count
from raymeta.estimators.candidates import (
    backpropagates,
    configure,
    final_network,
    final_prefix,
    final_step,
    fit_with_groups,
    gpus_for,
    is_foreign,
    is_known,
    log_odds,
    request_groups,
)
from raymeta.estimators.network_settings import space_for
from raymeta.estimators.objective import Objective
from raymeta.estimators.scoring import (
    BALANCED_LOG_LOSS,
    LOSS,
    by_metric,
    followed_metric,
    metrics_of,
    scorer_of,
    takes_weights,
)
from raymeta.estimators.search_inputs import CutFolds, Metadata, Spaces, Split, as_spaces, names_in, row_count
from raymeta.estimators.settings_search import SettingsSearch
from raymeta.estimators.trials import CrossValidatedTrial, best_trials, failures_of, results_table
from raymeta.networks.folds import Fold
from raymeta.seeds import derive_seed, seed_from

FOLDS, EVALUATIONS = 5, 60


def _refitted_has(method: str, averaged: bool = True) -> Callable[["MetaSearchCV"], bool]:
    """Unless its results can be `averaged`, an ensemble does not have the method."""
    return lambda search: (
        bool(search.refit)
        and (averaged or search.ensemble == 1)
        and hasattr(getattr(search, "best_estimator_", search.estimator), method)
    )


@dataclass(eq=False, repr=False)
class MetaSearchCV(MetaEstimatorMixin, BaseEstimator):
    """Search an estimator's settings by cross-validation, and refit the best.

    It takes every argument of scikit-learn's `RandomizedSearchCV`.

    Parameters
    ----------
    estimator : estimator
        Any scikit-learn estimator or pipeline. For survival, `y` is a structured array of event and time.
    space : dict or list of dicts, optional
        Maps parameter names to a `Real`, `Integer`, `Categorical`, list or SciPy distribution. A list of
        such dicts is a choice among whole spaces. raymeta's networks have a default space.
    optimizer : str or Optimizer subclass, default="auto"
        A name such as "gwo:population=12". "auto" is "gp" for small budgets, and a population method beyond.
    evaluations : int, default=60
        The candidates to try. No candidate is tried twice, so a small finite space ends sooner.
    cv : int, splitter or list of splits, default=5
        A number gives shuffled folds that are stratified and keep each group whole.
    scoring : str, callable, list or dict, optional
        Any scikit-learn scorer, or several. By default a classifier is scored by the log loss, weighted by
        its `class_weight`, and "balanced_log_loss" counts the classes equally. For numbers and survival,
        the default is a network's own loss or another estimator's `score`, and "loss" is the squared error
        or the partial likelihood of any estimator's predictions.
    ensemble : int, default=1
        Refit this many of the best candidates, and average them.
    finalists : int, default=8
        To choose one network on under 2,000 rows, train this many of the best again from other seeds, and
        rank them by that. 0 takes the lowest loss as it stands.
    refit : bool, str or callable, default=True
        Whether to fit the best on all rows. With several metrics, name the one to follow, or the search
        follows the first. A callable takes `cv_results_` and returns the index of the best.
    trial_timeout : float, optional
        The seconds after which a candidate is ended and has failed. Each is then a Ray task.
    error_score : float or "raise", default=nan
        What `cv_results_` shows for a candidate that failed, which always ranks last.
    return_train_score : bool, default=False
        Whether `cv_results_` also has the scores on the training rows.
    verbose : int, default=0
        1 prints each candidate that is the best so far, and 2 prints every candidate.
    random_state : int, RandomState or None, default=None
        Fixes the folds, the search and every `random_state` that the estimator leaves at None.
    workers : int or None, default=1
        With more than one, Ray takes the candidates, unless they are too cheap to send. None is every core.
    address : str, optional
        A running Ray cluster to use.
    param_distributions, n_iter, n_jobs : optional
        scikit-learn's names for `space`, `evaluations` and `workers`.
    pre_dispatch : optional
        Has no effect, as a task is sent only when a worker has room.

    Attributes
    ----------
    best_params_ : dict
        The best settings.
    best_score_ : float
        Their mean score. It chose the winner, so it is optimistic: report a score from other rows.
    best_estimator_ : estimator
        The best candidate, fitted on all rows.
    cv_results_ : dict of ndarray
        A row for each candidate. As with `best_index_`, `n_splits_`, `scorer_`, `multimetric_`,
        `refit_time_` and `classes_`, it means what it does in scikit-learn's searches.
    trials_ : list
        One for each evaluation, with a network's curves and the out-of-fold predictions of the ensemble.
    estimators_ : list of estimator
        The refitted ensemble, whose first is `best_estimator_`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.svm import SVC
    >>> search = MetaSearchCV(SVC(), {"C": [0.001, 1.0]}, scoring="accuracy", random_state=0)
    >>> search.fit(*load_iris(return_X_y=True)).best_params_
    {'C': 1.0}
    """

    estimator: Any
    space: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None
    _: KW_ONLY
    optimizer: Any = "auto"
    evaluations: int = EVALUATIONS
    cv: Any = FOLDS
    scoring: Any = None
    ensemble: int = 1
    finalists: int = 8
    refit: bool | str | Callable[[dict[str, Any]], int] = True
    trial_timeout: float | None = None
    error_score: float | str = np.nan
    return_train_score: bool = False
    verbose: int = 0
    random_state: int | np.random.RandomState | None = None
    workers: int | None = 1
    address: str | None = None
    param_distributions: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None
    n_iter: int | None = None
    n_jobs: int | None = None
    pre_dispatch: Any = None

    __metadata_request__fit = {"groups": True}  # noqa: RUF012

    def without_aliases(self) -> Self:
        """A shallow copy with `space`, `evaluations` and `workers` in place of scikit-learn's names."""
        own: dict[str, Any] = {}
        if self.param_distributions is not None:
            seed = self.random_state if isinstance(self.random_state, int) else 0
            spaces = as_spaces(self.param_distributions, pairs_are_choices=True, seed=seed)
            own["space"] = spaces[0] if len(spaces) == 1 else spaces
        if self.n_iter is not None:
            check_count("n_iter", self.n_iter)
            own["evaluations"] = self.n_iter
        if self.n_jobs is not None:
            if not isinstance(self.n_jobs, Integral) or self.n_jobs == 0:
                raise UserError(
                    f"n_jobs must be a number of workers, or -1 for all cores, not {self.n_jobs!r}."
                )
            own["workers"] = self.n_jobs if self.n_jobs >= -1 else max(available_cores() + 1 + self.n_jobs, 1)
        aliases = {"space": "param_distributions", "evaluations": "n_iter", "workers": "n_jobs"}
        for name in own:
            if getattr(self, name) not in (getattr(MetaSearchCV, name), getattr(self, aliases[name])):
                raise UserError(f"{name} and {aliases[name]} are two names for one setting. Give only one.")
        search = copy(self)
        for name, value in (own | dict.fromkeys(aliases.values())).items():
            setattr(search, name, value)
        return search

    def plan_trials(self, folds: Sequence[Fold]) -> Plan[list[CrossValidatedTrial]]:
        """The search on these folds, as a plan."""
        search, seed = self.without_aliases(), seed_from(self.random_state)
        spaces = as_spaces(search.space, pairs_are_choices=False, seed=seed)
        return search._search(spaces, seed, folds, Metadata()).plan()

    def _search(
        self, spaces: Spaces, seed: int, folds: Sequence[Fold], metadata: Metadata, spread_folds: bool = False
    ) -> SettingsSearch:
        check_count("ensemble", self.ensemble)
        check_count("finalists", self.finalists, least=0)
        if not (isinstance(self.error_score, Real) or self.error_score == "raise"):
            raise UserError(f"error_score must be a number or 'raise', not {self.error_score!r}.")
        if callable(self.refit) and self.ensemble > 1:
            raise UserError("A callable refit chooses one candidate. Leave ensemble at 1.")
        arguments = self._objective(spaces, folds, metadata), spaces, self.optimizer, self.evaluations
        return on_one_thread(
            lambda: SettingsSearch(
                *arguments,
                keep=self.ensemble,
                finalists=self.finalists,
                seed=seed,
                trial_timeout=self.trial_timeout,
                spread_folds=spread_folds,
                verbose=self.verbose,
            )
        )

    def _objective(self, spaces: Spaces, folds: Sequence[Fold], metadata: Metadata) -> Objective:
        y, step = folds[0].y_valid, final_step(self.estimator)
        balanced, has_one_outcome = self.scoring == BALANCED_LOG_LOSS, getattr(y, "ndim", 0) == 1
        if balanced and not is_classifier(self.estimator):
            raise UserError(f"{BALANCED_LOG_LOSS!r} scores classifiers. Use scoring={LOSS!r} instead.")
        if (named := balanced or self.scoring == LOSS) and not has_one_outcome:
            raise UserError(f"scoring={self.scoring!r} needs one outcome a row. Name a scikit-learn scorer.")
        if is_classifier(self.estimator):
            has_loss = any(hasattr(self.estimator, name) for name in ("predict_proba", "decision_function"))
        else:
            searched = {name.split("__")[-1] for name in names_in(spaces)}
            has_loss = backpropagates(step) and "optimizer" not in searched
        by_loss = named or (self.scoring is None and has_loss and has_one_outcome)
        if not by_loss and self.scoring is None and not hasattr(self.estimator, "score"):
            raise UserError(f"{type(step).__name__} has no score method. Give scoring.")
        refit = self.refit if isinstance(self.refit, str) else bool(self.refit) and not callable(self.refit)
        if metrics := metrics_of(self.scoring):
            followed_metric(list(metrics), refit)
        weight = getattr(step, "class_weight", None)
        return Objective(
            self.estimator,
            folds,
            None if by_loss else scorer_of(self.estimator, self.scoring),
            "balanced" if balanced or isinstance(weight, str) else weight,
            keep_pipeline=bool(metadata.fit) or any(map(callable, [self.scoring, *metrics.values()])),
            metadata=metadata,
            refit=refit,
            train_scores=self.return_train_score,
            raises=self.error_score == "raise",
        )

    def fit(self, X: Any, y: Any = None, groups: Any = None, **params: Any) -> Self:
        """Search, and refit the best.

        Parameters
        ----------
        X, y : array-like
            Whatever the estimator takes. For a precomputed kernel, X has shape (rows, rows).
        groups : array-like of shape (rows,), optional
            The rows of a group stay on one side of every split, the estimator's own too.
        **params
            For the estimator's `fit`. Those with a value for each row are cut to each fold, and
            `sample_weight` weights the scores too. With metadata routing, each goes where it is requested.
        """
        own, seed = self.without_aliases(), seed_from(self.random_state)
        check_workers(own.workers)
        X, y, groups = self._checked(X, y, groups)
        space = self._network_space(X) if own.space is None else own.space
        spaces = as_spaces(space, pairs_are_choices=False, seed=seed)
        metadata, for_splitter = self._routed(groups, params)
        splits = self.splits(X, y, groups, derive_seed(seed, "folds"), for_splitter)
        folds = CutFolds(X, y, groups, splits, self._is_pairwise(X, spaces))
        metadata = replace(metadata, rows=row_count(X), splits=splits)
        search = own._search(spaces, seed, folds, metadata, own.workers != 1 or bool(own.address))
        if self.verbose:
            print(f"Fitting {len(splits)} folds for each of up to {own.evaluations} candidates", flush=True)

        def plan() -> Plan[None]:
            best = self._record((yield from search.plan()), len(splits))
            if self.refit:
                data, start = [Shared(each) for each in (X, y, groups, metadata.fit)], perf_counter()
                members = [configure(self.estimator, trial.refit_settings) for trial in best]
                self.estimators_ = yield from gather(
                    call(fit_with_groups, each, *data, metadata.routed, gpus=gpus_for(each))
                    for each in members
                )
                self.best_estimator_, self.refit_time_ = self.estimators_[0], perf_counter() - start

        workers = own.workers if search.pays_to_spread else 1
        may_crash = is_foreign([self.estimator, spaces, self.scoring])
        run_plan(plan(), workers=workers, address=self.address, isolated=may_crash)
        if (failures := failures_of(self.trials_)).failed:
            warnings.warn(str(failures), FitFailedWarning, stacklevel=2)
        if self.refit and hasattr(self.best_estimator_, "classes_"):
            self.classes_ = self.best_estimator_.classes_
        elif self._has_one_label(y):
            self.classes_ = np.unique(y)
        return self

    def _checked(self, X: Any, y: Any, groups: Any) -> tuple[Any, Any, np.ndarray | None]:
        validate_data(self, X, y, skip_check_array=True)
        if is_survival(y):
            y = as_survival(y)
        elif y is not None and (is_classifier(self.estimator) or is_regressor(self.estimator)):
            array = check_array(y, accept_sparse="csr", ensure_2d=False, dtype=None, input_name="y")
            if (
                array.shape[1:] in ((), (1,))
                and get_tags(final_step(self.estimator)).target_tags.single_output
            ):
                y = column_or_1d(array, warn=True)
            elif not hasattr(y, "columns"):
                y = array
        if self._has_one_label(y):
            check_classification_targets(y)
        if _reads_only_numbers(self.estimator):  # checked once, not for each candidate
            check_array(X, accept_sparse=get_tags(self.estimator).input_tags.sparse, estimator=self.estimator)
        X, y, groups = indexable(X, y, groups)
        return X, y, None if groups is None else column_or_1d(groups)

    def _has_one_label(self, y: Any) -> bool:
        return is_classifier(self.estimator) and getattr(y, "ndim", 0) == 1

    def _is_pairwise(self, X: Any, spaces: Spaces) -> bool:
        named = any(
            isinstance(values, list) and list(map(repr, values)) == ["'precomputed'"]
            for space in spaces
            for values in space.values()
        )
        pairwise = named or get_tags(self.estimator).input_tags.pairwise
        if pairwise and getattr(X, "shape", ()) != (row_count(X),) * 2:
            raise UserError("A precomputed kernel or distance must be a square array: a column for each row.")
        return pairwise

    def _routed(self, groups: Any, params: dict[str, Any]) -> tuple[Metadata, dict[str, Any] | None]:
        """What the estimator and the scorer get, and what the splitter gets if not just the groups."""
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(self, "fit", **params, **({} if groups is None else {"groups": groups}))
            for_fit = {name: value for name, value in routed.estimator.fit.items() if value is not groups}
            return Metadata(for_fit, dict(routed.scorer.score), routed=True), {
                **routed.splitter.split
            } or None
        weights, scorer = params.get("sample_weight"), scorer_of(self.estimator, self.scoring)
        by_loss = self.scoring in (LOSS, BALANCED_LOG_LOSS)
        if weights is None or not (by_loss or takes_weights(scorer)):
            if weights is not None:
                warnings.warn(f"{scorer} takes no sample_weight, so the scores are unweighted.", stacklevel=3)
            return Metadata(params), None
        return Metadata(params, {"sample_weight": weights}), None

    def get_metadata_routing(self) -> MetadataRouter:
        """Where the arguments of `fit` and `score` go: to the estimator, the scorer and the splitter."""
        scored = MethodMapping().add(caller="fit", callee="score").add(caller="score", callee="score")
        return (
            MetadataRouter(owner=self)
            .add_self_request(self)
            .add(
                estimator=request_groups(clone(self.estimator)),
                method_mapping=MethodMapping().add(caller="fit", callee="fit"),
            )
            .add(scorer=scorer_of(self.estimator, self.scoring), method_mapping=scored)
            .add(
                splitter=self.cv if hasattr(self.cv, "split") else None,
                method_mapping=MethodMapping().add(caller="fit", callee="split"),
            )
        )

    def splits(self, X: Any, y: Any, groups: np.ndarray | None, seed: int, params: Any = None) -> list[Split]:
        """The training and validation rows of each fold of `cv`."""
        if not isinstance(self.cv, Integral | None):
            splitter = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
            splits = splitter.split(X, y, **{"groups": groups} if params is None else params)
            if not (listed := [(np.asarray(train), np.asarray(valid)) for train, valid in splits]):
                raise UserError("cv gave no splits. A generator gives them only once: make it a list.")
            return listed
        rows = row_count(X) or 0
        units = rows if groups is None else len(np.unique(groups))
        if not 2 <= (folds := FOLDS if self.cv is None else int(self.cv)) <= units:
            kind = "samples" if groups is None else "groups"
            raise UserError(f"cv={folds} folds cannot be cut from n_{kind}={units}. Use 2 to n_{kind} folds.")
        if is_survival(y) and (events := int(y["event"].sum())) < folds:
            raise UserError(f"{events} events cannot fill cv={folds} folds. Use fewer folds.")
        strata = y if self._has_one_label(y) else strata_of(y) if is_survival(y) else np.zeros(rows)
        numbers = assign_folds(strata, groups, folds, seed)
        return [(np.flatnonzero(numbers != n), np.flatnonzero(numbers == n)) for n in np.unique(numbers)]

    def _network_space(self, X: Any) -> dict[str, Any] | None:
        if (network := final_network(self.estimator)) is None:
            return None
        space = space_for(network, np.shape(X)[0], getattr(self, "n_features_in_", 1))
        return {final_prefix(self.estimator) + name: values for name, values in space.items()}

    def _record(self, trials: list[CrossValidatedTrial], splits: int) -> list[CrossValidatedTrial]:
        """Set the attributes that describe the search. Returns the trials to refit."""
        best = best_trials(trials, self.ensemble)
        names = [name.removeprefix("test_") for name in best[0].measures if name.startswith("test_")]
        error_score = np.nan if isinstance(self.error_score, str) else self.error_score
        self.cv_results_ = results_table(trials, splits, followed_metric(names, self.refit), error_score)
        self.trials_, self.n_splits_, self.multimetric_ = trials, splits, names != ["score"]
        scorers = {
            name: check_scoring(self.estimator, each) for name, each in metrics_of(self.scoring).items()
        }
        self.scorer_ = scorers or scorer_of(self.estimator, self.scoring)
        if callable(self.refit):
            index = self.refit(self.cv_results_)
            if not (isinstance(index, Integral) and 0 <= int(index) < len(trials)):
                raise UserError(
                    f"refit returned {index!r}. It must return an index from 0 to {len(trials) - 1}."
                )
            best = [trials[int(index)]]
        self.best_index_, self.best_params_, self.best_score_ = (
            best[0].number,
            best[0].settings,
            -best[0].loss,
        )
        return best

    def _members(self) -> list[Any]:
        check_is_fitted(self, "estimators_")
        return self.estimators_

    def _mean(self, method: str, *arguments: Any) -> Any:
        results = [getattr(member, method)(*arguments) for member in self._members()]
        if len(results) > 1 and isinstance(results[0], list):  # an array for each output
            return [np.mean(each, axis=0) for each in zip(*results, strict=True)]
        return results[0] if len(results) == 1 else np.mean(results, axis=0)

    @available_if(_refitted_has("predict"))
    def predict(self, X: Any) -> np.ndarray:
        """The best estimator's prediction, or the ensemble's."""
        members = self._members()
        if len(members) == 1 or not is_classifier(self):
            return self._mean("predict", X)
        if np.ndim(first := members[0].predict(X)) == 2:  # each output by majority; a tie goes to the best
            labels = np.array([first, *(member.predict(X) for member in members[1:])])
            votes = (labels[:, None] == labels).sum(axis=1)
            return np.take_along_axis(labels, votes.argmax(axis=0)[None], axis=0)[0]
        return self.classes_[np.mean([self._votes(member, X) for member in members], axis=0).argmax(axis=1)]

    def _votes(self, member: Any, X: Any) -> np.ndarray:
        if hasattr(member, "predict_proba") or hasattr(member, "decision_function"):
            return softmax(log_odds(member, X, self.classes_), axis=1)
        return member.predict(X)[:, None] == self.classes_

    @available_if(_refitted_has("predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        """(rows, classes), the mean over the ensemble."""
        return self._mean("predict_proba", X)

    @available_if(_refitted_has("predict_log_proba", averaged=False))
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The best estimator's log probabilities."""
        return self._mean("predict_log_proba", X)

    @available_if(_refitted_has("predict_survival"))
    def predict_survival(self, X: Any, times: Any) -> np.ndarray:
        """(rows, times) chances of no event by each of `times`, the mean over the ensemble."""
        return self._mean("predict_survival", X, times)

    @available_if(_refitted_has("decision_function", averaged=False))
    def decision_function(self, X: Any) -> np.ndarray:
        """The best estimator's margins."""
        return self._mean("decision_function", X)

    @available_if(_refitted_has("score_samples", averaged=False))
    def score_samples(self, X: Any) -> np.ndarray:
        """The best estimator's score of each row."""
        return self._mean("score_samples", X)

    @available_if(_refitted_has("transform", averaged=False))
    def transform(self, X: Any) -> Any:
        """X as the best estimator transforms it."""
        return self._mean("transform", X)

    @available_if(_refitted_has("inverse_transform", averaged=False))
    def inverse_transform(self, X: Any) -> Any:
        """What the best estimator would transform into X."""
        return self._mean("inverse_transform", X)

    @available_if(lambda search: bool(search.refit))
    def score(self, X: Any, y: Any = None, **params: Any) -> float:
        """The scorer that the search followed; without one, the estimator's own `score`."""
        members = self._members()
        if get_config()["enable_metadata_routing"]:
            params = process_routing(self, "score", **params).scorer.score
        if self.scoring in (None, BALANCED_LOG_LOSS, LOSS):
            if is_survival(y):
                return concordance(as_survival(y, need_events=False), self.predict(X))
            if len(members) > 1 or self.scorer_ is None:
                return float(
                    (accuracy_score if is_classifier(self) else r2_score)(y, self.predict(X), **params)
                )
        model, data = members[0] if len(members) == 1 else self, [X] if y is None else [X, y]
        scores = by_metric(scorer_of(self.estimator, self.scoring)(model, *data, **params))
        return scores[followed_metric(list(scores), self.refit)]

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), deepcopy(get_tags(self.estimator))
        tags.estimator_type, tags.input_tags = inner.estimator_type, inner.input_tags
        tags.classifier_tags, tags.regressor_tags = inner.classifier_tags, inner.regressor_tags
        tags.target_tags = inner.target_tags
        tags.target_tags.required |= inner.estimator_type in ("classifier", "regressor")
        return tags


def _reads_only_numbers(estimator: Any) -> bool:
    """Whether it is known to. One that holds others, or comes from elsewhere, may read anything."""
    if not is_known(estimator):
        return False
    tags = get_tags(estimator).input_tags
    wraps_others = any(hasattr(value, "fit") for value in estimator.get_params().values())
    return tags.two_d_array and not (wraps_others or tags.string or tags.categorical or tags.allow_nan)
