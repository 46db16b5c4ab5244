"""Finding one file's sample IDs among another's, however programs have respelt them."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, product

import numpy as np
import pandas as pd

from raymeta.data.names import match_names

PROBE = 200  # IDs that are looked at for TCGA barcodes
TCGA = re.compile(r"(TCGA[-._]\w\w[-._][a-z0-9]{4})(?:[-._](\d\d).*)?", re.IGNORECASE)
_PRIMARY = (None, "01", "03", "09")  # TCGA's sample types: solid tumour, and cancers in blood and in marrow
_PADDING = re.compile(r"(?<![\d.])0+(?=\d)")
_PLAIN_NUMBER = re.compile(r"0|[1-9]\d*")
_FILE = re.compile(r".+\.[^\W\d_]\w{1,7}")


def match_ids(ours: Sequence[str], theirs: Sequence[str]) -> tuple[np.ndarray, bool]:
    """For each of `ours`, its index in `theirs` or -1; and whether `ours` had to be cut down to match.

    Both lists hold distinct IDs. An ID that could be either of two matches neither.
    """
    found = pd.Index(theirs, dtype=object).get_indexer(pd.Index(ours, dtype=object))
    if _is_complete(found, theirs) or all(map(_PLAIN_NUMBER.fullmatch, chain(ours, theirs))):
        return found, False
    found = _respelt(ours, theirs, found)
    if _is_complete(found, theirs, 0.9):
        return found, False
    best, cut = found, False
    # A prefix comes off one side only: T_01 is not N_01.
    our_files, their_files = [ours, *_file_names(ours)], [theirs, *_file_names(theirs)]
    for left, right in [
        *list(product(our_files, their_files))[1:],
        *((core, theirs) for names in our_files for core in _cores(names)),
        *((ours, core) for names in their_files for core in _cores(names)),
    ]:
        trial = _one_to_one(left, right)
        if (trial >= 0).sum() > (best >= 0).sum() and ((trial == found) | (found < 0)).all():
            best, cut = trial, left is not ours
            if _is_complete(best, theirs):
                break
    return best, cut


def _is_complete(found: np.ndarray, theirs: Sequence[str], share: float = 1) -> bool:
    return int(np.count_nonzero(found >= 0)) >= share * min(len(found), len(theirs))


def _respelt(ours: Sequence[str], theirs: Sequence[str], found: np.ndarray) -> np.ndarray:
    """`found`, with the IDs that differ in case, punctuation, padding or the length of a TCGA barcode."""
    spellings: list[Callable[[str], str]] = [str, _without_padding]
    if any(map(TCGA.fullmatch, ours[:PROBE])):
        spellings += [_tcga_sample, _tcga_patient]
    for spell in spellings:
        rest = np.flatnonzero(found < 0).tolist()
        free = np.setdiff1d(np.arange(len(theirs)), found).tolist()
        if rest and free:
            matches = match_names(
                [spell(ours[each]) for each in rest], [spell(theirs[each]) for each in free]
            )
            found[rest] = [free[each[0]] if len(each) == 1 else -1 for each in matches]
    return found


def _one_to_one(ours: Sequence[str], theirs: Sequence[str]) -> np.ndarray:
    found = _respelt(ours, theirs, np.full(len(ours), -1))
    uses = Counter(found.tolist())
    return np.array([each if uses[each] == 1 else -1 for each in found.tolist()], dtype=int)


def _without_padding(name: str) -> str:
    """A spreadsheet turns 007 into 7, and a column with gaps turns it into 7.0."""
    return _PADDING.sub("", name.removesuffix(".0") if name[:-2].isdecimal() else name)


def _tcga_sample(name: str) -> str:
    barcode = TCGA.fullmatch(name)
    return "-".join(filter(None, barcode.groups())) if barcode else name


def _tcga_patient(name: str) -> str:
    """A patient's barcode alone stands for the primary tumour."""
    barcode = TCGA.fullmatch(name)
    return barcode[1] if barcode and barcode[2] in _PRIMARY else name


def file_stems(paths: Sequence[str]) -> list[str]:
    """The paths without their folders and the endings that all share: `bam/S01.sorted.bam` is `S01`."""
    names = [re.split(r"[/\\]", path)[-1] for path in paths]
    if len(names) == 1:
        return [names[0].partition(".")[0]]
    ending = "".join(_shared_ending(names).partition(".")[1:])
    return [name.removesuffix(ending) for name in names]


def _file_names(ids: Sequence[str]) -> list[list[str]]:
    """If `ids` are paths or names of files: their stems, whole and up to the first dot or underscore."""
    if sum("/" in each or "\\" in each or bool(_FILE.fullmatch(each)) for each in ids) <= len(ids) / 2:
        return []
    stems = file_stems(ids)
    return [stems, *([re.split(mark, stem)[0] for stem in stems] for mark in (r"\.(?=\D)", r"[._]"))]


def _cores(ids: Sequence[str]) -> Iterator[list[str]]:
    """`ids` without some words of the start and the end that all of them share."""
    if len(ids) < 2:
        return
    start, end = _shared_start(ids), _shared_ending(ids)
    heads = {0, *(mark.end() for mark in re.finditer(r"[\W_]+", start))}
    if letters := re.fullmatch(r"(.*[^\W\d_])\d*", start):  # the S of S01, if a number follows
        heads |= {letters.end(1)} if ids[0][letters.end(1) :][:1].isdecimal() else set()
    tails = {0, *(len(end) - mark.start() for mark in re.finditer(r"[\W_]+", end))}
    for head, tail in product(sorted({0, *sorted(heads)[-3:]}), sorted({0, *sorted(tails)[-2:]})):
        if head or tail:
            yield [each[head : len(each) - tail] for each in ids]


def _shared_start(names: Sequence[str]) -> str:
    return os.path.commonprefix(list(names))  # noqa: RUF071  # letter by letter is what is wanted


def _shared_ending(names: Sequence[str]) -> str:
    return _shared_start([name[::-1] for name in names])[::-1]
