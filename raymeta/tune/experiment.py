"""The state of a search in Tune: a search for each cell of the grid, and the trials that Tune is running."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

from raymeta.errors import UserError
from raymeta.search.driver import Driver
from raymeta.search.strategy import Strategy
from raymeta.search.trial import State, Trial
from raymeta.seeds import derive_seed
from raymeta.tune.objectives import Report
from raymeta.tune.param_space import ParamSpace


class Rounds:
    """A search in rounds, each with a budget and a new sampler that starts from all the earlier trials."""

    def __init__(self, strategy: Strategy, evaluations: int, outside: Sequence[Trial]) -> None:
        self.strategy = strategy
        self.returned: deque[Trial] = deque()  # that Tune has lost
        self.budget, self._round = evaluations, 0
        starts = sum(trial.state == State.RUNNING for trial in outside)
        sampler, lag = strategy.sampler(evaluations, starts, len(outside) - starts)
        self.driver, self.waits = Driver(sampler, evaluations, lag), lag is not None
        for trial in outside:
            self.driver.add(trial)

    def extend(self, evaluations: int) -> None:
        self.budget, self._round = evaluations, self._round + 1
        strategy = replace(self.strategy, seed=derive_seed(self.strategy.seed, "round", self._round))
        sampler, lag = strategy.sampler(evaluations, 0, len(self.driver.log))
        self.driver.extend(sampler, evaluations, lag)
        self.waits = lag is not None


@dataclass
class LiveTrial:
    """A trial that Tune has been given and has not ended."""

    cell: int
    trial: Trial
    report: Report | None = None  # the one that counts so far


class Experiment:
    """If it is `endless`, a round twice as long follows each."""

    def __init__(
        self,
        param_space: ParamSpace,
        strategy: Strategy,
        evaluations: int,
        outside: Sequence[tuple[int, Trial]],
        endless: bool,
    ) -> None:
        self.param_space, self.endless = param_space, endless
        self.live: dict[str, LiveTrial] = {}  # by Tune's id
        self.issued = 0
        self.searches = []
        for cell, share in enumerate(self._shares(evaluations)):
            space = param_space.space(cell, seed=strategy.seed)
            seed = derive_seed(strategy.seed, "cell", cell) if param_space.cells[0] else strategy.seed
            own = [trial for owner, trial in outside if owner == cell]
            for trial in own:
                trial.point = space.encode([trial.parameters])[0]
            self.searches.append(Rounds(replace(strategy, space=space, seed=seed), share, own))

    @property
    def waits(self) -> bool:
        return self.searches[0].waits

    @property
    def left(self) -> int:
        return sum(search.driver.left for search in self.searches)

    @property
    def done(self) -> bool:
        return not any(
            search.returned or not search.driver.done or (self.endless and search.driver.left <= 0)
            for search in self.searches
        )

    def ask(self, trial_id: str) -> Trial | None:
        if self.endless and self.left <= 0 and not (self.waits and self.live):
            self.extend(2 * sum(search.budget for search in self.searches))
        for cell, search in sorted(enumerate(self.searches), key=lambda each: -each[1].driver.left):
            trial = search.returned.popleft() if search.returned else search.driver.ask()
            if trial is not None:
                self.live[trial_id] = LiveTrial(cell, trial)
                self.issued += 1
                return trial
        return None

    def tell(self, trial_id: str, report: Report | None) -> None:
        live = self.live.pop(trial_id)
        self.searches[live.cell].driver.tell(entered(live.trial, report))

    def add(self, cell: int, trial: Trial) -> None:
        search = self.searches[cell]
        trial.point = search.strategy.space.encode([trial.parameters])[0]
        search.driver.add(trial)

    def extend(self, evaluations: int) -> None:
        for search, share in zip(self.searches, self._shares(evaluations), strict=True):
            search.extend(share)

    def stop_waiting(self) -> None:
        """Go on asynchronously."""
        for search in self.searches:
            search.strategy = replace(search.strategy, asynchronous=True)
            if search.driver.left > 0:
                search.extend(search.driver.left)

    def take_back(self, trial_id: str) -> None:
        """Offer a trial again."""
        live = self.live.pop(trial_id)
        self.searches[live.cell].returned.append(live.trial)
        self.issued -= 1

    def ended(self) -> list[Trial]:
        return [trial for search in self.searches for trial in search.driver.log.ended()]

    def _shares(self, evaluations: int) -> list[int]:
        cells = len(self.param_space.cells)
        if evaluations < cells:
            raise UserError(
                f"The grid has {cells} cells, which share {evaluations} trials. With MetaSearch, "
                f"num_samples counts all trials: give each cell its share, such as {30 * cells}."
            )
        return [len(range(cell, evaluations, cells)) for cell in range(cells)]


def entered(trial: Trial, report: Report | None) -> Trial:
    if report is None:
        return trial.fail()
    trial.fidelity, trial.seconds = report.step, report.seconds
    return trial.finish(*report.losses, constraints=report.constraints)
