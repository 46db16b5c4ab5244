import numpy as np
import pytest

import raymeta

BOUNDS = [(-5, 5)] * 3
TARGET = np.array([1.0, -2.0, 3.0])


def bowl(x):
    return ((x - TARGET) ** 2).sum(axis=-1)


def test_it_finds_the_minimum_with_an_exact_budget_vectorized_or_not():
    calls = []
    result = raymeta.minimize(lambda x: calls.append(1) or bowl(x), BOUNDS, evaluations=3001)
    np.testing.assert_allclose(result.x, TARGET, atol=0.02)
    assert result.nfev == len(calls) == 3001 and result.fun == bowl(result.x)
    for batch in (None, 7):
        assert (
            raymeta.minimize(bowl, BOUNDS, evaluations=3001, vectorized=True, batch=batch).fun == result.fun
        )


def test_the_starting_point_comes_first():
    assert raymeta.minimize(bowl, BOUNDS, evaluations=1, x0=TARGET).fun == 0


def test_named_settings():
    space = {"rate": raymeta.Real(1e-5, 1, log=True), "depth": raymeta.Integer(0, 9), "unit": ["a", "b", "c"]}

    def loss(settings):
        return abs(np.log10(settings["rate"]) + 3) + abs(settings["depth"] - 7) + (settings["unit"] != "b")

    best = raymeta.minimize(loss, space, "de", evaluations=1500).x
    assert best == {"rate": pytest.approx(1e-3, rel=0.1), "depth": 7, "unit": "b"}


def test_a_problem_brings_its_bounds():
    problem = raymeta.problems.get("sphere-shifted", dim=3)
    assert raymeta.minimize(problem, optimizer="l-shade", evaluations=5000).fun < 1e-6


@pytest.mark.parametrize("vectorized", [False, True])
def test_a_candidate_that_raises_counts_as_worst_and_is_reported(vectorized):
    def partly(x):
        if (x[..., 0] < 0).any():
            raise ArithmeticError("negative")
        return bowl(x)

    with pytest.warns(RuntimeWarning, match="ArithmeticError: negative"):
        result = raymeta.minimize(partly, BOUNDS, evaluations=2000, vectorized=vectorized)
    assert result.fun < 0.01 and 0 < result.failures < 2000


@pytest.mark.parametrize(
    ("f", "message"),
    [(lambda x: 1 / 0, "ZeroDivisionError"), (lambda x: x, "one number"), (lambda x: np.nan, "NaN")],
)
def test_an_objective_that_never_works_stops_the_search(f, message):
    with pytest.raises(raymeta.UserError, match=message):
        raymeta.minimize(f, BOUNDS, evaluations=50)


@pytest.mark.ray
def test_ray_gives_the_same_result():
    here, there = (raymeta.minimize(bowl, BOUNDS, evaluations=200, workers=count) for count in (1, 2))
    assert here.x.tolist() == there.x.tolist()
