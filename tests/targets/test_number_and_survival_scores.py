"""Scores of numbers and of survival, against outside values and definitions by pairs."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics
from statsmodels.duration.survfunc import SurvfuncRight, survdiff

from raymeta import survival_array
from raymeta.analysis.intervals import Sampling
from raymeta.analysis.survival_metrics import AtHorizon, censoring_weights, concordance, pairs_of, uno_weights
from raymeta.targets.number_scores import NumberScorer
from raymeta.targets.survival_scores import SurvivalScorer, calibration_bins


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
    return np.column_stack([risks, risks > 0, np.exp(-np.outer(np.exp(risks), horizons))])[None]


def summarize_survival(y, patients, folds, models, horizons, sites=None):
    return SurvivalScorer(y, Sampling.of(patients, folds, sites=sites), horizons).summarize(models)


def summarize_numbers(y, patients, folds, models, sites=None):
    scorer = NumberScorer(y, Sampling.of(patients, folds, sites=sites))
    return scorer.summarize({name: each[..., None] for name, each in models.items()})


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
    shifted = forecasts(risks)
    shifted[..., 0] += 10 * folds  # each fold's model has its own level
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


@given(st.integers(0, 10**6), st.sampled_from([1e-9, 1e-3, 1e12]), st.sampled_from([0, -50, 1e6]))
def test_no_score_depends_on_the_outcomes_unit_or_offset(seed, unit, offset):
    rng, rows = np.random.default_rng(seed), np.arange(60)
    y, predicted = rng.lognormal(size=60), rng.normal(1, 0.3, (2, 1, 60))

    def numbers(unit, offset):
        models = dict(zip(("raymeta", "mean"), (predicted + offset) * unit, strict=True))
        summary = summarize_numbers((y + offset) * unit, rows // 2, rows[None] // 2 % 5, models)
        ours, lead = summary["scores"]["raymeta"], summary["comparisons"]["mean"]
        errors = [end / unit for metric in ("rmse", "mae") for end in ours[metric].values()]
        return [*ours["r2"].values(), *errors, lead["low"], lead["high"], lead["p"]]

    assert numbers(unit, offset) == pytest.approx(numbers(1, 0), rel=1e-5, abs=1e-8)


@pytest.mark.parametrize("unit", [2.0**-30, 2.0**30])
def test_no_score_of_survival_depends_on_the_unit_of_time(unit):
    (y, risks), rows = cohort(3, 80, tied=True), np.arange(80)
    expected, found = (
        summarize_survival(
            survival_array(y["event"], each * y["time"]),
            rows,
            rows[None] % 5,
            {"m": forecasts(risks)},
            [each],
        )
        for each in (1, unit)
    )
    for key in ("scores", "risk_groups", "calibration_slope"):
        assert found[key] == expected[key]


def test_copies_of_a_patient_add_no_evidence_to_the_risk_groups():
    (y, risks), rows = cohort(4, 60), np.repeat(np.arange(60), 5)
    once = summarize_survival(y, np.arange(60), None, {"m": forecasts(risks)}, [1.0])["risk_groups"]
    assert once["log_rank_p"] == pytest.approx(survdiff(y["time"], y["event"], risks > 0)[1])
    copied = summarize_survival(y[rows], rows, None, {"m": forecasts(risks[rows])}, [1.0])["risk_groups"]
    assert np.log(copied["log_rank_p"]) == pytest.approx(np.log(once["log_rank_p"]), rel=0.05)
    assert copied["hazard_ratio"] == pytest.approx(once["hazard_ratio"], rel=0.05)


@pytest.mark.parametrize("held_out", [False, True])
def test_a_risk_that_only_marks_the_site_parts_no_groups(held_out):
    rng, sites = np.random.default_rng(0), np.arange(400) % 4
    y = survival_array(np.ones(400, bool), rng.exponential(np.exp(-1.0 * sites)))
    risks, folds = sites - 1.5 + rng.normal(0, 0.7, 400), sites if held_out else np.arange(400) % 5
    summary = summarize_survival(y, np.arange(400), folds[None], {"m": forecasts(risks)}, [0.2], sites)
    groups = summary["risk_groups"]
    assert survdiff(y["time"], y["event"], risks > 0)[1] < 1e-9
    assert groups["log_rank_p"] > 0.05 and groups["hazard_ratio"]["low"] < 1 < groups["hazard_ratio"]["high"]
    if held_out:
        assert groups["high"]["samples"] == 200
        assert summary["scores"]["m"]["c_index"]["mean"] == pytest.approx(0.5, abs=0.04)


def test_the_r2_of_held_out_sites_gets_no_credit_for_their_means():
    rng, sites = np.random.default_rng(0), np.arange(200) % 4
    y = 10 * sites + rng.normal(size=200)
    summary = summarize_numbers(y, np.arange(200), sites[None], {"m": 10.0 * sites[None]}, sites)
    assert summary["scores"]["m"]["r2"]["mean"] == pytest.approx(-0.02, abs=0.02)


@pytest.mark.parametrize("folded", [False, True])
def test_intervals_for_numbers_cover_with_log_normal_errors(folded):
    rng, rows, spread, found = np.random.default_rng(0), np.arange(80), np.sqrt(np.e * (np.e - 1)), []
    for _ in range(300):
        signal, noise = rng.normal(0, spread, 80), rng.lognormal(size=80) - np.exp(0.5)
        folds = rows[None] % 5 if folded else None
        found.append(summarize_numbers(signal + noise, rows, folds, {"m": signal[None]})["scores"]["m"])
    for metric, truth in (("r2", 0.5), ("rmse", spread)):
        assert covered([each[metric] for each in found], truth) >= 0.92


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
