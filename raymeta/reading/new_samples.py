"""A file of new samples, read as the training file was."""

from dataclasses import replace
from typing import Any

import numpy as np

from raymeta.data.dataset import NewSamples
from raymeta.data.decisions import Decision, as_decisions
from raymeta.data.names import name_key
from raymeta.data.options import DataOptions
from raymeta.data.schema import Schema
from raymeta.errors import UserError, listing, unknown_name
from raymeta.reading.files import TableSource
from raymeta.reading.inference.copies import group_copies
from raymeta.reading.inference.identifiers import Identifier, find_identifiers
from raymeta.reading.inference.outcome import read_cohort_outcome
from raymeta.reading.inference.patients import find_patients
from raymeta.reading.matching import gather_features, with_training_names
from raymeta.reading.reference import fingerprints
from raymeta.reading.request import Request
from raymeta.reading.rescale import apply_transform
from raymeta.reading.roles import Roles, group_column, outcome_columns
from raymeta.reading.samples import read_samples, sample_names
from raymeta.reading.scale import ALIGNMENTS, check_scale, standardize
from raymeta.reading.table import Table

_SETTLED = ("task", "positive", "keep", "allow", "features", "transform")


def load_new_samples(
    source: TableSource,
    schema: Schema,
    *,
    align: str | None = None,
    fill_missing: bool = False,
    **reading: Any,
) -> NewSamples:
    """The features of `schema` for each sample in a file or DataFrame, and their labels if any are named.

    `reading` takes the fields of `DataOptions` that say where things are: target, time, event,
    event_value, labels, classes, group, group_pattern, sheet, orientation, header and decimal. With
    `fill_missing`, features that the file lacks are NaN, which a model fills from its training rows.
    `align` is one of `ALIGNMENTS`.
    """
    if align is not None and align not in ALIGNMENTS:
        raise unknown_name("`--align` method", align, ALIGNMENTS)
    options = DataOptions(**reading).with_event_as_target()
    expected = frozenset(map(name_key, schema.features[:200]))
    request = replace(
        Request.of(options), expected=expected, usual_decimal=schema.decimal, usual_values=schema.values
    )
    table = read_samples(source, options, request, schema.features)
    outcome = read_cohort_outcome(table, options, schema)
    named = [column.position for column in outcome_columns(table, options) if column] if outcome else []
    table = with_training_names(table, schema)
    values, unmeasured, used, notes = gather_features(table, schema, fill_missing=fill_missing)
    rows = outcome.rows if outcome else np.arange(len(table))
    identifiers = _identifiers(table, schema, used | frozenset(named))
    samples = sample_names(identifiers, len(table))[0]

    transforms = apply_transform(values, table, schema, align, samples)
    prints = fingerprints(values[rows], samples[rows])
    numeric = np.array([name not in schema.categories for name in schema.features])
    if align == "standardize":
        standardize(values, schema, numeric)
        summary = (
            "Each feature was given its training mean and spread. This assumes a similar mix of classes."
        )
        transforms.append(Decision(topic="transform", choice="standardize", summary=summary))
    elif align != "none":
        check_scale(values, schema, numeric, samples)

    group = group_column(table, options)
    target, time = outcome_columns(table, options) if outcome else (None, None)
    patients = find_patients(table, identifiers, Roles(target, time, group), outcome, options)
    if outcome and patients.question:
        raise UserError(patients.question)
    return NewSamples(
        values=values[rows],
        samples=samples[rows],
        unmeasured=unmeasured,
        fingerprints=prints,
        y=outcome.y if outcome else None,
        patients=patients.codes,
        groups=group_copies(values[rows], patients.codes)[0],
        decisions=[
            *_unused(options),
            *table.decisions,
            *as_decisions(notes, "columns"),
            *transforms,
            *(outcome.decisions + patients.decisions if outcome else []),
        ],
    )


def _unused(options: DataOptions) -> list[Decision]:
    """A caller may pass the options of the fit, but must not believe that these change anything now."""
    given = [name for name in _SETTLED if name in options.model_fields_set]
    summary = f"The fit has settled {listing(given)}, so giving that here changes nothing."
    return [Decision(topic="columns", choice="unused_options", summary=summary)] if given else []


def _identifiers(table: Table, schema: Schema, skip: frozenset[int]) -> list[Identifier]:
    """The column that named the training samples comes first: a few rows would not show what it is."""
    found = find_identifiers(table, skip)
    known = table.lookup(schema.sample_column) if schema.sample_column else None
    if known is None or known.position in skip:
        return found
    same = [each for each in found if each.column.position == known.position]
    return (same or [Identifier(known, "sample")]) + [each for each in found if each not in same]
