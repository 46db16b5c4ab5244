"""Finding one file's sample IDs among another's, however programs have respelt them."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice, product

import numpy as np
import pandas as pd

from raymeta.data.names import match_names

PROBE = 200  # IDs that are looked at for TCGA barcodes
TCGA = re.compile(r"(TCGA[-._]\w\w[-._][a-z0-9]{4})(?:[-._](\d\d).*)?", re.IGNORECASE)
_PRIMARY = (None, "01", "03", "09")  # TCGA's sample types: solid tumour, and cancers in blood and in marrow
_PADDING = re.compile(r"(?<![\d.])0+(?=\d)")
_PLAIN_NUMBER = re.compile(r"0|[1-9]\d*")
_SEPARATOR = re.compile(r"[\W_]+")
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
    for our_form, their_form in _shortened(ours, theirs):
        trial = _one_to_one(our_form, their_form)
        keeps_matches = ((trial == found) | (found < 0)).all()
        if keeps_matches and (trial >= 0).sum() > (best >= 0).sum():
            best, cut = trial, our_form is not ours
            if _is_complete(best, theirs):
                break
    return best, cut


def _shortened(ours: Sequence[str], theirs: Sequence[str]) -> Iterator[tuple[Sequence[str], Sequence[str]]]:
    """Both lists, in each way of cutting them down."""
    our_files = [ours, *_file_names(ours)]
    their_files = [theirs, *_file_names(theirs)]
    yield from islice(product(our_files, their_files), 1, None)
    # A prefix comes off one side only: T_01 is not N_01.
    for names in our_files:
        yield from ((core, theirs) for core in _cores(names))
    for names in their_files:
        yield from ((ours, core) for core in _cores(names))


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
                [spell(ours[index]) for index in rest], [spell(theirs[index]) for index in free]
            )
            found[rest] = [free[places[0]] if len(places) == 1 else -1 for places in matches]
    return found


def _one_to_one(ours: Sequence[str], theirs: Sequence[str]) -> np.ndarray:
    found = _respelt(ours, theirs, np.full(len(ours), -1))
    uses = Counter(found.tolist())
    return np.array([index if uses[index] == 1 else -1 for index in found.tolist()], dtype=int)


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
    files = [name for name in ids if "/" in name or "\\" in name or _FILE.fullmatch(name)]
    if len(files) <= len(ids) / 2:
        return []
    stems = file_stems(ids)
    to_dot = [re.split(r"\.(?=\D)", stem)[0] for stem in stems]
    to_dot_or_underscore = [re.split(r"[._]", stem)[0] for stem in stems]
    return [stems, to_dot, to_dot_or_underscore]


def _cores(ids: Sequence[str]) -> Iterator[list[str]]:
    """`ids` without some words of the start and the end that all of them share."""
    if len(ids) < 2:
        return
    start, end = _shared_start(ids), _shared_ending(ids)
    heads = {mark.end() for mark in _SEPARATOR.finditer(start)}
    letters = re.fullmatch(r"(.*[^\W\d_])\d*", start)
    if letters and ids[0][letters.end(1) :][:1].isdecimal():  # the S of S01
        heads.add(letters.end(1))
    tails = {len(end) - mark.start() for mark in _SEPARATOR.finditer(end)}
    # Each try is slow, and the longest cuts are the likeliest.
    for head, tail in product([0, *sorted(heads)[-3:]], [0, *sorted(tails)[-2:]]):
        if head or tail:
            yield [name[head : len(name) - tail] for name in ids]


def _shared_start(names: Sequence[str]) -> str:
    return os.path.commonprefix(list(names))  # noqa: RUF071  # letter by letter is what is wanted


def _shared_ending(names: Sequence[str]) -> str:
    return _shared_start([name[::-1] for name in names])[::-1]
