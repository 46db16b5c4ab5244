"""Keeps Ray's workers busy, and computes in the driver while a private Ray starts."""

import time
import warnings
from collections import deque
from concurrent.futures import Future
from contextlib import ExitStack, closing, suppress
from importlib import import_module
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any

from raymeta.engine.cluster import PRIVATE, available_cores, choose_ray
from raymeta.engine.driver_thread import DriverThread
from raymeta.engine.early_start import private_ray, ray_cores
from raymeta.engine.plan import Task
from raymeta.engine.private_ray import PrivateRay
from raymeta.engine.workers import Outcome

if TYPE_CHECKING:
    from raymeta.engine.ray_tasks import RayTasks

POLL_SECONDS, POLL_SECONDS_AT_START = 1.0, 0.02
TASKS_PER_CORE = 2  # one running and one queued, so that no core waits for the driver
DEMAND = 128  # further tasks queued on a cluster, which its autoscaler sees
_PROBE = object()  # the ticket of a task that only shows that a worker is ready


class RayWorkers:
    """Starts on the first task, so that a study that only replays its journal starts no Ray.

    Unless tasks are to be `isolated` from the driver, it computes too, and a short study never needs Ray.
    """

    def __init__(self, workers: int | None, address: str | None, *, isolated: bool = True) -> None:
        self._workers, self._address, self._isolated = workers, address, isolated
        self._cleanup = ExitStack()
        self._private: PrivateRay | None = None
        self._ray: RayTasks | None = None
        self._driver: DriverThread | None = None
        self._driver_helps = self._driver_stays = self._is_ready = False
        self._backlog: SimpleQueue[Any] = SimpleQueue()  # for whoever is free first
        self._for_ray: deque[tuple[Any, Task]] = deque()
        self._ended: SimpleQueue[Outcome | Future[Any]] = SimpleQueue()
        self._in_flight = self._capacity = self._cores = 0
        self._measured = 0.0

    def has_room(self) -> bool:
        return self._in_flight < max(self._capacity, 1)

    def submit(self, ticket: Any, task: Task) -> None:
        if not self._capacity:
            self._start(task)
        self._in_flight += 1
        if self._driver_helps and not task.gpus and task.timeout is None:
            self._backlog.put((ticket, task))
        else:
            self._for_ray.append((ticket, task))
        self._feed_ray()

    def collect(self) -> list[Outcome]:
        if self._private is None and time.monotonic() - self._measured >= POLL_SECONDS:
            self._measure_capacity()  # nodes come and go
        elif self._private and self._ray is None and self._ended.empty() and self._private.has_answered():
            self._join_private(self._private)
        outcomes = []
        with suppress(Empty):  # all that have ended reach the journal before more work starts
            ended = self._ended.get(timeout=POLL_SECONDS if self._ray is not None else POLL_SECONDS_AT_START)
            while True:
                outcomes += self._settle(ended)
                ended = self._ended.get_nowait()
        self._in_flight -= len(outcomes)
        self._feed_ray()
        return outcomes

    def preload(self, module: str) -> None:
        if self._ray is not None and self._is_ready:
            for _ in range(self._cores):  # none on a cluster, where other workers may get the next tasks
                self._ray.send(_PROBE, Task(_import, (module,), 0, ""))

    def preload_here(self, module: str) -> None:
        if self._driver and self._driver_stays:
            self._driver.to_import = module  # this thread must go on feeding Ray
        else:
            import_module(module)

    def close(self) -> None:
        with self._cleanup:
            self._relieve_driver()
            if self._ray is not None:
                self._ray.cancel()

    def _start(self, first: Task) -> None:
        if choose_ray(self._address) != PRIVATE:
            from raymeta.engine.ray_connection import connected_ray

            self._cleanup.enter_context(connected_ray(address=self._address))
            self._open_tasks()
            self._is_ready = True
            return self._measure_capacity()
        workers = self._workers or available_cores()
        self._driver_helps = not self._isolated and not first.gpus and first.timeout is None
        self._cores, self._capacity = ray_cores(workers, self._driver_helps), workers * TASKS_PER_CORE
        self._driver_stays = self._cores < workers
        module = getattr(first.function, "__module__", None) or ""
        private = private_ray(self._cores, module, lean=not self._isolated)
        self._private = self._cleanup.enter_context(closing(private))
        if self._driver_helps:
            self._cleanup.enter_context(warnings.catch_warnings())  # two threads may leave filters behind
            self._driver = DriverThread(self._backlog, self._ended.put)
            self._cleanup.callback(self._driver.stop)
        else:
            import_module("raymeta.engine.ray_tasks")  # while Ray starts

    def _join_private(self, private: PrivateRay) -> None:
        from raymeta.engine.ray_connection import joined_private

        self._cleanup.enter_context(joined_private(private))
        tasks = self._open_tasks()
        if self._driver:
            tasks.send(_PROBE, Task(int, (), 0, ""))
        else:
            self._is_ready = True
            self._feed_ray()

    def _open_tasks(self) -> "RayTasks":
        from raymeta.engine.ray_tasks import RayTasks
        from raymeta.engine.shipping import users_modules_by_value

        self._cleanup.enter_context(users_modules_by_value())
        self._ray = RayTasks(self._ended.put)
        return self._ray

    def _settle(self, ended: Outcome | Future[Any]) -> list[Outcome]:
        if isinstance(ended, Outcome):
            return [ended]
        assert self._ray is not None
        outcome = self._ray.settle(ended)
        if outcome is not None and outcome.ticket is _PROBE:
            self._is_ready, outcome = True, None
            if not self._driver_stays:
                self._relieve_driver()
        return [] if outcome is None else [outcome]

    def _feed_ray(self) -> None:
        if self._ray is None or not self._is_ready:
            return
        while self._for_ray:
            self._ray.send(*self._for_ray.popleft())
        with suppress(Empty):
            while self._driver and len(self._ray) < self._cores * TASKS_PER_CORE:
                # The last task is the driver's, unless only Ray could start it at once.
                if self._backlog.qsize() <= (len(self._ray) >= self._cores or not self._driver.is_busy):
                    break
                self._ray.send(*self._backlog.get_nowait())

    def _relieve_driver(self) -> None:
        with suppress(Empty):
            while self._driver_helps:
                self._for_ray.append(self._backlog.get_nowait())
        self._driver_helps = False

    def _measure_capacity(self) -> None:
        assert self._ray is not None
        cores, self._measured = self._ray.cores(), time.monotonic()
        if self._workers is not None and (self._workers < cores or self._ray.can_grow):
            self._capacity = self._workers
        else:
            self._capacity = max(cores, 1) * TASKS_PER_CORE + DEMAND * self._ray.can_grow


def _import(module: str) -> None:
    import_module(module)
