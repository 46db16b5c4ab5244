"""Linear models and trees, which are cheap enough to fit for every route, size and inner fold."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from raymeta.models.linear import Linear
from raymeta.models.trees import Forest, Grown
from raymeta.procedure.evidence import MODEL_EVIDENCE, default_unless_beaten
from raymeta.procedure.folds import Panel, Split, StudyData, TrainingRows, Validation
from raymeta.procedure.recipes import AVERAGE, LINEAR, TREES
from raymeta.targets import Target

SHRINKAGES: Sequence[float] = (10.0, 0.0, 100.0, 1000.0)  # the default first

Raws = dict[str, np.ndarray]  # for each kind of model, raw (settings, rows, outputs)


class ForestSize(NamedTuple):
    trees: int
    most_rows: int  # that one tree draws

    def grow(self, target: Target, training: TrainingRows, seed: int) -> Grown:
        X, y, _, batch = training
        return target.trees(X, y, batch, trees=self.trees, seed=seed, most_rows=self.most_rows)


SCREENING_FOREST = ForestSize(50, 2_500)
CURVE_FOREST = ForestSize(100, 2_500)  # for the held-out score at each size
FINAL_FOREST = ForestSize(200, 6_000)


class QuickModel(NamedTuple):
    """An unfitted model."""

    kind: str
    setting: int  # a place among the target's penalties, or among the shrinkages
    forest: ForestSize = FINAL_FOREST

    def fit(self, target: Target, training: TrainingRows, free: Sequence[int], seed: int) -> Linear | Forest:
        if self.kind == LINEAR:
            return next(target.linear(training.X, training.y, [target.penalties[self.setting]], free))
        return self.forest.grow(target, training, seed).shrunk(SHRINKAGES[self.setting])


class Validated(NamedTuple):
    """A model as the inner folds saw it: the mean of some quick models and, perhaps, the tuned one."""

    quick: list[QuickModel]
    has_tuned: bool
    raw: np.ndarray
    losses: np.ndarray


def _linear_raws(
    target: Target, training: TrainingRows, X_valid: np.ndarray, free: Sequence[int]
) -> list[np.ndarray]:
    """What the linear model says of `X_valid`, at each penalty."""
    free = [column for column in free if column < X_valid.shape[1]]
    models = target.linear(training.X, training.y, target.penalties, free)
    return [target.from_linear(model.predict(X_valid)) for model in models]


def _tree_raws(target: Target, training: TrainingRows, X_valid: np.ndarray, seed: int) -> list[np.ndarray]:
    """What the trees say of `X_valid`, at each shrinkage."""
    grown = SCREENING_FOREST.grow(target, training, seed)
    means = grown.shrunk(*SHRINKAGES).predict(X_valid)
    return [target.from_response(each) for each in np.hsplit(means, len(SHRINKAGES))]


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
    if not kinds:
        return {}
    preprocessing, X, X_valid = data.prepare_split(split, ranking, scale)
    training = TrainingRows.of(data, target, X, split.train, seed)

    widths = np.searchsorted(preprocessing.sources, sizes).tolist()
    by_width: dict[int, Raws] = {width: {} for width in widths}  # a short panel gives several sizes one width
    for width, raws in by_width.items():
        narrow = training._replace(X=training.X[:, :width])
        for kind in kinds:
            if kind == LINEAR:
                said = _linear_raws(target, narrow, X_valid[:, :width], preprocessing.free)
            else:
                said = _tree_raws(target, narrow, X_valid[:, :width], seed)
            raws[kind] = np.array(said, target.raw_dtype)
    return {size: by_width[width] for size, width in zip(sizes, widths, strict=True)}


def pooled(folds: Sequence[dict[int, Raws]]) -> dict[int, Raws]:
    """What `screen` gave for each inner fold, as if for one fold with all their rows."""
    if not folds:
        return {}
    return {
        size: {kind: np.concatenate([fold[size][kind] for fold in folds], axis=1) for kind in kinds}
        for size, kinds in folds[0].items()
    }


def tune_quick(target: Target, raws: Raws, validation: Validation) -> dict[str, Validated]:
    """Each kind at its first setting, unless another beats it, and their average."""
    models = {}
    for kind, by_setting in raws.items():
        by_setting = by_setting.astype(float)
        losses = {setting: validation.losses(target, raw) for setting, raw in enumerate(by_setting)}
        setting = default_unless_beaten(losses, validation.groups, MODEL_EVIDENCE)
        models[kind] = Validated([QuickModel(kind, setting)], False, by_setting[setting], losses[setting])
    if len(models) > 1:
        models[AVERAGE] = average_of(target, [models[LINEAR], models[TREES]], validation)
    return models


def average_of(target: Target, models: Sequence[Validated], validation: Validation) -> Validated:
    raw = np.mean([model.raw for model in models], axis=0)
    quick = [each for model in models for each in model.quick]
    return Validated(quick, any(model.has_tuned for model in models), raw, validation.losses(target, raw))
