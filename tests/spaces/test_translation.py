from collections import Counter

import numpy as np
import pytest
from ray import tune
from scipy import stats

import raymeta
from raymeta import Categorical, Integer, Real, UserError
from raymeta.spaces import as_space


def drawn(description, count=2000):
    """Configs at evenly spread positions, the ends included."""
    space = as_space(description, seed=0)
    low, high = space.bounds.T
    return space.decode(low + np.linspace(0, 1, count)[:, None] * (high - low))


def values_of(entry, count=2000):
    return [config["v"] for config in drawn({"v": entry}, count)]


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
    theirs = (domain.sample(random_state=seed) for seed in range(300))
    assert {(type(v), v) for v in values_of(domain)} == {(type(v), v) for v in theirs}


def test_a_log_range_is_searched_on_a_log_scale():
    values = np.log10(values_of(tune.loguniform(1e-6, 1)))
    assert np.quantile(values, [0, 0.25, 0.5, 1]) == pytest.approx([-6, -4.5, -3, 0], abs=0.01)


@pytest.mark.parametrize("domain", [tune.randn(3, 2), tune.qrandn(3, 2, 0.5)])
def test_a_normal_domain_has_the_distribution_that_tune_samples(domain):
    assert stats.ks_2samp(values_of(domain), domain.sample(size=4000, random_state=0)).statistic < 0.03


@pytest.mark.parametrize(
    "distribution",
    [
        stats.rv_discrete(values=([1, 2, 30, 40], [0.7, 0.2, 0, 0.1])),
        stats.rv_discrete(values=([1, 2, 30], [0.5, 0.25, 0.25]))(loc=5),
        stats.rv_discrete(values=([1, 2, 30], [0.5, 0.5, 0])),
        stats.zipf(2),
        stats.geom(0.3),
        stats.poisson(3, loc=1),
        stats.poisson(40),
        stats.dlaplace(0.8),
    ],
)
def test_each_value_of_a_discrete_distribution_has_its_probability(distribution):
    counts = Counter(values_of(distribution))
    assert all(type(value) is int and distribution.pmf(value) > 0 for value in counts)
    assert np.array([*counts.values()]) / 2000 == pytest.approx(distribution.pmf([*counts]), abs=2e-3)


@pytest.mark.parametrize("entry", [tune.qrandn(0, 1, 0.5), stats.geom(0.5), stats.poisson(12)])
def test_a_finite_distribution_lists_each_value_once(entry):
    space = as_space({"v": entry}, seed=0)
    listed = list(space.configs())
    assert space.size == len({space.key(each) for each in listed}) == len(listed)
    assert space.decode(space.encode(listed)) == listed
    assert set(values_of(entry)) <= {each["v"] for each in listed}


@pytest.mark.parametrize("optimizer", ["gp", "de"])
def test_minimize_takes_every_kind_of_range(optimizer):
    space = {
        "rate": tune.loguniform(1e-4, 1),
        "shift": tune.randn(),
        "tail": stats.zipf(1.1),
        "net": {"depth": Integer(1, 3), "unit": ["relu", "tanh"], "bias": True},
        "pair": (Real(0, 1), 7),
        "solver": [{"name": "sgd", "momentum": stats.beta(2, 2)}, {"name": "adam", "betas": [0.9, 0.99]}],
        "fold": tune.grid_search([0, 1]),
        "epochs": 3,
    }
    result = raymeta.minimize(lambda c: c["shift"] ** 2 + c["net"]["depth"], space, optimizer, evaluations=16)
    for config in result.history.parameters:
        assert 1e-4 <= config["rate"] <= 1 and config["tail"] >= 1 and config["fold"] in (0, 1)
        assert config["net"]["unit"] in ("relu", "tanh")
        assert (config["net"]["bias"], config["pair"][1], config["epochs"]) == (True, 7, 3)
        assert 0 < config["solver"].get("momentum", 0.5) < 1
    assert result.fun < 1.5


def test_a_choice_that_is_no_range_is_handed_back_untouched():
    prior, weights = stats.norm(0, 1), {0: 1, 1: 2}
    assert {id(each) for each in values_of([prior, weights], 9)} == {id(prior), id(weights)}
    assert set(values_of(Categorical([stats.gamma, stats.norm]), 9)) == {stats.gamma, stats.norm}
    assert len(set(values_of(Categorical([None, prior]), 20))) == 11


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        (tune.sample_from(lambda config: 1), "only Tune can call"),
        (tune.choice([{"a": tune.sample_from(lambda config: 1)}]), "only Tune can call"),
        ([tune.randint(1, 3), tune.randint(1, 3)], "one of them or all"),
        (tune.choice([{"a": tune.grid_search([0, 1])}]), "hold a grid_search"),
        (tune.randint(3, 3), "low <= high"),
        (stats.gamma, "its parameters"),
        (stats.norm(0, -1), "not valid"),
        ([], "at least one choice"),
        ((0.1, 1), "Give a Real"),
    ],
)
def test_what_cannot_be_searched_is_refused_by_name(entry, cause):
    with pytest.raises(UserError, match=f"'net/bad'.*{cause}"):
        as_space({"x": Real(0, 1), "net": {"bad": entry}}, seed=0)
