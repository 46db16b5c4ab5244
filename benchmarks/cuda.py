"""The trainer and weight search on a GPU beside one CPU core: python -m benchmarks.cuda [--ray]

The tables are synthetic. With --ray, the GPU's work is a Ray task with num_gpus.
"""

import argparse

import torch
from sklearn.base import clone
from sklearn.datasets import make_classification

from benchmarks.harness import timed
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
HELD_OUT = 2_000


def main(workers: int) -> None:
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    print("| Work | Rows | CPU | GPU | Held-out accuracy, CPU and GPU | Largest difference in probability |")
    print("|---" * 6 + "|")
    for name, rows, columns, model in CASES:
        X, y = make_classification(rows + HELD_OUT, columns, n_informative=8, random_state=0)
        cpu = clone(model).set_params(random_state=0)
        gpu = clone(cpu).set_params(device="cuda", workers=workers)
        seconds = [
            min(timed(lambda m=m, X=X, y=y, n=rows: m.fit(X[:n], y[:n]))[0] for _ in range(2))
            for m in (cpu, gpu)
        ]
        scores = " and ".join(f"{each.score(X[rows:], y[rows:]):.3f}" for each in (cpu, gpu))
        gap = abs(cpu.predict_proba(X[rows:]) - gpu.predict_proba(X[rows:])).max()
        print(
            f"| {name} | {rows:,} | {seconds[0]:.2f} s | {seconds[1]:.2f} s | {scores} | {gap:.0e} |",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ray", action="store_true")
    if parser.parse_args().ray:
        from raymeta.engine.ray_connection import connected_ray

        with connected_ray(2):
            main(workers=2)
    else:
        main(workers=1)
