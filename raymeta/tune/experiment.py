"""The state of a search in Tune: a `Search` for each cell of the grid, and the trials that Tune runs."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from raymeta.errors import UserError
from raymeta.optimizers import OptimizerSpec
from raymeta.search.driver import Search
from raymeta.search.storage import MemoryStorage
from raymeta.search.strategy import Strategy
from raymeta.search.trial import State, Trial
from raymeta.seeds import derive_seed
from raymeta.spaces.plain_data import Codec
from raymeta.tune.objectives import Objectives, Report
from raymeta.tune.param_space import ParamSpace

FORMAT = 1


@dataclass(frozen=True)
class Method:
    """How to search, as the user gave it to `MetaSearch`."""

    spec: OptimizerSpec
    seed: int
    asynchronous: bool | None


@dataclass
class LiveTrial:
    """A trial that Tune has been given and has not ended."""

    cell: int
    number: int  # in the search of its cell
    report: Report | None = None  # the one that counts so far


@dataclass
class SavedExperiment:
    """An experiment as plain data. A later release must be able to read it."""

    param_space: Any  # as a `Codec` writes it
    objectives: dict[str, Any]
    seed: int
    evaluations: int | None
    has_pauses: bool
    live: dict[str, Any]  # by Tune's id
    logs: list[list[dict[str, Any]]]  # the events of each cell's search
    format: int = FORMAT

    def to_json(self) -> str:
        return json.dumps(vars(self), allow_nan=False)

    @classmethod
    def from_json(cls, text: str | bytes, source: object) -> Self:
        try:
            fields = json.loads(text)
            saved = cls(**fields) if fields["format"] <= FORMAT else None
        except (ValueError, LookupError, TypeError) as error:
            raise UserError(f"{source} is damaged, or is not the state of a MetaSearch.") from error
        if saved is None:
            raise UserError(f"{source} was written by a later raymeta. Upgrade to read it.")
        return saved

    def read_param_space(self) -> ParamSpace:
        return ParamSpace(Codec(None).read(self.param_space))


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
        self.live: dict[str, LiveTrial] = {}  # by Tune's id
        self._method = method
        self._has_pauses = False
        self._storages = [MemoryStorage(log) for log in logs or [[] for _ in param_space.cells]]
        self._searches = [
            Search.of(
                self._strategy(cell),
                share,
                mode=objectives.mode,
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
        objectives = Objectives(**saved.objectives)
        experiment = cls(param_space, objectives, method, saved.evaluations, logs=saved.logs)
        experiment._has_pauses = saved.has_pauses
        for trial_id, fields in Codec(None).read(saved.live).items():
            report = None if fields["report"] is None else Report(**fields["report"])
            experiment.live[trial_id] = LiveTrial(fields["cell"], fields["number"], report)
        return experiment

    def saved(self) -> SavedExperiment:
        live = {trial_id: asdict(each) for trial_id, each in self.live.items()}
        return SavedExperiment(
            Codec(self.param_space.whole).ranges_data,
            asdict(self.objectives),
            self._method.seed,
            self.evaluations,
            self._has_pauses,
            Codec(None).write(live),
            [storage.events for storage in self._storages],
        )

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

    def ask(self, trial_id: str) -> Trial | None:
        """A trial of the cell that has the most of its share left."""
        for cell in sorted(range(len(self._searches)), key=self._lateness):
            trial = self._searches[cell].ask()
            if trial is not None:
                self.live[trial_id] = LiveTrial(cell, trial.number)
                return trial
        return None

    def report(self, trial_id: str, result: Mapping[str, Any]) -> None:
        live, report = self.live[trial_id], self.objectives.read(result)
        search, trial = self._own(live)
        if report.step is not None and trial.curve.get(report.step) != report.values[0]:
            search.report(trial, report.values[0], report.step)
        live.report = report

    def end(self, trial_id: str, error: str | None = None) -> None:
        live = self.live.pop(trial_id)
        search, trial = self._own(live)
        if error is None and live.report is not None:
            search.tell(live.report.enter(trial))
        else:
            search.tell(trial, error=error or "It reported nothing.")

    def add(self, cell: int, trial: Trial) -> None:
        self._searches[cell].add_trial(trial)

    def start_again(self, evaluations: int | None) -> None:
        """Go on in another Tuner, with another budget. The live trials of the last are handed out again."""
        for live in self.live.values():
            search, trial = self._own(live)
            search.release(trial)
        self.live = {}
        self.evaluations = evaluations
        for search, share in zip(self._searches, self._shares(), strict=True):
            search.evaluations = share

    def expect_pauses(self) -> None:
        """A scheduler that pauses trials compares many at once, and a search that waits would starve it."""
        self._has_pauses = True
        if self._method.asynchronous is None:
            self._method = replace(self._method, asynchronous=True)
            for search in self._searches:
                search.strategy = replace(search.strategy, asynchronous=True)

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
        )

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
