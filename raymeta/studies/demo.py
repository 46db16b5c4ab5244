"""A fit that needs no file and no network."""

from pathlib import Path
from typing import Any

from sklearn.datasets import load_breast_cancer

from raymeta.studies.fit import FitResult, fit


def demo(*, out: str | Path | None = None, **options: Any) -> FitResult:
    """`fit` on scikit-learn's copy of the Wisconsin diagnostic data (Wolberg, Street and Mangasarian)."""
    wdbc = load_breast_cancer(as_frame=True)
    table = wdbc.data.assign(diagnosis=wdbc.target_names[wdbc.target])
    return fit(table, "diagnosis", positive="malignant", out=out, **options)
