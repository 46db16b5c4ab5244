"""What a study needs to know about its outcome. Everything else in it is written once, for every target.

Three kinds of array pass through a target, each with a row a sample:

y            the outcome, as `Dataset.y` holds it.
raw          (rows, outputs): what a model says, before calibration. All models of a target say it on one
             scale, so that their mean is a model too: probabilities, numbers or log relative hazards.
predictions  (rows, width): calibrated, as they are scored and written. Only the target reads their columns.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from raymeta.analysis.intervals import Sampling
from raymeta.errors import UserError
from raymeta.models.columns import Columns, first_appearances
from raymeta.models.linear import Linear, fit_path
from raymeta.models.trees import Grown, grow_forest
from raymeta.moments import within_sites
from raymeta.preprocessing.scales import ROBUST, STANDARD
from raymeta.targets.scorer import Scorer

if TYPE_CHECKING:
    from raymeta.data.dataset import Dataset


class Calibration(Protocol):
    """A dataclass of numbers and arrays, which is saved field by field."""

    def predict(self, raw: np.ndarray) -> np.ndarray: ...


class Response(NamedTuple):
    """The outcome as a weighted least-squares problem, on which the L1 path and the trees work."""

    values: np.ndarray  # (rows, outputs)
    weights: np.ndarray  # (rows,), with mean 1

    def levelled(self, batch: np.ndarray | None) -> "Response":
        """With the same mean at each site of `batch` (rows,), so that trees gain nothing by telling the site.

        They could: centring gives a feature's tied values, such as its zeros, another place at each site.
        """
        if batch is None:
            return self
        mean = np.average(self.values, axis=0, weights=self.weights)
        return Response(mean + within_sites(self.values, self.weights, batch), self.weights)


class BaselineData(NamedTuple):
    """Standardised training rows, and the rows to predict."""

    X: np.ndarray
    y: np.ndarray
    X_valid: np.ndarray
    sources: np.ndarray  # (columns,) the feature of each column
    size: int  # the most features that the study's panel may hold
    seed: int
    covariates: Sequence[int] = ()  # features that every model has, and that no linear one penalises
    batch: np.ndarray | None = None  # (rows,) sites, whose outcomes no model should learn

    @property
    def free(self) -> list[int]:
        """The columns of the covariates."""
        return np.flatnonzero(np.isin(self.sources, self.covariates)).tolist()

    def with_features(self, features: np.ndarray, count: int) -> "BaselineData":
        """The covariates and then the first of `features`, `count` in all."""
        chosen = first_appearances(np.concatenate([self.covariates, features]))[:count]
        columns = np.isin(self.sources, chosen)
        return self._replace(
            X=self.X[:, columns], X_valid=self.X_valid[:, columns], sources=self.sources[columns]
        )


@dataclass(frozen=True)
class Baseline:
    """`learner(data, candidates)` gives raw for each candidate; the inner folds choose one, and its scale.

    The model that is scored is the mean of `pieces` such fits from different seeds.
    """

    learner: Callable[[BaselineData, Sequence[Any]], Iterable[np.ndarray]]
    candidates: Sequence[Any] = (None,)
    pieces: int = 1
    scales: Sequence[str] = (ROBUST, STANDARD)


class SizeRule(NamedTuple):
    """When a smaller panel replaces the whole one: a test of non-inferiority on the inner folds' losses."""

    margin: float  # the most that it may add, as a share of the whole panel's loss
    evidence: float  # the standard errors by which it must stay below that
    tolerance: float  # the standard errors by which it may trail the best size
    gain_lost: float = 0.11  # nor may it lose more than this share of the whole panel's gain over guessing
    usual_share: float = 1.0  # of a large cap: the size to start from, above which features must earn a place


class SelectionDefaults(NamedTuple):
    """How far a selection must guard against the noise of an outcome."""

    smoothing: float  # of the filter "preconditioned": the penalty of its first ridge, for each column
    penalty: float  # and that of its second
    chance_gain: float  # see `Pool.costs`
    searches_smoothed: bool = False  # whether the search, like the filter, sees the smoothed outcome


class Formula(NamedTuple):
    """A calibrated linear model, as a paper prints it."""

    model: Linear
    outputs: list[str]  # what each linear predictor is of


@dataclass(frozen=True)
class Target(ABC):
    """One kind of outcome. Its fields are plain data, and are saved with a model."""

    task: ClassVar[str]
    has_classes: ClassVar[bool] = False
    primary: ClassVar[str]  # the metric of verdicts and permutation tests; higher is better
    guess_name: ClassVar[str]  # the baseline that ignores the features
    linear_name: ClassVar[str]  # the linear one among the models that can be named
    ratio_name: ClassVar[str | None]  # of exp(coefficient) in a formula
    calibration: ClassVar[type[Any]]
    raw_dtype: ClassVar[type[np.floating]] = np.float32  # in which raw may be stored
    # L2 penalties, strongest first, on the summed loss of standardised columns.
    penalties: ClassVar[Sequence[float]] = (100.0, 10.0, 1.0)
    # What a fold takes unless its inner folds speak for something else.
    scales: ClassVar[Sequence[str]] = (ROBUST, STANDARD)  # the default first
    default_model: ClassVar[str] = "average"  # or "linear", "trees" or "network"
    # Metrics beside `primary` in which the gain over kept columns is tested.
    gains: ClassVar[Sequence[str]] = ()
    # What a comparison of optimizers shows. They can be ranked on the first kind, where higher is better.
    ranking_metrics: ClassVar[Sequence[str]]
    error_metrics: ClassVar[Sequence[str]] = ()
    linear_baselines: ClassVar[Sequence[str]]
    univariate_filter: ClassVar[str] = "f-test"  # which narrows the features of its networks
    balanced_settings: ClassVar[Mapping[str, Any]] = {}  # make a network use `weights`

    @classmethod
    @abstractmethod
    def of(cls, dataset: "Dataset") -> Self: ...

    @classmethod
    @abstractmethod
    def of_array(cls, y: np.ndarray) -> tuple[Self, np.ndarray]:
        """For an outcome as an estimator is given it: its target, and its y."""

    @property
    def routes(self) -> Sequence[tuple[str, str]]:
        """The ways to a panel that are tried, each a scale and a route. The default is first."""
        by_scale = [(scale, route) for route in ("search", "lasso") for scale in self.scales]
        return [*by_scale, (ROBUST, "joint")]

    @property
    @abstractmethod
    def size_rule(self) -> SizeRule: ...

    # Splits

    @abstractmethod
    def strata(self, y: np.ndarray) -> np.ndarray:
        """(rows,) codes from 0, each of which is spread evenly over the folds."""

    @abstractmethod
    def check(self, y: np.ndarray, groups: np.ndarray, folds: int) -> None:
        """Raise UserError if these rows cannot fill `folds` outer folds and still be tuned on."""

    @abstractmethod
    def check_share(self, y: np.ndarray, groups: np.ndarray, share: Fraction) -> None:
        """Raise UserError if too few patients are left on either side when this share is held out."""

    def effective_patients(self, y: np.ndarray, groups: np.ndarray) -> float | None:
        """A proportion of so many would vary as the primary metric does. None if that is no proportion."""
        return None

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

    def uncalibrated(self, raw: np.ndarray, training: np.ndarray | None = None) -> np.ndarray:
        """Raw as predictions to score. With `training`, the model did not weigh the rows of that y."""
        return raw

    # The outcome as least squares, by which features are selected and trees are grown

    def weights(self, y: np.ndarray) -> np.ndarray:
        """(rows,), with mean 1."""
        return np.ones(len(y))

    @abstractmethod
    def response(self, y: np.ndarray) -> Response: ...

    @abstractmethod
    def residuals(self, y: np.ndarray) -> np.ndarray:
        """(rows, outputs): what a model without features leaves of the response, in independent outputs."""

    def explained(self, columns: Columns, residuals: np.ndarray) -> np.ndarray:
        """(columns,): the share of each one's variance that goes with `residuals` of length 1."""
        return columns.variance_along(residuals[:, 0])

    @abstractmethod
    def selection_defaults(self, columns: int) -> SelectionDefaults: ...

    # The quick models, with which recipes are compared

    def trees(
        self, X: np.ndarray, y: np.ndarray, batch: np.ndarray | None, *, trees: int, seed: int, most_rows: int
    ) -> Grown:
        """Extremely randomised trees, each on at most `most_rows` rows. `from_response` reads them."""
        return grow_forest(X, *self.response(y).levelled(batch), trees=trees, seed=seed, most_rows=most_rows)

    def from_response(self, means: np.ndarray) -> np.ndarray:
        """Raw, from (rows, outputs) local means of `Response.values`."""
        return means

    def linear(
        self, X: np.ndarray, y: np.ndarray, penalties: Sequence[float], free: Sequence[int] = ()
    ) -> Iterator[Linear]:
        """A linear model for each L2 penalty, which spares the columns `free`. `from_linear` reads them."""
        return fit_path(lambda design, each: self._linear_path(design, y, each), X, penalties, free)

    @abstractmethod
    def _linear_path(self, X: np.ndarray, y: np.ndarray, penalties: Sequence[float]) -> Iterable[Linear]:
        """`linear` for a table that is not wide. This runs thousands of times on a few columns."""

    def from_linear(self, predictors: np.ndarray) -> np.ndarray:
        """Raw, from (rows, outputs) linear predictors."""
        return predictors

    @abstractmethod
    def losses(self, raw: np.ndarray, y: np.ndarray) -> np.ndarray:
        """(rows,) losses whose mean ranks models, and whose paired differences are the evidence.

        `raw` is pooled over the inner folds. A fault that calibration mends should cost nothing.
        """

    def levelled(self, raw: np.ndarray, batch: np.ndarray) -> np.ndarray:
        """Raw with the same mean at each site of `batch` (rows,)."""
        return raw.mean(axis=0) + within_sites(raw, np.ones(len(raw)), batch)

    def null_loss(self, y: np.ndarray) -> float:
        """The mean loss of a model that says the same of every row."""
        return float(self.losses(np.ones(self.response(y).values.shape), y).mean())

    # The estimators that are tuned

    def scoring(self, model: Any) -> str | None:
        """The `scoring` of the search that tunes this estimator."""
        return "loss"

    def raw(self, model: Any, X: np.ndarray) -> np.ndarray:
        """What a fitted estimator says."""
        return np.asarray(model.predict(X), dtype=float).reshape(len(X), -1)

    # Predictions

    @abstractmethod
    def calibrate(
        self,
        raw: np.ndarray,
        y: np.ndarray,
        training: np.ndarray,
        model: Any = None,
        *,
        keep_slope: bool = False,
    ) -> Calibration:
        """From raw for inner validation rows and their `y`. `training` is the y of all training rows.

        `model` is the tuned estimator, if that alone gave `raw`. With `keep_slope`, `raw` is known to be as
        sure as it should be.
        """

    @abstractmethod
    def formula(self, model: Linear, calibration: Any) -> Formula:
        """`model` with its calibration taken into the coefficients."""

    @abstractmethod
    def guess(self, training: np.ndarray, rows: int) -> np.ndarray:
        """Predictions that know only the y of the training rows."""

    @abstractmethod
    def baselines(self) -> dict[str, Baseline]:
        """By name. They are imported here, since a selector needs a target but not their libraries."""

    @abstractmethod
    def outcome_columns(self, y: np.ndarray) -> dict[str, np.ndarray]:
        """The columns that show the outcome in a table of predictions."""

    @abstractmethod
    def prediction_columns(self, predictions: np.ndarray) -> dict[str, np.ndarray]: ...

    @abstractmethod
    def scorer(self, y: np.ndarray, sampling: Sampling) -> Scorer:
        """What scores predictions of these rows."""

    def describe(self, calibration: Any) -> dict[str, Any]:
        """What summary.json says about the outcome, given the final model's calibration."""
        return {}

    def to_dict(self) -> dict[str, Any]:
        return {"task": self.task, **asdict(self)}


def fewest_to_hold_out(share: Fraction) -> int:
    """The patients that a class needs: one for each of the share's folds, and enough to tune on."""
    return max(share.denominator, 4)


def check_enough_to_hold_out(groups: np.ndarray, share: Fraction, which: str) -> None:
    """Refuse patients, described by `which`, who are fewer than two classes would need."""
    count, needed = len(np.unique(groups)), 2 * fewest_to_hold_out(share)
    if count < needed:
        raise UserError(
            f"Holding out {share} needs {needed} patients{which}, and there are {count}. "
            "With eight or more, try `--test-share 0.5`."
        )
