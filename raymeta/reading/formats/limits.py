"""The largest table that is read."""

from raymeta.errors import UserError

MOST_ROWS = 5_000_000
MOST_COLUMNS = 1_000_000
MOST_CELLS = 250_000_000
MOST_BYTES = 6 << 30  # of text, after unpacking
MOST_PACKED_BYTES = 2 << 30  # of a workbook's contents, or of a binary file inside an archive
MOST_LINE_CHARACTERS = 32 << 20
MOST_SHEET_CELLS = 30_000_000  # a sheet is held whole, at about 100 bytes a cell


def check_shape(rows: float, columns: int) -> None:
    if rows > MOST_ROWS or columns > MOST_COLUMNS or rows * columns > MOST_CELLS:
        raise UserError(
            f"The table has about {rows:,.0f} rows and {columns:,} columns. The limits are {MOST_ROWS:,} "
            f"rows, {MOST_COLUMNS:,} columns and {MOST_CELLS:,} cells. Use a part of the table."
        )


def check_bytes(size: float, limit: int) -> None:
    if size > limit:
        raise UserError(
            f"The file holds about {size / 2**30:,.1f} GB when unpacked, and the limit is "
            f"{limit / 2**30:,.1f} GB. Use a part of the table."
        )
