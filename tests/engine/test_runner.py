import gc
import sys
import weakref
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from raymeta import UserError
from raymeta.engine.cluster import JOB_MARKER, outside_working_copy, surrounding_cluster
from raymeta.engine.failures import describe_error
from raymeta.engine.journal import Journal
from raymeta.engine.plan import Shared, call, gather, run_inline, start, wait
from raymeta.engine.runner import run_plan
from tests.engine.shuffling import Shuffling


def searches(function, count=4, generations=3, population=5):
    def one(state):
        for _ in range(generations):
            state = sum((yield from gather(call(function, state + agent) for agent in range(population))))
        return state

    return gather({f"search/{index}": one(index) for index in range(count)})


def journalled(folder, plan):
    with closing(Journal(folder / "journal")) as journal:
        return run_plan(plan, journal=journal)


@given(room=st.integers(1, 30), seed=st.integers(0, 99), stop=st.integers(0, 59))
def test_any_order_and_any_interruption_give_one_result(tmp_path_factory, room, seed, stop):
    folder, computed = tmp_path_factory.mktemp("study"), []

    def square(x):
        if len(computed) == stop:
            computed.append(None)
            raise KeyboardInterrupt
        computed.append(x)
        return x * x % 1009

    with closing(Journal(folder / "journal")) as journal, pytest.raises(KeyboardInterrupt):
        run_plan(searches(square), journal=journal, pool=Shuffling(room, seed))
    assert journalled(folder, searches(square)) == run_plan(searches(lambda x: x * x % 1009))
    assert len(computed) == 60 + 1


def test_a_generations_barrier_leaves_no_worker_idle():
    pool = Shuffling(room=48, seed=0)
    run_plan(searches(abs, count=30, population=30), pool=pool)
    assert pool.held[:-200] == [48] * (30 * 30 * 3 - 200)


def test_a_limit_caps_the_branches_in_flight():
    pool = Shuffling(room=10, seed=0)
    assert run_plan(gather((call(abs, -n) for n in range(9)), limit=3), pool=pool) == list(range(9))
    assert max(pool.held) == 3


@pytest.mark.parametrize("error", [KeyError("a"), UserError("b"), np.linalg.LinAlgError("c")])
def test_a_failure_that_the_plan_survived_is_replayed(tmp_path, error):
    def fail():
        raise error

    def plan(function):
        try:
            return (yield from call(function))
        except (KeyError, ValueError) as caught:
            return describe_error(caught), isinstance(caught, UserError)

    assert journalled(tmp_path, plan(fail)) == journalled(tmp_path, plan(lambda: "mended"))


def test_a_failure_that_stopped_the_study_is_tried_again(tmp_path):
    with pytest.raises(ZeroDivisionError):
        journalled(tmp_path, call(divmod, 1, 0))
    assert journalled(tmp_path, call(divmod, 1, 1)) == (1, 0)


def test_a_mended_failure_is_computed_again_with_all_that_followed_it(tmp_path):
    def plan(first, computed):
        def step(x):
            computed.append(x)
            return x + 1

        def chain(function):
            value = yield from call(function, retry=lambda result: result < 0)
            future = yield from start(call(step, value))
            yield from wait([future])
            return future.result

        before = yield from call(step, 100)
        chains = yield from gather([chain(first), chain(lambda: 7)])
        return before, chains, (yield from call(step, sum(chains)))

    computed = [[], [], [], []]
    assert journalled(tmp_path, plan(lambda: -5, computed[0])) == (101, [-4, 8], 5)
    assert journalled(tmp_path, plan(lambda: -6, computed[1])) == (101, [-4, 8], 5)
    assert journalled(tmp_path, plan(lambda: 1, computed[2])) == (101, [2, 8], 11)
    assert journalled(tmp_path, plan(lambda: 2, computed[3])) == (101, [2, 8], 11)
    assert computed[1:] == [[], [1, 10], []]


def test_a_task_that_exits_is_an_error():
    with pytest.raises(UserError, match=r"called sys.exit \(SystemExit: 0\)"):
        run_plan(call(sys.exit, 0))


def test_a_search_that_proposes_other_candidates_is_not_resumed(tmp_path):
    journalled(tmp_path, call(abs, 1, signature="1"))
    with pytest.raises(UserError, match="no longer proposes"):
        journalled(tmp_path, call(abs, 2, signature="2"))


def test_a_damaged_journal_is_named(tmp_path):
    (tmp_path / "journal").write_text("not a database, but long enough to be read as one" * 9)
    with pytest.raises(UserError, match="Cannot use the journal"):
        journalled(tmp_path, call(abs, 1))


def test_inline_gives_the_runners_results_and_lets_a_plan_catch_its_errors():
    def plan():
        try:
            yield from call(divmod, 1, 0)
        except ZeroDivisionError:
            future = yield from start(searches(lambda x: x * x % 1009))
        yield from wait([future])
        return future.result, (yield from call(abs, Shared(-2)))

    assert run_inline(plan()) == run_plan(plan())


def test_only_a_job_or_a_launched_head_joins_a_cluster_unasked(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("RAY_ADDRESS", "127.0.0.1:6379")
    assert surrounding_cluster() is None
    monkeypatch.setenv(JOB_MARKER, "{}")
    assert surrounding_cluster() == "127.0.0.1:6379"


def test_a_jobs_results_leave_its_working_copy(tmp_path, monkeypatch):
    (copy := tmp_path / "session" / "runtime_resources" / "working_dir_files" / "package").mkdir(parents=True)
    monkeypatch.chdir(copy)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    assert outside_working_copy(copy / "a") == copy / "a"
    monkeypatch.setenv(JOB_MARKER, "{}")
    assert outside_working_copy(copy / "a" / "b") == tmp_path / "home" / "a" / "b"
    assert outside_working_copy(tmp_path / "elsewhere") == tmp_path / "elsewhere"


def test_a_finished_plan_frees_its_callers_data_at_once():
    def caller():
        table = np.ones(3)
        assert run_plan(call(np.sum, table)) == 3
        return weakref.ref(table)

    gc.disable()
    try:
        assert caller()() is None
    finally:
        gc.enable()
