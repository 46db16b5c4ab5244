"""`predict`: from new samples to their predictions, scores and report."""

from pathlib import Path
from typing import Any

import pandas as pd

from raymeta.data import load_new_samples
from raymeta.data.schema import Schema
from raymeta.reading.sources import Sources
from raymeta.results.folder import SCHEMA, ResultsFolder, open_results
from raymeta.studies.patients import side_by_side
from raymeta.studies.predict.cohort import predict_cohort
from raymeta.studies.predict.files import check_destination, write_files


def predict(
    results: str | Path | ResultsFolder,
    data: Sources,
    *,
    out: str | Path | None = None,
    align: str | None = None,
    fill_missing: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """Apply a fit's final model to new samples.

    Parameters
    ----------
    results : path or FitResult
        The fit's results folder.
    data : path, DataFrame, or a list or dict of them
        The new samples. Their columns are matched by name, and checked against the training data. Of a fit
        on several tables, only those that the panel uses are needed.
    out : path, optional
        Gets the table as CSV. The scores, if any, go beside it as OUT.scores.json, with the table of
        patients as OUT.patients.csv and their report as OUT.report.html.
    align : {"standardize", "log", "logged", "none"}, optional
        For data on another scale than the training data, which are otherwise refused. "standardize" gives
        each feature its training mean and spread, "log" takes logarithms, "logged" skips the training
        transform, and "none" takes the values as they are.
    fill_missing : bool, default=False
        Whether a panel feature that is absent or empty counts as average, instead of being refused.
    **options
        The fields of `DataOptions` that say how to read `data`, such as `sheet`. With `target` or `labels`
        (for survival, `time` and `event`), the samples that the model was not trained on are scored, also
        within the `subgroups` that are named.

    Returns
    -------
    DataFrame
        One row a sample: `sample`, its outcome if one was named, and the predictions. `attrs["notes"]` says
        what reading involved, and `attrs["summary"]` holds any scores, as summary.json holds a fit's.
        `attrs["report"]` is the path of their report, if one was written.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from raymeta import fit
    >>> iris = load_iris(as_frame=True).frame
    >>> result = fit(iris, "target", max_features=2, model="naive-bayes", folds=2, workers=1, out="iris")
    >>> predict(result, iris[result.panel].head(2))["predicted"].tolist()
    ['0', '0']
    """
    folder = open_results(results, "fit")
    if out is not None:
        check_destination(Path(out))
    schema = Schema.model_validate(folder.read_json(SCHEMA))
    new = load_new_samples(data, schema, align=align, fill_missing=fill_missing, **options)
    cohort = predict_cohort(folder, schema, new)
    if cohort.scored is not None and folder.has("summary.json"):
        summary, development = cohort.scored.summary, folder.read_json("summary.json")["patients_table"]
        summary["patients_table"] = side_by_side(development, summary["patients_table"])
    report = None if out is None else write_files(folder, cohort, Path(out), align)

    table = cohort.predictions
    table.attrs["notes"] = cohort.notes + cohort.warnings
    if cohort.scored is not None:
        table.attrs["summary"] = cohort.scored.summary
    if report is not None:
        table.attrs["report"] = str(report)
    return table
