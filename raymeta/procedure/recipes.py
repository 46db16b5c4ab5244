"""What a fold may choose, and the evidence that it takes to leave a default."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from raymeta.estimators.panel_selector import PanelSelector
from raymeta.targets.base import SizeRule

K = TypeVar("K")

SEARCH, LASSO, JOINT = "search", "lasso", "joint"
GIVEN, EVERY = "given", "all"  # the routes where nothing is selected
LINEAR, TREES, NETWORK, AVERAGE = "linear", "trees", "network", "average"

SIZES = (1, 2, 3, 5, 7, 10, 14, 20, 30, 50, 70, 100, 200, 500)
SMALL_PROBE = 3
# In standard errors of the paired difference in inner loss.
ROUTE_EVIDENCE, MODEL_EVIDENCE = 2.0, 1.0


@dataclass(frozen=True)
class PanelOptions:
    """The ways to a panel that a method leaves open."""

    routes: tuple[tuple[str, str], ...]  # (scale, route), the default first
    selector: PanelSelector | None
    sizes: tuple[int, ...]  # ascending; the last is the whole panel
    cuts: bool  # whether a smaller size may be taken
    quick_models: tuple[str, ...]  # which compare the routes and sizes; none if nothing needs them

    @property
    def probes(self) -> tuple[int, ...]:
        """The sizes at which routes are compared. A small one shows signal that a full panel would drown."""
        small = [size for size in self.sizes[:-1] if size >= SMALL_PROBE][:1]
        return (*small, self.sizes[-1]) if self.cuts else self.sizes[-1:]

    @property
    def scales(self) -> list[str]:
        return list(dict.fromkeys(scale for scale, _ in self.routes))


def sizes_up_to(largest: int, kept: int) -> tuple[int, ...]:
    return tuple(sorted({size for size in (kept, *SIZES) if max(kept, 1) <= size < largest} | {largest}))


def lead(losses: np.ndarray, others: np.ndarray, groups: np.ndarray) -> float:
    """By how many standard errors `losses` (rows,) are below `others`. A patient's rows count as one."""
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


def smallest_level(
    losses: Mapping[int, np.ndarray], groups: np.ndarray, rule: SizeRule, guessing: float
) -> int:
    """The smallest size that is shown to be as good as the whole panel, and is level with the best of those.

    On a few dozen rows hardly any difference is significant, so its absence is no reason to drop features.
    `guessing` is the mean loss without any feature.
    """
    whole = losses[largest := max(losses)]
    margin = np.clip(rule.gain_lost * (guessing - whole.mean()), 0, rule.margin * abs(whole.mean()))
    shown = {
        size: each
        for size, each in losses.items()
        if size == largest or lead(each - margin, whole, groups) > rule.evidence
    }
    lowest = shown[best(shown)]
    return min(size for size, each in shown.items() if not lead(lowest, each, groups) > rule.tolerance)
