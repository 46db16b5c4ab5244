"""Where a population is evaluated: in this process, or in equal shares on Ray's workers."""

import logging
import time
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from raymeta.engine.cluster import PRIVATE, available_cores, choose_ray
from raymeta.engine.plan import Shared, call, gather
from raymeta.engine.pools import open_workers
from raymeta.engine.runner import run_plan
from raymeta.errors import UserError
from raymeta.studies.evolve.objective import Objective
from raymeta.studies.evolve.records import Points

if TYPE_CHECKING:
    from raymeta.engine.resident import Resident

logger = logging.getLogger(__name__)

# Without `workers`, Ray must repay its start, and each generation the sending of its tasks.
SECONDS_TO_JUDGE, LEAST_SECONDS_LEFT, LEAST_GENERATION_SECONDS = 2.0, 30.0, 0.05


class Evaluator:
    """The values are the same wherever they are computed, so the clock may choose the place."""

    def __init__(self, objective: Objective, workers: int | None, address: str | None) -> None:
        self._objective = objective
        self._workers = None if workers == -1 else workers
        self._address = address
        self._pool = open_workers(workers, address)  # which starts nothing before its first task
        self._shared: Shared[Resident[Objective]] | None = None
        self._uses_ray = address is not None or workers not in (None, 1)
        self._may_move = workers is None and address is None and not objective.weights.accelerators
        self._seconds = 0.0
        self._evaluated = 0
        if self._uses_ray and objective.weights.accelerators:
            raise UserError("Workers evaluate on their CPUs. Move the module there, or use `--workers 1`.")

    def values(self, points: Points, seed: int, evaluations_left: int) -> np.ndarray:
        if self._uses_ray:
            return self._on_ray(points, seed)
        if self._may_move and self._ray_would_pay(points, evaluations_left):
            return self._try_moving(points, seed)
        return self._here(points, seed)

    def close(self) -> None:
        self._pool.close()

    def _here(self, points: Points, seed: int) -> np.ndarray:
        start = time.perf_counter()
        values = self._objective.values(points, range(len(points)), seed)
        self._seconds += time.perf_counter() - start
        self._evaluated += len(points)
        return values

    def _on_ray(self, points: Points, seed: int) -> np.ndarray:
        from raymeta.engine.resident import Resident  # imports Ray

        self._shared = self._shared or Shared(Resident(self._objective))
        sent = Shared(points)  # once, however many tasks read it
        tasks = [call(_evaluate, self._shared, sent, rows, seed) for rows in self._shares(len(points))]
        return np.concatenate(run_plan(gather(tasks), pool=self._pool))

    def _shares(self, count: int) -> list[range]:
        """The rows of each task: whole batches, in one task a worker."""
        batch = self._objective.batch
        batches = -(-count // batch)
        cores = available_cores() if choose_ray(self._address) == PRIVATE else batches
        tasks = min(self._workers or cores, batches)
        ends = [min(batches * task // tasks * batch, count) for task in range(tasks + 1)]
        return [range(*pair) for pair in pairwise(ends)]

    def _ray_would_pay(self, points: Points, evaluations_left: int) -> bool:
        if self._seconds < SECONDS_TO_JUDGE:
            return False
        pace = self._seconds / self._evaluated
        is_long = (
            pace * evaluations_left > LEAST_SECONDS_LEFT and pace * len(points) > LEAST_GENERATION_SECONDS
        )
        return is_long and len(self._shares(len(points))) > 1

    def _try_moving(self, points: Points, seed: int) -> np.ndarray:
        """Evaluate one more population here, and the rest on Ray if the loss behaves the same there."""
        self._may_move = False
        before = self._state()
        values = self._here(points, seed)
        if before is None or before != self._state():
            logger.info("Staying in one process: the loss cannot be pickled, or changes as it is called.")
            return values
        first_batch = points[: self._objective.batch]
        try:
            self._uses_ray = np.array_equal(self._on_ray(first_batch, seed), values[: len(first_batch)])
        except Exception as error:  # nobody asked for Ray, so its failure must not end the search
            logger.info("The loss failed on a worker: %s", error)
        logger.info("Going on %s.", "with Ray's workers" if self._uses_ray else "in one process")
        return values

    def _state(self) -> bytes | None:
        from raymeta.engine.resident import state_digest  # imports Ray

        self._objective.weights.write(self._objective.weights.origin())
        return state_digest(self._objective)


def _evaluate(resident: "Resident[Objective]", points: Points, rows: range, seed: int) -> np.ndarray:
    with resident.value.evaluating():
        return resident.value.values(points, rows, seed)
