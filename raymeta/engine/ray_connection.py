"""Joins a Ray cluster, or a private Ray, and afterwards leaves the process as it was."""

import logging
import socket
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from urllib.parse import urlsplit

import ray

from raymeta.engine import ray_patches
from raymeta.engine.cluster import JOB_MARKER, PRIVATE, available_cores, choose_ray, has_node_here
from raymeta.engine.private_ray import PrivateRay
from raymeta.engine.process_state import noting_changes, with_variables
from raymeta.errors import UserError

CONNECT_SECONDS = 10
CLIENT_PORT = 10001
REFUSALS = (OSError, ValueError, ray.exceptions.RayError)  # the last for a wrong token


@contextmanager
def connected_ray(workers: int | None = None, address: str | None = None) -> Iterator[None]:
    """Connect to Ray for the length of a `with` block.

    A Ray that this process already has is used and left as it is. Otherwise it is the cluster at `address`,
    the one that this process was submitted to, or a private one that listens on loopback only. A private
    Ray needs Ray 2.52 or later; with an older one, call `ray.init` first.

    Parameters
    ----------
    workers : int, optional
        The cores of a private Ray. By default, all that this process may use.
    address : str, optional
        `"HOST:PORT"`, `"ray://HOST:10001"`, `"auto"`, or `"local"` for a private Ray.

    Examples
    --------
    >>> import ray
    >>> with connected_ray(workers=1):
    ...     ray.is_initialized()
    True
    """
    chosen = choose_ray(address)
    with ExitStack() as stack:
        if chosen == PRIVATE:
            private = stack.enter_context(closing(PrivateRay(workers or available_cores())))
            stack.enter_context(joined_private(private))
        elif chosen is not None:
            stack.enter_context(_joined_cluster(chosen))
        yield


@contextmanager
def joined_private(private: PrivateRay) -> Iterator[None]:
    address = private.address()
    variables = dict(private.variables)
    token = {"RAY_AUTH_TOKEN": variables.pop("RAY_AUTH_TOKEN")}
    with ExitStack() as stack:
        # The token goes last: a thread of Ray's that is still ending aborts the process if it finds none.
        stack.enter_context(with_variables(token))
        stack.callback(ray_patches.reload_authentication)
        stack.enter_context(with_variables(variables))
        ray_patches.reload_authentication()
        # Inside a job, Ray would ask this Ray for the folder that was uploaded to the job's cluster.
        with with_variables({JOB_MARKER: None}), ray_patches.joining_on_loopback():
            stack.enter_context(_initialized(address))
        yield


@contextmanager
def _joined_cluster(address: str) -> Iterator[None]:
    with ExitStack() as stack:
        try:
            if address != "auto":
                _check_address(address)
            stack.enter_context(_initialized(address))
        except REFUSALS as error:
            raise UserError(
                f"Cannot join the Ray cluster at {address!r}: {str(error).rstrip('.')}. Check the address, "
                "or leave it out to run on this machine."
            ) from error
        yield


@contextmanager
def _initialized(address: str) -> Iterator[None]:
    with ExitStack() as stack:
        undo = stack.enter_context(ExitStack())
        stack.callback(ray.shutdown)
        with noting_changes(undo):  # which `ray.shutdown` would leave
            ray.init(address=address, logging_level=logging.ERROR)
        yield


def _check_address(address: str) -> None:
    """Fail at once where Ray itself would retry for minutes."""
    parts = urlsplit(address if "://" in address else f"//{address}")
    if parts.scheme.startswith("http") or parts.port is None:
        raise ValueError("an address is 'auto', or the head's HOST:PORT, such as head:6379")
    socket.create_connection((parts.hostname, parts.port), CONNECT_SECONDS).close()
    if not parts.scheme and not has_node_here():
        raise UserError(
            f"This machine is not a node of the cluster at {address}, so it cannot join by HOST:PORT. Use "
            f"the address ray://{parts.hostname}:{CLIENT_PORT}, or run the study there with `ray submit`."
        )
