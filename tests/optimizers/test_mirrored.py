"""Populations that are made from seeds, and the strategy that uses them."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from raymeta import minimize
from raymeta.optimizers.mirrored import MirroredPoints, MirroredStrategy


@given(dim=st.integers(1, 40), count=st.integers(2, 12), cut=st.integers(1, 11), seed=st.integers(0, 2**63))
def test_any_slice_is_part_of_the_same_population(dim, count, cut, seed):
    points = MirroredPoints(np.arange(dim, dtype=np.float32), 0.5, seed, count)
    cut = min(cut, count - 1)
    assert np.array_equal(np.concatenate([points[:cut], points[cut:]]), points[:])


def test_pairs_mirror_each_other_at_the_radius():
    centre = np.full(20_001, 3.0)
    changes = MirroredPoints(centre, 0.5, 0, 5)[:] - centre
    assert not changes[0].any() and np.allclose(changes[1::2], -changes[2::2])
    assert np.cov(changes[1::2]) == pytest.approx(0.25 * np.eye(2), abs=0.01)
    assert abs(changes[1].mean()) < 0.01


@pytest.mark.parametrize("dim", [5, 9000])
def test_directions_combine_as_the_points_show_them(dim):
    points, weights = MirroredPoints(np.zeros(dim), 1.0, 0, 8), np.array([0.5, -2, 1])
    assert points.combined(weights) == pytest.approx(weights @ points[:][1:7:2])


def test_what_is_sent_does_not_grow_with_the_population():
    small, large = (MirroredPoints(np.zeros(100), 1.0, 0, count) for count in (5, 5000))
    assert np.array_equal(large[:], pickle.loads(pickle.dumps(large))[:])
    assert len(pickle.dumps(large)) - len(pickle.dumps(small)) < 8


def test_only_the_order_of_values_matters():
    centres = []
    for transform in (np.sqrt, np.square):
        strategy = MirroredStrategy(30, 210, 7, np.random.default_rng(0))
        for _ in range(30):
            strategy.tell(transform(np.abs(strategy.ask()[:] - 1).sum(axis=1)))
        centres.append(strategy.centre)
    assert np.array_equal(*centres) and centres[0].mean() > 0.5


def test_it_descends_in_a_thousand_dimensions():
    optimum = np.random.default_rng(0).uniform(-4, 4, 1000)
    found = minimize(
        lambda x: np.square(x - optimum).mean(axis=1),
        [(-5, 5)] * 1000,
        "es",
        evaluations=8000,
        vectorized=True,
    )
    assert found.fun < 1  # a uniform point has 13.6
