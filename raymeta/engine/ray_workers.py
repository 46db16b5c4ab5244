"""Tasks on Ray."""

import functools
from contextlib import ExitStack
from typing import Any
from weakref import WeakKeyDictionary

import ray

from raymeta.engine.plan import Shared, Task
from raymeta.engine.ray_connection import connected_ray
from raymeta.engine.shipping import users_modules_by_value
from raymeta.engine.workers import Outcome, on_one_thread
from raymeta.errors import UserError

POLL_SECONDS = 1.0
TASKS_PER_CORE = 2  # one running and one queued, so that no core waits for the driver


class RayWorkers:
    """Connects on the first task, so that a study that only replays its journal starts no Ray."""

    def __init__(self, workers: int | None, address: str | None) -> None:
        self._workers = workers
        self._address = address
        self._connection = ExitStack()
        self._capacity = 0
        self._tickets: dict[ray.ObjectRef, Any] = {}
        self._stored: WeakKeyDictionary[Shared[Any], ray.ObjectRef] = WeakKeyDictionary()
        self._remote = functools.cache(_remote_function)

    def has_room(self) -> bool:
        return len(self._tickets) < max(self._capacity, 1)

    def submit(self, ticket: Any, task: Task) -> None:
        if not self._capacity:
            self._connection.enter_context(connected_ray(self._workers, self._address))
            self._connection.enter_context(users_modules_by_value())
            self._measure_capacity()
        args = [self._store(arg) if isinstance(arg, Shared) else arg for arg in task.args]
        self._tickets[self._remote(task.gpus).remote(task.function, *args)] = ticket

    def collect(self) -> list[Outcome]:
        ended, _ = ray.wait(list(self._tickets), num_returns=1, timeout=POLL_SECONDS)
        if not ended:
            self._measure_capacity()  # nodes come and go
        return [self._outcome(reference) for reference in ended]

    def close(self) -> None:
        with self._connection:
            for reference in self._tickets:
                ray.cancel(reference)
            self._tickets.clear()
            self._stored.clear()

    def _measure_capacity(self) -> None:
        cores = max(int(ray.cluster_resources().get("CPU", 0)), 1)
        capped = self._workers is not None and self._workers < cores
        self._capacity = self._workers if self._workers and capped else cores * TASKS_PER_CORE

    def _store(self, shared: Shared[Any]) -> ray.ObjectRef:
        if shared not in self._stored:
            self._stored[shared] = ray.put(shared.value)
        return self._stored[shared]

    def _outcome(self, reference: ray.ObjectRef) -> Outcome:
        ticket = self._tickets.pop(reference)
        try:
            return Outcome(ticket, ray.get(reference), None)
        except ray.exceptions.RayTaskError as error:
            # A user's mistake needs no remote traceback.
            return Outcome(ticket, None, error.cause if isinstance(error.cause, UserError) else error)
        except ray.exceptions.RayError as error:
            return Outcome(ticket, None, error)


def _remote_function(gpus: float) -> Any:
    if gpus > ray.cluster_resources().get("GPU", 0):
        raise UserError("This search asks for a GPU, but Ray has none. Use device='cpu'.")
    # max_calls=0 keeps a GPU worker alive between tasks; a new one would import torch again.
    return ray.remote(num_cpus=1, num_gpus=gpus, max_calls=0)(on_one_thread)
