"""Held-out risks and survival chances -> C, AUC and Brier score with intervals, calibration, the verdict."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from raymeta.analysis.influence import Design, Estimate
from raymeta.analysis.intervals import entry, normal_interval, wilson
from raymeta.analysis.survival import cox, kaplan_meier, log_rank
from raymeta.analysis.survival_metrics import AtHorizon, Pairs, pairs_of, uno_weights
from raymeta.analysis.verdict import verdict

RISK_GROUPS = ("low", "high")
MOST_BINS, EVENTS_PER_BIN = 10, 15
# Without signal a C varies like a proportion of three trials an event; shared training rows double that.
COHORT_TRIALS, FOLD_TRIALS = 3.0, 1.5


class Forecasts(NamedTuple):
    risks: np.ndarray  # (repeats, rows) log hazard ratios
    groups: np.ndarray  # (repeats, rows) indices into RISK_GROUPS
    survival: np.ndarray  # (repeats, rows, horizons)


def main_horizon(horizons: Sequence[float]) -> int:
    """The index of the horizon whose metrics stand among the scores."""
    return len(horizons) // 2


def summarize_survival(
    y: np.ndarray,
    patients: np.ndarray,
    folds: np.ndarray | None,
    forecasts: Mapping[str, Forecasts],
    horizons: Sequence[float],
) -> dict[str, Any]:
    """Score each model, and compare the first with each of the others. `folds` is None for a cohort.

    Each fold has its own model, so only rows of one fold are ranked against each other, and folds are
    averaged. The weights that make up for censoring come from all the rows.
    """
    design, (subject, *others) = Design.of(patients, folds), forecasts
    harrell = {
        model: _ranking(design, each.risks, lambda rows, risks: pairs_of(y[rows], risks))
        for model, each in forecasts.items()
    }
    by_horizon = [_at_horizon(y, design, forecasts, time, place) for place, time in enumerate(horizons)]
    main = by_horizon[main_horizon(horizons)]
    scores = {
        model: {"c_index": _share(design, harrell[model], y["event"]), **main["scores"][model]}
        for model in forecasts
    }
    comparisons = {
        name: design.comparison("c_index", harrell[subject].less(harrell[name])) for name in others
    }
    words = {"metric": "c_index", "title": "Harrell's C", "guess": "kaplan-meier"}
    return {
        "scores": scores,
        "comparisons": comparisons,
        "verdict": verdict(scores, comparisons, subject=subject, cohort=folds is None, **words),
        "tested": design.tested | {"events": int(y["event"].sum())},
        "horizon": main["horizon"],
        "by_horizon": by_horizon,
        "calibration_slope": _effect(y, forecasts[subject].risks[0]),
        "risk_groups": _risk_groups(y, forecasts[subject].groups[0]),
    }


def _ranking(design: Design, risks: np.ndarray, pairs: Callable[[np.ndarray, np.ndarray], Pairs]) -> Estimate:
    """The concordant share of `pairs(rows, their risks)`, averaged over the folds that have any."""
    values, influence = np.full(len(risks), np.nan), np.zeros(risks.shape)
    for repeat, folds in enumerate(design.folds):
        shares = []
        for rows in np.split(np.argsort(folds, kind="stable"), np.cumsum(np.bincount(folds))[:-1]):
            found = pairs(rows, risks[repeat, rows])
            if (total := found.comparable.sum() / 2) > 0:
                shares.append(found.share)
                influence[repeat, rows] = (found.concordant - found.share * found.comparable) / total
                # A fold's influences sum to 0 about its own share. This restores how far it is from the rest.
                influence[repeat, rows] += found.share / len(rows)
        if shares:
            values[repeat] = np.mean(shares)
            scored = np.bincount(folds, np.abs(influence[repeat])) > 0
            influence[repeat] -= (scored * values[repeat] / np.bincount(folds))[folds]
            influence[repeat] /= len(shares)
    return Estimate(values, influence)


def _share(design: Design, estimate: Estimate, rarer: np.ndarray) -> dict[str, float | None]:
    """A concordant share, with an interval no narrower than Wilson's for the patients in `rarer`."""
    mean, reach = float(np.clip(estimate.mean, 0, 1)), design.test(estimate)[0]
    trials = len(np.unique(design.patients[rarer])) * (COHORT_TRIALS if design.is_cohort else FOLD_TRIALS)
    low, high = wilson(np.array(mean), np.array(trials))
    return entry(mean, max(0, min(float(low), mean - reach)), min(1, max(float(high), mean + reach)))


def _at_horizon(
    y: np.ndarray, design: Design, forecasts: Mapping[str, Forecasts], horizon: float, place: int
) -> dict[str, Any]:
    state, weights, scores = AtHorizon.of(y, horizon), uno_weights(y, horizon), {}
    beyond = y["time"] > horizon
    followed = beyond.any() or y["event"][y["time"] == y["time"].max()].all()
    for model, each in forecasts.items():
        uno = _ranking(design, each.risks, lambda rows, risks: pairs_of(y[rows], risks, weights[rows]))
        auc = _ranking(design, each.risks, lambda rows, risks: state.take(rows).pairs(risks))
        brier = design.positive(Estimate.of_mean(state.squared_errors(each.survival[..., place])))
        scores[model] = {
            "uno_c": _share(design, uno, state.case),
            "auc": _share(design, auc, min(state.case, beyond, key=np.count_nonzero)),
            "brier": entry(*np.minimum(brier, 1) if followed else [np.nan] * 3),
        }
    chances = next(iter(forecasts.values())).survival[0, :, place]
    return {
        "horizon": horizon,
        "events": int(state.case.sum()),
        "at_risk": int(beyond.sum()),
        "scores": scores,
        "calibration": calibration_bins(y, chances, horizon),
    }


def calibration_bins(y: np.ndarray, survival: np.ndarray, horizon: float) -> list[dict[str, Any]]:
    """In bins of rising risk: the predicted chance of the event by `horizon`, and Kaplan and Meier's."""
    events = np.count_nonzero(y["event"] & (y["time"] <= horizon))
    count = int(np.clip(events // EVENTS_PER_BIN, 2, MOST_BINS))
    bins = np.searchsorted(np.sort(-survival), -survival) * count // len(y)
    return [
        {
            "samples": int(rows.sum()),
            "predicted": float(1 - survival[rows].mean()),
            "observed": _observed_risk(y[rows], horizon),
        }
        for rows in (bins == each for each in np.unique(bins))
    ]


def _observed_risk(y: np.ndarray, horizon: float) -> dict[str, float | None]:
    """With Wilson's interval for as many trials as give Greenwood's error: it has a width without events."""
    curve = kaplan_meier(y["time"], y["event"])
    passed = curve[curve["time"] <= horizon]
    survival = passed["survival"].iloc[-1] if len(passed) else 1.0
    if survival > 0 and y["time"].max() < horizon:
        return entry(np.nan, np.nan, np.nan)
    trials = np.count_nonzero(y["time"] >= horizon) / survival if survival > 0 else y["event"].sum()
    if 0 < survival < 1:
        trials = survival * (1 - survival) / passed["error"].iloc[-1] ** 2
    low, high = wilson(np.array(1 - survival), np.array(trials))
    return entry(1 - survival, max(0, float(low)), min(1, float(high)))


def _effect(
    y: np.ndarray, term: np.ndarray, scale: Callable[..., Any] = np.asarray
) -> dict[str, float | None]:
    """The Cox coefficient of one term, with Wald's interval."""
    coefficient, error, _ = cox(y["time"], y["event"], term[:, None].astype(float))
    return entry(*scale(normal_interval(coefficient, error)))


def _risk_groups(y: np.ndarray, groups: np.ndarray) -> dict[str, Any]:
    p = log_rank(y["time"], y["event"], groups == 1)
    sizes = {
        name: {"samples": int(np.sum(groups == code)), "events": int(y["event"][groups == code].sum())}
        for code, name in enumerate(RISK_GROUPS)
    }
    return {**sizes, "hazard_ratio": _effect(y, groups, np.exp), "log_rank_p": None if np.isnan(p) else p}
