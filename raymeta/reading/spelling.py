"""How numbers and missing values are written."""

import re
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from raymeta.errors import UserError

_TYPED = ("", "na", "n/a", "n.a.", "n.a", "?", "missing", ".", "--", "\u2013", "\u2014")
_EXPORTED = ("nan", "-nan", "<na>", "nat", "null", "\\n", "'--")
_SPREADSHEET = ("#n/a", "#na", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#nv")
# Registries give the reason for a gap, in brackets or without.
_REASONS = ("not available", "not reported", "not evaluated")
_BRACKETED = (*_REASONS, "not applicable", "unknown", "discrepancy", "pending", "completed")
MISSING_MARKS = frozenset(
    [*_TYPED, *_EXPORTED, *_SPREADSHEET, *_REASONS, *(f"[{reason}]" for reason in _BRACKETED)]
)
# Missing in a column of numbers, but categories in a column of words.
WEAK_MARKS = frozenset(["-", "none", "unknown", "unk", "nd", "n.d", "not applicable", "not done", "*"])

NUMBER = r"^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)$"
_UNCLEAR = r"^\s*[-+]?[1-9]\d{0,2}[,.]\d{3}\s*$"  # 1,250 or 1.250
_WHOLE = r"^\s*[-+]?[1-9]\d{0,2}\s*$"
_WITH_DECIMAL_COMMA = r"^\s*[-+\x{2212}]?(\d[\d.\p{Zs}]*)?,\d+(e[-+]?\d+)?\s*$"
_WITH_DECIMAL_POINT = r"^\s*[-+]?([\d,]*\.\d+(e[-+]?\d+)?|\d+(,\d{3}){2,})\s*$"  # or with thousands commas
_GROUPED = {
    "point": r"^[-+(]?[1-9]\d{0,2}([, '\x{2019}]\d{3})+(\.\d*)?\)?$",
    "comma": r"^[-+(]?[1-9]\d{0,2}([. '\x{2019}]\d{3})+(,\d*)?\)?$",
}
_GROUP_MARKS = {"point": r"[, '\x{2019}]", "comma": r"[. '\x{2019}]"}
_DECORATED = re.compile(
    r"(?P<limit>[<>]=?|[\u2264\u2265])? ?(?P<before>[$\u20ac\u00a3])? ?"
    r"(?P<number>[-+]?\d+(?:,\d{3})*(?:[.,]\d+)?(?:[eE][-+]?\d+)?|\.\d+)"
    r"(?:(?P<minus>-)|(?P<after> ?%| ?[^\W\d][^\s]{0,11}| ?[$\u20ac\u00a3]| ?\u00b0[CF]?))?"
)


def matching(cells: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(cells, pattern, ignore_case=True).to_numpy(zero_copy_only=False)


def decimal_mark(cells: pa.Array, width: int, usual: str) -> str:
    """Point or comma, by the cells that can be read in one way only; else the `usual` mark, if any."""
    with_comma = cells.filter(pc.match_substring(cells, ","))
    doubtful = matching(with_comma, _UNCLEAR)
    commas = matching(with_comma, _WITH_DECIMAL_COMMA) & ~doubtful
    if not (commas | doubtful).any() and usual != "comma":
        return "point"
    unclear = matching(cells, _UNCLEAR)
    points = (matching(cells, _WITH_DECIMAL_POINT) & ~unclear).sum()
    if points or commas.any():
        return "comma" if commas.sum() > points else "point"
    if doubtful.any():
        if usual == "auto":
            raise _either_way(with_comma[int(doubtful.argmax())].as_py())
        return usual
    # Where commas are usual, 1.060 in a column of whole numbers may well be a thousand and sixty.
    has_whole_numbers = matching(cells, _WHOLE).reshape(-1, width).any(axis=0)
    suspects = unclear.reshape(-1, width) & has_whole_numbers
    if suspects.any():
        raise _either_way(cells[int(suspects.argmax())].as_py())
    return "point"


def _either_way(cell: str) -> UserError:
    return UserError(
        f"{cell.strip()!r} could be {cell.strip().replace(',', '.')} or {re.sub('[,. ]', '', cell)}. "
        "Say which with `--decimal comma` or `--decimal point`."
    )


def has_fractions(numbers: np.ndarray) -> bool:
    return bool((np.floor(numbers) < numbers).any())


def are_counts(numbers: np.ndarray) -> bool:
    return not (has_fractions(numbers) or (numbers < 0).any())


def is_missing(words: pa.Array) -> np.ndarray:
    return pc.is_in(pc.ascii_lower(words), pa.array(MISSING_MARKS)).to_numpy(zero_copy_only=False)


def read_numbers(words: pa.Array, decimal: str) -> np.ndarray:
    """Each trimmed word as a number, or NaN. Takes thousands marks, typeset signs and bracketed negatives."""
    if not pc.all(pc.string_is_ascii(words)).as_py():
        words = pc.replace_substring(pc.utf8_normalize(words, "NFKC"), "\u2212", "-")
    grouped = matching(words, _GROUPED[decimal])
    if grouped.any():
        words = pc.if_else(grouped, pc.replace_substring_regex(words, _GROUP_MARKS[decimal], ""), words)
    if decimal == "comma":
        words = pc.replace_substring(words, ",", ".")
    if pc.any(pc.starts_with(words, "(")).as_py():
        words = pc.replace_substring_regex(words, r"^\(([\d.]+)\)$", r"-\1")
    numbers = np.full(len(words), np.nan)
    plain = matching(words, NUMBER)
    numbers[plain] = pc.cast(words.filter(plain), pa.float64()).to_numpy()
    return numbers


def read_decorated(word: str) -> tuple[float, str] | None:
    """The number in a cell such as `<0.5`, `12 mg`, `45%` or `1,5`, and its unit."""
    match = _DECORATED.fullmatch(unicodedata.normalize("NFKC", word))
    if match is None:
        return None
    digits = match["number"]
    thousands = re.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?", digits)
    digits = digits.replace(",", "" if thousands else ".")
    if digits.count(".") > 1:
        return None
    number = -float(digits) if match["minus"] else float(digits)
    unit = match["before"] or match["after"] or ""
    return number, unit.strip()
