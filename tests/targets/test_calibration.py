import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from raymeta.targets.calibration import ClassCalibration

SHARES = np.array([0.7, 0.2, 0.1])


def test_a_planted_overconfidence_is_undone():
    rng = np.random.default_rng(0)
    labels = rng.choice(3, 20_000, p=SHARES)
    likelihoods = rng.normal(size=(len(labels), 3)) + np.eye(3)[labels]  # unit Gaussians: x is the log odds
    calibration = ClassCalibration.fit(softmax(3 * likelihoods, axis=1), labels, shares=SHARES, balanced=True)
    probabilities = calibration.apply(softmax(3 * likelihoods, axis=1))
    assert calibration.sharpness == pytest.approx(1 / 3, abs=0.02)
    assert abs(probabilities - softmax(likelihoods + np.log(SHARES), axis=1)).mean() < 0.01
    assert (calibration.decide(probabilities) == likelihoods.argmax(axis=1)).mean() > 0.97


@given(st.integers(0, 1000), st.booleans())
def test_confident_noise_becomes_the_class_shares(seed, balanced):
    rng = np.random.default_rng(seed)
    labels, raw = rng.choice(3, 1000, p=SHARES), softmax(5 * rng.normal(size=(1000, 3)), axis=1)
    probabilities = ClassCalibration.fit(raw, labels, shares=SHARES, balanced=balanced).apply(raw)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert abs(probabilities - SHARES).mean() < 0.04


def test_a_clean_sweep_of_few_rows_claims_no_certainty():
    labels = np.arange(20) % 2
    raw = np.where(np.eye(2)[labels], 0.999, 0.001)
    probabilities = ClassCalibration.fit(raw, labels, shares=np.array([0.5, 0.5]), balanced=True).apply(raw)
    assert probabilities.max() == pytest.approx(11 / 12, abs=0.01)


def test_a_class_without_a_vote_is_not_impossible():
    rng, shares = np.random.default_rng(0), np.array([0.5, 0.5])
    labels = np.arange(400) % 2
    votes = rng.binomial(9, np.where(labels, 0.85, 0.1)) / 9
    votes[1] = 0  # one case among controls alone
    raw = np.column_stack([1 - votes, votes])
    calibration = ClassCalibration.fit(raw, labels, shares=shares, balanced=False)
    two, seven = calibration.apply(np.array([[7, 2], [2, 7]]) / 9)[:, 1]
    assert two < 0.1 and seven > 0.9
