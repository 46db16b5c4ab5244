"""A PyTorch network on scikit-learn's digits, tuned through a real Tuner, one trial at a time.

The peer is OptunaSearch with ASHA, for the epochs of 20 whole trainings. `MetaSearch` and its scheduler run
until they reach the peer's lowest loss, or have had as many epochs. The clock adds the processor seconds of
the driver and of the trials, from the first result on, so it leaves out the start of Ray and the imports.
"""

import math
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import redirect_stdout
from importlib.util import find_spec
from statistics import median
from typing import Any

from ray import tune
from ray.tune.schedulers import ASHAScheduler
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from benchmarks.harness import Row
from raymeta.tune import MetaSearch, connected_ray

SPACE = {
    "rate": tune.loguniform(1e-4, 1),
    "momentum": tune.uniform(0, 0.99),
    "decay": tune.loguniform(1e-6, 1e-1),
    "dropout": tune.uniform(0, 0.8),
    "width": tune.lograndint(8, 256),
    "batch": tune.lograndint(32, 512),
}


class Clock(tune.Stopper):
    """Notes each new lowest loss with its time, and ends the experiment."""

    def __init__(self, epochs: int, enough: float) -> None:
        self._epochs, self._enough = epochs, enough
        self.spent, self.seconds = 0, 0.0
        self.lowest, self.found_after = math.inf, math.inf
        self._clocks: dict[int, float] = {}  # the last reading of each process

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        for process, reading in ((0, time.process_time()), (result["pid"], result["clock"])):
            self.seconds += reading - self._clocks.get(process, reading)
            self._clocks[process] = reading
        self.spent += not result["done"]  # Tune shows the last result of a function twice
        if result["loss"] < self.lowest:
            self.lowest, self.found_after = result["loss"], self.seconds
        return False

    def stop_all(self) -> bool:
        return self.spent >= self._epochs or self.lowest <= self._enough


def trainable(epochs: int) -> Any:
    X, y = load_digits(return_X_y=True)
    parts = train_test_split((X / 16).astype("float32"), y, test_size=0.3, random_state=0)

    def train(config: dict[str, Any]) -> None:
        import torch
        from torch import nn

        torch.set_num_threads(1)
        torch.manual_seed(0)
        X_train, X_valid, y_train, y_valid = map(torch.tensor, parts)
        width, loss = config["width"], nn.CrossEntropyLoss()
        model = nn.Sequential(
            nn.Linear(64, width), nn.ReLU(), nn.Dropout(config["dropout"]), nn.Linear(width, 10)
        )
        sgd = torch.optim.SGD(
            model.parameters(), config["rate"], config["momentum"], weight_decay=config["decay"]
        )
        for _ in range(epochs):
            model.train()
            for rows in torch.randperm(len(X_train)).split(config["batch"]):
                sgd.zero_grad()
                loss(model(X_train[rows]), y_train[rows]).backward()
                sgd.step()
            model.eval()
            with torch.no_grad():
                tune.report({"loss": loss(model(X_valid), y_valid).item(), "clock": time.process_time()})

    return train


def run(searcher: Any, scheduler: Any, epochs: int, clock: Clock) -> Clock:
    config = tune.TuneConfig(
        "min", "loss", searcher, scheduler, -1, max_concurrent_trials=1, reuse_actors=True
    )
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(sys.stderr):
        storage = tune.RunConfig(storage_path=folder, verbose=0, stop=clock)
        tune.Tuner(trainable(epochs), param_space=SPACE, tune_config=config, run_config=storage).fit()
    return clock


def peer(seed: int) -> tuple[str, Any]:
    if find_spec("optuna") is None:
        return "Random search with ASHA", None
    from ray.tune.search.optuna import OptunaSearch

    return "Optuna with ASHA", OptunaSearch(seed=seed)


def measure(quick: bool, seeds: int = 5) -> Iterator[Row]:
    epochs, trainings, seeds = (4, 2, 1) if quick else (30, 20, seeds)
    ours, theirs, notes = [], [], []
    with connected_ray():
        for seed in range(seeds):
            name, searcher = peer(seed)
            rival = run(searcher, ASHAScheduler(max_t=epochs), epochs, Clock(trainings * epochs, -math.inf))
            searcher = MetaSearch(seed=seed)
            own = run(searcher, searcher.scheduler(epochs), epochs, Clock(trainings * epochs, rival.lowest))
            ours.append(own.found_after if own.lowest <= rival.lowest else math.inf)
            theirs.append(rival.seconds)
            notes.append(
                f"{own.lowest:.4f} after {own.found_after:.1f} s and {own.spent} epochs, against "
                f"{rival.lowest:.4f} after {rival.found_after:.1f} of {rival.seconds:.1f} s"
            )
            print(notes[-1], file=sys.stderr, flush=True)
    work = f"Tune a PyTorch network to the peer's lowest loss, median of {seeds} seeds"
    yield Row(work, median(ours), "CPU s", name, median(theirs), quality="; ".join(notes))
