"""The evidence that it takes to leave a default. A free choice on a few dozen patients would be noise.

Losses have one entry for each of the inner folds' validation rows, and `groups` says whose they are.
"""

from collections.abc import Mapping
from typing import TypeVar

import numpy as np

from raymeta.targets.base import SizeRule

K = TypeVar("K")

# In standard errors of the paired difference in inner loss.
ROUTE_EVIDENCE = 2.0
SIZE_EVIDENCE = 2.0
MODEL_EVIDENCE = 1.0

SMALL_PANEL = 14  # a cap up to this is itself the usual size


def lead(losses: np.ndarray, others: np.ndarray, groups: np.ndarray) -> float:
    """By how many standard errors `losses` are below `others`. A patient's rows count as one."""
    differences = others - losses
    spread = np.linalg.norm(np.bincount(groups, differences - differences.mean()))
    return float(differences.sum() / max(spread, 1e-12))


def best(losses: Mapping[K, np.ndarray]) -> K:
    return min(losses, key=lambda key: np.nan_to_num(losses[key].mean(), nan=np.inf))


def default_unless_beaten(losses: Mapping[K, np.ndarray], groups: np.ndarray, evidence: float) -> K:
    """The first, or the best of those that lead it by `evidence` standard errors."""
    default = next(iter(losses))
    ahead = {key: each for key, each in losses.items() if lead(each, losses[default], groups) > evidence}
    return best(ahead) if ahead else default


def choose_size(
    losses: Mapping[int, np.ndarray], groups: np.ndarray, rule: SizeRule, null_loss: float, kept: int = 0
) -> int:
    """The usual size, unless a larger one leads it, or a smaller one is shown to do as well. Sizes ascend."""
    limit = max(kept + SMALL_PANEL, rule.usual_share * max(losses))
    up_to_usual = {size: each for size, each in losses.items() if size <= limit} or losses
    usual = max(up_to_usual)
    from_usual = {size: each for size, each in losses.items() if size >= usual}
    size = default_unless_beaten(from_usual, groups, SIZE_EVIDENCE)
    return size if size > usual else smallest_noninferior(up_to_usual, groups, rule, null_loss)


def smallest_noninferior(
    losses: Mapping[int, np.ndarray], groups: np.ndarray, rule: SizeRule, null_loss: float
) -> int:
    """The smallest size that is shown to be no worse than the whole panel, and trails no such size.

    On a few dozen rows hardly any difference is significant, so its absence is no reason to drop features.
    """
    largest = max(losses)
    whole = losses[largest]
    gain = null_loss - whole.mean()
    margin = np.clip(rule.gain_lost * gain, 0, rule.margin * abs(whole.mean()))
    noninferior = {
        size: each
        for size, each in losses.items()
        if size == largest or lead(each - margin, whole, groups) > rule.evidence
    }
    lowest = noninferior[best(noninferior)]
    trailing = {size for size, each in noninferior.items() if lead(lowest, each, groups) > rule.tolerance}
    return min(noninferior.keys() - trailing)
