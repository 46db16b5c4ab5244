"""Every run of a comparison, as one plan."""

from typing import TYPE_CHECKING, Any

from raymeta.engine.failures import Failures
from raymeta.engine.plan import Plan, call, gather
from raymeta.errors import UserError
from raymeta.optimizers import OptimizerSpec
from raymeta.problems import Problem
from raymeta.studies.compare.contests import Contest
from raymeta.studies.compare.diagnostics import Diagnostics
from raymeta.studies.compare.entrants import Entrant, entrant_sources
from raymeta.studies.compare.functions import FunctionContest
from raymeta.studies.compare.recorder import Record
from raymeta.studies.session import Session

if TYPE_CHECKING:
    from raymeta.studies.compare.data_contests import TaskSet

MOST_RECORDS = 500_000
HOPELESS_RUNS = 3  # if this many runs end before any candidate of a problem has worked, the study stops


def label_of(contest: Contest) -> str:
    return f"{contest.case.problem} (D={contest.case.dim})"


class Schedule:
    """Every run of a study. Plans are named for what they are, so the journal serves a larger study too."""

    def __init__(
        self,
        contests: list[Contest],
        entrants: dict[str, Entrant],
        tasks: "list[TaskSet]",
        runs: int,
        seed: int,
    ) -> None:
        self._tasks = tasks
        self._contests, self._entrants, self._runs, self._seed = contests, entrants, runs, seed
        self.diagnostics: Diagnostics | None = None
        self.sources = entrant_sources(entrants) | {label_of(each): each.source() for each in contests}
        self.runs_foreign_code = not (
            all(each.is_trusted for each in contests)
            and all(each.is_builtin for each in entrants.values() if isinstance(each, OptimizerSpec))
        )
        self.size = runs * sum(len(self._field(each)) for each in contests)
        if self.size > MOST_RECORDS:
            raise UserError(f"That is {self.size:,} runs, and a study holds {MOST_RECORDS:,}. Split it up.")
        for contest in contests:
            contest.check(list(self._field(contest).values()))

    def add_diagnostics(self, landscape: Problem) -> None:
        """Only beside cheap functions on a fixed box. Where the box moves, the origin favours nobody."""
        plain = [each for each in self._contests if isinstance(each, FunctionContest) and each.is_plain]
        if plain:
            self.diagnostics = Diagnostics(landscape, max(each.evaluations for each in plain), self._seed)
            self.sources[f"the landscape {landscape.name}"] = FunctionContest(landscape, 1).source()

    def plan(self, session: Session) -> Plan[list[Any]]:
        """The records of each contest in turn, the diagnostics by entrant, and any baselines."""
        contests = gather({label_of(each): self._plan_contest(each, session) for each in self._contests})
        records, *others = yield from gather([contests, self._plan_diagnostics(), self._plan_baselines()])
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

    def _plan_baselines(self) -> Plan[Any]:
        return (yield from gather(each.plan_baselines(self._seed, self._runs) for each in self._tasks))

    def _plan_diagnostics(self) -> Plan[dict[str, Any]]:
        if self.diagnostics is None:
            return {}
        specs = {name: each for name, each in self._entrants.items() if isinstance(each, OptimizerSpec)}
        plans = {
            name: call(self.diagnostics.run, spec)
            for name, spec in specs.items()
            if self.diagnostics.takes(spec)
        }
        by_landscape = yield from gather({self.diagnostics.landscape.name: gather(plans)})
        return by_landscape[self.diagnostics.landscape.name]
