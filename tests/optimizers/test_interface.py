"""Naming optimizers, writing one's own, and what mistakes are told."""

import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import Bounds

from raymeta import optimizers
from raymeta.errors import UserError
from raymeta.optimizers import Optimizer, create, parameter, resolve

BOUNDS = [(-5, 5)] * 2


def finish(optimizer):
    while not optimizer.done:
        optimizer.tell(np.square(optimizer.ask() - 1).sum(axis=1))
    return optimizer


class Cloud(Optimizer):
    spread = parameter(0.1, low=0)

    def search(self):
        while True:
            yield self.best_point + self.spread * self.rng.standard_normal((self.population, self.dim))


def test_a_spec_sets_parameters_and_keywords_override_them():
    optimizer = create(" AHALA:population=50: step=0.5:relative=true", BOUNDS, evaluations=99, step=2)
    assert (optimizer.population, optimizer.step, optimizer.relative) == (50, 2.0, True)
    assert optimizer.ask().shape == (50, 2)


def test_labels_read_back_as_the_same_spec():
    specs = list(map(resolve, ["ahala", " L_SHADE", "gmvo:literal=True:alpha=1", "ahala:population=5e1"]))
    assert [spec.label for spec in specs] == [
        "ahala",
        "l-shade",
        "gmvo:literal=true:alpha=1.0",
        "ahala:population=50",
    ]
    assert [resolve(spec.label) for spec in specs] == specs == pickle.loads(pickle.dumps(specs))
    assert len(set(specs)) == 4 and all(spec.is_builtin for spec in specs)
    assert resolve(specs[1].cls) == specs[1]


def test_default_population_yields_to_the_spec_and_the_minimum():
    def population(spec):
        return create(spec, BOUNDS, evaluations=9, default_population=3).population

    assert [population(spec) for spec in ("ahala", "ahala:population=8", "gbo")] == [3, 8, 5]


def test_the_catalogue_and_the_manual_cover_every_method_and_parameter():
    files = {file.stem for file in (Path(optimizers.__file__).parent / "methods").glob("[a-z]*.py")}
    assert files | {"tpe"} == {entry.name.replace("-", "_") for entry in optimizers.catalogue()}
    manual = (Path(__file__).parents[2] / "docs" / "methods.md").read_text()
    for entry in optimizers.catalogue():
        assert entry.summary.endswith(".") and f"`{entry.name}`" in manual
        assert all(f"`{key}" in manual for key in entry.parameters)


def test_a_method_is_imported_by_its_class_name():
    from raymeta.optimizers.methods import ALA, LSHADE

    assert (optimizers.resolve("ala").cls, optimizers.resolve("l-shade").cls) == (ALA, LSHADE)
    with pytest.raises(ImportError):
        from raymeta.optimizers.methods import Lemming  # noqa: F401


def test_importing_every_optimizer_loads_no_heavy_library():
    heavy = {"ray", "torch", "pandas", "scipy", "sklearn", "numba", "optuna", "moocore"}
    code = f"import sys, raymeta.optimizers as o; o.catalogue(); print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("ahalla", "Did you mean 'ahala'"),
        ("ahala:populaton=5", "Did you mean 'population'"),
        ("ahala:population", "Cannot read 'population'"),
        ("ahala:step=1:step=2", "Set a parameter once"),
        ("ahala:population=many", "whole number of 1 or more"),
        ("ahala:population=2.5", "whole number"),
        ("ahala:shrink=nan", "from 0 to 1"),
        ("ahala:relative=maybe", "true or false"),
        ("de:population=3", "4 or more"),
        ("de:crossover=1.5", "from 0 to 1"),
        ("qle-sca:population=50000", "from 1 to 3,000"),
        ("math:pi", "not an optimizer"),
        ("no_such_module:Search", "Cannot import"),
        (Optimizer, "must define search"),
        ("ahala:step=inf", "finite"),
    ],
)
def test_a_bad_spec_is_explained(spec, message):
    with pytest.raises(UserError, match=message):
        resolve(spec)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"bounds": (-5, 5)}, "pair"),
        ({"bounds": []}, "pair"),
        ({"bounds": [(0, 1), (0, 1, 2)]}, "pair"),
        ({"bounds": [(0, 1), (3, 2)]}, r"bounds\[1\] is \(3, 2\)"),
        ({"bounds": [(0, np.inf)]}, "finite"),
        ({"bounds": [(None, 1)]}, "finite"),
        ({"evaluations": 0}, "evaluations must be a whole number of 1 or more"),
        ({"evaluations": 10.5}, "whole number"),
        ({"seed": -1}, "seed must be"),
        ({"x0": [1, 2, 3]}, "2 numbers"),
        ({"x0": [0, 6]}, "coordinate 1, outside"),
        ({"x0": [np.nan, 0]}, "coordinate 0, outside"),
        ({"gradient": 3}, "must be a function"),
        ({"population": 10**9, "evaluations": 10**9}, "too much memory"),
    ],
)
def test_bad_arguments_are_explained(change, message):
    with pytest.raises(UserError, match=message):
        create("de", **{"bounds": BOUNDS, "evaluations": 10} | change)


def test_scipy_bounds_and_a_budget_written_as_a_float():
    optimizer = create("de", Bounds([0, 1], [2, 3]), evaluations=1e2)
    assert optimizer.bounds.tolist() == [[0, 2], [1, 3]]
    assert finish(optimizer).spent == 100


def test_misuse_of_ask_and_tell_loses_nothing():
    optimizer = create("de", BOUNDS, evaluations=40, seed=0, population=4)
    with pytest.raises(UserError, match=r"Call ask\(\) before"):
        optimizer.tell([1] * 4)
    points = optimizer.ask()
    for wrong in ([1, 2, 3], 1.0, np.ones((2, 2)), ["a"] * 4):
        with pytest.raises(UserError, match="one number for each point"):
            optimizer.tell(wrong)
    assert np.array_equal(optimizer.ask(), points)
    optimizer.tell(np.square(points - 1).sum(axis=1, keepdims=True))
    with pytest.raises(UserError, match=r"Call ask\(\) before"):
        optimizer.tell([1] * 4)
    undisturbed = finish(create("de", BOUNDS, evaluations=40, seed=0, population=4))
    assert finish(optimizer).best_value == undisturbed.best_value
    assert optimizer.iterations == 9
    with pytest.raises(UserError, match="evaluations are spent"):
        optimizer.ask()


def test_a_subclass_of_a_few_lines_gets_budget_bounds_and_x0():
    optimizer = create(Cloud, BOUNDS, evaluations=1000, seed=0, x0=[5, 5], spread=0.2)
    assert optimizer.ask().tolist() == [[5, 5]]
    assert finish(optimizer).best_value < 0.01
    assert (optimizer.spent, optimizer.iterations, len(optimizer.positions)) == (1000, 35, 9)
    assert not resolve(Cloud).is_builtin and resolve(Cloud, spread=1).label == "Cloud:spread=1.0"


def test_a_class_in_the_working_folder_with_its_own_constructor(tmp_path, monkeypatch):
    (tmp_path / "my_diagonal.py").write_text(
        "import raymeta\n"
        "class Diagonal(raymeta.Optimizer):\n"
        "    def __init__(self, bounds, *, at=0, **options):\n"
        "        super().__init__(bounds, **options)\n"
        "        self.at = at\n"
        "    def search(self):\n"
        "        yield [self.at] * self.dim\n"
    )
    monkeypatch.chdir(tmp_path)
    optimizer = finish(create("my_diagonal:Diagonal:at=7:population=2", BOUNDS, evaluations=3))
    assert (optimizer.best_point.tolist(), optimizer.spent) == ([5, 5], 3)  # clipped, and started again


@pytest.mark.parametrize(
    ("search", "message"),
    [
        (lambda self: np.zeros((1, 2)), "must be a generator"),
        (lambda self: (np.zeros((3, 5)) for _ in range(1)), r"yielded shape \(3, 5\)"),
        (lambda self: (np.zeros((0, 2)) for _ in range(1)), "proposes no points"),
    ],
)
def test_a_broken_subclass_is_explained_each_time(search, message):
    optimizer = create(type("Broken", (Optimizer,), {"search": search}), BOUNDS, evaluations=5)
    with pytest.raises(UserError, match=message):
        optimizer.ask()
    with pytest.raises(UserError, match="stopped on an error"):
        optimizer.ask()


def test_an_error_inside_a_search_is_not_followed_by_stale_points():
    optimizer = create("csa-adam", BOUNDS, evaluations=500, gradient=lambda point: [1, 2, 3])
    with pytest.raises(UserError, match="must return 2 numbers"):
        finish(optimizer)
    with pytest.raises(UserError, match="stopped on an error"):
        optimizer.ask()


def test_tpe_names_its_extra_when_optuna_is_missing(monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    with pytest.raises(UserError, match=r"pip install.*\[tpe\]"):
        resolve("tpe")
