"""The trainer and weight search on a GPU beside one CPU core: python -m benchmarks.cuda [--ray]

The tables are synthetic. With --ray, the GPU's work is a Ray task with num_gpus.
"""

import argparse
from collections.abc import Iterator

import torch
from sklearn.base import clone
from sklearn.datasets import make_classification

from benchmarks.harness import Row, timed
from raymeta import NetworkClassifier


def back_propagation(hidden: tuple[int, ...], batch_size: int, epochs: int) -> NetworkClassifier:
    return NetworkClassifier(
        hidden,
        dropout=0.2,
        learning_rate=0.001,
        batch_size=batch_size,
        epochs=epochs,
        patience=None,
        members=5,
        precision="float32",
    )


def weight_search(hidden: tuple[int, ...], evaluations: int) -> NetworkClassifier:
    return NetworkClassifier(hidden, optimizer="gmvo", evaluations=evaluations, epochs=0)


CASES = [  # name, rows, columns, model
    ("5 networks 20-32-1, 40 epochs", 185, 20, back_propagation((32,), 32, 40)),
    ("5 networks 208-288-144-72-36-1, 20 epochs", 185, 208, back_propagation((288, 144, 72, 36), 72, 20)),
    ("5 networks 150-256-128-1, 3 epochs", 80_000, 150, back_propagation((256, 128), 1024, 3)),
    ("GMVO on 17-8-4-2-1, 50,000 evaluations", 400, 17, weight_search((8, 4, 2), 50_000)),
    ("GMVO on 21-16-1, 5,000 evaluations", 70_000, 21, weight_search((16,), 5_000)),
]
QUICK_CASES = [
    ("5 networks 20-8-1, 2 epochs", 50, 20, back_propagation((8,), 32, 2)),
    ("GMVO on 17-2-1, 100 evaluations", 50, 17, weight_search((2,), 100)),
]
HELD_OUT = 2_000


def compared(name: str, rows: int, columns: int, model: NetworkClassifier, device: str, workers: int) -> Row:
    X, y = make_classification(rows + HELD_OUT, columns, n_informative=8, random_state=0)
    cpu = clone(model).set_params(random_state=0)
    gpu = clone(cpu).set_params(device=device, workers=workers)

    def seconds(network: NetworkClassifier) -> float:
        return min(timed(lambda: network.fit(X[:rows], y[:rows]))[0] for _ in range(2))

    on_cpu, on_gpu = seconds(cpu), seconds(gpu)
    scores = " against ".join(f"{each.score(X[rows:], y[rows:]):.3f}" for each in (gpu, cpu))
    gap = abs(cpu.predict_proba(X[rows:]) - gpu.predict_proba(X[rows:])).max()
    quality = f"held-out accuracy {scores}; probabilities differ by up to {gap:.0e}"
    return Row(f"{name}, {rows:,} rows, on {device}", on_gpu, "s", "one core", on_cpu, quality=quality)


def measure(quick: bool, workers: int = 1) -> Iterator[Row]:
    """Without a GPU, the full form has no rows, and in the quick form the CPU stands in."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    if quick or device == "cuda":
        for case in QUICK_CASES if quick else CASES:
            yield compared(*case, device, workers)


def main(workers: int) -> None:
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    for row in measure(quick=False, workers=workers):
        print("|", " | ".join(row.cells()), "|", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ray", action="store_true")
    if parser.parse_args().ray:
        from raymeta.engine.ray_connection import connected_ray

        with connected_ray(2):
            main(workers=2)
    else:
        main(workers=1)
