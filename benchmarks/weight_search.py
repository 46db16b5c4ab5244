"""Weight search, optimizer included: CPU time against metaperceptron, and the GMVO paper's run."""

import time
from collections.abc import Iterator
from itertools import pairwise

from threadpoolctl import threadpool_limits

from benchmarks.harness import Row, run_peer
from benchmarks.network_tables import saved, splits
from benchmarks.training import product_rate
from raymeta import NetworkClassifier
from raymeta.networks.folds import Fold

POPULATION = 50
OBJECTIVE = "AS"  # accuracy: quicker than the peer's default, F1; on its losses, two classes were not learned
TARGET = 300
CASES = [  # table, hidden layers, iterations
    ("wdbc-17", (8, 4, 2), 100),
    ("diabetes", (6,), 100),
    ("brfss", (6,), 5),
]


def search(fold: Fold, hidden: tuple[int, ...], optimizer: str, iterations: int) -> tuple[float, float]:
    """CPU seconds and held-out accuracy."""
    model = NetworkClassifier(
        hidden,
        optimizer=f"{optimizer}:population={POPULATION}",
        evaluations=POPULATION * iterations,
        epochs=0,
        random_state=0,
    )
    with threadpool_limits(1):  # as the peer; idle BLAS threads spin, which the next clock would count
        start = time.process_time()
        model.fit(fold.X_train, fold.y_train)
        return time.process_time() - start, model.score(fold.X_valid, fold.y_valid)


def measure(quick: bool) -> Iterator[Row]:
    if quick:
        seconds, accuracy = search(splits("small", 0)[0], (2,), "gmvo", 3)
        quality = f"accuracy {accuracy:.3f}; the product limit is {product_rate(64, 1):.1e} a second"
        yield Row("One GMVO run on a small table, 50 x 3 evaluations", seconds, quality=quality)
        return
    wdbc = splits("wdbc-17", 0)[0]
    for optimizer in ("gmvo", "mvo"):  # imports and compiles
        search(wdbc, (2,), optimizer, 3)
    seconds, accuracy = search(wdbc, (8, 4, 2), "gmvo", 1000)
    yield Row(
        "One GMVO run on WDBC, 50 x 1,000 evaluations",
        seconds,
        target="under 2",
        quality=f"accuracy {accuracy:.3f}",
    )
    with threadpool_limits(1):
        limit = product_rate()
    for table, hidden, iterations in CASES:
        fold = splits(table, 0)[0]
        seconds, accuracy = search(fold, hidden, "mvo", iterations)
        with saved([fold]) as path:
            theirs = run_peer(
                "metaperceptron",
                "metaperceptron_search",
                folds=path,
                hidden=hidden,
                population=POPULATION,
                iterations=iterations - 1,
                objective=OBJECTIVE,
                seed=0,
            )
        rows, columns = fold.X_train.shape
        products = rows * sum(a * b for a, b in pairwise((columns, *hidden, 1))) * POPULATION * iterations
        share = products / seconds / limit
        yield Row(
            f"Weight search by MVO, an evaluation: {table}, {rows:,} rows, layers {(columns, *hidden, 1)}",
            1e6 * seconds / (POPULATION * iterations),
            "us",
            "metaperceptron",
            1e6 * theirs["seconds"] / theirs["evaluations"],
            TARGET,
            f"accuracy {accuracy:.3f} against {theirs['accuracy']:.3f}; {share:.0%} of the product limit",
        )
