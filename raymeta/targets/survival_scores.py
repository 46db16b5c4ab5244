"""The scores of survival. A prediction is the risk, its group, and the chance of no event by each horizon."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypedDict

import numpy as np

from raymeta.analysis.calibration import cox_slope, hazard_intercept
from raymeta.analysis.estimates import Estimate, Scale, concordant_share, rows_by_code
from raymeta.analysis.intervals import Score, normal_interval, score_of, undefined, wilson
from raymeta.analysis.metrics import brier_score
from raymeta.analysis.survival import above_median, cox, hazard_ratios, kaplan_meier, log_rank
from raymeta.analysis.survival_metrics import AtHorizon, pairs_of, uno_weights
from raymeta.targets.scorer import CalibrationLine, Scorer, Scores, Tested

RISK, GROUP, FIRST_CHANCE = 0, 1, 2  # the columns of a prediction
RISK_GROUPS = ("low", "high")
TIMED_METRICS = ("uno_c", "auc", "brier")
MOST_BINS, EVENTS_PER_BIN = 10, 15


class TestedWithEvents(Tested):
    events: int


class CalibrationBin(TypedDict):
    samples: int
    predicted: float
    observed: Score


class HorizonScores(TypedDict):
    horizon: float
    events: int
    at_risk: int
    scores: dict[str, dict[str, Score]]  # by model, then by metric
    calibration: list[CalibrationBin]


class RiskGroup(TypedDict):
    samples: int
    events: int


class RiskGroups(TypedDict):
    low: RiskGroup
    high: RiskGroup
    stratified: bool  # whether only patients of one site are compared
    hazard_ratio: Score
    log_rank_p: float | None


class SurvivalScores(Scores):
    horizon: float
    by_horizon: list[HorizonScores]
    calibration_slope: Score
    risk_groups: RiskGroups


@dataclass(frozen=True)
class SurvivalScorer(Scorer):
    """The calibration and the risk groups are those of the first model in the first repeat."""

    metrics, primary, title, guess = ("c_index", *TIMED_METRICS), "c_index", "Harrell's C", "kaplan-meier"

    horizons: Sequence[float]

    @property
    def main(self) -> int:
        """The place of the horizon whose metrics stand among the scores."""
        return len(self.horizons) // 2

    @property
    def tested(self) -> TestedWithEvents:
        return TestedWithEvents(**super().tested, events=int(self.y["event"].sum()))

    def measure(self, metric: str, y: np.ndarray, predictions: np.ndarray, folds: np.ndarray) -> Estimate:
        return self._measure_at(self.main, metric, y, predictions, folds)

    def summarize(self, models: Mapping[str, np.ndarray]) -> SurvivalScores:
        summary, ours = super().summarize(models), next(iter(models.values()))[0]
        return SurvivalScores(
            **summary,
            horizon=self.horizons[self.main],
            by_horizon=[self._at_horizon(place, models) for place in range(len(self.horizons))],
            calibration_slope=self.calibration(ours)[0]["slope"],
            risk_groups=self.risk_groups(ours),
        )

    def _measure_at(
        self, place: int, metric: str, y: np.ndarray, predictions: np.ndarray, folds: np.ndarray
    ) -> Estimate:
        horizon, risks = self.horizons[place], predictions[:, RISK]
        if metric == "c_index":
            return concordant_share(folds, lambda rows: pairs_of(y[rows], risks[rows]))
        if metric == "uno_c":
            weights = uno_weights(y, horizon)
            return concordant_share(folds, lambda rows: pairs_of(y[rows], risks[rows], weights[rows]))
        state = AtHorizon.of(y, horizon)
        if metric == "auc":
            return concordant_share(folds, lambda rows: state.take(rows).pairs(risks[rows]))
        brier = brier_score(state.squared_errors(predictions[:, FIRST_CHANCE + place]))
        last = y["time"].max()
        followed = last > horizon or y["event"][y["time"] == last].all()
        return replace(brier, value=brier.value if followed else np.array(np.nan), scale=Scale.LOSS)

    def _at_horizon(self, place: int, models: Mapping[str, np.ndarray]) -> HorizonScores:
        def score(metric: str, predictions: np.ndarray) -> Score:
            measure = partial(self._measure_at, place, metric)
            return self.sampling.score(self._over_sites_and_repeats(measure, predictions))

        horizon, ours = self.horizons[place], next(iter(models.values()))[0]
        return HorizonScores(
            horizon=horizon,
            events=int(np.sum(self.y["event"] & (self.y["time"] <= horizon))),
            at_risk=int(np.sum(self.y["time"] > horizon)),
            scores={
                model: {metric: score(metric, predictions) for metric in TIMED_METRICS}
                for model, predictions in models.items()
            },
            calibration=calibration_bins(self.y, ours[:, FIRST_CHANCE + place], horizon, self.design_effect),
        )

    @property
    def design_effect(self) -> float:
        """How many times too small the variance is that takes the rows as independent."""
        return len(self.y) / self.sampling.effective_patients

    def calibration(self, predictions: np.ndarray) -> list[CalibrationLine]:
        """The intercept is at the main horizon. The slope is the Cox coefficient of the risk score."""
        observed = _observed_risk(self.y, self.horizons[self.main], self.design_effect)
        intercept = hazard_intercept(predictions[:, FIRST_CHANCE + self.main], observed)
        slope = cox_slope(predictions[:, RISK], self.y, self.sampling.effective_patients, self.strata)
        return [CalibrationLine(label=None, intercept=intercept, slope=slope)]

    def risk_groups(self, predictions: np.ndarray) -> RiskGroups:
        """A new site's risks may all lie on one side of the training cut, so it is cut at its own median."""
        sites, by_site = self.sampling.sites, self.sampling.holds_out_sites
        high = above_median(predictions[:, RISK], sites) if by_site else predictions[:, GROUP] == 1
        p = log_rank(self.y["time"], self.y["event"], high, sites, self.design_effect)
        coefficient, error, _ = cox(self.y["time"], self.y["event"], high[:, None].astype(float), sites)
        ratio = hazard_ratios(normal_interval(coefficient, error * np.sqrt(self.design_effect)))
        low_group, high_group = (
            RiskGroup(samples=int(rows.sum()), events=int(self.y["event"][rows].sum()))
            for rows in (~high, high)
        )
        return RiskGroups(
            low=low_group,
            high=high_group,
            stratified=bool(sites.any()),
            hazard_ratio=score_of(*ratio),
            log_rank_p=None if np.isnan(p) else p,
        )


def calibration_bins(
    y: np.ndarray, survival: np.ndarray, horizon: float, design_effect: float = 1.0
) -> list[CalibrationBin]:
    """In bins of rising risk: the predicted chance of the event by `horizon`, and Kaplan and Meier's."""
    events = np.count_nonzero(y["event"] & (y["time"] <= horizon))
    count = int(np.clip(events // EVENTS_PER_BIN, 2, MOST_BINS))
    bins = np.searchsorted(np.sort(-survival), -survival) * count // len(y)
    return [
        CalibrationBin(
            samples=len(rows),
            predicted=float(1 - survival[rows].mean()),
            observed=_observed_risk(y[rows], horizon, design_effect),
        )
        for rows in rows_by_code(bins)
    ]


def _observed_risk(y: np.ndarray, horizon: float, design_effect: float) -> Score:
    """With Wilson's interval for as many trials as give Greenwood's error: it has a width without events."""
    curve = kaplan_meier(y["time"], y["event"])
    passed = curve[curve["time"] <= horizon]
    survival = passed["survival"].iloc[-1] if len(passed) else 1.0
    if survival > 0 and y["time"].max() < horizon:
        return undefined()
    if survival == 1:
        trials = np.count_nonzero(y["time"] >= horizon)
    elif survival == 0:
        trials = y["event"].sum()
    else:
        trials = survival * (1 - survival) / passed["error"].iloc[-1] ** 2
    low, high = wilson(1 - survival, trials / design_effect)
    return score_of(1 - survival, float(low), float(high))
