"""A fit that needs no file and no network."""

from pathlib import Path
from typing import Any

from sklearn.datasets import load_breast_cancer

from raymeta.studies.fit import FitResult, fit


def demo(*, out: str | Path | None = None, **options: Any) -> FitResult:
    """Run `fit` on scikit-learn's copy of the Wisconsin diagnostic data (Wolberg, Street and Mangasarian).

    Parameters
    ----------
    out : path, optional
        The results folder.
    **options
        Further arguments of `fit`.

    Returns
    -------
    FitResult
        The results folder.

    Examples
    --------
    >>> demo(max_features="all", model="naive-bayes", folds=2, workers=1, out="demo").summary["positive"]
    'malignant'
    """
    wdbc = load_breast_cancer(as_frame=True)
    table = wdbc.data.assign(diagnosis=wdbc.target_names[wdbc.target])
    return fit(table, "diagnosis", positive="malignant", out=out, **options)
