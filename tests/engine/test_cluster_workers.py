import gc
import os
import socket
import threading
import time
import weakref
from contextlib import closing, suppress
from functools import partial

import numpy as np
import pytest
import ray
import sklearn
from threadpoolctl import threadpool_info

import raymeta
from raymeta import UserError
from raymeta.engine.cluster_workers import ClusterWorkers
from raymeta.engine.journal import Journal
from raymeta.engine.plan import Callback, Shared, Task, TaskTimeout, WorkerCrashed, call, gather
from raymeta.engine.runner import run_plan

pytestmark = pytest.mark.ray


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


def test_a_machine_outside_the_cluster_is_told_the_client_address(monkeypatch):
    monkeypatch.setattr("raymeta.engine.ray_connection.has_node_here", lambda: False)
    with (
        socket.create_server(("127.0.0.1", 0)) as head,
        pytest.raises(UserError, match=r"ray://127.0.0.1:10001"),
    ):
        run_plan(call(abs, 1), address=f"127.0.0.1:{head.getsockname()[1]}")


@pytest.mark.usefixtures("any_ray")
class TestOnARunningRay:
    @pytest.mark.oldest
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

    @pytest.mark.parametrize("needs", [{"gpus": 1000}, {"resources": {"CPU": 3}}, {"resources": {"disk": 1}}])
    def test_what_ray_cannot_offer_is_explained(self, needs):
        with pytest.raises(UserError, match=r"Each task asks for \d+ (GPU|CPU|disk), but Ray has"):
            run_plan(call(abs, 1, **needs), workers=2)

    def test_a_task_gets_the_cores_that_it_asks_for(self):
        def look():
            threads = max(pool["num_threads"] for pool in threadpool_info())
            return ray.get_runtime_context().get_assigned_resources()["CPU"], threads

        assert run_plan(call(look, resources={"CPU": 2}), workers=2) == (2, 2)

    @pytest.mark.parametrize(("cores", "workers", "places"), [(2, None, 1), (0.5, None, 4), (0.5, 3, 3)])
    def test_tasks_with_resources_are_not_taken_before_they_can_start(self, cores, workers, places):
        with closing(ClusterWorkers(workers, None)) as pool:
            taken = 0
            while pool.has_room():
                pool.submit(taken, Task(int, resources={"CPU": cores}))
                taken += 1
            ended = 0
            while ended < taken:
                ended += len(pool.collect())
        assert taken == places

    @pytest.mark.parametrize("workers", [1, 2])
    def test_a_running_task_calls_back_and_a_lost_one_starts_again(self, workers, tmp_path):
        def count(go_on, mark):
            step = 0
            while go_on(step):
                step += 1
                if os.getpid() != driver and not mark.exists():
                    mark.touch()
                    os._exit(1)
            return step

        def up_to(limit, step):
            heard[limit].append(step)
            return step < limit

        driver, heard = os.getpid(), {2: [], 3: []}
        calls = [call(count, Callback(partial(up_to, limit)), tmp_path / str(limit)) for limit in heard]
        assert run_plan(gather(calls), workers=workers) == [2, 3]
        lost = [0] if workers == 2 else []
        assert heard == {2: [*lost, 0, 1, 2], 3: [*lost, 0, 1, 2, 3]}

    @pytest.mark.oldest
    def test_studies_inside_tasks_that_hold_every_core_both_finish(self, tmp_path):
        @ray.remote
        def study(number):
            (tmp_path / str(number)).touch()
            while len(list(tmp_path.iterdir())) < 2:
                time.sleep(0.05)
            return run_plan(gather(call(abs, -number) for _ in range(3)), workers=2)

        assert ray.get([study.remote(1), study.remote(2)], timeout=120) == [[1] * 3, [2] * 3]

    @pytest.mark.oldest
    def test_sklearns_config_reaches_the_workers_and_does_not_stay(self):
        def outputs():
            return set(run_plan(gather(call(output) for _ in range(4)), workers=2))

        def output():
            return sklearn.get_config()["transform_output"]

        with sklearn.config_context(transform_output="pandas"):
            assert outputs() == {"pandas"}
        assert outputs() == {"default"}

    def test_a_broken_runtime_environment_gives_its_own_error(self, monkeypatch):
        def remote(**options):
            return plain(runtime_env={"working_dir": "gcs://_ray_pkg_0123456789abcdef.zip"}, **options)

        def candidate():
            with suppress(UserError):  # as a search does
                yield from call(abs, 1)

        plain = ray.remote
        monkeypatch.setattr(ray, "remote", remote)
        with pytest.raises(UserError, match=r"(?s)runtime environment.*_ray_pkg_0123"):
            run_plan(candidate(), workers=2)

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
