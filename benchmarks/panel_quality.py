"""The accuracy and stability of the default panel beside other ways to choose one.

python -m benchmarks.panel_quality methods|unseen [FIRST_SEED SEEDS] prints the full tables.
"""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.model_selection import PredefinedSplit
from sklearn.svm import l1_min_c
from threadpoolctl import threadpool_limits

from benchmarks.harness import Row, timed
from benchmarks.panel_tables import classifier, held_out, splits
from benchmarks.small_table import SMALL
from benchmarks.tables import Split
from raymeta import PanelSelector
from raymeta.analysis.stability import nogueira
from raymeta.data.splits import assign_folds
from raymeta.selection.filters import rank_features

FIVE = ["BRCA", "Colon", "ALLAML", "Prostate", "SRBCT"]
SIX = [*FIVE, "Arcene"]
UNSEEN = ["GSE58606", "Liver", "Sparse", "Pairs"]  # two tables that no default was tuned on; simulations
FIRST_SEED = 100  # the defaults were chosen on other folds
EVERY_FEATURE = "tuned logistic, every feature"

Method = Callable[[Split, int, int], np.ndarray]  # (split, size, seed) -> panel


def searched(**settings) -> Method:
    def choose(split: Split, size: int, seed: int) -> np.ndarray:
        selector = PanelSelector(size, random_state=seed, **settings)
        return selector.fit(split.X, split.y, split.groups, split.sources).panel_

    return choose


def filtered(method: str) -> Method:
    return lambda split, size, seed: rank_features(split.X, split.y, method=method, count=size)


def l1(split: Split, size: int, seed: int) -> np.ndarray:
    """Relax the penalty of logistic regression, each class against the rest, until enough features enter."""
    classes = np.unique(split.y)
    targets = [split.y == label for label in (classes if len(classes) > 2 else classes[1:])]
    model = LogisticRegression(l1_ratio=1, solver="liblinear", class_weight="balanced", random_state=seed)
    for C in min(l1_min_c(split.X, target, loss="log") for target in targets) * 1.5 ** np.arange(20):
        weights = sum(model.set_params(C=C).fit(split.X, target).coef_[0] ** 2 for target in targets)
        if np.count_nonzero(weights) >= size:
            break
    return np.argsort(-weights)[:size]


def elimination(split: Split, size: int, seed: int) -> np.ndarray:
    """Refit the classifier and drop its weakest features: half down to 100, then a tenth at a time."""
    left = np.arange(split.X.shape[1])
    while len(left) > size:
        weights = (classifier().fit(split.X[:, left], split.y).coef_ ** 2).sum(axis=0)
        left = left[np.argsort(-weights)[: max(size, int(len(left) * (0.5 if len(left) > 200 else 0.9)))]]
    return left


PEERS = {"F-test": filtered("f-test"), "mRMR": filtered("mrmr"), "L1": l1, "elimination": elimination}
METHODS = {"default": searched(), "default filter alone": searched(evaluations=0), **PEERS}


def tuned_logistic(split: Split, seed: int) -> np.ndarray:
    """Predictions from every feature, in a basis of the training rows, which changes no L2-penalised fit."""
    basis = np.linalg.qr(split.X.T)[0]
    model = LogisticRegressionCV(
        Cs=[0.001, 0.01, 0.1, 1, 10],
        l1_ratios=[0],
        cv=PredefinedSplit(assign_folds(split.y, split.groups, 5, seed)),
        scoring="neg_log_loss",
        class_weight="balanced",
        max_iter=1000,
        use_legacy_attributes=False,
    )
    return model.fit(split.X @ basis, split.y).predict(split.X_held @ basis)


def results(names: list[str], methods: dict[str, Method], sizes: list[int], seeds: range) -> pd.DataFrame:
    """Balanced accuracy and stability over five folds, for each table, seed, method and size."""
    rows = []
    for name in names:
        for seed in seeds:
            predictions, panels, labels = defaultdict(list), defaultdict(list), []
            for fold, split in enumerate(splits(name, seed)):
                labels.extend(split.y_held)
                predictions[EVERY_FEATURE, 0].extend(tuned_logistic(split, seed))
                for key in ((method, size) for size in sizes for method in methods):
                    panels[key].append(panel := methods[key[0]](split, key[1], 5 * seed + fold))
                    predictions[key].extend(held_out(split, panel))
            for key, predicted in predictions.items():
                stability = nogueira(panels[key], split.X.shape[1]) if panels[key] else np.nan
                rows.append((name, seed, *key, balanced_accuracy_score(labels, predicted), stability))
    return pd.DataFrame(rows, columns=["table", "seed", "method", "size", "accuracy", "stability"])


def summary(runs: pd.DataFrame) -> pd.DataFrame:
    table = runs.pivot_table("accuracy", ["size", "method"], "table", sort=False)
    means = {"Five": table[FIVE].mean(axis=1)} if set(FIVE) <= set(table) else {}
    stability = runs.groupby(["size", "method"]).stability.mean()
    return table.assign(**means, Mean=table.mean(axis=1), Stability=stability)


def timed_panel(name: str) -> Row:
    split = next(splits(name, FIRST_SEED))
    seconds, panel = timed(lambda: searched()(split, 20, 0))
    ours, everything = (
        roc_auc_score(split.y_held, held_out(split, features, "decision_function"))
        for features in (panel, split.sources)
    )
    quality = f"AUC {ours:.3f} with {len(panel)} features, {everything:.3f} with all"
    return Row(f"A panel from {name}, {len(split.y):,} rows", seconds, quality=quality)


def quick_rows() -> Iterator[Row]:
    table = summary(results([SMALL], METHODS, [5], range(1)))
    for method, accuracy in table.loc[5].Mean.items():
        yield Row(f"5 features of {SMALL}: {method}", accuracy, "balanced accuracy")
    yield timed_panel(SMALL)


def measure(quick: bool) -> Iterator[Row]:
    if quick:
        yield from quick_rows()
        return
    with threadpool_limits(1):
        methods = {"default": searched(), **PEERS}
        table = summary(results(SIX, methods, [20], range(FIRST_SEED, FIRST_SEED + 3)))
        tall = timed_panel("Diabetes-130")
    ours, every, peers = (
        table.loc[20, "default"],
        table.loc[0, EVERY_FEATURE],
        table.loc[20].loc[[*PEERS]].Mean,
    )
    unit = "balanced accuracy"
    yield Row("20 features, five tables", ours.Five, unit, target=f"{every.Five:.3f} ({EVERY_FEATURE})")
    yield Row("20 features, six tables", ours.Mean, unit, target=f"{peers.max():.3f} ({peers.idxmax()})")
    yield Row("20 features, Arcene", ours.Arcene, unit, target="at least 0.78")
    yield Row("20 features, six tables", ours.Stability, "stability", target="at least 0.55")
    yield tall


def main(which: str = "methods", first: str = str(FIRST_SEED), count: str = "10") -> None:
    seeds = range(int(first), int(first) + int(count))
    names, sizes = {"methods": (SIX, [20, 10]), "unseen": ([*UNSEEN, "WDBC"], [20])}[which]
    with threadpool_limits(1):
        print(summary(results(names, METHODS, sizes, seeds)).round(4).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
