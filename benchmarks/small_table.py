"""The table on which the quick forms run, so that they need no file."""

from pathlib import Path

import numpy as np
import pandas as pd

SMALL = "a small table"
ROWS, FEATURES, MARKERS = 50, 24, 3


def small_table() -> pd.DataFrame:
    """Two classes, in the column "label", which the first MARKERS tell apart."""
    classes = np.arange(ROWS) % 2
    values = np.random.default_rng(0).normal(size=(ROWS, FEATURES))
    values[:, :MARKERS] += 1.5 * classes[:, None]
    return pd.DataFrame(values.round(3)).add_prefix("gene").assign(label=np.where(classes, "ill", "well"))


def write_small_table(folder: Path | str) -> Path:
    path = Path(folder, "small.csv")
    small_table().to_csv(path, index=False)
    return path
