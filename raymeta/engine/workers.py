"""What the runner needs of whoever computes, and the simplest such thing: this process."""

import functools
import sys
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from threadpoolctl import ThreadpoolController

from raymeta.engine.plan import Shared, Task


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


def on_one_thread(function: Callable[..., Any], *args: Any) -> Any:
    """Call a task. Sums depend on how threads split them, so one thread makes results the same anywhere."""
    with _thread_pools(len(sys.modules)).limit(limits=1):
        return function(*args)


class ThisProcess:
    """Runs one task at a time, without Ray."""

    def __init__(self) -> None:
        self._waiting: list[tuple[Any, Task]] = []

    def has_room(self) -> bool:
        return not self._waiting

    def submit(self, ticket: Any, task: Task) -> None:
        self._waiting.append((ticket, task))

    def collect(self) -> list[Outcome]:
        ticket, task = self._waiting.pop()
        args = [arg.value if isinstance(arg, Shared) else arg for arg in task.args]
        try:
            return [Outcome(ticket, on_one_thread(task.function, *args), None)]
        except Exception as error:
            return [Outcome(ticket, None, error)]

    def close(self) -> None:
        self._waiting.clear()
