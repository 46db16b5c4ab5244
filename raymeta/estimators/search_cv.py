"""Cross-validated search of any estimator's settings."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, MetaEstimatorMixin, is_classifier
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import accuracy_score, check_scoring, get_scorer_names, r2_score
from sklearn.model_selection import check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, _safe_indexing, get_tags, indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from raymeta.analysis.survival_metrics import concordance
from raymeta.data.outcome_arrays import as_survival, is_survival, strata_of
from raymeta.data.splits import assign_folds
from raymeta.engine.plan import Plan, Shared, call, gather
from raymeta.engine.runner import check_workers, run_plan
from raymeta.engine.workers import on_one_thread
from raymeta.errors import UserError, check_count, unknown_name
from raymeta.estimators.candidates import configure, final_step, fit_with_groups, gpus_for, log_odds
from raymeta.estimators.network_base import BaseNetwork
from raymeta.estimators.network_settings import space_for
from raymeta.estimators.objective import Objective
from raymeta.estimators.settings_search import SettingsSearch
from raymeta.estimators.trials import CrossValidatedTrial, best_trials, failures_of, results_table
from raymeta.networks.folds import Fold
from raymeta.seeds import derive_seed, seed_from

__all__ = ["MetaSearchCV", "best_trials"]

BALANCED_LOG_LOSS, LOSS = "balanced_log_loss", "loss"
Split = tuple[np.ndarray, np.ndarray]


def _refitted_has(method: str) -> Callable[["MetaSearchCV"], bool]:
    return lambda search: (
        search.refit and hasattr(getattr(search, "best_estimator_", search.estimator), method)
    )


class MetaSearchCV(MetaEstimatorMixin, BaseEstimator):
    """Search an estimator's settings on cross-validated log loss, and refit the best.

    Parameters
    ----------
    estimator : a classifier, regressor, survival model or pipeline. A network's folds train as one stack.
        For survival, `y` is a structured array of event and time.
    space : maps parameter names to a Real, Integer, Categorical, list or SciPy distribution.
        None, for a network: `default_space`.
    optimizer : a name with any parameters, such as "gwo:population=12", or an Optimizer subclass.
        "auto" is "gp" for small budgets.
    evaluations : candidates to try. None is tried twice, so a small finite space ends sooner.
    cv : a number of stratified, grouped folds, or a scikit-learn splitter or list of splits.
    scoring : None is the log loss, weighted by the estimator's `class_weight`, or its `score` if it has no
        probabilities or margins. "balanced_log_loss" counts classes equally. For numbers and survival, None
        is a network's own loss or another estimator's `score`, and "loss" is the squared error or the
        partial likelihood of any estimator's predictions. Else any scikit-learn scorer.
    ensemble : refit this many of the best candidates, and average them.
    finalists : to choose one network by its loss on under 2,000 rows, train this many of the best again from
        other seeds, and rank them by that. 0 takes the lowest loss as it stands.
    trial_timeout : the seconds after which a candidate is ended, and has failed. Each is then a Ray task.
    random_state : fixes the folds, the search and every `random_state` that the estimator leaves at None.
    workers, address : other than 1 and None, Ray takes the candidates, unless they are too cheap to send.

    Attributes
    ----------
    best_params_, best_score_, best_index_, cv_results_, n_splits_ : as in scikit-learn's searches.
        `best_score_` chose the winner, so it is optimistic: report a score from other rows.
    trials_ : one Trial an evaluation.
    estimators_ : the refitted ensemble, whose first is `best_estimator_`.
    """

    def __init__(
        self,
        estimator: Any,
        space: Mapping[str, Any] | None = None,
        *,
        optimizer: Any = "auto",
        evaluations: int = 60,
        cv: Any = 5,
        scoring: Any = None,
        ensemble: int = 1,
        finalists: int = 8,
        refit: bool = True,
        trial_timeout: float | None = None,
        random_state: int | np.random.RandomState | None = None,
        workers: int | None = 1,
        address: str | None = None,
    ) -> None:
        self.estimator = estimator
        self.space = space
        self.optimizer = optimizer
        self.evaluations = evaluations
        self.cv = cv
        self.scoring = scoring
        self.ensemble = ensemble
        self.finalists = finalists
        self.refit = refit
        self.trial_timeout = trial_timeout
        self.random_state = random_state
        self.workers = workers
        self.address = address

    def plan_trials(self, folds: Sequence[Fold]) -> Plan[list[CrossValidatedTrial]]:
        """The search on these folds, as a plan."""
        return self._search(self.space, seed_from(self.random_state), folds).plan()

    def _search(self, space: Any, seed: int, folds: Sequence[Fold]) -> SettingsSearch:
        if not isinstance(space, Mapping):
            raise UserError(
                "space must map parameter names to ranges, such as {'C': Real(0.01, 100, log=True)}."
            )
        check_count("ensemble", self.ensemble)
        check_count("finalists", self.finalists, least=0)
        arguments = self._objective(folds), space, self.optimizer, self.evaluations
        return on_one_thread(
            lambda: SettingsSearch(
                *arguments,
                keep=self.ensemble,
                finalists=self.finalists,
                seed=seed,
                trial_timeout=self.trial_timeout,
            )
        )

    def _objective(self, folds: Sequence[Fold]) -> Objective:
        if isinstance(self.scoring, list | tuple | set | dict):
            raise UserError("A search follows one score. Give scoring one name or one scorer.")
        if isinstance(self.scoring, str) and self.scoring not in (
            names := [BALANCED_LOG_LOSS, LOSS, *get_scorer_names()]
        ):
            raise unknown_name("scoring", self.scoring, names)
        balanced = self.scoring == BALANCED_LOG_LOSS
        weight = getattr(final_step(self.estimator), "class_weight", None)
        has_scores = any(hasattr(self.estimator, name) for name in ("predict_proba", "decision_function"))
        if balanced and not is_classifier(self.estimator):
            raise UserError(f"{BALANCED_LOG_LOSS!r} scores classifiers. Use scoring={LOSS!r} instead.")
        has_loss = has_scores if is_classifier(self.estimator) else self._only_back_propagates()
        by_loss = balanced or self.scoring == LOSS or (self.scoring is None and has_loss)
        scorer = None if by_loss else check_scoring(self.estimator, self.scoring)
        weight = "balanced" if balanced or isinstance(weight, str) else weight
        return Objective(self.estimator, folds, scorer, weight, keep_pipeline=callable(self.scoring))

    def _only_back_propagates(self) -> bool:
        network, searched = final_step(self.estimator), {name.split("__")[-1] for name in self.space or ()}
        return isinstance(network, BaseNetwork) and network.optimizer is None and "optimizer" not in searched

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Rows of one of the `groups` stay on one side of every split, the estimator's own too."""
        X, y, groups = self._checked(X, y, groups)
        seed = seed_from(self.random_state)
        splits = self.splits(X, y, groups, derive_seed(seed, "folds"))
        space = self._network_space(X) if self.space is None else self.space
        search = self._search(space, seed, _cut_folds(X, y, groups, splits))

        def plan() -> Plan[tuple[list[CrossValidatedTrial], list[Any]]]:
            data = [Shared(each) for each in (X, y, groups)]
            trials = yield from search.plan()
            members = [
                configure(self.estimator, t.refit_settings) for t in best_trials(trials, self.ensemble)
            ]
            fits = (call(fit_with_groups, each, *data, gpus=gpus_for(each)) for each in members if self.refit)
            return trials, (yield from gather(fits))

        check_workers(self.workers)
        workers = self.workers if search.pays_to_spread else 1
        trials, members = run_plan(plan(), workers=workers, address=self.address)
        self._record(trials, len(splits))
        if members:
            self.estimators_, self.best_estimator_ = members, members[0]
        if is_classifier(self.estimator):
            self.classes_ = np.unique(y)
        return self

    def _checked(self, X: Any, y: Any, groups: Any) -> tuple[Any, np.ndarray, np.ndarray | None]:
        validate_data(self, X, y, skip_check_array=True)
        if is_survival(y):
            y = as_survival(y)
        else:
            y = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
        if is_classifier(self.estimator):
            check_classification_targets(y)
        if hasattr(self.estimator, "get_params") and not _wraps_others(self.estimator):
            tags = get_tags(self.estimator).input_tags
            if not (tags.string or tags.categorical or tags.allow_nan):
                check_array(
                    X, accept_sparse=tags.sparse, estimator=self.estimator
                )  # once, not for each candidate
        X, y, groups = indexable(X, y, groups)
        return X, y, None if groups is None else column_or_1d(groups)

    def splits(self, X: Any, y: np.ndarray, groups: np.ndarray | None, seed: int) -> list[Split]:
        """The training and validation rows of each fold of `cv`."""
        if not isinstance(self.cv, Integral):
            return list(check_cv(self.cv, y, classifier=is_classifier(self.estimator)).split(X, y, groups))
        units = len(y) if groups is None else len(np.unique(groups))
        if not 2 <= (folds := int(self.cv)) <= units:
            kind = "samples" if groups is None else "groups"
            raise UserError(
                f"cv={self.cv} folds cannot be cut from n_{kind}={units}. Use 2 to n_{kind} folds."
            )
        if is_survival(y) and (events := int(y["event"].sum())) < folds:
            raise UserError(f"{events} events cannot fill cv={folds} folds. Use fewer folds.")
        strata = y if is_classifier(self.estimator) else strata_of(y) if is_survival(y) else np.zeros(len(y))
        numbers = assign_folds(strata, groups, folds, seed)
        return [(np.flatnonzero(numbers != n), np.flatnonzero(numbers == n)) for n in np.unique(numbers)]

    def _network_space(self, X: Any) -> dict[str, Any] | None:
        steps, prefix = self.estimator, ""
        while isinstance(steps, Pipeline):
            steps, prefix = steps[-1], f"{prefix}{steps.steps[-1][0]}__"
        if not isinstance(steps, BaseNetwork):
            return None
        space = space_for(steps, np.shape(X)[0], getattr(self, "n_features_in_", 1))
        return {prefix + name: values for name, values in space.items()}

    def _record(self, trials: list[CrossValidatedTrial], splits: int) -> None:
        (best,) = best_trials(trials, 1)
        self.trials_, self.n_splits_, self.cv_results_ = trials, splits, results_table(trials, splits)
        self.best_index_, self.best_params_, self.best_score_ = trials.index(best), best.settings, -best.loss
        if (failures := failures_of(trials)).failed:
            warnings.warn(str(failures), FitFailedWarning, stacklevel=3)

    def _members(self) -> list[Any]:
        check_is_fitted(self, "estimators_")
        return self.estimators_

    @available_if(_refitted_has("predict"))
    def predict(self, X: Any) -> np.ndarray:
        """The best estimator's prediction, or the ensemble's."""
        members = self._members()
        if len(members) == 1:
            return members[0].predict(X)
        if not is_classifier(self):
            return np.mean([member.predict(X) for member in members], axis=0)
        votes = np.mean([self._votes(member, X) for member in members], axis=0)
        return self.classes_[votes.argmax(axis=1)]

    def _votes(self, member: Any, X: Any) -> np.ndarray:
        if hasattr(member, "predict_proba") or hasattr(member, "decision_function"):
            return softmax(log_odds(member, X, self.classes_), axis=1)
        return member.predict(X)[:, None] == self.classes_

    @available_if(_refitted_has("predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        """(rows, classes), the mean over the ensemble."""
        return np.mean([member.predict_proba(X) for member in self._members()], axis=0)

    @available_if(_refitted_has("predict_survival"))
    def predict_survival(self, X: Any, times: Any) -> np.ndarray:
        """(rows, times) chances of no event by each of `times`, the mean over the ensemble."""
        return np.mean([member.predict_survival(X, times) for member in self._members()], axis=0)

    @available_if(lambda search: search.ensemble == 1 and _refitted_has("decision_function")(search))
    def decision_function(self, X: Any) -> np.ndarray:
        """The best estimator's margins."""
        return self._members()[0].decision_function(X)

    @available_if(_refitted_has("predict"))
    def score(self, X: Any, y: Any) -> float:
        """The scorer named by `scoring`; without one, accuracy, R squared or Harrell's C."""
        if self.scoring in (None, BALANCED_LOG_LOSS, LOSS):
            if is_survival(y):
                return concordance(as_survival(y, need_events=False), self.predict(X))
            return float((accuracy_score if is_classifier(self) else r2_score)(y, self.predict(X)))
        members = self._members()
        return check_scoring(self, self.scoring)(members[0] if len(members) == 1 else self, X, y)

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.estimator_type, tags.input_tags = inner.estimator_type, inner.input_tags
        tags.classifier_tags, tags.regressor_tags = inner.classifier_tags, inner.regressor_tags
        tags.target_tags.required = True
        if tags.classifier_tags:
            tags.classifier_tags.multi_label = False
        return tags


def _wraps_others(estimator: Any) -> bool:
    """Whether it holds estimators, which may read any input: text, frames with categories, missing values."""
    return any(hasattr(value, "fit") for value in estimator.get_params().values())


def _cut_folds(X: Any, y: np.ndarray, groups: np.ndarray | None, splits: list[Split]) -> list[Fold]:
    rows_of = np.ndarray.__getitem__ if isinstance(X, np.ndarray) else _safe_indexing
    return [
        Fold(
            rows_of(X, train),
            y[train],
            rows_of(X, valid),
            y[valid],
            None if groups is None else groups[train],
        )
        for train, valid in splits
    ]
