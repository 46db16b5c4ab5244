"""The comparison itself: check the request, run every entrant on every problem, write the results."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from raymeta import problems as problem_names
from raymeta.errors import UserError
from raymeta.problems import Problem
from raymeta.results.folder import ResultsFolder
from raymeta.search.evaluator import check_seconds
from raymeta.studies.compare.contests import check_count, distinct, function_contests, is_task
from raymeta.studies.compare.entrants import choose_reference, listed, resolve_entrants
from raymeta.studies.compare.schedule import Schedule, label_of
from raymeta.studies.session import study_session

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
    test_share: float = 0.2,
    out: str | Path | None = None,
    seed: int = 0,
    workers: int | None = None,
    address: str | None = None,
    progress: bool = False,
    **data_options: Any,
) -> ResultsFolder:
    """Run each optimizer `runs` times on each problem, and write runs.csv, the statistics and a report.

    optimizers: names, classes or specs, as a list, a comma-separated text or a mapping from labels to them.
        Random search is added.
    problems: suites, names, `Problem`s, the tasks "select", "tune" and "weights", or `DataTask`s.
    dim: one dimension or several, for the problems that leave it free. The default is 10.
    evaluations: the budget of every run. By default each problem has its own.
    trial_timeout: the seconds after which a candidate is ended, and counts as worst. Each is then a task.
    reference: the optimizer that the others are tested against; by default the first.
    diagnostics: whether to add the centre-bias check and the searches of the 2-D problem `landscape`.
    data: the file or frame of the tasks, read with the `data_options` of `fit`, such as `target`. Each run
        holds out `test_share` of it. The three named tasks use `max_features` features at most, or "all".

    The same call on the same `out` resumes, and more runs or more optimizers extend the study.
    """
    runs, seed = check_count("runs", runs, 1, MOST_RUNS), check_count("seed", seed, 0, 2**63 - 1)
    if evaluations is not None:
        evaluations = check_count("evaluations", evaluations, 1, MOST_EVALUATIONS)
    check_seconds("trial_timeout", trial_timeout)
    named = list(dict.fromkeys(listed(problems)))
    tasks = _task_set(named, data, data_options, max_features, test_share)
    if tasks and trial_timeout is not None:
        raise UserError(
            "trial_timeout is for functions. A task on data runs whole, so it cannot end one trial."
        )
    contests = []
    for each in named:
        if is_task(each):
            contests.append(tasks.contest(each, evaluations))
        else:
            contests += function_contests(each, listed(dim) or [None], evaluations, trial_timeout)
    contests = distinct(contests)
    entrants = resolve_entrants(optimizers, with_solvers=tasks is not None and tasks.has_weights)
    reference = choose_reference(reference, entrants)
    schedule = Schedule(contests, entrants, tasks, runs, seed)
    if diagnostics:
        schedule.add_diagnostics(
            problem_names.get(landscape, dim=2) if isinstance(landscape, str) else landscape
        )

    settings = {
        "optimizers": list(entrants),
        "problems": [label_of(each) for each in contests],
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
        settings=settings | (tasks.settings if tasks else {}),
        data_hash=tasks.dataset.hash if tasks else None,
        sources=schedule.sources,
        extendable=("runs",)
        if out is None
        else ("runs", "optimizers"),  # other entrants: another default folder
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
        extra |= {"reading": tasks.dataset.describe()} if tasks else {}
        write_results(session.folder, contests, records, reference, extra, baselines)
        session.write_report()
    return session.folder


def _task_set(
    named: list[Any], data: Any, options: dict[str, Any], max_features: Any, test_share: float
) -> Any:
    """The data and its tasks, or None for a comparison on functions."""
    if not any(map(is_task, named)):
        given = ["data"] * (data is not None) + [name for name, value in options.items() if value is not None]
        if given:
            raise UserError(
                f"The option {given[0]!r} has no use here. Data and its options go with "
                "--problems select, tune or weights."
            )
        return None
    if data is None:
        raise UserError(
            "The problems select, tune and weights need a table: add --data FILE --target COLUMN."
        )
    from raymeta.studies.compare.data_contests import TaskSet

    return TaskSet(data, options, max_features, test_share)
