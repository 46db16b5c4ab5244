"""Every use of what Ray does not make public. Only a private Ray needs any of it.

What keeps that Ray private is required: without it, `NotPrivate` is raised. What only saves time is skipped.
"""

import functools
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest.mock import patch

from raymeta.engine.private_ray import NotPrivate

UNTIL_PARENT_ENDS = "import os, time\nparent = os.getppid()\nwhile os.getppid() == parent: time.sleep(1)"
AGENT_PORTS = ("metrics-agent-port", "metrics_export_port", "dashboard_agent_listen_port")
SECONDS_FOR_RAYLET = 2


def check_tokens() -> None:
    """Without a token, any other user of this machine could run code through a Ray on loopback."""
    try:
        _internal("_raylet", "AuthenticationTokenLoader")
    except NotPrivate:
        raise NotPrivate("it has no tokens, which came with Ray 2.52") from None
    _internal("_raylet", "Config.initialize")


def reload_authentication() -> None:
    """Ray keeps the first mode and token that a process uses. Make it read the environment again."""
    _internal("_raylet", "Config").initialize("")
    _internal("_raylet", "AuthenticationTokenLoader").instance().reset_cache()


@contextmanager
def joining_on_loopback() -> Iterator[None]:
    """Ray reads these two variables when it is imported, which the user may have done long ago."""
    with ExitStack() as patches:
        patches.enter_context(_replaced("_private.ray_constants", "ENABLE_RAY_CLUSTER", False))
        with suppress(NotPrivate):  # under `uv run`, Ray would copy the working folder and its environment
            patches.enter_context(_replaced("_private.ray_constants", "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False))
        yield


@contextmanager
def without_dashboard(folder: str) -> Iterator[None]:
    """A head that starts in this block, in `folder`, has neither the dashboard's process nor its agent."""
    with ExitStack() as patches:
        # The dashboard's process starts even when it is turned off, and probes cloud metadata addresses.
        patches.enter_context(_replaced("_private.node", "Node.start_api_server", lambda *_, **__: None))
        with suppress(NotPrivate):  # and if the agent then listens beyond loopback, the host sees it
            start = _internal("_private.services", "start_ray_process")
            start = functools.partial(_start_without_agent, start, folder)
            patches.enter_context(_replaced("_private.services", "start_ray_process", start))
        yield


def _start_without_agent(start: Any, folder: str, command: list[str], *args: Any, **options: Any) -> Any:
    """No worker starts until the dashboard's agent has told its ports, which takes over a second."""
    if not any(flag.startswith("--dashboard_agent_command=") for flag in command):
        return start(command, *args, **options)
    # The raylet insists on some process in the agent's place. A later flag overrides an earlier one, -1
    # means no port, and --undefok lets a raylet pass over a flag that it does not have.
    idler = subprocess.list2cmdline([sys.executable, "-IS", "-c", UNTIL_PARENT_ENDS])
    flags = [f"--dashboard_agent_command={idler}", f"--undefok={','.join(AGENT_PORTS)}"]
    flags += [f"--{port}=-1" for port in AGENT_PORTS]
    raylet = start(command + flags, *args, **options)
    # Ray would look for the raylet at once, and then sleep for a second.
    is_port_given = "--runtime_env_agent_port=0" not in command  # or else that agent picks one, and says so
    sign = "session_2*/sockets/raylet" if is_port_given else "session_2*/runtime_env_agent_port*"
    deadline = time.monotonic() + SECONDS_FOR_RAYLET
    while time.monotonic() < deadline and not any(Path(folder).glob(sign)):
        time.sleep(0.01)
    return raylet


def _internal(module: str, name: str) -> Any:
    try:
        return functools.reduce(getattr, name.split("."), import_module(f"ray.{module}"))
    except (ImportError, AttributeError) as error:
        raise NotPrivate(f"it has no ray.{module}.{name}") from error


def _replaced(module: str, name: str, value: Any) -> Any:
    """A context in which that object is `value`."""
    _internal(module, name)
    return patch(f"ray.{module}.{name}", value)
