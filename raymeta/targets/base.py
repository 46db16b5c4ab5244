"""What a study needs to know about its outcome. Everything else in it is written once, for every target.

Three kinds of array pass through a target, each with a row a sample:

y            the outcome, as `Dataset.y` holds it.
raw          (rows, outputs): what a model says, before calibration. All models of a target say it on one
             scale, so that their mean is a model too: probabilities, numbers or log relative hazards.
predictions  (rows, width): calibrated, as they are scored and written. Only the target reads their columns.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from raymeta.errors import UserError
from raymeta.estimators.panel_selector import PanelSelector
from raymeta.models.linear import Linear
from raymeta.models.trees import Grown, grow_forest


class Calibration(Protocol):
    """A dataclass of numbers and arrays, which is saved field by field."""

    def predict(self, raw: np.ndarray) -> np.ndarray: ...


class Response(NamedTuple):
    """The outcome as a weighted least-squares problem, on which the L1 path and the trees work."""

    values: np.ndarray  # (rows, outputs)
    weights: np.ndarray  # (rows,), with mean 1


class Training(NamedTuple):
    """Standardised training rows, and the rows to predict."""

    X: np.ndarray
    y: np.ndarray
    X_valid: np.ndarray
    sources: np.ndarray  # (columns,) the feature of each column
    size: int  # the most features that the study's panel may hold
    seed: int


@dataclass(frozen=True)
class Baseline:
    """`learner(training, candidates)` gives raw for each candidate; the inner folds choose one.

    The model that is scored is the mean of `pieces` such fits from different seeds, each a task.
    """

    learner: Callable[[Training, Sequence[Any]], Iterable[np.ndarray]]
    candidates: Sequence[Any] = (None,)
    pieces: int = 1


class SizeRule(NamedTuple):
    """When a smaller panel replaces the whole one: a test of non-inferiority on the inner folds' losses."""

    margin: float  # the most that it may add, as a share of the whole panel's loss
    evidence: float  # the standard errors by which it must stay below that
    tolerance: float  # the standard errors by which it may trail the best size
    gain_lost: float = 0.11  # nor may it lose more than this share of the whole panel's gain over guessing


class Formula(NamedTuple):
    """A calibrated linear model, as a paper prints it."""

    model: Linear
    outputs: list[str]  # what each linear predictor is of


@dataclass(frozen=True)
class Target(ABC):
    """One kind of outcome. Its fields are plain data, and are saved with a model."""

    task: ClassVar[str]
    primary: ClassVar[str]  # the metric of verdicts and permutation tests; higher is better
    guess_name: ClassVar[str]  # the baseline that ignores the features
    linear_name: ClassVar[str]  # among `budgets`
    ratio_name: ClassVar[str | None]  # of exp(coefficient) in a formula
    budgets: ClassVar[Mapping[str, int]]  # the models that can be named, and their candidates in a fold
    network: ClassVar[type[Any]]  # the estimator called "network"; saved by `to_arrays` and `from_arrays`
    calibration: ClassVar[type[Any]]
    raw_dtype: ClassVar[type[np.floating]] = np.float32  # in which raw may be stored
    # L2 penalties, strongest first, on the summed loss of standardised columns.
    penalties: ClassVar[Sequence[float]] = (100.0, 10.0, 1.0)
    # What a fold takes unless its inner folds speak for something else.
    scales: ClassVar[Sequence[str]] = ("robust", "standard")  # the default first
    default_model: ClassVar[str] = "average"  # or "linear", "trees" or "network"
    size_rule: ClassVar[SizeRule]
    # Metrics beside `primary` in which the gain over kept columns is tested.
    gains: ClassVar[Sequence[str]] = ()

    # Splits

    @abstractmethod
    def strata(self, y: np.ndarray) -> np.ndarray:
        """(rows,) codes from 0, each of which is spread evenly over the folds."""

    @abstractmethod
    def check(self, y: np.ndarray, groups: np.ndarray, folds: int) -> None:
        """Raise UserError if these rows cannot fill `folds` outer folds and still be tuned on."""

    def with_balance(self, balance: str) -> Self:
        """The target of a method with this remedy for unequal classes."""
        if balance not in ("weights", "none"):
            raise UserError(
                f"balance={balance!r} resamples classes, and this outcome has none. Leave it out."
            )
        return self

    def resample(self, X: np.ndarray, y: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows to train on. Without resampling they are the same objects."""
        return X, y

    # The quick models, with which recipes are compared

    @abstractmethod
    def response(self, y: np.ndarray) -> Response: ...

    def trees(self, X: np.ndarray, y: np.ndarray, *, trees: int, seed: int, most_rows: int) -> Grown:
        """Extremely randomised trees, each on at most `most_rows` rows. `from_response` reads them."""
        return grow_forest(X, *self.response(y), trees=trees, seed=seed, most_rows=most_rows)

    def from_response(self, means: np.ndarray) -> np.ndarray:
        """Raw, from (rows, outputs) local means of `Response.values`."""
        return means

    @abstractmethod
    def linear(self, X: np.ndarray, y: np.ndarray, penalties: Sequence[float]) -> Iterable[Linear]:
        """A linear model for each L2 penalty. This runs thousands of times on a few columns."""

    def from_linear(self, predictors: np.ndarray) -> np.ndarray:
        """Raw, from (rows, outputs) linear predictors."""
        return predictors

    @abstractmethod
    def losses(self, raw: np.ndarray, y: np.ndarray) -> np.ndarray:
        """(rows,) losses whose mean ranks models, and whose paired differences are the evidence.

        `raw` is pooled over the inner folds. A fault that calibration mends should cost nothing.
        """

    def null_loss(self, y: np.ndarray) -> float:
        """The mean loss of a model that says the same of every row."""
        return float(self.losses(np.ones(self.response(y).values.shape), y).mean())

    # The models that are tuned

    @abstractmethod
    def make_model(self, name: str, seed: int, rows: int) -> Any:
        """An unfitted estimator for about `rows` standardised rows."""

    @abstractmethod
    def space(self, name: str, rows: int, columns: int) -> dict[str, Any]:
        """The settings to search for that estimator."""

    def scoring(self, model: Any) -> Any:
        """The `scoring` of the MetaSearchCV that tunes this estimator."""
        return None

    def raw(self, model: Any, X: np.ndarray) -> np.ndarray:
        """What a fitted estimator says."""
        return np.asarray(model.predict(X), dtype=float).reshape(len(X), -1)

    def make_selector(self, max_features: int | None) -> PanelSelector:
        return PanelSelector(max_features, task=self.task)

    # Predictions

    @abstractmethod
    def calibrate(
        self, raw: np.ndarray, y: np.ndarray, training: np.ndarray, model: Any = None
    ) -> Calibration:
        """From raw for inner validation rows and their `y`. `training` is the y of all training rows.

        `model` is the tuned estimator, if that alone gave `raw`.
        """

    @abstractmethod
    def formula(self, model: Linear, calibration: Any) -> Formula:
        """`model` with its calibration taken into the coefficients."""

    @abstractmethod
    def guess(self, training: np.ndarray, rows: int) -> np.ndarray:
        """Predictions that know only the y of the training rows."""

    @abstractmethod
    def baselines(self) -> dict[str, Baseline]: ...

    @abstractmethod
    def outcome_columns(self, y: np.ndarray) -> dict[str, np.ndarray]:
        """The columns that show the outcome in a table of predictions."""

    @abstractmethod
    def prediction_columns(self, predictions: np.ndarray) -> dict[str, np.ndarray]: ...

    @abstractmethod
    def summarize(
        self,
        y: np.ndarray,
        patients: np.ndarray,
        folds: np.ndarray | None,
        predictions: Mapping[str, np.ndarray],
    ) -> dict[str, Any]:
        """Score each model's (repeats, rows, width) predictions; `folds` is None for an external cohort.

        Returns at least `scores[model][metric]` as {mean, low, high}, `comparisons[model]` of the first
        model with each other one as {metric, mean, low, high, p, outcome}, `verdict` and `tested`.
        """

    def describe(self, calibration: Any) -> dict[str, Any]:
        """What summary.json says about the outcome, given the final model's calibration."""
        return {}

    def notes(self, y: np.ndarray, batch: np.ndarray | None) -> list[str]:
        """Cautions about the design, for the report."""
        return []

    def to_dict(self) -> dict[str, Any]:
        return {"task": self.task, **asdict(self)}
