"""The trade-off between a network's loss and its size, as fronts found by gp, NSGA-II and random search.

python jobs/network_front.py [--runs 10] [--evaluations 40]
"""

from itertools import pairwise
from typing import Annotated

import numpy as np
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from typer import Option

import raymeta
from raymeta.cli import run_script
from raymeta.cli.compare import print_outcome
from raymeta.cli.options import Address, Out, Seed, Workers

X, y = load_digits(return_X_y=True)
X_train, X_valid, y_train, y_valid = train_test_split(X / 16, y, stratify=y, random_state=0)


def loss_and_size(point: np.ndarray) -> tuple[float, int]:
    depth, log_width, log_rate, dropout = point
    hidden = (round(2**log_width),) * int(depth)
    network = raymeta.NetworkClassifier(
        hidden, learning_rate=10**log_rate, dropout=dropout, epochs=20, random_state=0
    ).fit(X_train, y_train)
    weights = sum((inputs + 1) * outputs for inputs, outputs in pairwise([X.shape[1], *hidden, 10]))
    return log_loss(y_valid, network.predict_proba(X_valid)), weights


PROBLEM = raymeta.Problem(
    loss_and_size,
    [(1, 3), (1, 7), (-3.5, -1), (0, 0.5)],
    name="digits",
    integers=[0],
    objectives=["validation loss", "weights"],
    reference_point=[1, 10_000],
    vectorized=False,
    costly=True,
)


def command(
    runs: Annotated[int, Option(help="Seeds.")] = 10,
    evaluations: Annotated[int, Option(help="Networks trained in a run.")] = 40,
    out: Out = None,
    seed: Seed = 0,
    workers: Workers = None,
    address: Address = None,
) -> None:
    """Search for small, accurate networks on handwritten digits. The losses are the searches' own."""
    where = {"out": out, "workers": workers, "address": address}
    results = raymeta.compare(
        "gp,nsga2", PROBLEM, runs=runs, evaluations=evaluations, seed=seed, progress=True, **where
    )
    print_outcome(results)


if __name__ == "__main__":
    run_script(command)
