"""What a careful user would try first on each kind of outcome. Classes count equally in all of them."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from raymeta.data.splits import subsample
from raymeta.models import logistic
from raymeta.models.columns import Columns, descending
from raymeta.models.linear import Gaussian
from raymeta.models.newton import lasso_path
from raymeta.models.outcome_scale import OutcomeScale
from raymeta.models.risk_sets import RiskSets
from raymeta.models.trees.binned import Binned, boosted_probabilities, forest_predictions
from raymeta.preprocessing.scales import ROBUST
from raymeta.targets.base import Baseline, BaselineData, Response, Target

TREES = 50  # in each piece of a forest
FOREST_PIECES = 4
MOST_TRIED = 100  # columns at a split of a regression tree, or the root of their number if that is more
TREE_SCALES = (ROBUST,)  # trees see only the order of values, and on this scale even bins keep it best

LOGISTIC_PENALTIES = (1000.0, 100.0, 10.0, 1.0, 0.1)  # 1 over scikit-learn's C
RIDGE_PENALTIES = tuple(np.geomspace(100, 1e-3, 11))  # for each column
RIDGE_COX_PENALTIES = tuple(np.geomspace(30, 0.01, 8))  # for each column

# Shares of the least penalty that leaves every coefficient 0.
LASSO_SHARES = tuple(np.geomspace(1, 1e-3, 60))
LOGISTIC_LASSO_SHARES = tuple(1.4**-step for step in range(1, 16))
# The logistic path is followed on the best columns, and on a sample of the rows.
LASSO_COLUMNS = 1_000
LASSO_ROWS = 10_000

BOOSTED_FEATURES = 50
BOOSTING_STAGES = (0.2, 0.5, 1.0)  # shares of the rounds
FEW_ROWS = 2_000  # below this, fewer and larger steps of boosting do as well
FEW_ROUNDS, ROUNDS = 30, 100


def for_classes(target: Target) -> dict[str, Baseline]:
    return {
        "logistic": linear_baseline(target, LOGISTIC_PENALTIES),
        "filter-logistic": Baseline(partial(_filter_logistic, target), LOGISTIC_PENALTIES),
        "lasso": Baseline(partial(_lasso_logistic, target), LOGISTIC_PENALTIES),
        "gradient-boosting": Baseline(partial(_boosting, target), BOOSTING_STAGES, scales=TREE_SCALES),
        "random-forest": Baseline(partial(_class_forest, target), pieces=FOREST_PIECES, scales=TREE_SCALES),
    }


def for_numbers(target: Target) -> dict[str, Baseline]:
    return {
        "ridge": Baseline(partial(_ridge, target), RIDGE_PENALTIES),
        "lasso": Baseline(_lasso, LASSO_SHARES),
        "random-forest": Baseline(_number_forest, pieces=FOREST_PIECES, scales=TREE_SCALES),
    }


def for_survival(target: Target) -> dict[str, Baseline]:
    return {
        "ridge-cox": Baseline(partial(_ridge, target), RIDGE_COX_PENALTIES),
        "lasso-cox": Baseline(_lasso_cox, LASSO_SHARES),
    }


def linear_baseline(target: Target, penalties: Sequence[float]) -> Baseline:
    """The target's linear model on every feature."""
    return Baseline(partial(linear_raws, target), penalties)


def linear_raws(target: Target, data: BaselineData, penalties: Sequence[float]) -> Iterator[np.ndarray]:
    for model in target.linear(data.X, data.y, penalties, data.free):
        yield target.from_linear(model.predict(data.X_valid))


def _ridge(target: Target, data: BaselineData, penalties: Sequence[float]) -> Iterator[np.ndarray]:
    return linear_raws(target, data, [each * data.X.shape[1] for each in penalties])


# Classes


def _filter_logistic(target: Target, data: BaselineData, penalties: Sequence[float]) -> Iterator[np.ndarray]:
    return linear_raws(target, _best_by_f_test(data, data.size), penalties)


def _lasso_logistic(target: Target, data: BaselineData, penalties: Sequence[float]) -> Iterator[np.ndarray]:
    """The features of the L1 path where it reaches the panel's size, then logistic regression on them."""
    data = _best_by_f_test(data, max(LASSO_COLUMNS, data.size))
    return linear_raws(target, data.with_features(_lasso_features(data), data.size), penalties)


def _lasso_features(data: BaselineData) -> np.ndarray:
    features = np.unique(data.sources)
    if len(features) <= data.size:
        return features
    rows = subsample(data.y, None, LASSO_ROWS, 0)
    for coefficients in logistic.lasso_path(data.X[rows], data.y[rows], LOGISTIC_LASSO_SHARES, data.free):
        strengths = np.bincount(data.sources, np.abs(coefficients).sum(axis=0))
        entered = np.count_nonzero(strengths)
        if entered >= data.size:
            break
    return descending(strengths)[:entered] if entered else data.sources[:1]


def _boosting(target: Target, data: BaselineData, stages: Sequence[float]) -> Iterator[np.ndarray]:
    data = _best_by_f_test(data, max(BOOSTED_FEATURES, data.size))
    present, codes, counts = np.unique(data.y, return_inverse=True, return_counts=True)
    leaf = int(np.clip(len(codes) // 10, 2, 20))
    if len(codes) < FEW_ROWS:
        rounds = FEW_ROUNDS
        staged = boosted_probabilities(Binned.of(data.X, data.X_valid), codes, rate=0.2, leaf=leaf)
    else:
        rounds, staged = ROUNDS, _boosting_on_many_rows(data, codes)
    to_classes = target.response(present).values
    wanted = [round(stage * rounds) for stage in stages]
    for done, probabilities in zip(range(1, rounds + 1), staged, strict=False):
        if done in wanted:
            # Balanced after the fit, as weighting the rows would take ten times as long.
            odds = probabilities / counts
            yield odds / odds.sum(axis=1, keepdims=True) @ to_classes


def _boosting_on_many_rows(data: BaselineData, codes: np.ndarray) -> Iterator[np.ndarray]:
    """scikit-learn's, which is as fast here as ours would be. It takes a category as one column."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    features, widths = np.unique(data.sources, return_counts=True)
    categories = [data.sources == feature for feature in features[widths > 2]]
    plain = np.isin(data.sources, features[widths <= 2])

    def with_levels(X: np.ndarray) -> np.ndarray:
        return np.column_stack([*(X[:, columns].argmax(axis=1) for columns in categories), X[:, plain]])

    model = HistGradientBoostingClassifier(
        max_iter=ROUNDS,
        early_stopping=False,
        categorical_features=list(range(len(categories))) or None,
        random_state=data.seed,
    )
    return model.fit(with_levels(data.X), codes).staged_predict_proba(with_levels(data.X_valid))


def _class_forest(target: Target, data: BaselineData, _: Sequence[None]) -> Iterator[np.ndarray]:
    bins, tried = Binned.of(data.X, data.X_valid), int(data.X.shape[1] ** 0.5)
    response = target.response(data.y).levelled(data.batch)
    votes = forest_predictions(bins, *response, trees=TREES, tried=tried, seed=data.seed).clip(min=0)
    classes = votes.shape[1]
    yield (votes + 1 / TREES) / (1 + classes / TREES)  # no vote at all is not a probability of 0


def _best_by_f_test(data: BaselineData, count: int) -> BaselineData:
    if data.sources[-1] < count:
        return data
    _, codes = np.unique(data.y, return_inverse=True)  # a rare class may be missing from these rows
    columns = Columns.of(data.X, codes)
    order = descending(columns.variance_between_strata())
    return data.with_features(columns.features_in(order, data.sources), count)


# Numbers and survival


def _lasso(data: BaselineData, shares: Sequence[float]) -> Iterator[np.ndarray]:
    scale = OutcomeScale.of(data.y)
    path = lasso_path(data.X, Gaussian(scale.standardize(data.y)), shares, data.free)
    return map(scale.restore, _within_size(path, data, len(shares)))


def _lasso_cox(data: BaselineData, shares: Sequence[float]) -> Iterator[np.ndarray]:
    return _within_size(lasso_path(data.X, RiskSets(data.y), shares, data.free), data, len(shares))


def _within_size(path: Iterable[np.ndarray], data: BaselineData, steps: int) -> Iterator[np.ndarray]:
    """A lasso path's linear predictors for the validation rows. Past the study's size, it stays as it was."""
    predictors = np.zeros((len(data.X_valid), 1))
    for coefficients in path:
        used = np.flatnonzero(coefficients)
        if len(np.unique(data.sources[used])) > data.size:
            break
        predictors = data.X_valid[:, used] @ coefficients[used, None]
        steps -= 1
        yield predictors
    yield from [predictors] * steps


def _number_forest(data: BaselineData, _: Sequence[None]) -> Iterator[np.ndarray]:
    rows, columns = data.X.shape
    tried = int(max(1, min(columns / 3, MOST_TRIED), columns**0.5))
    bins, scale = Binned.of(data.X, data.X_valid), OutcomeScale.of(data.y)
    response = Response(scale.standardize(data.y)[:, None], np.ones(rows)).levelled(data.batch)
    yield scale.restore(forest_predictions(bins, *response, trees=TREES, tried=tried, seed=data.seed))
