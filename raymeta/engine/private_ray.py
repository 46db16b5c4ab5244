"""A Ray for one study, which listens on loopback only, contacts nothing and leaves nothing behind.

It lives in a host process (`ray_host`). So it starts while the driver computes, its settings never touch the
user's process, and it ends with the driver even after `kill -9`.
"""

import json
import os
import secrets
import select
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from raymeta.errors import UserError

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")
PRELOADED = ["raymeta.engine.collector", "raymeta.engine.ray_tasks"]
LONGEST_FOLDER = 30  # bytes: Ray's sockets lie 77 bytes deeper, and a socket's path holds 107


class PrivateRay:
    """Starts at once, in the background. Each of its `cores` workers imports `module`, if it is ours.

    A `lean` one starts sooner, but cannot serve code that uses Ray's runtime environments, as a user's might.
    """

    def __init__(self, cores: int, module: str = "", lean: bool = False) -> None:
        self.cores, self.lean, self.is_open = cores, lean, True
        self.variables = {
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on Linux too, this means: bind to loopback
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),  # otherwise Ray writes one to ~/.ray
        }
        environment = os.environ | self.variables | dict.fromkeys(THREAD_VARIABLES, "1")
        if (source := str(Path(__file__).parents[2])) != sysconfig.get_path("purelib"):
            environment["PYTHONPATH"] = os.pathsep.join(filter(None, (source, os.environ.get("PYTHONPATH"))))
        preload = [*PRELOADED, module] if module.startswith("raymeta.") else PRELOADED
        settings = {"cores": cores, "preload": preload, "parent": _short_temporary_folder(), "lean": lean}
        self._host = subprocess.Popen(
            [sys.executable, "-P", "-m", "raymeta.engine.ray_host", json.dumps(settings)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=environment,
            start_new_session=True,  # spared by Ctrl-C
        )

    def has_answered(self) -> bool:
        """Whether `address` would return at once."""
        assert self._host.stdout is not None
        return bool(select.select([self._host.stdout], [], [], 0)[0])

    def address(self) -> str:
        """Wait for Ray to start."""
        assert self._host.stdout is not None
        answer = json.loads(self._host.stdout.readline() or '{"error": "its process was ended"}')
        if "error" in answer:
            raise UserError(
                f"Ray did not start: {answer['error'].rstrip('.')}. If the machine is busy, try again. "
                "With one worker, raymeta needs no Ray."
            )
        return answer["address"]

    def close(self) -> None:
        if self.is_open:
            self.is_open = False
            self._host.communicate(b"end")


def _short_temporary_folder() -> str:
    folders = (os.environ.get("RAY_TMPDIR"), os.environ.get("TMPDIR"), "/tmp", "/var/tmp", "/dev/shm")
    for folder in filter(None, folders):
        if len(os.fsencode(path := Path(folder).absolute())) <= LONGEST_FOLDER and os.access(path, os.W_OK):
            return str(path)
    raise UserError(
        f"Ray needs a temporary folder with a path of at most {LONGEST_FOLDER} characters, and "
        f"{tempfile.gettempdir()} will not do. Set RAY_TMPDIR to one, or use one worker."
    )
