"""The target for numbers. y, raw and predictions are all in the outcome's own unit."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from raymeta.analysis.number_scores import summarize_numbers
from raymeta.data.dataset import Dataset
from raymeta.data.outcome_arrays import check_enough, strata_of
from raymeta.estimators.network_regressor import NetworkRegressor
from raymeta.estimators.regressors import BUDGETS, make_regressor, regressor_space, ridge_path
from raymeta.models.linear import Linear
from raymeta.models.outcome_scale import OutcomeScale
from raymeta.models.trees import Grown
from raymeta.targets.base import Baseline, Formula, Response, SizeRule, Target
from raymeta.targets.number_baselines import number_baselines

LARGEST_SLOPE = 2.0
SLOPE_SPREAD = 0.5  # of the Gaussian prior around a slope of 1


@dataclass(frozen=True)
class NumberCalibration:
    """prediction = mean + slope (raw - mean). A model that knows nothing gets a slope near 0."""

    mean: float
    slope: float

    @classmethod
    def fit(cls, raw: np.ndarray, y: np.ndarray, mean: float) -> Self:
        said, seen = raw[:, 0] - mean, y - mean
        prior = np.mean((seen - said) ** 2) / SLOPE_SPREAD**2
        evidence = said @ said + prior
        slope = (said @ seen + prior) / evidence if evidence else 1.0
        return cls(float(mean), float(np.clip(slope, 0, LARGEST_SLOPE)))

    def predict(self, raw: np.ndarray) -> np.ndarray:
        return self.mean + self.slope * (raw - self.mean)


@dataclass(frozen=True)
class Numbers(Target):
    task, primary = "regression", "r2"
    guess_name, linear_name, ratio_name = "mean", "ridge", None
    budgets, network, calibration = BUDGETS, NetworkRegressor, NumberCalibration
    raw_dtype = np.float64  # single precision would lose a small spread to a large offset
    penalties: ClassVar[Sequence[float]] = (100.0, 20.0, 3.0, 0.3)
    scales, size_rule = ("standard", "robust"), SizeRule(margin=0, evidence=1, tolerance=0.5)

    name: str  # of the outcome's column

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        return cls(str(dataset.schema.target))

    def strata(self, y: np.ndarray) -> np.ndarray:
        return strata_of(y)

    def check(self, y: np.ndarray, groups: np.ndarray, folds: int) -> None:
        values, counts = np.unique(y, return_counts=True)
        check_enough(groups, folds, "")
        usual = values[counts.argmax()]
        if counts.max() > 1:
            check_enough(groups[y != usual], folds, f" whose {self.name!r} is not {usual:g}")

    def response(self, y: np.ndarray) -> Response:
        return Response(y[:, None], np.ones(len(y)))

    def trees(self, X: np.ndarray, y: np.ndarray, *, trees: int, seed: int, most_rows: int) -> Grown:
        scale = OutcomeScale.of(y)
        grown = super().trees(X, scale.standardize(y), trees=trees, seed=seed, most_rows=most_rows)
        return grown._replace(scale=scale)

    def linear(self, X: np.ndarray, y: np.ndarray, penalties: Sequence[float]) -> Iterator[Linear]:
        return ridge_path(X, y, penalties)

    def losses(self, raw: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Half the squared error after calibration, in the outcome's variances."""
        errors = NumberCalibration.fit(raw, y, y.mean()).predict(raw)[:, 0] - y
        return errors**2 / (2 * y.var() or 1)

    def null_loss(self, y: np.ndarray) -> float:
        return 0.5  # the error of the mean is one variance

    def make_model(self, name: str, seed: int, rows: int) -> Any:
        return make_regressor(name, seed, rows=rows)

    def space(self, name: str, rows: int, columns: int) -> dict[str, Any]:
        return regressor_space(name, rows, columns)

    def scoring(self, model: Any) -> str:
        return "loss"

    def calibrate(
        self, raw: np.ndarray, y: np.ndarray, training: np.ndarray, model: Any = None
    ) -> NumberCalibration:
        return NumberCalibration.fit(raw, y, training.mean())

    def formula(self, model: Linear, calibration: NumberCalibration) -> Formula:
        calibrated = Linear(calibration.slope * model.coefficients, calibration.predict(model.intercepts))
        return Formula(calibrated, [self.name])

    def guess(self, training: np.ndarray, rows: int) -> np.ndarray:
        return np.full((rows, 1), training.mean())

    def baselines(self) -> dict[str, Baseline]:
        return number_baselines()

    def outcome_columns(self, y: np.ndarray) -> dict[str, np.ndarray]:
        return {"observed": y}

    def prediction_columns(self, predictions: np.ndarray) -> dict[str, np.ndarray]:
        return {"predicted": predictions[:, 0]}

    def summarize(
        self,
        y: np.ndarray,
        patients: np.ndarray,
        folds: np.ndarray | None,
        predictions: Mapping[str, np.ndarray],
    ) -> dict[str, Any]:
        return summarize_numbers(
            y, patients, folds, {name: each[..., 0] for name, each in predictions.items()}
        )

    def describe(self, calibration: NumberCalibration) -> dict[str, Any]:
        return {"task": self.task, "target": self.name}
