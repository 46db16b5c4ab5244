"""A target's baselines on the study's folds: each is tuned and calibrated on the same inner folds."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from raymeta.analysis.verdict import BATCH_ONLY
from raymeta.engine.plan import Plan, call, gather
from raymeta.procedure.folds import FoldTables, OuterFold, Split, StudyData
from raymeta.seeds import derive_seed
from raymeta.targets.base import Baseline, BaselineData, Target
from raymeta.targets.baselines import LOGISTIC_PENALTIES, linear_baseline

FILTERED_FEATURES = 20  # beside the covariates, where the study sets no size

Raws = dict[str, np.ndarray]  # for each baseline, raw (scales x candidates, rows, outputs)


class _Fit(NamedTuple):
    """One task. Baselines share it, since preparing a wide table costs more than most of them do."""

    split: Split
    baselines: Mapping[str, Baseline]
    seed: int


@dataclass(frozen=True)
class BaselineRun:
    """Baselines that read the same table."""

    baselines: Mapping[str, Baseline]
    target: Target
    tables: FoldTables
    size: int | None = None  # of the study's panel

    @classmethod
    def of_batch(cls, target: Target, data: StudyData) -> "BaselineRun":
        """A linear model of the batch alone."""
        assert data.batch is not None
        batches = StudyData(data.batch[:, None].astype(np.float32), data.y, data.groups, categorical=(0,))
        baseline = linear_baseline(target, LOGISTIC_PENALTIES)
        return cls({BATCH_ONLY: baseline}, target, FoldTables(batches))

    def task_count(self, fold: OuterFold) -> int:
        return len(self._outer_fits(fold)) + len(fold.inner) + 1

    def plan(self, fold: OuterFold) -> Plan[dict[str, np.ndarray]]:
        """Each one's predictions for the held-out rows. No fit waits for another."""
        data, outer = self.tables.of(fold.outer), self._outer_fits(fold)
        inner = [_Fit(split, self.baselines, fold.seed) for split in fold.inner]
        size = self.size or FILTERED_FEATURES + len(data.value.keep)
        raws = yield from gather(call(_learn, self.target, data, fit, size) for fit in outer + inner)
        return (yield from call(_answer, self.target, data, fold, raws[: len(outer)], raws[len(outer) :]))

    def _outer_fits(self, fold: OuterFold) -> list[_Fit]:
        fits = []
        for piece in range(max(each.pieces for each in self.baselines.values())):
            unfinished = {name: each for name, each in self.baselines.items() if each.pieces > piece}
            fits.append(_Fit(fold.outer, unfinished, derive_seed(fold.seed, "piece", piece)))
        return fits


def _learn(target: Target, data: StudyData, fit: _Fit, size: int) -> Raws:
    raws: dict[str, list[np.ndarray]] = {name: [] for name in fit.baselines}
    for scale in sorted({scale for each in fit.baselines.values() for scale in each.scales}):
        preprocessing, X, X_valid = data.prepare_split(fit.split, None, scale)
        y, batch = data.y[fit.split.train], data.hidden_batch(fit.split.train)
        training = BaselineData(X, y, X_valid, preprocessing.sources, size, fit.seed, data.keep, batch)
        for name, baseline in fit.baselines.items():
            if scale in baseline.scales:
                raws[name] += baseline.learner(training, baseline.candidates)
    return {name: np.array(each, target.raw_dtype) for name, each in raws.items()}


def _answer(
    target: Target, data: StudyData, fold: OuterFold, pieces: list[Raws], inner_folds: list[Raws]
) -> dict[str, np.ndarray]:
    predictions, y = {}, data.y[fold.validation_rows]
    for name in inner_folds[0]:
        inner = np.concatenate([each[name] for each in inner_folds], axis=1, dtype=float)
        best = np.argmin([target.losses(raw, y).mean() for raw in inner])
        held_out = np.mean([each[name][best] for each in pieces if name in each], axis=0, dtype=float)
        predictions[name] = fold.calibrate(data, target, inner[best]).predict(held_out)
    return predictions
