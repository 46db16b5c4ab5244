"""What every optimizer promises, checked on all of them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from raymeta import optimizers
from raymeta.errors import UserError

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
every_optimizer = pytest.mark.parametrize(
    "name", [*optimizers.NAMES, "gmvo:literal=true", "lgwo:full_surveys=true"]
)

CUBE = [(-5, 5)] * 3
SHIFT = np.array([-3.1, 2.2, 1.3, -0.9, 3.7])


def sphere(points):
    return np.square(points - 0.3).sum(axis=1)


def run(name, bounds=CUBE, function=sphere, *, evaluations=None, seed=0, **options):
    """The finished optimizer, and every point and value in order. A small population reaches every stage."""
    evaluations = evaluations or (25 if name == "tpe" else 300)
    options.setdefault("default_population", 6)
    optimizer = optimizers.create(name, bounds, evaluations=evaluations, seed=seed, **options)
    points, values = [], []
    while not optimizer.done:
        points.append(optimizer.ask())
        assert points[-1].ndim == 2 and len(points[-1]) > 0
        values.append(function(points[-1]))
        optimizer.tell(values[-1])
    points, values = np.concatenate(points), np.concatenate(values)
    low, high = np.transpose(bounds)
    assert len(points) == optimizer.spent == evaluations
    assert ((low <= points) & (points <= high)).all()
    assert optimizer.best_value == np.where(np.isnan(values), np.inf, values).min()
    return optimizer, points, values


@every_optimizer
@pytest.mark.parametrize("evaluations", [1, 2, 7, 31, 61])
def test_the_budget_is_exact_even_below_the_population(name, evaluations):
    optimizer, points, values = run(name, evaluations=evaluations, default_population=None)
    assert (optimizer.best_point == points[values.argmin()]).all()


@every_optimizer
@pytest.mark.parametrize(
    "bounds",
    [
        [(1000, 1001), (-1e-6, 1e-9), (-7e5, -3)],
        [(2, 2), (-1, 4), (0, 0)],
        [(3, 3), (3, 3)],
        [(-1e50, 1e50)] * 2,
        [(-2, 7)],
    ],
    ids=["lopsided", "partly-fixed", "all-fixed", "widest", "one-dimension"],
)
def test_points_stay_in_awkward_boxes(name, bounds):
    _, points, _ = run(name, bounds)
    assert ((np.ptp(points, axis=0) > 0) == (np.ptp(bounds, axis=1) > 0)).all()


@every_optimizer
def test_fifteen_thousand_dimensions(name):
    bounds = np.tile([0.0, 1.0], (15_000, 1))
    if name == "tpe":
        with pytest.raises(UserError, match="at most 200 dimensions"):
            optimizers.create(name, bounds, evaluations=10)
    else:
        assert run(name, bounds, evaluations=30)[1].shape == (30, 15_000)
        assert optimizers.create(name, bounds, evaluations=10**7).population <= 300


AWKWARD_VALUES = {
    "some-nan": lambda x: np.where(x[:, 0] > 0, np.nan, sphere(x)),
    "all-nan": lambda x: np.full(len(x), np.nan),
    "some-infinite": lambda x: np.where(x[:, 0] > 0, np.inf, sphere(x)),
    "both-infinities": lambda x: np.select([x[:, 0] > 2, x[:, 0] < -3], [np.inf, -np.inf], sphere(x)),
    "largest-floats": lambda x: x[:, 0] * 3e307,
    "smallest-floats": lambda x: np.round(sphere(x)) * 5e-324,
    "constant": lambda x: np.full(len(x), 2.5),
    "zero": lambda x: np.zeros(len(x)),
    "negative": lambda x: sphere(x) - 1000,
}


@every_optimizer
@pytest.mark.parametrize("kind", AWKWARD_VALUES)
def test_awkward_values(name, kind):
    optimizer, points, values = run(name, function=AWKWARD_VALUES[kind])
    assert (optimizer.best_point == points[np.where(np.isnan(values), np.inf, values).argmin()]).all()


@every_optimizer
def test_the_seed_alone_fixes_the_points(name):
    before = np.random.get_bit_generator().state["state"]["key"].copy()
    first, again, other = (run(name, seed=seed)[1] for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    assert np.array_equal(before, np.random.get_bit_generator().state["state"]["key"])


@every_optimizer
def test_a_function_that_writes_to_its_argument_changes_nothing(name):
    def vandal(points):
        values = sphere(points)
        points[:] = 0
        return values

    assert np.array_equal(run(name, function=vandal)[2], run(name)[2])


@every_optimizer
@pytest.mark.parametrize("count", [1, 14])
def test_starting_points_come_first(name, count):
    x0 = np.linspace(-4, 4, 3 * count).reshape(count, 3)
    assert np.array_equal(run(name, x0=x0)[1][:count], x0)


@every_optimizer
def test_the_smallest_and_an_odd_population(name):
    for population in (optimizers.resolve(name).cls.min_population, 7):
        optimizer, _, _ = run(name, population=population)
        assert optimizer.population == population
        assert optimizer.positions.shape[1] == 3
        assert 1 <= optimizer.iterations < optimizer.spent


@pytest.mark.parametrize("entry", optimizers.catalogue(), ids=lambda entry: entry.name)
def test_each_parameter_works_at_the_ends_of_its_range(entry):
    for key, declared in optimizers.resolve(entry.name).cls.declared_parameters().items():
        ends = [False, True] if isinstance(declared.default, bool) else [declared.low, declared.high]
        for value in filter(np.isfinite, ends):
            optimizer, _, _ = run(entry.name, **{key: value})
            assert getattr(optimizer, key) == value


# As published, these do no better than random search once the optimum is moved off the origin.
NO_PROGRESS = {"lca", "gmvo:literal=true"}


@every_optimizer
def test_progress_on_a_shifted_sphere(name):
    def shifted(points):
        return np.square(points - SHIFT).sum(axis=1)

    def typical(spec):
        options = {"evaluations": 70 if name == "tpe" else 3000, "default_population": None}
        return np.median(
            [run(spec, [(-5, 5)] * 5, shifted, seed=seed, **options)[0].best_value for seed in range(5)]
        )

    if name == "bpso":
        assert typical(name) == shifted(5 * np.sign(SHIFT)[None])  # the nearest corner
    elif name == "random":
        assert typical(name) < 0.1 * np.mean(shifted(np.random.default_rng(0).uniform(-5, 5, (1000, 5))))
    else:
        assert (typical(name) < 0.6 * typical("random")) == (name not in NO_PROGRESS)


@given(
    name=st.sampled_from([name for name in optimizers.NAMES if name != "tpe"]),
    sides=st.lists(st.tuples(st.floats(-1e9, 1e9), st.floats(0, 1e9)), min_size=1, max_size=6),
    evaluations=st.integers(1, 200),
    population=st.integers(1, 40),
)
def test_any_box_budget_and_population(name, sides, evaluations, population):
    bounds = [(low, low + width) for low, width in sides]
    assert run(name, bounds, evaluations=evaluations, default_population=population)[0].done
