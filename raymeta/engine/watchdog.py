"""Ends what a private Ray leaves behind. Runs as a process of its own, so it works after `kill -9` too.

Ray's head processes die with the driver, but its agents stay for a minute, and a worker until its task ends.
"""

import os
import select
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

POLL_SECONDS = 0.5


@contextmanager
def watching() -> Iterator[None]:
    """When the block or this process ends, so does everything that its raylet has started."""
    if os.name != "posix":  # on Windows, Ray's own job object does this
        yield
        return
    command = [sys.executable, "-P", __file__, str(os.getpid())]
    watchdog = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)  # spared by Ctrl-C
    try:
        yield
    finally:
        watchdog.communicate(b"end")


def _watch(driver_id: int) -> None:
    started: set[psutil.Process] = set()  # a Process knows its start time, so a reused id is never hit
    while not select.select([sys.stdin], [], [], POLL_SECONDS)[0]:  # readable once the driver has gone
        with suppress(psutil.Error):
            for child in psutil.Process(driver_id).children():
                if child.name() == "raylet":
                    started = {each for each in started if each.is_running()} | {
                        *child.children(recursive=True)
                    }
    for process in started:
        with suppress(psutil.Error):
            process.kill()


if __name__ == "__main__":
    _watch(int(sys.argv[1]))
