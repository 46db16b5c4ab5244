"""What the folds' models rely on, measured on their held-out rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from raymeta.analysis.scores import Predictions, summarize
from raymeta.analysis.verdict import MODEL, paired_difference
from raymeta.data.dataset import Dataset
from raymeta.data.preprocess import Preprocessor
from raymeta.data.splits import subsample
from raymeta.results.folder import ResultsFolder
from raymeta.results.models import load_model
from raymeta.seeds import derive_seed
from raymeta.selection.filters import rank_features
from raymeta.studies.fit.folds import fold_name
from raymeta.targets.panel_model import PanelModel

_MOST_FEATURES = 100
_ROWS = 10_000
_CELLS_A_FEATURE = 200_000  # in a fold's shuffled copies
_MOST_SHUFFLES = 20
_SIZES = (1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30, 40, 50, 70, _MOST_FEATURES)


class _Fold(NamedTuple):
    repeat: int
    number: int
    held_out: np.ndarray  # positions in `HeldOut.rows`
    model: PanelModel
    columns: np.ndarray  # the model's features, in the data set
    training: np.ndarray  # rows of the data set
    examined: np.ndarray  # those of `columns` that the training rows rank best


@dataclass(frozen=True)
class HeldOut:
    """A fit's folds and their saved models. Of a large data set, only `rows` are used."""

    dataset: Dataset
    every_fold: np.ndarray  # (repeats, n)
    rows: np.ndarray
    folds: list[_Fold]
    seed: int

    @classmethod
    def of(cls, folder: ResultsFolder, dataset: Dataset, seed: int) -> "HeldOut":
        by_repeat = folder.read_table("predictions.csv").groupby("repeat")["fold"]
        every_fold = np.array([folds.to_numpy() for _, folds in by_repeat])
        # Each class of each fold keeps some rows, so that every training part still holds every class.
        strata = dataset.labels * (every_fold.max() + 1) + every_fold[0]
        rows = subsample(strata, dataset.groups, _ROWS, derive_seed(seed, "explained rows"))
        names, folds = pd.Index(dataset.names), []
        for repeat, numbers in enumerate(every_fold[:, rows]):
            for number in np.unique(numbers).tolist():
                model = load_model(folder.path / "model" / fold_name(repeat, number))
                columns = names.get_indexer(model.features)
                held_out, training = np.flatnonzero(numbers == number), rows[numbers != number]
                examined = strongest(dataset, training, columns)
                folds.append(_Fold(repeat, number, held_out, model, columns, training, examined))
        return cls(dataset, every_fold, rows, folds, seed)


def strongest(dataset: Dataset, rows: np.ndarray, features: np.ndarray) -> np.ndarray:
    """As many of `features` as can be examined: those with the largest F statistic on `rows`."""
    if len(features) <= _MOST_FEATURES:
        return features
    values = dataset.values[np.ix_(rows, features)].astype(np.float32)
    preprocessor = _preprocessor(dataset, features).fit(values)
    table, sources = preprocessor.transform(values), preprocessor.sources_
    return features[
        rank_features(table, dataset.labels[rows], method="f-test", count=_MOST_FEATURES, sources=sources)
    ]


def _preprocessor(dataset: Dataset, features: np.ndarray) -> Preprocessor:
    return Preprocessor(categorical=np.flatnonzero(np.isin(features, list(dataset.categories))).tolist())


def importance(held_out: HeldOut, features: list[int]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """How much worse predictions get when each of `features` is shuffled: over all classes, and in each.

    `mean`, `low` and `high` are the rise in the Brier score. It ranks the features, because on a few hundred
    rows the fall in accuracy, which is also given, is mostly noise.
    """
    dataset, rows = held_out.dataset, held_out.rows
    labels = dataset.labels[rows]
    harms = np.zeros((len(features), 2, len(held_out.every_fold), len(rows)))
    chosen = np.zeros(len(features), dtype=int)
    for fold in held_out.folds:
        for index, harm in _harms(held_out, fold, features):
            harms[index][:, fold.repeat, fold.held_out] = harm
            chosen[index] += 1

    def summed_up(harm: np.ndarray, among: np.ndarray, accuracy: str) -> dict[str, float]:
        difference = partial(
            paired_difference,
            labels=labels[among],
            patients=dataset.patients[rows[among]],
            folds=held_out.every_fold[:, rows[among]],
            test_share=1 / (held_out.every_fold.max() + 1),
        )
        squared, wrong = harm[..., among]
        rise, fall = difference(squared, step=np.abs(squared).max()), difference(wrong)
        ends = {f"{accuracy}_{end}": fall[end] for end in ("low", "high")}
        return {key: rise[key] for key in ("mean", "low", "high")} | {accuracy: fall["mean"]} | ends

    overall, by_class = [], []
    for feature, count, harm in zip(features, chosen, harms, strict=True):
        name = dataset.names[feature]
        overall.append({"feature": name, "folds": count} | summed_up(harm, labels >= 0, "balanced_accuracy"))
        for code, label in enumerate(dataset.classes):
            by_class.append(
                {"feature": name, "class": label} | summed_up(harm, labels == code, "sensitivity")
            )
    ranked = pd.DataFrame(overall).sort_values("mean", ascending=False, kind="stable", ignore_index=True)
    return ranked, pd.DataFrame(by_class)


def _harms(held_out: HeldOut, fold: _Fold, features: list[int]) -> Iterator[tuple[int, np.ndarray]]:
    """For each of `features` that the fold uses: its index, and what shuffling adds to the rows' errors."""
    rows = held_out.rows[fold.held_out]
    values = held_out.dataset.values[np.ix_(rows, fold.columns)].astype(np.float32)
    labels = held_out.dataset.labels[rows]
    truth = np.eye(len(held_out.dataset.classes))[labels]

    def errors(table: np.ndarray) -> np.ndarray:
        """(2, rows): the squared error from 0 to 1, and how often the class is wrong, over the copies."""
        predictions = fold.model.predict(table)
        probabilities, predicted = predictions[:, :-1], predictions[:, -1]
        squared = ((probabilities.reshape(-1, *truth.shape) - truth) ** 2).sum(axis=-1) / 2
        wrong = predicted.reshape(-1, len(rows)) != labels
        return np.array([squared.mean(axis=0), wrong.mean(axis=0)])

    intact = errors(values)
    shuffles = int(np.clip(_CELLS_A_FEATURE // values.size, 1, _MOST_SHUFFLES))
    generator = np.random.default_rng(derive_seed(held_out.seed, "shuffles", fold.repeat, fold.number))
    order = np.concatenate([generator.permutation(len(rows)) for _ in range(shuffles)])
    copies = np.tile(values, (shuffles, 1))
    for index, column in enumerate(pd.Index(fold.columns).get_indexer(features)):
        if features[index] in fold.examined:
            copies[:, column] = values[order, column]
            yield index, errors(copies) - intact
            copies[:, column] = np.tile(values[:, column], shuffles)


def panel_size(held_out: HeldOut) -> pd.DataFrame:
    """Held-out scores of logistic regressions on ever fewer of each fold's features."""
    dataset, rows = held_out.dataset, held_out.rows
    largest = max(len(fold.examined) for fold in held_out.folds)
    sizes = [largest, *(size for size in reversed(_SIZES) if size < largest)]
    probabilities = np.zeros((len(sizes), len(held_out.every_fold), len(rows), len(dataset.classes)))
    for fold in held_out.folds:
        probabilities[:, fold.repeat, fold.held_out] = _shrinking(held_out, fold, sizes)
    table = []
    for size, each in zip(sizes, probabilities, strict=True):
        scores = summarize(
            dataset.labels[rows],
            dataset.patients[rows],
            held_out.every_fold[:, rows],
            {MODEL: Predictions(each, each.argmax(axis=-1))},  # class weights have divided by the shares
            dataset.classes,
            dataset.positive,
        )["scores"][MODEL]
        table += [
            {"size": size, "metric": metric} | scores[metric] for metric in ("balanced_accuracy", "auc")
        ]
    return pd.DataFrame(table).sort_values("size", kind="stable", ignore_index=True)


def _shrinking(held_out: HeldOut, fold: _Fold, sizes: list[int]) -> np.ndarray:
    """Probabilities (sizes, held-out rows, classes), by recursive elimination on the fold's training rows."""
    dataset, features = held_out.dataset, fold.examined
    values, labels = dataset.values[np.ix_(fold.training, features)], dataset.labels[fold.training]
    preprocessor = _preprocessor(dataset, features).fit(values)
    known, sources = preprocessor.transform(values), np.asarray(preprocessor.sources_)
    unseen = preprocessor.transform(dataset.values[np.ix_(held_out.rows[fold.held_out], features)])

    def fit(kept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The held-out probabilities from the features `kept`, and those features, strongest first."""
        columns = np.isin(sources, kept)
        model = LogisticRegression(C=0.3, class_weight="balanced", max_iter=1000).fit(
            known[:, columns], labels
        )
        weight = np.bincount(sources[columns], (model.coef_**2).sum(axis=0), len(features))
        return model.predict_proba(unseen[:, columns]), kept[np.argsort(-weight[kept], kind="stable")]

    ranked, by_size = fit(np.arange(len(features)))[1], []
    for size in sizes:
        probabilities, ranked = fit(ranked[:size])
        by_size.append(probabilities)
    return np.array(by_size)
