"""Plans: generators that say what to compute, and leave where and when to the runner.

A plan reads like sequential code, `result = yield from call(f, x)`, but suspends at each task, so
that one thread keeps any number of searches in flight.
"""

import math
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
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


@dataclass(frozen=True, eq=False)
class Callback:
    """A task argument that stays with the driver. The task receives a function that calls `function` there.

    That call waits for the answer. A task that loses its worker starts again, and so repeats its calls.
    """

    function: Callable[..., Any]


@dataclass(frozen=True)
class Task:
    """One call of a function. `call` explains the fields."""

    function: Callable[..., Any]
    args: tuple[Any, ...] = ()
    gpus: float = 0
    signature: str = ""
    steps: int = 1
    timeout: float | None = None
    retry: Callable[[Any], bool] | None = None
    resources: Mapping[str, float] = field(default_factory=dict)

    @property
    def threads(self) -> int:
        return max(1, math.ceil(self.resources.get("CPU", 1)))

    def arguments(self) -> list[Any]:
        """What `function` receives in the driver's process."""
        return [_unwrapped(arg) for arg in self.args]


def _unwrapped(arg: Any) -> Any:
    if isinstance(arg, Shared):
        return arg.value
    return arg.function if isinstance(arg, Callback) else arg


@dataclass(frozen=True)
class Branches:
    plans: Iterator[tuple[Any, "Plan[Any]"]]
    limit: int | None


@dataclass(eq=False)
class Future(Generic[T]):
    """A plan that runs beside the one that started it."""

    plan: "Plan[T]"
    done: bool = False
    result: Any = None


@dataclass(frozen=True)
class Wait:
    futures: Collection[Future[Any]]
    seconds: float


Plan: TypeAlias = Generator[Task | Branches | Future[Any] | Wait, Any, T]


def call(
    function: Callable[..., T],
    *args: Any,
    gpus: float = 0,
    resources: Mapping[str, float] | None = None,
    signature: str = "",
    steps: int = 1,
    timeout: float | None = None,
    retry: Callable[[T], bool] | None = None,
) -> Plan[T]:
    """Run `function(*args)` as one task.

    Under a journal the result must be plain data (see `packing.pack`), and a recorded result is used
    only if `signature`, a description of the inputs, still matches. It counts as `steps` steps of progress.
    With a `timeout` in seconds it runs on Ray, even with one worker: only another process can be ended.

    A task has one core. `gpus` is the share of a GPU for one of raymeta's own networks. `resources` is what a
    user's function asks for, by Ray's names: {"CPU": 4, "GPU": 0.5}. Such a task is taken to be long, so
    the workers have room only for as many as can start at once.

    `retry` tells a result that reports a failure which the user may have mended since. A resumed plan runs
    that task again and, if it now succeeds, also everything that came after it.
    """
    return (yield Task(function, args, gpus, signature, steps, timeout, retry, resources or {}))


def start(plan: Plan[T]) -> Plan[Future[T]]:
    """Let a plan run beside this one. What is still running when the outermost plan ends is abandoned."""
    future = Future(plan)
    yield future
    return future


def wait(futures: Collection[Future[Any]], seconds: float = math.inf) -> Plan[None]:
    """Go on once any of the futures is done, or after `seconds`. With 0, once a worker has room."""
    yield Wait(futures, seconds)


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


def run_inline(plan: Plan[T]) -> T:
    """Run a plan here and now, one task after another, as if it were an ordinary function.

    With it, a task can hold a whole plan of small ones. There are no workers, journal or timeouts, and
    the threads are left as they are. A plan that it starts runs to its end at once.
    """
    answer: Any = None
    error: Exception | None = None
    while True:
        try:
            request = plan.send(answer) if error is None else plan.throw(error)
        except StopIteration as end:
            return end.value
        answer, error = None, None
        if isinstance(request, Task):
            try:
                answer = request.function(*request.arguments())
            except Exception as raised:
                error = raised
        elif isinstance(request, Branches):
            answer = {}
            for name, branch in request.plans:
                answer[name] = run_inline(branch)
        elif isinstance(request, Future):
            request.result = run_inline(request.plan)
            request.done = True
