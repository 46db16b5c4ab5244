"""What the trainer needs of a stack of models, and which library provides it."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from importlib.util import find_spec
from typing import Any, Protocol

import numpy as np

from raymeta.extras import require
from raymeta.networks.folds import Rows
from raymeta.networks.network import Network
from raymeta.networks.schedule import Schedule

COMPILED_FOR = {("cpu", "float32")}
BFLOAT16_COST = 200_000_000  # multiply-adds for one model's batch; below, the compiled float32 is as fast


class Stack(Protocol):
    """Models of one shape. A `table` is what `take` made of Rows with one table a model, or one for all."""

    def take(self, rows: Rows) -> Any: ...

    def start(self, schedule: Schedule, draws: Sequence[np.ndarray | None]) -> None:
        """Set up the solver, and the dropout `draws` of each layer."""

    def train_epoch(self, table: Any, order: np.ndarray, offsets: np.ndarray, rate: float) -> float:
        """One step for each batch of the rows in `order`, with masks at `offsets`. Returns the mean loss.

        A row counts the same in a short last batch.
        """

    def score(self, table: Any, measure: str = "loss") -> np.ndarray:
        """(models,) values of one of MEASURES."""

    def logits(self, table: Any) -> np.ndarray:
        """(models, outputs, rows)."""

    def save(self) -> None:
        """Remember the weights."""

    def restore(self) -> None:
        """Return to the remembered weights, if any."""

    def vectors(self) -> np.ndarray:
        """(models, size) weights."""

    def gradient(self) -> np.ndarray:
        """(size,) gradient of the last step, in a stack of one model."""


def open_stack(
    network: Network, vectors: np.ndarray, device: str, precision: str = "float32", batch_rows: int = 1
) -> AbstractContextManager[Stack]:
    """A stack with a copy of (models, size) `vectors`. Neither numba nor torch is imported unless used."""
    if precision == "auto":
        pays = device == "cpu" and network.size * batch_rows >= BFLOAT16_COST and _multiplies_bfloat16()
        precision = "bfloat16" if pays else "float32"
    if (device, precision) in COMPILED_FOR:
        from raymeta.networks.compiled.stack import CompiledStack

        return nullcontext(CompiledStack(network, vectors))
    require("torch", "Training in bfloat16" if device == "cpu" else "Training on a GPU")
    from raymeta.networks.torch_stack import open_torch_stack

    return open_torch_stack(network, vectors, device, precision)


def _multiplies_bfloat16() -> bool:
    from llvmlite.binding import get_host_cpu_features

    return find_spec("torch") is not None and get_host_cpu_features().get("avx512bf16", False)
