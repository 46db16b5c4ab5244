import gc
import os
import signal
import socket
import sys
import threading
import time
import weakref
from contextlib import closing, suppress

import numpy as np
import pytest
import ray
from threadpoolctl import threadpool_info

import raymeta
from raymeta import UserError
from raymeta.engine.journal import Journal
from raymeta.engine.plan import Shared, TaskTimeout, WorkerCrashed, call, gather
from raymeta.engine.ray_connection import connected_ray
from raymeta.engine.ray_workers import RayWorkers
from raymeta.engine.runner import run_plan

pytestmark = pytest.mark.ray


def process_state():
    return dict(os.environ) | {"PYTEST_CURRENT_TEST": ""}, signal.getsignal(signal.SIGTERM)


def test_an_address_where_nothing_listens_is_refused():
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    for address in (f"127.0.0.1:{port}", "127.0.0.1", f"http://127.0.0.1:{port}"):
        with pytest.raises(UserError, match="Cannot join the Ray cluster"):
            run_plan(call(abs, 1), address=address)


def test_a_table_is_freed_when_its_tasks_have_ended_without_a_collection():
    tables = weakref.WeakSet()

    def with_table():
        tables.add(table := Shared(np.ones(100_000)))
        return (yield from gather(call(np.sum, table) for _ in range(2)))

    def plan():
        sums = yield from gather((with_table() for _ in range(4)), limit=1)
        yield from call(int)
        return sums, len(tables)

    gc.disable()
    try:
        assert run_plan(plan(), workers=2) == ([[100_000] * 2] * 4, 0)
    finally:
        gc.enable()


def test_a_driver_that_computes_imports_between_its_tasks(tmp_path, monkeypatch):
    (tmp_path / "late.py").write_text("import threading\nby = threading.current_thread()")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("raymeta.engine.private_ray.PrivateRay.has_answered", lambda self: False)
    with closing(RayWorkers(2, None, isolated=False)) as pool:
        run_plan(gather(call(int) for _ in range(9)), pool=pool, watcher=lambda *_: pool.preload_here("late"))
    assert sys.modules.pop("late").by is not threading.main_thread()


def test_a_worker_preloads_a_module_and_the_next_plan_is_undisturbed():
    def is_loaded():
        return "tabnanny" in sys.modules

    with closing(RayWorkers(1, None)) as pool:
        assert not run_plan(call(is_loaded), pool=pool)
        pool.preload("tabnanny")
        assert run_plan(gather(call(is_loaded) for _ in range(3)), pool=pool)[-1]


class TestOnARunningRay:
    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def running_ray(cls):
        before = process_state()
        with connected_ray(workers=2):
            yield
            assert ray.is_initialized()
        assert not ray.is_initialized()
        assert process_state() == before

    def test_tasks_run_elsewhere_on_one_thread_with_shared_data(self):
        def look(table):
            return os.getpid(), table.sum(), max(pool["num_threads"] for pool in threadpool_info())

        table = Shared(np.ones(100_000))
        results = run_plan(gather(call(look, table) for _ in range(8)), workers=2)
        assert all(pid != os.getpid() and (total, threads) == (100_000, 1) for pid, total, threads in results)

    def test_the_number_of_workers_does_not_change_a_result(self):
        results = [
            raymeta.minimize(
                lambda x: abs(x - 0.2).sum(), [(-1, 1)] * 3, "de", evaluations=60, workers=workers
            )
            for workers in (1, 2)
        ]
        assert results[0].x.tolist() == results[1].x.tolist()

    def test_a_tasks_exception_arrives_as_itself(self):
        with pytest.raises(ZeroDivisionError) as raised:
            run_plan(call(divmod, 1, 0), workers=2)
        assert type(raised.value) is ZeroDivisionError

    def test_what_cannot_be_sent_is_explained(self):
        with pytest.raises(UserError, match=r"cannot be sent to the workers.*lock"):
            run_plan(call(repr, Shared(threading.Lock())), workers=2)

    def test_a_missing_gpu_is_explained(self):
        with pytest.raises(UserError, match="asks for a GPU"):
            run_plan(call(abs, 1, gpus=1000), workers=2)

    def test_a_timeout_ends_python_and_compiled_code_and_is_replayed(self, tmp_path):
        def swallows_errors():
            while True:
                with suppress(Exception):
                    time.sleep(60)

        def outcome(function, *args, timeout=0.2):
            try:
                return (yield from call(function, *args, timeout=timeout))
            except TaskTimeout:
                return "too slow"

        def plan():
            return gather(
                [outcome(swallows_errors), outcome(sum, range(10**13)), outcome(abs, -1, timeout=60)]
            )

        for workers in (2, 1):
            with closing(Journal(tmp_path / "journal")) as journal:
                assert run_plan(plan(), workers=workers, journal=journal) == ["too slow", "too slow", 1]
        assert run_plan(outcome(swallows_errors), workers=1) == "too slow"

    def test_a_task_that_keeps_crashing_stops_the_study_with_the_causes(self, tmp_path):
        def crash(log):
            with log.open("a") as stream:
                stream.write("x")
            os._exit(1)

        with pytest.raises(WorkerCrashed, match="kept losing its worker"):
            run_plan(call(crash, tmp_path / "log"), workers=2)
        assert (tmp_path / "log").read_text() == "xxxx"
