"""What goes with designs, BBOB and the CEC suites."""

import json

import numpy as np
import pytest

from raymeta import optimizers, problems
from raymeta.search.generations import search_here
from raymeta.studies.compare import cec


def every_value(run, problem):
    """Those of a row of runs.csv, by making its run again."""
    values = []
    optimizer = optimizers.create(run.optimizer, problem.bounds, evaluations=run.evaluations, seed=run.seed)
    search_here(optimizer, problem, lambda _, scores: values.extend(scores.values))
    return np.array(values)


@pytest.mark.parametrize("options", [{}, {"evaluations": 2}])
def test_the_best_design_has_its_cost_variables_and_constraints(compare, options):
    folder = compare("de", "pressure-vessel,spring", **options)
    runs, designs = folder.read_table("runs.csv"), folder.read_table("tables/designs.csv")
    for (name, optimizer), rows in designs.groupby(["problem", "optimizer"]):
        problem = problems.get(name)
        cost, *numbers = rows["value"]
        values, constraints = problem.evaluate([numbers[: problem.dim]])
        np.testing.assert_allclose([cost, *numbers[problem.dim :]], [*values, *constraints[0]], atol=1e-12)
        assert rows["feasible"].all() == (constraints <= 0).all()
        own = runs[(runs["problem"] == name) & (runs["optimizer"] == optimizer)]
        assert cost == own.sort_values(["violation", "best"])["best"].iloc[0]
    assert list(designs["quantity"][:3]) == ["cost", "shell thickness", "head thickness"]


def test_each_run_on_bbob_has_its_own_instance_and_exact_running_times(compare):
    pytest.importorskip("ioh")
    folder = compare("cma-es", "bbob-f1,bbob-f8-i7", dim=2, evaluations=260, runs=4)
    runs, hits = folder.read_table("runs.csv"), folder.read_arrays("curves.npz")["hits"]
    assert list(runs["instance"]) == [1, 2, 3, 4] * 2 + [7] * 8
    targets = np.logspace(2, -8, 51)
    for run in runs.itertuples():
        problem = problems.get(f"{run.problem.removesuffix('-i7')}-i{run.instance}", dim=2)
        errors = every_value(run, problem) - problem.optimum
        assert run.error == problem.error(run.best) and problem(json.loads(solution(folder, run))) == run.best
        first = [(errors <= target).argmax() + 1 if errors.min() <= target else np.inf for target in targets]
        assert list(hits[run.Index]) == first

    table = folder.read_table("tables/ert.csv").query("problem == 'bbob-f1'")
    for row in table.itertuples():
        own = hits[:4] if row.optimizer == "cma-es" else hits[4:8]
        times = own[:, np.abs(np.log(targets / row.target)).argmin()]
        reached = times[np.isfinite(times)]
        spent = reached.sum() + 260 * (4 - len(reached))
        assert (row.successes, row.ert) == (len(reached), spent / len(reached) if len(reached) else np.inf)
    assert table["successes"].between(1, 3).any()


def solution(folder, run):
    return folder.read_table("solutions.csv")["solution"][run.Index]


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("cec2017-f3", [100, 200, 300, 500, *range(1000, 10_001, 1000)]),
        ("cec2022-f1", [10, 15, 25, 39, 63, 100, 158, 251, 398, 630, 1000, 1584, 2511, 3981, 6309, 10_000]),
    ],
)
def test_cec_result_files_hold_the_errors_at_the_protocols_counts(compare, name, counts):
    folder = compare("cma-es", name, evaluations=10_000, runs=2)
    suite, number = name.split("-f")
    matrix = np.loadtxt(folder.path / suite / f"cma-es_{number}_10.txt")
    problem = problems.get(name)
    for run, column in zip(folder.read_table("runs.csv")[:2].itertuples(), matrix.T, strict=True):
        errors = problem.error(np.minimum.accumulate(every_value(run, problem)))
        assert errors[-1] == 0
        solved_at = [(errors == 0).argmax() + 1] if suite == "cec2022" else []
        assert list(column) == [*errors[np.array(counts) - 1], *solved_at]


def test_the_protocol_sets_runs_and_budget_and_measures_the_times(compare, monkeypatch):
    assert [cec.PROTOCOLS["cec2022"].budget(dim) for dim in (10, 20)] == [200_000, 1_000_000]
    small = cec.PROTOCOLS["cec2022"]._replace(budget=lambda dim: 10 * dim, runs=4, t0_loops=2000)
    monkeypatch.setitem(cec.PROTOCOLS, "cec2022", small)
    monkeypatch.setattr(cec, "TIMED_EVALUATIONS", 500)
    folder = compare("de", "cec2022-f2", dim=[10, 20], protocol=True, runs=None, evaluations=None)
    assert dict(folder.read_table("runs.csv")["evaluations"].value_counts()) == {100: 8, 200: 8}
    times = folder.read_table("tables/complexity.csv")
    assert list(times["dim"]) == [10, 10, 20, 20] and (times["t2"] > times["t1"]).all()
    np.testing.assert_allclose(times["complexity"] * times["t0"] + times["t1"], times["t2"])


def test_names_that_would_share_a_file_do_not(compare):
    folder = compare({"a/b": "de", "A:B": "gwo"}, "cec2021-f1", evaluations=20, runs=1)
    assert len(list(folder.path.glob("cec2021/*_1_10.txt"))) == 3
    (folder.path / "cec2021/theirs_1_10.txt").write_text("0")
    compare("random", "cec2021-f1", evaluations=20, runs=1)
    assert {file.name for file in folder.path.glob("cec2021/*")} == {"random_1_10.txt", "theirs_1_10.txt"}
