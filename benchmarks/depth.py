"""What bringing counts to one depth prevents, and what it costs."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd
from scipy.stats import rankdata, sem
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest, VarianceThreshold
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.harness import Row
from raymeta.data import DataOptions, load_dataset
from raymeta.procedure.folds import StudyData

SAMPLES, GENES, MARKERS, SEEDS = 120, 2000, 30, 20
DIFFERENCES = {"depth": (3, 1), "markers": (1, 1.5)}  # the second class's factors on depth and on markers


def simulate(seed: int, genes: int, reads_a_gene: int, deeper: float, fold_change: float) -> pd.DataFrame:
    """Negative binomial counts, with log-normal depths and gene means."""
    rng, labels = np.random.default_rng(seed), np.arange(SAMPLES) % 2
    means = rng.lognormal(0, 2, genes)
    expected = np.outer(reads_a_gene * rng.lognormal(0, 0.4, SAMPLES) * deeper**labels, means / means.mean())
    expected[labels == 1, :MARKERS] *= fold_change
    counts = rng.poisson(expected * rng.gamma(6, 1 / 6, expected.shape))
    return pd.DataFrame(counts).add_prefix("gene").assign(label=labels)


def aucs(table: pd.DataFrame, transform: str, folds: int) -> np.ndarray:
    """Of 20 genes and logistic regression, on values and on ranks; and of a forest on all genes."""
    data, found = StudyData.of(load_dataset(table, DataOptions(target="label", transform=transform))), []
    linear = make_pipeline(VarianceThreshold(), SelectKBest(k=20), StandardScaler(), LogisticRegression())
    forest = RandomForestClassifier(50, random_state=0)
    for split in StratifiedKFold(folds).split(data.values, data.y):
        values = data.for_fold(split[0]).values
        runs = [(linear, values), (linear, rankdata(values, axis=0)), (forest, values)]
        found.append([cross_val_score(*run, data.y, scoring="roc_auc", cv=[split])[0] for run in runs])
    return np.mean(found, axis=0)


def measure(quick: bool) -> Iterator[Row]:
    seeds, genes, depths = (2, 100, [10]) if quick else (SEEDS, GENES, [10, 1000])
    for (name, factors), reads, kind in product(DIFFERENCES.items(), depths, ("counts", "cpm")):
        tables = (simulate(seed, genes, reads, *factors) for seed in range(seeds))
        scores = np.array([aucs(table, kind, folds=2 if quick else 5) for table in tables])
        linear, on_ranks, forest = scores.mean(axis=0)
        others = (
            f"on ranks {on_ranks:.2f}, forest {forest:.2f}; standard errors up to {sem(scores).max():.2f}"
        )
        yield Row(f"Classes differ in {name}, {reads} reads a gene, `{kind}`", linear, "AUC", quality=others)
