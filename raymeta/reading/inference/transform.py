"""Logs and library sizes, for tables of many measurements in one unit."""

from typing import NamedTuple

import numpy as np

from raymeta.data.decisions import Decision
from raymeta.errors import UserError, listing
from raymeta.moments import row_chunks
from raymeta.preprocessing.depth import fit_counts
from raymeta.preprocessing.logs import take_logs
from raymeta.preprocessing.raw_counts import RawCounts, log_counts
from raymeta.preprocessing.transform import Transform
from raymeta.reading.features import Features
from raymeta.reading.inference.assay import LARGEST_LOG, Assay, Kind, assay_candidates, find_assay
from raymeta.reading.inference.missing_codes import clear_missing_codes
from raymeta.wording import counted

STRAY_SHARE = 0.02  # of the cells: more negative counts than this are no slips
_ASKED: dict[str, Kind] = {"none": "none", "log": "log", "counts": "counts", "cpm": "counts"}
_DECLARED: dict[str, Kind] = {"logged": "none", "intensities": "log", "counts": "counts"}


class Transformed(NamedTuple):
    transform: Transform
    columns: np.ndarray  # (p,) which features it applies to
    missing_codes: dict[str, list[float]]
    decisions: list[Decision]
    counts: RawCounts | None


def transform_features(
    features: Features, asked: str, earlier: Decision | None = None, measure: str | None = None
) -> Transformed:
    """Transform `features.values` in place: as `asked`, or as the format's `measure` or the values say.

    No label has a say. The `earlier` decision of a fit on this table is repeated.
    """
    asked = earlier.details.get("asked", asked) if earlier else asked
    size, level, counts = None, asked != "cpm", None
    codes: dict[str, list[float]]
    decisions: list[Decision]
    if earlier and earlier.details.get("whole_table"):
        codes, decisions, measure = {}, [], None
        assay = Assay(_ASKED[earlier.choice], assay_candidates(features), "")
        size, level = earlier.details.get("size"), earlier.details.get("thinned", False)
    else:
        codes, decisions = ({}, []) if measure in ("counts", "intensities") else clear_missing_codes(features)
        assay = _assay(features, asked, measure, earlier)
    values, columns = features.values, assay.columns & (assay.kind != "none")
    if not columns.any():
        transform = Transform()
    elif assay.kind == "log":
        transform = Transform(kind="log", zero_is_missing=measure == "intensities")
        take_logs(values, columns, zero_is_missing=transform.zero_is_missing)
    else:
        chosen = np.flatnonzero(columns)
        decisions += _negative_counts(values, columns)
        places = np.where(columns, columns.cumsum() - 1, -1)
        if not earlier or earlier.details.get("in_folds"):  # else the fit's models saw one transform
            reads = values.take(chosen, axis=1).astype(np.float32, copy=False)
            counts = RawCounts(reads, np.arange(len(values)), places, level)
        transform, sizes = fit_counts(values, chosen, level=level, size=size)
        transform = transform.model_copy(update={"library": [features.names[each] for each in chosen]})
        log_counts(values, places, sizes, transform)
        if empty := np.flatnonzero(sizes == 0).tolist():
            summary = f"The counts of {counted(len(empty), 'sample')} without any read count as missing."
            decisions.append(Decision(topic="missing", choice="no_reads", summary=summary))
    if columns.any() or assay.evidence:
        decisions.append(_decision(features, transform, columns, assay.evidence, asked))
    return Transformed(transform, columns, codes, decisions, counts)


def _assay(features: Features, asked: str, measure: str | None, earlier: Decision | None) -> Assay:
    if asked != "auto" or measure is None:
        return find_assay(features, _ASKED.get(earlier.choice if earlier else asked))
    kind, evidence = _DECLARED[measure], f"The file's format holds {measure.replace('logged', 'logs')}."
    if kind == "log" and np.fmax.reduce(features.values, axis=None) <= LARGEST_LOG:
        kind, evidence = "none", "They are logged already."
    return Assay(kind, features.own_numbers(), evidence)


def _decision(
    features: Features, transform: Transform, columns: np.ndarray, evidence: str, asked: str
) -> Decision:
    if transform.kind == "none":
        summary = "The values were not transformed."
    elif transform.kind == "log":
        summary = "The values were put on a log scale: log2(1 + x), mirrored for negative x."
        summary += " Zero means not detected, and counts as missing." * transform.zero_is_missing
    elif transform.dispersions:
        summary = (
            f"So that sequencing depth cannot pass for a biomarker, counts were brought to a depth of "
            f"{transform.size:,.0f} reads and logged: log2(1 + x)."
        )
    else:
        summary = f"Counts were scaled to a library size of {transform.size:,.0f} and logged: log2(1 + x)."
    others = np.flatnonzero(~columns & columns.any())
    beside = [features.names[column] for column in others if column not in features.categories]
    if beside:
        evidence += f" Columns beside the assay keep their values: {listing(beside, 8)}."
    return Decision(
        topic="transform",
        choice=transform.kind,
        summary=summary,
        evidence=evidence.strip(),
        option="transform" if asked == "auto" else None,
        details={"asked": asked, "beside": beside}
        | ({"size": transform.size, "in_folds": True} if transform.kind == "counts" else {}),
    )


def _negative_counts(values: np.ndarray, columns: np.ndarray) -> list[Decision]:
    count = sum(np.count_nonzero((values[rows] < 0) & columns) for rows in row_chunks(values))
    if count > max(1, STRAY_SHARE * len(values) * columns.sum()):
        raise UserError("These values cannot be counts: many are negative. Check `--transform`.")
    summary = (
        f"Replaced {counted(int(count), 'negative count')} by the gene's average at that sample's depth."
    )
    return [Decision(topic="missing", choice="negative_counts", summary=summary)] if count else []
