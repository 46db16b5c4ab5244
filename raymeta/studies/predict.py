"""A fit's final model on new samples."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

from raymeta.analysis.intervals import Sampling
from raymeta.analysis.verdict import MODEL
from raymeta.data import load_new_samples
from raymeta.data.dataset import NewSamples
from raymeta.data.schema import Schema
from raymeta.errors import UserError
from raymeta.preprocessing.encode import UNMEASURED
from raymeta.reading.reference import seen_in_training
from raymeta.results.folder import FINAL, FINGERPRINTS, SCHEMA, ResultsFolder, open_results
from raymeta.results.models import load_model
from raymeta.results.tables import write_csv
from raymeta.wording import counted

HELD_OUT = "predictions.csv"
FEWEST_NAMESAKES = 10
OUR_PAGE = b'<meta name="generator" content="raymeta">'
OUR_HEADER = re.compile(
    rb'sample,((label,)?predicted,"?probability_|(observed,)?predicted\r?\n|(time,event,)?risk,risk_group,)'
)


def predict(
    results: str | Path | ResultsFolder,
    data: Any,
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
    data : path or DataFrame
        The new samples. Their columns are matched by name, and checked against the training data.
    out : path, optional
        Gets the table as CSV. The scores, if any, go beside it as OUT.scores.json, with their report as
        OUT.report.html.
    align : {"standardize", "log", "logged", "none"}, optional
        For data on another scale than the training data, which are otherwise refused. "standardize" gives
        each feature its training mean and spread, "log" takes logarithms, "logged" skips the training
        transform, and "none" takes the values as they are.
    fill_missing : bool, default=False
        Whether a panel feature that is absent or empty counts as average, instead of being refused.
    **options
        The fields of `DataOptions` that say how to read `data`, such as `sheet`. With `target` or `labels`
        (for survival, `time` and `event`), the samples that the model was not trained on are scored.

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
        _check_destination(Path(out))
    model = load_model(folder.path / "model" / FINAL)
    options |= {"align": align, "fill_missing": fill_missing}
    new = load_new_samples(data, Schema.model_validate(folder.read_json(SCHEMA)), **options)
    target, predictions = model.target, model.predict(np.where(new.unmeasured, UNMEASURED, new.values))
    outcome = {} if new.y is None else target.outcome_columns(new.y)
    table = pd.DataFrame({"sample": new.samples, **outcome, **target.prediction_columns(predictions)})
    table.attrs["notes"] = new.notes
    fresh = np.ones(len(table), dtype=bool)
    if new.y is not None:
        fresh = ~_training_samples(folder, new, table, list(outcome))
        if not fresh.all():
            table.attrs["notes"].append(
                f"Not scored: {counted(int((~fresh).sum()), 'sample')} of the {len(fresh):,}, which trained "
                "the model and would score too well. The fit's report has their held-out scores."
            )
        if fresh.all() or len(np.unique(new.y[fresh])) > 1:
            sampling = Sampling.of(new.groups[fresh], patients=new.patients[fresh])
            scores = target.scorer(new.y[fresh], sampling).summarize({MODEL: predictions[fresh][None]})
            table.attrs["summary"] = {"task": target.task} | target.describe(model.calibration) | {**scores}
    if out is not None:
        _write(table, Path(out))
        _write_report(folder, table, fresh, Path(out), options)
    return table


def _training_samples(
    folder: ResultsFolder, new: NewSamples, table: pd.DataFrame, outcome: list[str]
) -> np.ndarray:
    """(n,): known by their values or, failing that, as namesakes."""
    seen = np.zeros(len(table), dtype=bool)
    if folder.has(FINGERPRINTS):
        seen = seen_in_training(new.fingerprints, folder.read_arrays(FINGERPRINTS))
    if folder.has(HELD_OUT) and not seen.all():
        held_out = folder.read_table(HELD_OUT, text_columns=["sample", "label"])
        seen[~seen] = _namesakes(table[~seen], held_out, outcome)
    return seen


def _namesakes(table: pd.DataFrame, held_out: pd.DataFrame, outcome: list[str]) -> np.ndarray:
    """(n,): rows named as training samples, if they are those.

    Another cohort may use the same names, even for the same outcomes. But within a class, its predictions
    would not follow the fit's held-out ones.
    """
    then = held_out.drop_duplicates("sample").set_index("sample").reindex(table["sample"])
    score = table.columns[-1]
    same = np.all([then[name].to_numpy() == table[name].to_numpy() for name in outcome], axis=0)
    if same.sum() < max(FEWEST_NAMESAKES, 0.9 * then[score].notna().sum()):
        return np.zeros_like(same)
    pairs = pd.DataFrame({"now": table[score].to_numpy(), "then": then[score].to_numpy()})[same]
    if "label" in outcome:
        pairs = pairs.groupby(table["label"].to_numpy()[same]).rank(pct=True) - 0.5
    varied = (pairs.nunique() > 1).all()
    return same & (varied and spearmanr(pairs["now"], pairs["then"], alternative="greater").pvalue < 1e-3)


def _write(table: pd.DataFrame, out: Path) -> None:
    scores = out.with_name(f"{out.stem}.scores.json")
    if scores.is_file() and b'"scores"' in scores.read_bytes():  # of earlier predictions
        scores.unlink()
    write_csv(out, table)
    if "summary" in table.attrs:
        ResultsFolder(out.parent).write_json(scores.name, table.attrs["summary"])


def _write_report(
    folder: ResultsFolder, table: pd.DataFrame, scored: np.ndarray, out: Path, options: dict[str, Any]
) -> None:
    """Write the report of the `scored` rows, or remove that of earlier predictions."""
    report, figures = out.with_name(f"{out.stem}.report.html"), f"{out.stem}.figures"
    summary, notes = table.attrs.get("summary"), table.attrs["notes"]
    ours = report.is_file() and OUR_PAGE in report.read_bytes()
    if not (summary or ours):
        return
    from raymeta.report import cohort  # which loads matplotlib
    from raymeta.report.figures import style
    from raymeta.report.writer import remove_page, write_page

    if ours:
        remove_page(report, figures)
    if not summary:
        return
    if report.exists() or not folder.has("summary.json"):
        why = f"{report} is a file of yours" if report.exists() else f"{folder.path} has no summary.json"
        notes.append(f"No report was written: {why}.")
        return
    with style():
        page = cohort.build(folder, table[scored], summary, notes=notes, options=options)
    table.attrs["report"] = str(write_page(page, report, figures))


def _check_destination(out: Path) -> None:
    """Only the output of an earlier `predict` may be replaced."""
    if out.is_dir():
        raise UserError(f"{out} is a folder. `--out` takes a file name, such as predictions.csv.")
    if not out.is_file() or not out.stat().st_size:
        return
    with out.open("rb") as stream:
        earlier = OUR_HEADER.match(stream.read(64))
    if not earlier:
        raise UserError(
            f"{out} exists and is not from `raymeta predict`, so it is left alone. Choose another `--out`."
        )
