"""A stored search: interrupted, killed, extended, shared, damaged, and continued by another sampler."""

import json
import math
import multiprocessing
import os
import resource
import signal
import warnings
from itertools import count

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_iris
from sklearn.svm import SVC

from raymeta import Integer, MetaSearchCV, Real, Sampler, Search, Trial, UserError, minimize, status

SPACE = {"x": Real(-1, 1), "rate": Real(1e-3, 1, log=True), "sizes": [(8,), (8, 4)]}
FORK = multiprocessing.get_context("fork")

pytestmark = pytest.mark.filterwarnings("ignore:Interrupted", "ignore:.*fork")


@pytest.fixture(autouse=True, scope="module")
def _no_reports():
    """tests/report checks them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("raymeta.report.search.write_search_report", lambda path: None)
        yield


def loss(settings):
    return settings["x"] ** 2 + abs(math.log10(settings["rate"]) + 1) + len(settings["sizes"])


class Counted:
    """Notes its calls, and is interrupted in one of them."""

    def __init__(self, f=loss, interrupted=None):
        self.f, self.interrupted, self.calls = f, interrupted, []

    def __call__(self, *arguments):
        if len(self.calls) == self.interrupted:
            raise KeyboardInterrupt
        self.calls.append(arguments[0])
        return self.f(*arguments)


def in_process(target, *arguments):
    process = FORK.Process(target=target, args=arguments)
    process.start()
    return process


def exit_code(process):
    process.join()
    return process.exitcode


@pytest.mark.parametrize("optimizer", ["gp", "tpe", "de", "cma-es"])
def test_after_ctrl_c_the_same_call_gives_the_unbroken_search(tmp_path, optimizer):
    unbroken = minimize(loss, SPACE, optimizer, evaluations=20).history.parameters
    first, second, third = Counted(interrupted=9), Counted(), Counted()
    for f, state in [(first, "stopped"), (second, "finished"), (third, "finished")]:
        result = minimize(f, SPACE, optimizer, evaluations=20, out=tmp_path)
        assert status(tmp_path).state == state
    assert first.calls + second.calls == unbroken == result.history.parameters
    assert (len(first.calls), third.calls, result.nfev) == (9, [], 20)


def test_a_vectorized_function_keeps_its_batches_and_its_result(tmp_path):
    def sphere(points):
        return (points**2).sum(axis=1)

    options = {
        "bounds": [(-5, 5)] * 3,
        "optimizer": "de:population=10",
        "evaluations": 95,
        "vectorized": True,
    }
    first, second = Counted(sphere, interrupted=4), Counted(sphere)
    minimize(first, out=tmp_path, **options)
    result = minimize(second, out=tmp_path, **options)
    assert list(map(len, first.calls + second.calls)) == [10] * 9 + [5]
    assert result.history.values.tolist() == minimize(sphere, **options).history.values.tolist()


@pytest.mark.parametrize("optimizer", ["gp", "de"])
def test_a_larger_budget_extends_it_and_a_smaller_one_costs_nothing(tmp_path, optimizer):
    f = Counted()
    for budget, spent in [(10, 10), (16, 16), (5, 16)]:
        result = minimize(f, SPACE, optimizer, evaluations=budget, out=tmp_path)
        assert len(f.calls) == len({str(each) for each in f.calls}) == result.nfev == spent


def test_a_search_that_met_its_target_is_finished(tmp_path):
    f = Counted()
    results = [minimize(f, SPACE, "de", evaluations=500, target=1.3, out=tmp_path) for _ in range(2)]
    assert results[0].nfev == results[1].nfev == len(f.calls) < 500
    assert Search.read(tmp_path).finished == "target"


def test_a_function_that_never_worked_is_tried_anew(tmp_path):
    with pytest.raises(UserError, match="KeyError"):
        minimize(lambda settings: settings["typo"], SPACE, evaluations=6, out=tmp_path)
    f = Counted()
    for _ in range(2):
        result = minimize(f, SPACE, evaluations=6, out=tmp_path)
    assert f.calls == result.history.parameters == minimize(loss, SPACE, evaluations=6).history.parameters


def test_kill_9_costs_only_the_trial_in_flight(tmp_path):
    def killed_in_fifth_call():
        calls = count()

        def f(settings):
            if next(calls) == 4:
                os.kill(os.getpid(), signal.SIGKILL)
            return loss(settings)

        minimize(f, SPACE, evaluations=14, out=tmp_path)

    assert [exit_code(in_process(killed_in_fifth_call)) for _ in range(2)] == [-signal.SIGKILL] * 2
    f = Counted()
    minimize(f, SPACE, evaluations=14, out=tmp_path)
    assert f.calls == minimize(loss, SPACE, evaluations=14).history.parameters[8:]


@given(st.floats(0, 1))
def test_a_log_that_is_cut_at_any_byte_goes_on(tmp_path_factory, share):
    folder = tmp_path_factory.mktemp("study")
    whole = minimize(loss, SPACE, "de", evaluations=12, out=folder).history.parameters
    content = (folder / "events.jsonl").read_bytes()
    kept = content[: int(share * len(content))]
    (folder / "events.jsonl").write_bytes(kept)
    f = Counted()
    assert minimize(f, SPACE, "de", evaluations=12, out=folder).history.parameters == whole
    assert f.calls == whole[kept.rpartition(b"\n")[0].count(b'"told"') :]


def test_a_full_disk_is_named_and_loses_no_finished_trial(tmp_path):
    def with_little_space():
        resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))
        with pytest.raises(UserError, match="Free some space"):
            minimize(loss, SPACE, "de", evaluations=20, out=tmp_path)

    assert exit_code(in_process(with_little_space)) == 0
    kept, f = len(Search.read(tmp_path).history.ended()), Counted()
    minimize(f, SPACE, "de", evaluations=20, out=tmp_path)
    assert kept > 3 and f.calls == minimize(loss, SPACE, "de", evaluations=20).history.parameters[kept:]


@pytest.mark.parametrize("optimizer", ["gp", "de"])
def test_processes_share_one_budget_and_repeat_nothing(tmp_path, optimizer):
    together = FORK.Barrier(3)

    def work():
        search = Search(SPACE, optimizer, evaluations=24, out=tmp_path)
        trial = search.ask()
        together.wait()
        while trial:
            trial.details["process"] = os.getpid()
            search.tell(trial, loss(trial.parameters))
            trial = search.ask()

    assert list(map(exit_code, [in_process(work) for _ in range(3)])) == [0] * 3
    history = Search.read(tmp_path).history
    assert len({str(each) for each in history.parameters}) == len(history.ended()) == 24
    assert len({trial.details["process"] for trial in history}) == 3
    assert all(trial.value == loss(trial.parameters) for trial in history)


def test_a_trial_is_handed_out_again_only_once_its_process_has_died(tmp_path):
    has_asked = FORK.Event()

    def hang():
        search = Search(SPACE, evaluations=5, out=tmp_path)
        search.report(search.ask(), 9.0)
        has_asked.set()
        signal.pause()

    other = in_process(hang)
    try:
        has_asked.wait(60)
        search = Search(SPACE, evaluations=5, out=tmp_path)
        assert search.ask().number == 1
    finally:
        other.kill()
        other.join()
    again = search.ask()
    assert (again.number, search.history[0].curve, search.ask().number) == (0, {}, 2)


def test_a_notebook_cell_that_is_run_again_gets_its_lost_trial(tmp_path):
    earlier = Search(SPACE, "de", evaluations=3, out=tmp_path)
    earlier.ask()
    search = Search(SPACE, "de", evaluations=3, out=tmp_path)
    while trial := search.ask():
        search.tell(trial, 1.0)
    assert search.done and len(search.history.ended()) == 3


@pytest.mark.parametrize(
    ("change", "named"),
    [({"space": {"x": Real(0, 1)}}, "the space"), ({"seed": 1}, "seed"), ({"mode": "max"}, "mode")],
)
def test_another_search_is_refused_and_changes_nothing(tmp_path, change, named):
    minimize(loss, SPACE, evaluations=3, out=tmp_path)
    before = (tmp_path / "events.jsonl").read_bytes()
    with pytest.raises(UserError, match=f"These differ: {named}"):
        Search(**{"space": SPACE} | change, out=tmp_path)
    assert (tmp_path / "events.jsonl").read_bytes() == before


def test_the_log_is_strict_json_and_damage_is_named(tmp_path):
    with pytest.warns(RuntimeWarning):
        minimize(lambda s: math.inf if s["x"] > 0 else math.nan, SPACE, evaluations=6, out=tmp_path)
    lines = (tmp_path / "events.jsonl").read_text().splitlines()
    assert all(json.loads(line, parse_constant=pytest.fail)["event"] for line in lines)
    (tmp_path / "events.jsonl").write_text("\n".join([*lines[:3], "\0\0", *lines[3:], ""]))
    with pytest.raises(UserError, match="damaged at line 4"):
        Search(SPACE, out=tmp_path)


def test_a_sampler_that_has_changed_goes_on_from_the_trials(tmp_path):
    told = []

    class Counting(Sampler):
        stride = 1

        def ask(self, number):
            return Trial(number, {"n": self.stride * number})

        def tell(self, trial):
            told.append(trial.parameters["n"])

    minimize(
        Counted(lambda s: s["n"], interrupted=3), {"n": Integer(0, 99)}, Counting, evaluations=6, out=tmp_path
    )
    Counting.stride, f = 10, Counted(lambda s: s["n"])
    told.clear()
    result = minimize(f, {"n": Integer(0, 99)}, Counting, evaluations=6, out=tmp_path)
    assert [each["n"] for each in f.calls] == [3, 40, 50]
    assert result.nfev == 6 and {0, 1, 2, 3} <= set(told)


def test_known_results_and_starting_points_are_added_once(tmp_path):
    known, start = ({"x": x, "rate": 0.1, "sizes": (8,)} for x in (0.0, 0.5))
    for _ in range(2):
        with Search(SPACE, evaluations=3, out=tmp_path) as search:
            search.add(known, -1)
            search.enqueue(start)
            while trial := search.ask():
                search.tell(trial, loss(trial.parameters))
    assert search.history.parameters[:2] == [known, start] and len(search.history) == 4
    assert Search.read(tmp_path).best.parameters == known


def test_a_cross_validated_search_keeps_its_candidates_and_goes_on(tmp_path):
    X, y = load_iris(return_X_y=True)

    def search(scorer, **options):
        space = {"C": Real(0.01, 100, log=True)}
        return MetaSearchCV(SVC(), space, evaluations=10, cv=3, scoring=scorer, random_state=0, **options)

    first, second, third = Counted(SVC.score, 13), Counted(SVC.score), Counted(SVC.score)
    interrupted = search(first, out=tmp_path)
    with pytest.raises(KeyboardInterrupt):
        interrupted.fit(X, y)
    resumed, unbroken = search(second, out=tmp_path).fit(X, y), search(third).fit(X, y)
    assert len(interrupted.cv_results_["params"]) == 4 and len(second.calls) == 6 * 3
    for column in ("params", "mean_test_score", "split2_test_score", "rank_test_score"):
        assert list(resumed.cv_results_[column]) == list(unbroken.cv_results_[column])
    best = Search.read(tmp_path).best
    assert (best.parameters, best.value) == (resumed.best_params_, resumed.best_score_)
    with pytest.raises(UserError, match="the data"):
        search(second, out=tmp_path).fit(X + 1, y)


@pytest.mark.parametrize("optimizer", ["gp", "tpe", "de"])
def test_settings_that_are_not_allowed_cost_nothing(optimizer):
    def train(settings):
        assert settings["width"] % settings["heads"] == 0
        return abs(settings["width"] - 192) / 100 + abs(settings["heads"] - 6) / 5

    space = {"width": Integer(32, 256, step=8), "heads": Integer(2, 12)}
    with warnings.catch_warnings(action="error"):
        result = minimize(
            train, space, optimizer, evaluations=40, allowed=lambda s: s["width"] % s["heads"] == 0
        )
    assert (result.nfev, result.failures) == (40, 0)


def test_an_earlier_history_is_not_paid_for_again():
    first, f = minimize(loss, SPACE, evaluations=12), Counted()
    second = minimize(f, SPACE, evaluations=8, x0=first.history)
    assert len(f.calls) == 8 and not any(each in first.history.parameters for each in f.calls)
    assert np.array_equal(second.history.values[:12], first.history.values)
