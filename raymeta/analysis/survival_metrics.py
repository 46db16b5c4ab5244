"""How well risk scores and survival chances fit right-censored outcomes. All take n log n time."""

from typing import NamedTuple

import numpy as np

from raymeta.analysis.estimates import Pairs
from raymeta.analysis.metrics import pairs_of_cases


def _earlier_and_lower(places: np.ndarray, ranks: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each row, the weight of the rows with a smaller place and a lower rank; an equal rank counts half.

    Two different places first differ in one bit. So for each bit, rows that have it set are compared with the
    rows that do not and that agree in all higher bits, as in a merge sort.
    """
    found, span, order = np.zeros(len(places)), ranks.max() + 1, np.lexsort((ranks, places))
    for bit in range(int(places.max()).bit_length()):
        keys = (places >> (bit + 1)) * span + ranks
        order = order[np.argsort(keys[order], kind="stable")]  # merges runs that are already sorted
        late = (places[order] >> bit & 1).astype(bool)
        early, asked = keys[order[~late]], keys[order[late]]
        sums = np.append(0, np.cumsum(weights[order[~late]]))
        below, upto = (sums[np.searchsorted(early, asked, side)] for side in ("left", "right"))
        found[order[late]] += (below + upto) / 2 - sums[np.searchsorted(early, asked - asked % span)]
    return found


def pairs_of(y: np.ndarray, risks: np.ndarray, weights: np.ndarray | None = None) -> Pairs:
    """A pair is comparable if one row has its event first, and then has that row's weight.

    A row censored at the time of an event outlived it. Equal risks count half.
    """
    weights = y["event"] * (1.0 if weights is None else weights)
    times = np.unique(y["time"], return_inverse=True)[1]
    places = np.unique(2 * times + ~y["event"], return_inverse=True)[1]
    ranks, ones = np.unique(risks, return_inverse=True)[1], np.ones(len(y))
    concordant = weights * _earlier_and_lower(places.max() - places, ranks, ones)
    concordant += _earlier_and_lower(places, ranks.max() - ranks, weights)
    later = len(y) - np.cumsum(np.bincount(places))[places]
    earlier = np.append(0, np.cumsum(np.bincount(places, weights)))[places]
    return Pairs(concordant, weights * later + earlier)


def concordance(y: np.ndarray, risks: np.ndarray) -> float:
    """Harrell's C: the share of comparable pairs whose higher risk has the event first. NaN without any."""
    return pairs_of(y, risks).share


def censoring_weights(y: np.ndarray, times: np.ndarray, *, before: bool) -> np.ndarray:
    """One over the Kaplan-Meier chance of being uncensored at `times`, or just `before` them; 0 for none.

    Where an event and a censoring tie, the event comes first.
    """
    distinct, at, leaving = np.unique(y["time"], return_inverse=True, return_counts=True)
    censored = np.bincount(at, ~y["event"])
    exposed = len(y) - np.cumsum(leaving) + censored
    chances = np.append(1, np.cumprod(1 - censored / np.maximum(exposed, 1)))
    chances = chances[np.searchsorted(distinct, times, "left" if before else "right")]
    return 1 / np.where(chances > 0, chances, np.inf)


class AtHorizon(NamedTuple):
    """Each row's state at a time: whether it has had the event, and a weight that makes up for censoring."""

    case: np.ndarray
    weights: np.ndarray  # 0 for a row censored by then

    @classmethod
    def of(cls, y: np.ndarray, horizon: float) -> "AtHorizon":
        case = y["event"] & (y["time"] <= horizon)
        known = (y["time"] > horizon) * censoring_weights(y, np.array(horizon), before=False)
        return cls(case, np.where(case, censoring_weights(y, y["time"], before=True), known))

    def take(self, rows: np.ndarray) -> "AtHorizon":
        return AtHorizon(self.case[rows], self.weights[rows])

    def pairs(self, risks: np.ndarray) -> Pairs:
        """Pairs of a case and a row without the event. Their concordant share is the time-dependent AUC."""
        return pairs_of_cases(self.case, risks, self.weights)

    def squared_errors(self, survival: np.ndarray) -> np.ndarray:
        """Each row's term of the Brier score, which is their mean, for its chance of no event by then."""
        return self.weights * (survival - ~self.case) ** 2


def uno_weights(y: np.ndarray, horizon: float) -> np.ndarray:
    """Weights for `pairs_of` that give Uno's C over the events up to `horizon`."""
    return censoring_weights(y, y["time"], before=True) ** 2 * (y["time"] <= horizon)
