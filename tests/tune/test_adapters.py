"""Tune's trainables and searchers in `compare`, and the ready trainables, without Ray."""

import functools
import itertools
import json
import runpy
from pathlib import Path

import numpy as np
import pytest
from ray import tune
from ray.tune.search.optuna import OptunaSearch
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import log_loss

import raymeta
from raymeta import UserError
from raymeta.plugins import source_hash
from raymeta.tune import (
    MetaSearch,
    as_optimizer,
    as_problem,
    network_trainable,
    panel,
    weights_classifier,
    weights_space,
    weights_trainable,
)
from raymeta.tune.direct import last_result

SPACE = {
    "rate": tune.loguniform(1e-4, 1),
    "net": {"layers": [tune.qlograndint(2, 16, 2), 4], "squash": tune.choice([np.tanh, np.negative])},
    "twice": tune.sample_from(lambda config: 2 * config["net"]["layers"][0]),
    "genes": panel(4, 2),
}


@pytest.fixture(autouse=True)
def without_report(monkeypatch):
    monkeypatch.setattr("raymeta.report.writer.write_report", lambda *_, **__: None)


def accuracy(config):
    assert config["twice"] == 2 * config["net"]["layers"][0]
    tune.report({"valid": {"accuracy": 0}})
    tune.report(
        {"valid": {"accuracy": config["net"]["squash"](3.0) - abs(np.log10(config["rate"]) + 2) / 10}}
    )


def reporting(config):
    for epoch in itertools.count(1):
        assert tune.get_checkpoint() is None
        tune.report({"loss": config["x"] / epoch})


def yielding(config):
    return ({"loss": config["x"] / epoch} for epoch in itertools.count(1))


def scaled(config, factor):
    return {"loss": config["x"] * factor}


class Stepping(tune.Trainable):
    def step(self):
        return {"loss": self.config["x"] / (self.iteration + 1)}


@pytest.mark.parametrize("trainable", [reporting, yielding, Stepping, functools.partial(scaled, factor=0.25)])
@pytest.mark.oldest
def test_every_form_of_trainable_gives_its_last_value(trainable):
    stop = {"training_iteration": 4}
    problem = as_problem(trainable, {"x": tune.uniform(0, 9)}, metric="loss", mode="min", stop=stop)
    assert problem([8.0]) == 2


def test_a_metric_that_is_not_reported_is_named():
    problem = as_problem(lambda config: {"loss": 1}, {"x": tune.uniform(0, 1)}, metric="los", mode="min")
    with pytest.raises(UserError, match="Did you mean 'loss'"):
        problem([0.5])


def test_a_trainable_and_a_tune_searcher_go_through_compare(tmp_path):
    problem = as_problem(accuracy, SPACE, metric="valid/accuracy", mode="max")
    options = {"runs": 2, "evaluations": 20, "workers": 1}
    first, second = (
        raymeta.compare(["pso", as_optimizer(OptunaSearch)], problem, **options, out=tmp_path / name)
        for name in "ab"
    )
    runs = first.read_table("runs.csv")
    assert runs["optimizer"].unique().tolist() == ["pso", "OptunaSearch", "random"]
    assert 0.9 < runs["best"].median() < runs["best"].max() <= np.tanh(3)
    assert runs["best"].nunique() == 6
    assert runs["best"].tolist() == second.read_table("runs.csv")["best"].tolist()
    assert json.loads(first.read_table("solutions.csv")["solution"][0])["net/squash"] == "tanh"


def test_a_searcher_sees_the_real_settings_and_their_values():
    seen = []

    class Watching(OptunaSearch):
        def on_trial_complete(self, trial_id, result=None, error=False):
            seen.append((result["config"], result[self.metric]))
            super().on_trial_complete(trial_id, result, error)

    space = {"rate": tune.loguniform(1e-4, 1), "kind": tune.choice(["a", "bb"])}
    problem = as_problem(lambda config: config["rate"] + len(config["kind"]), space, mode="min").seeded(3)
    spec = as_optimizer(lambda seed: Watching(seed=seed), name="watching")
    optimizer = raymeta.optimizers.create(spec, problem.bounds, evaluations=6, seed=0, problem=problem)
    while not optimizer.done:
        optimizer.tell(problem(optimizer.ask()))
    assert len(seen) >= 5
    assert all(value == pytest.approx(config["rate"] + len(config["kind"])) for config, value in seen)


def test_a_searcher_works_on_a_plain_box_too():
    result = raymeta.minimize(
        lambda x: abs(x - 2).sum(), [(0, 3)] * 2, as_optimizer(MetaSearch), evaluations=300
    )
    assert result.fun < 0.05


def test_a_searcher_that_cannot_be_reseeded_or_redirected_is_refused():
    with pytest.raises(UserError, match="its own seed"):
        as_optimizer(OptunaSearch())
    stubborn = as_optimizer(functools.partial(MetaSearch, metric="accuracy", mode="max"))
    with pytest.raises(UserError, match="without a space, metric or mode"):
        raymeta.minimize(sum, [(0, 1)], stubborn, evaluations=9)


def test_a_changed_space_or_bound_argument_counts_as_changed_source():
    def identity(factor=2, high=1):
        trainable = functools.partial(scaled, factor=np.array([factor]))
        return source_hash(as_problem(trainable, {"x": tune.loguniform(0.1, high)}, mode="min").function)

    assert identity() == identity()
    assert len({identity(), identity(factor=3), identity(high=2)}) == 3


def test_the_comparison_job_ends_in_statistics(tmp_path, capsys):
    job = runpy.run_path(str(Path(__file__).resolve().parents[2] / "jobs" / "tune_compare.py"))
    job["command"](optimizers="rime", runs=2, evaluations=4, out=tmp_path, workers=1)
    assert "OptunaSearch" in capsys.readouterr().out
    assert "OptunaSearch" in (tmp_path / "tables" / "tests.csv").read_text()


@pytest.mark.slow
def test_the_network_trainable_reports_each_epoch_on_its_panel(monkeypatch):
    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    X = X.assign(noise=np.random.default_rng(0).normal(size=len(X)))
    trainable = functools.partial(network_trainable, X=X, y=y)
    assert last_result(trainable, {"epochs": 8, "panel": ["noise"]}, {})["loss"] > 0.6

    reports = []
    monkeypatch.setattr(tune, "report", reports.append)
    trainable({"epochs": 8, "panel": ["worst radius", "worst texture", "worst concave points"]})
    assert [each["epoch"] for each in reports] == list(range(1, 9))
    assert reports[-1]["loss"] == min(each["validation_loss"] for each in reports) < 0.15


def test_the_weights_trainable_agrees_with_scikit_learn():
    X, y = load_breast_cancer(return_X_y=True)
    space = weights_space(X, y, hidden=(3,))
    config = space | {"weights": space["weights"].sample(random_state=0)}
    assert len(config["weights"]) == 31 * 3 + 4
    classifier = weights_classifier(config, X=X, y=y)
    expected = {"loss": log_loss(y, classifier.predict_proba(X)), "error": 1 - classifier.score(X, y)}
    assert weights_trainable(config, X=X, y=y) == pytest.approx(expected, rel=1e-4)
