"""Scores of numbers and of survival, against outside values and definitions by pairs."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics
from statsmodels.duration.survfunc import SurvfuncRight

from raymeta import survival_array
from raymeta.analysis.number_scores import summarize_numbers
from raymeta.analysis.survival_metrics import AtHorizon, censoring_weights, concordance, pairs_of, uno_weights
from raymeta.analysis.survival_scores import Forecasts, calibration_bins, summarize_survival


def cohort(seed, rows, *, tied=False, effect=1.0):
    rng = np.random.default_rng(seed)
    risks = rng.normal(size=rows)
    time, censoring = rng.exponential(np.exp(-effect * risks)), rng.exponential(2, rows)
    event, time = time < censoring, np.minimum(time, censoring)
    return (
        (survival_array(event, time.round(1)), risks.round())
        if tied
        else (survival_array(event, time), risks)
    )


def forecasts(risks, horizons=(1.0,)):
    return Forecasts(risks[None], (risks > 0)[None], np.exp(-np.outer(np.exp(risks), horizons))[None])


@settings(max_examples=30)
@given(st.integers(0, 10**6), st.integers(1, 70), st.booleans())
def test_concordance_counts_what_a_loop_over_pairs_does(seed, rows, tied):
    y, risks = cohort(seed, rows, tied=tied)
    time, event, weights = y["time"], y["event"], uno_weights(y, 1.0)
    first = event[:, None] & ((time[:, None] < time) | ((time[:, None] == time) & ~event))
    right = (1 + np.sign(risks[:, None] - risks)) / 2
    for found, pairs in (
        (pairs_of(y, risks), 1 * first),
        (pairs_of(y, risks, weights), first * weights[:, None]),
    ):
        np.testing.assert_allclose(found.comparable, (pairs + pairs.T).sum(axis=1), atol=1e-9)
        np.testing.assert_allclose(
            found.concordant, (pairs * right + (pairs * right).T).sum(axis=1), atol=1e-9
        )


def test_censoring_weights_auc_and_brier_match_statsmodels_and_scikit_learn():
    y, risks = cohort(0, 200)
    curve = SurvfuncRight(y["time"], ~y["event"])
    weights = censoring_weights(y, curve.surv_times[:-1], before=False)
    np.testing.assert_allclose(1 / weights, curve.surv_prob[:-1])
    state, chances = AtHorizon.of(y, 1.0), np.exp(-np.exp(risks))
    assert state.weights.mean() == pytest.approx(1)
    weighted = {"sample_weight": state.weights}
    assert state.pairs(risks.round()).share == pytest.approx(
        metrics.roc_auc_score(state.case, risks.round(), **weighted)
    )
    assert state.squared_errors(chances).mean() == pytest.approx(
        metrics.brier_score_loss(~state.case, chances, **weighted)
    )


def test_true_chances_are_calibrated_and_folds_are_ranked_apart():
    y, risks = cohort(1, 3000)
    folds = np.arange(3000)[None] % 5
    shifted = forecasts(risks)._replace(risks=risks + 10 * folds)  # each fold's model has its own level
    models = {"raymeta": forecasts(risks), "shifted": shifted, "kaplan-meier": forecasts(0 * risks)}
    summary = summarize_survival(y, np.arange(3000), folds, models, [1.0])
    by_fold = np.mean([concordance(y[fold::5], risks[fold::5]) for fold in range(5)])
    assert summary["scores"]["shifted"]["c_index"]["mean"] == pytest.approx(by_fold)
    assert summary["scores"]["kaplan-meier"]["c_index"]["mean"] == 0.5
    assert [each["outcome"] for each in summary["comparisons"].values()] == ["no clear difference", "better"]
    assert summary["calibration_slope"]["low"] < 1 < summary["calibration_slope"]["high"]
    assert summary["risk_groups"]["hazard_ratio"]["low"] > 3
    bins = summary["by_horizon"][0]["calibration"]
    assert sum(each["observed"]["low"] < each["predicted"] < each["observed"]["high"] for each in bins) >= 8


def test_a_horizon_past_the_follow_up_and_a_cohort_without_events_have_no_scores():
    y, risks = cohort(2, 40)
    y["event"] = False
    summary = summarize_survival(y, np.arange(40), None, {"raymeta": forecasts(risks, [99])}, [99])
    assert all(score["mean"] is None for score in summary["scores"]["raymeta"].values())
    assert "cannot be computed" in json.dumps(summary, allow_nan=False)
    assert calibration_bins(y, np.full(40, 0.9), 0.1)[0]["observed"]["high"] > 0.05


def test_scores_of_numbers_match_scikit_learn():
    rng = np.random.default_rng(0)
    y = rng.normal(50, 10, 100)
    predicted = y + rng.normal(0, 5, (2, 100))
    folds = np.array([rng.permutation(100) % 5 for _ in range(2)])
    summary = summarize_numbers(y, np.arange(100), folds, {"raymeta": predicted, "mean": 0 * predicted + 50})
    peers = {
        "r2": metrics.r2_score,
        "rmse": metrics.root_mean_squared_error,
        "mae": metrics.mean_absolute_error,
    }
    for metric, peer in peers.items():
        assert summary["scores"]["raymeta"][metric]["mean"] == pytest.approx(
            np.mean([peer(y, p) for p in predicted])
        )
    assert summary["comparisons"]["mean"]["outcome"] == "better"


def covered(entries, truth):
    return np.mean([each["low"] <= truth <= each["high"] for each in entries])


@pytest.mark.parametrize("folded", [False, True])
def test_intervals_for_numbers_cover_with_repeated_patients(folded):
    rng, patients, found = np.random.default_rng(0), np.arange(180) // 3, []
    for _ in range(200):
        signal, noise = rng.normal(size=(2, 60))[:, patients]
        folds = patients[None] % 5 if folded else None
        found.append(summarize_numbers(signal + noise, patients, folds, {"m": signal[None]})["scores"]["m"])
    for metric, truth in (("r2", 0.5), ("rmse", 1), ("mae", stats.halfnorm.mean())):
        assert covered([each[metric] for each in found], truth) >= 0.91


@pytest.mark.slow
def test_intervals_for_survival_cover():
    def scores(seed, rows):
        y, risks = cohort(seed, rows)
        return summarize_survival(y, np.arange(rows), None, {"m": forecasts(risks)}, [1.0])["scores"]["m"]

    truth, found = scores(0, 20_000), [scores(seed, 100) for seed in range(1, 121)]
    for metric, score in truth.items():
        assert covered([each[metric] for each in found], score["mean"]) >= 0.91
        assert np.mean([each[metric]["high"] - each[metric]["low"] for each in found]) < 0.25
