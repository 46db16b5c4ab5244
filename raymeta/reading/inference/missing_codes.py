"""Numbers such as -999 and 999 that stand for a missing value."""

import numpy as np

from raymeta.data.decisions import Decision
from raymeta.errors import listing
from raymeta.reading.features import Features
from raymeta.reading.table import number_text

_NINES = np.array(
    [99, 99.9, 99.99, 999, 999.9, 999.99, 9999, 9999.9, 99999, 999999, 9999999], dtype=np.float32
)
_REFUSALS = np.array([777, 888, 997, 998, 7777, 8888, 9997, 9998])  # surveys' "refused" and "does not know"
CODES = np.concatenate([_NINES, _REFUSALS, -_NINES, -_REFUSALS, [-9]]).astype(np.float32)
MANY_COLUMNS = 50  # among so many, some column's one outlier is 999 by chance


def clear_missing_codes(features: Features) -> tuple[dict[str, list[float]], list[Decision]]:
    """Make codes missing, in place. Returns each column's codes.

    A code lies at one end of its column, beyond a gap that the other values could not bridge.
    """
    values = features.values
    ends = np.array([np.fmin.reduce(values), np.fmax.reduce(values)], dtype=np.float32)
    coded = np.isin(ends, CODES)
    coded[:, list(features.categories)] = False
    # One cell is evidence enough in a narrow table, or if no column has other values that far out.
    others = np.where(coded, np.nan, ends)
    usual = np.fmin.reduce(others[0], initial=0), np.fmax.reduce(others[1], initial=0)
    found = {}
    for column in np.flatnonzero(coded.any(axis=0)):
        numbers = values[:, column].astype(np.float32)
        if codes := _codes(numbers, usual if values.shape[1] >= MANY_COLUMNS else (0, 0)):
            values[np.isin(numbers, codes), column] = np.nan
            found[features.names[column]] = sorted(map(float, codes))
    if not found:
        return {}, []
    spelt = [number_text(np.float32(code)) for code in sorted({c for codes in found.values() for c in codes})]
    return found, [
        Decision(
            topic="missing",
            choice="codes",
            summary=f"In {listing(found, 5)}, these numbers count as missing: {', '.join(spelt)}.",
            evidence="They are usual codes, and lie far from their column's other values.",
            details={"codes": found},
        )
    ]


def _codes(numbers: np.ndarray, usual: tuple[float, float]) -> list[np.float32]:
    levels, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    plain = np.flatnonzero(~np.isin(levels, CODES))
    if len(plain) < 2:
        return []
    low, high = levels[plain[0]], levels[plain[-1]]
    codes = []
    for index in [*range(plain[0]), *range(plain[-1] + 1, len(levels))]:
        code = levels[index]
        gap = max(low - code, code - high) / (high - low)
        repeated = counts[index] >= 3
        telling = (
            (abs(code) in _NINES or code == -9) and not usual[0] <= code <= usual[1] and len(numbers) >= 10
        )
        if (repeated or telling) and (code < 0 <= low or gap > (1 if repeated else 2)):
            codes.append(code)
    return codes
