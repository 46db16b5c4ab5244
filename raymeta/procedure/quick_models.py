"""Linear models and trees, which are cheap enough to fit for every route, size and inner fold."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from raymeta.models.linear import Linear
from raymeta.models.trees import Forest, Grown
from raymeta.procedure.folds import Panel, Split, StudyData
from raymeta.procedure.recipes import AVERAGE, LINEAR, MODEL_EVIDENCE, TREES, default_unless_beaten
from raymeta.targets import Target
from raymeta.targets.panel_model import raw_of

SHRINKAGES: Sequence[float] = (10.0, 0.0, 100.0, 1000.0)  # the default first
SCREENING_TREES, FINAL_TREES = 50, 200
SCREENING_ROWS, FINAL_ROWS = 2_500, 6_000  # the most that one tree draws

Raws = dict[str, np.ndarray]  # for each kind of model, raw (settings, rows, outputs)


class Tuned(NamedTuple):
    """A kind of model at the settings that the inner folds chose."""

    settings: dict[str, int]  # for each of its members, a place among the penalties or shrinkages
    raw: np.ndarray
    losses: np.ndarray


def fit_quick(
    kind: str, target: Target, X: np.ndarray, y: np.ndarray, seed: int, trees: int, setting: int
) -> Linear | Forest:
    """The model at one of its settings."""
    if kind == TREES:
        return _grow(target, X, y, seed, trees).shrunk(SHRINKAGES[setting])
    return next(linear_models(target, X, y, [target.penalties[setting]]))


def _grow(target: Target, X: np.ndarray, y: np.ndarray, seed: int, trees: int) -> Grown:
    rows = FINAL_ROWS if trees == FINAL_TREES else SCREENING_ROWS
    return target.trees(X, y, trees=trees, seed=seed, most_rows=rows)


def linear_models(
    target: Target, X: np.ndarray, y: np.ndarray, penalties: Sequence[float]
) -> Iterator[Linear]:
    return target.linear(X, y, penalties)


def _at_every_setting(
    kind: str, target: Target, X: np.ndarray, y: np.ndarray, X_valid: np.ndarray, seed: int
) -> list[np.ndarray]:
    if kind == TREES:
        means = _grow(target, X, y, seed, SCREENING_TREES).shrunk(*SHRINKAGES).predict(X_valid)
        return [target.from_response(each) for each in np.hsplit(means, len(SHRINKAGES))]
    return [raw_of(target, each, X_valid) for each in linear_models(target, X, y, target.penalties)]


def screen(
    data: StudyData,
    target: Target,
    split: Split,
    ranking: Panel,
    scale: str,
    sizes: Sequence[int],
    kinds: Sequence[str],
    seed: int,
) -> dict[int, Raws]:
    """What the quick models say of the validation rows, from the first features of `ranking`."""
    preprocessing, X, X_valid = data.prepare_split(split, ranking, scale)
    X, y = target.resample(X, data.y[split.train], seed)

    def raws(columns: int) -> Raws:
        problem = target, X[:, :columns], y, X_valid[:, :columns], seed
        return {kind: np.array(_at_every_setting(kind, *problem), target.raw_dtype) for kind in kinds}

    widths = np.searchsorted(preprocessing.sources, sizes).tolist()
    by_width = {width: raws(width) for width in set(widths)}  # a panel may be shorter than several sizes
    return {size: by_width[width] for size, width in zip(sizes, widths, strict=True)}


def pooled(folds: Sequence[Raws]) -> Raws:
    return {kind: np.concatenate([each[kind] for each in folds], axis=1) for kind in folds[0]}


def tune_quick(target: Target, raws: Raws, y: np.ndarray, groups: np.ndarray) -> dict[str, Tuned]:
    """Each kind at its first setting, unless another beats it, and their average."""
    tuned = {}
    for kind, each in raws.items():
        losses = {setting: target.losses(raw.astype(float), y) for setting, raw in enumerate(each)}
        setting = default_unless_beaten(losses, groups, MODEL_EVIDENCE)
        tuned[kind] = Tuned({kind: setting}, each[setting].astype(float), losses[setting])
    if len(tuned) > 1:
        tuned[AVERAGE] = average_of(target, [tuned[LINEAR], tuned[TREES]], y)
    return tuned


def average_of(target: Target, models: Sequence[Tuned], y: np.ndarray) -> Tuned:
    raw = np.mean([each.raw for each in models], axis=0)
    settings = {kind: setting for each in models for kind, setting in each.settings.items()}
    return Tuned(settings, raw, target.losses(raw, y))
