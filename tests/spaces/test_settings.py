from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare, kstest, loguniform, randint, rv_discrete

from raymeta import Categorical, Integer, Real, UserError
from raymeta.spaces import SettingsSpace

DIMENSIONS = {
    "dropout": Real(0, 0.5),
    "rate": Real(1e-4, 1, log=True),
    "depth": Integer(0, 3),
    "width": Integer(8, 64, log=True, step=8),
    "unit": Categorical(["relu", "tanh", None]),
}
SCHEDULE = Categorical([None, {"every": Integer(1, 3), "at": [10, 20]}])
CONDITIONAL = {
    "solver": Categorical(
        [{"name": "sgd", "momentum": Real(0, 1, step=0.5), "schedule": SCHEDULE}, {"name": "adam"}]
    ),
    "layers": Categorical([(), (Integer(1, 2), 8), Integer(4, 6, log=True)]),
}


@given(st.integers(0, 10**6), st.lists(st.floats(0, 1), min_size=5, max_size=5))
def test_settings_are_in_range_and_round_trip(seed, units):
    space = SettingsSpace(DIMENSIONS, seed=seed)
    (settings,) = space.decode(space.bounds[:, 0] + np.array([units]))
    assert 0 <= settings["dropout"] <= 0.5 and 1e-4 <= settings["rate"] <= 1
    assert settings["depth"] in range(4) and settings["width"] in range(8, 65, 8)
    assert type(settings["depth"]) is int
    assert space.decode(space.encode([settings]))[0] == pytest.approx(settings)


def test_the_origin_favours_no_setting():
    at_origin = [SettingsSpace(DIMENSIONS, seed=seed).decode(np.zeros((1, 5)))[0] for seed in range(600)]
    assert kstest([each["dropout"] * 2 for each in at_origin], "uniform").pvalue > 0.001
    assert kstest([np.log10(each["rate"]) / -4 for each in at_origin], "uniform").pvalue > 0.001
    for name, levels in (("depth", 4), ("unit", 3)):
        counts = list(Counter(each[name] for each in at_origin).values())
        assert len(counts) == levels and chisquare(counts).pvalue > 0.001


@pytest.mark.parametrize(
    "make",
    [
        lambda: Real(1, 0),
        lambda: Real(0, 1, log=True),
        lambda: Integer(0.5, 3),
        lambda: Categorical([]),
        lambda: SettingsSpace({}, seed=0),
        lambda: SettingsSpace([], seed=0),
        lambda: SettingsSpace([(0, 1)], seed=0),
        lambda: SettingsSpace({"C": Real(1, 2)}, seed=0).encode([{"C": "1"}]),
        lambda: SettingsSpace(CONDITIONAL, seed=0).encode([{"solver": {"name": "sgd"}, "layers": ()}]),
        lambda: SettingsSpace({"C": (1, 2)}, seed=0),
        lambda: SettingsSpace({"C": Real(1, 2)}, seed=0).encode([{"C": 3}]),
    ],
)
def test_bad_spaces_are_refused(make):
    with pytest.raises(UserError):
        make()


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("dimensions", "size"),
    [
        (
            [{"a": Integer(1, 2)}, {"a": Real(1, 2, step=0.5)}, {"a": [True]}, {"a": range(9, 2, -3)}],
            2 + 3 + 1 + 3,
        ),
        ({"a": rv_discrete(values=([0.1, 0.5, 7], [0.2, 0.3, 0.5]))}, 3),
        (CONDITIONAL, (3 * (1 + 3) + 1) * (1 + 2 + 3)),
        (
            [{"kernel": ["linear"], "C": range(3)}, {"degree": randint(2, 6), "C": np.arange(2)}, {}],
            3 + 8 + 1,
        ),
        (
            {
                "share": [1, 1.0, True, 1],
                "fixed": Real(2, 2),
                "weights": [np.ones(2), np.ones(3), np.ones(2)],
            },
            6,
        ),
    ],
)
def test_the_grid_holds_each_config_that_can_be_drawn_once(dimensions, size, seed):
    space = SettingsSpace(dimensions, seed=seed)
    grid = list(space.configs())
    assert space.size == len(grid) == len(set(map(repr, grid))) == len(set(map(space.key, grid))) == size
    units = np.random.default_rng(0).random((3000, len(space.columns)))
    assert set(map(repr, space.from_units(units))) == set(map(repr, grid))
    assert len(np.unique(space.snap(units), axis=0)) == size
    assert repr(space.decode(space.encode(grid))) == repr(grid)


def test_a_conditional_setting_exists_only_under_its_choice():
    space = SettingsSpace(CONDITIONAL, seed=0)
    config = {
        "solver": {"name": "sgd", "momentum": 0.5, "schedule": {"every": 2, "at": [10, 20]}},
        "layers": 5,
    }
    units = space.to_units([config, {"solver": {"name": "adam"}, "layers": ()}])
    assert space.from_units(units)[0] == config
    assert space.active(units).sum(axis=1).tolist() == [6, 2]


def test_a_choice_of_numbers_is_searched_in_order():
    space = SettingsSpace({"width": [64, 8, 32, 16]}, seed=3)
    assert [each["width"] for each in space.from_units(np.linspace(0, 1, 4)[:, None])] == [8, 16, 32, 64]


def test_a_distribution_is_searched_by_its_quantiles():
    space = SettingsSpace({"C": loguniform(1e-3, 1e3)}, seed=0)
    assert space.size == np.inf
    assert space.from_units(np.array([[0.5]]))[0]["C"] == pytest.approx(1)
    assert space.to_units([{"C": 10}])[0, 0] == pytest.approx(4 / 6, abs=1e-3)


def test_a_config_in_two_alternatives_has_one_identity():
    space = SettingsSpace([{"C": [1, 2]}, {"C": [2, 3]}], seed=0)
    assert len({space.key(each) for each in space.configs()}) == 3
