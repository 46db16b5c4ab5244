"""Tasks on a table, in which optimizers choose features, settings or weights."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from sklearn.base import clone, is_classifier

from raymeta.errors import UserError, unknown_name
from raymeta.estimators.named_models import NETWORKS, named_model
from raymeta.estimators.network_base import BaseNetwork
from raymeta.estimators.panel_selector import PanelSelector
from raymeta.estimators.search_cv import MetaSearchCV
from raymeta.models.scikit import seeded
from raymeta.optimizers import OptimizerSpec
from raymeta.preprocessing.resample import check_method
from raymeta.studies.compare.algorithms import Algorithm
from raymeta.targets import Target

KINDS = {PanelSelector: "select", MetaSearchCV: "tune", BaseNetwork: "weights"}
PANEL_PENALTY = 20.0  # of the ridge or Cox regression that scores a panel
SOLVER_EPOCHS = 100  # for a network that is itself only searched


@dataclass(frozen=True, eq=False)
class DataTask:
    """A problem for `compare`, in which each optimizer in turn becomes the `optimizer` of an estimator.

    Parameters
    ----------
    estimator : PanelSelector, MetaSearchCV or network
        Its `evaluations` are the budget, unless the comparison sets one.
    name : str, optional
        Its name in the tables. By default it is "select", "tune" or "weights".
    filter : PanelSelector, optional
        With `evaluations=0`, narrows the features of a search for settings or weights. In a search for
        settings it runs inside each inner fold.
    classifier : str or estimator, optional
        The model that scores a `PanelSelector`'s panel, named as for `fit`. By default it is logistic,
        ridge or Cox regression, as the outcome asks.
    balance : {"weights", "none", "adasyn", "smote", "over", "under"}, default="weights"
        How that model makes up for unequal classes.
    training_share : float, default=1.0
        How much of each run's training rows to use. The baselines use them all.
    metric : str, optional
        The held-out score on which optimizers are ranked and tested. By default it is
        "balanced_accuracy", "r2" or "c_index".

    Examples
    --------
    >>> from raymeta import PanelSelector
    >>> DataTask(PanelSelector(10, fitness="naive-bayes"), classifier="naive-bayes", name="bayes").name
    'bayes'
    """

    estimator: Any
    _: KW_ONLY
    name: str = ""
    filter: PanelSelector | None = None
    classifier: Any = None
    balance: str = "weights"
    training_share: float = 1.0
    metric: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.estimator, tuple(KINDS)):
            raise UserError("A DataTask takes a PanelSelector, a MetaSearchCV or a network.")
        if isinstance(self.estimator, MetaSearchCV):
            object.__setattr__(self, "estimator", self.estimator.without_aliases())
        if not 0 < self.training_share <= 1:
            raise UserError(f"training_share must be above 0 and at most 1, not {self.training_share!r}.")
        check_method(self.balance)
        if self.kind == "select" and self.filter is not None:
            raise UserError("A PanelSelector has its own filter: set it there, not on the DataTask.")
        if self.kind != "select" and (self.classifier is not None or self.balance != "weights"):
            raise UserError(
                "classifier and balance are for a PanelSelector. Give a network its class_weight."
            )

    def check(self, target: Target) -> None:
        """Refuse what does not suit the outcome."""
        if self.metric not in (None, *target.ranking_metrics):
            raise unknown_name(f"metric for {target.task}", self.metric, target.ranking_metrics)
        target.with_balance(self.balance)
        model = self.panel_model(target, 0, 0) if self.kind == "select" else self.estimator
        model = model.estimator if self.kind == "tune" else model
        network = NETWORKS[target.task]
        other_network = isinstance(model, BaseNetwork) and not isinstance(model, network)
        if other_network or is_classifier(model) != target.has_classes:
            raise UserError(
                f"A {type(model).__name__} is not for {target.task}. Use a {network.__name__}, or "
                "another estimator for this outcome."
            )

    @property
    def kind(self) -> str:
        return next(kind for cls, kind in KINDS.items() if isinstance(self.estimator, cls))

    @property
    def has_single_candidates(self) -> bool:
        """Whether candidates can be tasks. raymeta's own fitnesses of panels and weights take populations."""
        return self.kind == "tune" or (self.kind == "select" and not self.estimator.has_named_fitness)

    def panel_model(self, target: Target, seed: int, rows: int) -> Any:
        if not isinstance(self.classifier, str | None):
            return seeded(self.classifier, seed)
        classifier = named_model(target.task, self.classifier or target.linear_name).make(seed, rows)
        if "alpha" in classifier.get_params():
            classifier.set_params(alpha=PANEL_PENALTY)
        if self.balance != "weights" and "class_weight" in classifier.get_params():
            classifier.set_params(class_weight=None)
        return classifier

    def estimator_for(self, algorithm: Algorithm, evaluations: int, seed: int) -> Any:
        """The unfitted estimator of one run. A solver's pass over the rows counts as one evaluation."""
        estimator = clone(self.estimator).set_params(random_state=seed, workers=1, address=None)
        if isinstance(algorithm, OptimizerSpec):
            return estimator.set_params(optimizer=algorithm, evaluations=evaluations)
        for name in algorithm.parameters.keys() - estimator.get_params():
            raise unknown_name(f"{algorithm.name} parameter", name, estimator.get_params())
        epochs = min(estimator.epochs or SOLVER_EPOCHS, evaluations)
        return estimator.set_params(
            **{"optimizer": None, "solver": algorithm.name, "epochs": epochs, **algorithm.parameters}
        )


def named_task(name: str, max_features: int | None, target: Target, fitness: Any = None) -> DataTask:
    """The task that --problems select, wrapper, tune or weights stands for."""
    if name == "select":
        return DataTask(PanelSelector(max_features, fitness=fitness or "ridge"))
    if name == "wrapper":
        if not target.has_classes:
            raise UserError(
                f"The task wrapper scores classes by nearest neighbours. For {target.task}, use select."
            )
        selector = PanelSelector(None, filter=None, fitness=fitness or "knn", size_penalty=0.01)
        return DataTask(selector, name=name, classifier="knn")
    network = NETWORKS[target.task](**target.balanced_settings)
    narrowing = None
    if max_features is not None:
        narrowing = PanelSelector(max_features, filter=target.univariate_filter, evaluations=0)
    if name == "tune":
        return DataTask(MetaSearchCV(network), filter=narrowing)
    return DataTask(network.set_params(hidden=(8,), epochs=0), filter=narrowing)
