"""The target for survival. y is event and time, and raw is a log hazard ratio.

Predictions are the risk score, the risk group, and the chance of no event by each horizon.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from raymeta.analysis.survival import kaplan_meier
from raymeta.analysis.survival_metrics import concordance
from raymeta.analysis.survival_scores import RISK_GROUPS, Forecasts, summarize_survival
from raymeta.data.dataset import Dataset
from raymeta.data.outcome_arrays import check_enough, strata_of
from raymeta.errors import UserError, unknown_name
from raymeta.estimators.cox import CoxRegression
from raymeta.estimators.network_settings import default_space
from raymeta.estimators.network_survival import HazardNetwork
from raymeta.models.cox import lasso_path, ridge_path
from raymeta.models.linear import Linear
from raymeta.models.risk_sets import RiskSets, survival_chances
from raymeta.spaces import Real
from raymeta.targets.base import Baseline, Formula, Response, SizeRule, Target, Training
from raymeta.targets.number_baselines import LASSO_SHARES, within_size

BUDGETS = {"network": 60, "cox": 12}
RIDGE_PENALTIES = tuple(np.geomspace(30, 0.01, 8))  # for each column
LEAST_SLOPE = 1e-3  # keeps the order of the scores
SLOPE_PENALTY = 1.0  # a standard deviation of the score seldom does more than treble the hazard
MOST_HORIZONS = 20


@dataclass(frozen=True)
class RiskCalibration:
    """risk = slope (raw - centre), and the chance of no event by a horizon is exp(-hazard exp(risk)).

    Scores without information get a slope near 0, which leaves the survival curve of all rows.
    """

    slope: float
    centre: float
    hazards: np.ndarray  # (horizons,) cumulative
    cut: float  # a risk above it is high

    @classmethod
    def fit(cls, raw: np.ndarray, y: np.ndarray, horizons: Sequence[float]) -> Self:
        sets = RiskSets(y)
        slope, centre = _slope(raw, sets), float(raw.mean())
        risks = slope * (raw[:, 0] - centre)
        return cls(slope, centre, sets.baseline(risks).at(np.array(horizons)), float(np.median(risks)))

    def predict(self, raw: np.ndarray) -> np.ndarray:
        risks = self.slope * (raw[:, 0] - self.centre)
        return np.column_stack([risks, risks > self.cut, survival_chances(risks, self.hazards)])


def _slope(raw: np.ndarray, sets: RiskSets) -> float:
    if not (spread := raw.std()) > 0:
        return 1.0
    slope = ridge_path((raw - raw.mean()) / spread, sets, [SLOPE_PENALTY])[0, 0] / spread
    return float(max(LEAST_SLOPE, slope))


@dataclass(frozen=True)
class Survival(Target):
    task, primary = "survival", "c_index"
    guess_name, linear_name, ratio_name = "kaplan-meier", "cox", "hazard_ratio"
    budgets, network, calibration = BUDGETS, HazardNetwork, RiskCalibration
    penalties: ClassVar[Sequence[float]] = (200.0, 30.0, 3.0)
    scales, gains = ("standard", "robust"), ("auc", "brier")
    size_rule = SizeRule(margin=0, evidence=1.5, tolerance=0.5)

    time: str  # the name of the column
    horizons: list[float]  # ascending

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        """The horizons are the quartiles of the events' times, in round numbers."""
        times = dataset.y["time"][dataset.y["event"]]
        quartiles = np.quantile(times, [0.25, 0.5, 0.75], method="lower")
        for digits in (1, 2, 15):
            rounded = np.unique([float(f"{each:.{digits}g}") for each in quartiles])
            if len(rounded) == len(set(quartiles)) and rounded[-1] <= times.max():
                break
        return cls(str(dataset.schema.time), rounded.tolist())

    def with_horizons(self, horizons: float | Sequence[float], y: np.ndarray) -> Self:
        times, last = np.unique(np.asarray(horizons, float)), y["time"].max()
        if not (0 < len(times) <= MOST_HORIZONS and ((times > 0) & (times <= last)).all()):
            raise UserError(
                f"Give 1 to {MOST_HORIZONS} horizons in the unit of {self.time!r}, above 0 and at most "
                f"{last:g}, where the follow-up ends."
            )
        return replace(self, horizons=times.tolist())

    def strata(self, y: np.ndarray) -> np.ndarray:
        return strata_of(y)

    def check(self, y: np.ndarray, groups: np.ndarray, folds: int) -> None:
        check_enough(groups[y["event"]], folds, " with an event")
        if np.isnan(concordance(y, np.zeros(len(y)))):
            raise UserError("No row outlives another's event, so there is no order to learn. Check `--time`.")

    def response(self, y: np.ndarray) -> Response:
        """Martingale residuals over the share of events: to first order, their mean is a log hazard ratio."""
        return Response(RiskSets(y).residuals()[:, None] / y["event"].mean(), np.ones(len(y)))

    def linear(self, X: np.ndarray, y: np.ndarray, penalties: Sequence[float]) -> Iterator[Linear]:
        return _ridge_cox(X, y, penalties)

    def losses(self, raw: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Each row's share of the partial likelihood after calibration, also through others' risk sets."""
        sets = RiskSets(y)
        risks = _slope(raw, sets) * raw[:, 0]
        return sets.losses(risks) - sets.residuals(risks)

    def make_model(self, name: str, seed: int, rows: int) -> Any:
        if name not in BUDGETS:
            raise unknown_name("model for survival", name, BUDGETS)
        return CoxRegression() if name == "cox" else HazardNetwork(standardize=False, random_state=seed)

    def space(self, name: str, rows: int, columns: int) -> dict[str, Any]:
        return {"alpha": Real(0.1, 30 * columns, log=True)} if name == "cox" else default_space(rows, columns)

    def scoring(self, model: Any) -> str:
        return "loss"

    def calibrate(
        self, raw: np.ndarray, y: np.ndarray, training: np.ndarray, model: Any = None
    ) -> RiskCalibration:
        return RiskCalibration.fit(raw, y, self.horizons)

    def formula(self, model: Linear, calibration: RiskCalibration) -> Formula:
        slope, intercepts = calibration.slope, model.intercepts - calibration.centre
        return Formula(Linear(slope * model.coefficients, slope * intercepts), ["risk"])

    def guess(self, training: np.ndarray, rows: int) -> np.ndarray:
        curve = kaplan_meier(training["time"], training["event"])
        chances = np.append(1, curve["survival"])[np.searchsorted(curve["time"], self.horizons, "right")]
        return np.tile([0, 0, *chances], (rows, 1))

    def baselines(self) -> dict[str, Baseline]:
        return {"ridge-cox": Baseline(_ridge, RIDGE_PENALTIES), "lasso-cox": Baseline(_lasso, LASSO_SHARES)}

    def outcome_columns(self, y: np.ndarray) -> dict[str, np.ndarray]:
        return {"time": y["time"], "event": y["event"].astype(int)}

    def prediction_columns(self, predictions: np.ndarray) -> dict[str, np.ndarray]:
        chances = {f"survival_{time:.15g}": predictions[:, n] for n, time in enumerate(self.horizons, 2)}
        groups = np.array(RISK_GROUPS)[predictions[:, 1].astype(int)]
        return {"risk": predictions[:, 0], "risk_group": groups, **chances}

    def summarize(
        self,
        y: np.ndarray,
        patients: np.ndarray,
        folds: np.ndarray | None,
        predictions: Mapping[str, np.ndarray],
    ) -> dict[str, Any]:
        forecasts = {
            name: Forecasts(each[..., 0], each[..., 1].astype(int), each[..., 2:])
            for name, each in predictions.items()
        }
        return summarize_survival(y, patients, folds, forecasts, self.horizons)

    def describe(self, calibration: RiskCalibration) -> dict[str, Any]:
        return {
            "task": self.task,
            "time": self.time,
            "horizons": self.horizons,
            "baseline_survival": np.exp(-calibration.hazards).tolist(),
            "risk_cut": calibration.cut,
        }


def _ridge_cox(X: np.ndarray, y: np.ndarray, penalties: Sequence[float]) -> Iterator[Linear]:
    mean = X.mean(axis=0, dtype=float)
    for coefficients in ridge_path(X - mean.astype(X.dtype), RiskSets(y), penalties):
        yield Linear(coefficients[:, None], np.array([-mean @ coefficients]))


def _ridge(training: Training, penalties: Sequence[float]) -> Iterator[np.ndarray]:
    for model in _ridge_cox(training.X, training.y, [each * training.X.shape[1] for each in penalties]):
        yield model.predict(training.X_valid)


def _lasso(training: Training, shares: Sequence[float]) -> Iterator[np.ndarray]:
    return within_size(lasso_path(training.X, RiskSets(training.y), shares), training, len(shares))
