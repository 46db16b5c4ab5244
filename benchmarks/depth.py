"""What drawing reads down to one depth prevents, and what it costs: python -m benchmarks.depth"""

import numpy as np
import pandas as pd
from sklearn.feature_selection import SelectKBest, VarianceThreshold
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from raymeta.data import DataOptions, load_dataset

SAMPLES, GENES, MARKERS, SEEDS = 120, 2000, 30, 20
DIFFERENCES = {"depth": (3, 1), "markers": (1, 1.5)}  # the second class's factors on depth and on markers


def simulate(seed: int, reads_a_gene: int, deeper: float, fold_change: float) -> pd.DataFrame:
    """Negative binomial counts, with log-normal depths and gene means."""
    rng, labels = np.random.default_rng(seed), np.arange(SAMPLES) % 2
    means = rng.lognormal(0, 2, GENES)
    expected = np.outer(reads_a_gene * rng.lognormal(0, 0.4, SAMPLES) * deeper**labels, means / means.mean())
    expected[labels == 1, :MARKERS] *= fold_change
    counts = rng.poisson(expected * rng.gamma(6, 1 / 6, expected.shape))
    return pd.DataFrame(counts).add_prefix("gene").assign(label=labels)


def auc(table: pd.DataFrame, transform: str) -> float:
    dataset = load_dataset(table, DataOptions(target="label", transform=transform))
    model = make_pipeline(VarianceThreshold(), SelectKBest(k=20), StandardScaler(), LogisticRegression())
    return cross_val_score(model, dataset.values, dataset.labels, scoring="roc_auc").mean()


if __name__ == "__main__":
    for name, factors in DIFFERENCES.items():
        for reads in (10, 1000):
            tables = [simulate(seed, reads, *factors) for seed in range(SEEDS)]
            scores = {kind: np.mean([auc(table, kind) for table in tables]) for kind in ("counts", "cpm")}
            print(f"{name}, {reads} reads a gene:", *(f"{kind} {each:.2f}" for kind, each in scores.items()))
