import json

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from raymeta.descriptions import as_json
from raymeta.preprocessing.scales import STANDARD, steps_of
from raymeta.preprocessing.sites import CentreSites, ScaleSites
from raymeta.preprocessing.step import Preprocessing, Samples


def centred(values, batch, **roles):
    samples = Samples(values.astype(np.float32), batch=batch, **roles)
    return CentreSites.fit(samples).apply(samples).values


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(2, 6))
def test_large_shifts_go_and_what_differs_within_a_site_stays(seed, sites):
    rng = np.random.default_rng(seed)
    batch = rng.permutation(np.arange(300) % sites)
    values = rng.normal(size=(300, 4)) + 20 * batch[:, None]
    values[rng.random(values.shape) < 0.1] = np.nan
    expected = values - pd.DataFrame(values).groupby(batch).transform("mean") + np.nanmean(values, axis=0)
    np.testing.assert_allclose(centred(values, batch), expected, atol=0.02)


def test_small_batches_without_an_effect_add_no_noise():
    values = np.random.default_rng(0).normal(size=(300, 50))
    assert np.std(centred(values, np.arange(300) // 3) - values) < 0.1  # plain centring would give 0.58
    np.testing.assert_allclose(centred(values, np.arange(300)), values, atol=1e-6)


def test_a_copy_of_the_site_says_nothing_unless_it_is_a_covariate():
    batch = np.arange(60) % 3
    values = np.column_stack([0.1 * batch + 7, 0.1 * batch + 7, batch]).astype(np.float32)
    samples = Samples(values.copy(), categorical=(2,), batch=batch, covariates=(1,))
    fitted, X = Preprocessing.fit(steps_of(STANDARD, has_sites=True), samples)
    assert fitted.free == (1,) and np.flatnonzero(X.any(axis=0)).tolist() == [1]

    saved = Preprocessing.from_state(json.loads(json.dumps(as_json(fitted.to_state()))))
    for sites in (batch, None, np.full(60, -1), np.full(60, 9)):
        np.testing.assert_array_equal(saved.apply(values, sites), X)


def scaled(values, batch, **roles):
    samples = Samples(values.astype(np.float32), batch=batch, **roles)
    return ScaleSites.fit(samples).apply(samples).values


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.floats(3, 100))
def test_a_platform_with_another_unit_gets_the_same_spread_but_a_covariate_keeps_its_own(seed, unit):
    batch = np.arange(600) % 2
    values = np.random.default_rng(seed).normal(size=(600, 4)) * np.where(batch, unit, 1)[:, None]
    spreads = pd.DataFrame(scaled(values, batch, covariates=(0,))).groupby(batch).std()
    np.testing.assert_allclose(spreads.loc[1] / spreads.loc[0], [unit, 1, 1, 1], rtol=0.2)


def test_spreads_that_differ_by_chance_or_in_small_batches_stay():
    rng = np.random.default_rng(0)
    values, batch = rng.normal(size=(300, 200)), np.arange(300) % 3
    assert np.mean(scaled(values, batch) == values.astype(np.float32)) > 0.98

    small = np.arange(300) // 10
    values *= 1 + small[:, None]
    np.testing.assert_array_equal(scaled(values, small), values.astype(np.float32))
