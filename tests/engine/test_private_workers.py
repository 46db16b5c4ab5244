"""Where Ray cannot be kept private, a study runs in one process and says so."""

import os
import socket
import threading
import time

import pytest

from raymeta import UserError
from raymeta.engine.plan import call, gather
from raymeta.engine.private_ray import NotPrivate
from raymeta.engine.private_workers import PrivateWorkers, say_runs_alone
from raymeta.engine.ray_connection import connected_ray
from raymeta.engine.ray_host import check_on_loopback
from raymeta.engine.runner import run_plan
from tests.engine.any_ray import needs_private_ray

pytestmark = pytest.mark.ray
LACKS = {
    "tokens": "import ray._raylet; vars(ray._raylet).pop('AuthenticationTokenLoader', None)",
    "a patch's target": "import ray._private.node; del ray._private.node.Node.start_api_server",
    "a way to start": "import ray; del ray.init",
}


@pytest.fixture
def ray_without(tmp_path, monkeypatch):
    """Makes the Ray of the host process, and no other, lack something."""

    def remove(what):
        (tmp_path / "sitecustomize.py").write_text(LACKS[what])
        monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)

    say_runs_alone.cache_clear()
    return remove


@pytest.mark.parametrize(("lacking", "isolated"), [("tokens", True), ("a patch's target", False)])
@pytest.mark.oldest
def test_a_study_runs_alone_and_says_how_to_use_ones_own_ray(ray_without, lacking, isolated, caplog):
    def plan():
        while not caplog.records:
            assert set((yield from gather(call(os.getpid) for _ in range(5)))) == {os.getpid()}
        return (yield from gather(call(abs, -number) for number in range(9)))

    ray_without(lacking)
    assert run_plan(plan(), workers=2, isolated=isolated) == list(range(9))
    (message,) = caplog.messages
    assert "one process" in message and "ray.init()" in message and "address='auto'" in message


@pytest.mark.oldest
def test_alone_a_task_waits_for_the_one_that_the_driver_had_begun(ray_without, monkeypatch):
    events, refused = [], threading.Event()
    relieve = PrivateWorkers._relieve_driver
    monkeypatch.setattr(PrivateWorkers, "_relieve_driver", lambda self: (relieve(self), refused.set()))

    def long_task():
        refused.wait(60)
        time.sleep(0.5)
        events.append("first")

    ray_without("tokens")
    run_plan(gather([call(long_task), call(events.append, "second")]), workers=2, isolated=False)
    assert events == ["first", "second"]


@needs_private_ray
def test_a_study_that_the_driver_computes_outlasts_a_ray_that_does_not_start(ray_without, caplog):
    def plan():
        while not caplog.records:
            yield from call(time.sleep, 0.05)
        return (yield from call(abs, -1))

    ray_without("a way to start")
    assert run_plan(plan(), workers=2, isolated=False) == 1
    assert "one process. Ray did not start" in caplog.text


def test_what_needs_another_process_is_refused(ray_without):
    ray_without("tokens")
    with pytest.raises(UserError, match=r"A timeout needs Ray.*no tokens"):
        run_plan(call(abs, 1, timeout=5))
    with pytest.raises(UserError, match="cannot be kept private"), connected_ray(1):
        pass


def test_a_socket_beyond_loopback_is_noticed():
    with socket.create_server(("127.0.0.1", 0)):
        check_on_loopback()
    with socket.create_server(("0.0.0.0", 0)), pytest.raises(NotPrivate, match=r"listens on 0\.0\.0\.0"):
        check_on_loopback()
