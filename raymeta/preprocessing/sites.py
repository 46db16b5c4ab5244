"""Takes each training site's own level out of the candidates, so that no marker of a site can be learnt."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from raymeta.moments import column_moments, row_chunks
from raymeta.preprocessing.step import Samples, Step, Term

ROUNDING = 1e-9  # of a column's variance


@dataclass(frozen=True)
class CentreSites(Step, name="centre-sites"):
    """Each site's mean becomes the overall one. Covariates, and rows of an unknown site, stay as they are.

    As in ComBat (Johnson, Li and Rabinovic 2007), a shift is shrunk as far as chance explains it, so that
    small batches add no noise. The outcome has no say, or the shifts would carry each site's share of cases.
    """

    shifts: np.ndarray  # (sites, columns); NaN for a column that says nothing but the site

    @classmethod
    def fit(cls, samples: Samples) -> Self:
        assert samples.batch is not None
        mean, spread = column_moments(samples.values)
        counts, deviations = _site_means(samples.values, samples.batch, mean)
        rows, sites = counts.sum(axis=0), np.count_nonzero(counts, axis=0)

        # A one-way analysis of variance with random sites.
        between = (counts * deviations**2).sum(axis=0)
        within = np.maximum(rows * spread**2 - between, 0) / np.maximum(rows - sites, 1)
        weight = rows - (counts**2).sum(axis=0) / np.maximum(rows, 1)
        of_sites = np.maximum(between - (sites - 1) * within, 0) / np.maximum(weight, 1)
        of_means = counts * of_sites + within
        shifts = deviations * counts * of_sites / np.where(of_means > 0, of_means, np.inf)

        shifts[:, within < ROUNDING * spread**2] = np.nan
        shifts[:, rows == sites] = 0  # with one row a site, a site's level cannot be told from a patient's
        shifts[:, list(samples.covariates)] = 0
        return cls(shifts.astype(np.float32))

    def apply(self, samples: Samples) -> Samples:
        if samples.batch is None:
            return samples
        is_known = (samples.batch >= 0) & (samples.batch < len(self.shifts))
        for site in np.unique(samples.batch[is_known]):
            samples.values[samples.batch == site] -= self.shifts[site]
        return samples

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        return cls(np.array(state["shifts"], np.float32))

    def in_inputs(self, terms: list[Term]) -> list[Term]:
        """A formula is for any site, so it shifts nothing."""
        return terms


def _site_means(values: np.ndarray, batch: np.ndarray, mean: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(sites, columns): how many values each site has, and how far their mean lies from `mean`."""
    counts, sums = np.zeros((2, batch.max() + 1, values.shape[1]))
    for site in np.unique(batch):
        members = np.flatnonzero(batch == site)
        for rows in row_chunks(members, values.shape[1]):
            chunk = values[members[rows]] - mean
            counts[site] += np.count_nonzero(~np.isnan(chunk), axis=0)
            sums[site] += np.nansum(chunk, axis=0)
    return counts, sums / np.maximum(counts, 1)
