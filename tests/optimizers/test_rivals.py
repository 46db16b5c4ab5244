import gc
import sys
import threading
from importlib.util import find_spec

import numpy as np
import pytest
from scipy import optimize

import raymeta
from raymeta import UserError, optimizers, problems
from raymeta.optimizers.rivals import rival_class
from raymeta.search.generations import search_here

BOUNDS = [(-1, 2), (3, 3), (-10, 5), (0, 1)]


def needing(module, name):
    marks = [pytest.mark.skipif(not find_spec(module), reason=f"needs {module}"), pytest.mark.slow]
    return pytest.param(name, marks=marks)


RIVALS = [
    "scipy:differential_evolution:population=12",
    "scipy:dual_annealing",
    "scipy:basinhopping",
    "scipy:direct",
    "scipy:shgo",
    "scipy:nelder-mead:adaptive=true",
    "scipy:L-BFGS-B",
    needing("cma", "pycma:bipop"),
    needing("mealpy", "mealpy:SHADE.OriginalSHADE:population=10"),  # which draws from the global generator
    needing("nevergrad", "nevergrad:TwoPointsDE:population=10"),
]


def bowl(points):
    return ((points - [0.3, 3, 0.3, 0.3]) ** 2).sum(axis=-1)


def visited(name, seed, evaluations=401, function=bowl):
    optimizer, batches = optimizers.create(name, BOUNDS, evaluations=evaluations, seed=seed), []
    search_here(optimizer, function, lambda points, _: batches.append(points))
    return np.concatenate(batches)


@pytest.mark.parametrize("name", RIVALS)
def test_a_rival_spends_the_exact_budget_within_the_bounds_and_repeats(name):
    points = visited(name, 1)
    low, high = np.transpose(BOUNDS)
    assert len(points) == 401 and (low <= points).all() and (points <= high).all()
    assert bowl(points).min() < 0.02
    assert (visited(name, 1) == points).all()


@pytest.mark.parametrize("name", RIVALS)
def test_runs_that_take_turns_do_not_disturb_each_other_or_the_global_generator(name):
    alone = visited(name, 1, 60)
    state = np.random.get_bit_generator().state["state"]
    first, second = (optimizers.create(name, BOUNDS, evaluations=60, seed=seed) for seed in (1, 2))
    batches = []
    while not first.done:
        batches.append(first.ask())
        first.tell(bowl(batches[-1]))
        if not second.done:
            second.tell(-bowl(second.ask()))
    assert (np.concatenate(batches) == alone).all()
    np.testing.assert_equal(np.random.get_bit_generator().state["state"], state)


def test_the_points_are_those_that_scipy_visits_by_itself():
    ours, theirs = visited("scipy:direct", 0, 100)[:, [0, 2, 3]], []
    free = [BOUNDS[0], *BOUNDS[2:]]
    optimize.direct(lambda x: theirs.append(x.copy()) or ((x - 0.3) ** 2).sum(), free, maxfun=100)
    np.testing.assert_allclose(ours, theirs[:100])


def test_parameters_reach_the_library():
    name = "scipy:differential_evolution:population=8:polish=false:mutation=0:recombination=1"
    points = visited(name, 0, 16)
    assert (points[8:] == points[bowl(points[:8]).argmin()]).all()  # best1bin without a difference


def test_constraints_and_failures_reach_a_rival_as_finite_numbers():
    spring = problems.get("spring")
    optimizer = optimizers.create("scipy:differential_evolution", spring.bounds, evaluations=3000, seed=0)
    while not optimizer.done:
        optimizer.tell(*spring.evaluate(optimizer.ask()))
    assert optimizer.best_violation == 0 and optimizer.best_value < 1.05 * spring.optimum
    patchy = visited("scipy:dual_annealing", 0, function=lambda x: np.where(x[:, 0] > 1, np.nan, bowl(x)))
    assert bowl(patchy).min() < 1e-6


def test_no_thread_outlives_a_finished_or_abandoned_search():
    before = set(threading.enumerate())
    visited("scipy:dual_annealing", 0, 10)
    optimizers.create("scipy:dual_annealing", BOUNDS, evaluations=10).ask()
    gc.collect()
    for thread in set(threading.enumerate()) - before:
        thread.join(10)
        assert not thread.is_alive()


def test_minimize_takes_a_rival():
    result = raymeta.minimize(bowl, BOUNDS, optimizer="scipy:powell", evaluations=200, seed=0, workers=1)
    assert result.fun < 1e-6


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("scipy", "as in scipy:differential_evolution"),
        ("scipy:dual_anealing", "Did you mean 'dual_annealing'"),
        ("scipy:direct:epsilon=1", "no scipy:direct parameter 'epsilon'"),
        ("scipy:direct:population=20", "population"),
        ("scipy:differential_evolution:strategy=best9", "differential_evolution failed: ValueError"),
    ],
)
def test_a_slip_is_named(name, message):
    with pytest.raises(UserError, match=message):
        visited(name, 0)


def test_a_missing_library_gives_the_command_that_installs_it(monkeypatch):
    rival_class.cache_clear()
    monkeypatch.setitem(sys.modules, "mealpy", None)
    with pytest.raises(UserError, match=r"install .*--no-deps mealpy"):
        optimizers.resolve("mealpy:GWO.OriginalGWO")


@pytest.mark.slow
@pytest.mark.parametrize("method", ["GWO.OriginalGWO", "SOS.OriginalSOS"])  # 1 and 4 evaluations an agent
def test_mealpys_last_epoch_falls_at_the_end_of_the_budget(method):
    pytest.importorskip("mealpy")
    from raymeta.optimizers.rivals.adapter import Start

    calls = []
    start = Start(np.zeros(3), np.ones(3), np.zeros(3), 810, seed=1, population=10, options={})
    rival_class("mealpy", method).solver.solve(lambda x: calls.append(1) or x.sum(axis=1), start)
    assert 810 <= len(calls) <= 850
