"""MetaSearch and the ready trainables in real Tune experiments, on one shared Ray."""

import math
import os
import runpy
import signal
import time
from pathlib import Path

import pytest
import ray
from ray import tune
from ray.tune.schedulers import ASHAScheduler

import raymeta
from raymeta.tune import MetaSearch, connected_ray

pytestmark = pytest.mark.ray
JOBS = Path(__file__).resolve().parents[2] / "jobs"


@pytest.fixture(scope="module", autouse=True)
def running_ray():
    with connected_ray(workers=2):
        yield
        assert ray.is_initialized()


def tuner(folder, trainable, space, searcher, callbacks=None, **options):
    return tune.Tuner(
        trainable,
        param_space=space,
        tune_config=tune.TuneConfig(
            search_alg=searcher, metric="loss", mode="min", reuse_actors=True, **options
        ),
        run_config=tune.RunConfig(storage_path=str(folder), name="test", verbose=0, callbacks=callbacks),
    )


@pytest.mark.filterwarnings("ignore:All-NaN slice")
def test_every_kind_of_entry_and_of_ending(tmp_path):
    def trainable(config):
        if config["ending"] == "raises":
            raise ArithmeticError
        for _ in range(4):
            tune.report({"loss": math.nan if config["ending"] == "nan" else config["rate"]})

    space = {
        "rate": tune.loguniform(1e-4, 1),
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
        width, constant = config["net"]["layers"]
        assert (config["twice"], constant, config["net"]["bias"]) == (2 * width, 4, True)
        assert config["net"]["activation"] in (math.tanh, abs)
        assert ("momentum" in config["solver"]) == (config["solver"]["step"] is math.tanh)
    assert sorted(result.config["fold"] for result in results) == [0] * 6 + [1] * 6
    assert [result.metrics["loss"] for result in searcher.front(results)] == [1e-4]


def test_generations_keep_their_processes_and_a_finite_space_ends(tmp_path):
    def trainable(config):
        time.sleep(0.3 * (config["x"] % 3 == 0))
        return {"loss": config["x"], "process": os.getpid()}

    searcher = MetaSearch("pso", population=2)
    results = tuner(tmp_path, trainable, {"x": tune.randint(0, 12)}, searcher, num_samples=40).fit()
    assert sorted(result.config["x"] for result in results) == list(range(12))
    assert len({result.metrics["process"] for result in results}) <= 2


def test_a_process_that_is_slow_to_start_is_not_replaced(tmp_path):
    class Slow(tune.Trainable):
        def setup(self, config):
            (tmp_path / f"started-{os.getpid()}").touch()
            time.sleep(4 * (config["x"] == 1))

        def save_checkpoint(self, folder):
            return {}

        def reset_config(self, config):
            return True

        def step(self):
            time.sleep(0.5)
            return {"loss": self.config["x"], "done": True}

    searcher = MetaSearch("pso", population=2, points_to_evaluate=[{"x": 0}, {"x": 1}])
    assert len(tuner(tmp_path, Slow, {"x": tune.randint(0, 99)}, searcher, num_samples=6).fit()) == 6
    assert len(list(tmp_path.glob("started-*"))) == 2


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
