"""For each sample of a table, its row of another: by ID, or else by position."""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from raymeta.data.names import match_names
from raymeta.errors import UserError, listing
from raymeta.reading.joins.keys import (
    END_COLUMNS,
    NEARLY_ALL,
    Key,
    Match,
    Trust,
    find_keys,
    header_key,
    same_name,
)
from raymeta.reading.kinds import as_categories
from raymeta.reading.layouts.orientation import sample_columns, transposed
from raymeta.reading.spelling import has_fractions
from raymeta.reading.table import Column, Table
from raymeta.wording import counted

GENES_A_SAMPLE = 3


@dataclass(frozen=True)
class Roster:
    """The samples to which a table is joined."""

    title: str  # for messages
    length: int
    keys: list[Key]
    occasions: list[Column]  # columns that may tell the rows of one ID apart
    outcome: Column | None = None  # if it is given, joins that agree on it agree


class Joined(NamedTuple):
    table: Table  # with samples as rows
    match: Match | None  # None if by position
    rows: np.ndarray  # for each sample, a row of the roster or -1
    key: Column | None  # what the roster's rows were told apart by
    evidence: str


def possible_occasions(table: Table) -> list[Column]:
    """Columns that could be a visit or a tissue."""
    positions = sorted({*range(len(table.names))[:END_COLUMNS], *list(table.text)[:100]})
    columns = [*table.annotations, *map(table.column, positions)]
    return [column for column in columns if not has_fractions(column.numbers)]


@dataclass(frozen=True)
class Join:
    """A table, whose samples may still lie either way, and the roster that it is to be joined to."""

    table: Table
    title: str
    roster: Roster
    in_rows: list[Key]
    in_header: list[Key]  # none or one
    samples: list[int]  # the columns that would be samples

    @classmethod
    def of(cls, table: Table, title: str, roster: Roster) -> "Join":
        samples = [] if table.oriented else sample_columns(table)
        names = [table.names[position] for position in samples]
        in_header = [header_key(names)] if table.has_header and names else []
        their_names = [key.column.name for key in roster.keys]
        in_rows = find_keys(table, their_names)
        # Words under the name of one of the roster's IDs may repeat: a patient has several samples.
        repeating = {position for position in table.text if table.names[position] in their_names}
        repeating -= {key.column.position for key in in_rows}
        columns = map(table.column, sorted(repeating))
        in_rows += [Key(column, is_id=False) for column in columns if column.is_word.any()]
        return cls(table, title, roster, in_rows, in_header, samples)

    def by_id(self) -> Match | None:
        lengths = len(self.table), len(self.samples)
        if self.in_header and max(lengths) > GENES_A_SAMPLE * self.roster.length:
            # Trying every spelling of thousands of genes is slow, so the short side may settle it.
            match = self._best_match(self.in_rows if lengths[0] < lengths[1] else self.in_header)
            if match and match.trust == Trust.ID and match.share > 0.5:
                return match
        return self._either_way(self._best_match(self.in_rows), self._best_match(self.in_header))

    def result(self) -> Joined:
        match = self.by_id()
        if match is None:
            return self._by_position()
        table = transposed(self.table, self.samples) if match.ours.is_header else self.table
        finer = self._with_occasion(match, table) or match
        matched = np.count_nonzero(finer.rows >= 0)
        evidence = f"It matches {_our_name(finer.ours)} in {matched:,} of {counted(len(table), 'sample')}."
        return Joined(table, match, finer.rows, finer.theirs.column, evidence)

    def _best_match(self, ours: list[Key]) -> Match | None:
        pairs = list(product(ours, self.roster.keys))
        # Matching is slow, so the other pairs are tried only if these fail.
        likely = [pair for pair in pairs if same_name(*pair) or all(key.is_id for key in pair)]
        matches = [Match.of(*pair) for pair in likely]
        if not any(match.trust == Trust.ID for match in matches):
            matches += [Match.of(*pair) for pair in pairs if pair not in likely]
        best = max(matches, key=lambda match: (match.trust, match.weight), default=None)
        if best is None or best.trust == Trust.NONE:
            return None
        if best.trust != Trust.DOUBTFUL:
            self._check_rivals(best, matches)
        return best

    def _check_rivals(self, best: Match, matches: list[Match]) -> None:
        outcome = self.roster.outcome
        labels = as_categories(outcome).codes if outcome else None
        for other in matches:
            told = other.theirs.column.cells.codes if labels is None else labels
            in_both = (other.rows >= 0) & (best.rows >= 0)
            disagrees = (told[other.rows] != told[best.rows])[in_both].any()
            is_as_good = other.trust == best.trust and other.weight >= NEARLY_ALL * best.weight
            if is_as_good and disagrees:
                raise UserError(
                    f"The files join by {self._describe(best)} and by {self._describe(other)}, with "
                    f"different {'labels' if outcome else 'samples'}. Give the right ID column the same name "
                    "in both files, or remove the other."
                )
            # Row numbers do not make up for real IDs that disagree.
            are_ids = other.ours.is_id and other.theirs.is_id
            are_ids &= other.same_name or best.trust <= Trust.INDEX
            if are_ids and other.trust == Trust.NONE and best.trust < Trust.ID:
                raise self._mismatch(other.ours, other.theirs)

    def _either_way(self, by_row: Match | None, by_column: Match | None) -> Match | None:
        def rank(match: Match) -> tuple[bool, float, bool]:
            return match.trust > Trust.INDEX, match.share, not match.cut

        if by_row and by_column and rank(by_row) == rank(by_column):
            raise _unclear(f"The sample IDs match both the rows and the columns of {self.title}.")
        best = max(filter(None, (by_row, by_column)), key=rank, default=None)
        if best and best.trust == Trust.DOUBTFUL:
            raise UserError(
                f"Joining by {self._describe(best)} pairs other rows than joining by position, and these "
                f"numbers may only count the rows. {self._cure}"
            )
        return best

    def _with_occasion(self, match: Match, table: Table) -> Match | None:
        """Where the roster repeats an ID, a column of both tables, such as the visit, may say which row."""
        ids = match.theirs.column
        if not _repeats(ids):
            return None
        their_ids = ids.cells.strings()
        our_ids = ids.cells.take(match.rows).strings()
        occasions = self.roster.occasions
        ours = possible_occasions(table)
        places = match_names([each.name for each in ours], [each.name for each in occasions])
        for our_occasion, found in zip(ours, places, strict=True):
            if not found:
                continue
            their_pairs = _pairs(ids.name, their_ids, occasions[found[0]])
            our_pairs = _pairs(match.ours.column.name, our_ids, our_occasion)
            finer = Match.of(Key(our_pairs, is_id=True), Key(their_pairs, is_id=True))
            if not _repeats(their_pairs) and finer.share >= match.share / 2:
                return finer
        return None

    def _by_position(self) -> Joined:
        """The table the way round that fits the roster, unless both have IDs, which did not match."""
        table, length = self.table, self.roster.length
        fits_rows = length == len(table)
        fits_columns = length == len(self.samples)
        if fits_rows:
            ours = self.in_rows
        elif fits_columns:
            ours = self.in_header
        elif len(table) > len(self.samples):  # genes may be the rows
            ours = self.in_header + self.in_rows
        else:
            ours = self.in_rows
        ours = [key for key in ours if key.rules_out_position]
        theirs = [key for key in self.roster.keys if key.rules_out_position]
        if ours and theirs:
            raise self._mismatch(ours[0], theirs[0])
        if fits_rows and fits_columns:
            raise _unclear(
                f"There are {length:,} rows in {self.title} and as many columns: either would fit."
            )
        if not (fits_rows or fits_columns):
            raise UserError(
                f"There are {counted(length, 'row')} in {self.roster.title}, but {self.title} has "
                f"{counted(len(table), 'row')} and {counted(len(table.names), 'column')}. "
                "Give one row a sample, or sample IDs in both files."
            )
        if fits_columns:
            table = transposed(table, self.samples)
        lacking = self.title if theirs else self.roster.title if ours else "the files"
        return Joined(table, None, np.arange(length), None, f"There are no sample IDs in {lacking}.")

    def _describe(self, match: Match) -> str:
        ours = _our_name(match.ours)
        return ours if match.same_name else f"{ours} with {match.theirs.column.name!r} of {self.roster.title}"

    def _mismatch(self, ours: Key, theirs: Key) -> UserError:
        return UserError(
            f"The IDs in {self.roster.title} ({listing(theirs.column.cells.levels, 3)}) do not match those "
            f"in {self.title} ({listing(ours.column.cells.levels, 3)}). {self._cure}"
        )

    @property
    def _cure(self) -> str:
        return f"Give both the same sample IDs, or remove those of {self.roster.title} to match by position."


def _our_name(key: Key) -> str:
    return "the column names" if key.is_header else repr(key.column.name)


def _repeats(ids: Column) -> bool:
    return bool(ids.cells.counts().max(initial=0) > 1)


def _pairs(name: str, ids: np.ndarray, occasion: Column) -> Column:
    occasions = as_categories(occasion).strings()
    pairs = np.where(ids == "", "", ids + ", " + occasions)
    return Column.of_text(f"{name} and {occasion.name}", pairs.tolist())


def _unclear(problem: str) -> UserError:
    return UserError(
        f"{problem} Add `--orientation samples-in-rows` or `--orientation samples-in-columns`; for one of "
        "several tables, write BLOCK=WAY."
    )
