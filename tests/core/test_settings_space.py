from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare, kstest

from raymeta import Categorical, Integer, Real, UserError
from raymeta.spaces import SettingsSpace

DIMENSIONS = {
    "dropout": Real(0, 0.5),
    "rate": Real(1e-4, 1, log=True),
    "depth": Integer(0, 3),
    "width": Integer(8, 64, log=True, step=8),
    "unit": Categorical(["relu", "tanh", None]),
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
        lambda: SettingsSpace({"C": (1, 2)}, seed=0),
        lambda: SettingsSpace({"C": Real(1, 2)}, seed=0).encode([{"C": 3}]),
    ],
)
def test_bad_spaces_are_refused(make):
    with pytest.raises(UserError):
        make()
