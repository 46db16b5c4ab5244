"""Runs a command, and sees that no process of it outlives the command or this script's standard input.

That input closes however its writer ends, even by `kill -9`. This runs as a file, on the standard library
alone, since every trial waits for it to start.
"""

import os
import signal
import sys
import threading
import time

GRACE_SECONDS = 2.0  # between SIGTERM and SIGKILL, in which `docker run` or `srun` ends its own work
LINGER_SECONDS = 0.2  # in which a `tee` that the command has left behind passes on its last output
CANNOT_RUN = 127  # as in a shell, where 128 + N then stands for signal N
PR_SET_CHILD_SUBREAPER = 36


def keep(arguments: list[str]) -> int:
    """Returns the command's exit status."""
    _adopt_orphans()
    try:
        command = os.posix_spawnp(
            arguments[0],
            arguments,
            os.environ,
            file_actions=[(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)],
            setpgroup=0,  # a group of its own
            setsigmask=(),
            setsigdef=(signal.SIGINT, signal.SIGTERM, signal.SIGPIPE, signal.SIGXFSZ),
        )
    except OSError as error:
        print(f"Cannot run {arguments[0]!r}: {error.strerror}", flush=True)
        return CANNOT_RUN
    threading.Thread(target=_end_when_input_closes, args=(command,), daemon=True).start()
    status = _status_of(command)
    if not _have_children_ended(LINGER_SECONDS):
        _signal_all(command, signal.SIGTERM)
        _have_children_ended(GRACE_SECONDS)
    _kill_all(command)
    return status


def _adopt_orphans() -> None:
    """A process that loses its parent becomes our child, so not even a daemon gets away."""
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _end_when_input_closes(group: int) -> None:
    os.read(0, 1)
    _signal_all(group, signal.SIGTERM)
    time.sleep(GRACE_SECONDS)
    while True:  # until the main thread, which does the reaping, ends the process
        _signal_all(group, signal.SIGKILL)
        time.sleep(0.01)


def _kill_all(group: int) -> None:
    """The children of a killed child become ours, and are next."""
    _signal(-group, signal.SIGKILL)
    while not _have_children_ended(0.01):
        _signal_all(group, signal.SIGKILL)


def _signal_all(group: int, number: int) -> None:
    """The command's group, and those of our children that have left it."""
    _signal(-group, number)
    for child in _children_outside(group):
        _signal(child, number)


def _signal(target: int, number: int) -> None:
    try:
        os.kill(target, number)
    except (ProcessLookupError, PermissionError):  # it has ended, or `sudo` has started it
        return


def _status_of(child: int) -> int:
    """Wait for that child. Orphans that end meanwhile are reaped too."""
    while True:
        ended, status = os.wait()
        if ended == child:
            code = os.waitstatus_to_exitcode(status)
            return code if code >= 0 else 128 - code


def _have_children_ended(seconds: float) -> bool:
    """Reap them, for at most that long."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            ended, _ = os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:
            return True
        if not ended:
            time.sleep(0.005)
    return False


def _children_outside(group: int) -> list[int]:
    if sys.platform != "linux":  # where no orphan becomes ours
        return []
    children = []
    for process in filter(str.isdecimal, os.listdir("/proc")):  # noqa: PTH208
        try:
            with open(f"/proc/{process}/stat", "rb") as file:  # noqa: PTH123
                _, parent, its_group, *_ = file.read().rpartition(b")")[2].split()
        except (OSError, ValueError):  # it has just ended
            continue
        if int(parent) == os.getpid() and int(its_group) != group:
            children.append(int(process))
    return children


if __name__ == "__main__":
    # When a worker ends, Ray kills its children but no grandchild. So a grandchild does the keeping.
    keeper = os.fork()
    os._exit(_status_of(keeper) if keeper else keep(sys.argv[1:]))
