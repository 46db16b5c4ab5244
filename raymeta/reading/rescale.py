"""The training transform on new samples."""

import numpy as np

from raymeta.data.blocks import Assay
from raymeta.data.decisions import Decision
from raymeta.data.names import match_names
from raymeta.data.schema import Schema
from raymeta.errors import UserError, listing
from raymeta.preprocessing.depth import library_shares, library_sizes
from raymeta.preprocessing.logs import take_logs
from raymeta.preprocessing.raw_counts import log_counts
from raymeta.preprocessing.transform import Transform
from raymeta.reading.inference.assay import LARGEST_LOG
from raymeta.reading.inference.missing_codes import CODES
from raymeta.reading.scale import COHORT, CURE
from raymeta.reading.spelling import has_fractions
from raymeta.reading.table import Table

MOST_LACKING = 0.05  # of a usual library's reads
MOST_ACCEPTED = 0.5  # even on request: the rest would mostly be the panel, which moves with the outcome
SHALLOWER = 3  # times fewer reads than any training sample


def apply_transform(
    values: np.ndarray, table: Table, schema: Schema, align: str | None, samples: np.ndarray
) -> list[Decision]:
    """In place: treat the `values` (n, features) of the `samples` in `table` as training treated its own."""
    if align == "log":
        if schema.assays:
            raise UserError("This model takes raw values and logs them itself. Leave out `--align log`.")
        take_logs(values, schema.measured)
    decisions = []
    if align != "logged":
        for assay in schema.assays:
            decisions += _transform_assay(values, assay, table, schema, align, samples)
    return decisions


def _transform_assay(
    values: np.ndarray, assay: Assay, table: Table, schema: Schema, align: str | None, samples: np.ndarray
) -> list[Decision]:
    transform, columns = assay
    usual_log = transform.usual_log or float(np.median(np.array(schema.mean)[columns]))
    if _looks_logged(values[:, columns], usual_log):
        if align is None and not schema.aligned:
            raise UserError(f"The model was trained on raw values, but these look logged or scaled. {CURE}")
        if schema.aligned or align == "standardize":
            return []
    if align is None:
        _check_signs(values, assay, schema, samples)
    if transform.kind != "counts":
        take_logs(values, columns, zero_is_missing=transform.zero_is_missing)
        return []
    rows, sizes = np.arange(len(table)), np.zeros(len(table))
    if schema.tables or len(table.parts) > 1:
        # A sample that lacks the whole assay has no size, which leaves its counts missing.
        rows = np.flatnonzero(~np.isnan(values[:, columns]).all(axis=1))
    if not len(rows):
        return []
    sizes[rows], decisions = _library_sizes(table.take(rows), transform, samples[rows], align)
    place = {name: index for index, name in enumerate(transform.library)}
    places = [place[name] if gene else -1 for name, gene in zip(schema.features, columns, strict=True)]
    log_counts(values, np.array(places), sizes, transform)
    return decisions


def _looks_logged(values: np.ndarray, usual_log: float) -> bool:
    """Small fractions, where the training values were large."""
    present = values[~np.isnan(values)]
    small = bool(len(present)) and np.abs(present).max() <= LARGEST_LOG and has_fractions(present)
    return bool(small and usual_log > np.log2(LARGEST_LOG))


def _check_signs(values: np.ndarray, assay: Assay, schema: Schema, samples: np.ndarray) -> None:
    """Before the logarithm hides it: a negative count, or a negative code among intensities."""
    wrong = (values < 0) & assay.columns
    if assay.transform.kind != "counts":
        wrong &= (np.array(schema.low) >= 0) & (values <= -999) & np.isin(values, CODES)
    elif assay.transform.most_lacking and wrong.sum(axis=1).max() <= 1:
        return  # as in training, where these were replaced
    if wrong.any():
        row, column = (int(each[0]) for each in np.nonzero(wrong))
        raise UserError(
            f"In sample {str(samples[row])!r}, {schema.features[column]!r} is {values[row, column]:g}, but "
            "it was never negative in training. Correct such cells, or empty them if they stand for missing "
            "values."
        )


def _library_sizes(
    table: Table, transform: Transform, samples: np.ndarray, align: str | None
) -> tuple[np.ndarray, list[Decision]]:
    """(n,) sizes over the training genes. Those that the table lacks are taken to hold their usual share."""
    shares, columns = library_shares(transform), _library_columns(table, transform)
    present = columns >= 0
    absent_share = float(shares[~present].sum())
    present_share = max(1 - absent_share, 1e-9)
    sizes, blank_shares = library_sizes(table.numbers, columns[present], shares[present] / present_share)
    sizes = sizes / present_share
    if not sizes.all():
        raise UserError(
            f"There are no reads in {listing(samples[sizes == 0], 5)}. Remove such samples: there is nothing "
            "to predict from."
        )

    lacking = absent_share + blank_shares * (1 - absent_share)
    row = int(lacking.argmax())
    if lacking[row] > _most_lacking(transform, align):
        has_count = present & (table.numbers[row, columns] >= 0)
        raise _incomplete_library(transform, str(samples[row]), has_count, lacking[row])

    shallow = sizes < min(transform.shallowest, transform.size) / SHALLOWER
    if align is None and shallow.any():
        raise UserError(
            f"There are too few reads in {listing(samples[shallow], 5)}: {sizes.min():,.0f}, where every "
            f"training sample had {transform.shallowest:,.0f} or more. Remove such samples, or accept noisy "
            "predictions with `--align none`."
        )
    if present.all():
        return sizes, []
    summary = f"Library sizes are estimated from {present.sum():,} of the {len(columns):,} training features."
    return sizes, [Decision(topic="transform", choice="part_library", summary=summary)]


def _library_columns(table: Table, transform: Transform) -> np.ndarray:
    """Each training gene's column in the table, or -1."""
    matches = match_names(transform.library, table.unique_names())
    columns = np.array([each[0] if each else -1 for each in matches])
    if len(table) >= COHORT:
        # A join of tables fills absent genes with zeros, which an abundant gene never has throughout.
        for gene in np.flatnonzero((library_shares(transform) > MOST_LACKING) & (columns >= 0)):
            if not (table.numbers[:, columns[gene]] > 0).any():
                columns[gene] = -1
    return columns


def _most_lacking(transform: Transform, align: str | None) -> float:
    """The share of a usual library that a sample may lack."""
    # Without the genes' shares, any absent gene might be an abundant one.
    most = MOST_LACKING + transform.most_lacking if transform.shares else 0
    if align is None:
        return most
    return max(most, MOST_ACCEPTED) if align == "none" else 1


def _incomplete_library(transform: Transform, sample: str, has_count: np.ndarray, share: float) -> UserError:
    by_abundance = np.argsort(-library_shares(transform), kind="stable")
    names = [transform.library[gene] for gene in by_abundance if not has_count[gene]]
    held = f", which held {share:.0%} of the training reads" if transform.shares else ""
    otherwise = ", or accept rougher totals with `--align none`" if share <= MOST_ACCEPTED else ""
    return UserError(
        f"The model scales counts by each sample's total over {len(has_count):,} features, but sample "
        f"{sample!r} has no count for {listing(names, 5)}{held}. Give the whole table of counts{otherwise}."
    )
