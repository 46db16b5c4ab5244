"""The comparison itself: check the request, run every algorithm on every problem, write the results."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from raymeta import problems as problem_names
from raymeta.errors import UserError, check_budget
from raymeta.plugins import load_object
from raymeta.problems import Problem
from raymeta.results.folder import ResultsFolder
from raymeta.search.evaluator import check_seconds
from raymeta.studies.compare.algorithms import choose_reference, listed, resolve_entrants
from raymeta.studies.compare.benchmarks import Benchmark, distinct, function_benchmarks, is_task
from raymeta.studies.compare.cec import protocol_of
from raymeta.studies.compare.functions import Budget, FunctionBenchmark
from raymeta.studies.compare.included import read_included
from raymeta.studies.compare.schedule import Schedule
from raymeta.studies.session import study_session

if TYPE_CHECKING:
    from raymeta.studies.compare.data_benchmarks import TaskSet

USUAL_RUNS = 30
MOST_RUNS, MOST_EVALUATIONS = 10_000, 10**8
LONG_RUN = 10**7  # evaluations: five seconds or more, even on our own functions


def compare(
    optimizers: Any,
    problems: Any = "cec2021",
    *,
    dim: int | Iterable[int] | None = None,
    runs: int | None = None,
    evaluations: int | None = None,
    protocol: bool = False,
    include: Any = None,
    trial_timeout: float | None = None,
    reference: Any = None,
    diagnostics: bool = True,
    landscape: str | Problem = "rastrigin-shifted",
    data: Any = None,
    max_features: int | str | None = 20,
    fitness: Any = None,
    test_share: float = 0.2,
    out: str | Path | None = None,
    seed: int = 0,
    workers: int | None = None,
    address: str | None = None,
    progress: bool = False,
    **data_options: Any,
) -> ResultsFolder:
    """Run each optimizer many times on each problem, and write the statistics, figures and a report.

    The same call on the same `out` resumes. It may have more runs, and other optimizers or problems: no run
    that has finished there is made again.

    Parameters
    ----------
    optimizers : str, list or dict
        Names such as "de", "mealpy:GWO.OriginalGWO" or "module:Class", or classes. A name may have a label
        and parameters, and a parameter several values: "DE=de:population=20|50". Give them as a list, a
        comma-separated text, or a mapping from labels to them. Random search is always added.
    problems : str, Problem, DataTask or list, default="cec2021"
        Suites, functions, "module:name", or the tasks "select", "wrapper", "tune" and "weights".
    dim : int or list of int, default=10
        One dimension or several, for the problems that leave it free.
    runs : int, default=30
        Of each optimizer on each problem. At most 10,000, and 500,000 in a study.
    evaluations : int, optional
        The budget of every run. By default it is 10,000 a dimension and at most 200,000 for a function, 100
        for a costly problem, and the estimator's own for a task on data.
    protocol : bool, default=False
        Whether to follow a CEC suite's competition: its runs and budget become the defaults, and its times
        T0, T1 and T2 are measured.
    include : path, DataFrame, list or dict, optional
        Results to rank and test beside ours: another comparison's folder, a table of runs or of means, or a
        folder of CEC result files. Text can label one and state what it lacks, as in
        "jSO=jso.csv:evaluations=100000:dim=10:values=errors".
    trial_timeout : float, optional
        The seconds after which a candidate is ended and counts as worst. Each is then a Ray task. It does
        not apply to weights or to raymeta's own fitnesses of panels, which score a population at a time.
    reference : str, optional
        The optimizer that the others are tested against. By default it is the first.
    diagnostics : bool, default=True
        Whether to add the check for centre bias, and searches of a two-dimensional problem.
    landscape : str or Problem, default="rastrigin-shifted"
        The problem of those searches.
    data : path, DataFrame, list or dict, optional
        The table of the tasks on data. Several, in a list or by name, are ranked together. One that needs
        options of its own is a mapping such as `{"data": "a.csv", "target": "label"}`.
    max_features : int or "all", default=20
        The most features in "select", "tune" and "weights".
    fitness : str, estimator or callable, optional
        What "select" and "wrapper" minimise: any fitness of `PanelSelector`.
    test_share : float, default=0.2
        The share of a table that each run holds out.
    out, seed, workers, address, progress : optional
        As for `fit`.
    **data_options
        How to read `data`: the fields of `DataOptions`, such as `target`.

    Returns
    -------
    ResultsFolder
        The study's folder.

    Examples
    --------
    >>> results = compare("de", "sphere", runs=6, evaluations=1000, diagnostics=False, workers=1, out="de")
    >>> results.read_table("tables/ranks.csv")["optimizer"].tolist()
    ['de', 'random']
    """
    seed = check_budget("`--seed`", seed, 0, 2**63 - 1)
    if evaluations is not None:
        evaluations = check_budget("`--evaluations`", evaluations, 1, MOST_EVALUATIONS)
    check_seconds("trial_timeout", trial_timeout)
    table_options = {}
    if include is not None and data is None:  # then these say how to read the included tables
        table_options = {
            name: data_options.pop(name) for name in ("sheet", "decimal") if data_options.get(name)
        }

    named = list(dict.fromkeys(listed(problems)))
    tasks = _task_sets(named, data, data_options, max_features, test_share)
    benchmarks = _benchmarks(named, listed(dim), tasks, Budget(evaluations, trial_timeout, protocol), fitness)
    entrants = resolve_entrants(optimizers, with_solvers=any(each.has_weights for each in tasks))
    usual_runs = _runs_by_protocol(benchmarks) if protocol else USUAL_RUNS
    runs = usual_runs if runs is None else check_budget("`--runs`", runs, 1, MOST_RUNS)
    schedule = Schedule(benchmarks, entrants, tasks, runs, seed)
    if diagnostics:
        schedule.add_diagnostics(
            problem_names.get(landscape, dim=2) if isinstance(landscape, str) else landscape
        )
    if protocol:
        schedule.add_timing()
    data_hash = " ".join(each.dataset.hash for each in tasks) or None
    included = read_included(include, schedule, data_hash, table_options)
    reference = choose_reference(reference, entrants, dict.fromkeys(run.optimizer for run in included.runs))

    settings = {
        "optimizers": [each.name for each in entrants],
        "problems": [each.case.label for each in benchmarks],
        "runs": runs,
        "evaluations": evaluations or ("the protocol's" if protocol else None),
        "seed": seed,
        **({} if trial_timeout is None else {"trial_timeout": trial_timeout}),
        **_data_settings(tasks),
    }
    if progress and evaluations and evaluations >= LONG_RUN:
        print(
            f"compare: {schedule.size:,} runs of {evaluations:,} evaluations. Each takes "
            f"{evaluations // 2_000_000} seconds or more, and progress moves when a run ends.",
            file=sys.stderr,
            flush=True,
        )
    has_own_landscape = not isinstance(landscape, str) or ":" in landscape
    with study_session(
        out,
        kind="compare",
        settings=settings,
        data_hash=data_hash,
        sources=schedule.sources,
        # Without `out`, other optimizers or problems get another folder.
        extendable=("runs",) if out is None else ("runs", "optimizers", "problems"),
        workers=workers,
        address=address,
        progress=progress,
        isolated=schedule.runs_foreign_code or has_own_landscape,
    ) as session:
        results = session.run(schedule.plan(session), total=schedule.size, counting="manual")
        # Imported late: workers import this module, and need neither pandas nor matplotlib.
        from raymeta.studies.compare.outputs import write_results

        write_results(session.folder, schedule, results, included, reference, _readings(tasks))
        session.write_report()
    return session.folder


def _benchmarks(
    named: list[Any], dims: list[int | None], tasks: "list[TaskSet]", budget: Budget, fitness: Any
) -> list[Benchmark]:
    if fitness is not None and not {"select", "wrapper"} & {str(each).lower() for each in named}:
        raise UserError("fitness is for the problems select and wrapper. Name one, or leave it out.")
    if isinstance(fitness, str) and ":" in fitness:
        fitness = load_object(fitness)
    benchmarks: list[Benchmark] = []
    for each in named:
        if is_task(each):
            benchmarks += [
                table.benchmark(each, budget.evaluations, fitness, budget.trial_timeout) for table in tasks
            ]
        else:
            benchmarks += function_benchmarks(each, dims or [None], budget)
    return distinct(benchmarks)


def _runs_by_protocol(benchmarks: list[Benchmark]) -> int:
    protocols = [protocol_of(each.problem) for each in benchmarks if isinstance(each, FunctionBenchmark)]
    if not any(protocols):
        raise UserError("`--protocol` is for the problems of cec2017, cec2021 and cec2022. Name some.")
    return max(each.runs for each in protocols if each is not None)


def _task_sets(
    named: list[Any], data: Any, options: dict[str, Any], max_features: Any, test_share: float
) -> "list[TaskSet]":
    """Each table with its tasks; none for a comparison on functions."""
    if not any(map(is_task, named)):
        given = [name for name, value in {"data": data, **options}.items() if value is not None]
        if given:
            raise UserError(
                f"The option {given[0]!r} has no use here. Data and its options go with "
                "`--problems` select, wrapper, tune or weights."
            )
        return []
    if data is None:
        raise UserError("The tasks on data need a table: add `--data FILE` `--target COLUMN`.")
    from raymeta.studies.compare.data_benchmarks import task_sets

    return task_sets(data, options, max_features, test_share)


def _data_settings(tasks: "list[TaskSet]") -> dict[str, Any]:
    if len(tasks) > 1:
        return tasks[0].settings | {"data": {each.name: each.settings["data"] for each in tasks}}
    return tasks[0].settings if tasks else {}


def _readings(tasks: "list[TaskSet]") -> dict[str, Any]:
    """How each table was read, as summary.json has it."""
    if len(tasks) > 1:
        return {"readings": {each.name: each.dataset.describe() for each in tasks}}
    return {"reading": tasks[0].dataset.describe()} if tasks else {}
