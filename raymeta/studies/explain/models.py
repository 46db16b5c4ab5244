"""What the folds' models rely on, measured on their held-out rows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from raymeta.analysis.estimates import rows_by_code
from raymeta.analysis.intervals import Sampling
from raymeta.data.dataset import Dataset
from raymeta.data.schema import Task
from raymeta.data.splits import subsample
from raymeta.engine.plan import Plan, Shared, call, gather
from raymeta.procedure.folds import Split, StudyData, fold_name
from raymeta.results.folder import ResultsFolder
from raymeta.results.models import load_model
from raymeta.seeds import derive_seed
from raymeta.selection.filters import rank_features
from raymeta.studies.explain.outcomes import EXPLAINERS, Explainer
from raymeta.targets import Target, target_of
from raymeta.targets.panel_model import PanelModel

_MOST_FEATURES = 100
_ROWS = 10_000
_CELLS_A_FEATURE = 200_000  # in a fold's shuffled copies
_MOST_SHUFFLES = 20
_FEATURES_A_TASK = 5
_SIZES = (1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30, 40, 50, 70, _MOST_FEATURES)


class _Fold(NamedTuple):
    repeat: int
    number: int
    split: Split  # of `HeldOut.rows`
    model: Shared[PanelModel]
    columns: np.ndarray  # the model's features, in the data set
    examined: np.ndarray  # those of `columns` that the training rows rank best
    held: Shared[np.ndarray]  # the held-out rows of `columns`, as the fit gave them to the model
    batch: np.ndarray | None  # of those rows
    table: Shared[StudyData]  # `HeldOut.rows` of the `examined`


@dataclass(frozen=True)
class HeldOut:
    """A fit's folds and their saved models. Of a large data set, only `rows` are used."""

    names: list[str]  # of every feature
    rows: np.ndarray
    folds: list[_Fold]
    explainer: Explainer
    seed: int

    @classmethod
    def of(cls, folder: ResultsFolder, shared: Shared[Dataset], examined: int, seed: int) -> "HeldOut":
        """`examined` counts the features of the final panel whose importance is measured."""
        dataset, by_repeat = shared.value, folder.read_table("predictions.csv").groupby("repeat")["fold"]
        every_fold = np.array([folds.to_numpy() for _, folds in by_repeat])
        # Each stratum of each fold keeps some rows, so that every training set still holds every class.
        strata = target_of(dataset).strata(dataset.y) * (every_fold.max() + 1) + every_fold[0]
        rows = subsample(strata, dataset.groups, _ROWS, derive_seed(seed, "explained rows"))
        names, whole, folds = pd.Index(dataset.names), StudyData.of(dataset), []
        sites = None if dataset.batch is None else dataset.batch[rows]
        # Only batches can part a patient. Other folds stay as saved, however the rows are grouped now.
        groups = dataset.groups if folder.study["settings"]["folds"] == "batch" else np.arange(len(dataset.y))
        for repeat, numbers in enumerate(every_fold):
            for number in np.unique(numbers[rows]).tolist():
                model = load_model(folder.path / "model" / fold_name(repeat, number))
                columns = names.get_indexer(model.features)
                data = whole.narrowed(columns).for_fold(Split.holding_out(numbers == number, groups).train)
                data = replace(
                    data, values=data.values[rows], y=data.y[rows], groups=data.groups[rows], batch=sites
                )
                split = Split.holding_out(numbers[rows] == number, groups[rows])
                best = strongest(data, split.train, np.arange(len(columns)), dataset.task)
                held, table = Shared(data.values[split.valid].astype(np.float32)), Shared(data.narrowed(best))
                batch = None if sites is None else sites[split.valid]
                folds.append(
                    _Fold(repeat, number, split, Shared(model), columns, columns[best], held, batch, table)
                )
        sampling = Sampling.of(dataset.groups[rows], every_fold[:, rows], sites=sites)
        share_selected = examined / len(dataset.fixed_panel or dataset.names)
        explainer = EXPLAINERS[dataset.task](dataset.y[rows], dataset.classes, sampling, share_selected)
        return cls(dataset.names, rows, folds, explainer, seed)


def strongest(data: StudyData, rows: np.ndarray, features: np.ndarray, task: Task) -> np.ndarray:
    """As many of `features` as can be examined: those that go most with the outcome on `rows`."""
    if len(features) <= _MOST_FEATURES:
        return features
    preprocessing, X = data.prepare(rows, features)
    options: dict[str, Any] = {"count": _MOST_FEATURES, "sources": preprocessing.sources, "task": task}
    return features[rank_features(X, data.y[rows], method="f-test", **options)]


def importance(held_out: HeldOut, features: list[int]) -> Plan[dict[str, pd.DataFrame]]:
    """How much worse predictions get when each of `features` is shuffled. The first table is ranked."""
    tasks = []
    for fold in held_out.folds:
        used = [feature for feature in features if feature in fold.examined]
        tasks += [
            (fold, used[n : n + _FEATURES_A_TASK]) for n in range(0, max(len(used), 1), _FEATURES_A_TASK)
        ]
    found = yield from gather(
        call(
            harms_of,
            fold.held,
            fold.split.valid,
            held_out.explainer,
            fold.model,
            pd.Index(fold.columns).get_indexer(some),
            fold.table.value.values[:, pd.Index(fold.examined).get_indexer(some)],
            derive_seed(held_out.seed, "shuffles", fold.repeat, fold.number),
            fold.batch,
        )
        for fold, some in tasks
    )
    repeats, rows = held_out.explainer.sampling.folds.shape
    harms = {feature: np.zeros((found[0].shape[1], rows)) for feature in features}
    for (fold, some), each in zip(tasks, found, strict=True):
        for feature, harm in zip(some, each, strict=True):
            harms[feature][:, fold.split.valid] += harm / repeats
    tables: dict[str, list[dict[str, object]]] = {}
    for feature, harm in harms.items():
        folds = {"folds": sum(feature in fold.examined for fold in held_out.folds)}
        for table, records in held_out.explainer.importance(harm).items():
            first = {
                "feature": held_out.names[feature],
                **(folds if table == "importance" else {}),
            }
            tables.setdefault(table, []).extend(first | record for record in records)
    frames = {name: pd.DataFrame(records) for name, records in tables.items()}
    ranked = frames["importance"].sort_values("mean", ascending=False, kind="stable", ignore_index=True)
    return frames | {"importance": ranked}


def harms_of(
    values: np.ndarray,
    rows: np.ndarray,
    explainer: Explainer,
    model: PanelModel,
    columns: np.ndarray,
    donors: np.ndarray,
    seed: int,
    batch: np.ndarray | None = None,
) -> np.ndarray:
    """(columns, kinds, rows): what shuffling each of `columns` adds to the errors of the held-out `rows`.

    The model is given `values` and `batch` for those rows. `donors` are the `columns` in every row.
    """
    y = explainer.y[rows]

    def errors(table: np.ndarray) -> np.ndarray:
        predictions = model.predict(table, None if batch is None else np.resize(batch, len(table)))
        return explainer.errors(y, predictions.reshape(-1, len(y), predictions.shape[1]))

    shuffles = int(np.clip(_CELLS_A_FEATURE // values.size, 1, _MOST_SHUFFLES))
    order = donors_of(rows, explainer.sampling.sites, shuffles, seed).ravel()
    intact, copies = errors(values), np.tile(values, (shuffles, 1))
    harms = np.empty((len(columns), *intact.shape))
    for index, column in enumerate(columns):
        copies[:, column] = donors[order, index]
        harms[index] = errors(copies) - intact
        copies[:, column] = np.tile(values[:, column], shuffles)
    return harms


def donors_of(rows: np.ndarray, sites: np.ndarray, shuffles: int, seed: int) -> np.ndarray:
    """(shuffles, rows): whose value each of the held-out `rows` gets.

    With several `sites` it is any row of the same site, as a fold may hold too few of them. A feature that
    only marks the site then does not change.
    """
    generator, donors = np.random.default_rng(seed), np.empty((shuffles, len(sites)), dtype=int)
    for pool in rows_by_code(sites) if sites.any() else [rows]:
        donors[:, pool] = [generator.permutation(pool) for _ in range(shuffles)]
    return donors[:, rows]


def panel_size(held_out: HeldOut, fitted: list[Mapping[str, Any]]) -> Plan[pd.DataFrame]:
    """The held-out scores at each size: the fit's own `fitted`, or else those of shrinking linear models."""
    target = held_out.folds[0].model.value.target
    sampling, metrics = held_out.explainer.sampling, [target.primary, *({"auc"} & set(target.gains))]
    scores = {each["size"]: each for each in fitted}
    if not scores:
        largest = max(len(fold.examined) for fold in held_out.folds)
        sizes = [largest, *(size for size in reversed(_SIZES) if size < largest)]
        found = yield from gather(
            call(_shrinking, fold.table, target, fold.split, sizes) for fold in held_out.folds
        )
        predictions = np.zeros((len(sizes), *sampling.folds.shape, found[0].shape[-1]))
        for fold, each in zip(held_out.folds, found, strict=True):
            predictions[:, fold.repeat, fold.split.valid] = each
        scorer = target.scorer(held_out.explainer.y, sampling)
        scores = {
            size: {metric: scorer.score(metric, each) for metric in metrics}
            for size, each in zip(sizes, predictions, strict=True)
        }
    rows = [
        {"size": size, "metric": name} | scores[size][name] for size in sorted(scores) for name in metrics
    ]
    return pd.DataFrame(rows)


def _shrinking(data: StudyData, target: Target, split: Split, sizes: list[int]) -> np.ndarray:
    """Predictions (sizes, held-out rows, width), by recursive elimination on the training rows."""
    preprocessing, known, unseen = data.prepare_split(split)
    y, sources, features = data.y[split.train], np.asarray(preprocessing.sources), data.values.shape[1]

    def fit(kept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The held-out predictions from the features `kept`, and those features, strongest first."""
        columns = np.isin(sources, kept)
        (model,) = target.linear(known[:, columns], y, target.penalties[1:2])
        seen, new = (target.from_linear(model.predict(each[:, columns])) for each in (known, unseen))
        weight = np.bincount(sources[columns], (model.coefficients**2).sum(axis=1), features)
        return target.calibrate(seen, y, y).predict(new), kept[np.argsort(-weight[kept], kind="stable")]

    ranked, by_size = fit(np.arange(features))[1], []
    for size in sizes:
        predictions, ranked = fit(ranked[:size])
        by_size.append(predictions)
    return np.array(by_size)
