"""Joins a Ray cluster, or a private Ray."""

import logging
import os
import signal
import socket
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from unittest.mock import patch
from urllib.parse import urlsplit

import ray

from raymeta.engine import ray_internals
from raymeta.engine.cluster import PRIVATE, available_cores, choose_ray
from raymeta.engine.private_ray import PrivateRay
from raymeta.errors import UserError

CONNECT_SECONDS = 10
CLIENT_PORT = 10001


@contextmanager
def connected_ray(workers: int | None = None, address: str | None = None) -> Iterator[None]:
    """Connect to Ray for the length of a `with` block.

    A Ray that this process already has is used and left as it is. Otherwise it is the cluster at `address`,
    the one that this process was submitted to, or a private one that listens on loopback only.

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
    with ExitStack() as stack:
        if (chosen := choose_ray(address)) == PRIVATE:
            private = stack.enter_context(closing(PrivateRay(workers or available_cores())))
            stack.enter_context(joined_private(private))
        elif chosen is not None:
            stack.enter_context(joined_cluster(chosen))
        yield


@contextmanager
def joined_private(private: PrivateRay) -> Iterator[None]:
    address = private.address()
    with _session(private.variables):
        with ray_internals.on_loopback():
            ray.init(address=address, logging_level=logging.ERROR)
        yield


@contextmanager
def joined_cluster(address: str) -> Iterator[None]:
    with _session({}):
        try:
            if address != "auto":
                _check_address(address)
            ray.init(address=address, logging_level=logging.ERROR)
        except (OSError, ValueError, ray.exceptions.AuthenticationError) as error:
            raise UserError(
                f"Cannot join the Ray cluster at {address!r}: {str(error).rstrip('.')}. Check the address, "
                "or leave it out to run on this machine."
            ) from error
        yield


@contextmanager
def _session(variables: Mapping[str, str]) -> Iterator[None]:
    """Room for one `ray.init`. It sets variables and a signal handler, which `ray.shutdown` leaves."""
    with ExitStack() as cleanup:
        cleanup.enter_context(patch.dict(os.environ, variables))
        if threading.current_thread() is threading.main_thread():
            handler = signal.getsignal(signal.SIGTERM) or signal.SIG_DFL
            cleanup.callback(signal.signal, signal.SIGTERM, handler)
        cleanup.enter_context(ray_internals.fresh_token())
        cleanup.enter_context(ray_internals.without_uv_upload())
        cleanup.callback(ray.shutdown)
        yield


def _check_address(address: str) -> None:
    """Fail at once where Ray itself would retry for minutes."""
    parts = urlsplit(address if "://" in address else f"//{address}")
    if parts.scheme.startswith("http") or parts.port is None:
        raise ValueError("an address is 'auto', or the head's HOST:PORT, such as head:6379")
    socket.create_connection((parts.hostname, parts.port), CONNECT_SECONDS).close()
    if not parts.scheme and not ray_internals.has_node_here():
        raise UserError(
            f"This machine is not a node of the cluster at {address}, so it cannot join by HOST:PORT. Use "
            f"the address ray://{parts.hostname}:{CLIENT_PORT}, or run the study there with `ray submit`."
        )
