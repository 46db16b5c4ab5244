"""The columns that the options name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product

import numpy as np

from raymeta.data.options import DataOptions
from raymeta.errors import UserError, listing
from raymeta.reading.conditions import parse_condition
from raymeta.reading.table import Column, Table

MOST_SUGGESTED_LEVELS = 10
_Named = Mapping[str, Sequence[Column | None]]  # an option, and the columns that it names


@dataclass(frozen=True, eq=False)
class Roles:
    """What the user says that columns are."""

    target: Column | None = None  # for survival, the event
    time: Column | None = None
    group: Column | None = None
    batch: Column | None = None
    keep: list[Column] = field(default_factory=list)
    allow: list[Column] = field(default_factory=list)
    drop: list[Column] = field(default_factory=list)
    subgroups: list[Column] = field(default_factory=list)
    holding_out: list[Column] = field(default_factory=list)  # those that `--validate-on` looks at
    twins: list[int] = field(default_factory=list)  # the table's columns that repeat a named annotation

    @property
    def outcomes(self) -> list[Column]:
        return [column for column in (self.target, self.time) if column]

    @property
    def grouped_by_target(self) -> bool:
        return bool(self.group and self.target and _key(self.group) == _key(self.target))

    @property
    def vouched(self) -> list[Column]:
        """The columns that are features, whatever they look like."""
        return _without_repeats([*self.keep, *self.allow])

    @property
    def excluded(self) -> dict[int, str]:
        """Maps a column's position to why it is no feature. The outcome needs no reason."""
        reasons = dict.fromkeys(self.twins, "also in the labels file")
        reasons |= {column.position: "named by --drop" for column in self.drop}
        for column in self.holding_out:
            if _key(column) not in map(_key, self.vouched):
                reasons[column.position] = "named by --validate-on"
        if self.batch and _key(self.batch) not in map(_key, self.vouched):
            reasons[self.batch.position] = "the batch"
        if self.group:
            reasons[self.group.position] = "the group"
        return reasons | {column.position: "" for column in self.outcomes}

    @property
    def not_identifiers(self) -> frozenset[int]:
        return frozenset(column.position for column in (*self.outcomes, self.batch, *self.vouched) if column)


def assign_roles(table: Table, options: DataOptions) -> Roles:
    target, time = outcome_columns(table, options)
    group = group_column(table, options)
    batch = table.find(options.batch, "`--batch`") if options.batch else None
    keep = find_several(table, options.keep, "`--keep`")
    allow = find_several(table, options.allow, "`--allow`")
    allow = [column for column in allow if column.name not in {part.flag for part in table.parts}]
    drop = find_several(table, options.drop, "`--drop`")

    as_features = {"keep": keep, "allow": allow}
    _check_apart(as_features, {"group": [group], "drop": drop})
    as_outcomes = {"event" if time else "target": [target], "time": [time]}
    _check_apart(as_outcomes, {**as_features, "batch": [batch], "drop": drop})
    subgroups = find_several(table, options.subgroups, "`--subgroups`")
    _check_apart(as_outcomes, {"subgroups": subgroups})
    holding_out = [parse_condition(table, text, "validate-on").column for text in options.validate_on]
    named = [target, time, group, batch, *keep, *allow, *drop, *holding_out]
    annotations = {column.name for column in named if column and column.position < 0}
    twins = [position for position, name in enumerate(table.names) if name in annotations]
    return Roles(target, time, group, batch, keep, allow, drop, subgroups, holding_out, twins)


def allowed_names(table: Table, options: DataOptions) -> set[str]:
    return {column.name for column in find_several(table, options.allow, "`--allow`")}


def outcome_columns(table: Table, options: DataOptions) -> tuple[Column | None, Column | None]:
    """The target or the event, and the time."""
    option = "`--event`" if options.event else "`--target`"
    target = table.find(table.target, option) if table.target else None
    time = table.find(options.time, "`--time`") if options.time else None
    _check_apart({"time": [time]}, {"event": [target]})
    return target, time


def group_column(table: Table, options: DataOptions) -> Column | None:
    """The column of `--group`. The word "none" says that the table has none."""
    if not options.group or (options.group.casefold() == "none" and not table.lookup(options.group)):
        return None
    return table.find(options.group, "`--group`")


def find_several(table: Table, names: tuple[str, ...], option: str) -> list[Column]:
    """An option may be repeated, or may list names with commas."""
    parts = []
    for name in names:
        parts += name.split(",") if "," in name and not table.lookup(name) else [name]
    return _without_repeats([table.find(part.strip(), option) for part in parts])


def _key(column: Column) -> tuple[int, str]:
    """Annotations share the position -1, and the table's own columns may share a name."""
    return column.position, column.name


def _without_repeats(columns: list[Column]) -> list[Column]:
    return list({_key(column): column for column in columns}.values())


def _check_apart(first: _Named, second: _Named) -> None:
    """Refuse a column that is named both by one of the `first` options and by one of the `second`."""
    for option, other in product(first, second):
        taken = {_key(column) for column in second[other] if column}
        for column in first[option]:
            if column and _key(column) in taken:
                raise UserError(
                    f"{column.name!r} is named by both `--{option}` and `--{other}`. Remove one of them."
                )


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
