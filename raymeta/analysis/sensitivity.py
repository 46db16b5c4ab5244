"""How an optimizer's results depend on a parameter that was given several values."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import pandas as pd


class Variant(NamedTuple):
    """One of the optimizers that a name such as "de:population=20|50" stands for."""

    sweep: str  # what they have in common: "de"
    settings: Mapping[str, str]  # what tells it from the others: {"population": "20"}


def sensitivity(summary: "pd.DataFrame", variants: Mapping[str, Variant]) -> "pd.DataFrame":
    """A row for each sweep, parameter, value and case, with the mean result and the rank within the sweep.

    Where several parameters vary, a value's row averages the variants that have it.
    """
    import pandas as pd  # late, as workers need only `Variant`

    settings = pd.DataFrame(
        {"optimizer": name, "sweep": variant.sweep, "parameter": parameter, "value": value}
        for name, variant in variants.items()
        for parameter, value in variant.settings.items()
    )
    results = settings.merge(summary, on="optimizer")
    results["rank"] = results.groupby(["sweep", "parameter", "problem", "dim"])["rank"].rank()
    groups = results.groupby(["sweep", "parameter", "value", "problem", "dim"], sort=False)
    table = groups[["mean", "rank"]].mean().reset_index()
    return table.rename(columns={"sweep": "optimizer"})
