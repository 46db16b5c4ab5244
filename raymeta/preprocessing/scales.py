"""The lists of steps that a fold can choose from. Each gives standardised columns without gaps."""

from collections.abc import Iterable

import numpy as np

from raymeta.preprocessing.encode import Encode
from raymeta.preprocessing.logs import LogSkewed
from raymeta.preprocessing.rank_scale import RankScale
from raymeta.preprocessing.sites import CentreSites, ScaleSites
from raymeta.preprocessing.standardize import Standardize
from raymeta.preprocessing.step import Preprocessing, Samples, Step

STANDARD, ROBUST, LOGGED = "standard", "robust", "logged"

SCALES: dict[str, tuple[type[Step], ...]] = {
    STANDARD: (Encode, Standardize),
    ROBUST: (RankScale, Encode, Standardize),
    LOGGED: (LogSkewed, Encode, Standardize),  # for formulas, which a reader must be able to work out
}


def steps_of(scale: str, has_sites: bool) -> tuple[type[Step], ...]:
    """Sites are evened out last but one, so that columns are standardised by their spread within sites."""
    *first, last = SCALES[scale]
    return (*first, ScaleSites, CentreSites, last) if has_sites else SCALES[scale]


def standard_scale(values: np.ndarray, categorical: Iterable[int] = ()) -> Preprocessing:
    """The standard steps, fitted on `values`, which stay as they are."""
    samples = Samples(np.array(values, dtype=np.float32), tuple(categorical))
    return Preprocessing.fit(SCALES[STANDARD], samples)[0]
