"""Files of new samples, read as the training files were."""

from dataclasses import replace
from typing import Any

import numpy as np

from raymeta.data.dataset import NewSamples
from raymeta.data.decisions import Decision, as_decisions
from raymeta.data.names import name_key
from raymeta.data.options import DataOptions
from raymeta.data.schema import Schema
from raymeta.errors import UserError, listing, unknown_name
from raymeta.reading.alignment import align_new_samples, sites_of
from raymeta.reading.characteristics import new_characteristics
from raymeta.reading.inference.copies import group_copies
from raymeta.reading.inference.identifiers import Identifier, find_identifiers
from raymeta.reading.inference.outcome import read_cohort_outcome
from raymeta.reading.inference.patients import find_patients
from raymeta.reading.kinds import level_keys
from raymeta.reading.matching import gather_features, with_training_names
from raymeta.reading.recognition import names_in_files
from raymeta.reading.reference import fingerprints
from raymeta.reading.request import Request
from raymeta.reading.rescale import apply_transform
from raymeta.reading.roles import Roles, find_several, group_column, outcome_columns
from raymeta.reading.samples import read_samples, sample_names
from raymeta.reading.scale import ALIGNMENTS, check_scale
from raymeta.reading.selection import select_rows
from raymeta.reading.sources import Sources
from raymeta.reading.table import Column, Table, Text

_SETTLED = ("task", "positive", "keep", "allow", "features", "transform", "validate_on")


def load_new_samples(
    source: Sources,
    schema: Schema,
    *,
    align: str | None = None,
    fill_missing: bool = False,
    **reading: Any,
) -> NewSamples:
    """The features of `schema` for each sample in one table or several, and their labels if any are named.

    `reading` takes the fields of `DataOptions` that say where things are: target, time, event, event_value,
    labels, classes, group, group_pattern, batch, where, subgroups, sheet, orientation, header and decimal.
    With `fill_missing`, features that the files lack are NaN, which a model fills from its training rows.
    `align` is one of `ALIGNMENTS`.
    """
    if align is not None and align not in ALIGNMENTS:
        raise unknown_name("`--align` method", align, ALIGNMENTS)
    options = DataOptions(**reading).with_event_as_target()
    expected = frozenset(map(name_key, names_in_files(schema)[:200]))
    request = replace(
        Request.of(options), expected=expected, usual_decimal=schema.decimal, usual_values=schema.values
    )
    whole = read_samples(source, options, request, schema)
    selection = select_rows(whole, options)
    table = whole.take(selection.rows)
    outcome = read_cohort_outcome(table, options, schema)
    rows = outcome.rows if outcome else np.arange(len(table))
    target, time = outcome_columns(table, options) if outcome else (None, None)
    roles = Roles(target, time, group_column(table, options), _batch_column(table, options, schema))
    subgroups = find_several(table, options.subgroups, "`--subgroups`")
    characteristics = new_characteristics(table, schema, subgroups)

    table = with_training_names(table, schema)
    values, unmeasured, used, notes = gather_features(table, schema, fill_missing=fill_missing)
    identifiers = _identifiers(replace(whole, names=table.names), schema, used | roles.not_identifiers)
    samples = sample_names(identifiers, len(whole))[0][selection.rows]
    identifiers = [each.take(selection.rows) for each in identifiers]
    sites = sites_of(roles.batch) if roles.batch else None

    transforms = apply_transform(values, table, schema, align, samples)
    prints = fingerprints(values[rows], samples[rows])
    judged = np.array([name not in schema.categories for name in schema.features])
    if (align == "standardize" or schema.aligned) and schema.measured.any():
        transforms.append(align_new_samples(values, schema, sites))
        judged &= ~schema.measured
        if schema.aligned:
            prints = fingerprints(values[rows], samples[rows])
    if align != "none":
        check_scale(values, schema, judged, samples)

    patients = find_patients(table, identifiers, roles, outcome, options)
    if outcome and patients.question:
        raise UserError(patients.question)
    batch = np.full(len(rows), -1)
    # Alignment has taken each site's level out, so a model that knows that level must not do so again.
    if sites is not None and (schema.aligned or align != "standardize"):
        batch = _training_sites(sites, schema)[rows]
    site_names = None if sites is None else sites.strings()[rows].astype(str)
    return NewSamples(
        values=values[rows],
        samples=samples[rows],
        unmeasured=unmeasured,
        fingerprints=prints,
        y=outcome.y if outcome else None,
        patients=patients.codes,
        groups=group_copies(values[rows], patients.codes)[0],
        batch=batch,
        sites=site_names,
        characteristics=characteristics.iloc[rows].reset_index(drop=True),
        subgroups=[each.name for each in subgroups] or list(characteristics.filter(items=schema.subgroups)),
        decisions=[
            *_unused(options),
            *table.decisions,
            *selection.decisions,
            *as_decisions(notes, "columns"),
            *_without_sites(schema, sites),
            *transforms,
            *(outcome.decisions + patients.decisions if outcome else []),
        ],
    )


def load_held_out(
    source: Sources, options: DataOptions, schema: Schema, *, strict: bool = True
) -> NewSamples:
    """The rows that `options.validate_on` kept out of a fit, as its model's `schema` reads them.

    Unless `strict`, values on another scale are taken as they are, and empty features are filled.
    """
    reading = options.model_dump(exclude={*_SETTLED, "align"})
    reading["where"] = options.where + options.validate_on
    if not (options.target or options.event or options.labels):
        reading["target"] = schema.target
    return load_new_samples(
        source, schema, align=None if strict else "none", fill_missing=not strict, **reading
    )


def _batch_column(table: Table, options: DataOptions, schema: Schema) -> Column | None:
    if options.batch:
        return table.find(options.batch, "`--batch`")
    return table.lookup(schema.batch_column) if schema.batch_column else None


def _training_sites(sites: Text, schema: Schema) -> np.ndarray:
    """(n,) codes of the training sites, and -1 for others."""
    known = {key: code for code, key in enumerate(level_keys(schema.batch_names))}
    return np.array([known.get(key, -1) for key in level_keys(sites.levels.tolist())])[sites.codes]


def _without_sites(schema: Schema, sites: Text | None) -> list[Decision]:
    if sites is not None or schema.batch_column is None:
        return []
    summary = f"There is no column {schema.batch_column!r}, so these samples count as one new site."
    return [Decision(topic="columns", choice="no_sites", summary=summary, option="batch")]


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
