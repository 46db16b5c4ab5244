"""Carries a running task's calls to the driver, and the answers back."""

import asyncio
import itertools
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, NamedTuple

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from raymeta.engine.plan import Callback
from raymeta.errors import UserError

MOST_CALLERS = 100_000  # that wait at once. Ray's default of 1,000 would shut the driver out beyond that


class _Call(NamedTuple):
    number: int
    callback: int  # its key in `Relay._callbacks`
    args: tuple[Any, ...]


class _Exchange:
    """The actor that both sides can reach. Nothing can call a driver."""

    def __init__(self) -> None:
        self._numbers = itertools.count()
        self._calls: asyncio.Queue[_Call] = asyncio.Queue()
        self._answers: dict[int, asyncio.Future[Any]] = {}

    async def call(self, callback: int, args: tuple[Any, ...]) -> Any:
        number = next(self._numbers)
        self._answers[number] = asyncio.get_running_loop().create_future()
        self._calls.put_nowait(_Call(number, callback, args))
        return await self._answers[number]

    async def swap(self, answers: dict[int, Any]) -> list[_Call]:
        """Deliver the answers to the last calls, and wait for the next."""
        for number, answer in answers.items():
            self._answers.pop(number).set_result(answer)
        calls = [await self._calls.get()]
        while not self._calls.empty():
            calls.append(self._calls.get_nowait())
        return calls


@dataclass(frozen=True)
class Caller:
    """What a task receives in place of a `Callback`."""

    exchange: Any
    callback: int

    def __call__(self, *args: Any) -> Any:
        # `ray.get` would lend the task's cores to another task, which would then keep them.
        return self.exchange.call.remote(self.callback, args).future().result()


class Relay:
    """The driver's end. `on_calls` is told, from one of Ray's threads, when it is time to `answer`."""

    def __init__(self, on_calls: Callable[[Future[Any]], None]) -> None:
        self._on_calls = on_calls
        self._keys = itertools.count()
        self._callbacks: dict[int, Callback] = {}
        # Beside the driver, the loss of another node cannot take it.
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=True)
        as_actor: Any = ray.remote(num_cpus=0)
        actor = as_actor(_Exchange).options(max_concurrency=MOST_CALLERS, scheduling_strategy=here)
        self._exchange = actor.remote()
        self._listen({})

    def connect(self, callback: Callback) -> Caller:
        key = next(self._keys)
        self._callbacks[key] = callback
        return Caller(self._exchange, key)

    def disconnect(self, caller: Caller) -> None:
        del self._callbacks[caller.callback]

    def answer(self) -> None:
        """Make the calls that have come. One from an attempt that was given up for lost gets None."""
        try:
            calls = self.future.result()
        except ray.exceptions.RayError as error:
            raise UserError(f"Ray lost the process that relays the trials' reports: {error}") from error
        answers = {}
        for call in calls:
            callback = self._callbacks.get(call.callback)
            answers[call.number] = None if callback is None else callback.function(*call.args)
        self._listen(answers)

    def close(self) -> None:
        ray.kill(self._exchange)

    def _listen(self, answers: dict[int, Any]) -> None:
        self.reference = self._exchange.swap.remote(answers)
        self.future: Future[list[_Call]] = self.reference.future()
        self.future.add_done_callback(self._on_calls)
