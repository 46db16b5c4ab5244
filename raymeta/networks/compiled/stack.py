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
from raymeta.networks.network import ACTIVATIONS, MEASURES, Network, round_up
from raymeta.networks.schedule import Schedule

SIGNALS_A_LAYER = 5  # two on each side, and room for a block's inputs and labels


class CompiledStack:
    """A Stack whose models are rows of one array."""

    def __init__(self, network: Network, vectors: np.ndarray) -> None:
        models = len(vectors)
        size = round_up(network.size, WIDTH)
        self._network = network
        self._size = network.size
        self._weights = aligned_zeros(models * size).reshape(models, size)
        self._weights[:, : self._size] = vectors
        self._saved = self._weights
        self._held: list[np.ndarray] = []  # the kernels know these only by their places
        # An odd number of cache lines, or the rows of a wide signal would all compete for the same few.
        pitches = [round_up(units, WIDTH) | WIDTH for units in network.sizes]
        # The gradient comes first, and then the signals of a block.
        self._scratch = aligned_zeros(size + SIGNALS_A_LAYER * BLOCK * sum(pitches))
        gradient = place_of(self._scratch)
        self._free = gradient + size
        self._layers = self._lay_out(pitches)
        inputs = self._new_signal(pitches[0])
        labels = self._new_signal(pitches[-1] + 1)
        self._buffers = Buffers(models, size, place_of(self._weights), gradient, inputs, labels)

    def _lay_out(self, pitches: list[int]) -> np.ndarray:
        activation = ACTIVATIONS.index(self._network.activation)
        layers = []
        start = 0
        for (inputs, units), (before, after) in zip(
            pairwise(self._network.sizes), pairwise(pitches), strict=True
        ):
            output, kept = self._new_signal(after), self._new_signal(after)
            input_error, by_row = self._new_signal(before), self._new_signal(before)
            # The fields of LAYER, of which the last three are set later.
            layers.append(
                (inputs, units, activation, start, output, kept, input_error, by_row, before, 0, 0, 0)
            )
            start += units * (inputs + 1)
        return np.array(layers, LAYER)

    def _new_signal(self, pitch: int) -> int:
        place = self._free
        self._free += BLOCK * pitch
        return place

    def _hold(self, array: np.ndarray) -> int:
        held = np.require(array, np.float32, ["C", "A"])
        self._held.append(held)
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
        self._solver = Solver(
            adam=schedule.solver == "adam",
            momentum=float(schedule.momentum),
            weight_decay=float(schedule.weight_decay),
            batch_size=int(schedule.batch_size),
            moments=moments,
        )
        self._steps = 0

    def train_epoch(self, table: RowPointers, order: np.ndarray, offsets: np.ndarray, rate: float) -> float:
        done = self._steps
        self._steps += len(offsets)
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
