"""Training a network for the same epochs: CPU time of the trainer, PyTorch loops and MLPClassifier."""

import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numba import njit
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from benchmarks.harness import Row, run_peer, timed
from benchmarks.network_tables import LOOPS, saved, splits
from raymeta import NetworkClassifier
from raymeta.engine.workers import on_one_thread
from raymeta.kernels.lanes import aligned_zeros, place_of
from raymeta.kernels.product import Matrix, multiply
from raymeta.networks.folds import Fold
from raymeta.networks.heads import ClassHead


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
QUICK_CASE = Case("a small network, 2 folds", "small", PANELS[:1], 2, "", folds=2)


def measure(quick: bool) -> Iterator[Row]:
    """The quick form leaves out PyTorch, which takes seconds to import in each of its processes."""
    for case in [QUICK_CASE] if quick else CASES:
        folds = splits(case.table, 0)[1][: case.folds]
        if not quick:
            yield from against_pytorch(case, case.networks, folds)
        yield against_mlp(case, [settings | {"dropout": 0} for settings in case.networks], folds)


def against_pytorch(case: Case, networks: list[dict], folds: list[Fold]) -> Iterator[Row]:
    seconds, accuracy = train_stacks(networks, folds, case.epochs)
    limit = multiply_adds(networks, folds) * case.epochs / on_one_thread(product_rate)
    milliseconds = 1e3 / (len(networks) * len(folds))
    for loop, peer in LOOPS.items():
        with saved(folds) as path:
            theirs = run_peer(
                None, "plain_torch", folds=path, loop=loop, networks=networks, epochs=case.epochs
            )
        yield Row(
            f"Train {case.name}",
            seconds * milliseconds,
            "ms",
            peer,
            theirs["seconds"] * milliseconds,
            case.target if loop == "plain" else "",
            f"accuracy {accuracy:.3f} against {theirs['accuracy']:.3f}; "
            f"{limit / seconds:.0%} of the product limit",
        )


def against_mlp(case: Case, networks: list[dict], folds: list[Fold]) -> Row:
    seconds, _ = train_stacks(networks, folds, case.epochs)
    fitted = [(model(each, case.epochs).fit(f.X_train, f.y_train), f) for each in networks for f in folds]
    accuracy = np.mean([each.score(f.X_valid, f.y_valid) for each, f in fitted])
    their_seconds, their_accuracy = on_one_thread(train_mlps, networks, folds, case.epochs)
    milliseconds = 1e3 / (len(networks) * len(folds))
    return Row(
        f"Train {case.name}, no dropout",
        seconds * milliseconds,
        "ms",
        "MLPClassifier",
        their_seconds * milliseconds,
        2,
        f"accuracy at the last epoch {accuracy:.3f} against {their_accuracy:.3f}",
    )


def model(settings: dict, epochs: int) -> NetworkClassifier:
    return NetworkClassifier(**settings, epochs=epochs, patience=None, standardize=False, random_state=0)


def train_stacks(networks: list[dict], folds: list[Fold], epochs: int) -> tuple[float, float]:
    """CPU seconds, validation after each epoch included, and the accuracy at the best epoch."""
    models = [model(each, epochs) for each in networks]
    NetworkClassifier(epochs=1).train_folds(folds)  # as the peers, after the imports
    start = time.process_time()
    results = [each.train_folds(folds) for each in models]
    seconds = time.process_time() - start
    labels = np.concatenate([fold.y_valid for fold in folds])
    return seconds, float(np.mean([each.predictions.argmax(axis=1) == labels for each in results]))


def train_mlps(networks: list[dict], folds: list[Fold], epochs: int) -> tuple[float, float]:
    """CPU seconds without any validation, and the accuracy at the last epoch."""
    seconds, accuracies = 0.0, []
    for settings in networks:
        mlp = MLPClassifier(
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
                mlp.fit(fold.X_train, fold.y_train)
            seconds += time.process_time() - start
            accuracies.append(mlp.score(fold.X_valid, fold.y_valid))
    return seconds, float(np.mean(accuracies))


def multiply_adds(networks: list[dict], folds: list[Fold]) -> int:
    """Those of an epoch's products: three a layer in training (two in the first), one in validation."""
    total = 0
    for settings in networks:
        for fold in folds:
            sizes = fold.X_train.shape[1], *settings["hidden"], ClassHead(np.unique(fold.y_train)).outputs
            layers = [fan_in * units for fan_in, units in pairwise(sizes)]
            total += len(fold.y_train) * (3 * sum(layers) - layers[0]) + len(fold.y_valid) * sum(layers)
    return total


@njit
def repeat_product(result: Matrix, left: Matrix, right: Matrix, size: int, times: int) -> None:
    for _ in range(times):
        multiply(result, left, right, (size, size, size), 0, False)


def product_rate(size: int = 192, times: int = 200) -> float:
    """Multiply-adds a second in the fastest float32 product at hand, NumPy's or raymeta's own: the limit."""
    arrays = [aligned_zeros(size * size) for _ in range(3)]
    matrices, large = (
        [Matrix(place_of(each), size) for each in arrays],
        np.ones((4 * size, 4 * size), np.float32),
    )
    own = min(timed(lambda: repeat_product(*matrices, size, times))[0] for _ in range(5))
    blas = min(timed(lambda: large @ large)[0] for _ in range(5))
    return max(times * size**3 / own, len(large) ** 3 / blas)
