"""The process that holds a private Ray. It answers with the address, and ends Ray when its input closes."""

import ipaddress
import json
import logging
import os
import shutil
import sys
import tempfile
import threading
from contextlib import suppress

import psutil

from raymeta.engine import ray_patches
from raymeta.engine.private_ray import PRIVATE_MARK, NotPrivate


def host(cores: int, parent_folder: str) -> None:
    to_driver = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # nothing else may write to the driver, or hold its pipe open
    folder = tempfile.mkdtemp(prefix="ray-", dir=parent_folder)
    ending = threading.Thread(target=_end_with_driver, args=(folder,))
    ending.start()
    try:
        answer = {"address": _start(cores, folder)}
    except NotPrivate as reason:
        answer = {"not_private": str(reason)}
    except Exception as error:
        answer = {"error": str(error)}
    if "address" not in answer:
        _kill_descendants()
    with suppress(BrokenPipeError):
        print(json.dumps(answer), file=to_driver, flush=True)
    ending.join()


def _start(cores: int, folder: str) -> str:
    import ray

    ray_patches.check_tokens()
    # The driver will need `joining_on_loopback`. If that is not to be had, it should know now.
    with ray_patches.joining_on_loopback(), ray_patches.without_dashboard(folder):
        ray.init(
            address="local",
            num_cpus=cores,
            resources={PRIVATE_MARK: 1},
            include_dashboard=False,
            logging_level=logging.ERROR,
            log_to_driver=False,
            _temp_dir=folder,
        )
    check_on_loopback()
    return str(ray.get_runtime_context().gcs_address)


def check_on_loopback() -> None:
    """Look at the sockets themselves, since this Ray may be newer than any that raymeta has met."""
    me = psutil.Process()
    for process in (me, *me.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            for connection in process.net_connections("tcp"):
                host = connection.laddr.ip.removeprefix("::ffff:")
                if connection.status == psutil.CONN_LISTEN and not ipaddress.ip_address(host).is_loopback:
                    raise NotPrivate(f"its {process.name()} listens on {host}")


def _end_with_driver(folder: str) -> None:
    """Left to itself, Ray keeps its agents for a minute, and a worker until its task ends."""
    sys.stdin.buffer.read(1)
    _kill_descendants()
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


def _kill_descendants() -> None:
    me = psutil.Process()
    stopped: set[psutil.Process] = set()
    while True:  # all are stopped first, so that none starts more
        running = set(me.children(recursive=True)) - stopped
        if not running:
            break
        for process in running:
            with suppress(psutil.Error):
                process.suspend()
        stopped |= running
    for process in stopped:
        with suppress(psutil.Error):
            process.kill()


if __name__ == "__main__":
    host(int(sys.argv[1]), sys.argv[2])
