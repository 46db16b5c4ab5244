"""Tuning a PyTorch network with Optuna's TPE: alone with pruning, or in Ray Tune with ASHA and reused actors.

A trial trains all folds in step, so that it can be pruned on their mean loss. The clock starts once every
process has imported torch and built an optimizer.
"""

import json
import math
import multiprocessing
import sys
import tempfile
import time

import numpy as np
import optuna
import plain_torch
from optuna.distributions import FloatDistribution, IntDistribution
from optuna.storages.journal import JournalFileBackend

GRACE_EPOCHS = 3


def on_steps(settings, steps):
    """Optuna's log-scaled integers take no step, so they are rounded here."""
    return settings | {name: step * round(settings[name] / step) for name, step in steps.items()}


def records(settings, folds, steps, loop, epochs, patience):
    """The lowest fold-mean validation loss so far, after each epoch."""
    settings = on_steps(settings, steps)
    hidden = [settings["width"]] * settings["depth"]
    rest = {name: settings[name] for name in ("learning_rate", "batch_size", "weight_decay")}
    trainings = [
        plain_torch.Training(f, loop, hidden, [settings["dropout"]] * len(hidden), **rest) for f in folds
    ]
    best, best_epoch = math.inf, 0
    for epoch in range(1, epochs + 1):
        loss = float(np.mean([training.epoch()[0] for training in trainings]))
        if loss < best:
            best, best_epoch = loss, epoch
        yield {"loss": best, "epochs": best_epoch, "time": time.time()}
        if epoch - best_epoch >= patience:
            return


def warm_up(folds):
    plain_torch.Training(folds[0], "sliced", [4], [0], 0.01, 10_000, 0).epoch()


def sampler(seed):
    return optuna.samplers.TPESampler(seed=seed, multivariate=True, constant_liar=True)


def load_study(folder, seed):
    return optuna.create_study(
        study_name="tuning",
        storage=optuna.storages.JournalStorage(JournalFileBackend(f"{folder}/journal")),
        sampler=sampler(seed),
        pruner=optuna.pruners.MedianPruner(n_warmup_steps=GRACE_EPOCHS),
        load_if_exists=True,
    )


def optuna_worker(folder, seed, space, trials, ready, folds, training):
    study = load_study(folder, seed)
    warm_up(folds)
    ready.wait()
    while len(study.get_trials(deepcopy=False)) < trials:
        trial = study.ask(space)
        for epoch, record in enumerate(records(trial.params, folds, **training), 1):
            trial.report(record["loss"], epoch)
            if trial.should_prune():
                study.tell(trial, state=optuna.trial.TrialState.PRUNED)
                break
        else:
            trial.set_user_attr("record", record)
            study.tell(trial, record["loss"])


def with_optuna(space, trials, workers, seed, folds, training):
    with tempfile.TemporaryDirectory() as folder:
        study, context = load_study(folder, seed), multiprocessing.get_context("fork")
        ready = context.Barrier(workers + 1)
        processes = [
            context.Process(
                target=optuna_worker, args=(folder, workers * seed + n, space, trials, ready, folds, training)
            )
            for n in range(workers)
        ]
        for process in processes:
            process.start()
        ready.wait(timeout=120)
        start = time.time()
        for process in processes:
            process.join()
        return start, time.time(), study.best_params, study.best_trial.user_attrs["record"]


def with_tune(space, trials, workers, seed, folds, training):
    import ray
    from ray import tune
    from ray.tune.search.optuna import OptunaSearch

    from raymeta.engine.ray_connection import connected_ray

    def trainable(config, folds):
        if "torch._dynamo" not in sys.modules:  # an actor's first trial
            warm_up(folds)
        began = time.time()
        for record in records(config, folds, **training):
            tune.report(record | {"began": began})

    ray.cloudpickle.register_pickle_by_value(plain_torch)
    with connected_ray(workers), tempfile.TemporaryDirectory() as folder:
        results = tune.Tuner(
            tune.with_parameters(trainable, folds=folds),
            tune_config=tune.TuneConfig(
                metric="loss",
                mode="min",
                search_alg=OptunaSearch(space, metric="loss", mode="min", sampler=sampler(seed)),
                scheduler=tune.schedulers.ASHAScheduler(max_t=training["epochs"], grace_period=GRACE_EPOCHS),
                num_samples=trials,
                max_concurrent_trials=workers,
                reuse_actors=True,
            ),
            run_config=tune.RunConfig(storage_path=folder, verbose=0),
        ).fit()
        reports = [result.metrics for result in results]
        best = results.get_best_result()
        return min(r["began"] for r in reports), max(r["time"] for r in reports), best.config, best.metrics


def main(tuner, folds, space, trials, workers, seed, **training):
    optuna.logging.disable_default_handler()
    distributions = {
        name: IntDistribution(low, high, log)
        if isinstance(step, int)
        else FloatDistribution(low, high, log, step)
        for name, (low, high, log, step) in space.items()
    }
    training["steps"] = {name: step for name, (*_, step) in space.items() if isinstance(step, int)}
    run = with_tune if tuner == "tune" else with_optuna
    start, end, settings, record = run(
        distributions, trials, workers, seed, plain_torch.load_folds(folds), training
    )
    settings = on_steps(settings, training["steps"]) | {"epochs": record["epochs"], "patience": None}
    return {
        "loss": record["loss"],
        "found": record["time"] - start,
        "seconds": end - start,
        "settings": settings,
    }


if __name__ == "__main__":
    print(json.dumps(main(**json.loads(sys.argv[1]))))
