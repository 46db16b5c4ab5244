import csv
import gzip
import pickle
from importlib.metadata import distribution, version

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
    if prefix and version("opfunu") != "1.0.4":
        pytest.skip("other releases of opfunu compute other values")
    pairs = [
        (problems.get(f"{prefix}cec2021-f{row['function']}", dim=int(row["dim"]))(x), float(row[column]))
        for row, x in reference_points(shared)
    ]
    assert len(pairs) == 120
    np.testing.assert_allclose(*np.transpose(pairs), rtol=1e-12)


def test_cec2017_and_cec2022_match_the_organisers_code(shared):
    with gzip.open(shared / "reference" / "cec2017-2022-values.csv.gz", "rt") as file:
        rows = list(csv.DictReader(file))
    ours = [
        problems.get(f"{row['suite']}-f{row['function']}", dim=int(row["dim"]))(row["x"].split())
        for row in rows
    ]
    assert len(rows) == 430
    np.testing.assert_allclose(ours, [float(row["official"]) for row in rows], rtol=1e-12)


@pytest.mark.parametrize(
    ("suite", "dim", "size"),
    [("cec2021", 10, 10), ("cec2021", 20, 10), ("cec2022", 20, 12), ("cec2017", 10, 29), ("cec2017", 50, 29)],
)
def test_the_optimum_is_at_the_organisers_shift(suite, dim, size):
    folder = distribution("opfunu").locate_file(f"opfunu/cec_based/data_{suite[3:]}")
    members = problems.expand(suite, dim=dim)
    assert len(members) == size
    for problem in members:
        best = np.loadtxt(folder / f"shift_data_{problem.name.split('-f')[1]}.txt", ndmin=2)[0, :dim]
        if problem.name == "cec2017-f9":
            best += np.linalg.solve(np.loadtxt(folder / f"M_9_D{dim}.txt"), np.ones(dim))
        assert problem.error(problem(best)) == 0 < problem.error(problem(best + 0.5))


def test_two_dimensions_serve_for_figures():
    shift = np.loadtxt(distribution("opfunu").locate_file("opfunu/cec_based/data_2022/shift_data_1.txt"))[:2]
    turn = np.loadtxt(distribution("opfunu").locate_file("opfunu/cec_based/data_2022/M_1_D2.txt"))
    z = turn @ -shift
    slope = z @ [0.5, 1]
    assert problems.get("cec2022-f1", dim=2)([0, 0]) == pytest.approx(300 + z @ z + slope**2 + slope**4)
    assert np.isfinite(problems.get("cec2017-f28", dim=2)([0, 0]))


def test_bbob_has_the_values_of_ioh():
    ioh = pytest.importorskip("ioh")
    points = np.random.default_rng(0).uniform(-5, 5, (5, 5))
    for number, problem in enumerate(pickle.loads(pickle.dumps(problems.expand("bbob-i2", dim=5))), 1):
        theirs = ioh.get_problem(number, 2, 5)
        assert problem.name == f"bbob-f{number}-i2" and list(problem(points)) == list(map(theirs, points))
        assert problem.error(problem(theirs.optimum.x)) == 0
    assert problems.get("bbob-f1").optimum == 79.48


@pytest.mark.parametrize("number", [1, 4])
def test_agrees_with_opfunu_where_opfunu_is_right(number):
    points = np.random.default_rng(0).uniform(-100, 100, (10, 20))
    ours, theirs = (problems.get(f"{prefix}cec2021-f{number}", dim=20) for prefix in ("", "opfunu:"))
    np.testing.assert_allclose(ours(points), theirs(points), rtol=1e-10)


def test_a_value_does_not_depend_on_its_batch_or_layout():
    points = np.random.default_rng(1).uniform(-100, 100, (33, 20))
    frozen = points.copy()
    frozen.flags.writeable = False
    for problem in problems.expand("cec2021", dim=20) + problems.expand("cec2022", dim=20):
        values = problem(points)
        assert list(values) == [problem(x) for x in points]
        assert list(values) == list(problem(frozen)) == list(problem(np.asfortranarray(points)))
        assert list(values) == list(pickle.loads(pickle.dumps(problem))(points))


def test_far_and_undefined_points():
    for problem in problems.expand("cec2021") + problems.expand("cec2017"):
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
