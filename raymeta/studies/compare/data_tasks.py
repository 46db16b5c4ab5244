"""Tasks on a table, in which optimizers choose features, settings or weights."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from sklearn.base import clone

from raymeta.data.resample import check_method
from raymeta.errors import UserError, unknown_name
from raymeta.estimators.classifiers import make_classifier
from raymeta.estimators.network_classifier import NetworkClassifier
from raymeta.estimators.panel_selector import PanelSelector
from raymeta.estimators.search_cv import MetaSearchCV
from raymeta.optimizers import OptimizerSpec
from raymeta.studies.compare.entrants import Entrant

KINDS = {PanelSelector: "select", MetaSearchCV: "tune", NetworkClassifier: "weights"}
METRICS = ("balanced_accuracy", "accuracy", "auc", "f1", "mcc", "sensitivity", "specificity", "precision")
SOLVER_EPOCHS = 100  # for a network that is itself only searched


@dataclass(frozen=True, eq=False)
class DataTask:
    """A problem for `compare` in which each optimizer in turn becomes the `optimizer` of `estimator`.

    estimator: a PanelSelector, a MetaSearchCV or a NetworkClassifier. Its `evaluations` are the budget,
        unless the comparison sets one.
    name: by default "select", "tune" or "weights".
    filter: a PanelSelector with `evaluations=0`, to narrow the features of a search for settings or weights.
    classifier: a model's name or an estimator, which scores a PanelSelector's panel.
    balance: for that classifier, "weights", "none", "adasyn", "smote", "over" or "under".
    training_share: how much of each run's training rows to use.
    metric: the held-out score on which optimizers are ranked and tested.
    """

    estimator: Any
    _: KW_ONLY
    name: str = ""
    filter: PanelSelector | None = None
    classifier: Any = "logistic"
    balance: str = "weights"
    training_share: float = 1.0
    metric: str = "balanced_accuracy"

    def __post_init__(self) -> None:
        if not isinstance(self.estimator, tuple(KINDS)):
            raise UserError("A DataTask takes a PanelSelector, a MetaSearchCV or a NetworkClassifier.")
        if self.metric not in METRICS:
            raise unknown_name("metric", self.metric, METRICS)
        if not 0 < self.training_share <= 1:
            raise UserError(f"training_share must be above 0 and at most 1, not {self.training_share!r}.")
        check_method(self.balance)
        if self.kind == "select" and self.filter is not None:
            raise UserError("A PanelSelector has its own filter: set it there, not on the DataTask.")
        if self.kind != "select" and (self.classifier, self.balance) != ("logistic", "weights"):
            raise UserError(
                "classifier and balance are for a PanelSelector. Give a network its class_weight."
            )
        self.new_classifier(0, 0)

    @property
    def kind(self) -> str:
        return next(kind for cls, kind in KINDS.items() if isinstance(self.estimator, cls))

    def new_classifier(self, seed: int, rows: int) -> Any:
        if not isinstance(self.classifier, str):
            return _seeded(clone(self.classifier), seed)
        classifier = make_classifier(self.classifier, seed, rows=rows)
        if self.balance != "weights" and "class_weight" in classifier.get_params():
            classifier.set_params(class_weight=None)
        return classifier

    def estimator_for(self, entrant: Entrant, evaluations: int, seed: int) -> Any:
        """The unfitted estimator of one run. A solver's pass over the rows counts as one evaluation."""
        estimator = clone(self.estimator).set_params(random_state=seed, workers=1, address=None)
        if isinstance(entrant, OptimizerSpec):
            return estimator.set_params(optimizer=entrant, evaluations=evaluations)
        for name in entrant.parameters.keys() - estimator.get_params():
            raise unknown_name(f"{entrant.name} parameter", name, estimator.get_params())
        epochs = min(estimator.epochs or SOLVER_EPOCHS, evaluations)
        return estimator.set_params(
            **{"optimizer": None, "solver": entrant.name, "epochs": epochs, **entrant.parameters}
        )


def named_task(name: str, max_features: int | None) -> DataTask:
    """The task that --problems select, tune or weights stands for."""
    if name == "select":
        return DataTask(PanelSelector(max_features))
    narrowing = (
        None if max_features is None else PanelSelector(max_features, filter="class-f-test", evaluations=0)
    )
    network = NetworkClassifier(class_weight="balanced")
    if name == "tune":
        return DataTask(MetaSearchCV(network), filter=narrowing)
    return DataTask(network.set_params(hidden=(8,), epochs=0), filter=narrowing)


def _seeded(estimator: Any, seed: int) -> Any:
    unseeded = [
        name
        for name, value in estimator.get_params().items()
        if name.endswith("random_state") and value is None
    ]
    return estimator.set_params(**dict.fromkeys(unseeded, seed))
