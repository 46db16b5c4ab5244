"""What the runner needs of whoever computes, and the simplest such thing: this process."""

import functools
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple, Protocol, TypeVar

from threadpoolctl import ThreadpoolController

from raymeta.engine.failures import failure_of
from raymeta.engine.plan import Task
from raymeta.errors import UserError

T = TypeVar("T")
POLL_SECONDS = 1.0
TASKS_PER_CORE = 2  # one running and one queued, so that no core waits for the driver


class Outcome(NamedTuple):
    ticket: Any
    result: Any
    error: Exception | None


class Workers(Protocol):
    def has_room(self) -> bool: ...

    def submit(self, ticket: Any, task: Task) -> None: ...

    def collect(self) -> list[Outcome]:
        """Wait a short while, and return the tasks that have ended."""

    def close(self) -> None: ...


@functools.lru_cache(maxsize=1)
def _thread_pools(modules_loaded: int) -> ThreadpoolController:
    # Finding the pools takes milliseconds, and only an import can add one.
    return ThreadpoolController()


@contextmanager
def running_task(threads: int = 1) -> Iterator[None]:
    """Sums depend on how threads split them, so a fixed number makes a task's result the same anywhere."""
    try:
        with _thread_pools(len(sys.modules)).limit(limits=threads):
            yield
    except SystemExit as error:  # which would end the study without a word, and perhaps with status 0
        raise UserError(
            f"The objective or estimator called sys.exit ({failure_of(error)}). Let it return or raise."
        ) from error


def on_one_thread(function: Callable[..., T], *args: Any) -> T:
    """Call a function as a task is called."""
    with running_task():
        return function(*args)


def compute(ticket: Any, task: Task) -> Outcome:
    """Run a task in this process."""
    try:
        with running_task(task.threads):
            return Outcome(ticket, task.function(*task.arguments()), None)
    except Exception as error:
        return Outcome(ticket, None, error)


def drain(queue: SimpleQueue[T], seconds: float) -> list[T]:
    """All that is in the queue, after waiting at most `seconds` for the first."""
    items = []
    with suppress(Empty):
        items.append(queue.get(timeout=seconds))
        while True:
            items.append(queue.get_nowait())
    return items


class ThisProcess:
    """Runs one task at a time. Those with a timeout go to `elsewhere`, where they can be ended."""

    def __init__(self, elsewhere: Workers) -> None:
        self._elsewhere = elsewhere
        self._waiting: tuple[Any, Task] | None = None

    def has_room(self) -> bool:
        return self._waiting is None

    def submit(self, ticket: Any, task: Task) -> None:
        self._waiting = ticket, task
        if task.timeout is not None:
            self._elsewhere.submit(ticket, task)

    def collect(self) -> list[Outcome]:
        assert self._waiting is not None
        ticket, task = self._waiting
        outcomes = [compute(ticket, task)] if task.timeout is None else self._elsewhere.collect()
        if outcomes:
            self._waiting = None
        return outcomes

    def close(self) -> None:
        self._waiting = None
        self._elsewhere.close()
