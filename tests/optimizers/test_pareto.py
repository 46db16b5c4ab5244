import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from raymeta import UserError, optimizers, problems
from raymeta.optimizers import pareto


def solved(name, problem, evaluations, **options):
    optimizer = optimizers.create(name, problem.bounds, evaluations=evaluations, seed=0, **options)
    while not optimizer.done:
        optimizer.tell(*problem.evaluate(optimizer.ask()))
    return optimizer


# The volumes under the true fronts: integrals, and for ZDT3 a sum over a million points.
@pytest.mark.parametrize(
    ("name", "volume"),
    [("zdt1", 1.21 - 1 / 3), ("zdt2", 1.21 - 2 / 3), ("zdt3", 1.33176), ("dtlz2", 1.331 - np.pi / 6)],
)
def test_nsga2_nears_the_true_front(name, volume):
    problem = problems.get(name, dim=5)
    points, values = solved("nsga2", problem, 5000, population=50).front
    assert np.array_equal(problem(points), values)
    assert 0.96 * volume < pareto.hypervolume(values, problem.reference_point) < volume


@given(st.lists(st.tuples(*[st.integers(0, 4)] * 3), min_size=1, max_size=12), st.integers(1, 5))
def test_the_front_holds_what_nothing_told_dominates(rows, population):
    optimizer = optimizers.create("random", [(0, 1)], evaluations=len(rows), population=population)
    while not optimizer.done:
        told = np.array(rows[optimizer.spent :][: len(optimizer.ask())], float)
        optimizer.tell(np.where(told[:, :2] == 4, np.nan, told[:, :2]), told[:, 2] - 3)
    valid = {row[:2] for row in rows if 4 not in row}
    best = [a for a in valid if not any(b != a and b[0] <= a[0] and b[1] <= a[1] for b in valid)]
    assert list(map(tuple, optimizer.front[1])) == sorted(best)


def test_crowding_is_renewed_after_each_drop():
    line = np.array([[x, 100 - x] for x in (0.0, 45, 50, 51, 56, 100)])
    assert pareto.crowding(line) == pytest.approx([np.inf, 1, 0.12, 0.12, 0.98, np.inf])
    values = np.random.default_rng(0).random((30, 3))
    kept = np.arange(30)
    for _ in range(15):
        kept = np.delete(kept, pareto.crowding(values[kept]).argmin())
    thinned = pareto.crowding(values, dropped=15)
    assert np.array_equal(thinned[kept], pareto.crowding(values[kept])) and (thinned < 0).sum() == 15


def test_in_a_tournament_only_a_dominated_agent_loses_to_a_more_crowded_one():
    optimizer, room = optimizers.create("nsga2", [(0, 1)], evaluations=9, seed=0), np.array([0.1, 0.5])
    assert set(optimizer.tournaments(np.array([[0.0, 1], [1, 1]]), room)) == {0}
    assert set(optimizer.tournaments(np.array([[0.0, 1], [9, 0]]), room)) == {1}


def test_nsga2_keeps_to_constraints():
    def pair(x):
        return x[:, 0], 1 - x[:, 0] + x[:, 1]

    problem = problems.Problem(pair, [(0, 1)] * 2, objectives=2, constraints=lambda x: 0.5 - x[:, 1])
    _, values = solved("nsga2", problem, 2000, population=20).front
    assert values.sum(axis=1).min() >= 1.5 and np.median(values.sum(axis=1)) < 1.51
    assert np.ptp(values[:, 0]) > 0.95


def test_a_method_for_one_objective_says_what_to_use():
    with pytest.raises(UserError, match="nsga2"):
        solved("de", problems.get("zdt1"), 100)


def test_hypervolume_and_thinning():
    assert pareto.hypervolume([[1, 2], [2, 1], [0, 5]], [3, 3]) == 3
    assert pareto.hypervolume([[0.5] * 6], [1.5] * 6) == pytest.approx(1, rel=0.05)
    line = np.linspace([0, 1], [1, 0], 101)
    assert list(pareto.spread_out(line, 3)) == [0, 50, 100]
