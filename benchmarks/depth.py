"""What bringing counts to one depth prevents, and what it costs: python -m benchmarks.depth"""

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest, VarianceThreshold
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from raymeta.data import DataOptions, load_dataset, load_new_samples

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


def forest_aucs(table: pd.DataFrame) -> np.ndarray:
    """A forest's AUC when the transform is estimated on all rows, and on each fold's training rows alone."""
    options, y, found = DataOptions(target="label", transform="counts"), table["label"].to_numpy(), []
    whole = load_dataset(table, options).values
    for train, test in StratifiedKFold(5).split(table, y):
        fitted = load_dataset(table.iloc[train], options)
        held = load_new_samples(table.iloc[test], fitted.recipe, align="none").values
        forest = RandomForestClassifier(50, random_state=0)
        found.append(
            [
                roc_auc_score(y[test], forest.fit(known, y[train]).predict_proba(new)[:, 1])
                for known, new in ((whole[train], whole[test]), (fitted.values, held))
            ]
        )
    return np.mean(found, axis=0)


if __name__ == "__main__":
    for name, factors in DIFFERENCES.items():
        for reads in (10, 1000):
            tables = [simulate(seed, reads, *factors) for seed in range(SEEDS)]
            for kind in ("counts", "cpm"):
                scores = np.mean([aucs(table, kind) for table in tables], axis=0)
                print(
                    f"{name}, {reads} reads a gene, {kind}:", *(f"{each:.2f}" for each in scores), flush=True
                )
            scores = np.mean([forest_aucs(table) for table in tables], axis=0)
            print("  estimated on all rows, and inside the folds:", *(f"{each:.2f}" for each in scores))
