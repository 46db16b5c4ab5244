"""`evolve` beside EvoTorch's PGPE: the median loss over ten seeds, and the processor time of an evaluation.

The constants of `es` were chosen on 17 other tasks, in NumPy: dense networks on 80 to 1,000 digits (by loss
and by accuracy, with noise, mini-batches, and other scales of weights and inputs), a one-layer convolution,
three regressions, a pendulum and a cart-pole. "dense" and "pendulum" are akin to those. The rest are not.
"""

import time
from collections.abc import Iterator
from importlib.util import find_spec

import numpy as np

from benchmarks.evolve_tasks import TASKS, make
from benchmarks.harness import Row, run_peer
from raymeta import evolve

SEEDS = 10
TARGET = 2
PEER_ENVIRONMENT = None if find_spec("evotorch") else "evotorch"  # one of its own needs a second torch


def run(name: str, seed: int, share: float = 1) -> tuple[float, float]:
    """The loss at the end, and the processor seconds of an evaluation."""
    task = make(name, seed)
    start = time.process_time()
    result = evolve(task.module, task.loss, round(share * task.evaluations), seed, workers=1)
    return result.value, (time.process_time() - start) / result.evaluations


def measure(quick: bool) -> Iterator[Row]:
    for name in TASKS:
        loss, seconds = run(name, 0, 0.05)  # torch prepares its kernels
        if quick:
            yield Row(f"evolve, an evaluation: {name}", 1e6 * seconds, "us", quality=f"loss {loss:.3g}")
            continue
        ours = np.array([run(name, seed) for seed in range(SEEDS)])
        theirs = np.array(
            run_peer(PEER_ENVIRONMENT, "evotorch_pgpe", tasks=[name], seeds=SEEDS, share=1)[name]
        )
        (loss, seconds), (their_loss, their_seconds) = np.median([ours, theirs], axis=1)
        wins = np.count_nonzero(ours[:, 0] < theirs[:, 0])
        yield Row(
            f"evolve, an evaluation: {name}",
            1e6 * seconds,
            "us",
            "EvoTorch's PGPE",
            1e6 * their_seconds,
            TARGET,
            f"loss {loss:.3g} against {their_loss:.3g}; lower with {wins} of {SEEDS} seeds",
        )
