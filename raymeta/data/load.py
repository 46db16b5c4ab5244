"""A file to a `Dataset`."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from raymeta.data.classes import check_target, choose_positive, encode_labels, parse_classes
from raymeta.data.copies import group_copies
from raymeta.data.dataset import Dataset, digest
from raymeta.data.features import Features, build_features
from raymeta.data.files import TableSource
from raymeta.data.identifiers import REASONS, Identifier, find_identifiers
from raymeta.data.kinds import as_categories
from raymeta.data.leaks import check_no_copy
from raymeta.data.moments import column_moments
from raymeta.data.names import counted
from raymeta.data.options import DataOptions
from raymeta.data.panel_file import locate, panel_names
from raymeta.data.patients import find_patients
from raymeta.data.recipe import Recipe
from raymeta.data.request import Request
from raymeta.data.roles import Roles, assign_roles, target_advice
from raymeta.data.samples import read_samples, sample_names
from raymeta.data.table import Column, Table
from raymeta.data.transform import Transformed, transform_features
from raymeta.errors import UserError, listing


@dataclass(frozen=True, eq=False)
class Labelling:
    """The rows that have a class, and their classes."""

    rows: np.ndarray
    labels: np.ndarray
    original: np.ndarray  # the labels before classes were merged
    classes: list[str] = field(default_factory=list)
    class_of: dict[str, str | None] = field(default_factory=dict)
    positive: int | None = None
    unlabelled: int = 0
    notes: list[str] = field(default_factory=list)


def load_dataset(
    source: TableSource | Dataset,
    options: DataOptions | None = None,
    *,
    dtype: type[np.floating] = np.float32,
    need_target: bool = True,
    earlier_notes: Sequence[str] = (),
) -> Dataset:
    """Read a file or a DataFrame as `raymeta fit` does. A Dataset, being read already, comes back as it is.

    `dtype=np.float64` keeps every digit of untransformed values, and gives the same hash. Without
    `need_target`, a table with no target is read too, and has no classes. With the `earlier_notes` of
    a fit on this table, counts get that fit's transform.
    """
    if isinstance(source, Dataset):
        return source
    options = options or DataOptions()
    table = read_samples(source, options, Request.of(options, dtype))
    roles = assign_roles(table, options)
    if roles.target is None and need_target:
        raise UserError(target_advice(table))
    labelling = _label(roles.target, table, options)
    rows, labels = labelling.rows, labelling.labels
    identifiers = find_identifiers(table, roles.not_identifiers)
    samples, named_by = sample_names(identifiers, len(table))
    patients = find_patients(table, identifiers, roles.group, options.group_pattern, rows)

    table = table.take(rows)
    features = _features(table, roles, identifiers, rows)
    table = replace(table, numbers=table.numbers[:0].copy())  # frees the largest array but one
    if roles.target:
        for each in (labels, labelling.original)[: 1 + bool(options.classes)]:
            check_no_copy(features.values, features.names, each, roles.target.name)
    groups, copy_notes = group_copies(features.values, patients.codes)
    raw_digest = digest(features.values)
    transformed = transform_features(features, options.transform, earlier_notes)
    fixed = panel_names(options.features, features.names) if options.features else None
    notes = [table.decisions, labelling.notes, features.notes, transformed.notes, patients.notes, copy_notes]
    return Dataset(
        values=features.values,
        names=features.names,
        categories=features.categories,
        labels=labels,
        classes=labelling.classes,
        positive=labelling.positive,
        samples=samples[rows],
        groups=groups,
        patients=patients.codes,
        recipe=_recipe(features, transformed, labelling, roles.target, named_by, len(table.names), options),
        raw_digest=raw_digest,
        batch=_batch_codes(roles.batch, rows) if roles.batch else None,
        keep=_kept(roles, features),
        fixed_panel=locate(fixed, features.names, features.dropped, "--features") if fixed else None,
        has_ids=named_by is not None and named_by.kind != "row",
        patient_names=patients.names,
        source=Path(source).name if isinstance(source, str | os.PathLike) else "DataFrame",
        dropped=table.dropped | features.dropped,
        unlabelled=labelling.unlabelled,
        notes=[str(note) for part in notes for note in part],
    )


def _label(target: Column | None, table: Table, options: DataOptions) -> Labelling:
    if target is None:
        nothing = np.zeros(len(table), dtype=np.int64)
        return Labelling(np.arange(len(table)), nothing, nothing, notes=[target_advice(table)])
    check_target(target, bool(options.classes))
    original = as_categories(target)
    class_of = parse_classes(options.classes, original.levels.tolist())
    classes = [name for name in dict.fromkeys(class_of.values()) if name is not None]
    if len(classes) < 2:
        cure = "Keep two or more with --classes." if options.classes else "At least two are needed."
        raise UserError(f"The target {target.name!r} has only one class, {listing(classes)}. {cure}")
    labels = encode_labels(original, class_of, classes)
    rows, unlabelled = np.flatnonzero(labels >= 0), int(np.count_nonzero(original.codes < 0))
    positive, why = choose_positive(classes, np.bincount(labels[rows]), options.positive)
    notes = [f"Left out {counted(unlabelled, 'row')} without a label."] if unlabelled else []
    if left_out := [level for level, name in class_of.items() if name is None]:
        notes.append(
            f"Left out {counted(len(labels) - len(rows) - unlabelled, 'row')} of {listing(left_out)}."
        )
    for name in classes:
        if (members := [level for level in class_of if class_of[level] == name]) != [name]:
            notes.append(f"Class {name!r} is {listing(members)}.")
    if positive is not None:
        change = "" if options.positive else "; --positive changes it"
        notes.append(f"The positive class is {classes[positive]!r}, {why}{change}.")
    return Labelling(rows, labels[rows], original.codes[rows], classes, class_of, positive, unlabelled, notes)


def _features(table: Table, roles: Roles, identifiers: list[Identifier], rows: np.ndarray) -> Features:
    excluded = {each.column.position: REASONS[each.kind] for each in identifiers} | roles.excluded
    excluded.pop(-1, None)
    return build_features(
        table, excluded, [column.take(rows) for column in roles.keep if column.position < 0]
    )


def _batch_codes(batch: Column, rows: np.ndarray) -> np.ndarray:
    """Rows without a batch form one of their own."""
    return np.unique(as_categories(batch).codes[rows], return_inverse=True)[1]


def _kept(roles: Roles, features: Features) -> list[int]:
    """Annotations that are kept are the last features, in the order that they were named."""
    index = {position: feature for feature, position in enumerate(features.positions)}
    annotations = iter(range(len(features.names) - features.positions.count(-1), len(features.names)))
    for column in roles.keep:
        if column.position >= 0 and column.position not in index:
            reason = features.dropped.get(column.name, "no values")
            raise UserError(
                f"--keep {column.name!r} cannot be a feature: it holds {reason}. Remove the option."
            )
    return [index[column.position] if column.position >= 0 else next(annotations) for column in roles.keep]


def _recipe(
    features: Features,
    transformed: Transformed,
    labelling: Labelling,
    target: Column | None,
    named_by: Identifier | None,
    width: int,
    options: DataOptions,
) -> Recipe:
    mean, spread = column_moments(features.values)
    return Recipe(
        features=features.names,
        positions=features.positions,
        transformed=transformed.columns.tolist(),
        mean=mean.tolist(),
        spread=spread.tolist(),
        low=np.nan_to_num(np.fmin.reduce(features.values)).tolist(),
        high=np.nan_to_num(np.fmax.reduce(features.values)).tolist(),
        categories={features.names[column]: levels for column, levels in features.categories.items()},
        transform=transformed.transform,
        width=width,
        target=target.name if target else None,
        target_position=target.position if target and target.position >= 0 else None,
        other_positions=sorted(set(range(width)) - set(features.positions)),
        sample_column=named_by.column.name if named_by else None,
        classes=labelling.classes,
        class_of=labelling.class_of,
        decimal=options.decimal,
    )
