"""Where this process runs: its cores, and any cluster around it. None of this imports Ray."""

import json
import os
import sys
from numbers import Integral
from pathlib import Path

from raymeta.errors import UserError

PRIVATE = "local"  # the address that always means a private Ray
JOB_MARKER = "RAY_JOB_CONFIG_JSON_ENV_VAR"  # `ray job submit` sets it, beside RAY_ADDRESS
LAUNCHER_CONFIG = "ray_bootstrap_config.yaml"  # `ray up` leaves it in the head's home folder, as JSON
ADDRESS_FILE = "ray/ray_current_cluster"  # in the temporary folder, as the docstring of `ray.init` says


def available_cores() -> int:
    """The cores that this process may use, within its affinity, its container's quota and its Slurm job."""
    from joblib import cpu_count

    allotted = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE", "")
    return min(cpu_count(), int(allotted)) if allotted.isdecimal() else cpu_count()


def check_workers(workers: int | None) -> None:
    if workers not in (None, -1) and not (isinstance(workers, Integral) and workers >= 1):
        raise UserError(f"workers must be 1 or more, not {workers!r}. Leave it unset to use every core.")


def choose_ray(address: str | None) -> str | None:
    """The address of the Ray to use, or None for the one that this process already has."""
    if "ray" in sys.modules and sys.modules["ray"].is_initialized():
        return None
    return address or surrounding_cluster() or PRIVATE


def surrounding_cluster() -> str | None:
    """The address of the cluster that runs this process as a job, or whose head `ray up` started here.

    RAY_ADDRESS alone, or a Ray left by `ray start`, does not count: it may be anybody's.
    """
    if JOB_MARKER in os.environ:
        return os.environ.get("RAY_ADDRESS", "auto")
    temporary = os.environ.get("RAY_TMPDIR") or os.environ.get("TMPDIR") or "/tmp"
    try:
        if "cluster_name" not in json.loads((Path.home() / LAUNCHER_CONFIG).read_bytes()):
            return None
        return Path(temporary, ADDRESS_FILE).read_text().strip()
    except (OSError, ValueError):  # `ray down` removes the address, and leaves the configuration
        return None


def has_node_here() -> bool:
    """Whether a node of some Ray runs on this machine. `ray.init` would wait a minute for one."""
    import psutil

    return any(process.info["name"] == "raylet" for process in psutil.process_iter(["name"]))


def has_started_ray() -> bool:
    """Whether this process is the parent of a Ray, as after a plain `ray.init()`."""
    import psutil

    heads = psutil.process_iter(["name", "ppid"])
    return any(each.info["name"] == "gcs_server" and each.info["ppid"] == os.getpid() for each in heads)


def outside_working_copy(path: Path) -> Path:
    """`path`, moved to the home folder if it lies in a job's uploaded folder, which Ray deletes."""
    working = Path.cwd()
    if JOB_MARKER not in os.environ or "runtime_resources" not in working.parts:
        return path
    absolute = path.resolve()
    session_folder = Path(*working.parts[: working.parts.index("runtime_resources")])
    if not absolute.is_relative_to(session_folder):
        return path
    return Path.home() / os.path.relpath(absolute, working)
