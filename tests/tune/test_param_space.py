import pickle

import numpy as np
import pytest
from ray import tune
from ray.tune.impl.placeholder import create_resolvers_map, inject_placeholders
from scipy import stats

from raymeta import Categorical, Integer, Real, UserError
from raymeta.estimators.network_classifier import default_space
from raymeta.tune import distribution, network_space, panel, vector
from raymeta.tune.param_space import ParamSpace


def drawn(param_space, count):
    space = ParamSpace(param_space).space(seed=0)
    return space.decode(np.random.default_rng(0).uniform(*space.bounds.T, size=(count, len(space.bounds))))


def as_a_searcher_sees(param_space):
    return inject_placeholders(param_space, create_resolvers_map())


@pytest.mark.oldest
def test_ranges_of_other_libraries_reach_the_searcher():
    space = {
        "rate": Real(1e-4, 1, log=True),
        "net": {"depth": Integer(1, 2), "unit": Categorical([abs, round])},
        "share": distribution(stats.beta(2, 5)),
        "shift": tune.randn(),
    }
    configs = drawn(as_a_searcher_sees(space), 400)
    assert len({str(each["net"]) for each in configs}) == 4
    assert stats.kstest([each["rate"] for each in configs], stats.loguniform(1e-4, 1).cdf).pvalue > 0.001
    assert stats.kstest([each["share"] for each in configs], stats.beta(2, 5).cdf).pvalue > 0.001
    assert stats.kstest([each["shift"] for each in configs], "norm").pvalue > 0.001
    assert pickle.loads(pickle.dumps(space["rate"])) == Real(1e-4, 1, log=True)


def test_a_hidden_distribution_is_named_if_nothing_else_is_searched():
    with pytest.raises(UserError, match=r"nothing to search.*'net/share'.*raymeta.tune.distribution"):
        ParamSpace(as_a_searcher_sees({"net": {"share": stats.beta(2, 5)}}))


def test_nesting_is_kept_and_constants_are_left_to_tune():
    one = tune.choice([1])
    space = {
        "net": {"layers": [one, 7, {"a": one, "b": 2}], "pair": (5, one), "name": "x"},
        "derived": tune.sample_from(lambda config: 2),
        "epochs": 3,
    }
    assert drawn(space, 1)[0] == {"net": {"layers": [1, 7, {"a": 1, "b": 2}], "pair": (5, 1)}}


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        (tune.grid_search([tune.uniform(0, 1)]), "grid holds ranges"),
        (tune.grid_search([]), "grid is empty"),
        (tune.choice([vector([(0, 1)])]), "part of a choice"),
        (tune.choice([{"a": tune.grid_search([0, 1])}]), "hold a grid_search"),
        (tune.randint(3, 3), "low <= high"),
    ],
)
def test_what_cannot_be_searched_is_refused_by_name(entry, cause):
    with pytest.raises(UserError, match=f"'net/bad'.*{cause}"):
        ParamSpace({"x": tune.uniform(0, 1), "net": {"bad": entry}})


def test_constants_alone_are_refused():
    with pytest.raises(UserError, match="nothing to search"):
        ParamSpace({"epochs": 3})


def test_settings_vectors_and_panels_share_one_box():
    param_space = {"p": panel(9, 2), "depth": tune.randint(1, 4), "w": vector([(0, 1), (5, 6)])}
    space = ParamSpace(param_space).space(seed=2)
    values = {"p": [2, 8], "depth": 3, "w": [0.5, 5.25]}
    assert space.decode(space.encode([values])) == [values]


def test_tunes_own_random_search_can_sample_our_ranges():
    assert set(Integer(1, 3).sample(size=50, random_state=0)) == {1, 2, 3}
    assert 5 <= vector([(0, 1), (5, 6)]).sample(random_state=0)[1] <= 6
    assert {len(chosen) for chosen in panel(list("abcdef"), 2).sample(size=100, random_state=0)} == {1, 2}


def test_the_network_space_has_the_ranges_that_fit_searches():
    dimensions = ParamSpace(network_space(500, 20)).ranges
    ours, fits = (
        [(each.low, each.high, each.log) for each in space.values()]
        for space in (dimensions, default_space(500, 20))
    )
    assert ours == fits
