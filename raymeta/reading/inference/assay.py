"""Which columns are one assay, and whether it holds reads or intensities. No label has a say."""

import re
from collections import Counter
from typing import Literal, NamedTuple

import numpy as np

from raymeta.data.blocks import qualified
from raymeta.reading.features import Features
from raymeta.reading.table import Part
from raymeta.reading.vocabulary import find_covariates

WIDE = 50  # features
LARGEST_LOG = 40  # no logged assay reaches this
LARGEST_SCORE = 100
GIANT = 20  # times the mean of a typical feature
MOST_BESIDE = 100  # more columns than this, named alike, are an assay themselves
_STEM = re.compile(r"\D*")
_WORD = re.compile(r"w\d+|(word|term|token|lemma|n?gram|vocab)([ _.:-].+|\d+)", re.IGNORECASE)

Kind = Literal["none", "log", "counts"]


class Finding(NamedTuple):
    """What a table's assay is, if it has one."""

    kind: Kind  # the transform that it needs
    columns: np.ndarray  # (p,) bool
    evidence: str  # empty if the table is too narrow to hold an assay


def assay_candidates(features: Features, within: np.ndarray) -> np.ndarray:
    """(p,): the file's own numbers `within` (p,), less the usual clinical variables if there are many."""
    columns = features.own_numbers() & within
    if columns.sum() >= WIDE:
        columns[find_covariates(features.names)] = False
    return columns


def find_assay(features: Features, within: np.ndarray, part: Part, kind: Kind | None = None) -> Finding:
    """The assay `within` (p,) the features of `part`: of the given `kind`, or of the kind that it shows."""
    columns = assay_candidates(features, within)
    chosen = np.flatnonzero(columns)
    wide = len(chosen) >= max(WIDE, min(part.present.sum() / 20, 10 * WIDE))
    if kind == "none" or not (wide or kind) or len(chosen) < WIDE:
        return Finding(kind or "none", columns, "")
    prefix = qualified(part.name, "")
    names = [features.names[column].removeprefix(prefix) for column in chosen]
    present = np.flatnonzero(part.present)
    rows, odd = features.values[present[:: 1 + len(present) // 300]], _named_apart(names)
    evidence = ""
    if kind is None:
        core = chosen[~odd]
        sample = rows[:, core[:: 1 + len(core) // 4000]].astype(np.float32).astype(np.float64)
        kind, evidence = _judge(sample, len(core), _are_words(names))
    if kind != "none":
        sample = rows.take(chosen, axis=1).astype(np.float32, copy=False)
        wordy = odd.copy()
        wordy[odd] = [_STEM.fullmatch(names[each]) is not None for each in np.flatnonzero(odd)]
        columns[chosen] = ~(
            _not_reads(sample, odd, wordy) if kind == "counts" else _not_intensities(sample, wordy)
        )
    return Finding(kind, columns, evidence)


def kind_of(values: np.ndarray) -> Kind:
    """The transform that some rows of an assay's `values` call for."""
    return _judge(values[:, :: 1 + values.shape[1] // 1000].astype(np.float64), values.shape[1], words=False)[
        0
    ]


def _named_apart(names: list[str]) -> np.ndarray:
    """Which names are unlike most, as `ER_status` is among `ENSG...` or among gene symbols."""
    stems = [_STEM.match(name)[0] for name in names]  # type: ignore[index]
    stem, count = Counter(stems).most_common(1)[0]
    family = stem if count >= len(names) / 2 else None
    styles = [
        None if start == family else (name.isupper(), name.islower(), "_" in name or " " in name)
        for name, start in zip(names, stems, strict=True)
    ]
    counts = Counter(styles)
    few = min(MOST_BESIDE, len(names) * (0.15 if family is None else 0.5))
    odd = np.array([style is not None and counts[style] <= few for style in styles])
    return odd & (odd.mean() <= 0.5)


def _are_words(names: list[str]) -> bool:
    """Counts of words in long texts vary just as reads do, so only their names tell them apart."""
    first = names[:1000]
    words = sum((name.isalpha() and name.islower()) or bool(_WORD.fullmatch(name)) for name in first)
    return words > 0.9 * len(first)


def _judge(sample: np.ndarray, width: int, words: bool) -> tuple[Kind, str]:
    """What a (rows, columns) `sample` of an assay with `width` columns needs, and why."""
    varying = np.fmax.reduce(sample) > np.fmin.reduce(sample)
    if not varying.any():
        return "none", "They are constant."
    highest = np.fmax.reduce(sample[:, varying])
    if highest.max() <= LARGEST_LOG / 2:
        return "none", "They are small: logged already, scaled, or scores."
    if _fill_a_range(sample, highest):
        return "none", "They lie in a fixed range."
    at_ceiling = np.count_nonzero(highest == highest.max())
    if at_ceiling >= max(3, 0.05 * len(highest)) and highest.max() < 10_000:
        return "none", "They share a ceiling, as scores do."
    evidence = "" if words else _as_reads(sample[:, varying], width * varying.mean())
    if evidence:
        return "counts", evidence
    if _are_sparse_tallies(sample, highest):
        return "log", "They are sparse counts, but do not look like sequencing reads."

    large = sample[:, varying][:, highest > LARGEST_LOG]
    share_of_flags = np.mean(highest == 1) * varying.mean()
    if large.shape[1] >= 0.05 * sample.shape[1] and share_of_flags <= 0.1:
        # Intensities have a long upper tail in most features; assorted measurements do not.
        centred = large - np.nanmean(large, axis=0)
        if np.median(np.nanmean(centred**3, axis=0) / np.nanvar(large, axis=0) ** 1.5) > 0.15:
            return "log", "They are large, with a long upper tail in most features."
    return "none", "They look like neither sequencing reads nor raw intensities."


def _fill_a_range(sample: np.ndarray, highest: np.ndarray) -> bool:
    """As pixels and spectra do. Counts with this many zeros have a far longer tail, or a few giants."""
    is_dense = np.nanmean(sample) > max(LARGEST_LOG, highest.max() / 20)
    has_giants = np.nanmax(np.nanmean(sample, axis=0)) > GIANT * np.nanmedian(np.nanmean(sample, axis=0))
    return bool(np.mean(sample == 0) > 0.1 and is_dense and not has_giants)


def _are_sparse_tallies(sample: np.ndarray, highest: np.ndarray) -> bool:
    tallies = np.nan_to_num(sample)
    are_counts = tallies.min() >= 0 and not (tallies % 1).any()
    return bool(are_counts and np.mean(sample == 0) > 0.5 and np.mean(highest > 1) > 0.25)


def _as_reads(sample: np.ndarray, width: float) -> str:
    """Why these values are sequencing reads; nothing unless every sign is there."""
    if np.mean(sample < 0) >= 0.02:
        return ""
    sample = sample[:, (sample < 0).mean(axis=0) < 0.05]
    means = np.nanmean(np.maximum(sample, 0), axis=0)
    sample, means = np.where(sample >= 0, sample, means)[:, means > 0], means[means > 0]
    if not sample.size:
        return ""
    positive, totals = sample[sample > 0], sample.sum(axis=1)
    whole = bool(np.mean(positive % 1 == 0) >= 0.3)
    zeros = 1 - positive.size / sample.size

    # Peak areas can be whole too, but they stop far short of one read.
    fewest_reads = (20 if zeros > 0.01 else 100) if whole else 3
    if positive.min() > fewest_reads:
        return ""
    if np.median(totals) / len(means) < min(5, 1000 / width):
        return ""  # a few words a text
    if not whole and positive.max() <= LARGEST_LOG:
        return ""
    if not _vary_as_counts(sample, means, whole=whole):
        return ""

    roots = np.sqrt(sample)
    if roots.sum(axis=1).var() > 2 * roots.var(axis=0).sum() and _grow_together(sample, means):
        return "They vary as read counts do, and rise and fall with each sample's total."
    # Sparse taxa compete for a library's reads, which hides what they have in common.
    sparse = zeros > 0.2
    are_even = totals.std() / totals.mean() < (0.25 if sparse else 0.1)
    reach_few = positive.min() <= (10 if sparse else 3)  # denoisers drop the scarcest variants
    if whole and reach_few and are_even and np.log(means).std() > 0.5:
        return "They vary as read counts do, in libraries of about one size."
    if whole and sparse and _compete(sample, means, totals * width / len(means)):
        return "They vary as the reads of taxa do: a few fill each library, and are scarce in others."
    return ""


def _compete(sample: np.ndarray, means: np.ndarray, libraries: np.ndarray) -> bool:
    """Whether nearly every library is deep, although what fills one is hardly there in the next.

    Portions of food vary far less where they occur, and many patients have next to no costs.
    """
    abundant = sample[:, np.argsort(-means)[:5]]
    log_spreads = np.nanstd(np.log(np.where(abundant > 0, abundant, np.nan)), axis=0)
    lowest, usual = np.quantile(libraries, [0.1, 0.5])
    return bool(lowest >= max(500, usual / 5) and np.median(log_spreads) > 0.9)


def _vary_as_counts(sample: np.ndarray, means: np.ndarray, *, whole: bool) -> bool:
    """Whether the noise left after depth is at least Poisson's, and grows with the mean."""
    totals = sample.sum(axis=1, keepdims=True)
    depths = np.maximum(totals / totals.mean(), 1e-9)
    variances = np.maximum(((sample - depths * means) ** 2 / depths).mean(axis=0), 1e-30)
    # Grades, logs and the low end of FPKM vary less.
    lowest = means <= np.quantile(means, 1 if whole else 0.25)
    if (variances < 0.6 * means)[lowest].mean() > (0.5 if len(sample) < 20 else 0.3):
        return False
    bounded = sample.max() <= LARGEST_SCORE
    if bounded and np.median(variances / means) > 2.5:
        return False  # reads as noisy as these would overshoot
    if np.log(means).std() < 0.3:  # items on one scale, unless their totals differ as depths do
        return bool(not bounded and depths.std() > 0.2)
    return bool(np.polyfit(np.log(means), np.log(variances), 1)[0] > 0.7)


def _grow_together(sample: np.ndarray, means: np.ndarray) -> bool:
    """Depth multiplies scarce and abundant features alike. A trait that adds to each score does not."""
    scarce = means <= np.median(means)
    halves = (sample[:, scarce], sample[:, ~scarce])
    low, high = (np.log(half.sum(axis=1) + 1) for half in halves)
    return bool(np.cov(low, high)[0, 1] > 0.3 * min(low.var(), high.var()))


def _not_reads(sample: np.ndarray, odd: np.ndarray, wordy: np.ndarray) -> np.ndarray:
    """Which columns of a count table are something else. The odder a name, the less evidence it takes."""
    signed = (sample < 0).sum(axis=0) >= max(2, 0.05 * len(sample))
    signed &= signed.mean() < 0.2
    sample = np.fmax(sample, 0)
    fractional = (sample != np.rint(sample)).any(axis=0)
    fractional &= fractional[~odd].mean() < 0.02
    means, flag = sample.mean(axis=0), (sample.max(axis=0) == 1)
    # Among reads, so many ones would come with several twos.
    flag &= wordy | (means**2 * len(sample) / 2 > np.where(odd, 1, 8))

    # Relative to its mean, a gene has slope 1 on relative depth, and a clinical variable 0.
    depths = sample @ ~(odd | signed | fractional)
    depths = depths / max(depths.mean(), 1e-30) - 1
    tested = np.flatnonzero((odd | fractional) & (means > 0))
    relative, spread = sample[:, tested] / means[tested] - 1, max(float(depths @ depths), 1e-12)
    slope = depths @ relative / spread
    noise = np.maximum((relative - np.outer(depths, slope)).var(axis=0), 1 / means[tested])
    error = np.sqrt(noise / spread)
    unrelated = np.zeros(len(means), dtype=bool)
    unrelated[tested] = ((slope < 0.5) & (slope < 1 - 4 * error)) | (wordy[tested] & (slope < 2 * error))
    return signed | flag | unrelated | (odd & fractional)


def _not_intensities(sample: np.ndarray, wordy: np.ndarray) -> np.ndarray:
    """Which columns with `wordy` names are smaller than nearly all of the assay."""
    if not wordy.any():
        return wordy
    highest = np.nan_to_num(np.fmax.reduce(sample))
    return wordy & (highest <= max(LARGEST_LOG, np.quantile(highest[~wordy], 0.01)))
