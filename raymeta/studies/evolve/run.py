"""One evolution, with or without a folder. Whatever ends it, the module is left with the best so far."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from torch import nn

from raymeta.engine.workers import running_task
from raymeta.errors import UserError
from raymeta.studies.evolve.evaluator import Evaluator
from raymeta.studies.evolve.evolution import Evolution
from raymeta.studies.evolve.objective import Loss, Objective
from raymeta.studies.evolve.records import EvolveResult, Generation, Settings
from raymeta.studies.evolve.survey import SEED, Survey, has_changed, survey

if TYPE_CHECKING:
    from raymeta.studies.evolve.store import Store

SURVEY = "survey"  # its name in a folder's journal


@dataclass
class Run:
    module: nn.Module
    loss: Loss
    settings: Settings
    callback: Callable[[Generation], Any] | None
    workers: int | None
    address: str | None

    def in_memory(self) -> EvolveResult:
        objective = self._objective()
        return self._evolve(objective, self._survey(objective), None)

    def in_folder(self, out: Path) -> EvolveResult:
        from raymeta.studies.evolve.store import open_store  # imports pandas

        with open_store(out, self.module, self.settings) as store:
            found = store.find(SURVEY)
            if found is None:
                objective = self._objective()
                surveyed = self._survey(objective)
                store.save_start()
                found = store.recall(SURVEY, lambda: surveyed)
            else:
                objective = self._resumed_objective(store, found)
            result = self._evolve(objective, found, store)
            store.finish()
        return result

    def _objective(self) -> Objective:
        with running_task():  # the units are sums, whose last bits depend on the threads
            return Objective(self.module, self.loss, self.settings.sign)

    def _survey(self, objective: Objective) -> Survey:
        origin = objective.weights.origin()
        try:
            with objective.evaluating():
                if self.settings.affords_checks:
                    return survey(objective, self.settings.batch)
                return Survey(1, objective.value(origin, SEED))
        finally:
            objective.weights.write(origin)

    def _resumed_objective(self, store: "Store", found: Survey) -> Objective:
        with store.rewinding():
            objective = self._objective()
            with objective.evaluating():
                if has_changed(objective, found):
                    raise UserError(
                        f"{store.path} holds an evolution of another loss: the same weights now give another "
                        "value. Choose another `--out`, or undo the change to resume."
                    )
        return objective

    def _evolve(self, objective: Objective, found: Survey, store: "Store | None") -> EvolveResult:
        objective.batch = found.batch
        recall = store.recall if store else lambda name, compute: compute()
        with closing(Evaluator(objective, self.workers, self.address)) as evaluator:
            evolution = Evolution(objective, evaluator, self.settings, found, recall)
            try:
                with objective.evaluating():
                    self._run_generations(objective, evolution, store)
                    evolution.choose()
            finally:
                result = evolution.apply()
                if store:
                    store.save(result)
        return result

    def _run_generations(self, objective: Objective, evolution: Evolution, store: "Store | None") -> None:
        for generation in evolution.generations():
            if store and store.advance(generation):
                store.save(evolution.apply())
            if self.callback:
                evolution.apply()
                with objective.evaluating():  # it may switch modes, or run the module
                    if self.callback(generation):
                        return
