"""Tasks on a connected Ray: sending them, and what their failures mean."""

import faulthandler
import functools
import os
import pickle
import signal
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import ray

from raymeta.engine import ray_internals
from raymeta.engine.plan import Shared, Task, TaskTimeout, WorkerCrashed
from raymeta.engine.shipping import as_argument
from raymeta.engine.workers import Outcome, on_one_thread
from raymeta.errors import UserError

ATTEMPTS = 4  # of a task whose worker or node is lost. Ray's own count would not cover kills for memory
GRACE_SECONDS = 1.0  # after which a task that its timeout could not interrupt loses its process
# CUDA reads CUDA_VISIBLE_DEVICES once, so a worker that serves two GPUs in turn must see both.
ALL_GPUS_VISIBLE = {"env_vars": {"RAY_EXPERIMENTAL_NOSET_CUDA_VISIBLE_DEVICES": "1"}}


@dataclass(eq=False)
class Attempt:
    ticket: Any
    task: Task
    number: int
    sent: float
    reference: ray.ObjectRef


class RayTasks:
    """The tasks in flight. `on_end` is called, from one of Ray's threads, with each future that ends."""

    def __init__(self, on_end: Callable[[Future[Any]], None]) -> None:
        self._on_end = on_end
        self.can_grow = ray_internals.can_grow()
        self._attempts: dict[Future[Any], Attempt] = {}
        self._stored: WeakKeyDictionary[Shared[Any], Any] = WeakKeyDictionary()
        self._remote = functools.cache(self._remote_function)

    def __len__(self) -> int:
        return len(self._attempts)

    def cores(self) -> int:
        return int(ray.cluster_resources().get("CPU", 0))

    def send(self, ticket: Any, task: Task, number: int = 1) -> None:
        remote = self._remote(task.gpus)
        with _explaining_unpicklable():
            args = [self._store(arg) if isinstance(arg, Shared) else arg for arg in task.args]
            reference = remote.remote(task.function, task.timeout, bool(task.gpus), *args)
        # A callback costs the same however many tasks are in flight, which ray.wait does not.
        self._attempts[future := reference.future()] = Attempt(
            ticket, task, number, time.monotonic(), reference
        )
        future.add_done_callback(self._on_end)

    def settle(self, future: Future[Any]) -> Outcome | None:
        """The outcome of an attempt that has ended, or None if its task was sent again."""
        attempt = self._attempts.pop(future)
        ticket, task, error = attempt.ticket, attempt.task, future.exception()
        if error is None:
            return Outcome(ticket, future.result(), None)
        if isinstance(error, ray.exceptions.RayTaskError):
            return Outcome(ticket, None, _as_raised(error))
        if not isinstance(error, ray.exceptions.RayError):
            raise error
        crashed = isinstance(error, ray.exceptions.WorkerCrashedError)
        if crashed and task.timeout and time.monotonic() - attempt.sent >= task.timeout + GRACE_SECONDS:
            return Outcome(ticket, None, _timed_out(task.timeout))
        if attempt.number == ATTEMPTS:
            return Outcome(ticket, None, _lost(error))
        self.send(ticket, task, attempt.number + 1)
        return None

    def cancel(self) -> None:
        for attempt in self._attempts.values():
            ray.cancel(attempt.reference, force=True)  # else a blocked task would keep its core
        self._attempts.clear()
        self._stored.clear()

    def _store(self, shared: Shared[Any]) -> Any:
        if shared not in self._stored:
            self._stored[shared] = as_argument(shared.value)
        return self._stored[shared]

    def _remote_function(self, gpus: float) -> Any:
        if gpus > ray.cluster_resources().get("GPU", 0):
            if not self.can_grow:
                raise UserError("This search asks for a GPU, but Ray has none. Use device='cpu'.")
            warnings.warn("The cluster has no GPU yet. Waiting for its autoscaler to add one.", stacklevel=1)
        options: dict[str, Any] = {"num_gpus": gpus, "runtime_env": ALL_GPUS_VISIBLE} if gpus else {}
        # max_calls=0 keeps a GPU worker alive between tasks; a new one would import torch again.
        return ray.remote(num_cpus=1, max_calls=0, max_retries=0, **options)(_run)


def _run(function: Callable[..., Any], timeout: float | None, on_gpu: bool, *args: Any) -> Any:
    if on_gpu:
        import torch

        if torch.cuda.is_available():
            torch.cuda.set_device(allotted_gpu())
    if timeout is None:
        return on_one_thread(function, *args)
    with _time_limit(timeout):
        return on_one_thread(function, *args)


def allotted_gpu() -> int:
    """The GPU that Ray gave this task, as CUDA numbers those that the process sees."""
    allotted, visible = str(ray.get_gpu_ids()[0]), os.environ.get("CUDA_VISIBLE_DEVICES")
    return visible.split(",").index(allotted) if visible else int(allotted)


class _Expired(BaseException):
    """Passes an objective's `except Exception`."""


@contextmanager
def _time_limit(seconds: float) -> Iterator[None]:
    def expire(*_: object) -> None:
        raise _Expired

    handler = signal.signal(signal.SIGALRM, expire)
    # Compiled code never sees the signal. faulthandler's thread ends the process without needing the GIL.
    faulthandler.dump_traceback_later(seconds + GRACE_SECONDS, exit=True, file=2)
    try:
        try:
            signal.setitimer(signal.ITIMER_REAL, seconds)
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
    except _Expired:
        raise _timed_out(seconds) from None
    finally:
        faulthandler.cancel_dump_traceback_later()
        signal.signal(signal.SIGALRM, handler)


def _timed_out(seconds: float) -> TaskTimeout:
    return TaskTimeout(f"it ran for longer than the limit of {seconds:g} s")


def _as_raised(error: ray.exceptions.RayTaskError) -> Exception:
    """The task's own exception, so that it reads the same with and without Ray."""
    if not isinstance(error.cause, Exception):
        return error
    if not isinstance(error.cause, UserError):
        error.cause.add_note(f"In the worker:\n{error}")
    return error.cause


def _lost(error: Exception) -> WorkerCrashed:
    lost = WorkerCrashed(
        f"A task kept losing its worker ({type(error).__name__}). The usual causes are too little memory "
        "(use fewer workers) and a crash in the objective (one worker shows it)."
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
