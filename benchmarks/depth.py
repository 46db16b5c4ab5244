"""What bringing counts to one depth prevents, and what it costs: python -m benchmarks.depth"""

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.ensemble import RandomForestClassifier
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


def aucs(table: pd.DataFrame, transform: str) -> list[float]:
    """Of 20 genes and logistic regression, on values and on ranks; and of a forest on all genes."""
    dataset = load_dataset(table, DataOptions(target="label", transform=transform))
    linear = make_pipeline(VarianceThreshold(), SelectKBest(k=20), StandardScaler(), LogisticRegression())
    ranks, forest = rankdata(dataset.values, axis=0), RandomForestClassifier(50, random_state=0)
    runs = [(linear, dataset.values), (linear, ranks), (forest, dataset.values)]
    return [cross_val_score(*run, dataset.labels, scoring="roc_auc").mean() for run in runs]


if __name__ == "__main__":
    for name, factors in DIFFERENCES.items():
        for reads in (10, 1000):
            tables = [simulate(seed, reads, *factors) for seed in range(SEEDS)]
            for kind in ("counts", "cpm"):
                scores = np.mean([aucs(table, kind) for table in tables], axis=0)
                print(
                    f"{name}, {reads} reads a gene, {kind}:", *(f"{each:.2f}" for each in scores), flush=True
                )
