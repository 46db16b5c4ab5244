import json
import math
from collections import namedtuple
from enum import IntEnum

import numpy as np
import pytest
from scipy import stats
from sklearn.svm import SVC

from raymeta import Categorical, Integer, Real, UserError
from raymeta.spaces import as_space, space_from_data
from raymeta.spaces.lists import Panel, Vector
from raymeta.spaces.vectors import VectorSpace

Pair = namedtuple("Pair", "left right")
Level = IntEnum("Level", "LOW HIGH")
PLAIN = [
    [(-1, 2), (0, 5)],
    VectorSpace([(0, 4), (0, 1)], np.array([2.0, 0.0])),
    {"rate": Real(1e-5, 1, log=True), "net": {"width": Integer(np.int64(8), 64, step=8), "bias": True}},
    {"odd": [1, 1.0, True, None, "1", (1,), [1], {1: 2}, {"$tuple": [1]}, math.inf]},
    [{"kernel": ["linear"]}, {"kernel": ["poly"], "degree": range(2, 5)}],
    {"solver": Categorical([{"name": "sgd", "momentum": Real(0, 1)}, (Integer(1, 2), 8), None])},
    {"a": stats.loguniform(1e-3, 10), "b": stats.zipf(2), "c": stats.norm(loc=1, scale=2), "d": stats.norm},
    {"a": stats.rv_discrete(values=([1, 2, 30], [0.75, 0, 0.25]))(loc=1)},
    {"weights": Vector([(0, 1)] * 3), "genes": Panel(list("abcde"), 2), "depth": range(1, 4)},
]


def through_json(data):
    return json.loads(json.dumps(data, allow_nan=False))


def points_in(space, count=60):
    return np.random.default_rng(0).uniform(*space.bounds.T, (count, len(space.bounds)))


@pytest.mark.parametrize("description", PLAIN)
def test_a_stored_space_is_the_same_space(description):
    space = as_space(description, seed=3)
    stored = space_from_data(through_json(space.to_data()), seed=3)
    assert stored.to_data() == space.to_data() == as_space(description, seed=4).to_data()
    assert repr(stored.decode(points_in(stored))) == repr(space.decode(points_in(space)))
    for parameters in space.decode(points_in(space)):
        assert repr(stored.load(through_json(space.dump(parameters)))) == repr(parameters)


def test_objects_come_back_as_those_of_the_space_that_reads():
    def objects():
        return [SVC(C=1), SVC(C=1), lambda: 1, lambda: 2, np.ones(2), Pair(1, 2), Level.HIGH]

    first, second = objects(), objects()
    writer, reader = as_space({"v": first}, seed=0), as_space({"v": second}, seed=1)
    assert writer.to_data() == reader.to_data()
    for written, expected in zip(first, second, strict=True):
        assert reader.load(through_json(writer.dump({"v": written})))["v"] is expected


def test_without_the_objects_a_stored_space_has_stand_ins():
    space = as_space({"model": [SVC(C=1), SVC(C=2), math.tanh], "x": Real(0, 1)}, seed=0)
    stored = space_from_data(through_json(space.to_data()), seed=0)
    configs = space.decode(points_in(space))
    loaded = [stored.load(through_json(space.dump(each))) for each in configs]
    assert {str(each["model"]) for each in loaded} == {"SVC", "tanh"}
    assert np.array_equal(stored.encode(loaded), space.encode(configs))
    assert stored.to_data() == space.to_data()


def test_the_users_own_distribution_is_stored_as_its_range():
    histogram = stats.rv_histogram(([1, 3], [2.0, 3.0, 4.0]))
    stored = space_from_data(through_json(as_space({"v": histogram}, seed=0).to_data()), seed=0)
    assert (stored.ranges["v"].low, stored.ranges["v"].high) == pytest.approx((2, 4), abs=1e-3)


@pytest.mark.parametrize(
    "entry",
    [{"$novel": 1}, {"$distribution": {"name": "describe", "args": [], "keywords": {}, "step": None}}],
)
def test_what_a_stored_space_should_not_hold_is_refused(entry):
    with pytest.raises(UserError, match="The stored space"):
        space_from_data({"kind": "settings", "ranges": {"v": entry}}, seed=0)
