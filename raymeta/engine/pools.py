"""Chooses who computes: this process, the user's Ray or a private one."""

from typing import Any

from raymeta.engine.cluster import PRIVATE, available_cores, check_workers, choose_ray
from raymeta.engine.plan import Task
from raymeta.engine.workers import Outcome, ThisProcess, Workers


def open_workers(workers: int | None, address: str | None, *, isolated: bool = True) -> Workers:
    """Whoever computes. Nothing starts before the first task.

    `workers=1` computes in this process. Anything else (None or -1: every core), or an `address`, uses Ray:
    the cluster at that address, the Ray that this process already has, or a private one. Tasks that cannot
    crash a process need not be `isolated` from this one, which then computes while a private Ray starts.
    """
    check_workers(workers)
    takes_every_core = workers in (None, -1)
    has_one_core = takes_every_core and available_cores() == 1 and choose_ray(address) == PRIVATE
    if has_one_core or (workers == 1 and address is None):
        return ThisProcess(RayWorkers(1, None))
    # Beside an address, 1 is only the default of `minimize`, and no limit.
    limit = None if takes_every_core or workers == 1 else workers
    return RayWorkers(limit, address, isolated=isolated)


class RayWorkers:
    """Chooses its Ray at the first task, so that a study that only replays its journal needs none."""

    def __init__(self, workers: int | None, address: str | None, *, isolated: bool = True) -> None:
        self._workers = workers
        self._address = address
        self._isolated = isolated
        self._chosen: Workers | None = None

    def has_room(self) -> bool:
        return self._chosen is None or self._chosen.has_room()

    def submit(self, ticket: Any, task: Task) -> None:
        if self._chosen is None:
            self._chosen = self._choose(task)
        self._chosen.submit(ticket, task)

    def collect(self) -> list[Outcome]:
        return [] if self._chosen is None else self._chosen.collect()

    def close(self) -> None:
        if self._chosen is not None:
            self._chosen.close()

    def _choose(self, first: Task) -> Workers:
        if choose_ray(self._address) == PRIVATE:
            from raymeta.engine.private_workers import PrivateWorkers

            return PrivateWorkers(self._workers, first, isolated=self._isolated)
        from raymeta.engine.cluster_workers import ClusterWorkers

        return ClusterWorkers(self._workers, self._address)
