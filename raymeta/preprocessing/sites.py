"""Takes each training site's level and spread out of the candidates, so that no model can learn the site."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from raymeta.moments import column_moments, row_chunks
from raymeta.preprocessing.step import Samples, Step, Term

ROUNDING = 1e-9  # of a column's variance
SPREAD_EVIDENCE = 3.0  # standard errors, below which a site keeps its spread
FEWEST_FOR_SPREAD = 20  # rows of a site


@dataclass(frozen=True)
class ScaleSites(Step, name="scale-sites"):
    """Each site's spread becomes the pooled one, where they differ by more than chance explains.

    Trees would otherwise tell a platform by its spread, and learn nonsense about extreme values.
    """

    centres: np.ndarray  # (sites, columns): each site's own mean, which stays
    factors: np.ndarray

    @classmethod
    def fit(cls, samples: Samples) -> Self:
        counts, means = _site_means(samples)
        _, variances = _site_means(samples, lambda values, site: np.square(values - means[site]))
        _, fourths = _site_means(samples, lambda values, site: np.square(values - means[site]) ** 2)
        with np.errstate(divide="ignore", invalid="ignore"):
            pooled = (counts * variances).sum(axis=0) / counts.sum(axis=0)
            log_ratios = np.log(pooled / variances) / 2
            # The variance of a log ratio grows with the kurtosis, so a few outliers or reads change nothing.
            noise = np.maximum(fourths / variances**2 - 1, 2) / (4 * counts)
            shrunk = log_ratios * np.maximum(1 - SPREAD_EVIDENCE**2 * noise / log_ratios**2, 0)
        shrunk[~np.isfinite(shrunk) | (counts < FEWEST_FOR_SPREAD)] = 0
        shrunk[variances <= ROUNDING * pooled] = 0
        shrunk[:, list(samples.covariates)] = 0
        return cls(means.astype(np.float32), np.exp(shrunk).astype(np.float32))

    def apply(self, samples: Samples) -> Samples:
        for site, rows in _known_sites(samples, len(self.factors)):
            samples.values[rows] += (samples.values[rows] - self.centres[site]) * (self.factors[site] - 1)
        return samples

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        return cls(np.array(state["centres"], np.float32), np.array(state["factors"], np.float32))

    def in_inputs(self, terms: list[Term]) -> list[Term]:
        return terms


@dataclass(frozen=True)
class CentreSites(Step, name="centre-sites"):
    """Each site's mean becomes the overall one. Covariates, and rows of an unknown site, stay as they are.

    As in ComBat (Johnson, Li and Rabinovic 2007), a shift is shrunk as far as chance explains it, so that
    small batches add no noise. The outcome has no say, or the shifts would carry each site's share of cases.
    """

    shifts: np.ndarray  # (sites, columns); NaN for a column that says nothing but the site

    @classmethod
    def fit(cls, samples: Samples) -> Self:
        mean, spread = column_moments(samples.values)
        counts, deviations = _site_means(samples, lambda values, _: values - mean)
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
        for site, rows in _known_sites(samples, len(self.shifts)):
            samples.values[rows] -= self.shifts[site]
        return samples

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        return cls(np.array(state["shifts"], np.float32))

    def in_inputs(self, terms: list[Term]) -> list[Term]:
        """A formula is for any site, so it shifts nothing."""
        return terms


def _known_sites(samples: Samples, sites: int) -> Iterator[tuple[int, np.ndarray]]:
    """Each of the first `sites` that has rows in `samples`, and a mask of them."""
    if samples.batch is not None:
        for site in np.intersect1d(samples.batch, np.arange(sites)):
            yield site, samples.batch == site


def _site_means(
    samples: Samples, of: Callable[[np.ndarray, int], np.ndarray] = lambda values, _: values
) -> tuple[np.ndarray, np.ndarray]:
    """(sites, columns): how many values each site has, and the mean `of(values, site)`."""
    values, batch = samples.values, samples.batch
    assert batch is not None
    counts, sums = np.zeros((2, batch.max() + 1, values.shape[1]))
    for site in np.unique(batch):
        members = np.flatnonzero(batch == site)
        for rows in row_chunks(members, values.shape[1]):
            chunk = of(values[members[rows]].astype(float), site)
            counts[site] += np.count_nonzero(~np.isnan(chunk), axis=0)
            sums[site] += np.nansum(chunk, axis=0)
    return counts, sums / np.maximum(counts, 1)
