import csv
import pickle
from importlib.metadata import distribution

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba import njit

from raymeta import UserError, problems
from raymeta.kernels import doubles
from raymeta.problems.cec_kernel import sin_pi


def reference_points(shared):
    with (shared / "reference" / "cec2021-values.csv").open() as file:
        for row in csv.DictReader(file):
            yield row, np.array(row["x"].split(), float)


@pytest.mark.parametrize(("prefix", "column"), [("", "official"), ("opfunu:", "opfunu_1_0_4")])
def test_values_match_the_reference(shared, prefix, column):
    pairs = [
        (problems.get(f"{prefix}cec2021-f{row['function']}", dim=int(row["dim"]))(x), float(row[column]))
        for row, x in reference_points(shared)
    ]
    assert len(pairs) == 120
    np.testing.assert_allclose(*np.transpose(pairs), rtol=1e-12)


@pytest.mark.parametrize("dim", [10, 20])
def test_the_optimum_is_at_the_organisers_shift(dim):
    for number, problem in enumerate(problems.expand("cec2021", dim=dim), 1):
        file = distribution("opfunu").locate_file(f"opfunu/cec_based/data_2021/shift_data_{number}.txt")
        shift = np.loadtxt(file, ndmin=2)[0, :dim]
        assert problem.error(problem(shift)) == 0
        assert problem.error(problem(shift + 0.5)) > 0


@pytest.mark.parametrize("number", [1, 2, 4])
def test_agrees_with_opfunu_where_opfunu_is_right(number):
    points = np.random.default_rng(0).uniform(-100, 100, (10, 20))
    ours, theirs = (problems.get(f"{prefix}cec2021-f{number}", dim=20) for prefix in ("", "opfunu:"))
    np.testing.assert_allclose(ours(points), theirs(points), rtol=1e-10)


def test_a_value_does_not_depend_on_its_batch_or_layout():
    points = np.random.default_rng(1).uniform(-100, 100, (33, 20))
    frozen = points.copy()
    frozen.flags.writeable = False
    for problem in problems.expand("cec2021", dim=20):
        values = problem(points)
        assert list(values) == [problem(x) for x in points]
        assert list(values) == list(problem(frozen)) == list(problem(np.asfortranarray(points)))
        assert list(values) == list(pickle.loads(pickle.dumps(problem))(points))


def test_far_and_undefined_points():
    for problem in problems.expand("cec2021"):
        far, undefined = problem([[1e5] * 10, [np.nan] * 10])
        assert problem.optimum < far < np.inf
        assert np.isnan(undefined)
        assert problem(np.empty((0, 10))).shape == (0,)


@pytest.fixture(scope="module")
def sines():
    @njit("f8[:, ::1](f8[:, ::1])")
    def in_place(rows):
        doubles.set_row(rows, 0, sin_pi(doubles.row(rows, 0)))
        return rows

    return in_place


@given(st.lists(st.floats(-1000, 1000), min_size=doubles.WIDTH, max_size=doubles.WIDTH))
def test_the_polynomial_sine_is_the_sine(sines, t):
    assert sines(np.array([t]))[0] == pytest.approx(np.sin(np.pi * np.array(t)), abs=1e-12)


def test_other_dimensions_are_refused():
    with pytest.raises(UserError, match="10 and 20 dimensions, not in 30"):
        problems.expand("cec2021", dim=30)
