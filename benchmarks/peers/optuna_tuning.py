"""Tuning a network with Optuna's TPE in one process, on hand-tuned PyTorch or on raymeta's trainer.

A trial trains all folds in step, so that it can be pruned on their mean loss. The clock counts CPU seconds,
and starts after the imports and a first training.
"""

import json
import math
import sys
import time

import numpy as np
import optuna
from optuna.distributions import FloatDistribution, IntDistribution

GRACE_EPOCHS = 3


def on_pytorch(path, epochs, patience):
    """A function of settings and `stop(epoch, loss)`, which returns the fold-mean validation losses."""
    import plain_torch

    folds = plain_torch.load_folds(path)

    def train(settings, seed, stop):
        plain_torch.torch.manual_seed(seed)
        hidden, dropout = ([settings[name]] * settings["depth"] for name in ("width", "dropout"))
        rest = {name: settings[name] for name in ("learning_rate", "batch_size", "weight_decay")}
        trainings, curve = [plain_torch.Training(f, "sliced", hidden, dropout, **rest) for f in folds], []
        for epoch in range(1, epochs + 1):
            curve.append(float(np.mean([training.epoch()[0] for training in trainings])))
            if stop(epoch, min(curve)) or epoch - (np.argmin(curve) + 1) >= patience:
                break
        return curve

    return train


def on_raymeta(path, epochs, patience):
    """The same on raymeta's trainer, with the folds prepared only once."""
    from raymeta import NetworkClassifier
    from raymeta.estimators.network_training import StackedFolds, train_folds
    from raymeta.networks.folds import Fold

    arrays, fixed = (
        list(np.load(path).values()),
        {"standardize": False, "epochs": epochs, "patience": patience},
    )
    folds = [Fold(*arrays[start : start + 4]) for start in range(0, len(arrays), 4)]
    stacked = StackedFolds.of(folds, NetworkClassifier(**fixed), None)

    def train(settings, seed, stop):
        lowest = math.inf

        def on_epoch(epoch, _, loss):
            nonlocal lowest
            return stop(epoch, lowest := min(lowest, loss))

        network = NetworkClassifier(**fixed, **settings)
        return train_folds(network, stacked, seed=seed, on_epoch=on_epoch).curves[1].tolist()

    return train


def search(train, space, trials, seed, prune):
    distributions = {
        name: IntDistribution(low, high, log)
        if isinstance(step, int)
        else FloatDistribution(low, high, log, step)
        for name, (low, high, log, step) in space.items()
    }
    steps = {name: step for name, (*_, step) in space.items() if isinstance(step, int)}
    study = optuna.create_study(
        sampler=optuna.samplers.TPESampler(seed=seed, multivariate=True),
        pruner=optuna.pruners.MedianPruner(n_warmup_steps=GRACE_EPOCHS),
    )
    start, best = time.process_time(), {"loss": math.inf}
    for number in range(trials):
        trial, pruned = study.ask(distributions), False

        def stop(epoch, loss, trial=trial):
            nonlocal pruned
            if prune:
                trial.report(loss, epoch)
                pruned = bool(trial.should_prune())
            return pruned

        # Optuna's log-scaled integers take no step, so they are rounded here.
        settings = trial.params | {
            name: step * round(trial.params[name] / step) for name, step in steps.items()
        }
        curve = train(settings, 1000 * seed + number, stop)
        if pruned:
            study.tell(trial, state=optuna.trial.TrialState.PRUNED)
            continue
        study.tell(trial, min(curve))
        if min(curve) < best["loss"]:
            settings |= {"epochs": int(np.argmin(curve)) + 1, "patience": None}
            best = {"loss": min(curve), "found": time.process_time() - start, "settings": settings}
    return best | {"seconds": time.process_time() - start}


def main(trainer, prune, folds, space, trials, **training):
    """One search for each file of `folds`, whose place in the list is its seed."""
    optuna.logging.disable_default_handler()
    trainers = [(on_pytorch if trainer == "pytorch" else on_raymeta)(path, **training) for path in folds]
    search(trainers[0], space, 1, 0, prune)
    return [search(train, space, trials, seed, prune) for seed, train in enumerate(trainers)]


if __name__ == "__main__":
    print(json.dumps(main(**json.loads(sys.argv[1]))))
