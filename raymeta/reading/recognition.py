"""Which of a model's tables a new file holds, whatever it is called."""

from collections import Counter
from dataclasses import replace

from raymeta.data.blocks import qualified
from raymeta.data.names import count_found, make_unique, match_names, name_words
from raymeta.data.schema import Schema
from raymeta.reading.table import Table

LANDMARKS = 100  # names a table


def find_landmarks(table: Table) -> dict[str, list[str]]:
    """For each of several tables, some names that it alone has."""
    if len(table.parts) < 2:
        return {}
    landmarks = {}
    for part in table.parts:
        names = table.names[part.columns.start : part.columns.stop]
        own = sorted(name for name in names if not name.startswith(qualified(part.name, "")))
        landmarks[part.name] = own[:: 1 + len(own) // LANDMARKS]
    return landmarks


def names_in_files(schema: Schema) -> list[str]:
    """Names to tell a new file's layout by."""
    names = [name for landmarks in schema.tables.values() for name in landmarks]
    for block in schema.blocks:
        prefix = qualified(block.table, "") if schema.tables else ""
        names += [schema.features[column].removeprefix(prefix) for column in block.columns]
    return list(dict.fromkeys(names))


def recognised_names(names: list[str], tables: list[Table], schema: Schema) -> list[str]:
    """For each of the new `tables`, the name of the training table that it is, or else one of its own."""
    found = [_recognise(name, table, schema) for name, table in zip(names, tables, strict=True)]
    uses = Counter(found)
    own = make_unique([*schema.tables, *names])[len(schema.tables) :]
    return [known if known and uses[known] == 1 else name for known, name in zip(found, own, strict=True)]


def _recognise(name: str, table: Table, schema: Schema) -> str | None:
    """By its columns, or else by the words of its `name`."""
    shares = {
        origin: count_found(landmarks, table.names) / len(landmarks)
        for origin, landmarks in schema.tables.items()
        if landmarks
    }
    by_columns = [origin for origin, share in shares.items() if share > 0.5]
    if len(by_columns) > 1:  # a table of clinical columns may have been added to an assay
        by_columns = [origin for origin in by_columns if len(schema.tables[origin]) > LANDMARKS / 4]
    if by_columns:
        return by_columns[0] if len(by_columns) == 1 else None
    if name in schema.tables:
        return name
    by_name = [origin for origin in schema.tables if set(name_words(origin)) <= set(name_words(name))]
    return by_name[0] if len(by_name) == 1 else None


def with_training_spelling(table: Table, schema: Schema) -> Table:
    """`table`, in which a name says its origin if it did so in training, and only then."""
    names = list(table.names)
    for part in table.parts:
        prefix = qualified(part.name, "")
        blocks = [block for block in schema.blocks if block.table == part.name]
        known = {schema.features[column] for block in blocks for column in block.columns}
        wanted = sorted(known.union(*(block.transform.library for block in blocks)))
        given = [names[position].removeprefix(prefix) for position in part.columns]
        matches = match_names([name.removeprefix(prefix) for name in wanted], make_unique(given))
        for name, found in zip(wanted, matches, strict=True):
            for place in found:
                names[part.columns[place]] = name if name.startswith(prefix) else given[place]
    return replace(table, names=names)
