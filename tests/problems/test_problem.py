import numpy as np
import pytest

from raymeta import Problem, UserError, problems


def test_constraints_are_penalties():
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
        ("cec2012", 10, "Did you mean 'cec2021'"),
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
