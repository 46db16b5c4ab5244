"""Cross-validated search of any estimator's settings."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from copy import copy, deepcopy
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Integral, Real
from time import perf_counter
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import accuracy_score, check_scoring, r2_score
from sklearn.model_selection import check_cv
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import validate_data

from raymeta.analysis.survival_metrics import concordance
from raymeta.data.outcome_arrays import as_survival, is_survival
from raymeta.engine.cluster import available_cores, check_workers
from raymeta.engine.plan import Plan, Shared, call, gather
from raymeta.engine.runner import run_plan
from raymeta.engine.workers import on_one_thread
from raymeta.errors import UserError, check_count
from raymeta.estimators.candidates import (
    configure,
    final_network,
    final_prefix,
    fit_with_groups,
    gpus_for,
    is_foreign,
    request_groups,
)
from raymeta.estimators.network_settings import space_for
from raymeta.estimators.objective import Objective
from raymeta.estimators.refitted import RefittedMixin
from raymeta.estimators.scoring import (
    BALANCED_LOG_LOSS,
    LOSS,
    LossScorer,
    by_metric,
    followed_metric,
    metrics_of,
    scorer_of,
    takes_weights,
)
from raymeta.estimators.search_data import (
    check_numbers,
    checked_data,
    has_one_label,
    is_pairwise,
    shuffled_splits,
)
from raymeta.estimators.search_identity import identity_of
from raymeta.estimators.search_inputs import CutFolds, Metadata, Split, as_spaces, row_count
from raymeta.estimators.settings_search import SettingsRun, SettingsSearch
from raymeta.estimators.trials import CrossValidatedTrial, best_trials, failures_of, results_table
from raymeta.networks.folds import Fold
from raymeta.networks.heads import NumberHead
from raymeta.search.driver import seed_for
from raymeta.search.storage import FolderStorage
from raymeta.seeds import derive_seed, seed_from

FOLDS, EVALUATIONS = 5, 60


@dataclass(eq=False, repr=False)
class MetaSearchCV(RefittedMixin, MetaEstimatorMixin, BaseEstimator):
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
    allowed : callable, optional
        Takes a dict of settings. Those for which it is false are never fitted, and cost none of the budget.
    out : path, optional
        A folder that keeps every candidate's scores, and a report. The same search goes on with it, and a
        larger budget extends it.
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
        A row for each candidate. As with `best_index_`, `n_splits_`, `multimetric_`,
        `refit_time_` and `classes_`, it means what it does in scikit-learn's searches.
    scorer_ : callable or dict
        What scored the candidates. For a loss it gives minus that loss.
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
    allowed: Callable[[dict[str, Any]], Any] | None = None
    out: str | os.PathLike[str] | None = None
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
        own = self.without_aliases()
        return own._request(own.space, seed_from(self.random_state)).plan_trials(folds)

    def _request(self, space: Any, seed: int) -> SettingsSearch:
        if not (isinstance(self.error_score, Real) or self.error_score == "raise"):
            raise UserError(f"error_score must be a number or 'raise', not {self.error_score!r}.")
        return SettingsSearch(
            self.estimator,
            space,
            evaluations=self.evaluations,
            seed=seed,
            optimizer=self.optimizer,
            scoring=self.scoring,
            ensemble=self.ensemble,
            finalists=self.finalists,
            refit=self.refit,
            trial_timeout=self.trial_timeout,
            allowed=self.allowed,
            train_scores=self.return_train_score,
            raises=self.error_score == "raise",
            verbose=self.verbose,
        )

    def fit(self, X: Any, y: Any = None, groups: Any = None, **params: Any) -> Self:
        """Search, and refit the best. After Ctrl-C, `cv_results_` holds the candidates that had ended.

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
        own, seed = self.without_aliases(), seed_for(self.random_state, self.out)
        check_workers(own.workers)
        validate_data(self, X, y, skip_check_array=True)
        X, y, groups = checked_data(self.estimator, X, y, groups)
        space = self._network_space(X) if own.space is None else own.space
        spaces = as_spaces(space, pairs_are_choices=False, seed=seed)
        metadata, for_splitter = self._routed(groups, params)
        splits = self.splits(X, y, groups, derive_seed(seed, "folds"), for_splitter)
        folds = CutFolds(X, y, groups, splits, is_pairwise(self.estimator, X, spaces))
        metadata = replace(metadata, rows=row_count(X), splits=splits)
        spread_folds = own.workers != 1 or bool(own.address)
        run = on_one_thread(SettingsRun, own._request(spaces, seed), folds, metadata, spread_folds)
        scorer = self._scorer(run.objective, y)
        if self.verbose:
            print(f"Fitting {len(splits)} folds for each of up to {own.evaluations} candidates", flush=True)

        def plan() -> Plan[None]:
            best = self._record((yield from run.plan()), len(splits), scorer)
            if self.refit:
                yield from self._plan_refit(best, folds, metadata)

        # A search that is one task must run where its folder is.
        address = self.address if run.pays_to_spread or self.out is None else None
        workers = own.workers if run.pays_to_spread else 1
        may_crash = is_foreign([self.estimator, spaces, self.scoring])
        storage = None if self.out is None else FolderStorage(self.out)
        with run.open(storage, {} if storage is None else identity_of(self, folds, metadata)) as search:
            for name in ("estimators_", "best_estimator_", "refit_time_"):  # of an earlier fit
                self.__dict__.pop(name, None)
            try:
                run_plan(plan(), workers=workers, address=address, isolated=may_crash)
            except KeyboardInterrupt:
                if search.best is not None:
                    self._record(run.cross_validated(search.history.ended()), len(splits), scorer)
                raise
            except UserError:
                # Not before, as a searched setting may let the estimator read NaN or text.
                if search.best is None:
                    check_numbers(self.estimator, X)
                raise
            search.finish(search.finished or "evaluations", chosen=self.best_index_)
        failures = failures_of(self.trials_)
        if failures.failed:
            warnings.warn(str(failures), FitFailedWarning, stacklevel=2)
        if self.refit and hasattr(self.best_estimator_, "classes_"):
            self.classes_ = self.best_estimator_.classes_
        elif has_one_label(self.estimator, y):
            self.classes_ = np.unique(y)
        return self

    def _plan_refit(self, best: list[CrossValidatedTrial], folds: CutFolds, metadata: Metadata) -> Plan[None]:
        start = perf_counter()
        data = [Shared(each) for each in (folds.X, folds.y, folds.groups, metadata.fit)]
        members = [configure(self.estimator, trial.refit_settings) for trial in best]
        self.estimators_ = yield from gather(
            call(fit_with_groups, member, *data, metadata.routed, gpus=gpus_for(member)) for member in members
        )
        self.best_estimator_, self.refit_time_ = self.estimators_[0], perf_counter() - start

    def _routed(self, groups: Any, params: dict[str, Any]) -> tuple[Metadata, dict[str, Any] | None]:
        """What the estimator and the scorer get, and what the splitter gets if not just the groups."""
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(self, "fit", **params, **({} if groups is None else {"groups": groups}))
            for_fit = {name: value for name, value in routed.estimator.fit.items() if value is not groups}
            for_splitter = dict(routed.splitter.split) or None
            return Metadata(for_fit, dict(routed.scorer.score), routed=True), for_splitter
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
        if isinstance(self.cv, Integral | None):
            return shuffled_splits(
                FOLDS if self.cv is None else int(self.cv), self.estimator, X, y, groups, seed
            )
        splitter = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        splits = splitter.split(X, y, **{"groups": groups} if params is None else params)
        listed = [(np.asarray(train), np.asarray(valid)) for train, valid in splits]
        if not listed:
            raise UserError("cv gave no splits. A generator gives them only once: make it a list.")
        return listed

    def _network_space(self, X: Any) -> dict[str, Any] | None:
        network = final_network(self.estimator)
        if network is None:
            return None
        space = space_for(network, np.shape(X)[0], getattr(self, "n_features_in_", 1))
        return {final_prefix(self.estimator) + name: values for name, values in space.items()}

    def _scorer(self, objective: Objective, y: Any) -> Any:
        """What scores the candidates; with several metrics, a scorer for each."""
        if objective.scorer is None:
            is_number = not is_classifier(self.estimator) and not is_survival(y)
            return LossScorer(objective.loss_weight, NumberHead.of(np.asarray(y)).scale if is_number else 1.0)
        metrics = metrics_of(self.scoring)
        return {
            name: check_scoring(self.estimator, each) for name, each in metrics.items()
        } or objective.scorer

    def _record(
        self, trials: list[CrossValidatedTrial], splits: int, scorer: Any
    ) -> list[CrossValidatedTrial]:
        """Set the attributes that describe the search. Returns the trials to refit."""
        best = best_trials(trials, self.ensemble)
        names = [name.removeprefix("test_") for name in best[0].measures if name.startswith("test_")]
        error_score = np.nan if isinstance(self.error_score, str) else self.error_score
        self.cv_results_ = results_table(trials, splits, followed_metric(names, self.refit), error_score)
        self.trials_, self.n_splits_, self.multimetric_ = trials, splits, names != ["score"]
        self.scorer_ = scorer
        if callable(self.refit):
            index = self.refit(self.cv_results_)
            if not (isinstance(index, Integral) and 0 <= int(index) < len(trials)):
                raise UserError(
                    f"refit returned {index!r}. It must return an index from 0 to {len(trials) - 1}."
                )
            best = [trials[int(index)]]
        self.best_index_, self.best_params_ = best[0].number, best[0].settings
        self.best_score_ = np.float64(-best[0].loss)
        return best

    @available_if(lambda search: bool(search.refit))
    def score(self, X: Any, y: Any = None, **params: Any) -> float:
        """The scorer that the search followed; without one, the estimator's own `score`."""
        members = self._members()
        if get_config()["enable_metadata_routing"]:
            params = process_routing(self, "score", **params).scorer.score
        if self.scoring in (None, BALANCED_LOG_LOSS, LOSS):
            if is_survival(y):
                return concordance(as_survival(y, need_events=False), self.predict(X))
            if len(members) > 1 or not hasattr(self.estimator, "score"):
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
