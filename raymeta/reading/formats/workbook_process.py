"""The process that opens a workbook. It is run as a script, and imports little so as to start at once.

A workbook does not have to declare its size: one cell in a far corner, or a row that repeats, makes the
library allocate a grid of any size, and abort if it cannot. So this process caps its own memory, and an
abort costs the user's process nothing.

It answers on its standard output, in pickles. First it gives each sheet's name and whether it is visible, and
then the rows of each sheet that it is asked for. A string in place of an answer says what went wrong.
"""

import pickle
import sys
from contextlib import suppress
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetVisibleEnum


def cap_memory(most: int) -> None:
    # Windows has no such cap, macOS may refuse it, and a lower one may be in force already.
    with suppress(ImportError, ValueError, OSError):
        import resource

        current, _ = resource.getrlimit(resource.RLIMIT_AS)
        if current == resource.RLIM_INFINITY or current > most:
            resource.setrlimit(resource.RLIMIT_AS, (most, most))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def answer(content: Any) -> None:
    pickler = pickle.Pickler(sys.stdout.buffer)
    pickler.fast = True  # keeps no memo of the cells, which share nothing
    pickler.dump(content)
    sys.stdout.buffer.flush()


def sheet_rows(workbook: CalamineWorkbook, name: str, most_cells: int) -> list[list[Any]] | str:
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
    if sheet.height * sheet.width > most_cells:
        return (
            f"The sheet {name!r} spans {sheet.height:,} rows and {sheet.width:,} columns, past the limit of "
            f"{most_cells:,} cells. Delete the unused rows and columns, or save it as CSV."
        )
    return sheet.to_python()


def main() -> None:
    path, most_memory, most_cells = sys.argv[1:]
    cap_memory(int(most_memory))
    try:
        workbook = CalamineWorkbook.from_path(path)
        answer({sheet.name: sheet.visible == SheetVisibleEnum.Visible for sheet in workbook.sheets_metadata})
        while True:  # until it is ended, or its input is
            answer(sheet_rows(workbook, pickle.load(sys.stdin.buffer), int(most_cells)))
    except PasswordError:
        answer("This workbook has a password. Save it again without one.")
    except CalamineError as error:
        answer(f"This workbook cannot be read ({error}). Save it again, or as CSV.")


if __name__ == "__main__":
    main()
