"""A command as a task. Its output goes to a listener as it comes, and none of its processes outlives it."""

import math
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, NamedTuple

from raymeta.engine.time_limit import timed_out

KEEPER = str(Path(__file__).with_name("keeper.py"))
GATHER_SECONDS = 0.05  # of output that travels together. A call to the driver costs a few milliseconds
MOST_BYTES = 1 << 20  # that travel together

Listener = Callable[[int, bytes], bool]  # takes how many bytes came before, and new ones. False: stop


@dataclass(frozen=True)
class Command:
    """What to run, without a shell.

    Parameters
    ----------
    folder : where to run it, on a node that has this folder. Elsewhere it is the worker's own.
    environment : if not the worker's. The devices that Ray has allotted stay in it.
    variables : further ones.
    timeout : the seconds after which it is ended.
    """

    arguments: Sequence[str]
    folder: str = "."
    environment: Mapping[str, str] | None = None
    variables: Mapping[str, str] = field(default_factory=dict)
    timeout: float | None = None


class Ending(NamedTuple):
    seconds: float
    error: str | None  # None if it exited with status 0


def run_command(command: Command, listener: Listener) -> Ending:
    """Returns when all of the command's processes have ended. Their two outputs arrive as one."""
    started = time.monotonic()
    deadline = started + (command.timeout or math.inf)
    keeper = subprocess.Popen(
        [sys.executable, "-IS", KEEPER, *command.arguments],
        bufsize=0,
        stdin=subprocess.PIPE,  # closing it ends the command
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd=command.folder if Path(command.folder).is_dir() else None,
        env=_environment(command),
        start_new_session=True,  # what kills our whole group spares it
    )
    assert keeper.stdin is not None and keeper.stdout is not None
    sent = 0
    is_late = False
    try:
        while True:
            output, is_open = _gather(keeper.stdout)
            if output and not listener(sent, output):
                keeper.stdin.close()
            sent += len(output)
            if not is_open:
                break
            if time.monotonic() >= deadline and not keeper.stdin.closed:
                is_late = True
                keeper.stdin.close()
    finally:
        keeper.stdin.close()
        keeper.stdout.close()
        keeper.wait()
    seconds = time.monotonic() - started
    if is_late and command.timeout is not None:
        return Ending(seconds, str(timed_out(command.timeout)))
    return Ending(seconds, _failure(keeper.returncode))


def _environment(command: Command) -> dict[str, str]:
    devices = {name: value for name, value in os.environ.items() if name.endswith("_VISIBLE_DEVICES")}
    inherited = os.environ if command.environment is None else command.environment
    return {**inherited, **devices, **command.variables}


def _gather(pipe: IO[bytes]) -> tuple[bytes, bool]:
    """What comes within a short while, and whether the pipe is still open."""
    output = bytearray()
    until = time.monotonic() + GATHER_SECONDS
    waiting = select.poll()
    waiting.register(pipe, select.POLLIN)
    while len(output) < MOST_BYTES:
        seconds_left = until - time.monotonic()
        if seconds_left <= 0 or not waiting.poll(1000 * seconds_left):
            break
        piece = pipe.read(MOST_BYTES)
        if not piece:
            return bytes(output), False
        output += piece
    return bytes(output), True


def _failure(status: int) -> str | None:
    if status == 0:
        return None
    names = {128 + each.value: each.name for each in signal.Signals}
    return f"it was ended by {names[status]}" if status in names else f"it exited with status {status}"
