"""Tasks on Ray."""

import functools
import pickle
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from weakref import WeakKeyDictionary

import ray

from raymeta.engine.plan import Shared, Task
from raymeta.engine.ray_connection import connected_ray
from raymeta.engine.shipping import as_argument, users_modules_by_value
from raymeta.engine.workers import Outcome, on_one_thread
from raymeta.errors import UserError

POLL_SECONDS = 1.0
TASKS_PER_CORE = 2  # one running and one queued, so that no core waits for the driver
RETRIES = 3  # of a task whose worker or node is lost


class RayWorkers:
    """Connects on the first task, so that a study that only replays its journal starts no Ray."""

    def __init__(self, workers: int | None, address: str | None) -> None:
        self._workers = workers
        self._address = address
        self._connection = ExitStack()
        self._capacity = 0
        self._measured = 0.0
        self._tickets: dict[ray.ObjectRef, Any] = {}
        self._stored: WeakKeyDictionary[Shared[Any], Any] = WeakKeyDictionary()
        self._remote = functools.cache(_remote_function)

    def has_room(self) -> bool:
        return len(self._tickets) < max(self._capacity, 1)

    def submit(self, ticket: Any, task: Task) -> None:
        if not self._capacity:
            self._connection.enter_context(connected_ray(self._workers, self._address))
            self._connection.enter_context(users_modules_by_value())
            self._measure_capacity()
        remote = self._remote(task.gpus)
        with _explaining_unpicklable():
            args = [self._store(arg) if isinstance(arg, Shared) else arg for arg in task.args]
            self._tickets[remote.remote(task.function, *args)] = ticket

    def collect(self) -> list[Outcome]:
        ended, running = ray.wait(list(self._tickets), num_returns=1, timeout=POLL_SECONDS)
        if time.monotonic() - self._measured >= POLL_SECONDS:
            self._measure_capacity()  # nodes come and go
        if ended and running:  # all that have ended reach the journal before more work starts
            ended += ray.wait(running, num_returns=len(running), timeout=0)[0]
        return [self._outcome(reference) for reference in ended]

    def close(self) -> None:
        with self._connection:
            for reference in self._tickets:
                ray.cancel(reference)
            self._tickets.clear()
            self._stored.clear()

    def _measure_capacity(self) -> None:
        cores = max(int(ray.cluster_resources().get("CPU", 0)), 1)
        self._measured = time.monotonic()
        capped = self._workers is not None and self._workers < cores
        self._capacity = self._workers if self._workers and capped else cores * TASKS_PER_CORE

    def _store(self, shared: Shared[Any]) -> Any:
        if shared not in self._stored:
            self._stored[shared] = as_argument(shared.value)
        return self._stored[shared]

    def _outcome(self, reference: ray.ObjectRef) -> Outcome:
        ticket = self._tickets.pop(reference)
        try:
            return Outcome(ticket, ray.get(reference), None)
        except ray.exceptions.RayTaskError as error:
            return Outcome(ticket, None, _as_raised(error))
        except ray.exceptions.RayError as error:
            return Outcome(ticket, None, _lost(error))


def _as_raised(error: ray.exceptions.RayTaskError) -> Exception:
    """The task's own exception, so that it reads the same with and without Ray."""
    if not isinstance(error.cause, Exception):
        return error
    if not isinstance(error.cause, UserError):
        error.cause.add_note(f"In the worker:\n{error}")
    return error.cause


def _lost(error: Exception) -> UserError:
    lost = UserError(
        f"A task kept losing its worker ({type(error).__name__}). The usual causes are too little memory "
        "(use fewer --workers) and a crash in the objective (--workers 1 shows it)."
    )
    lost.__cause__ = error
    return lost


@contextmanager
def _explaining_unpicklable() -> Iterator[None]:
    try:
        yield
    except (TypeError, pickle.PicklingError) as error:
        raise UserError(
            f"The objective or estimator cannot be sent to the workers: {error.__cause__ or error}. "
            "Create locks, open files and connections inside it, or use workers=1."
        ) from error


def _remote_function(gpus: float) -> Any:
    if gpus > ray.cluster_resources().get("GPU", 0):
        raise UserError("This search asks for a GPU, but Ray has none. Use device='cpu'.")
    # max_calls=0 keeps a GPU worker alive between tasks; a new one would import torch again.
    return ray.remote(num_cpus=1, num_gpus=gpus, max_calls=0, max_retries=RETRIES)(on_one_thread)
