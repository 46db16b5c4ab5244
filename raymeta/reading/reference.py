"""What a fit keeps of its panel's values: the schema that checks new samples, and fingerprints of its own."""

import warnings
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from raymeta.data.dataset import Dataset
from raymeta.data.order import row_hashes
from raymeta.data.schema import Schema

NEGLIGIBLE = 0.01  # the share of new samples that may be taken for training samples
_KEPT_BITS = np.uint32(0xFFFFFF80)  # a logarithm's last bits depend on the processor


def panel_reference(dataset: Dataset, panel: Sequence[str]) -> tuple[Schema, dict[str, np.ndarray]]:
    """The schema for `panel`, with where each feature usually lies; and the sorted fingerprints."""
    values = dataset.values[:, pd.Index(dataset.names).get_indexer(panel)]
    classes = [values[dataset.labels == label] for label in np.unique(dataset.labels)]
    tail = 0.25 if len(classes) > 1 else 0.05
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # a class without values
        bands = np.array([quantiles(each, [tail, 1 - tail]) for each in classes])
    statistics = {
        "usual_low": np.nan_to_num(np.fmin.reduce(bands[:, 0])).tolist(),
        "usual_high": np.nan_to_num(np.fmax.reduce(bands[:, 1])).tolist(),
        "gaps": np.max([np.isnan(each).mean(axis=0) for each in classes], axis=0).tolist(),
    }
    prints = {key: np.sort(each) for key, each in fingerprints(values, dataset.samples).items()}
    return dataset.schema.for_features(panel).model_copy(update=statistics), prints


def quantiles(values: np.ndarray, shares: list[float]) -> np.ndarray:
    """(shares, p), skipping NaN. NumPy's `nanquantile` would loop over every column."""
    result = np.quantile(values, shares, axis=0)
    gapped = np.isnan(result[0])
    if gapped.any():
        result[:, gapped] = np.nanquantile(values[:, gapped], shares, axis=0)
    return result


def fingerprints(values: np.ndarray, samples: np.ndarray) -> dict[str, np.ndarray]:
    """(n,) hashes of each row's values, and of those with its name."""
    bits = np.ascontiguousarray(values, dtype=np.float32).view(np.uint32)
    hashes = row_hashes((bits & _KEPT_BITS).view(np.float32))
    return {"values": hashes, "named": hashes ^ pd.util.hash_array(samples.astype(object))}


def seen_in_training(new: Mapping[str, np.ndarray], training: Mapping[str, np.ndarray]) -> np.ndarray:
    """(n,): which `new` fingerprints are of training samples.

    Where the panel has few possible values, strangers match too. Then only an excess of matches counts.
    """
    repeats, rows = np.unique(training["values"], return_counts=True)[1], len(training["values"])
    chances = {
        "named": (repeats * (repeats - 1.0)).sum() / (rows * (rows - 1)),
        "values": repeats[repeats > 1].sum() / rows,
    }
    seen = np.zeros(len(new["values"]), dtype=bool)
    for key, chance in chances.items():
        found = np.isin(new[key], training[key]) & ~seen
        # The training table gives the chance only roughly, so it is taken three standard errors high.
        most = min(1, chance + 3 * np.sqrt(2 * chance * (1 - chance) / rows))
        if found.any() and (chance < NEGLIGIBLE or bdtrc(found.sum() - 1, (~seen).sum(), most) < 1e-3):
            seen |= found
    return seen
