"""`MetaSearch.scheduler`, called as Tune calls it, and in a real Tuner."""

import pickle
from types import SimpleNamespace

import pytest
from ray import tune

from raymeta import UserError
from raymeta.tune import MetaSearch

STEPS = 10
SPACE = {"x": tune.uniform(0, 1)}


def started(steps=STEPS):
    searcher = MetaSearch()
    scheduler = searcher.scheduler(steps)
    searcher.set_search_properties("score", "max", SPACE, num_samples=24)
    return searcher, scheduler


def run(searcher, scheduler, numbers):
    for trial_id in map(str, numbers):
        x = searcher.suggest(trial_id)["x"]
        for step in range(1, 100):
            result = {"score": -abs(x - 0.3) - 1 / step, "training_iteration": step}
            if scheduler.on_trial_result(None, SimpleNamespace(trial_id=trial_id), result) == "STOP":
                break
            searcher.on_trial_result(trial_id, result)
        searcher.on_trial_complete(trial_id, result)
    return [(trial.parameters, trial.fidelity, trial.state) for trial in searcher.history]


def test_it_stops_poor_trials_early_and_the_others_at_the_last_step():
    trials = run(*started(), range(24))
    assert {(steps == STEPS, state) for _, steps, state in trials} == {(True, "complete"), (False, "pruned")}
    assert min(abs(config["x"] - 0.3) for config, steps, _ in trials if steps == STEPS) < 0.02


def test_pickled_or_saved_it_goes_on_with_its_curves(tmp_path):
    whole = run(*started(), range(24))
    pair = started()
    run(*pair, range(10))
    pair[0].save(tmp_path / "state")
    restored = started()
    restored[0].restore(tmp_path / "state")
    assert run(*pickle.loads(pickle.dumps(pair)), range(10, 24)) == run(*restored, range(10, 24)) == whole


def test_a_scheduler_without_its_searcher_or_steps_is_refused():
    with pytest.raises(UserError, match="search_alg"):
        MetaSearch().scheduler(5).on_trial_result(None, SimpleNamespace(trial_id="a"), {})
    with pytest.raises(UserError, match="steps"):
        MetaSearch().scheduler(0)


@pytest.mark.ray
@pytest.mark.usefixtures("any_ray")
def test_in_a_tuner(tmp_path):
    def train(config):
        for step in range(1, 11):
            tune.report({"loss": abs(config["x"] - 0.3) + 1 / step})

    searcher = MetaSearch()
    config = tune.TuneConfig("min", "loss", searcher, searcher.scheduler(10), 10, reuse_actors=True)
    storage = tune.RunConfig(storage_path=str(tmp_path), verbose=0)
    results = tune.Tuner(train, param_space=SPACE, tune_config=config, run_config=storage).fit()
    steps = sorted(result.metrics["training_iteration"] for result in results)
    assert steps == sorted(trial.fidelity for trial in searcher.history)
    assert steps[0] < 10 == results.get_best_result().metrics["training_iteration"]
    assert sum(trial.state == "pruned" for trial in searcher.history) == sum(each < 10 for each in steps)
