"""Workers on a private Ray, with the driver computing while it starts, or alone if there can be none."""

import functools
import logging
import warnings
from collections import deque
from concurrent.futures import Future
from contextlib import ExitStack, closing, suppress
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any

from raymeta.engine.cluster import available_cores
from raymeta.engine.driver_thread import DriverThread
from raymeta.engine.plan import Callback, Task
from raymeta.engine.private_ray import NotPrivate, cores_beside_driver, private_ray
from raymeta.engine.workers import POLL_SECONDS, TASKS_PER_CORE, Outcome, compute, drain
from raymeta.errors import UserError

if TYPE_CHECKING:
    from raymeta.engine.ray_tasks import RayTasks

logger = logging.getLogger(__name__)

POLL_SECONDS_AT_START = 0.02
_PROBE = object()  # the ticket of a task that only shows that a worker is ready


class PrivateWorkers:
    """Unless tasks must be `isolated` from the driver, it computes too, and a short study never needs Ray.

    The `first` task shows how many cores each takes.
    """

    def __init__(self, workers: int | None, first: Task, *, isolated: bool) -> None:
        cores = available_cores() if workers is None else workers * first.threads
        self._driver_computes = not isolated and _can_run_here(first)
        self._ray_cores = cores_beside_driver(cores) if self._driver_computes else cores
        self._driver_stays = self._ray_cores < cores
        self._workers = workers
        self._resources = first.resources
        self._capacity = 1 if first.resources else cores * TASKS_PER_CORE  # only Ray knows its GPUs
        self._in_flight = 0
        self._for_either: SimpleQueue[Any] = SimpleQueue()  # the driver or Ray, whichever is free first
        self._for_ray: deque[tuple[Any, Task]] = deque()
        self._ended: SimpleQueue[Outcome | Future[Any]] = SimpleQueue()
        self._tasks: RayTasks | None = None  # until Ray has started
        self._is_ray_ready = False
        self._refusal: UserError | None = None
        self._driver: DriverThread | None = None
        with ExitStack() as cleanup:
            self._private = cleanup.enter_context(closing(private_ray(self._ray_cores)))
            # Ray is imported now, before there are two threads. An import that runs beside a task can lose
            # its warning filters to the task's `catch_warnings`, and print what it meant to hide.
            import raymeta.engine.ray_tasks  # noqa: F401

            if self._driver_computes:
                cleanup.enter_context(warnings.catch_warnings())  # two threads may leave filters behind
                self._driver = DriverThread(self._for_either, self._ended.put)
                cleanup.callback(self._driver.stop)
            self._cleanup = cleanup.pop_all()

    def has_room(self) -> bool:
        return self._in_flight < self._capacity

    def submit(self, ticket: Any, task: Task) -> None:
        self._in_flight += 1
        if self._driver_computes and _can_run_here(task):
            self._for_either.put((ticket, task))
        else:
            self._for_ray.append((ticket, task))
        self._feed_ray()

    def collect(self) -> list[Outcome]:
        is_starting = self._tasks is None and self._refusal is None
        if is_starting and self._ended.empty() and self._private.has_answered():
            self._join()
        # Wait for the task that the driver's thread had begun: two at once can break each other's imports.
        if self._refusal is not None and self._for_ray and len(self._for_ray) == self._in_flight:
            self._ended.put(self._compute_alone(*self._for_ray.popleft()))
        ended = drain(self._ended, POLL_SECONDS_AT_START if is_starting else POLL_SECONDS)
        outcomes = [outcome for outcome in map(self._settle, ended) if outcome is not None]
        self._in_flight -= len(outcomes)
        self._feed_ray()
        return outcomes

    def close(self) -> None:
        with self._cleanup:
            self._relieve_driver()

    def _join(self) -> None:
        from raymeta.engine.ray_connection import joined_private
        from raymeta.engine.ray_tasks import RayTasks
        from raymeta.engine.shipping import users_modules_by_value

        try:
            self._cleanup.enter_context(joined_private(self._private))
        except UserError as refusal:
            # If the driver computes anyway, a Ray that fails to start need not end the study.
            if not (isinstance(refusal, NotPrivate) or self._driver_computes):
                raise
            self._refusal = refusal
            self._capacity = 1
            self._relieve_driver()
            return
        self._cleanup.enter_context(users_modules_by_value())
        self._tasks = RayTasks(self._ended.put, is_one_machine=True)
        self._cleanup.callback(self._tasks.cancel)
        if self._resources:
            places = max(self._tasks.places(self._resources), 1)
            self._capacity = min(places, self._workers or places)
        if self._driver_computes:  # the driver is quicker than a worker that is still starting
            self._tasks.send(_PROBE, Task(int))
        else:
            self._is_ray_ready = True
            self._feed_ray()

    def _compute_alone(self, ticket: Any, task: Task) -> Outcome:
        if task.timeout is not None:
            raise UserError(f"A timeout needs Ray, as only another process can be ended. {self._refusal}")
        say_runs_alone(str(self._refusal))
        return compute(ticket, task)

    def _settle(self, ended: Outcome | Future[Any]) -> Outcome | None:
        if isinstance(ended, Outcome):
            return ended
        assert self._tasks is not None
        outcome = self._tasks.settle(ended)
        if outcome is None or outcome.ticket is not _PROBE:
            return outcome
        self._is_ray_ready = True
        if not self._driver_stays:
            self._relieve_driver()
        return None

    def _feed_ray(self) -> None:
        if self._tasks is None or not self._is_ray_ready:
            return
        while self._for_ray:
            self._tasks.send(*self._for_ray.popleft())
        while self._driver and len(self._tasks) < self._ray_cores * TASKS_PER_CORE:
            # The last task is left for the driver, unless only Ray could start it at once.
            only_ray_is_free = self._driver.is_busy and len(self._tasks) < self._ray_cores
            left_for_driver = 0 if only_ray_is_free else 1
            if self._for_either.qsize() <= left_for_driver:
                break
            with suppress(Empty):  # the driver was quicker
                self._tasks.send(*self._for_either.get_nowait())

    def _relieve_driver(self) -> None:
        self._driver_computes = False
        self._for_ray.extend(drain(self._for_either, 0))


@functools.cache  # once a process, however many searches it runs
def say_runs_alone(reason: str) -> None:
    logger.warning("Running in one process. %s", reason)


def _can_run_here(task: Task) -> bool:
    calls_back = any(isinstance(arg, Callback) for arg in task.args)  # which the main thread must answer
    return task.timeout is None and not (task.gpus or task.resources or calls_back)
