"""The transform of an assay."""

from typing import Literal

from pydantic import BaseModel, ConfigDict


class Transform(BaseModel):
    """What is done to the measurements of each sample, on its own."""

    model_config = ConfigDict(frozen=True)

    kind: Literal["none", "log", "counts"] = "none"
    library: list[str] = []  # counts: the features whose sum is a sample's library size
    size: float = 1e6  # counts: the library size that every sample is scaled to
    shares: list[float] = []  # counts: each library feature's share of the training reads
    dispersions: list[float] = []  # counts: of each library feature; without them, counts are only scaled
    floored: bool = False  # counts: stray reads of sparse genes count as 0
    shallowest: float = 0  # counts: the smallest training library
    most_lacking: float = 0  # counts: the largest share of reads that a training sample's empty cells hid
    usual_log: float | None = None  # the median feature's mean, if sites were standardised afterwards
    zero_is_missing: bool = False  # log: zero means not detected
