"""One file or several, and perhaps a labels file, to a table whose rows are samples."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from raymeta.data.names import count_found
from raymeta.data.options import DataOptions
from raymeta.data.schema import Schema
from raymeta.errors import UserError
from raymeta.reading.files import open_table
from raymeta.reading.inference.identifiers import Identifier
from raymeta.reading.joins.labels import join_labels
from raymeta.reading.joins.tables import Member, join_tables
from raymeta.reading.layouts.long import read_long
from raymeta.reading.layouts.orientation import oriented
from raymeta.reading.layouts.programs import is_maxquant, read_program_output
from raymeta.reading.recognition import names_in_files, recognised_names, with_training_spelling
from raymeta.reading.request import Request
from raymeta.reading.sources import Source, Sources, as_source, named_sources
from raymeta.reading.table import Part, Table
from raymeta.reading.tidy import note_dated_names, without_heading_rows

LONGEST_ID = 200
LONGEST_TEXT_AS_ID = 40  # longer text that differs in most rows is a comment


def read_samples(
    data: Sources, options: DataOptions, request: Request, schema: Schema | None = None
) -> Table:
    """Samples as rows. The `schema` of a model tells which way its new files lie, and which is which."""
    sources = named_sources(data)
    options.check_blocks(("orientation", "header", "decimal"), [source.name for source in sources])
    labels = as_source(options.labels) if options.labels else None
    if labels and len(sources) > 1 and any(_are_same(labels, source) for source in sources):
        labels, options = None, options.model_copy(update={"labels": None})
    tables = [_read_table(source, options, request, schema, alone=len(sources) == 1) for source in sources]
    names = [source.name for source in sources]
    if schema and schema.tables:
        names = recognised_names(names, tables, schema)
    labels_table = labels and _read_labels(labels, request)

    if len(sources) > 1:
        titles = [source.title for source in sources]
        table = join_tables(list(map(Member, names, titles, tables)), labels_table, options)
        _check_indexes(sources, table)
    else:
        if labels_table is None:
            table = replace(tables[0], target=options.target or tables[0].target)
        else:
            table = join_labels(tables[0], labels_table, options)
        table.parts = [Part(names[0], range(len(table.names)), np.ones(len(table), bool), table.measure)]
    note_dated_names(table)
    return with_training_spelling(table, schema) if schema and schema.tables else table


def _check_indexes(sources: list[Source], table: Table) -> None:
    """An index of unnamed numbers is no ID, but shows if DataFrames that were matched by position differ."""
    indexes = [source.content.index for source in sources if isinstance(source.content, pd.DataFrame)]
    by_position = any(each.choice == "by_position" for each in table.decisions)
    if by_position and not all(index.equals(indexes[0]) for index in indexes):
        raise UserError(
            "The DataFrames have no IDs in common, and their indexes differ. To join them by the index, "
            'name it in each, as with `rename_axis("id")`. To join them by position, reset it.'
        )


def _are_same(one: Source, other: Source) -> bool:
    if not (isinstance(one.content, str) and isinstance(other.content, str)):
        return False
    return Path(one.content).resolve() == Path(other.content).resolve() and one.sheet == other.sheet


def _read_table(
    source: Source, options: DataOptions, request: Request, schema: Schema | None, *, alone: bool
) -> Table:
    options = options.for_block(source.name)
    request = replace(
        request, sheet=source.sheet or request.sheet, header=options.header, decimal=options.decimal
    )
    if options.labels:  # the columns that the user named are in that file
        request = replace(request, wanted=frozenset(), positions=frozenset())
    try:
        table = open_table(source.content, request)
        if not alone and options.values and not (table.lookup(options.values) or is_maxquant(table)):
            options = options.model_copy(update={"values": None})
        if not table.oriented:
            table = _in_its_layout(
                table, options, request.usual_values, names_in_files(schema) if schema else ()
            )
    except UserError as error:
        if alone or source.title in str(error):
            raise
        raise UserError(f"{source.title}: {error.args[0]}") from None
    return without_heading_rows(table)


def _in_its_layout(
    table: Table, options: DataOptions, usual_values: str | None, features: Sequence[str]
) -> Table:
    if usual_values and not options.values and (table.lookup(usual_values) or is_maxquant(table)):
        options = options.model_copy(update={"values": usual_values})
    known = read_program_output(table, options)
    # A table that has a column for each known feature is wide, however its rows repeat.
    is_wide = bool(features) and count_found(features, table.names) == len(features)
    if known is None and (options.values or not is_wide):
        known = read_long(table, options)
    return known or oriented(table, options, features)


def _read_labels(source: Source, request: Request) -> Table:
    labels = open_table(source.content, Request(source.sheet, wanted=request.wanted, spell_all=True))
    return without_heading_rows(labels)


def sample_names(identifiers: list[Identifier], rows: int) -> tuple[np.ndarray, Identifier | None]:
    """(n,) names, and the identifier that gave them. Row numbers, from 1, stand in for absent ones."""
    numbers = np.arange(1, rows + 1).astype(f"U{len(str(rows))}")
    for identifier in identifiers:
        cells = identifier.column.cells
        longest = max(map(len, cells.levels), default=0)
        allowed = LONGEST_TEXT_AS_ID if identifier.kind == "text" else LONGEST_ID
        if 0 < longest <= allowed and np.mean(cells.codes >= 0) > 0.5:
            names = cells.spread(cells.levels.astype(str), "")
            if (cells.codes < 0).any():
                names = np.where(names == "", "row " + numbers, names)
            return names, identifier
    return numbers, None
