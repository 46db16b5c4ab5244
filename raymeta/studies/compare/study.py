"""The comparison itself: check the request, run every entrant on every problem, write the results."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from raymeta import problems as problem_names
from raymeta.engine.failures import Failures
from raymeta.engine.plan import Plan, call, gather
from raymeta.errors import UserError
from raymeta.optimizers import OptimizerSpec
from raymeta.problems import Problem
from raymeta.results.folder import ResultsFolder
from raymeta.studies.compare.contests import Contest, check_count, distinct, function_contests, is_task
from raymeta.studies.compare.diagnostics import Diagnostics
from raymeta.studies.compare.entrants import (
    Entrant,
    choose_reference,
    entrant_sources,
    listed,
    resolve_entrants,
)
from raymeta.studies.compare.functions import FunctionContest
from raymeta.studies.compare.recorder import Record
from raymeta.studies.session import Session, study_session

MOST_RUNS, MOST_RECORDS, MOST_EVALUATIONS = 10_000, 500_000, 10**12
HOPELESS_RUNS = 3  # if this many runs end before any candidate of a problem has worked, the study stops


def compare(
    optimizers: Any,
    problems: Any = "cec2021",
    *,
    dim: int | Iterable[int] | None = None,
    runs: int = 30,
    evaluations: int | None = None,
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
    reference: the optimizer that the others are tested against; by default the first.
    diagnostics: whether to add the centre-bias check and the searches of the 2-D problem `landscape`.
    data: the file or frame of the tasks, read with the `data_options` of `fit`, such as `target`. Each run
        holds out `test_share` of it. The three named tasks use `max_features` features at most, or "all".

    The same call on the same `out` resumes, and more runs or more optimizers extend the study.
    """
    runs, seed = check_count("runs", runs, 1, MOST_RUNS), check_count("seed", seed, 0, 2**63 - 1)
    if evaluations is not None:
        evaluations = check_count("evaluations", evaluations, 1, MOST_EVALUATIONS)
    named = list(dict.fromkeys(listed(problems)))
    tasks = _task_set(named, data, data_options, max_features, test_share)
    contests = distinct(
        contest
        for each in named
        for contest in (
            [tasks.contest(each, evaluations)]
            if is_task(each)
            else function_contests(each, listed(dim), evaluations)
        )
    )
    entrants = resolve_entrants(optimizers, with_solvers=tasks is not None and tasks.has_weights)
    reference = choose_reference(reference, entrants)
    schedule = _Schedule(contests, entrants, tasks, runs, seed)
    if diagnostics:
        schedule.add_diagnostics(
            problem_names.get(landscape, dim=2) if isinstance(landscape, str) else landscape
        )

    settings = {
        "optimizers": list(entrants),
        "problems": [_label(each) for each in contests],
        "runs": runs,
        "evaluations": evaluations,
        "seed": seed,
    }
    with study_session(
        out,
        kind="compare",
        settings=settings | (tasks.settings if tasks else {}),
        data_hash=tasks.dataset.hash if tasks else None,
        sources=entrant_sources(entrants)
        | {_label(each): each.source() for each in contests}
        | schedule.sources,
        extendable=("optimizers", "runs"),
        workers=workers,
        address=address,
        progress=progress,
    ) as session:
        records, diagnosed, baselines = session.run(
            schedule.plan(session), total=schedule.size, counting="manual"
        )
        # Imported late: workers import this module, and need neither pandas nor matplotlib.
        from raymeta.report.writer import write_report
        from raymeta.studies.compare.outputs import write_diagnostics, write_results

        extra = write_diagnostics(session.folder, schedule.diagnostics, diagnosed)
        extra |= {"reading": tasks.dataset.describe()} if tasks else {}
        write_results(session.folder, contests, records, baselines, reference, extra)
        write_report(session.folder)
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


def _label(contest: Contest) -> str:
    return f"{contest.case.problem} (D={contest.case.dim})"


class _Schedule:
    """Every run of a study. Plans are named for what they are, so the journal serves a larger study too."""

    def __init__(
        self, contests: list[Contest], entrants: dict[str, Entrant], tasks: Any, runs: int, seed: int
    ) -> None:
        self._tasks = tasks
        self._contests, self._entrants, self._runs, self._seed = contests, entrants, runs, seed
        self.diagnostics: Diagnostics | None = None
        self.sources: dict[str, str] = {}
        self.size = runs * sum(len(self._field(each)) for each in contests)
        if self.size > MOST_RECORDS:
            raise UserError(f"That is {self.size:,} runs, and a study holds {MOST_RECORDS:,}. Split it up.")
        for contest in contests:
            contest.check(list(self._field(contest).values()))

    def add_diagnostics(self, landscape: Problem) -> None:
        """Only for plain functions: on tasks and trainables the origin is a random setting, and favours nobody."""
        plain = [
            each for each in self._contests if isinstance(each, FunctionContest) and not each.problem.costly
        ]
        if plain:
            self.diagnostics = Diagnostics(landscape, max(each.evaluations for each in plain), self._seed)
            self.sources = {f"the landscape {landscape.name}": FunctionContest(landscape, 1).source()}

    def plan(self, session: Session) -> Plan[list[Any]]:
        """The records of each contest in turn, the diagnostics by entrant, and the baselines' rows."""
        contests = gather({_label(each): self._plan_contest(each, session) for each in self._contests})
        baselines = self._tasks.plan_baselines(self._seed, self._runs) if self._tasks else gather([])
        records, *others = yield from gather([contests, self._plan_diagnostics(), baselines])
        return [[record for each in records.values() for record in each], *others]

    def _field(self, contest: Contest) -> dict[str, Entrant]:
        return {name: entrant for name, entrant in self._entrants.items() if contest.takes(entrant)}

    def _plan_contest(self, contest: Contest, session: Session) -> Plan[list[Record]]:
        field, failures, ended = self._field(contest), Failures(), 0

        def plan_run(name: str, run: int) -> Plan[Record]:
            nonlocal ended
            seed = contest.seed(self._seed, run)
            record = yield from contest.plan(field[name], seed, session.advance)
            place = {"optimizer": name, "problem": contest.case.problem, "dim": contest.case.dim, "run": run}
            record["row"] = place | {"seed": seed} | record["row"]
            ended += 1
            failures.tried += record["row"]["evaluations"]
            failures.failed += record["row"]["failures"]
            failures.first_error = failures.first_error or record["first_error"]
            if failures.failed == failures.tried and ended >= min(HOPELESS_RUNS, len(field) * self._runs):
                raise UserError(f"Nothing could be evaluated on {contest.case.problem}: {failures}")
            return record

        plans = {f"{name}/{run}": plan_run(name, run) for name in field for run in range(self._runs)}
        return list((yield from gather(plans)).values())

    def _plan_diagnostics(self) -> Plan[dict[str, Any]]:
        if self.diagnostics is None:
            return {}
        specs = {name: each for name, each in self._entrants.items() if isinstance(each, OptimizerSpec)}
        plans = {name: call(self.diagnostics.run, spec) for name, spec in specs.items()}
        by_landscape = yield from gather({self.diagnostics.landscape.name: gather(plans)})
        return by_landscape[self.diagnostics.landscape.name]
