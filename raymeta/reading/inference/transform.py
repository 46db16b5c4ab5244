"""Logs and library sizes, for tables of many measurements in one unit."""

from typing import NamedTuple

import numpy as np

from raymeta.data.blocks import ONE_TABLE, Assay, qualified
from raymeta.data.decisions import Decision
from raymeta.data.names import make_unique
from raymeta.data.options import DataOptions
from raymeta.errors import UserError, listing
from raymeta.moments import row_chunks
from raymeta.preprocessing.depth import fit_counts
from raymeta.preprocessing.logs import take_logs
from raymeta.preprocessing.raw_counts import RawCounts, library_places, log_counts
from raymeta.preprocessing.transform import Transform
from raymeta.reading.features import Features
from raymeta.reading.inference.assay import LARGEST_LOG, WIDE, Finding, Kind, assay_candidates, find_assay
from raymeta.reading.inference.missing_codes import clear_missing_codes, describe_codes
from raymeta.reading.inference.origins import Origin, split_into_assays
from raymeta.reading.sources import as_source
from raymeta.reading.table import Part
from raymeta.wording import counted

STRAY_SHARE = 0.02  # of the cells: more negative counts than this are no slips
_ASKED: dict[str, Kind] = {"none": "none", "log": "log", "counts": "counts", "cpm": "counts"}
_DECLARED: dict[str, Kind] = {"logged": "none", "intensities": "log", "counts": "counts"}


class Transformed(NamedTuple):
    origins: dict[str, np.ndarray]  # the (p,) columns of each
    assays: dict[str, Assay]  # of each origin
    missing_codes: dict[str, list[float]]
    decisions: list[Decision]
    counts: list[RawCounts]


class _Settings(NamedTuple):
    """How to transform: as the user asks, or as a fit on this table did."""

    asked: str
    kind: Kind | None  # None leaves it to the format and the values
    level: bool  # whether counts come to one depth, or are only scaled
    size: float | None = None  # of a library; None estimates it
    in_folds: bool = True  # whether each fold estimates the transform of counts for itself
    whole_table: bool = False  # whether every measurement is part of the assay, and none a missing code

    @classmethod
    def of(cls, asked: str, earlier: Decision | None) -> "_Settings":
        if earlier is None:
            return cls(asked, _ASKED.get(asked), level=asked != "cpm")
        details = earlier.details
        asked = details.get("asked", asked)
        whole_table = details.get("whole_table", False)
        return cls(
            asked,
            _ASKED[earlier.choice],
            level=details.get("level", asked != "cpm"),
            size=details.get("size") if whole_table else None,
            in_folds=details.get("in_folds", False),
            whole_table=whole_table,
        )


def transform_features(
    features: Features, parts: list[Part], options: DataOptions, earlier: Decision | None = None
) -> Transformed:
    """Transform each assay of `features.values` in place: as asked, or as its format or its values say.

    No label has a say. The `earlier` decision of a fit on this table is repeated.
    """
    codes = _clear_codes(features, parts, _Settings.of("auto", earlier))
    decisions = [describe_codes(codes)] if codes else []
    origins = _origins(features, parts, options, earlier)
    options.check_blocks(["transform"], [*(each.name for each in origins), *(part.name for part in parts)])

    has_assay = any(origin.columns.sum() >= WIDE for origin in origins)
    assays, counts = [], []
    for origin in origins:
        # A choice for all blocks means the assays, and no table of clinical columns beside them.
        is_meant = origin.columns.sum() >= WIDE or origin.name in options.blocks_named_by("transform")
        asked = options.for_block(origin.name).transform if is_meant or not has_assay else "auto"
        assay, own_counts, own_decisions = _transform_origin(features, origin, _Settings.of(asked, earlier))
        assays.append(assay)
        counts += own_counts
        decisions += [each.about(origin.name) if len(origins) > 1 else each for each in own_decisions]

    names, columns = [origin.name for origin in origins], [origin.columns for origin in origins]
    from_labels = features.tables == len(parts)
    if from_labels.any():
        names.append(as_source(options.labels).name if options.labels else "annotations")
        columns.append(from_labels)
        assays.append(Assay(Transform(), np.zeros_like(from_labels)))
    names = make_unique(names) if len(names) > 1 else [ONE_TABLE]
    return Transformed(
        dict(zip(names, columns, strict=True)),
        dict(zip(names, assays, strict=True)),
        codes,
        decisions,
        counts,
    )


def _clear_codes(features: Features, parts: list[Part], settings: _Settings) -> dict[str, list[float]]:
    """In each table, and in the annotations after them. A program's counts and intensities have no codes."""
    codes: dict[str, list[float]] = {}
    for number, measure in enumerate([*(part.measure for part in parts), None]):
        if not settings.whole_table and measure not in ("counts", "intensities"):
            codes |= clear_missing_codes(features, number)
    return codes


def _origins(
    features: Features, parts: list[Part], options: DataOptions, earlier: Decision | None
) -> list[Origin]:
    """The tables, each split into its assays unless its format or the user says what it holds."""
    origins = []
    for number, part in enumerate(parts):
        whole = Origin(part.name, features.tables == number, part)
        is_known = _Settings.of(options.for_block(part.name).transform, earlier).kind or part.measure
        if whole.columns.any():
            origins += [whole] if is_known else split_into_assays(features, whole)
    names = [origin.name for origin in origins]
    if len(parts) > 1:
        names = [
            each.name if each.name == each.part.name else qualified(each.part.name, each.name)
            for each in origins
        ]
    names = make_unique(names)
    return [origin._replace(name=name) for origin, name in zip(origins, names, strict=True)]


def _transform_origin(
    features: Features, origin: Origin, settings: _Settings
) -> tuple[Assay, list[RawCounts], list[Decision]]:
    found = _find(features, origin, settings)
    columns = found.columns & (found.kind != "none")
    counts, decisions = [], []
    if origin.evidence:
        summary = f"{counted(int(origin.columns.sum()), 'column')} are an assay of their own."
        decisions.append(
            Decision(
                topic="columns", choice="split", summary=summary, evidence=origin.evidence, option="transform"
            )
        )
    if not columns.any():
        transform = Transform()
    elif found.kind == "log":
        zero_is_missing = origin.part.measure == "intensities" and not settings.whole_table
        transform = Transform(kind="log", zero_is_missing=zero_is_missing)
        take_logs(features.values, columns, zero_is_missing=zero_is_missing)
    else:
        decisions += _negative_counts(features.values, columns)
        if settings.in_folds:
            counts.append(RawCounts.of(features.values, columns, settings.level))
        transform, unread = _transform_counts(features, columns, settings)
        unread -= int(np.count_nonzero(~origin.part.present))
        if unread:
            summary = f"The counts of {counted(unread, 'sample')} without any read count as missing."
            decisions.append(Decision(topic="missing", choice="no_reads", summary=summary))

    assay = Assay(transform, columns)
    if columns.any() or found.evidence:
        decisions.append(_decision(features, origin, assay, found.evidence, settings.asked))
    return assay, counts, decisions


def _find(features: Features, origin: Origin, settings: _Settings) -> Finding:
    measure = origin.part.measure
    if settings.whole_table and settings.kind:
        return Finding(settings.kind, assay_candidates(features, origin.columns), "")
    if settings.asked != "auto" or measure is None:
        return find_assay(features, origin.columns, origin.part, settings.kind)
    kind, columns = _DECLARED[measure], features.own_numbers() & origin.columns
    if kind == "log" and np.fmax.reduce(np.fmax.reduce(features.values)[columns], initial=0) <= LARGEST_LOG:
        return Finding("none", columns, "They are logged already.")
    evidence = f"The file's format holds {'logs' if measure == 'logged' else measure}."
    return Finding(kind, columns, evidence)


def _transform_counts(features: Features, columns: np.ndarray, settings: _Settings) -> tuple[Transform, int]:
    """In place. Returns the transform, and how many samples have no read."""
    genes = np.flatnonzero(columns)
    transform, sizes = fit_counts(features.values, genes, level=settings.level, size=settings.size)
    transform = transform.model_copy(update={"library": [features.names[gene] for gene in genes]})
    log_counts(features.values, library_places(columns), sizes, transform)
    return transform, int(np.count_nonzero(sizes == 0))


def _decision(features: Features, origin: Origin, assay: Assay, evidence: str, asked: str) -> Decision:
    transform, beside = assay.transform, []
    if assay.columns.any():
        others = np.flatnonzero(origin.columns & ~assay.columns)
        beside = [features.names[column] for column in others if column not in features.categories]
    if beside:
        evidence += f" Columns beside the assay keep their values: {listing(beside, 8)}."
    of_counts = {"size": transform.size, "in_folds": True} if transform.kind == "counts" else {}
    return Decision(
        topic="transform",
        choice=transform.kind,
        summary=_summary(transform),
        evidence=evidence.strip(),
        option="transform" if asked == "auto" else None,
        details={"asked": asked, "beside": beside, **of_counts},
    )


def _summary(transform: Transform) -> str:
    if transform.kind == "none":
        return "The values were not transformed."
    if transform.kind == "log":
        zeros = " Zero means not detected, and counts as missing." if transform.zero_is_missing else ""
        return f"The values were put on a log scale: log2(1 + x), mirrored for negative x.{zeros}"
    if transform.dispersions:
        return (
            f"So that sequencing depth cannot pass for a biomarker, counts were brought to a depth of "
            f"{transform.size:,.0f} reads and logged: log2(1 + x)."
        )
    return f"Counts were scaled to a library size of {transform.size:,.0f} and logged: log2(1 + x)."


def _negative_counts(values: np.ndarray, columns: np.ndarray) -> list[Decision]:
    count = sum(np.count_nonzero((values[rows] < 0) & columns) for rows in row_chunks(values))
    if count > max(1, STRAY_SHARE * len(values) * columns.sum()):
        raise UserError("These values cannot be counts: many are negative. Check `--transform`.")
    summary = (
        f"Replaced {counted(int(count), 'negative count')} by the gene's average at that sample's depth."
    )
    return [Decision(topic="missing", choice="negative_counts", summary=summary)] if count else []
