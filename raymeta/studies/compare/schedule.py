"""Every run of a comparison, as one plan."""

from typing import TYPE_CHECKING, Any

from raymeta.engine.failures import Failures
from raymeta.engine.plan import Plan, call, gather
from raymeta.errors import UserError
from raymeta.optimizers import OptimizerSpec
from raymeta.problems import Problem
from raymeta.studies.compare.algorithms import Algorithm, algorithm_sources
from raymeta.studies.compare.benchmarks import Benchmark
from raymeta.studies.compare.diagnostics import Diagnostics
from raymeta.studies.compare.functions import FunctionBenchmark
from raymeta.studies.compare.recorder import Record
from raymeta.studies.session import Session

if TYPE_CHECKING:
    from raymeta.studies.compare.data_benchmarks import TaskSet

MOST_RECORDS = 500_000
HOPELESS_RUNS = 3  # if this many runs end before any candidate of a problem has worked, the study stops


def label_of(benchmark: Benchmark) -> str:
    return f"{benchmark.case.problem} (D={benchmark.case.dim})"


class Schedule:
    """Every run of a study. Plans are named for what they are, so the journal serves a larger study too."""

    def __init__(
        self,
        benchmarks: list[Benchmark],
        algorithms: dict[str, Algorithm],
        tasks: "list[TaskSet]",
        runs: int,
        seed: int,
    ) -> None:
        self._tasks = tasks
        self._benchmarks, self._algorithms, self._runs, self._seed = benchmarks, algorithms, runs, seed
        self.diagnostics: Diagnostics | None = None
        self.sources = algorithm_sources(algorithms) | {label_of(each): each.source() for each in benchmarks}
        self.runs_foreign_code = not (
            all(each.is_trusted for each in benchmarks)
            and all(each.is_builtin for each in algorithms.values() if isinstance(each, OptimizerSpec))
        )
        self.size = runs * sum(len(self._taking_part(each)) for each in benchmarks)
        if self.size > MOST_RECORDS:
            raise UserError(f"That is {self.size:,} runs, and a study holds {MOST_RECORDS:,}. Split it up.")
        for benchmark in benchmarks:
            benchmark.check(list(self._taking_part(benchmark).values()))

    def add_diagnostics(self, landscape: Problem) -> None:
        """Only beside cheap functions on a fixed box. Where the box moves, the origin favours nobody."""
        plain = [each for each in self._benchmarks if isinstance(each, FunctionBenchmark) and each.is_plain]
        if plain:
            self.diagnostics = Diagnostics(landscape, max(each.evaluations for each in plain), self._seed)
            self.sources[f"the landscape {landscape.name}"] = FunctionBenchmark(landscape, 1).source()

    def plan(self, session: Session) -> Plan[list[Any]]:
        """The records of each benchmark in turn, the diagnostics by algorithm, and any baselines."""
        benchmarks = gather(
            {label_of(each): self._plan_benchmark(each, session) for each in self._benchmarks}
        )
        records, *others = yield from gather([benchmarks, self._plan_diagnostics(), self._plan_baselines()])
        return [[record for each in records.values() for record in each], *others]

    def _taking_part(self, benchmark: Benchmark) -> dict[str, Algorithm]:
        return {name: algorithm for name, algorithm in self._algorithms.items() if benchmark.takes(algorithm)}

    def _plan_benchmark(self, benchmark: Benchmark, session: Session) -> Plan[list[Record]]:
        algorithms, failures, ended = self._taking_part(benchmark), Failures(), 0

        def plan_run(name: str, run: int) -> Plan[Record]:
            nonlocal ended
            seed = benchmark.seed(self._seed, run)
            record = yield from benchmark.plan(algorithms[name], seed, session.advance)
            place = {
                "optimizer": name,
                "problem": benchmark.case.problem,
                "dim": benchmark.case.dim,
                "run": run,
            }
            record["row"] = place | {"seed": seed} | record["row"]
            ended += 1
            failures.tried += record["row"]["evaluations"]
            failures.failed += record["row"]["failures"]
            failures.first_error = failures.first_error or record["first_error"]
            if failures.failed == failures.tried and ended >= min(
                HOPELESS_RUNS, len(algorithms) * self._runs
            ):
                raise UserError(f"Nothing could be evaluated on {benchmark.case.problem}: {failures}")
            return record

        plans = {f"{name}/{run}": plan_run(name, run) for name in algorithms for run in range(self._runs)}
        return list((yield from gather(plans, benchmark.runs_at_once)).values())

    def _plan_baselines(self) -> Plan[Any]:
        return (yield from gather(each.plan_baselines(self._seed, self._runs) for each in self._tasks))

    def _plan_diagnostics(self) -> Plan[dict[str, Any]]:
        if self.diagnostics is None:
            return {}
        specs = {name: each for name, each in self._algorithms.items() if isinstance(each, OptimizerSpec)}
        plans = {
            name: call(self.diagnostics.run, spec)
            for name, spec in specs.items()
            if self.diagnostics.takes(spec)
        }
        by_landscape = yield from gather({self.diagnostics.landscape.name: gather(plans)})
        return by_landscape[self.diagnostics.landscape.name]
