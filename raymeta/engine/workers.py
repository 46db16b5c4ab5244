"""What the runner needs of whoever computes, and the simplest such thing: this process."""

import functools
import sys
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from threadpoolctl import ThreadpoolController

from raymeta.engine.failures import failure_of
from raymeta.engine.plan import Task
from raymeta.errors import UserError


class Outcome(NamedTuple):
    ticket: Any
    result: Any
    error: Exception | None


class Workers(Protocol):
    def has_room(self) -> bool: ...

    def submit(self, ticket: Any, task: Task) -> None: ...

    def collect(self) -> list[Outcome]:
        """Wait a short while, and return the tasks that have ended."""

    def preload(self, module: str) -> None:
        """Let idle workers import what the next tasks will need, without waiting for them."""

    def preload_here(self, module: str) -> None:
        """Import what the driver will need later, while the workers have tasks. A repeat costs nothing."""

    def close(self) -> None: ...


@functools.lru_cache(maxsize=1)
def _thread_pools(modules_loaded: int) -> ThreadpoolController:
    # Finding the pools takes milliseconds, and only an import can add one.
    return ThreadpoolController()


def on_one_thread(function: Callable[..., Any], *args: Any) -> Any:
    """Call a task. Sums depend on how threads split them, so one thread makes results the same anywhere."""
    try:
        with _thread_pools(len(sys.modules)).limit(limits=1):
            return function(*args)
    except SystemExit as error:  # which would end the study without a word, and perhaps with status 0
        raise UserError(
            f"The objective or estimator called sys.exit ({failure_of(error)}). Let it return or raise."
        ) from error


def compute(ticket: Any, task: Task) -> Outcome:
    """Run a task in this process."""
    try:
        return Outcome(ticket, on_one_thread(task.function, *task.arguments()), None)
    except Exception as error:
        return Outcome(ticket, None, error)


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

    def preload(self, module: str) -> None:
        """There is no other process to import it meanwhile."""

    def preload_here(self, module: str) -> None:
        """It would take as long now as later."""

    def close(self) -> None:
        self._waiting = None
        self._elsewhere.close()
