"""Studies that start a Ray of their own."""

import ipaddress
import json
import logging
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path

import psutil
import pytest
import ray
import sklearn
from pandas.testing import assert_frame_equal

from raymeta import UserError
from raymeta.engine.cluster import JOB_MARKER
from raymeta.engine.plan import call, gather
from raymeta.engine.private_ray import PrivateRay, starting_ray
from raymeta.engine.ray_connection import connected_ray
from raymeta.engine.runner import run_plan
from tests.engine.any_ray import needs_private_ray

pytestmark = [pytest.mark.ray, needs_private_ray]
IN_FLIGHT = 4  # two workers, each with a task running and one queued


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def held_study(desk, at):
    """The study's process and Ray's, once both workers are stuck in a task."""
    process = desk.start_study(workers=2, hold_at=at)
    desk.wait_until(lambda: len(desk.evaluated) > at, process)
    return process, process.children(recursive=True)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_no_ray_process_outlives_a_stopped_study(desk, unbroken, how):
    process, ray_processes = held_study(desk, at=60)
    assert set(desk.evaluated[-2:]) <= {each.pid for each in ray_processes}
    (os.killpg if how == signal.SIGINT else os.kill)(process.pid, how)
    process.wait()
    # Unaided, the workers would never end and Ray's agents would take a minute.
    desk.wait_until(lambda: all(map(has_ended, ray_processes)), patience=45)
    assert "Traceback" not in desk.output
    desk.release()
    assert_frame_equal(desk.compare(), unbroken, check_exact=True)
    assert len(desk.evaluated) <= desk.evaluations + IN_FLIGHT


def test_a_lost_worker_costs_only_its_task_and_ray_stays_private(desk, unbroken, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", "127.0.0.1:9")  # a stray one must not be followed
    process, ray_processes = held_study(desk, at=60)
    sockets = [each for member in ray_processes if not has_ended(member) for each in member.net_connections()]
    hosts = {end.ip.removeprefix("::ffff:") for each in sockets for end in (each.laddr, each.raddr) if end}
    assert hosts
    assert all(ipaddress.ip_address(host).is_loopback for host in hosts)

    next(each for each in ray_processes if each.pid == desk.evaluated[-1]).kill()
    desk.release()
    assert process.wait() == 0, desk.output
    assert_frame_equal(desk.results(), unbroken, check_exact=True)
    assert len(desk.evaluated) == desk.evaluations + 1
    desk.wait_until(lambda: all(map(has_ended, ray_processes)))
    assert {each.name for each in desk.path.iterdir()} <= {"mine.py", "evaluated", "output", "study"}


def test_a_ray_that_does_not_start_is_a_clear_error():
    with closing(PrivateRay(cores=-1)) as private, pytest.raises(UserError, match="Ray did not start"):
        private.address()


def test_a_short_study_never_needs_ray_and_leaves_nothing(monkeypatch):
    monkeypatch.setattr(PrivateRay, "has_answered", lambda self: False)
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        monkeypatch.setenv("RAY_TMPDIR", folder)
        assert set(run_plan(gather(call(os.getpid) for _ in range(9)), workers=2, isolated=False)) == {
            os.getpid()
        }
        assert not list(Path(folder).iterdir())


@pytest.mark.parametrize(("isolated", "started"), [(False, [1]), (True, [1, 2])])
def test_a_study_takes_the_ray_that_was_started_early_if_it_fits(monkeypatch, isolated, started):
    made, start = [], PrivateRay.__init__
    monkeypatch.setattr(
        PrivateRay,
        "__init__",
        lambda self, *given, **named: made.append(self) or start(self, *given, **named),
    )
    with starting_ray(1, None), starting_ray(2, None), starting_ray(2, None):
        assert run_plan(call(abs, -1), workers=2, isolated=isolated) == 1
    assert [each.cores for each in made] == started
    assert not any(each.is_open for each in made)


def in_an_environment():
    def read():
        return os.environ["COLOUR"]

    return ray.get(ray.remote(num_cpus=0, runtime_env={"env_vars": {"COLOUR": "red"}})(read).remote())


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

    monkeypatch.setattr("raymeta.engine.private_ray.FEW_WORKERS", few)
    first, last = run_plan(plan(), workers=2, isolated=False)
    assert set(first) == {os.getpid()}
    assert (os.getpid() in last) == driver_stays
    assert set(last) - {os.getpid()}


def test_beside_the_users_own_ray_and_numba_with_a_long_temporary_folder(tmp_path):
    ((long := tmp_path / ("t" * 60)) / "ray").mkdir(parents=True)
    environment = {name: value for name, value in os.environ.items() if name != "RAY_TMPDIR"}
    environment |= {"HOME": str(tmp_path), "TMPDIR": str(long), "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    script = Path(__file__).with_name("own_ray.py")
    done = subprocess.run([sys.executable, script], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_users_code_has_runtime_environments():
    def look():
        return in_an_environment()

    plan = gather([call(int), call(look, resources={"CPU": 1})])
    assert run_plan(plan, workers=2, isolated=False) == [0, "red"]


def test_a_private_ray_inside_a_job_ignores_the_jobs_uploaded_folder(monkeypatch):
    job = json.dumps({"runtime_env": {"working_dir": "gcs://_ray_pkg_0123456789abcdef.zip"}, "metadata": {}})
    monkeypatch.setenv(JOB_MARKER, job)
    monkeypatch.setenv("RAY_ADDRESS", "127.0.0.1:9")
    assert run_plan(call(os.getpid), workers=2, address="local") != os.getpid()
    assert os.environ[JOB_MARKER] == job


def test_the_driver_computes_under_the_callers_sklearn_config(monkeypatch):
    def look():
        return threading.current_thread() is threading.main_thread(), sklearn.get_config()["transform_output"]

    monkeypatch.setattr(PrivateRay, "has_answered", lambda self: False)
    with sklearn.config_context(transform_output="pandas"):
        assert run_plan(call(look), workers=2, isolated=False) == (False, "pandas")


def test_ray_is_imported_before_the_driver_computes():
    """An import beside a task could lose its warning filters to the task, and print urllib3's warning."""
    code = (
        "import sys; from raymeta.engine.plan import call; from raymeta.engine.runner import run_plan\n"
        "assert run_plan(call(lambda: hasattr(sys.modules.get('ray'), 'init')), workers=2, isolated=False)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def process_state():
    logger = logging.getLogger("ray")
    formatters = [handler.formatter for handler in logger.handlers]
    variables = dict(os.environ) | {"PYTEST_CURRENT_TEST": ""}
    return variables, signal.getsignal(signal.SIGTERM), logger.level, formatters


def test_a_connection_leaves_the_process_as_the_user_left_it_and_needs_its_token(monkeypatch):
    monkeypatch.setenv("RAY_AUTH_MODE", "disabled")
    monkeypatch.setenv("REMOVED", "1")
    monkeypatch.setenv("CHANGED", "before")
    variables, *rest = process_state()
    with connected_ray(workers=1):
        os.environ["CHANGED"] = "inside"
        del os.environ["REMOVED"]
        stranger = os.environ | {"RAY_AUTH_TOKEN": "0" * 64, "RAY_py_gcs_connect_timeout_s": "1"}
        code = f"import ray; ray.init({ray.get_runtime_context().gcs_address!r})"
        refused = subprocess.run([sys.executable, "-c", code], env=stranger, capture_output=True, text=True)
        assert refused.returncode and "token" in refused.stderr.lower()
    assert not ray.is_initialized()
    del variables["REMOVED"]
    assert process_state() == (variables | {"CHANGED": "inside"}, *rest)
