"""A comparison outlives candidates that crash, and recovers once their cause is mended."""

import time

import pytest
from sklearn.linear_model import LogisticRegression

import raymeta
from raymeta.engine.plan import WorkerCrashed
from raymeta.engine.workers import Outcome
from tests.engine.shuffling import Shuffling
from tests.studies.compare.test_data_tasks import READING, table


@pytest.fixture(autouse=True)
def without_report(monkeypatch):
    monkeypatch.setattr("raymeta.report.writer.write_report", lambda *_, **__: None)


def runs_of(problem, out):
    options = {"runs": 2, "evaluations": 20, "diagnostics": False, "workers": 1}
    return raymeta.compare("de", problem, out=out, **options).read_table("runs.csv")


@pytest.mark.parametrize("costly", [False, True])
def test_a_missing_file_that_is_then_supplied(tmp_path, costly):
    def shifted(x):
        return float((tmp_path / "offset").read_text()) + (x**2).sum(axis=-1)

    problem = raymeta.Problem(shifted, [(-1, 1)] * 2, costly=costly)
    with pytest.raises(raymeta.UserError, match="FileNotFoundError"):
        runs_of(problem, tmp_path / "resumed")
    (tmp_path / "offset").write_text("3")
    resumed, fresh = (runs_of(problem, tmp_path / name) for name in ("resumed", "fresh"))
    assert resumed["best"].tolist() == fresh["best"].tolist() and not resumed["failures"].any()


class Crash(BaseException):
    pass


class Crashing(Shuffling):
    """Loses the worker of a task that raises Crash."""

    def collect(self):
        ticket, _ = self.waiting[0]
        try:
            return super().collect()
        except Crash:
            return [Outcome(ticket, None, WorkerCrashed("lost"))]


def test_a_candidate_that_kills_its_worker_fails_alone(tmp_path, monkeypatch):
    def fragile(x):
        if x[0] < -0.5:
            raise Crash
        return x[0] ** 2

    monkeypatch.setattr("raymeta.studies.session.open_workers", lambda *_, **__: Crashing(1, 0))
    runs = runs_of(raymeta.Problem(fragile, [(-1, 1)], vectorized=False), tmp_path)
    assert runs["failures"].between(1, 10).all() and (runs["best"] < 0.1).all()


def runs_on_data(tasks, out, **options):
    options |= {"runs": 1, "evaluations": 4, "workers": 1, "data": table(), **READING}
    return raymeta.compare("random", tasks, out=out, **options).read_table("runs.csv")


def tasks_that(trouble):
    """A search of panels and one of settings. In each, exactly one candidate calls `trouble`."""

    def fitness(X, y, mask):
        return trouble() if mask[0] else 1.0 - mask[1]

    class Model(LogisticRegression):
        def fit(self, X, y):
            return trouble() if self.C == 2 else super().fit(X, y)

    selector = raymeta.PanelSelector(1, fitness=fitness, filter="f-test", pool=2)
    return [raymeta.DataTask(selector), raymeta.DataTask(raymeta.MetaSearchCV(Model(), {"C": [1, 2]}, cv=2))]


def test_on_data_a_crash_costs_what_an_error_does(tmp_path, monkeypatch):
    def raising(error):
        def trouble():
            raise error

        return tasks_that(trouble)

    whole = runs_on_data(raising(ValueError), tmp_path / "whole")
    monkeypatch.setattr("raymeta.studies.session.open_workers", lambda *_, **__: Crashing(1, 0))
    apart = runs_on_data(raising(Crash), tmp_path / "apart")
    assert whole["failures"].tolist() == [1, 1]
    assert whole.drop(columns="seconds").equals(apart.drop(columns="seconds"))


@pytest.mark.ray
def test_on_data_a_hung_candidate_is_ended(tmp_path):
    runs = runs_on_data(tasks_that(lambda: time.sleep(600)), tmp_path, trial_timeout=2)
    assert runs["failures"].tolist() == [1, 1] and (runs["balanced_accuracy"] > 0.7).all()
