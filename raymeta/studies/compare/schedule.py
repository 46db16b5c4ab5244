"""Every run of a comparison, as one plan."""

from typing import TYPE_CHECKING, NamedTuple

from raymeta.engine.failures import Failures
from raymeta.engine.plan import Plan, call, gather
from raymeta.errors import UserError
from raymeta.optimizers import OptimizerSpec
from raymeta.problems import Problem
from raymeta.studies.compare import cec
from raymeta.studies.compare.algorithms import Entrant
from raymeta.studies.compare.benchmarks import Benchmark
from raymeta.studies.compare.diagnostics import Diagnosis, Diagnostics
from raymeta.studies.compare.functions import Budget, FunctionBenchmark
from raymeta.studies.compare.records import Record, Run
from raymeta.studies.session import Session

if TYPE_CHECKING:
    from raymeta.studies.compare.data_benchmarks import Baselines, TaskSet

MOST_RECORDS = 500_000
HOPELESS_RUNS = 3  # if this many runs end before any candidate of a problem has worked, the study stops


class Complexity(NamedTuple):
    """One optimizer's seconds by a CEC protocol."""

    suite: str
    dim: int
    optimizer: str
    t0: float
    t1: float
    t2: float


class Results(NamedTuple):
    runs: list[Run]  # by benchmark, then by entrant
    diagnoses: dict[str, Diagnosis | str]  # by entrant
    baselines: "list[Baselines]"  # by table
    complexities: list[Complexity]


class Schedule:
    """Every run of a study. Plans are named for what they are, so the journal serves a changed study too."""

    def __init__(
        self,
        benchmarks: list[Benchmark],
        entrants: list[Entrant],
        tasks: "list[TaskSet]",
        runs: int,
        seed: int,
    ) -> None:
        self.benchmarks = benchmarks
        self.entrants = entrants
        self.runs = runs
        self.seed = seed
        self.functions = [each for each in benchmarks if isinstance(each, FunctionBenchmark)]
        self.diagnostics: Diagnostics | None = None
        self._tasks = tasks
        self._timed: list[tuple[cec.Protocol, int]] = []  # with the dimension
        self._specs = {
            each.key: each.algorithm for each in entrants if isinstance(each.algorithm, OptimizerSpec)
        }

        self.sources = {each.key: each.source for each in entrants}
        self.sources |= {each.case.label: each.source() for each in benchmarks}
        self.size = runs * sum(len({each.key for each in self._taking_part(b)}) for b in benchmarks)
        if self.size > MOST_RECORDS:
            raise UserError(f"That is {self.size:,} runs, and a study holds {MOST_RECORDS:,}. Split it up.")
        for benchmark in benchmarks:
            benchmark.check([each.algorithm for each in self._taking_part(benchmark)])

    @property
    def runs_foreign_code(self) -> bool:
        has_own_problem = not all(each.is_trusted for each in self.benchmarks)
        return has_own_problem or not all(spec.is_builtin for spec in self._specs.values())

    def add_diagnostics(self, landscape: Problem) -> None:
        """Only beside cheap functions on a fixed box. Where the box moves, the origin favours nobody."""
        budgets = [each.evaluations for each in self.functions if each.is_plain]
        if budgets:
            self.diagnostics = Diagnostics(landscape, max(budgets), self.seed)
            self.sources[f"the landscape {landscape.name}"] = FunctionBenchmark(landscape, Budget()).source()

    def add_timing(self) -> None:
        """The times that each CEC suite of the study asks for."""
        suites = [(cec.protocol_of(each.problem), each.case.dim) for each in self.functions]
        self._timed = list(dict.fromkeys((protocol, dim) for protocol, dim in suites if protocol))
        for spec in self._specs.values():
            spec.cls.check_size(1, cec.TIMED_EVALUATIONS)

    def plan(self, session: Session) -> Plan[Results]:
        benchmarks = gather(
            {each.case.label: self._plan_benchmark(each, session) for each in self.benchmarks}
        )
        baselines = gather(each.plan_baselines(self.seed, self.runs) for each in self._tasks)
        plans: list[Plan] = [benchmarks, self._plan_diagnostics(), baselines, self._plan_timing()]
        by_benchmark, diagnoses, by_table, complexities = yield from gather(plans)
        runs = [run for each in by_benchmark.values() for run in each]
        return Results(runs, diagnoses, by_table, complexities)

    def _taking_part(self, benchmark: Benchmark) -> list[Entrant]:
        return [each for each in self.entrants if benchmark.takes(each.algorithm)]

    def _plan_benchmark(self, benchmark: Benchmark, session: Session) -> Plan[list[Run]]:
        case = benchmark.case
        entrants = self._taking_part(benchmark)
        seeds = [benchmark.seed(self.seed, run) for run in range(self.runs)]
        failures = Failures()
        ended = 0

        def plan_run(entrant: Entrant, run: int) -> Plan[Record]:
            nonlocal ended
            record = yield from benchmark.plan(entrant.algorithm, run, seeds[run], session.advance)
            ended += 1
            failures.tried += record.evaluations
            failures.failed += record.failures
            failures.first_error = failures.first_error or record.first_error
            if failures.failed == failures.tried and ended >= min(HOPELESS_RUNS, len(plans)):
                raise UserError(f"Nothing could be evaluated on {case.problem}: {failures}")
            return record

        plans = {f"{each.key}/{run}": plan_run(each, run) for each in entrants for run in range(self.runs)}
        records = yield from gather(plans, benchmark.runs_at_once)
        return [
            Run(each.name, case.problem, case.dim, run, seed, records[f"{each.key}/{run}"])
            for each in entrants
            for run, seed in enumerate(seeds)
        ]

    def _plan_diagnostics(self) -> Plan[dict[str, Diagnosis | str]]:
        diagnostics = self.diagnostics
        if diagnostics is None:
            return {}
        plans = {
            key: call(diagnostics.run, spec) for key, spec in self._specs.items() if diagnostics.takes(spec)
        }
        landscape = diagnostics.landscape.name
        by_key = (yield from gather({landscape: gather(plans)}))[landscape]
        return {each.name: by_key[each.key] for each in self.entrants if each.key in by_key}

    def _plan_timing(self) -> Plan[list[Complexity]]:
        plans = {
            f"{protocol.suite}/{dim}": self._plan_suite_timing(protocol, dim) for protocol, dim in self._timed
        }
        by_suite = yield from gather(plans, 1)
        return [complexity for each in by_suite.values() for complexity in each]

    def _plan_suite_timing(self, protocol: cec.Protocol, dim: int) -> Plan[list[Complexity]]:
        t0 = yield from call(cec.time_arithmetic, protocol.t0_loops)
        plans = {
            key: call(cec.time_optimizer, spec, protocol.suite, dim) for key, spec in self._specs.items()
        }
        timings = yield from gather(plans)
        timed = [each for each in self.entrants if each.key in timings]
        return [Complexity(protocol.suite, dim, each.name, t0, *timings[each.key]) for each in timed]
