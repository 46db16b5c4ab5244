import numpy as np
import pytest
from scipy.optimize import rosen

import raymeta
from raymeta import Problem, problems

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("problem", problems.expand("designs"), ids=lambda problem: problem.name)
def test_auto_finds_each_best_known_design(problem):
    result = raymeta.minimize(problem, evaluations=6000)
    assert result.feasible and problem.violation([result.x]) == 0
    assert result.fun == pytest.approx(problem.optimum, rel=1e-9)


@pytest.mark.parametrize(("cost", "unit"), [(1, 1), (1e12, 1e-9), (1e-12, 1e9)])
def test_a_curved_equality_in_any_unit(cost, unit):
    sphere = Problem(
        lambda x: cost * x.sum(axis=1),
        [(-2, 3)] * 4,
        equalities=lambda x: unit * ((x * x).sum(axis=1) - 4),
        equality_tolerance=1e-8 * unit,
    )
    result = raymeta.minimize(sphere, optimizer="shade-sqp", evaluations=2000)
    assert result.feasible and result.x == pytest.approx(-np.ones(4), abs=1e-5)


def test_a_smooth_valley_without_constraints():
    result = raymeta.minimize(lambda x: rosen(x.T), [(-2, 2)] * 3, vectorized=True, evaluations=2500)
    assert result.x == pytest.approx(np.ones(3), abs=1e-4)


def test_constraints_that_fail_or_contradict_each_other():
    def limits(x):
        return np.where(x[:, :1] > 0.9, np.nan, np.column_stack([x[:, 1] - 0.2, 0.6 - x[:, 1]]))

    problem = Problem(lambda x: x[:, 0], [(0, 1)] * 2, constraints=limits)
    with pytest.warns(RuntimeWarning):
        result = raymeta.minimize(problem, optimizer="shade-sqp", evaluations=600)
    assert not result.feasible and result.violation == pytest.approx(0.4)


def test_a_constraint_of_true_or_false_is_refused_at_once():
    calls = []
    problem = Problem(lambda x: x[:, 0], [(0, 1)], constraints=lambda x: calls.append(1) or x > 0.5)
    with pytest.raises(raymeta.UserError, match=r"^The constraint .* true or false"):
        raymeta.minimize(problem)
    assert len(calls) <= 2
