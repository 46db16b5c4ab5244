"""Tasks on a table: an optimizer searches inside the training rows, and the result is scored on the others."""

from dataclasses import KW_ONLY, dataclass, replace
from time import perf_counter
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.pipeline import Pipeline

from raymeta.analysis.scores import Predictions, summarize
from raymeta.data.resample import check_method, resample
from raymeta.data.splits import subsample
from raymeta.errors import UserError, unknown_name
from raymeta.estimators.candidates import final_step, fit_with_groups
from raymeta.estimators.classifiers import make_classifier, raw_probabilities
from raymeta.estimators.network_classifier import NetworkClassifier, default_space
from raymeta.estimators.panel_selector import PanelSelector
from raymeta.estimators.search_cv import MetaSearchCV
from raymeta.optimizers import Optimizer, OptimizerSpec
from raymeta.seeds import derive_seed
from raymeta.studies.compare.entrants import Entrant, Solver
from raymeta.studies.compare.functions import blaming
from raymeta.studies.compare.recorder import Record, Recorder, checkpoints
from raymeta.studies.fit.parts import Split, Table

KINDS = {PanelSelector: "select", MetaSearchCV: "tune", NetworkClassifier: "weights"}
METRICS = ("balanced_accuracy", "accuracy", "auc", "f1", "mcc", "sensitivity", "specificity", "precision")
SOLVER_EPOCHS = 100  # for a network that is itself only searched


@dataclass(frozen=True, eq=False)
class DataTask:
    """A problem for `compare` in which each optimizer in turn becomes the `optimizer` of `estimator`.

    estimator: a PanelSelector, a MetaSearchCV or a NetworkClassifier. Its `evaluations` are the budget, unless
        the comparison sets one.
    name: by default "select", "tune" or "weights".
    filter: a PanelSelector with `evaluations=0`, which narrows the features for a search of settings or weights.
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


class _Panel(TransformerMixin, BaseEstimator):
    """A selector as a pipeline step. It is told which columns are one feature, and sees their own unit."""

    def __init__(self, selector: PanelSelector, sources: np.ndarray, scale: np.ndarray) -> None:
        self.selector, self.sources, self.scale = selector, sources, scale

    def fit(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None = None) -> Self:
        self.selector_ = clone(self.selector).fit(X * self.scale, y, groups, self.sources)
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        return X[:, self.selector_.support_]


def run_task(
    task: DataTask,
    entrant: Entrant,
    evaluations: int,
    seed: int,
    table: Table,
    split: Split,
    about: "Columns",
) -> Record:
    """One run. Nothing is fitted on, or chosen by, the rows of `split.valid`."""
    start, recorders = perf_counter(), dict[Optimizer, Recorder]()
    share = round(task.training_share * len(split.train))
    rows = split.train[subsample(table.labels[split.train], table.groups[split.train], share, seed)]
    preprocessor, X = table.prepare(rows)
    y, groups = table.labels[rows], table.groups[rows]
    estimator = task.estimator_for(_watched(entrant, recorders), evaluations, seed)
    selector = estimator if task.kind == "select" else task.filter
    panel = None
    if selector is not None:
        selector = clone(selector).set_params(keep=about.kept(selector.keep), random_state=seed)
        panel = _Panel(selector, preprocessor.sources_, preprocessor.scale_)
    with blaming(entrant):
        model, panel = _fit(task, estimator, panel, X, y, groups, seed)
    seconds = perf_counter() - start

    raw = raw_probabilities(model, preprocessor.transform(table.values[split.valid]), len(about.classes))
    unweighted = (
        task.kind == "select" and task.balance == "weights" and not hasattr(final_step(model), "class_weight")
    )
    predicted = (raw / np.bincount(y) if unweighted else raw).argmax(axis=1)
    chosen = range(len(about.names)) if panel is None else panel.selector_.panel_
    errors = [trial.error for trial in getattr(model, "trials_", ()) if trial.error]
    record = _search_record(recorders, estimator, evaluations)
    record["row"] |= {
        "seconds": seconds,
        "failures": len(errors),
        **held_out_scores(table, split, raw, predicted, about),
    }
    record["row"]["panel_size"] = len(chosen)
    solution = getattr(model, "best_params_", [about.names[each] for each in chosen] if panel else "")
    return record | {
        "solution": str(solution).replace("'model__", "'"),
        "first_error": next(iter(errors), None),
    }


@dataclass(frozen=True)
class Columns:
    """What a Table's numbers stand for."""

    names: list[str]
    keep: list[int]
    classes: list[str]
    positive: int | None

    def kept(self, own: Any) -> list[int]:
        """The data's kept features, with a selector's `own` names or numbers."""
        own = [own] if isinstance(own, str | int) else list(own)
        for name in {each for each in own if isinstance(each, str)}.difference(self.names):
            raise unknown_name("column", name, self.names)
        return sorted(
            {*self.keep, *(self.names.index(each) if isinstance(each, str) else each for each in own)}
        )


def held_out_scores(
    table: Table, split: Split, probabilities: np.ndarray, predicted: np.ndarray, about: Columns
) -> dict[str, float | None]:
    answers = {"model": Predictions(probabilities[None], predicted[None])}
    summary = summarize(
        table.labels[split.valid], table.groups[split.valid], None, answers, about.classes, about.positive
    )
    return {metric: summary["scores"]["model"][metric]["mean"] for metric in METRICS}


def _fit(
    task: DataTask,
    estimator: Any,
    panel: _Panel | None,
    X: np.ndarray,
    y: np.ndarray,
    groups: np.ndarray,
    seed: int,
) -> tuple[Any, _Panel | None]:
    """The fitted model, and its fitted panel if it has one."""
    if panel is None:
        return estimator.fit(X, y, groups), None
    if task.kind == "tune":  # the filter runs in each inner fold, whose scores would otherwise be optimistic
        columns = min(X.shape[1], panel.selector.max_features or X.shape[1])
        space = estimator.space or _network_space(estimator.estimator, len(X), columns)
        steps = Pipeline([("panel", panel), ("model", estimator.estimator)])
        estimator.set_params(estimator=steps, space={f"model__{name}": each for name, each in space.items()})
        return estimator.fit(X, y, groups), estimator.best_estimator_[0]
    X = panel.fit(X, y, groups).transform(X)
    if task.kind == "weights":
        model = estimator.fit(X, y, groups)
    else:
        X, balanced = resample(X, y, task.balance, derive_seed(seed, "balance"))
        model = fit_with_groups(
            task.new_classifier(seed, len(X)), X, balanced, groups if balanced is y else None
        )
    return Pipeline([("panel", panel), ("model", model)]), panel


def _network_space(network: Any, rows: int, columns: int) -> dict[str, Any]:
    fixed = ("depth", "width") if network.hidden is not None else ()
    return {name: each for name, each in default_space(rows, columns).items() if name not in fixed}


def _seeded(estimator: Any, seed: int) -> Any:
    unseeded = [
        name
        for name, value in estimator.get_params().items()
        if name.endswith("random_state") and value is None
    ]
    return estimator.set_params(**dict.fromkeys(unseeded, seed))


def _watched(entrant: Entrant, recorders: dict[Optimizer, Recorder]) -> Entrant:
    """The same optimizer, recording itself wherever inside the estimator it is created."""
    if isinstance(entrant, Solver):
        return entrant
    cls = entrant.cls

    def tell(self: Optimizer, values: Any) -> None:
        cls.tell(self, values)
        if self not in recorders:
            recorders[self] = Recorder(self)
        recorders[self](None, np.asarray(values, float))

    return replace(entrant, cls=type(cls.__name__, (cls,), {"tell": tell}))


def _search_record(recorders: dict[Optimizer, Recorder], estimator: Any, evaluations: int) -> Record:
    """The first search's record; for a solver, its training loss by epoch."""
    if recorders:
        record = next(iter(recorders.values())).record()
        recorders.clear()  # the optimizers hold the data, and their class may be cached
        return record
    counts, losses = checkpoints(evaluations), np.fmin.accumulate(getattr(estimator, "loss_curve_", [np.nan]))
    epochs = getattr(estimator, "epochs_", 0)
    row = {"evaluations": epochs, "best": float(losses[-1]), "iterations": epochs}
    curve = (
        losses[np.minimum(counts, len(losses)) - 1]
        if getattr(estimator, "fitness", "") == "loss"
        else counts * np.nan
    )
    return {"row": row, "curve": curve, "diversity": np.zeros(len(counts), np.float32)}
