"""The rows that `--where` and `--validate-on` leave to a study."""

from typing import NamedTuple

import numpy as np

from raymeta.data.decisions import Decision
from raymeta.data.options import DataOptions
from raymeta.errors import UserError, listing
from raymeta.reading.conditions import rows_meeting
from raymeta.reading.inference.identifiers import Identifier
from raymeta.reading.inference.patients import find_patients
from raymeta.reading.roles import Roles
from raymeta.reading.table import Table
from raymeta.wording import counted


class Selection(NamedTuple):
    rows: np.ndarray  # ascending
    held_out: int
    decisions: list[Decision]


def select_rows(table: Table, options: DataOptions) -> Selection:
    """The rows that meet `--where`."""
    rows = np.flatnonzero(rows_meeting(table, options.where, "where"))
    summary = f"{len(rows):,} of {counted(len(table), 'row')} meet {listing(options.where)}, and are used."
    decision = Decision(topic="rows", choice="where", summary=summary, details={"rows": len(rows)})
    return Selection(rows, 0, [decision] if options.where else [])


def training_rows(
    table: Table, identifiers: list[Identifier], roles: Roles, options: DataOptions
) -> Selection:
    """The same, without the rows of `--validate-on` and without any other row of their patients."""
    selection = select_rows(table, options)
    if not options.validate_on:
        return selection
    rows = selection.rows
    held = rows_meeting(table, options.validate_on, "validate-on")[rows]
    if held.all() or not held.any():
        raise UserError(
            f"`--validate-on` holds out {'all' if held.any() else 'none'} of the {len(rows):,} rows in use. "
            "Name a part of them."
        )
    patients = find_patients(table, identifiers, roles, None, options, roles.holding_out).codes[rows]
    shared = ~held & np.isin(patients, patients[held])
    if shared.sum() > (~held).sum() / 2:
        raise UserError(
            f"{shared.sum():,} of the {(~held).sum():,} training rows are of patients whom `--validate-on` "
            "holds out too. Hold out other patients. If each cohort numbers its own, give them different IDs."
        )
    decision = Decision(
        topic="rows",
        choice="held_out",
        summary=f"{counted(int(held.sum()), 'row')} with {listing(options.validate_on)} are held out.",
        evidence=f"So are {counted(int(shared.sum()), 'other row')} of their patients." * bool(shared.any()),
        details={"rows": int(held.sum()), "same_patients": int(shared.sum())},
    )
    return Selection(rows[~held & ~shared], int(held.sum()), [*selection.decisions, decision])
