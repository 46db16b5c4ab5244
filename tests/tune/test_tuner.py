"""MetaSearch and the ready trainables in real Tune experiments, on one shared Ray."""

import math
import runpy
import signal
from pathlib import Path

import pytest
from ray import tune
from ray.tune.schedulers import ASHAScheduler, HyperBandForBOHB, HyperBandScheduler, MedianStoppingRule
from ray.tune.search import Repeater
from scipy import stats

import raymeta
from raymeta.tune import MetaSearch, distribution
from raymeta.tune.stored import store_experiment

pytestmark = [pytest.mark.ray, pytest.mark.usefixtures("any_ray")]
JOBS = Path(__file__).resolve().parents[2] / "jobs"


def tuner(folder, trainable, space, searcher, callbacks=None, stop=None, **options):
    return tune.Tuner(
        trainable,
        param_space=space,
        tune_config=tune.TuneConfig(
            search_alg=searcher, metric="loss", mode="min", reuse_actors=True, **options
        ),
        run_config=tune.RunConfig(
            storage_path=str(folder), name="test", verbose=0, callbacks=callbacks, stop=stop
        ),
    )


@pytest.mark.filterwarnings("ignore:All-NaN slice")
@pytest.mark.oldest
def test_every_kind_of_entry_and_of_ending(tmp_path):
    def trainable(config):
        if config["ending"] == "raises":
            raise ArithmeticError
        for _ in range(4):
            tune.report({"loss": math.nan if config["ending"] == "nan" else config["rate"]})

    space = {
        "rate": raymeta.Real(1e-4, 1, log=True),
        "share": distribution(stats.beta(2, 5)),
        "net": {
            "layers": [tune.qrandint(8, 32, 8), 4],
            "activation": tune.choice([math.tanh, abs]),
            "bias": True,
        },
        "twice": tune.sample_from(lambda config: 2 * config["net"]["layers"][0]),
        "solver": tune.choice([{"step": math.tanh, "momentum": tune.uniform(0, 1)}, {"step": abs}]),
        "fold": tune.grid_search([0, 1]),
        "ending": tune.choice(["reports", "reports", "reports", "reports", "nan", "raises"]),
    }
    starts = [{"ending": "reports", "rate": 1e-4}, {"ending": "nan"}, {"ending": "raises"}]
    starts += [{"ending": "reports", "rate": rate} for rate in (0.1, 0.5, 1.0)]
    searcher = MetaSearch(points_to_evaluate=[each | {"fold": n % 2} for n, each in enumerate(starts)])
    scheduler = ASHAScheduler(max_t=4, reduction_factor=2)
    results = tuner(tmp_path, trainable, space, searcher, num_samples=12, scheduler=scheduler).fit()

    assert len(results) == 12
    assert results.num_errors >= 1
    assert results.get_best_result().metrics["loss"] == 1e-4
    finished = [result for result in results if not result.error]
    assert min(result.metrics["training_iteration"] for result in finished) < 4
    for config in (result.config for result in finished):
        assert 0 < config["share"] < 1
        width, constant = config["net"]["layers"]
        assert (config["twice"], constant, config["net"]["bias"]) == (2 * width, 4, True)
        assert config["net"]["activation"] in (math.tanh, abs)
        assert ("momentum" in config["solver"]) == (config["solver"]["step"] is math.tanh)
    assert sorted(result.config["fold"] for result in results) == [0] * 6 + [1] * 6
    assert [result.metrics["loss"] for result in searcher.front(results)] == [1e-4]

    store_experiment(Path(results.experiment_path), tmp_path / "study")
    stored = raymeta.Search.read(tmp_path / "study")
    assert sorted(trial.value for trial in stored.history) == sorted(
        trial.value for trial in searcher.history
    )
    assert stored.best.parameters["rate"] == stored.best.curve[4] == 1e-4
    assert {trial.parameters["net/activation"] for trial in stored.history} <= {str(math.tanh), str(abs)}
    assert any("ArithmeticError" in trial.error for trial in stored.history if trial.error)


class Converging(tune.Trainable):
    def step(self):
        return {"loss": self.config["x"] + 1 / (self.iteration + 1), "done": self.config.get("quick", False)}

    def save_checkpoint(self, folder):
        return {}

    def load_checkpoint(self, checkpoint):
        pass

    def reset_config(self, config):
        return True


# Both cores for each trial, so that trials take turns and a scheduler's verdicts do not depend on timing.
ALONE = tune.with_resources(Converging, {"cpu": 2})
LINE = {"x": tune.uniform(0, 1)}


def assert_learnt_every_last_report(searcher, results):
    assert results.num_errors == 0
    assert {trial.state for trial in searcher.history} == {"complete"}
    learnt = {trial.parameters["x"]: trial.value for trial in searcher.history}
    assert learnt == {result.config["x"]: result.metrics["loss"] for result in results}


def stopped_early(results, steps):
    return sum(result.metrics["training_iteration"] < steps for result in results)


# The brackets hold 3, 5 and 9 trials, and stop 0, 3 and 8 of them. A search that waits for its generations
# learns of HyperBandScheduler's pauses only when the first bracket ends, perhaps too late for the second.
@pytest.mark.parametrize(
    ("optimizer", "scheduler", "stopped"),
    [("gp", HyperBandScheduler, [11]), ("de", HyperBandScheduler, [8, 11]), ("de", HyperBandForBOHB, [11])],
)
def test_hyperband_fills_its_brackets(tmp_path, optimizer, scheduler, stopped):
    searcher = MetaSearch(optimizer)
    results = tuner(tmp_path, ALONE, LINE, searcher, num_samples=17, scheduler=scheduler(max_t=9)).fit()
    assert len(results) == 17
    assert stopped_early(results, 9) in stopped
    assert_learnt_every_last_report(searcher, results)


@pytest.mark.oldest
def test_the_median_rule_a_stopper_and_done_all_leave_results(tmp_path):
    starts = [{"x": x, "quick": False} for x in (0.5, 0.6, 0.9, 0.05)] + [{"x": 0.1, "quick": True}]
    searcher = MetaSearch(points_to_evaluate=starts)

    def stop(trial_id, result):
        return result["loss"] < 0.6 or result["training_iteration"] == 4

    space = LINE | {"quick": tune.choice([False, True])}
    scheduler = MedianStoppingRule("training_iteration", grace_period=3, min_samples_required=2)
    results = tuner(tmp_path, ALONE, space, searcher, stop=stop, num_samples=5, scheduler=scheduler).fit()
    assert [result.metrics["training_iteration"] for result in results] == [4, 4, 3, 2, 1]
    assert_learnt_every_last_report(searcher, results)


def test_a_stop_criterion_and_a_finite_space_end_a_search_with_no_budget(tmp_path):
    searcher = MetaSearch("pso", population=2)
    options = {"stop": {"training_iteration": 2}, "num_samples": -1, "time_budget_s": 300}
    results = tuner(tmp_path, ALONE, {"x": tune.randint(0, 6)}, searcher, **options).fit()
    assert sorted(result.config["x"] for result in results) == list(range(6))
    assert_learnt_every_last_report(searcher, results)


def test_a_repeater_gives_the_mean(tmp_path):
    def trainable(config):
        return {"loss": config["x"] + config["__trial_index__"]}

    searcher = MetaSearch("de", evaluations=4)
    assert len(tuner(tmp_path, trainable, LINE, Repeater(searcher, 2), num_samples=8).fit()) == 8
    assert [trial.value - trial.parameters["x"] for trial in searcher.history] == pytest.approx([0.5] * 4)


class Interrupt(tune.Callback):
    """Ends the experiment, once, in the middle of its second generation."""

    def __init__(self, marker):
        self.marker = marker

    def on_step_end(self, iteration, trials, **info):
        if 6 <= sum(trial.is_finished() for trial in trials) < len(trials) and not self.marker.exists():
            self.marker.touch()
            signal.raise_signal(signal.SIGINT)


@pytest.mark.parametrize(("concurrency", "resume_unfinished"), [(None, True), (1, False)])
def test_a_restore_mid_generation(tmp_path, concurrency, resume_unfinished):
    def trainable(config):
        return {"loss": abs(config["x"] - 1)}

    searcher = MetaSearch("de", evaluations=15, population=5, seed=4)
    options = {"num_samples": -1, "max_concurrent_trials": concurrency}
    interrupt = Interrupt(tmp_path / "interrupted")
    first = tuner(tmp_path, trainable, {"x": tune.uniform(-5, 5)}, searcher, [interrupt], **options).fit()
    assert 6 <= len(first) <= 10
    results = tune.Tuner.restore(str(tmp_path / "test"), trainable, resume_unfinished=resume_unfinished).fit()

    assert len(results) == 15
    if resume_unfinished:
        expected = []
        raymeta.minimize(
            lambda x: expected.append(x[0]) or abs(x[0] - 1),
            [(-5, 5)],
            "de",
            evaluations=15,
            population=5,
            seed=4,
        )
        assert sorted(result.config["x"] for result in results) == sorted(expected)


@pytest.mark.parametrize("search", ["weights", "panel"])
def test_the_job_searches_a_network(tmp_path, capsys, search):
    job = runpy.run_path(str(JOBS / "tune_network.py"))
    job["command"](search=job["Search"](search), evaluations=6, out=tmp_path)
    output = capsys.readouterr().out
    assert "6 trials, 0 failed" in output
    if search != "weights":  # six random weight vectors learn nothing
        assert float(output.split("held-out rows: ")[1].split()[0]) > 0.85
