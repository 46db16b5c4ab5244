"""The forest baseline beside scikit-learn's, with the same settings: 50 trees, five splits."""

import time
from collections.abc import Iterator

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupShuffleSplit

from benchmarks.harness import Row
from benchmarks.small_table import SMALL
from benchmarks.tables import load
from raymeta.models.trees.random_forest import forest_classifier
from raymeta.procedure.folds import Split, StudyData
from raymeta.targets.base import BaselineData
from raymeta.targets.baselines import TREES
from raymeta.targets.classes import Classes

FOREST = Classes(["a", "b"]).baselines()["random-forest"]


def ours(data: BaselineData) -> np.ndarray:
    return next(iter(FOREST.learner(data, FOREST.candidates)))


def theirs(data: BaselineData) -> np.ndarray:
    forest = forest_classifier(data.seed, len(data.y)).set_params(n_estimators=TREES)
    return forest.fit(data.X, data.y).predict_proba(data.X_valid)


def compared(name: str) -> Row:
    samples, results = load(name), []
    table = StudyData(samples.values, samples.labels, samples.groups, tuple(samples.categorical))
    splits = GroupShuffleSplit(5, test_size=0.2, random_state=0).split(table.values, groups=table.groups)
    for seed, (train, held) in enumerate(splits):
        preprocessing, X, X_held = table.prepare_split(Split(train, held), None, FOREST.scales[0])
        data = BaselineData(X, table.y[train], X_held, preprocessing.sources, 20, seed)
        if seed == 0:  # compiles
            ours(data)
        for forest in (ours, theirs):
            start = time.process_time()
            chances = forest(data)[:, 1]
            results.append((time.process_time() - start, roc_auc_score(table.y[held], chances)))
    (our_time, our_auc), (their_time, their_auc) = np.reshape(results, (-1, 2, 2)).mean(axis=0)
    quality = f"AUC {our_auc:.4f} against {their_auc:.4f}"
    return Row(f"A forest on {name}", our_time, "s", "scikit-learn", their_time, quality=quality)


def measure(quick: bool) -> Iterator[Row]:
    for name in [SMALL] if quick else ["Colon", "Arcene", "Madelon", "BRFSS", "Diabetes-130"]:
        yield compared(name)
