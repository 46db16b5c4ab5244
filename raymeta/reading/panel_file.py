"""The features that `--features` and `--keep` name."""

import re
from pathlib import Path

from raymeta.data.names import match_names
from raymeta.errors import UserError, listing
from raymeta.reading.formats.streams import read_text

_HEADING = re.compile(r"(feature|name|gene)s?|symbol|mirna|panel|probe|x")


def panel_names(entries: tuple[str, ...], known: list[str]) -> list[str]:
    """The names in `entries`: themselves, or those in the file that a single entry names."""
    if len(entries) != 1 or (match_names(entries, known)[0] and not Path(entries[0]).is_file()):
        return list(entries)
    lines = [line.strip() for line in read_text(entries[0]).splitlines()]
    lines = [line for line in lines if line and not line.startswith("#")]
    exact = set(known)
    rows = [[line] if line in exact else _cells(line) for line in lines]
    header = [cell.casefold() for cell in rows[0]] if rows else []
    column = next((place for place, cell in enumerate(header) if _HEADING.fullmatch(cell)), None)
    if column is None or rows[0][column] in exact:
        names = rows[0] if len(rows) == 1 else [row[0] for row in rows]
    else:
        # A fit's panel.csv also lists the features that only some folds chose.
        final = header.index("final") if "final" in header else None
        chosen = [
            row for row in rows[1:] if final is None or row[final:][:1] not in (["False"], ["FALSE"], ["0"])
        ]
        names = [row[column] for row in chosen if column < len(row)]
    if not any(names):
        raise UserError(f"`--features`: {entries[0]!r} names no feature. Write one name on each line.")
    return [name for name in names if name]


def _cells(line: str) -> list[str]:
    cells = re.findall(r'\s*(?:"((?:[^"]|"")*)"|([^,;\t]*))\s*(?:[,;\t]|$)', line)[:-1]
    # A leading apostrophe is how spreadsheets, and results folders, keep `=1+1` as text.
    return [
        re.sub(r"^'(?=[-=+@])", "", (quoted.replace('""', '"') or bare).strip()) for quoted, bare in cells
    ]


def locate(wanted: list[str], names: list[str], dropped: dict[str, str], option: str) -> list[int]:
    """Where each wanted feature is among `names`."""
    wanted = list(dict.fromkeys(wanted))
    matches = match_names(wanted, names)
    if absent := [name for name, found in zip(wanted, matches, strict=True) if not found]:
        why = "".join(f" {name!r} was dropped: {dropped[name]}." for name in absent[:3] if name in dropped)
        raise UserError(
            f"{option} names {listing(absent)}, which the features lack.{why} Correct or remove them."
        )
    return list(dict.fromkeys(found[0] for found in matches))
