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
from raymeta.studies.compare.algorithms import choose_reference, listed, resolve_algorithms
from raymeta.studies.compare.benchmarks import Benchmark, distinct, function_benchmarks, is_task
from raymeta.studies.compare.schedule import Schedule, label_of
from raymeta.studies.session import study_session

if TYPE_CHECKING:
    from raymeta.studies.compare.data_benchmarks import TaskSet

MOST_RUNS, MOST_EVALUATIONS = 10_000, 10**8
LONG_RUN = 10**7  # evaluations: five seconds or more, even on our own functions


def compare(
    optimizers: Any,
    problems: Any = "cec2021",
    *,
    dim: int | Iterable[int] | None = None,
    runs: int = 30,
    evaluations: int | None = None,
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

    The same call on the same `out` resumes, and more runs or more optimizers extend the study.

    Parameters
    ----------
    optimizers : str, list or dict
        Names with any parameters, "module:Class" or classes. Give them as a list, a comma-separated text,
        or a mapping from labels to them. Random search is always added.
    problems : str, Problem, DataTask or list, default="cec2021"
        Suites, functions, "module:name", or the tasks "select", "wrapper", "tune" and "weights".
    dim : int or list of int, default=10
        One dimension or several, for the problems that leave it free.
    runs : int, default=30
        Of each optimizer on each problem. At most 10,000, and 500,000 in a study.
    evaluations : int, optional
        The budget of every run. By default it is 10,000 a dimension and at most 200,000 for a function, 100
        for a costly problem, and the estimator's own for a task on data.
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
    runs, seed = check_budget("`--runs`", runs, 1, MOST_RUNS), check_budget("`--seed`", seed, 0, 2**63 - 1)
    if evaluations is not None:
        evaluations = check_budget("`--evaluations`", evaluations, 1, MOST_EVALUATIONS)
    check_seconds("trial_timeout", trial_timeout)
    named = list(dict.fromkeys(listed(problems)))
    if fitness is not None and not {"select", "wrapper"} & {str(each).lower() for each in named}:
        raise UserError("fitness is for the problems select and wrapper. Name one, or leave it out.")
    if isinstance(fitness, str) and ":" in fitness:
        fitness = load_object(fitness)
    tasks = _task_sets(named, data, data_options, max_features, test_share)
    benchmarks: list[Benchmark] = []
    for each in named:
        if is_task(each):
            benchmarks += [table.benchmark(each, evaluations, fitness, trial_timeout) for table in tasks]
        else:
            benchmarks += function_benchmarks(each, listed(dim) or [None], evaluations, trial_timeout)
    benchmarks = distinct(benchmarks)
    algorithms = resolve_algorithms(optimizers, with_solvers=any(each.has_weights for each in tasks))
    reference = choose_reference(reference, algorithms)
    schedule = Schedule(benchmarks, algorithms, tasks, runs, seed)
    if diagnostics:
        schedule.add_diagnostics(
            problem_names.get(landscape, dim=2) if isinstance(landscape, str) else landscape
        )

    settings = {
        "optimizers": list(algorithms),
        "problems": [label_of(each) for each in benchmarks],
        "runs": runs,
        "evaluations": evaluations,
        "seed": seed,
    } | ({} if trial_timeout is None else {"trial_timeout": trial_timeout})
    if progress and evaluations and evaluations >= LONG_RUN:
        print(
            f"compare: {schedule.size:,} runs of {evaluations:,} evaluations. Each takes "
            f"{evaluations // 2_000_000} seconds or more, and progress moves when a run ends.",
            file=sys.stderr,
            flush=True,
        )
    with study_session(
        out,
        kind="compare",
        settings=settings | _data_settings(tasks),
        data_hash=" ".join(each.dataset.hash for each in tasks) or None,
        sources=schedule.sources,
        extendable=("runs",)
        if out is None
        else ("runs", "optimizers"),  # other algorithms: another default folder
        workers=workers,
        address=address,
        progress=progress,
        isolated=schedule.runs_foreign_code or not isinstance(landscape, str) or ":" in landscape,
    ) as session:
        records, diagnosed, baselines = session.run(
            schedule.plan(session), total=schedule.size, counting="manual"
        )
        # Imported late: workers import this module, and need neither pandas nor matplotlib.
        from raymeta.studies.compare.outputs import write_diagnostics, write_results

        extra = write_diagnostics(session.folder, schedule.diagnostics, diagnosed)
        if readings := {each.name: each.dataset.describe() for each in tasks}:
            extra |= {"readings": readings} if len(tasks) > 1 else {"reading": readings[""]}
        write_results(session.folder, benchmarks, records, reference, extra, baselines)
        session.write_report()
    return session.folder


def _task_sets(
    named: list[Any], data: Any, options: dict[str, Any], max_features: Any, test_share: float
) -> "list[TaskSet]":
    """Each table with its tasks; none for a comparison on functions."""
    if not any(map(is_task, named)):
        given = ["data"] * (data is not None) + [name for name, value in options.items() if value is not None]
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
