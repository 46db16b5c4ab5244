"""The places where people run: batch jobs, read-only images, odd disks, and beside their own Ray."""

import errno
import fcntl
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import psutil
import pytest
import ray

from raymeta import UserError
from raymeta.engine import ray_internals
from raymeta.engine.cluster import available_cores
from raymeta.engine.early_start import starting_ray
from raymeta.engine.journal import Journal
from raymeta.engine.packing import pack
from raymeta.engine.plan import call, gather
from raymeta.engine.private_ray import PrivateRay
from raymeta.engine.runner import run_plan
from raymeta.kernels.compiling import entry_point


@pytest.mark.parametrize("limit", ["affinity", "SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE"])
def test_a_job_allowed_one_core_computes_in_one_process(limit, monkeypatch):
    if limit == "affinity":
        monkeypatch.setattr(os, "sched_getaffinity", lambda pid: {0})
    else:
        monkeypatch.setenv(limit, "1")
    assert available_cores() == 1
    assert run_plan(call(os.getpid), workers=None) == os.getpid()


def test_kernels_run_where_no_cache_can_be_written(monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(tempfile, "TemporaryFile", refuse)  # how numba tries a folder
    doubled = entry_point(lambda x: 2 * x)
    assert doubled(21) == 42
    assert doubled.stats.cache_path is None


def test_the_journal_takes_no_file_lock(tmp_path):
    path = tmp_path / "a ?#% name.sqlite"
    with closing(Journal(path)) as journal:
        journal.record("key", "", pack(1))
        take = "import fcntl, sys; fcntl.lockf(open(sys.argv[1], 'ab'), fcntl.LOCK_EX | fcntl.LOCK_NB)"
        assert subprocess.run([sys.executable, "-c", take, path]).returncode == 0
    with closing(Journal(path)) as journal:
        assert journal.find("key", "") == pack(1)


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_study_runs_on_a_disk_without_locks(desk, unbroken, monkeypatch, code):
    def refuse(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "flock", refuse)
    assert desk.compare().equals(unbroken)


def test_a_truncated_journal_is_called_damaged(tmp_path):
    path = tmp_path / "journal.sqlite"
    with closing(Journal(path)) as journal:
        for key in range(200):
            journal.record(str(key), "", pack("x" * 500))
    os.truncate(path, path.stat().st_size // 2)
    with pytest.raises(UserError, match="damaged") as raised:
        Journal(path).find("199", "")
    assert "disk is full" not in str(raised.value)


def test_a_machine_outside_the_cluster_is_told_the_client_address(monkeypatch):
    monkeypatch.setattr(ray_internals, "has_node_here", lambda: False)
    with (
        socket.create_server(("127.0.0.1", 0)) as head,
        pytest.raises(UserError, match=r"ray://127.0.0.1:10001"),
    ):
        run_plan(call(abs, 1), address=f"127.0.0.1:{head.getsockname()[1]}")


def test_a_ray_that_lacks_an_internal_is_named():
    with pytest.raises(UserError, match=r"Install a tested version.*<2\.62"):
        ray_internals.internal("_private.utils", "no_such_function")
    assert ray_internals.TESTED in (Path(__file__).parents[2] / "pyproject.toml").read_text()


@pytest.mark.ray
def test_a_ray_that_does_not_start_is_a_clear_error():
    with closing(PrivateRay(cores=-1)) as private, pytest.raises(UserError, match="Ray did not start"):
        private.address()


@pytest.mark.ray
def test_a_short_study_never_needs_ray_and_leaves_nothing(monkeypatch):
    monkeypatch.setattr(PrivateRay, "has_answered", lambda self: False)
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        monkeypatch.setenv("RAY_TMPDIR", folder)
        assert set(run_plan(gather(call(os.getpid) for _ in range(9)), workers=2, isolated=False)) == {
            os.getpid()
        }
        assert not list(Path(folder).iterdir())


@pytest.mark.ray
@pytest.mark.parametrize(("isolated", "started"), [(False, [1]), (True, [1, 2])])
def test_a_study_takes_the_ray_that_was_started_early_if_it_fits(monkeypatch, isolated, started):
    made, start = [], PrivateRay.__init__
    monkeypatch.setattr(
        PrivateRay,
        "__init__",
        lambda self, *given, **named: made.append(self) or start(self, *given, **named),
    )
    with starting_ray(1, None, "raymeta"), starting_ray(2, None, "raymeta"), starting_ray(2, None, "raymeta"):
        assert run_plan(call(abs, -1), workers=2, isolated=isolated) == 1
    assert [each.cores for each in made] == started
    assert not any(each.is_open for each in made)


def in_an_environment():
    def read():
        return os.environ["COLOUR"]

    return ray.get(ray.remote(num_cpus=0, runtime_env={"env_vars": {"COLOUR": "red"}})(read).remote())


@pytest.mark.ray
def test_a_users_code_has_runtime_environments_though_a_lean_ray_was_started_early(monkeypatch):
    monkeypatch.setattr("raymeta.engine.early_start.FEW_WORKERS", 1)
    with starting_ray(2, None, "raymeta"):
        assert run_plan(call(in_an_environment), workers=2) == "red"


@pytest.mark.ray
@pytest.mark.parametrize(
    ("variables", "has_agent"),
    [
        ({}, False),
        ({"RAY_JOB_CONFIG_JSON_ENV_VAR": "{}"}, True),
        ({"RAY_OVERRIDE_RESOURCES": '{"GPU": 1}'}, True),
    ],
)
def test_a_lean_ray_has_runtime_environments_only_where_it_may_need_them(monkeypatch, variables, has_agent):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with closing(PrivateRay(1, lean=True)) as private:
        private.address()
        titles = [each.cmdline()[:1] for each in psutil.Process().children(recursive=True)]
    assert (["ray::RuntimeEnvAgent"] in titles) == has_agent


@pytest.mark.ray
@pytest.mark.parametrize(("few", "driver_stays"), [(4, True), (1, False)])
def test_ray_takes_over_from_the_driver(monkeypatch, few, driver_stays):
    def where():
        time.sleep(0.05)
        return os.getpid()

    def plan():
        batches = [(yield from gather(call(where) for _ in range(4)))]
        while set(batches[-1]) == {os.getpid()}:
            batches.append((yield from gather(call(where) for _ in range(4))))
        return batches[0], (yield from gather(call(where) for _ in range(20)))

    monkeypatch.setattr("raymeta.engine.early_start.FEW_WORKERS", few)
    first, last = run_plan(plan(), workers=2, isolated=False)
    assert set(first) == {os.getpid()}
    assert (os.getpid() in last) == driver_stays
    assert set(last) - {os.getpid()}


@pytest.mark.ray
def test_beside_the_users_own_ray_and_numba_with_a_long_temporary_folder(tmp_path):
    ((long := tmp_path / ("t" * 60)) / "ray").mkdir(parents=True)
    environment = {name: value for name, value in os.environ.items() if name != "RAY_TMPDIR"}
    environment |= {"HOME": str(tmp_path), "TMPDIR": str(long), "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    script = Path(__file__).with_name("own_ray.py")
    done = subprocess.run([sys.executable, script], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
