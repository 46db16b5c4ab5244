"""The largest table that is read. A reader checks what a file declares before it expands anything."""

from raymeta.errors import UserError

MOST_ROWS = 5_000_000
MOST_COLUMNS = 1_000_000
MOST_CELLS = 250_000_000
MOST_BYTES = 6 << 30  # of text, after unpacking
MOST_PACKED_BYTES = 2 << 30  # of a binary file or a workbook, after unpacking
MOST_LINE_CHARACTERS = 32 << 20
MOST_SHEET_CELLS = 30_000_000  # a sheet is held whole, at about 100 bytes a cell
MOST_WORKBOOK_MEMORY = 5 << 29  # of the process that opens a workbook: enough for the largest sheet
MOST_R_STRINGS = 10_000_000  # the library rdata spends about 400 bytes on each

USE_A_PART = "Use a part of the table."


def check_shape(rows: float, columns: int) -> None:
    if rows > MOST_ROWS or columns > MOST_COLUMNS or rows * columns > MOST_CELLS:
        raise UserError(
            f"The table has about {rows:,.0f} rows and {columns:,} columns. The limits are {MOST_ROWS:,} "
            f"rows, {MOST_COLUMNS:,} columns and {MOST_CELLS:,} cells. {USE_A_PART}"
        )


def check_bytes(size: float, limit: int) -> None:
    if size > limit:
        raise UserError(
            f"The file holds about {size / 2**30:,.1f} GB when unpacked, and the limit is "
            f"{limit / 2**30:,.1f} GB. {USE_A_PART}"
        )


def check_count(count: int, limit: int, things: str) -> None:
    if count > limit:
        raise UserError(f"The file holds {count:,} {things}, and the limit is {limit:,}. {USE_A_PART}")
