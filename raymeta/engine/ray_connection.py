"""Joins a Ray cluster, or starts a private one."""

import functools
import logging
import os
import secrets
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from unittest.mock import patch
from urllib.parse import urlsplit

import ray
from ray._private import node, ray_constants, utils

from raymeta.engine.cluster import surrounding_cluster
from raymeta.engine.watchdog import watching
from raymeta.errors import UserError

PRIVATE = "local"  # the address that always means a private Ray
CONNECT_SECONDS = 10
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")


@contextmanager
def connected_ray(workers: int | None = None, address: str | None = None) -> Iterator[None]:
    """Ray for the length of the block. A Ray that this process already has is used and left as it is.

    Otherwise it is the cluster at `address`, the one that this process was submitted to, or a private one.
    """
    if ray.is_initialized():
        yield
        return
    address = address or surrounding_cluster() or PRIVATE
    with ExitStack() as cleanup:
        # ray.init sets variables and a signal handler, and ray.shutdown restores neither.
        cleanup.enter_context(patch.dict(os.environ))
        if threading.current_thread() is threading.main_thread():
            cleanup.callback(
                signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM) or signal.SIG_DFL
            )
        if address == PRIVATE:
            cleanup.enter_context(watching())
        cleanup.callback(ray.shutdown)
        if address == PRIVATE:
            _start_private(workers)
        else:
            _join(address)
        yield


def _join(address: str) -> None:
    try:
        if address != "auto":
            _knock(address)
        ray.init(address=address, logging_level=logging.ERROR)
    except (OSError, ValueError, ray.exceptions.AuthenticationError) as error:
        raise UserError(
            f"Cannot join the Ray cluster at {address!r}: {str(error).rstrip('.')}. Check the address, or "
            "leave it out to run on this machine."
        ) from error


def _knock(address: str) -> None:
    """Fail at once where nothing listens. Ray itself would retry for minutes."""
    parts = urlsplit(address if "://" in address else f"//{address}")
    if parts.scheme.startswith("http") or parts.port is None:
        raise ValueError("an address is 'auto', or the head's HOST:PORT, such as head:6379")
    socket.create_connection((parts.hostname, parts.port), CONNECT_SECONDS).close()


def _start_private(workers: int | None) -> None:
    """A Ray that listens on loopback only, contacts nothing and writes nothing to the home folder."""
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # on Linux too, this means: bind to loopback
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ.setdefault("RAY_AUTH_TOKEN", _token())  # otherwise Ray writes one to ~/.ray
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))
    with (
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),  # the variable above, as read at import
        # The dashboard process starts even when turned off, and probes cloud metadata addresses.
        patch.object(node.Node, "start_api_server", _skip),
        patch.object(node.Node, "start_monitor", _skip),  # the autoscaler: nothing to do on one machine
        # Ray then starts its minimal agent, without a web server, a second sooner.
        patch.object(utils, "get_dashboard_dependency_error", ImportError),
    ):
        ray.init(address=PRIVATE, num_cpus=workers, include_dashboard=False, logging_level=logging.ERROR)


def _skip(*args: object, **kwargs: object) -> None:
    pass


@functools.cache
def _token() -> str:
    # Ray keeps the first token that a process uses, so every private Ray of the process gets the same.
    return secrets.token_hex(32)
