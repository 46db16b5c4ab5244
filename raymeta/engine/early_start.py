"""Starts a private Ray before the study that will use it, while the driver still imports and reads."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from contextvars import ContextVar

from raymeta.engine.cluster import PRIVATE, available_cores, check_workers, choose_ray
from raymeta.engine.private_ray import PrivateRay

FEW_WORKERS = 4  # up to here the driver stays one of them. Beyond, feeding the others is its job

_started: ContextVar[PrivateRay | None] = ContextVar("started", default=None)


def ray_cores(workers: int, driver_helps: bool) -> int:
    """How many of a study's workers are Ray's."""
    return workers - (driver_helps and 1 < workers <= FEW_WORKERS)


@contextmanager
def starting_ray(workers: int | None, address: str | None, module: str) -> Iterator[None]:
    """Start the private Ray, if any, that a study in this block will want. Its workers import `module`."""
    check_workers(workers)
    count = available_cores() if workers is None or workers == -1 else workers
    if count == 1 or _started.get() is not None or choose_ray(address) != PRIVATE:
        yield
        return
    with closing(PrivateRay(ray_cores(count, driver_helps=True), module, lean=True)) as private:
        token = _started.set(private)
        try:
            yield
        finally:
            _started.reset(token)


def private_ray(cores: int, module: str, lean: bool) -> PrivateRay:
    """The one that has been started early, if it fits, or else a new one."""
    if (started := _started.get()) is not None and started.is_open:
        if (started.cores, started.lean) == (cores, lean):
            return started
        started.close()
    return PrivateRay(cores, module, lean)
