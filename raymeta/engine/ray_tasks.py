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

from raymeta.engine.plan import Callback, Shared, Task, WorkerCrashed
from raymeta.engine.private_ray import PRIVATE_MARK
from raymeta.engine.relay import Caller, Relay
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
    callers: list[Caller]


class RayTasks:
    """The tasks in flight. `on_end` is called, from one of Ray's threads, with each future to `settle`."""

    def __init__(self, on_end: Callable[[Future[Any]], None], *, is_one_machine: bool) -> None:
        self._on_end = on_end
        self.can_grow = not is_one_machine and PRIVATE_MARK not in ray.cluster_resources()
        self._sklearn_config = changed_config()
        self._attempts: dict[Future[Any], Attempt] = {}
        self._stored: WeakKeyDictionary[Shared[Any], Any] = WeakKeyDictionary()
        self._remotes: dict[tuple[Any, ...], Any] = {}  # by what a task needs
        self._relay: Relay | None = None  # until a task has a callback

    def __len__(self) -> int:
        return len(self._attempts)

    def cores(self) -> int:
        return int(ray.cluster_resources().get("CPU", 0))

    def places(self, resources: Mapping[str, float]) -> int:
        """How many tasks with these resources the nodes can run at once."""
        needs = {name: amount for name, amount in {"CPU": 1, **resources}.items() if amount}
        places = 0
        for offered in _resources_by_node():
            # 1 // 0.1 is 9, so the quotients are rounded.
            quotients = [round(offered.get(name, 0) / amount, 4) for name, amount in needs.items()]
            places += int(min(quotients, default=1))
        return places

    def send(self, ticket: Any, task: Task, number: int = 1) -> None:
        remote = self._remote_for(task)
        with _explaining_unpicklable():
            args = [self._for_worker(arg) for arg in task.args]
            reference = remote.remote(task.function, task.threads, task.timeout, self._sklearn_config, *args)
        # A callback costs the same however many tasks are in flight, which ray.wait does not.
        future = reference.future()
        callers = [arg for arg in args if isinstance(arg, Caller)]
        self._attempts[future] = Attempt(ticket, task, number, time.monotonic(), reference, callers)
        future.add_done_callback(self._on_end)

    def wait(self, seconds: float) -> bool:
        """Whether a future has ended by then. A caller that is itself a task lends its core meanwhile."""
        references = [attempt.reference for attempt in self._attempts.values()]
        if self._relay is not None:
            references.append(self._relay.reference)
        ended, _ = ray.wait(references, timeout=seconds, fetch_local=False)
        return bool(ended)

    def settle(self, future: Future[Any]) -> Outcome | None:
        """The outcome of an attempt. None if its task was sent again, or if tasks only called back."""
        if self._relay is not None and future is self._relay.future:
            self._relay.answer()
            return None
        attempt = self._attempts.pop(future)
        for caller in attempt.callers:
            assert self._relay is not None
            self._relay.disconnect(caller)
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
        if self._relay is not None:
            self._relay.close()

    def _for_worker(self, arg: Any) -> Any:
        if isinstance(arg, Callback):
            self._relay = self._relay or Relay(self._on_end)
            return self._relay.connect(arg)
        if isinstance(arg, Shared):
            if arg not in self._stored:
                self._stored[arg] = as_argument(arg.value)
            return self._stored[arg]
        return arg

    def _remote_for(self, task: Task) -> Any:
        key = (task.gpus, *task.resources.items())
        if key not in self._remotes:
            needs = {"CPU": 1, "GPU": task.gpus, **task.resources}
            largest = _largest_node()
            self._check_available(task, needs, largest)
            options: dict[str, Any] = {"num_cpus": needs.pop("CPU"), "num_gpus": needs.pop("GPU")}
            # Ray gives each GPU task a new process, since CUDA cannot change its device. With one device
            # there is no need, and our own short tasks are spared the import of torch.
            if task.gpus and largest.get("GPU") == 1 and not self.can_grow:
                options["max_calls"] = 0
            self._remotes[key] = ray.remote(resources=needs, max_retries=0, **options)(_run)
        return self._remotes[key]

    def _check_available(self, task: Task, needs: Mapping[str, float], largest: Mapping[str, float]) -> None:
        for name, amount in needs.items():
            offered = largest.get(name, 0)
            if amount <= offered:
                continue
            if not self.can_grow:
                cure = "Use device='cpu', or ask for less." if task.gpus else "Ask for less."
                raise UserError(f"Each task asks for {amount:g} {name}, but Ray has {offered:g}. {cure}")
            logger.warning("No node has %g %s yet. Waiting for the cluster to add one.", amount, name)


def _resources_by_node() -> list[dict[str, float]]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


def _largest_node() -> dict[str, float]:
    """The most of each resource that any one node has."""
    largest: dict[str, float] = {}
    for offered in _resources_by_node():
        for name, amount in offered.items():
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
