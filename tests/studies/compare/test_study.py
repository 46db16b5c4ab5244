import json
import sys
import zipfile

import moocore
import numpy as np
import pandas as pd
import pytest

import raymeta
from raymeta import Optimizer, Problem, UserError, optimizers, problems
from raymeta.engine import runner
from raymeta.optimizers import moves
from raymeta.search.generations import search_here
from raymeta.studies.compare.recorder import Recorder
from raymeta.studies.compare.records import checkpoints

COLUMNS = ["optimizer", "problem", "dim", "run", "seed", "evaluations", "best", "error", "seconds"]


def results(folder):
    return folder.read_table("runs.csv").drop(columns="seconds")


def bowl(x):
    return ((x - 0.3) ** 2).sum(axis=-1)


def test_one_row_a_run_with_equal_budgets_and_paired_seeds(compare):
    runs = compare("gwo,ahala:population=10", "cec2021-f1,camel", dim=[10, 20]).read_table("runs.csv")
    assert list(runs.columns[:9]) == COLUMNS
    assert list(runs["optimizer"].unique()) == ["gwo", "ahala:population=10", "random"]
    assert len(runs) == 3 * 3 * 3 and set(runs["evaluations"]) == {200}
    assert (
        runs.groupby(["problem", "dim", "run"])["seed"].nunique().max() == 1 and runs["seed"].nunique() == 9
    )
    for row in runs.iloc[::5].itertuples():
        problem = problems.get(row.problem, dim=row.dim)
        optimizer = optimizers.create(row.optimizer, problem.bounds, evaluations=200, seed=row.seed)
        search_here(optimizer, problem)
        assert (row.best, row.error) == (optimizer.best_value, optimizer.best_value - problem.optimum)


def test_a_run_does_not_depend_on_the_rest_of_the_study(compare):
    alone = results(compare("de", "quartic", runs=2, out="alone"))
    among = results(compare("pso,de", "sphere,quartic", out="among"))
    assert len(alone.merge(among)) == len(alone) == 4


@pytest.mark.parametrize("name", ["ahala", "lgwo", "hill-climbing"])
@pytest.mark.parametrize("budget", [1, 7, 1000])
def test_curves_are_the_running_minimum_at_the_checkpoints(name, budget):
    optimizer, seen = optimizers.create(name, [(-1, 1), (0, 0), (0, 5)], evaluations=budget, seed=0), []
    recorder = Recorder(optimizer)
    search_here(
        optimizer, bowl, lambda points, scores: seen.extend(scores.values) or recorder(points, scores)
    )
    record, agents = recorder.record(), optimizer.positions
    assert list(record.curve) == list(np.minimum.accumulate(seen)[checkpoints(budget) - 1])
    spread = np.abs(agents - np.median(agents, axis=0)).mean(axis=0)
    assert record.diversity[-1] == pytest.approx((spread / [2, 1, 5]).mean())


def test_more_runs_and_optimizers_extend_a_study_without_repeating_work(compare):
    counted = []
    problem = Problem(lambda x: counted.append(1) or bowl(x), [(-1, 1)] * 2, name="bowl", vectorized=False)
    compare("gwo", problem, runs=2)
    extended = compare("de,gwo", problem, reference="GWO")
    assert len(counted) == 3 * 3 * 200
    assert extended.read_json("summary.json")["reference"] == "gwo"
    pd.testing.assert_frame_equal(results(extended), results(compare("de,gwo", problem, out="fresh")))
    with pytest.raises(UserError, match="evaluations"):
        compare("de,gwo", problem, evaluations=300)


def test_a_study_gains_problems_and_drops_or_relabels_optimizers_without_losing_a_run(compare):
    counted = []
    first, second = (
        Problem(lambda x: counted.append(1) or bowl(x), [(-1, 1)] * 2, name=name, vectorized=False)
        for name in "ab"
    )
    whole = results(compare("gwo,de:population=5|9", first))
    assert len(counted) == 4 * 3 * 200
    folder = compare("Wolves=gwo", [second, first])
    assert len(counted) == (4 + 2) * 3 * 200
    assert set(results(folder)["optimizer"]) == {"Wolves", "random"}
    assert not folder.has("tables/sensitivity.csv")
    pd.testing.assert_frame_equal(results(compare("gwo,de:population=5|9", first)), whole)
    assert len(counted) == (4 + 2) * 3 * 200


def test_several_values_of_parameters_give_every_variant_and_their_sensitivity(compare):
    folder = compare("DE=de:population=10|200:weight=0.5|0.6,gwo", "sphere-shifted,ackley-shifted", dim=2)
    summary, table = folder.read_table("tables/summary.csv"), folder.read_table("tables/sensitivity.csv")
    assert list(summary["optimizer"][:2]) == ["DE:population=10:weight=0.5", "DE:population=10:weight=0.6"]
    assert summary["optimizer"].nunique() == 6 and set(table["optimizer"]) == {"DE"}
    by_population = table[table["parameter"] == "population"]
    assert list(by_population["rank"]) == [1.5, 1.5, 3.5, 3.5]  # 200 agents never move
    assert by_population["mean"].iloc[0] == pytest.approx(summary["mean"][:2].mean())


def test_changed_source_is_refused(compare, tmp_path, monkeypatch):
    source = (
        "import raymeta\n"
        "class Guess(raymeta.Optimizer):\n"
        "    def search(self):\n"
        "        yield self.box.sample(self.rng, 10)\n"
        "slope = raymeta.Problem(lambda x: x.sum(1), [(0, 1)] * 3, name='slope', optimum=0)\n"
    )
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my_own.py").write_text(source)
    assert results(compare("my_own:Guess", "my_own:slope"))["error"].between(0, 0.6).all()
    (tmp_path / "my_own.py").write_text(source.replace("x.sum", "2 * x.sum"))
    del sys.modules["my_own"]
    with pytest.raises(UserError, match=r"source of my_own:Guess; the source of slope"):
        compare("my_own:Guess", "my_own:slope")


@pytest.mark.parametrize("options", [{}, {"vectorized": False}, {"vectorized": False, "costly": True}])
def test_failed_candidates_count_as_worst_and_are_reported(compare, options):
    def patchy(x):
        if (x[..., 0] > 0.8).any():
            raise ZeroDivisionError("too far right")
        return np.where(x[..., 0] < -0.5, np.nan, bowl(x))

    folder = compare("de", Problem(patchy, [(-1, 1)] * 2, **options), evaluations=60)
    assert results(folder)["failures"].min() > 0 and results(folder)["best"].max() < 0.5
    assert "ZeroDivisionError: too far right" in folder.read_json("summary.json")["notes"][0]


@pytest.mark.parametrize("costly", [False, True])
def test_the_study_stops_if_every_candidate_fails(compare, costly):
    with pytest.raises(UserError, match="KeyError: 'alpha'"):
        compare("de", Problem(lambda x: {}["alpha"], [(0, 1)], costly=costly), evaluations=10)


def test_a_costly_study_resumes_mid_run(compare):
    calls = []

    def noisy(x, rng):
        calls.append(1)
        if len(calls) == 50:
            raise KeyboardInterrupt
        return bowl(x) + rng.random()

    problem = Problem(noisy, [(-1, 1)] * 2, vectorized=False, stochastic=True, costly=True)
    with pytest.raises(KeyboardInterrupt):
        compare("pso", problem, evaluations=20)
    resumed = results(compare("pso", problem, evaluations=20))
    assert len(calls) == 2 * 3 * 20 + 1
    pd.testing.assert_frame_equal(resumed, results(compare("pso", problem, evaluations=20, out="unbroken")))


def test_a_costly_study_resumes_where_numbers_round_differently(compare):
    calls, rounding = [], [0.0]

    class Shaky(Optimizer):
        def search(self):
            x, f = yield from self.start()
            while True:
                yield from moves.greedy(x, f, np.sin(3 * x) * (1 + rounding[0]))

    problem = Problem(lambda x: calls.append(1) or bowl(x), [(-1, 1)] * 2, vectorized=False, costly=True)
    first = compare(Shaky, problem, evaluations=40, runs=1).read_table("solutions.csv")
    rounding[0] = 1e-15
    resumed = compare(Shaky, problem, evaluations=40, runs=1).read_table("solutions.csv")
    assert first.equals(resumed) and len(calls) == 2 * 40
    rounding[0] = 0.01
    with pytest.raises(UserError, match="no longer proposes"):
        compare(Shaky, problem, evaluations=40, runs=1)


@pytest.mark.parametrize("costly", [False, True])
def test_infeasible_runs_say_so_and_have_no_error(compare, costly):
    problem = Problem(
        lambda x: 1e9 * bowl(x),
        [(-1, 1), (-3, 3)],
        optimum=1.3e8,
        equalities=lambda x: x[:, 0] - 0.5,
        equality_tolerance=1e-9,
        integers=[1],
        costly=costly,
    )
    folder = compare("random,auto:population=6", problem, evaluations=150, runs=2)
    runs = results(folder)
    assert list(runs["feasible"]) == list(runs["error"].notna()) == [False, False, True, True]
    assert list(folder.read_table("tables/ranks.csv")["feasible"]) == [1, 0]
    x, whole = json.loads(folder.read_table("solutions.csv")["solution"][2])
    assert x == pytest.approx(0.5) and whole.is_integer()
    assert list(folder.read_arrays("curves.npz")["curve"][:, -1]) == [np.inf, np.inf, *runs["best"][2:]]
    assert "2 runs of random found no feasible point" in folder.read_json("summary.json")["notes"][0]


def test_fronts_are_saved_and_ranked_by_their_hypervolume(compare):
    folder = compare("random,nsga2:population=20", "zdt1,dtlz2", dim=4, evaluations=1500, runs=2)
    runs, fronts = results(folder), folder.read_table("fronts.csv")
    assert list(folder.read_table("tables/ranks.csv")["optimizer"]) == ["nsga2:population=20", "random"]
    for row, curve in zip(runs.itertuples(), folder.read_arrays("curves.npz")["curve"], strict=True):
        problem, front = problems.get(row.problem, dim=4), fronts.merge(runs.loc[[row.Index], COLUMNS[:4]])
        values = front[list(problem.objective_names)].to_numpy()
        np.testing.assert_allclose(values, problem(list(map(json.loads, front["solution"]))))
        assert row.hypervolume == pytest.approx(moocore.hypervolume(values, ref=problem.reference_point))
        assert len(front) <= 100 and (np.diff(curve) <= 1e-12).all() and -curve[-1] >= row.hypervolume - 1e-12


@pytest.mark.slow
def test_gp_takes_part_with_constraints_and_several_objectives(compare):
    runs = results(compare("auto,gp", "three-bar-truss,zdt1", dim=2, evaluations=14, runs=1))
    truss, zdt = runs.iloc[:3], runs.iloc[3:]
    assert truss["best"][0] == truss["best"][1] and truss["feasible"][0]
    assert zdt["hypervolume"][3] == zdt["hypervolume"][4] > zdt["hypervolume"][5]


def test_bbob_runs_are_written_as_ioh_logs_them(compare, tmp_path):
    ioh = pytest.importorskip("ioh")
    folder = compare("de", "bbob-f7,bbob-f7-i2", dim=3, runs=1)
    logger = ioh.logger.Analyzer(root=str(tmp_path), folder_name="theirs", algorithm_name="de")
    for instance, seed in enumerate(results(folder).query("optimizer == 'de'")["seed"], 1):
        function = ioh.get_problem(7, instance, 3)
        function.attach_logger(logger)
        search_here(optimizers.create("de", [(-5, 5)] * 3, evaluations=200, seed=seed), function)
        function.reset()
    logger.close()
    ours, theirs = zipfile.Path(folder.path / "iohanalyzer.zip") / "1-de", tmp_path / "theirs"
    indexes = [
        json.loads((each / "IOHprofiler_f7_StepEllipsoid.json").read_text()) for each in (ours, theirs)
    ]
    (scenario,), (expected,) = (each["scenarios"] for each in indexes)
    assert indexes[0].keys() == indexes[1].keys() and scenario["path"] == expected["path"]
    for run, logged in zip(scenario["runs"], expected["runs"], strict=True):
        assert run == logged | {"best": logged["best"] | {"y": pytest.approx(logged["best"]["y"])}}
    counts = [
        [line.split()[0] for line in (each / expected["path"]).read_text().splitlines()]
        for each in (ours, theirs)
    ]
    assert set(counts[0]) <= set(counts[1]) and len(counts[0]) > 0.8 * len(counts[1])


@pytest.mark.slow
def test_cma_es_leads_gwo_on_six_bbob_functions(compare):
    pytest.importorskip("ioh")
    names = [f"bbob-f{number}" for number in (1, 2, 6, 10, 11, 14)]
    summary = compare("cma-es,gwo", names, runs=10, evaluations=5000).read_json("summary.json")
    assert summary["finding"] == "Over 6 problems, cma-es has the best mean rank, 1.00 of 3, a clear lead."


@pytest.mark.parametrize(
    ("names", "dims"),
    [(["bbob-f1", *(f"bbob-f1-i{n}" for n in range(2, 7))], 2), ("sphere,sphere-shifted", [2, 3, 4])],
)
def test_instances_and_dimensions_of_a_function_are_one_problem(compare, names, dims):
    pytest.importorskip("ioh")
    folder = compare("cma-es", names, dim=dims, runs=2)
    summary, random = folder.read_json("summary.json"), folder.read_table("tables/ranks.csv").iloc[1]
    assert summary["finding"].startswith("On one problem") and summary["ranking"]["p"] is None
    assert list(random[["reference_wins", "reference_ties", "reference_losses"]]) == [1, 0, 0]


def test_results_on_opfunus_suites_say_whose_functions_they_are(compare):
    notes = compare("de", "opfunu:cec2017-f1,opfunu:cec2017-f3", evaluations=5).read_json("summary.json")[
        "notes"
    ]
    assert ["not the competition's" in note for note in notes].count(True) == 1


def test_the_centre_bias_check_tells_lgwo_from_de(compare):
    folder = compare("lgwo,de", "camel", evaluations=4000, runs=1, diagnostics=True)
    table = folder.read_table("tables/centre_bias.csv").set_index(["optimizer", "function"])
    assert table.loc[("lgwo", "rastrigin"), "centred"] == 0 < table.loc[("lgwo", "rastrigin"), "shifted"] - 1
    assert list(table["biased"]) == [True, True, False, False, False, False]


class Broken(Optimizer):
    def search(self):
        values = yield self.box.sample(self.rng, 5)
        yield values.missing


SAME_NAME = [Problem(lambda x: bowl(x), [(0, 1)]), Problem(lambda x: -bowl(x), [(0, 1)])]


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"optimizers": "gwoo"}, "Did you mean 'gwo'"),
        ({"optimizers": "gwo:wolves=3"}, "wolves"),
        ({"optimizers": "=gwo"}, "label before a name"),
        ({"optimizers": "A=gwo,A=de"}, "both called 'A'"),
        ({"optimizers": "de:population=20|"}, "Cannot read"),
        ({"optimizers": "scipy:differential_evolution:strategy=best9"}, "failed: ValueError"),
        ({"protocol": True}, "cec2017"),
        ({"include": "nowhere.csv"}, "does not exist"),
        ({"optimizers": ""}, "No optimizer"),
        ({"optimizers": "adam"}, "problems='weights'"),
        ({"optimizers": Broken}, r"Broken failed at line \d+ .*AttributeError"),
        ({"optimizers": "gwo:population=9000", "dim": 50_000}, "too much memory"),
        ({"problems": "cec2021", "dim": 30}, "10 and 20"),
        ({"problems": []}, "No problem"),
        ({"problems": bowl}, "not a problem"),
        ({"problems": SAME_NAME}, "its own name"),
        ({"problems": Problem(lambda x: x[0] + x[1], [(0, 1)] * 2)}, "vectorized=False"),
        ({"problems": "select"}, "add data="),
        ({"target": "label"}, "no use here"),
        ({"reference": "de"}, "reference"),
        ({"runs": 0}, "`runs`"),
        ({"evaluations": 10**9}, "1 to 100,000,000"),
        ({"problems": "zdt1"}, "Use nsga2"),
        ({"problems": Problem(lambda x: x, [(0, 1)] * 2, objectives=2)}, "reference_point"),
        ({"evaluations": 2.5}, "`evaluations`"),
        ({"landscape": "kowalik"}, "two dimensions"),
    ],
)
def test_bad_requests_are_refused_before_any_work(request_, message, tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "_Runner", None)
    with pytest.raises(UserError, match=message):
        raymeta.compare(
            **{"optimizers": "gwo", "problems": "sphere"} | request_, out=tmp_path / "out", workers=1
        )
    assert not (tmp_path / "out").exists()


@pytest.mark.ray
def test_ray_gives_the_same_results(compare):
    named = ["cec2021-f7", "quartic", Problem(lambda x: x @ x, [(-1, 2)] * 2, vectorized=False, costly=True)]
    here, on_ray = (
        compare("ala,scipy:dual_annealing", named, evaluations=30, workers=n, out=str(n)) for n in (1, 2)
    )
    pd.testing.assert_frame_equal(results(here), results(on_ray))
