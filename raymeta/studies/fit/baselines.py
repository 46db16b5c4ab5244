"""What a careful user would try first, on the same folds: scaled, class-weighted, tuned and calibrated."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from raymeta.data.dataset import Dataset
from raymeta.engine.plan import Plan, Shared, call, gather
from raymeta.estimators.calibration import FLOOR
from raymeta.estimators.classifiers import make_classifier, raw_probabilities
from raymeta.selection.filters import rank_features
from raymeta.studies.fit.parts import Part, Split, Table

NAMES = ("majority", "logistic", "filter-logistic", "random-forest", "kept-only", "batch-only")
PENALTIES = (0.001, 0.01, 0.1, 1.0, 10.0)  # scikit-learn's C
FILTERED_FEATURES = 20  # where the study sets no size
TREES, CALIBRATION_TREES = 200, 50

Answer = tuple[np.ndarray, np.ndarray]  # probabilities and predicted classes of a part's held-out rows
# (table, split, settings, seed) -> for each setting, probabilities for the split's validation rows
Learner = Callable[[Table, Split, Sequence[float], int], list[np.ndarray]]


@dataclass(frozen=True)
class Baseline:
    table: Shared[Table]
    learner: Learner
    candidates: Sequence[float] = PENALTIES
    refit_with: float | None = None  # instead of the best candidate

    def plan(self, part: Part) -> Plan[Answer]:
        inner = yield from gather(
            call(self.learner, self.table, split, self.candidates, part.seed) for split in part.inner
        )
        raw: np.ndarray = np.concatenate(inner, axis=1)  # (candidates, rows, classes)
        labels = self.table.value.labels[part.validation_rows]
        losses = -np.log(np.maximum(raw[:, np.arange(len(labels)), labels], FLOOR)) / part.shares[labels]
        best = int(losses.sum(axis=1).argmin())
        setting = self.refit_with or self.candidates[best]
        return (yield from call(_answer, self.learner, self.table, part, setting, raw[best]))


def _answer(learner: Learner, table: Table, part: Part, setting: float, validation: np.ndarray) -> Answer:
    (held_out,) = learner(table, part.outer, [setting], part.seed)
    calibration = part.calibrate(table, validation, balanced=True)
    probabilities = calibration.apply(held_out)
    return probabilities, calibration.decide(probabilities)


def baselines_for(dataset: Dataset, table: Shared[Table], panel_size: int | None) -> dict[str, Baseline]:
    """Every baseline that needs fitting."""
    baselines = {
        "logistic": Baseline(table, _logistic),
        "filter-logistic": Baseline(table, partial(_filter_logistic, size=panel_size or FILTERED_FEATURES)),
        "random-forest": Baseline(table, _forest, [CALIBRATION_TREES], refit_with=TREES),
    }
    if dataset.keep:
        baselines["kept-only"] = Baseline(table, partial(_logistic, panel=np.array(dataset.keep)))
    if dataset.batch is not None:
        batches = Table(dataset.batch[:, None].astype(np.float32), dataset.labels, dataset.groups, (0,))
        baselines["batch-only"] = Baseline(Shared(batches), _logistic)
    return baselines


def majority(part: Part) -> Answer:
    rows = len(part.outer.valid)
    return np.tile(part.shares, (rows, 1)), np.full(rows, part.shares.argmax())


def _logistic(
    table: Table, split: Split, penalties: Sequence[float], seed: int, panel: np.ndarray | None = None
) -> list[np.ndarray]:
    X, X_valid = table.prepare_split(split, panel)
    return list(_penalty_path(*_in_row_space(X, X_valid), table, split, penalties))


def _filter_logistic(
    table: Table, split: Split, penalties: Sequence[float], seed: int, size: int
) -> list[np.ndarray]:
    preprocessor, X = table.prepare(split.train)
    best = rank_features(
        X, table.labels[split.train], method="f-test", count=size, sources=preprocessor.sources_
    )
    return _logistic(table, split, penalties, seed, np.sort(best))


def _penalty_path(
    X: np.ndarray, X_valid: np.ndarray, table: Table, split: Split, penalties: Sequence[float]
) -> Iterator[np.ndarray]:
    model = make_classifier("logistic", 0).set_params(warm_start=True)
    for penalty in penalties:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.set_params(C=penalty).fit(X, table.labels[split.train])
        yield raw_probabilities(model, X_valid, table.labels.max() + 1)


def _in_row_space(X: np.ndarray, X_valid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A wide table in a basis of its training rows. L2-penalised weights lie there, so nothing changes."""
    if X.shape[1] <= len(X):
        return X, X_valid
    squares, directions = np.linalg.eigh((X @ X.T).astype(float))
    real = squares > 1e-6 * squares[-1]
    if not real.any():
        return X, X_valid
    lengths, directions = np.sqrt(squares[real]), directions[:, real]
    return directions * lengths, (X_valid @ X.T) @ directions / lengths


def _forest(table: Table, split: Split, sizes: Sequence[float], seed: int) -> list[np.ndarray]:
    X, X_valid = table.prepare_split(split)
    (trees,) = sizes
    forest = make_classifier("random-forest", seed, rows=len(X)).set_params(n_estimators=trees)
    votes = raw_probabilities(forest.fit(X, table.labels[split.train]), X_valid, table.labels.max() + 1)
    # No vote at all is not a probability of 0.
    return [(votes + 1 / CALIBRATION_TREES) / (1 + votes.shape[1] / CALIBRATION_TREES)]
