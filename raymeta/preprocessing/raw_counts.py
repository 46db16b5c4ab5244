"""Read counts as the file held them, so that each fold can estimate their transform for itself."""

from dataclasses import dataclass, replace

import numpy as np

from raymeta.moments import row_chunks
from raymeta.preprocessing.align import standardize_sites
from raymeta.preprocessing.depth import fit_counts, library_shares, library_sizes, to_one_depth
from raymeta.preprocessing.logs import take_logs
from raymeta.preprocessing.transform import Transform


def library_places(columns: np.ndarray) -> np.ndarray:
    """(p,): the position of each of the `columns` (p,) among them, and -1 for the others."""
    return np.where(columns, columns.cumsum() - 1, -1)


def log_counts(values: np.ndarray, places: np.ndarray, sizes: np.ndarray, transform: Transform) -> None:
    """In place: logs at one depth. `places` (p,) are positions in the library, or -1 for other columns."""
    genes = np.flatnonzero(places >= 0)
    to_one_depth(values, genes, places[genes], sizes, transform)
    take_logs(values, places >= 0)
    values[np.ix_(sizes == 0, genes)] = np.nan


@dataclass(frozen=True, eq=False)
class RawCounts:
    reads: np.ndarray  # (samples, genes), in the file's order
    rows: np.ndarray  # (n,) each sample's row of `reads`
    places: np.ndarray  # (p,) each feature's column of `reads`, or -1 beside the assay
    level: bool  # whether to bring them to one depth, or only to scale them
    sites: np.ndarray | None = None  # (samples,) codes, if each site is then standardised

    @classmethod
    def of(cls, values: np.ndarray, columns: np.ndarray, level: bool) -> "RawCounts":
        """A copy of the `columns` (p,) of `values`."""
        reads = values.compress(columns, axis=1).astype(np.float32, copy=False)
        return cls(reads, np.arange(len(values)), library_places(columns), level)

    def take(self, rows: np.ndarray | slice, features: np.ndarray | slice) -> "RawCounts":
        """For a table of these rows and features. Library sizes still count every gene."""
        return replace(self, rows=self.rows[rows], places=self.places[features])

    def transform_into(self, values: np.ndarray, train: np.ndarray) -> None:
        """Overwrite the genes in `values` (n, p), transformed as the rows `train` alone suggest."""
        library = np.arange(self.reads.shape[1])
        transform, _ = fit_counts(self.reads[self.rows[train]], library, level=self.level)
        sizes, _ = library_sizes(self.reads, library, library_shares(transform))
        for rows in row_chunks(values):
            reads = self.reads[self.rows[rows]].take(self.places, axis=1)
            np.copyto(values[rows], reads, where=self.places >= 0)
        log_counts(values, self.places, sizes[self.rows], transform)
        if self.sites is not None:
            standardize_sites(values, self.places >= 0, self.sites[self.rows])
