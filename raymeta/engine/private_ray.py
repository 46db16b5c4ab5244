"""A Ray for one study, which needs a token, listens on loopback only, contacts nothing and leaves nothing.

It lives in a host process (`ray_host`). So it starts while the driver computes, its settings never touch the
user's process, and it ends with the driver even after `kill -9`.
"""

import json
import os
import secrets
import select
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from contextvars import ContextVar
from pathlib import Path

from raymeta.engine.cluster import JOB_MARKER, PRIVATE, available_cores, check_workers, choose_ray
from raymeta.errors import UserError

PRIVATE_MARK = "raymeta_private"  # a resource that only a private Ray has
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")
LONGEST_FOLDER = 30  # bytes: Ray's sockets lie 77 bytes deeper, and a socket's path holds 107
FEW_WORKERS = 4  # up to here the driver stays one of them. Beyond, feeding the others is its job
# Given as variables, since a Ray ignores those that it does not know.
HOST_SETTINGS = {"RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0", "RAY_enable_metrics_collection": "0"}

_started_early: ContextVar["PrivateRay | None"] = ContextVar("started_early", default=None)


class NotPrivate(UserError):
    """The installed Ray cannot be kept private."""


class PrivateRay:
    """Starts at once, in the background, with one worker for each of `cores`."""

    def __init__(self, cores: int) -> None:
        self.cores = cores
        self.is_open = True
        self.variables = {  # which a process needs to join it
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on Linux too, this means: bind to loopback
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",  # the default of newer Rays. Older ones would warn
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),  # otherwise Ray writes one to ~/.ray
        }
        self._host = subprocess.Popen(
            [sys.executable, "-P", "-m", "raymeta.engine.ray_host", str(cores), _short_temporary_folder()],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=_host_environment() | self.variables,
            start_new_session=True,  # spared by Ctrl-C
        )

    def has_answered(self) -> bool:
        """Whether `address` would return at once."""
        assert self._host.stdout is not None
        readable, _, _ = select.select([self._host.stdout], [], [], 0)
        return bool(readable)

    def address(self) -> str:
        """Wait for Ray to start."""
        assert self._host.stdout is not None
        answer = json.loads(self._host.stdout.readline() or '{"error": "its process was ended"}')
        if "not_private" in answer:
            raise NotPrivate(
                f"The installed Ray cannot be kept private, as {answer['not_private']}. To use several "
                "cores, upgrade Ray, or start one of your own: call ray.init() first, or run "
                "`ray start --head` and add `--address auto`."
            )
        if "error" in answer:
            raise UserError(
                f"Ray did not start: {answer['error'].rstrip('.')}. If the machine is busy, try again. "
                "With one worker, raymeta needs no Ray."
            )
        return answer["address"]

    def close(self) -> None:
        if self.is_open:
            self.is_open = False
            self._host.communicate(b"end")


def cores_beside_driver(workers: int) -> int:
    """How many of a study's workers are Ray's, if the driver computes too."""
    return workers - 1 if 1 < workers <= FEW_WORKERS else workers


@contextmanager
def starting_ray(workers: int | None, address: str | None) -> Iterator[None]:
    """Start the private Ray, if any, that a study in this block will want, while it imports and reads."""
    check_workers(workers)
    count = available_cores() if workers is None or workers == -1 else workers
    if count == 1 or _started_early.get() is not None or choose_ray(address) != PRIVATE:
        yield
        return
    with closing(PrivateRay(cores_beside_driver(count))) as private:
        token = _started_early.set(private)
        try:
            yield
        finally:
            _started_early.reset(token)


def private_ray(cores: int) -> PrivateRay:
    """The one that `starting_ray` has started, if it fits, or else a new one."""
    started = _started_early.get()
    if started is not None and started.is_open:
        if started.cores == cores:
            return started
        started.close()
    return PrivateRay(cores)


def _host_environment() -> dict[str, str]:
    environment = os.environ | HOST_SETTINGS | dict.fromkeys(THREAD_VARIABLES, "1")
    environment.pop(JOB_MARKER, None)  # the job's uploaded folder is in its cluster's store, not in ours
    source = str(Path(__file__).parents[2])
    if source != sysconfig.get_path("purelib"):
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, (source, os.environ.get("PYTHONPATH"))))
    return environment


def _short_temporary_folder() -> str:
    folders = (os.environ.get("RAY_TMPDIR"), os.environ.get("TMPDIR"), "/tmp", "/var/tmp", "/dev/shm")
    for folder in filter(None, folders):
        path = Path(folder).absolute()
        if len(os.fsencode(path)) <= LONGEST_FOLDER and os.access(path, os.W_OK):
            return str(path)
    raise UserError(
        f"Ray needs a temporary folder with a path of at most {LONGEST_FOLDER} characters, and "
        f"{tempfile.gettempdir()} will not do. Set RAY_TMPDIR to one, or use one worker."
    )
