"""Importances, the recommendation and the study for Optuna, against planted answers."""

import math

import numpy as np
import optuna
import pytest
from optuna.trial import TrialState

from raymeta import Categorical, Integer, Real, Search, UserError, minimize

UNIT = Real(0, 1)


def searched(space, f, optimizer="random", evaluations=60, **options):
    search = Search(space, optimizer, evaluations=evaluations, **options)
    while trial := search.ask():
        search.tell(trial, f(trial.parameters))
    return search


@pytest.mark.parametrize("optimizer", ["random", "gp"])
def test_the_shares_of_a_sum_are_those_of_its_variances(optimizer):
    shares = searched(dict.fromkeys("abc", UNIT), lambda s: 2 * s["a"] + s["b"], optimizer, 40).importances()
    assert list(shares) == ["a", "b", "c"]
    assert shares == pytest.approx({"a": 0.8, "b": 0.2, "c": 0}, abs=0.05)
    assert sum(shares.values()) == pytest.approx(1)


def test_an_interaction_counts_for_both_its_settings():
    search = searched(dict.fromkeys("abc", UNIT), lambda s: (s["a"] - 0.5) * (s["b"] - 0.5))
    assert search.importances() == pytest.approx({"a": 0.5, "b": 0.5, "c": 0}, abs=0.08)


def test_a_conditional_setting_counts_as_often_as_it_applies():
    def loss(settings):
        return settings["a"] + settings["solver"].get("momentum", 0.5)

    solver = Categorical([{"name": "sgd", "momentum": UNIT}, {"name": "adam", "idle": UNIT}])
    shares = searched({"a": UNIT, "solver": solver}, loss).importances()
    assert shares["solver/momentum"] / shares["a"] == pytest.approx(0.5, abs=0.12)
    assert shares["solver/idle"] < 0.01


def test_whole_spaces_are_named_for_what_tells_them_apart():
    space = [{"C": UNIT, "kernel": ["linear"]}, {"C": UNIT, "kernel": ["rbf"], "gamma": UNIT}]
    shares = searched(space, lambda s: (s["kernel"] == "rbf") + s["C"] / 2).importances()
    assert list(shares) == ["kernel", "C", "gamma"]


def test_a_diverged_trial_does_not_decide_everything():
    search = searched(dict.fromkeys("abc", UNIT), lambda s: 1e30 if s["c"] > 0.95 else s["a"])
    assert search.importances()["a"] > 0.95


def test_each_objective_has_its_own():
    search = searched(dict.fromkeys("ab", UNIT), lambda s: (s["a"], s["b"]), "nsga2", 20, mode=["min", "max"])
    assert search.importances()["a"] > 0.95 and search.importances(1)["b"] > 0.95
    with pytest.raises(UserError, match="from 0 to 1"):
        search.importances(2)


def test_results_that_do_not_differ_give_none():
    assert (
        Search({"a": UNIT}).importances()
        == searched({"a": UNIT}, lambda s: 1, evaluations=5).importances()
        == {}
    )


@pytest.mark.slow
def test_under_noise_the_recommendation_beats_the_lucky_best():
    picks = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        result = minimize(
            lambda x, rng=rng: x[0] ** 2 + rng.normal(0, 10), [(-10, 10)], evaluations=60, seed=seed
        )
        picks.append(
            [result.recommended.parameters[0] ** 2, result.recommended.value, result.x[0] ** 2, result.fun]
        )
    true, expected, true_of_best, best = np.mean(picks, axis=0)
    assert true < 0.5 < true_of_best
    assert abs(expected - true) < abs(best - true_of_best) / 4


def test_optuna_gets_states_reports_and_ranges(tmp_path):
    space = {"rate": Real(1e-4, 1, log=True), "net": {"depth": Integer(1, 4), "unit": ["relu", None, (1, 2)]}}
    search = Search(space, "random", mode="max", out=tmp_path / "study")
    whole, pruned, failed, _ = (search.ask() for _ in range(4))
    for step, value in enumerate([0.1, math.nan, 0.3]):
        search.report(whole, value, step)
    search.tell(whole, constraints=[-1])
    search.report(pruned, 0.9)
    search.tell(pruned, constraints=[2], pruned=True)
    search.tell(failed, error="too wide")
    url = f"sqlite:///{tmp_path}/study.db"
    Search.read(tmp_path / "study").to_optuna(url, "mine")

    study = optuna.load_study(study_name="mine", storage=url)
    states = [TrialState.COMPLETE, TrialState.PRUNED, TrialState.FAIL, TrialState.RUNNING]
    assert [trial.state for trial in study.trials] == states
    best = study.best_trial
    assert (study.direction.name, best.value, best.params["rate"]) == (
        "MAXIMIZE",
        0.3,
        whole.parameters["rate"],
    )
    assert best.intermediate_values == pytest.approx({0: 0.1, 1: math.nan, 2: 0.3}, nan_ok=True)
    assert best.distributions["rate"].log and best.distributions["net/unit"].choices == (
        "(1, 2)",
        None,
        "relu",
    )
    assert study.trials[2].user_attrs == {"error": "too wide"}
