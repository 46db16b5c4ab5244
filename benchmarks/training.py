"""Training a network for the same epochs: CPU time of the trainer, PyTorch loops and MLPClassifier."""

import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from benchmarks.harness import Row, run_peer
from benchmarks.network_tables import saved, splits
from raymeta import NetworkClassifier
from raymeta.engine.workers import on_one_thread
from raymeta.networks.folds import Fold, output_count


def network(hidden: tuple[int, ...], dropout: tuple[float, ...], batch_size: int, rate: float) -> dict:
    return {
        "hidden": hidden,
        "dropout": dropout,
        "batch_size": batch_size,
        "learning_rate": rate,
        "weight_decay": 0,
    }


def ahala(width: int, batch_size: int) -> dict:
    return network(tuple(width >> layer for layer in range(4)), (0.3, 0.3, 0, 0.3), batch_size, 0.003)


@dataclass(frozen=True)
class Case:
    name: str
    table: str
    networks: list[dict]
    epochs: int
    target: float | str
    folds: int = 5


# The paper searches widths of 64 to 512 and batches of 16 to 128: these are the middles of three equal parts.
AHALA = [ahala(width, batch_size) for width in (139, 288, 437) for batch_size in (35, 72, 109)]
PANELS = [
    network((16,), (0.1,), 16, 0.01),
    network((32,), (0.2,), 32, 0.01),
    network((64, 32), (0.3, 0.3), 32, 0.01),
]
CASES = [
    Case("the AHALA network, 5 folds", "brca-208", AHALA, 20, 5),
    Case("panel-sized networks, 5 folds", "brca", PANELS, 40, 10),
    Case("panel-sized networks, one fold alone", "wdbc", PANELS, 40, "", folds=1),
    Case("BRFSS, 45,000 rows", "brfss", [network((64, 32), (0.1, 0.1), 256, 0.003)], 5, "", folds=1),
]


def measure(quick: bool) -> Iterator[Row]:
    peak = on_one_thread(product_rate)
    for case in CASES[:2] if quick else CASES:
        folds = splits(case.table, 0)[1][: case.folds]
        networks = case.networks[::4] if quick and case.networks is AHALA else case.networks
        work, count = f"Train {case.name}", len(networks) * len(folds)
        seconds, accuracy = train_stacks(networks, folds, case.epochs)
        share = multiply_adds(networks, folds) * case.epochs / peak / seconds
        for loop, peer, target in (
            ("plain", "plain PyTorch", case.target),
            ("sliced", "hand-tuned PyTorch", ""),
        ):
            with saved(folds) as path:
                theirs = run_peer(
                    None, "plain_torch", folds=path, loop=loop, networks=networks, epochs=case.epochs
                )
            quality = (
                f"accuracy {accuracy:.3f} against {theirs['accuracy']:.3f}; {share:.0%} of the product limit"
            )
            yield Row(
                work, 1e3 * seconds / count, "ms", peer, 1e3 * theirs["seconds"] / count, target, quality
            )
        networks = [settings | {"dropout": 0} for settings in networks]  # MLPClassifier has none
        seconds, accuracy = train_stacks(networks, folds, case.epochs)
        their_seconds, their_accuracy = on_one_thread(train_mlps, networks, folds, case.epochs)
        quality = f"accuracy {accuracy:.3f} against {their_accuracy:.3f}"
        yield Row(
            f"{work}, no dropout",
            1e3 * seconds / count,
            "ms",
            "MLPClassifier",
            1e3 * their_seconds / count,
            2,
            quality,
        )


def train_stacks(networks: list[dict], folds: list[Fold], epochs: int) -> tuple[float, float]:
    """CPU seconds, validation after each epoch included, and the accuracy at the best epoch."""
    models = [
        NetworkClassifier(**each, epochs=epochs, patience=None, standardize=False, random_state=0)
        for each in networks
    ]
    NetworkClassifier(epochs=1).train_folds(folds)  # as the peers, after the imports
    start = time.process_time()
    results = [model.train_folds(folds) for model in models]
    seconds = time.process_time() - start
    labels = np.concatenate([fold.y_valid for fold in folds])
    return seconds, float(np.mean([each.probabilities.argmax(axis=1) == labels for each in results]))


def train_mlps(networks: list[dict], folds: list[Fold], epochs: int) -> tuple[float, float]:
    """CPU seconds without any validation, and the accuracy at the last epoch."""
    seconds, accuracies = 0.0, []
    for settings in networks:
        model = MLPClassifier(
            settings["hidden"],
            alpha=0,
            batch_size=settings["batch_size"],
            learning_rate_init=settings["learning_rate"],
            max_iter=epochs,
            n_iter_no_change=epochs,
            random_state=0,
        )
        for fold in folds:
            start = time.process_time()
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                model.fit(fold.X_train, fold.y_train)
            seconds += time.process_time() - start
            accuracies.append(model.score(fold.X_valid, fold.y_valid))
    return seconds, float(np.mean(accuracies))


def multiply_adds(networks: list[dict], folds: list[Fold]) -> int:
    """Those of an epoch's products: three a layer in training (two in the first), one in validation."""
    total = 0
    for settings in networks:
        for fold in folds:
            sizes = fold.X_train.shape[1], *settings["hidden"], output_count(fold.y_train.max() + 1)
            layers = [fan_in * units for fan_in, units in pairwise(sizes)]
            total += len(fold.y_train) * (3 * sum(layers) - layers[0]) + len(fold.y_valid) * sum(layers)
    return total


def product_rate(size: int = 768) -> float:
    """Multiply-adds a second in torch's product of two large matrices: the limit."""
    matrix, times = torch.ones(size, size), []
    for _ in range(5):
        start = time.process_time()
        matrix @ matrix
        times.append(time.process_time() - start)
    return size**3 / min(times)
