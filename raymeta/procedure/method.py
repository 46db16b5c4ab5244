"""One way from features to predictions, and the estimators that it stands for."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from numbers import Integral
from typing import Any, Literal

from sklearn.base import clone

from raymeta import optimizers
from raymeta.data.dataset import Dataset
from raymeta.descriptions import describe
from raymeta.errors import UserError, check_count, unknown_name
from raymeta.estimators.candidates import gpus_for
from raymeta.estimators.named_models import NETWORKS, named_model
from raymeta.estimators.network_settings import check_settings
from raymeta.estimators.panel_selector import PanelSelector
from raymeta.estimators.settings_search import SettingsSearch
from raymeta.plugins import source_hash
from raymeta.preprocessing.scales import STANDARD
from raymeta.procedure import recipes
from raymeta.procedure.folds import StudyData
from raymeta.procedure.recipes import AVERAGE, LINEAR, NETWORK, TREES, PanelOptions, Route
from raymeta.targets import Target

AUTO = "auto"
NETWORK_ENSEMBLE = 5
AUTO_BUDGET, AUTO_ENSEMBLE = 20, 3  # the recipe matters more than a network's settings
FEWEST_ROWS_TO_SEARCH = 400  # with fewer, a search all but never shows that it beats another default
MOST_SVM_ROWS = 50_000  # its time grows faster than the square of the rows


@dataclass(frozen=True, kw_only=True)
class Method:
    """How to come from a table to predictions. What is not named is chosen inside each training fold.

    `fit` takes these parameters as keywords, and further methods as `rivals`.

    Parameters
    ----------
    max_features : int, "all" or None, default=20
        The largest panel. "all" skips selection, and None selects without a limit.
    optimizer : str or Optimizer subclass, optional
        Searches both the panel and the model's settings. By default each search has its own.
    model : str or estimator, default="auto"
        "auto" chooses among "linear", "trees", tuned "network"s and their "average". Or one of those, one of
        "logistic", "ridge", "cox", "naive-bayes", "random-forest", "knn" and "svm", or an estimator.
    evaluations : int, optional
        The candidate settings to try in each fold. The default depends on the model.
    balance : {"weights", "none", "adasyn", "smote", "over", "under"}, default="weights"
        How to make up for unequal classes. Only training rows are resampled.
    filter, fitness : optional
        Those of `PanelSelector`. With either, the panel is that selector's own, on standardised values.
    selector : dict, optional
        Any other parameters of `PanelSelector`, with the same effect.
    weight_optimizer : str or Optimizer subclass, optional
        Searches the network's weights, as the start of back-propagation.
    device : {"cpu", "cuda", "auto"}, optional
        Where networks train.
    classifier : dict, optional
        Parameters of the model to fix, which are then not searched. With this, `weight_optimizer`, `space`
        or `ensemble`, the model "auto" means "network".
    space : dict, optional
        The settings to search, as for `MetaSearchCV`. An empty dict searches none.
    ensemble : int, optional
        How many of the best candidates to average.

    Examples
    --------
    >>> Method(model="naive-bayes", max_features=5).model_name
    'naive-bayes'
    >>> Method(classifier={"epochs": 20}).model_name
    'network'
    """

    max_features: int | Literal["all"] | None = 20
    optimizer: Any = None
    model: Any = AUTO
    evaluations: int | None = None
    balance: str = "weights"
    filter: str | None = None
    fitness: Any = None
    selector: Mapping[str, Any] = field(default_factory=dict)
    weight_optimizer: Any = None
    device: str | None = None
    classifier: Mapping[str, Any] = field(default_factory=dict)
    space: Mapping[str, Any] | None = None
    ensemble: int | None = None

    @property
    def kinds(self) -> tuple[str, ...]:
        """The kinds of model that a fold may take; none if the model is one estimator, to be tuned."""
        if self.model == AUTO:
            return () if self._settings_given else recipes.KINDS
        return (self.model,) if self.model in (LINEAR, TREES, AVERAGE) else ()

    @property
    def tunes(self) -> bool:
        """Whether an estimator's settings are searched. The quick models choose their own."""
        return self.model not in (LINEAR, TREES)

    @property
    def model_name(self) -> str:
        if not isinstance(self.model, str):
            return type(self.model).__name__
        return self.model if self.kinds else self._tuned

    @property
    def _settings_given(self) -> bool:
        named = _given(weights=self.weight_optimizer, space=self.space, ensemble=self.ensemble)
        return bool(named or self.classifier)

    @property
    def _tuned(self) -> str:
        """The named model whose settings are searched."""
        return NETWORK if self.model in (AUTO, *recipes.KINDS) else self.model

    def with_covariates(self, target: Target) -> "Method":
        """scikit-learn's linear models penalise every column, so the quick linear model takes their place."""
        is_plain = not (self._settings_given or self.evaluations)
        return replace(self, model=LINEAR) if self.model == target.linear_name and is_plain else self

    def quick_models(self, target: Target) -> tuple[str, ...]:
        """Those that stand for the model while panels are compared."""
        if self.model_name in (LINEAR, target.linear_name, "naive-bayes"):
            return (LINEAR,)
        return (TREES,) if self.model == TREES else (LINEAR, TREES)

    def panel_options(self, data: StudyData, target: Target) -> PanelOptions:
        selector = self.make_selector(data, target)
        if selector is None:
            name = recipes.GIVEN if data.fixed_panel else recipes.EVERY
            routes = [Route(scale, name) for scale in (target.scales if self.kinds else [STANDARD])]
            cap = data.given_size
        elif self._names_its_selector:
            routes, cap = [Route(STANDARD, recipes.SEARCH)], selector.max_features
        else:
            routes, cap = self._routes(data, target), selector.max_features
        features = data.width(None)
        sizes = recipes.sizes_up_to(min(cap, features), len(data.keep)) if cap else (features,)
        may_shrink = selector is not None and not self._names_its_selector
        quick = self.quick_models(target) if may_shrink or self.kinds else ()
        return PanelOptions(tuple(routes), selector, sizes, may_shrink, quick, len(data.keep))

    def _routes(self, data: StudyData, target: Target) -> list[Route]:
        """The default first."""
        default, *others = (Route(*each) for each in target.routes)
        search = default._replace(name=recipes.SEARCH)
        if self.optimizer is not None:
            default = search
        if len(data.y) >= FEWEST_ROWS_TO_SEARCH:
            others = [each for each in others if each.name != recipes.FILTER] + [search]
        return list(dict.fromkeys([default, *others]))

    @property
    def _names_its_selector(self) -> bool:
        """Whether the panel is a selector's own, at the size that it returns."""
        return bool(
            self.selector or self.max_features is None or _given(filter=self.filter, fitness=self.fitness)
        )

    def check(self, dataset: Dataset, target: Target) -> None:
        """Refuse now, before any work starts, what could only fail later."""
        target.with_balance(self.balance)
        counts = {"`--evaluations`": self.evaluations, "ensemble": self.ensemble}
        if self.max_features != "all":
            counts["`--max-features`"] = self.max_features
        for option, count in counts.items():
            if count is not None:
                check_count(option, count)
        if isinstance(self.max_features, Integral) and len(dataset.keep) > self.max_features:
            raise UserError(
                f"`--keep` names {len(dataset.keep)} columns. Raise `--max-features` to at least that."
            )
        if not self.tunes and (self._settings_given or _given(budget=self.evaluations, device=self.device)):
            raise UserError(
                f"`--model {self.model}` chooses its own settings. To set or search them, name an estimator, "
                f"such as `--model {target.linear_name}`."
            )
        if self.model == "svm" and len(dataset.y) > MOST_SVM_ROWS:
            raise UserError(f"`--model svm` takes at most {MOST_SVM_ROWS:,} samples. Choose another model.")
        for spec in self._optimizer_specs():
            optimizers.create(spec, [(0, 1)], evaluations=1)
        model = self.make_model(target, 0, 0)
        if isinstance(model, NETWORKS[target.task]):
            check_settings(model)
        selector = self.make_selector(StudyData.of(dataset), target)
        if selector is not None:
            selector.check_settings()

    def make_selector(self, data: StudyData, target: Target) -> PanelSelector | None:
        """None where the panel is given, or is every feature."""
        if self.max_features == "all" or data.fixed_panel:
            return None
        named = _given(optimizer=self.optimizer, filter=self.filter, fitness=self.fitness)
        selector = PanelSelector(self.max_features, task=target.task, keep=list(data.keep))
        return _with_parameters(selector, {**named, **self.selector})

    def make_model(self, target: Target, seed: int, rows: int) -> Any:
        if isinstance(self.model, str):
            classifier = named_model(target.task, self._tuned, also=(AUTO, *recipes.KINDS)).make(seed, rows)
        else:
            classifier = clone(self.model)
        network_only = _given(optimizer=self.weight_optimizer, device=self.device)
        if network_only and not isinstance(classifier, NETWORKS[target.task]):
            raise UserError("`--weight-optimizer` and `--device` apply to networks. Use `--model network`.")
        common = {"random_state": seed, "class_weight": "balanced" if self.balance == "weights" else None}
        usable = {name: value for name, value in common.items() if name in classifier.get_params()}
        return _with_parameters(classifier, {**usable, **network_only, **self.classifier})

    def budget(self, target: Target) -> int:
        """Candidates in each fold. Searching weights is too costly to repeat for many settings unasked."""
        if not self.tunes:
            return 0
        named = isinstance(self.model, str)
        if self.space == {} or (self.space is None and not named):
            return 1
        if self.weight_optimizer is not None and self.space is None and self.evaluations is None:
            return 1
        if self.evaluations:
            return self.evaluations
        if self.kinds:
            return AUTO_BUDGET
        return named_model(target.task, self._tuned if named else NETWORK).budget

    def gpus(self, target: Target) -> float:
        """What a task that fits the model needs."""
        return gpus_for(self.make_model(target, 0, 0))

    def searched(self, target: Target, rows: int, columns: int) -> dict[str, Any]:
        """The space of settings for a table of this size; empty if there is nothing to search."""
        if self.space is not None or self.budget(target) == 1:
            return dict(self.space or {})
        fixed = set(self.classifier)
        if "hidden" in fixed:
            fixed |= {"depth", "width"}
        space = named_model(target.task, self._tuned).space(rows, columns)
        return {name: values for name, values in space.items() if name not in fixed}

    def make_search(
        self, target: Target, classifier: Any, space: dict[str, Any], seed: int
    ) -> SettingsSearch:
        """With an empty space, the one candidate is the classifier as it is."""
        name, value = next(iter(classifier.get_params(deep=False).items()))
        ensemble = 1
        if isinstance(classifier, NETWORKS[target.task]):
            ensemble = AUTO_ENSEMBLE if self.kinds else NETWORK_ENSEMBLE
        return SettingsSearch(
            classifier,
            space or {name: [value]},
            evaluations=self.budget(target) if space else 1,
            scoring=target.scoring(classifier),
            ensemble=self.ensemble or ensemble,
            seed=seed,
            **_given(optimizer=self.optimizer),
        )

    def describe(self) -> dict[str, Any]:
        """The settings as plain data that is the same in every process."""
        return {each.name: describe(getattr(self, each.name)) for each in fields(self)}

    def sources(self) -> dict[str, str]:
        """Hashes of the user's own optimizers."""
        return {spec.label: source_hash(spec.cls) for spec in self._optimizer_specs() if not spec.is_builtin}

    @property
    def runs_own_code(self) -> bool:
        """Whether an optimizer or estimator of the user's takes part, which might crash its process."""
        parts = self.model, self.fitness or "", self.selector.get("fitness", "")
        return bool(self.sources()) or not all(isinstance(each, str) for each in parts)

    def _optimizer_specs(self) -> Iterator[optimizers.OptimizerSpec]:
        nested = [parameters.get("optimizer") for parameters in (self.selector, self.classifier)]
        named = (self.optimizer, self.weight_optimizer, *nested)
        return (optimizers.resolve(each) for each in named if each is not None)


def _given(**parameters: Any) -> dict[str, Any]:
    return {name: value for name, value in parameters.items() if value is not None}


def _with_parameters(estimator: Any, parameters: Mapping[str, Any]) -> Any:
    known = estimator.get_params()
    for name in parameters:
        if name.partition("__")[0] not in known:
            raise unknown_name(f"{type(estimator).__name__} parameter", name, known)
    return estimator.set_params(**parameters)
