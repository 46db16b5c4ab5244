"""What a search in Tune starts from: configs to try first, and results that are known."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from raymeta.errors import UserError, listing
from raymeta.search.trial import State, Trial
from raymeta.tune.folder import TuneTrial
from raymeta.tune.objectives import Objectives
from raymeta.tune.param_space import Config, ParamSpace

logger = logging.getLogger(__name__)

Placed = tuple[int, Trial]  # with its cell of the grid


class KnownResult(NamedTuple):
    config: Config
    value: Any  # a number, a list of them or a dict of metrics; None if it failed
    pruned: bool = False
    steps: int | None = None

    def placed(self, param_space: ParamSpace, objectives: Objectives) -> Placed:
        cell, settings = param_space.known(self.config)
        trial = Trial(0, settings)
        if self.value is None:
            return cell, trial.fail()
        objectives.read_known(self.value).enter(trial)
        if self.pruned and trial.values:
            trial.state, trial.fidelity = State.PRUNED, self.steps
        return cell, trial


@dataclass
class WarmStart:
    """Holds all this until Tune shows the space and the metric."""

    starts: list[Config] = field(default_factory=list)
    known: list[KnownResult] = field(default_factory=list)
    from_folder: list[TuneTrial] = field(default_factory=list)  # of an experiment that saved no log of ours

    @classmethod
    def of(cls, points: Config | Sequence[Config] | None, rewards: Sequence[Any] | None) -> Self:
        configs = [points] if isinstance(points, Mapping) else list(points or [])
        if rewards is None:
            return cls(configs)
        if len(rewards) != len(configs):
            raise UserError("evaluated_rewards needs one entry for each of points_to_evaluate.")
        pairs = list(zip(configs, rewards, strict=True))
        starts = [config for config, reward in pairs if reward is None]
        return cls(starts, [KnownResult(config, reward) for config, reward in pairs if reward is not None])

    @classmethod
    def from_builtins(cls, data: Mapping[str, Any]) -> Self:
        known = [KnownResult(*each) for each in data["known"]]
        return cls(data["starts"], known, [TuneTrial(**each) for each in data["from_folder"]])

    def to_builtins(self) -> dict[str, Any]:
        """Without a class of ours, for a pickle that outlives this release."""
        known = [tuple(each) for each in self.known]
        return {"starts": self.starts, "known": known, "from_folder": list(map(vars, self.from_folder))}

    def results(self, param_space: ParamSpace, objectives: Objectives) -> list[Placed]:
        ended = [each.as_trial(each.suggested, objectives) for each in self.from_folder]
        if ended and not any(trial.values for trial in ended):
            raise UserError(
                f"No trial of the earlier experiment has a result for {listing(objectives.metrics)}."
            )
        return [each.placed(param_space, objectives) for each in self.known] + within(param_space, ended)


def within(param_space: ParamSpace, trials: Sequence[Trial]) -> list[Placed]:
    """Those trials of another experiment that lie in this space."""
    placed = []
    for trial in trials:
        with suppress(UserError):
            cell, settings = param_space.known(trial.parameters)
            placed.append((cell, replace(trial, parameters=settings, point=None)))
    if len(placed) < len(trials):
        logger.warning("Only %d of the %d earlier trials lie in this param_space.", len(placed), len(trials))
    return placed
