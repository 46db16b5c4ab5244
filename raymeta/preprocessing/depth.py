"""Read counts at one sequencing depth, without a random draw.

Dividing by library size is not enough: a shallow sample keeps more zeros and more noise, and a model can read
those. So each count moves to the same quantile of its gene's negative binomial distribution at a common
depth, much as in edgeR's pseudo-counts.
"""

import numpy as np

from raymeta.moments import row_chunks
from raymeta.preprocessing.transform import Transform

EVEN = 1.01  # libraries this close in size were scaled or drawn down before they were saved
UNEVEN = 1.2  # from here on, a gene's stray reads tell the depth
SPARSE = 2  # reads a sample
RAMP = 0.05  # of a read: rounding climbs over this width, so that it has no jumps


def library_sizes(
    values: np.ndarray, columns: np.ndarray, shares: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's total over the `columns` (indices), and the share of a usual library that it lacks.

    A missing or negative count is taken to hold its column's usual share, so it changes no other gene.
    """
    sizes, lacking = np.zeros((2, len(values)))
    for rows in row_chunks(values):
        chunk = values[rows].take(columns, axis=1).astype(np.float32, copy=False)
        present = (chunk >= 0) & (chunk < np.inf)
        if not present.all():
            chunk[~present] = 0
            lacking[rows] = 0 if shares is None else ~present @ shares
        sizes[rows] = chunk.sum(axis=1, dtype=np.float64)
    return sizes / np.maximum(1 - lacking, 1e-6), lacking


def library_shares(transform: Transform) -> np.ndarray:
    """Each library feature's share of the reads; equal ones, if the transform does not say."""
    return np.array(transform.shares or np.full(len(transform.library), 1 / len(transform.library)))


def fit_counts(
    values: np.ndarray, columns: np.ndarray, *, level: bool, size: float | None = None
) -> tuple[Transform, np.ndarray]:
    """The transform for the counts in `columns` (indices), without their names; and the library sizes."""
    sizes, _ = library_sizes(values, columns)
    shares = _shares(values, columns, sizes)
    sizes, lacking = library_sizes(values, columns, shares)
    read = sizes[sizes > 0] if sizes.any() else np.ones(1)
    level &= bool(read.max() > EVEN * read.min())
    if size is None and level:
        # The shallowest library sets the depth, but a few failed ones must not cost every sample its detail.
        size = np.ceil(max(np.quantile(read, 0.02, method="lower"), np.quantile(read, 0.1) / 4))
    elif size is None:
        size = min(1e6, 10 ** np.floor(np.log10(max(np.median(read), 1)) + 0.5))
    transform = Transform(
        kind="counts",
        size=size,
        shares=shares.tolist(),
        dispersions=_dispersions(values, columns, sizes, shares).tolist() if level else [],
        floored=bool(level and np.quantile(read, 0.95) > UNEVEN * np.quantile(read, 0.05)),
        shallowest=read.min(),
        most_lacking=lacking[sizes > 0].max(initial=0),
    )
    return transform, sizes


def _shares(values: np.ndarray, columns: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Each gene's share of the reads, with samples weighted by depth ** 0.75.

    An error in a share moves deep and shallow samples apart. With equal weights they would differ more than
    chance allows, and with weights in proportion to depth, less. This power makes the two effects cancel.
    """
    totals = np.zeros(values.shape[1])
    for rows in row_chunks(values):
        counts = np.fmax(values[rows].astype(np.float32, copy=False), 0)
        totals += np.einsum("i,ij->j", np.where(sizes[rows] > 0, sizes[rows], 1) ** -0.25, counts)
    return _rounded(totals[columns] / max(totals[columns].sum(), 1e-30))


def _rounded(numbers: np.ndarray) -> np.ndarray:
    """Without the last digits, which depend on the order of the rows."""
    return numbers.astype(np.float32).astype(np.float64)


def _dispersions(
    values: np.ndarray, columns: np.ndarray, sizes: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """By moments: a count with mean m has variance m + dispersion * m ** 2."""
    squares, usual = np.zeros(len(columns)), shares.astype(np.float32)
    for rows in row_chunks(values):
        size = np.maximum(sizes[rows, None], 1e-9).astype(np.float32)
        counts = values[rows].take(columns, axis=1).astype(np.float32, copy=False)
        squares += np.where(counts >= 0, (counts - size * usual) ** 2 / size, 0).sum(axis=0, dtype=np.float64)
    excess = np.maximum(squares - (np.count_nonzero(sizes) - 1) * shares, 0)
    return _rounded(excess / (sizes.sum() * np.maximum(shares, 1e-15) ** 2))


def to_one_depth(
    values: np.ndarray, columns: np.ndarray, places: np.ndarray, sizes: np.ndarray, transform: Transform
) -> None:
    """In place: the `columns` (indices) as counts in a library of the transform's size.

    `places` are their positions in the transform's library, and `sizes` (n,) are the rows' library sizes.
    A negative count becomes its gene's average.
    """
    depths = np.maximum(sizes / transform.size, 1e-9).astype(np.float32)[:, None]
    means = np.maximum(library_shares(transform)[places] * transform.size, 1e-6).astype(np.float32)
    if transform.dispersions:
        dispersions = np.array(transform.dispersions, dtype=np.float32)[places]
        # Among a few reads, no rounding suits every depth. What chance alone would give there counts as 0.
        sparse = transform.floored & (means < SPARSE) & (dispersions * means < 1)
        floors = np.where(sparse, np.ceil(means + 1.5 * np.sqrt(means)), 0)
    for rows in row_chunks(values):
        counts = values[rows].take(columns, axis=1).astype(np.float32, copy=False)
        negative = counts < 0
        if negative.any():
            counts[negative] = (depths[rows] * means)[negative]
        if transform.dispersions:
            counts = np.maximum(_whole(_same_quantile(counts, depths[rows], means, dispersions)) - floors, 0)
        else:
            counts /= depths[rows]
        values[rows, columns] = counts


def _same_quantile(
    counts: np.ndarray, depths: np.ndarray, means: np.ndarray, dispersions: np.ndarray
) -> np.ndarray:
    shift, scale, variance = _cube_root_normal(means * depths, dispersions)
    score = np.cbrt((counts + shift) / scale) + (variance - 1)
    shift, scale, wanted = _cube_root_normal(means, dispersions)
    root = score * np.sqrt(wanted / variance) + (1 - wanted)
    # Far out in a tail the model is no guide, so a count moves no further than sampling could move it.
    scaled = counts / depths
    reach = 4 * np.sqrt(scaled)
    return np.minimum(np.maximum(root * root * root * scale - shift, scaled - reach), scaled + reach)


def _cube_root_normal(
    means: np.ndarray, dispersions: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Shift, scale and v, such that cbrt((count + shift) / scale) is about normal(1 - v, v).

    A shifted gamma takes the negative binomial's first three moments; its cube root is Wilson and Hilferty's.
    """
    skew = 1 + 2 * dispersions * means
    shift = means / skew
    return shift, means + shift, skew / (18 * (means + shift))


def _whole(counts: np.ndarray) -> np.ndarray:
    """Fractions would tell the depth, since one read is a smaller step in a deeper library."""
    past_half = counts - (1 - RAMP) / 2
    below = np.floor(past_half)
    return below + np.minimum((past_half - below) / RAMP, 1)
