"""Drives a plan: replays what the journal has, and keeps the workers busy with the rest."""

import math
import time
from collections import deque
from collections.abc import Callable, Collection
from contextlib import closing, nullcontext
from dataclasses import dataclass, field
from typing import Any, TypeVar

from raymeta.engine.journal import Journal
from raymeta.engine.packing import pack, unpack
from raymeta.engine.plan import Branches, Future, Plan, Task, Wait
from raymeta.engine.pools import open_workers
from raymeta.engine.workers import Outcome, Workers

T = TypeVar("T")
Watcher = Callable[[int, int], None]  # steps of the tasks just computed, and just replayed


def run_plan(
    plan: Plan[T],
    *,
    workers: int | None = 1,
    address: str | None = None,
    journal: Journal | None = None,
    watcher: Watcher | None = None,
    isolated: bool = True,
    pool: Workers | None = None,
) -> T:
    """Run a plan to its end, on `pool` or on the workers that `open_workers` gives.

    Inside a task, use `plan.run_inline`.
    """
    opening = nullcontext(pool) if pool else closing(open_workers(workers, address, isolated=isolated))
    with opening as opened:
        return _Runner(opened, journal, watcher or _ignore).run(plan)


def _ignore(computed: int, replayed: int) -> None:
    pass


@dataclass(eq=False)
class _Strand:
    """One running plan. Its path and step name its current task, whatever the order of events."""

    plan: Plan[Any]
    path: str
    parent: "_Strand | None" = None
    owner: "_Fork | Future[Any] | None" = None  # takes its result
    name: Any = None  # among its fork's branches
    step: int = 0
    awaited: Collection[Future[Any]] = ()
    # Of its current task:
    signature: str = ""
    progress: int = 0
    is_replayed: bool = False
    retry: Callable[[Any], bool] | None = None  # set while a recorded task runs again
    # What it is told next:
    result: Any = None
    error: Exception | None = None

    @property
    def key(self) -> str:
        return f"{self.path}/{self.step}"


@dataclass
class _Fork:
    """A strand that waits for its branches, which start one by one as workers have room."""

    parent: _Strand
    branches: Branches
    results: dict[Any, Any] = field(default_factory=dict)
    running: int = 0
    is_queued: bool = True
    is_exhausted: bool = False


class _Runner:
    """What can go on waits in one queue: at its front to go on at once, at its back to let others pass."""

    def __init__(self, pool: Workers, journal: Journal | None, watcher: Watcher) -> None:
        self._pool = pool
        self._journal = journal
        self._watcher = watcher
        self._ready: deque[_Strand | _Fork] = deque()
        self._deadlines: dict[_Strand, float] = {}

    def run(self, plan: Plan[T]) -> T:
        whole = Future(plan)
        self._ready.append(_Strand(plan, "", owner=whole))
        while not whole.done:
            late = self._overdue()
            if late is not None:
                self._stop_waiting(late)
                self._advance(late)
            elif not self._ready or not self._pool.has_room():
                self._receive(self._pool.collect())
            else:
                item = self._ready.popleft()
                if isinstance(item, _Fork):
                    self._branch(item)
                else:
                    self._advance(item)
                del item  # which may hold a finished plan's data
        return whole.result

    def _advance(self, strand: _Strand) -> None:
        """Give a strand its answer, and take up its next request."""
        result, error = strand.result, strand.error
        strand.result, strand.error = None, None
        request: Task | Branches | Future[Any] | Wait | StopIteration
        try:
            request = strand.plan.send(result) if error is None else strand.plan.throw(error)
        except StopIteration as end:
            request = end.with_traceback(None)  # a traceback would tie every caller's data into a cycle
        if error is not None and self._journal and not strand.is_replayed:
            # The plan went on, so what follows depends on this failure: a resumed run must meet it too.
            self._journal.record(strand.key, strand.signature, pack(error))
        if isinstance(request, Wait):  # not a step: how often a plan waits may depend on the clock
            self._wait(strand, request)
            return
        strand.step += 1
        if isinstance(request, StopIteration):
            self._finish(strand, request.value)
        elif isinstance(request, Branches):
            self._ready.appendleft(_Fork(strand, request))
        elif isinstance(request, Future):
            self._ready.append(_Strand(request.plan, strand.key, strand, request))
            self._ready.appendleft(strand)
        else:
            self._start(strand, request)

    def _wait(self, strand: _Strand, wait: Wait) -> None:
        if not wait.seconds:
            self._ready.append(strand)
        elif any(future.done for future in wait.futures):
            self._ready.appendleft(strand)
        else:
            strand.awaited = wait.futures
            if wait.seconds < math.inf:
                self._deadlines[strand] = time.monotonic() + wait.seconds

    def _overdue(self) -> _Strand | None:
        for strand, deadline in self._deadlines.items():
            if deadline <= time.monotonic():
                return strand
        return None

    def _stop_waiting(self, strand: _Strand) -> None:
        strand.awaited = ()
        self._deadlines.pop(strand, None)

    def _start(self, strand: _Strand, task: Task) -> None:
        """Replay a task from the journal, or hand it to the workers."""
        packed = self._journal.find(strand.key, task.signature) if self._journal else None
        strand.signature = task.signature
        strand.progress = task.steps
        strand.is_replayed = packed is not None
        strand.retry = None
        if packed is None:
            self._pool.submit(strand, task)
            return
        recorded = unpack(packed)
        if isinstance(recorded, Exception):
            strand.error = recorded
        else:
            strand.result = recorded
        if task.retry and strand.result is not None and task.retry(strand.result):
            strand.retry = task.retry
            self._pool.submit(strand, task)
        else:
            self._ready.appendleft(strand)
            self._watcher(0, task.steps)

    def _receive(self, outcomes: list[Outcome]) -> None:
        for strand, result, error in outcomes:
            self._ready.appendleft(strand)
            if strand.retry:
                if error is not None or strand.retry(result):
                    continue  # not mended: the recorded result stands, and with it all that followed
                self._forget_from(strand)
            if self._journal and error is None:
                packed = pack(result)
                self._journal.record(strand.key, strand.signature, packed)
                result = unpack(packed)  # exactly what a resumed run will see
            strand.result, strand.error = result, error
        self._watcher(sum(outcome.ticket.progress for outcome in outcomes), 0)

    def _forget_from(self, strand: _Strand) -> None:
        """Drop the record of the strand's task, last of all, and of every task that may depend on it."""
        assert self._journal is not None
        ancestor = strand.parent
        while ancestor is not None:
            self._journal.forget(ancestor.path, ancestor.step + 1)
            ancestor = ancestor.parent
        self._journal.forget(strand.path, strand.step)

    def _branch(self, fork: _Fork) -> None:
        fork.is_queued = False
        branch = next(fork.branches.plans, None)
        if branch is None:
            fork.is_exhausted = True
        else:
            name, plan = branch
            fork.running += 1
            self._ready.appendleft(_Strand(plan, f"{fork.parent.key}/{name!r}", fork.parent, fork, name))
        self._review(fork)

    def _finish(self, strand: _Strand, result: Any) -> None:
        owner, parent = strand.owner, strand.parent
        if isinstance(owner, _Fork):
            owner.results[strand.name] = result
            owner.running -= 1
            self._review(owner)
        elif owner is not None:
            owner.done, owner.result = True, result
            if parent is not None and owner in parent.awaited:
                self._stop_waiting(parent)
                self._ready.appendleft(parent)

    def _review(self, fork: _Fork) -> None:
        """End a fork whose branches have all ended, or queue it to start another."""
        limit = fork.branches.limit
        if fork.is_exhausted:
            if not fork.running:
                fork.parent.result = fork.results
                self._ready.appendleft(fork.parent)
        elif not fork.is_queued and (limit is None or fork.running < limit):
            fork.is_queued = True
            self._ready.append(fork)  # forks take turns, so all searches advance together
