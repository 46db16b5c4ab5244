"""Every use of what Ray does not make public. pyproject.toml caps Ray at the versions tested with it."""

import functools
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import Any
from unittest.mock import patch

import ray

from raymeta.errors import UserError

TESTED = ">=2.61,<2.62"
PRIVATE_MARK = "raymeta_private"  # a resource that only a private Ray has


def internal(module: str, name: str) -> Any:
    """The object at the dotted `name` in a module of Ray's, or a clear failure on a Ray that lacks it."""
    try:
        return functools.reduce(getattr, name.split("."), import_module(f"ray.{module}"))
    except (ImportError, AttributeError) as error:
        raise UserError(
            f"raymeta cannot work with Ray {ray.__version__}, which has no ray.{module}.{name}. "
            f"Install a tested version: pip install 'ray[tune,default]{TESTED}'"
        ) from error


def replaced(module: str, name: str, value: Any) -> Any:
    """A context in which that object is `value`."""
    internal(module, name)
    return patch(f"ray.{module}.{name}", value)


def launched_address() -> str | None:
    """The address of the head that `ray start` or `ray up` left running on this machine."""
    return internal("_private.utils", "read_ray_address")()


def has_node_here() -> bool:
    """Whether a raylet runs on this machine. Ray's own check waits a minute for one."""
    return bool(internal("_private.services", "find_node_ids")())


def can_grow() -> bool:
    """Whether nodes may join the connected Ray: it is not private, nor started by `ray.init` here."""
    started_here = getattr(internal("_private.worker", "_global_node"), "head", False)
    return not started_here and PRIVATE_MARK not in ray.cluster_resources()


def on_loopback() -> Any:
    """RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0, for a process that has imported Ray already."""
    return replaced("_private.ray_constants", "ENABLE_RAY_CLUSTER", False)


def without_uv_upload() -> Any:
    """Under `uv run`, Ray would upload the working folder and build its environment again for workers."""
    asked = os.environ.get("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "").lower() in ("1", "true")
    return replaced("_private.ray_constants", "RAY_ENABLE_UV_RUN_RUNTIME_ENV", asked)


@contextmanager
def fresh_token() -> Iterator[None]:
    """Ray keeps the first token that a process uses. Forget it before and after a connection."""
    forget: Callable[[], None] = internal("_raylet", "AuthenticationTokenLoader").instance().reset_cache
    forget()
    try:
        yield
    finally:
        forget()


@contextmanager
def without_services() -> Iterator[None]:
    """A head that starts in this block has no dashboard and no autoscaler."""
    with ExitStack() as patches:
        # The dashboard process starts even when turned off, and probes cloud metadata addresses.
        for service in ("start_api_server", "start_monitor"):
            patches.enter_context(replaced("_private.node", f"Node.{service}", lambda *_, **__: None))
        # Ray then starts its minimal agent, without a web server, a second sooner.
        patches.enter_context(replaced("_private.utils", "get_dashboard_dependency_error", ImportError))
        yield
