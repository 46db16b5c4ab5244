"""Joins a Ray cluster, or starts a private one."""

import functools
import logging
import os
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import ray
from ray._private import node, ray_constants

from raymeta.errors import UserError


@contextmanager
def connected_ray(workers: int | None = None, address: str | None = None) -> Iterator[None]:
    """Ray for the length of the block. A Ray that this process already has is used and left as it is."""
    if ray.is_initialized():
        yield
        return
    with ExitStack() as cleanup:
        cleanup.enter_context(patch.dict(os.environ))  # Ray sets variables of its own, too
        cleanup.callback(ray.shutdown)
        if address is None:
            _start_private(workers)
        else:
            _join(address)
        yield


def _join(address: str) -> None:
    try:
        ray.init(address=address, logging_level=logging.ERROR)
    except (ConnectionError, ValueError, ray.exceptions.AuthenticationError) as error:
        raise UserError(
            f"Cannot join the Ray cluster at {address!r}: {error} Check the address, or leave it out to run "
            "on this machine."
        ) from error


def _start_private(workers: int | None) -> None:
    """A Ray that listens on loopback only, contacts nothing and writes nothing to the home folder."""
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # on Linux too, this means: bind to loopback
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ.setdefault("RAY_AUTH_TOKEN", _token())  # otherwise Ray writes one to ~/.ray
    os.environ.update(dict.fromkeys(ray_constants.RAY_NUM_THREADS_ENV_VARS, "1"))
    with (
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),  # the variable above, as read at import
        # The dashboard process starts even when turned off, and probes cloud metadata addresses.
        patch.object(node.Node, "start_api_server", lambda *args, **kwargs: None),
    ):
        ray.init(address="local", num_cpus=workers, include_dashboard=False, logging_level=logging.ERROR)


@functools.cache
def _token() -> str:
    # Ray keeps the first token that a process uses, so every private Ray of the process gets the same.
    return secrets.token_hex(32)
