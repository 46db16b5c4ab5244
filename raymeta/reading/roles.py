"""The columns that the options name."""

from dataclasses import dataclass

import numpy as np

from raymeta.data.options import DataOptions
from raymeta.errors import UserError, listing
from raymeta.reading.table import Column, Table

MOST_SUGGESTED_LEVELS = 10


@dataclass(frozen=True, eq=False)
class Roles:
    target: Column | None  # for survival, the event
    time: Column | None
    group: Column | None
    batch: Column | None
    keep: list[Column]
    excluded: dict[int, str]  # position -> why it is no feature; no reason is given for the target
    not_identifiers: frozenset[int]


def assign_roles(table: Table, options: DataOptions) -> Roles:
    target, time = outcome_columns(table, options)
    group = table.find(options.group, "`--group`") if options.group else None
    batch = table.find(options.batch, "`--batch`") if options.batch else None
    keep, drop = _several(table, options.keep, "`--keep`"), _several(table, options.drop, "`--drop`")
    _check_apart("`--keep`", keep, {"`--group`": [group], "`--drop`": drop})
    others: dict[str, list] = {"`--keep`": keep, "`--group`": [group], "`--batch`": [batch], "`--drop`": drop}
    _check_apart("`--event`" if time else "`--target`", [target], others)
    _check_apart("`--time`", [time], others)
    excluded = {column.position: "named by --drop" for column in drop}
    for column, reason in ((batch, "the batch"), (group, "the group"), (target, ""), (time, "")):
        if column and not any(_same(column, each) for each in keep):
            excluded[column.position] = reason
    meant = frozenset(column.position for column in (target, time, batch, *keep) if column)
    return Roles(target, time, group, batch, keep, excluded, meant)


def outcome_columns(table: Table, options: DataOptions) -> tuple[Column | None, Column | None]:
    """The target or the event, and the time."""
    target = (
        table.find(table.target, "`--event`" if options.event else "`--target`") if table.target else None
    )
    time = table.find(options.time, "`--time`") if options.time else None
    _check_apart("`--time`", [time], {"`--event`": [target]})
    return target, time


def _several(table: Table, names: tuple[str, ...], option: str) -> list[Column]:
    """An option may be repeated, or may list names with commas."""
    parts = [part for name in names for part in ([name] if table.lookup(name) else name.split(","))]
    columns = [table.find(part.strip(), option) for part in parts]
    return list({(column.position, column.name): column for column in columns}.values())


def _same(first: Column, second: Column) -> bool:
    return (first.position, first.name) == (second.position, second.name)


def _check_apart(option: str, columns: list, others: dict[str, list]) -> None:
    for other, named in others.items():
        for column in filter(None, columns):
            if any(_same(column, each) for each in filter(None, named)):
                raise UserError(f"{column.name!r} is named by both {option} and {other}. Remove one of them.")


def target_advice(table: Table) -> str:
    """How to name the target, with the columns that could be one."""
    edges = sorted({*range(len(table.names))[:60], *range(len(table.names))[-20:]}, reverse=True)
    head = table.take(np.arange(0, len(table), 1 + len(table) // 2000))
    likely = [
        column.name
        for column in [*head.annotations, *map(head.column, edges)]
        if 2 <= len(column.cells.levels) <= min(MOST_SUGGESTED_LEVELS, len(head) / 2)
    ]
    hint = f" Columns with few values: {listing(likely, 8)}." if likely else ""
    return (
        "Name the column to predict with `--target`, or a survival outcome with `--time` and `--event`. "
        f"If it is in another file, add `--labels`.{hint}"
    )
