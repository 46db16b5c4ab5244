"""Files to a `Dataset`."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from raymeta.data.blocks import split_into_blocks
from raymeta.data.dataset import Dataset, digest
from raymeta.data.decisions import EarlierReading, as_decisions, columns_left_out
from raymeta.data.options import DataOptions
from raymeta.data.order import canonical_order, reordered
from raymeta.data.schema import Schema
from raymeta.errors import UserError
from raymeta.moments import column_moments, column_range
from raymeta.reading.alignment import align_training, beside_assays, sites_of
from raymeta.reading.characteristics import find_characteristics
from raymeta.reading.features import Features, build_features
from raymeta.reading.inference.absence import check_absences
from raymeta.reading.inference.copies import group_copies
from raymeta.reading.inference.identifiers import REASONS, Identifier, find_identifiers
from raymeta.reading.inference.leaks import check_no_leak
from raymeta.reading.inference.outcome import Outcome, read_outcome
from raymeta.reading.inference.patients import Patients, find_patients
from raymeta.reading.inference.siblings import Siblings, find_siblings
from raymeta.reading.inference.transform import Transformed, transform_features
from raymeta.reading.panel_file import find_panel
from raymeta.reading.recognition import find_landmarks
from raymeta.reading.request import Request
from raymeta.reading.roles import Roles, allowed_names, assign_roles, target_advice
from raymeta.reading.samples import read_samples, sample_names
from raymeta.reading.selection import Selection, training_rows
from raymeta.reading.sources import Sources, named_sources
from raymeta.reading.table import Table
from raymeta.reading.vocabulary import find_diagnostics

DIAGNOSTICS = "pyradiomics' record of the scan and the software"


def load_dataset(
    source: Sources | Dataset,
    options: DataOptions | None = None,
    *,
    canonical: bool = False,
    dtype: type[np.floating] = np.float32,
    need_target: bool = True,
    earlier: Mapping[str, Any] | None = None,
) -> Dataset:
    """Read a table as `raymeta fit` does.

    Parameters
    ----------
    source : path, DataFrame, list, dict or Dataset
        Several tables, in a list or by name, are joined by ID. A Dataset is not read again.
    options : DataOptions, optional
        The outcome's column, and whatever else cannot be inferred.
    canonical : bool
        Put rows and columns in an order that does not depend on their order in the file.
        `Dataset.file_rows` and `Dataset.file_columns` lead back.
    dtype : numpy.float32 or numpy.float64
        The latter keeps every digit of untransformed values, and gives the same hashes.
    need_target : bool
        If False, a table with no target is read too, and has no classes.
    earlier : mapping, optional
        `Dataset.describe()` of a fit on this table. Its classes, columns and transform are taken over.

    Returns
    -------
    Dataset

    Examples
    --------
    >>> import pandas as pd
    >>> frame = pd.DataFrame({"dose": [3.5, 1.5, 2.25, 4.0], "response": [0.7, 0.1, 0.4, 0.9]})
    >>> dataset = load_dataset(frame, DataOptions(target="response"))
    >>> dataset.task, dataset.names, dataset.y.tolist()
    ('regression', ['dose'], [0.7, 0.1, 0.4, 0.9])
    """
    if isinstance(source, Dataset):
        return _canonical_copy(source) if canonical else source
    options = options or DataOptions()
    before = EarlierReading.of(earlier) if earlier else None
    if before:
        options = options.model_copy(update={"task": before.task, "positive": before.positive})
    locating = options.with_event_as_target()
    table = read_samples(source, locating, Request.of(locating, dtype))
    if table.target is None and need_target:
        raise UserError(target_advice(table))
    table, chosen = _choose_rows(table, options)
    roles = assign_roles(table, options)
    found = _examine(table, chosen.identifiers, roles, options, before)
    outcome, patients, rows = found.outcome, found.patients, found.outcome.rows
    samples = chosen.samples[rows]

    table = table.take(rows)
    features = build_features(table, rows, roles, found.guesses)
    absences = check_absences(table.parts, outcome, allowed_names(table, options)) if roles.target else []
    if roles.target and not before:
        check_no_leak(features, outcome, roles, found.siblings)
    characteristics = find_characteristics(table, assign_roles(table, options), features)
    table = replace(table, numbers=table.numbers[:0].copy())  # frees the largest array but one

    # These look at the values as the file has them, which the transform changes in place.
    groups, copies = group_copies(features.values, patients.codes)
    ids = samples if chosen.has_ids else None
    order = canonical_order(features.values, features.names, ids, outcome.y) if canonical else None
    raw_digest = digest(features.values)
    transformed = transform_features(features, table.parts, options, before.transform if before else None)
    beside = beside_assays(features, transformed)
    sites = sites_of(roles.batch.take(rows)) if roles.batch else None
    if options.align:
        transformed = align_training(features.values, transformed, ~beside, sites)

    schema = _schema(features, transformed, table, roles, outcome, options).model_copy(
        update={
            "sample_column": chosen.named_by.column.name if chosen.named_by else None,
            "beside": [features.names[column] for column in np.flatnonzero(beside)],
            "batch_names": [] if sites is None else sites.levels.tolist(),
            "characteristics": list(characteristics),
        }
    )
    dropped = table.dropped | features.dropped
    dataset = Dataset(
        values=features.values,
        names=features.names,
        categories=features.categories,
        y=outcome.y,
        classes=outcome.classes,
        positive=outcome.positive,
        samples=samples,
        groups=groups,
        patients=patients.codes,
        schema=schema,
        file_rows=np.arange(len(rows)),
        file_columns=list(range(len(features.names))),
        counts=tuple(transformed.counts),
        batch=None if sites is None else sites.codes,
        batch_names=schema.batch_names,
        fixed_panel=find_panel(options.features, features) if options.features else None,
        has_ids=chosen.has_ids,
        patient_names=patients.names,
        source=_describe_sources(source),
        dropped=dropped,
        unlabelled=outcome.unlabelled,
        held_out=chosen.selection.held_out,
        characteristics=characteristics,
        decisions=[
            *table.decisions,
            *chosen.selection.decisions,
            *outcome.decisions,
            *columns_left_out(dropped, guesses=set(found.guesses.values())),
            *found.siblings.decisions,
            *as_decisions(features.notes, "columns"),
            *absences,
            *transformed.decisions,
            *patients.decisions,
            *copies,
        ],
    )
    dataset = replace(dataset, input_hash=hashlib.sha256(dataset.annotations() + raw_digest).hexdigest())
    return reordered(dataset, order) if order else dataset


class _Chosen(NamedTuple):
    """The rows of a study, with or without an outcome."""

    selection: Selection
    identifiers: list[Identifier]
    samples: np.ndarray  # their names
    named_by: Identifier | None

    @property
    def has_ids(self) -> bool:
        return self.named_by is not None and self.named_by.kind != "row"


def _choose_rows(table: Table, options: DataOptions) -> tuple[Table, _Chosen]:
    """Identifiers are found first, since it takes all rows to tell a row number. No other inference does."""
    roles = assign_roles(table, options)
    identifiers = find_identifiers(table, roles.not_identifiers)
    samples, named_by = sample_names(identifiers, len(table))
    selection = training_rows(table, identifiers, roles, options)
    rows = selection.rows
    chosen = _Chosen(selection, [each.take(rows) for each in identifiers], samples[rows], named_by)
    return table.take(rows), chosen


class _Findings(NamedTuple):
    """What a table says beside its features."""

    outcome: Outcome
    siblings: Siblings
    patients: Patients
    guesses: dict[int, str]  # a column's position -> why it seems to be no feature


def _examine(
    table: Table,
    identifiers: list[Identifier],
    roles: Roles,
    options: DataOptions,
    earlier: EarlierReading | None,
) -> _Findings:
    outcome = read_outcome(table, roles, options, earlier)
    siblings = find_siblings(table, outcome, roles)
    diagnostics = dict.fromkeys(find_diagnostics(table.names), DIAGNOSTICS)
    left_out = [table.column(position) for position in siblings.reasons | diagnostics]
    patients = find_patients(table, identifiers, roles, outcome, options, left_out, siblings.times)

    if earlier:
        names = enumerate(table.unique_names())
        guesses = {position: earlier.dropped[name] for position, name in names if name in earlier.dropped}
    elif patients.question:
        raise UserError(patients.question)
    else:
        guesses = siblings.reasons | dict.fromkeys(patients.columns, REASONS["patient"])
        guesses |= {each.column.position: REASONS[each.kind] for each in identifiers}
        guesses |= diagnostics
    return _Findings(outcome, siblings, patients, guesses)


def _describe_sources(data: Sources) -> str:
    return (
        "DataFrame"
        if isinstance(data, pd.DataFrame)
        else ", ".join(each.title for each in named_sources(data))
    )


def _canonical_copy(dataset: Dataset) -> Dataset:
    ids = dataset.samples if dataset.has_ids else None
    order = canonical_order(dataset.values, dataset.names, ids, dataset.y)
    return reordered(replace(dataset, values=dataset.values.copy()), order)


def _schema(
    features: Features,
    transformed: Transformed,
    table: Table,
    roles: Roles,
    outcome: Outcome,
    options: DataOptions,
) -> Schema:
    target, width = roles.target, len(table.names)
    mean, spread = column_moments(features.values)
    low, high = np.nan_to_num(column_range(features.values))
    return Schema(
        features=features.names,
        positions=features.positions,
        mean=mean.tolist(),
        spread=spread.tolist(),
        low=low.tolist(),
        high=high.tolist(),
        categories={features.names[column]: levels for column, levels in features.categories.items()},
        samples=len(features.values),
        missing_codes=transformed.missing_codes,
        blocks=split_into_blocks(transformed.origins, transformed.assays, features.keep),
        width=width,
        target=target.name if target else None,
        target_position=target.position if target and target.position >= 0 else None,
        other_positions=sorted(set(range(width)) - set(features.positions)),
        classes=outcome.classes,
        class_of=outcome.class_of,
        task=outcome.task,
        time=roles.time.name if roles.time else None,
        event_values=outcome.event_values,
        censored_values=outcome.censored_values,
        decimal=options.for_block(table.parts[0].name).decimal if len(table.parts) == 1 else "auto",
        values=options.values,
        tables=find_landmarks(table),
        aligned=options.align is not None,
        batch_column=roles.batch.name if roles.batch else None,
        subgroups=[column.name for column in roles.subgroups],
    )
