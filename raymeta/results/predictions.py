"""The columns that every table of predictions has."""

from collections.abc import Sequence

import numpy as np
import pandas as pd


def prediction_table(
    leading: dict[str, object], probabilities: np.ndarray, predicted: np.ndarray, classes: Sequence[str]
) -> pd.DataFrame:
    """The `leading` columns, then `predicted` (n,) by name, then one column of probabilities a class."""
    shares = {f"probability_{name}": column for name, column in zip(classes, probabilities.T, strict=True)}
    return pd.DataFrame({**leading, "predicted": np.asarray(classes)[predicted], **shares})
