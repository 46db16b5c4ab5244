"""Several tables side by side, with a row for each sample that any of them has."""

from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np
import pandas as pd

from raymeta.data.blocks import qualified
from raymeta.data.decisions import Decision
from raymeta.data.names import match_names
from raymeta.data.options import DataOptions
from raymeta.errors import UserError, listing
from raymeta.reading.conditions import rows_not_ruled_out
from raymeta.reading.inference.identifiers import REASONS, annotation_kind, find_identifiers
from raymeta.reading.joins.keys import Key, find_keys
from raymeta.reading.joins.labels import as_annotations, labels_roster, one_row_each
from raymeta.reading.joins.rows import Join, Joined, Roster, possible_occasions
from raymeta.reading.kinds import as_categories
from raymeta.reading.table import Column, Part, Table, Text, position_name
from raymeta.reading.vocabulary import find_covariates, identifier_kind

FEW_SHARED = 100  # names; tables that share more are assays of the same genes


@dataclass(eq=False)
class Member:
    """One of the tables."""

    name: str
    title: str  # for messages
    table: Table
    rows: np.ndarray = field(default_factory=lambda: np.empty(0, int))  # for each sample, its row or -1
    is_finer: bool = False  # whether it tells apart samples that the first table does not
    keys: set[int] = field(default_factory=set)  # the positions of the columns that it was joined by


def join_tables(members: list[Member], labels: Table | None, options: DataOptions) -> Table:
    """Each table is joined to the labels, or to the table that holds the outcome, or else to the widest."""
    members = sorted(members, key=lambda member: member.name)
    in_turn = sorted(members, key=lambda member: (not member.table.oriented, -len(member.table.names)))
    if labels is None:
        first = _holder_of_outcome(in_turn, options)
        in_turn.remove(first)
        named = [first.table.lookup(name) for name in (options.target, options.time) if name]
        skip = frozenset(column.position for column in named if column)
        keys = find_keys(first.table, in_turn[0].table.names, skip)
        samples = _Samples(
            first, Roster(first.title, len(first.table), keys, possible_occasions(first.table))
        )
    else:
        roster = labels_roster(labels, in_turn[0].table.names, options)
        samples = _Samples(Member("", roster.title, labels), roster)
    while in_turn:
        # One table may have only the IDs that another brings.
        member = next(filter(samples.shares_ids_with, in_turn), in_turn[0]) if in_turn[1:] else in_turn[0]
        in_turn.remove(member)
        samples.add(member)

    annotations = []
    if labels is not None:
        samples.keep_measured(rows_not_ruled_out(labels, options.where))
        assert roster.outcome is not None
        annotations = as_annotations(labels, roster.outcome, samples.members[0].rows)
    _check_overlap(members)
    table = _side_by_side(members, annotations, [options.target, options.time])
    table.ids = samples.names()
    table.annotations += samples.patients()
    table.target = annotations[0].name if annotations else options.target
    table.decisions += samples.decisions
    return table


def _holder_of_outcome(members: list[Member], options: DataOptions) -> Member:
    if not options.target:
        return members[0]
    for member in members:
        if member.table.lookup(options.target):
            return member
    raise UserError(
        f"None of {listing(member.title for member in members)} has a column {options.target!r}. Among "
        "several tables, give the outcome's column by its name. If it is in another file, add `--labels`."
    )


class _Samples:
    """The samples of the tables that have been joined so far."""

    def __init__(self, first: Member, roster: Roster) -> None:
        first.rows = np.arange(roster.length)
        self.members, self.roster = [first], roster
        self.decisions: list[Decision] = []
        self._used: list[int] = []  # places among the roster's keys
        self._own_keys = len(roster.keys)  # the first member's. Any others tell a patient's samples apart

    def shares_ids_with(self, member: Member) -> bool:
        return Join.of(member.table, member.title, self.roster).by_id() is not None

    def add(self, member: Member) -> None:
        join = Join.of(member.table, member.title, self.roster)
        joined = join.result()
        member.table = joined.table
        if joined.match is None or joined.key is None:
            member.rows = joined.rows
            summary = f"{member.title} was matched to {self.roster.title} by position."
            choice = "by_position"
        else:
            self._add_by_id(member, joined, [] if joined.match.ours.is_header else join.in_rows)
            summary = f"{member.title} was joined to {self.roster.title} by {joined.key.name!r}."
            choice = "by_id"
        self.members.append(member)
        details = {"table": member.name, "matched": int(np.count_nonzero(joined.rows >= 0))}
        self.decisions.append(
            Decision(topic="join", choice=choice, summary=summary, evidence=joined.evidence, details=details)
        )

    def _add_by_id(self, member: Member, joined: Joined, other_keys: list[Key]) -> None:
        assert joined.match is not None
        assert joined.key is not None
        ours, theirs = joined.match.ours, joined.match.theirs
        place = self.roster.keys.index(theirs)
        self._used.append(place)
        member.keys.add(ours.column.position)
        if place < self._own_keys:
            self.members[0].keys.add(theirs.column.position)

        earlier, member.rows = _pair_rows(joined.key, joined.rows, member.title, self.roster.title)
        patients = earlier
        by_sample = place >= self._own_keys or joined.key is not theirs.column
        if by_sample and any(each.is_finer for each in self.members):
            member.is_finer = True
            earlier, patients = self._with_patients(member, earlier)
        self._take(earlier, patients)

        keys, occasions = list(self.roster.keys), self.roster.occasions
        keys[place] = replace(keys[place], column=_filled(keys[place].column, ours.column.take(member.rows)))
        if np.bincount(earlier[earlier >= 0]).max() > 1:
            member.is_finer = True
            finer = [ours, *(key for key in other_keys if key.is_id and key is not ours)]
            keys += [Key(key.column.take(member.rows), key.is_id) for key in finer]
        if member.is_finer:
            own = [column.take(member.rows) for column in possible_occasions(member.table)]
            occasions = _one_of_each_name(occasions + own)
        self.roster = replace(self.roster, keys=keys, occasions=occasions)

    def _with_patients(self, member: Member, earlier: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`earlier`, and the same with a row of their patient for the samples that only `member` has."""
        of_patients = replace(self.roster, keys=self.roster.keys[: self._own_keys])
        match = Join.of(member.table, member.title, of_patients).by_id()
        if match is None:
            return earlier, earlier
        patients = np.where(earlier >= 0, earlier, match.rows[member.rows])
        # A patient without a sample so far needs no row of their own any more.
        has_sample = np.any([each.rows >= 0 for each in self.members if each.is_finer], axis=0)
        needed = (member.rows >= 0) | has_sample[earlier] | ~np.isin(earlier, patients[earlier < 0])
        member.rows = member.rows[needed]
        return earlier[needed], patients[needed]

    def _take(self, rows: np.ndarray, patients: np.ndarray) -> None:
        """Only these samples, where -1 is a new one. The tables of patients give their rows `patients`."""
        for member in self.members:
            own = rows if member.is_finer else patients
            member.rows = np.where(own >= 0, member.rows[own], -1)
        roster = self.roster
        self.roster = replace(
            roster,
            length=len(rows),
            keys=[
                replace(key, column=key.column.take(patients if place < self._own_keys else rows))
                for place, key in enumerate(roster.keys)
            ],
            occasions=[column.take(rows) for column in roster.occasions],
            outcome=roster.outcome and roster.outcome.take(patients),
        )

    def keep_measured(self, wanted: np.ndarray) -> None:
        """Leave out the labels that no table has, and those that repeat a sample. `wanted` ones stay."""
        labels, *tables = self.members
        rows = np.column_stack([member.rows for member in tables])
        samples = np.where((rows >= 0).any(axis=1), np.unique(rows, axis=0, return_inverse=True)[1], -1)
        assert self.roster.outcome is not None
        ids = self.names() or self.roster.outcome
        chosen = one_row_each(samples, ids, self.roster.outcome, wanted[labels.rows])
        chosen = np.sort(chosen[chosen >= 0])
        self._take(chosen, chosen)

    def names(self) -> Column | None:
        """The ID that tells the most samples apart."""
        keys = self.roster.keys
        ids = [keys[place].column for place in self._used] + [key.column for key in keys if key.is_id]
        best = max(ids, key=lambda column: len(column.cells.levels), default=None)
        return best and replace(best, name=best.name or "sample", position=-1)

    def patients(self) -> list[Column]:
        """The IDs of joins that gave one row to several samples, under a name that says what they are."""
        used = [self.roster.keys[place].column for place in sorted(set(self._used))]
        shared = [column for column in used if column.cells.counts().max() > 1]
        return [
            replace(column, name=f"{column.name} (patient ID)", position=-1)
            for column in shared
            if not identifier_kind(column.name)
        ]


def _pair_rows(key: Column, matches: np.ndarray, title: str, other: str) -> tuple[np.ndarray, np.ndarray]:
    """An outer join: for each sample, its row of the roster and of the table, or -1.

    `matches` gives each row of the table one of the roster's rows that have its `key`.
    """
    theirs = pd.DataFrame({"id": key.cells.codes}).reset_index(names="theirs")
    ours = pd.DataFrame({"id": key.cells.codes[matches]}).reset_index(names="ours")[matches >= 0]
    unclear = np.intersect1d(theirs["id"][theirs["id"].duplicated()], ours["id"][ours["id"].duplicated()])
    if len(unclear):
        raise UserError(
            f"Both {title} and {other} have several rows for {listing(key.cells.levels[unclear], 3)}, so it "
            "is not clear which belong together. Give each sample its own ID, or both tables a column such "
            "as the visit."
        )
    pairs = theirs.merge(ours, on="id", how="left").fillna(-1).astype(int)
    new = np.flatnonzero(matches < 0)
    return np.append(pairs["theirs"], np.full(len(new), -1)), np.append(pairs["ours"], new)


def _check_overlap(members: list[Member]) -> None:
    """Tables of the same columns for different samples are cohorts, and no blocks."""
    for one, other in combinations(members, 2):
        names = [set(member.table.names) for member in (one, other)]
        are_alike = len(names[0] & names[1]) > max(map(len, names)) / 2
        if are_alike and not ((one.rows >= 0) & (other.rows >= 0)).any():
            raise UserError(
                f"{one.title} and {other.title} have the same columns for different samples, but tables are "
                "joined side by side. Put these below each other in one table, with a column that names the "
                "cohort for `--batch` or `--validate-on`."
            )


def _side_by_side(members: list[Member], annotations: list[Column], outcomes: list[str | None]) -> Table:
    blocks = [_by_sample(member) for member in members]
    _merge_shared_columns(blocks, [name for name in outcomes if name])
    uses = Counter(name for block in blocks for name in dict.fromkeys(block.names))
    numbers = np.concatenate([block.numbers for block in blocks], axis=1)
    table = Table([], numbers, oriented=True, annotations=list(annotations))
    for member, block in zip(members, blocks, strict=True):
        start = len(table.names)
        table.names += [qualified(member.name, name) if uses[name] > 1 else name for name in block.names]
        table.text |= {start + position: text for position, text in block.text.items()}
        table.nominal |= {start + position for position in block.nominal}
        part = Part(member.name, range(start, len(table.names)), member.rows >= 0, block.measure)
        table.parts.append(part)
        has_part = Column.of_text(part.flag, np.where(part.present, "yes", "no").tolist())
        table.annotations += [*block.annotations, has_part]
        table.dropped |= block.dropped
        table.decisions += [each.about(member.name) for each in block.decisions]
    table.annotations = _one_of_each_name(table.annotations)
    clashes = [name for name, count in uses.items() if count > 1]
    if clashes:
        example = next(name for name in table.names if name.endswith(qualified("", clashes[0])))
        summary = f"Columns that several tables have stay apart, as {example!r}: {listing(clashes, 5)}."
        table.decide("join", "names_apart", summary)
    return table


def _by_sample(member: Member) -> Table:
    """The member's table with a row for each sample, and with its IDs as annotations."""
    table, ids = member.table, _identifiers(member)
    columns = [table.column(position) for position in ids]
    table = replace(
        table,
        names=[name or qualified(member.name, position_name(each)) for each, name in enumerate(table.names)],
        annotations=table.annotations + [column.as_annotation() for column in columns],
        dropped=table.dropped | {column.name: ids[column.position] for column in columns},
    )
    return table.without(ids).at(member.rows)


def _merge_shared_columns(blocks: list[Table], outcomes: list[str]) -> None:
    """In `blocks`: a column that several tables repeat, such as the age, stays in the narrowest alone."""
    by_width = sorted(range(len(blocks)), key=lambda place: len(blocks[place].names))
    for narrow, wide in combinations(by_width, 2):
        ours, theirs = blocks[narrow], blocks[wide]
        their_positions = {name: position for position, name in enumerate(theirs.names)}
        shared = [position for position, name in enumerate(ours.names) if name in their_positions]
        of_outcome = {found[0] for found in match_names(outcomes, ours.names) if found} if shared else set()
        if len(shared) > FEW_SHARED:
            shared = sorted({*of_outcome, *ours.text, *find_covariates(ours.names)}.intersection(shared))
        repeated = []
        for position in shared:
            name = ours.names[position]
            column, other = ours.column(position), theirs.column(their_positions[name])
            if _agree(column, other):
                ours.put(_filled(column, other))
                repeated.append(other.position)
            elif position in of_outcome:
                raise UserError(
                    f"Two tables give a sample different values of {name!r}. Correct one of them."
                )
        blocks[wide] = theirs.without(repeated)


def _agree(one: Column, other: Column) -> bool:
    first, second = (as_categories(column).strings() for column in (one, other))
    in_both = (first != "") & (second != "")
    equal = (first == second) | (one.numbers.astype(np.float32) == other.numbers.astype(np.float32))
    return bool(in_both.any() and equal[in_both].all())


def _identifiers(member: Member) -> dict[int, str]:
    """The IDs that other tables may repeat, or that only their own table shows to be IDs; with the reason."""
    found = dict.fromkeys(member.keys, REASONS["sample"])
    for each in find_identifiers(member.table):
        column = each.column
        if column.position in found or annotation_kind(column) or not column.is_word.any():
            found[column.position] = REASONS[each.kind]
    return {position: why for position, why in found.items() if position >= 0}


def _filled(column: Column, other: Column) -> Column:
    """`column`, with the cells of `other` where it has none."""
    empty = column.cells.codes < 0
    if not empty.any():
        return column
    numbers = np.where(empty, other.numbers, column.numbers)
    if column.text is None and other.text is None:
        return replace(column, numbers=numbers)
    cells = np.where(empty, other.cells.strings(None), column.cells.strings(None))
    return replace(column, numbers=numbers, text=Text.of(cells))


def _one_of_each_name(columns: list[Column]) -> list[Column]:
    by_name: dict[str, Column] = {}
    for column in columns:
        by_name[column.name] = _filled(by_name[column.name], column) if column.name in by_name else column
    return list(by_name.values())
