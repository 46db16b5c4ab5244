"""The scores of a number: R², RMSE and MAE."""

from dataclasses import dataclass, replace

import numpy as np

from raymeta.analysis.calibration import linear_slope
from raymeta.analysis.estimates import Estimate, Scale, divide, mean_of, ratio_of_sums
from raymeta.analysis.intervals import Score
from raymeta.targets.scorer import CalibrationLine, Scorer

# Most samples of heavy-tailed errors lack the rare large ones that make up much of the true mean square. So
# the worse end of an interval allows for one more patient, who is off by up to this many RMSEs. It is the
# least that covered log-normal errors in samples of 30 to 400; normal errors get next to none of it.
UNSEEN_ERROR = 12
UNSEEN_IN_MEAN = 4  # the same for the mean error, which such a patient moves far less


@dataclass(frozen=True)
class NumberScorer(Scorer):
    metrics, primary, title, guess = ("r2", "rmse", "mae"), "r2", "R²", "mean"

    def measure(self, metric: str, y: np.ndarray, predictions: np.ndarray, folds: np.ndarray) -> Estimate:
        errors = predictions[:, 0] - y
        if metric == "mae":
            return replace(mean_of(np.abs(errors)), scale=Scale.ERROR)
        if metric == "rmse":
            squared = mean_of(errors**2)
            root = np.sqrt(squared.value)
            return Estimate(root, divide(squared.influence, 2 * root, 0), squared.weights, Scale.ERROR)
        # The mean of equal numbers can differ from them in its last bit.
        deviations = y - y.mean() if np.ptp(y) else np.zeros(len(y))
        unexplained = ratio_of_sums(errors**2, deviations**2)
        return Estimate(1 - unexplained.value, -unexplained.influence, unexplained.weights, Scale.EXPLAINED)

    def calibration(self, predictions: np.ndarray) -> list[CalibrationLine]:
        """The intercept is the mean of observed less predicted, in the outcome's unit."""
        predicted = predictions[:, 0]
        errors = self.y - predicted
        unseen = UNSEEN_IN_MEAN * _tail_weight(errors) * errors.std()
        bias = self.sampling.difference(replace(mean_of(errors), step=unseen))
        intercept = Score(mean=bias["mean"], low=bias["low"], high=bias["high"])
        slope = linear_slope(predicted, self.y, self.sampling.effective_patients, self.strata)
        return [CalibrationLine(label=None, intercept=intercept, slope=slope)]

    def estimate(self, metric: str, predictions: np.ndarray) -> Estimate:
        estimate = super().estimate(metric, predictions)
        errors = (predictions[..., 0] - self.y).ravel()
        rmse, patients = np.sqrt(np.mean(errors**2)), self.sampling.groups.max() + 1
        unseen = UNSEEN_ERROR * _tail_weight(errors) * rmse
        if metric == "mae":
            return replace(estimate, unseen=unseen / patients)
        added_square = unseen**2 / patients
        if metric == "rmse":
            return replace(estimate, unseen=np.sqrt(rmse**2 + added_square) - rmse)
        share_of_variance = divide(added_square, self.y.var() + added_square, 0)
        return replace(estimate, unseen=float(share_of_variance * max(estimate.value, 0)))


def _tail_weight(errors: np.ndarray) -> float:
    """From 0 for normal errors to 1 for those with a long tail, by their skewness or else their kurtosis."""
    if not np.ptp(errors):
        return 0.0
    standard = (errors - errors.mean()) / errors.std()
    skewness, kurtosis = np.mean(standard**3), np.mean(standard**4)
    return float(np.clip(max(skewness**2 / 2, 1 - 3 / kurtosis), 0, 1))
