"""The forest baseline of long tables beside scikit-learn's, with the same settings: 50 trees, five splits."""

import time
from collections.abc import Iterator
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import GroupShuffleSplit

from benchmarks.harness import DATA, Row
from benchmarks.tables import Samples, load
from raymeta.targets.base import BaselineData
from raymeta.targets.baselines import for_classes, for_numbers


def parkinsons() -> Samples:
    """Split by row: between patients, no model beats the mean."""
    table = pd.read_csv(DATA / "regression/parkinsons.csv.gz").drop(columns="subject")
    return Samples(table.drop(columns="y").to_numpy(np.float32), table["y"].to_numpy(), np.arange(len(table)))


def skewed() -> Samples:
    rng = np.random.default_rng(0)
    X = (rng.lognormal(size=(8_000, 60)) * (rng.random((8_000, 60)) < 0.6)).astype(np.float32)
    return Samples(X, X[:, 0] + X[:, 1] * (X[:, 2] > 0) + rng.normal(size=len(X)), np.arange(len(X)))


def compared(name: str, samples: Samples) -> Row:
    is_number, results = samples.labels.dtype.kind == "f", []
    learner = (for_numbers() if is_number else for_classes(2))["random-forest"].learner
    splits = GroupShuffleSplit(5, test_size=0.2, random_state=0).split(samples.values, groups=samples.groups)
    for seed, rows in enumerate(splits):
        split = samples.split(*rows)
        for long_rows in (0, 0, np.inf)[bool(seed) :]:  # the first call compiles
            with patch("raymeta.models.trees.random_forest.LONG_ROWS", long_rows):
                start = time.process_time()
                (raw,) = learner(
                    BaselineData(split.X, split.y, split.X_held, split.sources, 20, seed), [None]
                )
                seconds = time.process_time() - start
            results.append((seconds, (r2_score if is_number else roc_auc_score)(split.y_held, raw[:, -1])))
    (ours, our_score), (theirs, their_score) = np.reshape(results[1:], (-1, 2, 2)).mean(axis=0)
    quality = f"{'R²' if is_number else 'AUC'} {our_score:.4f} against {their_score:.4f}"
    return Row(f"A forest on {name}", ours, "s", "scikit-learn", theirs, quality=quality)


def measure(quick: bool) -> Iterator[Row]:
    yield compared("parkinsons", parkinsons())
    yield compared("skewed, simulated values", skewed())
    for name in ["Madelon"] if quick else ["Madelon", "BRFSS", "Diabetes-130"]:
        yield compared(name, load(name))
