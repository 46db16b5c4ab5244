import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm, rankdata
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from raymeta.descriptions import as_json
from raymeta.preprocessing.encode import MOST_LEVELS, UNMEASURED
from raymeta.preprocessing.rank_scale import RankScale
from raymeta.preprocessing.scales import LOGGED, SCALES, STANDARD, standard_scale
from raymeta.preprocessing.step import Preprocessing, Samples, Step


def saved_and_read(preprocessing):
    return Preprocessing.from_state(json.loads(json.dumps(as_json(preprocessing.to_state()))))


def test_numbers_match_scikit_learn():
    rng = np.random.default_rng(0)
    values = np.where(rng.random((90, 6)) < 0.2, np.nan, rng.normal(1000, 5, (90, 6))).astype("f4")
    expected = make_pipeline(StandardScaler(), SimpleImputer()).fit(values[:60].astype("f8"))
    result = standard_scale(values[:60]).apply(values[60:])
    np.testing.assert_allclose(result[:, ::2], expected.transform(values[60:].astype("f8")), atol=1e-4)
    gaps = StandardScaler().fit(np.isnan(values[:60])).transform(np.isnan(values[60:]))
    np.testing.assert_allclose(result[:, 1::2], gaps, atol=1e-4)
    assert result.dtype == np.float32


def test_gaps_are_part_of_their_feature_but_an_unmeasured_one_says_nothing():
    values = np.random.default_rng(0).normal(size=(40, 3))
    values[::2, 1] = values[0, 2] = np.nan
    fitted = saved_and_read(standard_scale(values))
    assert fitted.sources.tolist() == [0, 1, 1, 2]
    assert fitted.apply([[0, np.nan, 0], [0, UNMEASURED, 0]])[:, 1:3].tolist() == [[0, 1], [0, 0]]


def test_constant_and_empty_columns_are_zero_for_any_row():
    fitted = standard_scale(np.tile([0.1, np.nan, np.nan], (9, 1)), [2])
    assert not fitted.apply([[5, 5, 5]]).any()


def test_categories_are_one_hot_with_bounded_width():
    rows = np.arange(3000)
    values = np.column_stack([rows % 2, rows / 7, np.where(rows % 4, rows % 4, np.nan), rows % 100])
    fitted = standard_scale(values, (0, 2, 3))
    assert np.bincount(fitted.sources).tolist() == [1, 1, 4, MOST_LEVELS]
    result = fitted.apply(values)
    np.testing.assert_allclose([result.mean(axis=0), result.std(axis=0) - 1], 0, atol=1e-3)
    assert (result[:8, 2:6].argmax(axis=1) == rows[:8] % 4).all()
    unseen = fitted.apply([[2, 0, 9, 100]])[0]
    assert not unseen[[0, 2, 3, 4, 5]].any()
    np.testing.assert_array_equal(unseen[6:], result[99, 6:])
    restored = saved_and_read(fitted)
    np.testing.assert_array_equal(restored.apply(values), result)


@pytest.mark.parametrize("seed", range(3))
def test_the_rank_scale_gives_skewed_features_normal_scores(seed):
    rng = np.random.default_rng(seed)
    values = np.exp(rng.normal(size=(400, 5))).astype(np.float32)
    values[:, 4] = rng.normal(size=400) + 6 * (np.arange(400) % 2)
    values[:160, 1], values[:50, 2], values[:, 3] = 0, np.nan, rng.integers(3, size=400)
    scores = RankScale.fit(Samples(values, (3,))).apply(Samples(values.copy())).values
    expected = norm.ppf(rankdata(values[:, :2], axis=0) / 401)
    np.testing.assert_allclose(scores[:, :2], expected, atol=0.3)
    assert scores[160:, 1].min() - scores[0, 1] > 0.5  # not detected stays apart from the lowest detected
    assert (np.diff(scores[np.argsort(values[:, 0]), 0]) >= 0).all()
    assert np.isnan(scores[:, 2]).sum() == 50 and (scores[:, 3:] == values[:, 3:]).all()


def test_the_rank_scale_takes_constant_and_empty_columns_and_outliers():
    values = np.column_stack([np.ones(5), np.full(5, np.nan), np.arange(5)]).astype(np.float32)
    new = np.array([[7, 1, 1e30], [1, np.nan, 4]], np.float32)
    scores = RankScale.fit(Samples(values)).apply(Samples(new)).values
    np.testing.assert_array_equal(scores, [[1, 1, 4], [1, np.nan, 4]])


def mixed_table(seed, rows=200):
    """A number, a skewed one, one with gaps, and categories: of two levels, with gaps, and with rare ones."""
    rng = np.random.default_rng(seed)
    values = rng.normal(5, 2, (rows, 6))
    values[:, 1] = np.exp(values[:, 1] / 2)
    values[:, 3], values[:, 4], values[:, 5] = rng.integers([[2], [3], [4]], size=(3, rows))
    values[:2, 5] = 4, 5
    values[:, [2, 4]] = np.where(rng.random((rows, 2)) < 0.2, np.nan, values[:, [2, 4]])
    return values.astype(np.float32)


def by_hand(terms, row):
    """A formula's value, as its reader would work it out."""
    named = {(term.column, term.level) for term in terms if term.kind == "level"}

    def variable(term):
        value = 1 if term.kind == "intercept" else row[term.column]
        if np.isnan(value) or term.kind == "missing":
            return np.isnan(value) and term.kind == "missing"
        if term.kind == "log2":
            return np.log2(value + term.shift)
        if term.kind == "level":
            return value == term.level
        return (term.column, value) not in named if term.kind == "other level" else value

    return sum(term.coefficients * variable(term) for term in terms)


@given(st.integers(0, 999), st.sampled_from([STANDARD, LOGGED]))
def test_a_formula_says_what_its_model_does(seed, scale):
    preprocessing, X = Preprocessing.fit(SCALES[scale], Samples(mixed_table(seed), (3, 4, 5)))
    rng = np.random.default_rng(seed)
    coefficients, intercepts = rng.normal(size=(X.shape[1], 2)), rng.normal(size=2)
    terms = preprocessing.formula(coefficients, intercepts)
    assert ("log2" in {term.kind for term in terms}) == (scale == LOGGED)

    new = mixed_table(seed + 1, rows=12)
    new[0], new[1, 3:] = np.nan, 9
    expected = preprocessing.apply(new) @ coefficients + intercepts
    np.testing.assert_allclose([by_hand(terms, row) for row in new], expected, atol=1e-4)


@pytest.mark.parametrize("scale", SCALES)
def test_saved_steps_do_what_they_did(scale):
    preprocessing, X = Preprocessing.fit(SCALES[scale], Samples(mixed_table(0), (3, 4, 5)))
    np.testing.assert_array_equal(saved_and_read(preprocessing).apply(mixed_table(0)), X)


@dataclass(frozen=True)
class SubtractMeans(Step, name="subtract-means"):
    means: np.ndarray

    @classmethod
    def fit(cls, samples):
        return cls(pd.DataFrame(samples.values).groupby(samples.batch).mean().to_numpy())

    def apply(self, samples):
        return samples._replace(values=samples.values - self.means[samples.batch])

    @classmethod
    def from_state(cls, state):
        return cls(np.array(state["means"]))


def test_a_new_step_sees_the_batch_and_is_saved_like_the_others():
    batch = np.array([0, 0, 1, 1])
    samples = Samples(np.array([[1], [3], [11], [13]]), batch=batch)
    preprocessing, X = Preprocessing.fit([SubtractMeans, *SCALES[STANDARD]], samples)
    assert X.ravel().tolist() == [-1, 1, -1, 1]
    assert saved_and_read(preprocessing).apply([[12], [12]], np.array([0, 1])).ravel().tolist() == [10, 0]
