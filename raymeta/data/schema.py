"""All that is needed to read new samples as the training file was read. It holds no training rows."""

from collections.abc import Iterable
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict

from raymeta.data.blocks import Assay, Block, assays_of, narrow_blocks

Task = Literal["classification", "regression", "survival"]
_BY_FEATURE = ("features", "positions", "mean", "spread", "low", "high", "usual_low", "usual_high", "gaps")


class Schema(BaseModel):
    """The lists from `features` to `gaps` have one entry a feature. Statistics follow the transform."""

    model_config = ConfigDict(frozen=True)

    features: list[str]
    positions: list[int]  # in the training file, for files without a header; -1 if it came from elsewhere
    mean: list[float]
    spread: list[float]
    low: list[float]
    high: list[float]
    # A saved panel also has the lowest and highest quartile, and the largest share missing, of any class.
    usual_low: list[float] = []
    usual_high: list[float] = []
    gaps: list[float] = []
    samples: int | None = None  # how many the statistics rest on
    missing_codes: dict[str, list[float]] = {}
    categories: dict[str, list[str]]
    blocks: list[Block]
    width: int  # columns of the training file
    target: str | None  # for survival, the event column
    target_position: int | None
    other_positions: list[int]  # of the columns that were not features, the target among them
    sample_column: str | None = None
    classes: list[str]
    class_of: dict[str, str | None]  # each label of the training file: its class, or None if left out
    decimal: str
    values: str | None = None  # which measurement was read, of a format that holds several
    task: Task = "classification"
    time: str | None = None
    event_values: list[str] = []
    censored_values: list[str] = []
    tables: dict[str, list[str]] = {}  # if there were several: each one's name, and columns to know it by
    beside: list[str] = []  # the features that are no assay's, which alignment leaves alone
    aligned: bool = False  # whether the others were standardised within each site
    batch_column: str | None = None
    batch_names: list[str] = []
    characteristics: list[str] = []  # the columns that describe the patients
    subgroups: list[str] = []  # those of them that `--subgroups` named

    @property
    def measured(self) -> np.ndarray:
        """(features,): which are an assay's."""
        others = {*self.beside, *self.categories}
        return np.array([name not in others for name in self.features], dtype=bool)

    @property
    def assays(self) -> list[Assay]:
        return assays_of(self.blocks, len(self.features))

    @property
    def transforms(self) -> np.ndarray:
        """(features,): the kind of each one's transform, which may be "none"."""
        kinds = np.full(len(self.features), "none", dtype=object)
        for block in self.blocks:
            kinds[block.columns] = block.transform.kind
        return kinds

    def for_features(self, names: Iterable[str]) -> "Schema":
        """The schema that reads only `names`, in that order."""
        names = list(names)
        index = {name: column for column, name in enumerate(self.features)}
        chosen = [index[name] for name in names]
        update: dict[str, object] = {"blocks": narrow_blocks(self.blocks, chosen)}
        for field in _BY_FEATURE:
            entries = getattr(self, field)
            update[field] = [entries[column] for column in chosen] if entries else []
        for field in ("categories", "missing_codes"):
            by_name = getattr(self, field)
            update[field] = {name: by_name[name] for name in names if name in by_name}
        beside = set(self.beside)
        update["beside"] = [name for name in names if name in beside]
        return self.model_copy(update=update)
