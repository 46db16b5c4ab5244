"""A file of new samples, read as the training file was."""

from dataclasses import replace
from typing import Any

import numpy as np

from raymeta.data.classes import encode_labels, find_label, parse_classes
from raymeta.data.copies import group_copies
from raymeta.data.dataset import NewSamples
from raymeta.data.features import clear_infinities
from raymeta.data.files import TableSource
from raymeta.data.identifiers import Identifier, find_identifiers
from raymeta.data.kinds import as_categories
from raymeta.data.matching import gather_features, library_columns, with_training_names
from raymeta.data.names import counted, name_key
from raymeta.data.options import DataOptions
from raymeta.data.patients import find_patients
from raymeta.data.recipe import Recipe
from raymeta.data.request import Request
from raymeta.data.samples import read_samples, sample_names
from raymeta.data.scale import ALIGNMENTS, CURE, check_scale, standardize
from raymeta.data.spelling import has_fractions
from raymeta.data.table import Column, Table
from raymeta.data.transform import LARGEST_LOG, library_sizes, normalise_counts, take_logs
from raymeta.errors import UserError, listing, unknown_name


def load_new_samples(
    source: TableSource,
    recipe: Recipe,
    *,
    align: str | None = None,
    fill_missing: bool = False,
    **reading: Any,
) -> NewSamples:
    """The features of `recipe` for each sample in a file or DataFrame, and their labels if any are named.

    `reading` takes the fields of `DataOptions` that say where things are: target, labels, classes, group,
    group_pattern, sheet, orientation, header and decimal. With `fill_missing`, features that the file lacks
    are NaN, which a model fills from its training rows. `align` is one of `ALIGNMENTS`.
    """
    if align is not None and align not in ALIGNMENTS:
        raise unknown_name("--align method", align, ALIGNMENTS)
    options = DataOptions(**reading)
    expected = frozenset(map(name_key, recipe.features[:200]))
    request = replace(Request.of(options), expected=expected, usual_decimal=recipe.decimal)
    table = read_samples(source, options, request, recipe.features)
    target = (
        table.find(table.target, "--target") if table.target and (options.target or options.labels) else None
    )
    table = with_training_names(table, recipe)
    values, used, notes = gather_features(table, recipe, fill_missing=fill_missing)
    notes = [*map(str, table.decisions), *notes, *clear_infinities(values)]
    notes += _rescale(values, table, recipe, align)

    labels, rows = None, np.arange(len(table))
    if target:
        labels = _labels(target, recipe, options.classes)
        rows = np.flatnonzero(labels >= 0)
        if len(rows) < len(table):
            notes.append(f"Left out {counted(len(table) - len(rows), 'row')} without a label of the model's.")
    identifiers = _identifiers(table, recipe, used | frozenset([target.position] if target else []))
    group = table.find(options.group, "--group") if options.group else None
    patients = find_patients(table, identifiers, group, options.group_pattern, rows)
    return NewSamples(
        values=values[rows],
        samples=sample_names(identifiers, len(table))[0][rows],
        labels=None if labels is None else labels[rows],
        patients=patients.codes,
        groups=group_copies(values[rows], patients.codes)[0],
        notes=notes + (patients.notes if target else []),
    )


def _identifiers(table: Table, recipe: Recipe, skip: frozenset[int]) -> list[Identifier]:
    """The column that named the training samples comes first: a few rows would not show what it is."""
    found = find_identifiers(table, skip)
    known = table.lookup(recipe.sample_column) if recipe.sample_column else None
    if known is None or known.position in skip:
        return found
    same = [each for each in found if each.column.position == known.position]
    return (same or [Identifier(known, "sample")]) + [each for each in found if each not in same]


def _rescale(values: np.ndarray, table: Table, recipe: Recipe, align: str | None) -> list[str]:
    """Apply the training transform to `values`, in place, and then the alignment or the check of scale."""
    numeric = np.array([name not in recipe.categories for name in recipe.features])
    columns = np.array(recipe.transformed)
    notes: list[str] = []
    if align == "log":
        if columns.any():
            raise UserError("This model takes raw values and logs them itself. Leave out --align log.")
        take_logs(values, numeric)
    elif columns.any() and align != "logged":
        logged = _looks_logged(values[:, columns], np.array(recipe.mean)[columns])
        if logged and align is None:
            raise UserError(f"The model was trained on raw values, but these look logged or scaled. {CURE}")
        raw = not (logged and align == "standardize")
        if raw and recipe.transform.kind == "counts":
            library, notes = library_columns(table, recipe.transform.library, any_part=align is not None)
            normalise_counts(values, columns, library_sizes(table.numbers, library), recipe.transform)
        elif raw:
            take_logs(values, columns)
    if align == "standardize":
        standardize(values, recipe, numeric)
        notes.append(
            "Each feature was given its training mean and spread. This assumes a similar mix of classes."
        )
    elif align != "none":
        check_scale(values, recipe, numeric)
    return notes


def _looks_logged(values: np.ndarray, training_logs: np.ndarray) -> bool:
    """Small fractions, where the training values were large."""
    present = values[~np.isnan(values)]
    small = bool(len(present)) and np.abs(present).max() <= LARGEST_LOG and has_fractions(present)
    return bool(small and np.median(training_logs) > np.log2(LARGEST_LOG))


def _labels(target: Column, recipe: Recipe, specs: tuple[str, ...]) -> np.ndarray:
    """(n,) indices into the recipe's classes, or -1."""
    given = as_categories(target)
    known: dict[str, str | None] = recipe.class_of | {name: name for name in recipe.classes}
    class_of: dict[str, str | None] = {}
    unknown = []
    for level, name in parse_classes(specs, given.levels.tolist()).items():
        index = None if name is None else find_label(name, list(known))
        class_of[level] = None if index is None else list(known.values())[index]
        unknown += [name] if name is not None and index is None else []
    if unknown:
        example = ",".join(f"{name}=..." for name in recipe.classes[:3])
        raise UserError(
            f"The target {target.name!r} holds {listing(dict.fromkeys(unknown))}, but the model's "
            f"classes are {listing(recipe.classes)}. Say which is which with --classes {example}"
        )
    labels = encode_labels(given, class_of, recipe.classes)
    if (labels < 0).all():
        raise UserError(f"No row of {target.name!r} has a class of the model's. Leave out --target.")
    return labels
