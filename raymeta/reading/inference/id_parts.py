"""The parts of sample IDs that name a patient by convention, or that might."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from raymeta.errors import UserError, listing
from raymeta.reading.inference.identifiers import FEW_ROWS
from raymeta.reading.spelling import matching
from raymeta.reading.table import Text

FEWEST_STEMS = 8
MOST_TOKENS = 12
_TCGA = r"^(TCGA)[-._](\w\w)[-._]([A-Z0-9]{4})([-._].*)?$"
# After a number: 039A and 039B, P7_tumour and P7_normal; S3_rep1, S3_day7 and S3_L001.
_WORD_ENDING = r"^(.*\d)[-_. ]?[A-Z]+$"
_REPEAT_ENDING = r"^(.*\d)[-_. ]?((REP|REPLICATE|VISIT|TP|DAY|WEEK|LANE)[-_. ]?\d+|L00\d)$"
_SHORT_ENDING = r"^(.*\d)[-_. ][RVTDW][-_. ]?\d+$"
_OTHER_PEOPLE = r"\d[-_. ]?(CASE|PATIENT)$"  # 7_case and 7_control are numbered apart
_TOKEN = re.compile(r"\d+|[^\W\d_]+")


def by_pattern(ids: Text, pattern: str) -> Text:
    """`ids` cut to the first group of `pattern`, or to its whole match."""
    matches = [re.search(pattern, level) for level in ids.levels]
    if not any(matches):
        raise UserError(
            f"`--group-pattern {pattern!r}` matches none of the IDs, such as {listing(ids.levels[:3])}."
        )
    pairs = zip(matches, ids.levels, strict=True)
    return ids.renamed(
        [match[min(1, match.re.groups)] or level if match else level for match, level in pairs]
    )


def by_convention(ids: Text, *, endings: bool) -> tuple[np.ndarray, str]:
    """(n,) keys, equal for one patient, and the convention: "tcga", "ending" or "same_id"."""
    spelt = pa.array(ids.levels, pa.string())
    levels = pc.utf8_upper(spelt)
    first = levels[:: 1 + len(levels) // 1000]
    if matching(first, _TCGA).any():
        return _keys(ids, pc.replace_substring_regex(levels, _TCGA, r"\1-\2-\3")), "tcga"
    stems = levels
    for pattern, least_share, most_rows in (
        (_REPEAT_ENDING, 0, np.inf),
        (_SHORT_ENDING, 0.5, FEW_ROWS),
        (_WORD_ENDING, 0, FEW_ROWS),
    ):
        if endings and matching(first, pattern).mean() > least_share:
            if pattern == _WORD_ENDING and matching(first, _OTHER_PEOPLE).any():
                continue
            shorter = pc.replace_substring_regex(stems, pattern, r"\1")
            sizes = pc.value_counts(shorter).field("counts").to_numpy()
            if FEWEST_STEMS <= len(sizes) < pc.count_distinct(stems).as_py() and sizes.max() <= most_rows:
                stems = shorter
                first = stems[:: 1 + len(stems) // 1000]
    if stems is not levels:
        return _keys(ids, stems), "ending"
    return ids.codes if levels.equals(spelt) else _keys(ids, levels), "same_id"


def _keys(ids: Text, levels: pa.Array) -> np.ndarray:
    return ids.spread(pc.dictionary_encode(levels).indices.to_numpy(), -1)


def tokens(identifier: str) -> tuple[str, ...]:
    """Runs of letters and of digits. Numbers are padded, so that tuples sort as people would sort them."""
    found = _TOKEN.findall(identifier.casefold())
    return tuple(token.lstrip("0").zfill(12) if token[0].isdigit() else token for token in found)


def spans(most_tokens: int) -> Iterator[slice]:
    """Every stretch of an ID's tokens that might name the patient, starting with all but the last."""
    most_tokens = min(most_tokens, MOST_TOKENS)
    yield from (slice(None, -dropped) for dropped in range(1, most_tokens))
    yield from (
        slice(start, stop) for start in range(most_tokens) for stop in range(start + 1, most_tokens + 1)
    )
    yield from (slice(-kept, None) for kept in range(1, most_tokens))
