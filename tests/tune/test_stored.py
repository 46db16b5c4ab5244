"""A Tune experiment's folder as a stored search. test_tuner.py reads one that Tune itself has written."""

import json
import math
import pickle

import numpy as np
import pytest
from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search import Searcher

from raymeta import Categorical, Integer, Real, Search, UserError
from raymeta.cli import main
from raymeta.tune import MetaSearch
from raymeta.tune.observed_space import observed_space, varying_settings
from raymeta.tune.stored import store_experiment


def write_experiment(path, trials, metric="loss"):
    """`trials` holds (config, results, status)."""
    path.mkdir()
    records = []
    for number, (config, results, status) in enumerate(trials):
        (folder := path / f"trial{number}").mkdir()
        (folder / "params.json").write_text(json.dumps(config))
        lines = [
            json.dumps(each | {"training_iteration": step, "pid": 7}) for step, each in enumerate(results, 1)
        ]
        (folder / "result.json").write_text("\n".join([*lines, '{"cut sho']))
        if status == "ERROR":
            (folder / "error.txt").write_text(
                "Failure # 1\n\x1b[36mTraceback\n\x1b[39mMemoryError: too wide\n\n"
            )
        trial = {
            "trial_id": f"id{number}",
            "config": config,
            "status": status,
            "relative_logdir": folder.name,
        }
        run = {"start_time": None if status == "PENDING" else number}
        records.insert(0, [json.dumps(trial), json.dumps(run)])
    state = {"trial_data": records, "runner_data": {"_metric": metric}}
    (path / "experiment_state-2030-01-01_00-00-00.json").write_text(json.dumps(state))
    (path / "searcher-state-2030-01-01_00-00-00.pkl").write_bytes(pickle.dumps(None))
    return path


def simple(path, names=("loss",), metric="loss"):
    trials = [({"x": x}, [dict.fromkeys(names, x)], "TERMINATED") for x in (0.5, 0.25, 0.75)]
    return write_experiment(path / "experiment", trials, metric)


def stored(experiment, **options):
    store_experiment(experiment, experiment.parent / "study", **options)
    return Search.read(experiment.parent / "study")


def test_every_ending_is_kept(tmp_path):
    trials = [
        (
            {"x": 0.5, "epochs": 2},
            [{"valid": {"loss": 3}}, {"valid": {"loss": 2}}, {"test": 1}],
            "TERMINATED",
        ),
        ({"x": 0.5, "epochs": 2}, [{"valid": {"loss": 1}}], "ERROR"),
        ({"x": 0.7, "epochs": 2}, [{"valid": {"loss": math.nan}}], "TERMINATED"),
        ({"x": 0.8, "epochs": 2}, [{"valid": {"loss": 0}}], "RUNNING"),
        ({"x": 0.9, "epochs": 2}, [], "PENDING"),
    ]
    search = stored(write_experiment(tmp_path / "experiment", trials, "valid/loss"))
    assert [trial.state for trial in search.history] == ["complete", "failed", "failed", "running"]
    assert (search.best.parameters, search.best.value, search.best.curve) == ({"x": 0.5}, 2, {1: 3, 2: 2})
    assert search.history[1].error == "MemoryError: too wide"


@pytest.mark.parametrize(
    ("names", "metric", "options", "best"),
    [
        (["val_loss"], None, {}, 0.25),
        (["mean_accuracy", "loss"], "mean_accuracy", {}, 0.75),
        (["mean_accuracy", "loss"], "mean_accuracy", {"metric": "loss"}, 0.25),
        (["objective"], "objective", {"mode": "max"}, 0.75),
    ],
)
def test_the_metric_and_its_mode(tmp_path, names, metric, options, best):
    assert stored(simple(tmp_path, names, metric), **options).best.value == best


@pytest.mark.parametrize(
    ("names", "metric", "message"),
    [
        (["objective"], "objective", "low or high"),
        (["neg_log_loss"], "neg_log_loss", "low or high"),
        (["loss", "acc"], None, "one of 'acc', 'loss'"),
        (["loss"], "los", "Did you mean 'loss'"),
        ([], "loss", "has reported a number"),
    ],
)
def test_a_doubt_about_the_metric_is_asked(tmp_path, names, metric, message):
    with pytest.raises(UserError, match=message):
        stored(simple(tmp_path, names, metric))


@pytest.mark.parametrize(
    "config",
    [
        tune.TuneConfig(metric="loss", mode="max"),
        tune.TuneConfig(scheduler=ASHAScheduler(metric="loss", mode="max")),
        tune.TuneConfig(
            search_alg=Searcher("loss", "max"), scheduler=ASHAScheduler(metric="other", mode="min")
        ),
    ],
)
def test_the_mode_is_read_from_the_tuners_pickle_without_loading_it(tmp_path, config):
    class Trap:
        def __reduce__(self):
            return pytest.fail, ("The pickle was loaded.",)

    experiment = simple(tmp_path, ["loss", "other"], config.metric)
    (experiment / "tuner.pkl").write_bytes(pickle.dumps([Trap(), {"mode": "min", "x": "max"}, config]))
    assert stored(experiment).best.value == 0.75


def test_the_report_gives_the_whole_config(tmp_path):
    trials = [({"net": {"x": x}, "epochs": 2}, [{"loss": x}], "TERMINATED") for x in (0.5, 0.25, 0.75)]
    with pytest.raises(SystemExit, match="0"):
        main(["report", str(write_experiment(tmp_path / "tuned", trials)), "--out", str(tmp_path / "study")])
    summary = json.loads((tmp_path / "study" / "summary.json").read_text())
    assert summary["best"] == {"parameters": {"net": {"x": 0.25}, "epochs": 2}, "value": 0.25}
    assert summary["importances"] == {"net/x": 1}


def test_meta_search_tells_its_mode_and_ranges(tmp_path):
    experiment, searcher = simple(tmp_path, ["objective"], None), MetaSearch(metric="objective", mode="max")
    searcher.set_search_properties(None, None, {"x": tune.loguniform(0.01, 1)}, num_samples=3)
    searcher.save_to_dir(experiment, "2030-01-01_00-00-00")
    search = stored(experiment)
    assert (search.best.value, search.space.ranges) == (0.75, {"x": Real(0.01, 1, log=True)})


def test_only_its_own_earlier_reading_is_replaced(tmp_path):
    experiment = simple(tmp_path)
    assert stored(experiment).best.value == 0.25
    assert stored(experiment, mode="max").best.value == 0.75
    Search({"x": Real(0, 1)}, out=tmp_path / "other").close()
    for out in (experiment, tmp_path / "other"):
        with pytest.raises(UserError, match="holds other files"):
            store_experiment(experiment, out)
    with pytest.raises(UserError, match=r"not the folder of a Tune experiment.*experiment\.$"):
        store_experiment(tmp_path, tmp_path / "study")


def test_a_search_goes_on_from_the_folder_of_a_pickled_one(tmp_path):
    trials = [({"x": x}, [{"loss": abs(x - 3)}], "TERMINATED") for x in (0, 1, 2, 4, 77)]
    searcher = MetaSearch()
    searcher.restore_from_dir(write_experiment(tmp_path / "experiment", trials))
    searcher = pickle.loads(pickle.dumps(searcher))
    searcher.set_search_properties("loss", "min", {"x": tune.randint(0, 5)}, num_samples=9)
    assert [trial.value for trial in searcher.history] == [3, 2, 1, 1]
    assert searcher.suggest("a") == {"x": 3}


def test_the_space_is_read_from_the_configs():
    rng = np.random.default_rng(0)
    configs = [
        {
            "rate": 10 ** rng.uniform(-5, 0),
            "share": rng.uniform(0.001, 1),
            "depth": None if number % 5 == 0 else int(rng.integers(1, 99)),
            "net": {
                "widths": [int(rng.integers(8, 99)), 4],
                "kernel": [[3, 3], [5, 5]][number % 2],
                "bias": True,
            },
            "solver": {"name": "sgd", "momentum": rng.random()} if number % 3 else {"name": "adam"},
            "__trial_index__": number % 2,
        }
        for number in range(60)
    ]
    rows = varying_settings(configs)
    space = observed_space(rows, {})
    adam, sgd = space.ranges.choices
    assert set(sgd) == {
        "rate",
        "share",
        "depth",
        "net/widths/0",
        "net/kernel",
        "solver/name",
        "solver/momentum",
    }
    assert set(adam) == set(sgd) - {"solver/momentum"}
    assert (sgd["rate"].log, sgd["share"].log, type(sgd["net/widths/0"])) == (True, False, Integer)
    assert sgd["net/kernel"] == Categorical([[5, 5], [3, 3]])
    assert sgd["depth"].choices[0] is None and isinstance(sgd["depth"].choices[1], Integer)
    decoded = space.decode(space.encode(rows))
    assert [each["rate"] for each in decoded] == pytest.approx([each["rate"] for each in configs])
    assert [each["depth"] for each in decoded] == [each["depth"] for each in configs]
