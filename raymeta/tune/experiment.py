"""The state of a search in Tune: a `Search` for each cell of the grid, and the trials that Tune runs."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from enum import Enum, auto
from functools import partial
from typing import Any, Self

from raymeta.errors import UserError
from raymeta.optimizers import OptimizerSpec
from raymeta.search.driver import Search
from raymeta.search.samplers.base import Allowed
from raymeta.search.storage import MemoryStorage
from raymeta.search.strategy import Strategy
from raymeta.search.trial import State, Trial
from raymeta.seeds import derive_seed
from raymeta.spaces.plain_data import Codec
from raymeta.tune.idle import IdleWatch
from raymeta.tune.objectives import Objectives, Report
from raymeta.tune.param_space import ParamSpace
from raymeta.tune.saved import SavedExperiment


@dataclass(frozen=True)
class Method:
    """How to search, as the user gave it to `MetaSearch`."""

    spec: OptimizerSpec
    seed: int
    asynchronous: bool | None
    allowed: Allowed | None  # of a whole config
    steps: int | None = None  # if the searcher is its own scheduler


class Status(Enum):
    RUNNING = auto()
    PAUSED = auto()  # as far as a scheduler says so
    UNHEARD = auto()  # it has been silent since it was restored, and Tune may have skipped it
    CUT_OFF = auto()  # Tune stopped it before its first report


@dataclass
class LiveTrial:
    """A trial that Tune has been given, and whose search has not been told its result."""

    cell: int
    number: int  # in the search of its cell
    report: Report | None = None  # the one that counts so far
    status: Status = Status.RUNNING
    goes_on: bool = True  # as its search said at its last report


class Experiment:
    """Hands out the trials of its searches under Tune's ids.

    Parameters
    ----------
    evaluations : the budget of all the cells together, or None to go on for ever.
    first : by cell, the known results and starting points of a new experiment.
    logs : by cell, the events of a saved one.
    """

    def __init__(
        self,
        param_space: ParamSpace,
        objectives: Objectives,
        method: Method,
        evaluations: int | None,
        *,
        first: Sequence[tuple[int, Trial]] = (),
        logs: Sequence[list[dict[str, Any]]] = (),
    ) -> None:
        self.param_space, self.objectives, self.evaluations = param_space, objectives, evaluations
        self._live: dict[str, LiveTrial] = {}  # by Tune's id
        self._method = method
        self._has_pauses = False
        self._idle = IdleWatch()
        self._storages = [MemoryStorage(log) for log in logs or [[] for _ in param_space.cells]]
        self._searches = [
            Search.of(
                self._strategy(cell),
                share,
                mode=objectives.mode,
                steps=method.steps,
                storage=self._storages[cell],
                first=[trial for owner, trial in first if owner == cell],
            )
            for cell, share in enumerate(self._shares())
        ]

    @classmethod
    def restored(cls, saved: SavedExperiment, method: Method, param_space: ParamSpace) -> Self:
        """The saved experiment, with the seed that it had. Its live trials are live again."""
        is_asynchronous = saved.has_pauses and method.asynchronous is None
        method = replace(method, seed=saved.seed, asynchronous=is_asynchronous or method.asynchronous)
        method = replace(method, steps=saved.steps)
        objectives = Objectives(**saved.objectives)
        experiment = cls(param_space, objectives, method, saved.evaluations, logs=saved.logs)
        experiment._has_pauses = saved.has_pauses
        for trial_id, fields in Codec(None).read(saved.live).items():
            report = None if fields["report"] is None else Report(**fields["report"])
            experiment._live[trial_id] = LiveTrial(fields["cell"], fields["number"], report, Status.UNHEARD)
        return experiment

    def saved(self) -> SavedExperiment:
        live = {}
        for trial_id, each in self._live.items():
            report = None if each.report is None else asdict(each.report)
            live[trial_id] = {"cell": each.cell, "number": each.number, "report": report}
        return SavedExperiment(
            Codec(self.param_space.whole).ranges_data,
            asdict(self.objectives),
            self._method.seed,
            self.evaluations,
            self._has_pauses,
            Codec(None).write(live),
            [storage.events for storage in self._storages],
            self.steps,
        )

    @property
    def steps(self) -> int | None:
        return self._method.steps

    @property
    def waits(self) -> bool:
        return self._searches[0].strategy.waits

    @property
    def done(self) -> bool:
        return all(search.done for search in self._searches)

    @property
    def has_begun(self) -> bool:
        return any(search.issued for search in self._searches)

    def ended(self) -> list[Trial]:
        return [trial for search in self._searches for trial in search.history.ended()]

    @property
    def spent(self) -> int:
        """The trials that have been handed out and have ended."""
        return sum(trial.state != State.RUNNING for search in self._searches for trial in search.issued)

    def ask(self, trial_id: str, concurrency: float) -> Trial | None:
        """A trial of the cell that has the most of its share left. None if there is none for now."""
        # Those that a time budget cuts off meet no further `ask`. They stay live, and run in an extension.
        self._end_all(Status.CUT_OFF)
        if len(self._live) - len(self._with_status(Status.PAUSED)) < concurrency:
            for cell in sorted(range(len(self._searches)), key=self._lateness):
                trial = self._searches[cell].ask()
                if trial is not None:
                    self._live[trial_id] = LiveTrial(cell, trial.number)
                    self._idle.reset()
                    return trial
        if self._idle.asked_in_vain():
            # Tune has skipped them, under `resume_unfinished=False` or as a kill split its state from ours.
            self._end_all(Status.UNHEARD)
        return None

    def awaits(self, trial_id: str) -> bool:
        """Tune may also report an id twice, or one that it made up itself."""
        return trial_id in self._live and self._live[trial_id].status != Status.CUT_OFF

    def report(self, trial_id: str, result: Mapping[str, Any]) -> bool:
        """Whether the trial should go on. To be shown a result twice changes nothing."""
        live = self._live[trial_id]
        self._idle.reset()
        if live.status == Status.UNHEARD:
            live.status = Status.RUNNING
        if not self.objectives.are_in(result):
            return live.goes_on
        report = self.objectives.read(result)
        search, trial = self._own(live)
        if report.step is not None and trial.curve.get(report.step) != report.values[0]:
            live.goes_on = search.report(trial, report.values[0], report.step)
        live.report = self.objectives.counting([report] if live.report is None else [live.report, report])
        return live.goes_on

    def complete(self, trial_id: str, result: Mapping[str, Any] | None) -> None:
        """A trial counts with what it reported, whoever ended it.

        Tune shows a searcher the same whether a scheduler gave the trial up or the trial met its goal.
        """
        live = self._live[trial_id]
        if result:
            self.report(trial_id, result)
        elif live.report is not None:  # Tune gives no result for a trial that it stops while paused
            self._expect_pauses()
        if live.report is None and not (result and result.get("done")):
            live.status = Status.CUT_OFF
        else:
            self._end(trial_id)

    def fail(self, trial_id: str) -> None:
        self._end(trial_id, "It raised an error, or its process died.")

    def pause(self, trial_id: str) -> None:
        self._live[trial_id].status = Status.PAUSED
        self._expect_pauses()

    def unpause(self, trial_id: str) -> None:
        self._live[trial_id].status = Status.RUNNING

    def add(self, cell: int, trial: Trial) -> None:
        self._searches[cell].add_trial(trial)

    def start_again(self, evaluations: int | None) -> None:
        """Go on in another Tuner, with another budget. The live trials of the last are handed out again."""
        for live in self._live.values():
            search, trial = self._own(live)
            search.release(trial)
        self._live = {}
        self.evaluations = evaluations
        for search, share in zip(self._searches, self._shares(), strict=True):
            search.evaluations = share

    def _expect_pauses(self) -> None:
        """A scheduler that pauses trials compares many at once, and a search that waits would starve it."""
        self._has_pauses = True
        if self._method.asynchronous is None:
            self._method = replace(self._method, asynchronous=True)
            for search in self._searches:
                search.strategy = replace(search.strategy, asynchronous=True)

    def _with_status(self, status: Status) -> list[str]:
        return [trial_id for trial_id, live in self._live.items() if live.status is status]

    def _end_all(self, status: Status) -> None:
        for trial_id in self._with_status(status):
            self._end(trial_id)

    def _end(self, trial_id: str, error: str | None = None) -> None:
        live = self._live.pop(trial_id)
        self._idle.reset()
        search, trial = self._own(live)
        if error is None and live.report is not None:
            is_pruned = not live.goes_on and (live.report.step or 0) < (self.steps or 0)
            search.tell(live.report.enter(trial, is_pruned))
        else:
            search.tell(trial, error=error or "It did not report the metric.")

    def _own(self, live: LiveTrial) -> tuple[Search, Trial]:
        search = self._searches[live.cell]
        return search, search.history[live.number].copy()

    def _lateness(self, cell: int) -> int:
        search = self._searches[cell]
        return len(search.issued) - (search.evaluations or 0)

    def _strategy(self, cell: int) -> Strategy:
        method = self._method
        has_grid = self.param_space.cells != [{}]
        return Strategy(
            method.spec,
            self.param_space.space(cell, seed=method.seed),
            derive_seed(method.seed, "cell", cell) if has_grid else method.seed,
            objectives=len(self.objectives.metrics),
            constrained=bool(self.objectives.constraints),
            asynchronous=method.asynchronous,
            costly=True,
            has_steps=method.steps is not None,
            allowed=None if method.allowed is None else partial(self._allows, method.allowed, cell),
        )

    def _allows(self, allowed: Allowed, cell: int, settings: Mapping[Any, Any]) -> bool:
        return allowed(self.param_space.config(settings, cell))

    def _shares(self) -> Sequence[int | None]:
        cells = len(self.param_space.cells)
        if self.evaluations is None:
            return [None] * cells
        if self.evaluations < cells:
            raise UserError(
                f"The grid has {cells} cells, which share {self.evaluations} trials. With MetaSearch, "
                f"num_samples counts all trials: give each cell its share, such as {30 * cells}."
            )
        return [len(range(cell, self.evaluations, cells)) for cell in range(cells)]
