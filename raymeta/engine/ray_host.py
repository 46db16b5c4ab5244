"""The process that holds a private Ray. It answers with the address, and ends Ray when its input closes."""

import json
import logging
import os
import shutil
import sys
import tempfile
import threading
from contextlib import suppress

import psutil


def host(cores: int, preload: list[str], parent: str, lean: bool) -> None:
    answer = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # nothing else may write to the driver, or hold its pipe open
    folder = tempfile.mkdtemp(prefix="ray-", dir=parent)
    ending = threading.Thread(target=_end_with_driver, args=(folder,))
    ending.start()
    try:
        result = {"address": _start(cores, preload, folder, lean)}
    except Exception as error:
        result = {"error": str(error)}
    with suppress(BrokenPipeError):
        print(json.dumps(result), file=answer, flush=True)
    ending.join()


def _start(cores: int, preload: list[str], folder: str, lean: bool) -> str:
    import ray

    from raymeta.engine import ray_internals

    with ray_internals.without_services(folder, lean=lean), ray_internals.without_uv_upload():
        ray.init(
            address="local",
            num_cpus=cores,
            resources={ray_internals.PRIVATE_MARK: 1},
            include_dashboard=False,
            logging_level=logging.ERROR,
            log_to_driver=False,
            _temp_dir=folder,
            _system_config={
                "preload_python_modules": preload,
                "enable_metrics_collection": False,
                # The raylet may look for its store before that listens, and would then sleep for a second.
                "raylet_client_connect_timeout_milliseconds": 20,
                "raylet_client_num_connect_attempts": 500,
            },
        )
    return str(ray.get_runtime_context().gcs_address)


def _end_with_driver(folder: str) -> None:
    """Left to itself, Ray keeps its agents for a minute, and a worker until its task ends."""
    sys.stdin.buffer.read(1)
    me = psutil.Process()
    stopped: set[psutil.Process] = set()
    while starting := set(me.children(recursive=True)) - stopped:  # stopped first, so that none starts more
        for process in starting:
            with suppress(psutil.Error):
                process.suspend()
        stopped |= starting
    for process in stopped:
        with suppress(psutil.Error):
            process.kill()
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


if __name__ == "__main__":
    host(**json.loads(sys.argv[1]))
