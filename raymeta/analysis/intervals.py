"""95% intervals and tests for any estimate. They count patients, and allow for folds and for sites."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self, TypedDict

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from raymeta.analysis.estimates import Estimate, Scale, as_counts, as_shares

ALPHA = 0.05
Z = float(ndtri(1 - ALPHA / 2))
# In cross-validation, patient i trains the model that scores j, and j the one that scores i. So their errors
# are correlated, and where the model has learned only noise, that doubles the variance of a score. A call
# keeps only the sign of that noise, and so adds a little over 2/pi of the variance and not all of it.
SHARED_TRAINING, SHARED_BY_CALLS = 1.0, 0.7
# The final model learns from more patients than a fold's, so it tends to be better than they score. A score's
# interval leans that way by so many standard errors: the most that leaves each end a one-sided 95% bound.
LEAN = 0.3
_LARGEST_LOG_FACTOR = 10  # keeps the interval of an error finite


class Score(TypedDict):
    """A number with its 95% interval, as JSON holds it. None is what the rows cannot define."""

    mean: float | None
    low: float | None
    high: float | None


class Difference(Score):
    p: float | None


def score_of(mean: float, low: float, high: float) -> Score:
    def plain(value: float) -> float | None:
        return float(value) if np.isfinite(mean) and np.isfinite(value) else None

    return Score(mean=plain(mean), low=plain(low), high=plain(high))


def undefined() -> Score:
    return Score(mean=None, low=None, high=None)


def normal_interval(mean: float, error: float) -> np.ndarray:
    """The mean, and the low and high end of Wald's interval."""
    return mean + Z * error * np.array([0, -1, 1])


def wilson(share: np.ndarray | float, trials: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's score interval of a proportion. No trials give 0 to 1."""
    centre = share * trials + Z**2 / 2
    reach = Z * np.sqrt(trials * share * (1 - share) + Z**2 / 4)
    low, high = (centre - reach) / (trials + Z**2), (centre + reach) / (trials + Z**2)
    return np.clip(low, 0, share), np.clip(high, share, 1)  # against rounding


class StandardError(NamedTuple):
    size: float
    df: float

    def reach(self, alpha: float = ALPHA) -> float:
        """How far Student's interval reaches to each side."""
        return float(stdtrit(self.df, 1 - alpha / 2)) * self.size

    def p(self, value: float) -> float:
        """The two-sided p-value of `value`, if the truth is 0."""
        return float(2 * stdtr(self.df, -abs(value) / self.size)) if self.size else float(value == 0)


@dataclass(frozen=True)
class Sampling:
    """How the scored rows came about: whose they are, where they were measured, and when held out."""

    groups: np.ndarray  # (rows,) the independent units: patients, joined where their samples are copies
    folds: np.ndarray  # (repeats, rows); a cohort is one fold, as one model scored it all
    sites: np.ndarray  # (rows,)
    patients: np.ndarray  # (rows,) only to be counted

    @classmethod
    def of(
        cls,
        groups: np.ndarray,
        folds: np.ndarray | None = None,
        *,
        sites: np.ndarray | None = None,
        patients: np.ndarray | None = None,
    ) -> Self:
        """From codes of any kind. By default the `patients` are the `groups`."""

        def numbered(codes: np.ndarray | None) -> np.ndarray:
            return np.zeros(len(groups), int) if codes is None else np.unique(codes, return_inverse=True)[1]

        repeats = [numbered(None)] if folds is None else [numbered(repeat) for repeat in folds]
        patients = groups if patients is None else patients
        return cls(numbered(groups), np.array(repeats), numbered(sites), numbered(patients))

    def among(self, rows: np.ndarray) -> Self:
        return self.of(
            self.groups[rows], self.folds[:, rows], sites=self.sites[rows], patients=self.patients[rows]
        )

    @cached_property
    def is_cohort(self) -> bool:
        return not self.folds.any()

    @cached_property
    def holds_out_sites(self) -> bool:
        """Whether each fold is a site. Scores then stand for a new one."""
        return not self.is_cohort and bool((self.folds == self.sites).all())

    @cached_property
    def within_sites(self) -> bool:
        """Whether scores are formed site by site. Otherwise the folds mix the sites as new patients would."""
        return self.holds_out_sites or (self.is_cohort and bool(self.sites.any()))

    def in_words(self) -> str:
        """How the intervals of a cross-validation are made, for the methods of a paper."""
        sites = ", or from the spread between sites where that was wider" if self.holds_out_sites else ""
        return (
            "95% confidence intervals were derived from each patient's influence on the score, with the "
            f"variance raised for the training samples that the folds share{sites}"
        )

    @cached_property
    def effective_patients(self) -> float:
        """The independent rows that these are worth at least, for a formula that assumes such rows."""
        return self._independent_rows / (1 + self._shared_training(Scale.SHARE))

    @cached_property
    def _independent_rows(self) -> float:
        return float(as_counts(self._group_sizes).sum())

    @cached_property
    def _group_sizes(self) -> np.ndarray:
        return np.bincount(self.groups)

    def _shared_training(self, scale: Scale) -> float:
        """The share that the folds' common training rows add to the variance between patients."""
        if self.is_cohort:
            return 0.0
        if scale not in (Scale.CALLS, Scale.CORRELATION):
            return SHARED_TRAINING
        # The mean of several calls of a patient, by samples or by repeats, is no mere sign.
        single = len(self._group_sizes) / self.folds.size
        return single * SHARED_BY_CALLS + (1 - single) * SHARED_TRAINING

    def score(self, estimate: Estimate) -> Score:
        """The interval that suits the estimate's scale, and never leaves it."""
        value = float(estimate.value)
        if np.isnan(value):
            return undefined()
        match estimate.scale:
            case Scale.CALLS | Scale.SHARE:
                return score_of(*self._share(estimate, lowest=0))
            case Scale.CORRELATION:
                return score_of(*self._share(estimate, lowest=-1))
            case Scale.ERROR:
                return score_of(value, *self._error(estimate, value))
            case Scale.LOSS:
                return score_of(*np.minimum([value, *self._error(estimate, value)], 1))
            case Scale.EXPLAINED:
                # It is a lead over the mean, which a model that has learned little hardly differs from.
                low, high = self._error(estimate, 1 - value, self._disagreement(estimate) * (1 - value) ** 2)
                return score_of(value, 1 - high, 1 - low)

    def difference(self, estimate: Estimate) -> Difference:
        """The interval of a paired difference, and its test against 0."""
        value = float(estimate.value)
        if np.isnan(value):
            return Difference(**undefined(), p=None)
        error = self._standard_error(estimate, added=self._disagreement(estimate))
        # A rare class brings most of the variance, so its few patients set the df (Satterthwaite 1946).
        variances = np.bincount(self.groups, estimate.weights) ** 2
        error = error._replace(df=min(error.df, max(as_counts(variances).sum() - 1, 1)))
        reach = error.reach()
        return Difference(**score_of(value, value - reach, value + reach), p=error.p(value))

    def selected_reach(self, estimate: Estimate, share_selected: float) -> float:
        """How far an estimate may be too high, if it is among a share that was picked for being high.

        The level falls by that share, which bounds the false coverage rate (Benjamini and Yekutieli 2005).
        """
        variance, df = _variance_between(self.groups, estimate)
        return StandardError(np.sqrt(variance), df).reach(ALPHA * share_selected)

    def _share(self, estimate: Estimate, lowest: float) -> tuple[float, float, float]:
        """Wilson's interval for as many trials as would be as precise. It covers that for the patients."""
        span = 1 - lowest
        share = float(np.clip((estimate.value - lowest) / span, 0, 1))
        patients, spread = self._trials(estimate), share * (1 - share)
        low, high = wilson(share, patients)
        if spread and patients:
            error = self._standard_error(estimate, least=span**2 * spread / patients)
            trials = min(patients, spread / (error.reach() / Z / span) ** 2) if error.size else patients
            ends = self._leaning(estimate, share, trials)
            low, high = np.minimum(low, ends[0]), np.maximum(high, ends[1])
        return lowest + span * share, lowest + span * float(low), lowest + span * float(high)

    def _leaning(self, estimate: Estimate, share: float, trials: float) -> tuple[np.ndarray, np.ndarray]:
        """Wilson's interval, moved towards the score of a final model that more patients have improved."""
        upright = wilson(share, trials)
        is_guess = share == estimate.chance and not estimate.influence.any()
        if self.is_cohort or is_guess or not trials:
            return upright
        lean = LEAN * np.sqrt(share * (1 - share) / trials)
        centre = share - lean if estimate.lower_is_better else share + lean
        low, high = wilson(float(np.clip(centre, 0, 1)), trials)
        # A model that has learned nothing does not improve, so the lean is no ground to rule that out.
        if upright[0] <= estimate.chance:
            low = np.minimum(low, estimate.chance)
        return low, high

    def _error(self, estimate: Estimate, error: float, added: float = 0.0) -> tuple[float, float]:
        """Errors are skewed, so their interval is even on a log scale."""
        if not error > 0:
            return error, error
        reach = self._standard_error(estimate, added=added).reach() / error
        if estimate.scale is Scale.ERROR:
            # A sample that lacks large errors also hides how much they vary, so normal ones set a floor.
            df = max(self._independent_rows - 1, 1)
            reach = max(reach, StandardError(1 / np.sqrt(2 * df), df).reach())
        reach = min(reach, _LARGEST_LOG_FACTOR)
        lean = 0 if self.is_cohort else LEAN * reach / Z
        return error * np.exp(-reach - lean), (error + estimate.unseen) * np.exp(reach)

    def _disagreement(self, estimate: Estimate) -> float:
        """The variance of one more patient each way on whom two models differ by a large step.

        Models that predict every patient here alike may yet differ (Bonett and Price 2012).
        """
        return 2 * (estimate.step / max(self._trials(estimate), 1)) ** 2

    def _trials(self, estimate: Estimate) -> float:
        """The patients behind an estimate: for a sensitivity, those of the class."""
        patients = as_counts(np.bincount(self.groups, estimate.weights) / self._group_sizes).sum()
        return float(min(patients, estimate.most_trials))

    def _standard_error(self, estimate: Estimate, *, least: float = 0.0, added: float = 0.0) -> StandardError:
        """That between patients, or between held-out sites if that leaves more doubt.

        What the folds share is reckoned on at `least` that variance, as a few patients can hide theirs.
        """
        variance, df = _variance_between(self.groups, estimate)
        if not self.is_cohort:
            variance += self._shared_training(estimate.scale) * max(variance, least)
        errors = [StandardError(np.sqrt(variance + added), df)]
        if self.holds_out_sites:
            variance, df = _variance_between(self.sites, estimate)
            errors.append(StandardError(np.sqrt(variance), df))
        return max(errors, key=StandardError.reach)


def _variance_between(units: np.ndarray, estimate: Estimate) -> tuple[float, float]:
    """The estimate's variance if `units` (rows,) are independent, and its degrees of freedom.

    A unit pulls the estimate towards itself, and so hides that share of its own deviation (Bell and
    McCaffrey 2002).
    """
    influence = np.bincount(units, estimate.influence)
    leverage = as_shares(np.bincount(units, estimate.weights))
    if np.count_nonzero(leverage) < 2:
        return np.inf, 1.0
    return float((influence**2 / (1 - leverage)).sum()), max(1 / float(leverage @ leverage) - 1, 1.0)
