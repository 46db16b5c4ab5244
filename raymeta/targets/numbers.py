"""The target for numbers. y, raw and predictions are all in the outcome's own unit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from raymeta.analysis.intervals import Sampling
from raymeta.data.outcome_arrays import check_enough, strata_of
from raymeta.models.linear import Linear, ridge_path
from raymeta.models.outcome_scale import OutcomeScale
from raymeta.models.trees import Grown
from raymeta.targets.base import (
    Baseline,
    Formula,
    Response,
    SelectionDefaults,
    SizeRule,
    Target,
    check_enough_to_hold_out,
)
from raymeta.targets.calibration import NumberCalibration
from raymeta.targets.number_scores import NumberScorer

if TYPE_CHECKING:
    from raymeta.data.dataset import Dataset


@dataclass(frozen=True)
class Numbers(Target):
    task = "regression"
    primary = NumberScorer.primary
    guess_name = NumberScorer.guess
    linear_name = "ridge"
    ratio_name = None
    calibration = NumberCalibration
    raw_dtype = np.float64  # single precision would lose a small spread to a large offset
    penalties = (100.0, 20.0, 3.0, 0.3)
    scales = ("standard", "robust")
    ranking_metrics = (primary,)
    error_metrics = ("rmse", "mae")
    linear_baselines = ("ridge", "lasso")

    name: str  # of the outcome's column

    @classmethod
    def of(cls, dataset: "Dataset") -> Self:
        return cls(str(dataset.schema.target))

    @classmethod
    def of_array(cls, y: np.ndarray) -> tuple[Self, np.ndarray]:
        return cls("y"), np.asarray(y, float)

    @property
    def size_rule(self) -> SizeRule:
        return SizeRule(margin=0, evidence=1, tolerance=0.5)

    def strata(self, y: np.ndarray) -> np.ndarray:
        return strata_of(y)

    def check(self, y: np.ndarray, groups: np.ndarray, folds: int) -> None:
        values, counts = np.unique(y, return_counts=True)
        check_enough(groups, folds, "")
        usual = values[counts.argmax()]
        if counts.max() > 1:
            check_enough(groups[y != usual], folds, f" whose {self.name!r} is not {usual:g}")

    def check_share(self, y: np.ndarray, groups: np.ndarray, share: Fraction) -> None:
        check_enough_to_hold_out(groups, share, "")
        self.check(y, groups, folds=2)

    def response(self, y: np.ndarray) -> Response:
        return Response(y[:, None], self.weights(y))

    def residuals(self, y: np.ndarray) -> np.ndarray:
        return (y - y.mean())[:, None]

    def selection_defaults(self, columns: int) -> SelectionDefaults:
        return SelectionDefaults(smoothing=1.0, penalty=150.0, chance_gain=4.0)

    def trees(
        self, X: np.ndarray, y: np.ndarray, batch: np.ndarray | None, *, trees: int, seed: int, most_rows: int
    ) -> Grown:
        scale = OutcomeScale.of(y)
        grown = super().trees(X, scale.standardize(y), batch, trees=trees, seed=seed, most_rows=most_rows)
        return grown._replace(scale=scale)

    def _linear_path(self, X: np.ndarray, y: np.ndarray, penalties: Sequence[float]) -> Iterator[Linear]:
        return ridge_path(X, y, penalties)

    def losses(self, raw: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Half the squared error after calibration, in the outcome's variances."""
        errors = NumberCalibration.fit(raw, y, y.mean()).predict(raw)[:, 0] - y
        return errors**2 / (2 * y.var() or 1)

    def null_loss(self, y: np.ndarray) -> float:
        return 0.5  # the error of the mean is one variance

    def calibrate(
        self,
        raw: np.ndarray,
        y: np.ndarray,
        training: np.ndarray,
        model: Any = None,
        *,
        keep_slope: bool = False,
    ) -> NumberCalibration:
        if keep_slope:
            return NumberCalibration(float(training.mean()), 1.0)
        return NumberCalibration.fit(raw, y, training.mean())

    def formula(self, model: Linear, calibration: NumberCalibration) -> Formula:
        calibrated = Linear(calibration.slope * model.coefficients, calibration.predict(model.intercepts))
        return Formula(calibrated, [self.name])

    def guess(self, training: np.ndarray, rows: int) -> np.ndarray:
        return np.full((rows, 1), training.mean())

    def baselines(self) -> dict[str, Baseline]:
        from raymeta.targets.baselines import for_numbers

        return for_numbers(self)

    def outcome_columns(self, y: np.ndarray) -> dict[str, np.ndarray]:
        return {"observed": y}

    def prediction_columns(self, predictions: np.ndarray) -> dict[str, np.ndarray]:
        return {"predicted": predictions[:, 0]}

    def scorer(self, y: np.ndarray, sampling: Sampling) -> NumberScorer:
        return NumberScorer(y, sampling)

    def describe(self, calibration: NumberCalibration) -> dict[str, Any]:
        return {"task": self.task, "target": self.name}
