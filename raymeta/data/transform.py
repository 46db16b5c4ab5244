"""Logs and library sizes, for tables of many measurements in one unit."""

from typing import Literal, NamedTuple

import numpy as np

from raymeta.data.decisions import Decision
from raymeta.data.features import Features
from raymeta.data.moments import row_chunks
from raymeta.data.recipe import Transform
from raymeta.data.vocabulary import is_covariate
from raymeta.errors import UserError

WIDE = 50  # features
LARGEST_LOG = 40  # no logged assay reaches this
EVEN_DEPTH = 1.01  # libraries this close in size were scaled or drawn down before they were saved
NOTES = {
    "log": "The values were put on a log scale: log2(1 + x), mirrored for negative x.",
    "counts": "Counts were scaled to a library size of {size:,.0f} and logged: log2(1 + x).",
    "thinned": "So that sequencing depth cannot pass for a biomarker, reads were first drawn at random to "
    "give each sample about {size:,.0f}; the median sample had {median:,.0f}. --transform cpm keeps every "
    "read.",
}


class Transformed(NamedTuple):
    transform: Transform
    columns: np.ndarray  # (p,) which features it applies to
    decisions: list[Decision]


def transform_features(features: Features, asked: str, earlier: Decision | None = None) -> Transformed:
    """Transform `features.values` in place, as `asked` or as they need. No label has a say.

    Counts are treated as the `earlier` decision of a fit on them says.
    """
    values = features.values
    columns = np.array([position >= 0 for position in features.positions])
    columns[list(features.categories)] = False
    if columns.sum() >= WIDE:
        columns &= [not is_covariate(name) for name in features.names]
    kind = guess_transform(values, columns) if asked == "auto" else asked
    if kind == "none" or not columns.any():
        note = "The values were not transformed: they do not look like raw counts or intensities."
        return Transformed(
            Transform(),
            columns & False,
            [Decision(topic="transform", choice="none", summary=note)]
            * (asked == "auto" and _is_wide(len(values), int(columns.sum()))),
        )
    if kind == "log":
        transform, notes = Transform(kind="log"), []
        take_logs(values, columns)
    else:
        sizes = library_sizes(values, columns)
        library = [name for name, counted in zip(features.names, columns, strict=True) if counted]
        if earlier and earlier.choice == "counts":
            transform = Transform(kind="counts", library=library, **earlier.details)
        else:
            transform = _counts_transform(library, sizes, thin=kind == "counts")
        normalise_counts(values, columns, sizes, transform)
        notes = [NOTES["thinned"].format(size=transform.size, median=np.median(sizes))] * transform.thinned
    decision = Decision(
        topic="transform",
        choice=transform.kind,
        summary=" ".join([NOTES[transform.kind].format(size=transform.size), *notes]),
        option="transform" if asked == "auto" else None,
        details=transform.model_dump(include={"size", "thinned"}) if transform.kind == "counts" else {},
    )
    return Transformed(transform, columns, [decision])


def _is_wide(rows: int, columns: int) -> bool:
    return columns >= max(WIDE, min(rows / 20, 10 * WIDE))


def guess_transform(values: np.ndarray, columns: np.ndarray) -> Literal["none", "log", "counts"]:
    """What the `columns` of `values` need, judged on evenly spaced rows and columns."""
    chosen = np.flatnonzero(columns)
    if not _is_wide(len(values), len(chosen)):
        return "none"
    sample = values[:: 1 + len(values) // 300, chosen[:: 1 + len(chosen) // 4000]].astype(np.float32)
    sample = np.ma.masked_invalid(sample.astype(np.float64))
    highest, mean, variance = sample.max(axis=0), sample.mean(axis=0), sample.var(axis=0)
    varying = np.ma.filled(variance > 0, False)
    if not varying.any():
        return "none"
    whole = np.mean(sample[sample != 0].compressed() % 1 == 0)
    if np.ma.mean(sample == 0) > 0.1 and sample.mean() > max(LARGEST_LOG, highest.max() / 20):
        return "none"  # already put on a fixed range: counts with this many zeros have a far longer tail
    if sample.min() >= 0 and whole >= 0.3 and highest.max() > LARGEST_LOG / 2:
        # Counts vary at least as Poisson's do. Flags, grades and floored logs vary less.
        steady = np.mean((variance < 0.6 * mean)[varying])
        if steady < 0.2 or (len(sample) < 20 and highest.max() > LARGEST_LOG):
            return "counts"
    large = varying & np.ma.filled(highest > LARGEST_LOG, False)
    flags = np.ma.filled(((sample == 0) | (sample == 1)).all(axis=0), False) & varying
    if large.mean() < 0.05 or flags.mean() > 0.1:
        return "none"
    # Intensities have a long upper tail in most features; assorted measurements do not.
    skew = ((sample - mean) ** 3).mean(axis=0)[large] / variance[large] ** 1.5
    return "log" if np.ma.median(skew) > 0.15 else "none"


def library_sizes(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """(n,): the sum of each row over `columns`."""
    sizes = np.empty(len(values))
    for rows in row_chunks(values):
        chunk = values[rows][:, columns].astype(np.float32)
        if (chunk < 0).any():
            raise UserError("These values cannot be counts: some are negative. Check --transform or --align.")
        sizes[rows] = np.nansum(chunk, axis=1, dtype=np.float64)
    return sizes


def _counts_transform(library: list[str], sizes: np.ndarray, *, thin: bool) -> Transform:
    if thin and sizes.max() > EVEN_DEPTH * sizes.min():
        # The shallowest library sets the depth, but a few failed ones must not cost every sample its reads.
        depth = np.ceil(max(np.quantile(sizes, 0.02, method="lower"), np.quantile(sizes, 0.1) / 4, 1))
        return Transform(kind="counts", library=library, size=depth, thinned=True)
    size = min(1e6, 10 ** np.floor(np.log10(max(np.median(sizes), 1)) + 0.5))
    return Transform(kind="counts", library=library, size=size)


def normalise_counts(
    values: np.ndarray, columns: np.ndarray, sizes: np.ndarray, transform: Transform
) -> None:
    """In place: bring rows with these library `sizes` (n,) to the transform's size, and take logs."""
    if transform.thinned:
        _thin(values, columns, sizes, transform.size)
        sizes = np.minimum(sizes, transform.size)
    take_logs(values, columns, transform.size / np.maximum(sizes, 1e-30))


def take_logs(values: np.ndarray, columns: np.ndarray, factors: np.ndarray | None = None) -> None:
    """In place: scale each row of `columns` by its factor, then take the mirrored log2(1 + x)."""
    for rows in row_chunks(values):
        chunk = values[rows].astype(np.float32)
        if factors is not None:
            chunk = (chunk * factors[rows, None]).astype(np.float32)
        np.copyto(values[rows], np.copysign(np.log2(1 + np.abs(chunk)), chunk), where=columns)


def _thin(values: np.ndarray, columns: np.ndarray, sizes: np.ndarray, depth: float) -> None:
    """Bring samples down to one depth, in place.

    Dividing by library size is not enough: a shallow sample still has more zeros and more noise.
    """
    for row in np.flatnonzero(sizes > depth):
        counts = values[row, columns].astype(np.float32)
        # Seeded by the sample itself, so that copies stay copies and the order of rows does not matter.
        rng = np.random.default_rng(int(sizes[row]))
        drawn = rng.binomial(np.rint(np.nan_to_num(counts)).astype(np.int64), depth / sizes[row])
        values[row, columns] = np.where(np.isnan(counts), np.nan, drawn)
