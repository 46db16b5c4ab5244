"""Each site's assay on a scale of its own. No outcome is used."""

import numpy as np

from raymeta.moments import column_moments


def standardize_sites(values: np.ndarray, columns: np.ndarray, sites: np.ndarray) -> None:
    """In place: the `columns` (p,) as z-scores among the rows of each of the `sites` (n,)."""
    for site in np.unique(sites):
        cells = np.ix_(sites == site, columns)
        own = values[cells]
        mean, spread = column_moments(own)
        own -= mean.astype(own.dtype)
        own *= np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0).astype(own.dtype)
        values[cells] = own
