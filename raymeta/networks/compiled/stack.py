"""Owns the memory that the kernels work on, and checks its shapes, as they do not."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from raymeta.kernels.lanes import WIDTH, aligned_zeros, place_of
from raymeta.networks.compiled import sweeps
from raymeta.networks.compiled.layers import BLOCK, LAYER
from raymeta.networks.compiled.solvers import Solver
from raymeta.networks.compiled.sweeps import Buffers, RowPointers
from raymeta.networks.folds import Rows
from raymeta.networks.heads import LOSSES
from raymeta.networks.network import ACTIVATIONS, MEASURES, Network
from raymeta.networks.schedule import Schedule


def _padded(count: int) -> int:
    return -(-count // WIDTH) * WIDTH


class CompiledStack:
    """A Stack whose models are rows of one array."""

    def __init__(self, network: Network, vectors: np.ndarray) -> None:
        self._network, self._size, models = network, network.size, len(vectors)
        size = _padded(self._size)
        self._weights = self._saved = aligned_zeros(models * size).reshape(models, size)
        self._weights[:, : self._size] = vectors
        # An odd number of cache lines, or the rows of a wide signal would all compete for the same few.
        pitches = [_padded(units) | WIDTH for units in network.sizes]
        self._scratch = aligned_zeros(size + 5 * BLOCK * sum(pitches))
        gradient = place_of(self._scratch)
        free, start, layers = gradient + size, 0, []

        def signal(pitch: int) -> int:
            nonlocal free
            free += BLOCK * pitch
            return free - BLOCK * pitch

        for (inputs, units), (before, after) in zip(pairwise(network.sizes), pairwise(pitches), strict=True):
            shape = inputs, units, ACTIVATIONS.index(network.activation), start
            layers.append((*shape, *map(signal, (after, after, before, before)), before, 0, 0, 0))
            start += units * (inputs + 1)
        self._layers = np.array(layers, LAYER)
        signals = signal(pitches[0]), signal(pitches[-1] + 1)
        self._buffers = Buffers(models, size, place_of(self._weights), gradient, *signals)
        self._held: list[np.ndarray] = []

    def _hold(self, array: np.ndarray) -> int:
        self._held.append(held := np.require(array, np.float32, ["C", "A"]))
        return place_of(held)

    def take(self, rows: Rows) -> RowPointers:
        tables, count = rows.inputs.shape[:2]
        columns, outputs = self._network.sizes[0], self._network.sizes[-1]
        expected = [(tables, count, columns), (tables, outputs, count), (tables, 1, count)]
        if tables not in (1, self._buffers.models) or [each.shape for each in rows] != expected:
            raise ValueError(f"Rows of shapes {[each.shape for each in rows]} do not fit {self._network}.")
        inputs, targets, weights = map(self._hold, rows)
        return RowPointers(
            inputs, targets, weights, tables, count, columns, outputs, LOSSES.index(self._network.loss)
        )

    def start(self, schedule: Schedule, draws: Sequence[np.ndarray | None]) -> None:
        self._layers["draws"] = [0 if drawn is None else self._hold(drawn) for drawn in draws]
        moments = self._hold(aligned_zeros(2 * self._weights.size))
        rule = float(schedule.momentum), float(schedule.weight_decay), int(schedule.batch_size)
        self._solver, self._steps = Solver(schedule.solver == "adam", *rule, moments), 0

    def train_epoch(self, table: RowPointers, order: np.ndarray, offsets: np.ndarray, rate: float) -> float:
        done, self._steps = self._steps, self._steps + len(offsets)
        return sweeps.train_epoch(
            self._layers, self._buffers, table, self._solver, order, offsets, float(rate), done
        )

    def score(self, table: RowPointers, measure: str = "loss") -> np.ndarray:
        return sweeps.score(self._layers, self._buffers, table, MEASURES.index(measure), 0)

    def logits(self, table: RowPointers) -> np.ndarray:
        logits = np.empty((self._buffers.models, table.outputs, table.rows), np.float32)
        sweeps.score(self._layers, self._buffers, table, sweeps.LOGITS, place_of(logits))
        return logits

    def save(self) -> None:
        self._saved = self._weights.copy()

    def restore(self) -> None:
        self._weights[:] = self._saved

    def vectors(self) -> np.ndarray:
        return self._weights[:, : self._size].copy()

    def gradient(self) -> np.ndarray:
        return self._scratch[: self._size].copy()
