"""Studies that start a Ray of their own."""

import ipaddress
import os
import signal

import psutil
import pytest
from pandas.testing import assert_frame_equal

pytestmark = pytest.mark.ray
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
