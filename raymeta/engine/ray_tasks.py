"""Tasks on a connected Ray: sending them, and what their failures mean."""

import logging
import pickle
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import ray

from raymeta.engine.plan import Shared, Task, WorkerCrashed
from raymeta.engine.private_ray import PRIVATE_MARK
from raymeta.engine.shipping import as_argument
from raymeta.engine.sklearn_config import changed_config, configured
from raymeta.engine.time_limit import GRACE_SECONDS, time_limit, timed_out
from raymeta.engine.workers import Outcome, running_task
from raymeta.errors import UserError

logger = logging.getLogger(__name__)

ATTEMPTS = 4  # of a task whose worker or node is lost. Ray's own count would not cover kills for memory


@dataclass(eq=False)
class Attempt:
    ticket: Any
    task: Task
    number: int
    sent: float
    reference: ray.ObjectRef


class RayTasks:
    """The tasks in flight. `on_end` is called, from one of Ray's threads, with each future that ends."""

    def __init__(self, on_end: Callable[[Future[Any]], None], *, is_one_machine: bool) -> None:
        self._on_end = on_end
        self.can_grow = not is_one_machine and PRIVATE_MARK not in ray.cluster_resources()
        self._sklearn_config = changed_config()
        self._attempts: dict[Future[Any], Attempt] = {}
        self._stored: WeakKeyDictionary[Shared[Any], Any] = WeakKeyDictionary()
        self._remotes: dict[tuple[Any, ...], Any] = {}  # by what a task needs

    def __len__(self) -> int:
        return len(self._attempts)

    def cores(self) -> int:
        return int(ray.cluster_resources().get("CPU", 0))

    def send(self, ticket: Any, task: Task, number: int = 1) -> None:
        remote = self._remote_for(task)
        with _explaining_unpicklable():
            args = [self._store(arg) if isinstance(arg, Shared) else arg for arg in task.args]
            reference = remote.remote(task.function, task.threads, task.timeout, self._sklearn_config, *args)
        # A callback costs the same however many tasks are in flight, which ray.wait does not.
        future = reference.future()
        self._attempts[future] = Attempt(ticket, task, number, time.monotonic(), reference)
        future.add_done_callback(self._on_end)

    def wait(self, seconds: float) -> bool:
        """Whether a task has ended by then. A caller that is itself a task lends its core out meanwhile."""
        references = [attempt.reference for attempt in self._attempts.values()]
        ended, _ = ray.wait(references, timeout=seconds, fetch_local=False)
        return bool(ended)

    def settle(self, future: Future[Any]) -> Outcome | None:
        """The outcome of an attempt that has ended, or None if its task was sent again."""
        attempt = self._attempts.pop(future)
        ticket, task, error = attempt.ticket, attempt.task, future.exception()
        if error is None:
            return Outcome(ticket, future.result(), None)
        if isinstance(error, ray.exceptions.RayTaskError):
            return Outcome(ticket, None, _as_raised(error))
        if isinstance(error, ray.exceptions.RuntimeEnvSetupError):  # no candidate's fault, so it ends all
            raise UserError(f"Ray could not set up the workers' runtime environment. {error}") from error
        if not isinstance(error, ray.exceptions.RayError):
            raise error
        crashed = isinstance(error, ray.exceptions.WorkerCrashedError)
        if crashed and task.timeout and time.monotonic() - attempt.sent >= task.timeout + GRACE_SECONDS:
            return Outcome(ticket, None, timed_out(task.timeout))
        if attempt.number == ATTEMPTS:
            return Outcome(ticket, None, _lost(error))
        logger.info("A task lost its worker (%s), and runs again.", type(error).__name__)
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

    def _remote_for(self, task: Task) -> Any:
        key = (task.gpus, *task.resources.items())
        if key not in self._remotes:
            needs = {"CPU": 1, "GPU": task.gpus, **task.resources}
            largest = _largest_node()
            self._check_available(needs, largest)
            options: dict[str, Any] = {"num_cpus": needs.pop("CPU"), "num_gpus": needs.pop("GPU")}
            # Ray gives each GPU task a new process, since CUDA cannot change its device. With one device
            # there is no need, and our own short tasks are spared the import of torch.
            if task.gpus and largest.get("GPU") == 1 and not self.can_grow:
                options["max_calls"] = 0
            self._remotes[key] = ray.remote(resources=needs, max_retries=0, **options)(_run)
        return self._remotes[key]

    def _check_available(self, needs: Mapping[str, float], largest: Mapping[str, float]) -> None:
        for name, amount in needs.items():
            offered = largest.get(name, 0)
            if amount <= offered:
                continue
            if not self.can_grow:
                cure = "Use device='cpu', or ask for less." if name == "GPU" else "Ask for less."
                raise UserError(f"Each task asks for {amount:g} {name}, but Ray has {offered:g}. {cure}")
            logger.warning("No node has %g %s yet. Waiting for the cluster to add one.", amount, name)


def _largest_node() -> dict[str, float]:
    """The most of each resource that any one node has."""
    largest: dict[str, float] = {}
    for node in ray.nodes():
        if node["Alive"]:
            for name, amount in node["Resources"].items():
                largest[name] = max(amount, largest.get(name, 0))
    return largest


def _run(
    function: Callable[..., Any], threads: int, timeout: float | None, sklearn_config: Any, *args: Any
) -> Any:
    with configured(sklearn_config), time_limit(timeout), running_task(threads):
        return function(*args)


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
