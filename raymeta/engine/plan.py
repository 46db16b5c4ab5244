"""Plans: generators that say what to compute, and leave where and when to the runner.

A plan reads like sequential code, `result = yield from call(f, x)`, but suspends at each task, so
that one thread keeps any number of searches in flight.
"""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeAlias, TypeVar, overload

from raymeta.errors import UserError

T = TypeVar("T")


class TaskTimeout(UserError):
    """Raised in a plan whose task ran past its `timeout`."""


class WorkerCrashed(UserError):
    """Raised in a plan whose task lost its worker at every attempt."""


@dataclass(frozen=True, eq=False)
class Shared(Generic[T]):
    """A task argument that travels to the workers once. The task receives `value`, and must not change it."""

    value: T


@dataclass(frozen=True)
class Task:
    function: Callable[..., Any]
    args: tuple[Any, ...]
    gpus: float
    signature: str
    steps: int = 1
    timeout: float | None = None


@dataclass(frozen=True)
class Branches:
    plans: Iterator[tuple[Any, "Plan[Any]"]]
    limit: int | None


Plan: TypeAlias = Generator[Task | Branches, Any, T]


def call(
    function: Callable[..., T],
    *args: Any,
    gpus: float = 0,
    signature: str = "",
    steps: int = 1,
    timeout: float | None = None,
) -> Plan[T]:
    """Run `function(*args)` as one task.

    Under a journal the result must be plain data (see `journal.pack`), and a recorded result is used
    only if `signature`, a description of the inputs, still matches. It counts as `steps` steps of progress.
    With a `timeout` in seconds it runs on Ray, even with one worker: only another process can be ended.
    """
    return (yield Task(function, args, gpus, signature, steps, timeout))


@overload
def gather(plans: Mapping[str, Plan[T]], limit: int | None = None) -> Plan[dict[str, T]]: ...
@overload
def gather(plans: Iterable[Plan[T]], limit: int | None = None) -> Plan[list[T]]: ...
def gather(plans: Mapping[str, Plan[T]] | Iterable[Plan[T]], limit: int | None = None) -> Plan[Any]:
    """Run plans side by side, at most `limit` at once, and return their results in the order given.

    A mapping's names identify its plans in the journal, so more can be added to a finished study.
    """
    if isinstance(plans, Mapping):
        results = yield Branches(iter(plans.items()), limit)
        return {name: results[name] for name in plans}
    results = yield Branches(enumerate(plans), limit)
    return [results[index] for index in range(len(results))]
