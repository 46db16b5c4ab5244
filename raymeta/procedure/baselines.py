"""A target's baselines on the study's folds: each is tuned and calibrated on the same inner folds."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from raymeta.analysis.verdict import BATCH_ONLY, KEPT_ONLY
from raymeta.data.dataset import Dataset
from raymeta.engine.plan import Plan, call, gather, wait
from raymeta.preprocessing.scales import STANDARD
from raymeta.procedure.folds import FoldTables, OuterFold, Panel, Split, StudyData
from raymeta.procedure.quick_models import linear_raws
from raymeta.seeds import derive_seed
from raymeta.targets.base import Baseline, BaselineData, Target

FILTERED_FEATURES = 20  # where the study sets no size
PENALTIES = (1000.0, 100.0, 10.0, 1.0, 0.1)


@dataclass(frozen=True)
class BaselineRun:
    baseline: Baseline
    target: Target
    tables: FoldTables
    size: int
    panel: Panel = None
    scales: Sequence[str] = (STANDARD,)

    def task_count(self, fold: OuterFold) -> int:
        return len(fold.inner) + self.baseline.pieces + 1

    def plan(self, fold: OuterFold) -> Plan[np.ndarray]:
        """The predictions for the held-out rows. No fit waits for another."""
        if self.baseline.pieces == 1:
            # A baseline in pieces has the longest tasks, so the others let those start first.
            for _ in range(len(fold.inner) + 1):
                yield from wait([], 0)
        data = self.tables.of(fold.outer)
        seeds = [derive_seed(fold.seed, "piece", piece) for piece in range(self.baseline.pieces)]
        fits = [(fold.outer, seed) for seed in seeds] + [(split, fold.seed) for split in fold.inner]
        raw = yield from gather(
            call(_learn, self.baseline, self.target, data, split, self.panel, self.scales, self.size, seed)
            for split, seed in fits
        )
        held_out = np.mean(raw[: len(seeds)], axis=0)
        inner = np.concatenate(raw[len(seeds) :], axis=1)
        return (yield from call(_answer, self.target, data, fold, inner, held_out))


def baselines_for(
    dataset: Dataset, target: Target, tables: FoldTables, panel_size: int | None
) -> dict[str, BaselineRun]:
    """Every baseline that needs fitting."""
    size = panel_size or FILTERED_FEATURES
    runs = {name: BaselineRun(each, target, tables, size) for name, each in target.baselines().items()}
    linear = Baseline(partial(_linear, target), PENALTIES)
    if dataset.keep:
        runs[KEPT_ONLY] = BaselineRun(linear, target, tables, size, np.array(dataset.keep), target.scales)
    if dataset.batch is not None:
        batches = StudyData(dataset.batch[:, None].astype(np.float32), dataset.y, dataset.groups, (0,))
        runs[BATCH_ONLY] = BaselineRun(linear, target, FoldTables(batches), size)
    return runs


def _linear(target: Target, data: BaselineData, penalties: Sequence[float]) -> list[np.ndarray]:
    return linear_raws(target, data.X, data.y, data.X_valid, penalties)


def _learn(
    baseline: Baseline,
    target: Target,
    data: StudyData,
    split: Split,
    panel: Panel,
    scales: Sequence[str],
    size: int,
    seed: int,
) -> np.ndarray:
    """Raw (scales x candidates, validation rows, outputs)."""
    raws: list[np.ndarray] = []
    for scale in scales:
        preprocessing, X, X_valid = data.prepare_split(split, panel, scale)
        training = BaselineData(X, data.y[split.train], X_valid, preprocessing.sources, size, seed)
        raws += baseline.learner(training, baseline.candidates)
    return np.array(raws, target.raw_dtype)


def _answer(
    target: Target, data: StudyData, fold: OuterFold, inner: np.ndarray, held_out: np.ndarray
) -> np.ndarray:
    inner, held_out = inner.astype(float), held_out.astype(float)
    best = np.argmin([target.losses(raw, data.y[fold.validation_rows]).mean() for raw in inner])
    return fold.calibrate(data, target, inner[best]).predict(held_out[best])
