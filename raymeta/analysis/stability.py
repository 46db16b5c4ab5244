"""How far the panels chosen on different training sets agree."""

from collections import Counter
from collections.abc import Hashable, Iterable

import numpy as np


def nogueira(panels: Iterable[Iterable[Hashable]], features: int) -> float:
    """Nogueira, Sechidis and Brown's (2018) stability of `panels` chosen from `features` candidates.

    1 when all panels are equal, near 0 when they agree no more than random ones.
    """
    sets = [set(panel) for panel in panels]
    if all(panel == sets[0] for panel in sets):  # also where every feature is taken, which is 0 / 0
        return 1.0
    shares = np.array(sorted(Counter(name for panel in sets for name in panel).values())) / len(sets)
    variance = len(sets) / (len(sets) - 1) * np.sum(shares * (1 - shares)) / features
    size = shares.sum() / features
    return float(1 - variance / (size * (1 - size)))
