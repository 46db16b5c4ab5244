import numpy as np
import pytest
from scipy.optimize import minimize

from raymeta import problems

PUBLISHED = {
    "pressure-vessel": (0.8125, 0.4375, 42.0984456, 176.6365958),
    "spring": (0.0516890611, 0.356717741, 11.2889657),
    "welded-beam": (0.20572964, 3.47048867, 9.03662391, 0.20572964),
    "speed-reducer": (3.5, 0.7, 17, 7.3, 7.71531991, 3.35021467, 5.28665446),
    "three-bar-truss": (0.788675134, 0.408248291),
}


@pytest.mark.parametrize("problem", problems.expand("designs"), ids=lambda problem: problem.name)
def test_the_best_known_design_is_feasible_and_cannot_be_improved_locally(problem):
    best = np.array(PUBLISHED[problem.name])
    (value,), constraints = problem.evaluate([best])
    assert value == pytest.approx(problem.optimum, rel=1e-8) and abs(constraints.max()) < 1e-8
    found = minimize(
        lambda scale: problem.evaluate([best * scale])[0][0] / value,
        np.full(problem.dim, 1.01),
        method="SLSQP",
        bounds=problem.bounds / best[:, None],
        constraints={"type": "ineq", "fun": lambda scale: -problem.evaluate([best * scale])[1][0]},
        tol=1e-12,
    )
    assert found.fun == pytest.approx(1, abs=1e-7)
    assert str(problem.optimum) in problem.formulation


@pytest.mark.filterwarnings("error")
def test_a_truss_without_bars_is_infeasible():
    assert problems.get("three-bar-truss").violation([[0, 0]]) == np.inf
