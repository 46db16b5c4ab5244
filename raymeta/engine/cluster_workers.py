"""Workers on the user's Ray: the one that this process has, or a cluster. Public interfaces only."""

import time
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import ExitStack
from queue import SimpleQueue
from typing import Any

import ray

from raymeta.engine.cluster import has_started_ray
from raymeta.engine.plan import Task
from raymeta.engine.ray_connection import connected_ray
from raymeta.engine.ray_tasks import RayTasks
from raymeta.engine.shipping import users_modules_by_value
from raymeta.engine.workers import POLL_SECONDS, TASKS_PER_CORE, Outcome, drain

DEMAND = 128  # further tasks queued on a cluster, which its autoscaler sees


class ClusterWorkers:
    """Runs at most `workers` tasks at once. With None, it keeps every core busy and asks for more."""

    def __init__(self, workers: int | None, address: str | None) -> None:
        self._workers = workers
        self._resources: Mapping[str, float] = {}  # of the latest task
        self._ended: SimpleQueue[Future[Any]] = SimpleQueue()
        is_one_machine = ray.is_initialized() and has_started_ray()
        with ExitStack() as cleanup:
            cleanup.enter_context(connected_ray(address=address))
            cleanup.enter_context(users_modules_by_value())
            self._tasks = RayTasks(self._ended.put, is_one_machine=is_one_machine)
            cleanup.callback(self._tasks.cancel)
            self._measure_capacity()
            self._cleanup = cleanup.pop_all()

    def has_room(self) -> bool:
        return len(self._tasks) < self._capacity

    def submit(self, ticket: Any, task: Task) -> None:
        self._tasks.send(ticket, task)
        if task.resources != self._resources:
            self._resources = task.resources
            self._measure_capacity()

    def collect(self) -> list[Outcome]:
        if time.monotonic() - self._measured >= POLL_SECONDS:
            self._measure_capacity()  # nodes come and go
        # Waiting for the queue alone would hold the core that a study inside a task needs for its own tasks.
        if self._ended.empty() and len(self._tasks) and not self._tasks.wait(POLL_SECONDS):
            return []
        outcomes = [self._tasks.settle(future) for future in drain(self._ended, POLL_SECONDS)]
        return [outcome for outcome in outcomes if outcome is not None]

    def close(self) -> None:
        self._cleanup.close()

    def _measure_capacity(self) -> None:
        self._measured = time.monotonic()
        if self._resources:
            demand = 1 if self._tasks.can_grow else 0  # more would be trials proposed before their time
            places = max(self._tasks.places(self._resources) + demand, 1)
            self._capacity = min(places, self._workers or places)
            return
        cores = self._tasks.cores()
        if self._workers is not None and (self._workers < cores or self._tasks.can_grow):
            self._capacity = self._workers
        else:
            demand = DEMAND if self._tasks.can_grow else 0
            self._capacity = max(cores, 1) * TASKS_PER_CORE + demand
