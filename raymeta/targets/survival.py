"""The target for survival. y is event and time, and raw is a log hazard ratio.

Predictions are the risk score, the risk group, and the chance of no event by each horizon.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from raymeta.analysis.intervals import Sampling
from raymeta.analysis.survival import kaplan_meier
from raymeta.analysis.survival_metrics import concordance
from raymeta.data.outcome_arrays import as_survival, check_enough, strata_of
from raymeta.errors import UserError
from raymeta.models import cox
from raymeta.models.linear import Linear
from raymeta.models.risk_sets import RiskSets
from raymeta.targets.base import (
    Baseline,
    Formula,
    Response,
    SelectionDefaults,
    SizeRule,
    Target,
    check_enough_to_hold_out,
)
from raymeta.targets.calibration import RiskCalibration, risk_slope
from raymeta.targets.survival_scores import RISK_GROUPS, SurvivalScorer

if TYPE_CHECKING:
    from raymeta.data.dataset import Dataset

MOST_HORIZONS = 20


@dataclass(frozen=True)
class Survival(Target):
    task = "survival"
    primary = SurvivalScorer.primary
    guess_name = SurvivalScorer.guess
    linear_name = "cox"
    ratio_name = "hazard_ratio"
    calibration = RiskCalibration
    penalties = (200.0, 30.0, 3.0)
    scales = ("standard", "robust")
    gains = ("auc", "brier")
    ranking_metrics = (primary,)  # a run gives only a risk score
    linear_baselines = ("ridge-cox", "lasso-cox")

    time: str  # the name of the column
    horizons: list[float]  # ascending

    @classmethod
    def of(cls, dataset: "Dataset") -> Self:
        """The horizons are the quartiles of the events' times, in round numbers."""
        times = dataset.y["time"][dataset.y["event"]]
        quartiles = np.quantile(times, [0.25, 0.5, 0.75], method="lower")
        for digits in (1, 2, 15):
            rounded = np.unique([float(f"{each:.{digits}g}") for each in quartiles])
            lie_among_events = times.min() <= rounded[0] and rounded[-1] <= times.max()
            if len(rounded) == len(set(quartiles)) and lie_among_events:
                break
        return cls(str(dataset.schema.time), rounded.tolist())

    @classmethod
    def of_array(cls, y: np.ndarray) -> tuple[Self, np.ndarray]:
        return cls("time", horizons=[]), as_survival(y)

    def with_horizons(self, horizons: float | Sequence[float], y: np.ndarray) -> Self:
        times = np.unique(np.asarray(horizons, float))
        last = y["time"].max()
        if not (0 < len(times) <= MOST_HORIZONS and ((times > 0) & (times <= last)).all()):
            raise UserError(
                f"Give 1 to {MOST_HORIZONS} horizons in the unit of {self.time!r}, above 0 and at most "
                f"{last:g}, where the follow-up ends."
            )
        return replace(self, horizons=times.tolist())

    @property
    def size_rule(self) -> SizeRule:
        return SizeRule(margin=0, evidence=1.5, tolerance=0.5)

    def strata(self, y: np.ndarray) -> np.ndarray:
        return strata_of(y)

    def check(self, y: np.ndarray, groups: np.ndarray, folds: int) -> None:
        check_enough(groups[y["event"]], folds, " with an event")
        if np.isnan(concordance(y, np.zeros(len(y)))):
            raise UserError("No row outlives another's event, so there is no order to learn. Check `--time`.")

    def check_share(self, y: np.ndarray, groups: np.ndarray, share: Fraction) -> None:
        check_enough_to_hold_out(groups[y["event"]], share, " with an event")
        self.check(y, groups, folds=2)

    def effective_patients(self, y: np.ndarray, groups: np.ndarray) -> float:
        """Without signal a C varies like a proportion of three trials an event. Shared rows double that."""
        return 1.5 * len(np.unique(groups[y["event"]]))

    def response(self, y: np.ndarray) -> Response:
        """Martingale residuals over the share of events: to first order, their mean is a log hazard ratio."""
        return Response(self.residuals(y) / y["event"].mean(), self.weights(y))

    def residuals(self, y: np.ndarray) -> np.ndarray:
        """Martingale residuals, whose product with a column is the score of Cox's test."""
        return RiskSets(y).residuals()[:, None]

    def selection_defaults(self, columns: int) -> SelectionDefaults:
        """An event says so little that a search on the outcome itself would undo the filter's gain."""
        penalty = float(np.clip(0.75 * columns, 30, 800))  # more columns fit more by chance
        return SelectionDefaults(smoothing=3.0, penalty=penalty, chance_gain=4.0, searches_smoothed=True)

    def _linear_path(self, X: np.ndarray, y: np.ndarray, penalties: Sequence[float]) -> list[Linear]:
        return cox.ridge_path(X, RiskSets(y), penalties)

    def losses(self, raw: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Each row's share of the partial likelihood after calibration, also through others' risk sets."""
        sets = RiskSets(y)
        risks = risk_slope(raw, sets) * raw[:, 0]
        return sets.losses(risks) - sets.residuals(risks)

    def calibrate(
        self,
        raw: np.ndarray,
        y: np.ndarray,
        training: np.ndarray,
        model: Any = None,
        *,
        keep_slope: bool = False,
    ) -> RiskCalibration:
        return RiskCalibration.fit(raw, y, self.horizons, keep_slope=keep_slope)

    def formula(self, model: Linear, calibration: RiskCalibration) -> Formula:
        slope, intercepts = calibration.slope, model.intercepts - calibration.centre
        return Formula(Linear(slope * model.coefficients, slope * intercepts), ["risk"])

    def guess(self, training: np.ndarray, rows: int) -> np.ndarray:
        curve = kaplan_meier(training["time"], training["event"])
        steps_passed = np.searchsorted(curve["time"], self.horizons, "right")
        chances = np.append(1, curve["survival"])[steps_passed]
        return np.tile([0, 0, *chances], (rows, 1))  # every row has the mean risk, and is in the low group

    def baselines(self) -> dict[str, Baseline]:
        from raymeta.targets.baselines import for_survival

        return for_survival(self)

    def outcome_columns(self, y: np.ndarray) -> dict[str, np.ndarray]:
        return {"time": y["time"], "event": y["event"].astype(int)}

    def prediction_columns(self, predictions: np.ndarray) -> dict[str, np.ndarray]:
        chances = {f"survival_{time:.15g}": predictions[:, n] for n, time in enumerate(self.horizons, 2)}
        groups = np.array(RISK_GROUPS)[predictions[:, 1].astype(int)]
        return {"risk": predictions[:, 0], "risk_group": groups, **chances}

    def scorer(self, y: np.ndarray, sampling: Sampling) -> SurvivalScorer:
        return SurvivalScorer(y, sampling, self.horizons)

    def describe(self, calibration: RiskCalibration) -> dict[str, Any]:
        return {
            "task": self.task,
            "time": self.time,
            "horizons": self.horizons,
            "baseline_survival": np.exp(-calibration.hazards).tolist(),
            "risk_cut": calibration.cut,
        }
