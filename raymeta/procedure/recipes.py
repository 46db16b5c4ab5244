"""What a fold may choose: a scale, a route to a panel, the panel's size and a kind of model."""

from dataclasses import dataclass
from typing import NamedTuple

from raymeta.estimators.panel_selector import PanelSelector

RIDGE, LASSO, JOINT = "ridge", "lasso", "joint"
SEARCH, FILTER = "search", "filter"  # the selector's panel, and the one that it starts from
GIVEN, EVERY = "given", "all"  # the routes where nothing is selected
LINEAR, TREES, NETWORK, AVERAGE = "linear", "trees", "network", "average"
KINDS = (LINEAR, TREES, NETWORK, AVERAGE)  # of model

SIZES = (1, 2, 3, 5, 7, 10, 14, 20, 30, 50, 70, 100, 200, 500)
SMALL_PROBE = 3


class Recipe(NamedTuple):
    scale: str
    route: str
    size: int
    model: str


class Route(NamedTuple):
    """A way of ranking features, and the scale on which it sees them."""

    scale: str
    name: str


@dataclass(frozen=True)
class PanelOptions:
    """The ways to a panel that a method leaves open."""

    routes: tuple[Route, ...]  # the default first
    selector: PanelSelector | None
    sizes: tuple[int, ...]  # ascending; the last is the whole panel
    may_shrink: bool  # whether a smaller size may be taken
    quick_models: tuple[str, ...]  # which compare the routes and sizes; none if nothing needs them
    kept: int = 0  # how many features of every panel are covariates

    @property
    def probes(self) -> tuple[int, ...]:
        """The sizes at which routes are compared. A small one shows signal that a full panel would drown."""
        *smaller, whole = self.sizes
        small = [size for size in smaller if size >= self.kept + SMALL_PROBE]
        return (small[0], whole) if small and self.may_shrink else (whole,)

    @property
    def scales(self) -> list[str]:
        return list(dict.fromkeys(route.scale for route in self.routes))


def sizes_up_to(largest: int, kept: int) -> tuple[int, ...]:
    """The sizes to try, for a panel that must hold `kept` covariates."""
    smaller = {size for size in (kept, *SIZES) if max(kept, 1) <= size < largest}
    return (*sorted(smaller), largest)
