import sys

import numpy as np
import pytest

from raymeta import Problem, UserError, problems


def test_a_plain_call_adds_the_penalty():
    problem = Problem(sum, [(0, 5)] * 2, vectorized=False, constraints=[lambda x: 1 - x[0]], penalty=10)
    assert list(problem([[2, 1], [0.5, 1]])) == [3, 1.5 + 5]


def test_a_function_of_one_point_is_told_apart():
    with pytest.raises(UserError, match="vectorized=False"):
        Problem(lambda x: np.sum(x**2), [(0, 1)] * 2)(np.zeros((3, 2)))


def test_points_of_another_dimension_are_refused():
    with pytest.raises(UserError, match=r"\(n, 10\)"):
        problems.get("cec2021-f1")(np.zeros((3, 20)))


@pytest.mark.parametrize(
    ("name", "dim", "message"),
    [
        ("cec20211", 10, "Did you mean 'cec2021'"),
        ("cec2021-f11", 10, "f1 to f10"),
        ("classic", 10, "is a suite"),
        ("sphere", 0, "whole number"),
        ("opfunu:Akley01", 2, "ackley01"),
        ("opfunu:cec2021-f1", 7, "it has 2, 10, 20"),
        ("math:sin", 2, "raymeta.Problem"),
    ],
)
def test_bad_names_say_what_to_do(name, dim, message):
    with pytest.raises(UserError, match=message):
        problems.get(name, dim=dim)


def test_a_users_problem_by_name(tmp_path, monkeypatch):
    (tmp_path / "bowls.py").write_text(
        "import raymeta\n"
        "def bowl(dim):\n"
        "    return raymeta.Problem(lambda x: (x**2).sum(1), [(-1, 1)] * dim, name='bowl')\n"
        "small = bowl(2)\n"
    )
    monkeypatch.chdir(tmp_path)
    assert problems.get("bowls:bowl", dim=4)(np.ones(4)) == 4
    assert problems.get("bowls:small", dim=4).dim == 2


def test_opfunus_noise_follows_the_seed_and_leaves_numpy_alone():
    before = np.random.get_bit_generator().state["state"]["pos"]
    noisy, points = problems.get("opfunu:F42005"), np.zeros((3, 10))
    assert list(noisy.seeded(1)(points)) == list(noisy.seeded(1)(points)) != list(noisy.seeded(2)(points))
    assert np.random.get_bit_generator().state["state"]["pos"] == before


def total(x):
    return x.sum(axis=-1)


@pytest.mark.parametrize(
    ("constraints", "vectorized"),
    [
        (lambda x: 2 - x, True),
        (lambda x: 2 - x, False),
        (lambda x: [2 - x[:, 0], 2 - x[:, 1]], True),
        (lambda x: (2 - x[0], 2 - x[1]), False),
        ([lambda x: 2 - x[:, 0], lambda x: 2 - x[:, 1:]], True),
    ],
)
@pytest.mark.parametrize("points", [[[0, 5], [3, 1]], [[0, 5], [3, 1], [2, 2]], [[1, 4]]])
def test_every_way_to_write_several_constraints(constraints, vectorized, points):
    problem = Problem(total, [(0, 5)] * 2, constraints=constraints, vectorized=vectorized)
    assert np.array_equal(problem.evaluate(points)[1], 2 - np.array(points))


def test_functions_that_write_to_their_argument_do_not_meet():
    def moved(x):
        x -= 1
        return total(x)

    points = np.array([[3.0, 4.0]])
    values, constraints = Problem(moved, [(0, 5)] * 2, constraints=[moved, moved]).evaluate(points)
    assert (values.tolist(), constraints.tolist(), points.tolist()) == ([5], [[5, 5]], [[3, 4]])


def test_an_equality_is_met_within_its_tolerance():
    problem = Problem(total, [(0, 5)], equalities=lambda x: x - 1, equality_tolerance=0.25)
    assert list(problem.violation([[0], [0.75], [1.2], [2]])) == [0.75, 0, 0, 0.75]


def test_stepped_variables_take_only_their_values():
    problem = Problem(
        total, [(0.5, 3.7), (0.1, 0.45), (0, 0.3), (0, 1)], integers=[0], steps={1: 0.1, 2: 0.1}
    )
    points = problem.snap(np.linspace(*problem.bounds.T, 50))
    assert [np.unique(column).round(9).tolist() for column in points.T[:3]] == [
        [1, 2, 3],
        [0.1, 0.2, 0.3, 0.4],
        [0, 0.1, 0.2, 0.3],
    ]
    assert problem([1.4, 0.26, 0.3, 0.123]) == pytest.approx(1.723)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"constraints": lambda x: total(x) > 4}, "true or false"),
        ({"constraints": lambda x: x[0] - x[1]}, "The constraint .* vectorized=False"),
        ({"equalities": lambda x: None}, "The equality"),
        ({"equalities": 3}, "callable"),
        ({"integers": [True, False]}, "indices"),
        ({"integers": [2]}, "0 to 1"),
        ({"integers": [1]}, "no whole number"),
        ({"steps": {0: 0}}, "above zero"),
        ({"steps": [0.5, 0.5]}, "index"),
        ({"objectives": 2}, "2 objectives"),
        ({"objectives": 2, "reference_point": [1]}, "each objective"),
    ],
)
def test_mistakes_in_a_definition_are_named(options, message):
    with pytest.raises(UserError, match=message):
        Problem(total, [(0, 5), (0.2, 0.8)], **options).evaluate(np.ones((3, 2)))


@pytest.mark.parametrize(
    ("name", "library", "extra"), [("cec2021", "opfunu", "opfunu"), ("bbob-f1", "ioh", "bbob")]
)
def test_a_suite_names_the_extra_that_it_lacks(name, library, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(UserError, match=rf"pip install.*\[{extra}\]"):
        problems.expand(name)
