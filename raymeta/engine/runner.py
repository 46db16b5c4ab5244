"""Drives a plan: replays what the journal has, and keeps the workers busy with the rest."""

from collections import deque
from collections.abc import Callable
from contextlib import closing, nullcontext
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, TypeVar

from raymeta.engine.cluster import PRIVATE, available_cores, choose_ray
from raymeta.engine.journal import Journal, pack, unpack
from raymeta.engine.plan import Branches, Plan, Task
from raymeta.engine.ray_workers import RayWorkers
from raymeta.engine.workers import ThisProcess, Workers
from raymeta.errors import UserError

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
    """Run a plan to its end, on `pool` or on the workers that `open_workers` gives."""
    with nullcontext(pool) if pool else closing(open_workers(workers, address, isolated=isolated)) as opened:
        return _Runner(opened, journal, watcher or (lambda computed, replayed: None)).run(plan)


def open_workers(workers: int | None, address: str | None, *, isolated: bool = True) -> Workers:
    """Whoever computes. Nothing starts before the first task.

    `workers=1` computes in this process. Anything else (None or -1: every core), or an `address`, uses Ray:
    the cluster at that address, the Ray that this process already has, or a private one. Tasks that cannot
    crash a process need not be `isolated` from this one, which then computes while a private Ray starts.
    """
    check_workers(workers)
    if workers in (None, -1) and available_cores() == 1 and choose_ray(address) == PRIVATE:
        workers, address = 1, None
    if workers == 1 and address is None:
        return ThisProcess(RayWorkers(1, None))
    return RayWorkers(None if workers in (1, -1) else workers, address, isolated=isolated)


def check_workers(workers: int | None) -> None:
    if workers not in (None, -1) and not (isinstance(workers, Integral) and workers >= 1):
        raise UserError(f"workers must be 1 or more, not {workers!r}. Leave it unset to use every core.")


@dataclass
class _Strand:
    """One running plan. Its path and step name its current task, whatever the order of events."""

    plan: Plan[Any]
    path: str
    fork: "_Fork | None" = None
    name: Any = None
    step: int = 0
    signature: str = ""
    progress: int = 0
    result: Any = None
    error: Exception | None = None
    replayed: bool = False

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
    queued: bool = True
    exhausted: bool = False


class _Runner:
    def __init__(self, pool: Workers, journal: Journal | None, watcher: Watcher) -> None:
        self._pool = pool
        self._journal = journal
        self._watcher = watcher
        self._ready: deque[_Strand | _Fork] = deque()
        self._in_flight = 0

    def run(self, plan: Plan[T]) -> T:
        root = _Strand(plan, "")
        self._ready.append(root)
        while self._ready or self._in_flight:
            if not self._ready or not self._pool.has_room():
                self._collect()
            elif isinstance(item := self._ready.popleft(), _Fork):
                self._branch(item)
            else:
                self._advance(item)
        return root.result

    def _advance(self, strand: _Strand) -> None:
        result, error, strand.result, strand.error = strand.result, strand.error, None, None
        request: Task | Branches | StopIteration
        try:
            request = strand.plan.send(result) if error is None else strand.plan.throw(error)
        except StopIteration as end:
            request = end.with_traceback(None)  # a traceback would tie every caller's data into a cycle
        if error is not None and self._journal and not strand.replayed:
            # The plan went on, so what follows depends on this failure: a resumed run must meet it too.
            self._journal.record(strand.key, strand.signature, pack(error))
        strand.step += 1
        if isinstance(request, StopIteration):
            self._finish(strand, request.value)
        elif isinstance(request, Branches):
            self._ready.appendleft(_Fork(strand, request))
        else:
            self._start(strand, request)

    def _start(self, strand: _Strand, task: Task) -> None:
        recorded = self._journal.find(strand.key, task.signature) if self._journal else None
        strand.signature, strand.progress, strand.replayed = task.signature, task.steps, recorded is not None
        if recorded is None:
            self._pool.submit(strand, task)
            self._in_flight += 1
            return
        outcome = unpack(recorded)
        strand.result, strand.error = (None, outcome) if isinstance(outcome, Exception) else (outcome, None)
        self._ready.appendleft(strand)
        self._watcher(0, task.steps)

    def _collect(self) -> None:
        outcomes = self._pool.collect()
        for strand, result, error in outcomes:
            if self._journal and error is None:
                packed = pack(result)
                self._journal.record(strand.key, strand.signature, packed)
                result = unpack(packed)  # exactly what a resumed run will see
            strand.result, strand.error = result, error
            self._ready.appendleft(strand)
        self._in_flight -= len(outcomes)
        self._watcher(sum(outcome.ticket.progress for outcome in outcomes), 0)

    def _branch(self, fork: _Fork) -> None:
        fork.queued = False
        if branch := next(fork.branches.plans, None):
            name, plan = branch
            fork.running += 1
            self._ready.appendleft(_Strand(plan, f"{fork.parent.key}/{name!r}", fork, name))
        else:
            fork.exhausted = True
        self._review(fork)

    def _finish(self, strand: _Strand, result: Any) -> None:
        if (fork := strand.fork) is None:
            strand.result = result
            return
        fork.results[strand.name] = result
        fork.running -= 1
        self._review(fork)

    def _review(self, fork: _Fork) -> None:
        limit = fork.branches.limit
        if fork.exhausted:
            if not fork.running:
                fork.parent.result = fork.results
                self._ready.appendleft(fork.parent)
        elif not fork.queued and (limit is None or fork.running < limit):
            fork.queued = True
            self._ready.append(fork)  # forks take turns, so all searches advance together
