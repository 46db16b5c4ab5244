import numpy as np
import pytest
from ray import tune

from raymeta import UserError
from raymeta.estimators.network_classifier import default_space
from raymeta.tune import network_space, panel, vector
from raymeta.tune.space import TuneSpace


def drawn(param_space, count=2000):
    space = TuneSpace(param_space, seed=0)
    points = np.random.default_rng(0).uniform(*space.bounds.T, size=(count, len(space.bounds)))
    return [
        space.config(values, constants=False) for values in space.decode(np.vstack([space.bounds.T, points]))
    ]


@pytest.mark.parametrize(
    "domain",
    [
        tune.randint(-2, 3),
        tune.lograndint(1, 9),
        tune.qrandint(1, 6, 2),
        tune.qrandint(1, 6, 1),
        tune.qlograndint(3, 20, 4),
        tune.quniform(-0.5, 1, 0.25),
        tune.qloguniform(0.5, 3, 0.5),
        tune.choice(["a", None, 3, (1, 2)]),
    ],
)
def test_a_discrete_domain_has_the_values_and_types_that_tune_samples(domain):
    ours = {(type(config["v"]), config["v"]) for config in drawn({"v": domain})}
    theirs = (domain.sample(random_state=seed) for seed in range(300))
    assert ours == {(type(value), value) for value in theirs}


def test_a_log_range_is_searched_on_a_log_scale():
    values = np.log10([config["v"] for config in drawn({"v": tune.loguniform(1e-6, 1)})])
    assert np.quantile(values, [0, 0.25, 0.5, 1]) == pytest.approx([-6, -4.5, -3, 0], abs=0.2)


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
        (tune.randn(), "no bounds"),
        (tune.qrandn(0, 1, 0.1), "no bounds"),
        (tune.choice([{"a": tune.grid_search([0, 1])}]), "hold a grid_search"),
        (tune.randint(3, 3), "low <= high"),
    ],
)
def test_what_cannot_be_searched_is_refused_by_name(entry, cause):
    with pytest.raises(UserError, match=f"'net/bad'.*{cause}"):
        TuneSpace({"x": tune.uniform(0, 1), "net": {"bad": entry}}, seed=0)


def test_constants_alone_are_refused():
    with pytest.raises(UserError, match="nothing to search"):
        TuneSpace({"epochs": 3}, seed=0)


def test_settings_vectors_and_panels_share_one_box():
    param_space = {"p": panel(9, 2), "depth": tune.randint(1, 4), "w": vector([(0, 1), (5, 6)])}
    space = TuneSpace(param_space, seed=2)
    values = {("p",): [2, 8], ("depth",): 3, ("w",): [0.5, 5.25]}
    assert space.decode(space.encode([values])) == [values]


def test_tunes_own_random_search_can_sample_vectors_and_panels():
    assert 5 <= vector([(0, 1), (5, 6)]).sample(random_state=0)[1] <= 6
    assert {len(chosen) for chosen in panel(list("abcdef"), 2).sample(size=100, random_state=0)} == {1, 2}


def test_the_network_space_has_the_ranges_that_fit_searches():
    dimensions = TuneSpace(network_space(500, 20), seed=0).dimensions
    ours, fits = (
        [(each.low, each.high, each.log) for each in space.values()]
        for space in (dimensions, default_space(500, 20))
    )
    assert ours == fits
